"""Every metric against its formula in exact arithmetic."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    CATALOG,
    ENGINES,
    FORMULAS,
    Variant,
    agrees,
    all_formulas_in_batches,
    both_engines,
    every_formula,
    frames,
    same,
    sample,
    weighted_or_not,
)

import polars_regmetrics as rm


def test_no_metric_is_left_out():
    assert {variant.name for variant in FORMULAS} | {"crps_normal"} == set(CATALOG)
    assert {name for name in rm.__all__ if isinstance(getattr(rm, name), rm.Metric)} == set(CATALOG)


@all_formulas_in_batches
@given(frames(), st.sampled_from([None, "w"]), st.sampled_from(ENGINES))
def test_whole_and_by_group(variants, frame, weights, engine):
    exprs = [variant.expr(weights).alias(str(variant)) for variant in variants]
    whole = frame.lazy().select(exprs).collect(engine=engine)
    assert set(whole.dtypes) == {pl.Float64()}
    results = [(frame, whole.row(0))]
    for key, *values in frame.lazy().group_by("g").agg(exprs).collect(engine=engine).rows():
        results.append((frame.filter(pl.col("g").eq_missing(key)), values))
    for rows, values in results:
        for variant, value in zip(variants, values, strict=True):
            # D² of a deviance subtracts two means, each up to 120² times the result here.
            rel = 1e-9 if variant.name == "d2_tweedie" else 1e-11
            assert agrees(variant, rows, value, variant.expected(rows, weights), rel), variant


@every_formula
@weighted_or_not
def test_twelve_digits_on_ordinary_data(variant, weights):
    frame = sample(40)
    value = frame.select(variant.expr(weights)).item()
    assert same(value, variant.expected(frame, weights), rel=1e-12)


@pytest.mark.parametrize("name", ["mae", "mse", "rmse", "msle", "rmsle", "log_cosh", "smape"])
@given(st.lists(st.tuples(*[st.just(0.0) | st.floats(1e-20, 1e100)] * 2), min_size=1, max_size=8))
def test_arbitrary_floats(name, pairs):
    frame = pl.DataFrame(pairs, schema=["y", "p"], orient="row")
    assert same(frame.select(Variant(name).expr()).item(), Variant(name).expected(frame), rel=1e-13)


@pytest.mark.parametrize("name", ["r2", "explained_variance", "pearson", "concordance", "kge"])
@pytest.mark.parametrize("offset", [1e3, 1e6, 1e9])
@weighted_or_not
@both_engines
def test_an_offset_costs_one_digit_per_factor_of_ten(name, offset, weights, engine):
    frame = sample(200).with_columns(pl.col("y", "p") + offset)
    value = frame.lazy().select(Variant(name).expr(weights)).collect(engine=engine).item()
    assert same(value, Variant(name).expected(frame, weights), rel=offset * 1e-15)


@pytest.mark.parametrize("name", ["r2", "pearson"])
@pytest.mark.parametrize("weights", [pl.col("y") ** -2, 0.5 ** pl.col("t")], ids=["1/y²", "decay"])
def test_weights_over_many_orders_of_magnitude(name, weights):
    frame = sample().with_columns(pl.col("y", "p") * 1.3 ** pl.col("t")).with_columns(w=weights)
    value = frame.select(Variant(name).expr("w")).item()
    assert same(value, Variant(name).expected(frame, "w"))


@weighted_or_not
@pytest.mark.parametrize("constant", [0.1, 3.0, 1e9 / 7])
def test_r2_of_a_constant_target_is_null(constant, weights):
    assert sample().with_columns(y=constant).select(rm.r2("y", "p", weights=weights)).item() is None


def test_a_variance_with_no_digits_left_is_nan():
    y = [1e12 + 1, 1e12 + 2, 1e12 + 3, 1e30]
    frame = pl.DataFrame({"y": y, "p": y, "w": [1.0, 1, 1, 1e-70]})
    assert math.isnan(frame.select(rm.r2("y", "p", weights="w")).item())


@pytest.mark.parametrize("error", [1e-9, 1e-3, 0.249, 0.251, 1, 20, 1000])
def test_log_cosh_at_any_size(error):
    frame = pl.DataFrame({"y": [0.0], "p": [error]})
    assert same(
        frame.select(rm.log_cosh("y", "p")).item(), Variant("log_cosh").expected(frame), 1e-14
    )


POWERS = [-2, -1e-9, 0, 1, 1 + 1e-9, 1.049, 1.051, 1.5, 1.951, 2 - 1e-9, 2, 2 + 1e-9, 2.06, 3, 6]


@pytest.mark.parametrize("power", POWERS)
@pytest.mark.parametrize("ratio", [1e-12, 0.3, 0.98, 1 - 1e-9, 1 + 1e-4, 1.0015, 1.009, 2, 1e9])
def test_tweedie_row_at_any_power_and_ratio(power, ratio):
    variant = Variant("tweedie_deviance", {"power": power})
    frame = pl.DataFrame({"y": [7.3 * ratio], "p": [7.3]})
    assert same(frame.select(variant.expr()).item(), variant.expected(frame), rel=1e-10)


@pytest.mark.parametrize("power", POWERS)
@pytest.mark.parametrize(("offset", "rel"), [(0, 1e-12), (1e3, 1e-9), (3e4, 1e-6), (1e8, 1e-7)])
def test_d2_tweedie_at_any_power_and_offset(power, offset, rel):
    variant = Variant("d2_tweedie", {"power": power})
    frame = sample().with_columns(pl.col("y", "p") + offset)
    assert same(frame.select(variant.expr()).item(), variant.expected(frame), rel)


def test_d2_tweedie_of_the_mean_when_one_row_in_many_differs():
    y = pl.Series([1.002e6] + [1e6] * 999_999)
    assert y.reg.d2_tweedie(y.mean(), power=1) == pytest.approx(0, abs=1e-6)


def test_tweedie_below_zero_takes_negative_actuals():
    variant = Variant("tweedie_deviance", {"power": -0.5})
    frame = pl.DataFrame({"y": [-4.0, 0.0, 2.0], "p": [1.0, 2.0, 3.0]})
    assert same(frame.select(variant.expr()).item(), variant.expected(frame), rel=1e-14)


@pytest.mark.parametrize("weight", [0.1, 0.7, 1, 1e-9, 3e7])
@pytest.mark.parametrize("n", [10, 11, 1000])
def test_equal_weights_give_the_plain_median(weight, n):
    frame = pl.DataFrame({"y": np.arange(1, n + 1), "w": weight})
    assert frame.select(rm.median_ae("y", 0, weights="w")).item() == (n + 1) / 2
