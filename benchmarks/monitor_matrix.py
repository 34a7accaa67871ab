"""The monitor's matrix: how often it alerts in vain or in time, on a long tail of segments.

The cells are those of `matrix.py`, with 2,000 rows a day and 28 days of reference. The incidents
are played on diamonds in 200 stores, by MAE and by RMSE.

Arguments choose among the data sets and the parts: quiet_days, lasting_faults, ordinary_months,
breakages and nightly_loop. A number sets how many runs each cell has. With `summaries`, the monitor
reads a summary of the rows.
"""

import sys
import warnings
from itertools import product
from operator import attrgetter

import numpy as np
import polars as pl
from drills import drop_rows, set_columns
from matrix import METRICS, SEGMENT_COUNTS, chosen, long_tail
from real import DATA_SETS, scaled

import polars_regmetrics as rm

DAY, STORE, ID = map(pl.col, ("day", "segment", "id"))
REFERENCE_END = 28
MONTH_END = REFERENCE_END + 30
ONSET = 36  # a Tuesday
STORES = 200
LABEL_DELAY = 3
VERSIONS = rm.long("gbm", model="model")


def log_of(data, segments, seed, days=MONTH_END):
    """Return the rows of a long tail, each with an `id`, as served by one `model`."""
    rows = long_tail(data, segments, seed, days, rows_per_day=2000)
    return rows.select("day", "segment", "y", "gbm", "gbm2", model=pl.lit("v")).with_row_index("id")


def watch(table, rows, metric, **options):
    """Return `table`, which is "monitor" or "incidents", for a log by day and segment."""
    options |= {"index": "day", "every": 1, "reference": (0, REFERENCE_END), "metric": metric}
    if "summaries" in sys.argv:
        summary = rm.summarize(rows, "y", VERSIONS, by=["day", "segment"], metrics=metric)
        return getattr(summary, table)(**options)
    return getattr(rm, table)(rows, "y", VERSIONS, by="segment", **options)


def share_of_days_in_alert(data, metric, segments, seed):
    """Return the share of a quiet month's days that have any alert."""
    table = watch("monitor", log_of(data, segments, seed), metric, until=MONTH_END)
    return table.filter(status="alert")["day"].n_unique() / table["day"].n_unique()


def quiet_days(data, runs):
    """Print the share of quiet days with an alert in each cell."""
    for cell in product([data], METRICS, SEGMENT_COUNTS):
        share = np.mean([share_of_days_in_alert(*cell, seed) for seed in range(runs)])
        print("{:8} {:4} {:4}".format(*cell), f"quiet days with an alert {share:.1%}", flush=True)


def finds_fault(data, metric, segments, seed, factor, days):
    """Test whether a rise of every error gets an alert within `days`: for the error, and any."""
    end = REFERENCE_END + days
    play = set_columns(DAY >= REFERENCE_END, gbm=scaled("gbm", factor))
    table = watch("monitor", play(log_of(data, segments, seed, end)), metric, until=end)
    alerts = table.filter(status="alert")
    return alerts.filter(level=0)["reason"].str.contains(f"{metric} is").any(), alerts.height > 0


def lasting_faults(data, runs):
    """Print the share of runs in each cell that find a rise: on all rows, and by any alert."""
    for cell in product([data], METRICS, SEGMENT_COUNTS):
        found = (
            "{}× in {} days {:4.0%} {:4.0%}".format(
                *fault, *np.mean([finds_fault(*cell, seed, *fault) for seed in range(runs)], axis=0)
            )
            for fault in ((3, 2), (1.5, 7))
        )
        print("{:8} {:4} {:4}".format(*cell), *found, sep=" | ", flush=True)


def retrained_weekly(rows):
    """Return the log with a new version each week, from each of two seeds in turn."""
    week = (DAY + 3) // 7
    return set_columns(week % 2 == 1, gbm="gbm2")(rows).with_columns(model=pl.format("v{}", week))


