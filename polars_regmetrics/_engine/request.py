"""A table's arguments, resolved against a frame."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self, TypeVar

import polars as pl

from .._core.definition import Definition
from .._core.metric import resolve
from .._core.population import Population
from .batches import batches
from .layout import LEVEL, MODEL, Layout, sort_model_names
from .plan import Detail, Plan
from .results import aggregate, collect
from .roles import Roles
from .score import ACTUAL, PREDICTED, Lookup, Score, scores_of

Form = TypeVar("Form", bound="Request")


class Source(NamedTuple):
    """The user's column behind a private one."""

    name: str
    dtype: pl.DataType
    label: str  # the name or, for a computed column without an alias, its formula


@dataclass(frozen=True)
class Origin:
    """Where a request's rows come from."""

    is_repeatable: bool = False  # known to give the same rows at every scan
    rows_in_memory: int = 0  # which are there anyway, so that a batch may have as many
    scratch: object = None  # keeps alive the temporary files that the rows are read from


@dataclass(frozen=True)
class Request(ABC):
    """A frame narrowed to what a table reads, under private names and with numbers as Float64."""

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
    by_level: Request | None = None  # for forecasts that were gathered, their quantile rows

    @abstractmethod
    def column_name(self, model: str, slot: str) -> str:
        """The column of `rows` that fills a slot for a model."""

    @abstractmethod
    def columns_of(self, slots: Iterable[str]) -> list[str]:
        """The columns of `rows` that fill these slots, for any model."""

    @abstractmethod
    def stacked(self) -> pl.LazyFrame:
        """The rows once for each model, with `MODEL` and a column for each slot."""

    @abstractmethod
    def only(self, *models: str) -> WideRequest:
        """This request for some of its models."""

    @property
    @abstractmethod
    def models_per_row(self) -> int:
        """How many stacked rows each of `rows` makes."""

    @property
    def has_one_model(self) -> bool:
        """Whether the stacked rows need no grouping by model."""
        return False

    @property
    def keys(self) -> list[str]:
        return self.layout.keys

    @property
    def metric_names(self) -> list[str]:
        return [score.name for score in self.scores]

    @property
    def merges(self) -> bool:
        return all(score.merges for score in self.scores)

    @property
    def is_smooth(self) -> bool:
        return all(score.is_smooth for score in self.scores)

    @property
    def model(self) -> str:
        """The name of the only model."""
        (name,) = self.models()
        return name

    @property
    def population(self) -> Population:
        """The stacked rows that `n` counts."""
        weights = None if self.weights is None else pl.col(self.weights)
        return Population(tuple(map(pl.col, self.counts["n"])), weights)

    def models(self) -> tuple[str, ...]:
        """The models' names, which in a log takes a scan."""
        if self.layout.models is not None:
            return self.layout.models
        return sort_model_names(collect(self.rows.select(MODEL).unique())[MODEL])

    def with_models(self, models: tuple[str, ...] | None = None) -> Self:
        """With its models known, and so in order."""
        if self.layout.models is not None:
            return self
        layout = replace(self.layout, models=models or self.models())
        return replace(self, rows=self.rows.cast({MODEL: layout.model_type}), layout=layout)

    def plan(self, detail: Detail = Detail.VALUES) -> Plan:
        has_actual = detail == Detail.VALUES or ACTUAL in self.rows.collect_schema()
        return Plan(self.scores, self.counts, self.weights, detail, has_actual)

    def lookup(self, model: str) -> Lookup:
        return lambda slot: pl.col(self.column_name(model, slot))

    def source(self, slot: str, model: str = "") -> Source:
        return self.sources[self.column_name(model, slot)]

    def describe_case(self, rows: pl.DataFrame) -> str:
        """Words for the first of some rows of a log."""
        values = (f"{self.sources[c].name} = {rows[c][0]!r}" for c in self.roles.row)
        return "the case " + ", ".join(values)

    def shared_columns(self) -> list[str]:
        """The columns of `rows` that belong to no model."""
        model_columns = {MODEL, *self.columns_of(self.model_slots)}
        return [name for name in self.rows.collect_schema() if name not in model_columns]

    def groups(self, keys: Sequence[str]) -> list[str]:
        """What tells the results apart in stacked rows. Each further key slows a scan."""
        return list(keys) if self.has_one_model else [*keys, MODEL]

    def aggregate(self, keys: Sequence[str], columns: Iterable[pl.Expr]) -> pl.LazyFrame:
        """A row for each segment and model, from aggregates of slots."""
        table = aggregate(self.stacked(), self.groups(keys), columns)
        return (
            table.with_columns(self.layout.model_literal(self.model))
            if self.has_one_model
            else table
        )

    def recast(self, form: type[Form], **changes: Any) -> Form:
        """This request with some fields changed, as one of another form."""
        shared = {field.name: getattr(self, field.name) for field in fields(Request)}
        return form(**shared | changes)

    def with_rows(self, rows: pl.LazyFrame) -> Self:
        return replace(self, rows=rows)

    def batches(self) -> Iterator[pl.DataFrame]:
        cost = 1 if self.is_smooth else 3  # a tally sorts
        return batches(self.rows, self.origin.rows_in_memory, cost)

    def in_memory(self) -> Self:
        origin = replace(self.origin, is_repeatable=True)
        return replace(self, rows=collect(self.rows).lazy(), origin=origin)

    def with_metrics(self, *metrics: str | Definition) -> Request:
        """This request with other metrics, which read the actual and the prediction alone."""
        scores = scores_of([*map(resolve, metrics)], self.weights is not None)
        return replace(self, scores=scores, counts={"n": (ACTUAL, PREDICTED)})

    def with_score(self, score: Score) -> Self:
        return replace(self, scores=(score,), counts={"n": score.inputs})

    def with_key(self, name: str, key: pl.Expr) -> Request:
        layout = self.layout.with_key(name)
        return replace(self, rows=self.rows.with_columns(key.alias(layout.keys[-1])), layout=layout)

    def with_keys(self, *positions: int) -> Request:
        """This request by some of its keys, or by none."""
        names = tuple(self.layout.key_names[i] for i in positions)
        layout = replace(self.layout, key_names=names, has_targets=False)
        keys = {key: self.keys[i] for key, i in zip(layout.keys, positions, strict=True)}
        return replace(self, rows=self.rows.select(pl.exclude(self.keys), **keys), layout=layout)

    def each_model(self) -> Iterator[Request]:
        return map(self.only, self.models())

    def require_one_model(self, function: str) -> Request:
        if len(models := self.models()) != 1:
            raise ValueError(f"{function} takes one model, got {list(models)}")
        return self.only(*models)

    def schema(self, counts: Sequence[str], values: Sequence[str], totals: bool) -> pl.Schema:
        """That of a result, as it is presented."""
        row_schema = self.rows.collect_schema()
        types = {key: row_schema[key] for key in self.keys} | {MODEL: pl.String()}
        types |= dict.fromkeys([LEVEL, *counts], pl.Int64()) | dict.fromkeys(values, pl.Float64())
        table = pl.DataFrame(schema=types)
        return self.layout.present(table, [*counts, *values], totals=totals).schema

    def concat_model_tables(
        self, tables: Iterable[pl.DataFrame], schema: pl.Schema
    ) -> pl.DataFrame:
        """One table from those of `each_model`, which have the keys and the columns of `schema`."""
        model_type = self.layout.model_type
        row_schema = self.rows.collect_schema()
        empty = pl.DataFrame(
            schema={**{key: row_schema[key] for key in self.keys}, MODEL: model_type, **schema}
        )
        retyped = (table.cast({MODEL: pl.String}).cast({MODEL: model_type}) for table in tables)
        return pl.concat([empty, *(table.select(empty.columns) for table in retyped)])


