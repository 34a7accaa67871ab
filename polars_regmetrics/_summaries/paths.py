"""Which files an argument names, and reading and writing them whole."""

import glob
import os
import pathlib
import shutil
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from typing import IO, Any, TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]
StorageOptions: TypeAlias = Mapping[str, Any] | None

_HIDDEN = ("_", ".")


def is_url(path: object) -> bool:
    return isinstance(path, str) and "://" in path


def filesystem(url: str, options: StorageOptions) -> tuple[Any, str]:
    try:
        import fsspec
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            f"{url} needs fsspec: install the extra `polars-regmetrics[cloud]`, and the driver of "
            "the store, such as s3fs or gcsfs"
        ) from None
    system, path = fsspec.url_to_fs(url, **(options or {}))
    system.invalidate_cache()  # or a file written since the last listing would be missed
    return system, path


def matching(source: Paths, options: StorageOptions = None) -> list[str]:
    """The files of a glob, or the entries of a list. A folder stands for the files in it."""
    if isinstance(source, str | os.PathLike):
        pattern = os.fspath(source)
        found = _remote(pattern, options) if is_url(pattern) else _local(pattern)
        paths = sorted(set(found))  # a glob may match a folder and its files too
    else:
        paths = [file for path in source for file in _entry(os.fspath(path), options)]
    if not paths:
        raise FileNotFoundError(f"no file matches {source!r}")
    for path, times in Counter(p if is_url(p) else os.path.realpath(p) for p in paths).items():
        if times > 1:
            raise ValueError(f"{path} is named {times} times, and its rows would count as often")
    return paths


def _entry(path: str, options: StorageOptions) -> list[str]:
    """An entry of a list. One that does not exist stays, so that reading it fails."""
    if not is_url(path):
        path = os.path.expanduser(path)
        return sorted(_local(path)) if os.path.isdir(path) else [path]
    if options is None and path.endswith(".parquet"):  # Polars reads it, with no need of fsspec
        return [path]
    return sorted(_remote(path, options)) or [path]


def _local(pattern: str) -> list[str]:
    pattern = os.path.expanduser(pattern)
    # A name may hold brackets.
    matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    inside = (os.path.join(glob.escape(match), "**") for match in matches)
    found = [*matches, *(file for tree in inside for file in glob.glob(tree, recursive=True))]
    files = {os.path.normpath(file) for file in found if not os.path.isdir(file)}
    return [file for file in files if _is_data(file, pattern)]


def _remote(url: str, options: StorageOptions) -> list[str]:
    system, pattern = filesystem(url, options)
    if system.isfile(pattern):
        return [url]
    matches = system.glob(pattern, detail=True).items()
    files = (
        f for m, about in matches for f in ([m] if about["type"] == "file" else system.find(m))
    )
    # The driver drops a start of the URL, such as its host, which each file needs again.
    url, pattern = url.rstrip("/"), pattern.rstrip("/")
    kept = len(os.path.commonprefix([url[::-1], pattern[::-1]]))  # noqa: RUF071 - not paths
    start, dropped = url[: len(url) - kept], len(pattern) - kept
    return [start + file[dropped:] for file in files if _is_data(file, pattern)]


def _is_data(path: str, pattern: str) -> bool:
    """Spark and its kin leave markers, checksums and unfinished output under hidden names."""
    *folders, name = path.replace(os.sep, "/").split("/")
    steps = pattern.replace(os.sep, "/").split("/")
    asked = [step for step in steps if step.startswith(_HIDDEN)]
    suspects = [step for step in folders if "=" not in step]  # a key may start with anything
    suspects += [] if name.endswith(".parquet") else [name]
    return bool(name) and all(
        step in asked or any(fnmatch(step, wanted) for wanted in asked)
        for step in suspects
        if step.startswith(_HIDDEN)
    )


def read_bytes(source: str | IO[bytes], options: StorageOptions) -> bytes:
    if not isinstance(source, str):
        return source.read()
    if not is_url(source):
        return pathlib.Path(source).read_bytes()
    system, path = filesystem(source, options)
    return bytes(system.cat_file(path))


def write_bytes(target: Path | IO[bytes], content: bytes, options: StorageOptions) -> None:
    if not isinstance(target, str | os.PathLike):
        target.write(content)
    elif not is_url(target):
        _replace(target, content)
    else:
        system, path = filesystem(str(target), options)
        if str(target).startswith(("file://", "local://")):
            _replace(path, content)
        else:
            with system.open(path, "wb") as file:  # an object appears whole or not at all
                file.write(content)


def _replace(path: Path, content: bytes) -> None:
    target = pathlib.Path(path).expanduser().resolve()  # through a link, not over it
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: there is no folder {target.parent}")
    # Hidden, so that a reader's glob does not match it.
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
