"""A cautious variant of the model confidence set of Hansen, Lunde and Nason (2011).

That set holds the models that are not significantly worse than another. Each pair of models gets a
paired t test. The largest statistic is compared with the studentized range, as in the method of
Tukey and Kramer, and not with a bootstrap.

Here a segment holds all the models. *Badness* is a score on a scale where lower is better.
"""

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from .._core.direction import Direction
from .._core.engines import collect
from .._core.lazy import Array, np, special, stats
from .bootstrap import is_stable
from .estimate import (
    RESTS_ON_EXTREME,
    UNSTABLE_BOOTSTRAP,
    Estimate,
    first_reason,
    jackknife_estimate,
)
from .estimator import Estimator
from .gradient import to_floats
from .influence import ID, jackknifed, share_column
from .pooling import Pool
from .significance import p_value

_INFLUENCES_PER_SLICE = 1_000_000


class BestSet(NamedTuple):
    """The model confidence set of each segment, as two arrays with the axes (segment, model)."""

    members: Array  # True for the models in the set
    reason: Array  # why a member could not be tested against the best, or ""


class _Moments:
    """Running sums, over each segment's units, of products of two models' influences.

    `products[i, j][segment, a, b]` is the sum of (a's influence)^i × (b's influence)^j. `units`
    counts each segment's units, and `shares` sums their squared shares of the weight.
    """

    def __init__(self, segments: int, models: int) -> None:
        self.units, self.shares = np.zeros((2, segments))
        self.products = {
            p: np.zeros((segments, models, models))
            for p in ((1, 0), (1, 1), (2, 1), (3, 1), (2, 2))
        }

    def add(self, ids: Array, influences: Array, shares: Array) -> None:
        """Add some units to the running sums, in place.

        `ids` gives each unit's segment, and must be sorted. `influences` has the axes (unit,
        model). Segments of similar size are padded to one size, so that they are multiplied
        together.
        """
        self.units += np.bincount(ids, minlength=len(self.units))
        self.shares += np.bincount(ids, shares * shares, len(self.units))
        segments, starts, counts = np.unique(ids, return_index=True, return_counts=True)
        padded = np.vstack([influences, np.zeros(influences.shape[1])])
        size_classes = np.ceil(np.log2(counts))
        for in_class in (size_classes == size for size in np.unique(size_classes)):
            offsets = np.arange(counts[in_class].max())
            x = padded[
                np.where(offsets < counts[in_class, None], starts[in_class, None] + offsets, -1)
            ]
            powers = (np.ones_like(x[..., :1]), x, x * x, x * x * x)
            for (i, j), sums in self.products.items():
                sums[segments[in_class]] += powers[i].swapaxes(1, 2) @ powers[j]

    def power_sums_of_differences(self, a: Array, b: Array) -> list[Array]:
        """Return four arrays: the sums of the first to fourth powers of a difference in influence.

        The difference is model `a[k]`'s less model `b[k]`'s, for each pair k. Each array is flat,
        ordered by segment and then by pair.
        """
        p = self.products

        def half_of_expansion(a: Array, b: Array) -> tuple[Array, ...]:
            """Return, for the powers 1 to 4, the half of the binomial expansion that `a` leads."""
            return (
                p[1, 0][:, a, a],
                p[1, 1][:, a, a] - p[1, 1][:, a, b],
                p[2, 1][:, a, a] - 3 * p[2, 1][:, a, b],
                p[2, 2][:, a, a] - 4 * p[3, 1][:, a, b] + 3 * p[2, 2][:, a, b],
            )

        terms = zip(half_of_expansion(a, b), half_of_expansion(b, a), strict=True)
        return [(of_a + (-1) ** i * of_b).ravel() for i, (of_a, of_b) in enumerate(terms, 1)]


