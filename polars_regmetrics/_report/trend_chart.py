"""The chart of the section "Over time"."""

from collections.abc import Sequence

import polars as pl

from .._core.lazy import Chart
from .._gate.rule_rows import NOT_TESTED
from .._monitoring.series import PERIOD, SeriesKeys
from .._partials.partials import Partials
from .._plot import charts
from .._plot.formatting import segment_names
from .._results.layout import LEVEL, MODEL
from .study import Study

_MAX_PERIODS = 500
_MAX_MODELS = 3
_MAX_SEGMENTS = 4
_SERIES = [MODEL, LEVEL, "segment"]


def scores_by_period(cells: Partials, keys: SeriesKeys) -> pl.DataFrame:
    """Return each model's `n` and `value` in each period, on all rows and in each `segment`."""
    scores = cells.for_values()
    bucket = scores.keys[-1]
    (name,) = scores.plan.states
    tables = []
    for level in keys.levels:
        table = scores.regrouped([*level, bucket]).values().filter(pl.col("n") > 0)
        tables.append(table.with_columns(pl.lit(len(level), pl.Int64).alias(LEVEL)))
    table = with_segment_names(pl.concat(tables, how="diagonal"), keys)
    return table.select(*_SERIES, pl.col(bucket).alias(PERIOD), "n", value=name)


def with_segment_names(table: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
    """Return a table of the monitor with each `segment` named, and `MODEL` as text."""
    model = pl.col(f"^{MODEL}$").cast(pl.String)
    return table.with_columns(model, segment=segment_names(table, keys.segment))


def trend_chart(
    study: Study,
    scores: pl.DataFrame,
    statuses: pl.DataFrame | None,
    stories: Sequence[pl.DataFrame],
    metric_name: str,
) -> Chart:
    """Return a chart of the score by period, with the thresholds and alerts of any `statuses`.

    It has lines for all rows of the main models, and for the first segment of each story. Replaced
    versions beyond those share a line.
    """
    told = [story.head(1).explode("models", empty_as_null=False) for story in stories]
    models = [study.subject, *(study.service.handover or ())]
    models += [model for story in told for model in story["models"]]
    models = list(dict.fromkeys([*models, *study.board[MODEL]]))[:_MAX_MODELS]
    segments = [
        row
        for story in told
        for row in story.filter(pl.col(LEVEL) > 0).head(1).iter_rows(named=True)
    ]
    is_drawn = pl.col(MODEL).is_in([*models, *study.service.successors]) & (pl.col(LEVEL) == 0)
    for row in segments[:_MAX_SEGMENTS]:
        is_drawn |= pl.all_horizontal(
            pl.col(MODEL) == row["models"], pl.col(LEVEL) > 0, pl.col("segment") == row["segment"]
        )
    table = scores.with_columns(threshold=pl.lit(None, pl.Float64), status=pl.lit(NOT_TESTED))
    if statuses is not None:
        usual = table.join(statuses, [*_SERIES, PERIOD], "anti").with_columns(
            status=pl.lit("usual")
        )
        table = pl.concat([usual, statuses[table.columns]], how="vertical_relaxed")
    place = pl.when(pl.col(LEVEL) > 0).then("segment").otherwise(pl.lit("all rows"))
    is_named = pl.col(MODEL).is_in(models) | (pl.col(LEVEL) > 0)
    model = pl.when(is_named).then(MODEL).otherwise(pl.lit("earlier versions"))
    line = place if len(study.models) == 1 else model + ", " + place
    table = table.filter(is_drawn).select(
        "n", "value", "threshold", "status", line=line, level=LEVEL, time=PERIOD
    )
    line_count = table["line"].n_unique()
    title = f"{metric_name} by period" + ", on all rows" * (line_count == 1)
    if table["time"].n_unique() > _MAX_PERIODS:
        title += f", in the last {_MAX_PERIODS}"
    recent = table.filter(pl.col("time").rank("dense", descending=True) <= _MAX_PERIODS)
    return charts.monitor(recent, title, study.index_label, metric_name, top=line_count)
