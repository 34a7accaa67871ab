"""How far a period's value may stray, given how the reference periods differ from each other.

A series is one model in one segment. Values are turned so that larger is worse. Errors vary in
proportion to their size, so they are taken as logarithms.
"""

import polars as pl
from scipy import special

from .._core.definition import Definition
from .._core.direction import Direction
from .._engine.layout import LEVEL, MODEL

SERIES, PERIOD = ":series", ":period"
MIN_PERIODS = 4  # of the reference
THIN = 0.25  # of the usual number of rows
_LASTING = 4  # periods whose mean finds a small shift
_ROUNDING = 1e-9
_LAST_DIGITS = 1e-14
_VALUE, _N = pl.col("value"), pl.col("n")


class ControlLimits:
    def __init__(self, metric: Definition, alpha: float) -> None:
        self._alpha, self._is_two_sided = alpha, metric.direction == Direction.ZERO
        self._sign, self._is_share = metric.direction.worse or 1, metric.range == (0, 1)
        self._best = metric.best

    def usual(self, reference: pl.DataFrame) -> pl.DataFrame:
        """For each series with enough reference periods, what `applied` needs to know."""
        # A nearly empty period, such as a partial first one, would pass for a wide spread.
        known = reference.filter(_VALUE.is_finite(), THIN * _N.median().over(SERIES) <= _N)
        known = known.filter(pl.len().over(SERIES) >= MIN_PERIODS)
        # A period without any error has no logarithm, so there all errors are raised a little.
        offset = 0.1 * self._error.mean() + (0.5 / _N.median() if self._is_share else 1e-300)
        known = known.with_columns(
            is_log=(self._error.min() >= 0).over(SERIES) & (not self._is_two_sided),
            offset=pl.when(self._error.min() == 0).then(offset).otherwise(0.0).over(SERIES),
        )
        least = _ROUNDING * pl.when(pl.first("is_log")).then(1.0).otherwise(_VALUE.abs().max())
        table = known.group_by(SERIES).agg(
            pl.first(MODEL, LEVEL, "is_log", "offset"),
            centre=self._scaled.mean(),
            sd=pl.max_horizontal(self._scaled.std(), least, 1e-300),
            periods=pl.len(),
            usual_n=_N.median(),
        )
        # The whole gets as much of the error rate as all segments together, so that many segments
        # do not blind it. Half of each share is for single periods, and half for lasting shifts.
        share = self._alpha / pl.n_unique(LEVEL).over(MODEL) / pl.len().over(MODEL, LEVEL)
        tail = share / 2 / (1 + self._is_two_sided)
        degrees, tails = table.select(pl.col("periods") - 1.0, tail=tail).to_numpy().T
        return table.drop(MODEL, LEVEL).with_columns(critical=-special.stdtrit(degrees, tails))

    def applied(self, later: pl.DataFrame) -> pl.DataFrame:
        """To periods with their `usual` columns, in order within each series.

        Adds `expected`, `threshold`, `is_alert` and, for an alert, the period `since`.
        """
        critical, z, side = pl.col("critical"), pl.col("z"), pl.col("side")
        sd = pl.col("sd") * (pl.col("usual_n") / _N).clip(1).sqrt()  # a thin period varies more
        alone = critical * (1 + 1 / pl.col("periods")).sqrt()
        table = later.with_columns(z=(self._scaled - pl.col("centre")) / sd, sd=sd, alone=alone)
        # Clipped, so that one bad period cannot keep the next ones in alert.
        earlier = (_earlier(z.clip(-alone, alone), steps) for steps in range(1, _LASTING))
        table = table.with_columns(
            side=pl.when((z < 0) & self._is_two_sided).then(-1).otherwise(1),
            together=critical * (1 / _LASTING + 1 / pl.col("periods")).sqrt(),
            before=pl.sum_horizontal(earlier, ignore_nulls=False),
        )
        # A lasting shift must also show in this period, by half as much, or else it has ended.
        raised = pl.col("together") / 2
        lasting = (_LASTING * pl.col("together") - side * pl.col("before")).clip(raised)
        limit = pl.min_horizontal("alone", lasting)
        table = table.with_columns(
            expected=self._unscaled(pl.col("centre")),
            threshold=self._unscaled(pl.col("centre") + side * limit * pl.col("sd")),
            is_alert=side * z > limit,
            is_raised=side * z > raised,
            is_sudden=side * z > pl.col("alone"),
        )
        onset = pl.when("is_sudden").then(PERIOD).otherwise(_at_start("is_raised", pl.col(PERIOD)))
        table = table.with_columns(onset=onset)
        return table.with_columns(
            since=pl.when("is_alert").then(_at_start("is_alert", pl.col("onset")))
        )

    @property
    def _error(self) -> pl.Expr:
        """The distance from a perfect score. Rounding counts as none, as its logarithm is wild."""
        error = self._sign * (_VALUE - self._best)
        return pl.when(error.abs() <= _LAST_DIGITS * abs(self._best)).then(0.0).otherwise(error)

    @property
    def _scaled(self) -> pl.Expr:
        logarithm = (self._error + pl.col("offset")).clip(0.0).log()
        return pl.when("is_log").then(logarithm).otherwise(self._error)

    def _unscaled(self, scaled: pl.Expr) -> pl.Expr:
        error = pl.when("is_log").then(scaled.exp() - pl.col("offset")).otherwise(scaled)
        return self._best + self._sign * pl.when(error.abs() < 1e-299).then(0.0).otherwise(error)


def _earlier(column: pl.Expr, steps: int = 1) -> pl.Expr:
    return pl.when(pl.col(SERIES).shift(steps) == pl.col(SERIES)).then(column.shift(steps))


def _at_start(flag: str, column: pl.Expr) -> pl.Expr:
    """In a run of periods that have the flag on one side, the column's value in the first."""
    state = pl.col(flag).cast(pl.Int8) * pl.col("side")
    return pl.when(state.ne_missing(_earlier(state))).then(column).forward_fill()
