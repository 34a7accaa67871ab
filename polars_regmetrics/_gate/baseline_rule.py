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
from .._core.lazy import Array
from .._core.warning import count_noun
from .._inference.confidence import Confidence
from .._inference.estimate import RESTS_ON_EXTREME, TOO_FEW_UNITS
from .._inference.estimator import Estimator
from .._inference.influence import Pending
from .._partials.plan import LABELLED
from .._requests.pairing import BASELINE, VALUE
from .._results.layout import MODEL
from .._scans.sample import Sample
from .data_rule import MIN_JUDGED_SHARE
from .gross_errors import grossly_worse_than_baseline, needs_gamma_test
from .no_worse import pending_unit_comparison
from .rule_rows import (
    FAIL,
    PASS,
    PendingRuleRows,
    SegmentResult,
    Verdict,
    format_value,
    rule_rows,
    segment_results,
    segment_verdict,
    untested_clause,
)
from .threshold_tests import OneSidedTest, ThresholdTests, all_of, any_of

BASELINE_RULE = "baseline"
_ROUNDING = 1e-9  # two scores that differ by no more than this share count as equal


class _OverallResult(NamedTuple):
    """What the comparison found for one model on all rows."""

    value: float
    baseline_value: float
    threshold: float
    paired_rows: int
    labelled_rows: int
    rows_to_pair: float  # the model's own, or more if it lacks more than `max_missing` allows
    compared_units: float  # rows or clusters
    is_beyond: bool | None  # None if the score or the threshold is null or NaN
    is_shown_within: bool  # by more than chance explains
    untested_reason: str | None
    is_never_worse: bool  # no row or cluster has a larger loss than the baseline's
    too_little_data: str | None  # why there is too little data for any pass


