"""Arguments, names, types, plans and packaging of the expressions."""

import datetime as dt
import gc
import io
import math
import pickle
import subprocess
import sys
import weakref
from decimal import Decimal

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from support import (
    CATALOG,
    INTEGER_TYPES,
    POLARS_1,
    every_merging_metric,
    every_metric,
    falls_back,
    sample,
    weighted_or_not,
)

import polars_regmetrics as rm

FRAME = pl.DataFrame({"y1": [1, 3], "y2": [0, 0], "p1": [2, 4], "p2": [5, 5]})


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (pl.col("y1").reg.mae(pl.col("p1")), {"mae": 1}),
        (pl.col("y1").reg.mae(7), {"mae": 5}),
        (rm.mae(Decimal(7), "y1", weights=np.float32(2)), {"mae": 5}),
        (rm.mae("y1", pl.col("p1").mean()), {"mae": 1}),
        (rm.mae(actual="y1", predicted="p1"), {"mae": 1}),
        (rm.mae.alias("miss")("y1", "p1"), {"miss": 1}),
        (rm.mae("y1", cs.starts_with("p")), {"p1_mae": 1, "p2_mae": 3}),
        (rm.mae("y1", ["p2", "p1"]), {"p2_mae": 3, "p1_mae": 1}),
        (rm.mae("y1", "^p1$"), {"p1_mae": 1}),
        (cs.starts_with("y").reg.mae("p1"), {"y1_mae": 1, "y2_mae": 3}),
        (rm.mae(cs.starts_with("y"), cs.starts_with("p")), {"p1_mae": 1, "p2_mae": 5}),
        (rm.mae("y1", cs.starts_with("p") + 1), {"p1_mae": 2, "p2_mae": 4}),
        (rm.mae("y1", "p2", weights=cs.starts_with("y")), {"y1_mae": 2.5, "y2_mae": None}),
        (rm.mase("y1", "p2", scale=2), {"mase": 1.5}),
        (rm.mase("y1", "p2", scale=0), {"mase": None}),
        (rm.mase("y1", "p2", scale=pl.col("y1").reg.naive_scale()), {"mase": 1.5}),
        (
            rm.skill("y1", "p1", baseline="p2", metric=rm.mase.with_options(scale="y1")),
            {"skill": 1 - (1 + 1 / 3) / (4 + 2 / 3)},
        ),
    ],
)
def test_arguments_and_names(expr, expected):
    result = FRAME.select(expr)
    assert result.columns == list(expected)
    assert result.row(0, named=True) == pytest.approx(expected)


@pytest.mark.parametrize(
    "dtype", [*INTEGER_TYPES, pl.UInt128, pl.Float16, pl.Float32, pl.Decimal(5, 2)], ids=str
)
def test_every_numeric_type_is_widened_first(dtype):
    frame = pl.DataFrame({"y": [120, 0], "p": [0, 101], "w": [100, 100]}).cast(dtype)
    assert frame.select(rm.mse("y", "p", weights="w")).item() == (120**2 + 101**2) / 2


def test_a_prediction_may_be_a_python_function():
    doubled = pl.col("x").map_batches(lambda x: 2.0 * x, pl.Float64, is_elementwise=True)
    assert pl.DataFrame({"y": [1, 2], "x": [1, 3]}).select(rm.mae("y", doubled)).item() == 2.5


def test_boolean_and_null_types():
    frame = pl.DataFrame({"y": [True, False], "p": [0.75, 0.25], "none": [None, None]})
    assert frame.select(rm.mae("y", "p"), rm.r2("y", "none")).row(0) == (0.25, None)


