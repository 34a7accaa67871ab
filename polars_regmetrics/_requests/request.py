"""The request: the rows that a table reads, with its resolved arguments.

A `WideRequest` has a column for each model's prediction, and a `LogRequest` a row for each one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self, TypeVar

import polars as pl

from .._core.definition import Definition
from .._core.engines import collect, is_small
from .._core.metric import resolve
from .._core.population import Population
from .._core.score import Lookup, Score
from .._partials.plan import Detail, Plan
from .._partials.score import ACTUAL, PREDICTED, scores_of
from .._partials.shared_plans import shared_plan
from .._queries.batches import batches
from .._queries.grouping import aggregate
from .._results.layout import LEVEL, MODEL, Layout, sort_model_names
from .roles import Roles

Form = TypeVar("Form", bound="Request")


class Source(NamedTuple):
    """The name, type and display label of the user's column behind a private column."""

    name: str
    dtype: pl.DataType
    label: str  # the name or, for a computed column without an alias, its formula


@dataclass(frozen=True)
class Origin:
    """What is known about the source of a request's rows, which decides how they are scanned."""

    is_repeatable: bool = False  # known to give the same rows at every scan
    rows_in_memory: int = 0  # rows that are already loaded, so a batch may be this large
    copies: int = 1  # how often the request holds each of those, as for several targets
    scratch: object = None  # keeps alive the temporary files that the rows are read from


