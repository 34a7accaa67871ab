"""What breaks is an alert: missing predictions, bad values, rows that stop, errors that vanish."""

import datetime as dt
import math

import numpy as np
import polars as pl
import pytest
from monitored import (
    ROW,
    USUAL,
    T,
    alerts,
    changed,
    periods,
    statuses,
    varied,
    watched,
    watched_both_ways,
)
from scipy import stats
from support import alert_causes

import polars_regmetrics as rm

pytestmark = pytest.mark.filterwarnings("ignore:value came out NaN")
QUIET = periods(5, 5, 5, rows=100)


@pytest.mark.parametrize(
    ("where", "columns", "words"),
    [
        (True, {"p": None}, "a prediction or another input is missing in 100 of 100 rows"),
        (True, {"p": None, "y": None}, "missing in 100 of 100 rows, against a usual 0%"),
        (ROW < 5, {"p": None}, "missing in 5 of 100 rows"),
        (True, {"p": math.nan}, "NaN, infinite or outside the metric's domain in 100 of 100 rows"),
        (ROW == 0, {"y": math.nan}, "domain in 1 of 100 rows"),
        (ROW == 0, {"p": math.inf, "y": None}, "domain in 1 of 100 rows"),
        (True, {"y": pl.col("p")}, "mae is 0, against a usual 5.159: the error is far too low"),
        (True, {"p": pl.col("p") / 60}, "far too low"),
    ],
)
def test_a_broken_period_is_an_alert_that_says_why(where, columns, words):
    table = watched_both_ways(changed(QUIET, (T == 9) & where, **columns))
    assert statuses(table) == "oao"
    assert words in table["reason"][1]


def test_a_few_missing_predictions_hide_no_large_error():
    frame = varied(changed(QUIET, T == 9, p=pl.when(ROW % 7 > 0).then(5000)))
    assert watched_both_ways(frame)["reason"][1].endswith(
        "missing in 15 of 100 rows, against a usual 0%; "
        "mae is 5000, against a usual 5.159: too high since 9"
    )


@pytest.mark.parametrize("fault", [None, math.nan])
def test_it_takes_clearly_more_than_the_reference_had(fault):
    usual = pl.when(T == 9).then(30).otherwise(8 + T % 4)
    lacks = (usual > ROW) & (T % 2 == 1 if fault else True)
    table = watched_both_ways(changed(periods(5, 5, 5, 5, usual=USUAL, rows=100), lacks, p=fault))
    assert statuses(table) == ("onon" if fault else "oaoo")
    assert alert_causes(table) == (set() if fault else {"missing"})
    table = watched_both_ways(changed(QUIET, (ROW < 1) & (T == 3) | (T == 9), p=fault))
    assert statuses(table) == "oao"
    assert alert_causes(table) == {"bad values" if fault else "missing"}


def test_one_missing_prediction_in_a_hundred_may_be_chance():
    limit = stats.t.isf(0.005, 7) * math.sqrt(9 / 8) / (2 * math.sqrt(100))
    least = math.ceil(100 * math.sin(limit) ** 2)
    for missing, status in ((least - 1, "o"), (least, "a")):
        table = watched(changed(QUIET, (T == 8) & (missing > ROW), p=None))
        assert statuses(table)[0] == status
        assert alert_causes(table) == ({"missing"} if status == "a" else set())


def test_an_outage_in_the_reference_does_not_hide_the_next():
    frame = changed(QUIET, (T == 3) | ((T == 9) & (ROW < 20)), p=None)
    table = watched_both_ways(frame)
    assert statuses(table) == "oao"
    assert alert_causes(table) == {"missing"}


def test_a_new_segment_must_have_predictions():
    is_new = (T > 8) & (ROW == 0)
    frame = changed(QUIET.with_columns(g=is_new), is_new & (T == 10), p=None)
    table = watched_both_ways(frame, by="g")
    assert statuses(table, g=True) == "na"
    assert alert_causes(table) == {"missing"}


def test_a_scale_or_a_weight_that_goes_missing_is_an_alert():
    frame = QUIET.with_columns(w=pl.when(T != 9).then(1.0))
    table = watched(frame, weights="w")
    assert statuses(table) == "oao"
    assert alert_causes(table) == {"missing"}
    table = watched_both_ways(frame, metric=rm.mase.with_options(scale="w"))
    assert statuses(table) == "oao"
    assert alert_causes(table) == {"missing"}


def test_an_actual_that_turns_constant_is_an_alert_by_r2():
    frame = QUIET.with_columns(y=ROW * 1.0, p=pl.col("p") + ROW)
    table = watched_both_ways(changed(frame, T == 9, y=0), metric="r2")
    assert statuses(table) == "oao"
    assert "r2 has no value" in table["reason"][1]


@pytest.mark.parametrize(("labels", "discount"), [(100, 1), (95, 0.95), (85, 0.85), (25, 0.5)])
def test_late_labels_discount_the_error(labels, discount):
    reach = stats.t.isf(0.005, 7) * np.sqrt(9 / 8 * 100 / labels) * np.log(USUAL).std(ddof=1)
    threshold = stats.gmean(USUAL) * np.exp(reach) / discount

    def judged(factor):
        frame = varied(periods(factor * threshold, rows=100))
        return watched_both_ways(changed(frame, (T == 8) & (labels <= ROW), y=None))

    is_late = discount < 0.9
    assert judged(1.001)["threshold", "cause"].rows() == [(pytest.approx(threshold), "error")]
    assert statuses(judged(0.999)) == ("n" if discount < 1 else "o")
    assert alerts(judged(0.001)) == ([] if is_late else [(8, "low error")])


