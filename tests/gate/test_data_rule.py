"""Predictions that are missing or bad fail the gate, with a label or without."""

import math

import polars as pl
import pytest
from support import assert_failed_rules, quietly

import polars_regmetrics as rm

ID, DAY = pl.col("id"), pl.col("day")
IS_LATE = DAY >= 11
# 14 days of 20 rows, of which the last three have no labels. `new` misses by 1 and `old` by 2.
ROWS = pl.select(id=pl.int_range(280)).with_columns(day=ID // 20, new=11.0 + ID % 7)
ROWS = ROWS.with_columns(old=pl.col("new") + 1, y=pl.when(~IS_LATE).then(pl.col("new") - 1))
LOG = rm.long("value", model="variable", row="id")


def checks(frame, **rules):
    """From rows, from a log, and from summaries: of days, and of each model by itself."""
    rules = {"baseline": "old", "metric": "mae"} | rules
    log = frame.unpivot(["new", "old"], index=["id", "y", "day"])
    log = log.filter(pl.col("value").is_not_null() | (pl.col("variable") == "old"))
    days = [day.reg.summarize("y", LOG, by="day") for day in log.partition_by("day")]
    apart = [frame.reg.summarize("y", [model], by="day") for model in ("new", "old")]
    return [
        frame.reg.check("y", "new", **rules),
        log.lazy().reg.check("y", LOG, cluster="day", **rules),
        *(a.merge(*b, align=True).check(cluster="day", **rules) for a, *b in (days, apart)),
    ]


def with_new(value, where=IS_LATE):
    return ROWS.with_columns(new=pl.when(where).then(value).otherwise("new"))


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (None, "no prediction for 60 of 60 rows without an actual (100%; at most 30% may"),
        (math.nan, "'new' is NaN (60 rows)"),
        (-math.inf, "'new' is infinite (60 rows)"),
    ],
)
def test_a_model_that_broke_before_the_labels_came_fails(value, words):
    # 60 are under 30% of all the rows, so the labelled ones must not dilute them.
    for check in checks(with_new(value), max_missing=0.3):
        assert_failed_rules(check, {"data": words})


@pytest.mark.parametrize(("allowed", "passed"), [(0.1, True), (0.09, False)])
def test_rows_without_an_actual_have_their_own_share(allowed, passed):
    for check in checks(with_new(None, IS_LATE & (ID % 10 == 0)), max_missing=allowed):
        assert check.passed == passed
        assert check.table["rule", "value"].row(0) == ("data", 0.1)


def test_a_row_without_a_label_or_any_prediction_is_nobodys():
    for check in checks(ROWS.with_columns(pl.when(~IS_LATE).then(pl.col("new", "old")))):
        assert check.passed


def test_the_baselines_unlabelled_rows_are_not_the_models_fault():
    for old in (None, math.nan):
        frame = ROWS.with_columns(old=pl.when(IS_LATE).then(old).otherwise("old"))
        assert all(checks(frame))


def test_a_log_without_cases_holds_each_model_to_the_most_that_any_predicts():
    log = with_new(None).unpivot(["new", "old"], index=["y", "day"]).drop_nulls("value")
    predicted = rm.long("value", model="variable")
    summary = log.reg.summarize("y", predicted, by="day")
    for check in (
        log.reg.check("y", predicted, limits={}),
        summary.check(cluster="day", limits={}),
    ):
        assert_failed_rules(check, {"data": "60 of 60 rows without an actual"})


@pytest.mark.parametrize("options", [{"metric": "median_ae"}, {"per": "day"}, {"weights": DAY + 1}])
@pytest.mark.parametrize("value", [None, math.nan])
def test_no_option_hides_them(options, value):
    check = with_new(value).reg.check("y", "new", baseline="old", **options)
    assert check.table["rule", "status"].row(0) == ("data", "fail")


@pytest.mark.parametrize(
    ("value", "failed"), [(1, {}), (None, {"data": "60 of 60"}), (math.nan, {"data": "is NaN (60"})]
)
def test_nor_do_weights_that_arrive_with_the_labels(value, failed):
    frame, rules = with_new(value), {"baseline": "old", "cluster": "day"}
    summary = frame.reg.summarize("y", ["new", "old"], weights="y", by="day")
    for check in (frame.reg.check("y", "new", weights="y", **rules), summary.check(**rules)):
        assert_failed_rules(check, failed)


@pytest.mark.parametrize(("value", "words"), [(None, "60 of 60"), (math.nan, "is NaN (60 rows)")])
@pytest.mark.parametrize(
    ("form", "metric"), [("quantile", "weighted_interval_score"), ("sample", "crps")]
)
def test_nor_do_forecasts_of_a_distribution(form, metric, value, words):
    log = with_new(value).unpivot(["new", "old"], index=["id", "y", "day"])
    log = log.join(pl.DataFrame({"k": [0.25, 0.5, 0.75]}), how="cross")
    predicted = rm.long("value", model="variable", row="id", **{form: "k"})
    rules = {"baseline": "old", "metric": metric, "cluster": "day"}
    summary = quietly(log.reg.summarize, "y", predicted, by="day", metrics=metric)
    for check in (log.reg.check("y", predicted, **rules), summary.check(**rules)):
        assert_failed_rules(check, {"data": words})


@pytest.mark.parametrize(("days", "passed"), [(7, True), (6, False)])
def test_half_of_the_rows_must_have_a_label(days, passed):
    frame = ROWS.with_columns(pl.when(days > DAY).then("y"))
    assert [check.passed for check in checks(frame)] == [passed] * 4
    assert all(checks(frame, min_labelled=0.4))


@pytest.mark.parametrize(("lacks_rows", "passed"), [("new", True), ("old", False)])
def test_max_missing_excuses_the_models_rows_and_not_the_baselines(lacks_rows, passed):
    frame = ROWS.filter(~IS_LATE).with_columns(pl.when(ID % 5 == 0).then(lacks_rows))
    for check in checks(frame, max_missing=0.9)[:3]:
        assert_failed_rules(check, {} if passed else {"baseline": "both predict only 44 of 220"})
