"""Picks the worst segments to show."""

from typing import Any

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction

_PRIOR_ROWS = 10


def direction_of_harm(metric: Definition) -> Direction:
    """Return the direction by which segments are ranked. Too low a coverage is what does harm."""
    return Direction.HIGHER if metric.identity == "coverage" else metric.direction


def worst_segments_title(top: int, count: int) -> str:
    """Return the title of a chart of the `top` of `count` segments, worst given uncertainty."""
    return f"The {top} of {count:,} segments that are worst, allowing for uncertainty"


def pick_worst_segments(table: pl.DataFrame, direction: Direction, top: int) -> pl.DataFrame:
    """Return the table's rows for the `top` worst segments, worst first, with a `rank` from 0.

    `table` has `segment`, `n`, `value`, `lower` and `upper`, and may have a row for each model.
    Segments are chosen by the better bound of their interval, or the smallest would fill the list.
    One without an interval is chosen by its value, shrunk toward the median (toward 0 for a bias).
    Any with the flag `is_marked` come before the rest.
    """
    badness = (Direction.LOWER if direction == Direction.NEITHER else direction).badness
    lower, upper = pl.col("lower"), pl.col("upper")
    n = pl.col("n")
    value_badness = badness(pl.col("value")).fill_nan(None)
    bound_badness = pl.min_horizontal(badness(lower), badness(upper))
    usual = value_badness.filter(value_badness.is_finite()).median()
    if direction == Direction.ZERO:
        bound_badness = pl.when(lower * upper <= 0).then(0.0).otherwise(bound_badness)
        usual = pl.lit(0.0)
    shrunk = usual + (value_badness - usual) * n / (n + _PRIOR_ROWS)
    is_marked = pl.col("is_marked") if "is_marked" in table.columns else pl.lit(False)
    scores = table.select(
        "segment",
        is_marked=is_marked,
        bound_badness=bound_badness.fill_null(shrunk),
        value_badness=value_badness,
    )
    segments = scores.group_by("segment", maintain_order=True).max()
    order: dict[str, Any] = {"descending": True, "nulls_last": True, "maintain_order": True}
    chosen = segments.sort("is_marked", "bound_badness", "value_badness", **order).head(top)
    ranks = (
        chosen.sort("is_marked", "value_badness", **order).select("segment").with_row_index("rank")
    )
    return ranks.join(table, "segment", maintain_order="left_right")
