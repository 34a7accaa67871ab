"""Summaries of many files, computed on a Dask cluster."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from .._core.inputs import Column
from .job import DEFAULT_METRICS, Columns, Metrics
from .paths import Paths, matching
from .progress import progress
from .summary import Summary, summarize

if TYPE_CHECKING:
    from distributed import Client

_FAN_IN = 8


def summarize_files(
    client: Client,
    files: Paths,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
) -> Summary:
    """Summarise Parquet files on a `distributed` client, and merge the summaries as a tree.

    `files` is a glob, or a list of paths that every worker can open. Each file is scanned on its
    own, so an expression sees one file at a time. Other arguments are as for `evaluate`.
    """
    from distributed import as_completed

    one_frame = partial(
        summarize, actual=actual, predicted=predicted, by=by, weights=weights, metrics=metrics
    )
    # Workers may have another working directory.
    paths = [path if "://" in path else os.path.abspath(path) for path in matching(files)]
    # Not pure: a file may have changed since an earlier call with the same arguments.
    scans = tier = client.map(partial(_scan, one_frame), paths, key="summarize", pure=False)
    while tier is scans or len(tier) > 1:  # the result must not be a scan, which is released
        tier = [
            client.submit(Summary.merge, *tier[i : i + _FAN_IN], pure=False)
            for i in range(0, len(tier), _FAN_IN)
        ]
    try:
        with progress(len(paths), "files") as bar:
            for scan in as_completed(scans):
                if scan.status == "error":
                    scan.result()
                scan.release()  # so that a worker keeps it only until it is merged
                bar.update()
        result: Summary = tier[0].result()
    except BaseException:
        client.cancel([*scans, *tier])
        raise
    return result


def _scan(one_frame: Callable[[pl.LazyFrame], Summary], path: str) -> Summary:
    try:
        return one_frame(pl.scan_parquet(path, glob=False))
    except (Exception, pl.exceptions.PanicException) as error:
        raise RuntimeError(f"cannot summarise {path}: {error}") from error
