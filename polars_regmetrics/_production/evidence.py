"""Whether the units show that a score is on one side of a threshold.

For a score that follows a mean loss, larger errors never weaken the evidence against a model, nor
strengthen that for it. Other scores get the usual t test. No segment's evidence depends on the
model's predictions in another.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from .._core.direction import Direction
from .._core.monotony import is_not_negative
from .._engine.pairing import BASELINE, VALUE
from .._inference.capped import LARGEST, capped_t
from .._inference.estimate import (
    FEW,
    FEW_EVENTS,
    MIN_UNITS,
    NO_VALUE,
    Array,
    Estimate,
    because,
    blank,
    from_power_sums,
)
from .._inference.estimator import Estimator
from .._inference.influence import Linear, power_sums, summed
from .._inference.scores import column
from .._inference.significance import t_test
from .._inference.slopes import floats

# Of the baseline's standard error, added to that of the difference. Without it, a model that is
# worse by a hair on each of a few units would fail.
_LEAST_ERROR = 0.1


class Shown(NamedTuple):
    p_value: Array  # one-sided; NaN where there is a reason not to test
    reason: Array


def all_of(parts: Iterable[Shown]) -> Shown:
    p_values, reasons = zip(*parts, strict=True)
    return Shown(np.max(p_values, axis=0), np.max(reasons, axis=0))


def any_of(parts: Iterable[Shown]) -> Shown:
    p_values, reasons = zip(*parts, strict=True)
    return Shown(np.min(p_values, axis=0), np.max(reasons, axis=0))


class Evidence:
    """On the score `VALUE`. A threshold is a number, or an expression of `BASELINE`.

    A `side` is 1 for above the threshold, and -1 for below.
    """

    def __init__(self, estimator: Estimator) -> None:
        self.estimator, pool = estimator, estimator.pool
        self._metric, self._loss = estimator.scores[VALUE].metric, estimator.loss_column(VALUE)
        self._has_baseline = BASELINE in estimator.scores
        # Bonferroni's allowance, under which no segment's status depends on another's p-value.
        self.alpha = estimator.confidence.alpha / pool.total(pool.rows >= MIN_UNITS).clip(1)

    def table(self, shown: Shown) -> pl.DataFrame:
        """The scores, with the `p_value`, whether that `is_shown`, and any `reason` for none."""
        columns = map(column, shown._fields, shown)
        return self.estimator.table.with_columns(*columns, is_shown=shown.p_value < self.alpha)

    def beyond(self, threshold: pl.Expr, side: int, is_gross: Array | bool = False) -> Shown:
        """That a segment is steadily on the bad side or, where it `is_gross`, far on it."""
        if self._loss is None:
            shown, gap = self._by_t_test(threshold, side)
        else:
            shown, gap = self._by_capped_t(threshold, side, _LEAST_ERROR)
        if not np.any(is_gross):
            return shown
        # The scale is the baseline's alone, so that a wild model cannot hide in its own spread.
        with np.errstate(all="ignore"):
            t = gap / (np.sqrt(2) * self._baseline.standard_error)
        p_value = np.where(is_gross & (gap > 0), special.stdtr(self._baseline.units - 1, -t), 1.0)
        return any_of([shown, Shown(p_value, shown.reason)])

    def within(self, threshold: pl.Expr, side: int) -> Shown:
        """That the whole is on the good side."""
        if self._loss is None:
            return self._by_t_test(threshold, side)[0]
        # Folds go together, so that all of them agreeing says less than it does of other units.
        least_error = 0 if self.estimator.inflation is None else _LEAST_ERROR
        p_value, reason = self._by_capped_t(threshold, side, least_error)[0]
        luck = 0.5**self._baseline.units  # the chance that every unit favours the model
        reason = because(reason, (luck >= self.alpha, FEW))
        return Shown(blank(np.maximum(p_value, luck), reason), reason)

    def _by_t_test(self, threshold: pl.Expr, side: int) -> tuple[Shown, Array]:
        """Also how far the score is on that side."""
        excess = self.estimator.estimates({"excess": side * (pl.col(VALUE) - threshold)})["excess"]
        excess = excess.unless((self.estimator.pool.whole_lacks_events, FEW_EVENTS))
        test = t_test(excess, self.estimator.confidence.tail)
        p_value = np.where(excess.value > 0, test.p_value / 2, 1.0)
        return Shown(blank(p_value, test.reason), test.reason), excess.value

    def _by_capped_t(self, threshold: pl.Expr, side: int, share: float) -> tuple[Shown, Array]:
        """Also how far the mean loss is on that side. `share` is for `_least_error`."""
        estimator, loss, units = self.estimator, str(self._loss), self._baseline.units
        sign = side * self._metric.row_loss.slope  # type: ignore[union-attr]
        limit = self._loss_at(threshold, sign)
        gap = sign * (floats(estimator.partials[loss]) - limit)
        # At the threshold, the influence values are the units' losses less what is allowed them:
        # new - k·old against a baseline.
        at = estimator.partials.with_columns(pl.Series(loss, limit))
        if size := estimator.plan.sizes.get(loss):  # so that no slope depends on the predictions
            at = at.with_columns(pl.Series(size, abs(limit)))
        linear, _ = estimator.linear(side * (pl.col(VALUE) - threshold), at)
        reason, root = self._reason(threshold), self._root_of_inflation
        with np.errstate(all="ignore"):
            per_loss = abs(linear.slopes.get(loss, np.nan))
            linear = linear._replace(slopes={c: s / per_loss for c, s in linear.slopes.items()})
            t = capped_t(
                estimator.influences({"x": linear}),
                np.where((gap > 0) & (reason == ""), units, 0),
                self._least_error(share, limit) / root,
                enough=-special.stdtrit(units - 1, self.alpha / 2) * root,
            )
        p_value = np.where(t > 0, special.stdtr(units - 1, -t / root), 1.0)
        return Shown(blank(p_value, reason), reason), gap

    def _loss_at(self, threshold: pl.Expr, sign: int) -> Array:
        """The mean loss at which the score meets the threshold, by bisection of a float's bits."""
        estimator, loss = self.estimator, str(self._loss)
        state, target = estimator.plan.states[VALUE], estimator.value(threshold)
        slope = self._metric.row_loss.slope  # type: ignore[union-attr]
        others = estimator.partials.select(list(state.reductions))

        def number(bits: Array) -> Array:
            return np.asarray(np.sign(bits) * abs(bits).view(np.float64))

        high = np.full(len(target), LARGEST).view(np.int64)
        low = 0 * high if is_not_negative(state.reductions[loss].terms[0]) else -high
        for _ in range(64):
            middle = low // 2 + high // 2
            score = others.with_columns(pl.Series(loss, number(middle))).select(state.value)
            with np.errstate(all="ignore"):
                rise = slope * (floats(score.to_series()) - target)
            is_high = rise > 0 if sign > 0 else rise >= 0
            low, high = np.where(is_high, low, middle), np.where(is_high, middle, high)
        return number(low if sign > 0 else high)

    def _least_error(self, share: float, limit: Array) -> Array:
        if self._has_baseline:
            return np.asarray(share * self._baseline.standard_error)
        if self._metric.range == (0, 1):  # twenty hits in a row are no proof of a share above 95%
            return np.asarray(np.sqrt(limit * (1 - limit) / self.estimator.pool.rows))
        # As if against a baseline at the limit, whose losses vary by as much as their mean.
        return np.asarray(share * abs(limit) / np.sqrt(self._baseline.units))

    def _reason(self, threshold: pl.Expr) -> Array:
        estimator, pool = self.estimator, self.estimator.pool
        has_no_value = np.isnan(estimator.value(pl.col(VALUE))) | ~np.isfinite(
            estimator.value(threshold)
        )
        # Until its events come, any model is too high there, and no baseline shows by how much.
        is_blind = pool.lacks_events & (self._metric.direction == Direction.ZERO)
        return because(
            np.full(len(pool.rows), ""),
            (has_no_value, NO_VALUE),
            (~(self._baseline.units >= MIN_UNITS), FEW),
            (pool.whole_lacks_events | (is_blind & (not self._has_baseline)), FEW_EVENTS),
        )

    @property
    def _root_of_inflation(self) -> Array | float:
        return 1.0 if self.estimator.inflation is None else np.sqrt(self.estimator.inflation)

    @cached_property
    def _baseline(self) -> Estimate:
        """The baseline's mean loss, or else its score. Without a baseline it counts the units."""
        estimator = self.estimator
        if self._loss is None:
            return estimator.estimates({BASELINE: pl.col(BASELINE)})[BASELINE]
        ones, weight = np.ones(estimator.table.height), estimator.plan.states[VALUE].weight
        slopes = {str(estimator.loss_column(BASELINE)): ones} if self._has_baseline else {}
        totals = Linear(
            weight, slopes, estimator.partials.with_columns(**dict.fromkeys(slopes, 0.0))
        )
        sums = summed(
            estimator.influences({"x": totals}), len(ones), power_sums("x", pl.col("x"), weight)
        )
        *powers, units, shares = sums.values()
        with np.errstate(all="ignore"):
            estimate = from_power_sums(powers[0], powers, units / (units - 1), units, shares)
            error = np.fmax(estimate.standard_error, estimator.pool.least_error(estimate))
            return replace(estimate, standard_error=error * self._root_of_inflation)
