"""Helpers that aggregate a query by any number of keys, and collect it."""

from collections.abc import Iterable, Sequence

import polars as pl

from .._core.engines import collect_by_size


def aggregate(rows: pl.LazyFrame, keys: Sequence[str], columns: Iterable[pl.Expr]) -> pl.LazyFrame:
    """Return a query with a row of the aggregates `columns` per group, or one row if no `keys`."""
    return rows.group_by(keys).agg(columns) if keys else rows.select(columns)


def per_group(expression: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    """Return `expression.over(keys)`, or the expression unchanged if there are no keys."""
    return expression.over(keys) if keys else expression


def collect(query: pl.LazyFrame, rows: int | None = None) -> pl.DataFrame:
    """Run a query on the streaming engine, unless it is known to read few `rows` in memory."""
    return collect_by_size(query, rows)
