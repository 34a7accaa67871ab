"""From an estimate to a decision: intervals, t tests, and the allowance for many tests."""

from typing import NamedTuple

from .._core.lazy import Array, np, special
from .estimate import NO_VARIATION, ROUNDING, Estimate, first_reason, mask_untestable


class Interval(NamedTuple):
    lower: Array
    upper: Array
    reason: Array


class Test(NamedTuple):
    """NaN, with a reason, where the test is not made."""

    p_value: Array  # two-sided
    lower: Array  # the values that the test would not reject
    upper: Array
    reason: Array


def t_test(estimate: Estimate, tail: float) -> Test:
    """Whether the estimate differs from 0. Skew counts against a finding, never for one."""
    value = estimate.value
    with np.errstate(all="ignore"):
        error = np.fmax(estimate.standard_error, estimate.rounding_error)
        lower = value - error * _critical_value(*_adverse_skew_and_degrees(estimate, side=1), tail)
        upper = value + error * _critical_value(*_adverse_skew_and_degrees(estimate, side=-1), tail)
    p, reason = p_value(estimate)
    return Test(
        p, mask_untestable(lower, estimate.reason), mask_untestable(upper, estimate.reason), reason
    )


def p_value(estimate: Estimate) -> tuple[Array, Array]:
    """That of `t_test`, and any reason for none."""
    value = estimate.value
    with np.errstate(all="ignore"):
        t = abs(value) / np.fmax(estimate.standard_error, estimate.rounding_error)
        skew, degrees = _adverse_skew_and_degrees(estimate, np.sign(value))
        p = 2 * special.stdtr(degrees, -_inverse_of_critical_value(t, skew))
        p = np.where(abs(value) <= ROUNDING * estimate.size, 1.0, np.minimum(p, 1))
    is_infinite = np.isinf(value)  # which no sample of finite errors could make up for
    reason = np.where(is_infinite, "", estimate.reason)
    return mask_untestable(np.where(is_infinite, 0.0, p), reason), reason


def _adverse_skew_and_degrees(estimate: Estimate, side: Array | int) -> tuple[Array, Array]:
    """The skew that counts against a finding on this side of 0, and the degrees of freedom.

    A heavy tail on the finding's own side inflates the standard error, and needs no more.
    """
    skew = np.fmax(np.fmax(-side * estimate.skew, -side * estimate.typical_skew), 0)
    degrees = np.where(skew > ROUNDING, _degrees_of_freedom(estimate), estimate.effective_units - 1)
    return skew, degrees


def _degrees_of_freedom(estimate: Estimate) -> Array:
    """Satterthwaite's: heavy tails make the standard error itself uncertain."""
    return np.asarray(np.fmin(estimate.effective_units - 1, 2 / estimate.kurtosis))


def _critical_value(skew: Array, degrees: Array, tail: float) -> Array:
    """Student's quantile with the first Cornish-Fisher term."""
    q = -special.stdtrit(degrees, tail)
    return np.asarray(q + skew * (2 * q**2 + 1) / 6)


def _inverse_of_critical_value(t: Array, skew: Array) -> Array:
    """The quantile whose `_critical_value` is `t`."""
    excess = t - skew / 6
    return np.where(np.isinf(t), t, 2 * excess / (1 + np.sqrt(1 + 4 * skew * excess / 3)))


def interval(estimate: Estimate, tail: float) -> Interval:
    """For one score. The transformation of Hall (1992) takes the skew out of its t statistic."""
    reason = first_reason(estimate.reason, (estimate.is_flat, NO_VARIATION))
    with np.errstate(all="ignore"):
        q = -special.stdtrit(_degrees_of_freedom(estimate), tail)
        below = _inverse_of_hall(q, np.fmin(estimate.skew, estimate.typical_skew))
        above = _inverse_of_hall(q, -np.fmax(estimate.skew, estimate.typical_skew))
        lower, upper = (estimate.value + estimate.standard_error * t for t in (-below, above))
    return Interval(mask_untestable(lower, reason), mask_untestable(upper, reason), reason)


def _inverse_of_hall(q: Array, skew: Array) -> Array:
    root = np.cbrt(1 + skew * (q - skew / 6))
    return np.asarray(3 * (q - skew / 6) / (root**2 + root + 1))


def share_interval(estimate: Estimate, tail: float, *, of_rows: bool) -> Interval:
    """For a mean of values from 0 to 1: the exact binomial interval, on as many units as would
    give this standard error (Korn and Graubard 1998)."""
    with np.errstate(all="ignore"):
        share = estimate.value.clip(0, 1)
        units = estimate.effective_units
        equivalent_units = share * (1 - share) / estimate.standard_error**2 + 1
        is_extreme = np.minimum(share, 1 - share) < ROUNDING
        shrinkage = (
            special.stdtrit(equivalent_units - 1, tail) / special.stdtrit(units - 1, tail)
        ) ** 2
        count = np.where(is_extreme, units, equivalent_units * np.minimum(shrinkage, 1))
        count = np.minimum(count, units) if of_rows else count  # a light miss is no certainty
        hits, misses = share * count, (1 - share) * count
        lower = np.where(hits > ROUNDING, special.betaincinv(hits, misses + 1, tail), 0.0)
        upper = np.where(misses > ROUNDING, special.betaincinv(hits + 1, misses, 1 - tail), 1.0)
    reason = first_reason(estimate.reason, (estimate.is_flat & ~is_extreme, NO_VARIATION))
    return Interval(mask_untestable(lower, reason), mask_untestable(upper, reason), reason)


def holm(p_values: Array) -> Array:
    """Adjust for the number of tests made, so that any false finding is as rare as in one."""
    order = np.argsort(p_values)
    test_count = np.isfinite(p_values).sum()
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * (test_count - np.arange(len(order))))
    return np.minimum(adjusted, 1.0)
