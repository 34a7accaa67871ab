"""A t statistic that never falls when a value rises.

One huge value lowers the plain statistic, as it adds more to the standard error than to the mean.
So the values are capped, at whichever cap gives the largest statistic. A cap can only lower the
mean, so a large statistic still shows that the true mean is above 0.
"""

import polars as pl

from .._core.lazy import Array, np, special
from .._engine.results import collect
from .influence import ID

LARGEST = 1e100  # a first cap, which keeps squares finite
_VALUES_PER_SLICE = 100_000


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

    It holds the `keep` largest values of each segment that `is_tested`, and sums of the others.
    """

    def __init__(self, is_tested: Array, keep: int) -> None:
        self._is_tested = is_tested
        self._row_of = is_tested.cumsum() - 1  # in `_largest`, for a segment that is open
        # Each row is in rising order. A cap is above 0, so 0 fills a free place.
        self._largest = np.zeros((is_tested.sum(), keep))
        self._least_kept = np.where(is_tested, 0.0, np.inf)  # so that only open segments keep any
        self._sums, self._squares = np.zeros((2, len(is_tested)))

    def add(self, units: pl.LazyFrame) -> None:
        """Take in units with the columns `ID` and "x"."""
        for table in collect(units.select(ID, "x").drop_nulls()).iter_slices(_VALUES_PER_SLICE):
            ids = table[ID].to_numpy().astype(np.intp)
            x = np.fmin(table["x"].to_numpy(), LARGEST).clip(-LARGEST)  # NaN becomes the largest
            large = np.flatnonzero(x > self._least_kept[ids])
            if len(large):
                self._merge_into_largest(ids[large], x[large])
                x[large] = 0  # they are now kept, or in the sums already
            self._add_to_sums(ids, x)

    def statistic(self, count: Array, least_error: Array) -> Array:
        """The statistic of each segment of `count` units, or 0 if it is not open or not positive.

        `least_error` is added to the standard error, in squares.
        """
        n = count[self._is_tested]
        added_variance = least_error[self._is_tested] ** 2
        keep = self._largest.shape[1]
        sum_below = self._sums[self._is_tested]
        squares_below = self._squares[self._is_tested]
        best = np.zeros(len(n))
        for i in range(keep):  # the caps from the ith of the values kept up to the next
            value = self._largest[:, i]
            capped_count = keep - i - 1
            sum_below += value
            squares_below += value**2
            with np.errstate(all="ignore"):
                optimal_cap = np.where(
                    sum_below > 0,
                    (squares_below + added_variance * (n - 1) / n) / sum_below,
                    np.inf,
                )
                cap = optimal_cap.clip(value, self._largest[:, min(i + 1, keep - 1)])
                total = sum_below + capped_count * cap
                squares = squares_below + capped_count * cap**2
                variance = (squares - total**2 / n).clip(0) * n / (n - 1)
                best = np.fmax(best, total / np.sqrt(variance + added_variance))
        statistics = np.zeros(len(count))
        statistics[self._is_tested] = best
        return statistics

    def _merge_into_largest(self, ids: Array, x: Array) -> None:
        """Let values displace smaller ones that are kept. Those that lose go to the sums."""
        order = np.lexsort((-x, ids))
        ids, x = ids[order], x[order]
        segments, starts, counts = np.unique(ids, return_index=True, return_counts=True)
        rank = np.arange(len(ids)) - starts.repeat(counts)
        width = min(counts.max(), self._largest.shape[1])
        is_candidate = rank < width
        self._add_to_sums(ids[~is_candidate], x[~is_candidate])
        candidates = np.zeros((len(segments), width))
        segment_index = np.arange(len(segments)).repeat(counts)
        candidates[segment_index[is_candidate], rank[is_candidate]] = x[is_candidate]
        rows = self._row_of[segments]
        merged = np.sort(np.hstack([self._largest[rows], candidates]), axis=1)
        self._add_to_sums(segments.repeat(width), merged[:, :width].ravel())
        self._largest[rows] = merged[:, width:]
        self._least_kept[segments] = merged[:, width]

    def _add_to_sums(self, ids: Array, x: Array) -> None:
        np.add.at(self._sums, ids, x)
        np.add.at(self._squares, ids, x * x)
