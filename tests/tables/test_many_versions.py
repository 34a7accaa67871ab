"""A log of many versions gives the results of its wide form, without ever taking that form."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import quietly

import polars_regmetrics as rm
from polars_regmetrics._requests import cases

LONG = rm.long("p", model="version", row="id")


def log_and_wide(versions, n=1200):
    """Return a log in which version 0 shadows the others for a while, and its wide form."""
    rng = np.random.default_rng(versions)
    shared = pl.DataFrame(
        {
            "id": np.arange(n),
            "day": np.arange(n) * 6 // n,
            "g": rng.integers(2, size=n),
            "y": pl.Series(rng.gamma(2, 5, n)).scatter(rng.integers(n, size=60), None),
            "w": pl.Series(rng.choice([0, 1, 2.5], n)).scatter(rng.integers(n, size=20), None),
        }
    )
    served = shared.with_columns(version=1 + pl.col("id") * (versions - 1) // n)
    log = pl.concat([served, shared[: n // 3].with_columns(version=pl.lit(0, pl.Int64))])
    p = pl.Series(rng.gamma(2, 5, log.height)).scatter(rng.integers(log.height, size=40), None)
    log = log.with_columns(p=p)
    return log, shared.join(log.pivot("version", index="id", values="p"), "id")


CALLS = {
    "totals": lambda f, p: rm.evaluate(f, "y", p, by=["g", "day"], weights="w", totals=True),
    "a median": lambda f, p: rm.evaluate(f, "y", p, by="day", metrics="median_ae"),
    "intervals": lambda f, p: rm.evaluate(f, "y", p, by="day", metrics="mae", confidence=0.9),
    "units": lambda f, p: rm.evaluate(f, "y", p, by="g", weights="w", per="day"),
    "windows": lambda f, p: rm.rolling(f, "y", p, index="day", every=1, period=2, weights="w"),
    "a summary": lambda f, p: rm.summarize(f, "y", p, by="day", weights="w").evaluate(),
    "its gate": lambda f, p: (
        rm.summarize(f, "y", p, by="day").check(limits={"mae": 9}, cluster="day").table
    ),
}


@pytest.mark.parametrize("versions", [4, 70])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_log_gives_the_table_of_its_wide_form_without_a_pivot(call, versions, monkeypatch):
    log, wide = log_and_wide(versions)
    monkeypatch.delattr(cases, "_pivot_models")
    expected = quietly(call, wide, [f"{i}" for i in range(versions)])
    assert_frame_equal(quietly(call, log, LONG), expected, rel_tol=1e-9)


@pytest.mark.parametrize("by", [None, "g"])
def test_a_summary_of_a_log_has_too_many_cells_where_its_wide_form_does(by, tmp_path):
    log, wide = log_and_wide(70)
    models = [f"{i}" for i in range(70)]
    summaries = [rm.summarize(log, "y", LONG, by=by), rm.summarize(wide, "y", models, by=by)]
    files = []
    for summary in summaries:
        summary.write_parquet(tmp_path / "summary.parquet")
        files.append(pl.read_parquet(tmp_path / "summary.parquet", memory_map=False))
    assert_frame_equal(*files, rel_tol=1e-9, check_row_order=False)
    for summary in summaries if by else []:
        with pytest.raises(ValueError, match="too many different sets of rows"):
            summary.compare(baseline="0", cluster="g")


def test_a_summary_of_a_log_pairs_its_versions_on_the_cases_that_they_share():
    log, wide = log_and_wide(4)
    summary = rm.summarize(log, "y", LONG, by="day", weights="w")
    table = quietly(summary.compare, baseline="0", cluster="day", metric="mae")
    both = wide.drop_nulls(["y", "w", "0", "1"]).filter(pl.col("w") > 0)
    expected = np.average((both["0"] - both["y"]).abs(), weights=both["w"])
    assert table["n"].to_list() == [both.height, 0, 0]
    assert table["baseline_value"][0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("disagrees", [False, True])
def test_a_log_whose_skipped_cases_are_filled_in_parts_gives_the_same(disagrees, monkeypatch):
    log, _ = log_and_wide(4)
    if disagrees:
        log = log.with_columns(pl.col("y") + ((pl.col("version") == 0) & (pl.col("id") == 300)))
        call = partial(rm.evaluate, log, "y", LONG, by="day")
    else:
        call = partial(rm.compare, log, "y", LONG, baseline="0", by="day")
    expected = quietly(call)
    monkeypatch.setattr(cases, "_MAX_FILLED", 500)
    assert_frame_equal(quietly(call), expected, rel_tol=1e-9)


def test_the_skipped_cases_of_a_lazy_log_are_counted_across_batches(monkeypatch):
    log, wide = log_and_wide(4)
    monkeypatch.setattr("polars_regmetrics._queries.batches.BATCH_ROWS", 500)
    expected = CALLS["totals"](wide, [*"0123"])
    assert_frame_equal(CALLS["totals"](log.lazy(), LONG).collect(), expected, rel_tol=1e-9)
