"""Repeatable random choices of rows, as expressions that stream."""

import polars as pl

from .layout import collect

SAMPLE_ROWS = 100_000


def deal(identity: pl.Expr, count: int, seed: int) -> pl.Expr:
    """A number below `count` that looks random, from an unsigned integer.

    Dealing rows in turn would balance the blocks of sorted input, and intervals would be far too
    narrow. Polars' own hash changes between versions. Products wrap around.
    """

    def word(value: int) -> pl.Expr:
        return pl.lit(value % 2**64, pl.UInt64)

    start = word(int(seed) * 0xD1B54A32D192ED03 + 1)
    mixed = (identity.cast(pl.UInt64) + start) * word(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed // word(2**32))) * word(multiplier)
    return (mixed // word(2**64 // count)).cast(pl.UInt32)


def sample(rows: pl.LazyFrame) -> tuple[pl.DataFrame, int]:
    """All the rows, or about `SAMPLE_ROWS` of them; and how many there are."""
    total = collect(rows.select(pl.len())).item()
    chosen = deal(pl.col(":row"), 2**32, seed=0) < SAMPLE_ROWS * 2**32 // max(total, 1)
    if total > SAMPLE_ROWS:
        rows = rows.with_row_index(":row").filter(chosen).drop(":row")
    return collect(rows), total
