"""The percentile bootstrap of rows, for metrics that do not merge."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import special

from .block_bootstrap import standard_error
from .job import Job
from .layout import MODEL, collect
from .resampling import MIN_DRAWS, UNIT, Resampling

_BUDGET = 1_000_000  # rows drawn, or values kept, at a time


def from_rows(
    job: Job, position: int, table: pl.DataFrame, options: Resampling, bar: Any
) -> Iterator[pl.DataFrame]:
    """Intervals of the metric at `position`, for the rows of a table of keys, model and value."""
    metric, keys = job.layout.metrics[position], table.columns[:-1]
    units = table.with_row_index(UNIT).filter(pl.col(metric._name).is_finite()).drop(metric._name)
    clustered = "cluster" in job.sources
    done = 0.0
    for i, model in enumerate(job.models):
        floats = model.floats[position]
        expression = metric._expression(floats)
        rows = job.rows.filter(metric._rows(floats).counted)
        rows = rows.with_columns(pl.lit(i, pl.Int32).alias(MODEL))
        rows = rows.join(units.lazy(), on=keys, nulls_equal=True, maintain_order="left")
        rows = rows.sort(UNIT, *["cluster"] * clustered, maintain_order=True)
        draw = pl.struct(UNIT, "cluster").rle_id() if clustered else pl.int_range(pl.len())
        rows = rows.select(UNIT, *set(expression.meta.root_names()), draw=draw)
        drawable = collect(rows.filter(pl.col("draw").n_unique().over(UNIT) >= MIN_DRAWS))
        batch = (pl.col(UNIT).rle_id() // max(1, _BUDGET // options.resamples)).alias(":batch")
        generator = np.random.default_rng(options.seed)
        for part in drawable.with_columns(batch).partition_by(":batch"):
            done += part[UNIT].n_unique()
            yield _intervals(part, expression, options, generator, bar)
    bar.update(table.height - done)


def _intervals(
    rows: pl.DataFrame,
    metric: pl.Expr,
    options: Resampling,
    generator: np.random.Generator,
    bar: Any,
) -> pl.DataFrame:
    """Rows come sorted by unit and by draw, which is a cluster or a single row."""
    _, first_row, sizes = np.unique(rows["draw"], return_index=True, return_counts=True)
    units, first_draw, unit_of_draw, draws = np.unique(
        rows[UNIT].to_numpy()[first_row], return_index=True, return_inverse=True, return_counts=True
    )
    inputs, step = rows.select(set(metric.meta.root_names())), max(1, _BUDGET // rows.height)
    chunks = []
    for done in range(0, options.resamples, step):
        count = min(step, options.resamples - done)
        offsets = generator.random((count, len(sizes))) * draws[unit_of_draw]
        picks = (first_draw[unit_of_draw] + offsets.astype(int)).ravel()
        groups = (np.arange(count)[:, None] * len(units) + unit_of_draw).ravel()
        if len(sizes) < rows.height:
            groups, picks = groups.repeat(sizes[picks]), _ranges(first_row[picks], sizes[picks])
        drawn = inputs[picks].with_columns(pl.Series(":group", groups).set_sorted())
        values = drawn.group_by(":group", maintain_order=True).agg(value=metric.cast(pl.Float64))
        chunks.append(values["value"].to_numpy().reshape(count, len(units)))
        bar.update(len(units) * count / options.resamples)
    resampled = np.concatenate(chunks).T

    # Plain percentiles are too narrow in small samples, by about this much (Hesterberg 2015).
    widening = np.sqrt(draws / (draws - 1))
    tails = special.ndtr(widening * special.stdtrit(draws - 1, options.tail))
    k = options.resamples - np.maximum(1, ((options.resamples + 1) * tails).astype(int))
    # A resample without a value counts against both bounds: NaN sorts last.
    lower, upper = (sign * np.sort(sign * resampled)[np.arange(len(units)), k] for sign in (-1, 1))
    error = standard_error(resampled, draws.astype(float))
    return pl.DataFrame(
        {UNIT: units, "lower": lower, "upper": upper, "error": error, "draws": draws}
    )


def _ranges(starts: NDArray[np.intp], sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    """The consecutive numbers from each start, end to end."""
    shifted = (starts - (sizes.cumsum() - sizes)).repeat(sizes)
    return np.asarray(shifted + np.arange(len(shifted)))
