"""Scores over trailing windows, merged from the partial results of time buckets."""

import functools
from collections.abc import Callable
from typing import cast

import polars as pl

from .._core.call_hints import P, Result
from .._core.engines import collect
from .._partials.partials import Partials
from .._partials.segment_tree import build_segment_tree, merged_windows
from .._requests.request import Request, Source
from .._requests.roles import required_column
from .._results.layout import MODEL
from .buckets import Span, Steps, Times, buckets_for

_BYTES_PER_QUERY = 8_000_000  # bytes of partial results that are merged in one query


def require_period_argument(function: Callable[P, Result]) -> Callable[P, Result]:
    """Decorate a function so that a call with `every` but no `period` raises a helpful TypeError.

    `period` has no default, because readers mistake cumulative values for those of each bucket.
    """

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Result:
        if "period" not in kwargs and "every" in kwargs:
            raise TypeError(
                f"`{function.__name__}` needs `period`, the length of each window: pass "
                f"`period={kwargs['every']!r}` for each bucket alone, a multiple of that for a "
                "trailing window, or `period=None` for all history"
            )
        return function(*args, **kwargs)

    return wrapper


class TooManyPeriodsError(ValueError):
    """The index spans implausibly many periods, which suggests a wrong date."""


class Windows:
    """The buckets of length `every` on a time or integer index, and their trailing windows.

    A window is `period` long, or covers all history if that is None. `bucket` maps an expression of
    the index to the start of each row's bucket.
    """

    def __init__(self, index: Source, every: Span, period: Span | None) -> None:
        self.index = index
        self._is_unbounded = period is None
        self._buckets = buckets_for(index.dtype, every, period)
        self.bucket = self._buckets.bucket

    def values(self, partials: Partials) -> pl.DataFrame:
        """Return a row per segment, bucket and model, scored on the window ending at that bucket.

        The columns are the keys, `MODEL`, the row counts and the scores. The bucket must be the
        last key of `partials`.
        """
        plan = partials.plan
        keys = partials.keys
        *segment, bucket = keys
        self.require_no_nulls(partials.table[bucket])
        ordered = partials.table.sort(*segment, MODEL, bucket)
        labels = ordered.select(*keys, MODEL).with_row_index(":node")
        labels = labels.with_columns(pl.struct(*segment, MODEL).rle_id().alias(":series"))
        if self._is_unbounded:
            firsts = labels.select(pl.col(":node").min().over(":series")).to_series()
        else:
            starts = labels.select(
                ":series", self._buckets.window_start(pl.col(bucket)).alias(bucket)
            )
            firsts = starts.join_asof(
                labels, on=bucket, by=":series", strategy="forward", check_sortedness=False
            )[":node"]
        spans = labels.select(window=":node", low=firsts, high=pl.col(":node") + 1)
        nodes = ordered.select(list(plan.reductions))
        longest = (spans["high"] - spans["low"]).max()
        chunk_rows = int(_BYTES_PER_QUERY * nodes.height // (nodes.estimated_size() + 1)) + 1
        tiers = build_segment_tree(plan, nodes, cast(int, longest or 0), 4 * chunk_rows)
        windows = (
            merged_windows(plan, tiers, spans.slice(i, chunk_rows))
            for i in range(0, spans.height or 1, chunk_rows)
        )
        scores = (collect(part.select(*plan.counters, *plan.expressions())) for part in windows)
        return labels.select(*segment, self.label(pl.col(bucket)), MODEL).hstack(pl.concat(scores))

    def require_no_nulls(self, buckets: pl.Series) -> None:
        """Raise ValueError if any bucket is null, which means that the index has nulls."""
        if buckets.has_nulls():
            raise ValueError(
                f"the index {self.index.name!r} has nulls, whose rows belong to no window: leave "
                f"them out with `.drop_nulls({self.index.name!r})`"
            )

    def fill_gaps(self, buckets: pl.Series, most: int) -> pl.Series:
        """Return every bucket from the earliest of these to the latest, sorted, with no gaps.

        Raise `TooManyPeriodsError` if they span more than `most` periods.
        """
        if buckets.is_empty():
            return buckets
        first, last = pl.lit(buckets).min(), pl.lit(buckets).max()
        # Counted beforehand, since one wrong date could make billions.
        periods = (last.to_physical() - first.to_physical()) / self._bucket_length(buckets)
        if pl.select(periods).item() > most:
            raise TooManyPeriodsError(
                f"the index {self.index.name!r} runs from {buckets.min()!s} to {buckets.max()!s}, "
                f"which is over {most:,} periods: leave out wrong times, or use longer periods"
            )
        full_range = pl.select(self._buckets.between(first, last).cast(buckets.dtype)).to_series()
        return pl.concat([buckets, full_range.alias(buckets.name)]).unique().sort()

    def require_no_long_gap(self, buckets: pl.Series, most: int) -> None:
        """Raise `TooManyPeriodsError` if two consecutive buckets are over `most` periods apart.

        The buckets must be distinct and sorted.
        """
        if len(buckets) < 2:
            return
        leaps = pl.select(
            pl.lit(buckets).to_physical().cast(pl.Float64).diff() / self._bucket_length(buckets)
        )
        if (position := (leaps.to_series() > most).arg_true().first()) is not None:
            before, after = buckets.slice(cast(int, position) - 1, 2).cast(pl.String)
            raise TooManyPeriodsError(
                f"the index {self.index.name!r} jumps from {before} to {after}, which is over "
                f"{most:,} periods: leave out wrong times, or use longer periods"
            )

    def _bucket_length(self, buckets: pl.Series) -> pl.Expr:
        """Return a scalar expression for a bucket's rough length, in the index's physical units."""
        first = pl.lit(buckets).min()
        return self._buckets.after(first).cast(buckets.dtype).to_physical() - first.to_physical()

    def steps(self, times: pl.Series, most: int) -> pl.Series:
        """Return an integer for each time that numbers its bucket, counting empty buckets too.

        Hours are elapsed hours, whatever daylight saving does to the clock. Raise if dates or
        datetimes span more than `most` buckets.
        """
        if isinstance(self._buckets, Times) and self._buckets.is_zoned_and_subdaily:
            times = times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            in_utc = Windows(self.index._replace(dtype=times.dtype), self._buckets.every, None)
            return in_utc.steps(times, most)
        buckets = pl.select(self.bucket(pl.lit(times))).to_series()
        if isinstance(self._buckets, Steps):
            return buckets // self._buckets.every
        return self.fill_gaps(buckets.unique(), most).search_sorted(buckets).cast(pl.Int64)

    def localize(self, wall: pl.Expr) -> pl.Expr:
        """Return the naive datetime `wall` in the index's time zone, if the index has one."""
        return (
            self._buckets.instant(wall)
            if isinstance(self._buckets, Times) and self._buckets.zone
            else wall
        )

    def label(self, bucket: pl.Expr) -> pl.Expr:
        """Return each bucket's start as it is shown in a result, in the type of the index.

        A start below the range of an integer type is raised to that type's minimum.
        """
        dtype = self.index.dtype
        if dtype.is_integer():
            return bucket.cast(dtype, strict=False).fill_null(
                pl.Series(dtype=dtype).lower_bound()[0]
            )
        return bucket


def with_period_key(
    request: Request, every: Span, period: Span | None = None
) -> tuple[Request, Windows]:
    """Return (the request with each row's time bucket as its last key, the index's `Windows`)."""
    time = required_column(request.roles.index)
    windows = Windows(request.sources[time], every, period)
    return request.with_key(windows.index.name, windows.bucket(pl.col(time))), windows
