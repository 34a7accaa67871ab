"""The gate's rule on unpaired rows: those that the model predicts and the baseline does not.

They cannot be compared, and must not pass unchecked. With a limit on the metric, they are one more
segment under it. Otherwise they must not be grossly worse than the baseline is on the other rows,
and a segment that has no baseline at all is also judged alone, so that others cannot hide it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from .._core.warning import count_noun
from .._inference.estimator import Estimator
from .._partials.plan import LABELLED
from .._requests.pairing import BASELINE
from .._results.layout import MODEL
from .._scans.sample import Sample
from .baseline_rule import BaselineRule, with_threshold
from .limit_rule import Limit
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
from .segment_rule import SegmentResult, SegmentTests, segment_results

UNPAIRED_RULE = "rows without a baseline"
_MIN_SEGMENT_ROWS = 50  # a smaller segment is judged only with the other unpaired rows


class _Scores(NamedTuple):
    """What is known of one model's unpaired rows: all of them, or those of one segment."""

    value: float | None
    baseline_value: float | None  # on the paired rows
    unpaired_rows: int
    labelled_rows: int


@dataclass(frozen=True, kw_only=True)
class UnpairedRule:
    """The rule that a model does not do far worse on the rows that the baseline lacks."""

    unpaired: Sample  # has the score `VALUE`, by segment
    baseline_rule: BaselineRule
    limit: Limit | None  # on the metric of the comparison
    max_ratio: float

    @property
    def note(self) -> str:
        """A sentence with the share of labelled rows that are unpaired, at most, of any model."""
        share = pl.col("unpaired_rows") / pl.col("labelled_rows")
        most = self._row_counts(self.baseline_rule.whole.keys).select(share.max()).item()
        return f"{format_share(most)} of the rows with an actual have no baseline to compare with."

    def pending_overall_verdicts(self) -> PendingRuleRows:
        """Start to judge all unpaired rows together. Call the result for the gate's table rows."""
        keys = self.baseline_rule.whole.keys
        counts = self._row_counts(keys)
        if (limit := self.limit) is None:
            return lambda: self._decide(self._against_baseline(keys, self.max_ratio), keys, counts)
        pending_results = self._tests(keys, self.max_ratio).pending_against_limit(limit.ends)
        return lambda: self._decide(
            self._with_baseline(limit.compare_with(pending_results())), keys, counts
        )

    def pending_segment_verdicts(self, keys: Sequence[str]) -> PendingRuleRows:
        """Start to judge segments with no baseline at all. Call the result for their table rows.

        They get the square of `max_ratio`: without pairing, hard rows do not cancel, so one segment
        of many often has twice the usual error.
        """
        counts = self._row_counts(keys).filter(
            pl.col("unpaired_rows") >= _MIN_SEGMENT_ROWS, paired_rows=0
        )
        return lambda: self._decide(self._against_baseline(keys, self.max_ratio**2), keys, counts)

    def _tests(self, keys: Sequence[str], ratio: float) -> SegmentTests:
        rule = self.baseline_rule
        segments = Estimator(self.unpaired.regroup_with_per(keys), rule.whole.confidence)
        return SegmentTests(segments, rule.whole, ratio)

    def _against_baseline(self, keys: Sequence[str], ratio: float) -> pl.DataFrame:
        """Return test results whose threshold is at `ratio` times the baseline's error."""
        metric = self.baseline_rule.metric
        margin = (ratio**2 if metric.is_squared else ratio) - 1
        table = self._with_baseline(self._tests(keys, ratio).against_baseline_elsewhere())
        # No share can miss twice as often as one that misses over half of the time.
        can_be_beyond = pl.col("threshold").is_between(*metric.range)
        table = with_threshold(table, metric, margin)
        return table.with_columns(pl.when(can_be_beyond).then("is_beyond"))

    def _with_baseline(self, table: pl.DataFrame) -> pl.DataFrame:
        whole = self.baseline_rule.whole
        labels = [*whole.keys, MODEL]
        baselines = whole.table.select(*labels, BASELINE)
        return table.join(baselines, labels, "left", nulls_equal=True, maintain_order="left")

    def _decide(
        self, results: pl.DataFrame, keys: Sequence[str], counts: pl.DataFrame
    ) -> pl.DataFrame:
        """Return the gate's table rows for the test `results` of the segments in `counts`."""
        table = results.join(counts, [*keys, MODEL], nulls_equal=True, maintain_order="left")
        scores = map(_Scores._make, table.select(_Scores._fields).iter_rows())
        return rule_rows(
            table, keys, UNPAIRED_RULE, map(self._verdict, segment_results(table), scores)
        )

    def _row_counts(self, keys: Sequence[str]) -> pl.DataFrame:
        """Return `unpaired_rows`, `paired_rows` and `labelled_rows` wherever some are unpaired."""
        labels = [*keys, MODEL]
        rule = self.baseline_rule
        unpaired = self.unpaired.regroup(keys).segments.table.select(*labels, unpaired_rows="n")
        paired = rule.paired.regroup(keys).segments.table
        paired = paired.select(*labels, labelled_rows=LABELLED, paired_rows="n")
        return unpaired.filter(pl.col("unpaired_rows") > 0).join(paired, labels, nulls_equal=True)

    def _verdict(self, result: SegmentResult, scores: _Scores) -> Verdict:
        share = format_share(scores.unpaired_rows / scores.labelled_rows)
        rows = f"{count_noun(scores.unpaired_rows, 'row')} ({share})"
        score = f"{self.baseline_rule.metric.name} is {format_value(scores.value)} on {rows}"
        if self.limit:
            threshold = self.limit.description
        else:
            baseline = f"{format_value(scores.baseline_value)} for {self.baseline_rule.baseline!r}"
            score += f", against {baseline} elsewhere"
            threshold = "what `max_ratio` allows"
        if scores.value is not None and math.isnan(scores.value):
            return Verdict(FAIL, score)
        if result.fails:
            advice = "" if self.limit else ": if those rows are simply harder, give a limit"
            return Verdict(FAIL, f"{score}, shown to be beyond {threshold}{advice}")
        if result.is_beyond is None:
            return Verdict(NOT_TESTED, f"{score}, which could not be compared with {threshold}")
        if result.is_beyond:
            return Verdict(NOT_TESTED, f"{score}, beyond {threshold}, which chance could explain")
        return Verdict(PASS, f"{score}, within {threshold}")
