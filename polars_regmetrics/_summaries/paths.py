"""Which files an argument names, and reading and writing them whole."""

import glob
import os
import pathlib
import shutil
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import IO, Any, TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]
StorageOptions: TypeAlias = Mapping[str, Any] | None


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
        found = (
            _remote(pattern, options) if is_url(pattern) else _local(os.path.expanduser(pattern))
        )
        paths = sorted(set(found))  # a glob may match a folder and its files too
    else:
        paths = [file for path in source for file in _files_at(os.path.expanduser(path))]
    if not paths:
        raise FileNotFoundError(f"no file matches {source!r}")
    for path, times in Counter(p if is_url(p) else os.path.realpath(p) for p in paths).items():
        if times > 1:
            raise ValueError(f"{path} is named {times} times, and its rows would count as often")
    return paths


def _local(pattern: str) -> list[str]:
    exact = os.path.exists(pattern)  # a name may hold brackets
    matches = [pattern] if exact else glob.glob(pattern, recursive=True)
    files = (os.path.normpath(file) for match in matches for file in _files_at(match))
    return [file for file in files if exact or _is_data(file)]


def _files_at(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    inside = glob.glob(os.path.join(glob.escape(path), "**"), recursive=True)
    return sorted(file for file in inside if os.path.isfile(file) and _is_data(file))


def _remote(url: str, options: StorageOptions) -> list[str]:
    system, pattern = filesystem(url, options)
    matches = (
        {pattern: {"type": "file"}} if system.isfile(pattern) else system.glob(pattern, detail=True)
    )
    files = (
        f
        for m, about in matches.items()
        for f in ([m] if about["type"] == "file" else system.find(m))
    )
    return [system.unstrip_protocol(file) for file in files if file == pattern or _is_data(file)]


def _is_data(path: str) -> bool:
    """Spark and its kin leave markers and checksums beside their files."""
    name = os.path.basename(path)
    return bool(name) and (name.endswith(".parquet") or not name.startswith(("_", ".")))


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
        if "file" in system.protocol:
            _replace(path, content)
        else:
            system.pipe_file(path, content)  # an object appears whole or not at all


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
