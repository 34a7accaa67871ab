"""Few rows take a quicker route than many, and both give the same results."""

from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from support import MERGING, assert_tables_match, frames, quietly, sample, weighted_or_not

import polars_regmetrics as rm

METRICS = [variant.metric.alias(f"m{i}") for i, variant in enumerate(MERGING)]


def as_if_large():
    return mock.patch("polars_regmetrics._core.engines.MIN_STREAMED_ROWS", 0)


def assert_both_routes_match(call):
    with as_if_large():
        expected = quietly(call)
    assert_tables_match(quietly(call), expected)


@weighted_or_not
@given(frames())
def test_a_table_of_odd_rows_is_the_same_on_both_routes(weights, frame):
    options = {"by": "g", "weights": weights, "metrics": ["mae", "rmsle", "r2", "max_error"]}
    assert_both_routes_match(lambda: rm.evaluate(frame, "y", ["p", "base"], **options, totals=True))
    assert_both_routes_match(lambda: rm.summarize(frame, "y", ["p", "base"], **options).evaluate())


@weighted_or_not
def test_every_metric_that_merges_is_the_same_on_both_routes(weights):
    frame = sample().with_columns(pl.when(pl.col("t") % 7 > 0).then("p"))
    options = {"by": "g", "weights": weights, "metrics": METRICS}
    assert_both_routes_match(lambda: rm.evaluate(frame, "y", ["p", "base"], **options))


def test_more_models_than_a_word_has_bits_are_paired_the_same_on_both_routes():
    rng = np.random.default_rng(0)
    models = {f"p{i}": pl.Series(rng.random(60)).scatter(i % 5, None) for i in range(70)}
    frame = sample().with_columns(**models)

    def compare():
        summary = rm.summarize(frame, "y", list(models), by="g", metrics="mae")
        return summary.compare(baseline="p69", cluster="g")

    assert_both_routes_match(compare)


@weighted_or_not
@pytest.mark.parametrize("metric", [rm.r2, rm.rmsle, rm.max_error], ids=str)
@given(frames())
def test_a_score_of_arrays_is_the_same_on_both_routes(metric, weights, frame):
    def score():
        value = metric.score(frame["y"], frame["p"], weights=weights and frame[weights])
        return pl.DataFrame({"value": [value]}, {"value": pl.Float64})

    assert_both_routes_match(score)


def test_a_plan_is_not_reused_for_other_options_or_a_formula_that_reads_a_variable():
    frame = pl.DataFrame({"y": [0.0], "p": [10.0]})
    factor = 1

    @rm.loss
    def scaled(actual, predicted):
        return factor * (predicted - actual)

    for factor in (1, 2):
        huber = rm.huber.with_options(delta=factor)
        assert rm.evaluate(frame, "y", "p", metrics=scaled)["scaled"].item() == 10 * factor
        assert rm.evaluate(frame, "y", "p", metrics=huber)["huber"].item() == factor * (
            10 - factor / 2
        )


def test_a_users_formula_sees_the_same_rows_on_both_routes():
    share = rm.metric(lambda rows, actual, predicted: rows.mean(actual) / pl.len())
    assert share.score([3, 6, 9], [0, 0, 0]) == 2


def test_a_second_model_costs_a_correlation_no_digits():
    noise = np.random.default_rng(0).normal(size=(2, 5000))
    frame = pl.DataFrame({"y": 1e12 + noise[0], "p": 1e12 + noise[0] + noise[1], "q": 0.0})
    exact = np.corrcoef(frame["y"] - 1e12, frame["p"] - 1e12)[0, 1]
    alone, beside = (rm.evaluate(frame, "y", p, metrics="pearson") for p in ("p", ["p", "q"]))
    assert abs(beside["pearson"][0] - exact) <= 2 * abs(alone["pearson"][0] - exact)
