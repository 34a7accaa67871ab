"""Merges any runs of consecutive partial results.

Nothing is subtracted, so an outlier leaves no rounding error in the runs that lack it.
"""

from collections.abc import Sequence

import polars as pl

from .._core.engines import collect
from .plan import Plan


def build_segment_tree(
    plan: Plan, nodes: pl.DataFrame, longest: int, chunk_rows: int
) -> list[pl.DataFrame]:
    """Return the tiers of a segment tree of partial results, as tables, starting with `nodes`.

    Row i of each tier merges rows 2i and 2i + 1 of the tier before. There are enough tiers for a
    window of `longest` rows.
    """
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


def merged_windows(plan: Plan, tiers: Sequence[pl.DataFrame], spans: pl.DataFrame) -> pl.LazyFrame:
    """Return the partial results of each `window` in `spans`, one row each, in order.

    A span covers the rows from `low` up to but not including `high` of the first tier, at least
    one, and merges at most two nodes per tier. A window may have several spans.
    """
    low = pl.col("low")
    high = pl.col("high")
    pieces = []
    for nodes in tiers:
        for is_taken, node in ((low % 2 == 1, low), (high % 2 == 1, high - 1)):
            ends = spans.filter(is_taken).select("window", node=node)
            pieces.append(nodes[ends["node"]].with_columns(ends["window"]))
        spans = spans.with_columns((low + 1) // 2, high // 2).filter(low < high)
    return plan.merged(pl.concat(pieces).lazy(), ["window"]).sort("window")
