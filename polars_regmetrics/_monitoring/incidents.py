"""Group the monitor's alerts into changes, each with a start and, if the data shows one, an end.

A series is one model in one segment, or on all rows. A run is a stretch of consecutive alerts of
one kind in a series, and a change is one or more runs with no recovery between them.

A period without an alert does not show that a problem has ended: a small segment often has no alert
while its problem goes on.
"""

from enum import StrEnum

import polars as pl

from .._partials.partials import Partials
from .._queries.collecting import collect
from .._results.layout import LEVEL, MODEL
from .chart import SHIFT_WINDOW_PERIODS, SINGLE_PERIOD_Z_LIMIT, Z
from .reference import HAS_FEW_EVENTS, HAS_LATE_LABELS
from .series import (
    BAD,
    CASES,
    MISSING,
    PERIOD,
    SERIES,
    VALUE,
    N,
    SeriesKeys,
    lag_in_series,
)
from .statuses import CAUSE, Cause

# Whether a period is still an alert after a Bonferroni correction for the number of periods.
IS_FAMILYWISE_ALERT = ":is sure"
_MIN_ALERTS_OF_LONG_CHANGE = 4  # chance seldom gives this many alerts in one change
_FEW_ROWS = 100
_MARGIN_IN_STANDARD_ERRORS = 2.0
_NEAR_USUAL_Z = 1.75  # in standard deviations of the reference periods
_IS_ALERT = pl.col(CAUSE).is_not_null()


class ChangeStatus(StrEnum):
    """Whether a change is still going on, has ended, or the data cannot tell."""

    GOES_ON = "not ended"
    UNKNOWN = "not known"
    ENDED = "ended"


def group_alerts_into_changes(table: pl.DataFrame, labels: SeriesKeys) -> pl.DataFrame:
    """Return a row for each change: alerts of one kind in one series, with no recovery between.

    `table` is the monitor's, with `IS_FAMILYWISE_ALERT`. The result has the series' keys, the
    number `change`, the `cause`, the periods `since` and `until`, the `outcome` (a `ChangeStatus`),
    the count of `alerts`, the first one's `reason` and `expected` score, and `is_clear`, which is
    true if neither chance nor a single outlier is a likely explanation.
    """
    periods = _number_runs(_without_trailing_alerts(table.sort(SERIES, PERIOD)))
    runs = _summarise_runs(periods, labels)
    is_same_fault = (lag_in_series(pl.col("fault")) == pl.col("fault")).fill_null(False)
    continues = is_same_fault & (lag_in_series(pl.col("outcome")) != ChangeStatus.ENDED.value)
    change = (~continues).cum_sum().alias("change")
    alerts = pl.sum("alerts")
    # In a period with few rows, one outlier can cause an alert although the model has not changed.
    is_lone_miss = (
        (alerts == 1)
        & (pl.first("n") < _FEW_ROWS)
        & (pl.last("outcome") != ChangeStatus.GOES_ON.value)
    )
    # Where few actuals are non-zero, one large actual can do so in a period of any size.
    is_lone_event = HAS_FEW_EVENTS.first() & (pl.sum(IS_FAMILYWISE_ALERT) < 2)
    is_one_off = (pl.first("cause") == Cause.WORSE.value) & (is_lone_miss | is_lone_event)
    return runs.group_by(change, maintain_order=True).agg(
        pl.first(*labels.series, "cause", "since", "reason", "expected"),
        pl.last("outcome", "until"),
        alerts,
        is_clear=((pl.sum(IS_FAMILYWISE_ALERT) > 0) & ~is_one_off)
        | (alerts >= _MIN_ALERTS_OF_LONG_CHANGE),
    )


def add_change_scores(changes: pl.DataFrame, scores: Partials, labels: SeriesKeys) -> pl.DataFrame:
    """Return `changes` with a column `value`: the score on all the rows from `since` to `until`.

    `scores` holds the partial results of one metric, by segment and period.
    """
    (name,) = scores.plan.states
    bucket = scores.keys[-1]
    parts = []
    for keys in labels.levels:
        level_changes = changes.filter(pl.col(LEVEL) == len(keys)).select(
            *keys, MODEL, "change", "since", "until"
        )
        periods = scores.regrouped([*keys, bucket]).table.join(
            level_changes, [*keys, MODEL], nulls_equal=True
        )
        within = periods.filter(pl.col(bucket).is_between("since", "until")).lazy()
        merged = scores.plan.merged(within, ["change", MODEL])
        parts.append(collect(scores.plan.values(merged, ["change"])).select("change", value=name))
    return changes.join(pl.concat(parts), "change", "left", maintain_order="left")


