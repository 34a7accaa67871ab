"""Convert summary files of formats 1 and 2 to format 3 as they are read."""

import re
from typing import Any

import polars as pl

from .._partials.cells import Pairing, without_cell
from .._partials.partials import MAYBE_LABELLED, MIGRATED, ROWS, Partials
from .._partials.plan import LABELLED
from .._queries.collecting import per_group
from .expression_records import FORMULA_KEY, map_leaves


def migrate_description(description: dict[str, Any]) -> dict[str, Any]:
    """Return an older file's description, with each expression's text turned into a record."""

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


def migrate_table(old: Partials) -> pl.DataFrame:
    """Return the table of an older file, with the count and cell columns of format 3 added.

    An older file has a row for each segment and model, and does not say which input a data row
    lacks. A data row that some model scored has an actual, and nothing is known of the others. The
    counts of events (non-zero actuals) and of bad values are unknown too, and are null.
    """
    plan = old.plan
    labelled = per_group(pl.max("n"), old.keys)
    columns = without_cell(Pairing.BY_COUNT.literal) | {
        LABELLED: labelled,
        MIGRATED: ROWS,
        MAYBE_LABELLED: (ROWS - labelled).clip(0),
    }
    for score in plan.scores:
        state = plan.states[score.name]
        row_counts = plan.row_counts[score.name]
        counts_rows = not (plan.weights or state.reductions[state.weight].population.dropped)
        scored = pl.col(state.weight).cast(pl.Int64) if counts_rows else pl.col("n")
        columns[row_counts.scored] = scored
        columns.setdefault(
            plan.predictions[score.name].labelled_and_predicted, pl.max_horizontal("n", scored)
        )
    unknown = dict.fromkeys(plan.count_columns, pl.lit(None, pl.Int64))
    added = {name: c for name, c in (unknown | columns).items() if name not in old.table.columns}
    return old.table.with_columns(**added)
