"""The same answers as other libraries, on ordinary Float64 data."""

import numpy as np
import polars as pl
import pytest
import scores.continuous
import xarray
from scipy import special, stats
from sklearn import metrics as sk
from support import sample, weighted_or_not
from utilsforecast import losses

import polars_regmetrics as rm

FRAME = sample(301)
Y, P = FRAME["y"].to_numpy(), FRAME["p"].to_numpy()

SCIKIT_LEARN = [
    (rm.mae, sk.mean_absolute_error, {}),
    (rm.mse, sk.mean_squared_error, {}),
    (rm.rmse, sk.root_mean_squared_error, {}),
    (rm.msle, sk.mean_squared_log_error, {}),
    (rm.rmsle, sk.root_mean_squared_log_error, {}),
    (rm.r2, sk.r2_score, {}),
    (rm.median_ae, sk.median_absolute_error, {}),
    (rm.mape, sk.mean_absolute_percentage_error, {}),
    (rm.explained_variance, sk.explained_variance_score, {}),
    (rm.poisson_deviance, sk.mean_poisson_deviance, {}),
    (rm.gamma_deviance, sk.mean_gamma_deviance, {}),
    (rm.d2_absolute_error, sk.d2_absolute_error_score, {}),
    (rm.pinball, sk.mean_pinball_loss, {"quantile": 0.9}),
    (rm.d2_pinball, sk.d2_pinball_score, {"quantile": 0.9}),
    *[(rm.tweedie_deviance, sk.mean_tweedie_deviance, {"power": p}) for p in (-1, 0, 1.5, 3)],
    *[(rm.d2_tweedie, sk.d2_tweedie_score, {"power": p}) for p in (-1, 0, 1, 1.5, 2, 3)],
]


def ours(metric, **options):
    return pytest.approx(FRAME.select(metric("y", "p", **options)).item(), rel=1e-11)


@pytest.mark.parametrize(("metric", "peer", "options"), SCIKIT_LEARN)
@weighted_or_not
def test_scikit_learn(metric, peer, options, weights):
    theirs = {"alpha" if key == "quantile" else key: value for key, value in options.items()}
    sample_weight = FRAME[weights].to_numpy() if weights else None
    assert peer(Y, P, sample_weight=sample_weight, **theirs) == ours(
        metric, weights=weights, **options
    )


def test_numpy_and_scipy():
    assert sk.max_error(Y, P) == ours(rm.max_error)
    assert np.mean(np.abs(P - Y)) == ours(rm.mae)
    assert np.sqrt(np.mean((P - Y) ** 2)) == ours(rm.rmse)
    assert np.sqrt(np.mean((np.log1p(P) - np.log1p(Y)) ** 2)) == ours(rm.rmsle)
    assert 1 - np.mean((P - Y) ** 2) / np.var(Y) == ours(rm.r2)
    assert special.huber(2.0, P - Y).mean() == ours(rm.huber, delta=2.0)
    assert stats.pearsonr(Y, P).statistic == ours(rm.pearson)
    tied = FRAME.select(pl.col("y", "p").round())
    assert tied.select(rm.spearman("y", "p")).item() == pytest.approx(
        stats.spearmanr(tied["y"], tied["p"]).statistic
    )


def test_gini_of_a_binary_target_is_twice_the_auc_less_one():
    frame = FRAME.with_columns(pl.col("y") > 12, pl.col("p").round())
    auc = sk.roc_auc_score(frame["y"], frame["p"], sample_weight=frame["w"])
    assert frame.select(rm.gini("y", "p", weights="w")).item() == pytest.approx(2 * auc - 1)


def test_scores():
    y, p, low, high = (xarray.DataArray(FRAME[c].to_numpy()) for c in ("y", "p", "lo", "hi"))
    peer = scores.continuous
    assert float(peer.kge(p, y)) == ours(rm.kge)
    assert float(peer.nse(p, y)) == ours(rm.r2)
    assert float(peer.additive_bias(p, y)) == ours(rm.bias)
    assert float(peer.pbias(p, y)) / 100 == ours(rm.relative_bias)
    score = FRAME.select(rm.interval_score("y", "lo", "hi", level=0.8)).item()
    assert float(peer.interval_score(low, high, y, 0.8)["total"]) == pytest.approx(score)


def test_utilsforecast():
    frame = FRAME.with_columns(unique_id=0, ds="t")
    train = sample(50, seed=1).with_columns(unique_id=0, ds="t")
    assert 2 * losses.smape(frame, ["p"])["p"].item() == ours(rm.smape)
    assert losses.nd(frame, ["p"])["p"].item() == ours(rm.wape)
    for metric, peer, power in [(rm.mase, losses.mase, 1), (rm.rmsse, losses.rmsse, 2)]:
        scale = train["y"].reg.naive_scale(lag=7, power=power)
        assert peer(frame, ["p"], 7, train)["p"].item() == ours(metric, scale=scale)
    bounds = frame.rename({"lo": "p-lo-80", "hi": "p-hi-80"})
    covered = frame.select(rm.coverage("y", "lo", "hi")).item()
    assert losses.coverage(bounds, ["p"], 80)["p"].item() == pytest.approx(covered)
