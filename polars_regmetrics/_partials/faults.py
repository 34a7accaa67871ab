"""Finds what in the rows can make a score null, NaN or infinite."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from .._core.direct import DirectRows
from .._core.rows import Cause
from .._results.layout import MODEL
from .score import Lookup, Score

NO_ROWS = Cause("no row counts: each has a null or a weight of 0", gives_null=True)
UNEXPLAINED = "the arithmetic failed: it overflowed, was undefined, or lost all its digits"


class BadInput(NamedTuple):
    """One kind of bad value in one input, with the per-row condition that detects it."""

    slot: str
    kind: str  # "NaN", "infinite" or "negative"
    condition: pl.Expr


def bad_inputs(score: Score, column: Lookup = pl.col) -> Iterator[BadInput]:
    """Yield a `BadInput` for each kind of bad value that a score's inputs and weights may hold.

    An input may be NaN or, unless it allows that, infinite. A weight may also be negative. Lists of
    samples are skipped.
    """
    for path, slot in score.slots.items():
        declared = score.metric.bindings[path].declared
        if declared.shape != "samples":
            yield BadInput(slot, "NaN", column(slot).is_nan())
            if not declared.may_be_infinite:
                yield BadInput(slot, "infinite", column(slot).is_infinite())
    if score.weights:
        weight = column(score.weights)
        yield BadInput(score.weights, "NaN", weight.is_nan())
        yield BadInput(score.weights, "infinite", weight.is_infinite())
        yield BadInput(score.weights, "negative", weight < 0)


def formula_causes(score: Score, column: Lookup = pl.col) -> dict[Cause, pl.Expr]:
    """Return the causes of an undefined result that a score's formula declares, with conditions.

    An example is a value outside the domain. A condition is per row if `cause.by_row`, and is
    otherwise an aggregate. A per-row one is false for rows with a NaN or an infinity, which have a
    cause already.
    """
    rows = DirectRows(score.population(column))
    score.metric.apply(rows, score.columns(column))
    not_finite = (bad.condition for bad in bad_inputs(score, column) if bad.kind != "negative")
    is_finite = ~pl.any_horizontal(not_finite)
    return {
        cause: condition & is_finite if cause.by_row else condition
        for cause, condition in rows.causes.items()
    }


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
