"""Splits the periods into the reference and the later ones, and says which reference each uses.

A series that served through the reference uses its own. A newer one uses a *stand-in*: a series
made of the main model of each reference period.
"""

from typing import NamedTuple

import polars as pl

from .._results.layout import MODEL
from .series import (
    CASES_OF_LOG,
    IS_WHOLE,
    LINE,
    MIN_PERIODS,
    PERIOD,
    PREDICTED,
    ROW,
    SEGMENT,
    SERIES,
    SOURCE,
    WHOLE,
    N,
    SeriesKeys,
)
from .versions import IS_REGIONAL, IS_RETIRED

WHOLE_SOURCE = ":source of the whole"
BORROWS = pl.col("borrows")  # whether the series uses a stand-in
LENDER = pl.col("lender")  # the model that the stand-in is made of, or null for several
_SENIORITY = ":seniority"  # 0 for the oldest model that a segment has in the period


class Panel(NamedTuple):
    """Two tables of periods, each sorted by `LINE` and `PERIOD`.

    Both have `SEGMENT`, `WHOLE` and `SOURCE`. In the reference, each source is one line.
    """

    reference: pl.DataFrame
    later: pl.DataFrame


def panel_of_models(table: pl.DataFrame, keys: SeriesKeys) -> Panel:
    """Return the periods of each model. `table` must be sorted by series and period."""
    reference = table.filter("in_reference", ~IS_RETIRED)
    later = table.filter(~pl.col("in_reference"))
    if table[MODEL].n_unique() == 1:
        later = later.with_columns(
            pl.col(SERIES).alias(SOURCE),
            pl.col(SERIES).alias(LINE),
            borrows=False,
            lender=MODEL,
        )
    else:
        first_stand_in = pl.lit(table[SERIES]).max() + 1
        stand_ins = _stand_ins(reference, keys).with_columns(
            (first_stand_in + pl.col(SEGMENT)).alias(SERIES),
            (first_stand_in + keys.overall_value(pl.col(SEGMENT))).alias(WHOLE),
        )
        later = later.join(_borrowing(table, reference, stand_ins), SERIES)
        source = pl.when(BORROWS).then(first_stand_in + pl.col(SEGMENT)).otherwise(SERIES)
        later = _in_lines(later.with_columns(source.alias(SOURCE)), keys)
        reference = pl.concat([reference, stand_ins.drop("lender")])
    wholes = later.filter(IS_WHOLE).unique(WHOLE).select(WHOLE, pl.col(SOURCE).alias(WHOLE_SOURCE))
    return Panel(
        reference.with_columns(pl.col(SERIES).alias(name) for name in (SOURCE, LINE)),
        later.join(wholes, WHOLE, "left", maintain_order="left").with_row_index(ROW),
    )


def panel_of_log(table: pl.DataFrame, keys: SeriesKeys) -> Panel:
    """Return each segment's periods once, whichever models served them."""
    if table[MODEL].n_unique() > 1:
        table = table.unique([SEGMENT, PERIOD]).sort(SEGMENT, PERIOD)
        table = table.with_columns(pl.lit(None, table.schema[MODEL]).alias(MODEL))
        table = table.with_columns(keys.overall_value(pl.col(SEGMENT)).alias(WHOLE))
    numbers = (pl.col(SEGMENT).alias(name) for name in (SOURCE, LINE))
    table = table.with_columns(*numbers, cases=CASES_OF_LOG)
    later = table.filter(~pl.col("in_reference"))
    return Panel(table.filter("in_reference"), later.with_row_index(ROW))


def _stand_ins(reference: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
    """Return each segment's reference periods, from the model that has the most scored rows.

    They are sorted by segment and period. `MODEL` is null, and `LENDER` is added.
    """
    order = IS_REGIONAL, PREDICTED == 0, -N.sum().over(MODEL), *keys.layout.model_order
    rows = reference.sort(order).unique([SEGMENT, PERIOD], keep="first").sort(SEGMENT, PERIOD)
    return rows.with_columns(
        pl.lit(None, reference.schema[MODEL]).alias(MODEL),
        lender=pl.when(pl.n_unique(MODEL) == 1).then(pl.first(MODEL)).over(SEGMENT),
    )


def _borrowing(
    table: pl.DataFrame, reference: pl.DataFrame, stand_ins: pl.DataFrame
) -> pl.DataFrame:
    """Return `BORROWS` and `LENDER` for each `SERIES` of `table`.

    A series keeps its own reference if that is over half as long as the stand-in, or if it
    predicted beside another model there, and so replaced none.
    """
    periods = (PREDICTED > 0).sum().alias("periods")
    own = (
        reference.filter(~IS_REGIONAL)
        .group_by(SERIES)
        .agg(periods, is_shadow=2 * pl.sum("shadowed") > PREDICTED.sum())
    )
    lent = stand_ins.group_by(SEGMENT).agg(periods.alias("lent_periods"), LENDER.first())
    series = table.select(SERIES, SEGMENT, MODEL).unique(SERIES)
    series = series.join(own, SERIES, "left").join(lent, SEGMENT, "left")
    has_own = (pl.col("periods") >= MIN_PERIODS) & (
        (2 * pl.col("periods") > pl.col("lent_periods")) | pl.col("is_shadow")
    )
    has_none = LENDER.eq_missing(pl.col(MODEL)) | pl.col("lent_periods").is_null()
    return series.select(SERIES, LENDER, borrows=~(has_own.fill_null(False) | has_none))


def _in_lines(later: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
    """Add `LINE`, and sort by it. A segment's first line has its oldest model in each period."""
    later = later.sort(SEGMENT, PERIOD, "first_period", *keys.layout.model_order)
    row = pl.int_range(pl.len())
    first_row = pl.when(pl.struct(SEGMENT, PERIOD).is_first_distinct()).then(row).forward_fill()
    later = later.with_columns((row - first_row).alias(_SENIORITY))
    later = later.sort(SEGMENT, _SENIORITY, PERIOD)
    return later.with_columns(pl.struct(SEGMENT, _SENIORITY).rle_id().alias(LINE))
