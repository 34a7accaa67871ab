"""The shape of a result: its keys, models and metrics, and how it is merged and presented.

Inside the package a table is long, a row per segment and model, and its keys have private names,
so that no name of the user's can collide with one of ours before the last step.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import polars as pl

from .._core.metric import Metric
from .._core.partial import State

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

MODEL = ":model"  # the model's position
LEVEL = ":level"
COUNTS = ("n", "n_missing")


@dataclass(frozen=True)
class Layout:
    key_names: tuple[str, ...]
    models: tuple[str, ...]
    names_models: bool
    metrics: tuple[Metric[...], ...]
    weighted: bool

    @property
    def keys(self) -> list[str]:
        return [f":key{i}" for i in range(len(self.key_names))]

    @property
    def metric_names(self) -> list[str]:
        return [metric._name for metric in self.metrics]

    @cached_property
    def states(self) -> list[State]:
        return [metric._blank_state(weighted=self.weighted) for metric in self.metrics]

    @property
    def merges(self) -> bool:
        return all(state.merges for state in self.states)

    def require_merging(self, function: str) -> None:
        if refused := [state.name for state in self.states if not state.merges]:
            raise ValueError(
                f"`{function}` cannot give {', '.join(refused)}: a median, a rank or a second pass "
                "needs all the rows at once, so its partial results do not merge. Use `evaluate`, "
                "or the expression itself."
            )

    def levels(self, totals: bool) -> list[list[str]]:
        """The keys of each level of a table, from the finest."""
        return [self.keys[:i] for i in range(len(self.keys), -1, -1)] if totals else [self.keys]

    def merged(self, partials: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """Merge partial results by these keys and by model."""
        if not keys:  # the grand total has a row even without data
            models = pl.LazyFrame({MODEL: range(len(self.models))}, schema={MODEL: pl.Int32})
            partials = pl.concat([partials, models], how="diagonal")
        columns = [column for state in self.states for column in state.merged()]
        return partials.group_by(*keys, MODEL).agg(pl.col(COUNTS).sum(), *columns)

    def values(self, partials: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """The metrics that each row of partial results stands for."""
        values = (state.value.cast(pl.Float64).alias(state.name) for state in self.states)
        return partials.select(*keys, MODEL, *COUNTS, *values)

    def stacked(self, tables: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
        """The tables of `levels(totals=True)` as one."""
        levels = range(len(self.keys), -1, -1)
        marked = (
            table.with_columns(pl.lit(level, pl.Int64).alias(LEVEL))
            for table, level in zip(tables, levels, strict=True)
        )
        return pl.concat(marked, how="diagonal")

    def check_names(self, columns: Iterable[str]) -> None:
        """Refuse a result in which two columns would have one name."""
        names = Counter([*self.key_names, *["model"] * self.names_models, *columns])
        for name in (name for name, times in names.items() if times > 1):
            if name in self.key_names:
                cure = f"rename the key, as in `by=pl.col({name!r}).alias('{name}_key')`"
            else:
                cure = "name a metric apart, as in `rm.huber.with_options(delta=2).alias('huber2')`"
            raise ValueError(f"the result would have two columns named {name!r}: {cure}")

    def present(self, table: Frame, columns: Sequence[str], *, totals: bool = False) -> Frame:
        """Sort a table and give it the user's names."""
        self.check_names([*["level"] * totals, *columns])
        order: list[Any] = [*self.keys, *[-pl.col(LEVEL)] * totals, MODEL]
        model = pl.lit(pl.Series("model", self.models)).gather(pl.col(MODEL))
        return table.sort(order, nulls_last=True, maintain_order=True).select(
            *(pl.col(key).alias(name) for key, name in zip(self.keys, self.key_names, strict=True)),
            *[model] * self.names_models,
            *[pl.col(LEVEL).alias("level")] * totals,
            *columns,
        )


def aggregate(rows: pl.LazyFrame, keys: Sequence[str], columns: Iterable[pl.Expr]) -> pl.LazyFrame:
    return rows.group_by(keys).agg(columns) if keys else rows.select(columns)


def collect(query: pl.LazyFrame) -> pl.DataFrame:
    return query.collect(engine="streaming")


def later(compute: Callable[[], pl.DataFrame], schema: pl.Schema) -> pl.LazyFrame:
    """A step that cannot be written as a query, put off until the result is collected."""
    return pl.LazyFrame().map_batches(
        lambda _: compute().select(schema.names()),
        schema=schema,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
    )
