"""`per=`, `rank` and CRPS, against utilsforecast and scoringrules. See also `hub.py`."""

import numpy as np
import polars as pl
import scoringrules
from harness import race, rows
from utilsforecast import evaluation, losses

import polars_regmetrics as rm

SERIES = 100_000
STEPS = 28
step = pl.int_range(pl.len())
frame = rows(SERIES * STEPS, models=10).select(
    "y", "^p.*$", unique_id=step // STEPS, ds=step % STEPS
)
models = [name for name in frame.columns if name.startswith("p")]


def per_series():
    """Return each model's MAE, RMSE and sMAPE, computed for each series and then averaged."""
    return rm.evaluate(frame, "y", models, per="unique_id", metrics=["mae", "rmse", "smape"])


def in_utilsforecast():
    """Return each model's mean scores over series from utilsforecast, with sMAPE on our scale."""
    table = evaluation.evaluate(frame, [losses.mae, losses.rmse, losses.smape], agg_fn="mean")
    long = table.select("metric", *models).transpose(
        include_header=True, header_name="model", column_names="metric"
    )
    return long.with_columns(pl.col("smape") * 2)


entrants = {
    "ours": per_series,
    "utilsforecast": in_utilsforecast,
    "rank": lambda: rm.rank(frame, "y", models, per="unique_id"),
}
race("100,000 series, 28 steps, 10 models", entrants, keys=["model"], unchecked=("rank",), rounds=5)

rng = np.random.default_rng(0)
y = rng.normal(size=1_000_000)
samples = rng.normal(size=(1_000_000, 50))
draws = pl.DataFrame({"y": y, "samples": samples})
entrants = {
    "ours": lambda: rm.evaluate(draws, "y", "samples", metrics="crps"),
    "scoringrules": lambda: pl.DataFrame(
        {"crps": scoringrules.crps_ensemble(y, samples, backend="numba").mean()}
    ),
}
race("CRPS, 1 million rows of 50 samples", entrants, keys=[], rounds=5)
