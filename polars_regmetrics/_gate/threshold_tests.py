"""One-sided tests of a score against a threshold, from its independent units: rows or clusters.

A score that follows a mean loss, as MAE, RMSE and R² do, gets the capped t test of `capped_t.py`.
It tests the mean of d, which is a unit's loss minus the loss that the threshold allows it. Against
a baseline, d = new − k·old, where k is the margin as a ratio of losses: 1.02² for 2% on RMSE.
Larger errors never weaken that test's evidence against a model, nor strengthen that for it.

Any other score gets the ordinary t test.
"""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import NamedTuple

import polars as pl

from .._core.lazy import Array, np, special
from .._inference.capped_t import CappedT, values_to_keep
from .._inference.estimate import (
    FEW_EVENTS,
    MIN_UNITS,
    NO_VALUE,
    TOO_FEW_UNITS,
    first_reason,
    mask_untestable,
)
from .._inference.estimator import Estimator
from .._inference.gradient import to_floats
from .._inference.influence import Linearization, Pending
from .._inference.intervals import to_series
from .._inference.significance import t_test
from .._requests.pairing import VALUE
from .loss_at import loss_at


class Threshold(NamedTuple):
    """What a score is tested to be past."""

    score: pl.Expr  # a literal, or an expression of `BASELINE`
    side: int  # 1 to test that the score is above it, and -1 below
    loss: Array | None  # the mean loss that gives that score in each segment, if there is one


class OneSidedTest(NamedTuple):
    """The result of a one-sided test, with an element for each segment and model."""

    p_value: Array  # NaN where no test was possible
    untested_reason: Array  # why not, or ""

    def unless(self, is_untestable: Array, reason: str) -> "OneSidedTest":
        """Return the test with no p-value, for this reason, where it `is_untestable`."""
        reasons = first_reason(self.untested_reason, (is_untestable, reason))
        return OneSidedTest(mask_untestable(self.p_value, reasons), reasons)


def all_of(tests: Iterable[Pending[OneSidedTest]]) -> Pending[OneSidedTest]:
    """Combine pending tests into one that is significant only if all are: the largest p-value."""
    return partial(_combine, list(tests), np.max)


def any_of(tests: Iterable[Pending[OneSidedTest]]) -> Pending[OneSidedTest]:
    """Combine pending tests into one that is significant if any is: the smallest p-value."""
    return partial(_combine, list(tests), np.min)


def _combine(tests: Iterable[Pending[OneSidedTest]], pick: Callable[..., Array]) -> OneSidedTest:
    results = [finish_test() for finish_test in tests]
    reason = results[0].untested_reason
    for later in results[1:]:
        reason = np.where(reason == "", later.untested_reason, reason)
    return OneSidedTest(pick([result.p_value for result in results], axis=0), reason)


