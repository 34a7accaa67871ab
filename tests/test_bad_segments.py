"""Every table, on every kind of empty or bad segment, returns or raises an error of its own.

Each metric meets all the kinds in one frame. Each kind also comes by itself, as the whole
frame, with a seeded choice of metrics. `REGMETRICS_TEST_SCALE=100` takes
them all.
"""

import faulthandler
import math
import os
import random
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from support import FORMULAS, SAMPLES, quietly, sample

import polars_regmetrics as rm
from polars_regmetrics._namespace import _TABLES

SECONDS = 60  # for one call, which takes well under one
METRICS_PER_KIND = int(os.environ.get("REGMETRICS_TEST_SCALE", "1"))
PACKAGE = Path(rm.__file__).parent

ROWS = sample(36).with_columns(day=pl.col("t") % 9)
PREDICTIONS = ("p", "lo", "hi")


def with_all(value, *columns):
    return ROWS.with_columns(pl.lit(value, pl.Float64).alias(name) for name in columns)


def with_one(value, *columns):
    return ROWS.with_columns(pl.when(t=35).then(value).otherwise(c).alias(c) for c in columns)


KINDS = {
    "no rows": ROWS.clear(),
    "one row": ROWS[:1],
    "two rows": ROWS[:2],
    "one row without a prediction": with_all(None, *PREDICTIONS)[:1],
    "no actuals": with_all(None, "y"),
    "no predictions": with_all(None, *PREDICTIONS),
    "no baseline": with_all(None, "base"),
    "no options": with_all(None, "scale", "q"),
    "no weights": with_all(None, "w"),
    "no shared rows": ROWS.with_columns(
        pl.when(pl.col("t") < 18).then("p"), pl.when(pl.col("t") >= 18).then("base")
    ),
    "weights of 0": with_all(0, "w"),
    "a negative weight": with_one(-1, "w"),
    "an infinite weight": with_one(math.inf, "w"),
    "a NaN actual": with_one(math.nan, "y"),
    "NaN predictions": with_all(math.nan, *PREDICTIONS),
    "an infinite actual": with_one(-math.inf, "y"),
    "an infinite prediction": with_one(math.inf, *PREDICTIONS),
    "a huge prediction": with_one(1e300, *PREDICTIONS),
    "tiny values": ROWS.with_columns(pl.col("y", "base", *PREDICTIONS) * 1e-200),
    "negative values": ROWS.with_columns(-pl.col("y", "base", "scale", *PREDICTIONS)),
    "a constant actual": with_all(3, "y"),
    "only zeros": with_all(0, "y", "base", "scale", *PREDICTIONS),
    "a perfect model": ROWS.with_columns(pl.col("y").alias(name) for name in PREDICTIONS),
    "one day": ROWS.with_columns(day=pl.lit(8, pl.Int64)),
}
ALL_KINDS = pl.concat(
    rows.with_columns(kind=pl.lit(kind)) for kind, rows in {"sound": ROWS, **KINDS}.items()
)

BY, DAYS, PAIR = {"by": "kind"}, {"index": "day", "every": 1}, {"baseline": "base"}
WEEK, CLUSTERS = {"reference": (0, 6), **DAYS}, {"cluster": "day"}


def summary(rows, metric, **options):
    models = ["p", "base"]
    return rows.reg.summarize("y", models, by=["kind", "day"], metrics=metric, **options)


def table(name, predicted="p", takes="metric", **fixed):
    def call(rows, metric, **options):
        chosen = {takes: metric} if takes else {}
        return getattr(rm, name)(rows, "y", predicted, **chosen, **fixed, **options)

    return call


def of_summary(method, **fixed):
    def call(rows, metric, weights, **options):
        chosen = {} if method in ("evaluate", "rolling") else {"metric": metric}
        return getattr(summary(rows, metric, weights=weights), method)(**chosen, **fixed, **options)

    return call


def change(rows, metric, **options):
    halves = rows.filter(pl.col("t") % 2 == 0), rows.filter(pl.col("t") % 2 == 1)
    return rm.explain_change(*halves, "y", "p", metric=metric, **BY, **options)


def limits(rows, metric, **options):
    return rows.reg.check("y", "p", limits={metric: 1}, metric=metric, **BY, **options)


def scales(rows, metric, weights):
    return rows.reg.scales("y", order_by="t", **BY)


def coverage(rows, metric, **options):
    quantiles = {0.25: "lo", 0.75: "hi"}
    return rows.reg.coverage_by_level("y", "p", quantiles=quantiles, **BY, **options)


