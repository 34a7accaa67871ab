"""The gamma test for gross errors, which needs only each segment's counts and mean losses.

A segment is grossly worse if its error is over `max_ratio` times that of its yardstick (the
baseline, or a limit), and a test shows it to be worse than the yardstick. The t test in
`ThresholdTests` estimates a variance from the units. This test assumes a variance instead, so it
can judge a segment of one or two clusters. Larger errors never weaken it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from .._core.definition import ANY_VALUE, Definition
from .._core.direction import Direction
from .._core.lazy import Array, np, special
from .._inference.estimate import MIN_UNITS
from .._inference.estimator import Estimator
from .._inference.gradient import magnitudes, to_floats
from .._requests.pairing import BASELINE, VALUE
from .loss_at import loss_at


def grossly_worse_than_baseline(
    estimator: Estimator, paired: Estimator, max_ratio: float | None, positions: Array | None = None
) -> Array:
    """Flag each segment whose score `VALUE` is grossly worse than `BASELINE` in `paired`.

    If the two estimators have different segments, `positions` gives each segment's row in `paired`.
    Nothing is flagged if `max_ratio` is None.
    """
    flags = np.zeros(estimator.table.height, dtype=bool)
    positions = np.arange(estimator.table.height) if positions is None else positions
    if max_ratio is not None:
        for side in estimator.scores[VALUE].metric.direction.bad_sides:
            flags |= _GammaTest(estimator, side, max_ratio).against_baseline(paired, positions)
    return flags


def grossly_beyond_limit(
    estimator: Estimator, ends: Iterable[tuple[float, int]], max_ratio: float | None
) -> Array:
    """Flag each segment whose score `VALUE` is grossly beyond a limit; none without `max_ratio`.

    Each of the `ends` is a number and its bad side: 1 for above, and -1 for below.
    """
    flags = np.zeros(estimator.table.height, dtype=bool)
    if max_ratio is not None:
        for end, side in ends:
            flags |= _GammaTest(estimator, side, max_ratio).against_limit(end)
    return flags


def needs_gamma_test(estimator: Estimator) -> Array:
    """Flag the segments that the gamma test applies to: all but those that are tested row by row.

    So it applies with clusters, to under three rows, to an undefined score, and to `max_error`.
    Otherwise single rows show how much their losses vary, which is better than assuming it.
    """
    is_undefined = np.isnan(estimator.value(pl.col(VALUE)))
    is_few = estimator.pool.rows < MIN_UNITS
    has_no_test = estimator.is_smooth and estimator.rests_on_extreme(pl.col(VALUE))
    return np.asarray((not estimator.units_are_rows) | is_few | is_undefined | has_no_test)


class _Yardstick(NamedTuple):
    """What each segment is compared with: a score and, if the metric follows one, a mean loss."""

    score: Array
    loss: Array | None = None
    size: Array | None = None  # the mean absolute loss of a row
    model_size: Array | float = 0.0  # the same for the model, where the yardstick cannot show it


@dataclass(frozen=True)
class _GammaTest:
    """Tests the score `VALUE` on one `side`: 1 for too high, and -1 for too low."""

    estimator: Estimator
    side: int
    max_ratio: float

    def against_baseline(self, paired: Estimator, positions: Array) -> Array:
        """Flag each segment that is grossly worse than the baseline at its position in `paired`."""
        score = paired.value(pl.col(BASELINE))[positions]
        is_bias = self._metric.direction == Direction.ZERO
        score = self.side * abs(score) if is_bias else score
        if not self._has_rising_loss:
            return self._is_gross(_Yardstick(score))
        loss, size = (means[positions] for means in _loss_and_size(paired, BASELINE))
        return self._is_gross(_Yardstick(score, self._sign * abs(loss) if is_bias else loss, size))

    def against_limit(self, limit: float) -> Array:
        """Flag each segment that is grossly beyond the limit."""
        score = np.full(self.estimator.table.height, limit)
        # Scores like R² depend on the spread of a segment's actuals, of which few rows say little.
        if not self._has_rising_loss or self._metric.direction == Direction.HIGHER:
            return self._is_gross(_Yardstick(score))
        if not self._exceeds_ratio(_Yardstick(score)).any():  # which saves a bisection
            return np.zeros(len(score), dtype=bool)
        loss = loss_at(self.estimator, score, self._sign)
        # A limit on a bias says nothing of how large the errors are that cancel in it.
        model_size = _loss_and_size(self.estimator, VALUE)[1] if self._may_cancel else 0.0
        return self._is_gross(_Yardstick(score, loss, abs(loss), model_size))

    def _is_gross(self, yardstick: _Yardstick) -> Array:
        """Flag each segment that is over the ratio, and significantly so after Bonferroni."""
        pool = self.estimator.pool
        alpha = self.estimator.confidence.alpha / pool.family_total(pool.rows > 0).clip(1)
        with np.errstate(all="ignore"):
            return np.asarray(self._exceeds_ratio(yardstick) & (self._p_value(yardstick) < alpha))

    def _exceeds_ratio(self, yardstick: _Yardstick) -> Array:
        """Flag each segment whose error is over `max_ratio` times the yardstick's."""
        error = self._error(self.estimator.value(pl.col(VALUE)))
        usual = self._error(yardstick.score)
        if yardstick.loss is not None:  # a constant target has no R², but its losses still compare
            is_undefined = np.isnan(error) | np.isnan(usual)
            error = np.where(is_undefined, self._sign * self._loss, error)
            usual = np.where(is_undefined, self._sign * yardstick.loss, usual)
        with np.errstate(all="ignore"):
            return np.asarray(error > usual + (self.max_ratio - 1) * abs(usual))

    def _p_value(self, yardstick: _Yardstick) -> Array:
        """Return each segment's one-sided p-value for its excess over the yardstick.

        Losses are taken to be exponential, so that the mean of n has a gamma distribution.
        """
        rows = self._effective_rows(yardstick)
        if yardstick.loss is None or yardstick.size is None:
            usual = self._error(yardstick.score)
            excess = self._error(self.estimator.value(pl.col(VALUE))) - usual
            size = abs(usual)
        else:
            excess = self._sign * (self._loss - yardstick.loss)
            size = yardstick.size
        # On a few rows the yardstick may be small by chance, so it is shrunk towards its mean over
        # all segments, which counts as one more row. The model's own errors are left out of that,
        # so that those in one segment cannot clear another.
        overall_size = self.estimator.pool.family_mean(size, self.estimator.pool.rows)
        size = np.fmax(size, (rows * size + overall_size) / (rows + 1))
        relative = excess / (size + yardstick.model_size)
        relative = np.where(np.isposinf(excess), np.inf, relative)
        # A day's errors often share a sign, so a bias is gross only if it is most of the error.
        min_relative = 0.5 if self._may_cancel else 0.0
        is_testable = (rows > 0) & (relative > min_relative)
        return np.where(is_testable, special.gammaincc(rows, rows * (1 + relative)), 1.0)

    def _effective_rows(self, yardstick: _Yardstick) -> Array:
        """Return for each segment the sample size of the gamma test: at most its number of rows."""
        estimator = self.estimator
        pool = estimator.pool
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
        """Return each score's distance from the good end of the metric's range, or else from 0."""
        origin = self._metric.range[self.side < 0]
        return np.asarray(self.side * (score - (origin if math.isfinite(origin) else 0.0)))

    @property
    def _metric(self) -> Definition:
        """The definition of the metric under test."""
        return self.estimator.scores[VALUE].metric

    @property
    def _may_cancel(self) -> bool:
        """Whether errors of opposite signs cancel in the metric, as they do in a bias."""
        # A log score may be negative too, but larger errors only add to it.
        return self._metric.range == ANY_VALUE and not self._metric.direction.worse_sign

    @property
    def _sign(self) -> int:
        """1 if the mean loss rises as the score moves to the `side`, and -1 if it falls."""
        return self.side * (self._metric.row_loss.slope if self._metric.row_loss else 1)

    @property
    def _has_rising_loss(self) -> bool:
        """Whether the score follows a mean loss that grows with the errors, unlike a hit rate."""
        is_worse_if_larger = self._sign > 0 or self._metric.direction == Direction.ZERO
        return self.estimator.loss_column(VALUE) is not None and is_worse_if_larger

    @property
    def _loss(self) -> Array:
        """The mean loss of each segment."""
        return _loss_and_size(self.estimator, VALUE)[0]


def _loss_and_size(estimator: Estimator, score: str) -> tuple[Array, Array]:
    """Return a score's mean loss in each segment, and its mean absolute loss."""
    loss = str(estimator.loss_column(score))
    sizes = magnitudes(estimator.plan, estimator.partials, [loss])
    return to_floats(estimator.partials[loss]), sizes[loss]
