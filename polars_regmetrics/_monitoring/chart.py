"""Control limits on each period's score, set by how much the reference periods vary."""

from typing import NamedTuple

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .outlier_periods import flag_outlier_periods
from .scales import ErrorScale
from .series import (
    ALPHA_PER_TEST,
    MIN_PERIODS,
    MIN_SHARE_OF_USUAL_ROWS,
    PERIOD,
    SERIES,
    VALUE,
    N,
    at_start_of_run,
    lag_in_series,
)
from .tail_probabilities import t_quantile

Z = pl.col("z")  # a period's distance from the usual score, in standard deviations
# A period beyond this `Z` is an alert by itself.
SINGLE_PERIOD_Z_LIMIT = pl.col("single_period_z_limit")
HAS_HISTORY = pl.col("centre").is_not_null()
USUAL_N = pl.col("usual_n")
IS_THRESHOLD_TOO_WIDE = pl.col("is_threshold_too_wide")
HAS_UNSTABLE_REFERENCE = pl.col("has_unstable_reference")  # its error drifts or steps
IS_BEYOND_THRESHOLD = pl.col("is_beyond_threshold")  # in a bad direction
# The error is over twice the usual one, and above that of every reference period.
IS_FAR_ABOVE_USUAL = pl.col("is_far_above_usual")
IS_TOO_GOOD = pl.col("is_too_good")

MAX_THRESHOLD_RATIO = 5  # a threshold above this multiple of the usual error is too wide
SHIFT_WINDOW_PERIODS = 4  # the mean of this many periods is tested for a small shift
_TOO_GOOD_RATIO = 0.1  # an error below this share of the usual one is suspicious
_FEW_ROWS = 4  # this many predictions may all be nearly right by chance
_CENTRE = pl.col("centre")
_SD = pl.col("sd")
_SIDE = pl.col("side")


class ReferenceFit(NamedTuple):
    """The statistics of each series' reference periods, and the outliers left out of them."""

    table: pl.DataFrame  # a row for each series that has enough reference periods
    left_out: pl.DataFrame  # the outlier periods of the reference


