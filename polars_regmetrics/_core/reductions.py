"""Descriptions of reductions, which formulas share and which merge without the rows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from .compat import is_row_level
from .direct import DirectRows
from .population import Population
from .rows import NAN, Cause, Comoment, Reducer, first

Kind: TypeAlias = Literal[
    "weight", "count", "missing", "mean", "covariance", "rounding", "min", "max", "any", "tally"
]


@dataclass(frozen=True, eq=False)
class Reduction:
    """The description of one aggregate, such as a mean, that is a column of partial results.

    Partial results are the aggregates of a part of the rows, and merge into those of all the rows.
    Two reductions are equal if they reduce the same terms and rows in the same way.
    """

    kind: Kind
    population: Population
    terms: tuple[pl.Expr, ...] = ()
    # The columns that merging reads: the total weight, and the means that centre a covariance.
    weight: str = ""
    means: tuple[str, ...] = ()
    skips_nan: bool = False  # true of the `extremes`, which are quicker than `min` and `max`

    @cached_property
    def _key(self) -> Hashable:
        return self.kind, self.skips_nan, self.population.key, *(term.meta for term in self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reduction) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def for_complete_rows(self, size: pl.Expr) -> Reduction:
        """Return a version that does not mask nulls, for rows that all lack the same inputs.

        `size` is an aggregate that counts those rows. They are either all scored or all missing, so
        the kinds "count" and "missing" both become `size`, unless the formula drops rows. The
        caller must discard whichever results do not apply.
        """
        if self.kind in ("count", "missing") and not self.population.dropped:
            return Reduction("count", Population((), size=size))
        return replace(self, population=self.population.for_complete_rows(size))

    def only_if(self, has_rows: pl.Expr, value: pl.Expr) -> pl.Expr:
        """Return `value` where `has_rows` holds, and elsewhere the reduction's value for no rows.

        That is 0 for a weight or a count, False for "any", and null for the other kinds.
        """
        empty = {"weight": 0.0, "count": 0, "any": False}.get(self.kind)
        return pl.when(has_rows).then(value).otherwise(empty)

    def aggregate(self) -> pl.Expr:
        """Return the aggregate expression that computes this reduction from the raw rows."""
        rows = DirectRows(self.population)
        match self.kind:
            case "weight":
                return self.population.total_weight()
            case "count":
                return rows.count()
            case "missing":
                return self.population.missing()
            case "mean":
                return rows.mean(*self.terms)
            case "covariance":
                return rows.covariance(*self.terms)
            case "rounding":
                reductions, _, rounding = rows.comoment(*self.terms)
                assert rounding is not None
                return rows.evaluate_once(rounding, *reductions)
            case "min" | "max" if self.skips_nan:
                low, high = rows.extremes(*self.terms)
                return low if self.kind == "min" else high
            case "min":
                return rows.min(*self.terms)
            case "max":
                return rows.max(*self.terms)
            case "any":
                return rows.any(*self.terms)
            case "tally":
                return _tally(self.population.term(*self.terms), self.population.weight())

    def merged(self, name: str) -> pl.Expr:
        """Return an aggregate that merges several partial results of this reduction into one.

        It reads them from the column `name`. Means are weighted by each part's total weight. A
        covariance also reads the `overall_column` of each of its means.
        """
        column = pl.col(name)
        weight = pl.col(self.weight)
        match self.kind:
            case "weight" | "count" | "missing":
                return column.sum()
            case "min":
                return column.nan_min()
            case "max":
                return column.nan_max()
            case "any":
                return column.any()
            case "tally":
                # Polars 1 mixes the groups up if it drops null lists. A tally skips nulls anyway.
                entries = column.list.explode(empty_as_null=True, keep_nulls=True).struct
                return _tally(entries.field("value"), entries.field("weight"))
        partials = DirectRows(Population((weight,), weight))
        if self.kind == "covariance":
            a, b = (pl.col(mean) - pl.col(overall_column(mean)) for mean in self.means)
            column += a * b
        return partials.mean(column)

    def merged_if_known(self, name: str) -> pl.Expr:
        """Return the aggregate `merged`, but null if any part that has rows holds a null."""
        is_unknown = pl.col(name).is_null()
        if self.weight:
            is_unknown &= pl.col(self.weight).ne_missing(0)
        return pl.when(~is_unknown.any()).then(self.merged(name))


def _tally(values: pl.Expr, weights: pl.Expr) -> pl.Expr:
    """Return an aggregate: a sorted list of {value, weight} structs, one for each distinct value.

    The weight is the total for that value. Null values are skipped.
    """
    value, weight = (pl.element().struct.field(name) for name in ("value", "weight"))
    is_last = value.is_not_null() & value.ne_missing(value.shift(-1))
    cumulative = weight.cum_sum().filter(is_last)
    totals = pl.struct(value.filter(is_last), cumulative - cumulative.shift(1, fill_value=0.0))
    # In a list, so that the sort is done once however often it is mentioned.
    ordered = pl.struct(value=values, weight=weights).sort_by(values, nulls_last=True).implode()
    return ordered.list.eval(totals)


def overall_column(mean: str) -> str:
    """Return the name of the column that holds the column `mean` merged over all its parts."""
    return f"{mean} overall"


class Quantile(NamedTuple):
    """A quantile that a formula takes: of which rows, of which per-row term, and at which level."""

    population: Population
    term: pl.Expr
    level: float


@dataclass(frozen=True)
class State:
    """A traced formula: the reductions that it needs, and its value as an expression of them.

    `reductions` is keyed by column name, in the order in which the formula takes them. `merges`
    says whether the value can be computed from merged partial results.
    """

    reductions: dict[str, Reduction]
    value: pl.Expr
    merges: bool
    quantiles: tuple[Quantile, ...]
    causes: dict[Cause, pl.Expr]  # reasons for a null, each with its condition on the reductions

    @property
    def is_smooth(self) -> bool:
        """Whether the formula merges and takes no quantile, so that it has a gradient."""
        return self.merges and not self.quantiles

    @property
    def weight(self) -> str:
        """The name of the column that holds the total weight."""
        return self.columns("weight")[0]

    @property
    def loss(self) -> str:
        """The name of the column that holds the mean row loss, for a metric that has one."""
        return self.columns("mean")[0]

    def value_at(self, loss: float) -> float:
        """Return the metric's value at this mean row loss, if it depends on nothing else."""
        row = {name: False if r.kind == "any" else 0.0 for name, r in self.reductions.items()}
        return pl.DataFrame([row | {self.loss: loss}]).select(self.value).item()  # type: ignore[no-any-return]

    def columns(self, *kinds: Kind) -> list[str]:
        """Return the column names of the reductions of these kinds, in the formula's order."""
        return [name for name, reduction in self.reductions.items() if reduction.kind in kinds]


