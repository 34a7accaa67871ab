"""Trailing windows, merged from the partial results of buckets."""

from collections.abc import Sequence

import polars as pl

from .buckets import Span, buckets_for
from .layout import MODEL
from .plan import Plan
from .request import Source
from .results import collect

_AT_A_TIME = 50_000  # windows


class Windows:
    def __init__(self, index: Source, every: Span, period: Span | None) -> None:
        self.index, self._is_unbounded = index, period is None
        self._buckets = buckets_for(index.dtype, every, period)
        self.bucket = self._buckets.bucket

    def values(self, plan: Plan, keys: Sequence[str], partials: pl.DataFrame) -> pl.DataFrame:
        """The scores of the window that ends with each bucket. The bucket is the last key."""
        *segment, bucket = keys
        if partials[bucket].has_nulls():
            raise ValueError(
                f"the index {self.index.name!r} has nulls, whose rows belong to no window: leave "
                f"them out with `.drop_nulls({self.index.name!r})`"
            )
        ordered = partials.sort(*segment, MODEL, bucket)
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
        tiers = _tiers(
            plan,
            ordered.select(list(plan.reductions)),
            spans.select((pl.col("high") - pl.col("low")).max()).item() or 0,
        )
        scores = (
            _merged(plan, tiers, spans.slice(i, _AT_A_TIME))
            for i in range(0, spans.height or 1, _AT_A_TIME)
        )
        return (
            labels.select(*keys, MODEL).cast({bucket: self.index.dtype}).hstack(pl.concat(scores))
        )


def _tiers(plan: Plan, nodes: pl.DataFrame, longest: int) -> list[pl.DataFrame]:
    """A segment tree: node i of each tier merges nodes 2i and 2i + 1 of the tier below."""
    tiers = [nodes]
    while 2 ** len(tiers) <= longest:
        parents = (
            collect(
                plan.merged(
                    part.lazy().with_columns(parent=pl.int_range(pl.len()) // 2), ["parent"]
                ).sort("parent")
            )
            for part in tiers[-1].iter_slices(4 * _AT_A_TIME)
        )
        tiers.append(pl.concat(parents, rechunk=True).drop("parent"))
    return tiers


def _merged(plan: Plan, tiers: Sequence[pl.DataFrame], spans: pl.DataFrame) -> pl.DataFrame:
    """At most two nodes of each tier. Nothing is subtracted, so a spike leaves no trace."""
    low, high, pieces = pl.col("low"), pl.col("high"), []
    for nodes in tiers:
        for taken, node in ((low % 2 == 1, low), (high % 2 == 1, high - 1)):
            ends = spans.filter(taken).select("window", node=node)
            pieces.append(nodes[ends["node"]].with_columns(ends["window"]))
        spans = spans.with_columns((low + 1) // 2, high // 2).filter(low < high)
    windows = plan.merged(pl.concat(pieces).lazy(), ["window"]).sort("window")
    return collect(windows.select(*plan.counters, *plan.expressions()))
