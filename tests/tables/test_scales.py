"""The scales of series."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_tables_match, quietly, same, sample
from utilsforecast import losses

import polars_regmetrics as rm


def test_naive_scale_takes_rows_in_any_order():
    frame = sample(90).with_columns(pl.when(pl.col("t") != 7).then("y"))
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0).lazy()
    ours = shuffled.group_by("g").agg(rm.naive_scale("y", lag=2, order_by="t")).sort("g").collect()
    assert_tables_match(
        ours, frame.group_by("g").agg(naive_scale=pl.col("y").diff(2).abs().mean()).sort("g")
    )


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "b", None]), st.integers(0, 12), st.none() | st.integers(0, 9)
        ),
        unique_by=lambda row: row[:2],
        max_size=25,
    ),
    st.sampled_from([1, 2, "lag"]),
    st.sampled_from([1, 2]),
)
def test_each_scale_sees_only_the_rows_up_to_its_cutoff(rows, lag, power):
    train = pl.DataFrame(rows, {"id": pl.String, "t": pl.Int64, "y": pl.UInt8}, orient="row")
    train = train.with_columns(lag=pl.when(id="a").then(3).otherwise(1))
    cutoffs = pl.DataFrame({"id": ["a", "b", None, "new"]}).join(
        pl.DataFrame({"cutoff": [-1, 4, 8, 99]}), how="cross"
    )

    def expected(series, cutoff):
        y = [y for _, y in sorted((t, y) for key, t, y in rows if key == series and t <= cutoff)]
        back = lag if lag != "lag" else 3 if series == "a" else 1
        changes = [
            abs(a - b) ** power for a, b in zip(y, y[back:], strict=False) if None not in (a, b)
        ]
        return np.mean(changes) if changes else None

    options = {"by": "id", "order_by": "t", "lag": lag, "power": power}
    table = quietly(rm.scales, train, "y", cutoffs=pl.concat([cutoffs, cutoffs]), **options)
    assert table.height == 16
    assert all(same(scale, expected(series, cutoff)) for series, cutoff, scale in table.rows())
    assert all(
        same(scale, expected(series, 99))
        for series, scale in quietly(rm.scales(train.lazy(), "y", **options).collect).rows()
    )


def test_cutoffs_keep_their_own_types():
    train = pl.DataFrame(
        {"id": "a", "t": [dt.date(2024, 1, day) for day in (1, 2, 3)], "y": [0, 1, 9]}
    )
    cutoffs = pl.DataFrame(
        {"id": pl.Series(["a"], dtype=pl.Categorical), "cutoff": [dt.datetime(2024, 1, 2, 12)]}
    )
    scales = rm.scales(train, "y", by="id", order_by="t", cutoffs=cutoffs)
    assert cutoffs.join(scales, on=["id", "cutoff"])["scale"].item() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order_by": "g"}, "more than once"),
        ({"lag": "g"}, "`lag` must be"),
        ({"order_by": pl.col("t").shift()}, "has nulls"),
        ({"cutoffs": sample()}, "lacks"),
    ],
)
def test_scales_refuse_a_history_without_an_order(options, message):
    with pytest.raises(ValueError, match=message):
        quietly(rm.scales, sample(), "y", **{"by": "h", "order_by": "t"} | options)


def test_a_backtest_agrees_with_utilsforecast():
    """In the shape that statsforecast's `cross_validation` gives."""
    train = sample(120).select("y", unique_id=pl.col("t") // 40, ds=pl.col("t") % 40)
    cv = train.filter(pl.col("ds") > 29).with_columns(
        cutoff=(pl.col("ds") // 5) * 5 - 1, m=pl.col("y").shift().fill_null(9)
    )
    cv = cv.with_columns((pl.col("m") - 5).alias("m-lo-80"), (pl.col("m") + 5).alias("m-hi-80"))
    unit, bounds = ["unique_id", "cutoff"], {"lower": "{model}-lo-80", "upper": "{model}-hi-80"}
    for power, metric, theirs in [
        (1, rm.mase.with_options(scale="scale"), losses.mase(cv, ["m"], 7, train)),
        (2, rm.rmsse.with_options(scale="scale"), losses.rmsse(cv, ["m"], 7, train)),
        (1, rm.coverage.with_options(**bounds), losses.coverage(cv, ["m"], 80)),
        (
            1,
            rm.interval_score.with_options(**bounds, level=0.8),
            losses.winkler_score(cv, ["m"], 80),
        ),
    ]:
        scales = rm.scales(
            train, "y", by="unique_id", order_by="ds", lag=7, power=power, cutoffs=cv
        )
        ours = cv.join(scales, on=unit).reg.evaluate("y", "m", per=unit, metrics=metric)
        assert ours[metric.name].item() == pytest.approx(theirs["m"].mean())


def test_a_cutoff_without_the_historys_time_zone_is_refused():
    cutoffs = pl.DataFrame({"cutoff": [dt.datetime(2024, 1, 1)]})
    train = cutoffs.select(t=pl.col("cutoff").dt.replace_time_zone("Asia/Tokyo"), y=1)
    with pytest.raises(TypeError, match="Asia/Tokyo"):
        rm.scales(train, "y", by=None, order_by="t", cutoffs=cutoffs)


GAPPY = pl.DataFrame({"t": [1, 2, 3, 5, 6, 7], "y": [0, 10, 1, 2, 12, 3]})


@pytest.mark.parametrize(
    ("time", "every"),
    [
        (pl.col("t"), 1),
        (pl.col("t") * 7 + 3, 7),
        (pl.date(2024, "t", 1).dt.month_end(), "1mo"),
        (pl.datetime(2024, 3, pl.col("t") + 24, time_zone="Europe/Paris"), "1d"),
    ],
)
def test_with_every_a_gap_does_not_shift_the_lag(time, every):
    options = {"by": None, "order_by": time.alias("time"), "lag": 2}
    assert rm.scales(GAPPY, "y", every=every, **options).item() == 1
    assert rm.scales(GAPPY.lazy(), "y", every=every, **options).collect().item() == 1
    with pytest.warns(rm.RegmetricsWarning, match="uneven steps.*`every=`"):
        assert rm.scales(GAPPY, "y", **options).item() == 5.25


def test_two_rows_in_one_step_are_refused():
    with pytest.raises(ValueError, match="time 3 comes more than once"):
        rm.scales(GAPPY, "y", by=None, order_by="t", every=2)


def test_a_series_can_start_at_its_first_sale():
    history = pl.DataFrame(
        {"id": [0] * 6 + [1] * 2, "t": range(8), "y": [0, None, 0, 4, 0, 2, 0, 0]}
    )
    found = rm.scales(history, "y", by="id", order_by="t", skip_leading_zeros=True)
    assert found["scale"].to_list() == [3, None]


def test_a_cutoff_between_two_times_does_not_see_the_later():
    history = pl.DataFrame({"t": [-3, -2, -1, 0], "y": [1, 3, 7, 97]})
    cutoffs = pl.DataFrame({"cutoff": [-0.5]})
    assert rm.scales(history, "y", by=None, order_by="t", cutoffs=cutoffs).row(0) == (-0.5, 3)


def test_no_series_gets_the_scale_of_one_that_the_cutoffs_cannot_name():
    history = pl.DataFrame({"id": list("aabb"), "t": [1, 2, 1, 2], "y": [1, 3, 7, 97]})
    cutoffs = pl.DataFrame({"id": pl.Series(["a", None], dtype=pl.Enum(["a"])), "cutoff": 2})
    assert rm.scales(history, "y", by="id", order_by="t", cutoffs=cutoffs)["scale"].to_list() == [
        2,
        None,
    ]


def test_a_pooled_score_that_one_zero_scale_leaves_null_says_so():
    frame = pl.DataFrame({"y": 0, "p": [1, 2], "s": [1, 0]})
    with pytest.warns(rm.RegmetricsWarning, match="mase came out null.*a scale is 0"):
        assert frame.reg.evaluate("y", "p", metrics=rm.mase.with_options(scale="s"))[0, -1] is None


@pytest.mark.parametrize("start", [dt.datetime(2024, 3, 30, 23), dt.datetime(2024, 10, 26, 22)])
def test_steps_of_hours_are_even_when_the_clocks_change(start):
    times = pl.datetime_range(
        start, start + dt.timedelta(1), "2h", time_zone="Europe/Berlin", eager=True
    )
    history = pl.DataFrame({"t": times[:5], "y": [0, 0, 1, 3, 7]})
    assert rm.scales(history, "y", by=None, order_by="t", every="2h").item() == 1.75


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_naive_scale_refuses_times_that_are_text(dtype):
    rows = pl.select(y=pl.int_range(1, 121), g=0).with_columns(
        t=pl.col("y").cast(pl.String).cast(dtype)
    )
    scale = rm.naive_scale("y", order_by="t")
    for call in (
        lambda: rows.select(scale),
        lambda: rows.group_by("g").agg(scale),
        lambda: rows["y"].reg.naive_scale(order_by=rows["t"]),
    ):
        with pytest.raises(TypeError, match="`order_by` is text"):
            call()
    assert rows.reverse().select(rm.naive_scale("y", order_by="y")).item() == 1


def working_days():
    days = pl.select(day=pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 3, 1)))
    days = days.filter(pl.col("day").dt.weekday() <= 5)
    return days.with_columns(y=pl.col("day").dt.week() + 50 * pl.col("day").dt.weekday().cast(int))


