"""Relative error"""

import math
from typing import Literal

import polars as pl

from .._core.inputs import Column
from .._core.metric import built_in
from .._core.options import one_of
from .._core.reductions import Cause, Rows, root
from .row_errors import absolute_percentage, has_logs, log_distance, share
from .size import bias, mae, rmse

NO_SPREAD = "the actual has no spread"
ALL_ZERO = "every actual is 0"


@built_in(domain="y > -1, p > -1")
def msle(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Mean squared logarithmic error: `mean((log(1 + p) - log(1 + y))²)`."""
    rows.require(has_logs(actual, predicted), "an actual or a prediction is -1 or less")
    return rows.mean(log_distance(actual, predicted).pow(2))


@built_in(domain="y > -1, p > -1")
def rmsle(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Root mean squared logarithmic error: `sqrt(msle)`.

    A relative error, which punishes an underestimate more than an overestimate of equal size.
    """
    return root(msle._formula(rows, actual, predicted))


def _percentages(rows: Rows, actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    rows._explain((actual == 0) & (predicted != 0), Cause("a miss on an actual of 0"))
    return absolute_percentage(actual, predicted)


@built_in(rules={"zeros": one_of("keep", "drop")})
def mape(
    rows: Rows, actual: Column, predicted: Column, *, zeros: Literal["keep", "drop"] = "keep"
) -> pl.Expr:
    """Mean absolute percentage error, as a fraction: `mean(|p - y| / |y|)`.

    0/0 is 0, and a miss on an actual of 0 is infinite. `zeros="drop"` leaves out every row whose
    actual is 0. With many zeros, `wape` is the better measure.
    """
    if zeros == "drop":
        rows._drop(actual == 0, ALL_ZERO)
    return rows.mean(_percentages(rows, actual, predicted))


@built_in(guarded=True)
def median_ape(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Median absolute percentage error: `median(|p - y| / |y|)`, with zeros as in `mape`."""
    return rows.quantile(_percentages(rows, actual, predicted), 0.5)


@built_in(range=(0.0, 2.0))
def smape(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Symmetric MAPE, as in the M4 competition: `mean(2 |p - y| / (|y| + |p|))`; 0/0 is 0."""
    return 2 * rows.mean(share(predicted - actual, actual.abs() + predicted.abs()).abs())


@built_in()
def wape(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Weighted absolute percentage error: `sum(|p - y|) / sum(|y|)`."""
    return rows.divide(mae._formula(rows, actual, predicted), rows.mean(actual.abs()), ALL_ZERO)


@built_in(better="zero", range=(-math.inf, math.inf))
def relative_bias(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Total error over total absolute actual: `sum(p - y) / sum(|y|)`."""
    return rows.divide(bias._formula(rows, actual, predicted), rows.mean(actual.abs()), ALL_ZERO)


@built_in(rules={"normalize": one_of("mean", "range", "std")})
def nrmse(
    rows: Rows,
    actual: Column,
    predicted: Column,
    *,
    normalize: Literal["mean", "range", "std"] = "mean",
) -> pl.Expr:
    """Normalised RMSE: `rmse` over `|mean(y)|`, `max(y) - min(y)` or `sqrt(var(y))`.

    `normalize` is "mean", "range" or "std", in that order.
    """
    size = rmse._formula(rows, actual, predicted)
    if normalize == "mean":
        return rows.divide(size, rows.mean(actual).abs(), "the mean of the actual is 0")
    if normalize == "range":
        return rows.divide(size, rows.max(actual) - rows.min(actual), NO_SPREAD)
    return rows.divide(size, rows.variance(actual).sqrt(), NO_SPREAD)
