"""The Lorenz curve: how much of the actual lies in the rows with the lowest predictions."""

import polars as pl

from .._core.engines import collect
from .._partials.score import ACTUAL, PREDICTED
from .._requests.request import Request
from .subsample import count_below, subsample

_POINTS = 400


def lorenz(model: Request, order: str = PREDICTED) -> pl.DataFrame:
    """Return the points of one model's Lorenz curve, from (0, 0) to (1, 1).

    With the rows in rising order of the column `order`, a point has the cumulative shares of the
    `weight` and of the weighted `actual`. There are up to about `_POINTS`, and ties make one step.
    Raises if an actual is negative or a value is not finite.
    """
    population = model.with_metrics().population
    rows = (
        model.stacked()
        .filter(population.is_counted)
        .select(ACTUAL, PREDICTED, weight=population.weight())
    )
    if not collect(
        rows.select(pl.all_horizontal(pl.all().is_finite() & (pl.col(ACTUAL) >= 0)).all())
    ).item():
        raise ValueError("a Lorenz curve needs actuals of at least 0 and no bad data: see `audit`")
    sample, _ = subsample(rows, [ACTUAL, PREDICTED])
    point_number = (pl.col("weight").cum_sum() / pl.sum("weight") * _POINTS).ceil()
    edges = sample.sort(order).filter(point_number.is_last_distinct())[order].unique().sort()
    steps = rows.group_by(step=count_below(edges, pl.col(order))).agg(
        pl.sum("weight"), actual=(pl.col("weight") * pl.col(ACTUAL)).sum()
    )
    shares = (
        collect(steps)
        .sort("step")
        .select(pl.col(c).cum_sum() / pl.sum(c) for c in ("weight", "actual"))
    )
    return pl.concat([pl.DataFrame({"weight": 0.0, "actual": 0.0}), shares])
