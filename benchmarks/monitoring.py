"""The cost of `Summary.monitor` against `Summary.rolling`, on 365 days of 1,000 segments."""

import warnings

import polars as pl
from harness import race, rows

import polars_regmetrics as rm

warnings.simplefilter("ignore", rm.RegmetricsWarning)  # 20 rows a day give wide thresholds
frame = rows(7_300_000).with_columns(day=pl.col("million") % 365)
summary = rm.summarize(frame, "y", "p", by=["day", "thousand"], metrics="rmse")
entrants = {
    "rolling": lambda: summary.rolling(index="day", every=1, period=7),
    "rolling, single days": lambda: summary.rolling(index="day", every=1, period=1),
    "monitor": lambda: summary.monitor(index="day", every=1, reference=(0, 28)),
}
race("365 days, 1,000 segments", entrants)
