"""Summaries that are kept for long: where they live, and how they drift apart."""

import datetime as dt
import io
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from released import OWN, stored_rows
from support import assert_tables_match, quietly, sample

import polars_regmetrics as rm

FRAME = sample(120).with_columns(day=(pl.col("t") // 4).cast(pl.Date))
DAILY = FRAME.reg.summarize("y", ["p", "base"], by=["day", "h"], weights="w")


def test_a_history_on_object_storage(bucket):
    url, options, _ = bucket
    for count, part in enumerate(FRAME.iter_slices(40), 1):
        part.reg.summarize("y", "p").write_parquet(
            f"{url}/days/{count}.parquet", storage_options=options
        )
        for source in (f"{url}/days/*.parquet", f"{url}/days"):
            table = rm.read_summary(source, storage_options=options).evaluate()
            assert_tables_match(table, FRAME[: 40 * count].reg.evaluate("y", "p"))
    assert (
        rm.read_summary([f"{url}/days/2.parquet"], storage_options=options).evaluate()["n"].item()
        == 40
    )
    with pytest.raises(FileNotFoundError, match="no file matches"):
        rm.read_summary(f"{url}/weeks/*.parquet", storage_options=options)


@pytest.mark.parametrize("where", ["s3", "file", "path"])
def test_a_reader_never_sees_half_a_file(where, bucket, tmp_path):
    folder = {"s3": bucket[0], "file": tmp_path.as_uri(), "path": tmp_path}[where]
    options = bucket[1] if where == "s3" else None
    versions = [sample(n).reg.summarize("y", "p", by="t") for n in (50, 3000)]

    def write(times):
        for i in range(times):
            versions[i % 2].write_parquet(f"{folder}/day.parquet", storage_options=options)

    write(1)
    with ThreadPoolExecutor() as pool:
        writing, seen = pool.submit(write, 20), set()
        while not seen or not writing.done():
            seen.add(rm.read_summary(f"{folder}/*", storage_options=options).evaluate().height)
        writing.result()
    assert seen <= {50, 3000}


def test_a_slow_read_needs_no_stderr(monkeypatch):
    class SlowFile(io.BytesIO):
        def read(self):
            time.sleep(1.1)  # past the delay of the progress bar
            return self.getvalue()

    DAILY.write_parquet(file := SlowFile())
    monkeypatch.setattr(sys, "stderr", None)  # as under pythonw
    assert_tables_match(rm.read_summary(file).evaluate(), DAILY.evaluate())


def test_open_files():
    DAILY.write_parquet(file := io.BytesIO())
    assert_tables_match(rm.read_summary(io.BytesIO(file.getvalue())).evaluate(), DAILY.evaluate())


def test_rewriting_keeps_the_mode_and_a_link(tmp_path):
    target, link = tmp_path / "day.parquet", tmp_path / "latest.parquet"
    target.touch(0o600)
    mode = target.stat().st_mode  # on Windows, not the one that was asked for
    link.symlink_to(target)
    DAILY.write_parquet(link)
    assert link.is_symlink()
    assert target.stat().st_mode == mode
    assert_tables_match(rm.read_summary(target).evaluate(), DAILY.evaluate())


def test_a_summary_with_metrics_of_ones_own_pickles():
    summary = stored_rows().reg.summarize("y", "p", metrics=OWN)
    assert_tables_match(
        pickle.loads(pickle.dumps(summary)).merge(summary).evaluate(),
        summary.merge(summary).evaluate(),
    )


def test_many_files_are_merged_as_they_come(tmp_path, monkeypatch):
    monkeypatch.setattr("polars_regmetrics._queries.batches._WAITING_BYTES", 100_000)
    for i, part in enumerate(FRAME.iter_slices(10)):
        part.reg.summarize("y", "p", by="g").write_parquet(tmp_path / f"{i}.parquet")
    assert_tables_match(rm.read_summary(tmp_path).evaluate(), FRAME.reg.evaluate("y", "p", by="g"))


OLD, NEW = FRAME[:60], FRAME[60:]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"predicted": ["p"]}, {}),
        ({"predicted": "p"}, {}),
        ({}, {"predicted": ["base", "p"]}),
        ({"frame": OLD.cast({"g": pl.Int32})}, {}),
        (
            {"frame": OLD.cast({"h": pl.Enum(["a", "b"])})},
            {"frame": NEW.cast({"h": pl.Enum(["b", "a", "c"])})},
        ),
    ],
)
def test_a_history_that_drifted_names_the_way_to_read_it(old, new, tmp_path):
    usual = {"actual": "y", "predicted": ["p", "base"], "by": ["g", "h"]}
    for name, arguments in (("1", {"frame": OLD} | old), ("2", {"frame": NEW} | new)):
        rm.summarize(**usual | arguments).write_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(ValueError, match=r"2\.parquet: .*align=True"):
        rm.read_summary(tmp_path / "*.parquet")
    rows = pl.concat(
        [OLD.with_columns(base=None) if "predicted" in old else OLD, NEW], how="vertical_relaxed"
    )
    aligned = rm.read_summary(tmp_path / "*.parquet", align=True)
    aligned.write_parquet(tmp_path / "whole")
    table = rm.read_summary(tmp_path / "whole").evaluate()
    assert_tables_match(table.drop("n_missing"), rm.evaluate(rows, **usual).drop("n_missing"))


