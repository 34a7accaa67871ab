"""Gives each series a row for every period, including those in which it had no rows."""

import polars as pl

from .._core.engines import collect
from .._results.layout import LEVEL, MODEL
from .calendar import Calendar
from .series import CASES, PERIOD, ROWS, SEGMENT, SERIES, WHOLE, SeriesKeys
from .tenures import SINCE, UNTIL, each_period_of
from .versions import IS_RUNNING

MAX_ROWS = 100_000_000  # the most that a result may have


def with_every_period(
    table: pl.DataFrame, keys: SeriesKeys, calendar: Calendar, tenures: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return (the table with every period of each series, sorted by both; the due periods).

    A series runs from its first period with rows, but not before its model began to run, to the
    end of its model's tenure. Added rows have counts of 0, and are otherwise null.
    """
    series = _numbered_series(table, keys).join(
        tenures.drop(SINCE), MODEL, "left", maintain_order="left"
    )
    periods = calendar.due_periods(table[PERIOD], MAX_ROWS // max(1, series[UNTIL].null_count()))
    grid = each_period_of(series, periods[PERIOD])
    grid = grid.join(periods, PERIOD, "left", maintain_order="left")
    # Each row's place in the grid is computed, which is quicker than a join on all its keys.
    own = table[keys.series].join(
        series[*keys.series, SERIES, SINCE],
        keys.series,
        "left",
        nulls_equal=True,
        maintain_order="left",
    )
    position = periods[PERIOD].search_sorted
    starts = grid[SERIES].search_sorted(series[SERIES]).cast(pl.Int64) - position(series[SINCE])
    places = starts.gather(own[SERIES]) + position(table[PERIOD])
    is_in_grid = (table[PERIOD] >= own[SINCE]).fill_null(False)
    rows = pl.repeat(None, grid.height, dtype=pl.UInt32, eager=True)
    rows = rows.scatter(places.filter(is_in_grid), is_in_grid.arg_true())
    values = table.drop(*keys.series, PERIOD)[rows]
    counts = pl.col(name for name, dtype in values.schema.items() if dtype.is_integer())
    grid = grid.hstack(values.with_columns(pl.when(CASES.is_not_null()).then(counts).otherwise(0)))
    return grid, periods


def _numbered_series(table: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
    """Return each series' keys and numbers, its start `SINCE`, and its model's `first_period`."""
    period = pl.col(PERIOD)
    starts = collect(table.lazy().filter(IS_RUNNING).group_by(MODEL).agg(period.min()))
    has_begun = pl.col(MODEL).replace_strict(starts[MODEL], starts[PERIOD], default=None) <= period
    series = (
        table.lazy()
        .filter(ROWS > 0, has_begun)
        .group_by(keys.series)
        .agg(period.min().alias(SINCE))
    )
    # Sorted, because the numbers break ties and order the report's lists.
    return (
        collect(series)
        .sort(LEVEL, *keys.segment, MODEL)
        .with_columns(pl.int_range(pl.len()).alias(SERIES))
        .with_columns(
            pl.struct(LEVEL, *keys.segment).rle_id().cast(pl.Int64).alias(SEGMENT),
            keys.overall_value(pl.col(SERIES)).alias(WHOLE),
            is_whole=keys.is_overall,
            first_period=pl.min(SINCE).over(MODEL),
        )
    )
