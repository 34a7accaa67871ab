"""Whether the units show that a score is on one side of a threshold.

For a score that follows a mean loss, larger errors never weaken the evidence against a model, nor
strengthen that for it. Other scores get the usual t test. No segment's evidence depends on the
model's predictions in another.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import polars as pl

from .._core.direction import Direction
from .._core.lazy import Array, np, special
from .._engine.pairing import BASELINE, VALUE
from .._inference.capped_t import CappedT, values_to_keep
from .._inference.estimate import (
    FEW_EVENTS,
    MIN_UNITS,
    NO_VALUE,
    TOO_FEW_UNITS,
    Estimate,
    first_reason,
    jackknife_estimate,
    mask_untestable,
)
from .._inference.estimator import Estimator
from .._inference.gradient import to_floats
from .._inference.influence import Linearization, Pending
from .._inference.intervals import to_series
from .._inference.significance import t_test
from .loss_at import loss_at

# Of the baseline's standard error, added to that of the difference. Without it, a model that is
# worse by a hair on each of a few units would fail.
_ERROR_FLOOR_SHARE = 0.1


class OneSidedTest(NamedTuple):
    p_value: Array  # one-sided; NaN where there is a reason not to test
    reason: Array


def all_of(parts: Iterable[Pending[OneSidedTest]]) -> Pending[OneSidedTest]:
    return partial(_combined, list(parts), np.max)


def any_of(parts: Iterable[Pending[OneSidedTest]]) -> Pending[OneSidedTest]:
    return partial(_combined, list(parts), np.min)


def _combined(parts: Iterable[Pending[OneSidedTest]], pick: Callable[..., Array]) -> OneSidedTest:
    p_values, reasons = zip(*(finish() for finish in parts), strict=True)
    return OneSidedTest(pick(p_values, axis=0), np.max(reasons, axis=0))


class _Test(NamedTuple):
    shown: Pending[OneSidedTest]
    gap: Array  # how far the mean loss, or else the score, is on the side in question


class ThresholdTests:
    """On the score `VALUE`. A threshold is a number, or an expression of `BASELINE`.

    A `side` is 1 for above the threshold, and -1 for below.
    """

    def __init__(self, estimator: Estimator) -> None:
        self.estimator, pool = estimator, estimator.pool
        self._metric, self._loss = estimator.scores[VALUE].metric, estimator.loss_column(VALUE)
        self._has_baseline = BASELINE in estimator.scores
        # Bonferroni's allowance, under which no segment's status depends on another's p-value.
        self.alpha = estimator.confidence.alpha / pool.family_total(pool.rows >= MIN_UNITS).clip(1)

    def table(self, shown: OneSidedTest) -> pl.DataFrame:
        """The scores, with the `p_value`, whether that `is_shown`, and any `reason` for none."""
        columns = map(to_series, shown._fields, shown)
        return self.estimator.table.with_columns(*columns, is_shown=shown.p_value < self.alpha)

    def pending_beyond_test(
        self, threshold: pl.Expr, side: int, is_over_ratio: Array | bool = False
    ) -> Pending[OneSidedTest]:
        """Test whether each segment is steadily on the bad side or, past the ratio, far on it."""
        if self._loss is None:
            steadily, gap = self._by_t_test(threshold, side)
        else:
            steadily, gap = self._by_capped_t(threshold, side, _ERROR_FLOOR_SHARE)
        if not np.any(is_over_ratio):
            return steadily
        pending_baseline = self._baseline

        def far() -> OneSidedTest:
            # The scale is the baseline's alone, so that a wild model cannot hide in its own spread.
            baseline = pending_baseline()
            with np.errstate(all="ignore"):
                t = gap / (np.sqrt(2) * baseline.standard_error)
            p_value = np.where(
                is_over_ratio & (gap > 0), special.stdtr(baseline.units - 1, -t), 1.0
            )
            return OneSidedTest(p_value, np.full(len(gap), ""))

        return any_of([steadily, far])

    def pending_within_test(self, threshold: pl.Expr, side: int) -> Pending[OneSidedTest]:
        """Test whether the whole is on the good side."""
        if self._loss is None:
            return self._by_t_test(threshold, side).shown
        # Folds go together, so that all of them agreeing says less than it does of other units.
        least_error = 0 if self.estimator.variance_inflation is None else _ERROR_FLOOR_SHARE
        test = self._by_capped_t(threshold, side, least_error)

        def finish() -> OneSidedTest:
            p_value, reason = test.shown()
            luck = _luck(self._baseline().units)
            reason = first_reason(reason, (luck >= self.alpha, TOO_FEW_UNITS))
            return OneSidedTest(mask_untestable(np.maximum(p_value, luck), reason), reason)

        return finish

    def too_little_data_reason(self, units: Array) -> pl.Series:
        """Why so many units, or their events, are too few for any pass; or null."""
        reason = first_reason(
            np.full(len(units), ""),
            (~((units >= MIN_UNITS) & (_luck(units) < self.alpha)), TOO_FEW_UNITS),
            (self.estimator.pool.whole_lacks_events, FEW_EVENTS),
        )
        return to_series("too_little", reason)

    def _by_t_test(self, threshold: pl.Expr, side: int) -> _Test:
        excess = side * (pl.col(VALUE) - threshold)
        estimates = self.estimator.pending_estimates({"excess": excess})

        def finish() -> OneSidedTest:
            estimate = estimates()["excess"]
            estimate = estimate.mark_untestable(
                (self.estimator.pool.whole_lacks_events, FEW_EVENTS)
            )
            test = t_test(estimate, self.estimator.confidence.tail)
            p_value = np.where(estimate.value > 0, test.p_value / 2, 1.0)
            return OneSidedTest(mask_untestable(p_value, test.reason), test.reason)

        return _Test(finish, self.estimator.value(excess))

    def _by_capped_t(self, threshold: pl.Expr, side: int, share: float) -> _Test:
        """The test of the mean loss. `share` is for `_least_error`."""
        estimator, loss = self.estimator, str(self._loss)
        sign = side * self._metric.row_loss.slope  # type: ignore[union-attr]
        limit = loss_at(estimator, estimator.value(threshold), sign)
        gap = sign * (to_floats(estimator.partials[loss]) - limit)
        root = self._root_of_inflation
        inflation = np.max(np.nan_to_num(root, posinf=1) ** 2, initial=1)
        capped = CappedT(gap > 0, values_to_keep(self.alpha.min(initial=1) / 2, inflation))
        pending_baseline = self._baseline
        send = None
        if np.any(gap > 0):
            excess = self._excess_of_loss(side * (pl.col(VALUE) - threshold), limit)
            send = estimator.subscribe_to_influences({"x": excess}, capped.add, is_wanted=gap > 0)

        def finish() -> OneSidedTest:
            if send is not None:
                send()
            units, reason = pending_baseline().units, self._reason(threshold)
            with np.errstate(all="ignore"):
                t = capped.statistic(units, self._least_error(share, limit) / root)
            p_value = np.where(t > 0, special.stdtr(units - 1, -t / root), 1.0)
            return OneSidedTest(mask_untestable(p_value, reason), reason)

        return _Test(finish, gap)

    def _excess_of_loss(self, excess: pl.Expr, limit: Array) -> Linearization:
        """A score's excess over its threshold, as a linear function in units of the loss.

        At the threshold, its influence values are the units' losses less what is allowed them:
        new - k·old against a baseline.
        """
        estimator, loss = self.estimator, str(self._loss)
        at = estimator.partials.with_columns(pl.Series(loss, limit))
        if size := estimator.plan.sizes.get(loss):  # so that no slope depends on the predictions
            at = at.with_columns(pl.Series(size, abs(limit)))
        linear, _ = estimator.linearize(excess, at)
        with np.errstate(all="ignore"):
            per_loss = abs(linear.gradient.get(loss, np.nan))
            return linear._replace(gradient={c: s / per_loss for c, s in linear.gradient.items()})

    def _least_error(self, share: float, limit: Array) -> Array:
        if self._has_baseline:
            return np.asarray(share * self._baseline().standard_error)
        if self._metric.range == (0, 1):  # twenty hits in a row are no proof of a share above 95%
            return np.asarray(np.sqrt(limit * (1 - limit) / self.estimator.pool.rows))
        # As if against a baseline at the limit, whose losses vary by as much as their mean.
        return np.asarray(share * abs(limit) / np.sqrt(self._baseline().units))

    def _reason(self, threshold: pl.Expr) -> Array:
        estimator, pool = self.estimator, self.estimator.pool
        has_no_value = np.isnan(estimator.value(pl.col(VALUE))) | ~np.isfinite(
            estimator.value(threshold)
        )
        # Until its events come, any model is too high there, and no baseline shows by how much.
        is_blind = pool.lacks_events & (self._metric.direction == Direction.ZERO)
        return first_reason(
            np.full(len(pool.rows), ""),
            (has_no_value, NO_VALUE),
            (~(self._baseline().units >= MIN_UNITS), TOO_FEW_UNITS),
            (pool.whole_lacks_events | (is_blind & (not self._has_baseline)), FEW_EVENTS),
        )

    @property
    def _root_of_inflation(self) -> Array | float:
        return (
            1.0
            if self.estimator.variance_inflation is None
            else np.sqrt(self.estimator.variance_inflation)
        )

    @cached_property
    def _baseline(self) -> Pending[Estimate]:
        """Estimate the baseline's mean loss, or else its score. Without one, only count units."""
        estimator = self.estimator
        if self._loss is None:
            estimates = estimator.pending_estimates({BASELINE: pl.col(BASELINE)})
            return cache(lambda: estimates()[BASELINE])
        ones, weight = np.ones(estimator.table.height), estimator.plan.states[VALUE].weight
        slopes = {str(estimator.loss_column(BASELINE)): ones} if self._has_baseline else {}
        origin = estimator.partials.with_columns(**dict.fromkeys(slopes, 0.0))
        quantities = {"x": Linearization(weight, slopes, origin)}
        highest = 2 if self._has_baseline else 0  # a standard error takes two powers
        summed = estimator.pending_power_sums(quantities, jackknife=False, highest=highest)

        @cache
        def finish() -> Estimate:
            powers, units, shares = summed()["x"]
            with np.errstate(all="ignore"):
                estimate = jackknife_estimate(powers[0], powers, units / (units - 1), units, shares)
                error = np.fmax(
                    estimate.standard_error, estimator.pool.min_standard_error(estimate)
                )
                return replace(estimate, standard_error=error * self._root_of_inflation)

        return finish


def _luck(units: Array) -> Array:
    """The chance that every unit favours a model that is merely as good."""
    return np.asarray(0.5**units)
