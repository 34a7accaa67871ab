"""A nightly job on a long log with late labels: summarize, page, explain and gate.

Version 2 of a model has been promoted in place of version 1, and version 3 now runs in its shadow.
Only the first step reads rows. The others work from the stored summaries.

Run it as it is, or with `--broken` to see the gate stop a bad challenger with a non-zero exit.
To use it, replace `scan_log` and `send`, point `STORE` at a lasting folder, and run just tonight.
"""

import datetime as dt
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import polars_regmetrics as rm

scratch = tempfile.TemporaryDirectory()
STORE = Path(scratch.name)
LAST_INCIDENTS = STORE / "incidents.parquet"
DAY = dt.timedelta(1)
FIRST_DAY = dt.date(2025, 2, 3)
PROMOTED_ON = dt.date(2025, 3, 3)
TODAY = dt.date(2025, 3, 17)  # the job runs just after midnight
REFERENCE = FIRST_DAY, PROMOTED_ON  # four weeks in which all was well
RETIRED, CHAMPION, CHALLENGER = "v1", "v2", "v3"
LABEL_DELAY = 3 * DAY  # from the end of a day until its last label has arrived
PREDICTED = rm.long("forecast", model="model", row="order")


def scan_log(day: dt.date, known_on: dt.date) -> pl.LazyFrame:
    """Return made-up log rows of `day` as they stand on `known_on`, in place of `pl.scan_parquet`.

    The south is harder to forecast, and from 10 March it has more of the orders. From that day
    too, the errors in the north are twice as large.
    """
    rng = np.random.default_rng(day.toordinal())
    n = 5000
    has_changed = day >= dt.date(2025, 3, 10)
    is_south = rng.random(n) < (0.35 if has_changed else 0.2)
    sales = rng.gamma(4, 25, n)
    spread = np.where(is_south, 30, 20 if has_changed else 10)
    has_arrived = rng.integers(LABEL_DELAY.days + 1, size=n) < (known_on - day).days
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


def send(message: str) -> None:
    """Page whoever is on call."""
    print(message)


def summarize(first: dt.date, today: dt.date) -> rm.Summary:
    """Write a summary file for each day from `first` to yesterday, and return the whole history.

    A day is written again until its labels are in. Its file is replaced, so no row counts twice.
    """
    for day in pl.date_range(first, today - DAY, eager=True):
        summary = rm.summarize(scan_log(day, today), "sales", PREDICTED, by=["day", "region"])
        summary.write_parquet(STORE / f"day-{day}.parquet")
    return rm.read_summary(STORE / "day-*.parquet", align=True)


def page(history: rm.Summary, today: dt.date) -> None:
    """Send one message with the incidents that are new since last night, and keep tonight's."""
    served = history.filter(pl.col("model").is_in([RETIRED, CHAMPION]))
    tonight = served.incidents(
        index="day",
        every="1d",
        reference=REFERENCE,
        until=today,  # so that a log that has stopped is an incident too
        label_delay=LABEL_DELAY,
        metric="mae",
    )
    last_night = pl.read_parquet(LAST_INCIDENTS) if LAST_INCIDENTS.exists() else tonight.clear()
    if (new := not_yet_paged(tonight, last_night)).height:
        lines = (
            f"- {row['region'] if row['level'] else 'all regions'}: {row['reason']}"
            for row in new.iter_rows(named=True)
        )
        send("\n".join([f"New incidents on {today}:", *lines, explain(history, today)]))
    tonight.write_parquet(LAST_INCIDENTS)  # last, so that a page that failed is tried again


def not_yet_paged(tonight: pl.DataFrame, last_night: pl.DataFrame) -> pl.DataFrame:
    """Return the incidents that overlap none of the same region and cause from last night."""
    same = ["region", "level", "cause"]
    known = tonight.join(last_night, same, suffix="_then", nulls_equal=True).filter(
        (pl.col("start") < pl.col("end_then")).fill_null(True),
        (pl.col("start_then") < pl.col("end")).fill_null(True),
    )
    return tonight.join(known, [*same, "start"], "anti", nulls_equal=True, maintain_order="left")


def explain(history: rm.Summary, today: dt.date) -> str:
    """Return a table of the change in MAE from the reference to the last week that has its labels.

    `mix` is the part due to the regions' shares of the orders, and `within` the part due to errors.
    """
    day = pl.col("day")
    before = history.filter(day.is_between(*REFERENCE, closed="left"), model=RETIRED)
    end = today - LABEL_DELAY
    after = history.filter(day.is_between(end - 7 * DAY, end, closed="left"), model=CHAMPION)
    change = rm.explain_change(before, after, by="region", metric="mae")
    with pl.Config(ascii_tables=True):  # a job's log may not be in UTF-8
        return str(change.select("region", "model", "value_before", "value_after", "mix", "within"))


def gate(history: rm.Summary) -> rm.Check:
    """Check the challenger against the champion on the last two weeks, and return the outcome.

    Orders of one day share its weather and its discounts, so the test treats days as clusters.
    """
    fortnight = history.filter(
        pl.col("day") >= TODAY - 14 * DAY, pl.col("model").is_in([CHAMPION, CHALLENGER])
    )
    rules = {"baseline": CHAMPION, "metric": "mae", "margin": 0.02, "limits": {"mae": 30}}
    return fortnight.check(cluster="day", **rules)


summarize(FIRST_DAY, TODAY - 2 * DAY)  # once, to fill in the past
for today in (TODAY - DAY, TODAY):  # two nights, and the second has nothing new to send
    history = summarize(today - DAY - LABEL_DELAY, today)
    page(history, today)
scratch.cleanup()

print(outcome := gate(history))
sys.exit(0 if outcome.passed else 1)
