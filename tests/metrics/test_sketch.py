"""`error_quantile(accuracy=)`, against NumPy's exact quantile."""

import io
import json
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_tables_match, quietly, sample, weighted_or_not

import polars_regmetrics as rm

P90 = rm.error_quantile.with_options(quantile=0.9, accuracy=0.01).alias("p90")
FRAME = sample(600)
ERRORS = st.sampled_from([0.0, 1.0, 1.01, -2.0]) | st.floats(1e-200, 1e200)


def stored(summary):
    file = io.BytesIO()
    summary.write_parquet(file)
    return file.getvalue()


@given(
    rows=st.lists(st.tuples(ERRORS, st.integers(1, 4)), min_size=1, max_size=20),
    quantile=st.sampled_from([0, 0.25, 0.5, 0.875, 1]),
    accuracy=st.sampled_from([1e-6, 0.01, 0.5]),
)
def test_it_is_within_its_accuracy_of_the_exact_quantile(rows, quantile, accuracy):
    frame = pl.DataFrame(rows, ["p", "w"], orient="row").with_columns(y=0)
    sizes = np.repeat(frame["p"].abs(), frame["w"])
    exact = pytest.approx(np.quantile(sizes, quantile, method="averaged_inverted_cdf"), accuracy, 0)
    metric = rm.error_quantile.with_options(quantile=quantile, accuracy=accuracy)
    assert frame.select(metric("y", "p", weights="w")).item() == exact
    assert frame.reg.evaluate("y", "p", weights="w", metrics=metric)[0, -1] == exact
    assert pl.DataFrame({"p": sizes}).reg.evaluate(0, "p", metrics=metric)[0, -1] == exact


@pytest.mark.parametrize(
    ("p", "w", "expected"),
    [
        (math.inf, 1, math.nan),
        (math.nan, 1, math.nan),
        (5, -1, math.nan),
        (math.nan, 0, 1),
        (None, 1, 1),
    ],
)
def test_bad_and_missing_rows_count_as_they_do_for_the_exact_one(p, w, expected):
    frame = pl.DataFrame({"p": [1.0, p], "w": [1, w]}, strict=False)
    parts = (row.reg.summarize(0, "p", weights="w", metrics=P90) for row in frame.iter_slices(1))
    table = quietly(rm.Summary.merge(*parts).evaluate)
    assert table["p90"].item() == pytest.approx(expected, nan_ok=True)
    assert frame.clear().reg.evaluate(0, "p", metrics=P90).row(0) == (0, 0, None)


@weighted_or_not
def test_merging_in_any_order_gives_the_same_buckets(weights):
    options = {"by": "g", "weights": weights, "metrics": [P90, "mae"]}
    parts = [part.reg.summarize("y", ["p", "base"], **options) for part in FRAME.iter_slices(150)]
    whole = pl.read_parquet(stored(FRAME.reg.summarize("y", ["p", "base"], **options)))
    for a, b, c, d in (parts, parts[::-1]):
        merged = rm.read_summary(io.BytesIO(stored(c.merge(a)))).merge(b.merge(d))
        assert_tables_match(pl.read_parquet(stored(merged)), whole)
    lazily = FRAME.lazy().reg.evaluate("y", ["p", "base"], totals=True, **options)
    assert_tables_match(merged.evaluate(totals=True), lazily.collect())


def test_it_rolls():
    table = FRAME.reg.rolling("y", "p", index="t", every=50, period=250, metrics=P90)
    sizes = (FRAME["p"] - FRAME["y"]).abs()
    windows = (sizes[max(t - 200, 0) : t + 50] for t in table["t"])
    expected = [np.quantile(w, 0.9, method="averaged_inverted_cdf") for w in windows]
    assert table["p90"].to_list() == pytest.approx(expected, rel=0.01)


def test_its_interval_holds_that_of_the_exact_quantile():
    exact = rm.error_quantile.with_options(quantile=0.9)
    row = FRAME.reg.evaluate("y", "p", metrics=[P90, exact], confidence=0.9).row(0)
    assert 1 <= row[6] / row[3] <= 1.01**2
    assert 1 <= row[4] / row[7] <= 1.01**2


@pytest.mark.parametrize("metrics", ["mae", ["mae", P90]])
def test_a_summary_has_format_4_with_it_or_without(metrics):
    header = pl.read_parquet_metadata(stored(FRAME.reg.summarize("y", "p", metrics=metrics)))
    assert json.loads(header["polars_regmetrics"])["format"] == 4
