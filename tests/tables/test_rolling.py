"""Windows, against the rows that Python's own calendar puts in them."""

import datetime as dt
import math
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    MERGING,
    Variant,
    assert_tables_match,
    same,
    sample,
    slow_beyond_one_of_each_kind,
)

import polars_regmetrics as rm

DAY, HOUR = dt.timedelta(days=1), dt.timedelta(hours=1)


def check_steps(variant, frame, every, period, weights):
    table = frame.reg.rolling(
        "y",
        "p",
        index="t",
        every=every,
        period=period,
        by="h",
        weights=weights,
        metrics=variant.metric,
    )
    buckets = {(h, t // every * every) for h, t in frame["h", "t"].rows()}
    assert table["h", "t"].rows() == sorted(buckets)
    for h, start, n, _, value in table.rows():
        end = start + every
        rows = frame.filter(pl.col("t").is_between(end - (period or 999), end, "left"), h=h)
        assert n == rows.height
        assert same(value, variant.expected(rows, weights), 1e-9, 1e-12)


@slow_beyond_one_of_each_kind(MERGING)
def test_every_metric(variant):
    check_steps(variant, sample(30).reverse(), 4, 12, "w")


ROWS = st.tuples(
    st.integers(-40, 40), st.sampled_from("ab"), st.integers(0, 20), st.integers(0, 20)
)


@given(st.lists(ROWS, max_size=50), st.integers(1, 5), st.none() | st.integers(1, 20))
def test_any_integer_index(rows, every, buckets):
    schema = {"t": pl.Int16, "h": pl.String, "y": pl.Float64, "p": pl.Float64}
    frame = pl.DataFrame(rows, schema, orient="row")
    check_steps(Variant("r2"), frame, every, buckets and buckets * every, None)


@pytest.mark.parametrize(
    ("zone", "first"),
    [
        ("Europe/Berlin", "2024-03-28"),
        ("Europe/Berlin", "2024-10-24"),
        ("America/Sao_Paulo", "2018-11-01"),  # skips a midnight
        ("America/Havana", "2023-11-02"),  # has two
        ("Asia/Kolkata", "2024-01-01"),
    ],
)
def test_zones_and_daylight_saving(zone, first):
    start = dt.datetime.fromisoformat(first).replace(tzinfo=dt.UTC)
    instants = [start + i * HOUR / 2 for i in range(300)]
    local = [instant.astimezone(ZoneInfo(zone)) for instant in instants]
    frame = sample(300).with_columns(t=pl.Series(instants).dt.convert_time_zone(zone)).reverse()

    def windows(every, period):
        table = frame.reg.rolling("y", "p", index="t", every=every, period=period)
        assert table["t"].dtype == frame["t"].dtype
        return table

    days, by_day = sorted({time.date() for time in local}), windows("1d", 2 * DAY)
    assert by_day["n"].to_list() == [
        sum(day - DAY <= t.date() <= day for t in local) for day in days
    ]
    firsts = [next(t for t in local if t.date() == day).timestamp() for day in days]
    assert by_day["t"].dt.epoch("s").to_list()[1:] == firsts[1:]
    assert set(windows("1h", "3h")["n"][3:-1]) == {6}
    assert set(windows("30m", "24h")["n"][47:]) == {48}
    # The last hourly window of a day, with a period of one day, is that day.
    hourly = windows("1h", "1d").group_by(pl.col("t").dt.date(), maintain_order=True).last()
    assert hourly["n"].to_list()[:-1] == [sum(t.date() == day for t in local) for day in days[:-1]]


@pytest.mark.parametrize(
    ("every", "period", "label", "n"),
    [
        ("1d", "7d", dt.date(2024, 3, 31), 7),
        ("1w", "2w", dt.date(2024, 3, 25), 14),
        ("1mo", "2mo", dt.date(2024, 3, 1), 29 + 31),
        ("1d", "1mo", dt.date(2024, 3, 31), 31),
        ("1mo", None, dt.date(2024, 3, 1), 91),
    ],
)
def test_dates(every, period, label, n):
    frame = sample(91).with_columns(t=pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 3, 31)))
    query = frame.lazy().reg.rolling("y", ["p", "base"], index="t", every=every, period=period)
    expected = (
        frame.tail(n).reg.evaluate("y", ["p", "base"]).select(pl.lit(label).alias("t"), pl.all())
    )
    assert_tables_match(query.tail(2).collect(), expected)


