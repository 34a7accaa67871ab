"""The bootstrap of rows or clusters, for medians and ranks, where the delta method fails."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from .._core.engines import collect
from .._core.lazy import Array, np, special
from .._core.score import Score
from .._queries.progress import progress
from .._requests.request import Request
from .confidence import Confidence
from .estimate import MIN_UNITS
from .gradient import to_floats
from .influence import ID

_VALUES_PER_BATCH = 1_000_000  # rows drawn, or values kept, at a time
# From this many rows, a resample is quicker as a query of its own, which sorts each column once.
_LARGE_SEGMENT_ROWS = 4000


class Resampled(NamedTuple):
    """The bootstrap replicates of some quantities, in a batch of segments.

    `values` maps each quantity to an array with the axes (segment, resample). The other arrays give
    each segment's `ID`, number of units, and Kish's effective number of units.
    """

    ids: Array
    units: Array
    effective_units: Array
    values: dict[str, Array]


def resampled(
    request: Request,
    rows: pl.LazyFrame,
    scores: Sequence[Score],
    quantities: Mapping[str, pl.Expr],
    confidence: Confidence,
) -> Iterator[Resampled]:
    """Yield the quantities' bootstrap replicates, for one batch of segments at a time.

    Rows, or whole clusters, are drawn with replacement within each segment. Segments with fewer
    than `MIN_UNITS` units are left out. `rows` must have the `ID` of their segment, and the scores
    must all count the same rows.
    """
    population = scores[0].population()
    clusters = request.roles.cluster
    inputs = sorted(
        {*(slot for score in scores for slot in score.inputs), *filter(None, [request.weights])}
    )
    # Sorted by value, so that the order in which the rows came makes no difference.
    rows = rows.filter(population.is_counted).sort(ID, *clusters, *inputs)
    unit = pl.struct(ID, *clusters).rle_id() if clusters else pl.int_range(pl.len())
    rows = rows.select(ID, *inputs, unit=unit, weight=population.weight())
    drawable = collect(rows.filter(pl.col("unit").n_unique().over(ID) >= MIN_UNITS))
    is_large = pl.len().over(ID) >= _LARGE_SEGMENT_ROWS
    segments_per_batch = max(1, _VALUES_PER_BATCH // confidence.resamples_to_draw)
    shared_batch = pl.col(ID).rle_id().cast(pl.Int64) // segments_per_batch
    batch = pl.when(is_large).then(-1 - pl.col(ID).cast(pl.Int64)).otherwise(shared_batch)
    generator = np.random.default_rng(confidence.seed)
    with progress(drawable.height * confidence.resamples_to_draw, "resampled rows") as bar:
        for part in drawable.with_columns(batch=batch).partition_by("batch"):
            yield _resample_batch(
                part, scores, quantities, confidence.resamples_to_draw, generator, bar
            )


def _resample_batch(
    rows: pl.DataFrame,
    scores: Sequence[Score],
    quantities: Mapping[str, pl.Expr],
    resamples: int,
    generator: np.random.Generator,
    bar: Any,
) -> Resampled:
    """Return `resamples` bootstrap replicates of each quantity, for each segment in `rows`.

    `rows` must be sorted by segment and by unit, which is a cluster or a single row. The progress
    `bar` is advanced.
    """
    _, first_row, sizes = np.unique(rows["unit"], return_index=True, return_counts=True)
    ids, first_unit, segment, units = np.unique(
        rows[ID].to_numpy()[first_row], return_index=True, return_inverse=True, return_counts=True
    )
    inputs = rows.drop(ID, "unit", "weight", "batch")
    expressions = [s.expression() for s in scores]
    is_large = rows["batch"][0] < 0
    step = 1 if is_large else max(1, _VALUES_PER_BATCH // rows.height)
    chunks = []
    for done in range(0, resamples, step):
        count = min(step, resamples - done)
        offsets = generator.random((count, len(sizes))) * units[segment]
        picks = (first_unit[segment] + offsets.astype(int)).ravel()
        groups = (np.arange(count)[:, None] * len(ids) + segment).ravel()
        if len(sizes) < rows.height:
            groups = groups.repeat(sizes[picks])
            picks = _concatenated_ranges(first_row[picks], sizes[picks])
        if is_large:
            chunks.append(inputs[np.sort(picks)].select(expressions))
        else:
            drawn = inputs[picks].with_columns(pl.Series(":group", groups).set_sorted())
            chunks.append(drawn.group_by(":group", maintain_order=True).agg(expressions))
        bar.update(count * rows.height)
    values = pl.concat(chunks).select(**quantities)
    weight = np.add.reduceat(rows["weight"].to_numpy(), first_row)
    effective = np.bincount(segment, weight) ** 2 / np.bincount(segment, weight**2)
    return Resampled(
        ids, units, effective, {c.name: to_floats(c).reshape(resamples, -1).T for c in values}
    )


def _concatenated_ranges(starts: Array, sizes: Array) -> Array:
    """Return `range(start, start + size)` for each start and size, joined into one flat array."""
    shifted = (starts - (sizes.cumsum() - sizes)).repeat(sizes)
    return np.asarray(shifted + np.arange(len(shifted)))


def is_stable(values: Array) -> Array:
    """Return whether at least 98% of the replicates, which lie along the last axis, are finite."""
    return np.asarray(np.isfinite(values).mean(axis=-1) >= 0.98)


def standard_error(values: Array, effective: Array) -> Array:
    """Return each segment's bootstrap standard error; NaN if over 2% of replicates are not finite.

    `values` has the axes (segment, resample). The variance is multiplied by n / (n - 1), where n is
    the `effective` number of units.
    """
    finite = np.ma.masked_invalid(values)
    with np.errstate(all="ignore"):
        variance = (finite - finite.min(axis=1)[:, None]).var(axis=1).filled(np.nan)
        error = np.sqrt(variance * effective / (effective - 1))
    return np.where(is_stable(values), error, np.nan)


def percentiles(values: Array, effective: Array, tail: float) -> tuple[Array, Array]:
    """Return the lower and upper bounds of each segment's expanded percentile interval.

    `values` has the axes (segment, resample). Plain percentiles are too narrow in small samples, so
    they are widened according to the `effective` number of units (Hesterberg 2015).
    """
    resamples = values.shape[1]
    with np.errstate(all="ignore"):
        tails = special.ndtr(
            np.sqrt(effective / (effective - 1)) * special.stdtrit(effective - 1, tail)
        )
    k = resamples - np.maximum(1, ((resamples + 1) * np.nan_to_num(tails)).astype(int))
    # A resample without a value counts against both bounds: NaN sorts last.
    lower, upper = (sign * np.sort(sign * values)[np.arange(len(k)), k] for sign in (-1, 1))
    return lower, upper


def error_with_ties(values: Array, estimate: Array) -> Array:
    """Return each segment's standard error as implied by the share of replicates at or past 0.

    A normal variable around `estimate` with that standard error would reach 0 as often. The share
    is capped at 0.4, and a share of 0 gives 0. `values` has the axes (segment, resample). The
    medians of counts take only a few values, so their plain spread understates how often they reach
    0.
    """
    share_reaching_zero = (values * np.sign(estimate)[:, None] <= 0).mean(axis=1)
    return np.asarray(abs(estimate) / -special.ndtri(np.minimum(share_reaching_zero, 0.4)))
