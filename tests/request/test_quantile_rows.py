"""Forecasts with a row for each quantile level, against the same forecasts in wide form."""

import io

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import assert_failed_rules, assert_tables_match, quietly

import polars_regmetrics as rm

LEVELS = [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]
HUB = rm.long("value", model="model", row="id", quantile="level")
WIS = rm.weighted_interval_score


def hub(spreads, n=60, seed=0):
    rng = np.random.default_rng(seed)
    centre = rng.normal(10, 3, n)
    cases = pl.DataFrame({"id": range(n), "centre": centre, "y": centre + rng.normal(size=n)})
    cases = cases.with_columns(g=pl.col("id") % 2, week=pl.col("id") // 5, w=1 + pl.col("id") % 3)
    rows = cases.join(pl.DataFrame({"model": list(spreads), "sd": spreads.values()}), how="cross")
    rows = rows.join(pl.DataFrame({"level": LEVELS, "z": stats.norm.ppf(LEVELS)}), how="cross")
    value = pl.col("centre") + pl.col("sd") * (pl.col("z") + pl.col("sd") / 20)
    return rows.with_columns(value=value).drop("centre", "sd", "z")


ROWS = hub({"a": 1.0, "b": 4.0})
WIDE = ROWS.pivot("level", values="value")
COLUMNS, MEDIANS = {q: str(q) for q in LEVELS}, rm.long("0.5", model="model", row="id")
BOUNDS = {"lower": "0.1", "upper": "0.9"}
TWINS = [
    (rm.mae, rm.mae),
    (WIS, WIS.with_options(quantiles=COLUMNS)),
    (WIS.with_options(scale="w"), WIS.with_options(quantiles=COLUMNS, scale="w")),
    *(
        (WIS.with_options(part=part), WIS.with_options(quantiles=COLUMNS, part=part))
        for part in ("overprediction", "underprediction", "dispersion")
    ),
    *(
        (metric.with_options(level=0.8), metric.with_options(level=0.8, **BOUNDS))
        for metric in (rm.coverage, rm.interval_score, rm.interval_width)
    ),
]


@pytest.mark.parametrize(("metric", "twin"), TWINS)
def test_a_table_counts_forecasts_and_scores_them_as_in_wide_form(metric, twin):
    options = {"by": "g", "weights": "w", "confidence": 0.9}
    found = ROWS.lazy().reg.evaluate("y", HUB, metrics=metric, **options).collect()
    assert_tables_match(
        found, quietly(WIDE.reg.evaluate, "y", MEDIANS, metrics=twin, **options), 1e-6
    )
    assert found["n"].to_list() == [30] * 4


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        lambda f, p, m: f.reg.compare("y", p, baseline="b", metric=m, cluster="week"),
        lambda f, p, m: f.reg.rank("y", p, metric=m, per="week"),
        lambda f, p, m: f.reg.check("y", p, baseline="b", metric=m, limits={m: 1}, by="g").table,
        lambda f, p, m: f.reg.diebold_mariano("y", p, baseline="b", metric=m, order_by="id"),
        lambda f, p, m: (
            f.reg.rolling("y", p, metrics=m, index="week", period=None, every=2).lazy().collect()
        ),
        lambda f, p, m: f.reg.monitor("y", p, metric=m, index="week", every=1, reference=(0, 9)),
        lambda f, p, m: f.reg.summarize("y", p, metrics=m, by="g").evaluate(),
        lambda f, p, m: f.reg.worst_segments("y", p, metric=m, features="g"),
        lambda f, p, m: f.reg.calibration("y", p, bins=2).drop("bin"),
        lambda f, p, m: rm.explain_change(f, f, "y", p, metric=m, by="g"),
        lambda f, p, m: f.reg.worst_rows("y", p).lazy().collect()["id", "error"],
    ],
)
@pytest.mark.parametrize("frame", [ROWS, ROWS.lazy()], ids=["eager", "lazy"])
def test_so_does_every_other_table(call, frame):
    expected = quietly(call, WIDE, MEDIANS, TWINS[1][1])
    assert_tables_match(quietly(call, frame, HUB, WIS), expected, 1e-6)


