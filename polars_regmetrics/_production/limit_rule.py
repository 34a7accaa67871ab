"""The gate's limits: the whole fails beyond one, and a segment if it is shown to be beyond it."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .._core.inputs import is_number
from .._engine.confidence import Confidence
from .._engine.pairing import VALUE
from .._engine.plan import Detail
from .._engine.sample import Sample
from .._engine.score import Score
from .gate_input import GateInput
from .outcomes import FAIL, PASS, PendingOutcomes, number, of_segment, outcomes


class Limit(NamedTuple):
    low: float
    high: float
    threshold: float | None  # the one number that was given; None for a range

    @property
    def words(self) -> str:
        if self.threshold is None:
            return f"the range of {number(self.low)} to {number(self.high)}"
        return f"the limit of {number(self.threshold)}"

    @property
    def beyond(self) -> str:
        sides = {
            (False, True): "above",
            (True, False): "below",
            (True, True): "further from 0 than",
        }
        side = sides.get((math.isfinite(self.low), math.isfinite(self.high)))
        return f"{'outside' if self.threshold is None else side} {self.words}"

    def applied(self, table: pl.DataFrame) -> pl.DataFrame:
        """With `is_beyond`, and the `threshold`, which for a range is its nearer end."""
        value = pl.col(VALUE).fill_nan(None)
        is_low = (value < self.low) | (value - self.low < self.high - value)
        nearer = pl.when(is_low).then(self.low).otherwise(self.high)
        return table.with_columns(
            is_beyond=~value.is_between(self.low, self.high),
            threshold=nearer if self.threshold is None else self.threshold,
        )


def limit_for(metric: Definition, given: Any) -> Limit:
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


def limit_rule(
    found: GateInput, score: Score, limit: Limit, confidence: Confidence
) -> Iterator[PendingOutcomes]:
    """The rule on all rows, and then any in the segments."""
    sample = found.own.narrowed([score.named(VALUE)], {"n": score.inputs}, Detail.TESTS)
    yield partial(_on_all_rows, sample.averaged_by(found.whole), score.name, limit)
    if found.has_segments:
        yield _in_segments(sample.averaged_by(sample.keys), score.name, limit, confidence)


def _on_all_rows(sample: Sample, metric: str, limit: Limit) -> pl.DataFrame:
    def verdict(value: float | None, is_beyond: bool) -> tuple[str, str]:
        opening = f"{metric} is {number(value)}"
        if value is None or not math.isfinite(value):
            return FAIL, f"{opening}, so not within {limit.words}"
        if is_beyond:
            return FAIL, f"{opening}, {limit.beyond}"
        return PASS, f"{opening}, within {limit.words}"

    table = limit.applied(sample.scores())
    verdicts = (verdict(*row) for row in table[VALUE, "is_beyond"].rows())
    return outcomes(table, sample.keys, f"{metric} limit", verdicts)


def _in_segments(
    sample: Sample, metric: str, limit: Limit, confidence: Confidence
) -> PendingOutcomes:
    from .._inference.estimator import Estimator
    from .evidence import Evidence, any_of

    evidence = Evidence(Estimator(sample, confidence))
    ends = [(end, side) for end, side in ((limit.low, -1), (limit.high, 1)) if math.isfinite(end)]
    shown = any_of(evidence.beyond(pl.lit(end), side) for end, side in ends)

    def finish() -> pl.DataFrame:
        table = limit.applied(evidence.table(shown()))
        verdicts = (
            of_segment(row, f"{metric} is {number(row[VALUE])}", limit.words, limit.beyond)
            for row in table[VALUE, "is_beyond", "is_shown", "reason"].iter_rows(named=True)
        )
        return outcomes(table, sample.keys, f"{metric} limit", verdicts)

    return finish
