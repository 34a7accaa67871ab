"""The signals other than the error, and the rules of the chart that all signals share."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from monitored import (
    MONTH,
    ROW,
    STORE,
    T,
    alerts,
    changed,
    periods,
    stores,
    varied,
    watched,
    watched_both_ways,
    worse,
)
from scipy import stats
from support import assert_tables_match

import polars_regmetrics as rm

pytestmark = pytest.mark.filterwarnings("ignore:value came out NaN")
LOG = stores()
P, Y = pl.col("p"), pl.col("y")
IS_LATE = T >= 36
IS_WEEKEND = T % 7 >= 5


def found(frame, predicted="p", **options):
    """Return the store, period and cause of each alert in a month of reference and 12 more days."""
    table = watched_both_ways(frame, predicted, by="g", **MONTH | {"until": 40} | options)
    return table.filter(status="alert")["g", "t", "cause"].rows()


def on_all_rows(cause, days=range(36, 40)):
    return [(None, day, cause) for day in days]


def test_a_sound_log_is_quiet():
    assert found(LOG, label_delay=0) == []


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (LOG.filter(T != 36), on_all_rows("rows", [36])),
        (LOG.filter(~IS_WEEKEND, ~T.is_in([36, 37])), on_all_rows("rows", [36, 37])),
        (LOG.filter(~IS_LATE | (ROW % 5 < 2)), on_all_rows("rows")),
        (pl.concat([LOG, *[LOG.filter(IS_LATE)] * 2]), on_all_rows("rows")),
        (changed(LOG, T == 36, p=None), on_all_rows("missing", [36])),
        (changed(LOG, IS_LATE, p=np.nan), on_all_rows("bad values")),
        (changed(LOG, IS_LATE, y=None, p=100 * P), on_all_rows("predictions")),
        (changed(LOG, IS_LATE, y=None, p=P.mean()), on_all_rows("predictions")),
        (changed(LOG, IS_LATE, y=P), on_all_rows("low error")),
        (worse(LOG, IS_LATE, 3), on_all_rows("error")),
        (LOG.filter(~IS_LATE | (ROW % 5 < 3)), []),
        (changed(LOG, IS_LATE, y=None, p=1.5 * P), []),
    ],
)
def test_a_fault_of_the_whole_log_is_an_alert_on_all_rows_alone(frame, expected):
    assert found(frame) == expected


@pytest.mark.parametrize(
    ("frame", "cause", "first_day"),
    [
        (worse(worse(LOG, T >= 32, 2), IS_LATE & (STORE == 3), 4), "error", 36),
        (worse(LOG, IS_LATE & (STORE == 3), 1000), "error", 36),
        (LOG.filter(~IS_LATE | ((ROW % 5 < 2) & (STORE != 3))), "rows", 36),
        (changed(LOG, IS_LATE & ((ROW % 7 == 0) | (STORE == 3)), p=None), "missing", 36),
        (
            changed(LOG, IS_LATE, y=None, p=P * pl.when(g=3).then(100).otherwise(1)),
            "predictions",
            37,
        ),
    ],
)
def test_the_whole_neither_hides_a_store_nor_accuses_the_others(frame, cause, first_day):
    in_stores = [alert for alert in found(frame) if alert[0] is not None]
    assert in_stores == [(3, day, cause) for day in range(first_day, 40)]


def test_a_store_that_has_moved_with_the_whole_is_not_ok():
    table = watched(worse(LOG, IS_LATE, 3), by="g", **MONTH).filter(IS_LATE, level=1)
    assert set(table["status"]) == {"not tested"}
    assert table["reason"].str.contains("past its limit").all()


def test_stores_that_stay_as_they_were_are_not_accused():
    frame = pl.concat([LOG, *[LOG.filter(IS_LATE, STORE < 4)] * 4])
    assert {store for store, *_ in found(frame)} <= {None, 0, 1, 2, 3}


def test_a_gap_in_a_store_runs_on_over_a_weekend_of_the_whole_log():
    is_shut = ((STORE == 1) & T.is_between(7, 13)) | ((STORE == 2) & (T >= 28))
    assert found(LOG.filter(~IS_WEEKEND, ~is_shut)) == [(2, day, "rows") for day in range(35, 39)]


def test_a_large_region_does_not_excuse_its_own_rows():
    regions = LOG.with_columns(g=STORE < 3)
    tripled = pl.concat([regions, *[regions.filter(IS_LATE, STORE)] * 2])
    assert found(tripled) == [(True, day, "rows") for day in range(36, 40)]


def test_the_last_period_may_still_get_rows_unless_until_says_that_it_is_over():
    frame = LOG.filter((T < 39) | (ROW < 40))
    assert found(frame, until=None) == []
    assert found(frame, until=40) == on_all_rows("rows", [39])


@pytest.mark.filterwarnings("ignore:The reference varies", "ignore:Outliers are left out")
def test_an_empty_run_of_a_thin_log_is_an_alert_once_it_is_longer_than_any_before():
    frame = LOG.filter(ROW == 0, ~T.is_in([3, 4, 17]), T < 35)
    assert alerts(watched(frame, until=40, **MONTH)) == [(day, "rows") for day in (37, 38, 39)]


def test_a_store_may_be_shut_for_as_long_as_a_peer_was():
    is_shut = ((STORE == 1) & T.is_between(7, 13)) | ((STORE == 2) & (T >= 30))
    assert found(LOG.filter(~is_shut)) == [(2, day, "rows") for day in (37, 38, 39)]
    small_peer = LOG.filter(~is_shut, (STORE != 1) | (ROW < 60))
    assert found(small_peer) == [(2, day, "rows") for day in (30, 31, 32, 33)]


@pytest.mark.parametrize("row", [None, "id"])
@pytest.mark.parametrize("labelled", [True, False])
def test_the_log_has_as_many_cases_with_shadows_and_canaries(row, labelled):
    log = changed(LOG, IS_LATE & ~pl.lit(labelled), y=None).with_row_index("id")
    served = log.with_columns(model=pl.min_horizontal(ROW % 13 % 3, (T - 35).clip(0)))
    shadows = [log.with_columns(model=pl.lit(m, pl.Int64)).filter(IS_LATE) for m in (1, 2)]
    shadowed = pl.concat([log.with_columns(model=pl.lit(0, pl.Int64)), *shadows])
    for frame in (served, shadowed):
        table = watched_both_ways(frame, rm.long("p", model="model", row=row), until=40, **MONTH)
        assert alerts(table) == []


@pytest.mark.parametrize(("delay", "days"), [(None, []), (0, [36, 37, 38, 39]), (3, [36]), (4, [])])
def test_labels_that_stop_are_an_alert_once_they_are_overdue(delay, days):
    assert found(changed(LOG, IS_LATE, y=None), label_delay=delay) == on_all_rows("labels", days)


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ns"), pl.Datetime("ms", "Europe/Berlin")])
@pytest.mark.parametrize("delay", ["2d", dt.timedelta(2), "36h"])
def test_the_delay_of_labels_is_a_duration_on_a_time_index(dtype, delay):
    first = dt.date(2024, 2, 22)  # so that the delay crosses Berlin's change of clocks
    time = (pl.datetime(2024, 2, 22, 12) + pl.duration(days="t")).cast(dtype)
    table = watched(
        changed(LOG, IS_LATE, y=None).with_columns(t=time),
        every="1d",
        reference=(first, first + dt.timedelta(28)),
        until=first + dt.timedelta(40),
        label_delay=delay,
    )
    assert table.filter(cause="labels")["t"].dt.day().to_list() == [29, 30]


def test_a_period_older_than_the_delay_is_not_late():
    frame = changed(worse(LOG, IS_LATE, 1.6), IS_LATE & (ROW % 5 < 2), y=None)
    assert found(frame) == []
    assert found(frame, label_delay=2) == on_all_rows("error", [36, 37])


@pytest.mark.parametrize("metric", ["mae", "r2", "bias"])
def test_the_margin_is_a_share_of_the_usual_distance_from_a_perfect_score(metric):
    def judged(factor):
        frame = varied(periods(5 * factor, usual=[5.0] * 8))
        return watched_both_ways(frame, metric=metric, margin=0.5)

    factor = 1.5**0.5 if metric == "r2" else 1.5
    assert alerts(judged(0.99 * factor)) == []
    assert alerts(judged(1.01 * factor)) == [(8, "error")]
    best = float(metric == "r2")
    expected, threshold = judged(1.01)["expected", "threshold"].row(0)
    assert threshold - best == pytest.approx(1.5 * (expected - best), rel=1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"margin": 5}, "`margin` must be a share"), ({"label_delay": -1}, "`label_delay` must be")],
)
def test_mistakes_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        watched(LOG, **MONTH | options)


@pytest.mark.filterwarnings("ignore:Outliers are left out")
@pytest.mark.parametrize("spoilt_day", [-1, 2, 5])
def test_each_weekday_has_its_own_level_even_if_a_day_is_spoilt(spoilt_day):
    frame = worse(worse(LOG, IS_WEEKEND, 3), spoilt_day == T, 30)
    assert found(frame) == []
    assert found(worse(frame, IS_LATE, 1.5)) == on_all_rows("error")


def test_the_limit_of_a_weekday_is_that_of_an_analysis_of_variance():
    week = np.log([5, 5, 5, 5, 5, 15, 15])
    logs = week + np.random.default_rng(0).normal(0, 0.05, (4, 7))
    table = watched(varied(periods(5, usual=np.exp(logs.ravel()))), **MONTH)
    sd = np.sqrt(logs.var(axis=0, ddof=1).mean())
    threshold = np.exp(logs[:, 0].mean() + stats.t.isf(0.005, 21) * sd * np.sqrt(1 + 1 / 4))
    assert table["threshold"].item() == pytest.approx(threshold)


@pytest.mark.parametrize(("days", "is_weekly"), [(4, False), (21, True)])
def test_hours_follow_the_week_or_else_the_day(days, is_weekly):
    hour = np.arange(24 * (days + 7))
    errors = np.where((hour % 24 < 6) | (is_weekly & (hour // 24 % 7 == 6)), 15, 5)
    errors = errors * np.random.default_rng(0).uniform(0.97, 1.03, len(hour))
    errors[24 * days + 12] *= 1.5
    start = dt.datetime(2024, 1, 1)
    frame = varied(periods(usual=errors)).with_columns(t=start + pl.duration(hours="t"))
    table = watched(frame, every="1h", reference=(start, start + dt.timedelta(days)))
    assert alerts(table) == [(start + dt.timedelta(days, hours=12), "error")]


@pytest.mark.filterwarnings("ignore:Outliers are left out")
@pytest.mark.parametrize(("metric", "size"), [("mae", 150), ("rmse", 25), ("r2", 17)])
def test_one_period_must_do_twice_as_badly_as_the_reference_has_seen(metric, size):
    def with_misses(*misses):
        frame = worse(LOG, (T >= 33) & (STORE != 2), 0.8)  # so that the whole moves no store
        for day, store, miss in [(9, 1, size), *misses]:
            frame = changed(frame, (day == T) & (store == ROW), y=P + miss)
        return [(g, t) for g, t, _ in found(frame, metric=metric) if g is not None][:1]

    assert with_misses((33, 2, 1.5 * size)) == []
    assert with_misses((33, 2, 2.1 * size)) == [(2, 33)]
    assert with_misses((33, 2, size), (34, 2, size)) == [(2, 34)]


@pytest.mark.parametrize("lifetime", [1, 7])
def test_a_small_shift_is_followed_from_one_version_to_the_next(lifetime):
    frame = worse(LOG, T >= 33, 1.08)
    log = frame.with_columns(model=pl.format("v{}", T // lifetime))
    columns = ["t", "expected", "threshold", "status"]
    table = watched(log, rm.long("p", model="model"), **MONTH)[columns]
    assert_tables_match(table, watched(frame, **MONTH)[columns])
    assert table["threshold"].n_unique() > 1


def test_a_model_of_one_number_for_each_store_may_be_retrained():
    frame = LOG.with_columns(p=50.0 + 10 * STORE + 0.3 * (T >= 30))
    assert "predictions" not in [cause for *_, cause in found(frame)]
