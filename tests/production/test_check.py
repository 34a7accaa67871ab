"""The release gate."""

import datetime as dt
import json
import math

import numpy as np
import polars as pl
import pytest
from simulated import equal_models

import polars_regmetrics as rm

FRAME = equal_models("normal", 10, 2000).with_row_index("id")
ERROR, FIRST = pl.col("a") - pl.col("y"), pl.col("id") == 0
LONG = rm.long("pred", model="model", row="id")


def gate(frame, **options):
    return frame.reg.check("y", "a", **{"baseline": "b", "margin": 0.05, "by": "segment"} | options)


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
    ]
    whole = check.table.filter(level=0)
    assert whole["rule"].to_list() == ["data", "mae limit", "r2 limit", "baseline"]
    rmse = [math.sqrt(((FRAME[m] - FRAME["y"]) ** 2).mean()) for m in "ab"]
    assert whole["value", "threshold"].row(-1) == pytest.approx((rmse[0], 1.05 * rmse[1]))
    assert check.table.height == 4 + 3 * 10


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


@pytest.mark.parametrize("fault", BROKEN)
@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_a_broken_model_never_passes(fault, metric):
    frame = FRAME.with_columns(a=BROKEN[fault])
    assert not gate(frame, metric=metric).passed
    assert not as_log(frame).reg.check(
        "y", LONG, baseline="b", margin=0.05, by="segment", metric=metric
    )


def test_rows_that_a_log_lacks_are_missing_whatever_the_metric_reads():
    log, mase = as_log(FRAME.with_columns(a=BROKEN["one missing"])), rm.mase.with_options(scale="w")
    assert not log.reg.check("y", LONG, baseline="b", margin=0.05, metric=mase)
    assert log.reg.check("y", rm.long("pred", model="model")).table["status"].to_list() == [
        "fail",
        "pass",
    ]


@pytest.mark.parametrize("frame", [FRAME.clear(), FRAME.with_columns(y=None)])
def test_no_rows_fail(frame):
    assert not gate(frame, limits={"mae": 1})
    assert not as_log(frame).reg.check("y", LONG, baseline="b")


def test_late_labels_are_not_the_models_fault():
    late = FRAME.with_columns(
        pl.when(pl.col("segment") > 1).then("y"), pl.when(pl.col("segment") > 0).then("a")
    )
    check = gate(late)
    assert check.passed
    assert check.table.filter(status="not tested")["segment"].to_list() == [0, 1]


@pytest.mark.parametrize(("allowed", "passed"), [(0.1, True), (0.09, False)])
def test_max_missing(allowed, passed):
    assert (
        gate(
            FRAME.with_columns(pl.when(pl.col("id") % 10 > 0).then("a")), max_missing=allowed
        ).passed
        == passed
    )


def test_a_baseline_that_covers_few_rows_proves_nothing():
    frame = FRAME.with_columns(
        a=pl.when(FIRST).then("b").otherwise(1e6), b=pl.when(FIRST).then("b")
    )
    assert "both predict only 1 of 20,000 rows" in str(gate(frame))


def test_units_that_the_model_leaves_without_a_score_are_missing():
    options = {"per": "segment", "limits": {"pearson": 0.5}}
    assert not FRAME.with_columns(a=pl.when(segment=0).then("a").otherwise(0)).reg.check(
        "y", "a", **options
    )
    assert FRAME.with_columns(y=pl.when(segment=0).then(0).otherwise("y")).reg.check(
        "y", "a", **options
    )


@pytest.mark.parametrize("metric", ["rmse", "r2", "bias", "median_ae", "max_error"])
@pytest.mark.parametrize("rows", [2, 300])
def test_equal_predictions_pass_without_a_margin(metric, rows):
    assert gate(FRAME[:rows].with_columns(a="b"), margin=0, metric=metric)


def test_a_model_that_is_not_shown_to_be_as_good_fails():
    assert not gate(FRAME[:50], margin=0.02)
    assert "could not be tested" in str(gate(FRAME[:2]))


@pytest.mark.parametrize("metric", ["rmse", "r2", rm.nrmse.with_options(normalize="range")])
@pytest.mark.parametrize("margin", [0, 0.05])
def test_a_better_model_passes_with_any_margin(metric, margin):
    assert gate(FRAME.with_columns(a=pl.col("y") + ERROR / 2), metric=metric, margin=margin)


def test_a_model_at_the_margin_passes_one_time_in_twenty():
    runs = equal_models("normal", 1, 1000, runs=200).with_columns(a=pl.col("y") + 1.02 * ERROR)
    passes = [gate(run, by=None, margin=0.02).passed for run in runs.partition_by("run")]
    assert np.mean(passes) <= 0.075


@pytest.mark.parametrize(
    ("limits", "passed"),
    [
        ({"mae": 0.85}, True),
        ({"mae": 0.75}, False),
        ({"r2": 0.85}, True),
        ({"r2": 0.9}, False),
        ({"bias": 0.6}, True),
        ({"bias": 0.4}, False),
    ],
)
def test_a_limit_is_on_the_metrics_bad_side(limits, passed):
    frame = FRAME.with_columns(pl.col("a") - 0.5 * ("bias" in limits))
    assert frame.reg.check("y", "a", limits=limits, by="segment").passed == passed


def test_a_segment_fails_a_limit_only_if_it_is_shown_to():
    frame = FRAME.with_columns(a=pl.col("y") + ERROR * pl.when(segment=3).then(1.2).otherwise(0.99))
    table = frame.reg.check("y", "a", limits={"mae": 0.81}, by="segment").table
    assert table.filter(status="fail", level=1)["segment"].to_list() == [3]
    assert set(table.filter(pl.col("value") > 0.81)["status"]) == {"fail", "not tested"}


def test_the_message_names_the_rule_the_segment_the_threshold_and_what_was_not_tested():
    frame = FRAME.with_columns(
        a=BROKEN["bad in one segment"], segment=pl.when(~FIRST).then("segment")
    )
    with pytest.raises(rm.CheckFailed) as caught:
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


@pytest.mark.parametrize(("first_scaled", "passed"), [(1, True), (9, False)])
def test_units_without_a_scale_are_counted_and_must_be_few(first_scaled, passed):
    mase = rm.mase.with_options(scale=pl.col("segment") >= first_scaled)
    check = FRAME.reg.check("y", "a", per="segment", limits={mase: 1})
    assert check.passed == passed
    assert f"{2000 * first_scaled:,} more lack a scale" in check.table["reason"][0]


def of_errors(new, old, **columns):
    """Ready-made errors: the actual is 0."""
    return pl.DataFrame({"y": 0.0, "a": new, "b": old, **columns}, strict=False)


def statuses(check, rule="baseline"):
    return check.table.filter(rule=rule, level=1)["status"].to_list()


def week(worse_by):
    """Segment 0 has 3,000 rows a day and is better. Segment 1 has 30, and is worse by so much."""
    day, is_small = np.arange(7).repeat(3030), np.tile(np.arange(3030) >= 3000, 7)
    return of_errors(np.where(is_small, 12 + np.array(worse_by)[day], 11), 12, day=day, g=is_small)
