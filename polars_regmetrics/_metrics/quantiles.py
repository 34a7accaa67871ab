"""Scores of quantiles and of prediction intervals."""

import math
from collections.abc import Mapping
from typing import Literal

import polars as pl

from .._core.definition import RowLoss
from .._core.faults import CROSSED_BOUNDS
from .._core.inputs import ACTUAL, POINT_INPUTS, SHARED, Column, Input
from .._core.metric import built_in
from .._core.options import FRACTION, INNER_FRACTION, Rule, column_or, one_of
from .._core.rows import Reducer, indicator, lesser
from .scaling import SCALE_RULE, mean_scaled_loss

FAMILY = "Quantiles and intervals"

_BOUND = Input("model", may_be_infinite=True)
_BOUNDS = {"actual": ACTUAL, "lower": _BOUND, "upper": _BOUND}
_LEVELS = Rule(
    "a mapping from levels from 0 to 1 to columns, such as {0.1: 'p10', 0.5: 'p50'}",
    lambda v: isinstance(v, Mapping) and len(v) > 0 and all(map(FRACTION.is_valid, v)),
    restore=lambda stored: {float(level): column for level, column in stored.items()},
)


def pinball_loss(actual: pl.Expr, predicted: pl.Expr, quantile: pl.Expr | float) -> pl.Expr:
    """Return each row's pinball loss, for a prediction of the level `quantile`."""
    shortfall = actual - predicted
    return shortfall * (quantile - indicator(shortfall < 0))


def _require_order(rows: Reducer, lower: pl.Expr, upper: pl.Expr) -> None:
    """Declare to `rows` that a row is bad data, which gives NaN, unless `lower` ≤ `upper`.

    A lower bound of +inf and an upper bound of -inf are bad data too.
    """
    ordered = (lower <= upper) & (lower != math.inf) & (upper != -math.inf)
    rows.require(ordered, CROSSED_BOUNDS)


@built_in(
    FAMILY,
    loss=RowLoss(),
    domain="0 ≤ quantile ≤ 1",
    inputs=POINT_INPUTS | {"quantile": SHARED, "scale": SHARED},
    rules={"quantile": column_or(FRACTION), "scale": SCALE_RULE},
)
def pinball(
    rows: Reducer, actual: Column, predicted: Column, *, quantile: Column, scale: Column = None
) -> pl.Expr:
    """Pinball loss: the mean of `quantile · (y - p)` if y > p, else `(1 - quantile) · (p - y)`.

    This is the loss of quantile regression (Koenker and Bassett, 1978). With `scale` it is the
    scaled pinball loss of the M5 competition.

    Parameters
    ----------
    quantile
        The quantile level that the model predicts: a number, or a column if a forecast has one row
        for each level.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.pinball("y", "pred", quantile=0.9).round(3)).item()
    1.533
    """
    if not quantile.meta.is_literal():
        rows.require(quantile.is_between(0, 1), "a quantile level is outside 0 to 1")
    return mean_scaled_loss(rows, pinball_loss(actual, predicted, quantile), scale)


@built_in(
    FAMILY,
    loss=RowLoss(),
    better="neither",
    range=(0.0, 1.0),
    domain="lower ≤ upper",
    inputs=_BOUNDS,
    rules={"level": INNER_FRACTION},
    guarded=True,
)
def coverage(
    rows: Reducer, actual: Column, lower: Column, upper: Column, *, level: float | None = None
) -> pl.Expr:
    """Share of rows with `lower ≤ y ≤ upper`.

    It should be close to the nominal level of the intervals. For a one-sided interval, make the
    other bound infinite.

    Parameters
    ----------
    level
        The nominal coverage of the intervals, such as 0.9, which `report` compares with the
        observed one. With `rm.long(quantile=)`, it selects the two quantiles to use as bounds.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "lo": [2, 4, 4], "hi": [6, 6, 8]})
    >>> df.select(rm.coverage("y", "lo", "hi").round(3)).item()
    0.667
    """
    _require_order(rows, lower, upper)
    return rows.mean(indicator(actual.is_between(lower, upper)))


@built_in(
    FAMILY,
    loss=RowLoss(),
    domain="lower ≤ upper",
    inputs=_BOUNDS,
    rules={"level": INNER_FRACTION},
    guarded=True,
)
def interval_width(
    rows: Reducer, actual: Column, lower: Column, upper: Column, *, level: float | None = None
) -> pl.Expr:
    """Mean width of the intervals: `mean(upper - lower)`, on the rows that have an actual.

    Narrow intervals are good only if their `coverage` is adequate, so use the two metrics together.

    Parameters
    ----------
    level
        The nominal coverage of the intervals, such as 0.9. With `rm.long(quantile=)`, it selects
        the two quantiles to use as bounds.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "lo": [2, 4, 4], "hi": [6, 6, 7]})
    >>> df.select(rm.interval_width("y", "lo", "hi")).item()
    3.0
    """
    _require_order(rows, lower, upper)
    return rows.mean(upper - lower)


