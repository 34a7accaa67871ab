"""Finds the causes of the scores in a table that are null, NaN or infinite."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from .._core.faults import NO_ROWS, UNEXPLAINED
from .._core.rows import Cause
from .._results.layout import MODEL


class PossibleCause(NamedTuple):
    """A possible reason why a score is null or not finite, as expressions on a table of results."""

    cause: Cause
    words: pl.Expr  # the text to show
    rows: pl.Expr  # how many of the result's rows have this cause


def find_causes(
    results: pl.DataFrame,
    keys: Sequence[str],
    value: pl.Expr,
    scored: pl.Expr,
    possible_causes: Iterable[PossibleCause],
) -> pl.DataFrame:
    """Return a table with a row for each cause of each result whose `value` is null or not finite.

    The columns are the keys, `MODEL`, `value`, `cause` (text) and `rows` (how many rows have the
    cause). A result that no possible cause explains gets one row, with the cause `UNEXPLAINED` and
    its count of `scored` rows.
    """

    def rows_for_cause(applies: pl.Expr, words: pl.Expr, rows: pl.Expr) -> pl.DataFrame:
        """Return the output rows of one cause: one for each result in which `applies` is true."""
        affected = results.filter(applies).with_columns(
            value.alias(":value"), words.alias(":cause"), rows.cast(pl.Int64).alias(":rows")
        )
        return affected.select(*keys, MODEL, value=":value", cause=":cause", rows=":rows")

    is_null = value.is_null()
    is_not_finite = ~value.is_finite()
    findings = []
    has_cause = pl.lit(False)
    for cause, words, rows in possible_causes:
        is_present = scored == 0 if cause == NO_ROWS else rows > 0
        applies = ((is_null if cause.gives_null else is_not_finite) & is_present).fill_null(False)
        findings.append(rows_for_cause(applies, words, rows))
        has_cause |= applies
    findings.append(
        rows_for_cause((is_null | is_not_finite) & ~has_cause, pl.lit(UNEXPLAINED), scored)
    )
    return pl.concat(findings)
