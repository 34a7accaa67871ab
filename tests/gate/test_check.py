"""The release gate."""

import datetime as dt
import json
import math

import numpy as np
import polars as pl
import pytest
from scipy import stats
from simulated import equal_models
from support import assert_failed_rules, assert_tables_match, trials

import polars_regmetrics as rm

FRAME = equal_models("normal", 10, 2000).with_row_index("id")
ERROR, FIRST = pl.col("a") - pl.col("y"), pl.col("id") == 0
LONG = rm.long("pred", model="model", row="id")
BEYOND = "beyond the threshold"
NOT_SHOWN = "not shown to be within the threshold"
NO_SCORE = "could not be tested, because there is no score"
TOO_FEW_UNITS = "too few rows, or groups of rows"


def gate(frame, **options):
    return frame.reg.check("y", "a", **{"baseline": "b", "margin": 0.05, "by": "segment"} | options)


def everywhere(rule, words):
    """Return the expected failures of a rule on all rows and in each segment of `FRAME`."""
    return {rule: words} | {f"{rule} in {segment}": words for segment in range(10)}


def as_log(frame):
    log = frame.unpivot(
        ["a", "b"], index=["id", "segment", "y", "w"], variable_name="model", value_name="pred"
    )
    return log.drop_nulls("pred").lazy()


def test_an_equal_model_passes_with_a_row_for_each_rule():
    check = gate(FRAME, limits={"mae": 1, "r2": 0.8})
    assert check.passed
    assert check
    check.raise_for_failures()
    assert check.table.columns == [
        "segment",
        "level",
        "rule",
        "value",
        "threshold",
        "status",
        "reason",
        "n",
    ]
    whole = check.table.filter(level=0)
    assert whole["rule"].to_list() == ["data", "mae limit", "r2 limit", "baseline"]
    rmse = [math.sqrt(((FRAME[m] - FRAME["y"]) ** 2).mean()) for m in "ab"]
    assert whole["value", "threshold"].row(-1) == pytest.approx((rmse[0], 1.05 * rmse[1]))
    assert check.table.height == 4 + 3 * 10


@pytest.mark.parametrize("options", [{}, {"cluster": "day"}, {"per": "day"}])
def test_n_counts_the_rows_that_each_rule_scored(options):
    row = pl.col("id")
    frame = FRAME[:4000].with_columns(
        pl.when(row >= 100).then("y"),
        pl.when(row >= 300).then("a"),
        pl.when(row >= 700).then("b"),
        day=row % 10,
    )
    table = gate(frame, limits={"mae": 1}, **options).table.sort("level", "rule", "segment")
    assert table["rule", "n"].rows() == [
        ("baseline", 3300),
        ("data", 3900),
        ("mae limit", 3700),
        ("rows without a baseline", 400),
        *[("baseline", 1300), ("baseline", 2000), ("mae limit", 1700), ("mae limit", 2000)],
    ]


BROKEN = {
    "one NaN": pl.when(FIRST).then(math.nan).otherwise("a"),
    "all NaN": pl.lit(math.nan),
    "one infinite": pl.when(FIRST).then(math.inf).otherwise("a"),
    "one missing": pl.when(~FIRST).then("a"),
    "the hard rows missing": pl.when(ERROR.abs() < 0.4).then("a"),
    "all missing": pl.lit(None, pl.Float64),
    "shifted": pl.col("a") + 1,
    "bad in one segment": pl.col("y") + ERROR * pl.when(segment=3).then(1.5).otherwise(0.5),
}


FAILED_RULES = {
    "one NaN": {"data": "'a' is NaN (1 row)", "baseline": NO_SCORE},
    "all NaN": {"data": "'a' is NaN (20,000 rows)", "baseline": NO_SCORE},
    "one infinite": {
        "data": "'a' is infinite (1 row)",
        "baseline": BEYOND,
        "baseline in 0": "over the `max_ratio`",
    },
    "one missing": {"data": "no prediction for 1 of 20,000 rows"},
    "the hard rows missing": {"data": "at most 0% may lack one", "baseline": "both predict only"},
    "all missing": {
        "data": "no prediction for 20,000 of 20,000 rows",
        "baseline": "both predict only 0 of 20,000 rows",
    },
    "shifted": everywhere("baseline", BEYOND),
    "bad in one segment": {"baseline in 3": f"shown to be {BEYOND}"},
}


