"""Trailing windows, merged from the partial results of buckets."""

import functools
from collections.abc import Callable, Sequence
from typing import cast

import polars as pl

from .._core.call_hints import P, Result
from .buckets import Span, Steps, Times, buckets_for
from .layout import MODEL
from .partials import Partials
from .plan import Plan
from .request import Request, Source
from .results import collect
from .roles import required_column

_CHUNK_BYTES = 8_000_000  # bytes of partial results


def explains_period(function: Callable[P, Result]) -> Callable[P, Result]:
    """Give a call without `period` an error that offers the two usual choices.

    It has no default, because readers take cumulative values for those of each bucket.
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
    """The index spans more periods than can be real."""


class Windows:
    def __init__(self, index: Source, every: Span, period: Span | None) -> None:
        self.index = index
        self._is_unbounded = period is None
        self._buckets = buckets_for(index.dtype, every, period)
        self.bucket = self._buckets.bucket

    def values(self, partials: Partials) -> pl.DataFrame:
        """The scores of the window that ends with each bucket. The bucket is the last key."""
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
        chunk_rows = int(_CHUNK_BYTES * nodes.height // (nodes.estimated_size() + 1)) + 1
        tiers = _build_segment_tree(plan, nodes, cast(int, longest or 0), 4 * chunk_rows)
        scores = (
            _window_scores(plan, tiers, spans.slice(i, chunk_rows))
            for i in range(0, spans.height or 1, chunk_rows)
        )
        return labels.select(*segment, self.label(pl.col(bucket)), MODEL).hstack(pl.concat(scores))

    def require_no_nulls(self, buckets: pl.Series) -> None:
        if buckets.has_nulls():
            raise ValueError(
                f"the index {self.index.name!r} has nulls, whose rows belong to no window: leave "
                f"them out with `.drop_nulls({self.index.name!r})`"
            )

    def fill_gaps(self, buckets: pl.Series, most: int) -> pl.Series:
        """Every bucket from the first of these to the last, in order."""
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

    def require_no_leap(self, buckets: pl.Series, most: int) -> None:
        """Refuse buckets, distinct and in order, of which two neighbours are over `most` apart."""
        if len(buckets) < 2:
            return
        leaps = pl.select(
            pl.lit(buckets).to_physical().cast(pl.Float64).diff() / self._bucket_length(buckets)
        )
        if (position := (leaps.to_series() > most).arg_true().first()) is not None:
            before, after = buckets.slice(cast(int, position) - 1, 2).cast(pl.String)
            raise TooManyPeriodsError(
                f"the index {self.index.name!r} leaps from {before} to {after}, which is over "
                f"{most:,} periods: leave out wrong times, or use longer periods"
            )

    def _bucket_length(self, buckets: pl.Series) -> pl.Expr:
        """About how long a bucket is, in the physical units of the index."""
        first = pl.lit(buckets).min()
        return self._buckets.after(first).cast(buckets.dtype).to_physical() - first.to_physical()

    def steps(self, times: pl.Series, most: int) -> pl.Series:
        """The number of each time's bucket. Hours here are real ones, whatever the clock does."""
        if isinstance(self._buckets, Times) and self._buckets.is_zoned_but_elapsed:
            times = times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            in_utc = Windows(self.index._replace(dtype=times.dtype), self._buckets.every, None)
            return in_utc.steps(times, most)
        buckets = pl.select(self.bucket(pl.lit(times))).to_series()
        if isinstance(self._buckets, Steps):
            return buckets // self._buckets.every
        return self.fill_gaps(buckets.unique(), most).search_sorted(buckets).cast(pl.Int64)

    def localize(self, wall: pl.Expr) -> pl.Expr:
        """A time without a zone, read on the index's clock."""
        return (
            self._buckets.instant(wall)
            if isinstance(self._buckets, Times) and self._buckets.zone
            else wall
        )

    def label(self, bucket: pl.Expr) -> pl.Expr:
        """In the index's type. A bucket may start below the least integer that this holds."""
        dtype = self.index.dtype
        if dtype.is_integer():
            return bucket.cast(dtype, strict=False).fill_null(
                pl.Series(dtype=dtype).lower_bound()[0]
            )
        return bucket


def with_period_key(
    request: Request, every: Span, period: Span | None = None
) -> tuple[Request, Windows]:
    """With the bucket of its `index` as a last key."""
    time = required_column(request.roles.index)
    windows = Windows(request.sources[time], every, period)
    return request.with_key(windows.index.name, windows.bucket(pl.col(time))), windows


def _build_segment_tree(
    plan: Plan, nodes: pl.DataFrame, longest: int, chunk_rows: int
) -> list[pl.DataFrame]:
    """A segment tree: node i of each tier merges nodes 2i and 2i + 1 of the tier below."""
    tiers = [nodes]
    while 2 ** len(tiers) <= longest:
        parents = (
            collect(
                plan.merged(
                    part.lazy().with_columns(parent=pl.int_range(pl.len()) // 2), ["parent"]
                ).sort("parent")
            )
            for part in tiers[-1].iter_slices(chunk_rows)
        )
        tiers.append(pl.concat(parents, rechunk=True).drop("parent"))
    return tiers


def _window_scores(plan: Plan, tiers: Sequence[pl.DataFrame], spans: pl.DataFrame) -> pl.DataFrame:
    """At most two nodes of each tier. Nothing is subtracted, so a spike leaves no trace."""
    low = pl.col("low")
    high = pl.col("high")
    pieces = []
    for nodes in tiers:
        for is_taken, node in ((low % 2 == 1, low), (high % 2 == 1, high - 1)):
            ends = spans.filter(is_taken).select("window", node=node)
            pieces.append(nodes[ends["node"]].with_columns(ends["window"]))
        spans = spans.with_columns((low + 1) // 2, high // 2).filter(low < high)
    windows = plan.merged(pl.concat(pieces).lazy(), ["window"]).sort("window")
    return collect(windows.select(*plan.counters, *plan.expressions()))