@dataclass(frozen=True, kw_only=True)
class BaselineRule:
    """The rule that a model is worse than the baseline by no more than the margin."""

    paired: Sample  # has the scores `VALUE` and `BASELINE`, by segment
    unpaired: Sample  # has `VALUE` on the rows that the baseline lacks
    metric: Definition
    baseline: str
    margin: float
    max_ratio: float | None
    max_missing: float
    confidence: Confidence

    def pending_overall_verdicts(self, keys: Sequence[str]) -> PendingRuleRows:
        """Start to judge each model on all rows. Call the result for its rows of the gate's table.

        `keys` are empty, or hold the target if there are several.
        """
        tests = self._threshold_tests(keys)
        pending_test = self._pending_within_test(tests)
        pending_comparison = pending_unit_comparison(tests.estimator, _ROUNDING)

        def decide() -> pl.DataFrame:
            by_unit = pending_comparison()
            test = pending_test()
            table = tests.estimator.sample.with_row_counts(
                self._with_threshold(tests.scores_with(test)).with_columns(
                    is_shown_within=tests.is_significant(test),
                    compared_units=by_unit.units,
                    is_never_worse=by_unit.is_never_worse,
                    too_little_data=tests.too_little_data_reason(by_unit.units),
                )
            )
            unpaired = self.unpaired.regroup(keys).segments.table.select(*keys, MODEL, unpaired="n")
            table = table.join(unpaired, [*keys, MODEL], nulls_equal=True, maintain_order="left")
            least_rows = (1 - self.max_missing) * pl.col(LABELLED)
            results = table.with_columns(
                paired_rows="n",
                labelled_rows=LABELLED,
                rows_to_pair=pl.max_horizontal(pl.col("n") + pl.col("unpaired"), least_rows),
            )
            verdicts = (
                self._overall_verdict(_OverallResult(*row))
                for row in results.select(_OverallResult._fields).iter_rows()
            )
            return rule_rows(table, keys, BASELINE_RULE, verdicts)

        return decide

    def pending_segment_verdicts(self, keys: Sequence[str]) -> PendingRuleRows:
        """Register the tests of each segment of `keys` against the baseline, for the second scan.

        Call the result for a DataFrame with the status and reason of each segment and model.
        """
        pending_results = self.pending_segment_tests(keys)

        def decide() -> pl.DataFrame:
            table = pending_results()
            scores = table[VALUE], table[BASELINE], table["threshold"]
            verdicts = map(self._segment_verdict, segment_results(table), *scores)
            return rule_rows(table, keys, BASELINE_RULE, verdicts)

        return decide

    def pending_segment_tests(self, keys: Sequence[str]) -> Pending[pl.DataFrame]:
        """Start the tests that each segment of `keys` is beyond the threshold.

        Call the result for a table with a row for each segment and model: both scores, the
        `threshold`, the `p_value` and the fields of `SegmentResult`.
        """
        tests = self._threshold_tests(keys)
        estimator = tests.estimator
        # A segment over `max_ratio` gets up to two more tests. One is a t test, which becomes part
        # of its p-value below. The gamma test is for those whose rows cannot be tested one by one.
        # It needs only the first scan, and fails a segment by itself, through `is_gross`.
        is_over_ratio = self._is_over_ratio(estimator)
        fails_gamma_test = needs_gamma_test(estimator) & grossly_worse_than_baseline(
            estimator, paired=estimator, max_ratio=self.max_ratio
        )
        # Most metrics have one bound and one bad side, and so one test. A bias has two of each,
        # and is beyond the threshold if it is above both bounds, or below both.
        pending_test = any_of(
            all_of(tests.pending_beyond_test(bound, side, is_over_ratio) for bound in self._bounds)
            for side in self.metric.direction.bad_sides
        )

        def results() -> pl.DataFrame:
            test = pending_test()
            is_shown_beyond = tests.is_significant(test)
            return self._with_threshold(tests.scores_with(test)).with_columns(
                is_shown_beyond=is_shown_beyond,
                is_gross=(is_shown_beyond & is_over_ratio) | fails_gamma_test,
            )

        return results

    def _threshold_tests(self, keys: Sequence[str]) -> ThresholdTests:
        """Return the object that tests the paired scores, grouped by `keys`, against thresholds."""
        return ThresholdTests(Estimator(self.paired.regroup_with_per(keys), self.confidence))

    def _pending_within_test(self, tests: ThresholdTests) -> Pending[OneSidedTest]:
        """Start the test that each score is within the threshold. Call the result for p-values."""
        if worse_sign := self.metric.direction.worse_sign:
            (bound,) = self._bounds
            return tests.pending_within_test(bound, -worse_sign)
        # A bias must be between the two bounds, whichever of them is the higher.
        bound, mirrored = self._bounds
        return any_of(
            all_of(
                [tests.pending_within_test(bound, -side), tests.pending_within_test(mirrored, side)]
            )
            for side in (1, -1)
        )

    def _is_over_ratio(self, estimator: Estimator) -> Array | bool:
        """Flag the segments whose error is over `max_ratio` times the baseline's; False if None."""
        if self.max_ratio is None:
            return False
        error = self.metric.direction.badness(pl.col(VALUE) - self.metric.best)
        baseline_error = self.metric.direction.badness(pl.col(BASELINE) - self.metric.best)
        return estimator.value(error > baseline_error * self.max_ratio) > 0

    def _threshold(self, tolerance: float = 0.0) -> pl.Expr:
        """Return the worst acceptable score: the baseline's, worse by the margin and a `tolerance`.

        For a metric that is best at 0, such as a bias, it has the baseline's sign.
        """
        baseline = pl.col(BASELINE)
        best = self.metric.best
        if worse_sign := self.metric.direction.worse_sign:
            error = (baseline - best).abs()
            return baseline + worse_sign * (
                error * (self.margin + tolerance) + tolerance * abs(best)
            )
        return baseline * (1 + self.margin + tolerance)

    @property
    def _bounds(self) -> list[pl.Expr]:
        """The thresholds to test against, widened for rounding: one, or ± it for a bias."""
        bound = self._threshold(_ROUNDING)
        return [bound] if self.metric.direction.worse_sign else [bound, -bound]

    def _with_threshold(self, scores: pl.DataFrame) -> pl.DataFrame:
        """Add the columns `threshold` and `is_beyond`, which is null where a score is no number."""
        direction = self.metric.direction
        badness = direction.badness(pl.col(VALUE)).fill_nan(None)
        allowed_badness = direction.badness(self._threshold(_ROUNDING)).fill_nan(None)
        return scores.with_columns(
            threshold=self._threshold() if direction.worse_sign else self._threshold().abs(),
            is_beyond=badness > allowed_badness,
        )

    def _describe_scores(self, value: float | None, baseline_value: float | None) -> str:
        """Return the opening of a reason, such as "mae is 3 against 2 for 'old'"."""
        values = f"{format_value(value)} against {format_value(baseline_value)}"
        return f"{self.metric.name} is {values} for {self.baseline!r}"

    def _segment_verdict(
        self, result: SegmentResult, value: float, baseline_value: float, threshold: float
    ) -> Verdict:
        """Return the status and reason of one segment, from its test results and scores."""
        return segment_verdict(
            result,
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

        if result.paired_rows < MIN_JUDGED_SHARE * result.rows_to_pair:
            return Verdict(FAIL, f"{scores}, but both predict only {paired}")
        if result.is_beyond:
            return Verdict(FAIL, f"{scores}, beyond {threshold}")
        if result.is_shown_within:
            return Verdict(PASS, within)

        is_within = result.is_beyond is False and math.isfinite(result.value)
        metric_has_no_test = result.untested_reason == RESTS_ON_EXTREME
        if is_within and (metric_has_no_test or result.is_never_worse):
            if result.too_little_data:
                return self._untested_failure(scores, result.too_little_data, result.compared_units)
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
        min_units = math.floor(-math.log2(self.confidence.alpha)) + 1
        # A median may have that many units and still need more, for its bootstrap.
        lacks_minimum = reason == TOO_FEW_UNITS and not units >= min_units
        advice = f": it takes at least {min_units}" if lacks_minimum else ""
        return Verdict(FAIL, f"{scores}, {untested_clause(reason)}{advice}")


def _describe_threshold(threshold: float | None) -> str:
    """Return a phrase for a message, such as "the threshold of 2.04"."""
    return f"the threshold of {format_value(threshold)}"
