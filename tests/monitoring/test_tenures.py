"""A version costs nothing outside the periods in which it served."""

import numpy as np
import polars as pl
import pytest
from support import quietly

import polars_regmetrics as rm
from polars_regmetrics._monitoring import versions

DAYS = 120
DAILY = {"index": "day", "every": 1, "reference": (0, 20), "by": "g", "metric": "mae"}


def daily_versions():
    rng = np.random.default_rng(0)
    row = np.arange(DAYS * 40)
    columns = {"id": row, "day": row // 40, "version": row // 40, "g": row % 2}
    return pl.DataFrame(columns | {"y": rng.normal(size=len(row)), "p": 0.0})


@pytest.mark.parametrize("row", [None, "id"])
def test_each_daily_version_is_looked_at_on_its_own_day_and_the_next(row, monkeypatch):
    heights = []
    with_handovers = versions.with_handovers

    def spy(table, *others):
        heights.append(table.height)
        return with_handovers(table, *others)

    monkeypatch.setattr(versions, "with_handovers", spy)
    log = daily_versions()
    table = quietly(rm.monitor, log, "y", rm.long("p", model="version", row=row), **DAILY)
    assert heights == [3 * (2 * DAYS - 1)]
    assert table.height == 3 * (DAYS - 20)
    assert (table["model"] == table["day"].cast(pl.String)).all()


def test_a_version_that_is_gone_does_not_miss_the_rows_of_a_segment_that_it_never_served():
    is_down = pl.col("day") == 60
    log = daily_versions().with_columns(
        pl.when(~is_down).then("p"),
        version=pl.col("day") // 25,
        g=pl.when(pl.col("day") >= 55).then(pl.col("id") % 3).otherwise("g"),
    )
    table = quietly(rm.monitor, log, "y", rm.long("p", model="version", row="id"), **DAILY)
    assert table.filter(is_down)["model"].unique().to_list() == ["2"]


def test_a_version_that_begins_after_until_is_not_said_to_lack_predictions():
    log = daily_versions().with_columns(version=pl.col("day") // 100)
    predicted = rm.long("p", model="version", row="id")
    table = rm.monitor(log, "y", predicted, **DAILY, until=90)  # a warning would raise
    assert table["model"].unique().to_list() == ["0"]
