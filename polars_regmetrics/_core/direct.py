"""Reductions over the rows of a Polars context. The rules on nulls and weights live here."""

import operator
import sys
from collections.abc import Callable, Iterable
from functools import reduce

import polars as pl

from .reductions import NAN, Cause, Comoment, Rows, first

EPSILON = sys.float_info.epsilon


class DirectRows(Rows):
    """Each reduction is an aggregate expression, valid in `select`, `group_by` or a window."""

    def __init__(
        self, columns: Iterable[pl.Expr], weights: pl.Expr | None, *, trusted: bool = True
    ) -> None:
        self.weights = weights
        self.trusted = trusted  # to write terms that are Float64, and null only where an input is
        self.counted = reduce(operator.and_, (column.is_not_null() for column in columns))
        if weights is not None:
            self.counted &= weights != 0
        self.in_domain: pl.Expr | None = None
        self.causes: dict[Cause, pl.Expr] = {}  # each with its condition

    def term(self, term: pl.Expr) -> pl.Expr:
        """The term as it is reduced: null in a row left out, NaN in one outside the domain."""
        if not self.trusted:
            term = term.cast(pl.Float64).fill_null(NAN)
        if self.in_domain is not None:
            term = pl.when(self.in_domain).then(term).otherwise(NAN)
        return pl.when(self.counted).then(term)

    def weight(self) -> pl.Expr:
        """Each row's weight: null in a row left out, NaN where it is negative."""
        if self.weights is None:
            return pl.when(self.counted).then(1.0)
        return pl.when(self.counted).then(
            pl.when(self.weights < 0).then(NAN).otherwise(self.weights)
        )

    def total_weight(self) -> pl.Expr:
        return self.count().cast(pl.Float64) if self.weights is None else self.weight().sum()

    def count(self) -> pl.Expr:
        return self.counted.sum()

    def mean(self, term: pl.Expr) -> pl.Expr:
        if self.weights is None:
            return self.term(term).mean()
        # Means, not sums, so that no rows give null.
        return self.term(term * self.weights).mean() / self.weight().mean()

    def min(self, term: pl.Expr) -> pl.Expr:
        return self.term(self._if_weight_is_good(term)).nan_min()

    def max(self, term: pl.Expr) -> pl.Expr:
        return self.term(self._if_weight_is_good(term)).nan_max()

    def quantile(self, term: pl.Expr, level: float) -> pl.Expr:
        values = self.term(term)
        if self.weights is None and level == 0.5:
            return self._unless(values.is_nan().any(), values.median())
        # The slack makes ten weights of 0.1 reach a half after exactly five, as integers would.
        if self.weights is None:
            low, high = (
                values.quantile(min(max(level + slack, 0.0), 1.0), "equiprobable")
                for slack in (-4 * EPSILON, 4 * EPSILON)
            )
        else:
            ordered, weights = self._in_order(values)
            share = weights.cum_sum() / self.total_weight()
            slack = EPSILON * self.count()
            low = ordered.filter(share >= level - slack).first()
            high = ordered.filter(share > level + slack).first().fill_null(values.max())
        return self._unless(values.is_nan().any(), (low + high) / 2)

    def rank(self, term: pl.Expr) -> pl.Expr:
        values = self.term(term)
        if self.weights is None:
            excess = 2 * values.rank("average") - 1 - self.count()
            return self._unless(values.is_nan(), excess / self.count())
        _, weights = self._in_order(values)
        below = weights.cum_sum().shift(1, fill_value=0).gather(values.rank("min") - 1)
        above = weights.cum_sum(reverse=True).shift(-1).fill_null(0).gather(values.rank("max") - 1)
        return self._unless(values.is_nan(), (below - above) / self.total_weight())

    def require(self, condition: pl.Expr, otherwise: str) -> None:
        self._explain(~condition, Cause(otherwise))
        self.in_domain = condition if self.in_domain is None else self.in_domain & condition

    def _comoment(self, a: pl.Expr, b: pl.Expr) -> Comoment:
        if self.weights is None:
            plain = self.term(a).var(ddof=0) if a is b else self._plain_covariance(a, b)
            return Comoment((plain,), first)
        w = self.weights
        reductions = (
            self._plain_covariance(a * w, b),
            self.term(a * b * w).mean(),
            self.term(b * w).mean(),
            self.term(a * w).mean(),
            self.term(b * b * w).mean(),
            self._plain_covariance(w, b),
            self.term(b).var(ddof=0),
            self.weight().mean(),
        )
        return Comoment(reductions, _weighted_covariance, _variance_rounding if a is b else None)

    def _drop(self, condition: pl.Expr, cause: str) -> None:
        self._explain(condition, Cause(cause, gives_null=True))
        self.counted &= ~condition

    def _any(self, condition: pl.Expr) -> pl.Expr:
        return (condition & self.counted).any()

    def _explain(self, condition: pl.Expr, cause: Cause) -> None:
        self.causes[cause] = self.causes[cause] | condition if cause in self.causes else condition

    def _once(self, formula: Callable[..., pl.Expr], *values: pl.Expr) -> pl.Expr:
        # Polars computes an aggregate again at each mention. A one-element array
        # of structs binds them to names, and unlike `struct.with_fields` it keeps streaming.
        slots = [next(i for i, v in enumerate(values) if v.meta.eq(value)) for value in values]
        bound = pl.struct(values[i].alias(str(i)) for i in sorted(set(slots)))
        names = (pl.element().struct.field(str(i)) for i in slots)
        return pl.concat_arr(bound).arr.eval(formula(*names)).arr.first()

    def _plain_covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        return pl.cov(self.term(a), self.term(b), ddof=0)

    def _in_order(self, values: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        return values.sort(nulls_last=True), self.weight().sort_by(values, nulls_last=True)

    def _unless(self, is_nan: pl.Expr, value: pl.Expr) -> pl.Expr:
        """Sorting hides a NaN. Our own terms have one only where an input does, and are guarded."""
        return value if self.trusted else pl.when(is_nan).then(NAN).otherwise(value)

    def _if_weight_is_good(self, term: pl.Expr) -> pl.Expr:
        if self.weights is None:
            return term
        return pl.when(self.weights.is_between(0, sys.float_info.max)).then(term).otherwise(NAN)


# Polars has no weighted covariance, and two forms of it stream. One is centred on the plain mean
# of b, so it survives a large offset but cancels when nearly weightless rows lie far off. The
# other is a sum of products, which does the reverse. Each one's rounding error is in proportion
# to the distances that it multiplies, so the form with the shorter distance is taken.


def _distances(
    mean_wbb: pl.Expr, cov_w_b: pl.Expr, var_b: pl.Expr, mean_w: pl.Expr
) -> tuple[pl.Expr, pl.Expr]:
    """How far b lies from its plain mean, and from 0."""
    return var_b.clip(0.0).sqrt() + (cov_w_b / mean_w).abs(), (mean_wbb / mean_w).clip(0.0).sqrt()


def _weighted_covariance(
    cov_wa_b: pl.Expr,
    mean_wab: pl.Expr,
    mean_wb: pl.Expr,
    mean_wa: pl.Expr,
    mean_wbb: pl.Expr,
    cov_w_b: pl.Expr,
    var_b: pl.Expr,
    mean_w: pl.Expr,
) -> pl.Expr:
    from_mean, from_zero = _distances(mean_wbb, cov_w_b, var_b, mean_w)
    centre = mean_wa / mean_w
    centred, products = cov_wa_b - centre * cov_w_b, mean_wab - centre * mean_wb
    return pl.when(from_mean < from_zero).then(centred).otherwise(products) / mean_w


def _variance_rounding(*reductions: pl.Expr) -> pl.Expr:
    from_mean, from_zero = _distances(*reductions[-4:])
    return EPSILON * from_zero * pl.min_horizontal(from_mean, from_zero)
