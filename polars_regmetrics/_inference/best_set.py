"""The model confidence set of Hansen, Lunde and Nason (2011), with their range statistic.

Each pair of models gets the usual test. The largest of the statistics is set against its
distribution for equally good models, which is normal with the covariance of the pulls.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from .._core.direction import Direction
from .bootstrap import is_stable
from .estimates import Estimates
from .pulls import ID, jackknifed, share
from .slopes import floats
from .spread import EXTREME, UNSTABLE, Array, Spread, because, from_power_sums, significance

_SIMULATIONS = 10_000


class BestSet(NamedTuple):
    """By segment, then by model."""

    members: Array
    reason: Array  # why a member could not be tested against the best, or ""
    draws: Array  # their effective number, by segment


class _Moments:
    """Sums over each segment's draws of products of the models' pulls, and what was summed."""

    def __init__(self, segments: int, models: int) -> None:
        self.draws, self.shares = np.zeros((2, segments))
        self.largest = np.zeros((segments, models))
        # By the two powers: of the row's model, and of the column's.
        self.products = {
            p: np.zeros((segments, models, models))
            for p in ((1, 0), (1, 1), (2, 1), (3, 1), (2, 2))
        }

    def add(self, segment: int, pulls: Array, shares: Array) -> None:
        self.draws[segment] += len(shares)
        self.shares[segment] += shares @ shares
        self.largest[segment] = np.maximum(self.largest[segment], abs(pulls).max(axis=0))
        squares = pulls * pulls
        powers = (np.ones_like(pulls), pulls, squares, squares * pulls)
        for (i, j), sums in self.products.items():
            sums[segment] += powers[i].T @ powers[j]

    def of_differences(self) -> list[Array]:
        """The sums of the first four powers of each model's pull less each other's."""
        p = self.products

        def own(sums: Array) -> Array:
            return np.broadcast_to(np.diagonal(sums, axis1=1, axis2=2)[..., None], sums.shape)

        halves = (
            p[1, 0],
            own(p[1, 1]) - p[1, 1],
            own(p[2, 1]) - 3 * p[2, 1],
            own(p[2, 2]) - 4 * p[3, 1] + 3 * p[2, 2],
        )
        return [
            (half + (-1) ** power * half.swapaxes(1, 2)).ravel()
            for power, half in enumerate(halves, 1)
        ]


def best_set(estimates: Estimates) -> BestSet:
    """Of a request whose scores are those of the models `side_by_side`."""
    names, alpha = estimates.request.names, estimates.confidence.alpha
    quantities = {name: _badness(estimates, name) for name in names}
    badness = np.column_stack([floats(column) for column in estimates.table.select(**quantities)])
    segments, models = badness.shape
    best = (
        np.where(np.isnan(badness), np.inf, badness).argmin(axis=1)
        if segments
        else np.zeros(0, int)
    )
    moments, size, reason = _moments(estimates, quantities, best)
    with np.errstate(all="ignore"):
        spread = from_power_sums(
            (badness[:, :, None] - badness[:, None, :]).ravel(),
            moments.of_differences(),
            np.ones(segments * models**2),
            *(np.repeat(count, models**2) for count in (moments.draws, moments.shares)),
        )
    spread = replace(
        spread,
        size=(size[:, :, None] + size[:, None, :]).ravel(),
        largest=(moments.largest[:, :, None] + moments.largest[:, None, :]).ravel(),
        reason=np.where(
            np.repeat(reason, models**2) == "", spread.reason, np.repeat(reason, models**2)
        ),
    )
    if estimates.scores[names[0]].metric.direction == Direction.ZERO:
        spread = _whatever_the_signs(estimates, spread, models)
    if not estimates.request.merges:
        spread = estimates.needing_rows(spread)
    spread = estimates.with_events(spread, models**2)
    found = significance(spread.borrowing(np.tile(np.arange(models**2), segments)), alpha / 2)
    shape = (segments, models, models)
    z = np.nan_to_num(
        -special.ndtri(found.p_value / 2) * np.sign(spread.estimate), posinf=40, neginf=-40
    )
    members = np.zeros(badness.shape, dtype=bool)
    for i, (own, errors) in enumerate(
        zip(z.reshape(shape), spread.error.reshape(shape), strict=True)
    ):
        members[i] = _survivors(own, np.nan_to_num(errors), ~np.isnan(badness[i]), alpha)
    against_best = found.reason.reshape(shape)[np.arange(segments), :, best]
    is_rival = members & (np.arange(models) != best[:, None])
    with np.errstate(all="ignore"):
        return BestSet(members, np.where(is_rival, against_best, ""), 1 / moments.shares)


def _badness(estimates: Estimates, name: str) -> pl.Expr:
    metric = estimates.scores[name].metric
    if metric.row_loss and estimates.loss_column(name) and metric.direction.worse:
        return metric.direction.worse * metric.row_loss.slope * estimates.loss(name)
    return metric.direction.badness(pl.col(name))


def _moments(
    estimates: Estimates, quantities: dict[str, pl.Expr], best: Array
) -> tuple[_Moments, Array, Array]:
    """Pulls are taken from the best model's, which keeps the digits of small differences."""
    moments, reason = _Moments(len(best), len(quantities)), np.full(len(best), "", dtype=object)
    if not estimates.request.merges:
        for batch in estimates.resampled(quantities):
            values = np.stack(list(batch.values.values()), axis=2)
            for i, own, draws, freedom in zip(
                batch.ids, values, batch.draws, batch.freedom, strict=True
            ):
                gaps = np.nan_to_num(own - own[:, [best[i]]], posinf=0, neginf=0)
                reason[i] = "" if is_stable(own[:, best[i]]) else UNSTABLE
                moments.products[1, 1][i] = np.cov(gaps.T) * (draws / (draws - 1)) ** 2
                moments.largest[i] = gaps.std(axis=0)
                moments.draws[i], moments.shares[i] = draws, 1 / (freedom + 1)
        size = abs(np.column_stack([floats(estimates.table[name]) for name in quantities]))
        return moments, size, reason
    pulls, sizes, extremes = zip(*map(estimates.pull, quantities.values()), strict=True)
    weight, size = pulls[0].weight, np.column_stack(sizes)  # the models have the same rows
    wanted = {
        name: pull._replace(weight=weight) for name, pull in zip(quantities, pulls, strict=True)
    }
    draws = estimates.draws(wanted).filter(pl.col(share(weight)) > 0)
    for rows in draws.select(
        ID, share(weight), *(jackknifed(*item) for item in wanted.items())
    ).collect_batches():
        for (i,), own in rows.partition_by(ID, as_dict=True, include_key=False).items():
            table = own.to_numpy()
            with np.errstate(all="ignore"):
                pulled = np.nan_to_num(table[:, 1:] * size[i], posinf=0, neginf=0)
            moments.add(i, pulled - pulled[:, [best[i]]], table[:, 0])
    return moments, size, because(reason, (np.any(extremes, axis=0), EXTREME))


