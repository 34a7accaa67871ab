"""Finds the rows that a model lacks because they are in summaries without it."""

from collections.abc import Iterable, Sequence

import polars as pl

from .._gate.gate_input import AWAITING_PREDICTED_ROWS, AWAITING_ROWS
from .._partials.case_counts import CASES, IS_OF_LOG, SAME_CASES, case_counts
from .._partials.partials import ROWS, Partials
from .._partials.plan import LABELLED
from .._results.layout import MODEL

_COUNTS = (CASES, LABELLED, AWAITING_ROWS)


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
    table = cells.table.filter(~IS_OF_LOG).with_columns(ROWS.alias(CASES))
    names = pl.Series(MODEL, models, table.schema[MODEL]).to_frame()
    own = table.group_by(*keys, MODEL).agg(pl.sum(*_COUNTS))
    lacking = {c: (pl.col(c) - pl.col(f"{c}_right").fill_null(0)).clip(0) for c in _COUNTS}
    table = table.with_columns(pl.max(AWAITING_ROWS).over(*keys, *SAME_CASES))
    absent = (
        case_counts(table, keys, AWAITING_ROWS)
        .join(names, how="cross")
        .join(own, [*keys, MODEL], "left", nulls_equal=True)
        .select(*keys, MODEL, **lacking)
        .filter(pl.any_horizontal(pl.col(_COUNTS) > 0))
        .rename({CASES: "n_missing"})
    )
    reductions = cells.plan.reductions | cells.plan.fault_counts
    empty = {
        name: reduction.only_if(pl.lit(False), pl.lit(None, table.schema[name]))
        for name, reduction in reductions.items()
        if name in table.columns and name not in absent.columns
    }
    absent = absent.with_columns(**empty, **{AWAITING_PREDICTED_ROWS: pl.lit(0, pl.Int64)})
    return cells.with_table(pl.concat([cells.table, absent], how="diagonal"))
