"""Choose the model whose reference periods each series is compared with.

A series with enough reference periods uses its own. Any other borrows those of a *lender*: the
model with the most rows among those that have enough in its segment. If none has, as when a model
is retrained every day, it uses a *stand-in*: a series made of whichever model served most in each
period.
"""

import polars as pl

from .._results.layout import LEVEL, MODEL
from .series import MIN_PERIODS, PERIOD, PREDICTED, SERIES, N, SeriesKeys
from .versions import IS_REGIONAL

REFERENCE_MODEL = ":reference model"  # null for a stand-in, whose `MODEL` is null too


def with_reference_models(
    table: pl.DataFrame, in_reference: pl.Expr, keys: SeriesKeys
) -> pl.DataFrame:
    """Add `REFERENCE_MODEL`: the model whose reference periods each row is compared with.

    Where no model has enough reference periods it is null, and rows are appended for a stand-in
    series, made of each period's largest model. `table` must be sorted by series and period.
    """
    if table[MODEL].n_unique() == 1:
        return table.with_columns(pl.col(MODEL).alias(REFERENCE_MODEL))
    segment_keys = [*keys.segment, LEVEL]
    reference = table.filter(in_reference, ~IS_REGIONAL)
    established = _established_series(reference, keys)
    stand_ins = _stand_in_series(reference, keys, first_number=pl.lit(table[SERIES]).max() + 1)
    # Each segment has its lenders in order of preference, and a stand-in comes last.
    lenders = pl.concat([established, _established_series(stand_ins, keys)])
    lenders = lenders.unique(segment_keys, keep="first").rename({MODEL: "lender"})
    without_lender = lenders.filter(pl.col("lender").is_null())
    series = (
        table.unique(SERIES)
        .select(SERIES, *keys.series)
        .join(established.with_columns(has_own=True), keys.series, "left", nulls_equal=True)
        .join(lenders.with_columns(has_lender=True), segment_keys, "left", nulls_equal=True)
    )
    choice = pl.when("has_own").then(MODEL).otherwise("lender")
    # A segment in which no model has a reference takes the choice of the overall series.
    overall_choice = choice.filter(keys.is_overall).first().over(*keys.target, MODEL)
    series = series.select(
        SERIES, pl.when("has_lender").then(choice).otherwise(overall_choice).alias(REFERENCE_MODEL)
    )
    table = table.join(series, SERIES, "left", maintain_order="left")
    if without_lender.is_empty():
        return table
    needed_segments = pl.concat(
        [without_lender[segment_keys], stand_ins.filter(keys.is_overall)[segment_keys]]
    )
    stand_ins = stand_ins.join(
        needed_segments, segment_keys, "semi", nulls_equal=True, maintain_order="left"
    )
    return pl.concat([table, stand_ins], how="diagonal")


def _established_series(reference: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
    """Return the keys of each series that has predictions in at least `MIN_PERIODS` periods.

    There is a row for each series, and those of the model with the most scored rows come first.
    """
    series = reference.group_by(keys.series).agg(N.sum(), periods=(PREDICTED > 0).sum())
    series = series.sort(-N.sum().over(MODEL), *keys.layout.model_order)
    return series.filter(pl.col("periods") >= MIN_PERIODS).select(keys.series)


def _stand_in_series(
    reference: pl.DataFrame, keys: SeriesKeys, first_number: pl.Expr
) -> pl.DataFrame:
    """Return substitute reference series, made of each period's model with the most scored rows.

    There is one reference row for each period, in each segment and overall. `MODEL` is null, and
    the `SERIES` numbers are new, at least `first_number`. Rows are sorted by series and period.
    """
    segment_keys = [*keys.segment, LEVEL]
    rows = reference.sort(-N, "is_retired", SERIES).unique([*segment_keys, PERIOD], keep="first")
    number = first_number + pl.min(SERIES).over(segment_keys)
    return rows.with_columns(
        number.alias(SERIES), pl.lit(None, reference.schema[MODEL]).alias(MODEL), is_retired=False
    ).sort(SERIES, PERIOD)