def test_a_metric_that_some_lack_is_dropped_with_a_warning():
    old = OLD.reg.summarize("y", "p", metrics=["mae", "r2", "huber"])
    new = NEW.reg.summarize("y", "p", metrics=["wape", "r2", "mae", rm.huber.with_options(delta=2)])
    with pytest.warns(rm.RegmetricsWarning, match="Dropped huber, wape"):
        table = old.merge(new, align=True).evaluate()
    assert_tables_match(table, FRAME.reg.evaluate("y", "p", metrics=["mae", "r2"]))


@pytest.mark.parametrize("key", ["day", (pl.col("t") % 10).alias("day")])
def test_a_history_that_gained_a_key_merges_on_those_that_all_have(key, tmp_path):
    frame = FRAME.with_columns(pl.when(pl.col("t") % 7 > 0).then("p"))
    for name, rows, by in (("1", frame[:60], key), ("2", frame[60:], [pl.col("g") * 2, key])):
        rows.reg.summarize("y", ["p", "base"], by=by).write_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(ValueError, match=r"differ in keys.*align=True"):
        rm.read_summary(tmp_path)
    with pytest.warns(rm.RegmetricsWarning, match=r"keys \['day'\] alone.* lack 'g'"):
        history = rm.read_summary(tmp_path, align=True)
    rows = pl.concat(part.with_columns(key) for part in frame.iter_slices(60))
    assert_tables_match(history.evaluate(), rows.reg.evaluate("y", ["p", "base"], by="day"))
    rules = {"baseline": "base", "cluster": "day"}
    assert_tables_match(
        quietly(history.compare, **rules), quietly(rows.reg.compare, "y", ["p"], **rules)
    )


def test_a_summary_without_keys_takes_in_one_with_some():
    with pytest.warns(rm.RegmetricsWarning, match="lack 'g'"):
        both = OLD.reg.summarize("y", "p", by="g").merge(NEW.reg.summarize("y", "p"), align=True)
    assert_tables_match(both.evaluate(), FRAME.reg.evaluate("y", "p"))


@pytest.mark.parametrize(
    "change",
    [
        {"actual": "hi"},
        {"weights": "w"},
        {"frame": NEW.cast({"g": pl.String})},
        {"metrics": "wape"},
        {"by": ["h", pl.col("g") * 2]},
    ],
)
def test_aligning_does_not_merge_what_means_something_else(change):
    usual = {"frame": OLD, "actual": "y", "predicted": "p", "by": "g"}
    with pytest.raises(ValueError, match="cannot merge"):
        rm.summarize(**usual).merge(rm.summarize(**usual | change), align=True)


