"""Chooses the engine of Polars that is the quicker for a number of rows."""

import polars as pl

MIN_STREAMED_ROWS = 200_000  # below this, the streaming engine takes longer to start than it saves


def is_small(rows: int | None) -> bool:
    """Test whether a number of rows is known, and too low for streaming to pay."""
    return rows is not None and rows < MIN_STREAMED_ROWS


def collect(query: pl.LazyFrame, rows: int | None = None) -> pl.DataFrame:
    """Run a query of this many `rows`, which are in memory, or of an unknown number if None.

    Few rows are not streamed, and their query is not optimised, as in Polars' own eager methods.
    """
    if not is_small(rows):
        return query.collect(engine="streaming")
    return query.collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())
