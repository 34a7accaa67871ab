"""Each unit's influence on some quantities, and sums of those by segment.

A row's influence is its share of the weight, times the formula's slope along each reduction, times
the row's distance from that reduction. A cluster's comes in the same way from its partial results.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, TypeAlias, TypeVar

import polars as pl

from .._core.lazy import Array, np
from .._engine.layout import MODEL
from .._engine.partials import Partials
from .._engine.results import collect
from .gradient import to_floats

ID = ":id"  # the position of a segment and model in its table

Result = TypeVar("Result")
# A result that has been asked for. Calling it scans the rows for all that are asked for by then.
Pending: TypeAlias = Callable[[], Result]


class Linearization(NamedTuple):
    """A quantity as a linear function of some reductions, near the partial results `at`."""

    weight: str  # the reduction that holds the total weight of its rows
    gradient: Mapping[str, Array]
    at: pl.DataFrame


@dataclass(frozen=True)
class Influences:
    """Gives a row for each unit: its segment's `ID`, each `share`, and its influence on each
    quantity."""

    segments: Partials
    quantities: Mapping[str, Linearization]
    is_wanted: Array | bool = True  # for each segment; the units of the others may be left out

    @property
    def weights(self) -> list[str]:
        """The reductions that hold the quantities' total weights."""
        return sorted({quantity.weight for quantity in self.quantities.values()})

    def from_clusters(self, clusters: pl.LazyFrame) -> pl.LazyFrame:
        """From the partial results of clusters."""
        return self._influence_table(clusters, [*self.segments.keys, MODEL], are_clusters=True)

    def from_rows(self, rows: pl.LazyFrame, groups: Sequence[str], *kept: str) -> pl.LazyFrame:
        """From stacked rows, whose segments the `groups` tell apart."""
        return self._influence_table(rows, groups, *kept, are_clusters=False)

    def _influence_table(
        self, units: pl.LazyFrame, groups: Sequence[str], *kept: str, are_clusters: bool
    ) -> pl.LazyFrame:
        shares = {
            share_column(weight): self._share(weight, are_clusters) for weight in self.weights
        }
        columns = {name: self._influence(name, are_clusters) for name in self.quantities}
        per_segment = pl.DataFrame(self._total_weights | self._varying_constants).with_row_index(ID)
        if groups:
            per_segment = per_segment.hstack(self.segments.table.select(groups))
            wanted = per_segment.lazy().filter(pl.lit(self.is_wanted))
            units = units.join(wanted, groups, nulls_equal=True, maintain_order="left")
        else:
            units = units.with_columns(pl.lit(c.item(), c.dtype).alias(c.name) for c in per_segment)
        return units.with_columns(**shares).select(ID, *kept, *shares, **columns)

    def _share(self, weight: str, are_clusters: bool) -> pl.Expr:
        population = self.segments.plan.reductions[weight].population
        return (pl.col(weight) if are_clusters else population.weight()) / pl.col(f"{weight} total")

    def _influence(self, name: str, are_clusters: bool) -> pl.Expr:
        weight, slopes, _ = self.quantities[name]
        population = self.segments.plan.reductions[weight].population
        # Rows without weights all have the same share, which is then part of the slopes.
        has_equal_shares = not are_clusters and population.weights is None
        slope = "slope times share" if has_equal_shares else "slope"
        terms = [
            self._constant(f"{name} {slope} {column}") * self._deviation(name, column, are_clusters)
            for column in slopes
        ]
        total = reduce(operator.add, terms) if terms else pl.lit(0.0)
        if has_equal_shares:
            return pl.when(population.is_counted).then(total)
        if are_clusters:  # the means of a cluster without rows are no numbers
            return (
                pl.when(pl.col(weight) != 0)
                .then(pl.col(share_column(weight)) * total)
                .otherwise(0.0)
            )
        return pl.col(share_column(weight)) * total

    def _deviation(self, name: str, column: str, are_clusters: bool) -> pl.Expr:
        """How far a row's term, or a cluster's reduction, lies from where `name` is linear."""
        reduction = self.segments.plan.reductions[column]
        terms = [term.cast(pl.Float64) for term in reduction.terms]
        unit_value = pl.col(column) if are_clusters else terms[0]
        if reduction.means:
            a, b = (
                (pl.col(mean) if are_clusters else term) - self._constant(f"{name} at {mean}")
                for mean, term in zip(reduction.means, terms, strict=True)
            )
            unit_value = unit_value + a * b if are_clusters else a * b
        return unit_value - self._constant(f"{name} at {column}")

    def _constant(self, name: str) -> pl.Expr:
        """One of the `_constants`: as a literal if all segments share it, which saves a join."""
        return (
            pl.col(name)
            if name in self._varying_constants
            else pl.lit(float(self._constants[name][0]))
        )

    @cached_property
    def _varying_constants(self) -> dict[str, Array]:
        """The `_constants` that differ between segments, or have no value. They become columns."""
        return {
            name: values
            for name, values in self._constants.items()
            if not (len(values) and (values == values[0]).all())
        }

    @cached_property
    def _total_weights(self) -> dict[str, Array]:
        """Always columns, since Polars inverts a literal to divide by it, which may overflow."""
        return {
            f"{weight} total": to_floats(self.segments.table[weight]) for weight in self.weights
        }

    @cached_property
    def _constants(self) -> dict[str, Array]:
        """The quantities' slopes and centres in each segment."""
        reductions = self.segments.plan.reductions
        constants = {}
        for name, (weight, slopes, at) in self.quantities.items():
            total = self._total_weights[f"{weight} total"]
            for column, slope in slopes.items():
                constants[f"{name} slope {column}"] = slope
                with np.errstate(all="ignore"):
                    constants[f"{name} slope times share {column}"] = slope / total
                for centre in (column, *reductions[column].means):
                    constants[f"{name} at {centre}"] = to_floats(at[centre])
        return constants


def share_column(weight: str) -> str:
    return f":share {weight}"


def jackknifed(name: str, weight: str) -> pl.Expr:
    """The change that leaving the unit out would bring."""
    return pl.col(name) / (1 - pl.col(share_column(weight)))


class RunningSums:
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
                total[table[ID].to_numpy()] += to_floats(table[name])
