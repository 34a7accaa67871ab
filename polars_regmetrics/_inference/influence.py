"""Each unit's influence on some quantities, and sums of those by segment.

A row's influence is its share of the weight, times the formula's slope along each reduction, times
the row's distance from that reduction. A cluster's comes in the same way from its partial results.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from .._core.population import count_of
from .._engine import batches
from .._engine.plan import Plan
from .._engine.results import collect
from .estimate import Array
from .slopes import floats
from .units import Units

ID = ":id"  # the position of a segment and model in its table
_BLOCK = ":block"


class Linear(NamedTuple):
    """A quantity as a linear function of some reductions, near the partial results `at`."""

    weight: str  # the reduction that holds the total weight of its rows
    slopes: Mapping[str, Array]
    at: pl.DataFrame


@dataclass(frozen=True)
class Influences:
    """In batches, a row for each unit: its segment's `ID`, each `share`, and its influence on
    each quantity."""

    units: Units
    quantities: Mapping[str, Linear]

    def __iter__(self) -> Iterator[pl.LazyFrame]:
        request, clusters = self.units.request, self.units.clusters
        if clusters is not None:
            return self._of(part.lazy() for part in clusters.iter_slices(batches.BATCH_ROWS))
        size = batches.BATCH_ROWS // request.models_per_row + 1
        parts = (part for batch in self.units.rows for part in batch.iter_slices(size))
        stacked = (request.on(part.lazy()).stacked() for part in parts)
        if not request.roles.cluster:
            return self._of(stacked)
        count, block = self.units.blocks
        labelled = (rows.with_columns(block.alias(_BLOCK)) for rows in stacked)
        return self._pooled(self._of(labelled, _BLOCK), count)

    @property
    def _weights(self) -> list[str]:
        return sorted({quantity.weight for quantity in self.quantities.values()})

    def _of(self, parts: Iterable[pl.LazyFrame], *kept: str) -> Iterator[pl.LazyFrame]:
        units, plan, is_reduced = self.units, self.units.plan, self.units.clusters is not None
        groups = units.request.groups(units.keys)
        known = units.partials.select(*groups, **{f"{w} total": w for w in self._weights})
        known = known.with_row_index(ID).with_columns(self._constants())
        shares = {
            share(w): (pl.col(w) if is_reduced else plan.reductions[w].population.weight())
            / pl.col(f"{w} total")
            for w in self._weights
        }
        columns = {}
        for name, (weight, slopes, _) in self.quantities.items():
            terms = (
                pl.col(f"{name} slope {c}") * _distance(plan, name, c, is_reduced) for c in slopes
            )
            columns[name] = pl.col(share(weight)) * sum(terms, pl.lit(0.0))
            if is_reduced:  # the means of a cluster without rows are no numbers
                columns[name] = pl.when(pl.col(weight) != 0).then(columns[name]).otherwise(0.0)
        for part in parts:
            if groups:
                part = part.join(known.lazy(), groups, nulls_equal=True, maintain_order="left")
            else:
                part = part.with_columns(pl.lit(c.item(), c.dtype).alias(c.name) for c in known)
            yield part.with_columns(**shares).select(ID, *kept, *shares, **columns)

    def _constants(self) -> Iterator[pl.Series]:
        reductions = self.units.plan.reductions
        for name, (_, slopes, at) in self.quantities.items():
            centres = {*slopes, *(mean for column in slopes for mean in reductions[column].means)}
            yield from (pl.Series(f"{name} slope {c}", slope) for c, slope in slopes.items())
            yield from (at[column].alias(f"{name} at {column}") for column in centres)

    def _pooled(self, rows: Iterable[pl.LazyFrame], blocks: int) -> Iterator[pl.LazyFrame]:
        """The sums of the rows' influences in each block of each segment."""
        names = [*map(share, self._weights), *self.quantities]
        sums = np.zeros((len(names), self.units.partials.height * blocks))
        place = pl.col(ID).cast(pl.Int64) * blocks + pl.col(_BLOCK).cast(pl.Int64)
        for part in rows:
            places, *columns = collect(part.select(place, pl.col(names).fill_null(0.0)))
            with np.errstate(all="ignore"):
                for total, column in zip(sums, columns, strict=True):
                    np.add.at(total, places.to_numpy(), column.to_numpy())
        table = pl.DataFrame(dict(zip(names, sums, strict=True))).with_row_index(ID)
        for batch in table.iter_slices(batches.BATCH_ROWS):
            is_filled = pl.any_horizontal(pl.col(map(share, self._weights)) != 0)
            yield batch.lazy().filter(is_filled).with_columns(pl.col(ID) // blocks)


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


def summed(
    units: Iterable[pl.LazyFrame], segments: int, sums: Mapping[str, pl.Expr]
) -> dict[str, Array]:
    """Each of the `sums` for each `ID`."""
    totals = {name: np.zeros(segments) for name in sums}
    for part in units:
        table = collect(part.select(**sums) if segments == 1 else part.group_by(ID).agg(**sums))
        ids = [0] if segments == 1 else table[ID].to_numpy()
        with np.errstate(all="ignore"):
            for name, total in totals.items():
                total[ids] += floats(table[name])
    return totals
