"""Metrics of how large the errors are, in the target's units."""

import math

import polars as pl

from .._core.definition import ANY_VALUE, RowLoss
from .._core.inputs import Column
from .._core.metric import built_in
from .._core.options import FRACTION, NOT_NEGATIVE, POSITIVE, number_rule, one_of
from .._core.rows import Reducer, indicator, root
from .row_errors import absolute_error_term, absolute_percentage_term, squared_error_term

FAMILY = "Error size"


@built_in(FAMILY, loss=RowLoss())
def mae(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Mean absolute error: `mean(|p - y|)`.

    The average size of an error, in the target's units. Predicting the median minimises it.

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
    return rows.mean(absolute_error_term(actual, predicted))


@built_in(FAMILY, loss=RowLoss(), is_squared=True)
def mse(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Mean squared error: `mean((p - y)²)`.

    Predicting the mean minimises it.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.mse("y", "pred").round(3)).item()
    8.667
    """
    return rows.mean(squared_error_term(actual, predicted))


@built_in(FAMILY, loss=RowLoss(power=2))
def rmse(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Root mean squared error: `sqrt(mse)`.

    It is in the target's units, and is more sensitive to large errors than MAE is.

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
    return root(rows.mean(squared_error_term(actual, predicted)))


@built_in(FAMILY, merges=False, is_quantile=True, guarded=True)
def median_ae(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Median absolute error: `median(|p - y|)`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.median_ae("y", "pred").round(3)).item()
    1.0
    """
    return rows.quantile(absolute_error_term(actual, predicted), 0.5)


_ACCURACY = number_rule(
    "a share from 0.000001 up to 1, such as 0.01 for 1%", lambda v: 1e-6 <= v < 1
)


@built_in(
    FAMILY,
    merges=False,
    is_quantile=True,
    guarded=True,
    rules={"quantile": FRACTION, "accuracy": _ACCURACY},
)
def error_quantile(
    rows: Reducer,
    actual: Column,
    predicted: Column,
    *,
    quantile: float,
    accuracy: float | None = None,
) -> pl.Expr:
    """A quantile of the absolute error: `quantile(|p - y|)`.

    It is the smallest absolute error that the fraction `quantile` of the rows does not exceed. If
    that fraction falls exactly between two errors, it is their average. NumPy calls this
    `method="averaged_inverted_cdf"`.

    Parameters
    ----------
    quantile
        The level, from 0 to 1. With 0.9, nine rows in ten have an error no larger than the result.
    accuracy
        Accept an approximate result with at most this relative error, such as 0.01. The errors are
        then counted in buckets, as in DDSketch (Masson and others, 2019). A table then needs little
        memory, and the metric merges, so it works in `rolling`, `monitor` and summaries.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.error_quantile("y", "pred", quantile=0.9).round(3)).item()
    5.0
    """
    if accuracy is None:
        return rows.quantile(absolute_error_term(actual, predicted), float(quantile))
    width = 2 * math.log1p(accuracy) * (1 - 1e-6)  # of a bucket, with room for rounding
    middle = ((absolute_error_term(actual, predicted).log() / width).round() * width).exp()
    return rows.tallied_quantile(middle, float(quantile))


@built_in(FAMILY)
def max_error(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Largest absolute error: `max(|p - y|)`.

    Weights do not scale the errors. They only leave out the rows whose weight is 0 or null.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.max_error("y", "pred").round(3)).item()
    5.0
    """
    return rows.max(absolute_error_term(actual, predicted))


@built_in(FAMILY, loss=RowLoss(), better="zero", range=ANY_VALUE)
def bias(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Mean error: `mean(p - y)`.

    Positive when the model overestimates.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.bias("y", "pred").round(3)).item()
    -1.333
    """
    return rows.mean(predicted - actual)


@built_in(FAMILY, loss=RowLoss(), rules={"delta": POSITIVE})
def huber(rows: Reducer, actual: Column, predicted: Column, *, delta: float = 1.0) -> pl.Expr:
    """Huber loss: the mean of `e² / 2` up to `|e| = delta`, then `delta · (|e| - delta / 2)`.

    Here `e = p - y` (Huber 1964).

    Parameters
    ----------
    delta
        The absolute error at which the loss changes from quadratic to linear, in the target's
        units.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.huber("y", "pred", delta=2).round(3)).item()
    2.833
    """
    size = absolute_error_term(actual, predicted)
    squared = squared_error_term(actual, predicted) / 2
    linear = float(delta) * (size - float(delta) / 2)
    return rows.mean(pl.when(size < float(delta)).then(squared).otherwise(linear))


@built_in(FAMILY, loss=RowLoss())
def log_cosh(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Log-cosh loss: `mean(log(cosh(p - y)))`.

    It behaves like half the squared error for small errors, and like the absolute error for large
    ones.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.log_cosh("y", "pred").round(3)).item()
    1.58
    """
    size = absolute_error_term(actual, predicted)
    small = (2 * (size / 2).sinh().pow(2)).log1p()  # does not cancel
    large = size + (0.5 + 0.5 * (-2 * size).exp()).log()  # does not overflow, and is quicker
    return rows.mean(pl.when(size < 0.25).then(small).otherwise(large))


@built_in(
    FAMILY,
    loss=RowLoss(),
    better="higher",
    range=(0.0, 1.0),
    rules={"tolerance": NOT_NEGATIVE, "relative": one_of(False, True)},
    guarded=True,
)
def within(
    rows: Reducer, actual: Column, predicted: Column, *, tolerance: float, relative: bool = False
) -> pl.Expr:
    """Share of rows with `|p - y| ≤ tolerance`, or `|p - y| / |y| ≤ tolerance` if `relative`.

    The comparison is made in Float64, so rounding can put a borderline row outside the tolerance:
    1.1 - 1.0 is slightly more than 0.1.

    Parameters
    ----------
    tolerance
        The largest absolute error that counts as close enough.
    relative
        Whether `tolerance` is a fraction of the actual, such as 0.1 for 10%.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.within("y", "pred", tolerance=1).round(3)).item()
    0.667
    """
    size = (
        absolute_percentage_term(actual, predicted)
        if relative
        else absolute_error_term(actual, predicted)
    )
    return rows.mean(indicator(size <= float(tolerance)))
