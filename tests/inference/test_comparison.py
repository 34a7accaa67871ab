"""Conclusions stay quiet when nothing is there, fire when something is, or say why not."""

import datetime as dt
import math

import conclusions
import numpy as np
import polars as pl
import pytest
from scipy import stats
from simulated import claims, equal_models
from support import assert_tables_match, quietly, sample

import polars_regmetrics as rm

SHIFTED = pl.col("a") + 500


@pytest.mark.parametrize(
    ("kind", "segments", "uneven", "clustered"),
    [
        ("normal", 1, False, False),
        ("t(5)", 1, True, True),
        ("lognormal", 20, True, False),
        ("claims", 20, False, True),
        ("claims", 20, True, False),
    ],
)
@pytest.mark.parametrize("metric", conclusions.METRICS)
def test_equal_models_and_alike_segments_are_rarely_told_apart(
    kind, segments, uneven, clustered, metric
):
    runs = 1000 if segments == 1 else 100
    frame = equal_models(kind, segments, 100, runs=runs, uneven=uneven, clustered=clustered)
    options = {"weights": "w" if uneven else None, "cluster": "cluster" if clustered else None}
    p_values = conclusions.compared(frame, *conclusions.pair(kind, metric), metric, **options)
    false, untested = conclusions.alarms(p_values, runs)
    assert false <= 0.075
    assert untested < (0.9 if kind == "claims" else 0.2)
    assert conclusions.alarms(conclusions.against_whole(frame, metric, **options), runs)[0] <= 0.075


@pytest.mark.parametrize("metric", ["mae", "rmse", "r2"])
def test_half_as_much_error_again_in_one_segment_is_found(metric):
    frame = equal_models("normal", 20, 200, runs=100)
    frame = frame.with_columns(
        a=pl.col("y") + (pl.col("a") - pl.col("y")) * pl.when(segment=0).then(1.5).otherwise(1)
    )
    for p_values in (
        conclusions.compared(frame, "a", "b", metric),
        conclusions.against_whole(frame, metric),
    ):
        assert (p_values[::20] * 20 < 0.05).mean() >= 0.95


