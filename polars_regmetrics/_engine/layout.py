"""The shape of a result: its keys and models, and how it is presented.

Inside the package a table is long, a row per segment and model, and its keys have private names,
so that no name of the user's can collide with one of ours before the last step.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import polars as pl

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

MODEL = ":model"
LEVEL = ":level"
TARGET = "target"  # the name of the key that tells several targets apart
EACH_TARGET = "{target}"  # in a column's name, a placeholder for each target's name
COUNTS = ("n", "n_missing")


@dataclass(frozen=True)
class Layout:
    key_names: tuple[str, ...]
    models: tuple[str, ...] | None  # None for a long frame, until it is read
    has_model_column: bool
    has_targets: bool = False  # the first key is the target, across which nothing is pooled

    @property
    def keys(self) -> list[str]:
        return [f":key {i}" for i in range(len(self.key_names))]

    @property
    def whole_keys(self) -> list[str]:
        """The keys of the coarsest results."""
        return self.keys[:1] if self.has_targets else []

    @cached_property
    def model_type(self) -> pl.DataType:
        """It sorts in the order of the result."""
        return pl.String() if self.models is None else pl.Enum(self.models)

    @property
    def model_order(self) -> list[pl.Expr]:
        """What to sort by, to put the models in the order of the result."""
        model = pl.col(MODEL)
        return [model.cast(self.model_type)] if self.models else [as_number(model), model]

    def model_literal(self, name: str) -> pl.Expr:
        return pl.lit(name, self.model_type).alias(MODEL)

    def with_key(self, name: str) -> "Layout":
        return replace(self, key_names=(*self.key_names, name))

    def levels(self, totals: bool) -> list[list[str]]:
        """The keys of each level of a table, from the finest."""
        fewest_keys = len(self.whole_keys if totals else self.keys)
        return [self.keys[:i] for i in range(len(self.keys), fewest_keys - 1, -1)]

    def stack_levels(self, tables: Sequence[Frame], totals: bool) -> Frame:
        """The tables of `levels` as one."""
        marked = [
            table.with_columns(pl.lit(len(keys), pl.Int64).alias(LEVEL))
            for table, keys in zip(tables, self.levels(totals), strict=True)
        ]
        return pl.concat(marked, how="diagonal")

    def check_names(self, columns: Iterable[str], *, totals: bool = False) -> None:
        """Refuse a result in which two columns would have one name."""
        names = Counter([*self.key_names, *self._labels(totals), *columns])
        if duplicates := [name for name, times in names.items() if times > 1]:
            name = duplicates[0]
            if name in self.key_names:
                advice = f"rename the key, as in `by=pl.col({name!r}).alias('{name}_key')`"
                if name == "model":
                    advice += ", or leave it out if it names the models"
            else:
                advice = (
                    "name a metric apart, as in `rm.huber.with_options(delta=2).alias('huber2')`"
                )
            raise ValueError(f"the result would have two columns named {name!r}: {advice}")

    def present(
        self,
        table: Frame,
        columns: Sequence[str],
        *,
        totals: bool = False,
        order: str | None = None,
    ) -> Frame:
        """Sort a table by its keys, then by `order` or the model, and give it the user's names."""
        self.check_names(columns, totals=totals)
        level = [-pl.col(LEVEL)] if totals else []
        tie_break = [order] if order else self.model_order
        table = table.sort(*self.keys, *level, *tie_break, nulls_last=True, maintain_order=True)
        return table.select(
            *(pl.col(key).alias(name) for key, name in zip(self.keys, self.key_names, strict=True)),
            *(column.alias(name) for name, column in self._labels(totals).items()),
            *columns,
        )

    def _labels(self, totals: bool) -> dict[str, pl.Expr]:
        labels = {"model": pl.col(MODEL).cast(pl.String)} if self.has_model_column else {}
        return labels | ({"level": pl.col(LEVEL)} if totals else {})


def with_every_model(table: pl.LazyFrame, counts: Iterable[str]) -> pl.LazyFrame:
    """A table without keys, with a row of zero `counts` for each known model that has none."""
    if not isinstance(dtype := table.collect_schema()[MODEL], pl.Enum):
        return table
    models = pl.LazyFrame({MODEL: dtype.categories}).cast(dtype)
    return models.join(table, MODEL, "left").with_columns(pl.col(counts).fill_null(0))


def as_number(name: pl.Expr) -> pl.Expr:
    return name.cast(pl.String).cast(pl.Float64, strict=False)


def sort_model_names(models: Iterable[str]) -> tuple[str, ...]:
    """The distinct models of a log: numbers first and by size, then the others."""
    names = pl.Series(MODEL, list(models), pl.String).unique().to_frame()
    return tuple(names.sort(as_number(pl.col(MODEL)), MODEL, nulls_last=True)[MODEL])


def cast_key(key: str, dtype: pl.DataType) -> pl.Expr:
    """A key in a type that holds its values. Two Enums convert only by way of text."""
    return pl.col(key).cast(pl.String if dtype == pl.Enum else dtype).cast(dtype)