def test_a_stored_summary_of_quantile_rows_compares():
    metrics, file = [WIS, rm.pinball.with_options(quantile=0.9), TWINS[-1][0]], io.BytesIO()
    ROWS.reg.summarize("y", HUB, by="week", metrics=metrics).write_parquet(file)
    summary = rm.read_summary(io.BytesIO(file.getvalue()))
    assert_tables_match(summary.evaluate([]), ROWS.reg.evaluate("y", HUB, metrics=metrics))
    rules = {"baseline": "b", "cluster": "week", "metric": WIS}
    assert_tables_match(summary.compare(**rules), ROWS.reg.compare("y", HUB, **rules), 1e-6)


@pytest.mark.parametrize("level", [pl.col("level").cast(pl.Float32), 1 - (1 - pl.col("level"))])
def test_levels_match_despite_rounding_and_one_model_needs_no_name(level):
    rows = ROWS.filter(model="a").with_columns(level=level)
    pinball = rm.pinball.with_options(quantile=1 - 0.9)
    table = rows.reg.evaluate("y", rm.long("value", row="id", quantile="level"), metrics=pinball)
    expected = WIDE.filter(model="a").select(pinball("y", "0.1")).item()
    assert table.rows() == [(60, 0, pytest.approx(expected))]


def test_missing_levels_points_and_forecasts_give_true_counts():
    rows = pl.DataFrame(
        [
            ("a", 1, 0.25, 2),
            ("a", 1, 0.5, 4),
            ("a", 1, None, 99),
            ("a", 2, 0.25, 8),
            ("a", 2, 0.5, None),
            ("a", 3, 0.5, None),
            ("b", 1, 0.75, 0),
            (None, 4, None, None),
        ],
        ["model", "id", "level", "value"],
        orient="row",
    ).with_columns(y=6)
    table = quietly(rows.reg.evaluate, "y", HUB, metrics=WIS)
    assert table.rows() == [("a", 2, 1, 2.5), ("b", 1, 2, 9)]
    assert rows.reg.evaluate("y", HUB, metrics="mae").rows() == [("a", 1, 2, 2), ("b", 0, 3, None)]


IS_ODD = (pl.col("id") == 7) & (pl.col("model") == "b") & (pl.col("level") == 0.1)


@pytest.mark.parametrize(
    ("change", "metric", "words"),
    [
        ({"level": 0.25}, WIS, "has a level more than once"),
        ({"level": 10}, WIS, "has a level outside 0 to 1"),
        ({"y": 0}, WIS, "has more than one 'y'"),
        ({"value": 99}, TWINS[-1][0], "has quantiles that cross"),
        ({"value": None}, TWINS[3][0], "has levels that do not pair up"),
    ],
)
def test_a_faulty_forecast_is_shown(change, metric, words):
    rows = ROWS.with_columns(
        pl.when(IS_ODD).then(v).otherwise(c).alias(c) for c, v in change.items()
    )
    query = rows.lazy().reg.evaluate("y", HUB, metrics=metric)
    with pytest.raises(ValueError, match=f"'b' for the case id = 7 {words}"):
        query.collect()


def test_metrics_that_cannot_pick_their_rows_say_so():
    with pytest.raises(TypeError, match="needs the level"):
        ROWS.reg.evaluate("y", HUB, metrics="coverage")
    with pytest.raises(ValueError, match="only the median"):
        ROWS.reg.evaluate("y", HUB, metrics=rm.d2_pinball.with_options(quantile=0.9))
    with pytest.raises(ValueError, match="needs `row`"):
        rm.long("value", quantile="level")