@pytest.mark.parametrize("odd", [1e15, math.nan, math.inf])
def test_an_odd_row_touches_only_its_own_windows(odd):
    clean = sample(40)
    spoiled = clean.with_columns(clean["y"].clone().scatter(10, odd))
    tables = [
        frame.lazy().reg.rolling("y", "p", index="t", every="1i", period="5i").collect()
        for frame in (clean, spoiled)
    ]
    holds_it = pl.col("t").is_between(10, 14)
    assert_tables_match(*(table.filter(~holds_it) for table in tables), rel=1e-14)
    assert (tables[1].filter(holds_it)["mae"] > 1e14).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"index": "t", "every": 2, "period": 3}, ValueError, "whole number of buckets"),
        ({"index": "t", "every": "1d"}, ValueError, "integer index"),
        ({"index": "day", "every": "1w", "period": "1mo"}, ValueError, "whole number of buckets"),
        ({"index": "day", "every": "1mo", "period": "30d"}, ValueError, "whole number of buckets"),
        ({"index": "day", "every": "1d", "period": "0d"}, ValueError, "a duration"),
        ({"index": "day", "every": "1mo", "period": "365d"}, ValueError, "whole number"),
        ({"index": "day", "every": "1h", "period": "24h"}, ValueError, "days or longer"),
        ({"index": "day", "every": 7}, ValueError, "a duration"),
        ({"index": "h", "every": 1}, TypeError, "not String"),
        ({"index": pl.col("t").shift(), "every": 1}, ValueError, "has nulls"),
        ({"index": "t", "every": 1, "by": "t"}, ValueError, "two columns named 't'"),
    ],
)
def test_mistakes_are_named(options, error, message):
    with pytest.raises(error, match=message):
        rm.rolling(
            sample().with_columns(day=pl.col("t").cast(pl.Date)),
            "y",
            "p",
            **{"period": None} | options,
        )


def test_weeks_as_a_timedelta_start_on_a_monday():
    frame = sample().with_columns(pl.col("t").cast(pl.Date))
    tables = [
        frame.reg.rolling("y", "p", index="t", period=None, every=span)
        for span in (dt.timedelta(weeks=2), "2w")
    ]
    assert_tables_match(*tables)
    assert {day.weekday() for day in tables[0]["t"]} == {0}


def test_windows_in_several_batches(monkeypatch):
    monkeypatch.setattr("polars_regmetrics._scans.windows._BYTES_PER_QUERY", 3)
    check_steps(Variant("r2"), sample(), 1, 13, None)


def test_a_bucket_that_starts_below_the_least_integer_is_labelled_by_that():
    frame = pl.DataFrame({"t": pl.Series([-128, -126, 127], dtype=pl.Int8), "p": [1, 3, 5]})
    table = frame.reg.rolling(0, "p", index="t", every=7, period=7, metrics="mae")
    assert table["t", "mae"].rows() == [(-128, 1), (-126, 3), (126, 5)]


@pytest.mark.parametrize(
    "call",
    [
        lambda frame, **window: frame.reg.rolling("y", "p", **window),
        lambda frame, **window: frame.reg.summarize("y", "p", by="day").rolling(**window),
        lambda frame, **window: frame.reg.plot.over_time("y", "p", **window),
    ],
)
def test_the_period_must_be_given(call):
    frame = sample().with_columns(day=pl.col("t").cast(pl.Date))
    with pytest.raises(TypeError, match=r"`period='1mo'` for each bucket .*`period=None` for all"):
        call(frame, index="day", every="1mo")
