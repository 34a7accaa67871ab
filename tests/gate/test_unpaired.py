"""Rows that the model predicts and the baseline does not are judged by themselves."""

import polars as pl
import pytest
from support import assert_failed_rules

import polars_regmetrics as rm

RULE = "rows without a baseline"
TOO_HIGH = "shown to be beyond what `max_ratio` allows"
ROW = pl.int_range(1000)


def with_new_market(error, rows=200, days=10):
    """The baseline misses by 10 and the model by 8, but in the market that the baseline lacks."""
    is_new = rows > ROW
    return pl.select(
        id=ROW,
        y=ROW % 97,
        old=pl.when(~is_new).then(ROW % 97 + 10),
        new=ROW % 97 + pl.when(is_new).then(error).otherwise(8),
        day=ROW % pl.when(is_new).then(days).otherwise(10),
    )


def checks(frame, **rules):
    """From rows, with and without clusters; from a log; and from a summary."""
    rules = {"baseline": "old", "metric": "mae"} | rules
    log = frame.unpivot(["new", "old"], index=["id", "y", "day"]).drop_nulls().lazy()
    return [
        frame.reg.check("y", "new", **rules),
        frame.reg.check("y", "new", cluster="day", **rules),
        log.reg.check("y", rm.long("value", model="variable", row="id"), **rules),
        frame.reg.summarize("y", ["new", "old"], by="day").check(cluster="day", **rules),
    ]


def rule_of(check):
    return check.table.filter(rule=RULE).row(0, named=True)


# Chance is allowed 1.65 × 10 / √200, which is 1.17.
@pytest.mark.parametrize(
    ("error", "status"), [(19, "pass"), (21.1, "not tested"), (21.2, "fail"), (-1e6, "fail")]
)
@pytest.mark.parametrize("max_ratio", [2, None])
def test_they_fail_at_over_twice_the_baselines_error(error, status, max_ratio):
    for check in checks(with_new_market(error), max_ratio=max_ratio):
        rule = rule_of(check)
        assert (rule["value"], rule["threshold"]) == pytest.approx((abs(error), 20))
        assert (rule["status"], check.passed) == (status, status != "fail")
        assert "on 200 rows (20%)" in rule["reason"]
        assert "20% of the rows with an actual have no baseline" in str(check)


def test_the_threshold_of_a_squared_error_has_the_square_of_the_ratio():
    check = with_new_market(19).reg.check("y", "new", baseline="old", metric="mse")
    assert (rule_of(check)["threshold"], rule_of(check)["status"]) == (400, "pass")


@pytest.mark.parametrize("metric", ["rmse", "r2", "bias"])
@pytest.mark.parametrize("rows", [1, 200])
def test_any_metric_sees_a_gross_error_there(metric, rows):
    for check in checks(with_new_market(1000, rows), metric=metric):
        assert_failed_rules(check, {RULE: TOO_HIGH})


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "median_ae"},
        {"metric": "max_error"},
        {"per": pl.col("id") // 20},
        {"weights": pl.col("id") % 3},
        {"by": ["day", pl.col("id") % 2]},
    ],
)
@pytest.mark.parametrize(("error", "status"), [(9, "pass"), (1000, "fail")])
def test_other_options_are_no_way_round(options, error, status):
    check = with_new_market(error).reg.check("y", "new", baseline="old", **options)
    assert rule_of(check)["status"] == status


@pytest.mark.parametrize(
    ("limit", "days", "status"),
    [(50, 1, "pass"), (30, 10, "fail"), (18, 1, "fail")],  # consistently worse, and grossly
)
def test_a_limit_on_the_metric_takes_its_place(limit, status, days):
    for check in checks(with_new_market(40, days=days), limits={"mae": limit}):
        assert (rule_of(check)["threshold"], rule_of(check)["status"]) == (limit, status)
        assert check.passed == (status == "pass")  # the whole has 14.4


@pytest.mark.parametrize("limits", [{"rmse": 50}, {"mae": (1, float("inf"))}])
def test_no_other_limit_does(limits):
    for check in checks(with_new_market(40), limits=limits):
        assert_failed_rules(check, {RULE: TOO_HIGH})


@pytest.mark.parametrize("rules", [{}, {"limits": {"mae": 20}}, {"max_ratio": None}])
def test_what_chance_could_explain_is_not_called_fine(rules):
    for check in checks(with_new_market(25, rows=1), **rules):
        assert (rule_of(check)["status"], check.passed) == ("not tested", True)


def test_days_that_were_summarized_without_the_baseline_are_judged_too():
    frame = with_new_market(1000).with_columns(day=pl.col("id") // 100)
    alone = frame[:200].reg.summarize("y", ["new"], by="day")
    history = alone.merge(frame[200:].reg.summarize("y", ["new", "old"], by="day"), align=True)
    check = history.check(baseline="old", metric="mae", cluster="day")
    assert rule_of(check)["value"] == 1000
    assert_failed_rules(check, {RULE: TOO_HIGH})


def test_only_models_with_such_rows_get_the_rule():
    frame = with_new_market(9).with_columns(other=pl.col("old") - 1)
    table = frame.reg.check("y", ["other", "new"], baseline="old", max_missing=0.5).table
    assert table.filter(rule=RULE)["model"].to_list() == ["new"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "error", "statuses"),
    [(50, 39, ["pass"] * 2), (50, 100, ["pass", "fail"]), (49, 100, ["pass"])],
)
def test_a_healthy_market_does_not_hide_a_wild_one(rows, error, statuses):
    market = pl.when(rows > ROW).then(2).when(ROW < 400).then(1).otherwise(0)
    frame = with_new_market(pl.when(market == 2).then(error).otherwise(8), rows=400)
    frame = frame.with_columns(market=market)
    rules = {"baseline": "old", "metric": "mae", "by": "market"}
    summary = frame.reg.summarize("y", ["new", "old"], by=["day", "market"])
    for check in (frame.reg.check("y", "new", **rules), summary.check(cluster="day", **rules)):
        segments = check.table.filter(rule=RULE, level=1).sort("market")
        assert check.table.filter(rule=RULE, level=0)["status"].item() == "pass"
        assert segments["status"].to_list() == statuses
        assert segments["threshold"].to_list() == pytest.approx([40] * len(statuses))
        assert check.passed == ("fail" not in statuses)
    decision = frame.reg.report("y", "new", baseline="old", by="market").findings["text"][0]
    assert ("must not ship. It is far off in “2”" in decision) == ("fail" in statuses)


def test_a_share_that_could_not_be_twice_as_bad_is_not_called_fine():
    frame = with_new_market(1e6).with_columns(pl.col("old") - 2 * (pl.col("id") % 5 < 2))
    check = frame.reg.check("y", "new", baseline="old", metric=rm.within.with_options(tolerance=9))
    assert rule_of(check)["status"] == "not tested"
