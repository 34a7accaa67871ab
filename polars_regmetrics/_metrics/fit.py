"""Metrics of fit, such as R²: the share of the actual's variation that a model explains."""

import math

import polars as pl

from .._core.definition import RowLoss
from .._core.inputs import Column
from .._core.metric import built_in
from .._core.options import INNER_FRACTION, whole_number_rule
from .._core.rows import Reducer
from .deviance import POWER_RULE, TWEEDIE_DOMAIN, deviance_of_the_mean, mean_deviance
from .quantiles import pinball_loss
from .relative import NO_SPREAD
from .row_errors import squared_error_term

FAMILY = "Fit"
RANGE_UP_TO_ONE = (-math.inf, 1.0)


@built_in(
    FAMILY,
    loss=RowLoss(slope=-1, is_only_input=False),
    better="higher",
    range=RANGE_UP_TO_ONE,
    is_squared=True,
)
def r2(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Coefficient of determination: `1 - mse / var(y)`.

    1 is perfect, 0 is no better than predicting the mean, and a negative value is worse than that.
    It is also known as the Nash-Sutcliffe efficiency. It is null if the actuals are all equal.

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
    return 1 - _unexplained_share(rows, actual, predicted)


def _unexplained_share(rows: Reducer, actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
    """Return an aggregate: the MSE over the actual's variance, or null for a constant actual."""
    return rows.divide(
        rows.mean(squared_error_term(actual, predicted)), rows.variance(actual), NO_SPREAD
    )


@built_in(
    FAMILY,
    loss=RowLoss(slope=-1, is_only_input=False),
    better="higher",
    range=RANGE_UP_TO_ONE,
    is_squared=True,
    rules={"n_features": whole_number_rule(0)},
)
def adjusted_r2(rows: Reducer, actual: Column, predicted: Column, *, n_features: int) -> pl.Expr:
    """Adjusted R²: `1 - (1 - r2) (n - 1) / (n - n_features - 1)`.

    `n` is the number of rows, regardless of their weights. The result is null if there are
    `n_features + 1` rows or fewer.

    Parameters
    ----------
    n_features
        The number of features that the model was fitted on, not counting the intercept.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.adjusted_r2("y", "pred", n_features=1).round(3)).item()
    -1.0
    """
    n = rows.count().cast(pl.Float64)
    unexplained = _unexplained_share(rows, actual, predicted) * (n - 1)
    degrees_of_freedom = (n - n_features - 1).clip(0.0)
    return 1 - rows.divide(unexplained, degrees_of_freedom, "too few rows for `n_features`")


@built_in(FAMILY, better="higher", range=RANGE_UP_TO_ONE, guarded=True)
def explained_variance(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Explained variance: `1 - var(p - y) / var(y)`, which is R² that ignores any bias.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.explained_variance("y", "pred").round(3)).item()
    0.205
    """
    error = predicted - actual
    # `variance` can give NaN for a nearly constant error, whose rounding does not matter here.
    return 1 - rows.divide(rows.covariance(error, error), rows.variance(actual), NO_SPREAD)


@built_in(
    FAMILY,
    loss=RowLoss(slope=-1, is_only_input=False),
    better="higher",
    range=RANGE_UP_TO_ONE,
    domain=TWEEDIE_DOMAIN,
    rules={"power": POWER_RULE},
)
def d2_tweedie(rows: Reducer, actual: Column, predicted: Column, *, power: float) -> pl.Expr:
    """Share of Tweedie deviance explained: `1 - deviance(y, p) / deviance(y, mean(y))`.

    Parameters
    ----------
    power
        The Tweedie power, which must be at most 0 or at least 1. Power 0 gives the squared error, 1
        the Poisson deviance and 2 the gamma deviance. A power between 1 and 2 suits amounts with
        many zeros, such as insurance claims.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.d2_tweedie("y", "pred", power=1.5).round(3)).item()
    0.038
    """
    model = mean_deviance(rows, actual, predicted, power)
    return 1 - rows.divide(model, deviance_of_the_mean(rows, actual, float(power)), NO_SPREAD)


@built_in(
    FAMILY, merges=False, better="higher", range=RANGE_UP_TO_ONE, rules={"quantile": INNER_FRACTION}
)
def d2_pinball(rows: Reducer, actual: Column, predicted: Column, *, quantile: float) -> pl.Expr:
    """Share of pinball loss explained: `1 - pinball(y, p) / pinball(y, that quantile of y)`.

    This is the R¹ of Koenker and Machado (1999).

    Parameters
    ----------
    quantile
        The quantile level that the model predicts, between 0 and 1.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.d2_pinball("y", "pred", quantile=0.5).round(3)).item()
    0.143
    """
    return _pinball_explained(rows, actual, predicted, float(quantile))


@built_in(FAMILY, merges=False, better="higher", range=RANGE_UP_TO_ONE)
def d2_absolute_error(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Share of absolute error explained: `1 - mae(y, p) / mae(y, median(y))`.

    The R¹ of Koenker and Machado (1999), at the median.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.d2_absolute_error("y", "pred").round(3)).item()
    0.143
    """
    return _pinball_explained(rows, actual, predicted, 0.5)


def _pinball_explained(rows: Reducer, actual: pl.Expr, predicted: pl.Expr, level: float) -> pl.Expr:
    """Return an aggregate: 1 minus the model's mean pinball loss over that of the best constant.

    That constant is the actual's quantile at `level`. The result is null if its loss is 0.
    """
    model = rows.mean(pinball_loss(actual, predicted, level))
    constant = rows.mean(pinball_loss(actual, rows.quantile(actual, level), level))
    return 1 - rows.divide(model, constant, NO_SPREAD)
