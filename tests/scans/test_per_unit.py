"""Scores per unit."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats
from simulated import equal_models
from support import quietly, sample

import polars_regmetrics as rm

SERIES = pl.DataFrame(
    {
        "id": ["a", "a", "a", "b"],
        "h": [1, 2, 2, 1],
        "y": 0,
        "p": [1, 1, 4, 10],
        "value": [3, 3, 3, 1],
    }
)


def test_per_averages_the_units_scores():
    table = SERIES.reg.evaluate("y", "p", per="id", metrics=["mae", "rmse", "median_ae"])
    assert table.row(0, named=True) == pytest.approx(
        {
            "units": 2,
            "n": 4,
            "n_missing": 0,
            "mae": 6,
            "rmse": (math.sqrt(6) + 10) / 2,
            "median_ae": 5.5,
        }
    )
    assert (
        SERIES.reg.evaluate("y", "p", per="id", per_weights="value", metrics="mae")["mae"].item()
        == 4
    )


def test_a_total_scores_each_unit_again_on_all_its_rows():
    query = SERIES.lazy().reg.evaluate("y", "p", by="h", per="id", metrics="mae", totals=True)
    assert query.collect().rows() == [
        (1, 1, 2, 2, 0, 5.5),
        (2, 1, 1, 2, 0, 2.5),
        (None, 0, 2, 4, 0, 6.0),
    ]


@pytest.mark.parametrize("lazy", [False, True])
def test_a_unit_without_a_score_is_left_out_with_a_warning(lazy):
    frame, mase = (
        SERIES.with_columns(scale=pl.col("value") - 1),
        rm.mase.with_options(scale="scale"),
    )
    with pytest.warns(rm.RegmetricsWarning, match="1 unit with a null mase, of 2"):
        table = (
            (frame.lazy() if lazy else frame)
            .reg.evaluate("y", "p", per="id", metrics=mase)
            .lazy()
            .collect()
        )
    assert table.row(0) == (1, 3, 0, 1.0)
    assert frame.reg.audit("y", "p", per="id", metrics=mase)["id", "cause"].rows() == [
        ("b", "a scale is 0")
    ]


def test_a_nan_spoils_the_average():
    frame = SERIES.with_columns(p=pl.when(id="b").then(math.nan).otherwise("p"))
    with pytest.warns(rm.RegmetricsWarning, match="came out NaN"):
        assert math.isnan(frame.reg.evaluate("y", "p", per="id", metrics="mae")["mae"].item())


@pytest.mark.parametrize("options", [{"per_weights": "h"}, {"cluster": "h", "confidence": 0.9}])
def test_a_weight_or_cluster_that_varies_in_a_unit_is_refused(options):
    with pytest.raises(ValueError, match="'h' must be the same in all the rows of a unit"):
        SERIES.reg.evaluate("y", "p", per="id", **options)


def test_units_are_the_evidence_of_a_test():
    frame = equal_models("normal", 30, 40, clustered=True).with_columns(a=pl.col("a") + 50)
    scores = frame.group_by("segment").agg(((pl.col("a", "b") - pl.col("y")) ** 2).mean().sqrt())
    expected = stats.ttest_rel(scores["a"], scores["b"])
    row = frame.reg.compare("y", "a", baseline="b", per="segment").row(0, named=True)
    assert (row["units"], row["n"]) == (30, 1200)
    reach = min(
        abs(row[end] - row["difference"]) for end in ("lower", "upper")
    )  # the side without skew
    assert reach == pytest.approx(np.ptp(expected.confidence_interval()) / 2)


def test_a_unit_counts_only_if_both_models_have_a_score_there():
    frame = sample(400).with_columns(unit=pl.col("t") // 20)
    frame = frame.with_columns(p=pl.when(unit=0).then(1.0).otherwise("p"))  # so no correlation
    row = quietly(frame.reg.compare, "y", "p", baseline="base", per="unit", metric="pearson")
    others = frame.filter(pl.col("unit") > 0).group_by("unit").agg(pl.corr("y", "base"))
    assert row["units", "baseline_value"].row(0) == pytest.approx((19, others["y"].mean()))
