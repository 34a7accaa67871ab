"""Each unit's influence on some quantities, and sums of those by segment.

A row's influence is its share of the weight, times the formula's slope along each reduction, times
the row's distance from that reduction. A cluster's comes in the same way from its partial results.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import polars as pl

from .._core.population import count_of
from .._engine.layout import MODEL
from .._engine.partials import Partials
from .._engine.plan import Plan
from .._engine.results import collect
from .estimate import Array
from .slopes import floats

ID = ":id"  # the position of a segment and model in its table

Result = TypeVar("Result")
# A result that has been asked for. Calling it scans the rows for all that are asked for by then.
Pending: TypeAlias = Callable[[], Result]


class Linear(NamedTuple):
    """A quantity as a linear function of some reductions, near the partial results `at`."""

    weight: str  # the reduction that holds the total weight of its rows
    slopes: Mapping[str, Array]
    at: pl.DataFrame


@dataclass(frozen=True)
class Influences:
    """Gives a row for each unit: its segment's `ID`, each `share`, and its influence on each
    quantity."""

    segments: Partials
    quantities: Mapping[str, Linear]

    @property
    def weights(self) -> list[str]:
        """The reductions that hold the quantities' total weights."""
        return sorted({quantity.weight for quantity in self.quantities.values()})

    def of_clusters(self, clusters: pl.LazyFrame) -> pl.LazyFrame:
        """From the partial results of clusters."""
        return self._of(clusters, [*self.segments.keys, MODEL], is_reduced=True)

    def of_rows(self, rows: pl.LazyFrame, groups: Sequence[str], *kept: str) -> pl.LazyFrame:
        """From stacked rows, whose segments the `groups` tell apart."""
        return self._of(rows, groups, *kept, is_reduced=False)

    def _of(
        self, units: pl.LazyFrame, groups: Sequence[str], *kept: str, is_reduced: bool
    ) -> pl.LazyFrame:
        plan = self.segments.plan
        shares = {
            share(w): (pl.col(w) if is_reduced else plan.reductions[w].population.weight())
            / pl.col(f"{w} total")
            for w in self.weights
        }
        columns = {}
        for name, (weight, slopes, _) in self.quantities.items():
            terms = (
                pl.col(f"{name} slope {c}") * _distance(plan, name, c, is_reduced) for c in slopes
            )
            columns[name] = pl.col(share(weight)) * sum(terms, pl.lit(0.0))
            if is_reduced:  # the means of a cluster without rows are no numbers
                columns[name] = pl.when(pl.col(weight) != 0).then(columns[name]).otherwise(0.0)
        if groups:
            known = self._constants.hstack(self.segments.table.select(groups))
            units = units.join(known.lazy(), groups, nulls_equal=True, maintain_order="left")
        else:
            units = units.with_columns(
                pl.lit(c.item(), c.dtype).alias(c.name) for c in self._constants
            )
        return units.with_columns(**shares).select(ID, *kept, *shares, **columns)

    @cached_property
    def _constants(self) -> pl.DataFrame:
        """For each segment its `ID`, its total weights, and the quantities' slopes and centres."""
        totals = self.segments.table.select(**{f"{w} total": w for w in self.weights})
        return totals.with_row_index(ID).with_columns(self._slopes_and_centres())

    def _slopes_and_centres(self) -> Iterator[pl.Series]:
        reductions = self.segments.plan.reductions
        for name, (_, slopes, at) in self.quantities.items():
            centres = {*slopes, *(mean for column in slopes for mean in reductions[column].means)}
            yield from (pl.Series(f"{name} slope {c}", slope) for c, slope in slopes.items())
            yield from (at[column].alias(f"{name} at {column}") for column in centres)


def _distance(plan: Plan, name: str, column: str, is_reduced: bool) -> pl.Expr:
    """Of a row or, if it `is_reduced`, a cluster from the point at which `name` is linear."""
    reduction = plan.reductions[column]
    terms = [term.cast(pl.Float64) for term in reduction.terms]
    own = pl.col(column) if is_reduced else terms[0]
    if reduction.means:
        a, b = (
            (pl.col(mean) if is_reduced else term) - pl.col(f"{name} at {mean}")
            for mean, term in zip(reduction.means, terms, strict=True)
        )
        own = own + a * b if is_reduced else a * b
    return own - pl.col(f"{name} at {column}")


def share(weight: str) -> str:
    return f":share {weight}"


def jackknifed(name: str, weight: str) -> pl.Expr:
    """The change that leaving the unit out would bring."""
    return pl.col(name) / (1 - pl.col(share(weight)))


def power_sums(name: str, x: pl.Expr, weight: str) -> dict[str, pl.Expr]:
    """The sums `<name> 1` to `4` of the powers of `x`; and the weight's `units` and `shares`."""
    own = pl.col(share(weight))
    powers = (x, x * x, x * x * x, (x * x) * (x * x))  # quicker than `pow`
    sums = {f"{name} {i}": power.sum() for i, power in enumerate(powers, 1)}
    return sums | {f"{weight} units": count_of(own > 0), f"{weight} shares": (own * own).sum()}


class Sums:
    """Running totals of some aggregates of the units, for each `ID`."""

    def __init__(self, segments: int, aggregates: Mapping[str, pl.Expr]) -> None:
        self._is_one_segment = segments == 1
        self._aggregates = aggregates
        self.totals = {name: np.zeros(segments) for name in aggregates}

    def add(self, units: pl.LazyFrame) -> None:
        if self._is_one_segment:
            table = collect(units.select(**self._aggregates)).with_row_index(ID)
        else:
            table = collect(units.group_by(ID).agg(**self._aggregates))
        with np.errstate(all="ignore"):
            for name, total in self.totals.items():
                total[table[ID].to_numpy()] += floats(table[name])
