"""An estimate with its standard error and the shape of its sampling distribution.

A unit is an independent observation: a row, a cluster or a series.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from .._core.lazy import Array, np

NO_VALUE = "there is no score, for lack of rows or because of bad data"
TOO_FEW_UNITS = "there are too few rows, or groups of rows"
UNEVEN_WEIGHTS = "one row or cluster holds most of the weight"
RESTS_ON_EXTREME = "the metric depends on the single most extreme row"
UNSTABLE_BOOTSTRAP = "too many resamples have no value"
NEEDS_ROWS = "a quantile needs the rows, which a summary does not hold"
NO_VARIATION = "the result has no sampling variance"
NO_EVENTS = "every actual is 0"
FEW_EVENTS = "too few actuals are non-zero"

MIN_UNITS = 3
ROUNDING = 1e-10  # a difference below this share of an estimate's size is only rounding
_ROUNDING_SPREAD = 1e-8  # and so is a standard deviation below this share


@dataclass(frozen=True)
class Estimate:
    """A point estimate with its standard error, skew and kurtosis, and any reason not to test it.

    Each field is an array with an element for each segment and model. Indexing an `Estimate`
    selects those elements from every field.
    """

    value: Array
    standard_error: Array
    size: Array  # the magnitude of the numbers behind the value, against which rounding is judged
    units: Array  # the number of independent units
    effective_units: Array  # Kish's effective sample size: below `units` where weights are uneven
    skew: Array  # of the estimate's sampling distribution, not of the rows
    typical_skew: Array  # the skew that the model's other segments suggest
    kurtosis: Array  # as the relative variance of the squared standard error
    reason: Array  # why there can be no test or interval, or ""

    def __getitem__(self, index: Any) -> Estimate:
        return Estimate(*(getattr(self, field.name)[index] for field in fields(self)))

    @property
    def rounding_error(self) -> Array:
        """The standard error that floating-point rounding alone could give, for each segment."""
        return np.asarray(
            _ROUNDING_SPREAD * self.size / np.sqrt(np.fmax(self.effective_units - 1, 1))
        )

    @property
    def has_no_variance(self) -> Array:
        """Whether each segment's standard error is 0, up to floating-point rounding."""
        return np.asarray(self.standard_error <= self.rounding_error)

    def mark_untestable(self, *cases: tuple[Array, str]) -> Estimate:
        """Return a copy in which each empty `reason` takes the text of the first case that holds.

        A case is a Boolean mask and a text. The other fields do not change.
        """
        return replace(self, reason=first_reason(self.reason, *cases))

    def as_normal(self, inflation: Array) -> Estimate:
        """Return a copy with no skew or kurtosis, and the variance multiplied by `inflation`.

        A test of that copy is an ordinary t test.
        """
        zero = np.zeros_like(self.value)
        with np.errstate(all="ignore"):
            error = self.standard_error * np.sqrt(inflation)
        return replace(self, standard_error=error, skew=zero, typical_skew=zero, kurtosis=zero)

    def minus(self, other: Estimate) -> Estimate:
        """Return the `Estimate` of this value less `other`'s, for independent (unpaired) samples.

        The variances add. The count of units is the smaller one, and a reason on either side is
        kept.
        """
        with np.errstate(all="ignore"):
            error = np.hypot(self.standard_error, other.standard_error)
            a, b = (np.where(error > 0, e.standard_error / error, 0.5**0.5) for e in (self, other))
            return Estimate(
                value=self.value - other.value,
                standard_error=error,
                size=self.size + other.size,
                units=np.minimum(self.units, other.units),
                effective_units=np.minimum(self.effective_units, other.effective_units),
                skew=a**3 * self.skew - b**3 * other.skew,
                typical_skew=a**3 * self.typical_skew - b**3 * other.typical_skew,
                kurtosis=a**4 * self.kurtosis + b**4 * other.kurtosis,
                reason=np.where(self.reason == "", other.reason, self.reason),
            )


def estimate_without_skew(
    value: Array, error: Array, size: Array, units: Array, effective: Array
) -> Estimate:
    """Return an `Estimate` with the standard error `error`, and with skew and kurtosis of 0.

    It is marked untestable where the value is not finite, the units are fewer than `MIN_UNITS`, or
    the `effective` units are fewer than 2.
    """
    zero = np.zeros(len(value))
    estimate = Estimate(
        value=value,
        standard_error=error,
        size=size,
        units=units,
        effective_units=effective,
        skew=zero,
        typical_skew=zero,
        kurtosis=zero,
        reason=np.full(len(zero), ""),
    )
    return estimate.mark_untestable(
        (~np.isfinite(value), NO_VALUE),
        (~(units >= MIN_UNITS), TOO_FEW_UNITS),
        (~(effective >= 2), UNEVEN_WEIGHTS),
    )


def jackknife_estimate(
    value: Array, sums: Sequence[Array], size: Array, units: Array, squared_shares: Array
) -> Estimate:
    """Return an `Estimate` of `value` with the jackknife standard error, skew and kurtosis.

    `sums` holds four arrays: the sums over each segment's units of the first to fourth powers of
    influence / `size`. `squared_shares` is the sum of the units' squared shares of the weight.
    """
    s1, s2, s3, s4 = sums
    n = units
    with np.errstate(all="ignore"):
        mean = s1 / n
        c2 = np.maximum(s2 - n * mean**2, 0)
        c3 = s3 - 3 * mean * s2 + 2 * n * mean**3
        c4 = s4 - 4 * mean * s3 + 6 * mean**2 * s2 - 3 * n * mean**4
        error = size * np.sqrt(c2 * (n - 1) / n)
        estimate = estimate_without_skew(value, error, size, units=n, effective=1 / squared_shares)
        varies = c2 > 1e-20 * s2
        skew = np.where(varies, np.nan_to_num(c3 / c2**1.5), 0).clip(-1, 1)
        kurtosis = np.where(varies, np.nan_to_num(c4 / c2**2 - 1 / n), 0).clip(0, 1)
    return replace(estimate, skew=skew, typical_skew=skew, kurtosis=kurtosis)


def first_reason(reason: Array, *cases: tuple[Array, str]) -> Array:
    """Return a copy of `reason` in which each "" takes the text of the first case that holds there.

    A case is a Boolean mask and a text. Where none holds, the element stays "".
    """
    reason = reason.astype(object)
    for holds, text in cases:
        reason[(reason == "") & holds] = text
    return reason


def mask_untestable(values: Array, reason: Array) -> Array:
    """Return `values` with NaN wherever `reason` is not ""."""
    return np.where(reason == "", values, np.nan)
