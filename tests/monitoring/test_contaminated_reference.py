"""A bad reference must not blind the monitor, and a usual pattern is not a bad reference."""

import numpy as np
import polars as pl
import pytest
from monitored import ROW, USUAL, T, changed, periods, statuses, varied, watched, watched_both_ways
from scipy import stats
from support import alert_causes

import polars_regmetrics as rm

MONTH = np.random.default_rng(0).lognormal(np.log(8), 0.1, 28)
FOUR_WEEKS = {"reference": (0, 28)}


def spoilt(days, factor):
    return np.where(np.isin(range(28), days), MONTH * factor, MONTH)


@pytest.mark.parametrize("metric", ["mae", "rmse", "bias"])
@pytest.mark.parametrize(
    ("days", "factor", "words"),
    [
        ([9], 10, "period 9"),
        ([0], 50, "period 0"),
        ([27], -9, "period 27"),
        (range(8, 18), 3, r"periods 8, \.\.\., 17"),
    ],
)
def test_a_bad_period_or_stretch_is_left_out_and_named(days, factor, words, metric):
    frame = periods(8, 24, usual=spoilt(days, factor))
    with pytest.warns(rm.RegmetricsWarning, match=f"out of the reference: {words} for all rows"):
        table = watched_both_ways(frame, metric=metric, **FOUR_WEEKS)
    usual = np.delete(MONTH, days)
    assert table["expected"][0] == pytest.approx(
        (np.mean if metric == "bias" else stats.gmean)(usual)
    )
    assert statuses(table) == "oa"
    assert alert_causes(table) == {"too high"}


@pytest.mark.parametrize("factor", [0, 0.00125])
def test_so_is_a_period_without_error_beside_a_bad_one(factor):
    usual = spoilt([9], factor) * np.where(np.arange(28) == 20, 10, 1)
    with pytest.warns(rm.RegmetricsWarning, match="reference: periods 9, 20 for all rows"):
        table = watched(periods(8, 24, usual=usual), **FOUR_WEEKS)
    assert statuses(table) == "oa"
    assert alert_causes(table) == {"too high"}


@pytest.mark.parametrize(
    "usual",
    [
        spoilt([9], 1.7),
        spoilt([day for day in range(28) if day % 5 == 4], 2.5),
        np.where(np.arange(28) == 9, 24, 8 * np.exp(0.3 * np.sin(2 * np.arange(28)))),
    ],
    ids=["under a factor of 2", "every fifth day", "within 4 scales"],
)
def test_what_is_not_odd_is_kept(usual):
    table = watched(periods(8, usual=usual), **FOUR_WEEKS)
    assert table["expected"].item() == pytest.approx(stats.gmean(usual))


@pytest.mark.filterwarnings("ignore:The reference varies")
def test_nothing_is_left_out_where_events_are_few():
    frame = changed(
        periods(8, usual=MONTH, rows=40), ROW == 0, y=pl.when(t=9).then(5000).otherwise(1)
    )
    errors = frame.filter(T < 28).group_by("t").agg((pl.col("p") - pl.col("y")).abs().mean())
    assert watched(frame, **FOUR_WEEKS)["expected"].item() == pytest.approx(
        stats.gmean(errors["p"])
    )


def test_a_reference_that_still_blinds_is_named_and_clears_nothing_far_out():
    frame = periods(5, 49, 51, usual=[5, 50, 6, 4, 5, 50, 4, 5]).with_columns(g=pl.lit("north"))
    with pytest.warns(rm.RegmetricsWarning, match="too wide .*: all rows; g='north'"):
        table = watched_both_ways(frame, by="g")
    assert statuses(table, level=0) == "oon"
    assert "over twice the usual" in table["reason"][-1]


def test_the_threshold_of_a_share_stays_within_0_and_1():
    hits = np.array([17, 19, 15, 18, 20, 16, 18, 14, 0])
    frame = periods(0, usual=USUAL, rows=20).with_columns(p=(pl.lit(hits).gather(T) <= ROW) * 2)
    table = watched_both_ways(frame, metric=rm.within.with_options(tolerance=1))
    angles = np.arcsin(np.sqrt(hits[:8] / 20))
    low = angles.mean() - stats.t.isf(0.005, 7) * angles.std(ddof=1) * np.sqrt(9 / 8)
    assert table["threshold", "status"].row(0) == (pytest.approx(np.sin(low) ** 2), "alert")
    assert alert_causes(table) == {"too low"}


def test_one_miss_after_a_perfect_share_is_no_alert():
    frame = periods(0, 0, usual=[0] * 8, rows=20).with_columns(p=(ROW < 10 * (T - 8) + 1) * 2)
    table = watched(varied(frame), metric=rm.within.with_options(tolerance=1))
    assert statuses(table) == "na"
    assert alert_causes(table) == {"too low"}
