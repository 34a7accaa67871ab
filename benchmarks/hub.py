"""Time a pairwise ranking of a forecast hub's quantile rows, against a `group_by` of losses."""

import numpy as np
import polars as pl
from harness import race
from scipy import stats

import polars_regmetrics as rm

LEVELS = [0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99]
TASK = ["location", "week", "horizon"]
FORECASTS = rm.long("value", model="model", row=TASK, quantile="level")


def hub(tasks, models=20):
    """Return a simulated forecast hub, with a row for each model, task and quantile level.

    Each model skips a tenth of the tasks.
    """
    rng = np.random.default_rng(0)
    task = pl.int_range(tasks)
    cases = pl.select(
        location=pl.format("place {}", task % 50),
        horizon=task // 50 % 4,
        week=task // 200,
        y=rng.normal(size=tasks),
    )
    forecasts = pl.DataFrame({"model": [f"team {i}" for i in range(models)]}).join(
        cases, how="cross"
    )
    forecasts = forecasts.with_columns(centre=rng.normal(0, 0.3, forecasts.height))
    levels = pl.DataFrame({"level": LEVELS, "z": stats.norm.ppf(LEVELS)})
    rows = forecasts.filter(rng.random(forecasts.height) < 0.9).join(levels, how="cross")
    return rows.with_columns(value=pl.col("centre") + pl.col("z"))


for tasks in (6000, 60_000):
    rows = hub(tasks)
    shortfall = pl.col("y") - pl.col("value")
    loss = shortfall * (pl.col("level") - (shortfall < 0).cast(pl.Float64))
    entrants = {
        "group_by": lambda rows=rows, loss=loss: rows.group_by("model", *TASK).agg(loss.mean()),
        "lazy group_by": rows.lazy().group_by("model", *TASK).agg(loss.mean()).collect,
        "rank": lambda rows=rows: rows.reg.rank(
            "y", FORECASTS, metric="weighted_interval_score", pairwise=True
        ),
    }
    race(f"20 models, {tasks:,} forecasts, 23 levels", entrants, rounds=5)