def best_set(estimator: Estimator, is_present: Array) -> tuple[BestSet, Array]:
    """Return each segment's model confidence set, and each segment's effective number of units.

    The estimator is that of a request from `score_on_common_rows`, with a score for each model.
    `is_present` has the axes (segment, model), and says where each model takes part.
    """
    names = list(estimator.scores)
    quantities = {name: badness_of(estimator, name) for name in names}
    badness = np.column_stack(
        [to_floats(column) for column in estimator.table.select(**quantities)]
    )
    badness = np.where(is_present, badness, np.nan)
    a, b = np.triu_indices(len(names), 1)
    moments, size, reason = _influence_moments(estimator, quantities, _best_model_index(badness))

    def repeat_per_pair(per_segment: Array) -> Array:
        """Return the array with each segment's element repeated once for each pair of models."""
        return per_segment.repeat(len(a))

    with np.errstate(all="ignore"):
        gaps = (badness[:, a] - badness[:, b]).ravel()
        sums = moments.power_sums_of_differences(a, b)
        estimate = jackknife_estimate(
            gaps,
            sums,
            size=np.ones(len(gaps)),
            units=repeat_per_pair(moments.units),
            squared_shares=repeat_per_pair(moments.shares),
        )
        effective_units = 1 / moments.shares
    estimate = replace(
        estimate,
        size=(size[:, a] + size[:, b]).ravel(),
        reason=np.where(repeat_per_pair(reason == ""), estimate.reason, repeat_per_pair(reason)),
    )
    if estimator.scores[names[0]].metric.direction == Direction.ZERO:
        # Near 0 the sign of a bias is in doubt, so errors that two models share may not cancel.
        per_model = estimator.estimates({name: pl.col(name) for name in names})
        errors = np.column_stack([model.standard_error for model in per_model.values()])
        estimate = replace(estimate, standard_error=(errors[:, a] + errors[:, b]).ravel())
    if not estimator.is_smooth:
        estimate = estimator.require_min_rows(estimate)
    if estimator.variance_inflation is not None:
        estimate = estimate.as_normal(repeat_per_pair(estimator.variance_inflation))
        effective_units /= estimator.variance_inflation
    pair_index = np.tile(np.arange(len(a)), len(badness))
    family = repeat_per_pair(estimator.pool.family) * len(a) + pair_index
    pool = Pool(
        family, repeat_per_pair(estimator.pool.rows), repeat_per_pair(estimator.pool.events)
    )
    best_models = best_set_from_pairs(
        badness, pool.prepare_for_test(estimate), estimator.confidence.alpha
    )
    return best_models, effective_units


def best_set_from_pairs(badness: Array, pairs: Estimate, alpha: float) -> BestSet:
    """Return each segment's model confidence set at the level `alpha`, from pairwise estimates.

    `badness` has the axes (segment, model): lower is better, and NaN leaves a model out. `pairs`
    estimates the differences in badness, by segment and then by pair in `triu_indices` order.
    """
    segments, models = badness.shape
    best = _best_model_index(badness)
    a, b = np.triu_indices(models, 1)
    p, reason = (part.reshape(segments, len(a)) for part in p_value(pairs))
    z = np.zeros((segments, models, models))
    reasons = np.full((*badness.shape, models), "", object)
    signs = np.sign(pairs.value).reshape(p.shape)
    z[:, a, b] = np.nan_to_num(-special.ndtri(p / 2) * signs, posinf=40, neginf=-40)
    reasons[:, a, b] = reasons[:, b, a] = reason
    members = _survivors(z - z.swapaxes(1, 2), ~np.isnan(badness), alpha)
    return BestSet(members, np.where(members, reasons[np.arange(segments), :, best], ""))


def _best_model_index(badness: Array) -> Array:
    """Return, for each segment (row), the index of the model (column) with the least badness.

    NaN counts as the worst.
    """
    return np.asarray(np.where(np.isnan(badness), np.inf, badness).argmin(axis=1))


def badness_of(estimator: Estimator, name: str) -> pl.Expr:
    """Return an expression on `estimator.table` for the score `name`, such that lower is better.

    It is the mean loss, suitably signed, if the score follows one and is not best at 0. Otherwise
    it is the score, its negative or its absolute value.
    """
    metric = estimator.scores[name].metric
    if metric.row_loss and estimator.loss_column(name) and metric.direction.worse_sign:
        return metric.direction.worse_sign * metric.row_loss.slope * estimator.loss(name)
    return metric.direction.badness(pl.col(name))


