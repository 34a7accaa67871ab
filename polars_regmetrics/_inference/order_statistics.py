"""The distribution-free confidence interval of a quantile, from order statistics."""

import polars as pl

from .._core.engines import collect
from .._core.lazy import Array, np, special
from .._core.reductions import Register
from .estimate import (
    NO_VALUE,
    NO_VARIATION,
    TOO_FEW_UNITS,
    UNEVEN_WEIGHTS,
    first_reason,
    mask_untestable,
)
from .estimator import MIN_ROWS, Estimator
from .gradient import to_floats
from .influence import ID
from .significance import Interval


def quantile_interval(estimator: Estimator, name: str) -> Interval:
    """Return each segment's distribution-free confidence interval for the quantile score `name`.

    The number of independent rows below the true quantile is binomial, so two order statistics
    bound it. Uneven weights count as fewer rows (Woodruff 1952). Where there is no interval, the
    bounds are NaN and the reason says why.
    """
    ((population, term, level),) = estimator.scores[name].state(Register()).quantiles
    value = to_floats(estimator.table[name])
    tail = estimator.confidence.tail
    counted = estimator.rows_where(pl.col(name).is_finite()).filter(population.is_counted)
    rows = collect(counted.select(ID, x=term, weight=population.weight()).sort(ID, "x", "weight"))
    share = pl.col("weight") / pl.sum("weight").over(ID)
    ids, x, shares, cumulative_shares = (
        column.to_numpy()
        for column in rows.select(ID, "x", share, reached=share.cum_sum().over(ID))
    )

    def sum_by_segment(values: Array | None) -> Array:
        """Return each segment's sum of a per-row array, or its number of rows for None."""
        return np.bincount(ids, values, len(value))

    count = sum_by_segment(None)
    squares = ((x <= value[ids]) - level) ** 2
    with np.errstate(all="ignore"):
        effective = np.fmin(
            1 / sum_by_segment(shares**2),
            sum_by_segment(squares) / count / sum_by_segment(shares**2 * squares),
        )
    # A segment without rows has an infinite count here, on which SciPy's search never ends.
    n = np.where(np.isfinite(effective), effective.round(), 1).clip(1)
    lower_rank = _binomial_quantile(n, level, tail)
    upper_rank = n + 1 - _binomial_quantile(n, 1 - level, tail)
    # The kth of n equally weighted rows spans the shares from (k - 1) / n to k / n.
    positions = (
        count.cumsum() - count + sum_by_segment(cumulative_shares < ((k - 0.5) / n)[ids])
        for k in (lower_rank, upper_rank)
    )
    lower, upper = (np.append(x, np.nan).take(p.astype(int), mode="clip") for p in positions)
    reason = first_reason(
        np.full(len(value), ""),
        (~np.isfinite(value), NO_VALUE),
        (count < MIN_ROWS, TOO_FEW_UNITS),
        (effective < 2, UNEVEN_WEIGHTS),
        ((lower_rank < 1) | (upper_rank > n), TOO_FEW_UNITS),
        (sum_by_segment(x != value[ids]) == 0, NO_VARIATION),
    )
    return Interval(mask_untestable(lower, reason), mask_untestable(upper, reason), reason)


def _binomial_quantile(n: Array, probability: float, tail: float) -> Array:
    """Return, for each `n`, the least k with P(Binomial(n, probability) ≤ k) above `tail`."""
    if probability in (0, 1):
        return n * probability
    count = np.floor(special.bdtrik(tail, n, probability)) + 1
    return np.where((1 - probability) ** n > tail, 0, count)