@built_in(
    FAMILY,
    loss=RowLoss(),
    domain="lower ≤ upper",
    inputs={"actual": ACTUAL, "lower": Input("model"), "upper": Input("model"), "scale": SHARED},
    rules={"level": INNER_FRACTION, "scale": SCALE_RULE},
)
def interval_score(
    rows: Reducer,
    actual: Column,
    lower: Column,
    upper: Column,
    *,
    level: float,
    scale: Column = None,
) -> pl.Expr:
    """Interval score: `mean(upper - lower + 2 / (1 - level) · distance of y outside)`.

    This is Winkler's (1972) score. With `scale` it is the mean scaled interval score (MSIS) of the
    M4 competition.

    Parameters
    ----------
    level
        The nominal coverage of the central interval, such as 0.95.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "lo": [2, 4, 4], "hi": [6, 6, 8]})
    >>> df.select(rm.interval_score("y", "lo", "hi", level=0.8).round(3)).item()
    10.0
    """
    _require_order(rows, lower, upper)
    outside = (lower - actual).clip(0.0) + (actual - upper).clip(0.0)
    return mean_scaled_loss(rows, upper - lower + 2 / (1 - float(level)) * outside, scale)


@built_in(
    FAMILY,
    loss=RowLoss(),
    inputs={"actual": ACTUAL, "quantiles": Input("model", levels=True), "scale": SHARED},
    rules={
        "quantiles": _LEVELS,
        "scale": SCALE_RULE,
        "part": one_of("overprediction", "underprediction", "dispersion"),
    },
)
def weighted_interval_score(
    rows: Reducer,
    actual: Column,
    quantiles: Mapping[float, Column],
    *,
    part: Literal["overprediction", "underprediction", "dispersion"] | None = None,
    scale: Column = None,
) -> pl.Expr:
    """Weighted interval score: twice the pinball loss, averaged over the levels.

    If the quantiles are a median and the ends of central intervals, this is the score of the
    COVID-19 forecast hubs (Bracher and others, 2021).

    Parameters
    ----------
    quantiles
        A mapping from each level to its column, such as `{0.05: "p05", 0.5: "p50", 0.95: "p95"}`.
        Leave it out when the predictions come from `rm.long(quantile=)`.
    part
        Return only one component of the score: "overprediction", "underprediction" or "dispersion".
        The three add up to the full score. They need levels that are symmetric about 0.5, and
        quantiles that do not cross.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "lo": [2, 4, 4], "hi": [6, 6, 8]})
    >>> df.select(rm.weighted_interval_score("y", {0.1: "lo", 0.9: "hi"}).round(3)).item()
    1.0
    """
    levels = {float(level): column for level, column in quantiles.items()}
    total = sum(
        (pinball_loss(actual, column, level) for level, column in levels.items()), pl.lit(0.0)
    )
    # Adding 0 times the total passes on bad data in a column that the part does not read.
    loss = total if part is None else _interval_score_part(rows, actual, levels, part) + 0 * total
    return 2 * mean_scaled_loss(rows, loss, scale) / len(levels)


def _interval_score_part(
    rows: Reducer, actual: pl.Expr, quantiles: Mapping[float, pl.Expr], part: str
) -> pl.Expr:
    """Return, per row, one `part` of the pinball loss, summed over the quantile levels.

    `part` is "overprediction", "underprediction" or "dispersion". Levels that are not symmetric
    about 0.5 raise a ValueError, and crossed quantiles are declared to `rows` as bad data.
    """
    levels = sorted(quantiles)
    for low, high in zip(levels[: (len(levels) + 1) // 2], reversed(levels), strict=False):
        if not math.isclose(low + high, 1):
            raise ValueError(f"`part` needs levels that pair up about 0.5, and {levels} do not")
        _require_order(rows, quantiles[low], quantiles[high])
    parts = (
        pinball_part(actual, column, pl.lit(level), part) for level, column in quantiles.items()
    )
    return sum(parts, pl.lit(0.0))


def pinball_part(actual: pl.Expr, predicted: pl.Expr, quantile: pl.Expr, part: str) -> pl.Expr:
    """Return, per row, what one quantile adds to a `part` of the weighted interval score.

    `part` is "overprediction", "underprediction" or "dispersion". Summed over levels that are
    symmetric about 0.5, the three parts add up to the sum of the pinball losses.
    """
    side = (quantile - 0.5).sign()
    excess = predicted - actual
    match part:
        case "overprediction":
            return excess.clip(0.0) * (1 - side) / 2
        case "underprediction":
            return (-excess).clip(0.0) * (1 + side) / 2
    return side * lesser(quantile, 1 - quantile) * excess


@built_in(
    FAMILY,
    is_listed=False,
    loss=RowLoss(),
    inputs={"actual": ACTUAL, "loss": Input("model"), "scale": SHARED},
    rules={"scale": SCALE_RULE},
)
def forecast_loss(rows: Reducer, actual: Column, loss: Column, *, scale: Column = None) -> pl.Expr:
    """The average miss of the predicted quantiles.

    It stands for `pinball` and `weighted_interval_score` where each forecast's loss is known.
    """
    return mean_scaled_loss(rows, loss, scale)