@pytest.mark.parametrize(
    ("value", "cure"),
    [
        (b"1", "cast"),
        (dt.timedelta(1), "total_seconds"),
        (dt.date.min, "total_seconds"),
        ([1], r"crps.*\.list\.mean\(\)"),
    ],
)
@pytest.mark.parametrize("role", ["actual", "predicted", "weights"])
def test_other_types_are_refused_when_planned(value, cure, role):
    frame = pl.LazyFrame({"good": [1], "odd": [value]})
    query = frame.select(rm.mae(**{"actual": "good", "predicted": "good", role: "odd"}))
    if POLARS_1:  # which does not tell an expression its type, so the message is Polars' own
        with pytest.raises(pl.exceptions.PolarsError, match="odd"):
            query.collect()
    else:
        with pytest.raises(TypeError, match=f"'odd' has type .*{cure}"):
            query.collect_schema()
    with pytest.raises(TypeError, match=f"'odd' has type .*{cure}"):
        frame.reg.evaluate(**{"actual": "good", "predicted": "good", role: "odd"})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("huber", {"delta": -1}),
        ("huber", {"delta": math.nan}),
        ("pinball", {"quantile": 90}),
        ("d2_pinball", {"quantile": "q"}),
        ("tweedie_deviance", {"power": 0.5}),
        ("d2_tweedie", {"power": math.inf}),
        ("within", {"tolerance": -1}),
        ("mape", {"zeros": "skip"}),
        ("nrmse", {"normalize": "iqr"}),
        ("adjusted_r2", {"n_features": 1.5}),
        ("mase", {"scale": -1}),
        ("skill", {"metric": "r2"}),
        ("interval_score", {"level": 95}),
        ("log_score_normal", {"sd": 0}),
        ("weighted_interval_score", {"part": "bias"}),
        ("weighted_interval_score", {"quantiles": {50: "p"}}),
    ],
)
def test_a_bad_option_is_refused_at_the_call(name, options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}` must be"):
        getattr(rm, name)("y", **options)


def test_missing_and_unknown_arguments_are_named():
    with pytest.raises(TypeError, match="pinball needs `quantile`"):
        rm.pinball("y", "p")
    with pytest.raises(TypeError, match=r"needs `actual`.*with_options\(power=...\)"):
        rm.tweedie_deviance(power=1.5)
    with pytest.raises(TypeError, match="sample_weight"):
        rm.mae("y", "p", sample_weight="w")
    with pytest.raises(TypeError, match="`predicted` must be a column name"):
        rm.mae("y", np.zeros(3))


@every_merging_metric
@weighted_or_not
def test_stays_streaming(variant, weights):
    lazy, expr = sample().lazy(), variant.expr(weights)
    for query in (lazy.select(expr), lazy.group_by("g").agg(expr)):
        assert not falls_back(query)


def test_the_plan_test_sees_a_fallback():
    assert falls_back(sample().lazy().group_by("g").agg(rm.spearman("y", "p")))


@every_metric
def test_merges_is_catalogued(variant):
    assert CATALOG[variant.name]["merges"] == (variant.merges or variant.name == "skill")


@every_metric
def test_plans_and_metrics_serialise(variant):
    query = sample().lazy().select(variant.expr("w"))
    restored = pl.LazyFrame.deserialize(io.BytesIO(query.serialize()))
    assert restored.collect().item() == pytest.approx(variant.expected(sample(), "w"))
    assert repr(pickle.loads(pickle.dumps(variant.metric))) == repr(variant.metric)


def test_series_give_numbers():
    y = pl.Series([1, 2, 6])
    assert y.reg.mae(pl.Series([2, 2, 4])) == 1
    assert y.reg.mae([2, 2.0, 4], weights=np.array([1, 0, 3])) == 1.75
    assert y.reg.r2(3) == 0
    assert y.reg.weighted_interval_score({0.5: [2, 2, 4]}) == 1
    assert y.head(1).reg.r2(3) is None
    assert y.reg.error(2).to_list() == [1, 0, -4]
    with pytest.raises(ValueError, match="lengths differ"):
        y.reg.mae(pl.Series([1]))


@pytest.mark.parametrize("predicted", ["y", pl.col("y"), pl.first(), pl.all(), cs.numeric() + 0])
def test_a_series_is_not_scored_against_itself_by_a_name_or_a_selector(predicted):
    y = pl.Series("y", [1, 2, 6])
    with pytest.raises(TypeError, match="a Series has no frame"):
        y.reg.mae(predicted)
    assert y.reg.mae(pl.lit(2)) == pytest.approx(5 / 3)


def test_constants_alone_are_scored_in_each_group():
    scores = rm.wape(pl.lit(4), pl.lit(3)), rm.mase(3, 2, scale=2)
    table = pl.DataFrame({"g": [0, 1, 0]}).group_by("g").agg(scores).sort("g")
    assert table.rows() == [(0, 0.25, 0.5), (1, 0.25, 0.5)]


@pytest.mark.parametrize("make", [lambda: pl.Series([1]), lambda: pl.DataFrame({"y": [1]})])
def test_the_namespace_does_not_keep_data_alive(make):
    gc.disable()
    try:
        data = make()
        assert data.reg is not None
        alive = weakref.ref(data)
        del data
        assert alive() is None
    finally:
        gc.enable()


def test_row_errors():
    frame = pl.DataFrame({"y": [4, 0, 0, None, -2], "p": [1, 0, 3, 1, -1]})
    expected = {
        "error": [-3, 0, 3, None, 1],
        "absolute_error": [3, 0, 3, None, 1],
        "squared_error": [9, 0, 9, None, 1],
        "percentage_error": [-0.75, 0, math.inf, None, 0.5],
        "log_error": [math.log(2 / 5), 0, math.log(4), None, math.nan],
    }
    for name, values in expected.items():
        result = frame.with_columns(getattr(pl.col("y").reg, name)("p"))[name]
        assert result.to_list() == pytest.approx(values, nan_ok=True)


def test_naive_scale():
    y = pl.Series([9, 5, None, 1, 2, 7], dtype=pl.UInt8)
    assert y.reg.naive_scale() == pytest.approx((4 + 1 + 5) / 3)
    assert y.reg.naive_scale(lag=2, power=2) == (16 + 36) / 2
    assert y.reg.naive_scale(lag=6) is None


def test_importing_loads_nothing_heavy():
    code = "import sys, polars; a = set(sys.modules); import polars_regmetrics; "
    code += "print(*{m.split('.')[0] for m in set(sys.modules) - a} - sys.stdlib_module_names)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert loaded.stdout.split() == ["polars_regmetrics"]
