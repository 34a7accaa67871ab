"""Which files a path, a glob or a list stands for."""

import errno
import io
import os
import pathlib
import uuid
from contextlib import nullcontext

import fsspec
import polars as pl
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import polars_regmetrics as rm

ONE_ROW = pl.DataFrame({"y": [0], "p": [1]}).reg.summarize("y", "p", metrics="mae")
OUTPUT = ["a.parquet", "_day=1/b.parquet", "c/c.parquet"]
LEFTOVERS = ["_temporary/0/a.parquet", ".spark-staging-1/a.parquet", "c/_temporary/c.parquet"]
LEFTOVERS += [".a.parquet", "c/._c.parquet", ".staging=1/a.parquet"]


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


@pytest.fixture(params=["", "file://", "memory://", "hosted://server/"])
def folder(request, tmp_path):
    is_local = request.param in ("", "file://")
    root = f"{request.param}{tmp_path.as_posix() if is_local else uuid.uuid4().hex}/_out"
    write(root, OUTPUT + LEFTOVERS)
    return root


def write(folder, names):
    for name in names:
        system, path = fsspec.url_to_fs(f"{folder}/{name}")
        system.makedirs(path.rpartition("/")[0], exist_ok=True)
        ONE_ROW.write_parquet(f"{folder}/{name}")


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


def test_brackets_in_the_name_of_a_folder_mean_themselves(folder):
    write(folder, ["run1/a.parquet", "run2/a.parquet", *(f"run[1]/{i}.parquet" for i in range(4))])
    sources = [f"{folder}/run[1]", [f"{folder}/run[1]"], f"{folder}/run[1]/*.parquet"]
    assert [*map(rows, sources)] == [4] * 3
    assert rows(f"{folder}/run[12]/*.parquet") == 2
    assert rows(f"{folder}/run*") == 6


def test_a_relative_glob_follows_links_to_folders(tmp_path, monkeypatch):
    write(tmp_path, ["archive/a.parquet", "run[1]/days/new/a.parquet"])
    monkeypatch.chdir(tmp_path / "run[1]")
    (tmp_path / "run[1]" / "days" / "old").symlink_to(tmp_path / "archive")
    assert rows("days") == rows("days/*/*.parquet") == rows("../run[1]/**/*.parquet") == 2


def test_a_list_may_hold_paths_and_open_files(folder):
    with fsspec.open(f"{folder}/a.parquet") as file:
        assert rows([file, f"{folder}/c"]) == 2


@pytest.mark.parametrize("file", [fsspec.open("memory://a.parquet"), io.StringIO(), b"PAR1", None])
def test_what_is_no_open_binary_file_is_told_what_to_pass(file):
    for call in (rm.read_summary, ONE_ROW.write_parquet):
        with pytest.raises(TypeError, match=r"takes a path, a URL .* open in binary mode"):
            call(file)


class SmallDisk(io.RawIOBase):
    """Like an unbuffered file, it takes a part of what it is given, and fails once it is full."""

    def __init__(self, space):
        self.space, self.content = space, b""

    def write(self, content):
        if not (part := content[: min(100, self.space - len(self.content))]):
            raise OSError(errno.ENOSPC, "No space left on device")
        self.content += part
        return len(part)


def test_an_unbuffered_file_gets_the_whole_summary_or_an_error():
    ONE_ROW.write_parquet(disk := SmallDisk(10**6))
    assert rows(io.BytesIO(disk.content)) == 1
    with pytest.raises(OSError, match="No space"):
        ONE_ROW.write_parquet(SmallDisk(150))


def test_a_file_under_two_names_is_refused(tmp_path):
    write(tmp_path, ["a.parquet"])
    with pytest.raises(ValueError, match="named 2 times"):
        rows([tmp_path / "a.parquet", (tmp_path / "a.parquet").as_uri()])
    (tmp_path / "latest.parquet").symlink_to(tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="named 2 times"):
        rows(tmp_path.as_uri())


def test_an_empty_folder_has_no_files(tmp_path):
    for source in (tmp_path, [tmp_path], tmp_path.as_uri()):
        with pytest.raises(FileNotFoundError, match="no file matches"):
            rows(source)


@pytest.mark.parametrize("name", ["a b", "day=1", "50%25"])
def test_a_file_url_is_decoded_as_polars_does(tmp_path, name):
    (folder := tmp_path / name).mkdir()
    ONE_ROW.write_parquet(url := (folder / "a.parquet").as_uri())
    assert pl.read_parquet(url).height == 1
    sources = [folder / "a.parquet", url, [url], folder.as_uri(), [f"{folder.as_uri()}/*.parquet"]]
    assert [*map(rows, sources)] == [1] * 5


@pytest.mark.skipif(os.name == "nt", reason="Windows resolves `..` before it follows links")
@pytest.mark.parametrize("scheme", ["", "file://"])
def test_the_parent_of_a_link_is_that_of_its_target(tmp_path, scheme):
    write(tmp_path, ["a.parquet", "far/inner/other.parquet"])
    (tmp_path / "link").symlink_to(tmp_path / "far" / "inner")
    parent = f"{scheme}{tmp_path.as_posix()}/link/.."
    ONE_ROW.merge(ONE_ROW).write_parquet(f"{parent}/a.parquet")
    assert rows(f"{parent}/a.parquet") == rows(f"{parent}/*.parquet") == 2
    assert pl.read_parquet(f"{tmp_path}/link/../a.parquet")["n"].item() == 2
    assert rows(tmp_path / "a.parquet") == 1


def test_a_temporary_file_that_vanishes_during_a_listing_hides_no_other(tmp_path, monkeypatch):
    write(tmp_path, ["a.parquet", "days/b.parquet", "days/.unfinished.tmp"])
    scandir = os.scandir

    def list_and_remove(folder):
        entries = list(scandir(folder))
        pathlib.Path(folder, ".unfinished.tmp").unlink(missing_ok=True)
        return nullcontext(entries)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", list_and_remove)
        assert rows(tmp_path) == 2
