"""A t statistic that never falls when a value rises.

One huge value lowers the plain statistic, as it adds more to the standard error than to the mean.
So the values are capped, at whichever cap gives the largest statistic. A cap can only lower the
mean, so a large statistic still shows that the true mean is above 0.
"""

import numpy as np
import polars as pl
from scipy import special

from .._engine.results import collect
from .estimate import Array
from .influence import ID

LARGEST = 1e100  # a first cap, which keeps squares finite
_AT_A_TIME = 100_000  # values


def values_to_keep(tail: float, inflation: float) -> int:
    """How many of a segment's largest values `CappedT` needs, for a test at this level.

    If the best cap is below the k largest values, the statistic that caps those is over √k. So it
    is enough that √k is beyond Student's quantile, with the variance multiplied by `inflation`.
    """
    count = 2
    while count < inflation * special.stdtrit(count - 1, tail) ** 2:
        count += 1 + count // 50
    return count


class CappedT:
    """For each `ID`, the largest t statistic of the sum of min(x, cap), from one pass over the x.

    It holds the `keep` largest values of each segment that `is_open`, and sums of the others.
    """

    def __init__(self, is_open: Array, keep: int) -> None:
        self._is_open = is_open
        self._row_of = np.where(is_open, is_open.cumsum() - 1, -1)
        self._largest = np.zeros((is_open.sum(), keep))  # a cap is above 0, so 0 fills a free place
        self._least_kept = np.zeros(is_open.sum())
        self._sums, self._squares = np.zeros((2, is_open.sum()))

    def add(self, units: pl.LazyFrame) -> None:
        """Take in units with the columns `ID` and "x"."""
        value = pl.col("x").fill_nan(LARGEST).clip(-LARGEST, LARGEST)
        for table in collect(units.select(ID, value).drop_nulls()).iter_slices(_AT_A_TIME):
            rows = self._row_of[table[ID].to_numpy()]
            self._add(rows[rows >= 0], table["x"].to_numpy()[rows >= 0])

    def _add(self, rows: Array, x: Array) -> None:
        is_large = x > self._least_kept[rows]
        self._add_to_sums(rows[~is_large], x[~is_large])
        large = pl.DataFrame({"row": rows[is_large], "x": x[is_large]})
        rank = pl.col("x").rank("ordinal", descending=True).over("row")
        ranked = large.with_columns(rank=rank.clip(upper_bound=self._largest.shape[1] + 1))
        for (place,), part in ranked.partition_by("rank", as_dict=True).items():
            take = self._add_to_sums if place > self._largest.shape[1] else self._keep
            take(part["row"].to_numpy(), part["x"].to_numpy())

    def statistic(self, count: Array, least_error: Array) -> Array:
        """The statistic of each segment of `count` units, or 0 if it is not open or not positive.

        `least_error` is added to the standard error, in squares.
        """
        n = count[self._is_open]
        floor = least_error[self._is_open] ** 2
        self._largest.sort(axis=1)
        keep = self._largest.shape[1]
        below, squares_below = self._sums.copy(), self._squares.copy()
        best = np.zeros(len(n))
        for i in range(keep):  # the caps from the ith of the values kept up to the next
            value, capped = self._largest[:, i], keep - i - 1
            below += value
            squares_below += value**2
            with np.errstate(all="ignore"):
                peak = np.where(below > 0, (squares_below + floor * (n - 1) / n) / below, np.inf)
                cap = peak.clip(value, self._largest[:, min(i + 1, keep - 1)])
                total, squares = below + capped * cap, squares_below + capped * cap**2
                variance = (squares - total**2 / n).clip(0) * n / (n - 1)
                best = np.fmax(best, total / np.sqrt(variance + floor))
        found = np.zeros(len(count))
        found[self._is_open] = best
        return found

    def _keep(self, rows: Array, x: Array) -> None:
        """Let one value in each of some segments displace the least that is kept there."""
        places = self._largest[rows].argmin(axis=1)
        least = self._largest[rows, places]
        self._add_to_sums(rows, np.minimum(x, least))
        self._largest[rows, places] = np.maximum(x, least)
        self._least_kept[rows] = self._largest[rows].min(axis=1)

    def _add_to_sums(self, rows: Array, x: Array) -> None:
        np.add.at(self._sums, rows, x)
        np.add.at(self._squares, rows, x * x)
