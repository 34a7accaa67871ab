"""Running a query, and what is said about its result."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from .._core.definition import Definition
from .._core.warning import warn


def aggregate(rows: pl.LazyFrame, keys: Sequence[str], columns: Iterable[pl.Expr]) -> pl.LazyFrame:
    return rows.group_by(keys).agg(columns) if keys else rows.select(columns)


def per_group(expression: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    """`Expr.over`, which without keys takes all the rows as one group."""
    return expression.over(keys) if keys else expression


def collect(query: pl.LazyFrame) -> pl.DataFrame:
    return query.collect(engine="streaming")


def warn_of_nan(table: pl.DataFrame, columns: Iterable[str]) -> pl.DataFrame:
    if nan_columns := [name for name in columns if table[name].is_nan().any()]:
        warn(
            f"{', '.join(nan_columns)} came out NaN because of bad data in some rows. For the "
            "cause, call `audit` on the rows, with the same columns and metrics. If NaN marks "
            "missing values in your data, use `.fill_nan(None)` first."
        )
    return table


def warn_of_values(table: pl.DataFrame, metrics: Mapping[str, Definition]) -> pl.DataFrame:
    """Of NaN, and of a null that one row can cause. `metrics` are by their column."""
    scaled = (name for name, metric in metrics.items() if metric.options.get("scale") is not None)
    if nulls := [name for name in scaled if (table[name].is_null() & (table["n"] > 0)).any()]:
        warn(
            f"{', '.join(nulls)} came out null, as it does if a scale is 0 in any row, such "
            "as those of a flat series. Leave those rows out, or score each series with `per=`."
        )
    return warn_of_nan(table, metrics)
