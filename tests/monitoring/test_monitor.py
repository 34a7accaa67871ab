import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from monitored import ROW, USUAL, WATCH, T, changed, periods, statuses, varied, watched
from scipy import stats
from support import (
    MERGING,
    alert_causes,
    assert_tables_match,
    quietly,
    sample,
    slow_beyond_one_of_each_kind,
)

import polars_regmetrics as rm

with_a_poor_reference = pytest.mark.filterwarnings(
    "ignore:The reference varies", "ignore:Outliers are left out"
)


def bound(values, tail, later=1, widening=1):
    reach = stats.t.isf(tail, len(values) - 1) * np.sqrt(1 / later + 1 / len(values))
    return np.mean(values) + reach * np.std(values, ddof=1) * widening


def test_the_threshold_is_a_prediction_bound_on_the_logarithm():
    threshold = np.exp(bound(np.log(USUAL), 0.005))
    for factor, status in ((0.999, "ok"), (1.001, "alert")):
        table = watched(varied(periods(factor * threshold)))
        assert table.drop("reason").row(0, named=True) == {
            "t": 8,
            "level": 0,
            "n": 8,
            "n_missing": 0,
            "value": pytest.approx(factor * threshold),
            "expected": pytest.approx(stats.gmean(USUAL)),
            "threshold": pytest.approx(threshold),
            "status": status,
            "cause": "error" if status == "alert" else None,
        }
        assert alert_causes(table) == ({"too high"} if status == "alert" else set())


def test_it_allows_for_the_segments_and_for_a_thin_period():
    frame = pl.concat([periods(5).with_columns(g=0), periods(5)[:-4].with_columns(g=1)])
    table = watched(frame, by="g")
    assert table.columns[:3] == ["g", "t", "level"]
    expected = [
        np.exp(bound(np.log(USUAL), 0.005 / k, 1, w**0.5))
        for k, w in ((4, 1), (4, 2), (2, 16 / 12))
    ]
    assert table["threshold"].to_list() == pytest.approx(expected)


def test_a_small_shift_is_found_once_it_lasts_and_is_dated_from_its_start():
    lasting = np.exp(bound(np.log(USUAL), 0.005, later=4))
    table = watched(periods(4, 4, *[1.001 * lasting] * 5, 5))
    assert table["status"].to_list() == ["ok"] * 5 + ["alert"] * 2 + ["ok"]
    assert (
        table["reason"][6]
        == f"mae is {1.001 * lasting:.4g}, against a usual 5.159: too high since 10"
    )
    assert (table["value"] > table["threshold"]).to_list() == [
        s == "alert" for s in table["status"]
    ]
    assert "alert" not in watched(periods(4, 4, *[0.999 * lasting] * 5))["status"]


def test_an_incident_ends_with_its_periods():
    table = watched(varied(periods(1e6, 7, 5, 50, 50, 50, 5.5, np.inf, 4)))
    assert table.filter(status="alert")["t"].to_list() == [8, 11, 12, 13, 15]
    assert table["reason"][5].endswith("too high since 11")
    assert alert_causes(table.filter(T < 15)) == {"too high"}
    assert "bad values" in alert_causes(table, t=15)


def test_a_bias_has_two_bad_sides():
    high = bound(USUAL, 0.0025)
    table = watched(varied(periods(1.01 * high, 5.3, -9)), metric="bias")
    assert table["status"].to_list() == ["alert", "ok", "alert"]
    assert table["threshold"][0] == pytest.approx(high)
    assert table["threshold"][2] == pytest.approx(2 * np.mean(USUAL) - high)
    assert table["reason"][0].endswith("too high since 8")
    assert table["reason"][2].endswith("too low since 10")


