"""Data on which the truth is known, for the simulations and for the tests."""

import math

import numpy as np
import polars as pl

KINDS = ("normal", "t(5)", "lognormal", "claims")
CLUSTER = 5  # rows
SPREAD = 3.0  # of the actual, except for claims


def noise(rng, kind, n):
    """With mean 0."""
    if kind == "lognormal":
        return rng.lognormal(size=n) - math.exp(0.5)
    return rng.standard_t(5, n) if kind == "t(5)" else rng.normal(size=n)


def claims(rng, n):
    """With mean 1, and 0 on 97% of rows."""
    return (rng.random(n) < 0.03) * rng.lognormal(-0.5, 1, n) / 0.03


def equal_models(
    kind, segments, rows, *, runs=1, uneven=False, clustered=False, calibrated=False, seed=0
):
    """Segments that are alike, with unbiased models `a` and `b` that are equally good.

    Claims also have the constant models `low` and `high`, whose squared errors are equal. In a
    cluster, rows share half of the variance of their errors; claims share their rate. The
    features `x`, of a row, and `z`, of a cluster, mean nothing. If `calibrated`, the actual
    varies about `a`, so that `a` is right on average in every range of its predictions.
    """
    rng, n = np.random.default_rng(seed), runs * segments * rows
    cluster = np.arange(n) // CLUSTER

    def shared(values):
        return values[cluster] if clustered else values

    def errors(kind):
        own = noise(rng, kind, n)
        return (own + shared(noise(rng, kind, n))) / math.sqrt(2) if clustered else own

    if kind == "claims":
        y = claims(rng, n) * (shared(rng.gamma(4, 0.25, n)) if clustered else 1)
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
            "z": shared(rng.random(n)),
        }
    ).with_columns(low=0.5, high=1.5)
