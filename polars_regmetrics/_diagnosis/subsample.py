"""A repeatable random sample of rows, and ranks against such a sample."""

from collections.abc import Sequence

import polars as pl

from .._core.engines import collect
from .._queries.hashing import hash_integers, uint64

SAMPLE_ROWS = 100_000


def subsample(rows: pl.LazyFrame, floats: Sequence[str]) -> tuple[pl.DataFrame, int]:
    """Return (a repeatable sample of about `SAMPLE_ROWS` rows, the total number of rows).

    A smaller frame is returned whole. Rows are chosen by a hash of the columns `floats`, so that
    their order does not matter. If those values repeat too much for a fair sample, rows are chosen
    by position.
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
    """Return for each row how many of the sorted values `ordered` lie below its `column`.

    Unlike `Expr.search_sorted`, this streams.
    """
    return column.map_batches(ordered.search_sorted, pl.get_index_type(), is_elementwise=True)