@pytest.mark.parametrize("fault", BROKEN)
@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_a_broken_model_fails_the_rules_that_its_fault_breaks(fault, metric):
    frame = FRAME.with_columns(a=BROKEN[fault])
    expected = FAILED_RULES[fault]
    assert_failed_rules(gate(frame, metric=metric), expected)
    if fault == "all missing":  # the log then has no row of this model
        expected = {"data": "no row has a model to check"}
    check = as_log(frame).reg.check(
        "y", LONG, baseline="b", margin=0.05, by="segment", metric=metric
    )
    assert_failed_rules(check, expected)


def test_rows_that_a_log_lacks_are_missing_whatever_the_metric_reads():
    log = as_log(FRAME.with_columns(a=BROKEN["one missing"]))
    check = log.reg.check(
        "y", LONG, baseline="b", margin=0.05, metric=rm.mase.with_options(scale="w")
    )
    assert_failed_rules(check, FAILED_RULES["one missing"])
    check = log.reg.check("y", rm.long("pred", model="model"), limits={})
    assert_failed_rules(check, FAILED_RULES["one missing"])
    assert check.table["model", "status"].rows() == [("a", "fail"), ("b", "pass")]


NO_ACTUAL = {"data": "no row has an actual", "baseline": NO_SCORE}


@pytest.mark.parametrize(
    ("frame", "failed_in_log"),
    [
        (FRAME.clear(), {"data": "no row has a model to check"}),
        (FRAME.with_columns(y=None), NO_ACTUAL),
    ],
)
def test_no_rows_fail(frame, failed_in_log):
    assert_failed_rules(gate(frame, limits={"mae": 1}), NO_ACTUAL | {"mae limit": "mae is null"})
    assert_failed_rules(as_log(frame).reg.check("y", LONG, baseline="b"), failed_in_log)


def test_late_labels_are_not_the_models_fault():
    late = FRAME.with_columns(
        pl.when(pl.col("segment") > 1).then("y"),
        pl.when(pl.col("segment") > 0).then(pl.col("a", "b")),
    )
    check = gate(late)
    assert check.passed
    assert check.table.filter(status="not tested")["segment"].to_list() == [0, 1]


@pytest.mark.parametrize(
    ("allowed", "failed"), [(0.1, {}), (0.09, {"data": "(10%; at most 9% may lack one)"})]
)
def test_max_missing(allowed, failed):
    frame = FRAME.with_columns(pl.when(pl.col("id") % 10 > 0).then("a"))
    assert_failed_rules(gate(frame, max_missing=allowed), failed)


def test_a_baseline_that_covers_few_rows_proves_nothing():
    frame = FRAME.with_columns(
        a=pl.when(FIRST).then("b").otherwise(1e6), b=pl.when(FIRST).then("b")
    )
    assert "both predict only 1 of 20,000 rows" in str(gate(frame))


def test_units_that_the_model_leaves_without_a_score_are_missing():
    options = {"per": "segment", "limits": {"pearson": 0.5}}
    constant = FRAME.with_columns(a=pl.when(segment=0).then("a").otherwise(0))
    assert_failed_rules(
        constant.reg.check("y", "a", **options),
        {"data": "no prediction that gives a score for 18,000 of 20,000 rows"},
    )
    assert FRAME.with_columns(y=pl.when(segment=0).then(0).otherwise("y")).reg.check(
        "y", "a", **options
    )


@pytest.mark.parametrize("metric", ["rmse", "r2", "bias", "median_ae", "max_error"])
@pytest.mark.parametrize("rows", [1, 4, 5, 300])
def test_equal_predictions_pass_without_a_margin_given_five_units(metric, rows):
    outcome = gate(FRAME[:rows].with_columns(a="b"), margin=0, metric=metric)
    whole = outcome.table.filter(rule="baseline", level=0).row(0, named=True)
    assert (outcome.passed, whole["status"]) == ((True, "pass") if rows >= 5 else (False, "fail"))
    assert ("it takes at least 5" in whole["reason"]) == (rows < 5 and whole["value"] is not None)


