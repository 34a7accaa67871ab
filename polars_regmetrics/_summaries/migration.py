"""Convert summary files of formats 1 to 3 to format 4 as they are read.

What a file did not store becomes null, so no other code has to know of older formats.
"""

import re
from typing import Any

import polars as pl

from .._partials.cells import PAIRING, without_cell
from .._partials.partials import ROWS, Partials
from .._partials.plan import LABELLED
from .._partials.score import EVENTS
from .._queries.grouping import per_group
from .expression_records import FORMULA_KEY, map_leaves

_NO_CELLS = "by count"  # the pairing that format 3 gave to rows from formats 1 and 2


def migrate_description(description: dict[str, Any], version: int) -> dict[str, Any]:
    """Return a file's description. Before format 3, an expression had a text but no record."""
    if version >= 3:
        return description

    def is_text_of_expression(value: Any) -> bool:
        return isinstance(value, str) and 'col("' in value

    def record_from_text(text: str) -> dict[str, Any]:
        """Return an expression record that holds only this text and the output name found in it."""
        # Polars names a column by its alias, or else after its first input.
        names = re.findall(r'\.alias\("(.*)"\)$', text) + re.findall(r'col\("(.*?)"\)', text)
        return {FORMULA_KEY: text, "name": names[0]}

    parts = ("columns", "metrics")
    return description | {
        part: map_leaves(description[part], is_text_of_expression, record_from_text)
        for part in parts
    }


def migrate_table(stored: Partials, version: int) -> pl.DataFrame:
    """Return a file's table with all the columns of the current format."""
    if version < 3:
        stored = stored.with_table(_to_format_3(stored))
    return _to_format_4(stored) if version < 4 else stored.table


def _to_format_3(old: Partials) -> pl.DataFrame:
    """Return a table of format 1 or 2, with the counts and sizes that follow from it.

    It has a row for each segment and model, and does not say which input a data row lacks. A data
    row that some model scored has an actual, and nothing is known of the others.
    """
    plan = old.plan
    columns = without_cell(pl.lit(_NO_CELLS)) | {LABELLED: per_group(pl.max("n"), old.keys)}
    # The absolute value of a mean is a lower bound on the mean of the absolute values.
    columns |= {size: pl.col(mean).abs() for mean, size in plan.sizes.items()}
    for score in plan.scores:
        state = plan.states[score.name]
        counts_rows = not (plan.weights or state.reductions[state.weight].population.dropped)
        scored = pl.col(state.weight).cast(pl.Int64) if counts_rows else pl.col("n")
        columns[plan.row_counts[score.name].scored] = scored
        columns.setdefault(
            plan.predictions[score.name].labelled_and_predicted, pl.max_horizontal("n", scored)
        )
    return _with_absent(old.table, columns)


def _to_format_4(old: Partials) -> pl.DataFrame:
    """Return a table of format 3, with null for all that it did not record.

    That is the moments of the inputs and the squared weights. In rows from formats 1 and 2 it is
    also the counts of non-zero actuals, of bad values, and of predictions without an actual.
    """
    plan = old.plan
    unknown = {
        name: pl.lit(None, pl.Int64 if reduction.kind == "count" else pl.Float64)
        for name, reduction in plan.reductions.items()
    }
    old = old.with_table(_with_absent(old.table, unknown))
    if _NO_CELLS not in old.table[PAIRING]:
        return old.table
    has_cells = pl.col(PAIRING) != _NO_CELLS
    events = {EVENTS, *(counts.events for counts in plan.row_counts.values())}
    columns: dict[str, pl.Expr] = {
        name: pl.when(has_cells).then(name) for name in (PAIRING, *events)
    }
    columns |= {name: pl.when(has_cells).then(old.rare_count(name)) for name in plan.fault_counts}
    for predicted, labelled_and_predicted in plan.predictions.values():
        if predicted != labelled_and_predicted:
            if_all_labelled = pl.when(pl.col(LABELLED) >= ROWS).then(labelled_and_predicted)
            columns[predicted] = pl.when(has_cells).then(predicted).otherwise(if_all_labelled)
    return old.table.with_columns(**columns)


def _with_absent(table: pl.DataFrame, columns: dict[str, pl.Expr]) -> pl.DataFrame:
    return table.with_columns(**{n: c for n, c in columns.items() if n not in table.columns})
