"""The matrix: how often `check` fails a segment of a sound model, on a long tail of segments.

A cell is one data set of `real.py`, one metric and one number of segments. Rows are drawn at random
into days and segments, so no segment differs from another but in size.

Arguments choose among the data sets, and a number sets how many runs each cell has.
"""

import sys
from functools import cache
from itertools import product

import numpy as np
import polars as pl
from real import DATA_SETS, population

import polars_regmetrics as rm

METRICS = ("mae", "rmse", "r2")
SEGMENT_COUNTS = (20, 200, 2000)
ZIPF_EXPONENT = 1.1
# Each is a model and its baseline.
RIVALS = {"retrained": ("gbm2", "gbm"), "better": ("better", "worse"), "another kind": ("a", "b")}


@cache
def predictions(data):
    """Return a data set's actuals and models, with `gbm` and `small` as `better` and `worse`."""
    rows = population(data).select("y", "gbm", "gbm2", "small")
    better, worse = rm.evaluate(rows, "y", ["gbm", "small"]).sort("rmse")["model"]
    return rows.with_columns(better=better, worse=worse)


def long_tail(data, segments, seed, days=14, rows_per_day=1000):
    """Return rows drawn into each `day`, and into a `segment` whose sizes follow Zipf's law.

    The models `a` and `b` get each row's `gbm` and `small` at random, so they are equally good.
    """
    rng = np.random.default_rng(seed)
    n = days * rows_per_day
    shares = np.arange(1, segments + 1) ** -ZIPF_EXPONENT
    is_swapped = pl.lit(rng.random(n) < 0.5)
    return predictions(data)[rng.integers(predictions(data).height, size=n)].with_columns(
        day=np.arange(n) // rows_per_day,
        segment=rng.choice(segments, n, p=shares / shares.sum()),
        a=pl.when(is_swapped).then("small").otherwise("gbm"),
        b=pl.when(is_swapped).then("gbm").otherwise("small"),
    )


def fails_a_segment(frame, model, **rules):
    """Test whether `check` fails any `segment` of the frame."""
    return (
        "fail" in rm.check(frame, "y", model, by="segment", **rules).table.filter(level=1)["status"]
    )


def share_blocked(data, metric, segments, rival, cluster, runs):
    """Return the share of runs in which a segment fails, for one of the `RIVALS` in one cell."""
    model, baseline = RIVALS[rival]
    rules = {"baseline": baseline, "metric": metric, "margin": 0.02, "cluster": cluster}
    frames = (long_tail(data, segments, seed) for seed in range(runs))
    return np.mean([fails_a_segment(frame, model, **rules) for frame in frames])


if __name__ == "__main__":
    runs = next((int(word) for word in sys.argv[1:] if word.isdigit()), 100)
    print("runs with a failed segment, without and with clusters:", *RIVALS, sep=" | ")
    data_sets = [name for name in DATA_SETS if name in sys.argv] or DATA_SETS
    for cell in product(data_sets, METRICS, SEGMENT_COUNTS):
        shares = (
            " ".join(f"{share_blocked(*cell, rival, by, runs):4.0%}" for by in (None, "day"))
            for rival in RIVALS
        )
        print("{:8} {:4} {:4}".format(*cell), *shares, sep=" | ", flush=True)
