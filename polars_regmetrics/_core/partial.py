"""Reductions over partial results, which merge without going back to the rows."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from .direct import DirectRows
from .reductions import NAN, Comoment, Rows, first

Kind = Literal["weight", "count", "mean", "covariance", "rounding", "min", "max", "any"]


@dataclass(frozen=True)
class Part:
    """One column of a partial result, and the aggregate that computes it from rows."""

    kind: Kind
    aggregate: pl.Expr
    term: pl.Expr = field(default_factory=lambda: pl.lit(None))  # of a mean or an any, by row
    means: tuple[str, ...] = ()  # the columns that a covariance is centred on


@dataclass
class State:
    """The columns of a metric's partial result, and the metric as a formula over them."""

    name: str
    parts: dict[str, Part] = field(default_factory=dict)
    value: pl.Expr = field(default_factory=lambda: pl.lit(None))
    merges: bool = True

    @property
    def weight(self) -> str:
        return f"{self.name}.weight"

    def columns(self, *kinds: Kind) -> list[str]:
        return [name for name, part in self.parts.items() if part.kind in kinds]

    def from_rows(self) -> list[pl.Expr]:
        return [part.aggregate.alias(name) for name, part in self.parts.items()]

    def merged(self) -> list[pl.Expr]:
        """Aggregates that turn several partial results into the one that their rows would give."""
        pieces = DirectRows([pl.col(self.weight)], weights=pl.col(self.weight))
        return [_merge(pieces, pl.col(name), part).alias(name) for name, part in self.parts.items()]


def _merge(pieces: DirectRows, column: pl.Expr, part: Part) -> pl.Expr:
    match part.kind:
        case "weight" | "count":
            return column.sum()
        case "min":
            return column.nan_min()
        case "max":
            return column.nan_max()
        case "any":
            return column.any()
        case "mean" | "rounding":
            return pieces.mean(column)
        case "covariance":
            a, b = (pl.col(mean) - pieces.mean(pl.col(mean)) for mean in part.means)
            return pieces.mean(column + a * b)


class PartialRows(Rows):
    """Runs a formula to learn its state: each reduction becomes a column, and is read from it."""

    def __init__(self, name: str, rows: DirectRows) -> None:
        self.state = State(name)
        self._rows = rows
        self._seen: list[tuple[Kind, tuple[pl.Expr, ...], str]] = []

    def finish(self, value: pl.Expr) -> State:
        """The state of the formula whose result, on these rows, was `value`."""
        weight = Part("weight", self._rows.total_weight())
        self.state.parts = {self.state.weight: weight, **self.state.parts}
        self.state.value = value
        if not set(value.meta.root_names()) <= set(self.state.parts):
            raise TypeError(
                f"the formula of {self.state.name!r} must reduce its columns through `rows`, as in "
                "`rows.mean(term)`; Polars' own `.mean()` would ignore weights and missing rows"
            )
        return self.state

    def mean(self, term: pl.Expr) -> pl.Expr:
        return pl.col(self._mean(term))

    def min(self, term: pl.Expr) -> pl.Expr:
        return pl.col(self._record(Part("min", self._rows.min(term)), term))

    def max(self, term: pl.Expr) -> pl.Expr:
        return pl.col(self._record(Part("max", self._rows.max(term)), term))

    def count(self) -> pl.Expr:
        return pl.col(self._record(Part("count", self._rows.count().cast(pl.Int64))))

    def quantile(self, term: pl.Expr, level: float) -> pl.Expr:
        self.state.merges = False
        return pl.lit(NAN)

    def rank(self, term: pl.Expr) -> pl.Expr:
        self.state.merges = False
        return term

    def require(self, condition: pl.Expr, otherwise: str) -> None:
        self._check_row_level(condition)
        self._rows.require(condition, otherwise)

    def _comoment(self, a: pl.Expr, b: pl.Expr) -> Comoment:
        reductions, _, rounding = self._rows._comoment(a, b)
        part = Part("covariance", self._rows.covariance(a, b), means=(self._mean(a), self._mean(b)))
        column = pl.col(self._record(part, a, b))
        if rounding is None:
            return Comoment((column,), first)
        # Kept, not acted on: a variance lost in one part may be negligible in the whole.
        lost = pl.col(self._record(Part("rounding", self._rows._once(rounding, *reductions)), a))
        return Comoment((column, lost), first, lambda _, lost: lost)

    def _drop(self, condition: pl.Expr, cause: str) -> None:
        self._rows._drop(condition, cause)

    def _any(self, condition: pl.Expr) -> pl.Expr:
        return pl.col(self._record(Part("any", self._rows._any(condition), condition), condition))

    def _mean(self, term: pl.Expr) -> str:
        return self._record(Part("mean", self._rows.mean(term), self._rows.term(term)), term)

    def _record(self, part: Part, *terms: pl.Expr) -> str:
        for kind, earlier, name in self._seen:
            if kind == part.kind and all(a.meta.eq(b) for a, b in zip(terms, earlier, strict=True)):
                return name
        for term in terms:
            self._check_row_level(term)
        name = f"{self.state.name}.{part.kind}{len(self.state.columns(part.kind)) + 1}"
        self._seen.append((part.kind, terms, name))
        self.state.parts[name] = part
        return name

    def _check_row_level(self, term: pl.Expr) -> None:
        if not self.state.parts.keys().isdisjoint(term.meta.root_names()):
            self.state.merges = False  # a second pass, which needs the result of the first
        elif not term.meta.is_row_separable():
            raise TypeError(
                f"a loss or term of {self.state.name!r} must depend on its own row alone: Polars' "
                "`.mean()`, `.shift()` and the like would ignore weights and missing rows. Leave "
                "the averaging to `rm.loss`, or use `rows.mean(term)` under `rm.metric`."
            )
