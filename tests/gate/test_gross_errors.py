"""A segment that is grossly worse fails the gate, however few clusters it has, or without any."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from simulated import equal_models
from support import assert_failed_rules

import polars_regmetrics as rm

Y = pl.col("y")


def with_young_segment(days, rows=32):
    """On 14 days the new model is much the better. In `young` it is 88 too high."""
    rng, n = np.random.default_rng(0), 7000
    frame = pl.DataFrame({"y": rng.normal(100, 40, n), "error": rng.normal(0, 15.8, n)})
    row = pl.int_range(pl.len())
    return frame.with_columns(young=row < rows, old=Y + pl.col("error")).with_columns(
        day=row % pl.when("young").then(days).otherwise(14),
        new=Y + pl.when("young").then(pl.col("error") + 88).otherwise(pl.col("error") / 2),
    )


def young_status(frame, cluster="day", **rules):
    table = frame.reg.check("y", "new", by="young", cluster=cluster, **rules).table
    return table.filter("young")["status"].item()


def one_bad_row(rows, mean_loss, power=1, others=4):
    """In `young` the baseline misses by 4, and the model on one row alone. 1,000 rows are older."""
    new = [(rows * mean_loss) ** (1 / power)] + [0] * (rows - 1) + [others] * 1000
    frame = pl.DataFrame({"new": new}, strict=False).with_row_index()
    frame = frame.with_columns(young=pl.col("index") < rows, day=pl.col("index") % 7)
    frame = frame.with_columns(y=pl.col("index") % 5 + 1.0)
    return frame.with_columns(
        new=Y + pl.col("new"), old=Y + pl.when("young").then(4).otherwise(others)
    )


def allowed_error(rows, spread=4):
    return 2 * 4 + stats.t.isf(0.05 / 2, rows + 1) * spread / np.sqrt(rows)


NEAR_THE_EDGE = pytest.mark.parametrize(
    ("factor", "status"), [(0.99, "not tested"), (1.01, "fail")]
)


@pytest.mark.slow
@pytest.mark.parametrize("days", [1, 2, 3])
@pytest.mark.parametrize(
    ("metric", "limit"),
    [
        (rm.mae, 30),
        (rm.rmse, 30),
        (rm.r2, 0.7),
        (rm.wape, 0.2),
        (rm.bias, 5),
        (rm.within.with_options(tolerance=25), 0.8),
    ],
)
def test_few_clusters_excuse_no_gross_error(metric, limit, days):
    frame = with_young_segment(days)
    for rules in ({"baseline": "old", "metric": metric}, {"limits": {metric: limit}}):
        assert young_status(frame, **rules) == "fail"
        if days < 3:
            assert young_status(frame, **rules, max_ratio=None) == "not tested"


def test_a_median_and_a_range_are_no_way_round():
    frame, covered = with_young_segment(2), rm.coverage.with_options(lower="low", upper="high")
    assert young_status(frame, limits={"median_ae": 30}) == "fail"
    frame = frame.with_columns(low=pl.col("new") - 13, high=pl.col("new") + 13)
    assert young_status(frame, limits={covered: (0.85, 0.95)}) == "fail"


@NEAR_THE_EDGE
@pytest.mark.parametrize("cluster", ["day", None])
@pytest.mark.parametrize("rows", [1, 3, 40])
@pytest.mark.parametrize("rules", [{"baseline": "old", "metric": "mae"}, {"limits": {"mae": 4}}])
def test_it_takes_twice_the_error_and_more_than_chance(rules, rows, cluster, factor, status):
    frame = one_bad_row(rows, factor * allowed_error(rows))
    assert young_status(frame, cluster, **rules) == status


@NEAR_THE_EDGE
@pytest.mark.parametrize("rows", [1, 40])  # one row has no R²
@pytest.mark.parametrize("metric", ["rmse", "mse", "r2", rm.nrmse])
def test_squared_errors_are_judged_by_their_root(metric, rows, factor, status):
    frame = one_bad_row(rows, (factor * allowed_error(rows)) ** 2, power=2)
    assert young_status(frame, None, baseline="old", metric=metric) == status


@NEAR_THE_EDGE
@pytest.mark.parametrize(("others", "spread"), [(1, 4), (105, 104)])
def test_chance_has_the_larger_spread_of_the_segment_and_all_rows(others, spread, factor, status):
    frame = one_bad_row(10, factor * allowed_error(10, spread), others=others)
    assert young_status(frame, baseline="old", metric="mae") == status


@NEAR_THE_EDGE
@pytest.mark.parametrize("scale", [1, 1e-9])
def test_uneven_weights_count_as_fewer_rows(scale, factor, status):
    rows = (9 + 9) ** 2 / (81 + 9)  # the bad row weighs as much as the other nine
    frame = one_bad_row(10, factor * allowed_error(rows) / 5)
    frame = frame.with_columns(w=scale * pl.when(index=0).then(9).otherwise(1))
    rules = {"baseline": "old", "metric": "mae"}
    assert young_status(frame, None, weights="w", **rules) == status
    summary = frame.reg.summarize("y", ["new", "old"], weights="w", by=["young", "day"])
    assert summary.check(cluster="day", **rules).table.filter("young")["status"].item() == status


@NEAR_THE_EDGE
@pytest.mark.parametrize(("events", "rows"), [(0, 2), (5, 5)])
def test_where_most_actuals_are_0_only_the_others_count(events, rows, factor, status):
    index = pl.col("index")
    is_event = (index < events) | (index > 900)
    frame = one_bad_row(40, factor * allowed_error(rows))
    frame = frame.with_columns(pl.col("y", "new", "old") - Y * ~is_event)
    assert young_status(frame, baseline="old", metric="mae") == status


@pytest.mark.parametrize("cluster", ["day", None])
def test_a_few_huge_errors_break_a_limit(cluster):
    row = pl.int_range(20 + 50 * 2000)
    frame = pl.select(
        y=0, g=(row + 1980) // 2000, day=row % 14, p=pl.when(row < 5).then(1000).otherwise(0.5)
    )
    check = frame.reg.check("y", "p", by="g", cluster=cluster, limits={"mae": 1})
    assert_failed_rules(check, {"mae limit in 0": "mae is 250.375, above the limit of 1, and over"})


@pytest.mark.parametrize("cluster", ["day", None])
@pytest.mark.parametrize("metric", ["mae", "rmse", "r2"])
def test_three_times_a_tiny_error_fails_as_consistently_worse(metric, cluster):
    frame = with_young_segment(14, rows=200)
    error = pl.col("error") * pl.when("young").then(0.001).otherwise(1)
    frame = frame.with_columns(old=Y + error, new=Y + error * pl.when("young").then(3).otherwise(1))
    assert young_status(frame, cluster, baseline="old", metric=metric, margin=0.02) == "fail"


def test_a_baseline_that_was_lucky_on_one_row_blocks_nothing():
    frame = pl.DataFrame({"y": 0, "old": [0.01] + [10] * 99, "new": [3.0] + [9] * 99})
    frame = frame.with_columns(young=pl.col("old") < 1, day=pl.int_range(100) % 7)
    assert young_status(frame, baseline="old", metric="mae") == "not tested"


def test_a_segment_without_an_r2_is_judged_by_its_losses():
    frame = with_young_segment(2).with_columns(
        pl.when("young").then(pl.col(name) - Y).otherwise(name).alias(name)
        for name in ("y", "old", "new")
    )
    assert young_status(frame, baseline="old", metric="r2") == "fail"


@pytest.mark.parametrize(
    ("kind", "rules"),
    [
        ("normal", {"limits": {"bias": 0.05}}),
        ("normal", {"baseline": "b", "metric": "bias"}),
        ("normal", {"baseline": "b", "metric": "max_error"}),
        ("claims", {"baseline": "low"}),
    ],
)
def test_chance_is_not_gross(kind, rules):
    frame = equal_models(kind, 40, 50).with_columns(day=pl.int_range(pl.len()) % 2)
    model = "high" if kind == "claims" else "a"
    table = frame.reg.check("y", model, by="segment", cluster="day", **rules).table
    assert set(table.filter(level=1)["status"]) == {"not tested"}


@pytest.mark.parametrize("others", [1, 1000])
def test_errors_in_other_segments_excuse_no_gross_bias(others):
    row = pl.int_range(212)
    frame = pl.select(young=row < 12, y=0.0, day=pl.when(row >= 12).then(row // 20).otherwise(0))
    errors = pl.when("young").then(20).otherwise(others * (row % 2 * 2 - 1))
    assert young_status(frame.with_columns(new=errors), limits={"bias": 1}) == "fail"


def test_a_reason_does_not_claim_that_a_gross_error_showed_the_margin_to_be_exceeded():
    young = pl.int_range(902) < 2
    frame = pl.select(young=young, y=5.0, old=6.0, new=pl.when(young).then(10).otherwise(5.5))
    check = frame.reg.check("y", "new", baseline="old", margin=1.0, by="young")
    words = "for 'old', beyond the threshold of 2, and over the `max_ratio` of 2"
    assert_failed_rules(check, {"baseline in True": words})


def test_a_segment_within_its_margin_is_not_gross():
    frame = one_bad_row(400, 7.9)
    assert young_status(frame, baseline="old", metric="mae", max_ratio=1.5) == "fail"
    assert young_status(frame, baseline="old", metric="mae", max_ratio=1.5, margin=1) == "pass"
