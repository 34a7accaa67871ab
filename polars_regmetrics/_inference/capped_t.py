"""A one-sided t test of a mean, on values capped from above so that outliers cannot weaken it.

The values: the gate (`_gate/threshold_tests.py`) gives one number x for each row or cluster of a
segment. It is the unit's loss less the loss that the threshold allows it, times the unit's share of
the weight. Against a baseline, that difference is the model's loss less a multiple of the
baseline's. To test that a model is good enough rather than too bad, the gate reverses the sign. So
the sum of x is how far the mean loss lies on the tested side of the threshold.

The hypothesis: the null is that the true mean of x is at most 0, and a large statistic shows that
it is above 0. The gate takes the p-value from Student's t distribution.

Why cap: one huge x adds more to the standard error than to the mean, so it lowers the plain t
statistic, and a model could escape failure by making a still larger error. So each x becomes min(x,
cap), as in one-sided winsorizing, at whichever cap gives the largest statistic. That statistic
never falls when a value rises. A cap can only lower the mean, so a large statistic still shows that
the true mean is above 0.
"""

import polars as pl

from .._core.engines import collect
from .._core.lazy import Array, np, special
from .influence import ID

MAX_VALUE = 1e100  # a first cap, which keeps squares finite
_VALUES_PER_SLICE = 100_000


def values_to_keep(tail: float, inflation: float) -> int:
    """Return how many of each segment's largest values `CappedT` must keep for a test at `tail`.

    If the best cap is below the k largest values, the statistic that caps those is over √k. So it
    is enough that √k is beyond Student's one-sided critical value, with the variance multiplied by
    `inflation`.
    """
    count = 2
    while count < inflation * special.stdtrit(count - 1, tail) ** 2:
        count += 1 + count // 50
    return count


class CappedT:
    """An accumulator that finds each segment's largest t statistic of min(x, cap), over all caps.

    It takes one pass over the values x. It holds the `keep` largest values of each segment that
    `is_tested`, and only the sum and the sum of squares of the others.
    """

    def __init__(self, is_tested: Array, keep: int) -> None:
        self._is_tested = is_tested
        self._row_of = is_tested.cumsum() - 1  # a tested segment's row in `_largest`
        # Axes (tested segment, value), ascending. A cap is above 0, so 0 fills a free place.
        self._largest = np.zeros((is_tested.sum(), keep))
        self._least_kept = np.where(is_tested, 0.0, np.inf)  # untested segments keep none
        self._sums, self._squares = np.zeros((2, len(is_tested)))

    def add(self, units: pl.LazyFrame) -> None:
        """Add a batch of units, with the columns `ID` (the segment) and "x", to the running state.

        Nulls are skipped, and NaN counts as the largest possible value.
        """
        for table in collect(units.select(ID, "x").drop_nulls()).iter_slices(_VALUES_PER_SLICE):
            ids = table[ID].to_numpy().astype(np.intp)
            # `fmin` makes NaN the largest value.
            x = np.fmin(table["x"].to_numpy(), MAX_VALUE).clip(-MAX_VALUE)
            large = np.flatnonzero(x > self._least_kept[ids])
            if len(large):
                self._merge_into_largest(ids[large], x[large])
                x[large] = 0  # they are now kept, or in the sums already
            self._add_to_sums(ids, x)

    def statistic(self, count: Array, least_error: Array) -> Array:
        """Return each segment's one-sided t statistic for a mean above 0, at the best cap.

        It is 0 where the segment is not tested, or no cap gives a positive statistic. `count` is
        each segment's number of units. The square of `least_error` is added to the variance of the
        sum.
        """
        n = count[self._is_tested]
        added_variance = least_error[self._is_tested] ** 2
        keep = self._largest.shape[1]
        sum_below = self._sums[self._is_tested]
        squares_below = self._squares[self._is_tested]
        best = np.zeros(len(n))
        for i in range(keep):  # find the best cap between the ith kept value and the next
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
        """Update the largest values kept for the segments `ids` with the new values `x`, in place.

        Every value that is not among the largest, old or new, is added to the sums instead.
        """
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
        """Add each value and its square to the running sums of its segment in `ids`, in place."""
        np.add.at(self._sums, ids, x)
        np.add.at(self._squares, ids, x * x)
