"""Find outliers among the reference periods, which would make the control limits too wide.

On each side of the median, only a single period or one unbroken stretch can be an outlier. A
pattern that recurs, such as weekends, is part of the usual variation.
"""

import polars as pl

from .scales import READING, Scale
from .series import MIN_PERIODS, PHASE, SOURCE, lag

_OUTLIER_SDS = 4  # a single period must be this many standard deviations out
_LONG_STRETCH = 4  # a stretch of this many periods need only be half as far out
_MEDIAN_STEP_IN_SDS = 0.954  # the median distance between two normal values, in standard deviations
_DEVIATION = pl.col("deviation")
_SD = pl.col("sd")
_DOUBLING_DISTANCE = pl.col("doubling_distance")
# As on a CUSUM chart, a period adds to a stretch if it is over halfway to being an outlier.
_ALLOWANCE = pl.max_horizontal(_DOUBLING_DISTANCE, (_OUTLIER_SDS - 1) * _SD) / 2


def flag_outlier_periods(reference: pl.DataFrame, scale: Scale) -> pl.Series:
    """Return a Boolean for each row of `reference`: whether its `READING` is an outlier.

    The table must be sorted by source and period. Each period is compared with those of its phase.
    A series that would keep fewer than `MIN_PERIODS` periods has none flagged.
    """
    scaled = scale.forward(READING)
    median = READING.median().over(SOURCE)
    table = reference.with_row_index("row").with_columns(
        deviation=scaled - scaled.median().over(SOURCE, PHASE),
        doubling_distance=(scale.forward(2 * median) - scale.forward(median)).abs(),
    )
    # Steps between neighbours estimate the spread, because a bad stretch hardly inflates them.
    steps = lag(_DEVIATION, within=SOURCE) - _DEVIATION
    table = table.with_columns(step=steps.abs())
    sd = pl.max_horizontal(pl.median("step") / _MEDIAN_STEP_IN_SDS, scale.min_sd)
    table = table.select(SOURCE, "row", _DEVIATION, _DOUBLING_DISTANCE, sd=sd.over(SOURCE))
    is_far = _DEVIATION.abs() > pl.max_horizontal(_DOUBLING_DISTANCE, _ALLOWANCE)
    suspects = table.filter(is_far.any().over(SOURCE))
    rows = pl.concat(
        _outlier_stretch_rows(suspects.with_columns(_DEVIATION * side)) for side in (1, -1)
    )
    is_outlier = pl.col("row").is_in(rows.implode())
    leaves_enough = (~is_outlier).sum().over(SOURCE) >= MIN_PERIODS
    return table.select(is_outlier & leaves_enough).to_series()


def _outlier_stretch_rows(table: pl.DataFrame) -> pl.Series:
    """Return the `row` numbers of each series' stretch of unusually high periods, if it has one.

    Only the consecutive periods with the largest cumulative excess are considered. They count if
    they are far above the rest, clearly exceed every other stretch, and are under half the periods.
    """
    total = (_DEVIATION - _ALLOWANCE).cum_sum()
    rise = pl.col("rise")
    table = table.with_columns(rise=(total - total.cum_min().clip(upper_bound=0)).over(SOURCE))
    table = table.with_columns(climb=(rise <= 0).cum_sum())
    top = pl.col("row").get(rise.arg_max()).over(SOURCE)
    table = table.with_columns(top=top, top_climb=pl.col("climb").get(rise.arg_max()).over(SOURCE))
    is_top_climb = pl.col("climb") == pl.col("top_climb")
    table = table.with_columns(inside=is_top_climb & (rise > 0) & (pl.col("row") <= pl.col("top")))
    inside = pl.col("inside")
    distance = _DEVIATION.filter(inside).median() - _DEVIATION.filter(~inside).median()
    min_sds = _OUTLIER_SDS / inside.sum().clip(1, _LONG_STRETCH).sqrt()
    is_far = distance > pl.max_horizontal(_DOUBLING_DISTANCE.first(), min_sds * _SD.first())
    is_unmatched = 1.5 * rise.filter(~is_top_climb).max().fill_null(0.0) < rise.max()
    is_minority = 2 * inside.sum() < pl.len()
    return table.filter(inside & (is_far & is_unmatched & is_minority).over(SOURCE))["row"]
