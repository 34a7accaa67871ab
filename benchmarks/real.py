"""Simulations on real predictions, for `conclusions.py`.

They read `predictions/` in the folder that `REGMETRICS_REFERENCE_DATA` names. Each file is a
population to draw from, so the truth is the whole file's value. `gbm` and `gbm2` are one model
trained with two seeds, and `small` is a weaker one.
"""

import datetime as dt
import os
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

DATA_SETS = ("flights", "diamonds", "medical")
# Each fault is a carrier, the factor on its errors, and the number of days a week that it lasts.
PLANTED = {
    "as it is": ("WN", 1, 7),
    "1.15× for WN": ("WN", 1.15, 7),
    "1.35× for WN": ("WN", 1.35, 7),
    "4× for AS": ("AS", 4, 7),
    "7.6× for HA": ("HA", 7.6, 7),
    "10× for FL on two days": ("FL", 10, 2),
    "30× for FL on one day": ("FL", 30, 1),
}


def population(name):
    """Return all the rows of one of the reference data sets, with their predictions."""
    return pl.read_parquet(
        Path(os.environ["REGMETRICS_REFERENCE_DATA"], "predictions", f"{name}.parquet")
    )


def scaled(model, factor):
    """Return an expression for a model's prediction with each row's error scaled by `factor`."""
    return pl.col("y") + (pl.col(model) - pl.col("y")) * factor


def draw_samples(frame, runs, segments, rows, seed=0):
    """Return rows drawn with replacement, `rows` for each `segment` of each `run`."""
    n = runs * segments * rows
    drawn = frame[np.random.default_rng(seed).integers(frame.height, size=n)]
    return drawn.with_columns(
        run=np.arange(n) // (segments * rows), segment=np.arange(n) // rows % segments
    )


def with_equal_rivals(frame, metric):
    """Return the frame with two more models that score exactly as `gbm` does on `metric`.

    `retrained` is `gbm2` and `other` is `small`, each with its errors rescaled.
    """
    scores = dict(
        frame.reg.evaluate("y", ["gbm", "gbm2", "small"], metrics=metric)["model", metric].rows()
    )
    return frame.with_columns(
        retrained=scaled("gbm2", scores["gbm"] / scores["gbm2"]),
        other=scaled("small", scores["gbm"] / scores["small"]),
    )


