"""A nightly job on a long log with late labels: store, explain the week, and gate a challenger.

Run it as it is, or with `--broken` to see the gate stop a bad challenger with a non-zero exit.
To use it, replace `scan_log`, and point `STORE` at a lasting folder or an `s3://` URL.
"""

import datetime as dt
import sys
import tempfile

import numpy as np
import polars as pl

import polars_regmetrics as rm

scratch = tempfile.TemporaryDirectory()
STORE = scratch.name
TODAY = dt.date(2025, 3, 16)
LABEL_DELAY = 3  # days until the last label of a day has arrived
PREDICTED = rm.long("forecast", model="model", row=["day", "order"])


def scan_log(first: dt.date, last: dt.date) -> pl.LazyFrame:
    """Made-up rows for these days as they are known on the last, in place of `pl.scan_parquet`.

    The south is harder to forecast, and from 10 March it has more of the orders.
    """
    days = []
    for day in pl.date_range(first, last, eager=True):
        rng, n = np.random.default_rng(day.toordinal()), 5000
        is_south = rng.random(n) < (0.5 if day >= dt.date(2025, 3, 10) else 0.2)
        sales, spread = rng.gamma(4, 25, n), np.where(is_south, 30, 10)
        has_arrived = rng.integers(LABEL_DELAY + 1, size=n) <= (last - day).days
        fault = 25 * ~is_south * ("--broken" in sys.argv)
        orders = {
            "day": day,
            "order": range(n),
            "region": np.where(is_south, "south", "north"),
            "sales": pl.Series(np.where(has_arrived, sales, np.nan), nan_to_null=True),
            "champion": sales + rng.normal(0, spread),
            "challenger": sales + rng.normal(fault, 0.95 * spread),
        }
        days.append(pl.LazyFrame(orders))
    index = ["day", "order", "region", "sales"]
    return pl.concat(days).unpivot(index=index, variable_name="model", value_name="forecast")


def store_days(today: dt.date) -> None:
    """Write a day again until its labels are in. Its file is replaced: no row counts twice."""
    first = today - dt.timedelta(LABEL_DELAY)
    summary = rm.summarize(scan_log(first, today), "sales", PREDICTED, by=["day", "region"])
    for day in pl.date_range(first, today, eager=True):
        summary.filter(day=day).write_parquet(f"{STORE}/{day}.parquet")


def explain_week(today: dt.date) -> None:
    history = rm.read_summary(f"{STORE}/*.parquet", align=True)
    age = (today - pl.col("day")).dt.total_days()
    before, after = (history.filter(age // 7 == weeks_ago) for weeks_ago in (1, 0))
    change = rm.explain_change(before, after, by="region").filter(model="champion")
    print(change.select("region", "value_before", "value_after", "mix", "within"))


def gate(today: dt.date) -> rm.Check:
    """Orders of one day share its weather and its promotions, so days are the evidence."""
    log = scan_log(today - dt.timedelta(13), today)
    rules = {"baseline": "champion", "metric": "mae", "margin": 0.02, "limits": {"mae": 30}}
    return rm.check(log, "sales", PREDICTED, by="region", cluster="day", **rules)


for night in pl.date_range(TODAY - dt.timedelta(13), TODAY, eager=True):  # as a scheduler would
    store_days(night)
explain_week(TODAY)
outcome = gate(TODAY)
print(outcome)
scratch.cleanup()
sys.exit(0 if outcome.passed else 1)
