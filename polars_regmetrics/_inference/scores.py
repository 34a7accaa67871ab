"""Intervals and tests of single scores, each on the scale on which its estimate is most regular."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from .._core.monotony import is_not_negative
from .._core.warning import counted, warn
from .estimates import MIN_ROWS, Estimates
from .slopes import floats
from .spread import UNSTABLE, Array, Interval, Spread, because, blank, interval, share_interval


class Scale(NamedTuple):
    quantity: pl.Expr
    back: Callable[[Array], Array]  # to the score's own scale
    slope: int = 1


def scale_of(estimates: Estimates, name: str) -> Scale:
    score, value = estimates.scores[name], pl.col(name)
    loss, mean = score.metric.row_loss, estimates.loss_column(name)
    if loss and loss.alone and mean:
        least = 0 if is_not_negative(estimates.plan.reductions[mean].terms[0]) else -math.inf

        def back(means: Array) -> Array:
            return estimates.value(
                value, estimates.partials.with_columns(pl.Series(mean, means.clip(least)))
            )

        return Scale(estimates.loss(name), back, loss.slope)
    match score.metric.range if score.merges else None:
        case (-1, 1):
            return Scale(value.clip(-1 + 1e-15, 1 - 1e-15).arctanh(), np.tanh)
        case (low, 1) if low == -math.inf:
            return Scale((1 - value).clip(1e-300).log(), lambda x: 1 - np.exp(x), -1)
        case (0, math.inf):
            return Scale(value.clip(1e-300).log(), np.exp)
    return Scale(value, lambda x: x)


def on_own_scale(
    estimates: Estimates, name: str, lower: Array, upper: Array
) -> tuple[Array, Array]:
    """Bounds on the scale of `scale_of`, as bounds of the score."""
    scale, (least, most) = scale_of(estimates, name), estimates.scores[name].metric.range
    with np.errstate(all="ignore"):
        low, high = (scale.back(end) for end in (lower, upper)[:: scale.slope])
    # A bound beyond the formula's domain is no bound on that side.
    known = ~np.isnan(lower)
    return np.where(known, np.fmax(low, least), np.nan), np.where(
        known, np.fmin(high, most), np.nan
    )


def intervals(estimates: Estimates, names: Sequence[str]) -> dict[str, Interval]:
    quantities = {name: scale_of(estimates, name).quantity for name in names}
    found = {}
    for name, spread in estimates.spreads(quantities, for_tests=False).items():
        lower, upper, reason = _interval(estimates, name, estimates.needing_rows(spread))
        found[name] = Interval(*on_own_scale(estimates, name, lower, upper), reason)
    return found


def _interval(estimates: Estimates, name: str, spread: Spread) -> Interval:
    tail, metric = estimates.confidence.tail, estimates.scores[name].metric
    if (
        metric.range == (0, 1)
        and np.allclose(spread.estimate, floats(estimates.table[name]), equal_nan=True)
        and metric.row_loss
    ):
        return share_interval(spread, tail, of_rows=estimates.draws_are_rows)
    lower, upper, reason = interval(spread, tail)
    if name in estimates.percentiles:
        # The resamples of a handful of clusters cannot reach far enough, so those keep Student's t.
        many = spread.freedom + 1.5 >= MIN_ROWS
        lower, upper = np.where(many, estimates.percentiles[name], (lower, upper))
        reason = because(reason, (~np.isfinite(lower + upper), UNSTABLE))
    return Interval(blank(lower, reason), blank(upper, reason), reason)


def column(name: str, values: Array) -> pl.Series:
    """With null for NaN, and for an empty reason."""
    if values.dtype.kind in "OU":
        return pl.Series(name, values.tolist(), pl.String).replace("", None)
    return pl.Series(name, values, nan_to_null=True)


def unjudged(reasons: pl.Series, noun: str) -> str:
    """Words for the results that have a reason not to be judged, if any do."""
    found = (
        reasons.drop_nulls()
        .rename("reason")
        .value_counts()
        .sort("count", "reason", descending=True)
    )
    if found.is_empty():
        return ""
    causes = "; ".join(f"{count:,} because {reason}" for reason, count in found.rows())
    return (
        f"{found['count'].sum():,} of {counted(len(reasons), noun)} could not be judged: {causes}."
    )


def warn_of(*remarks: str) -> None:
    if any(remarks):
        warn(" ".join(filter(None, remarks)))
