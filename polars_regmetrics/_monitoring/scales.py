"""The scales on which a signal's periods are about normal."""

import math
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

_TINY = 1e-300
_MIN_RELATIVE_SD = 1e-9  # an allowance for rounding
# The chart's own columns: a signal's value in a period, and the count of rows that it rests on.
READING = pl.col("reading")
SIZE = pl.col("size")
_OFFSET = pl.col("offset")
# An aggregate for the column `offset`, since 0 has no logarithm.
LOG_OFFSET = pl.when(READING.min() == 0).then(0.1 * READING.mean()).otherwise(0.0)


class Scale(NamedTuple):
    """A transform, its inverse, and an aggregate of a series: the least standard deviation."""

    forward: Callable[[pl.Expr], pl.Expr]
    inverse: Callable[[pl.Expr], pl.Expr]
    min_sd: pl.Expr


def _from_log(scaled: pl.Expr) -> pl.Expr:
    value = scaled.exp() - _OFFSET
    return pl.when(value < math.sqrt(_TINY)).then(0.0).otherwise(value)


# For sizes, which vary in proportion.
LOG = Scale(lambda value: (value + _OFFSET).clip(_TINY).log(), _from_log, pl.lit(_MIN_RELATIVE_SD))
# A share of n rows has a standard error of about 1 / (2√n) on this scale, and stays within 0 to 1.
ARCSINE = Scale(
    lambda share: share.clip(0.0, 1.0).sqrt().arcsin(),
    lambda angle: angle.clip(0.0, math.pi / 2).sin() ** 2,
    0.5 / SIZE.median().sqrt(),
)
# A Poisson count has a standard deviation of about ½ on this scale.
ROOT = Scale(lambda count: count.sqrt(), lambda root: root.clip(0.0) ** 2, pl.lit(0.5))
LINEAR = Scale(
    lambda value: value, lambda value: value, _MIN_RELATIVE_SD * READING.abs().max() + _TINY
)
