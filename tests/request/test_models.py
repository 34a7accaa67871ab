"""Which columns are whose: patterns, selectors, long logs, and what a metric declares."""

import math
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from scipy import stats
from support import (
    POLARS_1,
    assert_failed_rules,
    assert_tables_match,
    falls_back,
    houses,
    quietly,
    sample,
)

import polars_regmetrics as rm

BOUNDS = pl.DataFrame({"y": [5], "b": 1, "b_lo": 0, "b_hi": 2, "a": 5, "a_lo": 4, "a_hi": 6})
PATTERN = {"lower": "{model}_lo", "upper": "{model}_hi"}
SELECTORS = {"lower": cs.ends_with("_lo"), "upper": cs.ends_with("_hi")}
LISTS = {"lower": ["a_lo", "b_lo"], "upper": ["a_hi", "b_hi"]}


@pytest.mark.parametrize(
    "options", [PATTERN, SELECTORS, LISTS, {"lower": "^.*_lo$", "upper": "^.*_hi$"}]
)
def test_each_model_gets_its_own_bounds(options):
    table = BOUNDS.reg.evaluate("y", ["a", "b"], metrics=rm.coverage.with_options(**options))
    assert table["model", "coverage"].rows() == [("a", 1), ("b", 0)]


@pytest.mark.parametrize(("a", "b"), [("lgb", "lgb_v2"), ("m1", "m10"), ("l", "o"), ("h", "i")])
def test_a_selector_pairs_by_the_longest_whole_name(a, b):
    frame = BOUNDS.rename(lambda name: {"a": a, "b": b}.get(name[0], name[0]) + name[1:])
    table = frame.reg.evaluate("y", [a, b], metrics=rm.coverage.with_options(**SELECTORS))
    assert table["coverage"].to_list() == [1, 0]


@pytest.mark.parametrize("change", [{"a_lo": "other_lo"}, {"a_lo": "gone"}, {"a_lo": "b_again_lo"}])
def test_a_selector_that_would_give_a_model_anothers_column_is_refused(change):
    with pytest.raises(ValueError, match=r"not one column for each.*\{model\}"):
        BOUNDS.rename(change).reg.evaluate(
            "y", ["a", "b"], metrics=rm.coverage.with_options(**SELECTORS)
        )


def test_a_model_with_only_bounds_needs_no_column():
    table = BOUNDS.drop("a", "b").reg.evaluate(
        "y", ["a", "b"], metrics=rm.coverage.with_options(**PATTERN)
    )
    assert table.rows() == [("a", 1, 0, 1.0), ("b", 1, 0, 0.0)]


