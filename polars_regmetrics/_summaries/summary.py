"""Partial results that can be kept, merged and evaluated later."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import IO, Any

import polars as pl

from .._core.inputs import Column, listed
from .._core.metric import Metric, resolve
from .._core.warning import warn
from .._engine import scan
from .._engine.buckets import Span
from .._engine.layout import COUNTS, MODEL
from .._engine.models import Long
from .._engine.plan import require_merging
from .._engine.progress import progress
from .._engine.request import Request, Source
from .._engine.resolution import DEFAULT_METRICS, AnyFrame, Columns, Metrics, request_for
from .._engine.results import collect, warn_of_nan
from .._engine.windows import Windows
from . import file_format
from .contents import Contents, check_alike, merged
from .description import describe
from .paths import Path, Paths, StorageOptions, matching, read_bytes, write_bytes

_WAITING_ROWS = 200_000  # of files that are read and not yet merged


class Summary:
    """The partial results of some metrics, for each segment and model.

    Made by `summarize`, `summarize_files` or `read_summary`. Summaries merge, in any order, to
    the values that all their rows together would give.

    Examples
    --------
    >>> pl.DataFrame({"day": [1, 2], "y": 0, "pred": [1, 3]}).reg.summarize("y", "pred", by="day")
    <Summary of ['mae', 'rmse', 'r2', 'bias'] for ['pred'] by ['day']: 2 segments>
    """

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    def merge(self, *others: Summary, align: bool = False) -> Summary:
        """One summary of the rows of them all. Rows that are in two of them count twice.

        Parameters
        ----------
        *others
            Summaries of the same columns, keys, models and metrics.
        align
            Take summaries that have drifted apart. Key types widen, models are matched by name
            and each keeps the rows that it has, and a metric that some lack is dropped with a
            warning.

        Examples
        --------
        >>> day = pl.DataFrame({"y": [0], "a": [1], "b": [5]})
        >>> monday = day.reg.summarize("y", ["a"], metrics="mae")
        >>> tuesday = day.reg.summarize("y", ["a", "b"], metrics="mae")
        >>> monday.merge(tuesday, align=True).evaluate().rows()
        [('a', 2, 0, 1.0), ('b', 1, 0, 5.0)]
        """
        return Summary(_folded(map(contents_of, (self, *others)), align))

    def evaluate(self, by: Columns | None = None, *, totals: bool = False) -> pl.DataFrame:
        """The table that `rm.evaluate` would give on the rows.

        Parameters
        ----------
        by
            Some of the summary's keys, or expressions of them: all by default, and `[]` for the
            total.
        totals
            Add a row for each leading subset of those.

        Examples
        --------
        >>> df = pl.DataFrame({"day": [0, 1, 7], "y": 0, "pred": [1, 3, 8]})
        >>> daily = df.reg.summarize("y", "pred", by="day", metrics="mae")
        >>> daily.evaluate(by=(pl.col("day") // 7).alias("week")).rows()
        [(0, 2, 0, 2.0), (1, 1, 0, 8.0)]
        """
        contents = self._contents
        if by is not None:
            contents = contents.regrouped(contents.on_keys("by", by))
        layout, plan = contents.layout, contents.plan
        tables = scan.merged_levels(plan, layout, contents.partials.lazy(), totals)
        table = layout.present(
            layout.stacked(tables, totals), [*COUNTS, *plan.states], totals=totals
        )
        return warn_of_nan(collect(table), plan.states)

    def filter(self, *predicates: pl.Expr, **constraints: Any) -> Summary:
        """The summary of the segments whose keys meet the conditions.

        Parameters
        ----------
        *predicates
            Boolean expressions of the keys.
        **constraints
            Keys, each with the value that it must have.

        Examples
        --------
        >>> df = pl.DataFrame({"day": [0, 1, 7], "y": 0, "pred": [1, 3, 8]})
        >>> daily = df.reg.summarize("y", "pred", by="day", metrics="mae")
        >>> daily.filter(pl.col("day") >= 1).evaluate(by=[]).row(0)
        (2, 0, 5.5)
        """
        contents = self._contents
        conditions = [*predicates, *(pl.col(key).eq(value) for key, value in constraints.items())]
        holds = contents.on_keys("filter", pl.all_horizontal(conditions)).to_series()
        return Summary(contents.holding(contents.partials.filter(holds)))

    def rolling(
        self,
        *,
        index: str | pl.Expr,
        every: Span,
        period: Span | None = None,
        by: Columns | None = None,
    ) -> pl.DataFrame:
        """The table that `rm.rolling` would give on the rows.

        Parameters
        ----------
        index
            The key that holds the time, or an expression of the keys.
        every, period
            As for `rm.rolling`.
        by
            Other keys, or expressions of them: all the others by default, and `[]` for none.

        Examples
        --------
        >>> df = pl.DataFrame({"day": [0, 1, 2], "y": 0, "pred": [1, 3, 5]})
        >>> daily = df.reg.summarize("y", "pred", by="day", metrics="mae")
        >>> daily.rolling(index="day", every=1, period=2)["mae"].to_list()
        [1.0, 2.0, 4.0]
        """
        contents = self._contents
        time = contents.on_keys("index", index).to_series()
        if by is None:
            used = index.meta.root_names() if isinstance(index, pl.Expr) else [index]
            by = [key for key in contents.layout.key_names if key not in used]
        windows = Windows(Source(time.name, time.dtype, time.name), every, period)
        bucket = pl.select(windows.bucket(pl.lit(time)).alias(time.name)).to_series()
        contents = contents.regrouped(pl.DataFrame([*contents.on_keys("by", by), bucket]))
        layout, plan = contents.layout, contents.plan
        table = windows.values(plan, layout.keys, contents.partials)
        return warn_of_nan(layout.present(table, [*COUNTS, *plan.states]), plan.states)

    def write_parquet(
        self, path: Path | IO[bytes], *, storage_options: StorageOptions = None
    ) -> None:
        """Store the summary as one Parquet file. The file is replaced whole, or not at all.

        Parameters
        ----------
        path
            A local path, a URL such as `s3://bucket/day.parquet`, or an open binary file.
        storage_options
            For a URL, the options of its fsspec driver. URLs need the `cloud` extra.

        Examples
        --------
        >>> import io
        >>> file = io.BytesIO()
        >>> pl.DataFrame({"y": [0], "pred": [2]}).reg.summarize("y", "pred").write_parquet(file)
        >>> file.getvalue()[:4]
        b'PAR1'
        """
        write_bytes(path, file_format.to_bytes(self._contents), storage_options)

    def __repr__(self) -> str:
        contents = self._contents
        segments = contents.partials.n_unique(contents.layout.keys) if contents.layout.keys else 1
        return (
            f"<Summary of {list(contents.plan.states)} for {list(contents.models)} by "
            f"{list(contents.layout.key_names)}: {segments} segments>"
        )


def contents_of(summary: Summary) -> Contents:
    if not isinstance(summary, Summary):
        raise TypeError(f"can only merge summaries, as in `a.merge(*rest)`; got {type(summary)}")
    return summary._contents


def summarize(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
) -> Summary:
    """Reduce rows to a `Summary`, in one streaming scan.

    Parameters
    ----------
    frame, actual, predicted, by, weights
        As for `evaluate`. A summary can later be regrouped by any of its keys, but never split.
    metrics
        Metrics that merge: not medians or ranks.

    Examples
    --------
    >>> monday = pl.DataFrame({"y": [1, 2, 3], "pred": [1, 2, 3]}).reg.summarize("y", "pred")
    >>> tuesday = pl.DataFrame({"y": [4], "pred": [8]}).reg.summarize("y", "pred")
    >>> monday.merge(tuesday).evaluate()["rmse"].item()
    2.0
    """
    request = request_for(frame, actual, predicted, by=by, weights=weights, metrics=metrics)
    require_merging(request.scores, "summarize")
    request.layout.check_names([*file_format.stored_names(request.plan()), *request.names])
    predictions = predicted.predicted if isinstance(predicted, Long) else predicted
    arguments = {"actual": actual, "predicted": predictions, "weights": weights, "by": by}
    return Summary(contents_for(request, arguments))


def contents_for(request: Request, arguments: Mapping[str, Column]) -> Contents:
    partials = collect(scan.partials(request, request.keys, request.plan()))
    scan.warn_of_other_rows(request, partials)
    layout = replace(
        request.layout, models=request.layout.models or tuple(partials[MODEL].unique().sort())
    )
    partials = partials.drop(set(request.counts) - {"n"}).cast({MODEL: layout.model_type})
    metrics: tuple[Metric[...], ...] = tuple(Metric(score.metric) for score in request.scores)
    return Contents(partials, layout, metrics, describe(request, layout.models or (), arguments))


def read_summary(
    source: Paths | IO[bytes],
    *,
    metrics: Metrics = (),
    align: bool = False,
    storage_options: StorageOptions = None,
) -> Summary:
    """Read a stored summary, or merge many, in memory that follows the segments and not the files.

    Parameters
    ----------
    source
        A path, a URL, a glob of either, or an open binary file; or a list of paths, URLs or files.
    metrics
        Any metrics of your own that the files hold, since a file holds numbers and no code.
    align
        Take files whose models, metrics or key types differ: see `Summary.merge`.
    storage_options
        For URLs, the options of their fsspec driver. URLs need the `cloud` extra.

    Examples
    --------
    >>> import io
    >>> file = io.BytesIO()
    >>> pl.DataFrame({"y": [0], "pred": [2]}).reg.summarize("y", "pred").write_parquet(file)
    >>> rm.read_summary(io.BytesIO(file.getvalue())).evaluate()["mae"].item()
    2.0
    """
    is_named = isinstance(source, str | os.PathLike)
    items: Any = source if is_named else [source] if hasattr(source, "read") else list(source)  # type: ignore[arg-type]
    opened = [] if is_named else [item for item in items if hasattr(item, "read")]
    files = opened if opened and len(opened) == len(items) else matching(items, storage_options)
    own: list[Metric[...]] = [Metric(resolve(metric)) for metric in listed(metrics)]

    def parts() -> Iterator[Contents]:
        first = None
        with progress(len(files), "files") as bar:
            for file in files:
                try:
                    part = file_format.from_bytes(
                        read_bytes(file, storage_options), own, holds_all=not align
                    )
                    check_alike(first := first or part, part, align)
                except ValueError as error:
                    raise ValueError(f"{file}: {error}") from None
                bar.update()
                yield part

    return Summary(_folded(parts(), align))


def _folded(parts: Iterable[Contents], align: bool) -> Contents:
    """Merge as the parts come, so that few are held at a time."""
    waiting: list[Contents] = []
    seen: dict[str, None] = {}
    rows = 0
    for part in parts:
        waiting.append(part)
        seen |= dict.fromkeys(part.plan.states)
        rows += part.partials.height + 500  # a small part weighs more than its rows
        if len(waiting) > 1 and rows > max(_WAITING_ROWS, waiting[0].partials.height):
            waiting, rows = [merged(waiting, align)], 0
    whole = merged(waiting, align)
    if dropped := [name for name in seen if name not in whole.plan.states]:
        warn(
            f"Dropped {', '.join(dropped)}, which some of the summaries lack, or hold with "
            "other options."
        )
    return whole
