"""The gate's fixed limits on a metric.

On all rows a model fails if its score is beyond the limit. A segment fails only if a test shows it
to be beyond.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .._core.inputs import is_number
from .._inference.estimator import Estimator
from .._requests.pairing import VALUE
from .._scans.sample import Sample
from .rule_rows import (
    FAIL,
    PASS,
    PendingRuleRows,
    Verdict,
    format_value,
    rule_rows,
)
from .segment_rule import SegmentResult, SegmentTests, segment_results


class Limit(NamedTuple):
    """The acceptable range of a metric. One end may be infinite."""

    low: float
    high: float
    threshold: float | None  # the one number that the user gave; None for a range

    @property
    def description(self) -> str:
        """A phrase for a message: "the limit of 5", or "the range of -1 to 2"."""
        if self.threshold is None:
            return f"the range of {format_value(self.low)} to {format_value(self.high)}"
        return f"the limit of {format_value(self.threshold)}"

    @property
    def breach_description(self) -> str:
        """A phrase for a score that breaks the limit, such as "above the limit of 5"."""
        if self.threshold is None:
            return f"outside {self.description}"
        if math.isinf(self.low):
            return f"above {self.description}"
        if math.isinf(self.high):
            return f"below {self.description}"
        return f"further from 0 than {self.description}"

    @property
    def ends(self) -> list[tuple[float, int]]:
        """Each finite end, with its bad side: 1 for above, and -1 for below."""
        return [(end, side) for end, side in ((self.low, -1), (self.high, 1)) if math.isfinite(end)]

    def covers_bad_sides(self, direction: Direction) -> bool:
        """Return whether the limit has a finite end on every side on which a metric gets worse."""
        return {side for _, side in self.ends} >= set(direction.bad_sides)

    def compare_with(self, scores: pl.DataFrame) -> pl.DataFrame:
        """Add to a table the columns `is_beyond`, for its `VALUE`, and `threshold`.

        The threshold of a range is its nearer end. `is_beyond` is null for a null or NaN score.
        """
        value = pl.col(VALUE).fill_nan(None)
        is_nearer_low = (value < self.low) | (value - self.low < self.high - value)
        nearer_end = pl.when(is_nearer_low).then(self.low).otherwise(self.high)
        return scores.with_columns(
            is_beyond=~value.is_between(self.low, self.high),
            threshold=nearer_end if self.threshold is None else self.threshold,
        )


def parse_limit(metric: Definition, given: Any) -> Limit:
    """Turn a user's number or (low, high) pair into the acceptable range of a metric.

    A number bounds the metric's bad side, or both sides of a bias. Anything else is a ValueError.
    """
    if isinstance(given, tuple | list) and len(given) == 2 and all(map(is_number, given)):
        low, high = map(float, given)
        if low <= high and (math.isfinite(low) or math.isfinite(high)):
            return Limit(low, high, threshold=None)
    if not (is_number(given) and math.isfinite(given)):
        raise ValueError(
            f"`limits` must be numbers or ranges (low, high), got {given!r} for {metric.name}"
        )
    limit = float(given)
    match metric.direction:
        case Direction.LOWER:
            return Limit(-math.inf, limit, threshold=limit)
        case Direction.HIGHER:
            return Limit(limit, math.inf, threshold=limit)
        case Direction.ZERO:
            return Limit(-abs(limit), abs(limit), threshold=limit)
    raise ValueError(
        f"`check` needs to know which way is worse, and {metric.name} does not say: give its limit "
        "as a range, such as (0.85, 0.95)"
    )


@dataclass(frozen=True, kw_only=True)
class LimitRule:
    """The rule that one metric stays within a limit."""

    whole: Estimator  # has the score `VALUE` on all rows
    metric_name: str
    limit: Limit
    max_ratio: float | None

    def overall_verdicts(self) -> pl.DataFrame:
        """Return the gate's table rows for each model on all rows, where there is no test."""
        table = self.limit.compare_with(self.whole.sample.with_row_counts(self.whole.table))
        verdicts = map(self._overall_verdict, table[VALUE], table["is_beyond"])
        return rule_rows(table, self.whole.keys, f"{self.metric_name} limit", verdicts)

    def pending_segment_verdicts(self, sample: Sample) -> PendingRuleRows:
        """Start to judge each segment of `sample`. Call the result for the gate's table rows."""
        tests = SegmentTests(Estimator(sample, self.whole.confidence), self.whole, self.max_ratio)
        pending_results = tests.pending_against_limit(self.limit.ends)

        def decide() -> pl.DataFrame:
            table = self.limit.compare_with(pending_results())
            verdicts = map(self._segment_verdict, segment_results(table), table[VALUE])
            return rule_rows(table, sample.keys, f"{self.metric_name} limit", verdicts)

        return decide

    def _overall_verdict(self, value: float | None, is_beyond: bool | None) -> Verdict:
        """Return a pass for a finite score within the limit, and otherwise a fail, with reasons."""
        score = f"{self.metric_name} is {format_value(value)}"
        if value is None or not math.isfinite(value):
            return Verdict(FAIL, f"{score}, so not within {self.limit.description}")
        if is_beyond:
            return Verdict(FAIL, f"{score}, {self.limit.breach_description}")
        return Verdict(PASS, f"{score}, within {self.limit.description}")

    def _segment_verdict(self, result: SegmentResult, value: float | None) -> Verdict:
        return result.verdict(
            score=f"{self.metric_name} is {format_value(value)}",
            threshold=self.limit.description,
            beyond=self.limit.breach_description,
            max_ratio=self.max_ratio,
        )
