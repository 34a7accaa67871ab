"""Expand a path, a URL, a glob or a list of them into files, using fsspec for all of them."""

import functools
import glob
import os
import pathlib
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from typing import Any, TypeAlias
from urllib.parse import unquote

from .._core.lazy import fsspec, fsspec_local

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]
StorageOptions: TypeAlias = Mapping[str, Any] | None


def is_url(path: object) -> bool:
    """Test whether a value is a string that contains "://"."""
    return isinstance(path, str) and "://" in path


def is_local(name: str) -> bool:
    """Test whether a name is on the local disk: a plain path, or a `file://` or `local://` URL."""
    return not is_url(name) or name.startswith(("file://", "local://"))


def filesystem(name: str, options: StorageOptions) -> tuple[Any, str]:
    """Return the fsspec file system of a path or a URL, and the absolute path within it."""

    if is_local(name):
        path = fsspec.url_to_fs(unquote(name))[1] if is_url(name) else os.path.expanduser(name)
        return _local_filesystem(), _absolute(path)
    system, path = fsspec.url_to_fs(name, **(options or {}))
    system.invalidate_cache()  # or a file written since the last listing would be missed
    return system, path


def _absolute(path: str) -> str:
    """Return a local path from the root, in which `link/..` is the parent of the link's target."""
    start, parent, rest = f"{pathlib.Path(path).absolute().as_posix()}/".rpartition("/../")
    # Later links keep their names, which may be those of keys.
    return pathlib.Path(os.path.realpath(start + parent) if parent else "", rest).as_posix()


@functools.cache
def _local_filesystem() -> Any:
    """Return a cached fsspec file system for the local disk that follows links to folders."""

    class FollowingLinks(fsspec_local.LocalFileSystem):  # type: ignore[misc]
        """A local file system that lists the files in a linked folder, which fsspec's omits."""

        def info(self, path: Any, **options: Any) -> Any:
            """Return fsspec's details of a path, reporting a link to a folder as a folder."""
            try:
                return super().info(os.fspath(path) if os.path.isdir(path) else path, **options)
            except FileNotFoundError:
                if not isinstance(path, os.DirEntry) or path.is_symlink():
                    raise
                # A writer renamed it meanwhile. Older fsspec would list the folder as empty.
                return {"name": pathlib.Path(path).as_posix(), "type": "file", "size": 0}

    return FollowingLinks()


def find_files(source: Paths, options: StorageOptions = None) -> list[str]:
    """Return the names of the data files in a path, folder, URL or glob, or in a list of those.

    Raise FileNotFoundError if there are none, and ValueError if a file is named more than once.
    """
    if isinstance(source, str | os.PathLike):
        files = _list_data_files(os.fspath(source), options)
    else:
        files = [file for entry in source for file in _expand_list_entry(os.fspath(entry), options)]
    if not files:
        raise FileNotFoundError(f"no file matches {source!r}")
    for file, times in Counter(map(_canonical_name, files)).items():
        if times > 1:
            raise ValueError(f"{file} is named {times} times, and its rows would count as often")
    return files


def _canonical_name(file: str) -> str:
    """Return a local file's absolute path with links resolved, or a remote URL unchanged."""
    return os.path.realpath(filesystem(file, None)[1]) if is_local(file) else file


def _expand_list_entry(name: str, options: StorageOptions) -> list[str]:
    """Return the data files that one entry of a list of paths stands for.

    An entry that matches nothing is returned as it is, so that reading it fails. An empty folder
    gives an empty list.
    """
    if (
        not (is_local(name) or glob.has_magic(name))
        and options is None
        and name.endswith(".parquet")
    ):
        return [name]  # Polars reads it, with no need of a driver
    system, path = filesystem(name, options)
    missing = [] if system.isdir(path) else [path if is_local(name) else name]
    return _list_data_files(name, options) or missing


def _list_data_files(name: str, options: StorageOptions) -> list[str]:
    """Return the sorted files that a file name, folder or glob matches, without hidden ones.

    They are absolute paths if they are on the local disk, and URLs otherwise.
    """
    system, path = filesystem(name, options)
    if system.isfile(path):
        files = {path}
    elif system.isdir(path):
        files = set(system.find(path))
    else:
        files = set()  # a glob may match a folder and its files too
        for match, info in system.glob(_escape_existing_folders(system, path), detail=True).items():
            files.update(system.find(match) if info["type"] == "directory" else [match])
    kept = sorted(file for file in files if file == path or _is_data_file(file, path))
    return kept if is_local(name) else _as_urls(kept, name, path)


def _escape_existing_folders(system: Any, pattern: str) -> str:
    """Return the glob with brackets escaped in the folders that exist, such as `run[1]`."""
    folder = posixpath.dirname(pattern)
    while "[" in folder and not system.isdir(folder):
        folder = posixpath.dirname(folder)
    return glob.escape(folder) + pattern[len(folder) :] if "[" in folder else pattern


def _as_urls(files: Sequence[str], url: str, path: str) -> list[str]:
    """Return each listed file as a full URL.

    `path` is the driver's form of `url`. Whatever the driver left off the front, such as the scheme
    and the host, is put back on each file.
    """
    if files == [path]:
        return [url]
    url, path = url.rstrip("/"), path.rstrip("/")
    shared_end = len(os.path.commonprefix([url[::-1], path[::-1]]))  # noqa: RUF071 - not paths
    start = url[: len(url) - shared_end]
    return [start + file[len(path) - shared_end :] for file in files]


def _is_data_file(file: str, pattern: str) -> bool:
    """Test whether a file's path has no hidden part, other than those that `pattern` names.

    Hidden names start with `.` or `_`. Spark and similar tools use them for markers, checksums and
    unfinished output, and macOS leaves `._` files.
    """
    *folders, name = file.split("/")
    hidden = [step for step in (*folders, name) if step.startswith(".")]
    # The name of a key, or of a Parquet file, may start with an underscore.
    hidden += [step for step in folders if step.startswith("_") and "=" not in step]
    hidden += [name] if name.startswith("_") and not name.endswith(".parquet") else []
    hidden_in_pattern = [step for step in pattern.split("/") if step.startswith((".", "_"))]
    return bool(name) and all(
        any(step == wanted or fnmatch(step, wanted) for wanted in hidden_in_pattern)
        for step in hidden
    )
