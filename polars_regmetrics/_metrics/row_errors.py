"""Errors row by row: the terms that metrics share, and their public forms for `with_columns`."""

from collections.abc import Callable

import polars as pl

from .._core.inputs import ACTUAL, PREDICTION, Column, as_expr, build_on_floats
from .._core.rows import NAN, lesser


def absolute_error_term(actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    """Return each row's |predicted - actual|."""
    return (predicted - actual).abs()


def squared_error_term(actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    """Return each row's (predicted - actual)²."""
    return (predicted - actual).pow(2)


def error_ratio(error: pl.Expr, size: pl.Expr) -> pl.Expr:
    """Return each row's `error / size`, where 0/0 is 0 and any other error over 0 is infinite."""
    return pl.when(error == 0).then(0.0).otherwise(error / size)


def absolute_percentage_term(actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    """Return each row's |predicted - actual| / |actual|: 0 for 0/0, otherwise infinite over 0."""
    return error_ratio(predicted - actual, actual).abs()


def is_in_log_domain(actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    """Return a per-row flag: the actual and the prediction are both above -1."""
    return (actual > -1) & (predicted > -1)


def absolute_log_error_term(actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    """Return each row's |log(1 + predicted) - log(1 + actual)|.

    It takes one logarithm, which avoids the cancellation of subtracting two.
    """
    return (absolute_error_term(actual, predicted) / (1 + lesser(actual, predicted))).log1p()


def _row_expression(
    name: str, actual: Column, predicted: Column, term: Callable[[pl.Expr, pl.Expr], pl.Expr]
) -> pl.Expr:
    """Return the per-row expression `term(actual, predicted)` on Float64 inputs, named `name`."""
    inputs = [(ACTUAL, as_expr(actual, "actual")), (PREDICTION, as_expr(predicted, "predicted"))]
    return build_on_floats(name, inputs, term)


def error(actual: Column, predicted: Column) -> pl.Expr:
    """Return each row's error, `predicted - actual`, which is positive for an overestimate.

    Parameters
    ----------
    actual, predicted
        Column names, numbers or expressions, as for a metric.

    Examples
    --------
    >>> counts = pl.DataFrame({"y": [5, 2], "p": [3, 3]}).cast(pl.UInt8)
    >>> counts.select(rm.error("y", "p")).to_series().to_list()
    [-2.0, 1.0]
    """
    return _row_expression("error", actual, predicted, lambda y, p: p - y)


def absolute_error(actual: Column, predicted: Column) -> pl.Expr:
    """Return each row's absolute error, `|predicted - actual|`.

    Parameters
    ----------
    actual, predicted
        Column names, numbers or expressions, as for a metric.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.absolute_error("y", "pred").round(3)).to_series().to_list()
    [1.0, 0.0, 5.0]
    """
    return _row_expression("absolute_error", actual, predicted, absolute_error_term)


def squared_error(actual: Column, predicted: Column) -> pl.Expr:
    """Return each row's squared error, `(predicted - actual)²`.

    Parameters
    ----------
    actual, predicted
        Column names, numbers or expressions, as for a metric.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.squared_error("y", "pred").round(3)).to_series().to_list()
    [1.0, 0.0, 25.0]
    """
    return _row_expression("squared_error", actual, predicted, squared_error_term)


def percentage_error(actual: Column, predicted: Column) -> pl.Expr:
    """Return each row's percentage error as a fraction, `(predicted - actual) / |actual|`.

    Where the actual is 0, the result is 0 if the prediction is also 0, and otherwise infinite.

    Parameters
    ----------
    actual, predicted
        Column names, numbers or expressions, as for a metric.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.percentage_error("y", "pred").round(3)).to_series().to_list()
    [0.333, 0.0, -0.5]
    """
    return _row_expression(
        "percentage_error", actual, predicted, lambda y, p: error_ratio(p - y, y.abs())
    )


def log_error(actual: Column, predicted: Column) -> pl.Expr:
    """Return each row's logarithmic error, `log(1 + predicted) - log(1 + actual)`.

    It is NaN unless both values are above -1.

    Parameters
    ----------
    actual, predicted
        Column names, numbers or expressions, as for a metric.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.log_error("y", "pred").round(3)).to_series().to_list()
    [0.223, 0.0, -0.606]
    """

    def term(y: pl.Expr, p: pl.Expr) -> pl.Expr:
        """Return each row's signed log error, or NaN unless both inputs are above -1."""
        return (p - y).sign() * pl.when(is_in_log_domain(y, p)).then(
            absolute_log_error_term(y, p)
        ).otherwise(NAN)

    return _row_expression("log_error", actual, predicted, term)
