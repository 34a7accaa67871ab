"""The inverse of a metric's formula: from a score back to the mean loss that gives it."""

import numpy as np
import polars as pl

from .._core.monotony import is_not_negative
from .._engine.pairing import VALUE
from .._inference.capped import LARGEST
from .._inference.estimate import Array
from .._inference.estimator import Estimator
from .._inference.slopes import floats


def loss_at(estimator: Estimator, target: Array, sign: int) -> Array:
    """Find the mean loss at which each segment's `VALUE` would equal `target`.

    It bisects the bits of a float. Where several losses give that score, a `sign` of 1 picks the
    largest and -1 the smallest.
    """
    loss = str(estimator.loss_column(VALUE))
    state = estimator.plan.states[VALUE]
    slope = estimator.scores[VALUE].metric.row_loss.slope  # type: ignore[union-attr]
    others = estimator.partials.select(list(state.reductions))

    def number(bits: Array) -> Array:
        return np.asarray(np.sign(bits) * abs(bits).view(np.float64))

    high = np.full(len(target), LARGEST).view(np.int64)
    low = 0 * high if is_not_negative(state.reductions[loss].terms[0]) else -high
    for _ in range(64):
        middle = low // 2 + high // 2
        score = others.with_columns(pl.Series(loss, number(middle))).select(state.value)
        with np.errstate(all="ignore"):
            rise = slope * (floats(score.to_series()) - target)
        is_high = rise > 0 if sign > 0 else rise >= 0
        low, high = np.where(is_high, low, middle), np.where(is_high, middle, high)
    return number(low if sign > 0 else high)
