"""Skew-corrected t tests and confidence intervals of an `Estimate`, and Holm's adjustment."""

from typing import NamedTuple

from .._core.lazy import Array, np, special
from .estimate import NO_VARIATION, ROUNDING, Estimate, first_reason, mask_untestable


class Interval(NamedTuple):
    """Each segment's confidence bounds. They are NaN where `reason` is not ""."""

    lower: Array
    upper: Array
    reason: Array


class Test(NamedTuple):
    """Each segment's two-sided test against 0, with its confidence bounds.

    Where the test is not made, the numbers are NaN and `reason` says why. Elsewhere it is "".
    """

    p_value: Array  # two-sided
    lower: Array  # the test would reject no value from `lower` to `upper`
    upper: Array
    reason: Array


def t_test(estimate: Estimate, tail: float) -> Test:
    """Return each segment's two-sided t test that the true value is 0, with confidence bounds.

    `tail` is the probability beyond each bound. The Cornish-Fisher correction for skew is applied
    only where it makes a result less significant.
    """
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
    """Return each segment's two-sided p-value against 0, as in `t_test`, and any reason for none.

    The p-value is NaN where the reason is not "". It is 1 for a value that is 0 up to rounding, and
    0 for an infinite value.
    """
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
    """Return the skew to correct for and the degrees of freedom, for a result on one side of 0.

    `side` is 1 for above and -1 for below. The skew is the size of the segment's own or its
    `typical_skew` toward the opposite side, whichever is larger, or 0. A heavy tail on the result's
    own side already inflates the standard error, and needs no correction.
    """
    skew = np.fmax(np.fmax(-side * estimate.skew, -side * estimate.typical_skew), 0)
    degrees = np.where(skew > ROUNDING, _degrees_of_freedom(estimate), estimate.effective_units - 1)
    return skew, degrees


def _degrees_of_freedom(estimate: Estimate) -> Array:
    """Return each segment's Satterthwaite degrees of freedom, at most its effective units less 1.

    They are fewer with heavy tails, which make the standard error itself uncertain.
    """
    return np.asarray(np.fmin(estimate.effective_units - 1, 2 / estimate.kurtosis))


def _critical_value(skew: Array, degrees: Array, tail: float) -> Array:
    """Return Student's critical value for the upper `tail`, plus the Cornish-Fisher skew term."""
    q = -special.stdtrit(degrees, tail)
    return np.asarray(q + skew * (2 * q**2 + 1) / 6)


def _inverse_of_critical_value(t: Array, skew: Array) -> Array:
    """Return the plain Student quantile that the Cornish-Fisher correction would turn into `t`.

    That is the t statistic with the skew taken out, from which a p-value can be read.
    """
    excess = t - skew / 6
    return np.where(np.isinf(t), t, 2 * excess / (1 + np.sqrt(1 + 4 * skew * excess / 3)))


def interval(estimate: Estimate, tail: float) -> Interval:
    """Return each segment's two-sided confidence interval, corrected for skew.

    It is a t interval under the transformation of Hall (1992), with the probability `tail` beyond
    each bound. An estimate that is untestable or does not vary gets NaN and a reason.
    """
    reason = first_reason(estimate.reason, (estimate.has_no_variance, NO_VARIATION))
    with np.errstate(all="ignore"):
        q = -special.stdtrit(_degrees_of_freedom(estimate), tail)
        below = _inverse_of_hall(q, np.fmin(estimate.skew, estimate.typical_skew))
        above = _inverse_of_hall(q, -np.fmax(estimate.skew, estimate.typical_skew))
        lower, upper = (estimate.value + estimate.standard_error * t for t in (-below, above))
    return Interval(mask_untestable(lower, reason), mask_untestable(upper, reason), reason)


def _inverse_of_hall(q: Array, skew: Array) -> Array:
    """Return the t statistic that Hall's skew-removing transformation maps to the quantile `q`.

    That is the distance from the estimate to a confidence bound, in standard errors.
    """
    root = np.cbrt(1 + skew * (q - skew / 6))
    return np.asarray(3 * (q - skew / 6) / (root**2 + root + 1))


def share_interval(estimate: Estimate, tail: float, *, of_rows: bool) -> Interval:
    """Return each segment's Clopper-Pearson interval for a mean of values from 0 to 1.

    The binomial sample size is the one that would give the estimate's standard error (Korn and
    Graubard 1998). With `of_rows`, the units are single rows, and it is at most their effective
    number.
    """
    with np.errstate(all="ignore"):
        share = estimate.value.clip(0, 1)
        units = estimate.effective_units
        equivalent_units = share * (1 - share) / estimate.standard_error**2 + 1
        is_extreme = np.minimum(share, 1 - share) < ROUNDING
        shrinkage = (
            special.stdtrit(equivalent_units - 1, tail) / special.stdtrit(units - 1, tail)
        ) ** 2
        count = np.where(is_extreme, units, equivalent_units * np.minimum(shrinkage, 1))
        # A miss with little weight gives a tiny standard error, which would overstate the count.
        count = np.minimum(count, units) if of_rows else count
        hits, misses = share * count, (1 - share) * count
        lower = np.where(hits > ROUNDING, special.betaincinv(hits, misses + 1, tail), 0.0)
        upper = np.where(misses > ROUNDING, special.betaincinv(hits + 1, misses, 1 - tail), 1.0)
    reason = first_reason(estimate.reason, (estimate.has_no_variance & ~is_extreme, NO_VARIATION))
    return Interval(mask_untestable(lower, reason), mask_untestable(upper, reason), reason)


def holm(p_values: Array) -> Array:
    """Return Holm-adjusted p-values in the order given, which control the family-wise error rate.

    A NaN stays NaN, and does not count as a test.
    """
    order = np.argsort(p_values)
    test_count = np.isfinite(p_values).sum()
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * (test_count - np.arange(len(order))))
    return np.minimum(adjusted, 1.0)
