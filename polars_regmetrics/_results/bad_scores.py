"""Warnings of NaN or null scores in a result."""

from collections.abc import Iterable, Mapping

import polars as pl

from .._core.definition import Definition
from .._core.warning import warn


def warn_of_nan(table: pl.DataFrame, columns: Iterable[str]) -> pl.DataFrame:
    """Warn if any of these columns holds NaN, and return the table unchanged."""
    if nan_columns := [name for name in columns if table[name].is_nan().any()]:
        warn(
            f"{', '.join(nan_columns)} came out NaN because of bad data in some rows. For the "
            "cause, call `audit` on the rows, with the same columns and metrics. If NaN marks "
            "missing values in your data, use `.fill_nan(None)` first."
        )
    return table


def warn_of_values(table: pl.DataFrame, metrics: Mapping[str, Definition]) -> pl.DataFrame:
    """Warn of NaN scores and of null scaled scores, and return the table unchanged.

    One row with a scale of 0 makes a scaled metric null. `metrics` maps each column of scores to
    its metric.
    """
    scaled = (name for name, metric in metrics.items() if metric.options.get("scale") is not None)
    if nulls := [name for name in scaled if (table[name].is_null() & (table["n"] > 0)).any()]:
        warn(
            f"{', '.join(nulls)} came out null, as it does if a scale is 0 in any row, such "
            "as those of a flat series. Leave those rows out, or score each series with `per=`."
        )
    return warn_of_nan(table, metrics)
