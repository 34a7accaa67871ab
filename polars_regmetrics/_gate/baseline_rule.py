"""The gate's comparison with a baseline, on the rows that both models predict.

The threshold is the baseline's score, made worse by the margin. The burden of proof differs: on
all rows a model must be shown to be within the threshold, while a segment fails only if it is
shown to be beyond it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from .._core.definition import Definition
from .._core.lazy import Array, np
from .._core.warning import count_noun
from .._inference.estimate import (
    FEW_EVENTS,
    MIN_UNITS,
    RESTS_ON_EXTREME,
    TOO_FEW_UNITS,
)
from .._inference.estimator import Estimator
from .._inference.influence import Pending
from .._partials.plan import LABELLED
from .._requests.pairing import BASELINE, VALUE
from .._results.layout import MODEL
from .._scans.sample import Sample
from .no_worse import pending_is_never_worse
from .rule_rows import (
    FAIL,
    PASS,
    PendingRuleRows,
    Verdict,
    format_value,
    rule_rows,
    untested_clause,
)
from .segment_rule import SegmentResult, SegmentTests, segment_results
from .threshold_tests import OneSidedTest, ThresholdTests, all_of, any_of

BASELINE_RULE = "baseline"
_ROUNDING = 1e-9  # two scores that differ by no more than this share count as equal
# Folds share training rows, so their agreeing says less than that of independent units. On all
# rows, this share of the baseline's standard error is added to that of their difference.
_ADDED_ERROR_SHARE_OF_FOLDS = 0.1


class _OverallResult(NamedTuple):
    """What the comparison found for one model on all rows."""

    value: float
    baseline_value: float
    threshold: float
    paired_rows: int
    labelled_rows: int
    min_paired_rows: float
    compared_units: float  # rows or clusters
    is_beyond: bool | None  # None if the score or the threshold is null or NaN
    is_significant: bool  # it is within the threshold by more than chance explains
    untested_reason: str | None
    is_never_worse: bool  # no row or cluster has a larger loss than the baseline's
    lacks_events: bool  # too few actuals are not 0


@dataclass(frozen=True, kw_only=True)
class BaselineRule:
    """The rule that a model is worse than the baseline by no more than the margin."""

    paired: Sample  # has the scores `VALUE` and `BASELINE`, by segment
    whole: Estimator  # has the paired scores on all rows
    metric: Definition
    baseline: str
    margin: float
    max_ratio: float | None

    def pending_overall_verdicts(self, minimums: pl.DataFrame) -> PendingRuleRows:
        """Start to judge each model on all rows. Call the result for the gate's table rows.

        `minimums` has the `min_paired_rows` of each model and target.
        """
        keys = self.whole.keys
        tests = ThresholdTests(self.whole)
        pending_test = self._pending_within_test(tests)
        pending_units = tests.pending_units
        pending_never_worse = pending_is_never_worse(self.whole, _ROUNDING)

        def decide() -> pl.DataFrame:
            table = tests.scores_with(pending_test())
            table = with_threshold(table, self.metric, self.margin).with_columns(
                compared_units=pending_units(),
                is_never_worse=pending_never_worse(),
                lacks_events=self.whole.pool.family_lacks_events,
            )
            table = table.join(
                minimums, [*keys, MODEL], "left", nulls_equal=True, maintain_order="left"
            )
            results = table.with_columns(paired_rows="n", labelled_rows=LABELLED)
            verdicts = (
                self._overall_verdict(_OverallResult(*row))
                for row in results.select(_OverallResult._fields).iter_rows()
            )
            return rule_rows(table, keys, BASELINE_RULE, verdicts)

        return decide

    def pending_segment_verdicts(self, keys: Sequence[str]) -> PendingRuleRows:
        """Start to judge each segment of `keys`. Call the result for the gate's table rows."""
        segments = Estimator(self.paired.regroup_with_per(keys), self.whole.confidence)
        tests = SegmentTests(segments, self.whole, self.max_ratio)
        pending_results = tests.pending_against_baseline(self._bounds)

        def decide() -> pl.DataFrame:
            table = with_threshold(pending_results(), self.metric, self.margin)
            scores = table[VALUE], table[BASELINE], table["threshold"]
            verdicts = map(self._segment_verdict, segment_results(table), *scores)
            return rule_rows(table, keys, BASELINE_RULE, verdicts)

        return decide

    @property
    def _min_units(self) -> int:
        """The fewest units that would not all favour an equally good model by chance."""
        return max(MIN_UNITS, math.floor(-math.log2(self.whole.confidence.alpha)) + 1)

    def _pending_within_test(self, tests: ThresholdTests) -> Pending[OneSidedTest]:
        """Start the test that each score is within the threshold. Call the result for p-values."""
        added_error = self._pending_added_error()

        def pending_past(bound: pl.Expr, side: int) -> Pending[OneSidedTest]:
            return tests.pending_test(tests.threshold(bound, side), added_error)

        if worse_sign := self.metric.direction.worse_sign:
            pending_test = pending_past(self._bounds[0], -worse_sign)
        else:  # a bias must be between the two bounds, whichever of them is the higher
            bound, mirrored = self._bounds
            pending_test = any_of(
                all_of([pending_past(bound, -side), pending_past(mirrored, side)])
                for side in (1, -1)
            )
        if self.whole.loss_column(VALUE) is None:
            return pending_test
        return lambda: pending_test().unless(tests.pending_units() < self._min_units, TOO_FEW_UNITS)

    def _pending_added_error(self) -> Pending[Array]:
        if self.whole.variance_inflation is None:
            return lambda: np.zeros(self.whole.table.height)
        pending = self.whole.pending_estimates({BASELINE: pl.col(BASELINE)})
        return lambda: _ADDED_ERROR_SHARE_OF_FOLDS * pending()[BASELINE].standard_error

    @property
    def _bounds(self) -> list[pl.Expr]:
        """The thresholds to test against, widened for rounding: one, or ± it for a bias."""
        bound = _threshold(self.metric, self.margin, _ROUNDING)
        return [bound] if self.metric.direction.worse_sign else [bound, -bound]

    def _describe_scores(self, value: float | None, baseline_value: float | None) -> str:
        """Return the opening of a reason, such as "mae is 3 against 2 for 'old'"."""
        values = f"{format_value(value)} against {format_value(baseline_value)}"
        return f"{self.metric.name} is {values} for {self.baseline!r}"

    def _segment_verdict(
        self, result: SegmentResult, value: float, baseline_value: float, threshold: float
    ) -> Verdict:
        return result.verdict(
            score=self._describe_scores(value, baseline_value),
            threshold=_describe_threshold(threshold),
            beyond=f"beyond {_describe_threshold(threshold)}",
            max_ratio=self.max_ratio,
        )

    def _overall_verdict(self, result: _OverallResult) -> Verdict:
        """Return the status, pass or fail, and the reason of one model on all rows.

        It passes if a test shows it to be within the threshold. With enough data it also passes
        if it is worse in no unit, or if it is within the threshold by a metric that has no test.
        """
        scores = self._describe_scores(result.value, result.baseline_value)
        threshold = _describe_threshold(result.threshold)
        labelled = count_noun(result.labelled_rows, "row")
        paired = f"{result.paired_rows:,} of {labelled} with an actual"
        within = f"{scores}, within {threshold}"
        if result.paired_rows < result.labelled_rows:
            within += f", on {paired}"

        if result.paired_rows < result.min_paired_rows:
            return Verdict(FAIL, f"{scores}, but both predict only {paired}")
        if result.is_beyond:
            return Verdict(FAIL, f"{scores}, beyond {threshold}")
        if result.is_significant:
            return Verdict(PASS, within)

        is_within = result.is_beyond is False and math.isfinite(result.value)
        metric_has_no_test = result.untested_reason == RESTS_ON_EXTREME
        if is_within and (metric_has_no_test or result.is_never_worse):
            if result.compared_units < self._min_units or result.lacks_events:
                reason = TOO_FEW_UNITS if result.compared_units < self._min_units else FEW_EVENTS
                return self._untested_failure(scores, reason, result.compared_units)
            if metric_has_no_test:
                return Verdict(
                    PASS, f"{within}, accepted without a test because {RESTS_ON_EXTREME}"
                )
            return Verdict(PASS, f"{within}, and no worse in any row or cluster")
        if result.untested_reason:
            return self._untested_failure(scores, result.untested_reason, result.compared_units)
        advice = "use more data or a wider margin"
        return Verdict(FAIL, f"{scores}, not shown to be within {threshold}: {advice}")

    def _untested_failure(self, scores: str, reason: str, units: float) -> Verdict:
        """Return a failing verdict which says that a model could not be tested, and why."""
        # A median may have that many units and still need more, for its bootstrap.
        lacks_minimum = reason == TOO_FEW_UNITS and not units >= self._min_units
        advice = f": it takes at least {self._min_units}" if lacks_minimum else ""
        return Verdict(FAIL, f"{scores}, {untested_clause(reason)}{advice}")


def with_threshold(scores: pl.DataFrame, metric: Definition, margin: float) -> pl.DataFrame:
    """Add the columns `threshold` and `is_beyond`, which is null where a score is no number."""
    direction = metric.direction
    threshold = _threshold(metric, margin)
    badness = direction.badness(pl.col(VALUE)).fill_nan(None)
    allowed_badness = direction.badness(_threshold(metric, margin, _ROUNDING)).fill_nan(None)
    return scores.with_columns(
        threshold=threshold if direction.worse_sign else threshold.abs(),
        is_beyond=badness > allowed_badness,
    )


def _threshold(metric: Definition, margin: float, tolerance: float = 0.0) -> pl.Expr:
    """Return the worst acceptable score: the baseline's, worse by the margin and a `tolerance`.

    For a metric that is best at 0, such as a bias, it has the baseline's sign.
    """
    baseline = pl.col(BASELINE)
    if worse_sign := metric.direction.worse_sign:
        error = (baseline - metric.best).abs()
        return baseline + worse_sign * (error * (margin + tolerance) + tolerance * abs(metric.best))
    return baseline * (1 + margin + tolerance)


def _describe_threshold(threshold: float | None) -> str:
    return f"the threshold of {format_value(threshold)}"
