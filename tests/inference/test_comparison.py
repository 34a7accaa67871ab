"""Conclusions stay quiet when nothing is there, fire when something is, or say why not."""

import math

import conclusions
import numpy as np
import polars as pl
import pytest
from scipy import stats
from simulated import claims, equal_models
from support import assert_tables_match, quietly, sample

import polars_regmetrics as rm

SHIFTED = pl.col("a") + 500


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "segments", "uneven", "clustered"),
    [
        ("normal", 1, False, False),
        ("t(5)", 1, True, True),
        ("lognormal", 20, True, False),
        ("claims", 20, False, True),
        ("claims", 20, True, False),
    ],
)
@pytest.mark.parametrize("metric", conclusions.METRICS)
def test_equal_models_and_alike_segments_are_rarely_told_apart(
    kind, segments, uneven, clustered, metric
):
    runs = 1000 if segments == 1 else 100
    frame = equal_models(kind, segments, 100, runs=runs, uneven=uneven, clustered=clustered)
    options = {"weights": "w" if uneven else None, "cluster": "cluster" if clustered else None}
    p_values = conclusions.compared(frame, *conclusions.pair(kind, metric), metric, **options)
    false, untested = conclusions.alarms(p_values, runs)
    assert false <= 0.075
    assert untested < 0.2


@pytest.mark.parametrize("metric", ["mae", "rmse", "r2"])
def test_half_as_much_error_again_in_one_segment_is_found(metric):
    frame = equal_models("normal", 20, 200, runs=100)
    frame = frame.with_columns(
        a=pl.col("y") + (pl.col("a") - pl.col("y")) * pl.when(segment=0).then(1.5).otherwise(1)
    )
    for p_values in (
        conclusions.compared(frame, "a", "b", metric),
        conclusions.against_others(frame.filter(pl.col("run") < 20), metric),
    ):
        assert (p_values[::20] * 20 < 0.05).mean() >= 0.95


