"""Whether a score is grossly worse than a yardstick, judged by counts and means alone.

That means over `max_ratio` times the yardstick's error, and beyond chance. It needs no rows and no
clusters, so it can judge what no other test can. Larger errors never weaken it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from .._core.definition import ANY_VALUE, Definition
from .._core.direction import Direction
from .._core.lazy import Array, np, special
from .._engine.pairing import BASELINE, VALUE
from .._inference.estimate import MIN_UNITS
from .._inference.estimator import Estimator
from .._inference.gradient import magnitudes, to_floats
from .loss_at import loss_at


def grossly_worse_than_baseline(
    own: Estimator, paired: Estimator, max_ratio: float | None, positions: Array | None = None
) -> Array:
    """Flag where `VALUE` is grossly worse than `BASELINE` in the same row of `paired`.

    If the two tables have other rows, `positions` gives for each of `own` the one in `paired`.
    """
    flags = np.zeros(own.table.height, dtype=bool)
    positions = np.arange(own.table.height) if positions is None else positions
    if max_ratio is not None:
        for side in own.scores[VALUE].metric.direction.bad_sides:
            flags |= _GammaTest(own, side, max_ratio).against_baseline(paired, positions)
    return flags


def grossly_beyond_limit(
    own: Estimator, ends: Iterable[tuple[float, int]], max_ratio: float | None
) -> Array:
    """Flag where `VALUE` is grossly beyond one of a limit's `ends`."""
    flags = np.zeros(own.table.height, dtype=bool)
    if max_ratio is not None:
        for end, side in ends:
            flags |= _GammaTest(own, side, max_ratio).against_limit(end)
    return flags


def needs_gamma_test(estimator: Estimator) -> Array:
    """Flag the segments to judge by counts and means: all but those tested row by row.

    Single rows show how much their losses really vary, which is better than assuming it.
    """
    is_undefined = np.isnan(estimator.value(pl.col(VALUE)))
    is_few = estimator.pool.rows < MIN_UNITS
    has_no_test = estimator.is_smooth and estimator.rests_on_extreme(pl.col(VALUE))
    return np.asarray((not estimator.units_are_rows) | is_few | is_undefined | has_no_test)


class _Yardstick(NamedTuple):
    """What each segment is held to. Without a mean loss to go by, it has only a score."""

    score: Array
    loss: Array | None = None
    size: Array | None = None  # of one row's loss, on average


