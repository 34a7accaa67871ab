"""A repeatable sample of rows."""

from collections.abc import Sequence

import polars as pl

from .hashing import hash_integers, uint64
from .results import collect

SAMPLE_ROWS = 100_000


def subsample(rows: pl.LazyFrame, floats: Sequence[str]) -> tuple[pl.DataFrame, int]:
    """All the rows, or about `SAMPLE_ROWS` of them; and how many there are.

    Rows are chosen by their values of `floats`, so that their order does not matter. If those
    repeat too much for that to be fair, they are chosen by position.
    """
    total = collect(rows.select(pl.len())).item()
    if total <= SAMPLE_ROWS:
        return collect(rows), total
    row_hash = uint64(0)
    threshold = uint64(SAMPLE_ROWS * 2**64 // total)
    for name in floats:
        row_hash = hash_integers(row_hash + pl.col(name).reinterpret(dtype=pl.UInt64))
    sample = collect(rows.filter(row_hash < threshold).head(2 * SAMPLE_ROWS))
    if sample.height < 2 * SAMPLE_ROWS and sample.n_unique(floats) > 0.7 * SAMPLE_ROWS:
        return sample, total
    by_position = hash_integers(pl.col(":row").cast(pl.UInt64)) < threshold
    return collect(rows.with_row_index(":row").filter(by_position).drop(":row")), total


def count_below(ordered: pl.Series, column: pl.Expr) -> pl.Expr:
    """How many of the `ordered` values lie below each row's. Unlike `search_sorted` it streams."""
    return column.map_batches(ordered.search_sorted, pl.get_index_type(), is_elementwise=True)