def test_filter_and_regroup_by_week():
    week, recent = pl.col("day").dt.truncate("1w"), pl.col("day") >= dt.date(1970, 1, 10)
    expected = FRAME.filter(recent, h="a").reg.evaluate(
        "y", ["p", "base"], by=week, weights="w", totals=True
    )
    assert_tables_match(DAILY.filter(recent, h="a").evaluate(by=week, totals=True), expected)
    with pytest.raises(ValueError, match="keys of the summary"):
        DAILY.filter(pl.col("y") > 0)


@pytest.mark.parametrize("by", [None, []])
def test_rolling(by):
    window = {"index": "day", "every": "1w", "period": "2w"}
    expected = FRAME.reg.rolling(
        "y", ["p", "base"], by="h" if by is None else [], weights="w", **window
    )
    assert_tables_match(DAILY.rolling(by=by, **window), expected)


def test_paths_from_a_generator_and_a_file_of_any_name(tmp_path):
    DAILY.write_parquet(tmp_path / "_day.pq")
    for source in (tmp_path.glob("*.pq"), tmp_path / "_day.pq"):
        assert_tables_match(rm.read_summary(source).evaluate(), DAILY.evaluate())


WEEK = {"every": 1, "reference": (0, 7)}
BY_DAY = sample().reg.summarize("y", ["p", "base"], by=[(pl.col("t") % 10).alias("day"), "g"])


def test_no_condition_and_a_constant_key_keep_all_the_rows():
    assert_tables_match(BY_DAY.filter().evaluate(), BY_DAY.evaluate())
    one = pl.lit(1).alias("one")
    expected = sample().reg.evaluate("y", ["p", "base"], by=one)
    assert_tables_match(BY_DAY.evaluate(by=one), expected)
    assert BY_DAY.compare(baseline="base", cluster="day", by=one)["n"].to_list() == [60]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda s: s.monitor(index="day", by="day", **WEEK), "two columns named 'day'"),
        (lambda s: s.monitor(index=["day", "g"], **WEEK), "`index` must be one column"),
        (lambda s: s.monitor(index=None, **WEEK), "`index` must be one column"),
        (lambda s: s.evaluate(by=["g", "g"]), "two columns named 'g'"),
        (lambda s: s.evaluate(by=pl.col("day").unique()), "a value for each of its segments"),
        (lambda s: s.filter(day="Monday"), r"\['day', 'g'\], and suit their types"),
    ],
)
def test_keys_that_make_no_sense_get_our_own_error(call, words):
    with pytest.raises(ValueError, match=words):
        call(BY_DAY)


@pytest.mark.parametrize("row", [None, "t"])
@pytest.mark.parametrize("sizes", [(0, 60), (60, 0), (0, 0, 60, 0), (0, 0)])
def test_the_summary_of_a_log_without_rows_merges(sizes, row, tmp_path):
    options = {"actual": "y", "predicted": rm.long("p", model="h", row=row), "by": "g"}
    parts = [sample()[:size].reg.summarize(**options) for size in sizes]
    for i, part in enumerate(parts):
        part.write_parquet(tmp_path / f"{i}.parquet")
    expected = sample()[: max(sizes)].reg.evaluate(**options)
    assert_tables_match(parts[0].merge(*parts[1:]).evaluate(), expected)
    assert_tables_match(rm.read_summary(tmp_path).evaluate(), expected)


def test_a_log_without_rows_does_not_let_other_models_merge():
    def summary(rows):
        return rows.reg.summarize("y", rm.long("p", model="h"))

    with pytest.raises(ValueError, match="differ in models"):
        summary(sample().clear()).merge(*map(summary, sample().partition_by("h")))
