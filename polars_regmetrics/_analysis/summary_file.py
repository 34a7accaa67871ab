"""The file that a summary is stored in. The format is laid out in docs/summaries.md."""

import hashlib
import io
import json
import os
import pathlib
import re
import uuid
from typing import Any

import polars as pl

from .paths import Path

FORMAT = 1
_KEY = "polars_regmetrics"
_BLANK = "0" * 64
_HEADER = re.compile(rb'"format": (\d+), "sha256": "([0-9a-f]{64})"')


def write(path: Path, table: pl.DataFrame, about: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    header = {"format": FORMAT, "sha256": _BLANK, "summary": about}
    table.write_parquet(buffer, metadata={_KEY: json.dumps(header)})
    content = buffer.getvalue()
    content = _swap_checksum(content, _BLANK, hashlib.sha256(content).hexdigest())

    target = pathlib.Path(path).expanduser()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: there is no folder {target.parent}")
    # Hidden, so that a reader's glob does not match it.
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: Path) -> tuple[pl.DataFrame, dict[str, Any]]:
    content = pathlib.Path(path).read_bytes()
    # Found without a Parquet parser, which may crash on damage that the checksum will reveal.
    header = _HEADER.search(content)
    if not content.startswith(b"PAR1") or not content.endswith(b"PAR1"):
        raise ValueError("the file is damaged, or is not Parquet")
    if header is None:
        raise ValueError(
            "this Parquet file is not a summary: `Summary.write_parquet` did not write it, or "
            "another program saved it again"
        )
    version, checksum = int(header[1]), header[2].decode()
    if version > FORMAT:
        raise ValueError(
            f"the summary has format {version}, newer than the {FORMAT} that this version reads: "
            "upgrade polars-regmetrics"
        )
    if hashlib.sha256(_swap_checksum(content, checksum, _BLANK)).hexdigest() != checksum:
        raise ValueError("the file is damaged or was edited: its checksum does not match")
    about = json.loads(pl.read_parquet_metadata(io.BytesIO(content))[_KEY])["summary"]
    return pl.read_parquet(io.BytesIO(content)), about


def _swap_checksum(content: bytes, old: str, new: str) -> bytes:
    # Parquet notices few flipped bits by itself. The checksum covers the file that it sits in.
    return content.replace(f'"sha256": "{old}"'.encode(), f'"sha256": "{new}"'.encode())