def _without_trailing_alerts(table: pl.DataFrame) -> pl.DataFrame:
    """Return the monitor's table with `CAUSE` set to null for weak alerts just after a strong one.

    After a large deviation, a slightly worse period is an alert too, but it is no new change. No
    row is dropped, and alerts in the last period are kept.
    """
    largest_recent_z = pl.max_horizontal(
        lag_in_series(Z.abs(), steps) for steps in range(1, SHIFT_WINDOW_PERIODS)
    )
    is_trailing = (
        (pl.col(CAUSE) == Cause.WORSE.value)
        & (Z.abs() < pl.min_horizontal(SINGLE_PERIOD_Z_LIMIT, largest_recent_z / 3))
        & (pl.col(PERIOD) < pl.max(PERIOD))
    )
    return table.with_columns(pl.when(~is_trailing).then(CAUSE))


def _number_runs(table: pl.DataFrame) -> pl.DataFrame:
    """Return each series' periods from its first alert on, with the number of their `run`.

    A run is consecutive alerts with one `fault` (a cause and a direction), plus the periods up to
    the next alert. Each row also gains its run's `cause` and `side` (1 or -1), and `size`: how
    strongly the period shows that fault, as a z-score, a share of rows, or 0 or 1. It is null if
    the period cannot tell.
    """
    side = pl.when(Z < 0).then(-1).otherwise(1)
    fault = pl.format(
        "{} {}", CAUSE, pl.when(pl.col(CAUSE) == Cause.WORSE.value).then(side).otherwise(0)
    )
    table = table.with_columns(fault=fault, side=side)
    table = table.with_columns(
        run=(_IS_ALERT & pl.col("fault").ne_missing(lag_in_series(pl.col("fault")))).cum_sum()
    )
    table = table.filter(_IS_ALERT.cum_max().over(SERIES))
    table = table.with_columns(cause=pl.first(CAUSE).over("run"), side=pl.first("side").over("run"))
    has_score = (N > 0) & (_IS_ALERT | ~HAS_LATE_LABELS)
    sizes = {
        Cause.WORSE: pl.when(has_score).then(pl.col("side") * Z.clip(-1e6, 1e6)),
        Cause.TOO_GOOD: pl.when(has_score).then(-Z.clip(-1e6, 1e6)),
        Cause.MISSING: pl.when(CASES > 0).then(MISSING / CASES),
        Cause.BAD_VALUES: pl.when(N > 0).then(BAD / CASES),
    }
    size = pl.coalesce(
        pl.when(pl.col("cause") == cause.value).then(s) for cause, s in sizes.items()
    )
    is_all_or_nothing = ~pl.col("cause").is_in([cause.value for cause in sizes])
    presence = pl.when(_IS_ALERT).then(1.0).when(VALUE.is_finite()).then(0.0)
    return table.with_columns(size=pl.when(is_all_or_nothing).then(presence).otherwise(size))


def _summarise_runs(periods: pl.DataFrame, labels: SeriesKeys) -> pl.DataFrame:
    """Return a row for each run of alerts, with whether the problem ended after it.

    `outcome` is a `ChangeStatus`, found by comparing the mean `size` `during` the alerts and
    `after` them. `until` is the last period if the problem goes on, or else the last alert. A row
    also has the series' keys, the counts of `alerts` and of familywise alerts, and the first
    alert's `fault`, `cause`, `since`, `reason`, `expected` and `n`.
    """
    size = pl.col("size")
    during = size.filter(_IS_ALERT)
    after = size.filter(~_IS_ALERT)
    runs = periods.group_by("run", maintain_order=True).agg(
        pl.first(SERIES, *labels.series, "fault", "cause", "since", "reason", "expected", "n"),
        HAS_FEW_EVENTS.first().fill_null(False),
        pl.sum(IS_FAMILYWISE_ALERT),
        alerts=_IS_ALERT.sum(),
        during=during.mean(),
        after=after.mean(),
        error=(1 / after.count() + 1 / pl.first("periods")).sqrt(),
        last_alert=pl.col(PERIOD).filter(_IS_ALERT).max(),
        last_period=pl.max(PERIOD),
        ends_in_alert=_IS_ALERT.last(),
    )
    during = pl.col("during").cum_max().over(SERIES, "fault")
    after = pl.col("after")
    is_score_change = pl.col("cause").is_in([Cause.WORSE.value, Cause.TOO_GOOD.value])
    error = pl.when(is_score_change).then("error").otherwise(0.0)
    # `during` comes from the worst periods, so falling to half of it is not always a recovery.
    recovery_threshold = pl.min_horizontal(during / 2, pl.max_horizontal(during / 5, _NEAR_USUAL_Z))
    has_ended = after + _MARGIN_IN_STANDARD_ERRORS * error < recovery_threshold
    is_still_raised = (after > _MARGIN_IN_STANDARD_ERRORS * error) & (after > during / 2)
    is_last = pl.col("run") == pl.max("run").over(SERIES)
    goes_on = is_last & (pl.col("ends_in_alert") | is_still_raised)
    outcome = (
        pl.when(has_ended)
        .then(pl.lit(ChangeStatus.ENDED.value))
        .when(goes_on)
        .then(pl.lit(ChangeStatus.GOES_ON.value))
        .otherwise(pl.lit(ChangeStatus.UNKNOWN.value))
    )
    return runs.with_columns(
        outcome=outcome, until=pl.when(goes_on).then("last_period").otherwise("last_alert")
    )
