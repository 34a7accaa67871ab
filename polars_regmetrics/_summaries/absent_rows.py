"""Finds the rows that a model lacks because they are in summaries without it."""

from collections.abc import Iterable, Sequence

import polars as pl

from .._gate.gate_input import AWAITING_PREDICTED_ROWS, AWAITING_ROWS
from .._partials.cells import CELL, PAIRING, Pairing
from .._partials.partials import ROWS, Partials
from .._partials.plan import ACTUAL_MEAN, LABELLED
from .._results.layout import MODEL
from .cell_pairs import mean_actual, mean_actuals_agree

# Whether a cell's rows are its model's alone, as they are in a log that was not made wide.
IS_OF_LOG = pl.col(PAIRING).is_in([Pairing.NO_CASES, Pairing.CONFLICTING_CASES]).fill_null(False)
_ROWS = ":rows"
_COUNTS = (_ROWS, LABELLED, AWAITING_ROWS)


def with_awaiting_counts(cells: Partials, metrics: Iterable[str]) -> Partials:
    """Add the gate's two counts of rows without an actual, as each model's own cells show them."""
    predicted = pl.min_horizontal(map(cells.unlabelled_predictions, metrics)).fill_null(0)
    columns = dict.fromkeys([AWAITING_ROWS, AWAITING_PREDICTED_ROWS], predicted)
    return cells.with_table(cells.table.with_columns(**columns))


def with_absent_rows(cells: Partials, models: Sequence[str]) -> Partials:
    """Add a cell without predictions wherever a group has rows that one of the `models` lacks.

    `cells` must have the counts of `with_awaiting_counts`. Each model then counts all the rows of
    each group, as it would in one frame.
    """
    keys = list(cells.keys)
    table = cells.table.filter(~IS_OF_LOG).with_columns(ROWS.alias(_ROWS))
    names = pl.Series(MODEL, models, table.schema[MODEL]).to_frame()
    own = table.group_by(*keys, MODEL).agg(pl.sum(*_COUNTS))
    lacking = {c: (pl.col(c) - pl.col(f"{c}_right").fill_null(0)).clip(0) for c in _COUNTS}
    absent = (
        _counts_by_group(table, keys)
        .join(names, how="cross")
        .join(own, [*keys, MODEL], "left", nulls_equal=True)
        .select(*keys, MODEL, **lacking)
        .filter(pl.any_horizontal(pl.col(_COUNTS) > 0))
        .rename({_ROWS: "n_missing"})
    )
    reductions = cells.plan.reductions | cells.plan.fault_counts
    empty = {
        name: reduction.only_if(pl.lit(False), pl.lit(None, table.schema[name]))
        for name, reduction in reductions.items()
        if name in table.columns and name not in absent.columns
    }
    absent = absent.with_columns(**empty, **{AWAITING_PREDICTED_ROWS: pl.lit(0, pl.Int64)})
    return cells.with_table(pl.concat([cells.table, absent], how="diagonal"))


def _counts_by_group(table: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Return each group's `_COUNTS` over all models, with each case counted once.

    Models share a cell's cases. Those from separate summaries have the same cases if their counts
    of labels and their mean actuals agree, and otherwise different ones.
    """
    cell = [*keys, CELL, PAIRING, ":size"]
    table = table.with_columns(pl.when(pl.col(CELL).is_not_null()).then(_ROWS).alias(":size"))
    table = table.with_columns(pl.max(AWAITING_ROWS).over(cell))
    by_model = table.group_by(*keys, MODEL).agg(pl.sum(*_COUNTS), mean_actual(LABELLED))
    mean = pl.col(ACTUAL_MEAN)
    repeats_previous = ~pl.struct(*keys, LABELLED).is_first_distinct()
    repeats_previous &= mean_actuals_agree(mean, mean.shift())
    distinct_models = by_model.sort(*keys, LABELLED, ACTUAL_MEAN, MODEL).filter(~repeats_previous)
    distinct_cells = (
        table.join(distinct_models, [*keys, MODEL], "semi", nulls_equal=True)
        .group_by(cell)
        .agg(pl.max(*_COUNTS))
    )
    totals = distinct_cells.group_by(keys).agg(pl.sum(*_COUNTS))
    # A model that repeats another's labelled rows may still have more of the others.
    return pl.concat([totals, by_model[totals.columns]]).group_by(keys).max()