def test_equal_predictions_need_as_many_events_as_any_others():
    frame = of_errors([1] * 100, 1, y=[9] * 3 + [0] * 97)
    assert "too few actuals" in frame.reg.check("y", "a", baseline="b").table["reason"][-1]


@pytest.mark.parametrize(("cluster", "failed"), [("day", {}), (None, {"baseline": NOT_SHOWN})])
def test_a_model_may_be_worse_on_a_row_if_it_is_in_no_cluster(cluster, failed):
    frame = of_errors([1, 3] * 6, 2, day=np.arange(12) // 2)
    check = frame.reg.check("y", "a", baseline="b", metric="mae", cluster=cluster)
    assert_failed_rules(check, failed)


def test_a_model_that_is_not_shown_to_be_as_good_fails():
    # The baseline's errors in another order give the same score, but prove nothing on 50 rows.
    equal = FRAME[:50].with_columns(a=pl.col("y") + (pl.col("b") - pl.col("y")).reverse())
    assert_failed_rules(gate(equal, margin=0.02), {"baseline": NOT_SHOWN})
    assert_failed_rules(gate(FRAME[:2].with_columns(a="b", b="a")), {"baseline": TOO_FEW_UNITS})


@pytest.mark.parametrize("metric", ["rmse", "r2", rm.nrmse.with_options(normalize="range")])
@pytest.mark.parametrize("margin", [0, 0.05])
def test_a_better_model_passes_with_any_margin(metric, margin):
    assert gate(FRAME.with_columns(a=pl.col("y") + ERROR / 2), metric=metric, margin=margin)


@pytest.mark.slow
def test_a_model_at_the_margin_passes_one_time_in_twenty():
    runs = equal_models("normal", 1, 1000, runs=200).with_columns(a=pl.col("y") + 1.02 * ERROR)
    passes = [gate(run, by=None, margin=0.02).passed for run in runs.partition_by("run")]
    assert np.mean(passes) <= 0.075


@pytest.mark.parametrize(
    ("limits", "failed"),
    [
        ({"mae": 0.85}, {}),
        ({"mae": 0.75}, everywhere("mae limit", "above the limit of 0.75")),
        ({"r2": 0.85}, {}),
        ({"r2": 0.92}, everywhere("r2 limit", "below the limit of 0.92")),
        ({"bias": 0.6}, {}),
        ({"bias": 0.4}, everywhere("bias limit", "further from 0 than the limit of 0.4")),
    ],
)
def test_a_limit_is_on_the_metrics_bad_side(limits, failed):
    frame = FRAME.with_columns(pl.col("a") - 0.5 * ("bias" in limits))
    assert_failed_rules(frame.reg.check("y", "a", limits=limits, by="segment"), failed)


def test_a_segment_fails_a_limit_only_if_it_is_shown_to():
    frame = FRAME.with_columns(a=pl.col("y") + ERROR * pl.when(segment=3).then(1.2).otherwise(0.99))
    table = frame.reg.check("y", "a", limits={"mae": 0.81}, by="segment").table
    assert table.filter(status="fail", level=1)["segment"].to_list() == [3]
    assert set(table.filter(pl.col("value") > 0.81)["status"]) == {"fail", "not tested"}


def test_the_message_names_the_rule_the_segment_the_threshold_and_what_was_not_tested():
    frame = FRAME.with_columns(
        a=BROKEN["bad in one segment"], segment=pl.when(~FIRST).then("segment")
    )
    with pytest.raises(rm.CheckFailed, match="baseline, in segment=3") as caught:
        gate(frame).raise_for_failures()
    summary, failure, untested = str(caught.value).splitlines()
    value, threshold = gate(frame).table.filter(status="fail")["value", "threshold"].row(0)
    assert summary == "Check failed: 1 of 13 rules; 1 not tested."
    assert failure.startswith(f"  fail  baseline, in segment=3: rmse is {value:.6g} against")
    assert failure.endswith(f"threshold of {threshold:.6g}")
    assert untested.startswith("  not tested  baseline, in segment=None")


def test_the_dict_is_strict_json():
    frame = FRAME.with_columns(a=BROKEN["one NaN"], segment=pl.col("segment").cast(pl.Date))
    outcome = json.loads(json.dumps(gate(frame).to_dict(), allow_nan=False))
    assert outcome["passed"] is False
    assert "'a' is NaN (1 row)" in outcome["message"]
    assert (outcome["rules"][0]["segment"], outcome["rules"][0]["value"]) == (
        str(dt.date(1970, 1, 1)),
        None,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": -1}, "`margin` must be"),
        ({"margin": 2}, "0.02 for 2%"),
        ({"baseline": None}, "pass `baseline`"),
        ({"max_missing": 5}, "`max_missing` must be"),
        ({"limits": {"mae": math.nan}}, "`limits` must be"),
        ({"limits": {"mae": (2, 1)}}, "`limits` must be"),
        ({"max_ratio": 0.5}, "`max_ratio` must be"),
        ({"min_labelled": 50}, "`min_labelled` must be"),
        ({"limits": {rm.coverage.with_options(lower="a", upper="b"): 0.9}}, "which way is worse"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gate(FRAME, **options)


@pytest.mark.parametrize(
    ("first_scaled", "failed"), [(1, {}), (9, {"data": "only 2,000 rows can be scored"})]
)
def test_units_without_a_scale_are_counted_and_must_be_few(first_scaled, failed):
    mase = rm.mase.with_options(scale=pl.col("segment") >= first_scaled)
    check = FRAME.reg.check("y", "a", per="segment", limits={mase: 1})
    assert_failed_rules(check, failed)
    assert f"{2000 * first_scaled:,} more lack a scale" in check.table["reason"][0]


def of_errors(new, old, **columns):
    """Ready-made errors: the actual is 0."""
    return pl.DataFrame({"y": 0.0, "a": new, "b": old, **columns}, strict=False)


def statuses(check, rule="baseline"):
    return check.table.filter(rule=rule, level=1)["status"].to_list()


@pytest.mark.parametrize("rules", [{"baseline": "b", "metric": "mae"}, {"limits": {"mae": 10}}])
def test_the_segment_rules_allow_for_the_number_of_segments(rules):
    worse = 10 + np.tile([-9.0, 9.0], 50) + 2  # t = 2.2: p is near 0.015, and 0.3 among 20

    def first_of(segments):
        new = np.concatenate([worse, *[worse / 2] * (segments - 1)])
        frame = of_errors(new, 10.0, g=np.arange(len(new)) // 100)
        return frame.reg.check("y", "a", by="g", **rules).table.filter(g=0)["status"].item()

    assert first_of(1) == "fail"
    assert first_of(20) != "fail"


@pytest.mark.parametrize(
    ("bias", "passed"), [(1.1, True), (-1.1, True), (1.3, False), (-1.3, False)]
)
@pytest.mark.parametrize("old", [1, -1])
def test_the_margin_lets_a_bias_be_further_from_0(bias, old, passed):
    frame = FRAME.with_columns(a=pl.col("a") + bias, b=pl.col("b") + old)
    check = gate(frame, metric="bias", margin=0.2)
    whole = check.table.filter(rule="baseline", level=0).row(0, named=True)
    assert check.passed == passed
    assert whole["status"] == ("pass" if passed else "fail")
    assert (BEYOND in whole["reason"]) != passed
    assert whole["threshold"] == pytest.approx(1.2 * abs((frame["b"] - frame["y"]).mean()))


@pytest.mark.parametrize("spread", [1, 5])  # which makes the baseline's R² negative
def test_the_margin_of_r2_is_a_share_of_its_distance_from_1(spread):
    frame = FRAME.with_columns(b=pl.col("y") + spread * (pl.col("b") - pl.col("y")))
    r2 = 1 - ((frame["b"] - frame["y"]) ** 2).mean() / frame["y"].var(ddof=0)
    threshold = gate(frame, metric="r2").table.filter(rule="baseline", level=0)["threshold"]
    assert threshold.item() == pytest.approx(r2 - 0.05 * (1 - r2))


def test_a_limit_in_a_segment_averages_its_units():
    # Ten units of one row with errors of 4 or 14, and one of 990 rows with errors of 1.
    errors, unit = [4, 14] * 5 + [1] * 990, [*range(1, 11), *[0] * 990]
    frame = of_errors(errors, 0, unit=unit, g=0)
    check = frame.reg.check("y", "a", by="g", per="unit", limits={"mae": 3})
    assert check.table.filter(level=1)["value", "status"].row(0) == (pytest.approx(91 / 11), "fail")


def week(worse_by):
    """Segment 0 has 3,000 rows a day and is better. Segment 1 has 30, and is worse by so much."""
    day, is_small = np.arange(7).repeat(3030), np.tile(np.arange(3030) >= 3000, 7)
    return of_errors(np.where(is_small, 12 + np.array(worse_by)[day], 11), 12, day=day, g=is_small)


@pytest.mark.parametrize("worse_by", [[4, 5, 4, 5, 4, 5, 4], [60, 62, 58, 61, 59, 40, 5]])
def test_a_segment_that_is_worse_every_day_fails_however_unevenly(worse_by):
    check = gate(week(worse_by), by="g", cluster="day", metric="mae", margin=0.02, max_ratio=None)
    assert check.table.filter(rule="baseline")["status"].to_list() == ["pass", "fail", "pass"]


@pytest.mark.parametrize(
    ("metric", "max_ratio", "status"),
    [
        ("mae", 2, "fail"),
        ("mae", 4.8, "fail"),  # chance is allowed 1.97 / √210 more
        ("mae", 4.9, "not tested"),
        ("mae", None, "not tested"),
        ("bias", 2, "fail"),
        ("bias", None, "not tested"),
    ],
)
def test_one_awful_day_fails_by_the_ratio(metric, max_ratio, status):
    frame = week([0] * 6 + [7 * 4 * 12])  # five times the error in all
    assert (
        statuses(gate(frame, by="g", cluster="day", metric=metric, max_ratio=max_ratio))[1]
        == status
    )


@pytest.mark.parametrize(("excess", "status"), [(0.99, "not tested"), (1.01, "fail")])
@pytest.mark.parametrize(("metric", "power"), [("mae", 1), ("rmse", 2), ("mse", 2)])
def test_a_steady_excess_is_set_against_a_quarter_of_the_baselines_error(
    metric, power, excess, status
):
    old = np.array([1.0, 4, 2, 8, 5, 7, 3])
    # An error that is a quarter larger has a square that is, to first order, a half larger.
    losses = old + excess * stats.t.ppf(0.95, 6) * power / 4 * old.mean() / math.sqrt(7)
    frame = of_errors(losses ** (1 / power), old ** (1 / power), g=0)
    assert statuses(gate(frame, by="g", metric=metric, margin=0)) == [status]


@pytest.mark.parametrize(("excess", "status"), [(0.99, "not tested"), (1.01, "fail")])
@pytest.mark.parametrize("metric", ["mae", "bias"])
def test_a_steady_excess_over_a_limit_is_set_against_a_quarter_of_the_limit(metric, excess, status):
    frame = of_errors([5 + excess * stats.t.ppf(0.95, 3) * 5 / 4 / 2] * 4, 0, g=0)
    check = frame.reg.check("y", "a", by="g", limits={metric: 5})
    assert statuses(check, f"{metric} limit") == [status]


@pytest.mark.parametrize(("excess", "status"), [(0.99, "not tested"), (1.01, "fail")])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_steady_bias_is_set_against_the_errors_that_cancel_in_it(sign, excess, status):
    bias = 1 + excess * stats.t.ppf(0.95, 3) / math.sqrt(8)  # the mean absolute error is 1 more
    frame = of_errors(sign * np.tile([2 * bias + 1, -1], 4), 0, g=0, day=np.arange(8) // 2)
    check = frame.reg.check("y", "a", by="g", cluster="day", limits={"bias": 1})
    assert statuses(check, "bias limit") == [status]


@pytest.mark.parametrize(("share", "status"), [(0.21, "not tested"), (0.19, "fail")])
def test_a_steady_shortfall_of_a_share_is_set_against_its_binomial_error(share, status):
    frame = of_errors(np.tile(np.arange(100) >= 100 * share, 4), 0, g=0, day=np.arange(400) // 100)
    limit = 0.251  # 0.251 − 2.353 √(0.251 × 0.749 / 400) is 0.2
    hits = rm.within.with_options(tolerance=0.5)
    check = frame.reg.check("y", "a", by="g", cluster="day", limits={hits: limit})
    assert statuses(check, "within limit") == [status]


@pytest.mark.parametrize(
    ("days", "failed"), [(4, {"baseline": f"{TOO_FEW_UNITS}: it takes at least 5"}), (5, {})]
)
def test_a_few_lucky_days_do_not_pass_a_model(days, failed):
    frame = of_errors([0, 3] * days, 2, day=np.arange(days).repeat(2))
    check = gate(frame, by=None, cluster="day", metric="mae")
    assert_failed_rules(check, failed)


@pytest.mark.parametrize("metric", ["mae", "r2", rm.within.with_options(tolerance=0.5)])
def test_a_model_that_is_worse_in_no_unit_passes_as_an_equal_one_does(metric):
    frame = FRAME[:30].with_columns(a=pl.when(FIRST).then("y").otherwise("b"))
    assert gate(frame, margin=0, metric=metric, cluster=pl.col("id") % 5)


def test_a_segment_beyond_its_threshold_never_passes_and_the_worst_are_listed_first():
    factors = np.repeat([1.01, 1.03, 1.05, 1.02, 1.04, 1, 1.06], 30)
    frame = of_errors([3.5, 1.2] * 105 * factors, [1, 3] * 105, g=np.arange(210) // 30)
    check = gate(frame, by="g", metric="mae", margin=0.02)
    assert statuses(check) == ["not tested"] * 7
    *listed, more = str(check).splitlines()[2:]
    assert [line.split("g=")[1][0] for line in listed] == [*"62413"]
    assert "beyond the threshold of 2.04, which chance could explain" in listed[0]
    assert more == "  not tested  and 2 more: see `.table`"


def test_a_check_without_a_rule_is_an_error():
    with pytest.raises(ValueError, match="no rule"):
        FRAME.reg.check("y", pl.col("a") * 1000, metric="mae")
    with pytest.raises(ValueError, match="no rule"):
        FRAME.reg.summarize("y", "a", by="segment").check(cluster="segment")


def test_a_check_of_the_data_alone_says_so():
    assert "Only the data was checked" in str(FRAME.reg.check("y", "a", limits={}))
    assert str(FRAME.reg.check("y", "a", limits={"mae": 1})) == "Check passed: 2 of 2 rules."


@pytest.mark.parametrize(
    ("least", "failed"), [(0, {}), (0.01, {}), (0.011, {"data": "have an actual, and 1.1% must"})]
)
def test_the_share_of_rows_with_an_actual_is_given(least, failed):
    frame = FRAME.with_columns(pl.when(pl.col("id") % 100 == 0).then("y"))
    check = frame.reg.check("y", "a", limits={"mae": 2}, min_labelled=least)
    assert_failed_rules(check, failed)
    assert "1% of the rows have an actual" in str(check)


def test_nearly_all_labels_do_not_read_as_all():
    frame = FRAME.with_columns(pl.when(~FIRST).then("y"))
    assert "99.995% of" in str(frame.reg.check("y", "a", limits={}))


@pytest.mark.parametrize(
    ("factor", "status", "words"), [(0.5, "pass", "accepted without a test"), (2, "fail", BEYOND)]
)
def test_max_error_is_taken_as_it_is(factor, status, words):
    check = gate(FRAME.with_columns(a=pl.col("y") + factor * ERROR), metric="max_error")
    whole = check.table.filter(rule="baseline", level=0).row(0, named=True)
    assert (whole["status"], check.passed) == (status, status == "pass")
    assert words in whole["reason"]


def test_a_model_that_is_not_shown_to_be_as_good_gets_advice():
    frame = FRAME[:50].with_columns(a=pl.col("y") + (pl.col("b") - pl.col("y")).reverse())
    assert "use more data or a wider margin" in str(gate(frame, metric="mae"))


@pytest.mark.parametrize(
    ("reach", "status", "threshold"),
    [(1.2, "fail", 0.85), (1.645, "pass", None), (3, "fail", 0.95)],
)
def test_a_range_bounds_coverage_on_both_sides(reach, status, threshold):
    covered = rm.coverage.with_options(lower=pl.col("a") - reach, upper=pl.col("a") + reach)
    table = FRAME.reg.check("y", "a", by="segment", limits={covered: (0.85, 0.95)}).table
    assert set(table.filter(rule="coverage limit")["status"]) == {status}
    assert threshold is None or set(table.filter(status="fail")["threshold"]) == {threshold}


def test_twenty_hits_in_a_row_do_not_show_that_coverage_is_too_high():
    covered = rm.coverage.with_options(lower=-1, upper=1)
    check = of_errors([0] * 20, 0, g=0).reg.check("y", "a", by="g", limits={covered: (0.85, 0.95)})
    assert statuses(check, "coverage limit") == ["not tested"]  # 0.95²⁰ is 36%


@pytest.mark.parametrize(
    ("options", "failed"),
    [
        ({"per": "fold"}, {}),
        ({"folds": "fold"}, {}),
        ({"folds": "fold", "test_share": 1 / 3}, {"baseline": NOT_SHOWN}),
    ],
)
def test_folds_and_their_share_make_the_gate_less_sure(options, failed):
    frame = of_errors([0.65, 1.05] * 10, 1, fold=range(20))
    assert_failed_rules(gate(frame, by=None, metric="mae", margin=0, **options), failed)


@pytest.mark.parametrize(("metric", "margin"), [("median_ae", 0.01), ("pearson", 0.15)])
def test_other_metrics_get_the_usual_test(metric, margin):
    frame = FRAME[:6000:4].with_columns(
        a=pl.col("y") + ERROR * pl.when(segment=1).then(1.6).otherwise(0.4)
    )
    check = gate(frame, metric=metric, margin=margin)
    assert check.table.filter(rule="baseline")["status"].to_list() == [
        "pass",
        "fail",
        "pass",
        "pass",
    ]


def test_a_segment_without_events_borrows_the_spread_of_all_rows():
    frame = equal_models("claims", 40, 50)
    assert (frame.group_by("segment").agg(pl.sum("y"))["y"] == 0).any()
    assert "fail" not in statuses(frame.reg.check("y", "high", baseline="low", by="segment"))
    assert "fail" not in statuses(
        frame.reg.check("y", 1, by="segment", limits={"bias": 0.5}), "bias limit"
    )
    assert "too few actuals" in str(frame[:100].reg.check("y", "a", baseline="b", margin=0.5))


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize(
    ("factor", "failed"), [(1 + 1e-12, {}), (1 + 1e-6, {"baseline": NOT_SHOWN})]
)
def test_only_rounding_counts_as_no_worse_at_any_scale(scale, factor, failed):
    frame = pl.DataFrame({"y": 0, "old": [3.0, 5, 4, 4, 4], "new": [3 * factor, 4, 4, 4, 4]})
    frame *= scale
    assert_failed_rules(frame.reg.check("y", "new", baseline="old", metric="mae"), failed)


def test_a_median_is_gated_by_resampling():
    frame = trials(1, 400).with_columns(rival=2 * pl.col("rival") - pl.col("y"))
    rules = {"metric": "median_ae", "by": "trial"}
    assert frame.reg.check("y", "p", baseline="rival", **rules).passed
    assert_failed_rules(
        frame.reg.check("y", "rival", baseline="p", **rules),
        {"baseline": BEYOND, "baseline in 0": f"shown to be {BEYOND}"},
    )


def test_a_binary_key_goes_to_json_as_hexadecimal():
    frame = pl.DataFrame({"k": b"\xff", "y": 0, "p": [1, 2]})
    outcome = frame.reg.check("y", "p", by="k", limits={"mae": 9}).to_dict()
    assert json.loads(json.dumps(outcome, allow_nan=False))["rules"][0]["k"] == "ff"


STORES = FRAME.with_columns(store=pl.col("id") % 50, odd=pl.col("id") % 7 == 0)


@pytest.mark.parametrize("by", [["segment", "store"], ["store", "segment"]])
def test_a_second_key_hides_no_failure(by):
    frame = STORES.with_columns(a=pl.col("y") + ERROR * pl.when(segment=3).then(1.2).otherwise(0.9))
    check = gate(frame, by=by)
    failed = check.table.filter(status="fail", level=1)
    assert failed["segment", "store"].rows() == [(3, None)]
    assert failed["reason"].item().endswith("; judged by segment")
    assert "  fail  baseline, in segment=3: " in str(check)


def test_each_key_and_each_leading_subset_is_judged_as_by_itself():
    rules = {"limits": {"mae": 0.8}, "margin": 0.01, "cluster": pl.col("id") % 9}
    table = gate(STORES, by=["segment", "store", "odd"], **rules).table.filter(pl.col("level") > 0)
    keys = pl.col("reason").str.split("; judged by ").list[1]
    groupings = table.with_columns(keys=keys).partition_by("keys", as_dict=True)
    assert len(groupings) == 5
    for by in (["segment"], ["store"], ["odd"], ["segment", "store"]):
        alone = gate(STORES, by=by, **rules).table.filter(level=len(by))
        columns = [*by, "level", "rule", "value", "threshold", "status"]
        assert_tables_match(groupings[" and ".join(by),][columns], alone[columns])


def test_targets_are_checked_for_their_data_alone():
    frame = FRAME.select("segment", y="y", z="y", y_p="a", z_p=pl.when(~FIRST).then("a"))
    check = frame.reg.check(["y", "z"], "{target}_p", by="segment", limits={})
    assert check.table["target", "status"].rows() == [("y", "pass"), ("z", "fail")]
    assert_failed_rules(check, {"data in z": "no prediction for 1 of 20,000 rows"})


@pytest.mark.parametrize("metric", ["mae", "r2", "bias"])
def test_a_model_that_equals_the_actual_looks_like_a_leak(metric):
    exact, rounded = (FRAME.with_columns(a=pl.col("y").cast(t)) for t in (pl.Float64, pl.Float32))
    assert "looks like a leak" in str(exact.reg.check("y", "a", limits={metric: 0.5}))
    assert "looks like a leak" in str(gate(rounded, metric=metric))
    assert "leak" not in str(gate(FRAME.with_columns(a=pl.col("y") + ERROR / 5), metric=metric))


@pytest.mark.parametrize("metric", [rm.bias, rm.within.with_options(tolerance=1), rm.median_ae])
def test_a_perfect_score_of_a_model_with_errors_is_no_leak(metric):
    frame = of_errors([1, -1, 0, 0, 0], 0)
    assert "leak" not in str(frame.reg.check("y", "a", limits={metric: 1}))


def test_a_median_on_few_rows_is_not_told_that_fewer_would_do():
    frame = pl.select(y=pl.int_range(7)).with_columns(
        old=pl.col("y") * 2 + 1, new=pl.col("y") * 1.5
    )
    table = frame.reg.check("y", "new", baseline="old", metric="median_ae").table
    status, reason = table.filter(rule="baseline")["status", "reason"].row(0)
    assert status == "fail"
    assert reason.endswith(TOO_FEW_UNITS)


def test_the_default_metric_is_the_same_by_name_and_as_an_object():
    rows = pl.DataFrame({"y": [3, 9], "draws": [[1, 2, 3, 4], [5, 6]]})
    for metric in ("rmse", rm.rmse):
        outcome = rows.reg.check("y", "draws", metric=metric, limits={"crps": 5})
        assert outcome.table["rule", "status"].rows() == [("data", "pass"), ("crps limit", "pass")]


P90 = rm.error_quantile.with_options(quantile=0.9, accuracy=0.01)


@pytest.mark.parametrize("metric", ["mae", "r2", "bias", "pearson", "median_ae", P90])
@pytest.mark.parametrize("cluster", [None, "day"])
@pytest.mark.parametrize("weights", [None, "id"])
def test_one_worse_row_ends_the_pass_of_an_equal_model(metric, cluster, weights):
    equal = FRAME[:60].with_columns(
        a="b", b=pl.when(pl.col("id") != 7).then("b"), day=pl.col("id") % 6
    )
    worse = equal.with_columns(a=pl.when(id=9).then(pl.col("y") + 1.5 * ERROR).otherwise("a"))
    rules = {"margin": 0, "by": None, "metric": metric, "cluster": cluster, "weights": weights}
    statuses = [gate(frame, **rules).table["status"][1] for frame in (equal, worse)]
    assert statuses == ["pass", "fail"]
