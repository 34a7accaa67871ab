"""A warning of NaN gives the cause that `audit` would, its count, and only advice that fits."""

import math
import re

import polars as pl
import pytest
from released import DATA
from sklearn.dummy import DummyRegressor
from support import sample

import polars_regmetrics as rm

T = pl.col("t")
CLEAN = sample(120).with_columns(day=T // 10)
# Three scored rows have a NaN. A fourth has one too, but no actual, so it spoils nothing.
ROWS = CLEAN.with_columns(
    pl.when(T > 115).then(math.nan).otherwise("p").alias("p"), pl.when(T != 116).then("y")
)
DAYS, PAIR = {"index": "day", "every": 1}, {"baseline": "base"}
SUMMARY = ROWS.reg.summarize("y", ["p", "base"], by=["day", "g"])
LOG = ROWS.unpivot(["p", "base"], index=["t", "y"])
CALLS = {
    "evaluate": lambda: ROWS.reg.evaluate("y", ["p", "base"], by="g", totals=True),
    "per unit": lambda: ROWS.reg.evaluate("y", "p", per="day"),
    "a log": lambda: LOG.reg.evaluate("y", rm.long("value", model="variable", row="t")),
    "rolling": lambda: ROWS.reg.rolling("y", "p", period=2, **DAYS),
    "compare": lambda: ROWS.lazy().reg.compare("y", "base", baseline="p"),
    "rank": lambda: ROWS.reg.rank("y", ["p", "base"]),
    "diebold_mariano": lambda: ROWS.reg.diebold_mariano("y", "p", order_by="t", **PAIR),
    "calibration": lambda: ROWS.reg.calibration("y", "p"),
    "lift": lambda: ROWS.reg.lift("y", "p"),
    "decompose": lambda: ROWS.reg.decompose("y", "p"),
    "concentration": lambda: ROWS.reg.concentration("y", "p"),
    "monitor": lambda: ROWS.reg.monitor("y", "p", reference=(0, 8), **DAYS),
    "explain_change": lambda: rm.explain_change(ROWS[::2], ROWS[1::2], "y", "p"),
    "scales": lambda: ROWS.drop_nulls().reg.scales("p", by=None, order_by="t", every=1),
    "a chart": lambda: ROWS.reg.plot.segments("y", "p", by="g"),
    "a chart over time": lambda: ROWS.reg.plot.over_time("y", "p", period=1, **DAYS),
    "Summary.evaluate": SUMMARY.evaluate,
    "Summary.rolling": lambda: SUMMARY.rolling(period=2, **DAYS),
    "Summary.compare": lambda: SUMMARY.compare(cluster="day", **PAIR),
    "Summary.monitor": lambda: SUMMARY.monitor(reference=(0, 8), **DAYS),
    "two summaries": lambda: rm.explain_change(
        CLEAN.reg.summarize("y", ["p", "base"], by=["day", "g"]), SUMMARY
    ),
}


def nan_warning(call, *args, **kwargs):
    with pytest.warns(rm.RegmetricsWarning) as caught:
        call(*args, **kwargs)
    (text,) = (str(w.message) for w in caught if "came out NaN" in str(w.message))
    return text


@pytest.mark.parametrize("name", CALLS)
def test_every_table_names_the_column_that_is_nan_and_counts_its_rows(name):
    assert "NaN: 'p' is NaN (3 rows). If NaN marks a missing value" in nan_warning(CALLS[name])


def on_rows_and_summary(rows, predicted, **options):
    summary = rows.reg.summarize("y", predicted, by="g", **options)
    from_rows = nan_warning(rows.reg.evaluate, "y", predicted, by="g", **options)
    assert nan_warning(summary.evaluate) == from_rows
    return from_rows


def test_a_value_outside_the_domain_gets_no_advice_on_nan():
    rows = CLEAN.with_columns(p=pl.when(T < 2).then(-5).otherwise("p"))
    text = on_rows_and_summary(rows, ["p", "base"], metrics=["mae", "rmsle"])
    assert "rmsle came out NaN: an actual or a prediction is -1 or less (2 rows for 'p')." in text
    assert "fill_nan" not in text


def test_a_cause_that_all_models_share_is_counted_once():
    rows = CLEAN.with_columns(w=pl.when(T < 4).then(-1).otherwise("w"))
    text = on_rows_and_summary(rows, ["p", "base"], weights="w")
    assert "NaN: 'w' is negative (4 rows for 'base' and 'p')." in text


def test_the_weight_of_a_unit_is_a_cause_too():
    rows = CLEAN.with_columns(size=pl.when(day=0).then(math.nan).otherwise(1))
    text = nan_warning(rows.reg.evaluate, "y", "p", per="day", per_weights="size")
    assert "NaN: 'size' is NaN (10 rows)." in text


def test_many_causes_are_cut_short():
    models = [(pl.col("p") + i).alias(f"m{i}") for i in range(8)]
    assert "'m4' is NaN (3 rows); and 3 more." in nan_warning(ROWS.reg.evaluate, "y", models)


def test_crossed_bounds_get_a_line_that_sorts_them_and_fills_no_gap():
    rows = pl.DataFrame({"g": 0, "y": 2, "a_lo": [1, 5, None, 3], "a_hi": [4, 0, 2, None]})
    width = rm.interval_width.with_options(lower="{model}_lo", upper="{model}_hi")
    text = on_rows_and_summary(rows, "a", metrics=width)
    assert "a lower bound is above its upper bound (1 row)" in text
    assert "fill_nan" not in text
    mended = eval("rows" + re.search(r"`(\.with_columns.*?)`", text)[1])
    assert mended.reg.evaluate("y", "a", metrics=width).row(0) == (2, 2, 4.0)


def test_a_stored_file_says_why():
    text = nan_warning(rm.read_summary(DATA / "summary-format-3-faults.parquet").evaluate)
    assert "'p' is infinite (1 row)" in text
    assert "-1 or less (1 row for 'p')" in text


def test_score_and_a_scorer_warn_once_with_the_cause():
    text = nan_warning(rm.mae.score, [1, 2, None], [math.nan] * 3)
    assert text.startswith("mae came out NaN: `predicted` is NaN (2 rows). If NaN marks")
    model = DummyRegressor().fit([[0]], [-7])
    assert nan_warning(rm.rmsle.scorer(), model, [[0]] * 2, [1, 2]) == (
        "rmsle came out NaN: an actual or a prediction is -1 or less (2 rows)."
    )


def test_the_line_sorts_the_bounds_of_every_model_however_they_were_named():
    rows = pl.DataFrame({"y": [2], "a_lo": 5, "a_hi": 0, "b_lo": 3, "b_hi": 1})
    width = rm.interval_width.with_options(lower=pl.col("^._lo$"), upper=["a_hi", "b_hi"])
    text = nan_warning(rows.reg.evaluate, "y", ["a", "b"], metrics=width)
    mended = eval("rows" + re.search(r"`(\.with_columns.*?)`", text)[1])
    assert mended.reg.evaluate("y", ["a", "b"], metrics=width)["interval_width"].to_list() == [5, 2]
    summary = rows.reg.summarize("y", ["a", "b"], metrics=width)
    assert "with the names of each pair of your columns" in nan_warning(summary.evaluate)
