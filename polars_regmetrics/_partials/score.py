"""Scores: metrics bound to the private columns of a request."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import polars as pl

from .._core.definition import Definition, Path, RowLoss, plain_metric
from .._core.direct import DirectRows
from .._core.inputs import Input, is_number
from .._core.population import Population
from .._core.reductions import Register, State, TracedRows
from .._core.rows import Reducer

# A slot is the private name of an input. Each model has its own column for some slots.
ACTUAL, PREDICTED, WEIGHTS = ":actual", ":predicted", ":weights"
Lookup: TypeAlias = Callable[[str], pl.Expr]

EVENTS = ":events"
MIN_EVENTS = 20  # with fewer non-zero actuals than this, sparse data says little


@dataclass(frozen=True)
class Score:
    """A metric together with the slots (private column names) that its inputs are read from."""

    metric: Definition
    slots: Mapping[Path, str]  # the slot of each input of the metric that is not a constant
    weights: str | None
    needs: tuple[str, ...] = ()  # further slots without which a row does not count

    @property
    def name(self) -> str:
        """The metric's name, which is also that of its column in a result."""
        return self.metric.name

    @property
    def inputs(self) -> tuple[str, ...]:
        """The distinct slots that must be non-null for a row to be scored, apart from weights."""
        return tuple(dict.fromkeys([*self.slots.values(), *self.needs]))

    @property
    def predictions(self) -> tuple[str, ...]:
        """The slots that the model must supply, such as its prediction or its interval bounds.

        The actual and a built-in metric's scale are left out, since a model is not to blame if
        those are missing.
        """
        other_owners = ("actual", "shared") if self.metric.family else ("actual",)
        bindings = self.metric.bindings
        return tuple(
            s for path, s in self.slots.items() if bindings[path].declared.owner not in other_owners
        )

    @property
    def merges(self) -> bool:
        """Whether the metric can be merged from partial results, as an exact median cannot."""
        return self.metric.state.merges

    @property
    def is_smooth(self) -> bool:
        """Whether the metric is a formula of moments, such as means, with no quantile or rank."""
        return self.metric.state.is_smooth

    def named(self, name: str) -> Score:
        """Return a copy whose metric has this name."""
        return replace(self, metric=self.metric.named(name))

    def with_slots(self, slot_for: Callable[[str], str]) -> Score:
        """Return a copy in which each slot but the weights is renamed to `slot_for(slot)`."""
        slots = {path: slot_for(slot) for path, slot in self.slots.items()}
        return replace(self, slots=slots, needs=tuple(map(slot_for, self.needs)))

    def columns(self, column: Lookup = pl.col) -> dict[Path, pl.Expr]:
        """Return a per-row expression for each input of the metric, keyed by its argument path.

        `column` turns a slot into an expression. An input that is a constant becomes a literal.
        """
        return self.metric.placeholder_columns() | {
            path: column(slot) for path, slot in self.slots.items()
        }

    def population(self, column: Lookup = pl.col) -> Population:
        """Return the `Population` of the rows that are scored: no null input, no weight of 0."""
        weights = None if self.weights is None else column(self.weights)
        return self.metric.population(map(column, self.inputs), weights)

    def expression(self) -> pl.Expr:
        """Return the metric as a Float64 aggregate of the slot columns, under its own name."""
        value = self.metric.apply(DirectRows(self.population()), self.columns())
        return value.cast(pl.Float64).alias(self.name)

    def state(self, register: Register, column: Lookup = pl.col) -> State:
        """Return the metric's `State`: the reductions that it needs, and its formula on those.

        The reductions are also added to `register`, through which metrics share them.
        """
        rows = TracedRows(self.name, self.population(column), register)
        return rows.state(self.metric.apply(rows, self.columns(column)))


def scores_of(metrics: Sequence[Definition], weighted: bool) -> tuple[Score, ...]:
    """Return a `Score` for each metric, in order, bound to the standard actual and prediction.

    Each option that is a column gets a slot (a private column name) of its own.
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
    if metric.row_loss is None or not metric.row_loss.is_only_input or not metric.state.merges:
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
