"""Intervals of single scores."""

import math
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy import stats
from simulated import equal_models
from support import (
    ROOT,
    assert_tables_match,
    every_metric,
    quietly,
    sample,
    trials,
    weighted_or_not,
)

import polars_regmetrics as rm


def test_the_r2_of_the_mean_has_no_bounds_that_miss_0():
    with pytest.warns(rm.RegmetricsWarning, match="no sampling variance"):
        table = sample(500).reg.evaluate("y", pl.col("y").mean(), metrics="r2", confidence=0.95)
    assert table["r2_lower", "r2_upper"].row(0) == (None, None)


def test_a_formula_that_cancels_gets_the_interval_of_its_twin():
    frame = equal_models("normal", 1, 2000).with_columns(pl.col("y", "a") + 1000)
    metrics = ["r2", rm.d2_tweedie.with_options(power=1)]
    row = frame.reg.evaluate("y", "a", metrics=metrics, confidence=0.95).row(0)
    assert row[5:] == pytest.approx(row[2:5], abs=1e-3)


def test_a_miss_of_no_weight_does_not_make_a_share_certain():
    frame = pl.DataFrame({"y": [1] * 29 + [9], "w": [1.0] * 29 + [1e-6]})
    table = frame.reg.evaluate(
        "y", 1, weights="w", metrics=rm.within.with_options(tolerance=1), confidence=0.95
    )
    assert table["within_lower"].item() == pytest.approx(
        stats.binomtest(29, 29).proportion_ci().low, abs=1e-3
    )


def test_a_tail_quantile_beyond_the_sample_has_no_interval():
    metric = rm.error_quantile.with_options(quantile=0.99)
    with pytest.warns(rm.RegmetricsWarning, match="too few"):
        assert (
            sample(100).reg.evaluate("y", "p", metrics=metric, confidence=0.95).row(0)[-1] is None
        )


TRUTH = {
    "mae": math.sqrt(2 / math.pi),
    "rmse": 1.0,
    "r2": 0.75,
    "bias": 0.0,
    "pearson": math.sqrt(0.8),
    "median_ae": stats.norm.ppf(0.75),
}


def assert_covered(table, metrics):
    """Within three standard errors of 95%, for the number of trials."""
    slack = 3 * math.sqrt(0.95 * 0.05 / table.height)
    for name in metrics:
        inside = pl.lit(TRUTH[name]).is_between(f"{name}_lower", f"{name}_upper").fill_null(False)
        assert table.select(inside.mean()).item() == pytest.approx(0.95, abs=slack), name


@pytest.mark.slow
@weighted_or_not
@pytest.mark.parametrize(
    "order", [["trial"], ["trial", pl.col("p") - pl.col("y")]], ids=["", "sorted"]
)
def test_coverage(weights, order):
    metrics = ["mae", "rmse", "r2", "bias", "pearson"]
    frame = trials(1000, 600).sort(order)
    options = {"by": "trial", "weights": weights, "confidence": 0.95, "resamples": 400}
    assert_covered(frame.reg.evaluate("y", "p", metrics=metrics, **options), metrics)


@pytest.mark.parametrize("metric", ["rmse", "bias", "median_ae"])
def test_coverage_of_clusters(metric):
    frame = trials(400, 200, clusters=40)
    options = {"by": "trial", "metrics": metric, "confidence": 0.95, "resamples": 300}
    assert_covered(frame.reg.evaluate("y", "p", cluster="cluster", **options), [metric])


@pytest.mark.parametrize("clusters", [None, 40, 5000])
def test_the_interval_of_a_mean_is_the_textbook_one(clusters):
    frame = trials(1, 20_000, clusters=clusters)
    means = frame.group_by("cluster").agg(rm.bias("y", "p"))["bias"]
    expected = stats.ttest_1samp(means, 0).confidence_interval(0.9)
    cluster = clusters and pl.col("cluster").cast(pl.String).cast(pl.Categorical)
    table = frame.reg.evaluate("y", "p", confidence=0.9, cluster=cluster, resamples=3000)
    width = expected.high - expected.low
    assert table["bias_lower", "bias_upper"].row(0) == pytest.approx(expected, abs=0.06 * width)


