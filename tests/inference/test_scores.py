"""Intervals, `compare` and `diebold_mariano`."""

import math
import os
import subprocess
import sys

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from scipy import stats
from support import (
    ROOT,
    assert_tables_match,
    every_metric,
    published,
    quietly,
    sample,
    weighted_or_not,
)

import polars_regmetrics as rm


def trials(count, rows, seed=0, clusters=None):
    """Independent samples, one per `trial`. The errors of `p` and `rival` are standard normal."""
    rng, n = np.random.default_rng(seed), count * rows
    cluster = np.arange(n) // (rows // (clusters or rows))
    y = rng.normal(0, 2, n)
    p, rival = (y + (rng.normal(size=n)[cluster] + rng.normal(size=n)) / 2**0.5 for _ in range(2))
    columns = {"y": y, "p": p, "rival": rival, "cluster": cluster, "w": rng.uniform(0.2, 3, n)}
    return pl.DataFrame({"trial": np.arange(n) // rows, **columns})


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


@pytest.mark.parametrize("clusters", [None, 40])
def test_equally_good_models_are_told_apart_one_time_in_twenty(clusters):
    frame = trials(1500, 200, clusters=clusters)
    table = frame.reg.compare("y", "p", baseline="rival", by="trial", cluster="cluster")
    assert 0.03 <= (table["p_value"] < 0.05).mean() <= 0.07
    assert ((table["p_value"] < 0.05) == (table["lower"] * table["upper"] > 0)).all()
    assert set(table["verdict"]) == {"cannot tell"}


def test_compare_agrees_with_a_paired_t_test_and_holm():
    frame = trials(3, 4000).with_columns(
        p=pl.col("y") + (pl.col("p") - pl.col("y")) * (0.9 + 0.09 * pl.col("trial")),
        rival=pl.when(pl.col("w") > 0.5).then("rival"),
    )
    with pytest.warns(
        rm.RegmetricsWarning, match=f"{frame['rival'].null_count():,} of 12,000 rows"
    ):
        table = frame.reg.compare("y", "p", baseline="rival", by="trial", metric="mae")
    for row, part in zip(
        table.iter_rows(named=True), frame.drop_nulls().partition_by("trial"), strict=True
    ):
        own, other = ((part[name] - part["y"]).abs() for name in ("p", "rival"))
        test = stats.ttest_rel(own, other)
        assert (row["n"], row["value"]) == pytest.approx((len(part), own.mean()))
        assert row["baseline_value"] == pytest.approx(other.mean())
        assert row["difference"] == pytest.approx(own.mean() - other.mean())
        assert (row["lower"], row["upper"]) == pytest.approx(test.confidence_interval(), abs=0.0002)
    assert table["verdict"].to_list() == ["model is better", "cannot tell", "baseline is better"]
    a, b, c = table["p_value"].sort()
    holm = [3 * a, max(3 * a, 2 * b), max(3 * a, 2 * b, c)]
    assert table["p_adjusted"].sort().to_list() == pytest.approx(holm)


@pytest.mark.parametrize(
    ("metric", "shifts", "verdict"),
    [
        ("r2", (0, 1), "model is better"),
        ("median_ae", (1, 0), "baseline is better"),
        ("bias", (0.5, -1), "model is better"),
        ("bias", (-1, -0.5), "baseline is better"),
        ("bias", (1, -1), "they differ"),
        ("max_error", (0, 9), "cannot tell"),
        (rm.skill.with_options(baseline="w"), (0, 1), "model is better"),
    ],
)
def test_the_verdict_follows_the_direction_of_the_metric(metric, shifts, verdict):
    frame = trials(1, 1000).with_columns(pl.col("p") + shifts[0], pl.col("rival") + shifts[1])
    table = quietly(frame.reg.compare, "y", "p", baseline="rival", metric=metric)
    assert table["verdict"].item() == verdict


def test_compare_claims_nothing_from_rounding_or_a_short_run_of_luck():
    frame = trials(15, 500).with_columns(rival=2.1 * pl.col("p") + 1)
    table = frame.reg.compare("y", "p", baseline="rival", by="trial", metric="pearson")
    assert set(table["p_value"]) == {1}
    with pytest.warns(rm.RegmetricsWarning, match="every actual is 0"):
        no_events = pl.DataFrame({"y": [0] * 12}).reg.compare("y", 0.2, baseline=0)
    assert no_events["p_value", "verdict"].row(0) == (None, "cannot tell")


def test_compare_with_nothing_to_tell():
    frame = sample().with_columns(p_same="p", p_none=None, p_nan=math.nan)
    with pytest.warns(RuntimeWarning) as caught:
        table = frame.lazy().reg.compare("y", cs.starts_with("p"), baseline="p")
    of_nan, of_missing = (str(warning.message) for warning in caught)
    assert "fill_nan" in of_nan
    assert "60 of 60 rows with an actual are left out of the comparison for 'p_none'" in of_missing
    assert table["model", "n", "p_value", "p_adjusted"].rows() == [
        ("p_same", 60, 1.0, 1.0),
        ("p_none", 0, None, None),
        ("p_nan", 60, None, None),
    ]
    assert set(table["verdict"]) == {"cannot tell"}
    assert frame.clear().reg.compare("y", "p", baseline="base", by="g").is_empty()


def test_diebold_mariano_reproduces_published_results():
    frame = published("diebold_mariano", "wwwusage_fitted.csv").sample(
        fraction=1, shuffle=True, seed=0
    )
    figures = published("diebold_mariano", "expected.csv").filter(varestimator="acf")
    assert figures.height
    for name, horizon, power, _, statistic, p_value in figures.rows():
        metric = {1: "mae", 2: "mse"}[power]
        table = frame.reg.diebold_mariano(
            "y", "ets", baseline="arima", order_by="t", horizon=horizon, by="sample", metric=metric
        )
        result = table.filter(sample=name)["statistic", "p_value"].row(0)
        assert result == pytest.approx((statistic, p_value), rel=1e-6)


@pytest.mark.filterwarnings("ignore:.*(left out of the comparison|could not be judged)")
def test_diebold_mariano_one_step_ahead_is_a_paired_t_test():
    frame = sample().with_columns(pl.when(pl.col("t") % 7 > 0).then("base"))

    def test(rows, **options):
        return rows.reg.diebold_mariano("y", "p", baseline="base", order_by="t", **options).row(0)

    both = frame.drop_nulls()
    expected = stats.ttest_rel(*((both[name] - both["y"]) ** 2 for name in ("p", "base")))
    for options in ({}, {"metric": "rmse"}, {"weights": 3}):
        assert test(frame, **options) == pytest.approx((len(both), *expected))
    assert test(pl.concat([frame, frame]))[1:] == pytest.approx(tuple(expected))
    weighted = both.with_columns(w=1 + pl.col("g"))
    repeated = weighted[[i for i, times in enumerate(weighted["w"]) for _ in range(times)]]
    assert test(weighted, weights="w", horizon=3)[1:] == pytest.approx(
        test(repeated, horizon=3)[1:]
    )
    assert test(frame, metric=rm.within.with_options(tolerance=2))[1] < 0
    assert test(frame.with_columns(base="p")) == (60, None, None)
    assert test(frame, horizon=60)[1:] == (None, None)
    with pytest.warns(RuntimeWarning, match="audit"):
        assert math.isnan(test(frame.with_columns(p=math.nan))[1])
    with pytest.raises(ValueError, match="r2 is not an average"):
        test(frame, metric="r2")
    with pytest.raises(TypeError, match="`order_by` is text"):
        test(frame.cast({"t": pl.String}))
    with pytest.raises(ValueError, match="`order_by` has nulls"):
        test(frame.with_columns(pl.col("t").shift()))


@weighted_or_not
@pytest.mark.filterwarnings("ignore:.*(left out of the comparison|could not be judged)")
def test_a_zero_scale_leaves_diebold_mariano_null_unless_the_data_is_bad(weights):
    frame = pl.DataFrame(
        {"t": range(6), "y": 0.0, "p": [1.0, 0, 1, 0, 1, 1], "base": [2, 3, 1] * 2, "w": [1, 2] * 3}
    ).with_columns(scale=pl.col("t").sign())
    mase = rm.mase.with_options(scale="scale")

    def test(rows, metric=mase):
        options = {"baseline": "base", "order_by": "t", "weights": weights, "metric": metric}
        return rows.reg.diebold_mariano("y", "p", **options).row(0)

    assert test(frame) == (6, None, None)
    left_out = frame.with_columns(pl.when(pl.col("t") > 0).then("base"))
    assert test(left_out) == pytest.approx(test(frame[1:], "mae"))
    if weights is None:  # the other rows have y = 0 and a scale of 1, so each loss is its forecast
        expected = stats.ttest_rel(frame["p"][1:], frame["base"][1:])
        assert test(left_out) == pytest.approx((5, *expected))
    for t in (0, 1):
        bad = frame.with_columns(p=pl.when(t=t).then(math.nan).otherwise("p"))
        with pytest.warns(RuntimeWarning, match="audit"):
            assert math.isnan(test(bad)[1])
