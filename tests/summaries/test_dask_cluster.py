"""Summaries of files on a real cluster of two processes."""

import os

import polars as pl
import pytest
from distributed import Client, LocalCluster
from support import assert_failed_rules, assert_tables_match, sample

import polars_regmetrics as rm

pytestmark = pytest.mark.slow

FRAME = sample(400)


@pytest.fixture(scope="module")
def client():
    # Other settings listen on every interface, or look up an outside route.
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            env={"POLARS_MAX_THREADS": "1", "AWS_EC2_METADATA_DISABLED": "true"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def files(tmp_path):
    for i, part in enumerate(FRAME.iter_slices(20)):
        part.write_parquet(tmp_path / f"{i:02}.parquet")
    return sorted(tmp_path.iterdir())


def test_a_glob_gives_the_table_of_all_rows(client, files):
    @rm.loss
    def shortfall(actual, predicted):
        return (actual - predicted).clip(0)

    options = {"by": ["h", pl.col("g") > 0], "weights": "w", "metrics": ["r2", shortfall]}
    summary = rm.summarize_files(client, files[0].parent / "*.parquet", "y", ["p", "hi"], **options)
    assert_tables_match(summary.evaluate(), FRAME.reg.evaluate("y", ["p", "hi"], **options))
    assert set(client.run(pl.thread_pool_size).values()) == {1}


def test_a_single_file(client, files):
    assert rm.summarize_files(client, files[:1], "y", "p").evaluate()["n"].item() == 20


@pytest.mark.parametrize("pattern", ["**/*.parquet", "**", "", "*/*"])
def test_a_folder_of_parts_counts_once(client, tmp_path, pattern):
    folder = tmp_path / "2024" / "a.parquet"
    folder.mkdir(parents=True)
    for i, part in enumerate(FRAME.iter_slices(200)):
        part.write_parquet(folder / f"{i}.parquet")
    (folder / "_SUCCESS").touch()
    assert rm.summarize_files(client, tmp_path / pattern, "y", "p").evaluate()["n"].item() == 400


def test_keys_in_a_hive_path_are_columns(client, tmp_path):
    keys = {
        "day": pl.col("g").cast(pl.Date),
        "shop": pl.when(h="a").then(pl.lit("7")).when(g=1).then(pl.lit("a b")),
    }
    FRAME.with_columns(**keys).lazy().sink_parquet(
        pl.PartitionBy(tmp_path, key=list(keys), include_key=False), mkdir=True
    )
    summary = rm.summarize_files(client, tmp_path / "**/*.parquet", "y", "p", by=list(keys))
    assert_tables_match(
        summary.evaluate(),
        pl.scan_parquet(tmp_path).reg.evaluate("y", "p", by=list(keys)).collect(),
    )


def test_files_of_a_log_may_lack_a_model(client, files):
    predicted = rm.long("p", model=pl.col("t") // 150)
    assert_tables_match(
        rm.summarize_files(client, files, "y", predicted).evaluate(),
        FRAME.reg.evaluate("y", predicted),
    )


def test_workers_read_from_object_storage(client, files, bucket):
    url, options, system = bucket
    for i, file in enumerate(files[:4]):
        system.put_file(str(file), f"{url}/half={i // 2}/{file.name}")
    summary = rm.summarize_files(client, f"{url}/**", "y", "p", by="half", storage_options=options)
    assert_tables_match(
        summary.evaluate(), FRAME[:80].reg.evaluate("y", "p", by=(pl.col("t") // 40).alias("half"))
    )


def test_a_killed_worker_loses_and_repeats_no_file(client, files, tmp_path):
    marker = tmp_path / "killed"

    def kill_the_worker_once(t):
        if 300 in t and not marker.exists():
            marker.touch()
            os._exit(1)  # at once, with no clean-up, and on any system
        return t // 20

    file = pl.col("t").map_batches(kill_the_worker_once, pl.Int64)
    summary = rm.summarize_files(client, files, "y", "p", by=file)
    assert marker.exists()
    assert_tables_match(summary.evaluate(), FRAME.reg.evaluate("y", "p", by=pl.col("t") // 20))


def test_an_unreadable_file_fails_the_job_by_name(client, files):
    rm.summarize_files(client, files, "y", "p")
    files[7].write_bytes(b"half a download")
    with pytest.raises(RuntimeError, match=r"07\.parquet"):
        rm.summarize_files(client, files, "y", "p")


def test_a_file_that_fails_once_is_tried_again(client, files, tmp_path):
    marker = tmp_path / "failed"

    def fail_once(t):
        if 300 in t and not marker.exists():
            marker.touch()
            raise OSError("the store is busy")
        return t * 0

    summary = rm.summarize_files(
        client, files, "y", "p", by=pl.col("t").map_batches(fail_once, pl.Int64)
    )
    assert marker.exists()
    assert summary.evaluate()["n"].item() == 400


@pytest.mark.parametrize(
    ("baseline", "failed"), [("base", []), ("p", ["baseline", "baseline in a", "baseline in b"])]
)
def test_a_gate_and_a_quantile_on_the_summary_of_files(client, files, baseline, failed):
    p90 = rm.error_quantile.with_options(quantile=0.9, accuracy=0.01)
    day, models, metrics = (pl.col("t") // 15).alias("day"), ["p", "base"], ["rmse", p90]
    summary = rm.summarize_files(client, files, "y", models, by=["h", day], metrics=metrics)
    outcome = summary.check(baseline=baseline, cluster="day")
    expected = FRAME.reg.check("y", models, baseline=baseline, by="h", cluster=day)
    assert_failed_rules(outcome, dict.fromkeys(failed, "beyond the threshold"))
    assert_tables_match(outcome.table, expected.table)
    assert_tables_match(summary.evaluate([]), FRAME.reg.evaluate("y", models, metrics=metrics))


def test_a_list_of_file_urls_may_hold_globs_and_keys(client, tmp_path):
    FRAME.lazy().sink_parquet(
        pl.PartitionBy(tmp_path / "a b", key="g", include_key=False), mkdir=True
    )
    urls = [f"{folder.as_uri()}/*.parquet" for folder in (tmp_path / "a b").iterdir()]
    summary = rm.summarize_files(client, urls, "y", "p", by="g")
    assert_tables_match(summary.evaluate(), FRAME.reg.evaluate("y", "p", by="g"))