@slow_beyond_one_of_each_kind([v for v in MERGING if v.metric.better != "neither"])
def test_every_metric_with_a_bad_side_finds_a_broken_model_from_rows_or_a_summary(variant):
    y, is_broken = pl.col("y"), pl.col("t") >= 5700
    wrong = 40 + y.max() - y
    frame = (
        sample(6000)
        .with_columns(
            pl.when(is_broken).then(broken).otherwise(name).alias(name)
            for name, broken in {"p": wrong, "lo": wrong - 30, "hi": wrong + 30}.items()
        )
        .with_columns(
            pl.when(is_broken & ("part" in variant.options))
            .then(y + 999 * (pl.col("t") % 2))
            .otherwise(y)
            .alias("y")
        )
    )
    options = {"index": "t", "every": 300, "reference": (0, 5100), "metric": variant.metric}
    table = frame.reg.monitor("y", "p", weights="w", **options)
    assert table["status"].to_list() == ["ok", "ok", "alert"]
    assert alert_causes(table) == {"too low" if variant.metric.better == "higher" else "too high"}
    summary = frame.reg.summarize(
        "y", "p", by=pl.col("t") // 100 * 100, weights="w", metrics=variant.metric
    )
    assert_tables_match(summary.monitor(**options), table, 1e-6)


@with_a_poor_reference
def test_no_status_depends_on_later_periods():
    frame = sample(900).with_columns(
        pl.col("t") // 30,
        g=pl.when(pl.col("t") > 800).then(9).otherwise("g"),
        p=pl.col("p") + pl.col("t") // 450 * 9,
    )
    table = frame.reg.monitor("y", ["p", "base"], by="g", **WATCH)
    assert set(table["status"]) == {"ok", "alert", "not tested"}
    for last in (8, 16, 25):
        early = frame.filter(pl.col("t") <= last).reg.monitor("y", ["p", "base"], by="g", **WATCH)
        assert_tables_match(early, table.filter(pl.col("t") <= last))


def test_what_cannot_be_judged_is_not_ok():
    frame = periods(5, 5, 5, 5).filter((T != 9) | (ROW == 0))
    frame = changed(frame, (T == 8) & (ROW < 4), y=None).with_columns(g=T == 11)
    table = watched(frame, by="g").filter(level=1)
    words = ["still be arriving", "fewer rows", "no worse", "no rows", "fewer than 4"]
    assert all(word in reason for word, reason in zip(words, table["reason"], strict=True))
    assert statuses(table) == "nnonn"


@with_a_poor_reference
@pytest.mark.parametrize(("usual", "later"), [([0.0] * 8, 0), ([0.1] * 8, 0.1), ([0.0, 1] * 4, 1)])
def test_a_reference_that_is_flat_or_has_no_error(usual, later):
    table = watched(periods(later, 1e4, usual=usual))
    assert table["status"].to_list() == ["ok", "alert"]
    assert alert_causes(table) == {"too high"}


@pytest.mark.parametrize(
    "dtype", [pl.Date, pl.Datetime("ns"), pl.Datetime("ms", "America/Sao_Paulo")]
)
@pytest.mark.parametrize("kind", [dt.date, dt.datetime])
def test_days_follow_the_indexs_clock_and_gaps_show(dtype, kind):
    noon = pl.datetime(2018, 10, 25, 12) + pl.duration(days="t")
    frame = periods(5, 5, 5, 50).filter(pl.col("t") != 10).with_columns(t=noon.cast(dtype))
    table = watched(frame, every="1d", reference=(kind(2018, 10, 25), kind(2018, 11, 2)))
    assert table["t"].dtype == dtype
    assert table["t"].dt.day().to_list() == [2, 3, 4, 5]
    assert table["status"].to_list() == ["ok", "ok", "alert", "alert"]
    assert "no rows for 1 period" in table["reason"][2]
    assert re.search("too high since 2018-11-05($|;)", table["reason"][-1])


