"""Which files a path, a URL, a glob or a list stands for. fsspec lists them all alike."""

import functools
import glob
import os
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from typing import Any, TypeAlias

from .._core.lazy import fsspec, fsspec_local

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]
StorageOptions: TypeAlias = Mapping[str, Any] | None


def is_url(path: object) -> bool:
    return isinstance(path, str) and "://" in path


def is_local(name: str) -> bool:
    return not is_url(name) or name.startswith(("file://", "local://"))


def filesystem(name: str, options: StorageOptions) -> tuple[Any, str]:
    """The fsspec file system of a path or a URL, and the absolute path in it."""

    if is_local(name):
        path = fsspec.url_to_fs(name)[1] if is_url(name) else os.path.expanduser(name)
        return _local_filesystem(), os.path.abspath(path).replace(os.sep, "/")
    system, path = fsspec.url_to_fs(name, **(options or {}))
    system.invalidate_cache()  # or a file written since the last listing would be missed
    return system, path


@functools.cache
def _local_filesystem() -> Any:

    class FollowingLinks(fsspec_local.LocalFileSystem):  # type: ignore[misc]
        """fsspec's own would not look inside a link to a folder, and so leave out its files."""

        def info(self, path: Any, **options: Any) -> Any:
            return super().info(os.fspath(path) if os.path.isdir(path) else path, **options)

    return FollowingLinks()


def find_files(source: Paths, options: StorageOptions = None) -> list[str]:
    """The files of a path, a URL or a glob, or of a list of those. A folder means its files."""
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
    """The same for all the names of one local file."""
    return os.path.realpath(filesystem(file, None)[1]) if is_local(file) else file


def _expand_list_entry(name: str, options: StorageOptions) -> list[str]:
    """The files of one entry of a list. One that does not exist stays, so that reading fails."""
    if is_url(name) and options is None and name.endswith(".parquet"):
        return [name]  # Polars reads it, with no need of a driver
    system, path = filesystem(name, options)
    return _list_data_files(name, options) or ([] if system.isdir(path) else [name])


def _list_data_files(name: str, options: StorageOptions) -> list[str]:
    """The data files of a name, in order: as URLs if it is a URL, else as absolute paths."""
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
    return _as_urls(kept, name, path) if is_url(name) else kept


def _escape_existing_folders(system: Any, pattern: str) -> str:
    """A glob in which the brackets of a folder that exists, such as `run[1]`, mean themselves."""
    folder = posixpath.dirname(pattern)
    while "[" in folder and not system.isdir(folder):
        folder = posixpath.dirname(folder)
    return glob.escape(folder) + pattern[len(folder) :] if "[" in folder else pattern


def _as_urls(files: Sequence[str], url: str, path: str) -> list[str]:
    """Give each file the start of `url`, such as a host, that the driver left out of `path`."""
    if is_local(url):
        return [f"file://{file}" for file in files]
    if files == [path]:
        return [url]
    url, path = url.rstrip("/"), path.rstrip("/")
    shared_end = len(os.path.commonprefix([url[::-1], path[::-1]]))  # noqa: RUF071 - not paths
    start = url[: len(url) - shared_end]
    return [start + file[len(path) - shared_end :] for file in files]


def _is_data_file(file: str, pattern: str) -> bool:
    """Whether no part of a file's path is hidden, apart from those that the pattern names.

    Spark and its kin leave markers, checksums and unfinished output under hidden names, and macOS
    leaves `._` files.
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
