"""Cells: the rows of one group that lack the same inputs and have the same quantile levels.

In a cell a model has all the rows or none. So the rows that two models share are a merge of cells.
"""

from enum import StrEnum

import polars as pl

CELL = ":cell"  # a hash of the models, the inputs that they lack and their levels
PAIRING = ":pairing"
LEVELS = ":levels"  # a hash of the set of quantile levels that a model gives
CELL_KEYS = (CELL, PAIRING, LEVELS)

# Of cells times models in one group. Past it, each model's cells are merged into one row.
MAX_CELLS = 4096


class Pairing(StrEnum):
    """How a row of partial results can be paired with another model's, or why it cannot."""

    BY_CELL = "by cell"
    BY_COUNT = "by count"  # from a file that is older than cells
    NO_CASES = "no cases"  # from a log without `row=`
    CONFLICTING_CASES = "unlike cases"  # from a log whose models disagree on a case
    TOO_MANY_CELLS = "too many cells"

    @property
    def literal(self) -> pl.Expr:
        return pl.lit(self.value, PAIRING_TYPE)


PAIRING_TYPE = pl.Enum([pairing.value for pairing in Pairing])


def without_cell(pairing: pl.Expr) -> dict[str, pl.Expr]:
    """The `CELL_KEYS` of a row that holds all the cells of one model and group."""
    null = pl.lit(None, pl.UInt64)
    return {CELL: null, PAIRING: pairing.alias(PAIRING), LEVELS: null}
