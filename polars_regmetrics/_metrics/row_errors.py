"""Errors row by row: the terms that metrics share, and their public forms for `with_columns`."""

from collections.abc import Callable

import polars as pl

from .._core.inputs import Column, on_floats
from .._core.reductions import NAN


def share(error: pl.Expr, size: pl.Expr) -> pl.Expr:
    """An error over a size, where 0/0 is 0 and any other error over 0 is infinite."""
    return pl.when(error == 0).then(0.0).otherwise(error / size)


def absolute_percentage(actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    return share(predicted - actual, actual).abs()


def has_logs(actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    return (actual > -1) & (predicted > -1)


def log_distance(actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    """|log(1 + predicted) - log(1 + actual)| from one logarithm, which does not cancel."""
    return ((predicted - actual).abs() / (1 + pl.min_horizontal(actual, predicted))).log1p()


def _per_row(
    name: str, actual: Column, predicted: Column, term: Callable[[pl.Expr, pl.Expr], pl.Expr]
) -> pl.Expr:
    inputs = {"actual": actual, "predicted": predicted}
    return on_floats(name, inputs, lambda floats: term(*floats.values()))


def error(actual: Column, predicted: Column) -> pl.Expr:
    """Each row's `p - y`: positive for an overestimate.

    Examples
    --------
    >>> counts = pl.DataFrame({"y": [5, 2], "p": [3, 3]}).cast(pl.UInt8)
    >>> counts.select(rm.error("y", "p")).to_series().to_list()
    [-2.0, 1.0]
    """
    return _per_row("error", actual, predicted, lambda y, p: p - y)


def absolute_error(actual: Column, predicted: Column) -> pl.Expr:
    """Each row's `|p - y|`."""
    return _per_row("absolute_error", actual, predicted, lambda y, p: (p - y).abs())


def squared_error(actual: Column, predicted: Column) -> pl.Expr:
    """Each row's `(p - y)²`."""
    return _per_row("squared_error", actual, predicted, lambda y, p: (p - y).pow(2))


def percentage_error(actual: Column, predicted: Column) -> pl.Expr:
    """Each row's `(p - y) / |y|`, as a fraction. 0/0 is 0; a miss on a zero is infinite."""
    return _per_row("percentage_error", actual, predicted, lambda y, p: share(p - y, y.abs()))


def log_error(actual: Column, predicted: Column) -> pl.Expr:
    """Each row's `log(1 + p) - log(1 + y)`; NaN unless both are above -1."""

    def term(y: pl.Expr, p: pl.Expr) -> pl.Expr:
        return (p - y).sign() * pl.when(has_logs(y, p)).then(log_distance(y, p)).otherwise(NAN)

    return _per_row("log_error", actual, predicted, term)
