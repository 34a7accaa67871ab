"""Splits large data by group into temporary files, for work that needs whole groups in memory."""

import math
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from .._core.engines import collect

PARTITION_ROWS = 2_000_000
_MAX_PARTITIONS = 256
_FEW_GROUPS = 8  # with so few groups, partitions would hardly be smaller than all the rows


class TemporaryFolder:
    """A temporary folder at `path`, which is deleted when this object is garbage collected."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="polars-regmetrics-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def partitions(rows: pl.LazyFrame, keys: Sequence[str]) -> Iterator[pl.LazyFrame]:
    """Yield the rows in parts, such that rows with equal keys are in the same part.

    Without keys, or with few rows or groups, there is one part. Otherwise the parts are read from
    temporary files, which last only until the iteration ends.
    """
    if not keys:
        yield rows
        return
    sizes = (pl.len(), pl.struct(keys).hash().approx_n_unique().alias("groups"))
    total, groups = collect(rows.select(sizes)).row(0)
    if total <= PARTITION_ROWS or groups <= _FEW_GROUPS:
        yield rows
        return
    scratch = TemporaryFolder()
    count = min(_MAX_PARTITIONS, math.ceil(2 * total / PARTITION_ROWS))
    key = {"part": pl.struct(keys).hash() % count}
    rows.sink_ipc(
        pl.PartitionBy(scratch.path, key=key, include_key=False), mkdir=True, compression="lz4"
    )
    for folder in sorted(scratch.path.iterdir()):
        yield pl.scan_ipc(sorted(folder.iterdir()), glob=False, hive_partitioning=False)


def concat_via_disk(parts: Iterator[pl.DataFrame]) -> tuple[pl.LazyFrame, TemporaryFolder | None]:
    """Return the parts concatenated as a LazyFrame, and the temporary folder that it reads from.

    The first part stays in memory, and the others are written to the folder. The caller must keep
    the folder for as long as the frame. With only one part, the folder is None.
    """
    first = next(parts)
    scratch = None
    files = []
    for i, part in enumerate(parts):
        scratch = scratch or TemporaryFolder()
        files.append(scratch.path / f"{i}.parquet")
        part.write_parquet(files[-1], compression="lz4", statistics=False)
    if scratch is None:
        return first.lazy(), None
    return pl.concat([first.lazy(), pl.scan_parquet(files, glob=False)]), scratch
