"""Small inputs on which the obvious expression goes wrong."""

from decimal import Decimal
from math import inf, log, nan, sqrt

import polars as pl
import pytest
from support import both_engines, same

import polars_regmetrics as rm


def typed(dtype, *values):
    return pl.Series(values, dtype=dtype)


def money(*values):
    return typed(pl.Decimal(10, 2), *map(Decimal, values))


TRAPS = {
    "narrow square": ("mse", typed(pl.UInt8, 200, 40, 90), typed(pl.UInt8, 168, 10, 90), 1924 / 3),
    "unsigned difference": ("mae", typed(pl.UInt32, 7, 20, 0), typed(pl.UInt32, 9, 15, 4), 11 / 3),
    "decimal square": ("mse", money("19.99", "5.25"), money("20.02", "5.21"), 0.00125),
    "constant tenth": ("r2", [0.1] * 3, [0.2, 0.1, 0.3], None),
    "single row": ("explained_variance", [12], [40], None),
    "null leaves the variance": ("r2", [1, 2, 3, 100, 6], [2, 2, 2, None, 5], 11 / 14),
    "no predictions": ("rmse", [4, 8], typed(pl.Float64, None, None), None),
    "one group of two": ("rmse", [3, 5], [4, 7], sqrt(2.5)),
    "NaN in a maximum": ("max_error", [1, 2, 3], [1.5, nan, 3.0], nan),
    "constant prediction": ("pearson", [1.0, 2, 3, 5, 8, 13.5], [0.7] * 6, None),
    "miss on a zero": ("mape", [0, 0, 50], [30, 8, 40], inf),
    "hit on a zero": ("smape", [0, 6, 10], [0, 2, 10], 1 / 3),
    "no logarithm": ("rmsle", [4, 9, 2], [5, -3, 2], nan),
    "cosh overflows": ("log_cosh", [2500, 3], [1500.0, 3.5], (1000 - log(2) + 0.12011450696) / 2),
    "equal weights": ("median_ae", [10] * 4, [9, 12, 4, 19], 4, [1] * 4),
    "weights count": ("mae", [5] * 3, [4, 7, 15], 1.25, [3, 1, 0]),
    "weightless outlier": (
        "r2",
        [1.0, 2, 3, 1e9],
        [1.5, 2.5, 3.5, 1e9 + 0.5],
        0.7499999996666666,
        [1.0, 1, 1, 1e-18],
    ),
}


@pytest.mark.parametrize("trap", TRAPS)
@pytest.mark.parametrize("grouped", [False, True])
@both_engines
def test_trap(trap, grouped, engine):
    name, y, p, expected, *w = TRAPS[trap]
    frame = pl.LazyFrame({"y": y, "p": p, "w": w[0] if w else None, "g": "a"})
    expr = getattr(rm, name)("y", "p", weights="w" if w else None)
    query = frame.group_by("g").agg(expr) if grouped else frame.select(expr)
    assert same(query.collect(engine=engine)[name].item(), expected, rel=1e-9)


@both_engines
def test_a_mean_that_dwarfs_the_spread(engine):
    frame = pl.LazyFrame({"y": [1, 2, 4, 7, 11], "p": [2, 2, 3, 8, 10]}).select(pl.all() + 3e9)
    assert same(frame.select(rm.r2("y", "p")).collect(engine=engine).item(), 31 / 33, rel=1e-6)


@both_engines
def test_a_window_after_a_spike(engine):
    y = [70000, 2.1, 5.9, 3.6, 0, 0, 0]
    frame = pl.LazyFrame({"y": y}, strict=False).with_row_index("t")
    result = frame.rolling("t", period="3i").agg(rm.rmse("y", 0)).collect(engine=engine)
    expected = [sqrt(sum(v * v for v in y[i : i + 3]) / 3) for i in range(5)]
    assert result["rmse"][2:].to_list() == pytest.approx(expected, abs=1e-6)
