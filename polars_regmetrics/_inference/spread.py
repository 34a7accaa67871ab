"""How far an estimate could be off, and the intervals and tests that follow from that.

A draw is an independent unit: a row, a cluster or a series. Its pull is its effect on the estimate.
A skewed mean has a skewed t statistic, which the transformation of Hall (1992) straightens.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array: TypeAlias = NDArray[Any]

NO_VALUE = "there is no score, for lack of rows or because of bad data"
FEW = "there are too few rows, or groups of rows"
UNEVEN = "one row or cluster holds most of the weight"
EXTREME = "the metric rests on the most extreme row"
UNSTABLE = "too many resamples have no value"
FLAT = "the result does not vary with the rows"
NO_EVENTS = "every actual is 0"
SKEWED = "rare large errors dominate, and a sample this small may lack them"

MIN_DRAWS = 3
# Beyond this usual skew of an estimate, no correction is trusted.
MAX_SKEW = 0.3
_MANY_DRAWS = 50  # enough to show their own tail
# A difference of this many times the largest pull is not the doing of a few draws.
GROSS = 8
# Shares of an estimate's size: below the first a difference is rounding, below the second a spread.
ROUNDING, NOISE = 1e-10, 1e-8


@dataclass(frozen=True)
class Spread:
    """Arrays with an element for each segment and model."""

    estimate: Array
    error: Array  # the standard error
    size: Array  # of the numbers that the estimate is made from
    draws: Array
    freedom: Array  # the effective number of draws, less 1
    # The skew of the estimate: the least and the most to allow for, and the usual one.
    least_skew: Array
    most_skew: Array
    usual_skew: Array
    own_skew: Array
    wobble: Array  # the relative variance of the squared standard error
    largest: Array  # pull
    unanimous: Array  # whether every draw is on the estimate's side of 0
    eventless: Array  # every actual is 0
    sparse: Array  # most are, so that a sample may lack the rows that matter
    reason: Array  # why nothing can be said, or ""

    def __getitem__(self, index: Any) -> Spread:
        return Spread(*(getattr(self, field.name)[index] for field in fields(self)))

    @property
    def noise(self) -> Array:
        return np.asarray(NOISE * self.size / np.sqrt(np.fmax(self.freedom, 1)))

    @property
    def is_flat(self) -> Array:
        return np.asarray(self.error <= self.noise)

    def plain(self, inflation: Array | float = 1.0) -> Spread:
        """For an ordinary t test, with the variance multiplied by `inflation`."""
        zero, error = np.zeros_like(self.error), self.error * np.sqrt(inflation)
        return replace(
            self, error=error, least_skew=zero, most_skew=zero, usual_skew=zero, wobble=zero
        )

    def with_even_weights(self, sums: Sequence[Array], farthest: Array) -> Spread:
        """Allow for a tail that only draws of little weight show, as a heavy one could have had it.

        `sums` are of three powers of the draws' own distances, and `farthest` is the largest.
        """
        with np.errstate(all="ignore"):
            even = from_power_sums(
                self.estimate, [*sums, sums[1]], self.size, self.draws, 1 / self.draws
            )
            skew = (even.usual_skew * np.sqrt(self.draws / (self.freedom + 1))).clip(-1, 1)
            # Many draws of weight show their own tail, and light ones may be wilder by nature, as
            # the claim rates of short policies are.
            are_few = self.freedom < _MANY_DRAWS
            skew = np.where(are_few, np.nan_to_num(skew), self.usual_skew)
            return replace(
                self,
                least_skew=np.fmin(self.least_skew, skew),
                most_skew=np.fmax(self.most_skew, skew),
                usual_skew=skew,
                largest=np.fmax(self.largest, are_few * farthest / self.draws),
            )

    def borrowing(self, family: Array) -> Spread:
        """Allow for what the other segments of a family show, and a small one may have missed."""
        known = (self.reason == "") & ~self.is_flat & np.isfinite(self.estimate)
        count = np.where(known, self.freedom + 1, 0)

        def total(values: Array) -> Array:
            return np.bincount(family, np.where(known, values, 0))[family]

        with np.errstate(all="ignore"):
            scale = np.sqrt(self.freedom + 1)
            skewness = total(count * self.usual_skew * scale) / total(count)
            kurtosis = total(count * self.wobble * scale**2) / total(count)
            usual = np.nan_to_num(skewness / scale)
            # Normal data has some skewness by chance, which is no reason to hold a test back.
            chance = np.sqrt(total(count**2 * 6 * (count - 2) / (count + 1) / (count + 3))) / total(
                count
            )
            wildest = np.zeros(len(family) and family.max() + 1)
            np.maximum.at(wildest, family[known], (self.largest * np.fmax(self.freedom, 1))[known])
            return replace(
                self,
                least_skew=np.fmin(self.least_skew, usual),
                most_skew=np.fmax(self.most_skew, usual),
                usual_skew=np.where(abs(skewness) > 2 * chance, usual, 0.0),
                wobble=np.fmax(self.wobble, kurtosis / scale**2),
                largest=np.fmax(self.largest, wildest[family] / np.fmax(self.freedom, 1)),
            )

    def minus(self, other: Spread) -> Spread:
        """The difference from an estimate on other rows."""
        with np.errstate(all="ignore"):
            error = np.hypot(self.error, other.error)
            a, b = (np.where(error > 0, side.error / error, 0.5**0.5) for side in (self, other))
            return Spread(
                estimate=self.estimate - other.estimate,
                error=error,
                size=self.size + other.size,
                draws=np.minimum(self.draws, other.draws),
                freedom=np.minimum(self.freedom, other.freedom),
                least_skew=a**3 * self.least_skew - b**3 * other.most_skew,
                most_skew=a**3 * self.most_skew - b**3 * other.least_skew,
                usual_skew=a**3 * self.usual_skew - b**3 * other.usual_skew,
                own_skew=a**3 * self.own_skew - b**3 * other.own_skew,
                wobble=a**4 * self.wobble + b**4 * other.wobble,
                largest=np.maximum(self.largest, other.largest),
                unanimous=np.zeros(len(error), dtype=bool),
                eventless=self.eventless | other.eventless,
                sparse=self.sparse | other.sparse,
                reason=np.where(self.reason == "", other.reason, self.reason),
            )


def symmetric(estimate: Array, error: Array, size: Array, draws: Array, freedom: Array) -> Spread:
    """A spread of which only the standard error is known."""
    zero = np.zeros(len(estimate))
    reason = because(
        np.full(len(zero), ""),
        (~np.isfinite(estimate), NO_VALUE),
        (~(draws >= MIN_DRAWS), FEW),
        (~(freedom >= 1), UNEVEN),
    )
    skews = dict.fromkeys(("least_skew", "most_skew", "usual_skew", "own_skew", "wobble"), zero)
    flags = dict.fromkeys(("unanimous", "eventless", "sparse"), zero > 0)
    return Spread(
        estimate, error, size, draws, freedom, largest=error, reason=reason, **skews, **flags
    )


def from_power_sums(
    estimate: Array, sums: Sequence[Array], size: Array, draws: Array, shares: Array
) -> Spread:
    """`sums` are of four powers of the pulls, in units of `size`; `shares` of squared shares."""
    (s1, s2, s3, s4), n = sums, draws
    with np.errstate(all="ignore"):
        mean = s1 / n
        c2 = np.maximum(s2 - n * mean**2, 0)
        c3 = s3 - 3 * mean * s2 + 2 * n * mean**3
        c4 = s4 - 4 * mean * s3 + 6 * mean**2 * s2 - 3 * n * mean**4
        spread = symmetric(estimate, size * np.sqrt(c2 * (n - 1) / n), size, n, 1 / shares - 1)
        varies = c2 > 1e-20 * s2
        skew = np.where(varies, np.nan_to_num(c3 / c2**1.5), 0).clip(-1, 1)
        wobble = np.where(varies, np.nan_to_num(c4 / c2**2 - 1 / n), 0).clip(0, 1)
    return replace(
        spread, least_skew=skew, most_skew=skew, usual_skew=skew, own_skew=skew, wobble=wobble
    )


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


def interval(spread: Spread, tail: float) -> Interval:
    reason = because(spread.reason, (spread.is_flat, FLAT), (spread.eventless, NO_EVENTS))
    with np.errstate(all="ignore"):
        reach = -special.stdtrit(np.fmin(spread.freedom, 2 / spread.wobble), tail)
        lower = spread.estimate - spread.error * _unstraightened(reach, spread.least_skew)
        upper = spread.estimate + spread.error * _unstraightened(reach, -spread.most_skew)
    return Interval(blank(lower, reason), blank(upper, reason), reason)


def significance(spread: Spread, tail: float, null: Array | float = 0.0) -> Test:
    """Whether the estimate differs from `null`. Skew may count against a finding, never for one."""
    with np.errstate(all="ignore"):
        gap, error = spread.estimate - null, np.fmax(spread.error, spread.noise)
        is_rounding = abs(gap) <= ROUNDING * spread.size
        is_gross = abs(gap) > GROSS * np.fmax(spread.largest, spread.noise)
        # Where nothing varies and no actual is above 0, the events may just not have come yet.
        is_gross &= ~(spread.eventless & (spread.largest <= spread.noise))
        # Nor can other segments' tails explain away strong evidence from many regular draws.
        is_regular = ~spread.sparse & (np.sign(gap) * spread.own_skew > -MAX_SKEW / 3)
        is_gross |= is_regular & (spread.freedom >= _MANY_DRAWS) & (abs(gap) > GROSS * error)
        doubtful = ~is_gross & ~is_rounding
        # A gross difference survives the loss of any draw, however much weight that holds.
        usual_freedom = np.where(is_gross, np.fmax(spread.freedom, MIN_DRAWS - 1), spread.freedom)
        reason = because(
            np.where(is_gross & (spread.reason == UNEVEN), "", spread.reason),
            (doubtful & spread.eventless, NO_EVENTS),
            (doubtful & spread.is_flat, FLAT),
            (doubtful & (np.sign(gap) * spread.usual_skew < -MAX_SKEW), SKEWED),
        )
        up, down = (
            np.where(is_gross, 0, np.fmin(g, 0)) for g in (spread.least_skew, -spread.most_skew)
        )
        # A heavy tail on the side of a finding inflates its own standard error, and needs no more.
        up_freedom, down_freedom = (
            np.where(g < 0, np.fmin(usual_freedom, 2 / spread.wobble), usual_freedom)
            for g in (up, down)
        )
        skew, freedom = np.where(gap > 0, up, down), np.where(gap > 0, up_freedom, down_freedom)
        p = np.minimum(1, 2 * special.stdtr(freedom, -_straightened(abs(gap) / error, skew)))
        p = blank(np.where(is_rounding, 1.0, p), reason)
        lower = spread.estimate - error * _unstraightened(-special.stdtrit(up_freedom, tail), up)
        upper = spread.estimate + error * _unstraightened(
            -special.stdtrit(down_freedom, tail), down
        )
    is_infinite = np.isinf(gap)  # which no sample of finite errors could make up for
    return Test(
        np.where(is_infinite, 0.0, p),
        blank(lower, reason),
        blank(upper, reason),
        np.where(is_infinite, "", reason),
    )


def share_interval(spread: Spread, tail: float, *, of_rows: bool) -> Interval:
    """For a mean of values from 0 to 1: the exact binomial interval, on as many draws as would
    give this standard error (Korn and Graubard 1998)."""
    with np.errstate(all="ignore"):
        share, draws = spread.estimate.clip(0, 1), spread.freedom + 1
        equivalent = share * (1 - share) / spread.error**2 + 1
        is_extreme = np.minimum(share, 1 - share) < ROUNDING
        shrinkage = (
            special.stdtrit(equivalent - 1, tail) / special.stdtrit(spread.freedom, tail)
        ) ** 2
        count = np.where(is_extreme, draws, equivalent * np.minimum(shrinkage, 1))
        count = np.minimum(count, draws) if of_rows else count  # a light miss is no certainty
        hits, misses = share * count, (1 - share) * count
        lower = np.where(hits > ROUNDING, special.betaincinv(hits, misses + 1, tail), 0.0)
        upper = np.where(misses > ROUNDING, special.betaincinv(hits + 1, misses, 1 - tail), 1.0)
    reason = because(spread.reason, (spread.is_flat & ~is_extreme, FLAT))
    return Interval(blank(lower, reason), blank(upper, reason), reason)


def holm(p_values: Array) -> Array:
    """Adjust for the number of tests made, so that any false finding is as rare as in one."""
    order, made = np.argsort(p_values), np.isfinite(p_values).sum()
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * (made - np.arange(len(order))))
    return np.minimum(adjusted, 1.0)


def because(reason: Array, *cases: tuple[Array, str]) -> Array:
    """Where there is no reason yet, give that of the first case that holds."""
    reason = reason.astype(object)
    for holds, text in cases:
        reason[(reason == "") & holds] = text
    return reason


def blank(values: Array, reason: Array) -> Array:
    return np.where(reason == "", values, np.nan)


def _straightened(t: Array, skew: Array) -> Array:
    return np.where(np.isinf(t), t, t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6)


def _unstraightened(value: Array, skew: Array) -> Array:
    root = np.cbrt(1 + skew * (value - skew / 6))
    return np.asarray(3 * (value - skew / 6) / (root**2 + root + 1))