def test_coverage_by_level_of_rows_and_of_columns():
    table = ROWS.reg.coverage_by_level("y", HUB, quantiles=[0.1, 0.75])
    assert table.columns == ["model", "quantile", "n", "below", "lower", "upper", "coverage"]
    for (model, level, n, below, *bounds, coverage), ends in zip(
        table.rows(), [("0.1", "0.9"), ("0.25", "0.75")] * 2, strict=True
    ):
        own = WIDE.filter(model=model)
        hits = (own["y"] <= own[str(level)]).sum()
        assert (n, below) == (60, pytest.approx(hits / 60))
        assert bounds == pytest.approx(stats.binomtest(hits, 60).proportion_ci())
        assert coverage == pytest.approx(own.select(rm.coverage("y", *ends)).item())
    assert_tables_match(
        WIDE.reg.coverage_by_level("y", MEDIANS, quantiles=COLUMNS, by="g", cluster="week"),
        ROWS.lazy().reg.coverage_by_level("y", HUB, by="g", cluster="week"),
    )


def test_tied_samples_do_not_look_miscalibrated():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"y": rng.poisson(0.4, 4000), "x": rng.poisson(0.4, (4000, 9))})
    table = frame.reg.coverage_by_level("y", "x", confidence=0.999)
    assert table["quantile"].is_between(table["lower"], table["upper"]).all()
    assert table["coverage"].to_list() == pytest.approx(
        (2 * table["quantile"] - 1).abs(), abs=1 / 50
    )


def coverage_is_flagged(frame, predicted, metric):
    findings = frame.reg.report("y", predicted, metrics=metric).findings
    return findings.filter(kind="calibration")["flagged"].to_list()


@pytest.mark.parametrize(("sd", "is_off"), [(1.0, False), (0.3, True)])
def test_in_a_report_errors_at_different_levels_do_not_cancel(sd, is_off):
    rows = hub({"a": sd}, 200)
    assert coverage_is_flagged(rows, HUB, WIS) == [is_off]
    assert coverage_is_flagged(rows, "value", rm.pinball.with_options(quantile="level")) == [is_off]


def test_a_report_takes_samples_that_match_the_outcomes_as_calibrated():
    frame = pl.DataFrame({"y": [0, 0, 0, 1] * 250, "x": [[0, 0, 0, 1]] * 1000})
    assert coverage_is_flagged(frame, "x", "crps") == [False]
    table = frame.reg.coverage_by_level("y", "x")
    assert table["below"].to_list() == pytest.approx(table["quantile"].to_list())
    bars = frame.reg.plot.pit("y", "x").layer[0].data["values"]
    assert [bar["share"] for bar in bars] == pytest.approx([0.1] * 10)


def test_a_report_takes_a_few_random_counts_as_calibrated_and_finds_a_shift():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"y": rng.poisson(0.4, 4000), "x": rng.poisson(0.4, (4000, 5))})
    assert coverage_is_flagged(frame, "x", "crps") == [False]
    assert coverage_is_flagged(frame.with_columns(y=rng.poisson(0.8, 4000)), "x", "crps") == [True]


def test_a_model_cannot_pass_by_leaving_out_levels():
    full = ROWS.filter(model="a")
    rows = pl.concat([full, full.filter(level=0.05).with_columns(model=pl.lit("cut"))])
    outcome = rows.reg.check("y", HUB, baseline="a", metric=WIS)
    assert_failed_rules(outcome, {"data": "different quantile levels in 60 of 60 cases"})
    with pytest.warns(rm.RegmetricsWarning, match="different quantile levels"):
        rows.reg.rank("y", HUB, metric=WIS, pairwise=True)
    assert rows.reg.check("y", HUB, baseline="a", metric=rm.pinball.with_options(quantile=0.05))