@dataclass(frozen=True)
class _GammaTest:
    """Tests the score `VALUE` on one `side`: 1 for too high, and -1 for too low."""

    estimator: Estimator
    side: int
    max_ratio: float

    def against_baseline(self, paired: Estimator, positions: Array) -> Array:
        score = paired.value(pl.col(BASELINE))[positions]
        is_bias = self._metric.direction == Direction.ZERO
        score = self.side * abs(score) if is_bias else score
        if not self._has_rising_loss:
            return self._is_gross(_Yardstick(score))
        loss, size = (means[positions] for means in _loss_and_size(paired, BASELINE))
        return self._is_gross(_Yardstick(score, self._sign * abs(loss) if is_bias else loss, size))

    def against_limit(self, limit: float) -> Array:
        score = np.full(self.estimator.table.height, limit)
        # R² and its kin rest on the spread of a segment's actuals, of which few rows say little.
        if not self._has_rising_loss or self._metric.direction == Direction.HIGHER:
            return self._is_gross(_Yardstick(score))
        if not self._exceeds_ratio(_Yardstick(score)).any():  # which saves a bisection
            return np.zeros(len(score), dtype=bool)
        loss = loss_at(self.estimator, score, self._sign)
        # A limit on a bias says nothing of how large the errors are that cancel in it.
        own_size = _loss_and_size(self.estimator, VALUE)[1] if self._may_cancel else 0.0
        return self._is_gross(_Yardstick(score, loss, abs(loss) + own_size))

    def _is_gross(self, yardstick: _Yardstick) -> Array:
        pool = self.estimator.pool
        alpha = self.estimator.confidence.alpha / pool.family_total(pool.rows > 0).clip(1)
        with np.errstate(all="ignore"):
            return np.asarray(self._exceeds_ratio(yardstick) & (self._p_value(yardstick) < alpha))

    def _exceeds_ratio(self, yardstick: _Yardstick) -> Array:
        value = self.estimator.value(pl.col(VALUE))
        own, usual = self._error(value), self._error(yardstick.score)
        if yardstick.loss is not None:  # a constant target has no R², but its losses still compare
            is_undefined = np.isnan(own) | np.isnan(usual)
            own = np.where(is_undefined, self._sign * self._loss, own)
            usual = np.where(is_undefined, self._sign * yardstick.loss, usual)
        with np.errstate(all="ignore"):
            return np.asarray(own > usual + (self.max_ratio - 1) * abs(usual))

    def _p_value(self, yardstick: _Yardstick) -> Array:
        """The chance of such an excess, if a row's loss varies by as much as its mean size.

        Losses are taken to be exponential, so that the mean of n has a gamma distribution.
        """
        rows = self._rows_of_evidence(yardstick)
        if yardstick.loss is None or yardstick.size is None:
            usual = self._error(yardstick.score)
            excess = self._error(self.estimator.value(pl.col(VALUE))) - usual
            size = abs(usual)
        else:
            excess = self._sign * (self._loss - yardstick.loss)
            size = yardstick.size
        # The yardstick of a few rows may be small by luck, so the whole counts as one more row.
        whole = self.estimator.pool.family_mean(size, self.estimator.pool.rows)
        relative = excess / np.fmax(size, (rows * size + whole) / (rows + 1))
        relative = np.where(np.isposinf(excess), np.inf, relative)
        # Whole days lean to one side, so a bias is gross only if it makes up most of the error.
        least = 0.5 if self._may_cancel else 0.0
        is_testable = (rows > 0) & (relative > least)
        return np.where(is_testable, special.gammaincc(rows, rows * (1 + relative)), 1.0)

    def _rows_of_evidence(self, yardstick: _Yardstick) -> Array:
        estimator, pool = self.estimator, self.estimator.pool
        # Where most actuals are 0, the others make nearly all of the loss.
        rows = np.where(pool.is_sparse, np.fmin(pool.rows, pool.events.clip(1)), pool.rows)
        if yardstick.loss is not None or self._metric.range == (0, 1):
            return rows
        if self._metric.direction == Direction.HIGHER:
            return np.asarray(rows - 2)  # two rows have a correlation of 1 or -1
        if estimator.is_smooth:
            return np.where(estimator.rests_on_extreme(pl.col(VALUE)), rows.clip(max=1), rows)
        return rows

    def _error(self, score: Array) -> Array:
        """The distance from the best end of the metric's range, or from 0 if it has none."""
        origin = self._metric.range[self.side < 0]
        return np.asarray(self.side * (score - (origin if math.isfinite(origin) else 0.0)))

    @property
    def _metric(self) -> Definition:
        return self.estimator.scores[VALUE].metric

    @property
    def _may_cancel(self) -> bool:
        """True of a bias. A log score may be negative too, but larger errors only add to it."""
        return self._metric.range == ANY_VALUE and not self._metric.direction.worse_sign

    @property
    def _sign(self) -> int:
        """The way in which the mean loss moves as the score moves to the `side`."""
        return self.side * (self._metric.row_loss.slope if self._metric.row_loss else 1)

    @property
    def _has_rising_loss(self) -> bool:
        """Not so for a share of hits, whose "loss" is larger for a better model."""
        is_worse_if_larger = self._sign > 0 or self._metric.direction == Direction.ZERO
        return self.estimator.loss_column(VALUE) is not None and is_worse_if_larger

    @property
    def _loss(self) -> Array:
        return _loss_and_size(self.estimator, VALUE)[0]


def _loss_and_size(estimator: Estimator, score: str) -> tuple[Array, Array]:
    """A score's mean loss in each segment, and the mean of its absolute value."""
    loss = str(estimator.loss_column(score))
    return to_floats(estimator.partials[loss]), magnitudes(
        estimator.plan, estimator.partials, [loss]
    )[loss]
