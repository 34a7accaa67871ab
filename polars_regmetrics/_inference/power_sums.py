"""Sums of the powers of the units' influences, which give a standard error, skew and kurtosis."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from .._core.lazy import Array, np
from .._core.population import count_of
from .._partials.partials import Partials
from .gradient import to_floats
from .independent_units import Units
from .influence import Influences, Linearization, Pending, jackknifed, share_column


class PowerSums(NamedTuple):
    """Sums over each segment's units, from which a standard error, skew and kurtosis follow.

    Each array has an element for each segment.
    """

    powers: list[Array]  # of the influence, its square, its cube and its fourth power
    units: Array  # the number of units with a positive weight
    squared_shares: Array  # of the weight; the reciprocal is Kish's effective sample size


def pending_power_sums(
    units: Units,
    segments: Partials,
    quantities: Mapping[str, Linearization],
    *,
    highest: int = 4,
) -> Pending[dict[str, PowerSums]]:
    """Return a function that gives the `PowerSums` of each quantity's influences, by name.

    The sums of powers above `highest` are NaN. An influence is the change that leaving its unit
    out would bring. Calling the function runs the second scan if it is still due.
    """
    aggregates: dict[str, pl.Expr] = {}
    for name, (weight, _, _) in quantities.items():
        x = pl.col(name) if units.have_equal_shares else jackknifed(name, weight)
        powers = (x, x * x, x * x * x, (x * x) * (x * x))  # quicker than `pow`
        aggregates |= {f"{name} {i}": power.sum() for i, power in enumerate(powers[:highest], 1)}
        if not units.have_equal_shares:
            share = pl.col(share_column(weight))
            aggregates[f"{weight} units"] = count_of(share > 0)
            aggregates[f"{weight} shares"] = (share * share).sum()
    influences = Influences(segments, quantities)
    # With nothing to sum, do not subscribe: that would cost a scan.
    pending_sums = units.pending_sums(influences, aggregates) if aggregates else lambda: {}

    def power_sums_of(name: str, weight: str) -> PowerSums:
        """Return one quantity's `PowerSums`. Unweighted rows get their jackknife factor here."""
        sums = pending_sums()
        unknown = np.full(segments.table.height, np.nan)
        powers = [sums.get(f"{name} {i}", unknown) for i in range(1, 5)]
        if not units.have_equal_shares:
            return PowerSums(powers, sums[f"{weight} units"], sums[f"{weight} shares"])
        rows = np.nan_to_num(to_floats(segments.table[weight]))
        with np.errstate(all="ignore"):
            factor = rows / (rows - 1)
            powers = [power * factor**i for i, power in enumerate(powers, 1)]
            return PowerSums(powers, rows, np.where(rows > 0, 1 / rows, 0.0))

    return lambda: {name: power_sums_of(name, linear.weight) for name, linear in quantities.items()}
