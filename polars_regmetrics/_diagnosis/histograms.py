"""Histograms over the full range of the data, which keep a chart small and show every outlier."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from .._core.engines import collect
from .._requests.request import Request
from .._scans.rescans import assert_same_rows


class Histogram(NamedTuple):
    """The non-empty cells of a histogram, and the number of rows that could not be placed."""

    cells: pl.DataFrame  # `rows`, their `weight`, and for each axis the mean, `_start` and `_end`
    left_out: int  # rows with a value that is not finite, and so has no place on its axis


def histogram(request: Request, axes: Mapping[str, pl.Expr], bins: int) -> Histogram:
    """Return a `Histogram` of one model's rows, with `bins` equal-width bins on each axis.

    `axes` maps each axis' name to its values. The lightest cells come first. Raises if the rows
    change between scans.
    """
    with assert_same_rows(request):
        return _count_on_grid(request.with_metrics(), axes, bins)


def _count_on_grid(model: Request, axes: Mapping[str, pl.Expr], bins: int) -> Histogram:
    population = model.population
    rows = model.stacked().filter(population.is_counted).select(weight=population.weight(), **axes)
    is_good = pl.all_horizontal(pl.all().is_finite()).fill_null(False)
    left_out = collect(rows.select((~is_good).sum())).item()
    rows = rows.filter(is_good)
    ends = collect(rows.select(pl.col(axes).min().name.prefix("min "), pl.col(axes).max()))
    bin_numbers = []
    edges: dict[str, pl.Expr] = {}
    for axis in axes:
        low, high = ends[f"min {axis}"].item() or 0.0, ends[axis].item() or 0.0
        width = (high - low) / bins or 1 / bins
        bin_numbers.append(
            ((pl.col(axis) - low) / width).floor().clip(0, bins - 1).alias(f"{axis}_start")
        )
        start = low + width * pl.col(f"{axis}_start")
        edges |= {f"{axis}_start": start, f"{axis}_end": start + width}
    cells = rows.group_by(bin_numbers).agg(pl.col(axes).mean(), pl.sum("weight"), rows=pl.len())
    return Histogram(collect(cells.with_columns(**edges).sort("weight", *axes)), left_out)