@with_a_poor_reference
def test_quiet_periods_rarely_have_an_alert():
    rng, runs = np.random.default_rng(0), 300
    frame = pl.DataFrame({"t": np.arange(2400) // 100, "g": np.arange(2400) % 5, "y": 0})
    models = {
        f"m{i}": rng.normal(size=2400) * rng.lognormal(0, 0.2, 24).repeat(100) for i in range(runs)
    }
    table = frame.with_columns(**models).reg.monitor(
        "y", list(models), by="g", **WATCH, confidence=0.95
    )
    assert 0.005 < table.filter(status="alert").n_unique(["model", "t"]) / (16 * runs) < 0.05


def test_without_later_periods_the_table_is_empty():
    assert watched(periods()).schema == watched(periods(5)).schema


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"reference": (0, 3)}, ValueError, "only 3 periods, and it takes at least 4"),
        ({"reference": (50, 60)}, ValueError, "holds no rows"),
        ({"reference": 8}, TypeError, r"\(start, end\)"),
        ({"reference": (dt.date(2020, 1, 1), 8)}, TypeError, "has type Int64"),
        ({"metric": "median_ae"}, ValueError, "accuracy"),
        ({"metric": rm.coverage.with_options(lower="p", upper="p")}, ValueError, "which way"),
        ({"index": pl.col("t").replace(8, 10**15)}, ValueError, "leave out wrong times"),
        ({"until": 7}, ValueError, "before the end of the `reference`"),
        ({"until": "2020-01-01"}, TypeError, "`until` holds '2020-01-01'"),
        ({"until": 10**6}, ValueError, "jumps from 8 to 1000000"),
        ({"index": pl.col("t").replace(8, None)}, ValueError, "has nulls"),
    ],
)
def test_mistakes_are_named(options, error, words):
    with pytest.raises(error, match=words):
        quietly(watched, periods(5), **options)


def test_a_nearly_empty_reference_period_is_left_out():
    frame = periods(15, usual=[0.001, *USUAL])[7:]
    table = watched(frame, reference=(0, 9))
    assert table["threshold", "status"].rows() == [
        (pytest.approx(np.exp(bound(np.log(USUAL), 0.005))), "alert")
    ]
    assert alert_causes(table) == {"too high"}
    assert "against a usual 0:" in watched(periods(1, usual=[0.0] * 8))["reason"].item()


@with_a_poor_reference
def test_a_score_within_rounding_of_perfect_counts_as_perfect():
    def threshold(error):
        frame = periods(5, usual=[error, 6, 4, error, 5, 6, 4, 5]).with_columns(y=ROW)
        table = watched(frame.with_columns(pl.col("p") / 10 + pl.col("y")), metric="r2")
        return table["threshold"].item()

    assert threshold(1e-6) == pytest.approx(threshold(0))


@pytest.mark.parametrize(
    ("zone", "start", "every"),
    [
        ("Europe/Berlin", dt.datetime(2024, 3, 29), "45m"),
        ("Europe/Berlin", dt.datetime(2024, 10, 25), "45m"),
        ("Europe/Berlin", dt.datetime(2024, 10, 25), "1h"),
        ("Australia/Lord_Howe", dt.datetime(2024, 4, 4), "1h"),
        ("Australia/Lord_Howe", dt.datetime(2024, 10, 3), "1h"),
        ("Australia/Lord_Howe", dt.datetime(2024, 10, 3), "20m"),
    ],
)
def test_a_change_of_the_clocks_makes_no_empty_period(zone, start, every):
    times = pl.datetime_range(start, start + dt.timedelta(5), "1m", time_zone=zone, eager=True)
    rows = pl.DataFrame({"t": times, "y": 0}).with_columns(p=1 + pl.int_range(pl.len()) % 7)
    options = {"index": "t", "every": every, "reference": (times[0], times[1440])}
    assert quietly(rows.reg.monitor, "y", "p", **options)["n"].min() > 0


@pytest.mark.parametrize("every", ["1mo1d", "1w1d", "1mo1w", "1w12h"])
def test_a_period_that_mixes_calendar_units_is_refused(every):
    rows = pl.DataFrame({"t": [dt.datetime(2024, 1, 1)], "y": 0})
    with pytest.raises(ValueError, match="`every` cannot mix"):
        rows.reg.rolling("y", 1, index="t", every=every, period=None)
