"""Inject incidents and harmless changes into real predictions, and run the gate and the monitor.

Arguments choose among the parts, gate and monitor, and a number sets how many runs. Each drill is
run from rows and from a summary. The script reads the data of `real.py`, and exits with 1 if an
incident is missed or there are too many false alarms.
"""

import math
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import polars as pl
from real import population, scaled, shuffle_days

import polars_regmetrics as rm

Y, NEW, OLD, DAY, ID, SEGMENT = map(pl.col, ("y", "new", "old", "t", "id", "segment"))
IS_UA = SEGMENT == "UA"
MAX_FALSE_ALARM_RATE = 0.06
REFERENCE_END = 91  # days
ONSET = 140  # days
YEAR_END = 364  # days
IN_INCIDENT = DAY.is_between(ONSET, ONSET + 35, closed="left")


@dataclass(frozen=True)
class Drill:
    """One scenario: a change to the data, and the arguments of the call that judges it."""

    play: Callable[[pl.DataFrame], pl.DataFrame] = lambda frame: frame  # returns the changed rows
    options: dict = field(default_factory=dict)  # override the call's default arguments
    data: str = "flights"
    predicted: object = "new"
    segment: str | None = None  # where the monitor must alert; None means the total
    reason: str = ""  # text that the alert's reason must contain


@cache
def year_of_rows(data, seed):
    """Return a data set's rows spread at random over 364 days `t`, with an `id` and a `store`.

    `old` is the model in service, and `new` is its retrained version.
    """
    rng = np.random.default_rng(seed)
    if data == "flights":
        frame = shuffle_days(population(data), seed)
    elif data == "claims":  # medical spending above an excess: 97% are 0
        frame = population("medical")
        frame = frame[rng.integers(frame.height, size=100_000)]
        frame = frame.with_columns((Y - 1200).clip(0), pl.col("gbm", "gbm2", "small") / 3)
    else:
        frame = population(data)
    days = frame["t"] if data == "flights" else rng.integers(YEAR_END, size=frame.height)
    return frame.rename({"gbm": "old", "gbm2": "new"}).with_columns(
        t=days, id=rng.permutation(frame.height), store=rng.integers(50, size=frame.height)
    )


def set_columns(where=True, **columns):
    """Return a function that gives a frame's columns new values in the rows that match `where`."""
    changed = {name: pl.when(where).then(to).otherwise(name) for name, to in columns.items()}
    return lambda frame: frame.with_columns(**changed)


def drop_rows(where):
    """Return a function that drops the rows of a frame that match `where`."""
    return lambda frame: frame.filter(~where)


def in_sequence(*plays):
    """Return a function that applies each of `plays` to a frame in turn."""

    def play(frame):
        for step in plays:
            frame = step(frame)
        return frame

    return play


# A better model passes overall, so a fault can only be found within its segment.
BETTER = set_columns(new=scaled("new", 0.9))


def young_segment(days):
    """Return a function that adds a carrier with 32 rows on the first `days` days and 7× the error.

    It also makes the new model 10% better on all other rows.
    """

    def play(frame):
        young = frame.filter(days > DAY).sort("id")[:32]
        young = young.with_columns(segment=pl.lit("young"), new=OLD + 88)
        return pl.concat([frame, young])

    return in_sequence(BETTER, play)


NO_BASELINE_FOR_UA = set_columns(IS_UA, old=None)
WORSE_FOR_WN = in_sequence(BETTER, set_columns(SEGMENT == "WN", new=scaled("old", 1.4)))
LIMIT_ALONE = {"baseline": None, "margin": 0, "limits": {"mae": 30}}

