"""Finds what in the rows can make a score null, NaN or infinite."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from .direct import DirectRows
from .population import count_of
from .rows import Cause
from .score import Lookup, Score
from .warning import count_noun

NO_ROWS = Cause("no row counts: each has a null or a weight of 0", gives_null=True)
UNEXPLAINED = "the arithmetic failed: it overflowed, was undefined, or lost all its digits"
CROSSED_BOUNDS = "a lower bound is above its upper bound"
_MAX_LISTED_CAUSES = 5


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


class CauseCount(NamedTuple):
    """A possible cause of a null, NaN or infinite score, with an aggregate that counts its rows."""

    cause: Cause
    rows: pl.Expr  # an aggregate: how many have this cause
    slot: str | None = None  # the private name of the input column that the cause is about


def counts_of_causes(score: Score) -> Iterator[CauseCount]:
    """Yield each possible cause of a null, NaN or infinite score, with its count of rows.

    The first is that no row can be scored. Then come bad inputs, and the formula's own causes.
    """
    population = score.population()
    yield CauseCount(NO_ROWS, pl.len())
    for slot, kind, condition in bad_inputs(score):
        yield CauseCount(Cause(f" is {kind}"), count_of(condition & population.is_counted), slot)
    for cause, condition in formula_causes(score).items():
        if cause.by_row:
            yield CauseCount(cause, count_of(condition & population.is_counted))
        else:
            yield CauseCount(cause, pl.when(condition).then(population.count()))


class FoundCause(NamedTuple):
    """A cause of a NaN score in the words of `audit`, with its count of rows and any models."""

    text: str
    rows: int
    models: str = ""  # such as " for 'a'"


def describe_causes(causes: Sequence[FoundCause]) -> str:
    """Return sentences that give the causes of a NaN, and what to do if an input is NaN itself."""
    listed = [f"{c.text} ({count_noun(c.rows, 'row')}{c.models})" for c in causes]
    if unlisted := listed[_MAX_LISTED_CAUSES:]:
        listed[_MAX_LISTED_CAUSES:] = [f"and {len(unlisted):,} more"]
    text = "; ".join(listed or [UNEXPLAINED]) + "."
    if any(cause.text.endswith(" is NaN") for cause in causes):
        text += " If NaN marks a missing value, make it null with Polars' `.fill_nan(None)`."
    return text
