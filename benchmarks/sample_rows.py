"""Time CRPS on a table with a row for each sample, against first gathering the samples by hand."""

import numpy as np
import polars as pl
from harness import race

import polars_regmetrics as rm

MODELS = 20
SAMPLES = 100


def sample_rows(forecasts):
    """Return a random table with a row for each model, forecast and sample."""
    rng = np.random.default_rng(0)
    cases = pl.DataFrame({"id": range(forecasts), "y": rng.normal(size=forecasts)})
    models = pl.DataFrame({"model": [f"team {i}" for i in range(MODELS)]})
    numbers = pl.DataFrame({"sample": [str(i) for i in range(SAMPLES)]})  # text, as in a hub
    rows = models.join(cases, how="cross").join(numbers, how="cross")
    return rows.with_columns(value=rng.normal(size=rows.height))


def with_sample_option(rows):
    """Return each model's CRPS, computed straight from the sample rows with `sample=`."""
    predicted = rm.long("value", model="model", row="id", sample="sample")
    return rows.reg.evaluate("y", predicted, metrics="crps")


def by_hand(rows):
    """Return each model's CRPS, computed after gathering each forecast's samples into a list."""
    forecasts = rows.group_by("model", "id").agg(pl.first("y"), "value")
    return forecasts.reg.evaluate("y", rm.long("value", model="model"), metrics="crps")


few = sample_rows(2000)
many = sample_rows(20_000)
entrants = {"by hand": lambda: by_hand(few), "sample=": lambda: with_sample_option(few)}
race(f"{MODELS} models, 2,000 forecasts, {SAMPLES} samples", entrants, keys=["model"])
entrants = {
    "2,000 forecasts": lambda: with_sample_option(few),
    "20,000": lambda: with_sample_option(many),
}
race("Ten times the forecasts", entrants, rounds=5)
