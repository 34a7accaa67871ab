"""The matrix: how often `check` fails a segment of a sound model, on a long tail of segments.

A cell is one data set of `real.py`, one metric and one number of segments. Rows are drawn at random
into days and segments, so no segment differs from another but in size.

Arguments choose among the data sets and the parts: sound_models, tiny_errors, limits and
weak_rules. A number sets how many runs each cell has. Each pair of figures is without and with
`cluster=`.
"""

import sys
from functools import cache, partial
from itertools import product
from operator import attrgetter

import numpy as np
import polars as pl
from real import DATA_SETS, population, scaled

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


def share_failed(data, segments, model, rules, runs, cluster):
    """Return the share of runs in which some segment of a long tail fails these rules."""
    frames = (long_tail(data, segments, seed) for seed in range(runs))
    return np.mean([fails_a_segment(frame, model, cluster=cluster, **rules) for frame in frames])


def share_blocked(data, metric, segments, rival, runs, cluster):
    """Return the share of runs in which a segment fails, for one of the `RIVALS` in one cell."""
    model, baseline = RIVALS[rival]
    rules = {"baseline": baseline, "metric": metric, "margin": 0.02}
    return share_failed(data, segments, model, rules, runs, cluster)


def sound_models(data, runs):
    """Print the share of runs with a failed segment in each cell, for each of the `RIVALS`."""
    for cell in product([data], METRICS, SEGMENT_COUNTS):
        shares = (f"{rival} {both(partial(share_blocked, *cell, rival, runs))}" for rival in RIVALS)
        print("{:8} {:4} {:4}".format(*cell), *shares, sep=" | ", flush=True)


def catches_tiny_errors(data, metric, segments, seed, cluster):
    """Test whether a segment of 200 rows fails, where a thousandth of the error is tripled."""
    is_hit = pl.int_range(pl.len()) % 70 == 0
    frame = long_tail(data, segments, seed).with_columns(
        segment=pl.when(is_hit).then(-1).otherwise("segment"),
        new=scaled("gbm2", pl.when(is_hit).then(0.003).otherwise(1)),
        old=scaled("gbm", pl.when(is_hit).then(0.001).otherwise(1)),
    )
    rules = {"baseline": "old", "metric": metric, "margin": 0.02, "cluster": cluster}
    table = rm.check(frame, "y", "new", by="segment", **rules).table
    return table.filter(segment=-1)["status"].item() == "fail"


def tiny_errors(data, runs):
    """Print the share of runs in each cell that catch a fault in a segment with tiny errors."""
    for cell in product([data], METRICS, SEGMENT_COUNTS):

        def share_caught(cluster, cell=cell):
            return np.mean([catches_tiny_errors(*cell, seed, cluster) for seed in range(runs)])

        print("{:8} {:4} {:4}".format(*cell), "caught", both(share_caught), flush=True)


def sound_limits(data):
    """Return limits, by their titles, that `gbm` meets on the whole of a data set."""
    errors = predictions(data).select(pl.col("gbm") - pl.col("y")).to_series().abs()
    reach = errors.quantile(0.9)
    covered = rm.coverage.with_options(lower=pl.col("gbm") - reach, upper=pl.col("gbm") + reach)
    return {
        "coverage of 90% from 85% to 95%": {covered: (0.85, 0.95)},
        "90% within reach, at least 89%": {rm.within.with_options(tolerance=reach): 0.89},
        **{f"bias up to {s:.0%} of the MAE": {"bias": s * errors.mean()} for s in (0.1, 0.25, 0.5)},
    }


def share_blocked_by_limit(data, limit, runs, cluster):
    """Return the share of runs in which a limit fails any of 50 segments of 30 rows."""
    frames = (
        long_tail(data, 1, seed, days=15, rows_per_day=100).with_columns(
            segment=pl.int_range(1500) % 50
        )
        for seed in range(runs)
    )
    return np.mean([fails_a_segment(f, "gbm", limits=limit, cluster=cluster) for f in frames])


def limits(data, runs):
    """Print the share of runs in which a segment fails each of the `sound_limits`."""
    for title, limit in sound_limits(data).items():
        print(
            f"{data:8}", both(partial(share_blocked_by_limit, data, limit, runs)), title, flush=True
        )


def weak_rules(data, runs):
    """Print the share of runs in which rules that small segments mislead fail any of 200."""
    mae, r2 = rm.evaluate(predictions(data), "y", "better")["mae", "r2"].row(0)
    against_worse = {"baseline": "worse", "margin": 0.02}
    for title, rules in {
        "a limit at 1.3 times its MAE": {"limits": {"mae": 1.3 * mae}},
        "a limit at 1.3² times its 1 − R²": {"limits": {"r2": 1 - 1.3**2 * (1 - r2)}},
        "a worse baseline by explained_variance": {"metric": "explained_variance", **against_worse},
        "a worse baseline by pearson": {"metric": "pearson", **against_worse},
    }.items():
        print(
            f"{data:8}",
            both(partial(share_failed, data, 200, "better", rules, runs)),
            title,
            flush=True,
        )


def both(share):
    return " ".join(f"{share(cluster):4.0%}" for cluster in (None, "day"))


def chosen(options, name=str):
    return [option for option in options if name(option) in sys.argv] or options


if __name__ == "__main__":
    runs = next((int(word) for word in sys.argv[1:] if word.isdigit()), 100)
    for part in chosen((sound_models, tiny_errors, limits, weak_rules), attrgetter("__name__")):
        for data in chosen(DATA_SETS):
            part(data, runs)
