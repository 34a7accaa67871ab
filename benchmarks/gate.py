"""The time of `check`, with a baseline and two limits, over that of `evaluate` on the same rows.

Arguments choose among the parts: large, small.
"""

import tempfile
from functools import partial

import polars as pl
from harness import race, rows, run_parts

import polars_regmetrics as rm


def days_and_regions(n):
    """Return `n` random rows with two models, 30 values of `day` and 20 of `region`."""
    day = pl.col("million") % 30
    region = pl.col("thousand") % 20
    return rows(n, models=2).with_columns(day=day, region=region)


def evaluate(frame, by):
    """Return the table of the gate's three metrics for both models, as the reference for timing."""
    table = rm.evaluate(frame, "y", ["p", "p1"], by=by, metrics=["rmse", "mae", "bias"])
    return table.lazy().collect()


def check(frame, by, cluster=None):
    """Return the outcome of `check` with a baseline and two limits.

    The models are equally good, and chance puts some segments beyond each threshold.
    """
    limits = {"mae": 16.5, "bias": 2.2}
    return rm.check(frame, "y", "p", baseline="p1", limits=limits, by=by, cluster=cluster)


def bare_polars(frame, by):
    """Return the sums by day and segment that a clustered gate needs, computed in plain Polars."""
    error, baseline = (pl.col(model) - pl.col("y") for model in ("p", "p1"))
    terms = {"a": error, "b": error.abs(), "c": error.pow(2), "d": baseline.pow(2)}
    sums = {name: term.sum() for name, term in terms.items()}
    return frame.lazy().group_by("day", *filter(None, [by])).agg(pl.len(), **sums).collect()


def entrants(frame, by):
    """Return the functions to time on this frame, by their names in the output."""
    return {
        "evaluate": partial(evaluate, frame, by),
        "check with cluster": partial(check, frame, by, "day"),
        "bare Polars by cluster": partial(bare_polars, frame, by),
        "check without": partial(check, frame, by),
    }


def large():
    """Print the timings on a Parquet file of 10 million rows."""
    with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
        days_and_regions(10_000_000).write_parquet(file.name)
        for title, by in {"whole": None, "20 segments": "region", "1,000": "thousand"}.items():
            race(f"Parquet, {title}", entrants(pl.scan_parquet(file.name), by), rounds=5)


def small():
    """Print the timings on 1,000 rows in memory."""
    for title, by in {"whole": None, "20 segments": "region"}.items():
        race(f"1,000 rows, {title}", entrants(days_and_regions(1000), by), rounds=21)


if __name__ == "__main__":
    run_parts(large, small)
