"""Notes on models that are suspiciously good. They may pass the gate, but the message says so."""

from collections.abc import Iterator

import polars as pl

from .._core.direction import Direction
from .._partials.plan import Plan
from .._requests.pairing import BASELINE, VALUE
from .._results.layout import MODEL
from .gate_input import GateInput

_HAS_ENOUGH_ROWS = pl.col("n") >= 3  # fewer may be right by chance
_ROUNDING = 1e-12  # of a perfect score
_SUSPICIOUS_RATIO = 0.001  # of the baseline's error, which allows for a label that was rounded


def leak_notes(gate_input: GateInput) -> Iterator[str]:
    """Yield a sentence for each model whose predictions equal the actuals, or very nearly so."""
    own = gate_input.own.regroup(gate_input.overall_keys).segments
    is_perfect = (
        _error(own.plan, score.name) <= _ROUNDING * abs(score.metric.best)
        for score in own.plan.scores
    )
    suspects = own.table.filter(_HAS_ENOUGH_ROWS, pl.any_horizontal(is_perfect))[MODEL].to_list()
    if gate_input.paired is not None:
        paired = gate_input.paired.regroup(gate_input.overall_keys).segments
        new, old = (_error(paired.plan, side) for side in (VALUE, BASELINE))
        is_far_better = old.is_finite() & (new < _SUSPICIOUS_RATIO * old)
        suspects += paired.table.filter(_HAS_ENOUGH_ROWS, is_far_better)[MODEL].to_list()
    for model in dict.fromkeys(suspects):
        yield f"{model!r} is almost identical to the actual, which looks like a leak."


def _error(plan: Plan, name: str) -> pl.Expr:
    """Return an expression of the partial results for how far a score is from perfect.

    It is 0 only for exact predictions. It is null for a metric that can be perfect without them,
    such as a median or a hit rate.
    """
    (score,) = (score for score in plan.scores if score.name == name)
    metric = score.metric
    if not score.is_smooth or metric.range == (0, 1) or metric.direction == Direction.NEITHER:
        return pl.lit(None, pl.Float64)
    state = plan.states[name]
    if metric.direction == Direction.ZERO:
        size = plan.sizes.get(state.loss) if metric.row_loss else None
        return pl.col(size) if size else pl.lit(None, pl.Float64)
    return (state.value - metric.best).abs()
