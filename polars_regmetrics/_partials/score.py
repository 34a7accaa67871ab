"""The scores of a table: its metrics, bound to the private columns of a request."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl

from .._core.definition import Definition, Path, RowLoss, plain_metric
from .._core.inputs import Input, is_number
from .._core.rows import Reducer
from .._core.score import Score

# The slots that all metrics share. Each model has its own column for some slots.
ACTUAL, PREDICTED, WEIGHTS = ":actual", ":predicted", ":weights"
AWAITS_ACTUAL = ":awaits actual"  # not null in the rows without an actual that some model predicts

EVENTS = ":events"
MIN_EVENTS = 20  # with fewer non-zero actuals than this, sparse data says little


def scores_of(metrics: Sequence[Definition], weighted: bool) -> tuple[Score, ...]:
    """Return a `Score` for each metric, in order, bound to the standard actual and prediction.

    Each option that is a column gets a slot of its own.
    """

    def slots(metric: Definition, position: int) -> dict[Path, str]:
        """Return the slot of each input of the metric that is not a constant, by argument path."""
        slot_by_owner = {"actual": ACTUAL, "prediction": PREDICTED}
        return {
            path: f":option {position} {i}"
            if path in metric.column_options
            else slot_by_owner[declared.owner]
            for i, (path, (declared, column)) in enumerate(metric.bindings.items())
            if not is_number(column)
        }

    weights = WEIGHTS if weighted else None
    return tuple(Score(metric, slots(metric, i), weights) for i, metric in enumerate(metrics))


def require_merging(scores: Sequence[Score], function: str) -> None:
    """Raise ValueError, naming `function`, if a metric cannot be merged from partial results."""
    if refused := [score.name for score in scores if not score.merges]:
        raise ValueError(
            f"`{function}` cannot give {', '.join(refused)}: a median, a rank or a second pass "
            "needs all the rows at once, so its partial results do not merge. Use `evaluate`, "
            "or for a quantile `rm.error_quantile.with_options(quantile=0.9, accuracy=0.01)`."
        )


def require_row_loss(metric: Definition, function: str) -> RowLoss:
    """Return the metric's `RowLoss`, which says whether it rises or falls with a mean row loss.

    Raise ValueError, naming `function`, unless the metric depends on that mean alone and merges.
    """
    if metric.row_loss is None or not metric.follows_mean_loss:
        custom_hint = "" if metric.family else " (if it is, define it with `rm.loss`)"
        raise ValueError(
            f"`{function}` compares the losses of single rows, and {metric.name} is not an average "
            f"of those{custom_hint}: use a metric such as 'mae', 'rmse', 'rmsle' or a deviance"
        )
    return metric.row_loss


def _count_events(rows: Reducer, actual: pl.Expr) -> pl.Expr:
    """Return an aggregate that counts the rows whose actual is not 0."""
    rows.drop(actual == 0, "the actual is 0")
    return rows.count()


_EVENTS = plain_metric(EVENTS, _count_events, inputs={"actual": Input("actual")})


def event_count_score(weights: str | None, needs: Sequence[str]) -> Score:
    """Return a `Score` that counts the rows with a non-zero actual and no null in `needs`.

    Tests need this count when such events are rare.
    """
    return Score(_EVENTS, {("actual",): ACTUAL}, weights, tuple(needs))


def mean_score_of_slot(slot: str, name: str, weights: str | None, **declared: Any) -> Score:
    """Return a `Score` called `name` that is the mean of the column `slot`, under any weights.

    The column takes the role of the actual. `declared` holds further properties of the metric, such
    as its direction and range.
    """
    metric = plain_metric(
        name,
        lambda rows, term: rows.mean(term),
        inputs={"term": Input("actual")},
        loss=RowLoss(),
        **declared,
    )
    return Score(metric, {("term",): slot}, weights)