class ControlLimits:
    """A control chart for one metric: fitted on the reference periods, applied to later ones."""

    def __init__(self, metric: Definition) -> None:
        self._scale = ErrorScale(metric)
        self._is_two_sided = metric.direction == Direction.ZERO

    def fit_reference(self, reference: pl.DataFrame, has_few_events: pl.Expr) -> ReferenceFit:
        """Estimate each series' usual score and control limit from its reference periods.

        The result's `table` has a row for each series with at least `MIN_PERIODS` usable periods.
        It holds the `centre` and `sd` of the transformed error, `USUAL_N`, `SINGLE_PERIOD_Z_LIMIT`,
        the flags for a reference that drifts or varies too much, and whatever else `with_limits`
        reads. `left_out` has the rows of the outlier periods, which the estimates ignore.
        """
        scale = self._scale
        # A nearly empty period, such as a partial first one, would inflate the spread.
        usable = reference.filter(N > 0)
        usable = usable.filter(
            VALUE.is_finite(), MIN_SHARE_OF_USUAL_ROWS * N.median().over(SERIES) <= N
        )
        usable = scale.with_scale_choice(usable.filter(pl.len().over(SERIES) >= MIN_PERIODS))
        is_outlier = flag_outlier_periods(
            usable, scale.scaled, scale.doubling_distance, scale.min_sd
        )
        # Where events are few or errors are rare, a period far from the median is normal.
        may_be_outlier = ~has_few_events & (scale.error.median() != 0).over(SERIES)
        usable = usable.with_columns(is_outlier=is_outlier & may_be_outlier)
        kept = scale.with_offset(usable.filter(~pl.col("is_outlier")))
        badness = scale.badness
        # A bias that is usually near 0 can easily reach twice its largest reference value.
        straddles_0 = (VALUE.min() < 0) & (VALUE.max() > 0) & self._is_two_sided
        table = kept.group_by(SERIES).agg(
            pl.first("alpha_per_test", *scale.COLUMNS),
            centre=scale.scaled.mean(),
            sd=pl.max_horizontal(scale.scaled.std(), scale.min_sd),
            periods=pl.len(),
            usual_n=N.median(),
            has_unstable_reference=_has_drift(scale.scaled) & (scale.scaled.std() > scale.min_sd),
            max_badness=pl.when(straddles_0).then(2.0).otherwise(1.0) * badness.max(),
        )
        critical = t_quantile(
            table, pl.col("periods") - 1, ALPHA_PER_TEST / (1 + self._is_two_sided)
        )
        table = table.drop("alpha_per_test").with_columns(critical_t=critical)
        table = table.with_columns(
            single_period_z_limit=pl.col("critical_t") * (1 + 1 / pl.col("periods")).sqrt()
        )
        is_too_wide = scale.is_out_of_reach(
            _CENTRE + SINGLE_PERIOD_Z_LIMIT * _SD, _CENTRE, MAX_THRESHOLD_RATIO
        )
        return ReferenceFit(
            table.with_columns(is_threshold_too_wide=is_too_wide), usable.filter("is_outlier")
        )

    def with_limits(
        self, later: pl.DataFrame, is_late: pl.Expr, has_few_events: pl.Expr
    ) -> pl.DataFrame:
        """Return the later periods, with each one's score tested against its control limit.

        `later` must be sorted by series and period, and have a score and the columns of
        `fit_reference`. It gains the `expected` score, the alert `threshold`, `Z`, the flags
        `IS_BEYOND_THRESHOLD`, `IS_FAR_ABOVE_USUAL` and `IS_TOO_GOOD`, and the period `since` which
        the threshold has been passed (else null). `is_late` marks periods that still await labels.
        """
        scale = self._scale
        sd = _SD * (USUAL_N / N).clip(1).sqrt()  # a period with fewer rows varies more
        usual_error = scale.error_at(_CENTRE)
        twice_usual = (
            2 * usual_error.abs() if self._is_two_sided else usual_error + usual_error.abs()
        )
        table = later.with_columns(
            z=(scale.scaled - _CENTRE) / sd,
            sd=sd,
            is_far_above_usual=scale.badness > pl.max_horizontal(twice_usual, "max_badness"),
        ).with_columns(side=pl.when((Z < 0) & self._is_two_sided).then(-1).otherwise(1))
        # The first labels to arrive may be a biased sample, so they cannot show a small shift.
        late = table.filter(is_late).with_columns(limit=SINGLE_PERIOD_Z_LIMIT, onset=PERIOD)
        table = pl.concat([_with_shift_limit(table.filter(~is_late)), late], how="diagonal")
        is_too_good = (
            (scale.error < _TOO_GOOD_RATIO * usual_error)
            & (Z < -SINGLE_PERIOD_Z_LIMIT)
            & (N > _FEW_ROWS)
            & ~(is_late | has_few_events | scale.is_linear)
        )
        low = pl.min_horizontal(
            _TOO_GOOD_RATIO * usual_error, scale.error_at(_CENTRE - SINGLE_PERIOD_Z_LIMIT * _SD)
        )
        high = scale.error_at(_CENTRE + _SIDE * pl.col("limit") * _SD)
        table = table.sort(SERIES, PERIOD).with_columns(
            expected=scale.score(usual_error),
            threshold=scale.score(pl.when(is_too_good).then(low).otherwise(high)),
            is_beyond_threshold=(pl.col("limit") < _SIDE * Z) & (IS_FAR_ABOVE_USUAL | ~is_late),
            is_too_good=is_too_good,
        )
        since = at_start_of_run(_SIDE * IS_BEYOND_THRESHOLD, pl.col("onset"))
        return table.with_columns(since=pl.when(IS_BEYOND_THRESHOLD).then(since))


def _has_drift(values: pl.Expr) -> pl.Expr:
    """Return a Boolean aggregate: whether values in time order drift or step.

    This is von Neumann's ratio test, of whether neighbours are far more alike than other pairs.
    """
    ratio = (values.diff() ** 2).mean() / (2 * values.var())
    count = pl.len().cast(pl.Float64)
    return ratio < 1 - 2.5 * ((count - 2) / (count**2 - 1)).sqrt()


def _with_shift_limit(table: pl.DataFrame) -> pl.DataFrame:
    """Add each period's `limit` on `Z`, lowered after raised periods to detect a lasting shift.

    The limit is the smaller of that for a single period and the `Z` that would make the mean of the
    last `SHIFT_WINDOW_PERIODS` significant. The table also gains `onset`: the period in which the
    rise began, or this period if it is an alert by itself.
    """
    mean_limit = pl.col("critical_t") * (1 / SHIFT_WINDOW_PERIODS + 1 / pl.col("periods")).sqrt()
    # Clipped, so that one bad period cannot keep the next ones in alert.
    previous_z = (
        lag_in_series(Z.clip(-SINGLE_PERIOD_Z_LIMIT, SINGLE_PERIOD_Z_LIMIT), steps)
        for steps in range(1, SHIFT_WINDOW_PERIODS)
    )
    previous_sum = pl.sum_horizontal(previous_z, ignore_nulls=False)
    # A lasting shift must also show in this period, by half as much, or else it has ended.
    raised_z = mean_limit / 2
    shift_limit = (SHIFT_WINDOW_PERIODS * mean_limit - _SIDE * previous_sum).clip(raised_z)
    start_of_rise = at_start_of_run(_SIDE * (raised_z < _SIDE * Z), pl.col(PERIOD))
    return table.with_columns(
        limit=pl.min_horizontal(SINGLE_PERIOD_Z_LIMIT, shift_limit),
        onset=pl.when(_SIDE * Z > SINGLE_PERIOD_Z_LIMIT).then(PERIOD).otherwise(start_of_rise),
    )
