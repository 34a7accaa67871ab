"""Fits a control chart on the reference periods of each series: its usual level and its limits."""

from typing import NamedTuple

import polars as pl

from .._core.lazy import special
from .._results.layout import MODEL
from .measure import Measure
from .outlier_periods import flag_outlier_periods
from .scales import LOG_OFFSET, READING, SIZE
from .series import (
    IS_WHOLE,
    MIN_CYCLES,
    MIN_PERIODS,
    MIN_SHARE_OF_USUAL_ROWS,
    PERIOD,
    PHASE,
    SOURCE,
    WHOLE,
)

SHIFT_WINDOW_PERIODS = 4  # the mean of this many periods is tested for a small shift
_CYCLE_ALPHA = 0.001
_SCALED = pl.col("scaled")
_RESIDUAL = pl.col("residual")


class Fit(NamedTuple):
    """What the reference periods of each `SOURCE` show of one measure."""

    series: pl.DataFrame  # its `centre`, `sd`, `offset`, `usual_size`, `periods` and `phases`
    phases: pl.DataFrame  # the `phase_centre` of each `PHASE`, where the series has a cycle
    kept: pl.DataFrame  # its periods, with their `reading` and their `residual` on the scale
    left_out: pl.DataFrame  # the outliers among its periods


def fit_reference(measure: Measure, reference: pl.DataFrame) -> Fit:
    """Estimate the usual level and spread of each series that has `MIN_PERIODS` usable periods."""
    scale = measure.scale
    usable = reference.select(
        SOURCE,
        WHOLE,
        MODEL,
        PERIOD,
        PHASE,
        IS_WHOLE,
        reading=measure.reading,
        size=measure.size,
        offset=0.0,
        may_be_outlier=measure.may_be_outlier,
    ).filter(READING.is_finite(), SIZE > 0)
    # A nearly empty period, such as a partial first one, would inflate the spread.
    usable = usable.filter(MIN_SHARE_OF_USUAL_ROWS * SIZE.median().over(SOURCE, PHASE) <= SIZE)
    usable = usable.filter(pl.len().over(SOURCE) >= MIN_PERIODS)

    def is_outlier(periods: pl.DataFrame) -> pl.Series:
        return flag_outlier_periods(periods, scale) & periods["may_be_outlier"]

    def with_residuals(periods: pl.DataFrame) -> pl.DataFrame:
        periods = periods.with_columns(offset=LOG_OFFSET.over(SOURCE))
        periods = periods.with_columns(scaled=scale.forward(READING))
        return periods.with_columns(residual=_SCALED - _SCALED.mean().over(SOURCE, PHASE))

    is_cyclic = pl.lit(False)
    if usable[PHASE].n_unique() > 1:
        long = usable.filter(pl.len().over(SOURCE, PHASE) >= MIN_CYCLES)
        steady = with_residuals(long.filter(~is_outlier(long)))
        is_cyclic = pl.col(SOURCE).is_in(_sources_with_a_cycle(steady, scale.min_sd).implode())
    usable = usable.with_columns(pl.when(is_cyclic).then(PHASE))
    flags = is_outlier(usable)
    kept = with_residuals(usable.filter(~flags))
    series = kept.group_by(SOURCE).agg(
        pl.first(WHOLE, MODEL, "is_whole", "offset"),
        centre=_SCALED.mean(),
        squares=(_RESIDUAL**2).sum(),
        min_sd=scale.min_sd,
        usual_size=SIZE.median(),
        periods=pl.len(),
        phases=pl.n_unique(PHASE),
    )
    sd = (pl.col("squares") / (pl.col("periods") - pl.col("phases"))).sqrt()
    series = series.with_columns(sd=pl.max_horizontal(sd, "min_sd")).drop("squares")
    phases = kept.drop_nulls(PHASE).group_by(SOURCE, PHASE).agg(phase_centre=_SCALED.mean())
    return Fit(series, phases, kept, usable.filter(flags))


def _sources_with_a_cycle(periods: pl.DataFrame, min_sd: pl.Expr) -> pl.Series:
    """Return each `SOURCE` whose phases differ in their level, by the F test of a one-way ANOVA."""
    table = periods.group_by(SOURCE).agg(
        between=(_SCALED - _RESIDUAL).var(ddof=0) * pl.len(),
        within=(_RESIDUAL**2).sum(),
        min_sd=min_sd,
        between_df=pl.n_unique(PHASE).cast(pl.Float64) - 1,
        within_df=pl.len().cast(pl.Float64) - pl.n_unique(PHASE),
    )
    noise = pl.max_horizontal(pl.col("within") / pl.col("within_df"), pl.col("min_sd") ** 2)
    test = table.select("between_df", "within_df", pl.col("between") / pl.col("between_df") / noise)
    return table[SOURCE].filter(pl.Series(special.fdtrc(*test.to_numpy().T) < _CYCLE_ALPHA))


def with_limits(series: pl.DataFrame, alpha: float) -> pl.DataFrame:
    """Add the `single_limit` of one period and the `mean_limit` of several, in standard deviations.

    Of the false alarm rate `alpha`, a model's overall series gets as much as all its segments
    together, so that having many does not weaken its test. Each share is halved between the limits.
    """
    levels = pl.n_unique("is_whole").over(MODEL)
    tests = series.select(
        degrees=(pl.col("periods") - pl.col("phases")).cast(pl.Float64),
        tail=alpha / levels / pl.len().over(MODEL, "is_whole") / 2,
    )
    distinct = tests.unique()
    distinct = distinct.with_columns(t=-special.stdtrit(*distinct.to_numpy().T))
    t = pl.lit(tests.join(distinct, tests.columns, "left", maintain_order="left")["t"])
    level_variance = pl.col("phases") / pl.col("periods")
    levels_in_window = pl.col("phases").clip(upper_bound=SHIFT_WINDOW_PERIODS)
    return series.with_columns(
        single_limit=t * (1 + level_variance).sqrt(),
        mean_limit=t * (1 / SHIFT_WINDOW_PERIODS + level_variance / levels_in_window).sqrt(),
    )
