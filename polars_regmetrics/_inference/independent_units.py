"""The independent units behind a sample: clusters, single rows, or blocks of clusters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import TypeAlias

import polars as pl

from .._core.engines import collect
from .._core.lazy import Array, np
from .._queries import batches
from .._scans import sample
from .._scans.sample import RowSource, Sample
from .influence import ID, Influences, Pending, RunningSums, share_column

InfluenceConsumer: TypeAlias = Callable[[pl.LazyFrame], None]

_MIN_BLOCKS = 32
_BLOCK = ":block"


class Units(ABC):
    """A source of a sample's independent units, which passes their influences to readers."""

    @abstractmethod
    def subscribe(self, influences: Influences, reader: InfluenceConsumer) -> Pending[None]:
        """Register `reader` to be called with the units' influences, in batches.

        Return a function that gives None, and after whose call `reader` has seen every batch.
        """

    @property
    def have_equal_shares(self) -> bool:
        """Whether the units are unweighted rows, so that a segment's total weight counts them."""
        return False

    def pending_sums(
        self, influences: Influences, aggregates: Mapping[str, pl.Expr]
    ) -> Pending[dict[str, Array]]:
        """Return a function that gives each of `aggregates`, by name, with one total per segment.

        The aggregates are sums over the units' influences. Calling the function runs the second
        scan if it is still due.
        """
        sums = RunningSums(influences.segments.table.height, aggregates)
        pending_accumulation = self.subscribe(influences, sums.add)

        def compute_totals() -> dict[str, Array]:
            pending_accumulation()
            return sums.totals

        return compute_totals


def independent_units(source: Sample) -> Units:
    """Return the `Units` that suit a sample: `Clusters`, `Blocks` or `SingleRows`.

    It is `Clusters` for a summary or partial results by cluster, `Blocks` if the clusters were too
    many to keep apart, and `SingleRows` if there are no clusters.
    """
    if source.clusters or source.rows is None:
        return Clusters(source.partials.table)
    if source.request.roles.cluster:
        return Blocks(source.rows, source.keys, source.segments.table.height)
    return SingleRows(source.rows, source.keys)


class Clusters(Units):
    """Units that are clusters, read from their partial results without a second scan."""

    def __init__(self, partials: pl.DataFrame) -> None:
        self._partials = partials

    def subscribe(self, influences: Influences, reader: InfluenceConsumer) -> Pending[None]:
        """Pass the clusters' influences to `reader` now; return a function that does nothing."""
        for part in self._partials.iter_slices(batches.BATCH_ROWS):
            reader(influences.from_clusters(part.lazy()))
        return lambda: None


class SingleRows(Units):
    """Units that are single rows, read in a second scan that all the subscribers share."""

    def __init__(self, rows: RowSource, keys: list[str]) -> None:
        self._request, self._rescans = rows
        self._groups = self._request.groups(keys)

    @property
    def have_equal_shares(self) -> bool:
        """Whether the request has no weights and no clusters, so that all units weigh the same."""
        return self._request.weights is None and not self._request.roles.cluster

    def subscribe(self, influences: Influences, reader: InfluenceConsumer) -> Pending[None]:
        """Register `reader` for the rows' influences, and return the function that runs the scan.

        That function scans once for all the readers that are waiting, and gives None.
        """

        def compute_row_influences(batch: pl.DataFrame) -> None:
            """Pass the influences of one batch of rows to `reader`."""
            for rows in self._stack_in_slices(batch):
                reader(influences.from_rows(rows, self._groups))

        self._rescans.subscribe(compute_row_influences)
        return self._rescans.scan_for_subscribers

    def _stack_in_slices(self, batch: pl.DataFrame) -> Iterator[pl.LazyFrame]:
        """Return an iterator over slices of a batch, with each row repeated once for each model.

        A slice has about `BATCH_ROWS` rows after that stacking.
        """
        size = batches.BATCH_ROWS // self._request.models_per_row + 1
        return (self._request.with_rows(part.lazy()).stacked() for part in batch.iter_slices(size))


class Blocks(SingleRows):
    """Units that are blocks of whole clusters, for when the clusters are too many to keep apart.

    A second scan sums the rows' influences by block.
    """

    def __init__(self, rows: RowSource, keys: list[str], segments: int) -> None:
        super().__init__(rows, keys)
        self._segments = segments

    def subscribe(self, influences: Influences, reader: InfluenceConsumer) -> Pending[None]:
        """Register `reader` for the blocks' influences, and return the function that delivers them.

        That function runs the second scan if it is still due, passes `reader` a row for each
        non-empty block of each segment, and gives None. Further calls do nothing.
        """
        block_count, block = self._block_assignment
        shares = [*map(share_column, influences.weights)]
        sums = {
            name: np.zeros(self._segments * block_count)
            for name in [*shares, *influences.quantities]
        }
        position = pl.col(ID).cast(pl.Int64) * block_count + pl.col(_BLOCK).cast(pl.Int64)

        def add_to_blocks(batch: pl.DataFrame) -> None:
            """Add the weight shares and influences of a batch of rows to their blocks' sums."""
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
            """Finish the scan, and pass the sums of the non-empty blocks to `reader`."""
            self._rescans.scan_for_subscribers()
            table = pl.DataFrame({name: sums.pop(name) for name in list(sums)}).with_row_index(ID)
            has_rows = pl.any_horizontal(pl.col(shares) != 0)
            for part in table.iter_slices(batches.BATCH_ROWS):
                reader(part.lazy().filter(has_rows).with_columns(pl.col(ID) // block_count))

        self._rescans.subscribe(add_to_blocks)
        return compute_block_influences

    @cached_property
    def _block_assignment(self) -> tuple[int, pl.Expr]:
        """The number of blocks, and an expression for the block number of each row.

        If the clusters are few enough, each is a block of its own. Otherwise they are assigned by
        hash. Counting them reads the cluster columns.
        """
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