def test_claims_give_no_verdict_and_one_warning():
    frame = pl.DataFrame(
        {"y": claims(np.random.default_rng(0), 20_000), "g": np.arange(20_000) // 100}
    )
    with pytest.warns(rm.RegmetricsWarning) as caught:
        table = frame.reg.compare("y", 0.5, baseline=1.5, by="g")
    assert set(table["verdict"]) == {"cannot tell"}
    (warning,) = caught
    assert f"{table['p_value'].null_count()} of 200 comparisons could not be judged" in str(
        warning.message
    )
    assert warning.filename == __file__


@pytest.mark.parametrize("days", [3, 5, 7])
@pytest.mark.parametrize("metric", ["mae", "rmse", "r2", "bias", "median_ae"])
def test_a_gross_regression_is_found_on_a_few_clusters(days, metric):
    frame = equal_models("normal", 1, 700).with_columns(a=SHIFTED, day=pl.int_range(700) % days)
    table = frame.reg.compare("y", "a", baseline="b", cluster="day", metric=metric, resamples=200)
    assert table["verdict"].item() == "baseline is better"


def test_a_gross_regression_is_found_in_one_segment_of_many():
    frame = equal_models("normal", 90, 100).with_columns(
        a=pl.when(segment=7).then(SHIFTED).otherwise("a")
    )
    table = quietly(
        frame.reg.compare, "y", "a", baseline="b", by="segment", cluster=pl.int_range(9000) % 10
    )
    assert table.filter(pl.col("verdict") != "cannot tell")["segment", "verdict"].rows() == [
        (7, "baseline is better")
    ]


def test_too_few_rows_for_so_many_models_is_said():
    rng = np.random.default_rng(0)
    base = rng.normal(size=11)
    frame = pl.DataFrame({"y": rng.normal(size=11)}).select(
        "y",
        base=pl.col("y") + base,
        bad=pl.col("y") + 14 * base,
        **{f"m{i}": pl.col("y") + rng.normal(size=11) for i in range(90)},
    )
    with pytest.warns(rm.RegmetricsWarning, match="too few for a verdict among"):
        frame.reg.compare("y", pl.exclude("y"), baseline="base")


@pytest.mark.parametrize("metric", ["mae", "rmse", "r2", "bias"])
@pytest.mark.parametrize("infinity", [math.inf, -math.inf])
def test_an_infinite_prediction_loses(metric, infinity):
    frame = sample().with_columns(sample()["p"].scatter(3, infinity))
    assert (
        frame.reg.compare("y", "p", baseline="base", metric=metric)["verdict"].item()
        == "baseline is better"
    )
    assert (
        frame.reg.compare("y", "base", baseline="p", metric=metric)["verdict"].item()
        == "model is better"
    )


def test_r2_is_tested_as_the_squared_errors_are():
    frame = equal_models("normal", 2000, 30)
    r2, mse = (
        quietly(frame.reg.compare, "y", "a", baseline="b", by="segment", metric=m)
        for m in ("r2", "mse")
    )
    assert_tables_match(r2.select("p_value"), mse.select("p_value"), rel=1e-6)
    assert 0.03 < (r2["p_value"] < 0.05).mean() < 0.07


def test_clusters_on_several_columns_and_in_blocks(monkeypatch):
    frame = equal_models("normal", 1, 20_000, clustered=True)

    def bounds(cluster):
        return frame.reg.evaluate("y", "a", metrics="bias", confidence=0.95, cluster=cluster).row(
            0
        )[-2:]

    lower, upper = exact = bounds("cluster")
    assert bounds([pl.col("cluster") // 7, pl.col("cluster") % 7]) == pytest.approx(exact)
    monkeypatch.setattr("polars_regmetrics._inference.pulls.MAX_CLUSTERS", 1000)
    assert bounds("cluster") != exact
    assert bounds("cluster") == pytest.approx(exact, abs=0.05 * (upper - lower))


def test_the_standard_error_of_uneven_clusters_is_the_jackknifes():
    frame = sample(400).with_columns(c=pl.col("t").sqrt().cast(int), p=pl.col("p") + 50)
    error = (frame["p"] - frame["base"]).to_numpy()
    left_out = [
        np.average(error[frame["c"] != c], weights=frame.filter(pl.col("c") != c)["w"])
        for c in range(20)
    ]
    shares = frame.group_by("c").agg(pl.sum("w"))["w"] / frame["w"].sum()
    reach = stats.t.ppf(0.975, 1 / (shares**2).sum() - 1) * math.sqrt(19 * np.var(left_out))
    row = frame.reg.compare("y", "p", baseline="base", weights="w", cluster="c", metric="bias").row(
        0, named=True
    )
    assert row["upper"] - row["difference"] == pytest.approx(reach)


def test_folds_get_the_corrected_t_test():
    frame = conclusions.cross_validated(np.random.default_rng(3))
    scores = frame.group_by("repeat", "fold").agg(
        ((pl.col("a", "b") - pl.col("y")) ** 2).mean().sqrt()
    )
    gaps = (scores["a"] - scores["b"]).to_numpy()
    t = gaps.mean() / math.sqrt((1 / 25 + 1 / 4) * gaps.var(ddof=1))
    row = frame.reg.compare("y", "a", baseline="b", folds=["repeat", "fold"]).row(0, named=True)
    assert (row["difference"], row["p_value"]) == pytest.approx(
        (gaps.mean(), 2 * stats.t.sf(abs(t), 24))
    )


def test_folds_name_few_false_winners():
    rng = np.random.default_rng(0)
    frame = pl.concat(conclusions.cross_validated(rng).with_columns(run=run) for run in range(200))
    table = frame.reg.compare("y", "a", baseline="b", by="run", folds=["repeat", "fold"])
    assert (table["p_value"] < 0.05).mean() <= 0.075


def test_the_r2_of_the_mean_has_no_bounds_that_miss_0():
    with pytest.warns(rm.RegmetricsWarning, match="does not vary"):
        table = sample(500).reg.evaluate("y", pl.col("y").mean(), metrics="r2", confidence=0.95)
    assert table["r2_lower", "r2_upper"].row(0) == (None, None)


def test_a_claim_frequency_has_no_negative_bound():
    rng = np.random.default_rng(0)
    rate = rng.uniform(0.01, 0.1, 600)
    table = quietly(pl.DataFrame({"y": rng.poisson(rate), "p": rate}).reg.calibration, "y", "p")
    assert table["lower"].min() >= 0
    assert (table["upper"] > table["mean_actual"]).all()


@pytest.mark.parametrize("n", [3000, 120_000])
def test_row_order_changes_no_conclusion(n):
    frame = equal_models("t(5)", 3, n // 3).with_columns(a=pl.col("a") + (pl.col("x") > 0.7))

    def tables(rows):
        yield rows.reg.evaluate("y", "a", by="segment", confidence=0.9, cluster="cluster")
        yield rows.reg.compare("y", "a", baseline="b", metric="median_ae", resamples=40)
        yield rows.reg.worst_segments("y", "a", features=["x", "z"])
        yield rows.reg.calibration("y", "a")
        yield rows.reg.rank("y", ["a", "b"])

    for pair in zip(
        tables(frame), tables(frame.sample(fraction=1, shuffle=True, seed=1)), strict=True
    ):
        assert_tables_match(*pair, rel=1e-6)


def test_diebold_mariano_says_which_series_it_could_not_test():
    frame = equal_models("normal", 100, 28).with_columns(t=pl.int_range(2800) % 28)
    with pytest.warns(rm.RegmetricsWarning) as caught:
        table = frame.reg.diebold_mariano(
            "y", "a", baseline="b", order_by="t", horizon=14, by="segment"
        )
    assert f"{table['p_value'].null_count()} of 100 tests" in str(caught[0].message)


def test_diebold_mariano_by_cluster_is_a_t_test_of_the_clusters():
    frame = equal_models("normal", 1, 500, clustered=True).with_columns(a=pl.col("a") + 0.5)
    means = frame.group_by("cluster").agg(((pl.col("a", "b") - pl.col("y")) ** 2).mean())
    table = frame.reg.diebold_mariano("y", "a", baseline="b", order_by="cluster", cluster="cluster")
    assert table["statistic"].item() == pytest.approx(
        stats.ttest_rel(means["a"], means["b"]).statistic
    )


def findings(frame, **options):
    table = quietly(frame.reg.worst_segments, "y", options.pop("predicted", "a"), **options)
    return table.filter(pl.col("p_adjusted") < 0.05)


def customers(seed):
    rng, who = np.random.default_rng(seed), np.arange(4000) // 20
    columns = {name: rng.normal(size=200)[who] for name in ("u", "v", "shared")}
    return pl.DataFrame({"who": who, "y": rng.normal(size=4000), **columns}).with_columns(
        a="shared"
    )


def test_a_search_finds_noise_among_customers_unless_they_are_clusters():
    def runs(**options):
        return sum(
            findings(customers(seed), features=["u", "v"], metric="bias", **options).height > 0
            for seed in range(20)
        )

    assert runs() >= 18
    assert runs(cluster="who") <= 1


def test_a_search_with_clusters_still_finds_a_real_spot():
    frame = customers(0).with_columns(a=pl.col("a") + 3 * (pl.col("u") > 0.5))
    assert findings(frame, features=["u", "v"], cluster="who")["segment"][0].startswith("u ≥ 0.")


def test_a_search_against_a_baseline_finds_the_regression_and_not_the_hard_rows():
    hard, regressed = 1 + 4 * (pl.col("z") > 0.5), 1 + (pl.col("x") > 0.8)
    frame = equal_models("normal", 1, 8000).with_columns(
        a=pl.col("y") + (pl.col("a") - pl.col("y")) * hard * regressed,
        b=pl.col("y") + (pl.col("b") - pl.col("y")) * hard,
    )
    assert findings(frame, features=["x", "z"], depth=1)["segment"][0].startswith("z ≥")
    (row,) = findings(frame, features="x", baseline="b").to_dicts()
    inside = frame.filter(rm.segment_filter(row["filter"]))
    assert inside["x"].min() == pytest.approx(0.8, abs=0.02)
    assert (row["value"], row["baseline_value"]) == pytest.approx(
        [(inside[m] - inside["y"]).abs().mean() for m in "ab"]
    )
    assert findings(frame, predicted="b", features="x", baseline="a").is_empty()


def test_a_search_allows_for_every_model_and_segment():
    frame = equal_models("normal", 1, 2000).with_columns(
        a=pl.col("a") + 0.7 * (pl.col("x") > 0.5), again=pl.lit(0)
    )
    alone = findings(frame, features="x")["p_adjusted"][0]
    twice = pl.concat([frame, frame.with_columns(again=pl.lit(1))])
    several = findings(
        twice, predicted=["a", "b", pl.col("a").alias("c")], features="x", by="again"
    )
    assert several["p_adjusted"][0] / alone == pytest.approx(6)


def fees():
    rng = np.random.default_rng(0)
    fee = np.concatenate([np.zeros(9000), np.full(500, 9.99), rng.uniform(10, 80, 500)])
    return pl.DataFrame(
        {"fee": fee, "y": 1.0, "a": 1 + rng.normal(size=10_000) * np.where(fee == 9.99, 6, 1)}
    )


def test_a_common_value_gets_a_bin_to_itself():
    found = findings(fees(), features="fee")
    assert fees().filter(rm.segment_filter(found["filter"][0]))["fee"].to_list() == [9.99] * 500
    sizes = fees().reg.calibration("a", "y", feature="fee")["n"].to_list()
    assert sizes[:2] == [9000, 500]
    assert len(sizes) >= 6


def test_the_last_datetime_gets_a_bin():
    ends = [dt.datetime(2024, 1, 1), dt.datetime.max] * 100
    frame = pl.DataFrame({"end": ends, "y": 0, "a": [1, 8, 2, 9] * 50})
    assert findings(frame, features="end")["segment"][0].startswith("end = 9999-12-31")


def test_a_computed_feature_is_labelled_by_its_formula():
    ratio = pl.col("p") / pl.col("base")
    for feature, name in ((ratio, "p / base"), (ratio.alias("ratio"), "ratio")):
        assert (
            sample(400)
            .reg.calibration("y", "p", feature=feature, bins=2)["bin"][0]
            .startswith(f"{name} < ")
        )


def test_nested_ranges_of_one_cause_are_listed_once():
    rng, n = np.random.default_rng(0), 60_000
    frame = pl.DataFrame(
        {
            "carrier": rng.choice(list("abcdef"), n),
            "distance": rng.random(n),
            "y": rng.normal(size=n),
        }
    )
    lean = pl.col("carrier").replace_strict({"a": 1.0, "b": 0.9, "c": 0.8}, default=0.0)
    found = findings(
        frame.with_columns(a=lean * (1 + pl.col("distance") / 2)),
        features=["carrier", "distance"],
        metric="bias",
    )
    assert [found["segment"].str.contains(f"carrier = {name}").sum() for name in "abc"] == [1, 1, 1]


def test_other_segments_wild_errors_do_not_hide_a_gross_regression():
    rng, g = np.random.default_rng(0), np.arange(2000) // 200
    old, new = np.where(g == 0, 1, 100) * rng.standard_t(3, (2, 2000)) * [[1], [0.5]]
    frame = pl.DataFrame({"g": g, "y": 500.0, "old": 500 + old, "new": 500 + new + 20 * (g == 0)})
    assert (
        quietly(frame.reg.compare, "y", "new", baseline="old", by="g")["verdict"][0]
        == "baseline is better"
    )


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


def test_medians_of_counts_are_rarely_told_apart():
    a, b = np.random.default_rng(0).poisson(0.69, (2, 400 * 30))
    frame = pl.DataFrame({"g": np.arange(len(a)) // 30, "y": 1, "a": 1 + a, "b": 1 + b})
    table = quietly(
        frame.reg.compare, "y", "a", baseline="b", by="g", metric="median_ae", resamples=200
    )
    assert (table["p_value"] < 0.05).sum() <= 0.075 * 400


def test_diebold_mariano_claims_nothing_from_rounding():
    frame = sample(1000).with_columns(base=pl.col("p") * (1 + 2e-16))
    assert (
        quietly(frame.reg.diebold_mariano, "y", "p", baseline="base", order_by="t")[
            "p_value"
        ].item()
        is None
    )


@pytest.mark.parametrize("per", [None, "unit"])
def test_rows_without_an_event_rank_no_model(per):
    frame = pl.DataFrame({"unit": np.arange(100) // 5, "y": 0, "a": 0.0, "b": 0.03})
    with pytest.warns(rm.RegmetricsWarning, match="every actual is 0"):
        assert frame.reg.rank("y", ["a", "b"], per=per)["in_best_set"].all()
    assert not frame.reg.check("y", "a", baseline="b", per=per)
