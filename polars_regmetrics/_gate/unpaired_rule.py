"""The gate's rule on unpaired rows: those that the model predicts and the baseline does not.

They cannot be compared, and must not pass unchecked. So they are judged together: by a limit on
the metric if there is one, and else against the baseline's score on the other rows. Without a
limit, a segment that has no baseline at all is also judged alone, so that others cannot hide it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from .._core.warning import count_noun
from .._inference.estimator import Estimator
from .._inference.influence import Pending
from .._partials.plan import LABELLED
from .._requests.pairing import BASELINE, VALUE
from .._results.layout import MODEL
from .._scans.sample import Sample
from .baseline_rule import BaselineRule
from .gross_errors import grossly_worse_than_baseline
from .limit_rule import Limit, LimitRule
from .rule_rows import (
    FAIL,
    NOT_TESTED,
    PASS,
    PendingRuleRows,
    Verdict,
    format_share,
    format_value,
    rule_rows,
)

UNPAIRED_RULE = "rows without a baseline"
_MIN_SEGMENT_ROWS = 50  # a smaller segment is judged only with the other unpaired rows


class _Result(NamedTuple):
    """What the test found for one model's unpaired rows: all of them, or those of one segment."""

    value: float | None
    baseline_value: float | None  # on the paired rows; None if a limit is the threshold
    unpaired_rows: int
    labelled_rows: int
    is_beyond: bool | None  # None if the score or the threshold is missing
    is_shown_beyond: bool  # by more than chance explains


