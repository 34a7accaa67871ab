"""Error size"""

import math

import polars as pl

from .._core.inputs import Column
from .._core.metric import built_in
from .._core.options import NOT_NEGATIVE, POSITIVE, one_of
from .._core.reductions import Rows, root
from .row_errors import absolute_percentage


@built_in()
def mae(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Mean absolute error: `mean(|p - y|)`.

    The typical miss, in the target's units. Predicting the median minimises it.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(pl.col("y").reg.mae("pred"))
    shape: (1, 1)
    ┌─────┐
    │ mae │
    │ --- │
    │ f64 │
    ╞═════╡
    │ 2.0 │
    └─────┘
    """
    return rows.mean((predicted - actual).abs())


@built_in()
def mse(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Mean squared error: `mean((p - y)²)`.

    Predicting the mean minimises it.
    """
    return rows.mean((predicted - actual).pow(2))


@built_in()
def rmse(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Root mean squared error: `sqrt(mse)`.

    In the target's units, and moved more than MAE by a large miss.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2], "a": [2, 3], "b": [8, 3], "w": [1, 1]})
    >>> df.select(rm.rmse("y", pl.col("a", "b"), weights="w"))
    shape: (1, 2)
    ┌────────┬────────┐
    │ a_rmse ┆ b_rmse │
    │ ---    ┆ ---    │
    │ f64    ┆ f64    │
    ╞════════╪════════╡
    │ 1.0    ┆ 5.0    │
    └────────┴────────┘
    """
    return root(mse._formula(rows, actual, predicted))


@built_in(guarded=True)
def median_ae(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Median absolute error: `median(|p - y|)`."""
    return rows.quantile((predicted - actual).abs(), 0.5)


@built_in()
def max_error(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Largest absolute error: `max(|p - y|)`.

    Weights only decide which rows count.
    """
    return rows.max((predicted - actual).abs())


@built_in(better="zero", range=(-math.inf, math.inf))
def bias(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Mean error: `mean(p - y)`.

    Positive when the model overestimates.
    """
    return rows.mean(predicted - actual)


@built_in(rules={"delta": POSITIVE})
def huber(rows: Rows, actual: Column, predicted: Column, *, delta: float = 1.0) -> pl.Expr:
    """Huber loss: the mean of `e² / 2` up to `|e| = delta`, then `delta · (|e| - delta / 2)`.

    Here `e = p - y`, and `delta` is in the target's units.
    """
    size = (predicted - actual).abs()
    inner = size.clip(upper_bound=float(delta))
    return rows.mean(inner * (size - inner / 2))


@built_in()
def log_cosh(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Log-cosh loss: `mean(log(cosh(p - y)))`.

    Like half the squared error for a small miss, and like the absolute error for a large one.
    """
    size = (predicted - actual).abs()
    small = (2 * (size / 2).sinh().pow(2)).log1p()  # does not cancel
    large = size + (0.5 + 0.5 * (-2 * size).exp()).log()  # does not overflow, and is quicker
    return rows.mean(pl.when(size < 0.25).then(small).otherwise(large))


@built_in(
    better="higher",
    range=(0.0, 1.0),
    rules={"tolerance": NOT_NEGATIVE, "relative": one_of(False, True)},
    guarded=True,
)
def within(
    rows: Rows, actual: Column, predicted: Column, *, tolerance: float, relative: bool = False
) -> pl.Expr:
    """Share of rows with `|p - y| ≤ tolerance`, or `|p - y| / |y| ≤ tolerance` if `relative`.

    The comparison is made in Float64, where 1.1 - 1.0 is a little more than 0.1.
    """
    size = absolute_percentage(actual, predicted) if relative else (predicted - actual).abs()
    return rows.mean((size <= float(tolerance)).cast(pl.Float64))
