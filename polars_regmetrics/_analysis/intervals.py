"""Tables with intervals: the scan into blocks, and which way of resampling each metric takes."""

from collections.abc import Collection, Iterable, Iterator

import polars as pl

from .._core.metric import Metric
from .job import Job
from .layout import MODEL, collect
from .progress import progress
from .resampling import MAX_BLOCKS, UNIT, Resampling
from .sampling import deal

_BLOCK = ":block"
_BLOCKS_PER_SEGMENT = 256
_CLUSTER_IDS = 65536


def resampled_tables(
    job: Job, options: Resampling, wanted: Collection[str], *, totals: bool = False
) -> Iterator[pl.DataFrame]:
    """For each level: the counts, the metrics, and what resamples say of those `wanted`.

    That is `<metric>_lower` and `_upper`, its standard `_error`, and the effective number of
    `_draws` in a resample. All are null where resampling is unsound.
    """
    from .block_bootstrap import from_blocks
    from .row_bootstrap import from_rows

    layout = job.layout
    merging = job.only([state.merges for state in layout.states])
    blocks = _blocks(merging, options.seed)
    for keys in layout.levels(totals):
        order = [*keys, MODEL]
        if keys != layout.keys:
            blocks = collect(merging.layout.merged(blocks.lazy(), [*keys, _BLOCK]))
        whole = collect(merging.layout.merged(blocks.lazy(), keys).sort(order))
        units = whole.select(order).with_row_index(UNIT)
        cells = blocks.join(units, on=order, nulls_equal=True).sort(UNIT, _BLOCK)
        exact = layout.values(whole.lazy(), keys) if layout.merges else job.values(keys)
        table = collect(exact.sort(order))
        with progress(table.height * len(wanted), "intervals") as bar:
            for i, state in enumerate(layout.states):
                if state.name not in wanted:
                    continue
                if state.merges:
                    batches = from_blocks(state, cells, whole, options, bar)
                else:
                    batches = from_rows(job, i, table.select(*order, state.name), options, bar)
                table = table.hstack(_columns(layout.metrics[i], batches, table.height))
        yield table


def _blocks(job: Job, seed: int) -> pl.DataFrame:
    """The one scan: partial results of rows, or of whole clusters, dealt at random into blocks."""
    if "cluster" in job.sources:
        cluster = pl.col("cluster")
        if job.sources["cluster"][0].dtype in (pl.Categorical, pl.Enum):
            cluster = cluster.cast(pl.String)  # their codes depend on the order first seen
        rows, identity, count = job.rows, cluster.hash(), _CLUSTER_IDS
    else:
        rows, identity = job.rows.with_row_index(":row"), pl.col(":row")
        count = _BLOCKS_PER_SEGMENT if job.layout.keys else MAX_BLOCKS
    dealt = job.on(rows.with_columns(deal(identity, count, seed).alias(_BLOCK)))
    return collect(dealt.partials([*job.layout.keys, _BLOCK]))


def _columns(metric: Metric[...], batches: Iterable[pl.DataFrame], units: int) -> pl.DataFrame:
    schema = {UNIT: pl.Int64} | dict.fromkeys(("lower", "upper", "error", "draws"), pl.Float64)
    found = pl.concat([pl.DataFrame(schema=schema), *batches], how="vertical_relaxed")
    table = pl.DataFrame({UNIT: range(units)}).join(found, UNIT, "left", maintain_order="left")
    lower, upper = (pl.col(end).clip(*metric._traits.range) for end in ("lower", "upper"))
    sound = lower.is_finite() & upper.is_finite() & (pl.col("error") > 0)
    columns = table.select(
        pl.when(sound).then(lower),
        pl.when(sound).then(upper),
        pl.col("error").fill_nan(None),
        "draws",
    )
    return columns.rename(lambda name: f"{metric._name}_{name}")
