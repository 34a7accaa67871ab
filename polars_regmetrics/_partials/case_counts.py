"""Counts each case once, however many models predicted it, and whichever summaries hold them."""

from collections.abc import Sequence

import polars as pl

from .._core.population import Population
from .._core.reductions import Reduction
from .._results.layout import MODEL
from .cells import CELL, PAIRING, Pairing
from .partials import ROWS
from .plan import ACTUAL_MEAN, LABELLED

CASES = ":cases"
# Whether a cell's rows are its model's alone, as they are in a log that was not made wide.
IS_OF_LOG = pl.col(PAIRING).is_in([Pairing.NO_CASES, Pairing.CONFLICTING_CASES]).fill_null(False)
# Within a group, the rows of partial results that agree in these hold the same cases.
SAME_CASES = (
    pl.col(CELL),
    pl.col(PAIRING),
    pl.when(pl.col(CELL).is_not_null()).then(ROWS).alias(":size"),
    pl.when(IS_OF_LOG).then(MODEL).alias(":owner"),
)


def case_counts(cells: pl.DataFrame, keys: Sequence[str], *others: str) -> pl.DataFrame:
    """Return each group's `CASES`, `LABELLED` and `others` over all models, each case counted once.

    Models share a cell's cases. Those from separate summaries have the same cases if their counts
    of labels and their mean actuals agree, and otherwise different ones. In a log that does not
    name its cases, their counts of rows must agree too.
    """
    counts = (CASES, LABELLED, *others)
    cells = cells.with_columns(ROWS.alias(CASES), (ROWS * IS_OF_LOG).alias(":own rows"))
    by_model = cells.group_by(*keys, MODEL).agg(pl.sum(*counts, ":own rows"), mean_actual(LABELLED))
    likeness = [*keys, LABELLED, ":own rows"]
    mean = pl.col(ACTUAL_MEAN)
    repeats_previous = ~pl.struct(likeness).is_first_distinct()
    repeats_previous &= mean_actuals_agree(mean, mean.shift())
    distinct_models = by_model.sort(*likeness, ACTUAL_MEAN, MODEL).filter(~repeats_previous)
    distinct_cells = (
        cells.join(distinct_models, [*keys, MODEL], "semi", nulls_equal=True)
        .group_by(*keys, *SAME_CASES)
        .agg(pl.max(*counts))
    )
    totals = distinct_cells.group_by(keys).agg(pl.sum(*counts))
    # A model that repeats another's labelled rows may still have more of the others.
    return pl.concat([totals, by_model[totals.columns]]).group_by(keys).max()


def mean_actual(count: str) -> pl.Expr:
    """Return an aggregate of cells: the mean actual of the rows that the column `count` counts."""
    mean = Reduction("mean", Population(()), weight=count)
    return mean.merged_if_known(ACTUAL_MEAN).alias(ACTUAL_MEAN)


def mean_actuals_agree(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    """Return whether two means are equal but for rounding, or one of them is unknown."""
    return is_close(first, second, abs_tol=1e-12).fill_null(True)


def is_close(first: pl.Expr, second: pl.Expr, abs_tol: float = 0.0) -> pl.Expr:
    """Return whether two reductions are equal but for rounding."""
    return first.is_close(second, rel_tol=1e-10, abs_tol=abs_tol, nans_equal=True)