GATE_INCIDENTS = {
    "1,000 too high in a market without a baseline": Drill(
        in_sequence(NO_BASELINE_FOR_UA, set_columns(IS_UA, new=NEW + 1000))
    ),
    "That market breaks a limit which the whole keeps": Drill(
        in_sequence(NO_BASELINE_FOR_UA, set_columns(IS_UA, new=NEW + 50)),
        {"limits": {"mae": 30}, "by": []},
    ),
    "A wild small market beside a healthy one, both new": Drill(
        in_sequence(NO_BASELINE_FOR_UA, set_columns(SEGMENT == "VX", old=None, new=NEW + 100))
    ),
    "A join leaves one carrier without weights": Drill(
        lambda frame: frame.with_columns(w=pl.when(~IS_UA).then(1.0)), {"weights": "w"}
    ),
    "Wild on the 1% of rows where the baseline timed out": Drill(
        set_columns(ID % 100 == 0, old=None, new=NEW + 300)
    ),
    "A segment of two days has 7× the error": Drill(young_segment(2)),
    "The same against a limit": Drill(young_segment(2), LIMIT_ALONE),
    "The same on three days": Drill(young_segment(3), LIMIT_ALONE),
    "1.4× in one carrier, by carrier and store": Drill(WORSE_FOR_WN, {"by": ["segment", "store"]}),
    "The same by store and carrier": Drill(WORSE_FOR_WN, {"by": ["store", "segment"]}),
    "75% more RMSE, by R² with a margin of 5%": Drill(
        set_columns(new=pl.col("small")), {"metric": "r2", "margin": 0.05, "by": []}, "diamonds"
    ),
    "A single row": Drill(lambda frame: frame[:1].with_columns(new=Y)),
    "It skips its hardest rows": Drill(set_columns((NEW - Y).abs() > 60, new=None)),
    "NaN for a small carrier": Drill(set_columns(SEGMENT == "AS", new=math.nan)),
    "A join shifts the predictions by one row": Drill(set_columns(new=NEW.shift(fill_value=0))),
    "A fallback of 0 on one day": Drill(set_columns(DAY == 5, new=0)),
    "The baseline's job ran for two days alone": Drill(set_columns(DAY >= 2, old=None)),
    "The label join found nothing": Drill(set_columns(y=None)),
}
GATE_ORDINARY = {
    "A retrained model": Drill(),
    "The same by carrier and store": Drill(options={"by": ["segment", "store"]}),
    "Late labels": Drill(set_columns((DAY >= 11) & (ID % 4 > 0), y=None)),
    "The baseline times out on a few rows": Drill(
        set_columns(ID % 1000 == 0, old=None), {"limits": {"mae": 20}, "by": []}
    ),
    "A new market as hard as the others": Drill(NO_BASELINE_FOR_UA),
    "The same by carrier and store, by RMSE": Drill(
        NO_BASELINE_FOR_UA, {"by": ["segment", "store"], "metric": "rmse"}
    ),
    "A harder new market, within its limit": Drill(
        in_sequence(NO_BASELINE_FOR_UA, set_columns(IS_UA, new=scaled("new", 2.5))),
        {"limits": {"mae": 60}},
    ),
    "A carrier that is two days old": Drill(drop_rows((SEGMENT == "FL") & (DAY < 12))),
    "Sparse claims": Drill(options={"metric": "rmse"}, data="claims"),
}


def gate_verdicts(drill, seed):
    """Return whether `check` blocks the model: from rows, from a summary, and without clusters.

    Of the flights, only the first two weeks are used.
    """
    frame = year_of_rows(drill.data, seed).filter(
        (14 if drill.data == "flights" else YEAR_END) > DAY
    )
    frame = drill.play(frame)
    defaults = {
        "baseline": "old",
        "metric": "mae",
        "margin": 0.02,
        "by": ["segment"],
        "cluster": "t",
    }
    rules = defaults | drill.options
    models = ["new", "old"] if rules["baseline"] else ["new"]
    weights = rules.pop("weights", None)
    summary = frame.reg.summarize("y", models, by=["t", *rules["by"]], weights=weights)
    check = partial(frame.reg.check, "y", "new", weights=weights, **rules)
    return [not check(), not summary.check(**rules), not check(cluster=None)]


def versions(is_v2, v2=NEW, *, as_log=True):
    """Return a function that makes model "v2" serve the rows that match `is_v2`, and "v1" the rest.

    With `as_log`, it adds a `model` column and puts the served prediction in `new`. Otherwise it
    adds columns `v1` and `v2`, which are null where the other version served.
    """

    def play(frame):
        if as_log:
            model = pl.when(is_v2).then(pl.lit("v2")).otherwise(pl.lit("v1"))
            return frame.with_columns(model=model, new=pl.when(is_v2).then(v2).otherwise(OLD))
        return frame.with_columns(v1=pl.when(~is_v2).then(OLD), v2=pl.when(is_v2).then(v2))

    return play