@dataclass(frozen=True)
class Request(ABC):
    """The rows that a table reads, with the metrics, keys and models to score them by.

    Only the needed columns are kept, under private names and with numbers as Float64.
    """

    rows: pl.LazyFrame
    layout: Layout
    scores: tuple[Score, ...]
    counts: Mapping[str, Sequence[str]]  # "n" and any others, each with the slots that a row needs
    weights: str | None
    model_slots: tuple[str, ...]  # the slots in which each model has values of its own
    sources: Mapping[str, Source]
    roles: Roles
    origin: Origin
    baseline: str | None = None
    numeric_labels: frozenset[str] = frozenset()  # of the sources that are read as numbers
    unnamed_rows: int = 0  # the rows of a log that were left out, since they name no model
    marks_cases: bool = False  # true of a log from `cases.with_marked_cases`
    by_level: Request | None = None  # for forecasts that were gathered, their quantile rows

    @abstractmethod
    def column_name(self, model: str, slot: str) -> str:
        """Return the name of the column of `rows` that holds one model's input `slot`."""

    @abstractmethod
    def columns_of(self, slots: Iterable[str]) -> list[str]:
        """Return the sorted names of the columns that hold these inputs, for all models."""

    @abstractmethod
    def stacked(self) -> pl.LazyFrame:
        """Return the rows in long form: one per case and model, with `MODEL` and each slot."""

    @abstractmethod
    def only(self, *models: str) -> WideRequest:
        """Return a wide request that keeps only the named models."""

    @property
    @abstractmethod
    def models_per_row(self) -> int:
        """The number of models that each row of `rows` holds predictions for."""

    @property
    def has_one_model(self) -> bool:
        """Whether this is a wide request with one model, so that no grouping by model is needed."""
        return False

    @property
    def keys(self) -> list[str]:
        """The private names of the columns that results are grouped by."""
        return self.layout.keys

    @property
    def metric_names(self) -> list[str]:
        """The name of each metric, in order."""
        return [score.name for score in self.scores]

    @property
    def merges(self) -> bool:
        """Whether every metric can be merged from partial results, as an exact median cannot."""
        return all(score.merges for score in self.scores)

    @property
    def is_smooth(self) -> bool:
        """Whether every metric is a formula of moments, such as means, with no quantile or rank."""
        return all(score.is_smooth for score in self.scores)

    @property
    def model(self) -> str:
        """The name of the only model. It raises ValueError unless there is exactly one."""
        (name,) = self.models()
        return name

    @property
    def population(self) -> Population:
        """The rule for which rows `n` counts: those with no null input, and no weight of 0.

        It reads the rows in long form, as `stacked` gives them, with one model in each row.
        """
        weights = None if self.weights is None else pl.col(self.weights)
        return Population(tuple(map(pl.col, self.counts["n"])), weights)

    @property
    def input_names(self) -> dict[str, str]:
        """The user's names for the actual and any weights, by slot."""
        return {slot: self.sources[slot].name for slot in (ACTUAL, self.weights) if slot}

    def models(self) -> tuple[str, ...]:
        """Return the models' names, in the order in which results list them.

        That is the user's order for columns. A log's names are sorted, which may take a scan.
        """
        if self.layout.models is not None:
            return self.layout.models
        return sort_model_names(collect(self.rows.select(MODEL).unique())[MODEL])

    def with_models(self) -> Self:
        """Return a request whose models are known, with `MODEL` as an Enum in their order.

        They are found by a scan. A request that already knows its models is returned unchanged.
        """
        if self.layout.models is not None:
            return self
        layout = replace(self.layout, models=self.models())
        return replace(self, rows=self.rows.cast({MODEL: layout.model_type}), layout=layout)

    def plan(self, detail: Detail = Detail.VALUES) -> Plan:
        """Return the `Plan` of the counts and reductions that a scan needs for these metrics."""
        has_actual = detail == Detail.VALUES or ACTUAL in self.rows.collect_schema()
        return shared_plan(self.scores, self.counts, self.weights, detail, has_actual)

    def lookup(self, model: str) -> Lookup:
        """Return a function that maps a slot name to this model's column, as an expression."""
        return lambda slot: pl.col(self.column_name(model, slot))

    def source(self, slot: str, model: str = "") -> Source:
        """Return the name, type and label of the user's column that fills a slot for a model."""
        return self.sources.get(model_column(slot, model)) or self.sources[slot]

    def describe_case(self, rows: pl.DataFrame) -> str:
        """Return text that identifies the first of these log rows, like "the case id = 7"."""
        values = (f"{self.sources[c].name} = {rows[c][0]!r}" for c in self.roles.row)
        return "the case " + ", ".join(values)

    def shared_columns(self) -> list[str]:
        """Return the names of the columns that all models share, such as the actual and keys."""
        model_columns = {MODEL, *self.columns_of(self.model_slots)}
        return [name for name in self.rows.collect_schema() if name not in model_columns]

    def groups(self, keys: Sequence[str]) -> list[str]:
        """Return the columns to group stacked rows by: `keys`, then `MODEL` if it is needed.

        A wide request with one model leaves `MODEL` out, because each further key slows a scan.
        """
        return list(keys) if self.has_one_model else [*keys, MODEL]

    def aggregate(self, keys: Sequence[str], columns: Iterable[pl.Expr]) -> pl.LazyFrame:
        """Return a query with a row per segment and model: `keys`, `MODEL` and the aggregates.

        `columns` are aggregated over the stacked rows, so they name their inputs by slot.
        """
        table = aggregate(self.stacked(), self.groups(keys), columns)
        return (
            table.with_columns(self.layout.model_literal(self.model))
            if self.has_one_model
            else table
        )

    def recast(self, form: type[Form], **changes: Any) -> Form:
        """Return a copy of this request as the subclass `form`, with `changes` to its fields."""
        shared = {field.name: getattr(self, field.name) for field in fields(Request)}
        return form(**shared | changes)

    def with_rows(self, rows: pl.LazyFrame) -> Self:
        """Return a copy of this request that reads other rows."""
        return replace(self, rows=rows)

    @property
    def stacked_size(self) -> int | None:
        """The number of rows in long form, at most, if they come from memory. Otherwise None."""
        return self.origin.rows_in_memory * self.origin.copies * self.models_per_row or None

    def batches(self) -> Iterator[pl.DataFrame]:
        """Return an iterator over the rows in batches. With no rows, it gives one empty batch."""
        if is_small(self.stacked_size):
            return iter([collect(self.rows, self.stacked_size)])
        cost = 1 if self.is_smooth else 3  # a quantile's tally is sorted, which takes memory
        return batches(self.rows, self.origin.rows_in_memory, cost)

    def in_memory(self) -> Self:
        """Return a copy whose rows are collected, so that every scan sees the same rows."""
        origin = replace(self.origin, is_repeatable=True)
        return replace(self, rows=collect(self.rows).lazy(), origin=origin)

    def with_metrics(self, *metrics: str | Definition) -> Request:
        """Return a copy with these metrics instead, which read only the actual and prediction."""
        scores = scores_of([*map(resolve, metrics)], self.weights is not None)
        return replace(self, scores=scores, counts={"n": (ACTUAL, PREDICTED)})

    def with_score(self, score: Score) -> Self:
        """Return a copy with only this score, in which `n` counts the rows that have its inputs."""
        return replace(self, scores=(score,), counts={"n": score.inputs})

    def with_key(self, name: str, key: pl.Expr) -> Request:
        """Return a copy that is also grouped by `key`, as a last key that results call `name`."""
        layout = self.layout.with_key(name)
        return replace(self, rows=self.rows.with_columns(key.alias(layout.keys[-1])), layout=layout)

    def with_keys(self, *positions: int) -> Request:
        """Return a copy that is grouped only by the keys at these positions, or by none."""
        names = tuple(self.layout.key_names[i] for i in positions)
        layout = replace(self.layout, key_names=names, has_targets=False)
        keys = {key: self.keys[i] for key, i in zip(layout.keys, positions, strict=True)}
        return replace(self, rows=self.rows.select(pl.exclude(self.keys), **keys), layout=layout)

    def each_model(self) -> Iterator[Request]:
        """Return an iterator that gives a one-model request for each model, in order."""
        return map(self.only, self.models())

    def require_one_model(self, function: str) -> Request:
        """Return the wide request of the only model. Otherwise raise, naming `function`."""
        if len(models := self.models()) != 1:
            raise ValueError(f"{function} takes one model, got {list(models)}")
        return self.only(*models)

    def schema(self, counts: Sequence[str], values: Sequence[str], totals: bool) -> pl.Schema:
        """Return the schema of a result table as the user sees it, without reading any rows.

        It has the keys, any `model` and `level`, then `counts` as Int64 and `values` as Float64.
        """
        row_schema = self.rows.collect_schema()
        types = {key: row_schema[key] for key in self.keys} | {MODEL: pl.String()}
        types |= dict.fromkeys([LEVEL, *counts], pl.Int64()) | dict.fromkeys(values, pl.Float64())
        table = pl.DataFrame(schema=types)
        return self.layout.present(table, [*counts, *values], totals=totals).schema

    def concat_model_tables(
        self, tables: Iterable[pl.DataFrame], schema: pl.Schema
    ) -> pl.DataFrame:
        """Concatenate one table per model into one with the keys, `MODEL` and `schema`'s columns.

        With no tables, the result is empty but still has those columns.
        """
        model_type = self.layout.model_type
        row_schema = self.rows.collect_schema()
        empty = pl.DataFrame(
            schema={**{key: row_schema[key] for key in self.keys}, MODEL: model_type, **schema}
        )
        retyped = (table.cast({MODEL: pl.String}).cast({MODEL: model_type}) for table in tables)
        return pl.concat([empty, *(table.select(empty.columns) for table in retyped)])


