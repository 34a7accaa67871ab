"""A segment that is grossly worse fails the gate, however few clusters it has."""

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


def young_status(frame, **rules):
    table = frame.reg.check("y", "new", by="young", cluster="day", **rules).table
    return table.filter("young")["status"].item()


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


@pytest.mark.parametrize(("factor", "status"), [(0.99, "not tested"), (1.01, "fail")])
@pytest.mark.parametrize("rows", [1, 3, 40])
@pytest.mark.parametrize("rules", [{"baseline": "old", "metric": "mae"}, {"limits": {"mae": 4}}])
def test_it_takes_twice_the_error_and_the_tail_of_a_gamma(rules, rows, factor, status):
    ratio = max(2, stats.gamma.isf(0.05, rows) / rows)
    frame = pl.DataFrame({"y": 0, "old": 4, "new": [4 * ratio * factor] * rows})
    assert young_status(frame.with_columns(young=True, day=0), **rules) == status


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


def test_a_reason_does_not_claim_that_the_gamma_test_showed_the_margin_to_be_exceeded():
    """With a margin of 100%, two rows show 2.7 to be above the baseline's 1, but not above 2."""
    young = pl.int_range(902) < 2
    frame = pl.select(young=young, y=5.0, old=6.0, new=pl.when(young).then(7.7).otherwise(5.5))
    check = frame.reg.check("y", "new", baseline="old", margin=1.0, by="young")
    words = "for 'old', beyond the threshold of 2, and over the `max_ratio` of 2"
    assert_failed_rules(check, {"baseline in True": words})
