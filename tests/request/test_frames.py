"""Every table gives the same from pandas, Arrow and DuckDB as from Polars."""

import datetime as dt
import math
import tempfile

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pyarrow.dataset
import pytest
from support import MARKUP, assert_tables_match, quietly, sample

import polars_regmetrics as rm
from polars_regmetrics._namespace import _TABLES

T = pl.col("t")
ROWS = sample(240).with_columns(
    pl.when(T % 17 > 0).then("y"),
    pl.when(T % 29 > 0).then("h"),
    day=pl.date(2024, 1, 1) + pl.duration(days=T // 20),
)
ROWS = ROWS.with_columns(pl.col("day").cast(pl.Datetime("us")))  # pandas has no type for dates


def relation(table):
    connection = duckdb.connect()
    connection.from_arrow(table).create("predictions")
    return connection.table("predictions")


def with_interval(rows):
    """Return the rows in Arrow, after a column of a type that Polars cannot take."""
    spans = pa.array([(1, 2, 3000)] * rows.height, pa.month_day_nano_interval())
    return rows.to_arrow().add_column(0, "odd", spans)


def with_objects(rows):
    frame = rows.to_pandas().set_axis(range(rows.height, 0, -1))
    frame.insert(0, "odd", [[1, "a", {}][i % 3] for i in range(rows.height)])
    return frame


KINDS = {
    "pandas": with_objects,
    "Arrow table": with_interval,
    "Arrow dataset": lambda rows: pa.dataset.dataset(with_interval(rows)),
    "DuckDB": lambda rows: relation(with_interval(rows)),
}
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)

PAIR, DAYS = {"baseline": "base", "by": "h"}, {"index": "day", "every": "1d"}
LATER = ROWS["day"].dt.offset_by("5d").max()
FIRST_WEEK = (ROWS["day"][0], ROWS["day"][140])
CALLS = {
    "evaluate": lambda f: rm.evaluate(f, "y", ["p", "base"], by="h", weights="w", confidence=0.9),
    "audit": lambda f: rm.audit(f, "y", -pl.col("p"), by="h", metrics="rmsle"),
    "summarize": lambda f: rm.summarize(f, "y", "p", by=["h", "day"]).evaluate(),
    "rolling": lambda f: rm.rolling(f, "y", "p", period="2d", **DAYS),
    "compare": lambda f: rm.compare(f, "y", "p", cluster="day", **PAIR),
    "compare_segments": lambda f: rm.compare_segments(f, "y", "p", by="h"),
    "bands": lambda f: sample().select(rm.bands(f, "lo")),
    "diebold_mariano": lambda f: rm.diebold_mariano(f, "y", "p", order_by="t", **PAIR),
    "worst_segments": lambda f: rm.worst_segments(f, "y", "p", features=["h", "lo"]),
    "calibration": lambda f: rm.calibration(f, "y", "p", feature="q", bins=3),
    "decompose": lambda f: rm.decompose(f, "y", "p", by="h"),
    "concentration": lambda f: rm.concentration(f, "y", "p", by="h"),
    "worst_rows": lambda f: rm.worst_rows(f, "y", "p"),
    "report": lambda f: rm.report(f, "y", "p", baseline="base").findings,
    "rank": lambda f: rm.rank(f, "y", ["p", "base"], per="day"),
    "scales": lambda f: rm.scales(f, "y", by="h", order_by="t"),
    "check": lambda f: rm.check(f, "y", "p", limits={"mae": 9}, **PAIR).table,
    "explain_change": lambda f: rm.explain_change(f, f, "y", "p", by="h"),
    "lift": lambda f: rm.lift(f, "y", "p", baseline="base", bins=3),
    "monitor": lambda f: rm.monitor(f, "y", "p", reference=FIRST_WEEK, **DAYS),
    "incidents": lambda f: rm.incidents(f, "y", "p", reference=FIRST_WEEK, until=LATER, **DAYS),
    "coverage_by_level": lambda f: rm.coverage_by_level(
        f, "y", "p", quantiles={0.1: "lo", 0.9: "hi"}
    ),
}


def test_no_table_is_left_out():
    assert set(CALLS) == {table.__name__ for table in _TABLES}


@pytest.mark.parametrize("name", CALLS)
def test_a_table_is_the_same_from_every_kind_of_frame(name):
    expected = quietly(CALLS[name], ROWS)
    assert expected.height
    for kind in KINDS.values():
        assert_tables_match(quietly(CALLS[name], kind(ROWS)), expected)


@every_kind
def test_charts_are_the_same(kind):
    def charts(frame):
        plot = rm.plot(frame)
        drawn = plot.segments("y", "p", by="h"), plot.over_time("y", "p", period=None, **DAYS)
        data = (chart.to_dict()["datasets"] for chart in (*drawn, plot.residuals("y", "p")))
        return [pl.DataFrame(max(tables.values(), key=len)) for tables in data]

    for found, expected in zip(charts(kind(ROWS)), charts(ROWS), strict=True):
        assert_tables_match(found, expected)


@every_kind
@pytest.mark.parametrize(
    "predicted",
    [
        cs.starts_with("b", "l"),
        cs.float() - cs.by_name("y"),
        pl.mean_horizontal("^(lo|hi)$"),
        pl.col("y").mean().over("h"),
        pl.nth(-2),
        rm.long("p", model="g", row="t"),
    ],
    ids=str,
)
def test_selectors_and_expressions_read_the_same_columns(kind, predicted):
    assert_tables_match(rm.evaluate(kind(ROWS), "y", predicted), ROWS.reg.evaluate("y", predicted))


