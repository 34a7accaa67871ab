"""The periods in which each version of a model is looked at, so that a gone one costs nothing.

A version's *tenure* runs from its `SINCE` to its `UNTIL`, both included. Null is no bound.
"""

import polars as pl

from .._queries.grouping import per_group
from .._results.layout import MODEL
from .counts import IS_OWN_ROW
from .series import CASES, PERIOD, PREDICTED, SeriesKeys, in_memory

SINCE, UNTIL = ":since", ":until"


def shortest_tenures(counts: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
    """Return each model's tenure, supposing that another takes its cases over when it stops.

    It then ends once each of its segments has had predictions again.
    """
    period = pl.col(PERIOD)
    models = counts.select(MODEL).unique()
    counts = counts if models.height > 1 else counts.clear()  # a single model has no bounds
    running = counts.lazy().filter((PREDICTED > 0) | (pl.col(IS_OWN_ROW) & (CASES > 0)))
    series = running.select(
        *keys.segment, MODEL, period.min().over(MODEL).alias(SINCE), period.max().over(MODEL)
    ).unique()
    served = running.filter(PREDICTED > 0).select(*keys.segment, period.alias(UNTIL)).unique()
    # In time order, with a segment's predictions before the stops of the same period.
    events = pl.concat([served.with_columns(pl.col(UNTIL).alias(PERIOD)), series], how="diagonal")
    events = events.sort(PERIOD, MODEL).with_columns(
        per_group(pl.col(UNTIL).backward_fill(), keys.segment)
    )
    tenures = (
        events.drop_nulls(MODEL)
        .group_by(MODEL)
        .agg(pl.min(SINCE), pl.when(~pl.col(UNTIL).has_nulls()).then(pl.max(UNTIL)))
    )
    tenures = tenures.with_columns(pl.when(pl.col(SINCE) > pl.min(SINCE)).then(SINCE))
    return in_memory(models.lazy().join(tenures, MODEL, "left"))


def in_tenure(table: pl.DataFrame, tenures: pl.DataFrame) -> pl.DataFrame:
    """Return the rows whose period lies in the tenure of their model."""
    if not (tenures[SINCE].count() or tenures[UNTIL].count()):
        return table
    bounds = table.select(PERIOD, MODEL).join(tenures, MODEL, "left", maintain_order="left")
    is_outside = (pl.col(PERIOD) < pl.col(SINCE)) | (pl.col(PERIOD) > pl.col(UNTIL))
    return table.filter(bounds.select(is_outside.ne_missing(True)).to_series())


def each_period_of(tenures: pl.DataFrame, periods: pl.Series) -> pl.DataFrame:
    """Return each row of `tenures` once for each of the sorted `periods` that it covers.

    The period is the column of their name, in place of `SINCE` and `UNTIL`.
    """
    known = pl.lit(periods)
    first = pl.when(pl.col(SINCE).is_not_null()).then(known.search_sorted(pl.col(SINCE)))
    stop = pl.when(pl.col(UNTIL).is_not_null()).then(known.search_sorted(pl.col(UNTIL), "right"))
    places = pl.int_ranges(first.fill_null(0), stop.fill_null(len(periods)), dtype=pl.UInt32)
    table = tenures.with_columns(places.alias(periods.name)).drop(SINCE, UNTIL)
    table = table.explode(periods.name, empty_as_null=False)
    return table.with_columns(periods.gather(table[periods.name]))


def extended(tenures: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Return the tenures with no end for a model that `table` still shows in its last period."""
    shown = table.select(MODEL, PERIOD).join(
        tenures, left_on=[MODEL, PERIOD], right_on=[MODEL, UNTIL]
    )
    return tenures.with_columns(pl.when(~pl.col(MODEL).is_in(shown[MODEL].implode())).then(UNTIL))
