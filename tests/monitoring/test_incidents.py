"""One row for each thing that went wrong, and one page."""

import datetime as dt

import polars as pl
import pytest
from monitor_matrix import not_yet_paged
from monitored import (
    MONTH,
    ROW,
    STORE,
    T,
    changed,
    incidents_both_ways,
    periods,
    stores,
    varied,
    worse,
)
from sklearn.metrics import root_mean_squared_error

import polars_regmetrics as rm

LOG = stores(60).with_columns(model=pl.format("v{}", T // 7))
VERSIONS = rm.long("p", model="model")
WHAT = ["g", "cause", "start", "end"]


def found(frame, **options):
    return incidents_both_ways(frame, VERSIONS, by="g", **MONTH | {"until": 60} | options)


def clear(frame, **options):
    return found(frame, **options).filter("is_clear")[WHAT].rows()


def test_a_fault_outlives_its_versions_and_has_the_score_of_all_its_rows():
    is_faulty = T.is_between(33, 44)
    frame = worse(LOG, is_faulty, 2 + T % 2)
    rows = frame.filter(is_faulty)
    value = root_mean_squared_error(rows["y"], rows["p"])
    (incident,) = found(frame, metric="rmse", margin=0.1).iter_rows(named=True)
    usual = incident["expected"]
    assert incident == {
        "g": None,
        "level": 0,
        "cause": "error",
        "models": ["v4", "v5", "v6"],
        "start": 33,
        "end": 45,
        "periods": 12,
        "is_clear": True,
        "value": pytest.approx(value),
        "expected": pytest.approx(1, rel=0.02),
        "reason": f"rmse is {value:.4g}, against a usual {usual:.4g}: too high since 33",
    }


@pytest.mark.parametrize(
    ("frame", "cause", "value", "words"),
    [
        (LOG.filter(~T.is_between(40, 42)), "rows", 0, "no rows for 3 periods"),
        (
            LOG.filter(~T.is_between(40, 42) | (ROW < 100)),
            "rows",
            100,
            "is 100, against a usual 400",
        ),
        (changed(LOG, T.is_between(40, 42) & (ROW < 100), p=None), "missing", 0.25, "300 of 1200"),
        (
            changed(LOG, T.is_between(40, 42) & (ROW > 39), y=None),
            "labels",
            0.1,
            "120 of 1200 rows",
        ),
        (changed(LOG, T.is_between(40, 42), y=None, p=-1), "predictions", None, "against a usual"),
    ],
)
def test_an_incident_has_its_signal_over_its_periods(frame, cause, value, words):
    table = found(frame, label_delay=2).filter(cause=cause)
    assert table[*WHAT, "periods"].rows() == [(None, cause, 40, 43, 3)]
    assert words in table["reason"].item()
    assert value is None or table["value"].item() == pytest.approx(value)


def test_a_fault_that_goes_on_has_no_end():
    assert clear(worse(LOG, T >= 50, 2)) == [(None, "error", 50, None)]


def test_a_fault_that_comes_back_after_a_recovery_is_another_incident():
    frame = worse(LOG, T.is_in([35, 36, 50]), 3)
    assert clear(frame, margin=0.1) == [(None, "error", 35, 37), (None, "error", 50, 51)]


def test_a_weak_alert_in_the_wake_of_a_fault_is_no_new_incident():
    frame = varied(periods(50, 50, 50, 4.9, 7.5, 5, 5, 5, usual=[5, 5.2, 4.8, 5.1] * 7))
    frame = changed(frame, T == 32, p=pl.col("y") + 5.3)
    assert incidents_both_ways(frame, **MONTH)["start", "end", "periods"].rows() == [(28, 33, 4)]


def test_periods_that_wait_for_labels_show_no_recovery():
    frame = changed(worse(LOG, T.is_between(40, 49), 3), (T >= 50) & (ROW > 100), y=None)
    assert clear(frame) == [(None, "error", 40, None)]


def test_a_weekend_does_not_end_an_outage():
    frame = LOG.filter(T % 7 < 5, ~T.is_between(39, 43))
    assert clear(frame) == [(None, "rows", 39, 44)]


def test_a_store_that_is_gone_ends_its_incidents():
    frame = worse(LOG, (T >= 35) & (STORE == 3), 3).filter((T < 40) | (STORE != 3))
    assert [row for row in clear(frame) if row[0]] == [(3, "error", 35, 40), (3, "rows", 40, 44)]


def test_an_alert_that_chance_explains_is_not_clear():
    usual = [5, 5.2, 4.8, 5.1] * 7
    for error, is_clear in ((5.5, False), (9, True)):
        frame = varied(periods(*[5] * 30, error, *[5] * 30, usual=usual, rows=100))
        assert incidents_both_ways(frame, **MONTH)["start", "is_clear"].rows() == [(58, is_clear)]


def test_a_quiet_history_has_the_same_columns_and_types():
    time = (pl.date(2024, 1, 1) + pl.duration(days="t")).cast(pl.Date)
    options = {"every": "1d", "reference": (dt.date(2024, 1, 1), dt.date(2024, 1, 9))}
    loud, quiet, none = (
        incidents_both_ways(varied(periods(*later)).with_columns(t=time), **options)
        for later in ([50], [5], [])
    )
    assert (loud.height, quiet.height, none.height) == (1, 0, 0)
    assert loud.schema == quiet.schema == none.schema
    assert loud["models", "start", "end"].dtypes == [pl.List(pl.String), pl.Date, pl.Date]


def test_each_target_has_its_own_incidents():
    frame = worse(LOG.with_columns(z="y"), T >= 50, 3).with_columns(y_hat="p", z_hat="p")
    table = frame.reg.incidents(["y", "z"], "{target}_hat", index="t", every=1, margin=0.2, **MONTH)
    assert table["target", "cause", "start"].rows() == [("y", "error", 50)]


@pytest.mark.slow
def test_a_nightly_job_pages_once_for_each_fault():
    frame = worse(worse(LOG, T.is_between(32, 44), 2), T.is_between(38, 44) & (STORE == 3), 3)
    is_slip = (T == 52) & (STORE == 5)  # whose labels come after those of the next days
    frame = worse(frame, is_slip, 3).with_columns(segment="g")
    labelled_on = T + 1 + pl.when(is_slip).then(5).otherwise(ROW % 3)
    pages, last_night = [], None
    for night in range(29, 61):
        known = changed(frame, labelled_on > night, y=None)
        tonight = known.reg.incidents(
            "y", VERSIONS, by="segment", index="t", every=1, until=night, margin=0.3, **MONTH
        )
        new = not_yet_paged(tonight, tonight.clear() if last_night is None else last_night)
        pages += new["segment", "start", "end"].rows()
        last_night = tonight
    assert pages == [(None, 32, None), (3, 38, None), (5, 52, 53), (None, 52, 53)]


def test_a_change_of_direction_is_another_incident():
    frame = pl.concat([LOG, *[LOG.filter(T >= 40)] * 2]).filter(T < 50)
    assert found(frame).filter(cause="rows")["start", "end", "value"].rows() == [
        (40, 50, 1200),
        (50, None, 0),
    ]


def test_scattered_bad_values_are_one_incident_and_spoil_no_other():
    frame = worse(LOG, T.is_between(40, 49), 3)
    frame = changed(frame, T.is_in([42, 43, 44]) & (ROW == T), p=float("nan"))
    with pytest.warns(rm.RegmetricsWarning, match="came out NaN"):
        table = found(frame, margin=0.2).filter((pl.col("cause") != "error") | STORE.is_null())
    assert table[WHAT].rows() == [(None, "error", 40, 50), (None, "bad values", 42, 45)]
    rows = frame.filter(T.is_between(40, 49), ~T.is_in([42, 43, 44]))
    assert table["value"][0] == pytest.approx((rows["y"] - rows["p"]).abs().mean())
