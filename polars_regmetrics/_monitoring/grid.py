"""Gives each series a row for every period, including those in which it had no rows."""

import polars as pl

from .._queries.collecting import collect
from .._results.layout import LEVEL, MODEL
from .calendar import Calendar
from .series import CASES, PERIOD, ROWS, SEGMENT, SERIES, WHOLE, SeriesKeys
from .versions import IS_RUNNING

MAX_ROWS = 100_000_000  # the most that a result may have


def with_every_period(
    table: pl.DataFrame, keys: SeriesKeys, calendar: Calendar
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return (the table with every period of each series, sorted by both; the due periods).

    A series runs from its first period with rows, but not before its model began to run, to
    the last period that is due. Added rows have counts of 0, and are otherwise null.
    """
    series = _numbered_series(table, keys)
    periods = calendar.due_periods(table[PERIOD], MAX_ROWS // series.height)
    grid = series.join(periods, how="cross", maintain_order="left_right")
    # Each row's place in the grid is computed, which is quicker than a join on all its keys.
    numbers = table[keys.series].join(
        series[*keys.series, SERIES], keys.series, "left", nulls_equal=True, maintain_order="left"
    )[SERIES]
    places = numbers * periods.height + periods[PERIOD].search_sorted(table[PERIOD])
    rows = pl.repeat(None, grid.height, dtype=pl.UInt32, eager=True)
    rows = rows.scatter(places.drop_nulls(), places.is_not_null().arg_true())
    values = table.drop(*keys.series, PERIOD)[rows]
    counts = pl.col(name for name, dtype in values.schema.items() if dtype.is_integer())
    grid = grid.hstack(values.with_columns(pl.when(CASES.is_not_null()).then(counts).otherwise(0)))
    return grid.filter(pl.col(PERIOD) >= pl.col("first")).drop("first"), periods


def _numbered_series(table: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
    """Return each series' keys and numbers, its `first` period, and its model's `first_period`."""
    period = pl.col(PERIOD)
    starts = collect(table.lazy().filter(IS_RUNNING).group_by(MODEL).agg(period.min()))
    has_begun = pl.col(MODEL).replace_strict(starts[MODEL], starts[PERIOD], default=None) <= period
    series = table.lazy().filter(ROWS > 0, has_begun).group_by(keys.series).agg(first=period.min())
    # Sorted, because the numbers break ties and order the report's lists.
    return (
        collect(series)
        .sort(LEVEL, *keys.segment, MODEL)
        .with_columns(pl.int_range(pl.len()).alias(SERIES))
        .with_columns(
            pl.struct(LEVEL, *keys.segment).rle_id().cast(pl.Int64).alias(SEGMENT),
            keys.overall_value(pl.col(SERIES)).alias(WHOLE),
            is_whole=keys.is_overall,
            first_period=pl.min("first").over(MODEL),
        )
    )
