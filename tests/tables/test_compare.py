"""`compare`."""

import math

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from scipy import stats
from support import (
    quietly,
    sample,
    trials,
)

import polars_regmetrics as rm


@pytest.mark.parametrize("clusters", [None, 40])
def test_equally_good_models_are_told_apart_one_time_in_twenty(clusters):
    frame = trials(1500, 200, clusters=clusters)
    table = frame.reg.compare("y", "p", baseline="rival", by="trial", cluster="cluster")
    assert 0.03 <= (table["p_value"] < 0.05).mean() <= 0.07
    assert ((table["p_value"] < 0.05) == (table["lower"] * table["upper"] > 0)).all()
    assert set(table["verdict"]) == {"cannot tell"}


def test_compare_agrees_with_a_paired_t_test_and_holm():
    frame = trials(3, 4000).with_columns(
        p=pl.col("y") + (pl.col("p") - pl.col("y")) * (0.9 + 0.09 * pl.col("trial")),
        rival=pl.when(pl.col("w") > 0.5).then("rival"),
    )
    with pytest.warns(
        rm.RegmetricsWarning, match=f"{frame['rival'].null_count():,} of 12,000 rows"
    ):
        table = frame.reg.compare("y", "p", baseline="rival", by="trial", metric="mae")
    for row, part in zip(
        table.iter_rows(named=True), frame.drop_nulls().partition_by("trial"), strict=True
    ):
        own, other = ((part[name] - part["y"]).abs() for name in ("p", "rival"))
        test = stats.ttest_rel(own, other)
        assert (row["n"], row["value"]) == pytest.approx((len(part), own.mean()))
        assert row["baseline_value"] == pytest.approx(other.mean())
        assert row["difference"] == pytest.approx(own.mean() - other.mean())
        assert (row["lower"], row["upper"]) == pytest.approx(test.confidence_interval(), abs=0.0002)
    assert table["verdict"].to_list() == ["model is better", "cannot tell", "baseline is better"]
    a, b, c = table["p_value"].sort()
    holm = [3 * a, max(3 * a, 2 * b), max(3 * a, 2 * b, c)]
    assert table["p_adjusted"].sort().to_list() == pytest.approx(holm)


@pytest.mark.parametrize(
    ("metric", "shifts", "verdict"),
    [
        ("r2", (0, 1), "model is better"),
        ("median_ae", (1, 0), "baseline is better"),
        ("bias", (0.5, -1), "model is better"),
        ("bias", (-1, -0.5), "baseline is better"),
        ("bias", (1, -1), "they differ"),
        ("max_error", (0, 9), "cannot tell"),
        (rm.skill.with_options(baseline="w"), (0, 1), "model is better"),
    ],
)
def test_the_verdict_follows_the_direction_of_the_metric(metric, shifts, verdict):
    frame = trials(1, 1000).with_columns(pl.col("p") + shifts[0], pl.col("rival") + shifts[1])
    table = quietly(frame.reg.compare, "y", "p", baseline="rival", metric=metric)
    assert table["verdict"].item() == verdict


def test_compare_claims_nothing_from_rounding_or_a_short_run_of_luck():
    frame = trials(15, 500).with_columns(rival=2.1 * pl.col("p") + 1)
    table = frame.reg.compare("y", "p", baseline="rival", by="trial", metric="pearson")
    assert set(table["p_value"]) == {1}
    with pytest.warns(rm.RegmetricsWarning, match="every actual is 0"):
        no_events = pl.DataFrame({"y": [0] * 12}).reg.compare("y", 0.2, baseline=0)
    assert no_events["p_value", "verdict"].row(0) == (None, "cannot tell")


def test_compare_with_nothing_to_tell():
    frame = sample().with_columns(p_same="p", p_none=None, p_nan=math.nan)
    with pytest.warns(RuntimeWarning, match="fill_nan|left out of the comparison") as caught:
        table = frame.lazy().reg.compare("y", cs.starts_with("p"), baseline="p")
    of_nan, of_missing = (str(warning.message) for warning in caught)
    assert "fill_nan" in of_nan
    assert "60 of 60 rows with an actual are left out of the comparison for 'p_none'" in of_missing
    assert table["model", "n", "p_value", "p_adjusted"].rows() == [
        ("p_same", 60, 1.0, 1.0),
        ("p_none", 0, None, None),
        ("p_nan", 60, None, None),
    ]
    assert set(table["verdict"]) == {"cannot tell"}
    assert frame.clear().reg.compare("y", "p", baseline="base", by="g").is_empty()


