"""Summaries of many files, computed on a Dask cluster."""

from __future__ import annotations

import io
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from urllib.parse import unquote

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column, as_list
from .._core.lazy import distributed
from .._queries.progress import progress
from .._requests.models import Long
from .._requests.resolution import DEFAULT_METRICS, Columns, Metrics
from .merging import complete_empty_parts, merge_contents
from .paths import Paths, StorageOptions, filesystem, find_files, is_local, is_url
from .summary import Summary, contents_of, summarize

_FAN_IN = 8  # summaries that one task merges
_RETRIES = 2  # for each file, since an object store may fail now and then


@suggest_keywords
def summarize_files(
    client: distributed.Client,
    files: Paths,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
    storage_options: StorageOptions = None,
) -> Summary:
    """Summarize Parquet files in parallel on a Dask cluster, and return one `Summary`.

    Each file is scanned separately, and the summaries are merged in a tree. So an expression sees
    only one file at a time, and all the rows of one forecast must be in the same file. A file that
    fails is retried twice. Folders whose names start with `_` or `.` are taken to hold unfinished
    output, and are skipped.

    Parameters
    ----------
    client
        A `distributed.Client`, whose workers have the same versions of Polars and this package.
    files
        A glob or a folder, or a list of paths or URLs that every worker can open. Listing a file
        twice is an error. A folder named `key=value` in a path adds a column, as in Hive
        partitioning.
    storage_options
        For URLs, the options of their fsspec driver.
    actual, predicted, by, weights, metrics
        As for `summarize`.

    Examples
    --------
    >>> def monthly_scores(client):
    ...     logs = "s3://bucket/logs/month=*/*.parquet"
    ...     return rm.summarize_files(client, logs, "y", "pred", by="month").evaluate()
    """

    summarize_frame = partial(
        summarize, actual=actual, predicted=predicted, by=by, weights=weights, metrics=metrics
    )
    paths = find_files(files, storage_options)
    # URLs that fsspec listed are read by fsspec too. Polars reads those that were named one by one.
    remote = [file for file in as_list(files) if is_url(file) and not is_local(file)]
    if is_url(files) or any(file not in paths for file in remote):
        storage_options = storage_options or {}
    # Not pure: a file may have changed since an earlier call with the same arguments.
    scan = partial(_summarize_file, summarize_frame, storage_options)
    scans = tier = client.map(
        scan, paths, _hive_columns(paths), key="summarize", pure=False, retries=_RETRIES
    )
    merge = partial(_merge, align=isinstance(predicted, Long))  # a file may lack a model
    while tier is scans or len(tier) > 1:  # the result must not be a scan, which is released
        tier = [
            client.submit(merge, *tier[i : i + _FAN_IN], pure=False)
            for i in range(0, len(tier), _FAN_IN)
        ]
    try:
        with progress(len(paths), "files") as bar:
            for done in distributed.as_completed(scans, loop=client.loop):
                if done.status == "error":
                    done.result()
                done.release()  # so that a worker keeps it only until it is merged
                bar.update()
        result: Summary = tier[0].result()
    except BaseException:
        client.cancel([*scans, *tier])
        raise
    return result


def _merge(*summaries: Summary, align: bool) -> Summary:
    """Merge the summaries of one call, whose expressions are therefore in no doubt."""
    return Summary(merge_contents(complete_empty_parts([*map(contents_of, summaries)]), align))


def _hive_columns(paths: Sequence[str]) -> list[pl.DataFrame]:
    """Return a one-row frame for each path, with a column for each `key=value` folder in it.

    Only the keys that all paths have are kept, and their types are inferred from all paths
    together. If there are no such keys, the frames are empty.
    """
    folders = (path.replace(os.sep, "/").split("/")[:-1] for path in paths)
    rows = [dict(unquote(part).split("=", 1) for part in parts if "=" in part) for parts in folders]
    if not (keys := [key for key in rows[0] if all(key in row for row in rows)]):
        return [pl.DataFrame()] * len(paths)
    text = io.StringIO(pl.DataFrame(rows).select(keys).write_csv())
    table = pl.read_csv(
        text,
        try_parse_dates=True,
        infer_schema_length=None,
        null_values="__HIVE_DEFAULT_PARTITION__",
    )
    return list(table.iter_slices(1))


def _summarize_file(
    summarize_frame: Callable[[pl.LazyFrame], Summary],
    options: StorageOptions,
    path: str,
    hive: pl.DataFrame,
) -> Summary:
    """Return the summary of one Parquet file, after adding the `hive` columns that it lacks.

    A URL is first downloaded with fsspec, unless `options` is None. Any failure is raised as a
    RuntimeError that names the file.
    """
    try:
        with tempfile.TemporaryDirectory() as folder:
            local = path
            if is_url(path) and options is not None:
                system, remote = filesystem(path, options)
                system.get_file(remote, local := os.path.join(folder, "rows.parquet"))
            rows = pl.scan_parquet(local, glob=False)
            missing_keys = (key for key in hive if key.name not in rows.collect_schema())
            return summarize_frame(rows.with_columns(pl.lit(key).first() for key in missing_keys))
    except (Exception, pl.exceptions.PanicException) as error:
        raise RuntimeError(f"cannot summarise {path}: {error}") from error
