"""Store one summary a day, and report the month to date from the summaries alone."""

import datetime as dt
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import polars_regmetrics as rm


def predictions_of(day: dt.date) -> pl.LazyFrame:
    """Made-up rows, in place of a scan of the day's files. Weekends are busier, and harder."""
    rng, weekend = np.random.default_rng(day.toordinal()), day.weekday() >= 5
    n = 30_000 if weekend else 10_000
    sales = rng.gamma(4, 25, n)
    forecast = sales + rng.normal(0, 30 if weekend else 10, n)
    region = rng.choice(["north", "south"], n)
    return pl.LazyFrame({"day": day, "region": region, "sales": sales, "forecast": forecast})


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)

    # The nightly job. Running a day again replaces its file, so no row counts twice.
    for day in (dt.date(2025, 3, number) for number in range(1, 15)):
        summary = rm.summarize(predictions_of(day), "sales", "forecast", by=["day", "region"])
        summary.write_parquet(folder / f"{day}.parquet")

    # The report.
    month = rm.read_summary(folder / "2025-03-*.parquet")
    print(month.evaluate(by="region", totals=True))
    print(f"RMSE for the month to date: {month.evaluate(by=[])['rmse'].item():.2f}")
    print(f"Mean of the daily RMSEs, which is wrong: {month.evaluate(by='day')['rmse'].mean():.2f}")
