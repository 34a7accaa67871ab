"""A feature cut into bins, learnt from a sample of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from .conditions import Condition, FeatureKind, cast_feature

MAX_CATEGORIES = 200


@dataclass(frozen=True)
class Ranges:
    """Bin i starts at edge i - 1. After the highest bin comes one for missing values."""

    name: str
    kind: FeatureKind
    edges: list[float]
    values: list[float] | None  # one per bin, when the feature has no others

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    def code(self, column: pl.Expr) -> pl.Expr:
        value = cast_feature(column, self.kind)
        passed = pl.sum_horizontal(pl.lit(0, pl.UInt16), *(value >= edge for edge in self.edges))
        return pl.when(value.is_null()).then(self.size - 1).otherwise(passed).cast(pl.UInt16)

    def spans(self) -> Iterator[tuple[int, int]]:
        """Each run of neighbouring bins, as its first bin and the one after its last."""
        whole = (0, self.size - 1)
        yield from (span for span in combinations(range(self.size), 2) if span != whole)
        yield self.size - 1, self.size

    def condition(self, start: int, stop: int) -> Condition:
        if start == self.size - 1:
            return Condition(self.name, self.kind)
        if self.values and stop == start + 1:
            return Condition(self.name, self.kind, equals=self.values[start])
        ends = [None if self.edges else -math.inf, *self.edges, None]
        return Condition(self.name, self.kind, ends[start], ends[stop])


@dataclass(frozen=True)
class Categories:
    """A bin for each common value, then one for all others, then one for missing values."""

    name: str
    common: list[str]

    @property
    def size(self) -> int:
        return len(self.common) + 2

    def code(self, column: pl.Expr) -> pl.Expr:
        known = cast_feature(column, "text").cast(pl.Enum(self.common), strict=False).to_physical()
        code = known.cast(pl.UInt16).fill_null(self.size - 2)
        return pl.when(column.is_null()).then(self.size - 1).otherwise(code).cast(pl.UInt16)

    def spans(self) -> Iterator[tuple[int, int]]:
        return ((i, i + 1) for i in range(self.size))

    def condition(self, start: int, stop: int) -> Condition:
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
    rare: int,
    weights: pl.Series | None = None,
) -> Bins:
    """About `count` bins of equal weight; or the categories with `rare` rows of `total`."""
    rows = pl.select(value=cast_feature(pl.lit(sample), kind)).with_columns(
        weight=1 if weights is None else weights
    )
    tally = rows.drop_nulls().group_by("value").agg(pl.sum("weight"), rows=pl.len())
    least = rare * len(sample) / max(total, 1)
    if kind == "text":
        common = tally.filter(pl.col("rows") >= least).sort(
            "rows", "value", descending=[True, False]
        )
        return Categories(name, sorted(common.head(MAX_CATEGORIES)["value"]))
    finite = tally.filter(pl.col("value").is_finite()).sort("value")
    distinct = finite["value"]
    if len(distinct) <= count:
        # A sample may have missed a value, and then a bin is a range after all.
        complete = len(sample) == total and finite.height == tally.height
        return Ranges(name, kind, distinct[1:].to_list(), distinct.to_list() if complete else None)
    return Ranges(name, kind, _edges(finite.with_row_index("place"), count, least, kind), None)


def _edges(tally: pl.DataFrame, count: int, least: float, kind: FeatureKind) -> list[float]:
    # A value that would fill a bin, such as the 0 of most claims, gets one to itself, and the
    # other values share the bins that are left.
    light = tally
    weight = pl.col("weight")
    distinct = tally["value"]
    while (
        count > 1
        and (heavy := light.filter(weight > weight.sum() / count, pl.col("rows") >= least)).height
    ):
        light = light.join(heavy, "place", "anti", maintain_order="left")
        count = count - heavy.height
    alone = tally.join(light, "place", "anti")["place"]
    exact = {place for start in alone for place in (start, start + 1)}
    if len(alone):
        count = max(1, min(count, int(float(light["rows"].sum()) / max(least, 1))))
    reached = light["weight"].cum_sum() / light["weight"].sum()
    shares = pl.Series([i / count + 1e-12 for i in range(1, count)], dtype=pl.Float64)
    cuts = light["place"].gather(reached.search_sorted(shares).clip(0, light.height - 1))
    places = sorted({0, *cuts, *exact} - {len(distinct)})
    marks = [*distinct.gather(places), math.inf]
    edges = set()
    for place, before, mark, after in zip(places[1:], marks, marks[1:], marks[2:], strict=False):
        below = distinct[place - 1]
        # The first and last bins may reach to outliers, so the values near the mark count too.
        reach = max(1, len(distinct) // len(places))
        near = (
            distinct[min(place + reach // 2, len(distinct) - 1)]
            - distinct[max(place - (reach + 1) // 2, 0)]
        )
        gap = mark - below if place in exact else min(mark - before, after - mark, 2 * near)
        edge = _rounded(mark, gap, kind)
        edges.add(edge if place not in exact or below < edge <= mark else mark)
    return sorted(edges)


def _rounded(edge: float, gap: float, kind: FeatureKind) -> float:
    """An edge with no more digits than set it apart from its neighbours."""
    if kind in ("date", "datetime", "clock"):
        unit = next((unit for unit in (86_400, 3600, 60, 1) if gap >= unit), None)
        return edge if unit is None else float(edge // unit * unit)
    return round(edge, 1 - math.floor(math.log10(gap)))
