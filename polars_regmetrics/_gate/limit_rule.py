"""The gate's limits: the whole fails beyond one, and a segment if it is shown to be beyond it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .._core.inputs import is_number
from .._engine.confidence import Confidence
from .._engine.pairing import VALUE
from .._engine.sample import Sample
from .._inference.estimator import Estimator
from .gross_errors import grossly_beyond_limit, needs_gamma_test
from .rule_rows import FAIL, PASS, PendingRuleRows, format_value, rule_rows, segment_verdict
from .threshold_tests import ThresholdTests, any_of


class Limit(NamedTuple):
    low: float
    high: float
    threshold: float | None  # the one number that was given; None for a range

    @property
    def description(self) -> str:
        if self.threshold is None:
            return f"the range of {format_value(self.low)} to {format_value(self.high)}"
        return f"the limit of {format_value(self.threshold)}"

    @property
    def breach_description(self) -> str:
        sides = {
            (False, True): "above",
            (True, False): "below",
            (True, True): "further from 0 than",
        }
        side = sides.get((math.isfinite(self.low), math.isfinite(self.high)))
        return f"{'outside' if self.threshold is None else side} {self.description}"

    def covers_bad_sides(self, direction: Direction) -> bool:
        """Whether it has an end on each of a metric's bad sides."""
        return {side for _, side in self.ends} >= set(direction.bad_sides)

    @property
    def ends(self) -> list[tuple[float, int]]:
        """Each finite end, with its bad side: 1 for above, and -1 for below."""
        return [(end, side) for end, side in ((self.low, -1), (self.high, 1)) if math.isfinite(end)]

    def compare_with(self, table: pl.DataFrame) -> pl.DataFrame:
        """With `is_beyond`, and the `threshold`, which for a range is its nearer end."""
        value = pl.col(VALUE).fill_nan(None)
        is_low = (value < self.low) | (value - self.low < self.high - value)
        nearer = pl.when(is_low).then(self.low).otherwise(self.high)
        return table.with_columns(
            is_beyond=~value.is_between(self.low, self.high),
            threshold=nearer if self.threshold is None else self.threshold,
        )


def parse_limit(metric: Definition, given: Any) -> Limit:
    if isinstance(given, tuple | list) and len(given) == 2 and all(map(is_number, given)):
        low, high = map(float, given)
        if low <= high and (math.isfinite(low) or math.isfinite(high)):
            return Limit(low, high, None)
    if not (is_number(given) and math.isfinite(given)):
        raise ValueError(
            f"`limits` must be numbers or ranges (low, high), got {given!r} for {metric.name}"
        )
    limit = float(given)
    match metric.direction:
        case Direction.LOWER:
            return Limit(-math.inf, limit, limit)
        case Direction.HIGHER:
            return Limit(limit, math.inf, limit)
        case Direction.ZERO:
            return Limit(-abs(limit), abs(limit), limit)
    raise ValueError(
        f"`check` needs to know which way is worse, and {metric.name} does not say: give its limit "
        "as a range, such as (0.85, 0.95)"
    )


@dataclass(frozen=True)
class LimitRule:
    metric: str
    limit: Limit
    max_ratio: float | None
    confidence: Confidence

    def pending_overall_verdicts(self, sample: Sample) -> PendingRuleRows:
        """The whole fails beyond the limit. The sample's score is `VALUE`."""

        def finish() -> pl.DataFrame:
            table = self.limit.compare_with(sample.scores())
            verdicts = (self._overall_verdict(*row) for row in table[VALUE, "is_beyond"].rows())
            return rule_rows(table, sample.keys, f"{self.metric} limit", verdicts)

        return finish

    def pending_segment_verdicts(self, sample: Sample) -> PendingRuleRows:
        """A segment fails if it is shown to be beyond the limit, or is grossly so."""
        tested = self.pending_segment_tests(sample)

        def finish() -> pl.DataFrame:
            table = tested()
            rows = table[VALUE, "is_beyond", "is_shown", "is_gross", "reason"]
            verdicts = map(self._segment_verdict, rows.iter_rows(named=True))
            return rule_rows(table, sample.keys, f"{self.metric} limit", verdicts)

        return finish

    def pending_segment_tests(self, sample: Sample) -> Callable[[], pl.DataFrame]:
        """The scores, with the evidence that each segment is beyond the limit."""

        estimator = Estimator(sample, self.confidence)
        evidence = ThresholdTests(estimator)
        shown = any_of(
            evidence.pending_beyond_test(pl.lit(end), side) for end, side in self.limit.ends
        )
        is_gross = grossly_beyond_limit(estimator, self.limit.ends, self.max_ratio)
        is_gross &= needs_gamma_test(estimator)
        return lambda: self.limit.compare_with(evidence.table(shown())).with_columns(
            is_gross=is_gross
        )

    def _overall_verdict(self, value: float | None, is_beyond: bool) -> tuple[str, str]:
        opening = f"{self.metric} is {format_value(value)}"
        if value is None or not math.isfinite(value):
            return FAIL, f"{opening}, so not within {self.limit.description}"
        if is_beyond:
            return FAIL, f"{opening}, {self.limit.breach_description}"
        return PASS, f"{opening}, within {self.limit.description}"

    def _segment_verdict(self, row: dict[str, Any]) -> tuple[str, str]:
        opening = f"{self.metric} is {format_value(row[VALUE])}"
        return segment_verdict(
            row, opening, self.limit.description, self.limit.breach_description, self.max_ratio
        )