def test_labels_that_never_come_hide_no_lasting_rise():
    frame = changed(
        periods(*[1.7 * 5.159] * 6, usual=[5, 5.3] * 4, rows=20), (T >= 8) & (ROW < 3), y=None
    )
    assert watched_both_ways(varied(frame))["cause"].to_list() == ["error"] * 6


@pytest.mark.parametrize(
    ("factor", "rows", "status"), [(0.09, 8, "a"), (0.11, 8, "o"), (0, 4, "o")]
)
def test_too_low_is_under_a_tenth_on_more_than_a_few_rows(factor, rows, status):
    table = watched(varied(periods(factor * stats.gmean(USUAL), rows=rows)))
    assert statuses(table) == status
    assert alert_causes(table) == ({"too good"} if status == "a" else set())


def test_a_low_error_is_no_alert_where_the_reference_varies_as_much():
    usual = [1, 100, 2, 50, 1, 100, 2, 50]  # whose geometric mean is 10
    with pytest.warns(rm.RegmetricsWarning, match="too wide to be useful"):
        assert statuses(watched(periods(0.5, usual=usual))) == "o"


def shops(days, *, rows=100):
    return periods(*[5] * (days - 8), rows=rows).with_columns(g=ROW % 2)


def test_a_segment_without_rows_is_gone_after_four_alerts():
    table = watched_both_ways(
        shops(16).filter(
            (pl.col("g") == 0) | ~T.is_between(9, 14),
        ),
        by="g",
    )
    assert statuses(table, g=1) == "oaaaanno"
    assert table.filter(g=1, t=10)["reason"].item().startswith("it has had no rows for 2 periods")
    assert "gone" in table.filter(g=1, t=13)["reason"].item()


def test_a_log_that_stops_shows_up_to_until_and_is_never_gone():
    table = watched_both_ways(shops(9), by="g", until=15)
    assert table["t"].max() == 14
    assert (statuses(table, level=0), statuses(table, g=1)) == ("oaaaaaa", "onnnnnn")
    assert alert_causes(table) == {"no rows"}
    assert watched(shops(12), until=10)["t"].to_list() == [8, 9]


@pytest.mark.parametrize(
    "dtype", [pl.Date, pl.Datetime("ns"), pl.Datetime("ms", "America/Sao_Paulo")]
)
def test_until_is_read_on_the_indexs_clock(dtype):
    frame = periods(5).with_columns(
        t=(pl.datetime(2018, 10, 25, 12) + pl.duration(days="t")).cast(dtype)
    )
    watch = {"every": "1d", "reference": (dt.date(2018, 10, 25), dt.date(2018, 11, 2))}
    for until, last in ((dt.date(2018, 11, 5), 4), (dt.datetime(2018, 11, 5, 6), 5)):
        assert watched(frame, until=until, **watch)["t"].dt.day().to_list() == [*range(2, last + 1)]


def test_a_gap_must_be_longer_than_those_of_the_reference():
    frame = periods(*[5] * 14, usual=USUAL * 4, rows=20).filter(T % 7 < 5, T != 42)
    table = watched_both_ways(frame, reference=(0, 28))
    assert table.filter(status="alert")["t"].to_list() == [42]
    assert alert_causes(table) == {"no rows"}


def test_chance_explains_a_gap_in_a_thin_segment():
    frame = shops(16).with_columns(g=ROW == 0).filter(~pl.col("g") | (T < 8))
    assert statuses(watched(frame, by="g"), g=True) == "n" * 8


def test_a_period_that_has_just_begun_misses_no_segment():
    frame = shops(9, rows=200).filter((T < 8) | (ROW == 0))
    assert statuses(watched(frame, by="g")) == "nnn"


@pytest.mark.parametrize("every", ["1h", "1d", "1mo"])
def test_one_wrong_date_is_refused_at_once(every):
    times = [dt.datetime(2024, 1, 1) + dt.timedelta(days=i) for i in range(480)]
    frame = pl.DataFrame({"t": [*times, dt.datetime(9999, 12, 31)], "y": 0, "p": 1})
    with pytest.raises(ValueError, match=r"jumps from 2025-04.* to 9999-12"):
        watched(frame, every=every, reference=(dt.date(2024, 1, 1), dt.date(2024, 9, 1)))


def test_the_first_claim_of_a_segment_is_not_tested():
    rng = np.random.default_rng(0)
    frame = periods(1, 1, 50, usual=rng.uniform(0.9, 1.1, 8), rows=40).with_columns(g=ROW < 20)
    frame = changed(frame, (ROW == 39) | ((ROW == 0) & (T == 9)), y=1000)
    table = watched_both_ways(frame, by="g")
    assert statuses(table, g=True) == "ona"
    assert alert_causes(table) == {"too high"}
    assert "has no non-zero actual" in table.filter(g=True, t=9)["reason"].item()


def test_a_period_without_claims_is_not_too_good():
    frame = changed(periods(0.1, usual=[0.1] * 8, rows=40), (ROW == 0) & (T < 8), y=1000 + T)
    assert statuses(watched_both_ways(frame)) == "o"


@pytest.mark.parametrize("late", ["quantile rows", "weights"])
def test_what_only_waits_for_its_label_is_no_missing_prediction(late):
    row = pl.int_range(1000)
    frame = pl.select(id=row, day=row // 100, y=pl.when(row < 900).then(1 + row % 7), p=3.0)
    watch = {"index": "day", "every": 1, "reference": (0, 8)}
    if late == "weights":
        table = frame.reg.monitor("y", "p", weights="y", **watch)
    else:
        log = frame.join(pl.DataFrame({"model": "m", "q": [0.25, 0.5, 0.75]}), how="cross")
        forecasts = rm.long("p", model="model", row="id", quantile="q")
        table = log.reg.monitor("y", forecasts, metric="weighted_interval_score", **watch)
    assert table["status"].to_list() == ["ok", "not tested"]
