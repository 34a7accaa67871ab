"""Data on which the truth is known, for the simulations and for the tests."""

import math

import numpy as np
import polars as pl

import polars_regmetrics as rm

KINDS = ("normal", "t(5)", "lognormal", "claims")
CLUSTER = 5  # rows in each cluster
SPREAD = 3.0  # the standard deviation of the actual, except for claims


def noise(rng, kind, n):
    """Return an array of `n` errors with mean 0: lognormal, t(5), or normal for any other kind."""
    if kind == "lognormal":
        return rng.lognormal(size=n) - math.exp(0.5)
    return rng.standard_t(5, n) if kind == "t(5)" else rng.normal(size=n)


def claims(rng, n):
    """Return an array of `n` simulated insurance claims with mean 1, of which 97% are 0."""
    return (rng.random(n) < 0.03) * rng.lognormal(-0.5, 1, n) / 0.03


def equal_models(
    kind, segments, rows, *, runs=1, uneven=False, clustered=False, calibrated=False, seed=0
):
    """Return simulated rows with an actual `y` and two unbiased, equally good models `a` and `b`.

    There are `rows` rows in each `segment` of each `run`, and all segments are alike. The weights
    `w` are 1 unless `uneven`.

    Claims also have the constant models `low` and `high`, whose squared errors are equal. In a
    cluster, rows share half of the variance of their errors; claims share their rate. The
    features `x`, of a row, and `z`, of a cluster, mean nothing. If `calibrated`, the actual
    varies about `a`, so that `a` is right on average in every range of its predictions.
    """
    rng = np.random.default_rng(seed)
    n = runs * segments * rows
    cluster = np.arange(n) // CLUSTER

    def by_cluster(values):
        """Return one of the values for all rows of a cluster if `clustered`, else all values."""
        return values[cluster] if clustered else values

    def errors(kind):
        """Return an error for each row. If `clustered`, a cluster shares half of its variance."""
        row_noise = noise(rng, kind, n)
        return (
            (row_noise + by_cluster(noise(rng, kind, n))) / math.sqrt(2) if clustered else row_noise
        )

    if kind == "claims":
        y = claims(rng, n) * (by_cluster(rng.gamma(4, 0.25, n)) if clustered else 1)
        a, b = (np.exp(0.2 * errors("normal") - 0.02) for _ in "ab")
    else:
        y = rng.normal(0, SPREAD, n)
        a, b = (y + errors(kind) for _ in "ab")
    if calibrated:
        y, a = (y * a, a) if kind == "claims" else (a, y)
    return pl.DataFrame(
        {
            "run": np.arange(n) // (segments * rows),
            "segment": np.arange(n) // rows % segments,
            "cluster": cluster,
            "y": y,
            "a": a,
            "b": b,
            "w": rng.lognormal(0, 2, n) if uneven else np.ones(n),
            "x": rng.random(n),
            "z": by_cluster(rng.random(n)),
        }
    ).with_columns(low=0.5, high=1.5)


@rm.loss
def shortfall_cost(actual, predicted):
    """Return each row's absolute error, tripled where the prediction is too low."""
    return (actual - predicted).abs() * pl.when(predicted < actual).then(3).otherwise(1)


# Metrics that follow a mean loss, each with a limit near its usual value in `gate_case`.
LOSS_METRICS = [
    (rm.mae, 1.0),
    (rm.rmse, 1.3),
    (rm.mse, 2.0),
    (rm.r2, 0.7),
    (rm.wape, 0.05),
    (rm.mape, 0.05),
    (rm.log_cosh, 0.5),
    (rm.nrmse.with_options(normalize="range"), 0.1),
    (rm.within.with_options(tolerance=1.0), 0.6),
    (rm.pinball.with_options(quantile=0.8), 0.5),
    (rm.log_score_normal.with_options(sd=0.3), 8.0),
    (shortfall_cost, 2.0),
]


def gate_case(seed, pairs=1):
    """Return a random frame of predictions, and random keyword arguments for `check`.

    Beside the baseline `old`, the frame has `pairs` pairs of models, `new i` and `worse i`. The
    second has the errors of the first, with some of them made larger.
    """
    rng = np.random.default_rng(seed)
    n = rng.choice([6, 15, 40, 150])
    segments = rng.integers(1, 4)
    segment = rng.integers(segments, size=n)
    unit = rng.integers(rng.choice([3, 5, 7, 20]), size=n)
    y = rng.normal(20, 3, n) if rng.random() < 0.9 else claims(rng, n) * (rng.random() < 0.5)
    old = noise(rng, rng.choice(KINDS[:3]), n)
    columns = {
        "segment": segment,
        "unit": unit,
        "w": rng.lognormal(0, 1, n),
        "y": y,
        "old": y + old,
    }
    for i in range(pairs):
        extra_noise = rng.choice([0, 0.05, 1]) * rng.normal(size=n)
        new = (old + extra_noise) * rng.choice([0.5, 0.9, 1, 1.05, 1.3, 3], segments)[segment]
        hits = [rng.random(n) < rng.choice([0.05, 0.5, 1]), unit == unit[0], np.arange(n) == 0]
        growth = 10 ** rng.uniform(-3, rng.choice([0, 2, 8]), n) * hits[rng.integers(3)]
        columns |= {f"new {i}": y + new, f"worse {i}": y + new * (1 + growth)}
    metric, limit = LOSS_METRICS[rng.integers(len(LOSS_METRICS))]
    rules = {
        "baseline": "old",
        "metric": metric,
        "margin": rng.choice([0, 0.02, 0.3]),
        "limits": {metric: limit * rng.uniform(0.7, 1.3)},
        "by": "segment",
        "weights": "w" if rng.random() < 0.4 else None,
    }
    units = [{}, {"cluster": "unit"}, {"per": "unit"}, {"folds": "unit"}][rng.integers(4)]
    if "folds" in units and np.unique_counts(unit).counts.min() < 20:  # small folds are refused
        units = {"per": "unit"}
    lacks_baseline = pl.lit(rng.random(n) < rng.choice([0, 0.2]))
    return pl.DataFrame(columns).with_columns(pl.when(~lacks_baseline).then("old")), rules | units


def breaches(frame, rules):
    """Run `check`, and return the rules on which a `worse` model fares better than its `new`.

    The result is a tuple: the `new` models' rows of the check's table for those rules, and the
    number of rules that the `new` models fail.
    """
    table = frame.reg.check("y", pl.col("^(new|worse) .*$"), **rules).table
    new, worse = (table.filter(pl.col("model").str.starts_with(m)) for m in ("new", "worse"))
    order = {"pass": 0, "not tested": 1, "fail": 2}
    before, after = (rows["status"].replace_strict(order) for rows in (new, worse))
    return new.filter(after < before), (before == 2).sum()