def of_errors(new, old, **options):
    frame = pl.DataFrame({"y": 0.0, "new": new, "old": old}, strict=False).with_row_index("fold")
    return frame.reg.compare("y", "new", baseline="old", metric="mae", **options).row(0, named=True)


def test_a_plain_win_with_one_close_day_is_a_win():
    row = of_errors(10 + np.array([-3, -3.2, -2.8, -3, -3.1, -2, -0.5]), 10)
    assert (row["verdict"], row["upper"] < 0) == ("model is better", True)


def test_one_far_row_widens_the_bounds_and_does_not_remove_them():
    row = of_errors([1, 2] * 20 + [10], [2, 4] * 20 + [0])
    textbook = stats.ttest_1samp([-1, -2] * 20 + [10], 0).confidence_interval()
    assert row["lower"] == pytest.approx(textbook.low)
    assert textbook.high < row["upper"] < math.inf


def test_bounds_grow_smoothly_with_the_level():
    new = 20 + np.array([-10, -3, -1, -1] + [0] * 8 + [1] * 5 + [2, 3, 5])
    lower = [of_errors(new, 20, confidence=level)["lower"] for level in (0.85, 0.9, 0.95)]
    assert 1 < lower[1] / lower[0] < lower[2] / lower[1] < 1.5


@pytest.mark.parametrize("options", [{}, {"resamples": 100}, {"metric": "median_ae"}])
def test_a_high_confidence_needs_no_more_resamples_from_the_caller(options):
    frame = trials(1, 50).with_columns(pl.col("p") + 20)
    table = frame.reg.compare("y", "p", baseline="rival", confidence=0.999, **options)
    assert table["verdict"].item() == "baseline is better"


def test_no_baseline_is_named():
    with pytest.raises(TypeError, match="needs a `baseline`"):
        sample().reg.compare("y", "p", baseline=None)


def test_random_holdouts_take_their_share():
    gaps = np.array([0.35, -0.05] * 10)
    t = gaps.mean() / math.sqrt((1 / 20 + 1 / 2) * gaps.var(ddof=1))
    p_value = of_errors(1 + gaps, 1, folds="fold", test_share=1 / 3)["p_value"]
    assert p_value == pytest.approx(2 * stats.t.sf(t, 19))
    assert round(p_value, 3) == 0.337


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_share": 0.3}, "pass both"),
        ({"folds": "g", "test_share": 1}, "`test_share` must be"),
        ({"folds": "g", "cluster": "h"}, "leave out `per` and `cluster`"),
    ],
)
@pytest.mark.parametrize("table", [rm.compare, rm.rank, rm.check])
def test_mistakes_with_folds_are_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        table(sample(), "y", "p", baseline="base", **options)


RARE_MISSES = pl.select(t=pl.int_range(200), y=0, old=1).with_columns(
    new=pl.when(pl.col("t") % 10 == 0).then(4).otherwise(0.1)
)


@pytest.mark.parametrize("fold_size", [1, 2, 9])
@pytest.mark.parametrize("table", [rm.compare, rm.rank, rm.check, rm.report])
def test_folds_too_small_for_an_rmse_are_refused(table, fold_size):
    with pytest.raises(ValueError, match="drop `folds=`"):
        table(RARE_MISSES, "y", "new", baseline="old", folds=pl.col("t") // fold_size)


def test_small_folds_give_a_plain_mean_and_large_ones_any_metric():
    def value(metric, fold_size):
        options = {"baseline": "old", "metric": metric, "folds": pl.col("t") // fold_size}
        return quietly(RARE_MISSES.reg.compare, "y", "new", **options)["value"].item()

    assert [value("mae", 1), value("mse", 1)] == pytest.approx([0.49, 1.609])
    assert value("rmse", 10) == pytest.approx(math.sqrt(1.609))


def test_folds_are_small_if_most_of_them_score_few_rows():
    t = pl.col("t")
    one_label_each = RARE_MISSES.with_columns(y=pl.when(t < 20).then(0), fold=t % 20)
    one_large_fold = RARE_MISSES.with_columns(fold=t.clip(upper_bound=9))
    for rows in (one_label_each, one_large_fold):
        with pytest.raises(ValueError, match="median size is 1:"):
            rows.reg.compare("y", "new", baseline="old", folds="fold")
