"""Metrics of errors relative to the size of the actual."""

from typing import Literal

import polars as pl

from .._core.definition import ANY_VALUE, RowLoss
from .._core.inputs import Column
from .._core.metric import built_in
from .._core.options import one_of
from .._core.rows import Cause, Reducer, root
from .row_errors import (
    absolute_error_term,
    absolute_log_error_term,
    absolute_percentage_term,
    error_ratio,
    is_in_log_domain,
    squared_error_term,
)

FAMILY = "Relative error"
_SHARE_OF_ACTUAL = RowLoss(is_only_input=False, is_ratio=True)
NO_SPREAD = "the actual has no spread"
ALL_ZERO = "every actual is 0"


@built_in(FAMILY, loss=RowLoss(), domain="y > -1, p > -1", is_squared=True)
def msle(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Mean squared logarithmic error: `mean((log(1 + p) - log(1 + y))²)`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.msle("y", "pred").round(3)).item()
    0.139
    """
    return _mean_squared_log_error(rows, actual, predicted)


@built_in(FAMILY, loss=RowLoss(power=2), domain="y > -1, p > -1")
def rmsle(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Root mean squared logarithmic error: `sqrt(msle)`.

    It measures relative error, and penalises an underestimate more than an overestimate of the same
    size.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.rmsle("y", "pred").round(3)).item()
    0.373
    """
    return root(_mean_squared_log_error(rows, actual, predicted))


def _mean_squared_log_error(rows: Reducer, actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    """Return an aggregate: the weighted mean of (log(1 + predicted) - log(1 + actual))².

    It is NaN if any actual or prediction is -1 or less.
    """
    rows.require(is_in_log_domain(actual, predicted), "an actual or a prediction is -1 or less")
    return rows.mean(absolute_log_error_term(actual, predicted).pow(2))


def _percentage_errors(rows: Reducer, actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    """Return each row's |predicted - actual| / |actual|, where 0/0 is 0.

    Any other error on an actual of 0 gives infinity, and that cause is recorded for `audit`.
    """
    rows.explain((actual == 0) & (predicted != 0), Cause("a miss on an actual of 0"))
    return absolute_percentage_term(actual, predicted)


@built_in(FAMILY, loss=RowLoss(), rules={"zeros": one_of("keep", "drop")})
def mape(
    rows: Reducer, actual: Column, predicted: Column, *, zeros: Literal["keep", "drop"] = "keep"
) -> pl.Expr:
    """Mean absolute percentage error, as a fraction: `mean(|p - y| / |y|)`.

    Where the actual is 0, a row's error is 0 if the prediction is also 0, and otherwise infinite.
    If many actuals are 0, `wape` is the better measure.

    Parameters
    ----------
    zeros
        "keep" scores the rows whose actual is 0 as described above, and "drop" leaves them out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.mape("y", "pred").round(3)).item()
    0.278
    """
    if zeros == "drop":
        rows.drop(actual == 0, ALL_ZERO)
    return rows.mean(_percentage_errors(rows, actual, predicted))


@built_in(FAMILY, merges=False, is_quantile=True, guarded=True)
def median_ape(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Median absolute percentage error: `median(|p - y| / |y|)`, with zeros as in `mape`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.median_ape("y", "pred").round(3)).item()
    0.333
    """
    return rows.quantile(_percentage_errors(rows, actual, predicted), 0.5)


@built_in(FAMILY, loss=RowLoss(), range=(0.0, 2.0))
def smape(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Symmetric MAPE, as in the M4 competition: `mean(2 |p - y| / (|y| + |p|))`; 0/0 is 0.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.smape("y", "pred").round(3)).item()
    0.317
    """
    return 2 * rows.mean(error_ratio(predicted - actual, actual.abs() + predicted.abs()).abs())


@built_in(FAMILY, loss=_SHARE_OF_ACTUAL)
def wape(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Weighted absolute percentage error: `sum(|p - y|) / sum(|y|)`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.wape("y", "pred").round(3)).item()
    0.333
    """
    return rows.divide(
        rows.mean(absolute_error_term(actual, predicted)), rows.mean(actual.abs()), ALL_ZERO
    )


@built_in(FAMILY, loss=_SHARE_OF_ACTUAL, better="zero", range=ANY_VALUE)
def relative_bias(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Total error over total absolute actual: `sum(p - y) / sum(|y|)`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.relative_bias("y", "pred").round(3)).item()
    -0.222
    """
    return rows.divide(rows.mean(predicted - actual), rows.mean(actual.abs()), ALL_ZERO)


@built_in(
    FAMILY,
    loss=RowLoss(is_only_input=False, power=2),
    rules={"normalize": one_of("mean", "range", "std")},
)
def nrmse(
    rows: Reducer,
    actual: Column,
    predicted: Column,
    *,
    normalize: Literal["mean", "range", "std"] = "mean",
) -> pl.Expr:
    """Normalised RMSE: `rmse` over `|mean(y)|`, `max(y) - min(y)` or `sqrt(var(y))`.

    Parameters
    ----------
    normalize
        What to divide by: the absolute "mean" of the actuals, their "range", or their standard
        deviation, "std".

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.nrmse("y", "pred").round(3)).item()
    0.491
    """
    size = root(rows.mean(squared_error_term(actual, predicted)))
    if normalize == "mean":
        return rows.divide(size, rows.mean(actual).abs(), "the mean of the actual is 0")
    if normalize == "range":
        return rows.divide(size, rows.max(actual) - rows.min(actual), NO_SPREAD)
    return rows.divide(size, rows.variance(actual).sqrt(), NO_SPREAD)
