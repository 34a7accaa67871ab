"""The one control chart, which gives the verdict on every signal."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from .measure import Signal
from .panels import Panel
from .placement import (
    FAILURE_RUN,
    IS_RAISED,
    LEAST,
    MATTERS,
    MEAN_LIMIT,
    RAISED_Z,
    SINGLE_LIMIT,
    WHOLE_MOVES,
    Placement,
    Z,
)
from .precedents import LONGEST_FAILURE, RECORD_LOSS, TOLERATED_RUN, precedents
from .reference import SHIFT_WINDOW_PERIODS
from .scales import READING, SIZE
from .series import (
    CASES,
    IS_WHOLE,
    LINE,
    PERIOD,
    ROW,
    SEGMENT,
    SOURCE,
    WHOLE,
    at_start_of_run,
    count_in_run,
    in_memory,
    lag,
)

MAX_ALERTS_WITHOUT_ROWS = 4  # after this many, a segment counts as gone
IS_ALERT = pl.col("is_alert")
IS_GONE = pl.col("is_gone")
# The period is past its own limit, but the whole or the reference has shown as much.
IS_EXCUSED = pl.col("is_excused")
IS_RECORD_FAILURE = pl.col("is_record_failure")  # which is an alert whatever its `Z`
_EARLIER = range(1, SHIFT_WINDOW_PERIODS)


class Judged(NamedTuple):
    """A signal, with a row for each later period that it judged, sorted by line and period."""

    signal: Signal
    readings: pl.DataFrame


def judge(panel: Panel, charts: Sequence[tuple[Placement, pl.Series]]) -> list[Judged]:
    """Judge the signals of one cause, on all rows and in the segments that come with each.

    The whole is judged first. While it has an alert, its segments are judged by how far they are
    beyond it, so one fault is one alert and hides no other.
    """
    wholes = panel.later.filter(IS_WHOLE)
    segments = {
        placement: panel.later.lazy().filter(pl.col(SEGMENT).is_in(suspects.implode()), ~IS_WHOLE)
        for placement, suspects in charts
    }
    seen = {placement: precedents(placement, panel.reference) for placement in segments}
    of_wholes = {p: _verdicts(p, p.place(wholes.lazy()), seen[p]) for p in segments}
    if not charts[0][0].signal.measure.counts_rows:
        alerts = pl.concat(readings.filter(IS_ALERT)[ROW] for readings in of_wholes.values())
        wholes = _with_raised_cases(wholes.filter(pl.col(ROW).is_in(alerts.implode())), segments)
    return [
        Judged(
            p.signal,
            pl.concat([of_wholes[p], _verdicts(p, p.place_moved(periods, wholes), seen[p])]),
        )
        for p, periods in segments.items()
    ]


def _with_raised_cases(
    wholes: pl.DataFrame, segments: Mapping[Placement, pl.LazyFrame]
) -> pl.DataFrame:
    """Add `raised_cases`: the cases of the segments in which any of the signals `IS_RAISED`."""
    if wholes.is_empty():
        return wholes
    on = [WHOLE, PERIOD]
    raised = pl.concat(
        placement.place(periods.join(wholes.lazy(), on, "semi"))
        .filter(IS_RAISED)
        .select(*on, ROW, CASES)
        for placement, periods in segments.items()
    )
    totals = in_memory(raised.unique(ROW).group_by(on).agg(raised_cases=CASES.sum()))
    return wholes.join(totals, on, "left").with_columns(pl.col("raised_cases").fill_null(0))


def _verdicts(placement: Placement, placed: pl.LazyFrame, seen: pl.DataFrame) -> pl.DataFrame:
    """Return the readings of `placed` periods with their verdicts, given the `precedents`."""
    signal = placement.signal
    counts_rows = signal.measure.counts_rows
    table = placed.join(seen.lazy(), SOURCE, maintain_order="left")
    table = table.with_columns(
        is_record_failure=(FAILURE_RUN > LONGEST_FAILURE)
        & (IS_WHOLE | ~(WHOLE_MOVES | counts_rows))
    )
    if signal.is_judged is not True:
        table = table.filter(signal.is_judged | IS_RECORD_FAILURE)
    table = table.with_columns(limit=_limit(placement), run=count_in_run(MATTERS))
    is_beyond = (pl.col("limit") < Z) & (pl.col("run") > TOLERATED_RUN)
    threshold = placement.reading_at(pl.max_horizontal("limit", LEAST))
    table = table.with_columns(is_alert=is_beyond | IS_RECORD_FAILURE, threshold=threshold)
    is_gone = ~IS_WHOLE & (count_in_run(FAILURE_RUN > 0, IS_ALERT) > MAX_ALERTS_WITHOUT_ROWS)
    table = table.with_columns(is_gone=is_gone if counts_rows else False)
    readings = table.select(
        *(ROW, LINE, SEGMENT, PERIOD, READING, SIZE, Z, LEAST, SINGLE_LIMIT, MEAN_LIMIT),
        *("periods", FAILURE_RUN, IS_RECORD_FAILURE, IS_GONE),
        is_final=signal.measure.is_final,
        usual="own_usual",
        threshold=pl.col("threshold") / placement.discount_of(pl.col("threshold")),
        is_alert=IS_ALERT & ~IS_GONE,
        is_excused=~IS_ALERT & (placement.unmoved_z > pl.max_horizontal(SINGLE_LIMIT, LEAST)),
    )
    return in_memory(readings)


def _limit(placement: Placement) -> pl.Expr:
    """Return the `Z` beyond which a period is an alert, given the periods before it."""
    # Capped, so that one bad period cannot keep the next ones in alert.
    capped = Z.clip(-SINGLE_LIMIT, SINGLE_LIMIT)
    earlier = pl.sum_horizontal((lag(capped, steps) for steps in _EARLIER), ignore_nulls=False)
    to_reach_mean = SHIFT_WINDOW_PERIODS * MEAN_LIMIT - earlier
    # A lasting shift must also show in this period, by half as much, or else it has ended.
    together = pl.when(to_reach_mean < SINGLE_LIMIT).then(to_reach_mean.clip(RAISED_Z))
    alone = SINGLE_LIMIT
    signal = placement.signal
    if signal.loss:
        loss = (
            signal.loss_of(placement.reading_at(SINGLE_LIMIT)) + signal.loss.doubling * RECORD_LOSS
        )
        beyond_record = placement.z_of(signal.reading_of(loss))
        is_first = (RECORD_LOSS > 0) & ~lag(Z > SINGLE_LIMIT).fill_null(False)
        alone = pl.max_horizontal(SINGLE_LIMIT, pl.when(is_first).then(beyond_record))
    return pl.min_horizontal(alone, together)


def with_onsets(readings: pl.DataFrame) -> pl.DataFrame:
    """Add the period `since` which each alert's change has shown, and `rests_on_earlier_alert`.

    The latter is true of an alert that does not pass the limit by itself, and soon follows another.
    """
    is_past_limit = MATTERS & (Z > SINGLE_LIMIT)
    onset = pl.coalesce(
        pl.when(state).then(at_start_of_run(state, pl.col(PERIOD)))
        for state in (FAILURE_RUN > 0, is_past_limit, IS_RAISED | IS_ALERT)
    )
    follows_alert = pl.any_horizontal(lag(IS_ALERT, steps) for steps in _EARLIER).fill_null(False)
    return readings.with_columns(onset=onset).with_columns(
        since=at_start_of_run(IS_ALERT, pl.col("onset")),
        rests_on_earlier_alert=~is_past_limit & follows_alert,
    )
