"""Find the reference periods that were not normal, and would blind the monitor.

Only a lone period or one unbroken stretch is odd, on each side of the median. What comes back again
and again, as weekends do, is part of what is usual.
"""

import polars as pl

from .series import MIN_PERIODS, SERIES

_OUTLIER_SDS = 4  # by which a lone period must be out
_LONG_STRETCH = 4  # periods, in a stretch that need only be half as far out
_MEDIAN_STEP_IN_SDS = 0.954  # the median distance between two normal values, in standard deviations
_DEVIATION = pl.col("deviation")
_SD = pl.col("sd")
_DOUBLING_DISTANCE = pl.col("doubling_distance")


def flag_outlier_periods(
    reference: pl.DataFrame, value: pl.Expr, doubling_distance: pl.Expr, min_sd: pl.Expr
) -> pl.Series:
    """Flag the odd periods of a table that is in order.

    `x` is the value, on a scale on which it is about normal. The other two are aggregates of a
    series: how far on that scale a factor of 2 is, and the least that `x` varies.
    """
    # Unlike the spread about the median, the steps hardly grow with a bad stretch.
    sd = pl.max_horizontal(value.diff().abs().median() / _MEDIAN_STEP_IN_SDS, min_sd)
    table = reference.with_row_index("row").select(
        SERIES,
        "row",
        deviation=value - value.median().over(SERIES),
        sd=sd.over(SERIES),
        doubling_distance=doubling_distance.over(SERIES),
    )
    suspects = table.filter((_DEVIATION.abs() > _DOUBLING_DISTANCE).any().over(SERIES))
    rows = pl.concat(
        _outlier_stretch_rows(suspects.with_columns(_DEVIATION * side)) for side in (1, -1)
    )
    is_outlier = pl.col("row").is_in(rows.implode())
    leaves_enough = (~is_outlier).sum().over(SERIES) >= MIN_PERIODS
    return table.select(is_outlier & leaves_enough).to_series()


def _outlier_stretch_rows(table: pl.DataFrame) -> pl.Series:
    """The rows of each series' highest stretch, if that is far out and has no like."""
    # A cumulative sum chart: periods count for a stretch if they are over halfway to being odd.
    allowance = pl.max_horizontal(_DOUBLING_DISTANCE, (_OUTLIER_SDS - 1) * _SD) / 2
    total = (_DEVIATION - allowance).cum_sum()
    rise = pl.col("rise")
    table = table.with_columns(rise=(total - total.cum_min().clip(upper_bound=0)).over(SERIES))
    table = table.with_columns(climb=(rise <= 0).cum_sum())
    top = pl.col("row").get(rise.arg_max()).over(SERIES)
    table = table.with_columns(top=top, top_climb=pl.col("climb").get(rise.arg_max()).over(SERIES))
    is_top_climb = pl.col("climb") == pl.col("top_climb")
    table = table.with_columns(inside=is_top_climb & (rise > 0) & (pl.col("row") <= pl.col("top")))
    inside = pl.col("inside")
    distance = _DEVIATION.filter(inside).median() - _DEVIATION.filter(~inside).median()
    min_sds = _OUTLIER_SDS / inside.sum().clip(1, _LONG_STRETCH).sqrt()
    is_far = distance > pl.max_horizontal(_DOUBLING_DISTANCE.first(), min_sds * _SD.first())
    is_unmatched = 1.5 * rise.filter(~is_top_climb).max().fill_null(0.0) < rise.max()
    is_minority = 2 * inside.sum() < pl.len()
    return table.filter(inside & (is_far & is_unmatched & is_minority).over(SERIES))["row"]
