"""The arguments that all tables share, resolved against a frame."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from .._core.direct import DirectRows
from .._core.inputs import Column, as_expr, as_float, is_number
from .._core.metric import Metric, resolve
from .layout import MODEL, Layout, aggregate

AnyFrame: TypeAlias = pl.DataFrame | pl.LazyFrame
Columns: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr]
Metrics: TypeAlias = str | Metric[...] | Sequence[str | Metric[...]]

DEFAULT_METRICS = ("mae", "rmse", "r2", "bias")


class Source(NamedTuple):
    """A column that an argument expanded to."""

    name: str
    dtype: pl.DataType
    private: str


@dataclass(frozen=True)
class Model:
    """One model's Float64 inputs."""

    shared: dict[str, pl.Expr]  # by role: "actual", "predicted", and any "weights" or "baseline"
    floats: list[dict[str, pl.Expr]]  # for each metric, by the roles of its formula
    names: list[dict[str, str]]  # the user's name for each of those

    @property
    def rows(self) -> DirectRows:
        columns = [column for role, column in self.shared.items() if role != "weights"]
        return DirectRows(columns, self.shared.get("weights"))

    def counts(self) -> list[pl.Expr]:
        weights = self.shared.get("weights")
        wanted = pl.len() if weights is None else weights.ne_missing(0).sum()
        n = self.rows.count()
        return [n.cast(pl.Int64).alias("n"), (wanted - n).cast(pl.Int64).alias("n_missing")]


class Job:
    """A frame narrowed to what a table reads. Every input is evaluated over the whole frame.

    `carry` maps the name of a further argument, such as "cluster", to its column, which is then
    in `rows` under that name. Rows without a `baseline` are missing for every model.
    """

    def __init__(
        self,
        frame: AnyFrame,
        actual: Column,
        predicted: Column,
        *,
        by: Columns | None = None,
        weights: Column | None = None,
        metrics: Metrics = (),
        baseline: Column | None = None,
        features: Columns | None = None,
        carry: Mapping[str, Column | None] | None = None,
    ) -> None:
        _check_arguments(frame, features)
        chosen = tuple(resolve(metric)._on("actual", "predicted") for metric in listed(metrics))
        for metric in chosen:
            metric._check_formula()
        carried = {role: column for role, column in (carry or {}).items() if column is not None}
        single = {"actual": actual, "weights": weights, "baseline": baseline}
        single = {role: column for role, column in single.items() if column is not None}
        options = [_column_options(metric) for metric in chosen]
        named = {_option(i, role): c for i, own in enumerate(options) for role, c in own.items()}
        named = {role: column for role, column in named.items() if not is_number(column)}
        rows, self.sources = _expand(
            frame.lazy(),
            {"by": by, "features": features, "predicted": predicted, **single, **carried, **named},
        )
        for role in (*single, *carried):
            _check_count(role, self.sources[role], 1)
        if isinstance(baseline, str):
            rivals = [source for source in self.sources["predicted"] if source.name != baseline]
            self.sources["predicted"] = rivals or self.sources["predicted"]
        self.layout: Layout = Layout(
            tuple(key.name for key in self.sources["by"]),
            _model_names(self.sources["predicted"]),
            isinstance(predicted, list | tuple)
            or as_expr(predicted, "predicted").meta.has_multiple_outputs(),
            chosen,
            weights is not None,
        )
        for role in named:
            _check_count(role.split(" ", 1)[1], self.sources[role], len(self.layout.models))
        numbers = [
            source for role in ("predicted", *single, *named) for source in self.sources[role]
        ]
        keys = zip(self.sources["by"], self.layout.keys, strict=True)
        self.rows = rows.select(
            *(as_float(pl.col(s.private), s.name, s.dtype) for s in numbers),
            *(pl.col(s.private).alias(key) for s, key in keys),
            *(pl.col(s.private) for s in self.sources["features"]),
            *(pl.col(self.sources[role][0].private).alias(role) for role in carried),
        )
        self.models = [self._model(i, single, options) for i in range(len(self.layout.models))]

    def _model(self, i: int, single: Iterable[str], options: list[dict[str, Column]]) -> Model:
        def source(role: str) -> Source:
            return self.sources[role][i % len(self.sources[role])]

        shared = {role: source(role) for role in ("predicted", *single)}
        floats, names = [], []
        for j, (metric, own) in enumerate(zip(self.layout.metrics, options, strict=True)):
            read = dict(zip(metric._scored, (shared["actual"], shared["predicted"]), strict=False))
            if "weights" in shared:
                read["weights"] = shared["weights"]
            read |= {role: source(_option(j, role)) for role in own if not is_number(own[role])}
            constants = {role: as_expr(own[role], role) for role in own if role not in read}
            floats.append({role: pl.col(s.private) for role, s in read.items()} | constants)
            names.append({role: s.name for role, s in read.items()})
        return Model({role: pl.col(s.private) for role, s in shared.items()}, floats, names)

    def on(self, rows: pl.LazyFrame) -> "Job":
        """This job on other rows, which have at least the same columns."""
        job = copy.copy(self)
        job.rows = rows
        return job

    def only(self, kept: Sequence[bool]) -> "Job":
        """This job with some of its metrics."""
        job = copy.copy(self)
        job.layout = replace(self.layout, metrics=tuple(compress(self.layout.metrics, kept)))
        job.models = [
            Model(model.shared, [*compress(model.floats, kept)], [*compress(model.names, kept)])
            for model in self.models
        ]
        return job

    def of_model(self, i: int, column: str) -> "Job":
        """This job for one model, with a column of `rows` as a further key."""
        layout = replace(
            self.layout, key_names=(*self.layout.key_names, column), models=(self.layout.models[i],)
        )
        job = self.on(self.rows.rename({column: layout.keys[-1]}))
        job.layout, job.models = layout, [self.models[i]]
        return job

    def only_model(self, function: str) -> Model:
        if len(self.models) > 1:
            raise ValueError(f"{function} takes one model, got {list(self.layout.models)}")
        return self.models[0]

    def by_model(
        self, keys: Sequence[str], columns: Callable[[Model], Iterable[pl.Expr]]
    ) -> pl.LazyFrame:
        """Aggregate every model in one scan, and give a row for each segment and model."""
        if len(self.models) == 1:
            table = aggregate(self.rows, keys, columns(self.models[0]))
            return table.with_columns(pl.lit(0, pl.Int32).alias(MODEL))
        flat, structs = [], []
        for i, model in enumerate(self.models):
            own = {column.meta.output_name(): column for column in columns(model)}
            flat += [column.alias(f"{i} {name}") for name, column in own.items()]
            structs.append(
                pl.struct(pl.col(f"{i} {name}").alias(name) for name in own).alias(str(i))
            )
        wide = aggregate(self.rows, keys, flat).select(*keys, *structs)
        long = wide.unpivot(index=list(keys), variable_name=MODEL, value_name=":columns")
        return long.with_columns(pl.col(MODEL).cast(pl.Int32)).unnest(":columns")

    def values(self, keys: Sequence[str]) -> pl.LazyFrame:
        """The counts and the metrics, straight from the rows."""

        def columns(model: Model) -> Iterable[pl.Expr]:
            yield from model.counts()
            for metric, floats in zip(self.layout.metrics, model.floats, strict=True):
                yield metric._expression(floats).cast(pl.Float64).alias(metric._name)

        return self.by_model(keys, columns)

    def partials(self, keys: Sequence[str]) -> pl.LazyFrame:
        """The counts and the partial results of the metrics."""

        def columns(model: Model) -> Iterable[pl.Expr]:
            yield from model.counts()
            for metric, floats in zip(self.layout.metrics, model.floats, strict=True):
                yield from metric._state(floats).from_rows()

        return self.by_model(keys, columns)


