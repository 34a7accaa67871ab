"""Groups alerts into incidents, each with a start and, if the data shows one, an end.

A run is a stretch of consecutive alerts of one cause in one segment, whichever models had them. An
incident is one or more runs with no recovery between them. A period without an alert does not show
a recovery by itself: a small segment often has none while its problem goes on.
"""

from enum import StrEnum

import polars as pl

from .._results.layout import LEVEL
from .chart import IS_ALERT, IS_GONE, IS_RECORD_FAILURE
from .history import SIGNAL, History
from .incident_values import with_models, with_values
from .measure import Cause
from .placement import LEAST, SINGLE_LIMIT, Z
from .scales import SIZE
from .series import LINE, PERIOD, ROW, SEGMENT, lag
from .statuses import with_reasons
from .usual_data import HAS_FEW_EVENTS

_MIN_ALERTS_OF_LONG_INCIDENT = 4  # chance seldom gives this many
_FEW_ROWS = 100
_MARGIN_IN_STANDARD_ERRORS = 2.0
_NEAR_USUAL_Z = 1.75
_MAX_Z = 1e6


class Outcome(StrEnum):
    """Whether an incident goes on, has ended, ended with its segment, or cannot be told."""

    GOES_ON = "not ended"
    UNKNOWN = "not known"
    ENDED = "ended"
    GONE = "segment gone"


_OUTCOME = pl.col("outcome")
_HAS_TURNED = (pl.col("direction") != lag(pl.col("direction"))).fill_null(False)
_GOES_ON = _OUTCOME.eq(Outcome.GOES_ON.value)
_HAS_END = _OUTCOME.is_in([Outcome.ENDED.value, Outcome.GONE.value])


def find_incidents(history: History, alpha: float) -> pl.DataFrame:
    """Return a row for each incident.

    It has the segment's keys, the columns of `incidents`, the `outcome`, and the last period
    `until` which it showed. `alpha` is the chance that a quiet history has one that `is_clear`.
    """
    readings = history.troubled_readings(history.verdicts)
    readings = _with_familywise_alerts(readings, history, alpha)
    readings = readings.sort(SEGMENT, "cause", PERIOD, ~IS_ALERT, -Z, SIGNAL, ROW)
    readings = readings.with_columns(pl.struct(SEGMENT, "cause").rle_id().alias(LINE))
    # Too many rows are another incident than too few. The predictions may be off both ways at once.
    directions = [0 if s.cause == Cause.PREDICTIONS else s.side for s in history.signals]
    readings = readings.with_columns(direction=pl.Series(directions).gather(readings[SIGNAL]))
    periods = _one_reading_a_period(readings)
    runs = _with_outcomes(_runs(periods), readings.filter(IS_GONE))
    table = _join_runs(runs, history)
    table = with_models(table, readings.filter(IS_ALERT), history)
    table = with_values(table, periods, history)
    return with_reasons(table.with_columns(since="start"), history)


def _with_familywise_alerts(readings: pl.DataFrame, history: History, alpha: float) -> pl.DataFrame:
    """Add `is_familywise`: whether an alert withstands a correction for the number of periods."""
    alpha /= max(1, history.periods.filter(~pl.col("in_reference")).height)
    if readings.is_empty() or alpha >= history.settings.confidence.alpha:
        return readings.with_columns(is_familywise=IS_ALERT)
    strict = history.troubled_readings(history.verdicts_at(alpha, readings["cause"].unique()))
    readings = readings.join(
        strict.select(ROW, SIGNAL, is_familywise=IS_ALERT), [ROW, SIGNAL], "left"
    )
    return readings.with_columns(pl.col("is_familywise").fill_null(False) & IS_ALERT)


def _one_reading_a_period(readings: pl.DataFrame) -> pl.DataFrame:
    """Return the worst reading of each period from the first alert on, by the last signal to alert.

    Its `excess` is how far it is past the least change that matters, or null if it cannot tell.
    """
    is_first = pl.struct(LINE, PERIOD).is_first_distinct()
    leading_signal = pl.when(is_first & IS_ALERT).then(SIGNAL).forward_fill().over(LINE)
    periods = readings.filter(pl.col(SIGNAL) == leading_signal).filter(is_first)
    excess = (Z - LEAST).clip(-_MAX_Z, _MAX_Z)
    excess = pl.max_horizontal(excess, pl.when(IS_RECORD_FAILURE).then(SINGLE_LIMIT))
    return periods.with_columns(excess=pl.when(IS_ALERT | pl.col("is_final")).then(excess))


