"""Confidence intervals: their options, and which way of resampling each metric takes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from .._core.metric import Metric
from .._core.options import INNER_FRACTION, whole
from .job import Job
from .layout import MODEL, collect
from .progress import progress
from .sampling import deal

UNIT = ":unit"  # the position of a segment and model in its table
BLOCK = ":block"

# With fewer rows or clusters to draw from than this, no interval holds its level.
MIN_DRAWS = 10
MAX_BLOCKS = 1024
_BLOCKS_PER_SEGMENT = 256
_CLUSTER_IDS = 65536


@dataclass(frozen=True)
class Resampling:
    confidence: float
    resamples: int
    seed: int

    def __post_init__(self) -> None:
        INNER_FRACTION.check("confidence", self.confidence)
        # Or no resample would lie beyond a bound.
        whole(round(1 / self.tail)).check("resamples", self.resamples)
        whole(0).check("seed", self.seed)

    @property
    def tail(self) -> float:
        return (1 - float(self.confidence)) / 2

    def tables(
        self, job: Job, levels: Sequence[list[str]], wanted: Collection[str]
    ) -> list[pl.DataFrame]:
        """For each level: the counts, the metrics, and what resamples say of those `wanted`.

        That is `<metric>_lower` and `_upper`, its standard `_error`, and the effective number
        of `_draws` in a resample. All are null where resampling is unsound.
        """
        from .block_bootstrap import from_blocks
        from .row_bootstrap import from_rows

        merging = job.only([state.merges for state in job.layout.states])
        blocks = self._blocks(merging) if merging.layout.metrics else pl.DataFrame()
        tables = []
        for keys in levels:
            order = [*keys, MODEL]
            if merging.layout.metrics:
                if keys != job.layout.keys:
                    blocks = collect(merging.layout.merged(blocks.lazy(), [*keys, BLOCK]))
                totals = collect(merging.layout.merged(blocks.lazy(), keys).sort(order))
                units = totals.select(order).with_row_index(UNIT)
                cells = blocks.join(units, on=order, nulls_equal=True).sort(UNIT, BLOCK)
            exact = (
                job.layout.values(totals.lazy(), keys) if job.layout.merges else job.values(keys)
            )
            table = collect(exact.sort(order))
            with progress(table.height * len(wanted), "intervals") as bar:
                for i, state in enumerate(job.layout.states):
                    if state.name not in wanted:
                        continue
                    if state.merges:
                        batches = from_blocks(state, cells, totals, self, bar)
                    else:
                        batches = from_rows(job, i, table.select(*order, state.name), self, bar)
                    table = table.hstack(_columns(job.layout.metrics[i], batches, table.height))
            tables.append(table)
        return tables

    def _blocks(self, job: Job) -> pl.DataFrame:
        """The one scan: partial results of rows, or whole clusters, dealt at random into blocks."""
        if "cluster" in job.sources:
            cluster = pl.col("cluster")
            if job.sources["cluster"][0].dtype in (pl.Categorical, pl.Enum):
                cluster = cluster.cast(pl.String)  # their codes depend on the order first seen
            rows, identity, count = job.rows, cluster.hash(), _CLUSTER_IDS
        else:
            rows, identity = job.rows.with_row_index(":row"), pl.col(":row")
            count = _BLOCKS_PER_SEGMENT if job.layout.keys else MAX_BLOCKS
        dealt = job.on(rows.with_columns(deal(identity, count, self.seed).alias(BLOCK)))
        return collect(dealt.partials([*job.layout.keys, BLOCK]))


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
