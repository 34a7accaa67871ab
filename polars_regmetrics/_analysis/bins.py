"""A feature cut into bins, learnt from a sample of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from .conditions import Condition, Kind, plain

MAX_CATEGORIES = 200


@dataclass(frozen=True)
class Ranges:
    """Bin i starts at edge i - 1. After the highest bin comes one for missing values."""

    name: str
    kind: Kind
    edges: list[float]
    values: list[float] | None  # one per bin, when the feature has no others

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    def code(self, column: pl.Expr) -> pl.Expr:
        value = plain(column, self.kind)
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
        known = plain(column, "text").cast(pl.Enum(self.common), strict=False).to_physical()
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


def learn_bins(name: str, kind: Kind, sample: pl.Series, total: int, count: int, rare: int) -> Bins:
    """About `count` bins of equally many rows; or the categories with `rare` rows of `total`."""
    values = pl.select(plain(pl.lit(sample), kind).alias("value")).to_series().drop_nulls()
    if kind == "text":
        common = values.value_counts().filter(pl.col("count") >= rare * len(sample) / max(total, 1))
        common = common.sort("count", "value", descending=[True, False]).head(MAX_CATEGORIES)
        return Categories(name, sorted(common["value"]))
    finite = values.filter(values.is_finite()).sort()
    distinct = finite.unique(maintain_order=True)
    if len(distinct) <= count:
        # A sample may have missed a value, and then a bin is a range after all.
        complete = len(sample) == total and len(finite) == len(values)
        return Ranges(name, kind, distinct[1:].to_list(), distinct.to_list() if complete else None)
    cuts = finite.gather([len(finite) * i // count for i in range(count)])
    # A value that fills a bin by itself, such as the 0 of most claims, gets a bin to itself.
    after = distinct.search_sorted(cuts.filter(cuts.is_duplicated()), side="right")
    cuts = pl.concat([cuts, distinct.gather(after.clip(0, len(distinct) - 1))]).unique().sort()
    marks = [*cuts, math.inf]
    edges = (
        _rounded(cut, min(cut - before, following - cut), kind)
        for before, cut, following in zip(marks, marks[1:], marks[2:], strict=False)
    )
    return Ranges(name, kind, sorted(set(edges)), None)


def _rounded(edge: float, gap: float, kind: Kind) -> float:
    """An edge with no more digits than set it apart from its neighbours."""
    if kind in ("date", "datetime", "clock"):
        unit = next((unit for unit in (86_400, 3600, 60, 1) if gap >= unit), None)
        return edge if unit is None else float(edge // unit * unit)
    return round(edge, 1 - math.floor(math.log10(gap)))
