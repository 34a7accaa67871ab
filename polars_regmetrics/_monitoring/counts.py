"""Each period's row counts and score, computed from the partial results of the scan."""

import polars as pl

from .._core.rows import Cause
from .._partials import partials, score
from .._partials.cells import CELL, PAIRING, Pairing
from .._partials.partials import Partials
from .._results.layout import LEVEL, MODEL
from .series import PERIOD, TOTAL_EVENTS, SeriesKeys

# True in a log without `row=`, where each row belongs to one model only.
IS_OWN_ROW = ":is own row"


def counts_by_cell(cells: Partials) -> pl.DataFrame:
    """Return a table of row counts, with a row for each segment, period, model and cell.

    A cell is the rows that lack the same inputs; `CELL` is null where it is unknown. `IS_OWN_ROW`
    is a key too. The counts are `cases`, `predicted`, `missing`, `bad` and `events`, as defined in
    `series.py`. Rows of which a summary does not say what they lack count as unlabelled.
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
    table = cells.table.select(
        *cells.keys[:-1],
        pl.col(cells.keys[-1]).alias(PERIOD),
        MODEL,
        pl.when(pl.col(PAIRING) != Pairing.CONFLICTING_CASES.literal).then(CELL).alias(CELL),
        is_own_row.alias(IS_OWN_ROW),
        cases=partials.ROWS,
        predicted=pl.coalesce(predictions.predicted, n),
        missing=(partials.ROWS - n - awaiting_label).clip(0),
        bad=pl.sum_horizontal(pl.lit(0, pl.Int64), *bad_counts),
        events=pl.col(score.EVENTS),
    )
    return table.group_by(*cells.keys[:-1], PERIOD, MODEL, CELL, IS_OWN_ROW).agg(
        pl.exclude("events").sum(), TOTAL_EVENTS
    )


def counts_and_scores_by_series(
    counts: pl.DataFrame, scores: Partials, keys: SeriesKeys
) -> pl.DataFrame:
    """Return a table with a row for each model and period, in each segment and overall.

    It has the `counts` summed over cells, the number `n` of scored rows, the metric's `value`, and
    the `LEVEL` that tells segments from overall rows.
    """
    (name,) = scores.plan.states
    bucket = scores.keys[-1]
    sums = pl.exclude(*keys.segment, PERIOD, MODEL, CELL, IS_OWN_ROW, "events").sum()
    tables = []
    for level_keys in keys.levels:
        values = (
            scores.regrouped([*level_keys, bucket]).values().rename({bucket: PERIOD, name: "value"})
        )
        on = [*level_keys, PERIOD, MODEL]
        table = (
            counts.group_by(on)
            .agg(sums, TOTAL_EVENTS)
            .join(values[*on, "n", "value"], on, nulls_equal=True)
        )
        tables.append(table.with_columns(pl.lit(len(level_keys), pl.Int64).alias(LEVEL)))
    return pl.concat(tables, how="diagonal")
