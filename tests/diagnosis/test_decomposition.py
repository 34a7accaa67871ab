"""`decompose`."""

import math

import numpy as np
import polars as pl
import pytest
from model_diagnostics import scoring
from support import assert_tables_match, sample, weighted_or_not

import polars_regmetrics as rm


@weighted_or_not
@pytest.mark.parametrize(
    ("metric", "peer"),
    [
        ("mse", scoring.SquaredError()),
        ("poisson_deviance", scoring.PoissonDeviance()),
        ("gamma_deviance", scoring.GammaDeviance()),
        (rm.tweedie_deviance.with_options(power=1.5), scoring.HomogeneousExpectileScore(0.5)),
    ],
)
def test_decomposition_agrees_with_model_diagnostics(weights, metric, peer):
    frame = sample(500).with_columns(pl.col("p").round(1))
    table = frame.lazy().reg.decompose("y", ["p", "base"], by="h", weights=weights, metric=metric)
    for row in table.iter_rows(named=True):
        part = frame.filter(h=row["h"])
        w = part[weights].to_numpy() if weights else None
        theirs = scoring.decompose(part["y"], part[row["model"]], w, scoring_function=peer)
        assert [row[name] for name in theirs.columns] == pytest.approx(theirs.row(0), rel=1e-9)


@pytest.mark.parametrize(("exact_rows", "rel"), [(300_000, 1e-9), (1000, 1e-2)])
def test_decomposition_with_a_long_tail(exact_rows, rel, monkeypatch):
    monkeypatch.setattr("polars_regmetrics._diagnosis.decomposition.EXACT_ROWS", exact_rows)
    rng = np.random.default_rng(0)
    p = rng.lognormal(0, 2, 300_000)
    frame = pl.DataFrame({"y": p * rng.gamma(100, 0.01, len(p)), "p": p})
    theirs = scoring.decompose(frame["y"], frame["p"], scoring_function=scoring.SquaredError())
    assert_tables_match(frame.reg.decompose("y", "p").select(theirs.columns), theirs, rel)


def test_decomposition_at_the_edges():
    counts = pl.DataFrame({"y": [0, 0, 2, 2], "p": [1, 1, 2, 2]})
    split = counts.reg.decompose("y", "p", metric="poisson_deviance").row(0)
    assert split == pytest.approx((4, 1, 1, 2 * math.log(2), 2 * math.log(2)))
    assert counts.clear().reg.decompose("y", "p").row(0) == (0, None, None, None, None)
    assert counts.reg.decompose(0, "p").row(0) == (4, 2.5, 2.5, 0, 0)
    with pytest.warns(rm.RegmetricsWarning, match="came out NaN"):
        assert all(map(math.isnan, counts.reg.decompose("y", "p", weights=-1).row(0)[1:]))
    with pytest.raises(ValueError, match="'mse' or a deviance"):
        counts.reg.decompose("y", "p", metric="mae")
