"""Deviances of the Tweedie family."""

import polars as pl

from .._core.definition import RowLoss
from .._core.direct import EPSILON
from .._core.inputs import Column
from .._core.metric import built_in
from .._core.options import number_rule
from .._core.rows import Reducer
from .row_errors import squared_error_term

FAMILY = "Deviance"
POWER_RULE = number_rule("at most 0, or at least 1", lambda power: not 0 < power < 1)
TWEEDIE_DOMAIN = "power < 0: p > 0; 1 ≤ power < 2: y ≥ 0, p > 0; power ≥ 2: y > 0, p > 0"

# An exponent nearer to 0 than this is too small to divide a power by.
_NEAR_ZERO = 0.05


@built_in(FAMILY, loss=RowLoss(), domain=TWEEDIE_DOMAIN, rules={"power": POWER_RULE})
def tweedie_deviance(rows: Reducer, actual: Column, predicted: Column, *, power: float) -> pl.Expr:
    """Mean Tweedie deviance: `mean(2 (max(y, 0)^b / (a b) - y p^a / a + p^b / b))`.

    Here `a = 1 - power` and `b = 2 - power`. Where either is 0, the limit of the formula is used
    (Jørgensen 1987).

    Parameters
    ----------
    power
        The Tweedie power, which must be at most 0 or at least 1. Power 0 gives the squared error, 1
        the Poisson deviance and 2 the gamma deviance. A power between 1 and 2 suits amounts with
        many zeros, such as insurance claims.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.tweedie_deviance("y", "pred", power=1.5).round(3)).item()
    0.559
    """
    return mean_deviance(rows, actual, predicted, power)


def mean_deviance(rows: Reducer, actual: pl.Expr, predicted: pl.Expr, power: float) -> pl.Expr:
    """Return an aggregate: the weighted mean Tweedie deviance for this `power`.

    It is NaN if any row is outside the domain of that power.
    """
    if power == 0:
        return rows.mean(squared_error_term(actual, predicted))
    rows.require(predicted > 0, "a prediction is 0 or less")
    if power >= 2:
        rows.require(actual > 0, "an actual is 0 or less")
    elif power >= 1:
        rows.require(actual >= 0, "an actual is negative")
    half = _half_deviance(actual, predicted, float(power))
    return 2 * rows.mean(half if power == 2 else half * _power(predicted, 2.0 - power))


@built_in(FAMILY, loss=RowLoss(), domain="y ≥ 0, p > 0")
def poisson_deviance(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Mean Poisson deviance: `mean(2 (y log(y / p) - y + p))`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.poisson_deviance("y", "pred").round(3)).item()
    1.379
    """
    return mean_deviance(rows, actual, predicted, 1)


@built_in(FAMILY, loss=RowLoss(), domain="y > 0, p > 0")
def gamma_deviance(rows: Reducer, actual: Column, predicted: Column) -> pl.Expr:
    """Mean gamma deviance: `mean(2 (log(p / y) + y / p - 1))`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.gamma_deviance("y", "pred").round(3)).item()
    0.23
    """
    return mean_deviance(rows, actual, predicted, 2)


def deviance_of_the_mean(rows: Reducer, actual: pl.Expr, power: float) -> pl.Expr:
    """Return an aggregate: the mean Tweedie deviance of always predicting the mean of the actual.

    This null deviance is computed without a second pass over the rows.
    """
    if power == 0:
        return rows.variance(actual)
    mean = rows.mean(actual)
    low, high = rows.min(actual), rows.max(actual)
    # The deviance is the Bregman divergence of this convex function, so the terms linear in y
    # drop out of its mean.
    mean_of_convex = rows.mean(_bregman_generator(actual, power))
    # That difference cancels when y hardly varies. There, the variance of y^(1 - power/3)
    # agrees with the deviance to third order. The form with the smaller error is taken.
    transformed = _antiderivative(actual.abs(), 1 - power / 3)
    variance = rows.covariance(transformed, transformed)

    def more_accurate_form(*values: pl.Expr) -> pl.Expr:
        """Return the null deviance: exact, or approximated by a variance if y hardly varies."""
        mean, low, high, mean_of_convex, variance = values
        approximate = variance * _power(mean, -power / 3)
        width = (high - low) / mean
        truncation = approximate * width.pow(2) / 30
        rounding = EPSILON * mean_of_convex.abs()
        return (
            pl.when(low == high)
            .then(0.0)
            .when(width.is_between(0, 0.1) & ((width < 1e-4) | (truncation < rounding)))
            .then(approximate)
            .otherwise(2 * (mean_of_convex - _bregman_generator(mean, power)))
        )

    return rows.evaluate_once(more_accurate_form, mean, low, high, mean_of_convex, variance)


def _half_deviance(actual: pl.Expr, predicted: pl.Expr, power: float) -> pl.Expr:
    """Return, per row, half the Tweedie deviance divided by predicted^(2 - power)."""
    a, b = 1 - power, 2 - power
    ratio = actual / predicted
    excess = (actual - predicted) / predicted
    # Two forms of one function: each divides by the exponent that is not near 0.
    if power < 1.5:
        closed_form = ratio * _box_cox(ratio, a) - (ratio - 1)
        divisor = b
    else:
        closed_form = (ratio - 1) - _box_cox(ratio, b)
        divisor = -a
    closed_form = closed_form if divisor == 1 else closed_form / divisor
    # Both cancel as the ratio nears 1, where the Taylor series takes over.
    series = pl.lit(1.0)
    for k in range(7, 1, -1):
        series = 1 + series * excess * ((b - k) / (k + 1))
    half = pl.when((ratio - 1).abs() < 0.01 / max(1, abs(power))).then(excess.pow(2) * series / 2)
    if power < 0:
        return half.when(actual <= 0).then(1 / b - ratio / a).otherwise(closed_form)
    if power < 1.5:
        return half.when(actual == 0).then(1 / b).otherwise(closed_form)
    return half.otherwise(closed_form)


def _bregman_generator(y: pl.Expr, power: float) -> pl.Expr:
    """Return, elementwise, a convex function of `y` whose second derivative is y^-power.

    The Bregman divergence of that function is half the Tweedie deviance.
    """
    a, b = 1 - power, 2 - power
    if power >= 1.5:
        return _antiderivative(y, b) / a
    return pl.when(y <= 0).then(0.0).otherwise(y * _antiderivative(y, a) / b)


def _antiderivative(x: pl.Expr, exponent: float) -> pl.Expr:
    """Return x^exponent / exponent, elementwise, or log(x) for an exponent of 0.

    For an exponent near 0 it is (x^exponent - 1) / exponent, which stays finite.
    """
    if exponent == 0:
        return x.log()
    if abs(exponent) < _NEAR_ZERO:
        # Polars has no expm1, but expm1(t) = 2 / (coth(t / 2) - 1).
        return (2 / exponent) / (1 / (x.log() * (exponent / 2)).tanh() - 1)
    return _power(x, exponent) / exponent


def _box_cox(x: pl.Expr, exponent: float) -> pl.Expr:
    """Return the Box-Cox transform (x^exponent - 1) / exponent, or log(x) for an exponent of 0."""
    antiderivative = _antiderivative(x, exponent)
    return antiderivative if abs(exponent) < _NEAR_ZERO else antiderivative - 1 / exponent


def _power(x: pl.Expr, exponent: float) -> pl.Expr:
    """Return x^exponent, elementwise, without calling `pow` for an exponent of 0 or 1."""
    return pl.lit(1.0) if exponent == 0 else x if exponent == 1 else x.pow(exponent)
