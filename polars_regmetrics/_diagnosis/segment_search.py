"""Scores every candidate segment from sums over cells, and picks those that differ from each other.

A cell is a combination of bins, one per feature; a candidate is a combination of spans of bins.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import polars as pl

from .._core.lazy import Array, np, special
from .bins import Bins
from .conditions import Condition

Codes = Sequence[Array]
IsWorse = Callable[[Array, Array], Array]  # a candidate's mean loss than the rest's


class Finding(NamedTuple):
    conditions: list[Condition]
    p_value: float  # as if rows were independent, and not yet adjusted
    n_candidates: int  # how many candidates to adjust for


class Search:
    """Batches hold a code for each feature, then `loss`, then any `weight`."""

    def __init__(self, bins: Sequence[Bins], depth: int) -> None:
        features = range(len(bins))
        self._grids = [
            _Grid(chosen, [bins[i] for i in chosen])
            for size in range(1, depth + 1)
            for chosen in combinations(features, size)
        ]

    def add(self, batch: pl.DataFrame) -> None:
        codes, loss, w = _arrays(batch)
        terms = [None, loss, loss**2]
        if w is not None:
            terms = [None, w * loss, (w * loss) ** 2, w, w**2, w**2 * loss]
        for grid in self._grids:
            grid.sums = grid.sums + grid.tally(codes, terms)

    def findings(self, sample: pl.DataFrame, is_worse: IsWorse, min_rows: int) -> Iterator[Finding]:
        """From the strongest evidence down."""
        codes, _, w = _arrays(sample)
        weight = np.ones(sample.height) if w is None else w
        scores = [
            _score(grid.spanned(grid.sums), grid.total(), is_worse, min_rows)
            for grid in self._grids
        ]
        sampled = [grid.spanned(grid.tally(codes, [weight]))[0] for grid in self._grids]
        # Each depth has an equal share of the chance of a false finding, so that one feature is
        # preferred to a pair that adds nothing to it.
        tried: dict[int, int] = {}
        for grid, score in zip(self._grids, scores, strict=True):
            tried[len(grid.bins)] = tried.get(len(grid.bins), 0) + score.tried
        shares = [max(1, len(tried) * tried[len(grid.bins)]) for grid in self._grids]

        listed = np.zeros(sample.height)  # each row's gap in the segments found so far
        while True:
            best = [score.z.max() for score in scores]
            log_p = special.log_ndtr(-np.array(best)) + np.log(shares)
            if max(best) <= 0:
                return
            i = int(np.where(np.array(best) > 0, log_p, np.inf).argmin())
            grid = self._grids[i]
            at = np.unravel_index(scores[i].z.argmax(), scores[i].z.shape)
            mean, rest = grid.means(at)
            yield Finding(grid.conditions(at), float(special.ndtr(-best[i])), shares[i])

            scores[i].z[at] = 0
            inside = grid.holds(codes, at) & (abs(listed) < abs(mean - rest))
            listed[inside] = mean - rest
            rows = np.flatnonzero(listed)
            their_codes = [code[rows] for code in codes]
            excess = (listed * weight)[rows]
            for grid, score, seen in zip(self._grids, scores, sampled, strict=True):
                with np.errstate(all="ignore"):
                    own = grid.spanned(grid.tally(their_codes, [excess]))[0]
                    explained = own / seen - (excess.sum() - own) / (weight.sum() - seen)
                    # A near-copy owes over a third of its gap to segments already listed.
                    score.z[np.fmax(explained / score.gap, own / seen / score.gap) > 1 / 3] = 0


class _Grid:
    """The cells of one combination of features."""

    def __init__(self, features: Sequence[int], bins: Sequence[Bins]) -> None:
        self.features = features
        self.bins = bins
        self.shape = [feature.size for feature in bins]
        self.spans = [np.array(list(feature.spans())) for feature in bins]
        self.sums: Array = np.zeros(())

    def tally(self, codes: Codes, terms: Iterable[Array | None]) -> Array:
        cell = codes[self.features[0]].astype(np.intp)
        for feature, size in zip(self.features[1:], self.shape[1:], strict=True):
            cell *= size
            cell += codes[feature]
        sums = [np.bincount(cell, term, math.prod(self.shape)) for term in terms]
        return np.array(sums, dtype=float).reshape(-1, *self.shape)

    def spanned(self, sums: Array) -> Array:
        """From sums by cell to sums by candidate."""
        for spans, size in zip(self.spans, self.shape, strict=True):
            member = (spans[:, :1] <= np.arange(size)) & (np.arange(size) < spans[:, 1:])
            sums = np.tensordot(sums, member, axes=(1, 1))
        return sums

    def total(self) -> Array:
        return np.asarray(self.sums.sum(axis=tuple(range(1, self.sums.ndim))))

    def cells(self, at: Sequence[np.intp]) -> Array:
        """Which cells a candidate holds."""
        inside = np.zeros(self.shape, dtype=bool)
        inside[tuple(slice(*spans[i]) for spans, i in zip(self.spans, at, strict=True))] = True
        return inside

    def holds(self, codes: Codes, at: Sequence[np.intp]) -> Array:
        return self.cells(at)[tuple(codes[feature] for feature in self.features)]

    def means(self, at: Sequence[np.intp]) -> tuple[float, float]:
        """A candidate's mean loss, and the rest's. Subtracting would lose digits."""
        inside = self.cells(at)
        own, rest = (_moments(self.sums[:, cells].sum(axis=1)) for cells in (inside, ~inside))
        return float(own[1]), float(rest[1])

    def conditions(self, at: Sequence[np.intp]) -> list[Condition]:
        return [
            b.condition(*spans[i]) for b, spans, i in zip(self.bins, self.spans, at, strict=True)
        ]


@dataclass
class _Score:
    z: Array  # 0 for a candidate that is too small, or no worse than the rest
    gap: Array
    tried: int


def _arrays(batch: pl.DataFrame) -> tuple[Codes, Array, Array | None]:
    codes = [column.to_numpy() for column in batch.drop("loss", "weight", strict=False)]
    return (
        codes,
        batch["loss"].to_numpy(),
        batch["weight"].to_numpy() if "weight" in batch else None,
    )


def _moments(sums: Array) -> tuple[Array, Array, Array, Array]:
    """The rows, the mean loss, its squared error, and 1 / the effective number of rows."""
    n, wl, wwll, *weighted = sums
    w, ww, wwl = weighted or (n, n, wl)
    mean = wl / w
    return n, mean, (wwll - 2 * mean * wwl + mean**2 * ww) / w**2, ww / w**2


def _score(sums: Array, total: Array, is_worse: IsWorse, min_rows: int) -> _Score:
    with np.errstate(all="ignore"):
        _, overall, pooled, overall_share = _moments(total)
        n, mean, own, share = _moments(sums)
        rest_n, rest, rest_own, rest_share = _moments((total - sums.T).T)
        spread = max(pooled / overall_share, 1e-16 * overall**2)
        # A segment's own spread keeps one wild row from making a finding, and the pooled spread
        # keeps a few rows that happen to be alike from making one.
        variance = np.maximum(own, spread * share) + np.maximum(rest_own, spread * rest_share)
        gap = mean - rest
        freedom = 1 / np.maximum(share, rest_share) - 1
        z = np.sqrt(freedom * np.log1p(gap**2 / variance / freedom))  # Student's t, as a normal
        large = np.minimum(n, rest_n) >= min_rows
        worse = is_worse(mean, rest) & (abs(gap) > 1e-9 * abs(rest))
        # Rounded, so that candidates that tie come in the same order whatever the order of rows.
        z = np.where(large & worse & (z > 0), z, 0.0).astype(np.float32).astype(float)
        return _Score(z, gap, int(large.sum()))
