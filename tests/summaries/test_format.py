"""What a file stores of its inputs, and that what an older one lacks stays unknown."""

import io

import numpy as np
import polars as pl
import pytest
from released import DATA, STORED_DAILY, daily_rows
from support import assert_tables_match, quietly

import polars_regmetrics as rm

MOMENTS = ["cell.actual_mean", "cell.predicted_mean", "cell.predicted_variance"]


def as_bytes(summary):
    summary.write_parquet(file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def stored_table(summary):
    return pl.read_parquet(as_bytes(summary))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("max_cells", [4096, 1])
def test_cells_hold_the_moments_of_their_inputs_after_a_merge(weights, max_cells, monkeypatch):
    monkeypatch.setattr("polars_regmetrics._partials.cells.MAX_CELLS", max_cells)
    rows = daily_rows().with_columns(pl.col("p") + 1e9)
    first, second = (
        part.reg.summarize("y", "p", weights=weights) for part in (rows[:50], rows[50:])
    )
    table = stored_table(first.merge(second))
    rows = rows.filter(pl.col("w") > 0) if weights else rows
    cells = rows.group_by(pl.col("y", "p").is_null()) if max_cells > 1 else [(None, rows)]

    def moments(cell):
        y, p = (cell[name].drop_nulls().to_numpy() for name in ("y", "p"))
        return np.mean(y) if len(y) else None, *((np.mean(p), np.var(p)) if len(p) else [None] * 2)

    expected = pl.DataFrame([moments(cell) for _, cell in cells], MOMENTS, orient="row")
    found = table.filter(pl.col("n") + pl.col("n_missing") > 0)[MOMENTS]
    assert_tables_match(found.sort(MOMENTS), expected.sort(MOMENTS), 1e-6)
    if weights:
        assert table["mae.squared_weight"].sum() == (rows.drop_nulls()["w"] ** 2).sum()


def test_what_format_3_lacks_is_null_also_after_a_merge_with_new_rows():
    make_rows, arguments = STORED_DAILY["summary-format-3"]
    old = rm.read_summary(DATA / "summary-format-3.parquet")
    rows = make_rows().filter(pl.col("day") < 2)
    new = pl.concat([rows, rows.with_columns(day=pl.col("day") + 12)]).reg.summarize(
        "y", **arguments
    )
    table = stored_table(rm.read_summary(as_bytes(old.merge(new)))).filter(pl.col("n") > 0)
    for column in [*MOMENTS, "rmse.squared_weight"]:
        assert table.drop_nulls(column)["day"].unique().sort().to_list() == [12, 13]


@pytest.mark.parametrize("name", ["summary-format-2", "summary-format-3-from-format-2"])
def test_counts_that_format_2_lacks_are_null_and_not_0(name):
    table = stored_table(rm.read_summary(DATA / f"{name}.parquet"))
    for column in ["cell.pairing", "cell.n_events", "mae.events", "mae.nan1", *MOMENTS]:
        assert table[column].count() == 0
    lacks_a_label = daily_rows().filter(pl.col("y").is_null())["day"].unique().sort()
    unknown = table.filter(pl.col("mae.predicted").is_null())
    assert unknown["day"].unique().sort().to_list() == lacks_a_label.to_list()


def test_bad_values_are_counted_when_only_one_part_has_any():
    clean = pl.DataFrame({"y": [1.0], "p": [2.0]})
    parts = (
        frame.reg.summarize("y", "p") for frame in (clean, clean.with_columns(p=np.nan), clean)
    )
    assert stored_table(quietly(next(parts).merge, *parts))["mae.nan2"].to_list() == [1]


def test_a_gate_says_once_that_it_does_without_the_squared_weights():
    old = rm.read_summary(DATA / "summary-format-3.parquet")
    rules = {"baseline": "base", "cluster": "day", "max_missing": 0.1}
    assert old.check(**rules).passed
    with pytest.warns(rm.RegmetricsWarning, match="how uneven their weights are") as caught:
        check = old.check(by=pl.col("day") % 2, limits={"rmse": 0.1}, **rules)
    assert str(caught[0].message).count("uneven") == len(caught) == 1
    assert check.table.filter(rule="rmse limit")["status"].to_list() == ["fail"] * 3
