"""`evaluate`."""

import math

import polars as pl
import polars.selectors as cs
import pytest
from support import (
    HOLES,
    VARIANTS,
    assert_tables_match,
    falls_back,
    same,
    sample,
    slow_beyond_one_of_each_kind,
    weighted_or_not,
)

import polars_regmetrics as rm


@slow_beyond_one_of_each_kind(VARIANTS)
@weighted_or_not
@pytest.mark.parametrize("totals", [False, True])
def test_each_row_is_the_metric_of_its_rows(variant, weights, totals):
    frame = sample(48).with_columns(pl.when(pl.col("t") % 9 > 0).then(pl.col("g")), other="base")
    table = frame.reg.evaluate(
        "y", ["p", "other"], by=["g", "h"], weights=weights, metrics=variant.metric, totals=totals
    )
    segments = frame.n_unique(["g", "h"]) + totals * (frame.n_unique("g") + 1)
    assert table.height == 2 * segments
    for row in table.iter_rows(named=True):
        keys = ["g", "h"][: row.get("level", 2)]
        rows = frame.filter(True, *(pl.col(key).eq_missing(row[key]) for key in keys))
        if "quantiles" not in variant.options:
            rows = rows.with_columns(p=row["model"])
        assert row["n"] == rows.height
        assert same(row[variant.name], variant.expected(rows, weights), 1e-9, 1e-12)


def test_shape_order_and_counts():
    table = HOLES.reg.evaluate("y", ["old", "new"], by="g", metrics="mae", totals=True)
    assert table.columns == ["g", "model", "level", "n", "n_missing", "mae"]
    assert table.rows() == [
        ("a", "old", 1, 1, 2, 4.0),
        ("a", "new", 1, 3, 0, 1.0),
        ("b", "old", 1, 1, 1, 2.0),
        ("b", "new", 1, 1, 1, 1.0),
        (None, "old", 1, 1, 0, 0.0),
        (None, "new", 1, 1, 0, 2.0),
        (None, "old", 0, 3, 3, 2.0),
        (None, "new", 0, 5, 1, 1.2),
    ]
    weighted = rm.evaluate(HOLES, "y", "old", weights="w")
    assert weighted.columns == ["n", "n_missing", "mae", "rmse", "r2", "bias"]
    assert weighted.row(0)[:3] == (2, 3, 1.0)  # a weight of 0 is not missing


def test_keys_and_models_may_be_expressions_or_selectors():
    table = HOLES.reg.evaluate(
        "y",
        [cs.starts_with("n"), (pl.col("new") + 1).alias("shifted"), 0],
        by=(pl.col("new") > 3).alias("large"),
        metrics="bias",
    )
    assert table.filter(~pl.col("large")).select("model", "bias").rows() == [
        ("new", 0.5),
        ("shifted", 1.5),
        ("literal", -1.5),
    ]
    assert "model" in HOLES.reg.evaluate("y", cs.starts_with("n")).columns


def test_column_options_pair_up_with_models():
    frame = pl.DataFrame(
        {"y": [5], "a": [5], "b": [1], "a_lo": [4], "b_lo": [0], "a_hi": [6], "b_hi": [2]}
    )
    covered = rm.coverage.with_options(lower=cs.ends_with("_lo"), upper=cs.ends_with("_hi"))
    assert frame.reg.evaluate("y", ["a", "b"], metrics=covered)["coverage"].to_list() == [1, 0]
    with pytest.raises(ValueError, match="`lower` must be one column"):
        frame.reg.evaluate("y", "a", metrics=covered)


def test_all_metrics_fit_in_one_table():
    metrics = [variant.metric.alias(f"m{i}") for i, variant in enumerate(VARIANTS)]
    row = sample().reg.evaluate("y", "p", metrics=metrics).row(0)[2:]
    assert all(same(a, v.expected(sample()), 1e-9) for a, v in zip(row, VARIANTS, strict=True))


@pytest.mark.parametrize("options", [{}, {"totals": True}, {"confidence": 0.9}])
def test_lazy_in_lazy_out_from_one_scan_or_two_with_intervals(options):
    seen = []
    lazy = sample(600).lazy().map_batches(lambda rows: seen.append(rows.height) or rows)
    query = lazy.reg.evaluate("y", ["p", "base"], by=["g", "h"], **options)
    schema = query.collect_schema()
    assert not seen
    table = query.collect()
    assert sum(seen) == (1200 if "confidence" in options else 600)
    assert table.schema == schema
    assert_tables_match(
        table, sample(600).reg.evaluate("y", ["p", "base"], by=["g", "h"], **options)
    )
    assert_tables_match(query.filter(g=1).select("mae").collect(), table.filter(g=1).select("mae"))