def active_in_most_weeks(rows):
    """Return the log of stores that are each active in 70% of the weeks."""
    is_active = np.random.default_rng(int(rows["y"].sum())).random(STORES * MONTH_END) < 0.7
    return rows.filter(pl.lit(is_active).gather(DAY // 7 * STORES + STORE))


def easy_labels_first(rows):
    """Return the log on the month's last day, if labels take up to 30 days, by their error."""
    delay = 30 * (pl.col("gbm") - pl.col("y")).abs().rank() / pl.len()
    return set_columns(DAY + delay > MONTH_END, y=None)(rows)


WEEKDAYS_ONLY = drop_rows(DAY % 7 >= 5)
ORDINARY_MONTHS = {
    "ordinary": lambda rows: rows,
    "Monday to Friday": WEEKDAYS_ONLY,
    "weekends with 3× the error": set_columns(DAY % 7 >= 5, gbm=scaled("gbm", 3)),
    "stores active in 70% of weeks": active_in_most_weeks,
    "easy labels first": easy_labels_first,
    "weekly retraining": retrained_weekly,
}


def incidents_of_month(play, metric, seed, **options):
    """Return the incidents of a month in the stores, after `play` has changed the log."""
    rows = play(log_of("diamonds", STORES, seed))
    return watch("incidents", rows, metric, **{"until": MONTH_END} | options)


def ordinary_months(runs):
    """Print the mean and the largest number of incidents in each of the `ORDINARY_MONTHS`."""
    for (name, play), metric in product(ORDINARY_MONTHS.items(), METRICS[:2]):
        counts = [incidents_of_month(play, metric, seed).height for seed in range(runs)]
        print(f"{metric:4} {np.mean(counts):4.1f} {max(counts):3} incidents: {name}", flush=True)


IS_BROKEN = DAY >= ONSET
# Each has its cause, and the change to the log.
BREAKAGES = {
    "a lost file": ("rows", drop_rows(DAY == ONSET)),
    "two lost working days": ("rows", drop_rows((DAY % 7 >= 5) | DAY.is_in([ONSET, ONSET + 1]))),
    "60% of the log lost": ("rows", drop_rows(IS_BROKEN & (ID % 5 < 3))),
    "tripled rows": ("rows", lambda rows: pl.concat([rows, *[rows.filter(IS_BROKEN)] * 2])),
    "a day of null predictions": ("missing", set_columns(DAY == ONSET, gbm=None)),
    "100× too large": ("predictions", set_columns(IS_BROKEN, y=None, gbm=100 * pl.col("gbm"))),
    "constant": ("predictions", set_columns(IS_BROKEN, y=None, gbm=pl.mean("gbm"))),
    "labels stop": ("labels", set_columns(IS_BROKEN, y=None)),
}


def pages_of_breakage(name, metric, seed):
    """Return whether a breakage is one incident on all rows in time, and those in segments.

    It must be there after its second day, or for labels once their delay has passed too, and be
    the only one of its cause at the end of the month.
    """
    cause, play = BREAKAGES[name]
    delay = LABEL_DELAY if cause == "labels" else None
    early, late = (
        incidents_of_month(play, metric, seed, until=until, label_delay=delay).filter(cause=cause)
        for until in (ONSET + 2 + (delay or 0), MONTH_END)
    )
    is_one = all(table.filter(level=0)["start"].to_list() == [ONSET] for table in (early, late))
    return is_one, late.filter(level=1).height


def breakages(runs):
    """Print the share of runs in which each of the `BREAKAGES` is one incident in time."""
    for name, metric in product(BREAKAGES, METRICS[:2]):
        is_one, others = np.transpose([pages_of_breakage(name, metric, s) for s in range(runs)])
        in_segments = f"in segments {others.mean():.2f}, at most {others.max()}"
        print(f"{metric:4} {is_one.mean():4.0%}, {in_segments}: {name}", flush=True)


FAULT_START, SECOND_FAULT_START, MEND, SLIP_DAY, LAST_NIGHT = 45, 55, 70, 100, 118
SECOND_STORE, SLIP_STORE = 4, 2


def nights(metric, seed):
    """Yield each of 90 nights with its incidents, of a model that is retrained every week.

    All errors are doubled for 25 days, and those of one store tripled again for the last 15 of
    them. Later another store has one bad day, whose labels all come after those of the next days.
    """
    is_faulty = DAY.is_between(FAULT_START, MEND - 1)
    is_second = is_faulty & (DAY >= SECOND_FAULT_START) & (STORE == SECOND_STORE)
    is_slip = (DAY == SLIP_DAY) & (STORE == SLIP_STORE)
    factor = pl.when(is_second | is_slip).then(6).when(is_faulty).then(2).otherwise(1)
    rows = retrained_weekly(log_of("diamonds", STORES, seed, LAST_NIGHT))
    rows = rows.with_columns(gbm=scaled("gbm", factor))
    labelled_on = DAY + 1 + pl.when(is_slip).then(10).otherwise(ID % (LABEL_DELAY + 1))
    for night in range(REFERENCE_END + 1, LAST_NIGHT + 1):
        known = set_columns(labelled_on > night, y=None)(rows.filter(night > DAY))
        yield night, watch("incidents", known, metric, until=night)


def not_yet_paged(tonight, last_night):
    """Return the incidents that overlap none of the same segment and cause from last night."""
    overlaps = (pl.col("start") < pl.col("end_right")).fill_null(True)
    overlaps &= (pl.col("start_right") < pl.col("end")).fill_null(True)
    same = ["segment", "level", "cause"]
    known = tonight.join(last_night, same, nulls_equal=True).filter(overlaps)
    return tonight.join(known, [*same, "start"], "anti", nulls_equal=True)


def outcome_of_loop(metric, seed):
    """Return what a job that pages for new incidents makes of the `nights`, by name."""
    pages, last_night = [], None
    for night, tonight in nights(metric, seed):
        new = tonight if last_night is None else not_yet_paged(tonight, last_night)
        pages.append(new.with_columns(night=night))
        last_night = tonight
        if night == MEND + 8 + LABEL_DELAY:
            fault = tonight.filter(pl.col("end").fill_null(night) > FAULT_START, level=0)
            ends = fault.filter(cause="error")["end"]
    pages = pl.concat(pages)
    errors = pages.filter(cause="error")
    during = errors.filter(pl.col("night").is_between(FAULT_START + 1, MEND + 8 + LABEL_DELAY))
    return {
        "one page on all rows, and an end": during.filter(level=0).height == ends.len() == 1
        and ends.count() == 1,
        "the second fault": SECOND_STORE in during["segment"],
        "the bad day": errors.filter(pl.col("night") > SLIP_DAY, segment=SLIP_STORE).height > 0,
        "pages": pages.height,
    }


def nightly_loop(runs):
    """Print the mean of each outcome of the loop."""
    for metric in METRICS[:2]:
        outcomes = pl.DataFrame(outcome_of_loop(metric, seed) for seed in range(runs))
        print(metric, outcomes.mean().row(0, named=True), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", rm.RegmetricsWarning)
    runs = next((int(word) for word in sys.argv[1:] if word.isdigit()), 40)
    on_each_data_set = (quiet_days, lasting_faults)
    in_stores = (ordinary_months, breakages, nightly_loop)
    for part in chosen(on_each_data_set + in_stores, attrgetter("__name__")):
        if part in in_stores:
            part(runs)
        else:
            for data in chosen(DATA_SETS):
                part(data, runs)
