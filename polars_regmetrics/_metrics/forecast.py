"""Forecast"""

from typing import Any

import polars as pl

from .._core.inputs import Column, on_floats
from .._core.metric import built_in, resolve
from .._core.options import NOT_NEGATIVE, POSITIVE, Rule, column_or, whole
from .._core.reductions import Cause, Rows, root
from .fit import UP_TO_ONE

_SCALED = {
    "domain": "scale ≥ 0",
    "columns": ("scale",),
    "rules": {"scale": column_or(NOT_NEGATIVE)},
}
_A_LOSS = Rule(
    "a metric of one prediction for which lower is better, such as 'rmse'",
    lambda metric: resolve(metric)._traits.better == "lower" and resolve(metric)._takes_prediction,
)


def naive_scale(actual: Column, *, lag: int = 1, power: float = 1) -> pl.Expr:
    """The scale for `mase` and `rmsse`: `mean(|y[t] - y[t - lag]|^power)`.

    Take it on the training rows of each series, in time order, with `power=2` for `rmsse`.
    A change from or to a null is left out.

    Examples
    --------
    >>> pl.DataFrame({"y": [1, 3, 7]}).select(pl.col("y").reg.naive_scale()).item()
    3.0
    """
    whole(1).check("lag", lag)
    POSITIVE.check("power", power)
    return on_floats(
        "naive_scale",
        {"actual": actual},
        lambda floats: floats["actual"].diff(lag).abs().pow(power).mean(),
    )


def _mean_scaled(rows: Rows, loss: pl.Expr, scale: pl.Expr) -> pl.Expr:
    rows.require((scale >= 0) & scale.is_finite(), "a scale is negative or not finite")
    rows._explain(scale == 0, Cause("a scale is 0", gives_null=True))
    # A row with a scale of 0 still has to show a NaN, which outranks the null that it causes.
    mean = rows.mean(loss / pl.when(scale == 0).then(1.0).otherwise(scale))
    return pl.when(~rows._any(scale == 0) | ~mean.is_finite()).then(mean)


@built_in(**_SCALED)
def mase(rows: Rows, actual: Column, predicted: Column, *, scale: Column) -> pl.Expr:
    """Mean absolute scaled error: `mean(|p - y| / scale)`.

    `scale` is a number or a column, from `naive_scale`. Each row is divided by its own scale,
    so series can be pooled. A scale of 0 in any row gives null.
    """
    return _mean_scaled(rows, (predicted - actual).abs(), scale)


@built_in(**_SCALED)
def rmsse(rows: Rows, actual: Column, predicted: Column, *, scale: Column) -> pl.Expr:
    """Root mean squared scaled error: `sqrt(mean((p - y)² / scale))`.

    `scale` is as for `mase`, but from `naive_scale(power=2)`.
    """
    return root(_mean_scaled(rows, (predicted - actual).pow(2), scale))


@built_in(
    better="higher",
    range=UP_TO_ONE,
    domain="that of `metric`",
    columns=("baseline",),
    rules={"metric": _A_LOSS},
    guarded=True,
)
def skill(
    rows: Rows, actual: Column, predicted: Column, *, baseline: Column, metric: Any = "rmse"
) -> pl.Expr:
    """Skill score: `1 - metric(y, p) / metric(y, baseline)`, on the rows that both have.

    `metric` is a name or a metric object for which lower is better. The skill merges if it does.
    """
    model, reference = metric(actual, predicted), metric(actual, baseline)
    return 1 - rows.divide(model, reference, "the baseline has no error")