def test_claims_give_no_verdict_and_a_warning_if_the_whole_has_few():
    y = claims(np.random.default_rng(0), 20_000)
    frame = pl.DataFrame({"y": y, "g": np.arange(20_000) // 100})
    assert set(frame.reg.compare("y", 0.5, baseline=1.5, by="g")["verdict"]) == {"cannot tell"}
    words = "3 of 3 comparisons could not be judged: 3 because too few actuals"
    with pytest.warns(rm.RegmetricsWarning, match=words) as caught:
        table = frame[:300].reg.compare("y", 0.5, baseline=1.5, by="g")
    (warning,) = caught
    assert table["p_value"].null_count() == 3
    assert warning.filename == __file__


@pytest.mark.parametrize("days", [3, 5, 7])
@pytest.mark.parametrize("metric", ["mae", "rmse", "r2", "bias", "median_ae"])
def test_a_gross_regression_is_found_on_a_few_clusters(days, metric):
    frame = equal_models("normal", 1, 700).with_columns(a=SHIFTED, day=pl.int_range(700) % days)
    table = frame.reg.compare("y", "a", baseline="b", cluster="day", metric=metric, resamples=200)
    assert table["verdict"].item() == "baseline is better"


def test_a_gross_regression_is_found_in_one_segment_of_many():
    frame = equal_models("normal", 90, 100).with_columns(
        a=pl.when(segment=7).then(SHIFTED).otherwise("a")
    )
    table = quietly(
        frame.reg.compare, "y", "a", baseline="b", by="segment", cluster=pl.int_range(9000) % 10
    )
    assert table.filter(pl.col("verdict") != "cannot tell")["segment", "verdict"].rows() == [
        (7, "baseline is better")
    ]


def test_too_few_rows_for_so_many_models_is_said():
    rng = np.random.default_rng(0)
    base = rng.normal(size=11)
    frame = pl.DataFrame({"y": rng.normal(size=11)}).select(
        "y",
        base=pl.col("y") + base,
        bad=pl.col("y") + 14 * base,
        **{f"m{i}": pl.col("y") + rng.normal(size=11) for i in range(90)},
    )
    with pytest.warns(rm.RegmetricsWarning, match="too few for a verdict among"):
        frame.reg.compare("y", pl.exclude("y"), baseline="base")


@pytest.mark.parametrize("metric", ["mae", "rmse", "r2", "bias"])
@pytest.mark.parametrize("infinity", [math.inf, -math.inf])
def test_an_infinite_prediction_loses(metric, infinity):
    frame = sample().with_columns(sample()["p"].scatter(3, infinity))
    assert (
        frame.reg.compare("y", "p", baseline="base", metric=metric)["verdict"].item()
        == "baseline is better"
    )
    assert (
        frame.reg.compare("y", "base", baseline="p", metric=metric)["verdict"].item()
        == "model is better"
    )


def test_r2_is_tested_as_the_squared_errors_are():
    frame = equal_models("normal", 2000, 30)
    r2, mse = (
        quietly(frame.reg.compare, "y", "a", baseline="b", by="segment", metric=m)
        for m in ("r2", "mse")
    )
    assert_tables_match(r2.select("p_value"), mse.select("p_value"), rel=1e-6)
    assert 0.03 < (r2["p_value"] < 0.05).mean() < 0.07


def test_clusters_on_several_columns_and_in_blocks(monkeypatch):
    frame = equal_models("normal", 1, 20_000, clustered=True)

    def bounds(cluster):
        return frame.reg.evaluate("y", "a", metrics="bias", confidence=0.95, cluster=cluster).row(
            0
        )[-2:]

    lower, upper = exact = bounds("cluster")
    assert bounds([pl.col("cluster") // 7, pl.col("cluster") % 7]) == pytest.approx(exact)
    monkeypatch.setattr("polars_regmetrics._scans.sample.MAX_CLUSTERS", 1000)
    assert bounds("cluster") != exact
    assert bounds("cluster") == pytest.approx(exact, abs=0.05 * (upper - lower))


def test_the_standard_error_of_uneven_clusters_is_the_jackknifes():
    frame = sample(400).with_columns(c=pl.col("t").sqrt().cast(int), p=pl.col("p") + 50)
    error = (frame["p"] - frame["base"]).to_numpy()
    left_out = [
        np.average(error[frame["c"] != c], weights=frame.filter(pl.col("c") != c)["w"])
        for c in range(20)
    ]
    shares = frame.group_by("c").agg(pl.sum("w"))["w"] / frame["w"].sum()
    reach = stats.t.ppf(0.975, 1 / (shares**2).sum() - 1) * math.sqrt(19 * np.var(left_out))
    row = frame.reg.compare("y", "p", baseline="base", weights="w", cluster="c", metric="bias").row(
        0, named=True
    )
    assert min(abs(row[end] - row["difference"]) for end in ("lower", "upper")) == pytest.approx(
        reach
    )


def test_folds_get_the_corrected_t_test():
    frame = conclusions.cross_validated(np.random.default_rng(3))
    scores = frame.group_by("repeat", "fold").agg(
        ((pl.col("a", "b") - pl.col("y")) ** 2).mean().sqrt()
    )
    gaps = (scores["a"] - scores["b"]).to_numpy()
    t = gaps.mean() / math.sqrt((1 / 25 + 1 / 4) * gaps.var(ddof=1))
    row = frame.reg.compare("y", "a", baseline="b", folds=["repeat", "fold"]).row(0, named=True)
    assert (row["difference"], row["p_value"]) == pytest.approx(
        (gaps.mean(), 2 * stats.t.sf(abs(t), 24))
    )


@pytest.mark.slow
def test_folds_name_few_false_winners():
    rng = np.random.default_rng(0)
    frame = pl.concat(conclusions.cross_validated(rng).with_columns(run=run) for run in range(200))
    table = frame.reg.compare("y", "a", baseline="b", by="run", folds=["repeat", "fold"])
    assert (table["p_value"] < 0.05).mean() <= 0.075


@pytest.mark.parametrize("n", [3000, 120_000])
def test_row_order_changes_no_conclusion(n):
    frame = equal_models("t(5)", 3, n // 3).with_columns(a=pl.col("a") + (pl.col("x") > 0.7))

    def tables(rows):
        yield rows.reg.evaluate("y", "a", by="segment", confidence=0.9, cluster="cluster")
        yield rows.reg.compare("y", "a", baseline="b", metric="median_ae", resamples=40)
        yield rows.reg.worst_segments("y", "a", features=["x", "z"])
        yield rows.reg.calibration("y", "a")
        yield rows.reg.rank("y", ["a", "b"])

    for pair in zip(
        tables(frame), tables(frame.sample(fraction=1, shuffle=True, seed=1)), strict=True
    ):
        assert_tables_match(*pair, rel=1e-6)


def test_other_segments_wild_errors_do_not_hide_a_gross_regression():
    rng, g = np.random.default_rng(0), np.arange(2000) // 200
    old, new = np.where(g == 0, 1, 100) * rng.standard_t(3, (2, 2000)) * [[1], [0.5]]
    frame = pl.DataFrame({"g": g, "y": 500.0, "old": 500 + old, "new": 500 + new + 20 * (g == 0)})
    assert (
        quietly(frame.reg.compare, "y", "new", baseline="old", by="g")["verdict"][0]
        == "baseline is better"
    )


def test_medians_of_counts_are_rarely_told_apart():
    a, b = np.random.default_rng(0).poisson(0.69, (2, 400 * 30))
    frame = pl.DataFrame({"g": np.arange(len(a)) // 30, "y": 1, "a": 1 + a, "b": 1 + b})
    table = quietly(
        frame.reg.compare, "y", "a", baseline="b", by="g", metric="median_ae", resamples=200
    )
    assert (table["p_value"] < 0.05).sum() <= 0.075 * 400