def with_intervals(n=2000):
    """`a` has honest intervals, and `b` narrow ones."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"y": rng.normal(size=n), "t": range(n), "x": np.arange(n) % 2})
    return frame.with_columns(
        a=0.0, a_lo=-1.3, a_hi=1.3, a_sd=1.0, b=0.0, b_lo=-0.2, b_hi=0.2, b_sd=0.3
    )


INTERVAL = rm.interval_score.with_options(**PATTERN, level=0.8)
QUANTILES = rm.weighted_interval_score.with_options(
    quantiles={0.1: "{model}_lo", 0.9: "{model}_hi"}
)


@pytest.mark.parametrize(
    "metric", [INTERVAL, QUANTILES, rm.log_score_normal.with_options(sd="{model}_sd")]
)
def test_the_baseline_is_scored_on_its_own_columns(metric):
    frame = with_intervals()
    scores = frame.reg.evaluate("y", ["a", "b"], metrics=metric)[metric.name].to_list()
    table = frame.reg.compare("y", "a", baseline="b", metric=metric)
    assert table["value", "baseline_value"].row(0) == pytest.approx(scores)
    assert table["verdict"].item() == "model is better"
    assert frame.reg.rank("y", ["b", "a"], metric=metric)["model", "in_best_set"].rows() == [
        ("a", True),
        ("b", False),
    ]
    assert frame.reg.check("y", "a", baseline="b", metric=metric).passed
    check = frame.reg.check("y", "b", baseline="a", metric=metric)
    assert_failed_rules(check, {"baseline": "beyond the threshold"})


def test_bounds_in_diebold_mariano():
    frame, y = with_intervals(), with_intervals()["y"].to_numpy()
    losses = (2 * half + 10 * np.maximum(abs(y) - half, 0) for half in (1.3, 0.2))
    table = frame.reg.diebold_mariano("y", "a", baseline="b", order_by="t", metric=INTERVAL)
    assert table["statistic"].item() == pytest.approx(stats.ttest_rel(*losses).statistic)


@pytest.mark.parametrize("metric", [INTERVAL, QUANTILES, rm.coverage.with_options(**PATTERN)])
def test_bounds_in_a_search(metric):
    frame = with_intervals().with_columns(x=pl.col("t") % 4)
    frame = frame.with_columns(pl.col("y") * pl.when(x=1).then(3).otherwise(1))
    found = frame.reg.worst_segments("y", "a", features=pl.col("x"), metric=metric)
    assert found["segment"][0] == "x = 1"
    assert found["p_adjusted"][0] < 0.05


def test_one_models_bounds_are_not_lent_to_the_baseline():
    metric = rm.interval_score.with_options(lower="a_lo", upper="a_hi", level=0.8)
    with pytest.raises(ValueError, match=r"needs its own column.*\{model\}_lower"):
        with_intervals().reg.compare("y", "a", baseline="b", metric=metric)


@rm.loss
def standardised(actual, predicted, sigma):
    return (predicted - actual).abs() / sigma


@pytest.mark.parametrize(("sigma", "expected"), [("{model}_hi", [0, 2]), ("a_lo", [0, 1])])
def test_a_loss_with_a_further_column_scores_each_model(sigma, expected):
    table = BOUNDS.reg.evaluate("y", ["a", "b"], metrics=standardised.with_options(sigma=sigma))
    assert table["standardised"].to_list() == expected


def test_the_hint_for_a_further_column_names_only_that():
    with pytest.raises(TypeError, match=r"with_options\(sigma=\.\.\.\)"):
        BOUNDS.reg.evaluate("y", ["a", "b"], metrics=standardised)


def of_mean(term, outer, better="lower"):
    return rm.metric(better=better)(lambda rows, y, p: outer(rows.mean(term(p - y))))


def low_and_unbiased():
    noise = np.random.default_rng(0).normal(size=(2, 400))
    x = np.arange(400) % 2
    return pl.DataFrame(
        {"t": range(400), "x": x, "y": 0.0, "p": noise[0] - 5 * x, "base": noise[1]}
    )


@pytest.mark.parametrize(
    "metric",
    [
        of_mean(abs, lambda m: m),
        of_mean(abs, lambda m: 100 * m.sqrt() + 1),
        of_mean(abs, lambda m: (m + 1).log() / 2),
        of_mean(abs, lambda m: m**2),
        of_mean(lambda e: e**2, lambda m: m.abs() ** 0.5),
        of_mean(abs, lambda m: 1 - m / 7, "higher"),
        of_mean(abs, lambda m: 1 / (1 + m), "higher"),
        of_mean(abs, lambda m: (-m).exp(), "higher"),
        of_mean(lambda e: e, lambda m: -3 * m),
    ],
)
def test_a_formula_whose_direction_is_provable_finds_the_worse_side(metric):
    frame = low_and_unbiased()
    test = frame.reg.diebold_mariano("y", "p", baseline="base", order_by="t", metric=metric)
    assert test["statistic"].item() > 5
    assert frame.reg.worst_segments("y", "p", features="x", metric=metric)["segment"].to_list() == [
        "x = 1"
    ]


@pytest.mark.parametrize(
    "outer",
    [
        abs,
        lambda m: m**2,
        lambda m: m * m,
        lambda m: 1 / m,
        lambda m: m.sin(),
        lambda m: m - m.exp(),
    ],
)
def test_a_formula_of_unknown_direction_is_refused(outer):
    frame, metric = low_and_unbiased(), of_mean(lambda e: e, outer)
    with pytest.raises(ValueError, match=r"define it with `rm\.loss`"):
        frame.reg.diebold_mariano("y", "p", baseline="base", order_by="t", metric=metric)
    with pytest.raises(ValueError, match=r"define it with `rm\.loss`"):
        frame.reg.worst_segments("y", "p", features="x", metric=metric)


def test_a_horizontal_function_in_a_loss_never_mixes_models():
    @rm.loss
    def larger(actual, predicted):
        return pl.max_horizontal(actual, predicted)

    frame = pl.DataFrame({"y": [1], "a": [2], "b": [7]})
    assert frame.reg.evaluate("y", ["a", "b"], metrics=larger)["larger"].to_list() == [2, 7]
    if POLARS_1:
        with pytest.raises(TypeError, match="cannot take a list or a selector"):
            larger("y", ["a", "b"])
    else:
        assert frame.select(larger("y", ["a", "b"])).row(0) == (2, 7)


def test_traits_are_public():
    metric = rm.huber.with_options(delta=2).alias("h")
    assert (metric.name, metric.better, metric.range, metric.options) == (
        "h",
        "lower",
        (0, math.inf),
        {"delta": 2},
    )
    assert issubclass(rm.RegmetricsWarning, RuntimeWarning)


def test_metrics_compare_by_value():
    scaled = [rm.mase.with_options(scale=pl.col("s") + i) for i in (1, 1, 2)]
    assert scaled[0] == scaled[1] != scaled[2]
    assert (
        len(
            {
                rm.huber,
                rm.huber.with_options(delta=1),
                rm.huber.with_options(delta=2),
                rm.huber.alias("h"),
            }
        )
        == 3
    )
    assert pickle.loads(pickle.dumps(standardised)) == standardised != of_mean(abs, abs)


def test_the_catalogue_needs_no_docstrings():
    code = "import polars_regmetrics as rm; print(rm.catalog().height)"
    assert int(subprocess.check_output([sys.executable, "-OO", "-c", code])) == rm.catalog().height


@pytest.mark.parametrize(
    ("name", "ours"),
    [
        ("nse", "r2"),
        ("winkler", "interval_score"),
        ("WMAPE", "wape"),
        ("neg_mean_squared_error", "mse"),
    ],
)
def test_another_name_for_a_metric_is_pointed_to_ours(name, ours):
    with pytest.raises(ValueError, match=f"here it is '{ours}'"):
        sample().reg.evaluate("y", "p", metrics=name)


def test_n_counts_the_rows_that_are_scored():
    frame = pl.DataFrame({"y": [1, 2, 3, 4], "p": 0, "none": None, "scale": [2, None, None, None]})
    covered, mase = rm.coverage.with_options(lower=0, upper=2), rm.mase.with_options(scale="scale")
    assert frame.reg.evaluate("y", "none", metrics=covered).row(0) == (4, 0, 0.5)
    assert frame.reg.evaluate("y", "p", metrics=mase).row(0) == (1, 3, 0.5)
    for table in (
        lambda: frame.reg.evaluate("y", "p", metrics=["mae", mase]),
        lambda: frame.lazy().reg.evaluate("y", "p", metrics=["mae", mase]).collect(),
        lambda: frame.reg.summarize("y", "p", metrics=["mae", mase]),
        lambda: frame.reg.rolling("y", "p", index="y", period=None, every=1, metrics=["mae", mase]),
    ):
        with pytest.warns(rm.RegmetricsWarning, match="4 rows in all, but mase is scored on 1 row"):
            table()


def test_a_one_sided_interval():
    assert pl.Series([1, 5]).reg.coverage(-math.inf, 2.0) == 0.5
    assert math.isnan(pl.Series([1, 5]).reg.coverage(math.inf, math.inf))


def test_quantiles_at_levels_0_and_1():
    levels = {i / 10: float(i) for i in range(11)}
    pinball = [q * (3.5 - p) if p < 3.5 else (1 - q) * (p - 3.5) for q, p in levels.items()]
    assert pl.Series([3.5]).reg.weighted_interval_score(levels) == pytest.approx(
        2 * np.mean(pinball)
    )


def test_a_key_that_matches_nothing_is_pointed_out():
    with pytest.warns(rm.RegmetricsWarning, match="matches no column"):
        sample().reg.evaluate("y", "p", by=cs.starts_with("nothing"))


def test_counts_do_not_wrap_around():
    """Polars sums flags in 32 bits. Four billion rows would take too long, so the type is read."""
    from polars_regmetrics._core.population import Population

    rows = Population((pl.col("y"),), pl.col("w"))
    for count in (rows.count(), rows.missing()):
        assert sample().select(count).dtypes == [pl.Int64]
        assert count.meta.eq(count.meta.pop()[0].sum())  # not a narrower sum that is cast


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("weights", [None, "w"])
def test_models_that_lack_different_rows_are_each_scored_on_their_own(count, weights):
    own = {f"m{i}": pl.when(pl.col("t") % (i + 5) > 0).then(pl.col("p") + i) for i in range(count)}
    frame = sample(90).with_columns(**own, w=pl.col("w") * (pl.col("t") % 11 > 0))
    options = {"by": "g", "weights": weights, "totals": True}
    table = frame.reg.evaluate("y", list(own), **options)
    for model in ("m0", f"m{count - 1}"):
        assert_tables_match(
            table.filter(model=model).drop("model"), frame.reg.evaluate("y", model, **options)
        )


MODELS = ["boosting", "forest", "linear"]
WIDE = houses().with_row_index("id").with_columns(w=pl.col("lot_area").sqrt())
LOG = WIDE.unpivot(
    MODELS, index=cs.exclude(MODELS), variable_name="model", value_name="pred"
).sample(fraction=1, shuffle=True, seed=0)
LONG = rm.long("pred", model="model", row="id")


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (
            "evaluate",
            {"totals": True, "confidence": 0.9, "metrics": ["r2", "median_ae"], "resamples": 40},
        ),
        ("evaluate", {"per": "neighborhood"}),
        ("audit", {"metrics": "rmsle"}),
        ("rolling", {"index": "sold", "every": "1y", "period": None}),
        ("compare", {"baseline": "forest", "cluster": "neighborhood"}),
        ("diebold_mariano", {"baseline": "forest", "order_by": "sold"}),
        ("rank", {"per": "neighborhood", "baseline": "linear"}),
        ("worst_segments", {"features": "garage_cars"}),
        ("worst_segments", {"features": "garage_cars", "baseline": "forest"}),
        ("calibration", {"bins": 3}),
        ("lift", {"bins": 3, "baseline": "linear"}),
        ("decompose", {}),
        ("concentration", {}),
    ],
)
def test_a_long_log_gives_the_table_of_the_wide_frame(table, options):
    function, options = getattr(rm, table), options | {"by": "building", "weights": "w"}
    wide = quietly(function, WIDE, "price", MODELS, **options)
    ours = quietly(function, LOG, "price", LONG, **options)
    assert wide.height
    assert_tables_match(ours, wide, rel=1e-6)


def test_a_long_log_gives_the_same_summary_check_and_report():
    def results(frame, predicted):
        summary = frame.reg.summarize("price", predicted, by="building")
        gate = frame.reg.check("price", predicted, baseline="forest", by="building")
        report = frame.reg.report("price", predicted, by="building", features="garage_cars")
        return summary.evaluate(), gate.table, report.findings

    for ours, wide in zip(results(LOG.lazy(), LONG), results(WIDE, MODELS), strict=True):
        assert_tables_match(ours, wide)


def test_a_long_log_is_one_streaming_scan_without_row():
    query = LOG.lazy().reg.evaluate("price", rm.long("pred", model="model"), by="building")
    assert not falls_back(query)


def test_options_are_read_from_each_models_own_rows_and_a_null_model_is_left_out():
    log = pl.DataFrame({"m": ["b", "a", None], "y": 5, "p": 0, "lo": [0, 4, 4], "hi": [2, 6, 6]})
    metric = rm.coverage.with_options(lower="lo", upper="hi")
    assert quietly(log.reg.evaluate, "y", rm.long("p", model="m"), metrics=metric).rows() == [
        ("a", 1, 0, 1),
        ("b", 1, 0, 0),
    ]


def test_pairing_a_log_through_files_gives_the_same(monkeypatch):
    half = pl.col("id") % 2
    expected = WIDE.reg.compare("price", MODELS, baseline="forest", by=half)
    monkeypatch.setattr("polars_regmetrics._queries.partitions.PARTITION_ROWS", 2000)
    assert_tables_match(LOG.reg.compare("price", LONG, baseline="forest", by=half), expected)


def test_cases_that_a_model_lacks_are_counted():
    log = LOG.filter((pl.col("model") != "linear") | (pl.col("id") >= 930))
    with pytest.warns(rm.RegmetricsWarning, match="930 of 2,930 rows .* for 'linear'"):
        assert log.reg.compare("price", LONG, baseline="forest")["n"].to_list() == [2930, 2000]


SEVENTH = (pl.col("id") == 7) & (pl.col("model") == "linear")


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (pl.concat([LOG, LOG.filter(SEVENTH)]), {}, "'linear' has the case id = 7 more than once"),
        (
            LOG.with_columns(pl.col("price") + SEVENTH),
            {},
            "'price' differs between models .* id = 7",
        ),
        (LOG, {"predicted": rm.long("pred", model="model")}, "row='id'"),
        (LOG, {"baseline": "ridge"}, "must name one of the models"),
        (LOG, {"metric": INTERVAL}, "each model's own rows"),
    ],
)
def test_a_log_that_cannot_be_paired_says_why(log, options, message):
    with pytest.raises(ValueError, match=message):
        log.reg.compare("price", **{"predicted": LONG, "baseline": "forest"} | options)


def test_a_shared_option_may_select_one_models_column():
    table = BOUNDS.reg.evaluate(
        "y", ["a", "b"], metrics=rm.skill.with_options(baseline=cs.by_name("b"))
    )
    assert table["skill"].to_list() == [1, 0]


def test_a_null_in_the_columns_of_a_case_is_matched_like_any_value():
    log = pl.DataFrame(
        {"id": [1, 2, None] * 2, "model": [*"aaabbb"], "y": 1, "pred": [2, 3, 10, 1, 1, 4]}
    )
    table = quietly(log.reg.compare, "y", LONG, baseline="b", metric="mae")
    assert table["n", "value", "baseline_value"].row(0) == pytest.approx((3, 4, 1))


def test_numbered_models_come_in_the_order_of_their_numbers():
    log, models = pl.DataFrame({"m": [10, 2, 1], "y": 0, "p": 1, "id": 0}), rm.long("p", model="m")
    summary = log.reg.summarize("y", models, metrics="mae")
    tables = [
        log.lazy().reg.evaluate("y", models).collect(),
        log.reg.check("y", models, limits={}).table,
        summary.evaluate(),
        summary.merge(log[1:].reg.summarize("y", models, metrics="mae"), align=True).evaluate(),
    ]
    assert [table["model"].to_list() for table in tables] == [["1", "2", "10"]] * 4
    as_released = pl.DataFrame({"y": [0], "1": 1, "10": 1, "2": 1})
    merged = as_released.reg.summarize("y", ["1", "10", "2"], metrics="mae").merge(summary)
    assert merged.evaluate()["n"].to_list() == [2, 2, 2]


def test_a_log_with_named_cases_shows_skipped_ones_and_refuses_repeats():
    log = pl.DataFrame({"m": list("aab"), "id": [1, 2, 2], "y": 0, "p": [1, 9, 3]})
    models = rm.long("p", model="m", row="id")
    expected = [("a", 2, 0, 5), ("b", 1, 1, 3)]
    assert log.lazy().reg.evaluate("y", models, metrics="mae").collect().rows() == expected
    assert log.reg.summarize("y", models, metrics="mae").evaluate().rows() == expected
    assert log.reg.evaluate("y", models, by="m")["m", "n_missing"].rows() == [("a", 0), ("b", 0)]
    for table in (rm.evaluate, rm.summarize, rm.rank):
        with pytest.raises(ValueError, match="'a' has the case id = 2 more than once"):
            table(log.with_columns(m=pl.lit("a")), "y", models)


@pytest.mark.parametrize("table", [rm.check, rm.compare, rm.rank])
@pytest.mark.parametrize(
    "models", [[pl.col("p") * 3, "base"], [pl.col("hi").alias("p"), "base"], pl.col("p", "hi") * 3]
)
def test_a_computed_model_with_the_baselines_name_is_refused(table, models):
    with pytest.raises(ValueError, match="two models have the same name"):
        table(sample(), "y", models, baseline="p")


@pytest.mark.parametrize(
    "call",
    [
        lambda log: log.reg.evaluate("y", rm.long("p", model="m"), by="g"),
        lambda log: (
            log.lazy().reg.evaluate("y", rm.long("p", model="m"), by="g", totals=True).collect()
        ),
        lambda log: log.reg.evaluate(["y", "t"], rm.long("p", model="m")),
        lambda log: log.lazy().reg.summarize("y", rm.long("p", model="m", row="t")).evaluate(),
        lambda log: log.reg.check("y", rm.long("p", model="m"), limits={}).table,
    ],
)
@pytest.mark.parametrize("has_predictions", [True, False])
def test_rows_without_a_model_are_counted_in_a_warning(call, has_predictions):
    is_named = pl.col("t") >= 40
    log = sample(100).with_columns(
        p=pl.when(is_named | has_predictions).then("p"), m=pl.when(is_named).then(pl.lit("a"))
    )
    with pytest.warns(rm.RegmetricsWarning, match="40 rows whose model .'m'. is null") as caught:
        table = call(log)
    assert len(caught) == 1
    assert_tables_match(table, call(log.filter(is_named)))