@dataclass(frozen=True)
class WideRequest(Request):
    """A request with one row per case, in which each model has its own column per model slot."""

    def column_name(self, model: str, slot: str) -> str:
        """Return the name of the model's own column for a slot, or the slot if models share it."""
        return model_column(slot, model) if slot in self.model_slots else slot

    def columns_of(self, slots: Iterable[str]) -> list[str]:
        """Return the sorted names of the columns that hold these inputs, for all models."""
        return sorted({self.column_name(model, slot) for slot in slots for model in self.models()})

    def stacked(self) -> pl.LazyFrame:
        """Return the rows in long form: one per case and model, with `MODEL` and each slot."""
        columns = {
            model: {slot: pl.col(model_column(slot, model)) for slot in self.model_slots}
            for model in self.models()
        }
        return stack_models(self.rows, self.shared_columns(), columns, self.layout)

    def only(self, *models: str) -> WideRequest:
        """Return a copy that keeps only the named models and drops the others' columns."""
        columns = [model_column(slot, model) for model in models for slot in self.model_slots]
        rows = self.rows.select(*self.shared_columns(), *columns)
        return replace(self, rows=rows, layout=replace(self.layout, models=models))

    @property
    def models_per_row(self) -> int:
        """The number of models, since every row has columns for each of them."""
        return len(self.models())

    @property
    def has_one_model(self) -> bool:
        """Whether there is exactly one model."""
        return len(self.models()) == 1


