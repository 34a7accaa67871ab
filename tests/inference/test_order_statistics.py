import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import quietly

import polars_regmetrics as rm


def bounds(frame, quantile, **options):
    metric = rm.error_quantile.with_options(quantile=quantile).alias("q")
    table = quietly(frame.reg.evaluate, 0, "e", metrics=metric, confidence=0.9, **options)
    return table["q_lower", "q_upper"].rows()


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_the_bounds_are_those_of_scipys_quantile_test(quantile):
    sizes = [29, 30, 47, 200, 1001]
    frame = pl.DataFrame({"g": np.repeat(range(5), sizes), "w": 0.1})
    frame = frame.with_columns(e=np.random.default_rng(0).lognormal(size=frame.height))
    expected = [
        tuple(stats.quantile_test(own["e"].to_numpy(), p=quantile).confidence_interval(0.9))
        for own in frame.partition_by("g")
    ]
    assert bounds(frame, quantile, by="g") == expected
    assert bounds(frame, quantile, by="g", weights="w") == expected


@pytest.mark.parametrize(
    ("errors", "quantile"), [(range(28), 0.9), (range(99), 1), ([3] * 50, 0.5)]
)
def test_a_quantile_beyond_the_sample_or_of_a_constant_has_no_bounds(errors, quantile):
    assert bounds(pl.DataFrame({"e": errors}), quantile) == [(None, None)]


def test_weights_that_follow_the_errors_keep_the_level():
    errors = np.random.default_rng(0).exponential(size=300_000)
    frame = pl.DataFrame({"e": errors, "g": np.arange(len(errors)) // 300})
    lower, upper = np.transpose(bounds(frame, 0.5, by="g", weights="e"))
    truth = stats.gamma(2).median()
    assert 0.88 < np.mean((lower <= truth) & (truth <= upper)) < 0.94


@pytest.mark.parametrize(("error", "weight"), [(None, 1.0), (float("nan"), 1.0), (1.0, 0.0)])
def test_a_segment_without_a_value_has_null_bounds(error, weight):
    good = pl.DataFrame({"g": 0, "e": np.arange(100.0), "w": 1.0})
    empty = pl.DataFrame([(1, error, weight)], good.schema, orient="row")
    expected = stats.quantile_test(np.arange(100.0), p=0.9).confidence_interval(0.9)
    found = bounds(pl.concat([good, empty]), 0.9, by="g", weights="w")
    assert found == [tuple(expected), (None, None)]
