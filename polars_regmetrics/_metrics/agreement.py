"""Metrics of correlation and agreement between the prediction and the actual."""

import polars as pl

from .._core.inputs import Column
from .._core.metric import built_in
from .._core.rows import Reducer
from .fit import RANGE_UP_TO_ONE
from .relative import NO_SPREAD

FAMILY = "Agreement"
_CORRELATION = (-1.0, 1.0)
_EITHER_IS_FLAT = "the actual or the prediction has no spread"


@built_in(FAMILY, better="higher", range=_CORRELATION, guarded=True)
def pearson(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Pearson's correlation: `cov(y, p) / sqrt(var(y) var(p))`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.pearson("y", "pred").round(3)).item()
    0.721
    """
    return _correlation(rows, actual, predicted)


def _correlation(rows: Reducer, actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    """Return an aggregate: the weighted Pearson correlation, or null if an input is constant."""
    spreads = rows.variance(actual).sqrt() * rows.variance(predicted).sqrt()
    return rows.divide(rows.covariance(actual, predicted), spreads, _EITHER_IS_FLAT)


@built_in(FAMILY, merges=False, better="higher", range=_CORRELATION, guarded=True)
def spearman(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Spearman's correlation: `pearson` of the ranks, ties sharing their mean rank.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.spearman("y", "pred").round(3)).item()
    0.866
    """
    y, p = rows.rank(actual), rows.rank(predicted)  # both have mean 0
    spreads = rows.mean(y.pow(2)).sqrt() * rows.mean(p.pow(2)).sqrt()
    return rows.divide(rows.mean(y * p), spreads, _EITHER_IS_FLAT)


@built_in(FAMILY, better="higher", range=_CORRELATION)
def concordance(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Concordance correlation: `2 cov(y, p) / (var(y) + var(p) + bias²)`.

    This is Lin's (1989) concordance correlation coefficient. It is null if the actuals are all
    equal.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.concordance("y", "pred").round(3)).item()
    0.188
    """
    spread = rows.variance(actual)
    total = spread + rows.variance(predicted) + rows.mean(predicted - actual).pow(2)
    return rows.divide(2 * rows.covariance(actual, predicted), total * spread.sign(), NO_SPREAD)


@built_in(FAMILY, better="higher", range=RANGE_UP_TO_ONE, guarded=True)
def kge(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Kling-Gupta efficiency: `1 - sqrt((r - 1)² + (α - 1)² + (β - 1)²)`.

    From Gupta and others (2009). `r` is `pearson`, `α = sqrt(var(p) / var(y))` and `β = mean(p) /
    mean(y)`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.kge("y", "pred").round(3)).item()
    0.087
    """
    r = _correlation(rows, actual, predicted)
    alpha = (rows.variance(predicted) / rows.variance(actual)).sqrt()  # r is null where this is 0/0
    beta = rows.divide(rows.mean(predicted), rows.mean(actual), "the mean of the actual is 0")
    return 1 - ((r - 1).pow(2) + (alpha - 1).pow(2) + (beta - 1).pow(2)).sqrt()


@built_in(FAMILY, merges=False, better="higher", range=_CORRELATION, guarded=True)
def gini(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Normalised Gini coefficient: `cov(y, rank(p)) / cov(y, rank(y))`.

    It measures how well the predictions order the rows. Rows with tied predictions share their mean
    rank, so their order in the frame does not matter.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.gini("y", "pred").round(3)).item()
    0.643
    """
    centred = actual - rows.mean(actual)
    model, best = (rows.mean(centred * rows.rank(order)) for order in (predicted, actual))
    return rows.divide(model, best, NO_SPREAD)
