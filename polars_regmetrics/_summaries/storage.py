"""Read and write the bytes of a file, given as a path, a URL or an open binary file."""

import io
import os
import pathlib
import shutil
import uuid
from collections.abc import Iterable
from typing import IO, Any, TypeAlias

from .paths import Path, StorageOptions, filesystem, find_files, is_local

File: TypeAlias = str | IO[bytes]


def resolve_files(source: Any, options: StorageOptions) -> list[File]:
    """Return the files that the `source` of `read_summary` stands for: names, then open files.

    Folders and globs are expanded. Raise TypeError for an item that is neither a name nor a binary
    file.
    """
    if isinstance(source, str | os.PathLike):
        return [*find_files(source, options)]
    is_single = (
        hasattr(source, "read") or isinstance(source, bytes) or not isinstance(source, Iterable)
    )
    items = [source] if is_single else list(source)
    names = [item for item in items if isinstance(item, str | os.PathLike)]
    open_files = [item for item in items if not isinstance(item, str | os.PathLike)]
    for item in open_files:
        _require_binary_file("source", item, "read")
    return [*find_files(names, options), *open_files] if names or not open_files else open_files


def _require_binary_file(role: str, file: object, method: str) -> None:
    """Raise TypeError, naming the argument `role`, unless `file` is binary and has `method`."""
    if not hasattr(file, method) or isinstance(file, io.TextIOBase):
        raise TypeError(
            f"`{role}` takes a path, a URL with any `storage_options`, or a file that is open in "
            f"binary mode, as in `with fsspec.open(url, '{method[0]}b') as file`; got "
            f"{type(file).__name__}"
        )


def read_bytes(file: File, options: StorageOptions) -> bytes:
    """Return all the bytes at a path or a URL, or the remaining bytes of an open file."""
    if not isinstance(file, str):
        return file.read()
    system, path = filesystem(file, options)
    return bytes(system.cat_file(path))


def write_bytes(target: Path | IO[bytes], content: bytes, options: StorageOptions) -> None:
    """Write `content` to a path, a URL or an open binary file, replacing a path atomically."""
    if not isinstance(target, str | os.PathLike):
        _require_binary_file("path", target, "write")
        _write_all(target, content)
        return
    system, path = filesystem(os.fspath(target), options)
    if is_local(os.fspath(target)):
        _replace_atomically(path, content)
    else:
        with system.open(path, "wb") as file:  # object stores write atomically
            file.write(content)


def _write_all(file: IO[bytes], content: bytes) -> None:
    """Write all of `content` to an open file, and raise OSError if it stops taking bytes.

    An unbuffered file takes what fits, and reports a full disk only at the next write.
    """
    while content:
        written = file.write(content)
        if written is None and not isinstance(file, io.RawIOBase):
            return  # a file-like object that does not report how much it wrote
        if not written:
            raise OSError(f"the file did not take the last {len(content):,} bytes of the summary")
        content = content[written:]


def _replace_atomically(path: str, content: bytes) -> None:
    """Write `content` to a temporary file and rename it to `path`, so no reader sees part of it.

    An existing file's permissions are kept. Raise FileNotFoundError if the folder does not exist.
    """
    target = pathlib.Path(path).resolve()  # replace a link's target, not the link
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: there is no folder {target.parent}")
    # Hidden, so that a reader's glob does not match it.
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
