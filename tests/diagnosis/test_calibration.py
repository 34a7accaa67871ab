"""`calibration` and `lift`."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import quietly, sample, weighted_or_not

import polars_regmetrics as rm


def test_a_claim_frequency_has_no_negative_bound():
    rng = np.random.default_rng(0)
    rate = rng.uniform(0.01, 0.1, 600)
    table = quietly(pl.DataFrame({"y": rng.poisson(rate), "p": rate}).reg.calibration, "y", "p")
    assert table["lower"].min() >= 0
    assert (table["upper"] > table["mean_actual"]).all()


def test_a_computed_feature_is_labelled_by_its_formula():
    ratio = pl.col("p") / pl.col("base")
    for feature, name in ((ratio, "p / base"), (ratio.alias("ratio"), "ratio")):
        assert (
            sample(400)
            .reg.calibration("y", "p", feature=feature, bins=2)["bin"][0]
            .startswith(f"{name} < ")
        )


@weighted_or_not
def test_calibration_by_prediction(weights):
    frame = sample(2000).with_columns(pl.when(pl.col("t") > 0).then("p"))
    table = frame.reg.calibration("y", "p", bins=5, weights=weights)
    assert table["n"].to_list() == pytest.approx([400] * 5, abs=20)
    ordered, start = frame.drop_nulls().sort("p"), 0
    for row in table.iter_rows(named=True):
        part, start = ordered.slice(start, row["n"]), start + row["n"]
        means = np.average(part["p", "y"], axis=0, weights=part[weights] if weights else None)
        assert (row["mean_predicted"], row["mean_actual"]) == pytest.approx(means)
        if not weights:
            gap = stats.ttest_1samp(part["y"] - part["p"], 0).confidence_interval()
            bounds = np.array([row["lower"], row["upper"]]) - row["mean_predicted"]
            assert bounds == pytest.approx(gap, abs=0.15 * (gap.high - gap.low))
    assert start == 1999


def test_a_bin_without_events_has_no_bounds():
    with pytest.warns(rm.RegmetricsWarning, match="1 of 1 bin could not be judged"):
        table = sample(200).reg.calibration(0, pl.col("q") / 100, bins=1)
    assert table["bin", "lower", "upper"].rows() == [("q / 100 is known", None, None)]


def test_calibration_by_feature_model_and_key():
    frame = sample(600).with_columns(pl.when(pl.col("t") % 4 > 0).then("h"))
    table = frame.lazy().reg.calibration("y", ["p", "base"], feature="h", by="g")
    assert table["bin"][:3].to_list() == ["h = a", "h = b", "h is missing"]
    means = frame.group_by("g", "h").agg(pl.mean("base")).sort("g", "h", nulls_last=True)
    assert table.filter(model="base")["mean_predicted"].to_list() == pytest.approx(
        means["base"].to_list()
    )
    assert sample().clear().reg.calibration("y", "p").is_empty()


@pytest.mark.parametrize("baseline", [None, "base"])
def test_lift_has_bins_of_equal_weight_and_their_totals(baseline):
    frame = sample(4000).with_columns(w=pl.col("p") ** 2)
    table = frame.reg.lift("y", "p", weights="w", bins=4, baseline=baseline)
    assert (table["weight"] / frame["w"].sum()).to_list() == pytest.approx([0.25] * 4, abs=0.02)
    ordered, start = frame.sort(pl.col("p") / (pl.col(baseline) if baseline else 1)), 0
    for row in table.iter_rows(named=True):
        part, start = ordered.slice(start, row["n"]), start + row["n"]
        y, p, base = (part[name].dot(part["w"]) for name in ("y", "p", "base"))
        assert (row["actual"], row["expected"], row["ratio"]) == pytest.approx((y, p, y / p))
        assert row.get("baseline_expected", base) == pytest.approx(base)
        assert row["lower"] < y / p < row["upper"]
    assert start == 4000


def test_an_outlier_does_not_move_the_edge_between_two_bins():
    frame = sample(1000).with_columns(p=pl.when(t=0).then(-1e6).otherwise(1 + pl.col("q")))
    assert frame.reg.lift("y", "p", bins=2)["n"].to_list() == pytest.approx([500, 500], abs=30)