NEVER, ALWAYS, EITHER = [{}], [{"confidence": 0.95}], [{}, {"confidence": 0.95}]
DEFAULT_OR_OWN = [{}, {"confidence": 0.8}]  # these tables always have a confidence
# The first word of each name is a table or a method. With each, the confidences that it is given.
OF_METRICS = {
    "evaluate": (table("evaluate", ["p", "base"], "metrics", totals=True, **BY), EITHER),
    "evaluate by cluster": (table("evaluate", takes="metrics", **CLUSTERS, **BY), ALWAYS),
    "evaluate per unit": (table("evaluate", takes="metrics", per="day", **BY), EITHER),
    "audit": (table("audit", takes="metrics", **BY), NEVER),
    "rolling": (table("rolling", takes="metrics", period=2, **DAYS, **BY), NEVER),
    "compare": (table("compare", **PAIR, **BY), DEFAULT_OR_OWN),
    "compare_segments": (table("compare_segments", **BY), NEVER),
    "compare_segments by cluster": (table("compare_segments", **CLUSTERS, **BY), NEVER),
    "diebold_mariano": (table("diebold_mariano", order_by="t", **PAIR, **BY), NEVER),
    "rank": (table("rank", ["p", "base"], **BY), DEFAULT_OR_OWN),
    "rank in pairs": (table("rank", ["p", "base"], pairwise=True, **BY), NEVER),
    "worst_segments": (table("worst_segments", features="q", **BY), NEVER),
    "decompose": (table("decompose", **BY), NEVER),
    "check": (table("check", **PAIR, **BY), DEFAULT_OR_OWN),
    "check against a limit": (limits, NEVER),
    "monitor": (table("monitor", **WEEK, **BY), DEFAULT_OR_OWN),
    "incidents": (table("incidents", **WEEK, **BY), NEVER),
    "explain_change": (change, DEFAULT_OR_OWN),
    "report": (table("report", takes="metrics", **PAIR, **DAYS, **BY), NEVER),
    "summarize": (of_summary("evaluate", totals=True), [{}, {"confidence": 0.95, **CLUSTERS}]),
    "summarize and compare": (of_summary("compare", **PAIR, **CLUSTERS), NEVER),
    "summarize and check": (of_summary("check", **PAIR, **CLUSTERS), NEVER),
    "summarize and monitor": (of_summary("monitor", **WEEK), NEVER),
    "summarize and roll": (of_summary("rolling", period=None, **DAYS), NEVER),
}
WITHOUT_METRICS = {
    "calibration": (table("calibration", takes=None, **BY), DEFAULT_OR_OWN),
    "lift": (table("lift", takes=None, **PAIR, **BY), DEFAULT_OR_OWN),
    "concentration": (table("concentration", takes=None, **BY), NEVER),
    "worst_rows": (table("worst_rows", takes=None), NEVER),
    "coverage_by_level": (coverage, DEFAULT_OR_OWN),
    "scales": (scales, NEVER),
    "bands": (lambda rows, metric, weights: rows.select(rows.reg.bands("y")), NEVER),
}
TABLES = OF_METRICS | WITHOUT_METRICS
REFUSE_BAD_DATA = {"worst_segments"}  # so that in one frame, one kind would hide the others
SKETCH = rm.error_quantile.with_options(quantile=0.9, accuracy=0.01)
METRICS = [*(variant.metric for variant in FORMULAS), SKETCH]


@contextmanager
def time_limit():
    """End the process if the time runs out: compiled code that hangs is deaf to signals."""
    faulthandler.dump_traceback_later(SECONDS, exit=True, file=sys.__stderr__)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def is_our_error(error):
    place = traceback.extract_tb(error.__traceback__)[-1]
    is_raised_by_us = PACKAGE in Path(place.filename).parents and place.line.startswith("raise ")
    return is_raised_by_us and isinstance(error, ValueError | TypeError) and " :" not in str(error)


def foreign_errors(name, rows, metric, weights):
    """What went wrong in the calls of one table, apart from our own refusals."""
    call, confidences = TABLES[name]
    if metric.name == "crps":
        rows = rows.with_columns(p=pl.concat_list(SAMPLES), base=pl.concat_list("base", "hi"))
    for options in confidences:
        try:
            with time_limit():
                str(quietly(call, rows, metric, weights=weights, **options))
        except (Exception, pl.exceptions.PanicException) as error:
            if not is_our_error(error):
                yield f"{name}, {metric!r}, weights={weights}, {options}: {error!r}"


def test_no_table_is_left_out():
    assert {name.split()[0] for name in TABLES} == {table.__name__ for table in _TABLES}


def test_an_error_of_polars_is_not_taken_for_ours():
    (found,) = foreign_errors("audit", ALL_KINDS.drop("y"), rm.mae, None)
    assert "ColumnNotFoundError" in found


@pytest.mark.slow
@pytest.mark.parametrize(
    "third", [0, *(pytest.param(i, marks=pytest.mark.exhaustive) for i in (1, 2))]
)
@pytest.mark.parametrize("name", TABLES)
def test_every_metric_on_all_kinds_of_segment_together(name, third):
    start = (third + list(TABLES).index(name)) % 3  # so that the first thirds have every metric
    metrics = METRICS[start::3] if name in OF_METRICS else [rm.mae]
    assert [e for metric in metrics for e in foreign_errors(name, ALL_KINDS, metric, "w")] == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_by_itself(kind):
    rows, choice, errors = KINDS[kind].with_columns(kind=pl.lit(kind)), random.Random(kind), []
    for name in TABLES:
        metrics = METRICS if name in OF_METRICS else [rm.mae]
        count = len(metrics) if name in REFUSE_BAD_DATA else min(METRICS_PER_KIND, len(metrics))
        for metric in choice.sample(metrics, count):
            weights = "w" if "weight" in kind else choice.choice([None, "w"])
            errors += foreign_errors(name, rows, metric, weights)
    assert errors == []