@pytest.mark.slow
@every_metric
@weighted_or_not
def test_every_metric_agrees_with_a_plain_bootstrap(variant, weights):
    frame = sample(1500).with_columns(pl.col("y", "p", "base", "lo", "hi") + 10)
    frame = frame.with_columns(pl.col("hi") + pl.col("q"))  # or the intervals' width is a constant
    options = {"weights": weights, "metrics": variant.metric, "confidence": 0.9, "resamples": 200}
    value, lower, upper = frame.lazy().reg.evaluate("y", "p", **options).collect().row(0)[2:]
    assert value == pytest.approx(frame.select(variant.expr(weights)).item(), rel=1e-11)
    if variant.name == "max_error" or variant.options.get("normalize") == "range":
        assert lower is upper is None
        return
    picks = np.random.default_rng(1).integers(1500, size=200 * 1500)
    plain = frame[picks].group_by(pl.int_range(pl.len()) // 1500).agg(variant.expr(weights))
    assert lower < value < upper
    assert upper - lower == pytest.approx(2 * 1.645 * plain[variant.name].std(), rel=0.25)


def test_totals_models_and_own_metrics():
    @rm.loss
    def miss(actual, predicted):
        return (actual - predicted).abs()

    frame = sample(900)
    options = {"by": ["g", "h"], "totals": True, "metrics": ["mae", "median_ae", miss]}
    table = frame.reg.evaluate("y", ["p", "base"], confidence=0.95, resamples=200, **options)
    exact = frame.reg.evaluate("y", ["p", "base"], **options)
    assert_tables_match(table.select(exact.columns), exact)
    for name in ("mae", "median_ae"):
        assert table[name].is_between(table[f"{name}_lower"], table[f"{name}_upper"]).all()
    assert table["miss_upper"].to_list() == pytest.approx(table["mae_upper"].to_list())
    widths = table.group_by("level").agg((pl.col("mae_upper") - pl.col("mae_lower")).mean())
    assert widths.sort("level")["mae_upper"].is_sorted()


@pytest.mark.parametrize("metric", ["mae", "median_ae"])
def test_unsound_intervals_are_null(metric):
    def bounds(frame, **options):
        table = frame.lazy().reg.evaluate("y", "p", metrics=metric, confidence=0.95, **options)
        return table.collect().row(0)[-2:]

    assert None not in bounds(sample(12))
    assert bounds(sample(9)) == (None, None)
    assert None not in bounds(sample(500), cluster="g")
    assert bounds(sample(500), cluster="h") == (None, None)
    assert bounds(sample(500).with_columns(p="y")) == (None, None)
    assert bounds(sample(500).with_columns(p=math.nan)) == (None, None)


@pytest.mark.parametrize("misses", [0, 1, 2, 3, 4, 10, 100, 200])
def test_a_share_gets_about_the_exact_binomial_bounds(misses):
    frame = pl.DataFrame({"y": [1] * (200 - misses) + [9] * misses})
    table = frame.reg.evaluate("y", 1, metrics=rm.within.with_options(tolerance=1), confidence=0.95)
    exact = stats.binomtest(200 - misses, 200).proportion_ci()
    assert table["within_lower", "within_upper"].row(0) == pytest.approx(exact, abs=1e-6)


@pytest.mark.slow
def test_threads_and_chunks_change_nothing_and_the_seed_only_a_median(tmp_path):
    code = """
import sys, polars as pl, support
frame = support.sample(30_000)
frame = pl.concat(frame.iter_slices(int(sys.argv[1])), rechunk=False).lazy()
seed = int(sys.argv[2])
options = dict(by="h", metrics=["r2", "median_ae"], confidence=0.9, resamples=50, seed=seed)
clusters = (None, (pl.col("t") // 7).cast(pl.String).cast(pl.Categorical))
tables = [frame.reg.evaluate("y", "p", cluster=cluster, **options) for cluster in clusters]
pl.concat(tables).collect().write_parquet(sys.argv[3])
"""

    def run(threads, chunk, seed):
        command = [sys.executable, "-c", code, str(chunk), str(seed), tmp_path / "table"]
        env = os.environ | {"POLARS_MAX_THREADS": str(threads)}
        subprocess.run(command, env=env, cwd=ROOT / "tests", check=True, timeout=120)
        return pl.read_parquet(tmp_path / "table")

    first = run(1, 30_000, 0)
    assert_tables_match(run(5, 777, 0), first)
    reseeded = run(1, 30_000, 1)
    assert (reseeded["median_ae_lower"] != first["median_ae_lower"]).any()
    assert_tables_match(reseeded.select("^r2.*$"), first.select("^r2.*$"))


@pytest.mark.parametrize(
    "options", [{"confidence": 95}, {"resamples": 10}, {"resamples": 10**9}, {"seed": -1}]
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}` must be"):
        sample().lazy().reg.evaluate("y", "p", **{"confidence": 0.95} | options)


def test_a_score_that_a_few_rows_make_is_pointed_out():
    frame = pl.DataFrame({"y": 0, "p": [1, 2] * 50 + [40]})
    with pytest.warns(rm.RegmetricsWarning, match="make most of the rmse in 1 result") as caught:
        frame.reg.evaluate("y", "p", confidence=0.95, metrics=["mae", "rmse"])
    assert "mae" not in str(caught[0].message)  # the row is 21% of the errors, 86% of the squares


@pytest.mark.parametrize("metric", ["mae", "r2", rm.mape.with_options(zeros="drop")])
def test_rows_without_weights_get_the_intervals_of_rows_with_equal_ones(metric):
    """Their sums are taken by a shorter way."""
    frame = sample(300).with_columns(
        pl.when(pl.col("t") % 7 > 0).then("p"),
        y=pl.col("y") * (pl.col("t") % 11 > 0),
        g=pl.col("t").clip(upper_bound=280) // 70 + (pl.col("t") == 299),
        w=3,
    )
    options = {"metrics": metric, "by": "g", "confidence": 0.9}
    plain, weighted = (
        quietly(frame.reg.evaluate, "y", ["p", "base"], weights=w, **options) for w in (None, "w")
    )
    assert plain[:, -1].count() == 10
    assert_tables_match(plain, weighted, 1e-9)


@pytest.mark.parametrize("options", [{"cluster": "t"}, {"by": "y"}])
def test_weights_too_small_to_invert_give_the_intervals_of_any_others(options):
    frame = pl.DataFrame({"y": 0, "p": range(12), "t": range(12), "w": [2.0**-1036] * 12})
    options = {"metrics": "mae", "confidence": 0.9, **options}
    tiny, plain = (frame.reg.evaluate("y", "p", weights=w, **options) for w in ("w", None))
    assert_tables_match(tiny, plain)
