"""The reductions that formulas are written against."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

NAN = float("nan")

# A variance whose estimated rounding error is a larger share of it than this is not reported.
MAX_ROUNDING = 1e-3


class Comoment(NamedTuple):
    """A covariance, and its rounding error where that can be large, as formulas of reductions."""

    reductions: tuple[pl.Expr, ...]
    value: Callable[..., pl.Expr]
    rounding: Callable[..., pl.Expr] | None = None


def first(*values: pl.Expr) -> pl.Expr:
    return values[0]


class Cause(NamedTuple):
    """A reason for a result that is not a number."""

    text: str
    gives_null: bool = False
    by_row: bool = True  # else its condition is on reduced values


class Rows(ABC):
    """The rows that a metric is measured on, seen through weighted reductions.

    A formula gets one as its first argument. Terms are row-level expressions of the formula's
    columns. Rows with a null or a weight of 0 are already left out, and weights are applied.
    """

    @abstractmethod
    def mean(self, term: pl.Expr) -> pl.Expr:
        """Weighted mean."""

    @abstractmethod
    def min(self, term: pl.Expr) -> pl.Expr:
        """Smallest value."""

    @abstractmethod
    def max(self, term: pl.Expr) -> pl.Expr:
        """Largest value."""

    @abstractmethod
    def count(self) -> pl.Expr:
        """Number of rows, whatever their weights."""

    @abstractmethod
    def quantile(self, term: pl.Expr, level: float) -> pl.Expr:
        """Weighted quantile by the averaged inverted CDF. A metric that uses it does not merge."""

    @abstractmethod
    def rank(self, term: pl.Expr) -> pl.Expr:
        """Per row, the share of weight below it less the share above it. Does not merge."""

    @abstractmethod
    def require(self, condition: pl.Expr, otherwise: str) -> None:
        """Declare the domain, before any reduction: a row that fails makes the result NaN.

        `otherwise` is the cause that `audit` gives for such a row.
        """

    def variance(self, term: pl.Expr) -> pl.Expr:
        """Weighted variance, divided by the total weight; exactly 0 for a constant."""
        reductions, value, rounding = self._comoment(term, term)
        low, high = self.min(term), self.max(term)  # subtracted, as Polars holds NaN equal to NaN
        if rounding is None:
            return pl.when(high - low == 0).then(0.0).otherwise(value(*reductions).clip(0.0))

        def trusted(low: pl.Expr, high: pl.Expr, *reductions: pl.Expr) -> pl.Expr:
            return _trusted_variance(value(*reductions), rounding(*reductions), low, high)

        return self._once(trusted, low, high, *reductions)

    def covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        """Weighted covariance, divided by the total weight."""
        reductions, value, _ = self._comoment(a, b)
        return reductions[0] if value is first else self._once(value, *reductions)

    def divide(self, value: pl.Expr, yardstick: pl.Expr, otherwise: str) -> pl.Expr:
        """Divide two reduced values. A yardstick of 0 gives null, unless the data is bad.

        `otherwise` is the cause that `audit` gives for that null.
        """
        self._explain(yardstick == 0, Cause(otherwise, gives_null=True, by_row=False))
        return self._once(_ratio, value, yardstick)

    @abstractmethod
    def _comoment(self, a: pl.Expr, b: pl.Expr) -> Comoment: ...

    @abstractmethod
    def _drop(self, condition: pl.Expr, cause: str) -> None:
        """Leave out further rows, before any reduction."""

    @abstractmethod
    def _any(self, condition: pl.Expr) -> pl.Expr:
        """Whether a row that counts meets the condition."""

    def _explain(self, condition: pl.Expr, cause: Cause) -> None:  # noqa: B027
        """Tell `audit` about a condition that leaves no number."""

    def _once(self, formula: Callable[..., pl.Expr], *values: pl.Expr) -> pl.Expr:
        """Apply a formula that mentions reduced values more than once."""
        return formula(*values)


def root(value: pl.Expr) -> pl.Expr:
    """Square root of a mean of squares, which a sliding sum can leave just below 0."""
    return value.clip(0.0).sqrt()


def _trusted_variance(value: pl.Expr, rounding: pl.Expr, low: pl.Expr, high: pl.Expr) -> pl.Expr:
    return (
        pl.when(high - low == 0)
        .then(0.0)
        .when(rounding <= MAX_ROUNDING * value)
        .then(value)
        .when(value.is_not_null())
        .then(NAN)
    )


def _ratio(value: pl.Expr, yardstick: pl.Expr) -> pl.Expr:
    return pl.when(yardstick != 0).then(value / yardstick).when(~value.is_finite()).then(NAN)
