"""A log's cases are checked once, whichever table reads it."""

import polars as pl
import pytest
from support import quietly

import polars_regmetrics as rm

LONG = rm.long("p", model="m", row="id")
CASES = pl.select(id=pl.int_range(600)).with_columns(day=pl.col("id") // 50, y=pl.col("id") % 7)
LOG = CASES.join(pl.DataFrame({"m": ["a", "b"]}), how="cross").with_columns(
    p=pl.col("y") + 1 + pl.col("id") * 5 % 13 / 10
)
IS_B = pl.col("m") == "b"


@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize(
    "table",
    [
        rm.audit,
        rm.calibration,
        rm.decompose,
        rm.lift,
        rm.concentration,
        rm.worst_rows,
        lambda *columns: rm.worst_segments(*columns, features="day"),
        lambda frame, *columns: rm.explain_change(LOG, frame, *columns),
    ],
)
def test_a_case_that_a_model_has_twice_is_refused(table, is_lazy):
    log = pl.concat([LOG, LOG.filter(IS_B, id=7)])
    with pytest.raises(ValueError, match="'b' has the case id = 7 more than once"):
        table(log.lazy() if is_lazy else log, "y", LONG).lazy().collect()


@pytest.mark.parametrize("form", ["eager", "lazy", "through files"])
def test_one_case_with_another_key_does_not_hide_the_skipped_ones(form, monkeypatch):
    if form == "through files":
        monkeypatch.setattr("polars_regmetrics._queries.partitions.PARTITION_ROWS", 200)
        monkeypatch.setattr("polars_regmetrics._queries.batches.BATCH_ROWS", 500)
    skipping = LOG.remove(IS_B, pl.col("id").is_between(400, 444))
    odd = skipping.with_columns(pl.col("day") + (IS_B & (pl.col("id") == 0)))
    odd = odd if form == "eager" else odd.lazy()
    table = odd.reg.evaluate("y", LONG, by="day").lazy().collect()
    assert table.filter(pl.col("n_missing") > 0)["day", "model", "n_missing"].rows() == [
        (8, "b", 45)
    ]
    statuses = (
        quietly(log.reg.monitor, "y", LONG, index="day", every=1, reference=(0, 8))["status"]
        for log in (odd, skipping)
    )
    assert next(statuses).to_list() == next(statuses).to_list()
