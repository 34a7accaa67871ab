"""Each period's row counts, score and predictions, computed from the partial results of a scan."""

import polars as pl

from .._core.rows import Cause
from .._partials import case_counts, partials, score
from .._partials.cells import CELL, PAIRING, Pairing
from .._partials.partials import Partials
from .._partials.plan import LABELLED, Plan
from .._results.layout import LEVEL, MODEL
from .series import PERIOD, TOTAL_EVENTS, SeriesKeys

# True in a log without `row=`, where each row belongs to one model only.
IS_OWN_ROW = ":is own row"
_SUMMED = ("cases", "rows", "labelled", "predicted", "missing", "bad", "shadowed", "own_rows")
_MOMENT_TYPES = {
    "n_predicted": pl.Int64,
    "predicted_mean": pl.Float64,
    "predicted_variance": pl.Float64,
}


def counts_by_cell(cells: Partials) -> pl.DataFrame:
    """Return the table of `cells` with each row's `PERIOD` and the counts of `series.py`.

    `CELL` is null where it is unknown. Rows of which a summary does not say what they lack count as
    unlabelled.
    """
    (name,) = cells.plan.states
    predictions = cells.plan.predictions[name]
    n = pl.col("n")
    awaiting_label = cells.unlabelled_predictions(name).fill_null(partials.UNLABELLED)
    bad_counts = (
        cells.rare_count(column)
        for column, cause in cells.plan.faults[name]
        if not (isinstance(cause, Cause) and cause.gives_null)
    )
    is_own_row = pl.col(PAIRING).eq_missing(Pairing.NO_CASES.literal)
    return cells.table.with_columns(
        pl.col(cells.keys[-1]).alias(PERIOD),
        pl.when(pl.col(PAIRING) != Pairing.CONFLICTING_CASES.literal).then(CELL).alias(CELL),
        is_own_row.alias(IS_OWN_ROW),
        cases=partials.ROWS,
        labelled=LABELLED,
        predicted=pl.coalesce(predictions.predicted, n),
        missing=(partials.ROWS - n - awaiting_label).clip(0),
        bad=pl.sum_horizontal(pl.lit(0, pl.Int64), *bad_counts),
        events=pl.col(score.EVENTS),
    )


def counts_and_scores_by_series(counts: Partials, keys: SeriesKeys) -> pl.DataFrame:
    """Return a table with a row for each model and period, in each segment and overall.

    It has the sums of the counts by cell, the columns of `_scores`, and the `LEVEL` that tells
    segments from overall rows.
    """
    bucket = counts.keys[-1]
    sums = {name: pl.sum(name) for name in _SUMMED} | {"events": TOTAL_EVENTS}
    scores = _scores(counts.plan)

    def columns_of(table: pl.DataFrame, level_keys: list[str]) -> pl.DataFrame:
        level = pl.lit(len(level_keys), pl.Int64).alias(LEVEL)
        return table.select(
            *level_keys, level, pl.col(bucket).alias(PERIOD), MODEL, *sums, **scores
        )

    # Most periods of a segment have one cell, and need no merging.
    has_several = counts.table.select(pl.struct(*counts.keys, MODEL).is_duplicated()).to_series()
    several = counts.with_table(counts.table.filter(has_several)).regrouped(counts.keys, **sums)
    tables = [
        columns_of(t, keys.segment) for t in (counts.table.filter(~has_several), several.table)
    ]
    if keys.target != keys.segment:
        tables.append(
            columns_of(counts.regrouped([*keys.target, bucket], **sums).table, keys.target)
        )
    return pl.concat(tables, how="diagonal_relaxed")


def _scores(plan: Plan) -> dict[str, pl.Expr]:
    """Return `n`, the metric's `value`, the moments of the predictions, and `loss_per_error`.

    The last is the total loss of the period's rows, for each unit of the metric's error raised to
    the power of its `RowLoss`.
    """
    (state,) = plan.states.values()
    (value,) = plan.expressions()
    moments = {
        name: pl.col(plan.prediction_moments[name])
        if plan.prediction_moments
        else pl.lit(None, dtype)
        for name, dtype in _MOMENT_TYPES.items()
    }
    metric = plan.scores[0].metric
    per_row = pl.lit(1.0)
    if metric.row_loss and not metric.row_loss.is_only_input:  # it is divided by a variance, say
        error = (value - metric.best) ** metric.row_loss.power
        per_row = (pl.col(state.loss) / error).abs().fill_nan(1.0)
    loss_per_error = pl.col(state.weight) * per_row
    return {"n": pl.col("n"), "value": value, "loss_per_error": loss_per_error, **moments}


def with_log_counts(table: pl.DataFrame, cells: Partials, keys: SeriesKeys) -> pl.DataFrame:
    """Add `log_cases` and `log_labelled`: each segment's counts in the period, over all models."""
    if cells.table[MODEL].n_unique() == 1:
        return table.with_columns(log_cases="cases", log_labelled="labelled")
    counts = case_counts.case_counts(cells.table, cells.keys).rename({cells.keys[-1]: PERIOD})
    sums = {"log_cases": pl.sum(case_counts.CASES), "log_labelled": pl.sum(LABELLED)}
    levels = (
        counts.group_by(*level_keys, PERIOD)
        .agg(**sums)
        .with_columns(pl.lit(len(level_keys), pl.Int64).alias(LEVEL))
        for level_keys in keys.levels
    )
    on = [*keys.segment, LEVEL, PERIOD]
    table = table.join(
        pl.concat(levels, how="diagonal"), on, "left", nulls_equal=True, maintain_order="left"
    )
    return table.with_columns(pl.col(sums).fill_null(0))
