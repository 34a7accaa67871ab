"""Quantiles and intervals"""

from collections.abc import Mapping

import polars as pl

from .._core.inputs import Column
from .._core.metric import built_in
from .._core.options import FRACTION, INNER_FRACTION, Rule, column_or
from .._core.reductions import Rows

_LEVELS = Rule(
    "a mapping from levels between 0 and 1 to columns, such as {0.1: 'p10', 0.5: 'p50'}",
    lambda v: isinstance(v, Mapping) and len(v) > 0 and all(map(INNER_FRACTION.holds, v)),
)


def pinball_loss(actual: pl.Expr, predicted: pl.Expr, quantile: pl.Expr | float) -> pl.Expr:
    shortfall = actual - predicted
    return shortfall * (quantile - (shortfall < 0).cast(pl.Float64))


def _require_order(rows: Rows, lower: pl.Expr, upper: pl.Expr) -> None:
    rows.require(lower <= upper, "a lower bound is above its upper bound")


@built_in(domain="0 ≤ quantile ≤ 1", columns=("quantile",), rules={"quantile": column_or(FRACTION)})
def pinball(rows: Rows, actual: Column, predicted: Column, *, quantile: Column) -> pl.Expr:
    """Pinball loss: the mean of `quantile · (y - p)` if y > p, else `(1 - quantile) · (p - y)`.

    `quantile` is a number, or a column for forecasts with one row per level.
    """
    if not quantile.meta.is_literal():
        rows.require(quantile.is_between(0, 1), "a quantile level is outside 0 to 1")
    return rows.mean(pinball_loss(actual, predicted, quantile))


@built_in(better="neither", range=(0.0, 1.0), domain="lower ≤ upper", guarded=True)
def coverage(rows: Rows, actual: Column, lower: Column, upper: Column) -> pl.Expr:
    """Share of rows with `lower ≤ y ≤ upper`.

    It should be near the level that the intervals claim.
    """
    _require_order(rows, lower, upper)
    return rows.mean(actual.is_between(lower, upper).cast(pl.Float64))


@built_in(domain="lower ≤ upper", rules={"level": INNER_FRACTION})
def interval_score(
    rows: Rows, actual: Column, lower: Column, upper: Column, *, level: float
) -> pl.Expr:
    """Interval score: `mean(upper - lower + 2 / (1 - level) · distance of y outside)`.

    `level` is the coverage that the central interval claims, such as 0.95.
    """
    _require_order(rows, lower, upper)
    outside = (lower - actual).clip(0.0) + (actual - upper).clip(0.0)
    return rows.mean(upper - lower + 2 / (1 - float(level)) * outside)


@built_in(rules={"quantiles": _LEVELS})
def weighted_interval_score(
    rows: Rows, actual: Column, quantiles: Mapping[float, Column]
) -> pl.Expr:
    """Weighted interval score: twice the pinball loss, averaged over the levels.

    `quantiles` maps each level to its column, as in `{0.05: "p05", 0.5: "p50", 0.95: "p95"}`.
    For a median and central intervals this is the score of the COVID-19 forecast hubs.
    """
    losses = [pinball_loss(actual, column, float(level)) for level, column in quantiles.items()]
    return 2 * rows.mean(pl.sum_horizontal(losses)) / len(losses)
