"""Which files a path, a glob or a list stands for."""

import uuid

import fsspec
import polars as pl
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import polars_regmetrics as rm

ONE_ROW = pl.DataFrame({"y": [0], "p": [1]}).reg.summarize("y", "p", metrics="mae")
OUTPUT = ["a.parquet", "_day=1/b.parquet", "c/c.parquet"]
LEFTOVERS = ["_temporary/0/a.parquet", ".spark-staging-1/a.parquet", "c/_temporary/c.parquet"]


class HostedStore(MemoryFileSystem):
    """Like SFTP or HDFS, it takes its host from the URL, and leaves that out of its paths."""

    protocol = "hosted"

    def __init__(self, host):
        super().__init__()

    @classmethod
    def _strip_protocol(cls, path):
        return fsspec.utils.infer_storage_options(path)["path"].rstrip("/")

    @staticmethod
    def _get_kwargs_from_urls(path):
        return {"host": fsspec.utils.infer_storage_options(path)["host"]}


fsspec.register_implementation("hosted", HostedStore)


@pytest.fixture(params=["local", "memory://", "hosted://server/"])
def folder(request, tmp_path):
    root = f"{tmp_path if request.param == 'local' else request.param + uuid.uuid4().hex}/_out"
    for name in OUTPUT + LEFTOVERS:
        if request.param == "local":
            (tmp_path / "_out" / name).parent.mkdir(parents=True, exist_ok=True)
        ONE_ROW.write_parquet(f"{root}/{name}")
    return root


def rows(source, **options):
    return rm.read_summary(source, **options).evaluate()["n"].item()


def test_unfinished_output_is_skipped_unless_it_is_asked_for(folder):
    sources = [folder, f"{folder}/", f"{folder}/**", f"{folder}/**/*.parquet", [folder]]
    assert [*map(rows, sources)] == [3] * 5
    assert rows(f"{folder}/_temporary") == rows(f"{folder}/_temp*/0/*") == 1


def test_a_list_may_hold_folders_and_files_and_loses_none(folder):
    assert rows([f"{folder}/c", f"{folder}/a.parquet"]) == 2
    with pytest.raises(FileNotFoundError, match="absent"):
        rows([f"{folder}/c", f"{folder}/absent.parquet"])


def test_a_write_through_a_cache_reaches_the_store(bucket, tmp_path):
    url, options, _ = bucket
    chained = {"s3": options, "filecache": {"cache_storage": str(tmp_path)}}
    ONE_ROW.write_parquet(f"filecache::{url}/cached/a.parquet", storage_options=chained)
    assert rows(f"{url}/cached/a.parquet", storage_options=options) == 1
    assert rows(f"filecache::{url}/cached/*", storage_options=chained) == 1