@dataclass(frozen=True, kw_only=True)
class UnpairedRule:
    """The rule that a model does not do far worse on the rows that the baseline lacks."""

    unpaired: Sample  # has the score `VALUE`, by segment
    overall_keys: Sequence[str]  # empty, or the target if there are several
    baseline_rule: BaselineRule
    limit: Limit | None  # on the metric of the comparison

    @property
    def note(self) -> str:
        """A sentence with the share of labelled rows that are unpaired, at most, of any model."""
        share = pl.col("unpaired_rows") / pl.col("labelled_rows")
        most = self._row_counts(self.overall_keys).select(share.max()).item()
        return f"{format_share(most)} of the rows with an actual have no baseline to compare with."

    def pending_overall_verdicts(self) -> PendingRuleRows:
        """Start to judge all unpaired rows together. Call the result for the rule's table rows."""
        keys = self.overall_keys
        sample = self.unpaired.regroup_with_per(keys)
        if self.limit:
            pending_results = self._pending_limit_test(sample, self.limit)
            return lambda: self._decide(pending_results(), keys, self._row_counts(keys))
        results = self._test_against_baseline(sample, self.baseline_rule.max_ratio)
        return lambda: self._decide(results, keys, self._row_counts(keys))

    def pending_segment_verdicts(self, keys: Sequence[str]) -> PendingRuleRows:
        """Start to judge segments with no baseline at all. Call the result for their table rows.

        Their limit is the square of `max_ratio`: without pairing, hard rows do not cancel, so
        one segment of many often has twice the usual error.
        """
        max_ratio = self.baseline_rule.max_ratio
        ratio = None if max_ratio is None else max_ratio**2
        results = self._test_against_baseline(self.unpaired.regroup_with_per(keys), ratio)
        counts = self._row_counts(keys).filter(
            pl.col("unpaired_rows") >= _MIN_SEGMENT_ROWS, paired_rows=0
        )
        return lambda: self._decide(results, keys, counts)

    def _decide(
        self, results: pl.DataFrame, keys: Sequence[str], counts: pl.DataFrame
    ) -> pl.DataFrame:
        """Return the gate's table rows for the test `results` of the segments in `counts`."""
        table = results.join(counts, [*keys, MODEL], nulls_equal=True, maintain_order="left")
        verdicts = (
            self._verdict(_Result(*row)) for row in table.select(_Result._fields).iter_rows()
        )
        return rule_rows(table, keys, UNPAIRED_RULE, verdicts)

    def _row_counts(self, keys: Sequence[str]) -> pl.DataFrame:
        """Return a row for each segment and model that has unpaired rows, with three counts.

        They are `unpaired_rows`, `paired_rows` and `labelled_rows`.
        """
        labels = [*keys, MODEL]
        unpaired = self.unpaired.regroup(keys).segments.table.select(*labels, unpaired_rows="n")
        paired = self.baseline_rule.paired.regroup(keys).segments.table
        paired = paired.select(*labels, labelled_rows=LABELLED, paired_rows="n")
        return unpaired.filter(pl.col("unpaired_rows") > 0).join(paired, labels, nulls_equal=True)

    def _pending_limit_test(self, sample: Sample, limit: Limit) -> Pending[pl.DataFrame]:
        """Start the test that the sample's scores are beyond a limit.

        Call the result for the scores, with `threshold`, `is_beyond` and `is_shown_beyond`.
        """
        rule = LimitRule(
            metric_name=self.baseline_rule.metric.name,
            limit=limit,
            max_ratio=1.0,  # so rows in few clusters fail for any excess that is not chance
            confidence=self.baseline_rule.confidence,
        )
        pending_results = rule.pending_segment_tests(sample)
        return lambda: pending_results().with_columns(
            pl.lit(None).alias(BASELINE),
            is_shown_beyond=pl.col("is_shown_beyond") | pl.col("is_gross"),
        )

    def _test_against_baseline(self, sample: Sample, ratio: float | None) -> pl.DataFrame:
        """Test whether the sample's errors are over `ratio` times the baseline's on paired rows.

        Return the scores, with the baseline's, `threshold`, `is_beyond` and `is_shown_beyond`.
        """
        rule = self.baseline_rule
        unpaired = Estimator(sample, rule.confidence)
        paired = Estimator(rule.paired.regroup_with_per(self.overall_keys), rule.confidence)
        baseline_error = (pl.col(BASELINE) - rule.metric.best).abs()
        factor = pl.lit(ratio, pl.Float64)
        if worse_sign := rule.metric.direction.worse_sign:
            threshold = pl.col(BASELINE) + worse_sign * baseline_error * (factor - 1)
        else:
            threshold = baseline_error * factor
        labels = [*self.overall_keys, MODEL]
        baselines = paired.table.select(*labels, BASELINE).with_row_index("position")
        table = unpaired.table.join(baselines, labels, nulls_equal=True, maintain_order="left")
        positions = table["position"].to_numpy()
        badness = rule.metric.direction.badness
        return table.with_columns(
            threshold=threshold,
            is_beyond=badness(pl.col(VALUE)) > badness(threshold).fill_nan(None),
            is_shown_beyond=grossly_worse_than_baseline(unpaired, paired, ratio, positions),
        )

    def _verdict(self, result: _Result) -> Verdict:
        """Return the status and reason of some unpaired rows.

        They fail if their score is NaN or shown to be beyond the threshold, pass if it is within,
        and are otherwise not tested.
        """
        share = format_share(result.unpaired_rows / result.labelled_rows)
        rows = f"{count_noun(result.unpaired_rows, 'row')} ({share})"
        score = f"{self.baseline_rule.metric.name} is {format_value(result.value)} on {rows}"
        if self.limit:
            threshold = self.limit.description
        else:
            baseline = f"{format_value(result.baseline_value)} for {self.baseline_rule.baseline!r}"
            score += f", against {baseline} elsewhere"
            threshold = "what `max_ratio` allows"
        if result.value is not None and math.isnan(result.value):
            return Verdict(FAIL, score)
        if result.is_shown_beyond and result.is_beyond is not False:
            advice = "" if self.limit else ": if those rows are simply harder, give a limit"
            return Verdict(FAIL, f"{score}, shown to be beyond {threshold}{advice}")
        if result.is_beyond is None:
            return Verdict(NOT_TESTED, f"{score}, which could not be compared with {threshold}")
        if result.is_beyond:
            return Verdict(NOT_TESTED, f"{score}, beyond {threshold}, which chance could explain")
        return Verdict(PASS, f"{score}, within {threshold}")
