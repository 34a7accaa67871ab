"""One-sided tests of a score against a threshold, from its independent units: rows or clusters.

A score that follows a mean loss, as MAE, RMSE and R² do, gets the capped t test of `capped_t.py`.
It tests the mean of d, which is a unit's loss minus the loss that the threshold allows it. Against
a baseline, d = new − k·old, where k is the margin as a ratio of losses: 1.02² for 2% on RMSE.
Larger errors never weaken that test's evidence against a model, nor strengthen that for it.

Any other score gets the ordinary t test. In both, a segment's result does not depend on the size
of the model's errors in other segments, only on how many segments share Bonferroni's correction.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import polars as pl

from .._core.direction import Direction
from .._core.lazy import Array, np, special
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
from .._requests.pairing import BASELINE, VALUE
from .loss_at import loss_at

# This share of the baseline's standard error is added, in quadrature, to that of the difference,
# and so is a floor under it. Without it, a model very slightly worse on each of a few units fails.
# The test that a score is within its threshold has this floor only with folds.
_ERROR_FLOOR_SHARE = 0.1


class OneSidedTest(NamedTuple):
    """The result of a one-sided test, with an element for each segment and model."""

    p_value: Array  # NaN where no test was possible
    untested_reason: Array  # why not, or ""


def all_of(tests: Iterable[Pending[OneSidedTest]]) -> Pending[OneSidedTest]:
    """Combine pending tests into one that is significant only if all are: the largest p-value."""
    return partial(_combine, list(tests), np.max)


def any_of(tests: Iterable[Pending[OneSidedTest]]) -> Pending[OneSidedTest]:
    """Combine pending tests into one that is significant if any is: the smallest p-value."""
    return partial(_combine, list(tests), np.min)


def _combine(tests: Iterable[Pending[OneSidedTest]], pick: Callable[..., Array]) -> OneSidedTest:
    """Finish the tests, and return one with the p-value that `pick` selects for each segment.

    A segment that any test could not judge stays untested, with the first such test's reason.
    """
    results = [finish_test() for finish_test in tests]
    reason = results[0].untested_reason
    for later in results[1:]:
        reason = np.where(reason == "", later.untested_reason, reason)
    return OneSidedTest(pick([result.p_value for result in results], axis=0), reason)


class _StartedTest(NamedTuple):
    """A test that has yet to see the units, with the effect that it is to judge."""

    pending_result: Pending[OneSidedTest]
    excess: Array  # how far the mean loss, or else the score, is past the threshold


class ThresholdTests:
    """Tests the score `VALUE` of each segment and model of an estimator against thresholds.

    A threshold is a literal, or an expression of `BASELINE`. A `side` is 1 to test that the score
    is above the threshold, and -1 to test that it is below.
    """

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self._metric = estimator.scores[VALUE].metric
        self._loss_column = estimator.loss_column(VALUE)
        self._has_baseline = BASELINE in estimator.scores
        # Bonferroni's correction. Unlike Holm's, it keeps one segment's p-value from changing
        # another's status.
        testable_segments = estimator.pool.family_total(estimator.pool.rows >= MIN_UNITS)
        self._alpha = estimator.confidence.alpha / testable_segments.clip(1)

    def scores_with(self, test: OneSidedTest) -> pl.DataFrame:
        """Return the table of scores by segment and model, with a column for each field of `test`.

        NaN and "" become null.
        """
        return self.estimator.table.with_columns(*map(to_series, test._fields, test))

    def is_significant(self, test: OneSidedTest) -> Array:
        """Flag the segments whose p-value is below alpha, after Bonferroni's correction."""
        return np.asarray(test.p_value < self._alpha)

    def pending_beyond_test(
        self, threshold: pl.Expr, side: int, is_over_ratio: Array | bool = False
    ) -> Pending[OneSidedTest]:
        """Start the one-sided test that each segment's score is past the threshold on a bad `side`.

        Call the result for the p-values. A segment that `is_over_ratio`, with over `max_ratio`
        times the baseline's error, also gets a test for gross errors, and the smaller p-value.
        """
        if self._loss_column is None:
            test = self._start_t_test(threshold, side)
        else:
            test = self._start_capped_t_test(threshold, side, _ERROR_FLOOR_SHARE)
        if not np.any(is_over_ratio):
            return test.pending_result
        return any_of([test.pending_result, self._pending_gross_t_test(test.excess, is_over_ratio)])

    def pending_within_test(self, threshold: pl.Expr, side: int) -> Pending[OneSidedTest]:
        """Start the one-sided test that the score on all rows is on the good `side` of a threshold.

        Call the result for the p-values. For a mean loss on n units, they are at least 2⁻ⁿ.
        """
        if self._loss_column is None:
            return self._start_t_test(threshold, side).pending_result
        # Folds share training rows, so their agreeing says less than that of independent units.
        has_folds = self.estimator.variance_inflation is not None
        test = self._start_capped_t_test(threshold, side, _ERROR_FLOOR_SHARE if has_folds else 0)
        pending_baseline = self._pending_baseline

        def bounded_by_sign_test() -> OneSidedTest:
            p_value, reason = test.pending_result()
            smallest_p = _smallest_sign_test_p(pending_baseline().units)
            reason = first_reason(reason, (smallest_p >= self._alpha, TOO_FEW_UNITS))
            return OneSidedTest(mask_untestable(np.maximum(p_value, smallest_p), reason), reason)

        return bounded_by_sign_test

    def too_little_data_reason(self, units: Array) -> pl.Series:
        """Return for each segment why it has too little data to pass, or null if it has enough.

        It may have too few `units`, or the data too few actuals other than 0.
        """
        has_enough_units = (units >= MIN_UNITS) & (_smallest_sign_test_p(units) < self._alpha)
        reason = first_reason(
            np.full(len(units), ""),
            (~has_enough_units, TOO_FEW_UNITS),
            (self.estimator.pool.family_lacks_events, FEW_EVENTS),
        )
        return to_series("reason", reason)

    def _pending_gross_t_test(
        self, excess: Array, is_over_ratio: Array | bool
    ) -> Pending[OneSidedTest]:
        """Start a one-sided t test of each `excess`, scaled by the baseline's standard error alone.

        So a model with a few huge errors cannot hide in its own variance. Call the result for the
        p-values, which are 1 unless the segment `is_over_ratio`.
        """
        pending_baseline = self._pending_baseline  # registers it for the shared scan

        def result() -> OneSidedTest:
            baseline = pending_baseline()
            with np.errstate(all="ignore"):
                t = excess / (np.sqrt(2) * baseline.standard_error)
            p_value = np.where(
                is_over_ratio & (excess > 0), special.stdtr(baseline.units - 1, -t), 1.0
            )
            return OneSidedTest(p_value, np.full(len(excess), ""))

        return result

    def _start_t_test(self, threshold: pl.Expr, side: int) -> _StartedTest:
        """Start the ordinary one-sided t test that the score is past the threshold on `side`.

        Return the pending p-values, and how far past the threshold each score is.
        """
        excess = side * (pl.col(VALUE) - threshold)
        pending_estimates = self.estimator.pending_estimates({"excess": excess})

        def result() -> OneSidedTest:
            estimate = pending_estimates()["excess"].mark_untestable(
                (self.estimator.pool.family_lacks_events, FEW_EVENTS)
            )
            test = t_test(estimate, self.estimator.confidence.tail)
            p_value = np.where(estimate.value > 0, test.p_value / 2, 1.0)
            return OneSidedTest(mask_untestable(p_value, test.reason), test.reason)

        return _StartedTest(result, self.estimator.value(excess))

    def _start_capped_t_test(
        self, threshold: pl.Expr, side: int, error_floor_share: float
    ) -> _StartedTest:
        """Start the capped t test that the mean loss is past what the threshold allows, on `side`.

        Return the pending p-values, and how far past the allowed loss each mean loss is. "Past"
        means on `side`, so it is the good side when the test is that a score is within.

        Example: RMSE with a margin of 2%, and `side` 1. The threshold is 1.02 × the baseline's
        RMSE, so the allowed mean loss is 1.02² × its MSE. Each row gives the test the value
        d = new error² − 1.02² × old error², and the mean of d is the returned excess. With
        `side` -1 the sign of d is reversed, so the cap limits the model's largest gains.
        """
        estimator = self.estimator
        # 1 if a larger loss moves the score towards `side`, and -1 if a smaller one does.
        loss_sign = side * self._metric.row_loss.slope  # type: ignore[union-attr]
        allowed_loss = loss_at(estimator, estimator.value(threshold), loss_sign)
        mean_loss = to_floats(estimator.partials[str(self._loss_column)])
        loss_excess = loss_sign * (mean_loss - allowed_loss)
        is_past = loss_excess > 0  # the others have a p-value of 1, whatever their units' d

        error_inflation = self._error_inflation
        most_inflation = np.max(np.nan_to_num(error_inflation, posinf=1) ** 2, initial=1)
        capped_t = CappedT(is_past, values_to_keep(self._alpha.min(initial=1) / 2, most_inflation))
        pending_baseline = self._pending_baseline  # registers it for the shared scan
        feed_units = None
        if np.any(is_past):
            score_excess = side * (pl.col(VALUE) - threshold)
            d = self._linearize_excess(score_excess, allowed_loss)
            feed_units = estimator.subscribe_to_influences(
                {"x": d}, capped_t.add, is_wanted=is_past
            )

        def result() -> OneSidedTest:
            if feed_units is not None:
                feed_units()
            baseline = pending_baseline()
            units = baseline.units
            reason = self._untested_reason(threshold, units)
            with np.errstate(all="ignore"):
                floor = self._error_floor(error_floor_share, baseline, allowed_loss)
                t = capped_t.statistic(units, floor / error_inflation)
            p_value = np.where(t > 0, special.stdtr(units - 1, -t / error_inflation), 1.0)
            return OneSidedTest(mask_untestable(p_value, reason), reason)

        return _StartedTest(result, loss_excess)

    def _linearize_excess(self, score_excess: pl.Expr, allowed_loss: Array) -> Linearization:
        """Return the linear form that gives each unit's d: its loss minus what it is allowed.

        It is the gradient of `score_excess` at the point where the mean loss is the allowed one,
        scaled so that the model's loss has a slope of ±1. Against a baseline, the baseline's loss
        then has a slope of ∓k, which makes d = new − k·old without a formula for each metric.
        """
        estimator = self.estimator
        loss = str(self._loss_column)
        at_threshold = estimator.partials.with_columns(pl.Series(loss, allowed_loss))
        if size := estimator.plan.sizes.get(loss):  # so that no slope depends on the predictions
            at_threshold = at_threshold.with_columns(pl.Series(size, abs(allowed_loss)))
        linear, _ = estimator.linearize(score_excess, at_threshold)
        with np.errstate(all="ignore"):
            loss_slope = abs(linear.gradient.get(loss, np.nan))
            gradient = {column: slope / loss_slope for column, slope in linear.gradient.items()}
        return linear._replace(gradient=gradient)

    def _error_floor(self, share: float, baseline: Estimate, allowed_loss: Array) -> Array:
        """Return for each segment the smallest standard error that its t statistic may have.

        With a baseline, it is `share` × the baseline's standard error. Against a limit, it is
        `share` × |allowed_loss| / √units. But for a metric from 0 to 1 against a limit, it is the
        binomial standard error at the limit, whatever `share` is.
        """
        if self._has_baseline:
            return np.asarray(share * baseline.standard_error)
        if self._metric.range == (0, 1):  # twenty hits in a row are no proof of a share above 95%
            return np.asarray(np.sqrt(allowed_loss * (1 - allowed_loss) / self.estimator.pool.rows))
        # As if against a baseline at the limit, whose losses vary by as much as their mean.
        return np.asarray(share * abs(allowed_loss) / np.sqrt(baseline.units))

    def _untested_reason(self, threshold: pl.Expr, units: Array) -> Array:
        """Return for each segment why the capped t test cannot judge it, or "" if it can."""
        estimator = self.estimator
        pool = estimator.pool
        has_no_score = np.isnan(estimator.value(pl.col(VALUE)))
        has_no_threshold = ~np.isfinite(estimator.value(threshold))
        # While a segment has few actuals other than 0, every model predicts too much there. So its
        # bias can be tested against a baseline's, but not against a limit.
        is_limit_on_bias = self._metric.direction == Direction.ZERO and not self._has_baseline
        return first_reason(
            np.full(len(pool.rows), ""),
            (has_no_score | has_no_threshold, NO_VALUE),
            (~(units >= MIN_UNITS), TOO_FEW_UNITS),
            (pool.family_lacks_events | (pool.lacks_events & is_limit_on_bias), FEW_EVENTS),
        )

    @property
    def _error_inflation(self) -> Array | float:
        """The factor by which cross-validation widens each standard error: 1 without folds."""
        inflation = self.estimator.variance_inflation
        return 1.0 if inflation is None else np.sqrt(inflation)

    @cached_property
    def _pending_baseline(self) -> Pending[Estimate]:
        """A callable that gives the estimate of the baseline's mean loss, or else of its score.

        The first use of this property registers the estimate for the second scan of the rows.
        Without a baseline, only the estimate's count of `units` has a meaning.
        """
        estimator = self.estimator
        if self._loss_column is None:
            pending_estimates = estimator.pending_estimates({BASELINE: pl.col(BASELINE)})
            return cache(lambda: pending_estimates()[BASELINE])
        # Linearized at 0, a unit's influence is its baseline loss times its share of the weight.
        # The sum of those is the mean loss, and their spread gives its standard error.
        ones = np.ones(estimator.table.height)
        gradient = {str(estimator.loss_column(BASELINE)): ones} if self._has_baseline else {}
        origin = estimator.partials.with_columns(**dict.fromkeys(gradient, 0.0))
        quantities = {"x": Linearization(estimator.plan.states[VALUE].weight, gradient, origin)}
        highest = 2 if self._has_baseline else 0  # a standard error takes two powers
        pending_sums = estimator.pending_power_sums(quantities, jackknife=False, highest=highest)

        @cache
        def baseline_estimate() -> Estimate:
            powers, units, shares = pending_sums()["x"]
            with np.errstate(all="ignore"):
                estimate = jackknife_estimate(powers[0], powers, units / (units - 1), units, shares)
                error = np.fmax(
                    estimate.standard_error, estimator.pool.min_standard_error(estimate)
                )
                return replace(estimate, standard_error=error * self._error_inflation)

        return baseline_estimate


def _smallest_sign_test_p(units: Array) -> Array:
    """Return 2⁻ⁿ for each count: the chance that all n units favour a model that is as good."""
    return np.asarray(0.5**units)