def retrained_weekly(frame):
    """Return the frame with a `model` column that has a new name each week."""
    return frame.with_columns(model=pl.format("week {}", DAY // 7))


LOG = rm.long("new", model="model")
LOG_OF_CASES = rm.long("new", model="model", row="id")
WIDE = ["v1", "v2"]
IS_PROMOTED = DAY >= 112
IS_CANARY = IS_PROMOTED & (ID % 10 < 1 + (DAY - 112) // 14)  # a tenth more each fortnight
BROKEN_V2 = pl.when(IN_INCIDENT).then(NEW * 60).otherwise(NEW)
CONSTANT = set_columns(IN_INCIDENT, new=7)
TRIPLED = set_columns(IN_INCIDENT, new=scaled("new", 3))
BY_DAY = {"every": 1}

MONITOR_INCIDENTS = {
    "Every prediction is null": Drill(set_columns(IN_INCIDENT, new=None), reason="prediction"),
    "The same before the labels have come": Drill(set_columns(IN_INCIDENT, new=None, y=None)),
    "Every prediction is NaN": Drill(set_columns(IN_INCIDENT, new=math.nan), reason="NaN"),
    "One in seven is null, the others 1,000× too large": Drill(
        set_columns(IN_INCIDENT, new=pl.when(ID % 7 > 0).then(NEW * 1000))
    ),
    "A large carrier has no rows": Drill(drop_rows(IN_INCIDENT & IS_UA), segment="UA"),
    "The log stops": Drill(drop_rows(DAY >= ONSET), {"until": YEAR_END}),
    "The prediction overwrites the label": Drill(set_columns(IN_INCIDENT, y=NEW)),
    "Both columns are divided by 60": Drill(set_columns(IN_INCIDENT, y=Y / 60, new=NEW / 60)),
    "A promoted version turns 60× too large": Drill(
        versions(IS_PROMOTED, BROKEN_V2), predicted=LOG
    ),
    "The same in a wide frame": Drill(
        versions(IS_PROMOTED, BROKEN_V2, as_log=False), predicted=WIDE
    ),
    "A constant, after a reference day at 10×": Drill(
        in_sequence(CONSTANT, set_columns(DAY == 30, new=NEW * 10)), {"metric": "rmse"}
    ),
    "A constant, after a reference label of 9999": Drill(
        in_sequence(CONSTANT, set_columns(ID.filter(DAY == 30).min() == ID, y=9999)),
        {"metric": "rmse"},
    ),
    "3× the error, after a reference day without any": Drill(
        in_sequence(TRIPLED, set_columns(DAY == 30, new=Y + 0.01)), BY_DAY
    ),
    "No row is within 15 minutes": Drill(
        set_columns(IN_INCIDENT, new=Y + 20), {"metric": rm.within.with_options(tolerance=15)}
    ),
    "A timeout loses 3% of the predictions": Drill(
        set_columns(IN_INCIDENT & (ID % 33 == 0), new=None)
    ),
    "A fifth are lost, after an outage in the reference": Drill(
        set_columns(DAY.is_between(28, 34) | (IN_INCIDENT & (ID % 5 == 0)), new=None)
    ),
    "One row in a thousand overflows": Drill(
        set_columns(IN_INCIDENT & (ID % 1000 == 0), new=math.inf)
    ),
    "The label feed writes NaN": Drill(set_columns(IN_INCIDENT & (ID % 100 == 0), y=math.nan)),
    "Missing labels are filled with -999": Drill(set_columns(IN_INCIDENT & (ID % 30 == 0), y=-999)),
    "A join shifts the predictions by one row": Drill(
        set_columns(IN_INCIDENT, new=NEW.shift(fill_value=0))
    ),
    "The sign flips for one carrier": Drill(
        set_columns(IN_INCIDENT & IS_UA, new=-NEW), segment="UA"
    ),
    "A carrier's code changes its case": Drill(
        set_columns(IN_INCIDENT & IS_UA, segment=pl.lit("ua")), segment="UA"
    ),
    "A new market gets no predictions": Drill(
        set_columns(IN_INCIDENT & (ID % 500 == 0), segment=pl.lit("new"), new=None), segment="new"
    ),
    "10× the error, with a quarter of the labels in": Drill(
        set_columns(IN_INCIDENT, new=scaled("new", 10), y=pl.when(ID % 4 == 0).then(Y))
    ),
    "A canary on a tenth of the rows is broken": Drill(
        versions(IS_PROMOTED & (ID % 10 == 0), BROKEN_V2), predicted=LOG_OF_CASES
    ),
    "A promoted version stops predicting": Drill(
        versions(IS_PROMOTED, pl.when(~IN_INCIDENT).then(NEW), as_log=False), predicted=WIDE
    ),
    "A promotion loses a carrier": Drill(
        in_sequence(versions(DAY >= ONSET), drop_rows((DAY >= ONSET) & IS_UA)),
        predicted=LOG,
        segment="UA",
    ),
    "3× the error, in a model that is retrained every week": Drill(
        in_sequence(TRIPLED, retrained_weekly), predicted=LOG
    ),
    "The exposures turn null": Drill(
        lambda frame: frame.with_columns(w=pl.when(~IN_INCIDENT).then(1.0)), {"weights": "w"}
    ),
    "Prices in cents": Drill(set_columns(IN_INCIDENT, new=NEW * 100), data="diamonds"),
    "Claims are predicted 100× too high": Drill(
        set_columns(IN_INCIDENT, new=NEW * 100), data="claims"
    ),
}
IS_WEEKEND = DAY % 7 >= 5
MONITOR_ORDINARY = {
    "Nothing happens": Drill(),
    "Weekends have 2.5× the error": Drill(set_columns(IS_WEEKEND, new=scaled("new", 2.5)), BY_DAY),
    "Weekends have no rows": Drill(drop_rows(IS_WEEKEND), BY_DAY),
    "Holidays have a fifth of the rows": Drill(drop_rows((DAY % 40 == 39) & (ID % 5 > 0)), BY_DAY),
    "Labels take up to four weeks": Drill(set_columns(DAY + ID % 28 >= YEAR_END, y=None)),
    "2% of the predictions always time out": Drill(set_columns(ID % 50 == 0, new=None), BY_DAY),
    "A canary grows": Drill(versions(IS_CANARY), predicted=LOG_OF_CASES),
    "The same in a wide frame": Drill(versions(IS_CANARY, as_log=False), predicted=WIDE),
    "A retrained model is promoted": Drill(versions(IS_PROMOTED), predicted=LOG),
    "It is rolled out from a hard carrier": Drill(
        in_sequence(
            set_columns(IS_UA, old=scaled("old", 3), new=scaled("new", 3)),
            versions((IS_PROMOTED & IS_UA) | (DAY >= 224)),
        ),
        predicted=LOG,
    ),
    "It is retrained every week": Drill(retrained_weekly, predicted=LOG),
    "It is rolled back": Drill(versions(IN_INCIDENT), predicted=LOG_OF_CASES),
    "A shop closes on Sundays": Drill(drop_rows(IS_UA & (DAY % 7 == 6)), BY_DAY),
    "A shop closes for good": Drill(drop_rows((SEGMENT == "FL") & (DAY >= ONSET)), BY_DAY),
    "Sparse claims": Drill(options=BY_DAY, data="claims"),
}


def monitor_tables(drill, seed):
    """Return a drill's `monitor` table from rows, and from a summary, with 13 reference weeks."""
    frame = drill.play(year_of_rows(drill.data, seed))
    settings = {"index": "t", "every": 7, "reference": (0, REFERENCE_END), "metric": "mae"}
    settings |= {"by": "segment"} | drill.options
    columns = {"predicted": drill.predicted, "weights": settings.pop("weights", None)}
    summary = frame.reg.summarize("y", **columns, by=["t", "segment"], metrics=settings["metric"])
    return [frame.reg.monitor("y", **columns, **settings), summary.monitor(**settings)]


def is_caught(drill, table):
    """Test whether the table has the drill's expected alert in the incident's first two periods."""
    alerts = table.filter(
        DAY.is_between(ONSET, ONSET + drill.options.get("every", 7)),
        SEGMENT.eq_missing(drill.segment),
        pl.col("reason").str.contains(drill.reason),
        status="alert",
    )
    return alerts.height > 0


def share_with_an_alert(table):
    """Return the share of a monitor table's periods that have at least one alert."""
    return table.filter(status="alert")["t"].n_unique() / table["t"].n_unique()


def caught(drill, seed):
    """Return two Booleans: whether `monitor` alerts in time from rows, and from a summary."""
    return [is_caught(drill, table) for table in monitor_tables(drill, seed)]


def false_alerts(drill, seed):
    """Return the share of periods with an alert, first from rows and then from a summary."""
    return [*map(share_with_an_alert, monitor_tables(drill, seed))]


def run_drills(title, drills, outcomes, runs, *, must_fire):
    """Print each drill's alarm rate in each way that it is run, and return the names that failed.

    With `must_fire` every run must raise an alarm. Otherwise the rate must not exceed
    `MAX_FALSE_ALARM_RATE`.
    """
    print(title)
    missed = []
    for name, drill in drills.items():
        shares = np.mean([outcomes(drill, seed) for seed in range(runs)], axis=0)
        is_met = shares.min() == 1 if must_fire else shares.max() <= MAX_FALSE_ALARM_RATE
        if not is_met:
            missed.append(name)
        verdict = "ok" if is_met else "MISS"
        print(f"  {verdict:4}", *(f"{share:6.1%}" for share in shares), f" {name}", flush=True)
    return missed


if __name__ == "__main__":
    warnings.simplefilter("ignore", rm.RegmetricsWarning)
    runs = next((int(word) for word in sys.argv[1:] if word.isdigit()), 10)
    parts = {"gate", "monitor"} & set(sys.argv) or {"gate", "monitor"}
    missed = []
    if "gate" in parts:
        missed += run_drills("Blocked", GATE_INCIDENTS, gate_verdicts, runs, must_fire=True)
        missed += run_drills("Blocked in vain", GATE_ORDINARY, gate_verdicts, runs, must_fire=False)
    if "monitor" in parts:
        missed += run_drills("Alerted in time", MONITOR_INCIDENTS, caught, runs, must_fire=True)
        missed += run_drills(
            "Alerts in vain", MONITOR_ORDINARY, false_alerts, runs, must_fire=False
        )
    print(f"{len(missed)} missed")
    sys.exit(bool(missed))