class Register(dict[Reduction, str]):
    """A mapping from reductions to column names, which lets formulas share columns."""

    def __init__(self, prefix: str = ":reduction ") -> None:
        self._prefix = prefix

    def column(self, reduction: Reduction) -> str:
        """Return the reduction's column name. A new reduction is added under the next number."""
        return self.setdefault(reduction, f"{self._prefix}{len(self)}")


class TracedRows(Reducer):
    """A `Reducer` that records the reductions that a formula takes, without computing them.

    Each reduction is given a column name, and the formula gets an expression that reads that
    column.
    """

    def __init__(self, name: str, population: Population, register: Register) -> None:
        self._name = name
        self._population = population
        self._register = register
        self._reductions: dict[str, Reduction] = {}
        self._seen: dict[Hashable, str] = {}
        self._merges = True
        self._quantiles: list[Quantile] = []
        self._causes: dict[Cause, pl.Expr] = {}

    @property
    def is_trusted(self) -> bool:
        """Whether the formula is built in, with no formula of a user's inside it."""
        return self._population.trusted

    def state(self, value: pl.Expr) -> State:
        """Return the `State` of the traced formula: its recorded reductions and its `value`.

        Raise a TypeError if `value` reads a column that was not reduced through this object.
        """
        self._record_weight()
        if not set(value.meta.root_names()) <= set(self._reductions):
            raise TypeError(
                f"the formula of {self._name!r} must reduce its columns through `rows`, as in "
                "`rows.mean(term)`; Polars' own `.mean()` would ignore weights and missing rows"
            )
        return State(self._reductions, value, self._merges, tuple(self._quantiles), self._causes)

    def mean(self, term: pl.Expr) -> pl.Expr:
        """Record the weighted mean of `term`, and return an expression that reads its column."""
        return pl.col(self._record("mean", term))

    def min(self, term: pl.Expr) -> pl.Expr:
        """Record the minimum of `term`, and return an expression that reads its column."""
        return pl.col(self._record("min", term))

    def max(self, term: pl.Expr) -> pl.Expr:
        """Record the maximum of `term`, and return an expression that reads its column."""
        return pl.col(self._record("max", term))

    def extremes(self, term: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """Record the minimum and the maximum of `term`, and return expressions for both columns."""
        # A formula has one column for a term's minimum, and a user's may need it to show a NaN.
        low = self._record("min", term, skips_nan=self.is_trusted)
        high = self._record("max", term, skips_nan=self.is_trusted)
        return pl.col(low), pl.col(high)

    def count(self) -> pl.Expr:
        """Record the count of rows, and return an expression that reads its column."""
        return pl.col(self._record("count"))

    def quantile(self, term: pl.Expr, level: float) -> pl.Expr:
        """Record the quantile, mark the formula as not mergeable, and return a placeholder NaN."""
        self._merges = False
        self._quantiles.append(Quantile(self._population, term, level))
        return pl.lit(NAN)

    def tallied_quantile(self, term: pl.Expr, level: float) -> pl.Expr:
        """Record a tally of `term`, and return an expression for the quantile from that column.

        A tally is the total weight of each distinct value, so the formula can still merge.
        """
        self._quantiles.append(Quantile(self._population, term, level))
        value, weight = (pl.element().struct.field(name) for name in ("value", "weight"))
        quantile = DirectRows(Population((value,), weight)).quantile(value, level)
        return pl.col(self._record("tally", term)).list.eval(quantile).list.first()

    def rank(self, term: pl.Expr) -> pl.Expr:
        """Mark the formula as not mergeable, and return `term` unchanged as a placeholder."""
        self._merges = False
        return term

    def require(self, condition: pl.Expr, otherwise: str) -> None:
        """Make the terms of later reductions NaN in rows that fail `condition`."""
        self._check_row_level(condition)
        self._population = self._population.within(condition)

    def comoment(self, a: pl.Expr, b: pl.Expr) -> Comoment:
        """Record the covariance and both means, and return a `Comoment` that reads the covariance.

        For a weighted variance, its rounding error is recorded and read too.
        """
        means = (self._record("mean", a), self._record("mean", b))
        column = pl.col(self._record("covariance", a, b, means=means))
        if a is not b or self._population.weights is None:
            return Comoment((column,), first)
        # The rounding error is judged after merging: one part's may be negligible in the total.
        rounding = pl.col(self._record("rounding", a, a))
        return Comoment((column, rounding), value=first, rounding=lambda _, error: error)

    def drop(self, condition: pl.Expr, cause: str) -> None:
        """Leave the rows that meet `condition` out of later reductions."""
        self._population = self._population.without(condition)

    def any(self, condition: pl.Expr) -> pl.Expr:
        """Record whether any row meets `condition`, and return an expression for that column."""
        return pl.col(self._record("any", condition))

    def any_bad(self, faults: Sequence[pl.Expr]) -> pl.Expr:
        """Record whether any row has a fault or a bad weight, and return that result's column."""
        return self.any(self._population.is_bad(faults))

    def explain(self, condition: pl.Expr, cause: Cause) -> None:
        """Store a cause whose `condition` is on reduced values. Ignore a per-row one."""
        if not cause.by_row:
            self._causes[cause] = self._causes.get(cause, pl.lit(False)) | condition

    def _record_weight(self) -> str:
        return self._add(Reduction("weight", replace(self._population, domain=(), trusted=True)))

    def _record(
        self, kind: Kind, *terms: pl.Expr, means: tuple[str, ...] = (), skips_nan: bool = False
    ) -> str:
        """Record a reduction of `terms` if it is new, and return its column name."""
        key = (kind, *(term.meta for term in terms))
        if key not in self._seen:
            for term in terms:
                self._check_row_level(term)
            reduction = Reduction(
                kind,
                self._population,
                terms,
                weight=self._record_weight(),
                means=means,
                skips_nan=skips_nan,
            )
            self._seen[key] = self._add(reduction)
        return self._seen[key]

    def _add(self, reduction: Reduction) -> str:
        """Add a reduction to the register and to this formula's own, and return its column name."""
        name = self._register.column(reduction)
        self._reductions[name] = reduction
        return name

    def _check_row_level(self, term: pl.Expr) -> None:
        """Raise a TypeError if a user's term depends on other rows, as `.mean()` or `.shift()` do.

        If the term reads an earlier reduction, mark the formula as not mergeable instead.
        """
        if not self._reductions.keys().isdisjoint(term.meta.root_names()):
            self._merges = False  # a second pass, which needs the result of the first
        elif not self._population.trusted and not is_row_level(term):
            raise TypeError(
                f"a loss or term of {self._name!r} must depend on its own row alone: Polars' "
                "`.mean()`, `.shift()` and the like would ignore weights and missing rows. Leave "
                "the averaging to `rm.loss`, or use `rows.mean(term)` under `rm.metric`."
            )
