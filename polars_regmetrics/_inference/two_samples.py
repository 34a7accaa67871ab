"""The difference and the ratio of a score on two independent sets of rows."""

from dataclasses import replace
from typing import NamedTuple

from .._core.lazy import Array, np
from .estimate import Estimate, mask_untestable
from .significance import Test, t_test


class Contrast(NamedTuple):
    """The test of a difference, with bounds on it and on the ratio."""

    test: Test
    ratio_lower: Array  # 0 unless the first score is shown to be above 0
    ratio_upper: Array  # infinite unless the second is


def error_if_alike(own: Estimate, other: Estimate, power: int) -> Array:
    """Return the larger of Student's and Welch's standard error of the difference.

    They are those of the mean loss, which is the score to the `power`, in the score's units.
    """
    m, n = own.effective_units, other.effective_units
    with np.errstate(all="ignore"):
        middle = (own.value + other.value) / 2
        a, b = (e.standard_error * (e.value / middle) ** (power - 1) for e in (own, other))
        return np.asarray(np.fmax(np.hypot(m * a, n * b) / np.sqrt(m * n), np.hypot(a, b)))


def contrast(own: Estimate, other: Estimate, null_error: Array, tail: float) -> Contrast:
    """Test `own` less `other`, by the larger of Welch's standard error and `null_error`.

    A small sample of skewed errors mostly lacks the large ones, so it looks both better and surer
    than it is. `null_error` is the standard error if the sides were alike, and any excess is the
    smaller side's. Where they differ, that side's error moves from its own towards that one only as
    far as its bound moves towards the other side.
    """
    gap = own.minus(other)
    null_error = np.fmax(np.fmax(gap.standard_error, null_error), gap.rounding_error)
    test = t_test(replace(gap, standard_error=null_error), tail)
    is_smaller = own.effective_units <= other.effective_units
    errors = np.array([own.standard_error, other.standard_error])
    with np.errstate(all="ignore"):
        # The critical values, which skew makes unequal.
        below, above = np.nan_to_num(abs(gap.value - [test.lower, test.upper]) / null_error)
        excess = np.array([is_smaller, ~is_smaller]) * (null_error**2 - gap.standard_error**2)
        raised = np.sqrt(errors**2 + excess)
        slack = 1 - np.where(gap.value > 0, below, above) * (raised - errors) / abs(gap.value)
        variances = np.where(test.p_value < 2 * tail, errors / slack, raised) ** 2
        error = np.sqrt(variances.sum(axis=0))
        bounds = (
            gap.value - below * error,
            gap.value + above * error,
            _least_ratio(own.value, other.value, *(below**2 * variances)),
            1 / _least_ratio(other.value, own.value, *(above**2 * variances[::-1])),
        )
    lower, upper, *ratios = (mask_untestable(bound, gap.reason) for bound in bounds)
    return Contrast(test._replace(lower=lower, upper=upper), *ratios)


def _least_ratio(a: Array, b: Array, square_a: Array, square_b: Array) -> Array:
    """Return Fieller's (1954) lower bound of a / b, from the squares of their margins of error."""
    excess = (a**2 - square_a).clip(0)
    root = np.sqrt(excess * square_b + b**2 * square_a)
    return np.where(excess > 0, excess / (a * b + root), 0.0)
