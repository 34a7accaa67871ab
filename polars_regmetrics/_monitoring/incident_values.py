"""What an incident shows over its periods: its models, and its signal's value."""

import polars as pl

from .._core.engines import collect
from .._results.layout import LEVEL, MODEL
from .history import SIGNAL, History
from .measure import Cause
from .scales import SIZE
from .series import LINE, PERIOD


def _within(incidents: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """Return the `periods` that are in an incident of their `LINE`, with its number."""
    spans = incidents.select(LINE, "incident", "start", "until", first_signal=SIGNAL).sort("start")
    return (
        periods.sort(PERIOD)
        .join_asof(spans, left_on=PERIOD, right_on="start", by=LINE, check_sortedness=False)
        .filter(pl.col(PERIOD) <= pl.col("until"))
    )


def with_models(incidents: pl.DataFrame, alerts: pl.DataFrame, history: History) -> pl.DataFrame:
    """Add `models`: those that had each incident's `alerts`, in the order of their first."""
    alerts = _within(incidents, alerts).sort(PERIOD, *history.settings.layout.model_order)
    models = alerts.group_by("incident").agg(models=pl.col(MODEL).unique(maintain_order=True))
    return incidents.join(models, "incident", maintain_order="left")


def with_values(incidents: pl.DataFrame, periods: pl.DataFrame, history: History) -> pl.DataFrame:
    """Add each incident's `value` and `expected` over its periods, their `size` and `length`."""
    own = _within(incidents, periods).filter(pl.col(SIGNAL) == pl.col("first_signal"))
    means = own.group_by("incident").agg(
        (pl.col("reading", "usual") * SIZE).sum() / SIZE.sum(),
        SIZE.sum(),
        length=pl.max("failure_run"),
    )
    table = history.with_shown_values(incidents.drop("size").join(means, "incident"))
    of_metric = table.filter(pl.col("cause").is_in([Cause.ERROR.value, Cause.LOW_ERROR.value]))
    if of_metric.height:
        table = table.update(_pooled_scores(of_metric, history), "incident")
    return table.sort("incident")


def _pooled_scores(incidents: pl.DataFrame, history: History) -> pl.DataFrame:
    """Return each incident's `value`: the score of its models in its periods, but for any NaN."""
    scores = history.cells.for_values()
    (value,) = scores.plan.expressions()
    bucket = scores.keys[-1]
    parts = []
    for keys in history.keys.levels:
        spans = incidents.filter(pl.col(LEVEL) == len(keys)).select(
            *keys, pl.col("models").alias(MODEL), "incident", "start", "until"
        )
        periods = scores.regrouped([*keys, bucket]).table.join(
            spans.explode(MODEL, empty_as_null=False), [*keys, MODEL], nulls_equal=True
        )
        within = periods.lazy().filter(
            pl.col(bucket).is_between("start", "until"), value.is_nan().ne_missing(True)
        )
        merged = scores.plan.merged(within, ["incident"])
        parts.append(collect(merged.select("incident", value=value)))
    return pl.concat(parts)
