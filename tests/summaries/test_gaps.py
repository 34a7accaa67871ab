"""What a summary decides when rows lack a label or a prediction."""

import io

import numpy as np
import polars as pl
import pytest
from released import DATA, daily_rows
from support import assert_failed_rules, assert_tables_match, quietly

import polars_regmetrics as rm

T = pl.col("t")
# Ten days of twenty rows. `new` misses by 1 and `old` by 2.
ROWS = pl.select(t=pl.int_range(200)).with_columns(day=T // 20, y=10 + T % 7)
ROWS = ROWS.with_columns(new=pl.col("y") + 1, old=pl.col("y") + 2)
RULES = {"baseline": "old", "metric": "mae", "cluster": "day"}


def daily(rows, models=("new", "old"), **options):
    return rows.reg.summarize("y", list(models), by="day", metrics="mae", **options)


def failures(outcome):
    return dict(outcome.table.filter(status="fail")["rule", "reason"].rows())


def test_predictions_that_every_model_lacks_are_missing():
    outcome = daily(ROWS.with_columns(pl.when(T % 5 > 1).then(pl.col("new", "old")))).check(**RULES)
    assert list(failures(outcome)) == ["data"]
    assert "no prediction for 80 of 200 rows" in failures(outcome)["data"]


def test_models_that_skip_different_rows_are_compared_on_the_rest():
    is_hard, is_easy = T % 20 == 0, T % 20 == 1
    rows = ROWS.with_columns(
        new=pl.when(~is_hard).then(pl.col("y") + 3),
        old=pl.when(~is_easy).then(pl.col("y") + 2 + 100 * is_hard),
    )
    with pytest.warns(rm.RegmetricsWarning, match="20 of 200 rows with an actual are left out"):
        table = daily(rows).compare(**RULES)
    assert table["n", "value", "baseline_value", "verdict"].row(0) == (
        180,
        3,
        2,
        "baseline is better",
    )
    outcome = daily(rows).check(max_missing=0.1, **RULES)
    assert_failed_rules(outcome, {"baseline": "mae is 3 against 2 for 'old', beyond the threshold"})


def test_rows_that_the_baseline_lacks_are_not_held_against_the_model():
    outcome = daily(ROWS.with_columns(pl.when(T % 20 > 0).then("old"))).check(**RULES)
    assert outcome.passed
    assert "on 190 of 200 rows with an actual" in outcome.table.filter(rule="baseline")["reason"][0]


def test_late_labels_of_one_model_are_not_missing_predictions():
    summary = daily(ROWS.with_columns(pl.when(T < 150).then("y")), ["new"])
    outcome = summary.check(cluster="day", limits={"mae": 2})
    assert str(outcome) == "Check passed: 2 of 2 rules. 75% of the rows have an actual."


def test_the_rule_on_few_events_applies():
    claims = ROWS.with_columns(y=100 * (T % 33 == 0), new=1, old=2)
    assert "too few actuals are non-zero" in failures(daily(claims).check(**RULES))["baseline"]


def test_bad_values_are_named():
    rows = ROWS.with_columns(new=pl.when(T < 3).then(np.nan).otherwise("new"))
    reason = failures(daily(rows).check(**RULES))["data"]
    assert reason == "mae is NaN, because 'new' is NaN (3 rows)"


def test_a_model_cannot_pass_by_giving_only_the_outer_levels():
    forecasts = pl.DataFrame(
        {"model": ["new"] * 2 + ["old"] * 3, "level": [0.01, 0.99, 0.01, 0.5, 0.99]}
    )
    rows = ROWS.join(forecasts, how="cross").with_columns(value=pl.col("y") + pl.col("level"))
    hub, wis = rm.long("value", model="model", row="t", quantile="level"), "weighted_interval_score"
    low = rm.pinball.with_options(quantile=0.01)
    summary = quietly(rows.reg.summarize, "y", hub, by="day", metrics=[wis, low])
    outcome = summary.check(**RULES | {"metric": wis})
    assert "different quantile levels in 200 of 200 cases" in failures(outcome)["data"]
    assert summary.check(**RULES | {"metric": low}).passed  # both give that level


@pytest.mark.parametrize(
    ("row", "change", "words"),
    [(None, 0, "does not name its cases"), ("t", 1, "differ on the actual, the weight or a key")],
)
def test_a_log_whose_rows_cannot_be_paired_is_refused(row, change, words):
    log = ROWS.unpivot(["new", "old"], index=["t", "day", "y"])
    log = log.with_columns(pl.col("y") + change * (pl.int_range(pl.len()) == 0))
    summary = log.reg.summarize("y", rm.long("value", model="variable", row=row), by="day")
    for table in (summary.compare, summary.check):
        with pytest.raises(ValueError, match=words):
            table(**RULES)
    assert summary.check(cluster="day", limits={"mae": 3}).passed


def stored_table(summary):
    summary.write_parquet(file := io.BytesIO())
    return pl.read_parquet(io.BytesIO(file.getvalue()))


MANY = [f"m{i}" for i in range(70)]
# On day 0 each of 70 rows lacks another model. On the other days one row lacks the first.
CROWDED = pl.select(t=pl.int_range(420)).with_columns(day=T // 70, y=T % 7)
CROWDED = CROWDED.with_columns(
    pl.when((i != T) & ((T % 70 > 0) | (i > 0))).then(pl.col("y") + i + T % 2).alias(model)
    for i, model in enumerate(MANY)
)


@pytest.mark.slow
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1]])
@pytest.mark.parametrize("part", [T % 3, (T % 70 - 67).clip(0)], ids=["even", "one too many alone"])
def test_too_many_cells_are_merged_whatever_the_order(part, order):
    parts = [daily(CROWDED.filter(part == i), MANY) for i in order]
    merged, whole = parts[0].merge(parts[1]).merge(parts[2]), daily(CROWDED, MANY)
    assert_tables_match(stored_table(merged), stored_table(whole))
    sizes = stored_table(merged)["day"].value_counts().sort("day")["count"]
    assert sizes.to_list() == [70] + [2 * 70] * 5
    assert_tables_match(merged.evaluate([]), CROWDED.reg.evaluate("y", MANY, metrics="mae"))