@dataclass(frozen=True)
class WideRequest(Request):
    """A row for each case, in which each model has a column for each of the `own` slots."""

    def column_name(self, model: str, slot: str) -> str:
        return model_column(slot, model) if slot in self.model_slots else slot

    def columns_of(self, slots: Iterable[str]) -> list[str]:
        return sorted({self.column_name(model, slot) for slot in slots for model in self.models()})

    def stacked(self) -> pl.LazyFrame:
        columns = {
            model: {slot: pl.col(model_column(slot, model)) for slot in self.model_slots}
            for model in self.models()
        }
        return stack_models(self.rows, self.shared_columns(), columns, self.layout)

    def only(self, *models: str) -> WideRequest:
        columns = [model_column(slot, model) for model in models for slot in self.model_slots]
        rows = self.rows.select(*self.shared_columns(), *columns)
        return replace(self, rows=rows, layout=replace(self.layout, models=models))

    @property
    def models_per_row(self) -> int:
        return len(self.models())

    @property
    def has_one_model(self) -> bool:
        return len(self.models()) == 1


@dataclass(frozen=True)
class LogRequest(Request):
    """A row for each prediction. Each slot is one column, and `MODEL` says whose a row is."""

    disagreement: str = ""  # words for a case on which the models' rows differ, if one is known

    def column_name(self, model: str, slot: str) -> str:
        return slot

    def columns_of(self, slots: Iterable[str]) -> list[str]:
        return sorted(set(slots))

    def stacked(self) -> pl.LazyFrame:
        return self.rows

    def only(self, *models: str) -> WideRequest:
        (model,) = models  # several could not stand side by side
        names = {slot: model_column(slot, model) for slot in self.model_slots}
        return self.recast(
            WideRequest,
            rows=self.rows.filter(pl.col(MODEL) == model).drop(MODEL).rename(names),
            layout=replace(self.layout, models=models),
            sources=wide_sources(self, models),
        )

    @property
    def models_per_row(self) -> int:
        return 1


def model_column(slot: str, model: str) -> str:
    return f"{slot} of {model}"


def wide_sources(request: Request, models: Iterable[str]) -> dict[str, Source]:
    """The sources of a log made wide, in which a prediction is named after its model."""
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
    """A row for each model, from each model's `columns`. It streams."""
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
    """The rows once for each part, with its columns. Unlike `concat` it takes one scan."""
    structs = (
        pl.struct(c.alias(name) for name, c in part.items()).alias(f":part {i}")
        for i, part in enumerate(parts)
    )
    long = table.select(*shared, *structs).unpivot(
        index=list(shared), value_name=":own", variable_name=":part"
    )
    return long.drop(":part").unnest(":own")