def _whatever_the_signs(estimates: Estimates, spread: Spread, models: int) -> Spread:
    """Near 0 the sign of a bias is in doubt, so errors that two models share may not cancel."""
    own = estimates.spreads({name: pl.col(name) for name in estimates.request.names})
    errors = np.column_stack([side.error for side in own.values()])
    return replace(spread, error=(errors[:, :, None] + errors[:, None, :]).ravel())


def _survivors(z: Array, errors: Array, alive: Array, alpha: float) -> Array:
    """Drop the model that is most surely worse than another, while that is beyond chance."""
    alive = alive.copy()
    while (left := np.flatnonzero(alive)).size > 1:
        among = np.ix_(left, left)
        worst = z[among].max(axis=1)
        # The critical value lies between that of one pair and Bonferroni's, which often decide.
        least, most = -special.ndtri([alpha / 2, alpha / (len(left) * (len(left) - 1))])
        if worst.max() < least or (
            worst.max() < most and worst.max() < _critical(errors[among], alpha)
        ):
            break
        alive[left[worst.argmax()]] = False
    return alive


def _critical(errors: Array, alpha: float) -> float:
    """The quantile of the largest standardised difference, by the differences' standard errors."""
    squares = (errors / errors.max()) ** 2
    covariance = (
        squares[:, :1] + squares[:1, :] - squares
    ) / 2  # of the differences from the first
    values, vectors = np.linalg.eigh(covariance)
    root = vectors * np.sqrt(values.clip(0)) @ vectors.T
    draws = np.random.default_rng(0).normal(size=(_SIMULATIONS, len(errors))) @ root
    scales = np.where(squares > 1e-12, np.sqrt(squares), np.inf)
    largest = np.max(
        [((draws[:, [i]] - draws) / scale).max(axis=1) for i, scale in enumerate(scales)], axis=0
    )
    return float(np.quantile(largest, 1 - alpha))
