"""Reductions as aggregate expressions, valid in `select`, `group_by` or a window."""

import sys
from collections.abc import Callable, Sequence

import polars as pl

from .compat import can_pack
from .population import Population
from .rows import NAN, Cause, Comoment, Reducer, first, lesser

EPSILON = sys.float_info.epsilon


class DirectRows(Reducer):
    """A `Reducer` whose reductions are ordinary Polars aggregates of a population's rows.

    Running a formula on it gives the metric as an expression, and fills in `causes` for `audit`.
    """

    def __init__(self, population: Population) -> None:
        self.population = population
        self.causes: dict[Cause, pl.Expr] = {}  # each with its condition

    @property
    def is_trusted(self) -> bool:
        """Whether the formula is built in, with no formula of a user's inside it."""
        return self.population.trusted

    def count(self) -> pl.Expr:
        """Return an aggregate that gives the number of rows that count, unweighted."""
        return self.population.count()

    def mean(self, term: pl.Expr) -> pl.Expr:
        """Return an aggregate that gives the weighted mean of `term` over the scored rows.

        Those are the rows that have every input, and that no weight of 0 or rule leaves out.
        """
        population = self.population
        weights = population.weights
        weighted = population.term(term if weights is None else term * weights)
        # Sums are quicker than means, and share their count.
        if population.complete and not population.dropped:
            return weighted.sum() / population.total_weight()
        # Means, not sums, so that a group without rows gives null.
        return weighted.mean() if weights is None else weighted.mean() / population.weight().mean()

    def min(self, term: pl.Expr) -> pl.Expr:
        """Return an aggregate: the minimum of `term`, or NaN for any NaN or bad weight."""
        return self._term_with_weight_check(term).nan_min()

    def max(self, term: pl.Expr) -> pl.Expr:
        """Return an aggregate: the maximum of `term`, or NaN for any NaN or bad weight."""
        return self._term_with_weight_check(term).nan_max()

    def extremes(self, term: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """Return two aggregates, the minimum and the maximum of `term`, which ignore NaN."""
        values = self.population.term(term)
        return values.min(), values.max()  # several times as fast as those that look for NaN

    def quantile(self, term: pl.Expr, level: float) -> pl.Expr:
        """Return an aggregate that gives the weighted quantile of `term` at `level`.

        It inverts the CDF, and averages two values where `level` falls exactly between them.
        """
        population = self.population
        values = population.term(term)
        if population.weights is None and level == 0.5:
            return self._restore_nan(values.is_nan().any(), values.median())
        # The slack makes ten weights of 0.1 reach a half after exactly five, as integers would.
        if population.weights is None:
            low, high = (
                values.quantile(min(max(level + slack, 0.0), 1.0), "equiprobable")
                for slack in (-4 * EPSILON, 4 * EPSILON)
            )
        else:
            ordered = values.sort(nulls_last=True)
            cumulative_weight = population.weight().sort_by(values, nulls_last=True).cum_sum()
            share = cumulative_weight / population.total_weight()
            slack = EPSILON * self.count()
            low = ordered.filter(share >= level - slack).first().fill_null(values.max())
            high = ordered.filter(share > level + slack).first().fill_null(values.max())
        return self._restore_nan(values.is_nan().any(), (low + high) / 2)

    def rank(self, term: pl.Expr) -> pl.Expr:
        """Return, per row, the share of weight with a lower `term` minus that with a higher one.

        This is a centred rank from -1 to 1, whose weighted mean is 0.
        """
        population = self.population
        values = population.term(term)
        if population.weights is None:
            excess = 2 * values.rank("average") - 1 - self.count()
            return self._restore_nan(values.is_nan(), excess / self.count())
        weights = population.weight().sort_by(values, nulls_last=True)
        below = weights.cum_sum().shift(1, fill_value=0).gather(values.rank("min") - 1)
        above = weights.cum_sum(reverse=True).shift(-1).fill_null(0).gather(values.rank("max") - 1)
        return self._restore_nan(values.is_nan(), (below - above) / population.total_weight())

    def require(self, condition: pl.Expr, otherwise: str) -> None:
        """Make later terms NaN in rows that fail `condition`, and record the cause."""
        self.explain(~condition, Cause(otherwise))
        self.population = self.population.within(condition)

    def comoment(self, a: pl.Expr, b: pl.Expr) -> Comoment:
        """Return a `Comoment`: the aggregates and the formula of the covariance of `a` and `b`.

        For a weighted variance, it also has a formula for the rounding error.
        """
        term = self.population.term
        w = self.population.weights
        if w is None:
            plain = term(a).var(ddof=0) if a is b else self._plain_covariance(a, b)
            return Comoment((plain,), first)
        reductions = (
            self._plain_covariance(a * w, b),
            term(a * b * w).mean(),
            term(b * w).mean(),
            term(a * w).mean(),
            term(b * b * w).mean(),
            self._plain_covariance(w, b),
            term(b).var(ddof=0),
            self.population.weight().mean(),
        )
        return Comoment(reductions, _weighted_covariance, _variance_rounding if a is b else None)

    def drop(self, condition: pl.Expr, cause: str) -> None:
        """Leave the rows that meet `condition` out of later reductions, and record the `cause`."""
        self.explain(condition, Cause(cause, gives_null=True))
        self.population = self.population.without(condition)

    def any(self, condition: pl.Expr) -> pl.Expr:
        """Return an aggregate that is true if any row that counts meets `condition`."""
        return (condition & self.population.is_counted).any()

    def any_bad(self, faults: Sequence[pl.Expr]) -> pl.Expr:
        """Return an aggregate that is true if any row that counts has a fault or a bad weight."""
        return self.any(self.population.is_bad(faults))

    def explain(self, condition: pl.Expr, cause: Cause) -> None:
        """Store `condition` in `causes` under `cause`, joined by "or" to any that is there."""
        self.causes[cause] = self.causes[cause] | condition if cause in self.causes else condition

    def evaluate_once(self, formula: Callable[..., pl.Expr], *values: pl.Expr) -> pl.Expr:
        """Return `formula(*values)`, built so that Polars computes each aggregate only once."""
        if not can_pack(values):
            return formula(*values)
        # Polars computes an aggregate again at each mention. A one-element array
        # of structs binds them to names, and unlike `struct.with_fields` it keeps streaming.
        positions = [next(i for i, v in enumerate(values) if v.meta.eq(value)) for value in values]
        packed = pl.struct(values[i].alias(str(i)) for i in sorted(set(positions)))
        fields = (pl.element().struct.field(str(i)) for i in positions)
        return pl.concat_arr(packed).arr.eval(formula(*fields)).arr.first()

    def _plain_covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        return pl.cov(self.population.term(a), self.population.term(b), ddof=0)

    def _restore_nan(self, is_nan: pl.Expr, value: pl.Expr) -> pl.Expr:
        """Return `value`, but for a user's formula NaN where `is_nan`, since sorting hides a NaN.

        A built-in term is NaN only where an input is, and its metric checks the inputs itself.
        """
        return value if self.population.trusted else pl.when(is_nan).then(NAN).otherwise(value)

    def _term_with_weight_check(self, term: pl.Expr) -> pl.Expr:
        """Return the per-row `term`: null if left out, NaN for a negative or non-finite weight."""
        if (weights := self.population.weights) is not None:
            term = pl.when(weights.is_between(0, sys.float_info.max)).then(term).otherwise(NAN)
        return self.population.term(term)


# Polars has no weighted covariance, and two forms of it stream. One is centred on the plain mean
# of b, so it survives a large offset but cancels when nearly weightless rows lie far off. The
# other is a sum of products, which does the reverse. Each one's rounding error is in proportion
# to the distances that it multiplies, so the form with the shorter distance is taken.


def _distances(
    mean_wbb: pl.Expr, cov_w_b: pl.Expr, var_b: pl.Expr, mean_w: pl.Expr
) -> tuple[pl.Expr, pl.Expr]:
    """Return the typical distance of b from its unweighted mean, and its typical distance from 0.

    The first is its standard deviation plus the gap between its weighted and unweighted means. The
    second is its weighted root mean square.
    """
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
    """Return the covariance of a and b under the weights w, from unweighted aggregates.

    Of its two forms, centred or a sum of products, the one with less rounding error is taken.
    """
    from_mean, from_zero = _distances(mean_wbb, cov_w_b, var_b, mean_w)
    centre = mean_wa / mean_w
    centred = cov_wa_b - centre * cov_w_b
    products = mean_wab - centre * mean_wb
    return pl.when(from_mean < from_zero).then(centred).otherwise(products) / mean_w


def _variance_rounding(*reductions: pl.Expr) -> pl.Expr:
    """Return an estimate of the absolute rounding error of a weighted variance.

    The arguments are those of `_weighted_covariance`.
    """
    from_mean, from_zero = _distances(*reductions[-4:])
    return EPSILON * from_zero * lesser(from_mean, from_zero)
