"""Metrics over trailing windows, merged from the partial results of buckets."""

from dataclasses import replace

import polars as pl

from .._core.inputs import Column
from .buckets import Span, buckets_for
from .evaluate import like
from .job import DEFAULT_METRICS, Columns, Job, Metrics
from .layout import COUNTS, MODEL, Frame, Layout, collect, later


def rolling(
    frame: Frame,
    actual: Column,
    predicted: Column,
    *,
    index: str | pl.Expr,
    every: Span,
    period: Span | None = None,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
) -> Frame:
    """`evaluate` over trailing windows, from rows in any order.

    There is a row for each bucket that has rows, labelled by the bucket's start. Its values
    cover the `period` that ends with that bucket. Other arguments are as for `evaluate`.

    Parameters
    ----------
    index
        A Date, Datetime or integer column without nulls.
    every
        The length of a bucket: a duration such as "1d" or "1w", or a number of steps.
    period
        The length of a window, a whole number of buckets; `None` for all history.

    Examples
    --------
    >>> df = pl.DataFrame({"day": [2, 0, 1], "y": [0, 0, 0], "pred": [5, 1, 3]})
    >>> df.reg.rolling("y", "pred", index="day", every=1, period=2, metrics="mae").rows()
    [(0, 1, 0, 1.0), (1, 2, 0, 2.0), (2, 2, 0, 4.0)]
    """
    carry = {"index": index}
    job: Job = Job(frame, actual, predicted, by=by, weights=weights, metrics=metrics, carry=carry)
    job.layout.require_merging("rolling")
    name, dtype, _ = job.sources["index"][0]
    buckets = buckets_for(dtype, every, period)
    layout: Layout = replace(job.layout, key_names=(*job.layout.key_names, name))
    layout.check_names([*COUNTS, *layout.metric_names])
    bucket = layout.keys[-1]
    bucketed = job.rows.with_columns(buckets.bucket(pl.col("index")).alias(bucket))
    partials = job.on(bucketed).partials(layout.keys)

    def windows() -> pl.DataFrame:
        ordered = collect(partials.sort(*job.layout.keys, MODEL, bucket))
        if ordered[bucket].has_nulls():
            raise ValueError(
                f"the index {name!r} has nulls, whose rows belong to no window: leave them out "
                f"with `.drop_nulls({name!r})`"
            )
        start = None if period is None else buckets.window_start(pl.col(bucket))
        return _merge_windows(layout, ordered, start)

    table = layout.values(later(windows, partials.collect_schema()), layout.keys)
    table = table.with_columns(pl.col(bucket).cast(dtype))
    return like(frame, layout.present(table, [*COUNTS, *layout.metric_names]), layout)


def _merge_windows(layout: Layout, ordered: pl.DataFrame, start: pl.Expr | None) -> pl.DataFrame:
    """Merge each row with those before it in its series, back to the bucket at `start`."""
    *keys, bucket = layout.keys
    series = pl.struct(*keys, MODEL).rle_id()
    nodes = ordered.with_row_index(":node").with_columns(series.alias(":series"))
    if start is None:
        firsts = nodes.select(pl.col(":node").min().over(":series")).to_series()
    else:
        firsts = nodes.select(":series", start.alias(bucket)).join_asof(
            nodes, on=bucket, by=":series", strategy="forward", check_sortedness=False
        )[":node"]
    spans = nodes.select(window=":node", low=firsts, high=pl.col(":node") + 1)

    # A segment tree: node i of each tier merges nodes 2i and 2i + 1 of the tier below, and a
    # window takes at most two nodes from a tier. Nothing is subtracted, so a spike leaves no trace.
    low, high = pl.col("low"), pl.col("high")
    nodes = nodes.drop(":series", *layout.keys).with_columns(pl.lit(0).alias(MODEL))
    pieces = [nodes.clear().select(pl.col(":node").alias(":window"), pl.exclude(":node"))]
    while spans.height:
        for taken, node in ((low % 2 == 1, low), (high % 2 == 1, high - 1)):
            ends = spans.filter(taken).select(
                pl.col("window").alias(":window"), node.alias(":node")
            )
            pieces.append(ends.join(nodes, on=":node").drop(":node"))
        spans = spans.with_columns((low + 1) // 2, high // 2).filter(low < high)
        nodes = collect(layout.merged(nodes.lazy().with_columns(pl.col(":node") // 2), [":node"]))
    merged = collect(
        layout.merged(pl.concat(pieces, how="diagonal").lazy(), [":window"]).sort(":window")
    )
    return ordered.select(*layout.keys, MODEL).hstack(merged.drop(":window", MODEL))
