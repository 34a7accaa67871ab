"""The studentised bootstrap of partial results: a resample is a sum over blocks, not over rows."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .._core.partial import State
from .resampling import MAX_BLOCKS, MIN_DRAWS, UNIT, Resampling

Array = NDArray[np.float64]

_BUDGET = 2_000_000  # numbers in the largest array
_CHUNK = 1024  # resamples at a time
_STEP = 1e-3  # of a derivative, in standard errors
# A resample that misses the one odd row has next to no spread, and dividing by that would throw
# a bound out to infinity. With this floor, one hit in n gets about the exact binomial bound.
_LEAST_ERROR = 0.2


def from_blocks(
    state: State, cells: pl.DataFrame, totals: pl.DataFrame, options: Resampling, bar: Any
) -> Iterator[pl.DataFrame]:
    """Intervals for the rows of `totals`, whose blocks are the `cells`."""
    totals = totals.select(list(state.parts))
    usable = pl.col(UNIT).is_in(_resamplable(state, totals).implode()) & (pl.col(state.weight) > 0)
    blocks = _additive(state, cells.select(UNIT, *state.parts).filter(usable), totals)
    blocks = blocks.with_columns(pl.len().over(UNIT).alias(":draws"))
    blocks = blocks.filter(pl.col(":draws") >= MIN_DRAWS)
    bar.update(totals.height - blocks[UNIT].n_unique())
    # Segments with equally many blocks share their resamples, in one matrix product.
    for (draws,), alike in blocks.partition_by(":draws", as_dict=True, include_key=False).items():
        width = alike.width - 1
        step = max(1, _BUDGET // (max(options.resamples, draws) * width**2))
        for batch in alike.iter_slices(step * draws):
            units = batch[UNIT].gather_every(draws)
            shares = batch.drop(UNIT).to_numpy(order="c").reshape(len(units), draws, width)
            bounds = _bounds(state, shares, totals[units], options)
            bar.update(len(units))
            yield pl.DataFrame({UNIT: units, **bounds})


def _resamplable(state: State, totals: pl.DataFrame) -> pl.Series:
    """The units whose value is a number that does not rest on the smallest or the largest row."""
    value = totals.select(state.value).to_series()
    nudged = totals.with_columns(pl.col(state.columns("min", "max")) * (1 + 1e-6))
    return (value.is_finite() & (value == nudged.select(state.value).to_series())).arg_true()


def _additive(state: State, cells: pl.DataFrame, totals: pl.DataFrame) -> pl.DataFrame:
    """Each block's share of the weight, and its pull on each moment. These add up over blocks."""

    def total(column: str) -> pl.Expr:
        return pl.lit(totals[column]).gather(pl.col(UNIT))

    def deviation(column: str) -> pl.Expr:
        return pl.col(column) - total(column)

    share = pl.col(state.weight) / total(state.weight)
    pulls = {}
    for column in state.columns("mean", "covariance"):
        means = [deviation(mean) for mean in state.parts[column].means]
        pulls[column] = share * (deviation(column) + (means[0] * means[1] if means else 0.0))
    blocks = cells.select(UNIT, share, **pulls)
    # There may be more clusters than blocks. Their order is that of their hashes, so random.
    folded = (pl.int_range(pl.len()).over(UNIT) % MAX_BLOCKS).alias(":fold")
    return blocks.group_by(UNIT, folded, maintain_order=True).sum().drop(":fold")


def _bounds(
    state: State, shares: Array, totals: pl.DataFrame, options: Resampling
) -> dict[str, Array]:
    draws = shares.shape[1]
    estimate, error = _estimates(state, shares, totals, np.ones((1, draws)))
    chunks = [
        _estimates(state, shares, totals, _counts(draws, options.seed, i)[: options.resamples - i])
        for i in range(0, options.resamples, _CHUNK)
    ]
    values, errors = (np.concatenate(arrays, axis=1) for arrays in zip(*chunks, strict=True))
    with np.errstate(all="ignore"):
        pivots = (values - estimate) / np.maximum(errors, _LEAST_ERROR * error)
        # A resample without a value counts against both bounds: NaN sorts last.
        k = options.resamples - max(1, int((options.resamples + 1) * options.tail))
        high, low = np.partition(pivots, k)[:, k], -np.partition(-pivots, k)[:, k]
        effective = 1 / (shares[..., 0] ** 2).sum(axis=1)  # fewer if their weights are uneven
        return {
            "lower": estimate[:, 0] - high * error[:, 0],
            "upper": estimate[:, 0] - low * error[:, 0],
            "error": standard_error(values, effective),
            "draws": effective,
        }


def standard_error(values: Array, draws: Array) -> Array:
    """The spread of each unit's resampled values; exactly 0 if they are all the same."""
    known = np.ma.masked_invalid(values)
    variance = (known - known.min(axis=1)[:, None]).var(axis=1).filled(np.nan)
    return np.asarray(np.sqrt(variance * draws / (draws - 1)))


@lru_cache(maxsize=4)
def _counts(draws: int, seed: int, first: int) -> Array:
    """How often each block is drawn, in each of a chunk of resamples."""
    picks = np.random.default_rng([seed, draws, first]).integers(draws, size=(_CHUNK, draws))
    picks += draws * np.arange(_CHUNK)[:, None]
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float)


def _estimates(
    state: State, shares: Array, totals: pl.DataFrame, counts: Array
) -> tuple[Array, Array]:
    """The metric in each unit and resample, and its standard error there by the delta method."""
    units, draws, width = shares.shape
    by_column = shares.transpose(2, 0, 1)

    def resampled(terms: Array) -> Array:
        return (terms.reshape(-1, draws) @ counts.T).reshape(*terms.shape[:-1], len(counts))

    weight, *sums = resampled(by_column)
    shifts = np.array(sums).reshape(width - 1, units, len(counts)) / weight
    steps = _STEP * np.linalg.norm(by_column[1:], axis=2, keepdims=True)
    steps[steps == 0] = 1.0  # such a moment never moves, so its slope is of no account
    nudges = np.eye(width)[1:, :, None, None] * steps[:, None]
    values = _metric(state, totals, shifts[:, None] + nudges)
    with np.errstate(all="ignore"):
        slopes = np.where(np.any(by_column[1:], axis=2)[..., None], values[1:] - values[0], 0.0)
        slopes /= steps
        loadings = [-(slopes * shifts).sum(axis=0), *slopes]
        variance = sum(
            (1 + (i != j)) * loadings[i] * loadings[j] * resampled(by_column[i] * by_column[j])
            for i in range(width)
            for j in range(i + 1)
        )
        return values[0], np.sqrt(np.maximum(variance, 0.0)) / weight


def _metric(state: State, totals: pl.DataFrame, shifts: Array) -> Array:
    """The formula, with each moment shifted from its total: [moment, nudge, unit, resample]."""
    moments = dict(zip(state.columns("mean", "covariance"), shifts, strict=True))
    shape = shifts.shape[1:]
    columns = {}
    for name in set(state.value.meta.root_names()):
        column = totals[name].to_numpy()[:, None]
        if name in moments:
            column = column + moments[name]
        if means := state.parts[name].means:
            column -= moments[means[0]] * moments[means[1]]
        columns[name] = np.broadcast_to(column, shape).ravel()
    values = pl.DataFrame(columns).select(state.value.cast(pl.Float64)).to_series()
    return values.to_numpy().reshape(shape)
