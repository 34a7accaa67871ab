"""Intervals and tests of single scores, each on the scale on which its estimate is most regular."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from .._core.lazy import Array, np
from .._core.monotonicity import is_not_negative
from .._engine.caveats import fragile_column, reason_column
from .estimate import NO_EVENTS, UNSTABLE_BOOTSTRAP, Estimate, first_reason, mask_untestable
from .estimator import MIN_ROWS, Estimator
from .gradient import to_floats
from .order_statistics import quantile_interval
from .significance import Interval, interval, share_interval

_FEW_UNITS = 7


class Scale(NamedTuple):
    quantity: pl.Expr
    back: Callable[[Array], Array]  # to the score's own scale
    slope: int = 1


def inference_scale(estimator: Estimator, name: str) -> Scale:
    score = estimator.scores[name]
    value = pl.col(name)
    loss = score.metric.row_loss
    mean = estimator.loss_column(name)
    if loss and loss.is_only_input and mean:
        least = 0 if is_not_negative(estimator.plan.reductions[mean].terms[0]) else -math.inf

        def back(means: Array) -> Array:
            return estimator.value(
                value, estimator.partials.with_columns(pl.Series(mean, means.clip(least)))
            )

        return Scale(estimator.loss(name), back, loss.slope)
    match score.metric.range if score.is_smooth else None:
        case (-1, 1):
            return Scale(value.clip(-1 + 1e-15, 1 - 1e-15).arctanh(), np.tanh)
        case (low, 1) if low == -math.inf:
            return Scale((1 - value).clip(1e-300).log(), lambda x: 1 - np.exp(x), -1)
        case (0, math.inf):
            return Scale(value.clip(1e-300).log(), np.exp)
    return Scale(value, lambda x: x)


def to_score_scale(
    estimator: Estimator, name: str, lower: Array, upper: Array
) -> tuple[Array, Array]:
    """Bounds on the scale of `inference_scale`, as bounds of the score."""
    scale = inference_scale(estimator, name)
    (least, most) = estimator.scores[name].metric.range
    with np.errstate(all="ignore"):
        low, high = (scale.back(end) for end in (lower, upper)[:: scale.slope])
    # A bound beyond the formula's domain is no bound on that side.
    known = ~np.isnan(lower)
    return np.where(known, np.fmax(low, least), np.nan), np.where(
        known, np.fmin(high, most), np.nan
    )


def intervals(estimator: Estimator, names: Sequence[str]) -> pl.DataFrame:
    """For each score `_lower`, `_upper`, any `reason_column` their lack, and if it
    `fragile_column`."""
    quantiles = [n for n in names if estimator.scores[n].metric.is_quantile]
    found = {n: quantile_interval(estimator, n) for n in quantiles if estimator.units_are_rows}
    fragile = dict.fromkeys(names, np.zeros(estimator.table.height, dtype=bool))
    quantities = {
        name: inference_scale(estimator, name).quantity for name in names if name not in found
    }
    for name, estimate in estimator.estimates(quantities).items():
        lower, upper, reason = _interval(estimator, name, estimator.require_min_rows(estimate))
        found[name] = Interval(*to_score_scale(estimator, name, lower, upper), reason)
        fragile[name] = _rests_on_few(estimator, name, estimate) & (reason == "")
    for name in quantiles:  # its rows were rounded
        slack = 1 + float(estimator.scores[name].metric.arguments.get("accuracy") or 0)
        found[name] = Interval(
            found[name].lower / slack, found[name].upper * slack, found[name].reason
        )
    return pl.DataFrame(
        to_series(*labelled)
        for name, parts in found.items()
        for labelled in zip(
            (f"{name}_lower", f"{name}_upper", reason_column(name), fragile_column(name)),
            (*parts, fragile[name]),
            strict=True,
        )
    )


def _interval(estimator: Estimator, name: str, estimate: Estimate) -> Interval:
    tail = estimator.confidence.tail
    metric = estimator.scores[name].metric
    is_own_scale = np.allclose(estimate.value, to_floats(estimator.table[name]), equal_nan=True)
    if metric.range == (0, 1) and metric.row_loss and is_own_scale:
        return share_interval(estimate, tail, of_rows=estimator.units_are_rows)
    lower, upper, reason = interval(estimate, tail)
    reason = first_reason(reason, (estimator.pool.is_eventless(estimate), NO_EVENTS))
    if name in estimator.percentiles:
        # The resamples of a handful of clusters cannot reach far enough, so those keep Student's t.
        many = estimate.effective_units + 0.5 >= MIN_ROWS
        lower, upper = np.where(many, estimator.percentiles[name], (lower, upper))
        reason = first_reason(
            reason, (~(np.isfinite(lower) & np.isfinite(upper)), UNSTABLE_BOOTSTRAP)
        )
    return Interval(mask_untestable(lower, reason), mask_untestable(upper, reason), reason)


def _rests_on_few(estimator: Estimator, name: str, estimate: Estimate) -> Array:
    """Whether a few units make most of a mean loss. The next sample may hold far larger ones."""
    metric = estimator.scores[name].metric
    if not (metric.row_loss and metric.row_loss.is_only_input and metric.range == (0, math.inf)):
        return np.zeros(len(estimate.value), dtype=bool)
    with np.errstate(all="ignore"):
        # (Σ loss)² / Σ loss²: as many equal losses would be as concentrated.
        carriers = 1 / (1 / estimate.units + (estimate.standard_error / estimate.value) ** 2)
    return np.asarray(carriers < np.fmin(_FEW_UNITS, estimate.effective_units / _FEW_UNITS))


def to_series(name: str, values: Array) -> pl.Series:
    """With null for NaN, and for an empty reason."""
    if values.dtype.kind in "OU":
        return pl.Series(name, values.tolist(), pl.String).replace("", None)
    return pl.Series(name, values, nan_to_null=True)
