"""Gathers the clear incidents that one fault causes, so that each fault is told once."""

import polars as pl

from .._core.definition import Definition
from .._monitoring.alert_runs import Outcome
from .._monitoring.measure import Cause
from .._results.layout import LEVEL

_IS_OVERALL = pl.col(LEVEL) == 0
_IS_ERROR = pl.col("cause") == Cause.ERROR.value
_OVERLAP = (
    (pl.col("start") <= pl.col("until_other"))
    & (pl.col("start_other") <= pl.col("until"))
    & (pl.col("models").list.set_intersection("models_other").list.len() > 0)
)
# The whole alerts in its worst periods, so a segment that causes it seems to make up only part.
_EXPLAINED_SHARE = 1 / 3


def stories(incidents: pl.DataFrame, periods: pl.Series, metric: Definition) -> list[pl.DataFrame]:
    """Return a table for each fault, most urgent first, with a row for each `segment` that has it.

    A row has the first `start` and the last `until`, `end` and `outcome` of the segment's `spells`:
    its incidents of one cause and the same models. It `shows_overall` if it stands for one on all
    rows too. `periods` are all that were monitored.
    """
    clear = _without_side_effects(incidents.filter("is_clear"))
    clear = _without_echoes_overall(clear, periods, metric)
    faults = clear.sort("start").group_by(LEVEL, "segment", "cause", "models", maintain_order=True)
    table = faults.agg(
        pl.first("start", "reason", "value", "expected"),
        pl.last("until", "end", "outcome"),
        pl.sum("periods", "size"),
        pl.col("shows_overall").any(),
        count=(pl.col("value") * pl.col("size")).sum(),
        spells=pl.len(),
    )
    has_ended = pl.col("outcome") == Outcome.ENDED.value
    table = table.sort(has_ended, -pl.col("periods"), LEVEL, "start", "segment", "cause")
    groups = table.group_by(
        "cause", "models", "start", has_ended.alias("ended"), maintain_order=True
    )
    return [group.sort(LEVEL, maintain_order=True) for _, group in groups]


def _without_side_effects(incidents: pl.DataFrame) -> pl.DataFrame:
    """Drop the incidents of odd predictions that come with another fault of the same segment."""
    is_of_predictions = pl.col("cause") == Cause.PREDICTIONS.value
    pairs = incidents.filter(is_of_predictions).join(
        incidents.filter(~is_of_predictions), [LEVEL, "segment"], suffix="_other"
    )
    return incidents.join(pairs.filter(_OVERLAP), "incident", "anti")


def _without_echoes_overall(
    incidents: pl.DataFrame, periods: pl.Series, metric: Definition
) -> pl.DataFrame:
    """Drop the incidents on all rows that those of segments account for, and mark the latter."""
    power = metric.row_loss.power if metric.row_loss else 1
    value, usual = (
        pl.when(_IS_ERROR).then((pl.col(name) - metric.best) ** power).otherwise(name)
        for name in ("value", "expected")
    )
    length = (
        periods.search_sorted(incidents["until"]) + 1 - periods.search_sorted(incidents["start"])
    )
    incidents = incidents.with_columns(excess=(value - usual) * pl.col("size") / length)
    pairs = incidents.filter(_IS_OVERALL).join(
        incidents.filter(~_IS_OVERALL), "cause", suffix="_other"
    )
    share = (pl.col("excess_other") / pl.col("excess")).fill_nan(0).sum().over("incident")
    echoes = pairs.filter(_OVERLAP).filter(share >= _EXPLAINED_SHARE)
    return incidents.join(echoes, "incident", "anti").with_columns(
        shows_overall=pl.col("incident").is_in(echoes["incident_other"].implode())
    )
