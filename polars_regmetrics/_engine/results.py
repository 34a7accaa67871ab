"""Running a query, and what is said about its result."""

from collections.abc import Callable, Iterable, Sequence

import polars as pl

from .._core.warning import warn
from .layout import Frame


def aggregate(rows: pl.LazyFrame, keys: Sequence[str], columns: Iterable[pl.Expr]) -> pl.LazyFrame:
    return rows.group_by(keys).agg(columns) if keys else rows.select(columns)


def collect(query: pl.LazyFrame) -> pl.DataFrame:
    return query.collect(engine="streaming")


def collect_if_eager(frame: Frame, table: pl.LazyFrame, metrics: Iterable[str]) -> Frame:
    """Only a table that is collected can have its NaN pointed out."""
    if isinstance(frame, pl.LazyFrame):
        return table
    return warn_of_nan(collect(table), metrics)


def warn_of_nan(table: pl.DataFrame, columns: Iterable[str]) -> pl.DataFrame:
    if spoiled := [name for name in columns if table[name].is_nan().any()]:
        warn(
            f"{', '.join(spoiled)} came out NaN because of bad data in some rows. For the cause, "
            "call `audit` on the rows, with the same columns and metrics. If NaN marks missing "
            "values in your data, use `.fill_nan(None)` first."
        )
    return table


def deferred(compute: Callable[[], pl.DataFrame], schema: pl.Schema) -> pl.LazyFrame:
    """A step that cannot be written as a query, put off until the result is collected."""
    return _whole(pl.LazyFrame(), lambda _: compute().select(schema.names()), schema)


def inspected(
    table: pl.LazyFrame, inspect: Callable[[pl.DataFrame], None], *, lazily: bool
) -> pl.LazyFrame:
    """Show the whole table to `inspect`, which may warn or raise: now, or when it is collected."""

    def unchanged(rows: pl.DataFrame) -> pl.DataFrame:
        inspect(rows)
        return rows

    return _whole(table, unchanged, None) if lazily else unchanged(collect(table)).lazy()


def _whole(
    table: pl.LazyFrame, step: Callable[[pl.DataFrame], pl.DataFrame], schema: pl.Schema | None
) -> pl.LazyFrame:
    return table.map_batches(
        step,
        schema=schema,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
    )