def test_levels_whose_squares_have_the_same_sum_differ():
    levels = [0.15, 0.3, 0.5, 0.7, 0.85, 0.1, 0.45, 0.5, 0.55, 0.9]
    rows = pl.DataFrame({"model": [*"aaaaabbbbb"], "level": levels, "value": levels})
    rows = rows.join(pl.DataFrame({"id": range(9), "y": 1}), how="cross")
    outcome = rows.reg.check("y", HUB, baseline="a", metric=WIS)
    assert "different quantile levels in 9 of 9 cases" in outcome.table["reason"][0]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_levels_may_be_text(dtype):
    levels = pl.Series(["0.25", "0.5", "0.75", "point"], dtype=dtype)
    rows = pl.DataFrame({"level": levels, "value": [2, 3, 10, 99], "y": 4, "id": 1, "model": "a"})
    # Twice the mean of the pinball losses 0.5, 0.5 and 1.5.
    assert rows.reg.evaluate("y", HUB, metrics=WIS)[WIS.name].item() == pytest.approx(5 / 3)
    assert rows.reg.worst_rows("y", HUB)["error"].to_list() == [-1]


@pytest.mark.parametrize("level", ["0,75", "q75", "75%"])
def test_a_misspelt_level_is_not_passed_over(level):
    rows = pl.DataFrame({"level": ["0.5", level], "value": 1, "y": 4, "id": 1, "model": "a"})
    with pytest.raises(TypeError, match=f"'level' has type String and holds '{level}'"):
        rows.reg.evaluate("y", HUB, metrics=WIS)


HUBVERSE = pl.DataFrame(
    {
        "output_type": ["quantile"] * 3 + ["pmf"] * 3 + ["median"],
        "output_type_id": ["0.25", "0.5", "0.75", "0", "0.1", "0.5", None],
        "value": [2.0, 3, 10, 0.2, 0.3, 0.5, 3],
        "y": [4, 4, 4, None, None, None, 4],
        "id": 1,
    }
)
AS_NUMBERS = pl.col("output_type_id").cast(pl.Float64)


@pytest.mark.parametrize(
    ("rows", "level"),
    [
        (HUBVERSE, "output_type_id"),
        (HUBVERSE, AS_NUMBERS),
        (HUBVERSE.with_columns(AS_NUMBERS), "output_type_id"),
        (HUBVERSE.with_columns(level=AS_NUMBERS), "level"),
        (HUBVERSE.cast({pl.String: pl.Categorical}), "output_type_id"),
        (HUBVERSE[:3].drop("output_type"), "output_type_id"),
    ],
)
def test_only_the_quantile_rows_of_a_hubverse_table_are_read(rows, level):
    forecasts = rm.long("value", row="id", quantile=level)
    assert rows.reg.evaluate("y", forecasts, metrics=WIS).rows() == [(1, 0, pytest.approx(5 / 3))]
    assert rows.reg.worst_rows("y", forecasts)["error"].to_list() == [-1]


TWO_TEAMS = pl.concat(
    [
        ROWS.filter(model="a"),
        ROWS.filter(model="a").with_columns(
            pl.when(pl.col("level").is_in([0.05, 0.95])).then("value"), model=pl.lit("ends")
        ),
    ]
)
BY_MODEL = pl.col("model").alias("team")  # a key on which the models disagree


@pytest.mark.parametrize(
    "call",
    [
        lambda f: f.reg.evaluate("y", HUB, metrics=WIS),
        lambda f: f.lazy().reg.evaluate("y", HUB, metrics=WIS).collect(),
        lambda f: f.reg.evaluate("y", HUB, metrics=WIS, by=BY_MODEL),
        lambda f: f.reg.summarize("y", HUB, metrics=WIS),
        lambda f: f.reg.rolling("y", HUB, metrics=WIS, index="week", every=1, period=1),
    ],
)
def test_scores_on_different_levels_come_with_a_warning(call):
    with pytest.warns(rm.RegmetricsWarning, match="different quantile levels in 60 of 60 cases"):
        call(TWO_TEAMS)
    call(ROWS)  # a warning would fail the test


