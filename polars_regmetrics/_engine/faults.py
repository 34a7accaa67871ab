"""What in the rows can leave a score without a number."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from .._core.direct import DirectRows
from .._core.rows import Cause
from .layout import MODEL
from .score import Lookup, Score

NO_ROWS = Cause("no row counts: each has a null or a weight of 0", gives_null=True)
UNEXPLAINED = "the arithmetic failed: it overflowed, was undefined, or lost all its digits"


class BadInput(NamedTuple):
    """A kind of bad value in one input."""

    slot: str
    kind: str  # "NaN", "infinite" or "negative"
    condition: pl.Expr


def bad_inputs(score: Score, column: Lookup = pl.col) -> Iterator[BadInput]:
    """The bad values that a score's inputs and weights may hold."""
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
    """The causes that a score's formula declares, such as its domain, each with its condition.

    A condition on rows passes over those with a NaN or an infinity, which have a cause already.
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
    """A possible cause, as expressions on a table of results."""

    cause: Cause
    words: pl.Expr
    rows: pl.Expr  # how many have it


def find_causes(
    results: pl.DataFrame,
    keys: Sequence[str],
    value: pl.Expr,
    scored: pl.Expr,
    possible_causes: Iterable[PossibleCause],
) -> pl.DataFrame:
    """For each result whose `value` is no number, a row for each `cause`, with its `rows`."""

    def rows_for_cause(applies: pl.Expr, words: pl.Expr, rows: pl.Expr) -> pl.DataFrame:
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
