"""Score every candidate segment from sums over cells, and pick the worst that are distinct.

Here a cell is a combination of bins, one per feature. A candidate is a combination of spans, one
per feature, where a span is a range of adjacent bins.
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
# Takes the candidates' mean losses and those of the remaining rows, and says which are worse.
IsWorse = Callable[[Array, Array], Array]


class Finding(NamedTuple):
    """A segment that the search found worse than the other rows, with its one-sided p-value."""

    conditions: list[Condition]
    p_value: float  # as if rows were independent, and not yet adjusted
    n_candidates: int  # how many candidates to adjust for


class Search:
    """A search for segments with a high mean loss, over combinations of up to `depth` features.

    Rows are added in batches, which hold a bin number for each feature, then `loss`, then any
    `weight`. A segment's mean loss is its total loss over its total weight.
    """

    def __init__(self, bins: Sequence[Bins], depth: int) -> None:
        features = range(len(bins))
        self._grids = [
            _Grid(chosen, [bins[i] for i in chosen])
            for size in range(1, depth + 1)
            for chosen in combinations(features, size)
        ]

    def add(self, batch: pl.DataFrame) -> None:
        """Add a batch's counts and sums of losses to the running totals of each cell, in place."""
        codes, loss, w = _batch_arrays(batch)
        terms = [None, loss, loss**2]
        if w is not None:
            terms += [w, w**2, w * loss]
        for grid in self._grids:
            grid.sums = grid.sums + grid.sum_by_cell(codes, terms)

    def findings(self, sample: pl.DataFrame, is_worse: IsWorse, min_rows: int) -> Iterator[Finding]:
        """Yield the segments that are worse than the remaining rows, strongest evidence first.

        A segment and the rest must each have `min_rows` rows. Near-copies of segments already
        yielded are skipped; the overlap is measured on `sample`, some rows in the form of a batch.
        """
        codes, _, w = _batch_arrays(sample)
        weight = np.ones(sample.height) if w is None else w
        scores = [
            _score_candidates(grid.sum_by_candidate(grid.sums), grid.total(), is_worse, min_rows)
            for grid in self._grids
        ]
        sample_weights = [
            grid.sum_by_candidate(grid.sum_by_cell(codes, [weight]))[0] for grid in self._grids
        ]
        # Each depth has an equal share of the chance of a false finding, so that one feature is
        # preferred to a pair that adds nothing to it.
        tried_by_depth: dict[int, int] = {}
        for grid, score in zip(self._grids, scores, strict=True):
            tried_by_depth[len(grid.bins)] = tried_by_depth.get(len(grid.bins), 0) + score.n_tried
        multipliers = [
            max(1, len(tried_by_depth) * tried_by_depth[len(grid.bins)]) for grid in self._grids
        ]

        listed_gap = np.zeros(sample.height)  # each row's gap in the segments found so far
        while True:
            best_z = [score.z.max() for score in scores]
            log_p = special.log_ndtr(-np.array(best_z)) + np.log(multipliers)
            if max(best_z) <= 0:
                return
            i = int(np.where(np.array(best_z) > 0, log_p, np.inf).argmin())
            grid = self._grids[i]
            candidate = np.unravel_index(scores[i].z.argmax(), scores[i].z.shape)
            mean, rest_mean = grid.means(candidate)
            yield Finding(
                grid.conditions(candidate), float(special.ndtr(-best_z[i])), multipliers[i]
            )

            scores[i].z[candidate] = 0
            inside = grid.row_mask(codes, candidate) & (abs(listed_gap) < abs(mean - rest_mean))
            listed_gap[inside] = mean - rest_mean
            rows = np.flatnonzero(listed_gap)
            listed_codes = [code[rows] for code in codes]
            excess = (listed_gap * weight)[rows]
            for grid, score, weight_inside in zip(self._grids, scores, sample_weights, strict=True):
                with np.errstate(all="ignore"):
                    excess_by_cell = grid.sum_by_cell(listed_codes, [excess])
                    excess_inside = grid.sum_by_candidate(excess_by_cell)[0]
                    mean_inside = excess_inside / weight_inside
                    mean_outside = (excess.sum() - excess_inside) / (weight.sum() - weight_inside)
                    explained = mean_inside - mean_outside
                    # A near-copy owes over a third of its gap to segments already listed.
                    is_near_copy = np.fmax(explained / score.gap, mean_inside / score.gap) > 1 / 3
                    score.z[is_near_copy] = 0


