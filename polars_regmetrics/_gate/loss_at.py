"""The inverse of a metric's formula: from a score back to the mean loss that gives it."""

import struct
from collections.abc import Callable

import polars as pl

from .._core.lazy import Array, np
from .._core.monotonicity import is_not_negative
from .._inference.capped_t import MAX_VALUE
from .._inference.estimator import Estimator
from .._inference.gradient import to_floats
from .._requests.pairing import VALUE

_TRIALS_PER_QUERY = 8192  # a query on so few rows takes little longer than one on a single row
# The bits of positive floats, read as integers, are in the same order as the floats.
_POSITIVE_FLOATS = int.from_bytes(struct.pack(">d", MAX_VALUE))


def loss_at(estimator: Estimator, target: Array, sign: int) -> Array:
    """Find the mean loss at which each segment's `VALUE` would equal `target`.

    It searches the floats in order, so it is exact for any formula that only rises or only falls.
    Where several losses give that score, a `sign` of 1 picks the largest and -1 the smallest.
    """
    loss = str(estimator.loss_column(VALUE))
    state = estimator.plan.states[VALUE]
    own = estimator.partials.with_columns(pl.Series(loss, target))
    if np.array_equal(estimator.value(pl.col(VALUE), own), target, equal_nan=True):
        return target.clip(-MAX_VALUE, MAX_VALUE)  # most metrics are simply their mean loss
    slope = estimator.scores[VALUE].metric.row_loss.slope  # type: ignore[union-attr]
    # The candidates are numbered from the least, which is 0 or -MAX_VALUE.
    position_of_zero = 0 if is_not_negative(state.reductions[loss].terms[0]) else _POSITIVE_FLOATS
    trials = max(1, _TRIALS_PER_QUERY // max(1, len(target)))
    table = estimator.partials.select(list(state.reductions))[np.arange(len(target)).repeat(trials)]

    def nth_float(positions: Array) -> Array:
        """Return the candidate loss at each position."""
        bits = (positions - np.uint64(position_of_zero)).view(np.int64)  # wraps to below 0
        return np.asarray(np.copysign(abs(bits).view(np.float64), bits))

    def is_past_target(positions: Array) -> Array:
        """Flag the candidates that are too large a loss for their segment's target."""
        losses = pl.Series(loss, nth_float(positions).ravel())
        scores = to_floats(table.with_columns(losses).select(state.value).to_series())
        with np.errstate(all="ignore"):
            rise = slope * (scores.reshape(positions.shape) - target[:, None])
        return np.asarray(rise > 0 if sign > 0 else rise >= 0)

    candidates = position_of_zero + _POSITIVE_FLOATS
    first_past = _first_true(is_past_target, candidates, len(target), trials)
    last_within = first_past.clip(1) - 1  # or the least candidate, if all are past
    return nth_float(last_within if sign > 0 else first_past)


def _first_true(holds: Callable[[Array], Array], size: int, searches: int, trials: int) -> Array:
    """Return for each search the first position at which `holds` is true, or `size` if none.

    It works like a bisection, but `holds` gets `trials` positions at a time, in a row per search.
    """
    start = np.zeros(searches, np.uint64)
    step = size + 1
    while step > 1:
        step = -(-step // (trials + 1))
        positions = start[:, None] + step * np.arange(1, trials + 1, dtype=np.uint64) - 1
        is_true = (positions >= size) | holds(positions.clip(max=size))
        start += step * np.logical_and.accumulate(~is_true, axis=1).sum(axis=1, dtype=np.uint64)
    return start