def test_past_the_bound_a_summary_refuses_to_pair_and_the_rows_do_not():
    summary, rules = daily(CROWDED, MANY), RULES | {"baseline": "m1"}
    with pytest.raises(ValueError, match="patterns of nulls times models exceed 4,096"):
        summary.compare(**rules)
    table = quietly(CROWDED.reg.compare, "y", MANY, **rules)
    assert table["n", "difference"].row(-1) == (418, pytest.approx(68))
    later = quietly(summary.filter(pl.col("day") > 0).compare, **rules)
    assert later["n"].to_list() == [345] + [350] * 68


@pytest.mark.parametrize("rules", [RULES, {"cluster": "day", "limits": {"mae": 3}}])
def test_rows_in_a_summary_without_the_model_are_missing(rules):
    history = daily(ROWS[:60], ["old"]).merge(daily(ROWS[60:]), align=True)
    assert history.compare(**RULES)["n", "difference"].row(0) == (140, -1)
    assert_failed_rules(history.check(**rules), {"data": "no prediction for 60 of 200 rows"})
    assert history.check(**rules, max_missing=0.3).passed


def test_so_are_those_of_a_part_of_a_day():
    history = daily(ROWS.filter(T % 4 == 0), ["old"]).merge(
        daily(ROWS.filter(T % 4 > 0)), align=True
    )
    assert_failed_rules(history.check(**RULES), {"data": "no prediction for 50 of 200 rows"})


def test_models_that_served_different_cases_are_not_paired():
    others = ROWS.with_columns(pl.col("y", "old") * 10)
    history = daily(ROWS, ["new"]).merge(daily(others, ["old"]), align=True)
    assert quietly(history.compare, **RULES)["n", "verdict"].row(0) == (0, "cannot tell")
    assert_failed_rules(
        history.check(**RULES),
        {"data": "no prediction for 200 of 400 rows", "baseline": "both predict only 0 of 400"},
    )


def test_a_summary_of_the_baseline_alone_fails():
    assert failures(daily(ROWS, ["old"]).check(**RULES)) == {"data": "no row has a model to check"}


def apart(rows):
    return daily(rows, ["new"]).merge(daily(rows, ["old"]), align=True)


