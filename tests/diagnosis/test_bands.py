"""`bands`."""

import datetime as dt
import math

import numpy as np
import polars as pl
import pytest
from support import houses, quietly

import polars_regmetrics as rm


@pytest.mark.parametrize("column", ["living_area", "garage_cars", "basement_area", "sold"])
@pytest.mark.parametrize("bins", [1, 5, 12])
def test_bands_are_the_bins_of_calibration_in_their_order(column, bins):
    frame = houses().with_columns(pl.col("sold").cast(pl.Date))
    bins_of_table = quietly(rm.calibration, frame, "price", "linear", feature=column, bins=bins)
    table = frame.reg.evaluate("price", "linear", by=rm.bands(frame, column, bins))
    assert table.schema[column] == pl.Enum(bins_of_table["bin"])
    assert table[column, "n"].rows() == bins_of_table["bin", "n"].rows()


def test_the_edges_stay_for_other_frames_and_missing_values_have_no_band():
    band = pl.LazyFrame({"x": range(100)}).reg.bands("x", 4)
    other = pl.LazyFrame({"x": [-math.inf, 24.9, 25, 75, 1e9, None, math.nan]})
    expected = ["x < 25", "x < 25", "25 ≤ x < 50", "x ≥ 75", "x ≥ 75", None, None]
    assert other.select(band).collect(engine="streaming")["x"].to_list() == expected


def test_no_value_gets_a_label_that_is_false():
    band = rm.bands(pl.DataFrame({"x": [1, 2, 2, 3]}), "x")
    assert pl.DataFrame({"x": [2.0, 2.5, 9.0]}).select(band)["x"].to_list() == ["x = 2", None, None]


def test_an_expression_on_many_rows_gives_even_bands():
    frame = pl.DataFrame({"x": np.random.default_rng(0).lognormal(size=300_000)})
    counts = frame.group_by(rm.bands(frame, pl.col("x").log().alias("log_x"))).len()
    assert counts["len"].to_list() == pytest.approx([60_000] * 5, rel=0.03)
    assert all("log_x" in label for label in counts["log_x"])


@pytest.mark.parametrize(
    ("column", "bins", "error", "words"),
    [
        ("text", 5, TypeError, "'text' has type String"),
        ("empty", 5, ValueError, "no values"),
        ("day", 0, ValueError, "bins"),
        (["day", "empty"], 5, ValueError, "one column"),
        ("dya", 5, pl.exceptions.ColumnNotFoundError, "did you mean 'day'"),
    ],
)
def test_what_cannot_be_cut_is_refused(column, bins, error, words):
    frame = pl.DataFrame({"text": ["1"], "empty": [math.nan], "day": [dt.date(2020, 1, 1)]})
    with pytest.raises(error, match=words):
        rm.bands(frame, column, bins)
