"""Keeps the latest plans of built-in metrics, since tracing outlasts a scan of few rows."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from .._core.score import Score
from .plan import Detail, Plan


def shared_plan(
    scores: Sequence[Score],
    counts: Mapping[str, Sequence[str]],
    weights: str | None,
    detail: Detail,
    has_actual: bool,
) -> Plan:
    """Return the `Plan` of these arguments, which an earlier call may have made."""
    if not all(score.metric.is_cacheable for score in scores):
        return Plan(scores, counts, weights, detail, has_actual)
    return _cached_plan(
        tuple((s.metric, tuple(s.slots.items()), s.weights, s.needs) for s in scores),
        tuple((name, tuple(slots)) for name, slots in counts.items()),
        weights,
        detail,
        has_actual,
    )


@lru_cache(maxsize=32)
def _cached_plan(scores: Any, counts: Any, *others: Any) -> Plan:
    rebuilt = tuple(Score(metric, dict(slots), *rest) for metric, slots, *rest in scores)
    return Plan(rebuilt, dict(counts), *others)
