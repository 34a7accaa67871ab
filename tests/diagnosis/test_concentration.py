"""`concentration` and `worst_rows`."""

import math

import polars as pl
import pytest
from hypothesis import given
from support import assert_tables_match, frames, same, sample, weighted_or_not

import polars_regmetrics as rm


def check_concentration(frame, weights=None):
    table = frame.reg.concentration("y", "p", by="g", weights=weights)
    counted = frame.with_columns(rm.absolute_error("y", "p")).drop_nulls("absolute_error")
    assert table.height == 3 * counted["g"].n_unique()
    for g, worst, rows, *shares in table.rows():
        part = counted.filter(pl.col("g").eq_missing(g)).sort("absolute_error", descending=True)
        assert rows == math.ceil(round(worst * len(part), 9))
        for power, share in enumerate(shares, 1):
            errors = part["absolute_error"] ** power * (part[weights] if weights else 1)
            assert same(share, errors[:rows].sum() / errors.sum() if errors.sum() else None)


@given(frames(60))
def test_concentration_with_ties_and_nulls(frame):
    check_concentration(frame)


@weighted_or_not
def test_concentration_is_exact(weights):
    check_concentration(sample(50_000), weights)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_concentration_of_bad_data_is_nan(bad):
    with pytest.warns(rm.RegmetricsWarning, match="came out NaN"):
        table = pl.DataFrame({"y": [1.0, 2.0, bad]}).reg.concentration("y", 0)
    assert table["squared_share"].is_nan().all()


def test_worst_rows():
    frame = pl.DataFrame({"y": [1, 9, 3, None, 50], "p": [5, 4, 3, 99, 0], "w": [1, 1, 1, 1, 0]})
    query = frame.cast(pl.UInt8).lazy().reg.worst_rows("y", "p", weights="w", top=2)
    assert query.collect().rows() == [(9, 4, 1, -5.0), (1, 5, 1, 4.0)]
    with pytest.raises(ValueError, match="one model"):
        frame.reg.worst_rows("y", ["p", "w"])
    with pytest.raises(ValueError, match="two columns named 'error'"):
        frame.with_columns(error=1).reg.worst_rows("y", "p")


@pytest.mark.parametrize("table", [rm.concentration, rm.decompose])
def test_many_segments_through_files_give_the_same(table, monkeypatch):
    arguments = {
        "frame": sample(600),
        "actual": "y",
        "predicted": ["p", "base"],
        "by": pl.col("t") % 30,
    }
    expected = table(**arguments)
    monkeypatch.setattr("polars_regmetrics._queries.partitions.PARTITION_ROWS", 300)
    assert_tables_match(table(**arguments), expected)
