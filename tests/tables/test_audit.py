"""`audit`."""

import math

import polars as pl
import pytest
from support import (
    HOLES,
    assert_tables_match,
    every_metric,
    sample,
)

import polars_regmetrics as rm


@pytest.mark.parametrize(
    ("metric", "columns", "findings"),
    [
        ("mae", {}, []),
        ("mae", {"p": [math.nan, math.nan, 1]}, [("'p' is NaN", 2)]),
        ("mae", {"p": [math.nan, 1, 1], "w": [0, 1, 1]}, []),
        ("r2", {"y": [math.inf, 1, 1], "w": [1, -1, 1]}, [("'y' is infinite", 1), ("negative", 1)]),
        ("mae", {"y": [None, 1, 1], "w": [1, 0, None]}, [("no row counts", 3)]),
        ("r2", {"y": [2, 2, None]}, [("no spread", 2)]),
        ("r2", {"y": [2, 2, 2], "p": [math.nan, 1, 1]}, [("'p' is NaN", 1)]),
        ("rmsle", {"p": [-1, -3, 1]}, [("-1 or less", 2)]),
        ("mape", {"y": [0, 0, 1], "p": [0, 1, 1]}, [("a miss on an actual of 0", 1)]),
        ("wape", {"y": [0, 0, 0]}, [("every actual is 0", 3)]),
        (rm.mape.with_options(zeros="drop"), {"y": [0, 0, 0]}, [("every actual is 0", 3)]),
        (rm.mase.with_options(scale="p"), {"p": [0, 1, 1]}, [("a scale is 0", 1)]),
        (
            rm.skill.with_options(baseline="w", metric="msle"),
            {"y": [-2, 1, 1]},
            [("-1 or less", 1)],
        ),
        ("mse", {"y": [1e200, 1, 1]}, [("overflowed", 3)]),
    ],
)
def test_audit_gives_the_cause_and_the_count(metric, columns, findings):
    data = {"y": [1, 2, 3], "p": [1, 1, 1], "w": [1, 1, 1]} | columns
    frame = pl.DataFrame(data, schema=dict.fromkeys(data, pl.Float64))
    table = frame.lazy().reg.audit("y", "p", weights="w", metrics=metric)
    assert table.columns == ["metric", "value", "cause", "rows"]
    for (cause, rows), (words, count) in zip(table["cause", "rows"].rows(), findings, strict=True):
        assert words in cause
        assert rows == count


@every_metric
def test_audit_explains_exactly_the_values_that_are_not_numbers(variant):
    faults = [
        {},
        {"y": 0.0},
        {"y": None},
        {"p": -3.0},
        {"y": math.nan},
        {"lo": 99.0},
        {"scale": 0.0},
    ]
    frame = pl.concat(
        (sample(6).with_columns(**fault, g=i) for i, fault in enumerate(faults)),
        how="vertical_relaxed",
    ).lazy()
    arguments = {"actual": "y", "predicted": ["p", "hi"], "by": "g", "metrics": variant.metric}
    table, found = frame.reg.evaluate(**arguments).collect(), frame.reg.audit(**arguments)
    odd = table.filter(~pl.col(variant.name).is_finite().fill_null(False))
    assert_tables_match(
        found.select("g", "model", "value").unique(maintain_order=True),
        odd.select("g", "model", value=variant.name),
    )
    assert not found["cause"].str.contains("arithmetic").any()


def test_audit_takes_any_name_for_a_metric_and_a_unit_that_is_a_key():
    metrics = ["mae", rm.mae.alias("mae 1"), rm.mae.alias("key 0")]
    table = (
        HOLES.with_columns(new=math.nan)
        .filter(g="a")
        .reg.audit("y", "new", by="g", per="g", metrics=metrics)
    )
    assert table["g", "metric", "rows"].rows() == [
        ("a", name, 3) for name in ("mae", "mae 1", "key 0")
    ]