@weighted_or_not
def test_the_scan_streams(weights):
    assert not falls_back(sample().lazy().reg.evaluate("y", ["p", "base"], by="g", weights=weights))


@pytest.mark.parametrize("options", [{}, {"confidence": 0.95}, {"metrics": "median_ae"}])
def test_no_rows(options):
    empty = sample().clear()
    assert empty.reg.evaluate("y", "p", by="g", **options).is_empty()
    for table in (
        empty.reg.evaluate("y", ["p", "base"], **options),
        empty.reg.evaluate("y", ["p", "base"], by="g", totals=True, **options),
    ):
        assert table["n"].to_list() == [0, 0]
        assert table[:, -1].to_list() == [None, None]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"metrics": ["rsme"]}, ValueError, "did you mean .*'rmse'"),
        ({"metrics": ["mae", "mae"]}, ValueError, "two columns named 'mae'.*alias"),
        ({"metrics": ["pinball"]}, TypeError, "with_options"),
        ({"metrics": [rm.mae("y", "new")]}, TypeError, "a metric is a name"),
        ({"by": pl.col("g").alias("n")}, ValueError, "named 'n': rename the key"),
        ({"by": pl.col("g").alias("level"), "totals": True}, ValueError, "named 'level'"),
        ({"by": pl.col("g").alias("model"), "predicted": ["new"]}, ValueError, "named 'model'"),
        ({"predicted": cs.starts_with("x")}, ValueError, "matches no column"),
        ({"predicted": ["new", pl.col("new") + 1]}, ValueError, "same name"),
        ({"predicted": pl.col("g").cast(pl.Categorical)}, TypeError, "'g' has type Categorical"),
        ({"actual": "^nothing$"}, ValueError, "`actual` must be one column"),
        ({"cluster": "g"}, ValueError, "confidence"),
        ({"frame": {"y": [1]}}, TypeError, "Polars DataFrame"),
    ],
)
def test_mistakes_are_named_at_the_call(options, error, message):
    with pytest.raises(error, match=message):
        rm.evaluate(**{"frame": HOLES.lazy(), "actual": "y", "predicted": "new", **options})


def test_nan_warns_once_when_eager():
    frame = HOLES.with_columns(new=math.nan)
    with pytest.warns(RuntimeWarning, match="audit") as caught:
        frame.reg.evaluate("y", "new", by="g")
    assert [warning.filename for warning in caught] == [__file__]
    frame.lazy().reg.evaluate("y", "new", by="g").collect()


def test_the_rows_of_a_file_are_not_cached_for_several_models(tmp_path):
    frame = pl.DataFrame({"g": [1, 1], "y": [1.0, 3.0], "a": [2.0, None], "b": [1.0, 7.0]})
    frame.write_parquet(tmp_path / "rows.parquet")
    query = pl.scan_parquet(tmp_path / "rows.parquet").reg.evaluate("y", ["a", "b"], by="g")
    assert "CACHE" not in query.explain(engine="streaming")
    assert query.collect()["n", "mae"].rows() == [(1, 1.0), (2, 2.0)]


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (rm.evaluate, {"metric": "mae"}, "no argument `metric`: did you mean `metrics`"),
        (rm.compare, {"metrics": "mae"}, "no argument `metrics`: did you mean `metric`"),
        (rm.summarize, {"weight": "w"}, "did you mean `weights`"),
        (rm.evaluate, {"metrics": "P90"}, r"rm.error_quantile.with_options\(quantile=0.9\)"),
    ],
)
def test_a_slip_gets_the_right_spelling(table, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        table(sample(), "y", "p", **options)


@pytest.mark.parametrize("absent", ["y", "p", "w"])
def test_a_column_that_is_mostly_null_leaves_the_other_rows_scored(absent):
    frame = pl.DataFrame({"y": [1, 2, 3, 4, 5], "p": [3, 6, 0, 0, 0], "w": [1, 3, 1, 1, 0]})
    frame = frame.with_columns(pl.when(pl.int_range(5) < 2).then(absent))
    missing = 3 if absent == "w" else 2  # a row with a weight of 0 is not missing
    assert frame.reg.evaluate("y", "p", weights="w", metrics="mae").row(0) == (2, missing, 3.5)
