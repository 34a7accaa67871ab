"""The independent units behind a request's scores: rows, clusters, or blocks of clusters."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

import polars as pl

from .._engine import scan
from .._engine.layout import MODEL, with_every_model
from .._engine.plan import Plan
from .._engine.request import LogRequest, Request
from .._engine.rescans import Rescans
from .._engine.results import collect

# Beyond about this many clusters in all segments and models together, they are pooled into blocks.
MAX_CLUSTERS = 2**20
_MIN_BLOCKS = 32


class Units:
    """One scan gives the `partials` of each segment and model, in order.

    It also gives those of the `clusters`, unless they are too many. Without those, the units
    take another scan of the `rows`.
    """

    def __init__(self, request: Request, keys: Sequence[str], plan: Plan) -> None:
        self.request, self.keys, self.plan = request, keys, plan
        self.rows = Rescans(request)
        self.clusters: pl.DataFrame | None = None
        if cluster := request.roles.cluster:
            found = self._by_way_of(cluster)
        else:
            found = scan.partials(request, keys, plan, self.rows)
        self.partials = found.sort(*keys, MODEL)

    def _by_way_of(self, cluster: Sequence[str]) -> pl.DataFrame:
        request, keys, plan, unread = self.request, self.keys, self.plan, iter(self.rows)
        identity = pl.struct(*keys, *cluster, *[MODEL] * isinstance(request, LogRequest)).hash()
        most = MAX_CLUSTERS // request.models_per_row
        excess: list[pl.DataFrame] = []

        def while_few() -> Iterator[pl.DataFrame]:
            seen = pl.Series(dtype=pl.UInt64)
            for batch in unread:
                seen = seen.append(batch.select(identity).to_series()).unique()
                if len(seen) > most and not request.is_summary:
                    excess.append(batch)
                    yield batch.clear()
                    return
                yield batch

        clusters = scan.partials(request, [*keys, *cluster], plan, while_few())
        table = scan.merged([clusters], keys, plan)
        if excess:
            del clusters
            rest = scan.partials(request, keys, plan, chain([excess.pop()], unread))
            return scan.merged([table, rest], keys, plan)
        self.clusters = clusters
        if keys:
            return table
        return collect(with_every_model(table.lazy(), plan.counters))

    @cached_property
    def blocks(self) -> tuple[int, pl.Expr]:
        """How many blocks there are, and each row's. Few clusters get one each."""
        most = max(_MIN_BLOCKS, MAX_CLUSTERS // self.partials.height)
        identity = pl.struct(self.request.roles.cluster).hash().alias("identity")
        rows = self.request.rows.select(identity)
        # Counted roughly first, since listing many clusters would take much memory.
        if collect(rows.select(pl.all().approx_n_unique())).item() < 2 * most:
            found = collect(rows.unique()).to_series()
            if len(found) <= most:
                return len(found), identity.replace_strict(found, range(len(found)), default=0)
        return most, identity % most
