"""Cells: the rows of one group that lack the same inputs and have the same quantile levels.

In a cell a model has all the rows or none. So the rows two models share are a set of cells.
"""

from enum import StrEnum

import polars as pl

CELL = ":cell"  # a hash of the models, the inputs that they lack and their levels
PAIRING = ":pairing"  # a `Pairing`, or null if a summary does not record its cells
LEVELS = ":levels"  # a hash of the set of quantile levels that a model gives
CELL_KEYS = (CELL, PAIRING, LEVELS)
# The marks of a log's rows, from which the cells of its wide form are found.
IS_FIRST_OF_CASE = ":is first of case"
CASE_INPUTS = ":case inputs"  # a hash of which inputs, of which models, the row's case has

# The limit on cells times models in one group. Past it, each model's cells are merged into one row.
MAX_CELLS = 4096


class Pairing(StrEnum):
    """How a row of partial results can be paired with another model's, or why it cannot."""

    BY_CELL = "by cell"
    NO_CASES = "no cases"  # from a log without `row=`
    CONFLICTING_CASES = "unlike cases"  # from a log whose models disagree on a case
    TOO_MANY_CELLS = "too many cells"

    @property
    def literal(self) -> pl.Expr:
        """This member as a Polars literal of the Enum type `PAIRING_TYPE`."""
        return pl.lit(self.value, PAIRING_TYPE)


PAIRING_TYPE = pl.Enum([pairing.value for pairing in Pairing])


def without_cell(pairing: pl.Expr) -> dict[str, pl.Expr]:
    """Return the `CELL_KEYS` expressions, by name, for a row that merges all of a model's cells.

    `CELL` and `LEVELS` are null, and `PAIRING` is the given expression.
    """
    null = pl.lit(None, pl.UInt64)
    return {CELL: null, PAIRING: pairing.alias(PAIRING), LEVELS: null}