@every_kind
def test_a_wrong_or_unreadable_column_is_named(kind):
    with pytest.raises(pl.exceptions.ColumnNotFoundError, match="did you mean 'base'"):
        rm.evaluate(kind(ROWS), "y", "bsae")
    for by in ("odd", cs.starts_with("od")):
        with pytest.raises(TypeError, match="column 'odd' cannot be converted"):
            rm.evaluate(kind(ROWS), "y", "p", by=by)
    with pytest.warns(rm.RegmetricsWarning, match=r"lacks the columns \['odd'\]"):
        rm.worst_rows(kind(ROWS), "y", "p")


@every_kind
def test_names_stay_names_and_no_rows_give_no_score(kind):
    rows = pl.DataFrame({MARKUP: [1, 2], 'a" + 1 --': [4, 2]})
    assert rm.evaluate(kind(rows), *rows.columns, metrics="mae").row(0) == (2, 0, 1.5)
    assert rm.evaluate(kind(rows.clear()), *rows.columns, metrics="mae").row(0) == (0, 0, None)


@every_kind
def test_cutoffs_may_be_of_any_kind(kind):
    history = kind(pl.DataFrame({"id": "a", "t": [1, 2, 3, 4], "y": [1, 3, 7, 97]}))
    backtest = kind(pl.DataFrame({"id": "a", "cutoff": [2, 3]}))
    scales = rm.scales(history, "y", by="id", order_by="t", cutoffs=backtest)
    assert scales.rows() == [("a", 2, 2.0), ("a", 3, 3.0)]


def test_a_nan_from_pandas_is_missing_and_one_from_arrow_is_not():
    columns = {"y": [1.0, 2.0], "p": [3.0, math.nan]}
    assert rm.evaluate(pd.DataFrame(columns), "y", "p", metrics="mae").row(0) == (1, 1, 2.0)
    for frame in (pa.table(columns), relation(pa.table(columns))):
        with pytest.warns(rm.RegmetricsWarning, match="'p' is NaN"):
            assert math.isnan(rm.evaluate(frame, "y", "p")["mae"].item())


def test_pandas_columns_of_objects_and_with_odd_labels():
    mixed = pd.Series([np.int64(4), 4.9, 4.9], dtype=object)
    frame = pd.concat([pd.Series([4, 4, 4]), mixed, mixed, mixed], axis=1, keys=[0, 1, "x", "x"])
    assert rm.evaluate(frame, "0", "1")["mae"].item() == pytest.approx(0.6)
    with pytest.raises(TypeError, match="2 columns named 'x'"):
        rm.evaluate(frame, "0", "x")


def test_a_relation_tells_names_apart_by_their_case():
    rows = duckdb.connect().sql('SELECT 1 AS a, 5 AS "A"')
    assert rm.evaluate(rows, "a", "A")["mae"].item() == 4


def test_a_long_relation_is_read_once_and_leaves_no_files(monkeypatch, tmp_path):
    monkeypatch.setattr("polars_regmetrics._queries.batches.BATCH_ROWS", 50)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    connection = duckdb.connect()
    connection.sql("CREATE SEQUENCE calls")
    rows = connection.sql("SELECT nextval('calls') AS y FROM range(200)")
    table = rm.evaluate(rows, "y", pl.col("y").mean(), metrics="mae", confidence=0.9)
    assert table["n", "mae"].row(0) == (200, 50)
    assert connection.sql("SELECT nextval('calls')").fetchall() == [(201,)]
    assert list(tmp_path.iterdir()) == []


def test_a_partitioned_dataset_keeps_its_keys_and_its_filter(tmp_path):
    options = {"format": "parquet", "partitioning": ["g"], "partitioning_flavor": "hive"}
    pa.dataset.write_dataset(ROWS.to_arrow(), tmp_path, **options)
    dataset = pa.dataset.dataset(tmp_path, partitioning="hive").filter(pa.dataset.field("t") < 99)
    assert_tables_match(
        rm.evaluate(dataset, "y", "p", by="g").cast({"g": pl.Int64}),
        ROWS.filter(T < 99).reg.evaluate("y", "p", by="g"),
    )


@pytest.mark.parametrize("how", ["inner", "left", "outer"])
def test_a_join_of_relations_gives_the_columns_that_it_lists(how):
    connection = duckdb.connect()
    labels = connection.sql("SELECT range AS id, 100 + range AS y FROM range(9)").set_alias("a")
    models = connection.sql(
        "SELECT range AS id, 101 + range AS old, 105 + range AS new FROM range(9)"
    )
    joined = labels.join(models.set_alias("b"), "id", how).filter("y > 0")
    assert rm.evaluate(joined, "y", ["old", "new"])["mae"].to_list() == [1, 5]


def test_periods_and_bins_of_pandas_can_be_read():
    frame = pd.DataFrame({"y": [1, 7], "p": 0, "day": pd.to_datetime(["2024-03-09", "2024-04-09"])})
    frame = frame.assign(month=frame["day"].dt.to_period("M"), size=pd.cut(frame["y"], [0, 5, 9]))
    assert rm.evaluate(frame, "y", "p", by=["month", "size"])["month", "size", "mae"].rows() == [
        (dt.datetime(2024, 3, 1), "(0, 5]", 1),
        (dt.datetime(2024, 4, 1), "(5, 9]", 7),
    ]


def test_a_number_that_is_also_a_label_is_refused():
    frame = pd.DataFrame({"y": [1, 2], 1: [3, 5], 0: 0})
    with pytest.raises(TypeError, match="write '1' for that column"):
        rm.evaluate(frame, "y", 1)
    assert rm.scales(frame, "y", by=None, order_by="1").item() == 1