class _Grid:
    """The running sums for one combination of features, with a cell per combination of bins."""

    def __init__(self, features: Sequence[int], bins: Sequence[Bins]) -> None:
        self.features = features
        self.bins = bins
        self.shape = [feature.size for feature in bins]
        self.spans = [np.array(list(feature.spans())) for feature in bins]
        self.sums: Array = np.zeros(())

    def sum_by_cell(self, codes: Codes, terms: Iterable[Array | None]) -> Array:
        """Return each term's sum in each cell, as an array with axes (term, each feature's bins).

        `codes` has each feature's bin number for each row. A term of None counts the rows.
        """
        cell = codes[self.features[0]].astype(np.intp)
        for feature, size in zip(self.features[1:], self.shape[1:], strict=True):
            cell *= size
            cell += codes[feature]
        sums = [np.bincount(cell, term, math.prod(self.shape)) for term in terms]
        return np.array(sums, dtype=float).reshape(-1, *self.shape)

    def sum_by_candidate(self, sums: Array) -> Array:
        """Add up sums by cell into an array of sums by candidate segment.

        The first axis stays the term. Each other axis changes from a feature's bins to its spans.
        """
        for spans, size in zip(self.spans, self.shape, strict=True):
            member = (spans[:, :1] <= np.arange(size)) & (np.arange(size) < spans[:, 1:])
            sums = np.tensordot(sums, member, axes=(1, 1))
        return sums

    def total(self) -> Array:
        """Return an array of each running sum, totalled over all cells."""
        return np.asarray(self.sums.sum(axis=tuple(range(1, self.sums.ndim))))

    def cell_mask(self, candidate: Sequence[np.intp]) -> Array:
        """Return a Boolean array in the grid's shape that marks the cells in a candidate segment.

        `candidate` has the index of one span of bins for each feature.
        """
        inside = np.zeros(self.shape, dtype=bool)
        slices = tuple(slice(*spans[i]) for spans, i in zip(self.spans, candidate, strict=True))
        inside[slices] = True
        return inside

    def row_mask(self, codes: Codes, candidate: Sequence[np.intp]) -> Array:
        """Return a Boolean for each row of `codes`: whether it lies in the candidate segment."""
        return self.cell_mask(candidate)[tuple(codes[feature] for feature in self.features)]

    def means(self, candidate: Sequence[np.intp]) -> tuple[float, float]:
        """Return the weighted mean loss inside a candidate segment, and that of all other rows.

        The second is summed directly, because subtracting from the total would lose digits.
        """
        inside = self.cell_mask(candidate)
        _, mean, _, _ = _moments(self.sums[:, inside].sum(axis=1))
        _, rest_mean, _, _ = _moments(self.sums[:, ~inside].sum(axis=1))
        return float(mean), float(rest_mean)

    def conditions(self, candidate: Sequence[np.intp]) -> list[Condition]:
        """Return the conditions that define a candidate segment, one for each feature."""
        return [
            b.condition(*spans[i])
            for b, spans, i in zip(self.bins, self.spans, candidate, strict=True)
        ]


@dataclass
class _CandidateScores:
    """The test statistics of one grid's candidate segments, with an element for each."""

    z: Array  # 0 for a candidate that is too small, or no worse than the rest
    gap: Array  # the mean loss less that of the remaining rows
    n_tried: int  # how many candidates were large enough to test


def _batch_arrays(batch: pl.DataFrame) -> tuple[Codes, Array, Array | None]:
    """Return a batch as NumPy arrays: (each feature's bin numbers, losses, weights or None)."""
    codes = [column.to_numpy() for column in batch.drop("loss", "weight", strict=False)]
    return (
        codes,
        batch["loss"].to_numpy(),
        batch["weight"].to_numpy() if "weight" in batch else None,
    )


def _moments(sums: Array) -> tuple[Array, Array, Array, Array]:
    """Return (row count, mean loss, variance of that mean, 1 / effective row count) from sums.

    The first axis of `sums` holds the three or, with weights, six sums that `Search.add` keeps.
    """
    n, wl, wwll, *weighted = sums
    w, ww, wwl = weighted or (n, n, wl)
    mean = wl / w
    return n, mean, (wwll - 2 * mean * wwl + mean**2 * ww) / w**2, ww / w**2


def _score_candidates(
    sums: Array, total: Array, is_worse: IsWorse, min_rows: int
) -> _CandidateScores:
    """Compare each candidate segment's mean loss with that of the remaining rows.

    Returns each candidate's z statistic and `gap` in mean loss, and how many candidates had
    `min_rows` rows both inside and outside. The z is 0 for one that is too small or is no worse.
    """
    with np.errstate(all="ignore"):
        _, overall_mean, overall_variance, overall_inverse_n = _moments(total)
        n, mean, mean_variance, inverse_n = _moments(sums)
        rest_n, rest_mean, rest_variance, rest_inverse_n = _moments((total - sums.T).T)
        row_variance = max(overall_variance / overall_inverse_n, 1e-16 * overall_mean**2)
        # A segment's own spread keeps one outlier from making a finding, and the pooled spread
        # keeps a few rows that happen to be alike from making one.
        variance = np.maximum(mean_variance, row_variance * inverse_n) + np.maximum(
            rest_variance, row_variance * rest_inverse_n
        )
        gap = mean - rest_mean
        degrees = 1 / np.maximum(inverse_n, rest_inverse_n) - 1
        z = np.sqrt(degrees * np.log1p(gap**2 / variance / degrees))  # Student's t, as a normal
        is_large = np.minimum(n, rest_n) >= min_rows
        looks_worse = is_worse(mean, rest_mean) & (abs(gap) > 1e-9 * abs(rest_mean))
        # Rounded, so that candidates that tie come in the same order whatever the order of rows.
        z = np.where(is_large & looks_worse & (z > 0), z, 0.0).astype(np.float32).astype(float)
        return _CandidateScores(z, gap, int(is_large.sum()))
