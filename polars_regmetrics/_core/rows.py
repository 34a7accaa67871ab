"""The interface that formulas are written against: weighted reductions of rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from .compat import null_if_zero

NAN = float("nan")

# A variance whose estimated rounding error is a larger share of it than this is not reported.
MAX_ROUNDING = 1e-3


class Comoment(NamedTuple):
    """A covariance in parts: the aggregates that it needs, and functions that combine them.

    `value(*reductions)` is the covariance. `rounding(*reductions)` estimates its rounding error,
    and `rounding` is None where that error cannot be large.
    """

    reductions: tuple[pl.Expr, ...]
    value: Callable[..., pl.Expr]
    rounding: Callable[..., pl.Expr] | None = None


def first(*values: pl.Expr) -> pl.Expr:
    """Return the first argument."""
    return values[0]


class Cause(NamedTuple):
    """A reason that `audit` gives for a metric that is null (`gives_null`), NaN or infinite."""

    text: str
    gives_null: bool = False
    by_row: bool = True  # whether its condition is on single rows, and not on aggregates


class Rows(ABC):
    """The weighted aggregates, such as means and variances, from which a custom metric is built.

    A formula decorated with `metric` receives a `Rows` as its first argument. Its methods take a
    `term`: a per-row expression of the formula's columns, such as `predicted - actual`. They apply
    the weights, and leave out rows with a null or a weight of 0.

    Examples
    --------
    >>> @rm.metric(better="zero")
    ... def mean_gap(rows, actual, predicted):
    ...     return rows.mean(predicted) - rows.mean(actual)
    >>> mean_gap.score([1, 3, None], [2, 6, 9])
    2.0
    """

    @abstractmethod
    def mean(self, term: pl.Expr) -> pl.Expr:
        """Return the weighted mean of `term`.

        Examples
        --------
        >>> rm.metric(lambda rows, y, p: rows.mean(p - y)).score([0, 0], [2, 6], weights=[3, 1])
        3.0
        """

    @abstractmethod
    def min(self, term: pl.Expr) -> pl.Expr:
        """Return the smallest value of `term`.

        Examples
        --------
        >>> rm.metric(lambda rows, y, p: rows.min(p - y)).score([0, 0], [2, 6])
        2.0
        """

    @abstractmethod
    def max(self, term: pl.Expr) -> pl.Expr:
        """Return the largest value of `term`.

        Examples
        --------
        >>> rm.metric(lambda rows, y, p: rows.max(p - y)).score([0, 0], [2, 6])
        6.0
        """

    @abstractmethod
    def count(self) -> pl.Expr:
        """Return the number of rows that are scored, not their total weight.

        Examples
        --------
        >>> rm.metric(lambda rows, y, p: rows.mean(p - y) * rows.count()).score([0, 0], [2, 6])
        8.0
        """

    @abstractmethod
    def quantile(self, term: pl.Expr, level: float) -> pl.Expr:
        """Return the weighted quantile of `term` at a `level` from 0 to 1.

        The method is the averaged inverted CDF. A metric that uses it does not merge (see
        `catalog`).

        Examples
        --------
        >>> rm.metric(lambda rows, y, p: rows.quantile(p - y, 0.5)).score([0, 0, 0], [2, 3, 9])
        3.0
        """

    @abstractmethod
    def rank(self, term: pl.Expr) -> pl.Expr:
        """Return each row's weighted rank by `term`, on a scale from -1 to 1.

        It is the fraction of the total weight in rows with a lower `term`, minus the fraction in
        rows with a higher one. A metric that uses it does not merge (see `catalog`).

        Examples
        --------
        >>> rm.metric(lambda rows, y, p: rows.max(rows.rank(p))).score([0, 0], [2, 6])
        0.5
        """

    @abstractmethod
    def require(self, condition: pl.Expr, otherwise: str) -> None:
        """Declare a `condition` that every row must meet, or else the metric is NaN.

        Call it before any aggregate. `otherwise` is the text that `audit` gives as the cause when a
        row fails the condition.

        Examples
        --------
        >>> @rm.metric
        ... def ratio(rows, actual, predicted):
        ...     rows.require(predicted > 0, "a prediction is 0 or less")
        ...     return rows.mean(actual / predicted)
        >>> pl.DataFrame({"y": [1, 2], "p": [1, -2]}).select(ratio("y", "p")).item()
        nan
        """

    @abstractmethod
    def variance(self, term: pl.Expr) -> pl.Expr:
        """Return the weighted population variance of `term`.

        The divisor is the total weight. The result is exactly 0 if `term` is constant.

        Examples
        --------
        >>> rm.metric(lambda rows, y, p: rows.variance(p - y)).score([0, 0], [2, 6])
        4.0
        """

    @abstractmethod
    def covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        """Return the weighted population covariance of the terms `a` and `b`.

        The divisor is the total weight.

        Examples
        --------
        >>> rm.metric(lambda rows, y, p: rows.covariance(y, p)).score([0, 2], [2, 6])
        2.0
        """

    @abstractmethod
    def divide(self, value: pl.Expr, yardstick: pl.Expr, otherwise: str) -> pl.Expr:
        """Divide the aggregate `value` by the aggregate `yardstick`, with null for a zero divisor.

        If `value` is NaN or infinite, a zero divisor gives NaN instead, so that bad data is not
        hidden. `otherwise` is the text that `audit` gives as the cause of the null.

        Examples
        --------
        >>> share = rm.metric(lambda rows, y, p: rows.divide(rows.mean(p), rows.mean(y), "all 0"))
        >>> share.score([2, 2], [1, 1]), share.score([0, 0], [1, 1])
        (0.5, None)
        """


class Reducer(Rows):
    """`Rows` with the further methods that only built-in formulas may use."""

    @property
    @abstractmethod
    def is_trusted(self) -> bool:
        """Whether the formula is built in, with no formula of a user's inside it."""

    def variance(self, term: pl.Expr) -> pl.Expr:
        """Return the weighted variance of `term`, divided by the total weight.

        It is exactly 0 for a constant, and NaN if rounding error makes it unreliable.
        """
        reductions, value, rounding = self.comoment(term, term)
        # The variance of a constant is not exactly 0, so the extremes decide.
        low, high = self.extremes(term)
        if rounding is None:
            return value(*reductions).clip(0.0) * (low != high).cast(pl.Float64)

        def checked_variance(low: pl.Expr, high: pl.Expr, *reductions: pl.Expr) -> pl.Expr:
            return _checked_variance(value(*reductions), rounding(*reductions), low, high)

        return self.evaluate_once(checked_variance, low, high, *reductions)

    def covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        """Return the weighted covariance of `a` and `b`, divided by the total weight."""
        reductions, value, _ = self.comoment(a, b)
        return reductions[0] if value is first else self.evaluate_once(value, *reductions)

    def divide(self, value: pl.Expr, yardstick: pl.Expr, otherwise: str) -> pl.Expr:
        """Return `value / yardstick`, and record `otherwise` as the cause of a null result.

        A denominator of 0 gives null, or NaN if `value` is not finite.
        """
        self.explain(yardstick == 0, Cause(otherwise, gives_null=True, by_row=False))
        # A user's formula may pass a value for each row, which `evaluate_once` would mix up.
        if not self.is_trusted:
            return _ratio(value, yardstick)
        return self.evaluate_once(_ratio, value, yardstick)

    def tallied_quantile(self, term: pl.Expr, level: float) -> pl.Expr:
        """Return the weighted quantile of a term that has few distinct values.

        Unlike `quantile` it can be merged, from the total weight of each distinct value.
        """
        return self.quantile(term, level)

    @abstractmethod
    def extremes(self, term: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """Return the minimum and the maximum of `term`, which may ignore NaN.

        They are quicker than `min` and `max`, and suit a formula in which a NaN shows anyway.
        """

    @abstractmethod
    def comoment(self, a: pl.Expr, b: pl.Expr) -> Comoment:
        """Return the weighted covariance of `a` and `b` as a `Comoment`, not yet combined."""

    @abstractmethod
    def drop(self, condition: pl.Expr, cause: str) -> None:
        """Leave out the rows that meet `condition`. Call it before any reduction.

        `cause` is what `audit` reports if no rows remain.
        """

    @abstractmethod
    def any(self, condition: pl.Expr) -> pl.Expr:
        """Return an aggregate that is true if any row that counts meets `condition`."""

    @abstractmethod
    def any_bad(self, faults: Sequence[pl.Expr]) -> pl.Expr:
        """Return an aggregate that is true if any row that counts has a fault or a bad weight."""

    def explain(self, condition: pl.Expr, cause: Cause) -> None:
        """Record for `audit` that `condition` makes the result null, NaN or infinite.

        This default does nothing.
        """

    def evaluate_once(self, formula: Callable[..., pl.Expr], *values: pl.Expr) -> pl.Expr:
        """Return `formula(*values)`, for a formula that mentions its aggregates many times.

        A subclass may override this so that each aggregate is computed only once.
        """
        return formula(*values)


def root(value: pl.Expr) -> pl.Expr:
    """Return the square root of `value`, and 0 where it is negative.

    A sliding sum can leave a mean of squares just below 0.
    """
    return value.clip(0.0).sqrt()


def lesser(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """Return the elementwise minimum: `a` where it is below `b`, and otherwise `b`.

    So a null or NaN in `a` gives `b`. `clip` takes twice as long, and on Polars 1 a selector
    expands inside `min_horizontal`.
    """
    return pl.when(a < b).then(a).otherwise(b)


def indicator(condition: pl.Expr) -> pl.Expr:
    """Return 1.0 where `condition` holds, 0.0 where it does not, and null where it is null.

    A direct cast to Float64 takes twice as long.
    """
    return condition.cast(pl.UInt8).cast(pl.Float64)


def _ratio(value: pl.Expr, yardstick: pl.Expr) -> pl.Expr:
    """Return `value / yardstick`. Division by 0 gives null, or NaN if `value` is not finite."""
    ratio = value / null_if_zero(yardstick.cast(pl.Float64))
    return ratio.fill_null(pl.when(~value.is_finite()).then(NAN))


def _checked_variance(value: pl.Expr, rounding: pl.Expr, low: pl.Expr, high: pl.Expr) -> pl.Expr:
    """Return the variance `value`, or NaN if its `rounding` error is over `MAX_ROUNDING` of it.

    It is exactly 0 where the term's minimum `low` equals its maximum `high`. A null stays null.
    """
    return (
        pl.when((low == high) & value.is_finite())
        .then(0.0)
        .when(rounding <= MAX_ROUNDING * value)
        .then(value)
        .when(value.is_not_null())
        .then(NAN)
    )
