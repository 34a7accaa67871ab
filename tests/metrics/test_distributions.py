"""Scores of samples and of normal distributions."""

import io
import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
import reference
import scoringrules
from hypothesis import given
from hypothesis import strategies as st
from support import POLARS_1, assert_tables_match, falls_back, same, sample

import polars_regmetrics as rm


@given(
    st.lists(
        st.tuples(st.integers(-9, 9), st.none() | st.lists(st.integers(-9, 9), max_size=6)),
        max_size=6,
    )
)
def test_ragged_samples_are_exact_and_an_empty_list_is_a_missing_row(rows):
    frame = pl.DataFrame(rows, {"y": pl.Int8, "x": pl.List(pl.Int8)}, orient="row")
    kept = [(y, x) for y, x in rows if x]
    exact = [Fraction(y) for y, _ in kept], [[*map(Fraction, x)] for _, x in kept], [1] * len(kept)
    expected = float(reference.crps(*exact)) if kept else None
    n, missing, value = frame.reg.evaluate("y", "x", metrics="crps").row(0)
    assert (n, missing) == (len(kept), len(rows) - len(kept))
    assert same(value, expected, floor=1e-14)
    shares = [sum((v < y) + (v == y) / 2 for v in x) / len(x) if x else None for y, x in rows]
    assert frame.select(rm.pit("y", "x"))["pit"].to_list() == pytest.approx(shares)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("dtype", [pl.List(pl.Float64), pl.Array(pl.Float64, 2)])
def test_a_bad_sample_is_bad_data(bad, dtype):
    frame = pl.DataFrame({"y": [1, 2], "x": pl.Series([[1.0, 2.0], [3.0, bad]], dtype=dtype)})
    assert math.isnan(frame.select(rm.crps("y", "x")).item())
    assert frame.select(rm.pit("y", "x").is_nan()).to_series().to_list() == [False, True]
    assert frame.reg.audit("y", "x", metrics="crps")["cause", "rows"].rows() == [
        ("a sample is NaN or infinite", 1)
    ]


def ensembles(n=400):
    rng = np.random.default_rng(0)
    return sample(n).with_columns(
        y=rng.normal(size=n), good=rng.normal(size=(n, 20)), wide=rng.normal(0, 4, (n, 20))
    )


def test_distributions_agree_with_scoringrules():
    frame = ensembles()
    y, p, sd, x, lo, hi = (
        frame[name].to_numpy() for name in ("y", "p", "scale", "good", "lo", "hi")
    )
    pairs = [
        (rm.crps("y", "good"), scoringrules.crps_ensemble(y, x, estimator="nrg")),
        (
            rm.crps("y", "good", fair=True),
            scoringrules.crps_ensemble(y, x, estimator="fair"),
        ),
        (
            rm.log_score_normal("y", "p", sd="scale"),
            scoringrules.logs_normal(y, p, sd),
        ),
        (
            rm.pinball("y", "p", quantile=0.9, scale="scale"),
            scoringrules.quantile_score(y, p, 0.9) / sd,
        ),
        (
            rm.interval_score("y", "lo", "hi", level=0.8, scale="scale"),
            scoringrules.interval_score(y, lo, hi, 0.2) / sd,
        ),
    ]
    if not POLARS_1:
        pairs.append(
            (
                rm.crps_normal("y", "p", sd="scale"),
                scoringrules.crps_normal(y, p, sd),
            )
        )
    for ours, theirs in pairs:
        assert frame.select(ours).item() == pytest.approx(theirs.mean(), rel=1e-12)


@pytest.mark.skipif(not POLARS_1, reason="Polars 2 has erf")
def test_crps_normal_says_that_it_needs_polars_2():
    with pytest.raises(NotImplementedError, match="needs Polars 2"):
        rm.crps_normal("y", "p", sd=1)


def test_the_parts_of_the_interval_score_need_central_intervals():
    with pytest.raises(ValueError, match="pair up"):
        sample().reg.evaluate(
            "y",
            "p",
            metrics=rm.weighted_interval_score.with_options(
                quantiles={0.1: "lo", 0.5: "p"}, part="dispersion"
            ),
        )


def test_samples_stream_and_work_in_every_table():
    frame, both, file = ensembles(), ["good", "wide"], io.BytesIO()
    table = frame.reg.evaluate("y", both, by="g", weights="w", metrics="crps", totals=True)
    assert table["crps"][-2:].to_list() == pytest.approx(
        frame.select(rm.crps("y", both, weights="w")).row(0)
    )
    assert not falls_back(frame.lazy().group_by("g").agg(rm.crps("y", "good")))
    frame.reg.summarize("y", both, by="g", weights="w", metrics="crps").write_parquet(file)
    assert_tables_match(rm.read_summary(io.BytesIO(file.getvalue())).evaluate(totals=True), table)
    assert frame.reg.rolling(
        "y", "wide", index="t", period=None, every=100, weights="w", metrics="crps"
    )["crps"][-1] == pytest.approx(table["crps"][-1])
    assert (
        frame.reg.compare("y", "good", baseline="wide", metric="crps")["verdict"].item()
        == "model is better"
    )
    assert (
        frame.reg.diebold_mariano("y", "good", baseline="wide", order_by="t", metric="crps")[
            "statistic"
        ].item()
        < -5
    )
    assert frame.reg.rank("y", both, metric="crps", per="g")["model"].to_list() == both
    mixed = frame.with_columns(x=pl.when(h="a").then("wide").otherwise("good"))
    assert mixed.reg.worst_segments("y", "x", features="h", metric="crps")["segment"][0] == "h = a"


def test_samples_and_numbers_are_told_apart():
    with pytest.raises(TypeError, match="samples are a List or an Array"):
        ensembles().reg.evaluate("y", "p", metrics="crps")
    with pytest.raises(TypeError, match=r"`crps`, or reduce each row with `\.arr\.mean\(\)`"):
        ensembles().reg.evaluate("y", "good", metrics=["crps", "mae"])


def test_a_null_sample_is_missing():
    frame = pl.DataFrame({"y": 2, "x": [[1, 4, None], [None]]})
    assert frame.reg.evaluate("y", "x", metrics="crps").row(0) == (1, 1, 0.75)
    assert frame.select(rm.pit("y", "x"))["pit"].to_list() == [0.5, None]
