"""Summaries of files on a real cluster of two processes."""

import os
import signal

import polars as pl
import pytest
from distributed import Client, LocalCluster
from support import assert_tables_match, sample

import polars_regmetrics as rm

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
            env={"POLARS_MAX_THREADS": "1"},
        ) as cluster,
        Client(cluster) as client,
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


def test_a_killed_worker_loses_and_repeats_no_file(client, files, tmp_path):
    marker = tmp_path / "killed"

    def kill_the_worker_once(t):
        if 300 in t and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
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