class ThresholdTests:
    """Tests the score `VALUE` of each segment and model of an estimator against thresholds."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self._loss_column = estimator.loss_column(VALUE)
        # Bonferroni's correction. Unlike Holm's, it keeps one segment's p-value from changing
        # another's status.
        segments = estimator.pool.family_total(estimator.pool.rows > 0)
        self.alpha = estimator.confidence.alpha / segments.clip(1)

    def threshold(self, score: pl.Expr, side: int) -> Threshold:
        """Return the `Threshold` at this score."""
        if self._loss_column is None:
            return Threshold(score, side, None)
        loss = loss_at(self.estimator, self.estimator.value(score), self._loss_sign(side))
        return Threshold(score, side, loss)

    def scores_with(self, test: OneSidedTest) -> pl.DataFrame:
        """Return the scores by segment and model, with `is_significant` and `untested_reason`.

        The column `n` counts rows, also with `per=`.
        """
        table = self.estimator.table.with_columns(
            to_series("untested_reason", test.untested_reason),
            is_significant=test.p_value < self.alpha,
        )
        return self.estimator.sample.with_row_counts(table)

    def pending_test(
        self, threshold: Threshold, added_error: Pending[Array]
    ) -> Pending[OneSidedTest]:
        """Start the test that each score is past the threshold. Call the result for p-values.

        The capped t test adds `added_error`, in quadrature, to the standard error of the mean loss.
        """
        if threshold.loss is None:
            pending = self._pending_t_test(threshold)
        else:
            pending = self._pending_capped_t_test(threshold, threshold.loss, added_error)
        return lambda: pending().unless(self.estimator.pool.family_lacks_events, FEW_EVENTS)

    @cached_property
    def pending_units(self) -> Pending[Array]:
        """A function that gives each segment's number of units. It may join the second scan."""
        estimator = self.estimator
        state = estimator.plan.states.get(VALUE)  # a median has only its count
        nothing = Linearization(state.weight if state else "n", {}, estimator.partials)
        pending_sums = estimator.pending_power_sums({"x": nothing}, highest=0)
        return lambda: pending_sums()["x"].units

    def _pending_t_test(self, threshold: Threshold) -> Pending[OneSidedTest]:
        excess = threshold.side * (pl.col(VALUE) - threshold.score)
        pending_estimates = self.estimator.pending_estimates({"excess": excess})

        def result() -> OneSidedTest:
            estimate = pending_estimates()["excess"]
            test = t_test(estimate, self.estimator.confidence.tail)
            p_value = np.where(estimate.value > 0, test.p_value / 2, 1.0)
            return OneSidedTest(mask_untestable(p_value, test.reason), test.reason)

        return result

    def _pending_capped_t_test(
        self, threshold: Threshold, allowed_loss: Array, added_error: Pending[Array]
    ) -> Pending[OneSidedTest]:
        estimator = self.estimator
        mean_loss = to_floats(estimator.partials[str(self._loss_column)])
        # The other segments have a p-value of 1, whatever their units' d.
        is_past = self._loss_sign(threshold.side) * (mean_loss - allowed_loss) > 0
        inflation = 1.0 if estimator.variance_inflation is None else estimator.variance_inflation
        most_inflation = np.max(np.nan_to_num(inflation, posinf=1), initial=1)
        capped_t = CappedT(is_past, values_to_keep(self.alpha.min(initial=1) / 2, most_inflation))
        pending_units = self.pending_units
        feed_units = None
        if np.any(is_past):
            d = self._linearize_excess(threshold, allowed_loss)
            feed_units = estimator.subscribe_to_influences({"x": d}, capped_t.add, is_past)

        def result() -> OneSidedTest:
            if feed_units is not None:
                feed_units()
            units = pending_units()
            with np.errstate(all="ignore"):
                t = capped_t.statistic(units, added_error() / inflation**0.5) / inflation**0.5
            p_value = np.where(t > 0, special.stdtr(units - 1, -t), 1.0)
            has_no_score = np.isnan(estimator.value(pl.col(VALUE)))
            has_no_score |= ~np.isfinite(estimator.value(threshold.score))
            test = OneSidedTest(p_value, np.full(len(t), "")).unless(has_no_score, NO_VALUE)
            return test.unless(~(units >= MIN_UNITS), TOO_FEW_UNITS)

        return result

    def _loss_sign(self, side: int) -> int:
        """Return 1 if a larger loss moves the score towards `side`, and else -1."""
        return side * self.estimator.scores[VALUE].metric.row_loss.slope  # type: ignore[union-attr]

    def _linearize_excess(self, threshold: Threshold, allowed_loss: Array) -> Linearization:
        """Return the linear form that gives each unit's d: its loss minus what it is allowed.

        It is the gradient of the score's excess at the point where the mean loss is the allowed
        one, scaled so that the model's loss has a slope of ±1. The baseline's loss then has a slope
        of ∓k, which makes d = new − k·old without a formula for each metric.
        """
        estimator = self.estimator
        loss = str(self._loss_column)
        at_threshold = estimator.partials.with_columns(pl.Series(loss, allowed_loss))
        if size := estimator.plan.sizes.get(loss):  # so that no slope depends on the predictions
            at_threshold = at_threshold.with_columns(pl.Series(size, abs(allowed_loss)))
        excess = threshold.side * (pl.col(VALUE) - threshold.score)
        linear, _ = estimator.linearize(excess, at_threshold)
        with np.errstate(all="ignore"):
            loss_slope = abs(linear.gradient.get(loss, np.nan))
            gradient = {column: slope / loss_slope for column, slope in linear.gradient.items()}
        return linear._replace(gradient=gradient)