def _check_arguments(frame: object, features: Columns | None) -> None:
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise TypeError(
            f"`frame` must be a Polars DataFrame or LazyFrame, not {type(frame).__module__}."
            f"{type(frame).__name__}; convert a pandas frame with `pl.from_pandas`"
        )
    if not all(as_expr(f, "features").meta.is_column_selection() for f in listed(features)):
        raise TypeError("`features` must be columns: add a computed one with `with_columns` first")


def listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _column_options(metric: Metric[...]) -> dict[str, Column]:
    return {role: c for role, c in metric._inputs().items() if role not in metric._scored}


def _option(metric: int, role: str) -> str:
    return f"{metric} {role}"


def _expand(
    frame: pl.LazyFrame, arguments: Mapping[str, Column]
) -> tuple[pl.LazyFrame, dict[str, list[Source]]]:
    """Select the arguments under private names, and say which columns each one came to."""
    items = [(role, item) for role, value in arguments.items() for item in listed(value)]
    rows = frame.select(
        as_expr(item, role).name.prefix(f":{i}:") for i, (role, item) in enumerate(items)
    )
    sources: dict[str, list[Source]] = {role: [] for role in arguments}
    for private, dtype in rows.collect_schema().items():
        _, i, name = private.split(":", 2)
        sources[items[int(i)][0]].append(Source(name, dtype, private))
    return rows, sources


def _check_count(role: str, sources: Sequence[Source], models: int) -> None:
    if len(sources) not in (1, models):
        per_model = f", or one for each of the {models} models" if models > 1 else ""
        names = [source.name for source in sources]
        raise ValueError(f"`{role}` must be one column{per_model}, but it matches {names}")


def _model_names(sources: Sequence[Source]) -> tuple[str, ...]:
    names = tuple(source.name for source in sources)
    if not names:
        raise ValueError("`predicted` matches no column")
    if len(set(names)) < len(names):
        raise ValueError(f"two models have the same name in {list(names)}: use `.alias` on one")
    return names