def test_weekends_are_no_gap_for_a_lag_of_five_working_days():
    assert working_days().reg.scales("y", by=None, order_by="day", lag=5).item() == 1


def test_a_holiday_is_a_gap_and_the_advice_gives_the_scale():
    rows = working_days().filter(pl.col("day") != pl.date(2024, 2, 14))
    with pytest.warns(rm.RegmetricsWarning, match="before 2024-02-15.*a week is 7 of '1d'"):
        rows.reg.scales("y", by=None, order_by="day", lag=5)
    assert rows.reg.scales("y", by=None, order_by="day", lag=7, every="1d").item() == 1


def test_a_lag_or_a_horizon_that_is_a_duration_is_refused():
    rows = working_days().with_columns(ahead=pl.duration(days=2), p=pl.col("y") % 7)
    with pytest.raises(TypeError, match="`lag` is a number of steps"):
        rows.reg.scales("y", by=None, order_by="day", lag="ahead")
    test = {"baseline": 0, "order_by": "day"}
    with pytest.raises(TypeError, match="`horizon` is a number of steps"):
        rows.reg.diebold_mariano("y", "p", horizon="ahead", **test)
    in_steps = rows.reg.diebold_mariano(
        "y", "p", horizon=pl.col("ahead") / pl.duration(days=1), **test
    )
    assert in_steps.row(0) == pytest.approx(
        rows.reg.diebold_mariano("y", "p", horizon=2, **test).row(0)
    )
