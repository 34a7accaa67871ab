"""Fit"""

import math

import polars as pl

from .._core.inputs import Column
from .._core.metric import built_in
from .._core.options import INNER_FRACTION, whole
from .._core.reductions import Rows
from .deviance import DOMAIN, POWER, deviance_of_the_mean, tweedie_deviance
from .quantiles import pinball_loss
from .relative import NO_SPREAD
from .size import mse

UP_TO_ONE = (-math.inf, 1.0)


@built_in(better="higher", range=UP_TO_ONE)
def r2(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Coefficient of determination: `1 - mse / var(y)`.

    1 is perfect, 0 is no better than the mean, and below 0 is worse. It is also the
    Nash-Sutcliffe efficiency. A target with no spread gives null.

    Examples
    --------
    >>> df = pl.DataFrame({"shop": ["a", "a", "b"], "y": [1, 5, 7], "pred": [2, 4, 7]})
    >>> df.group_by("shop").agg(pl.col("y").reg.r2("pred")).sort("shop")
    shape: (2, 2)
    ┌──────┬──────┐
    │ shop ┆ r2   │
    │ ---  ┆ ---  │
    │ str  ┆ f64  │
    ╞══════╪══════╡
    │ a    ┆ 0.75 │
    │ b    ┆ null │
    └──────┴──────┘
    """
    return 1 - rows.divide(mse._formula(rows, actual, predicted), rows.variance(actual), NO_SPREAD)


@built_in(better="higher", range=UP_TO_ONE, rules={"n_features": whole(0)})
def adjusted_r2(rows: Rows, actual: Column, predicted: Column, *, n_features: int) -> pl.Expr:
    """Adjusted R²: `1 - (1 - r2) (n - 1) / (n - n_features - 1)`.

    `n` counts rows, whatever their weights. With `n_features + 1` rows or fewer it is null.
    """
    n = rows.count().cast(pl.Float64)
    unexplained = (1 - r2._formula(rows, actual, predicted)) * (n - 1)
    spare = (n - n_features - 1).clip(0.0)
    return 1 - rows.divide(unexplained, spare, "too few rows for `n_features`")


@built_in(better="higher", range=UP_TO_ONE, guarded=True)
def explained_variance(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Explained variance: `1 - var(p - y) / var(y)`, which is R² with the bias forgiven."""
    error = predicted - actual
    # Not `variance`: that of a nearly constant error may have no digits, and needs none here.
    return 1 - rows.divide(rows.covariance(error, error), rows.variance(actual), NO_SPREAD)


@built_in(better="higher", range=UP_TO_ONE, domain=DOMAIN, rules={"power": POWER})
def d2_tweedie(rows: Rows, actual: Column, predicted: Column, *, power: float) -> pl.Expr:
    """Share of Tweedie deviance explained: `1 - deviance(y, p) / deviance(y, mean(y))`."""
    model = tweedie_deviance._formula(rows, actual, predicted, power=power)
    return 1 - rows.divide(model, deviance_of_the_mean(rows, actual, float(power)), NO_SPREAD)


@built_in(better="higher", range=UP_TO_ONE, rules={"quantile": INNER_FRACTION})
def d2_pinball(rows: Rows, actual: Column, predicted: Column, *, quantile: float) -> pl.Expr:
    """Share of pinball loss explained: `1 - pinball(y, p) / pinball(y, that quantile of y)`."""
    level = float(quantile)
    model = rows.mean(pinball_loss(actual, predicted, level))
    constant = rows.mean(pinball_loss(actual, rows.quantile(actual, level), level))
    return 1 - rows.divide(model, constant, NO_SPREAD)


@built_in(better="higher", range=UP_TO_ONE)
def d2_absolute_error(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    """Share of absolute error explained: `1 - mae(y, p) / mae(y, median(y))`."""
    return d2_pinball._formula(rows, actual, predicted, quantile=0.5)