def _runs(periods: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each run of alerts, with the mean excess `during` it and `after` it."""
    begins_run = IS_ALERT & (~lag(IS_ALERT).fill_null(False) | _HAS_TURNED)
    excess = pl.col("excess")
    after = excess.filter(~IS_ALERT)
    return periods.group_by(begins_run.cum_sum().alias("run"), maintain_order=True).agg(
        pl.first(LINE, SEGMENT, ROW, SIGNAL, "cause", "direction"),
        pl.first("since", "size", "rests_on_earlier_alert"),
        pl.sum("is_familywise"),
        alerts=IS_ALERT.sum(),
        during=excess.filter(IS_ALERT).mean(),
        after=after.mean(),
        error=(1 / after.count() + 1 / pl.first("periods")).sqrt(),
        first_alert=pl.first(PERIOD),
        last_alert=pl.col(PERIOD).filter(IS_ALERT).max(),
        last_period=pl.max(PERIOD),
        ends_in_alert=IS_ALERT.last(),
    )


def _with_outcomes(runs: pl.DataFrame, gone: pl.DataFrame) -> pl.DataFrame:
    """Add each run's `outcome`, and `until`: its last alert, or the last period if it goes on."""
    gone = gone.select(SEGMENT, gone_in=PERIOD).sort("gone_in")
    runs = (
        runs.with_columns(has_turned=_HAS_TURNED)
        .sort("last_alert")
        .join_asof(
            gone,
            left_on="last_alert",
            right_on="gone_in",
            by=SEGMENT,
            strategy="forward",
            check_sortedness=False,
        )
        .sort("run")
    )
    next_alert = lag(pl.col("first_alert"), -1)
    is_gone = (pl.col("gone_in") < next_alert).fill_null(pl.col("gone_in").is_not_null())
    during = pl.col("during").cum_max().over(LINE)
    after = pl.col("after")
    margin = _MARGIN_IN_STANDARD_ERRORS * pl.col("error")
    # `during` comes from the worst periods, so falling to half of it is not always a recovery.
    recovered = pl.min_horizontal(during / 2, pl.max_horizontal(during / 5, _NEAR_USUAL_Z))
    is_still_raised = (after > margin) & (after > during / 2)
    outcome = (
        pl.when((after + margin < recovered) | lag(pl.col("has_turned"), -1))
        .then(pl.lit(Outcome.ENDED.value))
        .when(is_gone)
        .then(pl.lit(Outcome.GONE.value))
        .when(pl.col("ends_in_alert") | is_still_raised)
        .then(pl.lit(Outcome.GOES_ON.value))
        .otherwise(pl.lit(Outcome.UNKNOWN.value))
    )
    return runs.with_columns(outcome=outcome).with_columns(
        until=pl.when(_GOES_ON).then("last_period").otherwise("last_alert")
    )


def _join_runs(runs: pl.DataFrame, history: History) -> pl.DataFrame:
    """Return a row for each `incident`, from its runs."""
    continues = ~lag(_HAS_END) | (pl.col("rests_on_earlier_alert") & ~_HAS_TURNED)
    incident = (~(continues & lag(_OUTCOME).is_not_null())).cum_sum().alias("incident")
    table = runs.group_by(incident, maintain_order=True).agg(
        pl.first(LINE, SEGMENT, ROW, SIGNAL, "cause", "since", "first_alert", "size"),
        pl.last("outcome", "until"),
        pl.sum("is_familywise"),
        periods=pl.sum("alerts").cast(pl.Int64),
    )
    labels = history.models.later.select(*history.keys.segment, LEVEL, HAS_FEW_EVENTS)
    following = history.periods.select(until=PERIOD, end=pl.col(PERIOD).shift(-1))
    table = table.hstack(labels[table[ROW]]).join(following, "until", maintain_order="left")
    end = pl.when(_HAS_END).then("end")
    periods, familywise = pl.col("periods"), pl.col("is_familywise")
    # One outlier can raise an alert where rows are few, or non-zero actuals, with no change at all.
    is_lone_miss = (periods == 1) & (SIZE < _FEW_ROWS) & ~_GOES_ON
    is_one_off = (pl.col("cause") == Cause.ERROR.value) & (
        is_lone_miss | (HAS_FEW_EVENTS & (familywise < 2))
    )
    return table.with_columns(
        # It must not overlap the one before, or a job would take it for that.
        start=pl.when(pl.col("since") <= lag(end)).then("first_alert").otherwise("since"),
        end=end,
        is_clear=((familywise > 0) & ~is_one_off) | (periods >= _MIN_ALERTS_OF_LONG_INCIDENT),
    )