def _influence_moments(
    estimator: Estimator, quantities: dict[str, pl.Expr], best: Array
) -> tuple[_Moments, Array, Array]:
    """Return the `_Moments` of the models' jackknife influences, the scores' sizes, and reasons.

    The sizes, by (segment, model), are the magnitudes against which rounding is judged. The reasons
    say why each segment cannot be tested, or are "". The influence of each segment's `best` model
    is subtracted first, which keeps the digits of small differences. For scores that are not
    smooth, the bootstrap covariance takes the place of the second moments.
    """
    moments = _Moments(len(best), len(quantities))
    reason = np.full(len(best), "", dtype=object)
    if not estimator.is_smooth:
        for batch in estimator.resampled(quantities):
            values = np.stack(list(batch.values.values()), axis=2)
            for i, resamples, units, effective in zip(
                batch.ids, values, batch.units, batch.effective_units, strict=True
            ):
                gaps = np.nan_to_num(resamples - resamples[:, [best[i]]], posinf=0, neginf=0)
                reason[i] = "" if is_stable(resamples[:, best[i]]) else UNSTABLE_BOOTSTRAP
                with np.errstate(all="ignore"):
                    moments.products[1, 1][i] = np.cov(gaps.T) * (units / (units - 1)) ** 2
                moments.units[i] = units
                moments.shares[i] = 1 / effective
        size = abs(np.column_stack([to_floats(estimator.table[name]) for name in quantities]))
        return moments, size, reason
    linearizations, sizes = zip(
        *(estimator.linearize(q, estimator.partials) for q in quantities.values()), strict=True
    )
    extremes = [*map(estimator.rests_on_extreme, quantities.values())]
    weight = linearizations[0].weight  # the models have the same rows
    size = np.column_stack(sizes)
    by_model = {
        name: linear._replace(weight=weight)
        for name, linear in zip(quantities, linearizations, strict=True)
    }
    columns = [pl.col(ID, share_column(weight)), *(jackknifed(name, weight) for name in by_model)]

    def add_to_moments(part: pl.LazyFrame) -> None:
        """Add a batch of units to `moments`, with influences relative to the best model's."""
        units = collect(part.filter(pl.col(share_column(weight)) > 0).select(columns)).sort(ID)
        for rows in units.iter_slices(_INFLUENCES_PER_SLICE // len(by_model)):
            ids = rows[ID].to_numpy()
            table = rows.drop(ID).to_numpy()
            shares, influences = table[:, 0], table[:, 1:]
            with np.errstate(all="ignore"):
                scaled = np.nan_to_num(influences * size[ids], posinf=0, neginf=0)
                moments.add(ids, scaled - scaled[np.arange(len(ids)), best[ids], None], shares)

    pending_accumulation = estimator.subscribe_to_influences(by_model, add_to_moments)
    pending_accumulation()
    return moments, size, first_reason(reason, (np.any(extremes, axis=0), RESTS_ON_EXTREME))


def _survivors(z: Array, is_member: Array, alpha: float) -> Array:
    """Return a Boolean array by (segment, model) of the models left after sequential elimination.

    `z[segment, a, b]` is the z statistic that model a is worse than b. Starting from `is_member`,
    the model with the largest z is dropped for as long as that z is significant by Tukey's range
    test at the level `alpha`.
    """
    is_member = is_member.copy()
    undecided = np.flatnonzero(is_member.sum(axis=1) > 1)
    while undecided.size:
        remaining = is_member[undecided]
        both_remain = remaining[:, :, None] & remaining[:, None, :]
        largest_z = np.where(both_remain, z[undecided], 0).max(axis=2)
        counts, count_index = np.unique(remaining.sum(axis=1), return_inverse=True)
        critical = np.array([range_quantile(1 - alpha, int(n)) for n in counts]) / math.sqrt(2)
        drops_one = largest_z.max(axis=1) >= critical[count_index]
        is_member[undecided[drops_one], largest_z[drops_one].argmax(axis=1)] = False
        undecided = undecided[drops_one & (counts[count_index] > 2)]
    return is_member


@functools.cache
def range_quantile(level: float, models: int) -> float:
    """Return the `level` quantile of the range of `models` independent standard normals.

    That is the studentized range with infinite degrees of freedom. It is 0 for fewer than 2 models.
    """

    return float(stats.studentized_range.ppf(float(level), models, math.inf)) if models > 1 else 0.0
