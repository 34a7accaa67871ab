"""Agreement"""

import polars as pl

from .._core.inputs import Column
from .._core.metric import built_in
from .._core.reductions import Rows
from .fit import UP_TO_ONE
from .relative import NO_SPREAD
from .size import bias

_CORRELATION = (-1.0, 1.0)
_EITHER_IS_FLAT = "the actual or the prediction has no spread"


@built_in(better="higher", range=_CORRELATION, guarded=True)
def pearson(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Pearson's correlation: `cov(y, p) / sqrt(var(y) var(p))`."""
    spreads = rows.variance(actual).sqrt() * rows.variance(predicted).sqrt()
    return rows.divide(rows.covariance(actual, predicted), spreads, _EITHER_IS_FLAT)


@built_in(better="higher", range=_CORRELATION, guarded=True)
def spearman(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Spearman's correlation: `pearson` of the ranks, ties sharing their mean rank."""
    y, p = rows.rank(actual), rows.rank(predicted)  # both have mean 0
    spreads = rows.mean(y.pow(2)).sqrt() * rows.mean(p.pow(2)).sqrt()
    return rows.divide(rows.mean(y * p), spreads, _EITHER_IS_FLAT)


@built_in(better="higher", range=_CORRELATION)
def concordance(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Lin's concordance correlation: `2 cov(y, p) / (var(y) + var(p) + bias²)`.

    A target with no spread gives null.
    """
    spread = rows.variance(actual)
    total = spread + rows.variance(predicted) + bias._formula(rows, actual, predicted).pow(2)
    return rows.divide(2 * rows.covariance(actual, predicted), total * spread.sign(), NO_SPREAD)


@built_in(better="higher", range=UP_TO_ONE, guarded=True)
def kge(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Kling-Gupta efficiency (2009): `1 - sqrt((r - 1)² + (α - 1)² + (β - 1)²)`.

    `r` is `pearson`, `α = sqrt(var(p) / var(y))` and `β = mean(p) / mean(y)`.
    """
    r = pearson._formula(rows, actual, predicted)
    alpha = (rows.variance(predicted) / rows.variance(actual)).sqrt()  # r is null where this is 0/0
    beta = rows.divide(rows.mean(predicted), rows.mean(actual), "the mean of the actual is 0")
    return 1 - ((r - 1).pow(2) + (alpha - 1).pow(2) + (beta - 1).pow(2)).sqrt()


@built_in(better="higher", range=_CORRELATION, guarded=True)
def gini(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Normalised Gini coefficient: `cov(y, rank(p)) / cov(y, rank(y))`.

    How well the predictions order the rows. Tied predictions get no credit for their order.
    """
    centred = actual - rows.mean(actual)
    model, best = (rows.mean(centred * rows.rank(order)) for order in (predicted, actual))
    return rows.divide(model, best, NO_SPREAD)
