"""Confidence intervals of single scores, each computed on a scale where it is nearer normal."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from .._core.lazy import Array, np
from .._core.monotonicity import is_not_negative
from .._results.caveats import few_units_dominate_column, reason_column
from .estimate import NO_EVENTS, UNSTABLE_BOOTSTRAP, Estimate, first_reason, mask_untestable
from .estimator import MIN_ROWS, Estimator
from .gradient import to_floats
from .order_statistics import quantile_interval
from .significance import Interval, interval, share_interval

_FEW_UNITS = 7


class Scale(NamedTuple):
    """A monotonic transformation of a score, on which its intervals and tests are computed."""

    quantity: pl.Expr  # the transformed score, as an expression on `Estimator.table`
    inverse: Callable[[Array], Array]  # back to the score's own scale
    slope: int = 1  # -1 if the score falls as the quantity rises


def inference_scale(estimator: Estimator, name: str) -> Scale:
    """Return the transformation of the score `name` on which to compute its intervals and tests.

    It is the mean loss if the score depends on nothing else, such as MSE for RMSE. Otherwise a
    smooth score gets Fisher's z if its range is [-1, 1], log(1 - score) if that is (-∞, 1], and the
    logarithm if it is [0, ∞). Any other score is left as it is.
    """
    score = estimator.scores[name]
    value = pl.col(name)
    loss = score.metric.row_loss
    loss_column = estimator.loss_column(name)
    if loss and loss.is_only_input and loss_column:
        least_loss = (
            0 if is_not_negative(estimator.plan.reductions[loss_column].terms[0]) else -math.inf
        )

        def score_at_mean_loss(means: Array) -> Array:
            """Return the score that each segment would have if its mean loss were `means`."""
            return estimator.value(
                value,
                estimator.partials.with_columns(pl.Series(loss_column, means.clip(least_loss))),
            )

        return Scale(estimator.loss(name), score_at_mean_loss, loss.slope)
    match score.metric.range if score.is_smooth else None:
        case (-1, 1):
            return Scale(value.clip(-1 + 1e-15, 1 - 1e-15).arctanh(), np.tanh)
        case (low, 1) if low == -math.inf:
            return Scale((1 - value).clip(1e-300).log(), lambda x: 1 - np.exp(x), slope=-1)
        case (0, math.inf):
            return Scale(value.clip(1e-300).log(), np.exp)
    return Scale(value, lambda x: x)


def to_score_scale(
    estimator: Estimator, name: str, lower: Array, upper: Array
) -> tuple[Array, Array]:
    """Return the score's lower and upper bounds, given bounds on the scale of `inference_scale`.

    The lower is raised to the metric's least value, and the upper cut to its greatest. Both are NaN
    where `lower` is.
    """
    scale = inference_scale(estimator, name)
    least, most = estimator.scores[name].metric.range
    ends = (lower, upper) if scale.slope > 0 else (upper, lower)
    with np.errstate(all="ignore"):
        low, high = (scale.inverse(end) for end in ends)
    # A bound beyond the formula's domain is no bound on that side.
    has_bounds = ~np.isnan(lower)
    low = np.where(has_bounds, np.fmax(low, least), np.nan)
    high = np.where(has_bounds, np.fmin(high, most), np.nan)
    return low, high


def intervals(estimator: Estimator, names: Sequence[str]) -> pl.DataFrame:
    """Return a table of the named scores' confidence intervals, row for row with `estimator.table`.

    It has no keys or values, only four columns for each score: `<name>_lower`, `<name>_upper`, the
    `reason_column` (why the bounds are null, or else null), and the `few_units_dominate_column`
    (whether a few units make most of the score, so that the interval is likely too short).
    """
    quantiles = [n for n in names if estimator.scores[n].metric.is_quantile]
    bounds = {n: quantile_interval(estimator, n) for n in quantiles if estimator.units_are_rows}
    fragile = dict.fromkeys(names, np.zeros(estimator.table.height, dtype=bool))
    quantities = {
        name: inference_scale(estimator, name).quantity for name in names if name not in bounds
    }
    for name, estimate in estimator.estimates(quantities).items():
        lower, upper, reason = _interval_on_inference_scale(
            estimator, name, estimator.require_min_rows(estimate)
        )
        bounds[name] = Interval(*to_score_scale(estimator, name, lower, upper), reason)
        fragile[name] = _rests_on_few_units(estimator, name, estimate) & (reason == "")
    for name in quantiles:  # with `accuracy`, the errors were rounded into buckets
        widening = 1 + float(estimator.scores[name].metric.arguments.get("accuracy") or 0)
        bounds[name] = Interval(
            bounds[name].lower / widening, bounds[name].upper * widening, bounds[name].reason
        )
    return pl.DataFrame(
        to_series(*labelled)
        for name, parts in bounds.items()
        for labelled in zip(
            (
                f"{name}_lower",
                f"{name}_upper",
                reason_column(name),
                few_units_dominate_column(name),
            ),
            (*parts, fragile[name]),
            strict=True,
        )
    )


def _interval_on_inference_scale(estimator: Estimator, name: str, estimate: Estimate) -> Interval:
    """Return each segment's confidence interval for a score, still on its `inference_scale`.

    A proportion gets the Clopper-Pearson interval, a bootstrapped score with enough rows or
    clusters the percentile interval, and any other the skew-corrected t interval. Where there is no
    interval, the bounds are NaN and `reason` says why.
    """
    tail = estimator.confidence.tail
    metric = estimator.scores[name].metric
    is_own_scale = np.allclose(estimate.value, to_floats(estimator.table[name]), equal_nan=True)
    if metric.range == (0, 1) and metric.row_loss and is_own_scale:
        return share_interval(estimate, tail, of_rows=estimator.units_are_rows)
    lower, upper, reason = interval(estimate, tail)
    reason = first_reason(reason, (estimator.pool.is_eventless(estimate), NO_EVENTS))
    if name in estimator.percentiles:
        # With only a few clusters the percentiles are too narrow, so those keep Student's t.
        has_enough_units = estimate.effective_units + 0.5 >= MIN_ROWS
        lower, upper = np.where(has_enough_units, estimator.percentiles[name], (lower, upper))
        reason = first_reason(
            reason, (~(np.isfinite(lower) & np.isfinite(upper)), UNSTABLE_BOOTSTRAP)
        )
    return Interval(mask_untestable(lower, reason), mask_untestable(upper, reason), reason)


def _rests_on_few_units(estimator: Estimator, name: str, estimate: Estimate) -> Array:
    """Return, for each segment, whether a few units make up most of the score's mean loss.

    The next sample may then hold far larger losses. It is False throughout for a score that is not
    a function of a mean loss alone, with the range [0, ∞).
    """
    metric = estimator.scores[name].metric
    if not (metric.row_loss and metric.row_loss.is_only_input and metric.range == (0, math.inf)):
        return np.zeros(len(estimate.value), dtype=bool)
    with np.errstate(all="ignore"):
        # (Σ loss)² / Σ loss² is the effective number of units that carry the loss.
        effective_losses = 1 / (
            1 / estimate.units + (estimate.standard_error / estimate.value) ** 2
        )
    return np.asarray(effective_losses < np.fmin(_FEW_UNITS, estimate.effective_units / _FEW_UNITS))


def to_series(name: str, values: Array) -> pl.Series:
    """Return an array as a named Series, with null in place of NaN and of the empty string."""
    if values.dtype.kind in "OU":
        return pl.Series(name, values.tolist(), pl.String).replace("", None)
    return pl.Series(name, values, nan_to_null=True)
