"""The independent units behind a sample: clusters, single rows, or blocks of clusters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import TypeAlias

import polars as pl

from .._core.lazy import Array, np
from .._engine import batches, sample
from .._engine.results import collect
from .._engine.sample import RowSource, Sample
from .influence import ID, Influences, Pending, RunningSums, share_column

InfluenceConsumer: TypeAlias = Callable[[pl.LazyFrame], None]

_MIN_BLOCKS = 32
_BLOCK = ":block"


class Units(ABC):
    @abstractmethod
    def subscribe(self, influences: Influences, reader: InfluenceConsumer) -> Pending[None]:
        """Give a reader the units' influences in batches: now, or when the result is called."""

    @property
    def have_equal_shares(self) -> bool:
        """Whether they are rows without weights, so that a segment's total weight counts them."""
        return False

    def pending_sums(
        self, influences: Influences, aggregates: Mapping[str, pl.Expr]
    ) -> Pending[dict[str, Array]]:
        """Sum terms of the influences over each segment's units."""
        sums = RunningSums(influences.segments.table.height, aggregates)
        pending_accumulation = self.subscribe(influences, sums.add)

        def compute_totals() -> dict[str, Array]:
            pending_accumulation()
            return sums.totals

        return compute_totals


def independent_units(source: Sample) -> Units:
    if source.clusters or source.rows is None:
        return Clusters(source.partials.table)
    if source.request.roles.cluster:
        return Blocks(source.rows, source.keys, source.segments.table.height)
    return SingleRows(source.rows, source.keys)


class Clusters(Units):
    """Clusters, from their partial results."""

    def __init__(self, partials: pl.DataFrame) -> None:
        self._partials = partials

    def subscribe(self, influences: Influences, reader: InfluenceConsumer) -> Pending[None]:
        for part in self._partials.iter_slices(batches.BATCH_ROWS):
            reader(influences.from_clusters(part.lazy()))
        return lambda: None


class SingleRows(Units):
    """Rows, from a second scan that all who wait for it share."""

    def __init__(self, rows: RowSource, keys: list[str]) -> None:
        self._request, self._rescans = rows
        self._groups = self._request.groups(keys)

    @property
    def have_equal_shares(self) -> bool:
        return self._request.weights is None and not self._request.roles.cluster

    def subscribe(self, influences: Influences, reader: InfluenceConsumer) -> Pending[None]:
        def compute_row_influences(batch: pl.DataFrame) -> None:
            for rows in self._stack_in_slices(batch):
                reader(influences.from_rows(rows, self._groups))

        self._rescans.subscribe(compute_row_influences)
        return self._rescans.scan_for_subscribers

    def _stack_in_slices(self, batch: pl.DataFrame) -> Iterator[pl.LazyFrame]:
        size = batches.BATCH_ROWS // self._request.models_per_row + 1
        return (self._request.with_rows(part.lazy()).stacked() for part in batch.iter_slices(size))


class Blocks(SingleRows):
    """Clusters that are too many to keep apart, pooled into blocks in a second scan."""

    def __init__(self, rows: RowSource, keys: list[str], segments: int) -> None:
        super().__init__(rows, keys)
        self._segments = segments

    def subscribe(self, influences: Influences, reader: InfluenceConsumer) -> Pending[None]:
        block_count, block = self._block_assignment
        shares = [*map(share_column, influences.weights)]
        sums = {
            name: np.zeros(self._segments * block_count)
            for name in [*shares, *influences.quantities]
        }
        position = pl.col(ID).cast(pl.Int64) * block_count + pl.col(_BLOCK).cast(pl.Int64)

        def add_to_blocks(batch: pl.DataFrame) -> None:
            for rows in self._stack_in_slices(batch):
                labelled = rows.with_columns(block.alias(_BLOCK))
                row_influences = influences.from_rows(labelled, self._groups, _BLOCK)
                positions, *columns = collect(
                    row_influences.select(position, pl.col(list(sums)).fill_null(0.0))
                )
                with np.errstate(all="ignore"):
                    for column in columns:
                        np.add.at(sums[column.name], positions.to_numpy(), column.to_numpy())

        @cache
        def compute_block_influences() -> None:
            self._rescans.scan_for_subscribers()
            table = pl.DataFrame({name: sums.pop(name) for name in list(sums)}).with_row_index(ID)
            has_rows = pl.any_horizontal(pl.col(shares) != 0)
            for part in table.iter_slices(batches.BATCH_ROWS):
                reader(part.lazy().filter(has_rows).with_columns(pl.col(ID) // block_count))

        self._rescans.subscribe(add_to_blocks)
        return compute_block_influences

    @cached_property
    def _block_assignment(self) -> tuple[int, pl.Expr]:
        """How many blocks there are, and each row's. Few clusters get one each."""
        max_blocks = max(_MIN_BLOCKS, sample.MAX_CLUSTERS // self._segments)
        identity = pl.struct(self._request.roles.cluster).hash().alias("identity")
        rows = self._request.rows.select(identity)
        # Counted roughly first, since listing many clusters would take much memory.
        if collect(rows.select(pl.all().approx_n_unique())).item() < 2 * max_blocks:
            clusters = collect(rows.unique()).to_series()
            if len(clusters) <= max_blocks:
                return len(clusters), identity.replace_strict(
                    clusters, range(len(clusters)), default=0
                )
        return max_blocks, identity % max_blocks