def flight_weeks():
    """Return 52 frames, one for each week of flights, with `weekday` and a random `store`."""
    day = (pl.col("day") - dt.date(2013, 1, 1)).dt.total_days()
    flights = population("flights").with_columns(week=day // 7, weekday=day % 7)
    flights = flights.with_columns(store=np.random.default_rng(0).integers(50, size=flights.height))
    return flights.filter(pl.col("week") < 52).sort("week").partition_by("week")


def carrier_fails(week, case, metric, by=("segment",), cluster="day"):
    """Plant a fault of `PLANTED` in a week of flights, and test whether `check` fails its carrier.

    For the case without a fault, test whether anything fails.
    """
    carrier, factor, days = PLANTED[case]
    is_hit = (pl.col("segment") == carrier) & (pl.col("weekday") < days)
    frame = week.with_columns(new=scaled("gbm2", pl.when(is_hit).then(factor).otherwise(1)))
    rules = {"baseline": "gbm", "metric": metric, "margin": 0.02, "cluster": cluster}
    failed = frame.reg.check("y", "new", by=by, **rules).table.filter(status="fail")
    return bool(failed.height) if factor == 1 else carrier in failed["segment"]


def weeks():
    """Print in how many of 52 weeks `check` catches each planted fault, or passes a real model.

    A fault has two counts: without and with `cluster=`.
    """
    frames = flight_weeks()
    for metric in ("mae", "rmse"):
        for case, by in product(PLANTED, (["segment"], ["segment", "store"])):
            caught = [
                sum(carrier_fails(week, case, metric, by, cluster) for week in frames)
                for cluster in (None, "day")
            ]
            print(f"weeks of 52 with a failure, {metric}, by {by}, {case}:", *caught, flush=True)
        rules = {"baseline": "gbm", "metric": metric, "margin": 0.02, "cluster": "day"}
        for model in ("gbm2", "small"):
            passed = sum(week.reg.check("y", model, **rules).passed for week in frames)
            print(
                f"weeks of 52 in which {model} passes on all rows, {metric}: {passed}", flush=True
            )


def real_verdicts(runs=2000):
    """Print the percentage of samples in which `compare` finds that equal models differ."""
    for name, metric in product(DATA_SETS, ("mae", "rmse")):
        frame = with_equal_rivals(population(name), metric)
        rates = {}
        for rows in (30, 200, 1000):
            table = draw_samples(frame, runs, 1, rows).reg.compare(
                "y", ["retrained", "other"], baseline="gbm", by="run", metric=metric
            )
            wrong = table.group_by("model", maintain_order=True).agg(
                (pl.col("p_value") < 0.05).mean()
            )
            rates[rows] = {model: round(100 * rate, 1) for model, rate in wrong.rows()}
        print("false verdicts", name, metric, rates, flush=True)


def real_coverage(runs=2000):
    """Print the percentage of samples whose 95% interval contains the full data set's value."""
    for name, rows in product(DATA_SETS, (30, 200, 1000)):
        frame = population(name)
        truth = frame.reg.evaluate("y", "gbm").drop("n", "n_missing").row(0, named=True)
        table = draw_samples(frame, runs, 1, rows).reg.evaluate(
            "y", "gbm", by="run", confidence=0.95
        )
        covered = {
            metric: (
                100
                * pl.lit(true)
                .is_between(f"{metric}_lower", f"{metric}_upper")
                .fill_null(False)
                .mean()
            ).round(1)
            for metric, true in truth.items()
        }
        print("coverage", name, rows, table.select(**covered).row(0, named=True), flush=True)


def shuffle_days(flights, seed):
    """Return the flights with a column `t` that numbers their days from 0 to 363 in random order.

    Periods of `t` then differ only by chance. The one day left over is dropped.
    """
    day = (pl.col("day") - dt.date(2013, 1, 1)).dt.total_days()
    order = np.random.default_rng(seed).permutation(365)
    return flights.with_columns(t=pl.lit(pl.Series(order)).gather(day)).filter(pl.col("t") < 364)


def three_sigma(summary, every, end):
    """Return `segment`, `t` and `is_alert` for each period from `end` on, by the three-sigma rule.

    An alert is a score more than three standard deviations above the mean of the periods before
    `end`. A null segment is the total.
    """
    tables = (summary.rolling(index="t", every=every, period=every, by=by) for by in (None, []))
    table = pl.concat(tables, how="diagonal")
    value = pl.nth(-1)
    reference_values = value.filter(pl.col("t") < end)
    is_alert = value > (reference_values.mean() + 3 * reference_values.std()).over("segment")
    return table.select("segment", "t", is_alert=is_alert).filter(pl.col("t") >= end)


# Each fault in the reference is a range of days, and the factor on their errors.
REFERENCE_FAULTS = {
    "clean": (range(0), 1),
    "a day at 10×": (range(30, 31), 10),
    "a day without error": (range(30, 31), 0),
    "four weeks at 3×": (range(28, 56), 3),
}


def monitoring(runs=20, end=91):
    """Print the share of periods with an alert, for `monitor` and for the three-sigma rule.

    The first 13 weeks are the reference, which may have a fault of its own. The errors of carrier
    WN are multiplied by 1, 1.5 or 3 from the middle of the year.
    """
    flights = population("flights")
    start = 182
    is_hit = (pl.col("segment") == "WN") & (pl.col("t") >= start)
    cases = [(1, "clean"), (1.5, "clean"), *((3, reference) for reference in REFERENCE_FAULTS)]
    rates = defaultdict(list)
    for seed, (factor, reference) in product(range(runs), cases):
        days, reference_factor = REFERENCE_FAULTS[reference]
        is_faulty_reference = pl.col("t").is_between(days.start, days.stop, closed="left")
        model = scaled(
            "gbm",
            pl.when(is_hit)
            .then(factor)
            .when(is_faulty_reference)
            .then(reference_factor)
            .otherwise(1),
        )
        frame = shuffle_days(flights, seed)
        for metric, every in product(("mae", "rmse"), (1, 7)):
            summary = frame.reg.summarize("y", model, by=["segment", "t"], metrics=metric)
            ours = summary.monitor(index="t", every=every, reference=(0, end), metric=metric)
            rules = {
                "monitor": ours.with_columns(is_alert=pl.col("status") == "alert"),
                "3 sd": three_sigma(summary, every, end),
            }
            for rule, table in rules.items():
                if factor > 1:
                    table = table.filter(pl.col("t") >= start + 3 * every, segment="WN")
                by_period = table.group_by("t").agg(pl.col("is_alert").any())
                rates[factor, reference, rule, metric, every].append(by_period["is_alert"].mean())
    print("periods with an alert: MAE by day and by week, then RMSE")
    for (factor, reference), rule in product(cases, ("monitor", "3 sd")):
        cells = product(("mae", "rmse"), (1, 7))
        shares = (f"{np.mean(rates[factor, reference, rule, *cell]):6.1%}" for cell in cells)
        print(*shares, f"{factor}× after {reference}, by {rule}")


def true_year():
    """Print the weeks and the days on which `monitor` alerts on the unchanged flights of 2013."""
    reference = dt.date(2013, 1, 7), dt.date(2013, 4, 8)
    for every in ("1w", "1d"):
        table = population("flights").reg.monitor(
            "y", "gbm", index="day", every=every, reference=reference, by="segment", metric="mae"
        )
        alerts = (
            table.filter(status="alert").group_by("day").agg(pl.col("segment").fill_null("all"))
        )
        print(f"{alerts.height} of {table['day'].n_unique()} periods of {every} have an alert")
        print(*(f"{day} {' '.join(names)}" for day, names in alerts.sort("day").rows()), sep="\n")


# Each fault is a carrier, and the factor on its errors.
LASTING_FAULTS = [("F9", 3), ("HA", 3), ("UA", 1.3), ("WN", 1.3)]


def trend_findings(frame, carrier="", factor=1, weeks=(0, 0)):
    """Return the texts of a report's flagged trend findings, after planting a fault in `frame`.

    The errors of `carrier` are multiplied by `factor` from the first to the last of `weeks`.
    """
    is_hit = (pl.col("segment") == carrier) & (pl.col("t") // 7).is_between(*weeks)
    frame = frame.with_columns(p=scaled("gbm", pl.when(is_hit).then(factor).otherwise(1)))
    report = frame.reg.report("y", "p", by="segment", index="t", every=7, metrics="mae")
    return report.findings.filter("flagged", kind="trend")["text"].to_list()


def endings(runs=25):
    """Print how often a report finds a planted fault, and how often it says that the fault ended.

    The fault begins in August, and either lasts to the end of the year or is over by November.
    """
    flights = population("flights")
    for (carrier, factor), weeks in product(LASTING_FAULTS, [(30, 51), (30, 43)]):
        found = ended = others = 0
        for seed in range(runs):
            texts = trend_findings(shuffle_days(flights, seed), carrier, factor, weeks)
            about_carrier = [text for text in texts if f"“{carrier}”" in text]
            found += bool(about_carrier)
            ended += any("It ended" in text for text in about_carrier)
            others += any("It ended" in text for text in texts if text not in about_carrier)
        counts = f"{found} find it, {ended} say that it ended, {others} that another change did"
        print(f"{factor}× for {carrier} in weeks {weeks}: of {runs} reports, {counts}", flush=True)
    flagged = sum(bool(trend_findings(shuffle_days(flights, seed))) for seed in range(2 * runs))
    print(f"no fault: of {2 * runs}, {flagged} flag a change")