@dataclass(frozen=True)
class LogRequest(Request):
    """A request with one row per prediction, in which the column `MODEL` names the model."""

    disagreement: str = ""  # describes a case on which the models' rows differ, if one is known

    def column_name(self, model: str, slot: str) -> str:
        """Return `slot` itself, since in a log all models use the same column."""
        return slot

    def columns_of(self, slots: Iterable[str]) -> list[str]:
        """Return the distinct slots in sorted order, since in a log each slot is one column."""
        return sorted(set(slots))

    def stacked(self) -> pl.LazyFrame:
        """Return `rows` unchanged, since a log already has one row per case and model."""
        return self.rows

    def only(self, *models: str) -> WideRequest:
        """Return a wide request with the rows of one model. Exactly one must be named."""
        (model,) = models  # the rows of several models are not aligned
        names = {slot: model_column(slot, model) for slot in self.model_slots}
        return self.recast(
            WideRequest,
            rows=self.rows.filter(pl.col(MODEL) == model).drop(MODEL).rename(names),
            layout=replace(self.layout, models=models),
            sources=wide_sources(self, models),
        )

    @property
    def models_per_row(self) -> int:
        """The number of models in each row, which in a log is always 1."""
        return 1


def model_column(slot: str, model: str) -> str:
    """Return the name of one model's column for a slot in a wide request: "<slot> of <model>"."""
    return f"{slot} of {model}"


def wide_sources(request: Request, models: Iterable[str]) -> dict[str, Source]:
    """Return a log's `sources` plus an entry for each model's columns in the wide form.

    The keys are private column names. The source of a prediction is renamed after its model.
    """
    model_sources = {
        model_column(slot, model): source._replace(name=model, label=model)
        if slot == PREDICTED
        else source
        for slot, source in request.sources.items()
        if slot in request.model_slots
        for model in models
    }
    return {**request.sources, **model_sources}


def stack_models(
    table: pl.LazyFrame,
    shared: Sequence[str],
    columns: Mapping[str, Mapping[str, pl.Expr]],
    layout: Layout,
) -> pl.LazyFrame:
    """Return `table` in long form, with each row repeated once for each model.

    The result has the `shared` columns, `MODEL`, and the named expressions that `columns` gives for
    that model. The query streams.
    """
    if len(columns) == 1:
        ((model, model_columns),) = columns.items()
        return table.select(*shared, **model_columns).with_columns(layout.model_literal(model))
    parts = [
        {MODEL: layout.model_literal(model), **model_columns}
        for model, model_columns in columns.items()
    ]
    return unpivoted(table, shared, parts)


def unpivoted(
    table: pl.LazyFrame, shared: Sequence[str], parts: Iterable[Mapping[str, pl.Expr]]
) -> pl.LazyFrame:
    """Return `table` with each row repeated once per part: `shared`, plus that part's columns.

    Each part maps the same column names to its own expressions. Unlike `concat`, this takes one
    scan.
    """
    structs = (
        pl.struct(c.alias(name) for name, c in part.items()).alias(f":part {i}")
        for i, part in enumerate(parts)
    )
    long = table.select(*shared, *structs).unpivot(
        index=list(shared), value_name=":own", variable_name=":part"
    )
    return long.drop(":part").unnest(":own")
