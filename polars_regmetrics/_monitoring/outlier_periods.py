"""Find the reference periods that were not normal, and would blind the monitor.

Only a lone period or one unbroken stretch is odd, on each side of the median. What comes back again
and again, as weekends do, is part of what is usual.
"""

import polars as pl

from .series import MIN_PERIODS, SERIES

_SCALES = 4  # by which a lone period must be out
_LONG = 4  # periods, in a stretch that need only be half as far out
_STEP_PER_SCALE = 0.954  # the median distance between two normal values, in standard deviations
_X = pl.col("x")
_SCALE = pl.col("scale")
_LEAST = pl.col("least")


def flag_outlier_periods(
    reference: pl.DataFrame, x: pl.Expr, twofold: pl.Expr, least_scale: pl.Expr
) -> pl.Series:
    """Flag the odd periods of a table that is in order.

    `x` is the value, on a scale on which it is about normal. The other two are aggregates of a
    series: how far on that scale a factor of 2 is, and the least that `x` varies.
    """
    # Unlike the spread about the median, the steps hardly grow with a bad stretch.
    scale = pl.max_horizontal(x.diff().abs().median() / _STEP_PER_SCALE, least_scale)
    table = reference.with_row_index("row").select(
        SERIES,
        "row",
        x=x - x.median().over(SERIES),
        scale=scale.over(SERIES),
        least=twofold.over(SERIES),
    )
    suspects = table.filter((_X.abs() > _LEAST).any().over(SERIES))
    rows = pl.concat(_stretch(suspects.with_columns(_X * side)) for side in (1, -1))
    flag = pl.col("row").is_in(rows.implode())
    leaves_enough = (~flag).sum().over(SERIES) >= MIN_PERIODS
    return table.select(flag & leaves_enough).to_series()


def _stretch(table: pl.DataFrame) -> pl.Series:
    """The rows of each series' highest stretch, if that is far out and has no like."""
    # A cumulative sum chart: periods count for a stretch if they are over halfway to being odd.
    total = (_X - pl.max_horizontal(_LEAST, (_SCALES - 1) * _SCALE) / 2).cum_sum()
    rise = pl.col("rise")
    table = table.with_columns(rise=(total - total.cum_min().clip(upper_bound=0)).over(SERIES))
    table = table.with_columns(climb=(rise <= 0).cum_sum())
    top = pl.col("row").get(rise.arg_max()).over(SERIES)
    table = table.with_columns(top=top, top_climb=pl.col("climb").get(rise.arg_max()).over(SERIES))
    is_top_climb = pl.col("climb") == pl.col("top_climb")
    table = table.with_columns(inside=is_top_climb & (rise > 0) & (pl.col("row") <= pl.col("top")))
    inside = pl.col("inside")
    distance = _X.filter(inside).median() - _X.filter(~inside).median()
    scales = _SCALES / inside.sum().clip(1, _LONG).sqrt()
    is_far = distance > pl.max_horizontal(_LEAST.first(), scales * _SCALE.first())
    has_no_like = 1.5 * rise.filter(~is_top_climb).max().fill_null(0.0) < rise.max()
    is_minority = 2 * inside.sum() < pl.len()
    return table.filter(inside & (is_far & has_no_like & is_minority).over(SERIES))["row"]