@pytest.mark.parametrize("shift", [0, -13, 1e9])
def test_separate_summaries_pair_where_their_counts_and_mean_actuals_agree(shift):
    rows = ROWS.with_columns(pl.col("y", "new", "old") + shift)
    history = daily(rows, ["new"]).merge(daily(rows.reverse(), ["old"]), align=True)
    assert history.compare(**RULES)["n", "difference"].row(0) == (200, -1)
    assert str(history.check(**RULES)) == "Check passed: 2 of 2 rules."


@pytest.mark.parametrize(("skipped", "paired"), [(1, 160), (7, 179)])
def test_where_rows_are_missing_a_mean_actual_may_agree_by_chance(skipped, paired):
    rows = ROWS.with_columns(
        pl.when(T > 0).then("new"), pl.when(~T.is_in([skipped, 20])).then("old")
    )
    with pytest.warns(rm.RegmetricsWarning, match=f"{200 - paired} of 200") as caught:
        assert apart(rows).compare(**RULES)["n"].item() == paired
    assert ("On 19 rows, the summaries do not show" in str(caught[0].message)) == (skipped == 7)


def test_a_gap_in_a_baseline_that_was_summarized_apart_does_not_lift_the_margin():
    rows = ROWS.with_columns(pl.when(T > 0).then("old"), new=pl.col("new") + 2.5 * (T < 20))
    words = "20 rows cannot be paired, as the baseline was summarized apart"
    assert_failed_rules(apart(rows).check(**RULES), {"data": words})
    new_market = rows.with_columns(pl.when(T >= 20).then("old"))
    assert apart(new_market).check(**RULES).passed


def test_one_day_with_a_conflict_hides_no_absent_days():
    log = ROWS.unpivot(["new", "old"], index=["t", "day", "y"])
    is_new = pl.col("variable") == "new"
    log = log.filter(pl.when(is_new).then(T >= 80).otherwise(T < 120))
    log = log.with_columns(pl.col("y") + (is_new & (T == 90)))
    predicted = rm.long("value", model="variable", row="t")
    first, *rest = (day.reg.summarize("y", predicted, by="day") for day in log.partition_by("day"))
    table = first.merge(*rest, align=True).check(cluster="day", limits={}).table
    assert table["status", "value"].rows() == [("fail", 0.4)] * 2


OLD_RULES = RULES | {"baseline": "base"}


@pytest.mark.parametrize("name", ["summary-format-2", "summary-format-1-log"])
def test_an_older_file_pairs_by_count_beside_a_new_one(name):
    old = rm.read_summary(DATA / f"{name}.parquet")
    later = daily_rows().with_columns(pl.col("day") + 12)
    history = quietly(old.merge, daily(later, ["p", "base"]), align=True)
    with pytest.warns(rm.RegmetricsWarning, match="paired by their counts alone"):
        table = history.compare(**OLD_RULES)
    paired = pl.concat([daily_rows().filter(pl.col("day") != 3), later]).drop_nulls()
    errors = [(paired[model] - paired["y"]).abs().mean() for model in ("p", "base")]
    assert table["n", "value", "baseline_value"].row(0) == pytest.approx((paired.height, *errors))


def test_a_gate_on_an_older_file_counts_the_known_gaps_and_names_the_others():
    old = rm.read_summary(DATA / "summary-format-2.parquet")
    with pytest.warns(rm.RegmetricsWarning, match="do not say whether 8 rows lack an actual"):
        strict, lenient = (old.check(max_missing=share, **OLD_RULES) for share in (0, 0.02))
    assert "no prediction for 2 of 112 rows" in failures(strict)["data"]
    assert lenient.passed
    assert "so those could not be checked" in str(lenient)


def test_events_that_an_older_file_did_not_count_are_not_taken_as_none(tmp_path):
    old = rm.read_summary(DATA / "summary-format-2.parquet")
    zeros = daily_rows()[:12].with_columns(y=pl.Series([5] + [0] * 11))
    quietly(old.merge, daily(zeros, ["p", "base"]), align=True).write_parquet(tmp_path / "again")
    assert quietly(rm.read_summary(tmp_path / "again").compare, **OLD_RULES)["p_value"].item() < 1
