"""Helpers that aggregate by any number of keys, none included."""

from collections.abc import Iterable, Sequence

import polars as pl


def aggregate(rows: pl.LazyFrame, keys: Sequence[str], columns: Iterable[pl.Expr]) -> pl.LazyFrame:
    """Return a query with a row of the aggregates `columns` per group, or one row if no `keys`."""
    return rows.group_by(keys).agg(columns) if keys else rows.select(columns)


def per_group(expression: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    """Return `expression.over(keys)`, or the expression unchanged if there are no keys."""
    return expression.over(keys) if keys else expression
