"""Bins for a feature, learnt from a sample of its values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from .conditions import Condition, FeatureKind, cast_feature

MAX_CATEGORIES = 200
MIN_BIN_ROWS = 10  # in a table, a value with fewer rows gets no bin of its own


@dataclass(frozen=True)
class Ranges:
    """The bins of a numeric or temporal feature, split at `edges`.

    Bin i starts at edge i - 1. After the highest bin comes one for missing values.
    """

    name: str
    kind: FeatureKind
    edges: list[float]
    values: list[float] | None  # each bin's only value, if the feature has so few

    @property
    def size(self) -> int:
        """The number of bins, including the one for missing values."""
        return len(self.edges) + 2

    def code(self, column: pl.Expr) -> pl.Expr:
        """Return each row's bin number, from 0. Null and NaN get the last bin."""
        value = cast_feature(column, self.kind)
        edges_passed = pl.sum_horizontal(
            pl.lit(0, pl.UInt16), *(value >= edge for edge in self.edges)
        )
        return pl.when(value.is_null()).then(self.size - 1).otherwise(edges_passed).cast(pl.UInt16)

    def spans(self) -> Iterator[tuple[int, int]]:
        """Yield each range of adjacent bins as (first bin, last bin + 1).

        The range of all known values is skipped. The bin of missing values comes last, by itself.
        """
        whole = (0, self.size - 1)
        yield from (span for span in combinations(range(self.size), 2) if span != whole)
        yield self.size - 1, self.size

    def condition(self, start: int, stop: int) -> Condition:
        """Return the `Condition` that selects the bins from `start` up to, but not at, `stop`."""
        if start == self.size - 1:
            return Condition(self.name, self.kind)
        if self.values and stop == start + 1:
            return Condition(self.name, self.kind, equals=self.values[start])
        ends = [None if self.edges else -math.inf, *self.edges, None]
        return Condition(self.name, self.kind, ends[start], ends[stop])


@dataclass(frozen=True)
class Categories:
    """The bins of a text feature: one per common value, one for the rest, and one for nulls."""

    name: str
    common: list[str]

    @property
    def size(self) -> int:
        """The number of bins, including those for rare and for missing values."""
        return len(self.common) + 2

    def code(self, column: pl.Expr) -> pl.Expr:
        """Return each row's bin number: its position in `common`, or the rare or missing bin's."""
        common_index = (
            cast_feature(column, "text").cast(pl.Enum(self.common), strict=False).to_physical()
        )
        code = common_index.cast(pl.UInt16).fill_null(self.size - 2)
        return pl.when(column.is_null()).then(self.size - 1).otherwise(code).cast(pl.UInt16)

    def spans(self) -> Iterator[tuple[int, int]]:
        """Return an iterator of (i, i + 1) for each bin i, since categories are never joined."""
        return ((i, i + 1) for i in range(self.size))

    def condition(self, start: int, stop: int) -> Condition:
        """Return the `Condition` that selects the bin numbered `start`. `stop` is ignored."""
        if start < len(self.common):
            return Condition(self.name, "text", equals=self.common[start])
        others = tuple(self.common) if start == len(self.common) else None
        return Condition(self.name, "text", other_than=others)


Bins = Ranges | Categories


def learn_bins(
    name: str,
    kind: FeatureKind,
    sample: pl.Series,
    total: int,
    count: int,
    min_rows: int,
    weights: pl.Series | None = None,
) -> Bins:
    """Return the bins for a feature, learnt from a `sample` of its `total` rows.

    Text gets `Categories`: a bin for each value estimated to have `min_rows` rows, up to
    `MAX_CATEGORIES`. Anything else gets `Ranges`: about `count` bins of equal weight, or a bin for
    each value if there are no more than that.
    """
    rows = pl.select(value=cast_feature(pl.lit(sample), kind)).with_columns(
        weight=1 if weights is None else weights
    )
    tally = rows.drop_nulls().group_by("value").agg(pl.sum("weight"), rows=pl.len())
    min_sample_rows = min_rows * len(sample) / max(total, 1)
    if kind == "text":
        common = tally.filter(pl.col("rows") >= min_sample_rows).sort(
            "rows", "value", descending=[True, False]
        )
        return Categories(name, sorted(common.head(MAX_CATEGORIES)["value"]))
    finite = tally.filter(pl.col("value").is_finite()).sort("value")
    distinct = finite["value"]
    if len(distinct) <= count:
        # A sample may have missed a value, and then a bin is a range after all.
        has_every_value = len(sample) == total and finite.height == tally.height
        return Ranges(
            name, kind, distinct[1:].to_list(), distinct.to_list() if has_every_value else None
        )
    edges = _equal_weight_edges(finite.with_row_index("place"), count, min_sample_rows, kind)
    return Ranges(name, kind, edges, values=None)


def _equal_weight_edges(
    tally: pl.DataFrame, count: int, min_rows: float, kind: FeatureKind
) -> list[float]:
    """Return the sorted, rounded inner edges that make about `count` bins of equal weight.

    `tally` has a row for each distinct `value`, in order, with its `weight`, its `rows` and its
    position, `place`.
    """
    # A value that would fill a bin, such as the 0 of most claims, gets one to itself, and the
    # other values share the bins that are left.
    light = tally
    weight = pl.col("weight")
    distinct = tally["value"]
    while count > 1:
        heavy = light.filter(weight > weight.sum() / count, pl.col("rows") >= min_rows)
        if heavy.is_empty():
            break
        light = light.join(heavy, "place", "anti", maintain_order="left")
        count = count - heavy.height
    heavy_places = tally.join(light, "place", "anti")["place"]
    exact_places = {place for start in heavy_places for place in (start, start + 1)}
    if len(heavy_places):
        count = max(1, min(count, int(float(light["rows"].sum()) / max(min_rows, 1))))
    cumulative_share = light["weight"].cum_sum() / light["weight"].sum()
    shares = pl.Series([i / count + 1e-12 for i in range(1, count)], dtype=pl.Float64)
    cuts = light["place"].gather(cumulative_share.search_sorted(shares).clip(0, light.height - 1))
    places = sorted({0, *cuts, *exact_places} - {len(distinct)})
    raw_edges = [*distinct.gather(places), math.inf]
    edges = set()
    for place, before, raw_edge, after in zip(
        places[1:], raw_edges, raw_edges[1:], raw_edges[2:], strict=False
    ):
        below = distinct[place - 1]
        # The first and last bins may reach to outliers, so the spacing near the edge counts too.
        window = max(1, len(distinct) // len(places))
        local_span = (
            distinct[min(place + window // 2, len(distinct) - 1)]
            - distinct[max(place - (window + 1) // 2, 0)]
        )
        gap = (
            raw_edge - below
            if place in exact_places
            else min(raw_edge - before, after - raw_edge, 2 * local_span)
        )
        edge = _round_edge(raw_edge, gap, kind)
        edges.add(edge if place not in exact_places or below < edge <= raw_edge else raw_edge)
    return sorted(edges)


def _round_edge(edge: float, gap: float, kind: FeatureKind) -> float:
    """Return a bin edge rounded to the precision that the `gap` to its neighbours needs.

    A number is rounded at the gap's second significant digit. A time, in seconds, is rounded down
    to the largest of a day, hour, minute or second that fits in the gap.
    """
    if kind in ("date", "datetime", "clock"):
        unit = next((unit for unit in (86_400, 3600, 60, 1) if gap >= unit), None)
        return edge if unit is None else float(edge // unit * unit)
    return round(edge, 1 - math.floor(math.log10(gap)))