def test_so_do_those_of_a_summary_that_was_made_model_by_model():
    def summary(rows):
        teams = rows.partition_by("model")
        first, second = (own.reg.summarize("y", HUB, metrics=WIS, by="week") for own in teams)
        return first.merge(second, align=True)

    for call in (lambda s: s.evaluate([]), lambda s: s.rolling(index="week", every=1, period=1)):
        with pytest.warns(rm.RegmetricsWarning, match="levels in 12 of 12 segments"):
            call(summary(TWO_TEAMS))
        call(summary(ROWS))


def test_coverage_by_level_names_a_level_that_is_lacking():
    with pytest.raises(ValueError, match=r"asks for \[0.2\].* are \[0.05, 0.1,"):
        ROWS.reg.coverage_by_level("y", HUB, quantiles=[0.1, 0.2])


def test_coverage_by_level_names_quantiles_that_cross():
    rows = ROWS.with_columns(value=pl.when(IS_ODD).then(99).otherwise("value"))
    words = r"quantiles 0.1 and 0.9 of 'b' cross in 1 forecast,"
    for levels in (None, [0.9]):
        with pytest.raises(ValueError, match=words):
            rows.reg.coverage_by_level("y", HUB, quantiles=levels)
    with pytest.raises(ValueError, match=words):
        rows.pivot("level", values="value").reg.coverage_by_level("y", MEDIANS, quantiles=COLUMNS)
    assert rows.reg.coverage_by_level("y", HUB, quantiles=[0.25])["n"].to_list() == [60, 60]


def forecast_with_levels(levels):
    return pl.DataFrame({"level": levels, "value": [2, 3, 10], "y": 4, "id": 1, "model": "a"})


@pytest.mark.parametrize("word", ["median", " Median"])
def test_the_median_may_be_a_word(word):
    table = forecast_with_levels(["0.25", word, "0.75"]).reg.evaluate(
        "y", HUB, metrics=[WIS, "mae"]
    )
    assert table[WIS.name, "mae"].row(0) == pytest.approx((5 / 3, 1))


def test_a_word_that_may_be_a_level_is_refused():
    with pytest.raises(TypeError, match="holds 'lower'"):
        forecast_with_levels(["lower", "0.5", "0.9"]).reg.evaluate("y", HUB, metrics=WIS)


HUBVERSE = pl.DataFrame(
    {
        "output_type": ["mean", "median", "quantile", "quantile", "pmf"],
        "output_type_id": [None, None, "0.5", "0.9", "low"],
        "value": [7.0, 5, 6, 14, 0.9],
        "y": 4,
    }
)


def of_kinds(*kinds):
    return HUBVERSE.filter(pl.col("output_type").is_in(kinds))


@pytest.mark.parametrize("predicted", ["value", rm.long("value")])
@pytest.mark.parametrize(("kind", "error"), [("mean", 3), ("median", 1)])
def test_a_point_metric_reads_the_mean_or_the_median_rows_of_a_hubverse_table(
    predicted, kind, error
):
    rows = of_kinds(kind, "quantile", "pmf")
    assert rows.lazy().reg.evaluate("y", predicted, metrics="mae").collect().row(0) == (1, 0, error)
    assert rows.reg.worst_rows("y", predicted)["error"].to_list() == [error]


@pytest.mark.parametrize("kinds", [("mean", "median"), ("pmf",), ("quantile",)])
def test_a_point_metric_refuses_a_hubverse_table_with_both_or_neither(kinds):
    with pytest.raises(ValueError, match=f"this one has .*'{kinds[-1]}'"):
        of_kinds(*kinds).reg.evaluate("y", "value")


def test_a_hubverse_table_whose_levels_the_call_picks_or_reads():
    assert HUBVERSE.filter(output_type_id="0.5").reg.evaluate("y", "value")["mae"].item() == 2
    pinball = rm.pinball.with_options(quantile="output_type_id")
    assert HUBVERSE.reg.evaluate("y", "value", metrics=pinball).row(0) == pytest.approx((2, 0, 1))
