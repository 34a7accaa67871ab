"""The scale on which a metric's periods are about normal.

A score is first turned into an error: its distance from a perfect score. Errors vary in proportion
to their size, so they are taken as logarithms. A share gets the arcsine transform, which keeps it
within 0 to 1. A value that may be negative, such as a bias, is left as it is.
"""

import math

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .series import SERIES, VALUE, N, arcsine_standard_error, arcsine_transform

_MIN_RELATIVE_SD = 1e-9
_RELATIVE_ROUNDING = 1e-14
_TINY = 1e-300
_IS_LOG = pl.col("is_log")
_OFFSET = pl.col("offset")


class ErrorScale:
    """Expressions that convert a metric's scores to and from a roughly normal scale."""

    COLUMNS = ("is_log", "offset")  # these columns hold each series' transform

    def __init__(self, metric: Definition) -> None:
        self._is_two_sided = metric.direction == Direction.ZERO
        self._is_share = metric.range == (0, 1) and not self._is_two_sided
        self._sign = metric.direction.worse_sign or 1
        self._best = metric.best
        self._largest_error = metric.range[1] - metric.range[0]

    def with_scale_choice(self, reference: pl.DataFrame) -> pl.DataFrame:
        """Add `is_log`, whether a series' errors are taken as logarithms, and a tiny `offset`.

        Logarithms are used if no error is negative, unless the metric is a share or best at 0.
        """
        may_be_log = not (self._is_two_sided or self._is_share)
        is_log = (self.error.min() >= 0).over(SERIES) & may_be_log
        return reference.with_columns(is_log=is_log, offset=_TINY)

    def with_offset(self, reference: pl.DataFrame) -> pl.DataFrame:
        """Set the `offset` column, which is added to a series' errors before their logarithm.

        An error of 0 has no logarithm, so a series that has one gets a tenth of its mean error. Any
        other series gets 0.
        """
        offset = pl.when(self.error.min() == 0).then(0.1 * self.error.mean() + _TINY).otherwise(0.0)
        return reference.with_columns(offset=offset.over(SERIES))

    @property
    def is_linear(self) -> pl.Expr:
        """Whether each row's error is left untransformed, with no logarithm or arcsine."""
        return ~_IS_LOG & (not self._is_share)

    @property
    def error(self) -> pl.Expr:
        """Each period's distance from a perfect score, signed so that positive is worse.

        A metric that is best at 0 keeps its own sign. A distance within floating-point rounding
        becomes 0, because its logarithm would be erratic.
        """
        error = self._sign * (VALUE - self._best)
        is_rounding = error.abs() <= _RELATIVE_ROUNDING * abs(self._best)
        return pl.when(is_rounding).then(0.0).otherwise(error)

    @property
    def badness(self) -> pl.Expr:
        """Each period's error, as an absolute value if both signs are bad. Larger is worse."""
        return self.error.abs() if self._is_two_sided else self.error

    @property
    def scaled(self) -> pl.Expr:
        """Each period's error on a roughly normal scale.

        That is the arcsine for a share, the logarithm for a series that is marked `_IS_LOG`, and
        otherwise the error itself.
        """
        if self._is_share:
            return arcsine_transform(self.error)
        return pl.when(_IS_LOG).then((self.error + _OFFSET).clip(0.0).log()).otherwise(self.error)

    def error_at(self, scaled: pl.Expr) -> pl.Expr:
        """Return, per row, the error that a value on the transformed scale stands for."""
        if self._is_share:
            return scaled.clip(0.0, math.pi / 2).sin() ** 2
        error = pl.when(_IS_LOG).then(scaled.exp() - _OFFSET).otherwise(scaled)
        return pl.when(error.abs() < 10 * _TINY).then(0.0).otherwise(error)

    def score(self, error: pl.Expr) -> pl.Expr:
        """Return, per row, the metric's value that lies `error` away from a perfect score."""
        return self._best + self._sign * error

    @property
    def doubling_distance(self) -> pl.Expr:
        """An aggregate: the transformed distance from a series' median error to twice that."""
        median = self.error.median()
        if self._is_share:
            return arcsine_transform(2 * median) - arcsine_transform(median)
        return pl.when(_IS_LOG.first()).then(math.log(2)).otherwise(median.abs())

    @property
    def min_sd(self) -> pl.Expr:
        """An aggregate: a floor on the standard deviation of a series' transformed errors.

        It is the sampling error at the median row count for a share, and otherwise a tiny allowance
        for rounding.
        """
        if self._is_share:
            return arcsine_standard_error(N.median())
        size = pl.when(_IS_LOG.first()).then(1.0).otherwise(VALUE.abs().max())
        return _MIN_RELATIVE_SD * size + _TINY

    def is_out_of_reach(self, threshold: pl.Expr, centre: pl.Expr, ratio: float) -> pl.Expr:
        """Return, per row, whether an alert threshold is too wide to be useful.

        It is if its error is over `ratio` times that at `centre` (on the log scale only), or is at
        least the largest that the metric can have. `threshold` and `centre` are transformed values.
        """
        usual = self.error_at(centre)
        allowed = self.error_at(threshold)
        return (_IS_LOG & (usual > 0) & (allowed > ratio * usual)) | (
            allowed >= self._largest_error
        )
