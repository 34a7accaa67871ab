"""A score: a metric bound to the names of the columns that it reads."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import polars as pl

from .definition import Definition, Path
from .direct import DirectRows
from .population import Population
from .reductions import Register, State, TracedRows

Lookup: TypeAlias = Callable[[str], pl.Expr]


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
