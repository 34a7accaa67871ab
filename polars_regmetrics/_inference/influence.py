"""The empirical influence function: how much each unit moves a quantity, to first order.

A unit is a row or a cluster. A row's influence is its share of the segment's weight, times the sum
over reductions (means and covariances) of the quantity's slope times the row's deviation from that
reduction. A cluster's comes in the same way from its partial results. The spread of the influences
gives the delta-method standard error.

The slopes are known only after the first scan, so the influences of single rows take a second scan.
To let many results share it, they are returned as a `Pending`: a function without arguments that
gives the result. Making a `Pending` registers its work. The second scan runs when the first one is
called, and does the work of all that are registered by then, so calling those later scans nothing.
Clusters whose partial results are in the sample need no second scan.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, TypeAlias, TypeVar

import polars as pl

from .._core.engines import collect
from .._core.lazy import Array, np
from .._partials.partials import Partials
from .._results.layout import MODEL
from .gradient import to_floats

ID = ":id"  # the row number of a segment and model in `Estimator.table`

Result = TypeVar("Result")
# A function that gives a result when it is called, after running the second scan if that is due.
Pending: TypeAlias = Callable[[], Result]


class Linearization(NamedTuple):
    """A quantity's first-order Taylor expansion in its reductions, for the delta method.

    `gradient` maps each reduction's column to the slope in each segment. `at` holds the partial
    results around which it is expanded, with a row for each segment.
    """

    weight: str  # the reduction that holds the total weight of its rows
    gradient: Mapping[str, Array]
    at: pl.DataFrame


@dataclass(frozen=True)
class Influences:
    """A builder of tables of the units' influences on some linearized quantities.

    Each table has a row for each unit, with its segment's `ID`, its share of the segment's weight
    (a `share_column` for each of `weights`), and its influence on each quantity, in a column of the
    quantity's name.
    """

    segments: Partials
    quantities: Mapping[str, Linearization]
    is_wanted: Array | bool = True  # for each segment; the units of the others may be left out

    @property
    def weights(self) -> list[str]:
        """The names of the columns that hold the quantities' total weights, sorted and distinct."""
        return sorted({quantity.weight for quantity in self.quantities.values()})

    def from_clusters(self, clusters: pl.LazyFrame) -> pl.LazyFrame:
        """Return a row for each cluster: its `ID`, weight shares and influence on each quantity.

        `clusters` holds partial results by segment, model and cluster.
        """
        return self._influence_table(clusters, [*self.segments.keys, MODEL], are_clusters=True)

    def from_rows(self, rows: pl.LazyFrame, groups: Sequence[str], *kept: str) -> pl.LazyFrame:
        """Return a row for each data row: its `ID`, weight shares and influence on each quantity.

        `rows` has each case once for each model. `groups` are the columns that identify a row's
        segment and model, and the `kept` columns are passed through.
        """
        return self._influence_table(rows, groups, *kept, are_clusters=False)

    def _influence_table(
        self, units: pl.LazyFrame, groups: Sequence[str], *kept: str, are_clusters: bool
    ) -> pl.LazyFrame:
        """Return a row for each unit: `ID`, the `kept` columns, weight shares and influences.

        There is one influence column for each quantity. Units are matched to their segments on
        `groups`, and those of segments that are not wanted may be dropped.
        """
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
        """Return an expression for each unit's weight divided by its segment's total weight."""
        population = self.segments.plan.reductions[weight].population
        return (pl.col(weight) if are_clusters else population.weight()) / pl.col(f"{weight} total")

    def _influence(self, name: str, are_clusters: bool) -> pl.Expr:
        """Return an expression for each unit's influence on the quantity `name`.

        That is the unit's share of the weight, times the sum of slope × deviation over the
        reductions.
        """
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
        if are_clusters:  # a cluster without rows has undefined means, and no influence
            return (
                pl.when(pl.col(weight) != 0)
                .then(pl.col(share_column(weight)) * total)
                .otherwise(0.0)
            )
        return pl.col(share_column(weight)) * total

    def _deviation(self, name: str, column: str, are_clusters: bool) -> pl.Expr:
        """Return an expression for each unit's value of the reduction `column`, less its centre.

        The centre is the value around which the quantity `name` was linearized. For a covariance, a
        row's value is the product of its two deviations from the means.
        """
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
        """Return an expression for one of `_constants`: a column if it varies, else a literal.

        A literal, which all segments share, saves a join.
        """
        return (
            pl.col(name)
            if name in self._varying_constants
            else pl.lit(float(self._constants[name][0]))
        )

    @cached_property
    def _varying_constants(self) -> dict[str, Array]:
        """The slopes and centres that differ between segments or are NaN, and so need columns."""
        return {
            name: values
            for name, values in self._constants.items()
            if not (len(values) and (values == values[0]).all())
        }

    @cached_property
    def _total_weights(self) -> dict[str, Array]:
        """Each segment's total weight, under the key "<weight> total" for each of `weights`.

        These are always columns, since Polars inverts a literal to divide by it, which may
        overflow.
        """
        return {
            f"{weight} total": to_floats(self.segments.table[weight]) for weight in self.weights
        }

    @cached_property
    def _constants(self) -> dict[str, Array]:
        """The linearizations' slopes and centres, by name, as arrays with one element per segment.

        The keys are "<quantity> slope <reduction>", "<quantity> slope times share <reduction>" (the
        slope over the total weight) and "<quantity> at <reduction>" (the centre).
        """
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
    """Return the name of the column with each unit's share of its segment's total `weight`."""
    return f":share {weight}"


def jackknifed(name: str, weight: str) -> pl.Expr:
    """Return an expression for each unit's jackknife influence: influence / (1 - weight share).

    To first order, that is the estimate less the estimate without the unit.
    """
    return pl.col(name) / (1 - pl.col(share_column(weight)))


class RunningSums:
    """An accumulator of sums over units. `totals` has an array by `ID` for each aggregate."""

    def __init__(self, segments: int, aggregates: Mapping[str, pl.Expr]) -> None:
        self._is_one_segment = segments == 1
        self._aggregates = aggregates
        self.totals = {name: np.zeros(segments) for name in aggregates}

    def add(self, units: pl.LazyFrame) -> None:
        """Aggregate a batch of units by segment, and add the results to `totals` in place."""
        if self._is_one_segment:
            table = collect(units.select(**self._aggregates)).with_row_index(ID)
        else:
            table = collect(units.group_by(ID).agg(**self._aggregates))
        with np.errstate(all="ignore"):
            for name, total in self.totals.items():
                total[table[ID].to_numpy()] += to_floats(table[name])
