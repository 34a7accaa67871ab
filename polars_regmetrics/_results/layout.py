"""The shape of a result table: its keys and models, and how it is sorted and named for the user.

Inside the package a table is long, with a row for each segment and model. Its keys have private
names until the last step, so that the user's column names cannot collide with ours.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import polars as pl

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

MODEL = ":model"
LEVEL = ":level"  # in a table with totals, how many keys a row is grouped by
TARGET = "target"  # the name of the key that tells several targets apart
EACH_TARGET = "{target}"  # in a column's name, a placeholder for each target's name
COUNTS = ("n", "n_missing")


@dataclass(frozen=True)
class Layout:
    """The grouping keys and models of a result table, and how to present it to the user."""

    key_names: tuple[str, ...]  # the user's names of the keys
    models: tuple[str, ...] | None  # None for a long frame, until it is read
    has_model_column: bool
    has_targets: bool = False  # the first key is the target, across which nothing is pooled

    @property
    def keys(self) -> list[str]:
        """The private column names of the grouping keys: ":key 0", ":key 1" and so on."""
        return [f":key {i}" for i in range(len(self.key_names))]

    @property
    def overall_keys(self) -> list[str]:
        """The private keys that a grand total keeps: the target key if there is one, or none."""
        return self.keys[:1] if self.has_targets else []

    @cached_property
    def model_type(self) -> pl.DataType:
        """The dtype of `MODEL`: an Enum of the models in result order, or String if not known."""
        return pl.String() if self.models is None else pl.Enum(self.models)

    @property
    def model_order(self) -> list[pl.Expr]:
        """The expressions to sort by, to put the models in the order of the result.

        Known models keep their order. Otherwise numeric names come by value, then others as text.
        """
        model = pl.col(MODEL)
        return [model.cast(self.model_type)] if self.models else [as_number(model), model]

    def model_literal(self, name: str) -> pl.Expr:
        """Return a model's name as a literal of `model_type`, aliased to `MODEL`."""
        return pl.lit(name, self.model_type).alias(MODEL)

    def with_key(self, name: str) -> "Layout":
        """Return a copy of the layout with one more grouping key, called `name`, at the end."""
        return replace(self, key_names=(*self.key_names, name))

    def levels(self, totals: bool) -> list[list[str]]:
        """Return the private keys of each level of aggregation, one list a level, finest first.

        Without `totals` the only level is all the keys. With it, each further level drops the last
        key, down to `overall_keys`.
        """
        fewest_keys = len(self.overall_keys if totals else self.keys)
        return [self.keys[:i] for i in range(len(self.keys), fewest_keys - 1, -1)]

    def stack_levels(self, tables: Sequence[Frame], totals: bool) -> Frame:
        """Return the tables, one for each of `levels`, concatenated with a `LEVEL` column added.

        `LEVEL` is the number of keys that a row is grouped by. The keys that it lacks are null.
        """
        marked = [
            table.with_columns(pl.lit(len(keys), pl.Int64).alias(LEVEL))
            for table, keys in zip(tables, self.levels(totals), strict=True)
        ]
        return pl.concat(marked, how="diagonal")

    def check_names(self, columns: Iterable[str], *, totals: bool = False) -> None:
        """Raise ValueError if two of a result's keys, labels and `columns` would share a name."""
        names = Counter([*self.key_names, *self._labels(totals), *columns])
        if duplicates := [name for name, times in names.items() if times > 1]:
            name = duplicates[0]
            if name in self.key_names:
                advice = f"rename the key, as in `by=pl.col({name!r}).alias('{name}_key')`"
                if name == "model":
                    advice += ", or leave it out if it names the models"
            else:
                advice = "rename a metric, as in `rm.huber.with_options(delta=2).alias('huber2')`"
            raise ValueError(f"the result would have two columns named {name!r}: {advice}")

    def present(
        self,
        table: Frame,
        columns: Sequence[str],
        *,
        totals: bool = False,
        order: str | None = None,
    ) -> Frame:
        """Return the table as the user sees it: sorted, and with the user's names for its keys.

        The columns are the keys, "model" if the layout shows it, "level" if `totals`, and then
        `columns`. Rows are sorted by the keys, with totals last, then by `order` or else by model.
        """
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
        """Return expressions, by name, for the "model" and "level" columns, where each is shown."""
        labels = {"model": pl.col(MODEL).cast(pl.String)} if self.has_model_column else {}
        return labels | ({"level": pl.col(LEVEL)} if totals else {})


def with_every_model(table: pl.LazyFrame, counts: Iterable[str]) -> pl.LazyFrame:
    """Return a table that has no keys with a row added for each known model that it lacks.

    An added row has 0 in the `counts` columns and null elsewhere. The known models are those of the
    Enum type of `MODEL`. If it is not an Enum, the table is returned unchanged.
    """
    if not isinstance(dtype := table.collect_schema()[MODEL], pl.Enum):
        return table
    models = pl.LazyFrame({MODEL: dtype.categories}).cast(dtype)
    return models.join(table, MODEL, "left").with_columns(pl.col(counts).fill_null(0))


def as_number(name: pl.Expr) -> pl.Expr:
    """Return each model name parsed as a Float64, or null where it is not a number."""
    return name.cast(pl.String).cast(pl.Float64, strict=False)


def sort_model_names(models: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct model names in order: numeric ones by value, then the others as text."""
    names = pl.Series(MODEL, list(models), pl.String).unique().to_frame()
    return tuple(names.sort(as_number(pl.col(MODEL)), MODEL, nulls_last=True)[MODEL])


def cast_key(key: str, dtype: pl.DataType) -> pl.Expr:
    """Return the column `key` cast to `dtype`, by way of String if that is an Enum.

    Polars converts one Enum to another only through text.
    """
    return pl.col(key).cast(pl.String if dtype == pl.Enum else dtype).cast(dtype)
