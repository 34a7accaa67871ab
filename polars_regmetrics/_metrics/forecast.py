"""Metrics that measure errors against those of a naive forecast or a baseline."""

from typing import Any

import polars as pl

from .._core.definition import RowLoss
from .._core.inputs import POINT_INPUTS, SHARED, Column
from .._core.metric import built_in, resolve
from .._core.options import Rule
from .._core.rows import Reducer, root
from .fit import RANGE_UP_TO_ONE
from .row_errors import absolute_error_term, squared_error_term
from .scaling import SCALE_RULE, mean_scaled_loss

FAMILY = "Forecast"
_SCALED: dict[str, Any] = {
    "domain": "scale ≥ 0",
    "inputs": POINT_INPUTS | {"scale": SHARED},
    "rules": {"scale": SCALE_RULE},
}


def _is_point_loss(metric: Any) -> bool:
    """Test whether a metric scores one predicted number, and lower is better.

    It is False if an option holds "{model}", since the baseline must share the model's options.
    """
    inner = resolve(metric)
    is_shared = all("{model}" not in str(value) for value in inner.options.values())
    return inner.direction == "lower" and inner.predicts_a_number and is_shared


_POINT_LOSS_RULE = Rule(
    "a metric of one prediction for which lower is better, such as 'rmse'", _is_point_loss
)


@built_in(FAMILY, loss=RowLoss(), **_SCALED)
def mase(rows: Reducer, actual: Column, predicted: Column, *, scale: Column) -> pl.Expr:
    """Mean absolute scaled error: `mean(|p - y| / scale)`.

    From Hyndman and Koehler (2006). Each row's error is divided by that row's scale. To score each
    series and then average, as the M competitions do, pass `per=` to a table function such as
    `evaluate`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.mase("y", "pred", scale=4).round(3)).item()
    0.5
    """
    return mean_scaled_loss(rows, absolute_error_term(actual, predicted), scale)


@built_in(FAMILY, loss=RowLoss(power=2), **_SCALED)
def rmsse(rows: Reducer, actual: Column, predicted: Column, *, scale: Column) -> pl.Expr:
    """Root mean squared scaled error: `sqrt(mean((p - y)² / scale))`.

    This is the metric of the M5 competition. Compute its scale with `power=2`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.rmsse("y", "pred", scale=4).round(3)).item()
    1.472
    """
    return root(mean_scaled_loss(rows, squared_error_term(actual, predicted), scale))


@built_in(
    FAMILY,
    better="higher",
    range=RANGE_UP_TO_ONE,
    domain="that of `metric`",
    inputs=POINT_INPUTS | {"baseline": SHARED},
    nested={"metric": resolve},
    rules={"metric": _POINT_LOSS_RULE},
    guarded=True,
)
def skill(
    rows: Reducer, actual: Column, predicted: Column, *, baseline: Column, metric: Any = "rmse"
) -> pl.Expr:
    """Skill score: `1 - metric(y, p) / metric(y, baseline)`, on the rows that both have.

    Parameters
    ----------
    baseline
        The predictions to compare with.
    metric
        A metric of point predictions for which lower is better, as a name or a metric object. The
        skill score merges if this metric does.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.skill("y", "pred", baseline=6, metric="mae").round(3)).item()
    0.25
    """
    model_score = metric(actual, predicted)
    baseline_score = metric(actual, baseline)
    return 1 - rows.divide(model_score, baseline_score, "the baseline has no error")
