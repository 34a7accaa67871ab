"""A nightly job on a long log with late labels: summarize, gate, monitor and explain.

Version 2 of a model has been promoted in place of version 1, and version 3 now runs in its shadow.
Only the first step reads rows. The others work from the stored summaries.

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
FIRST_DAY = dt.date(2025, 2, 3)
PROMOTED_ON = dt.date(2025, 3, 3)
TODAY = dt.date(2025, 3, 16)
REFERENCE = FIRST_DAY, PROMOTED_ON  # four weeks in which all was well
RETIRED, CHAMPION, CHALLENGER = "v1", "v2", "v3"
LABEL_DELAY = 3  # days until the last label of a day has arrived
PREDICTED = rm.long("forecast", model="model", row="order")


def scan_log(day: dt.date, known_on: dt.date) -> pl.LazyFrame:
    """Return made-up log rows of `day` as they stand on `known_on`, in place of `pl.scan_parquet`.

    The south is harder to forecast, and from 10 March it has more of the orders. From that day
    too, the errors in the north are half as large again.
    """
    rng = np.random.default_rng(day.toordinal())
    n = 5000
    has_changed = day >= dt.date(2025, 3, 10)
    is_south = rng.random(n) < (0.5 if has_changed else 0.2)
    sales = rng.gamma(4, 25, n)
    spread = np.where(is_south, 30, 15 if has_changed else 10)
    has_arrived = rng.integers(LABEL_DELAY + 1, size=n) <= (known_on - day).days
    orders = {
        "day": day,
        "order": range(n),
        "region": np.where(is_south, "south", "north"),
        "sales": pl.Series(np.where(has_arrived, sales, np.nan), nan_to_null=True),
    }
    forecasts = {RETIRED if day < PROMOTED_ON else CHAMPION: sales + rng.normal(0, spread)}
    if day >= PROMOTED_ON:
        fault = np.where(is_south, 0, 25) if "--broken" in sys.argv else 0
        forecasts[CHALLENGER] = sales + rng.normal(fault, 0.95 * spread)
    wide = pl.LazyFrame(orders | forecasts)
    return wide.unpivot(index=list(orders), variable_name="model", value_name="forecast")


def summarize(first: dt.date, last: dt.date) -> None:
    """Write a summary file for each day from `first` to `last`, with the labels known on `last`.

    A day is written again until its labels are in. Its file is replaced, so no row counts twice.
    """
    for day in pl.date_range(first, last, eager=True):
        summary = rm.summarize(scan_log(day, last), "sales", PREDICTED, by=["day", "region"])
        summary.write_parquet(f"{STORE}/{day}.parquet")


def gate(history: rm.Summary) -> rm.Check:
    """Check the challenger against the champion on the last two weeks, and return the outcome.

    Orders of one day share its weather and its discounts, so the test treats days as clusters.
    """
    fortnight = history.filter(
        pl.col("day") > TODAY - dt.timedelta(14), pl.col("model").is_in([CHAMPION, CHALLENGER])
    )
    rules = {"baseline": CHAMPION, "metric": "mae", "margin": 0.02, "limits": {"mae": 30}}
    return fortnight.check(cluster="day", **rules)


def monitor(history: rm.Summary) -> pl.DataFrame:
    """Return the latest tested day of each region and model, if that day has an alert.

    The champion began after the reference, so it uses the reference of the model it replaced.
    With `until`, a log that has stopped is an alert too.
    """
    served = history.filter(pl.col("model").is_in([RETIRED, CHAMPION]))
    tomorrow = TODAY + dt.timedelta(1)
    days = served.monitor(
        index="day", every="1d", reference=REFERENCE, until=tomorrow, metric="mae"
    )
    latest = days.filter(pl.col("status") != "not tested").group_by("region", "model").last()
    return latest.filter(status="alert").sort("region", nulls_last=True)


def explain(history: rm.Summary) -> pl.DataFrame:
    """Return this week's change in MAE since the retired model, by region and in total.

    `mix` is the part due to the regions' shares of the orders, and `within` the part due to errors.
    """
    before = history.filter(model=RETIRED)
    after = history.filter(pl.col("day") > TODAY - dt.timedelta(7), model=CHAMPION)
    change = rm.explain_change(before, after, by="region", metric="mae")
    return change.select("region", "model", "value_before", "value_after", "mix", "within")


summarize(FIRST_DAY, TODAY - dt.timedelta(1))  # once, to fill in the past
summarize(TODAY - dt.timedelta(LABEL_DELAY), TODAY)  # every night
history = rm.read_summary(f"{STORE}/*.parquet", align=True)
scratch.cleanup()

print(outcome := gate(history))
if (alerts := monitor(history)).height:
    for region, reason in alerts["region", "reason"].rows():
        print(f"Alert in {region or 'all regions'}: {reason}")
    with pl.Config(ascii_tables=True):  # a job's log may not be in UTF-8
        print(explain(history))
sys.exit(0 if outcome.passed else 1)
