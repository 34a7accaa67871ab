"""The data that intervals, tests and the gate read, from a scan or from a stored summary."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import polars as pl

from .._core.engines import collect
from .._core.score import Score
from .._partials.partials import Partials
from .._partials.plan import Detail, Plan
from .._requests.request import LogRequest, Request
from .._results.layout import MODEL
from . import scan
from .per_unit import per_unit, with_row_counts
from .rescans import Rescans

# Beyond about this many clusters over all segments and models, results are not kept by cluster.
MAX_CLUSTERS = 2**19
_COUNTED_CLUSTERS = 4096  # sampled at that limit, so the count is accurate to about 2%


class RowSource(NamedTuple):
    """The rows behind some partial results, kept for work that needs another scan."""

    request: Request
    rescans: Rescans  # shared by all who read these rows, so that one scan can serve them all


@dataclass(frozen=True)
class Sample:
    """Partial results (mergeable counts and moments) by segment, model and any cluster.

    Without clusters, or with too many to keep apart, a test needs a second scan of the `rows`.
    """

    partials: Partials  # its keys are those of the segments, then the `clusters`
    clusters: tuple[str, ...]
    unpooled: tuple[str, ...]  # keys across which segments are never pooled: the target
    rows: RowSource | None = None  # None for a summary
    averaged_from: Request | None = None  # with `per=`, the request whose units these rows are

    @property
    def keys(self) -> list[str]:
        """The private names of the columns that define segments, without the cluster columns."""
        return [key for key in self.partials.keys if key not in self.clusters]

    @property
    def plan(self) -> Plan:
        """The `Plan` that says which counts and reductions the partial results hold."""
        return self.partials.plan

    @property
    def request(self) -> Request:
        """The request that was scanned. A sample from a stored summary has none, and raises."""
        assert self.rows is not None
        return self.rows.request

    @property
    def has_per(self) -> bool:
        """Whether the scanned request has `per=` units. It is False for a stored summary."""
        return self.rows is not None and bool(self.request.roles.per)

    @cached_property
    def segments(self) -> Partials:
        """The partial results with clusters merged: one sorted row per segment and model."""
        merged = self.partials.regrouped(self.keys)
        return merged.with_table(merged.table.sort(*self.keys, MODEL))

    def scores(self) -> pl.DataFrame:
        """Return a row per segment and model, with its partial results and a column per metric.

        A metric that does not merge, such as a median, takes another pass over the rows.
        """
        table = self.segments.table.with_columns(self.plan.expressions())
        if unmergeable := tuple(score for score in self.plan.scores if not score.merges):
            exact = scan.values(replace(self.request, scores=unmergeable), self.keys)
            table = table.hstack(exact.sort(*self.keys, MODEL).select(s.name for s in unmergeable))
        return table

    def regroup(self, keys: Sequence[str]) -> Sample:
        """Return the sample merged into coarser segments by a subset of its keys.

        Clusters stay apart, and the result is cached.
        """
        if list(keys) == self.keys:
            return self
        if tuple(keys) not in self._regroup_cache:
            partials = self.partials.regrouped([*keys, *self.clusters])
            self._regroup_cache[tuple(keys)] = replace(self, partials=partials)
        return self._regroup_cache[tuple(keys)]

    @cached_property
    def _regroup_cache(self) -> dict[tuple[str, ...], Sample]:
        """The samples that `regroup` has made, by their keys, for a gate's rules to share."""
        return {}

    def narrow_to(
        self, scores: Sequence[Score], counts: Mapping[str, Sequence[str]], detail: Detail
    ) -> Sample:
        """Return a copy that keeps only these scores and counts, without another scan.

        The scores must be among the sample's own, but may have other names.
        """
        plan = Plan(scores, counts, self.plan.weights, detail)
        rows = self.rows
        if rows is not None:
            rows = rows._replace(request=replace(rows.request, scores=tuple(scores), counts=counts))
        return replace(self, partials=self.partials.narrow_to(plan), rows=rows)

    def regroup_with_per(self, keys: Sequence[str]) -> Sample:
        """Return the sample by these keys. With `per=`, its rows are then the units' scores.

        That takes another scan, and keeps only the units that have every score. Without `per=` this
        is the same as `regroup`.
        """
        if not self.has_per:
            return self.regroup(keys)
        return scan_sample_with_per(self.request, keys, paired=True)

    def with_row_counts(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return a table of segments with `n` counting the original rows, not `per=` units.

        The count of units moves to the column `units`. If the sample was not averaged from units,
        the table is returned unchanged.
        """
        if self.averaged_from is None:
            return table
        return with_row_counts(table, self.averaged_from, self.request, self.keys)


def scan_sample_with_per(request: Request, keys: Sequence[str], *, paired: bool = False) -> Sample:
    """Scan a request into a `Sample` by `keys`, first scoring each unit if it has `per=`.

    Each unit, such as a series, then counts as one row. If `paired`, only units that have every
    score count.
    """
    sample = scan_sample(per_unit(request, keys, paired=paired), keys)
    return replace(sample, averaged_from=request) if request.roles.per else sample


def scan_sample(request: Request, keys: Sequence[str], detail: Detail = Detail.TESTS) -> Sample:
    """Scan a request and return its `Sample`: partial results by `keys`, model and cluster.

    If the clusters turn out too many to keep apart, scan again and leave them out.
    """
    if not request.merges:  # medians and ranks need all the rows at once
        request = request.in_memory()
    rows = RowSource(request, Rescans(request))
    plan = request.plan(detail)
    unpooled = tuple(key for key in request.layout.overall_keys if key in keys)
    if clusters := tuple(request.roles.cluster):
        partials = _partials_if_few(rows, [*keys, *clusters], plan)
        if partials is not None:
            return Sample(partials, clusters, unpooled, rows)
    # Without clusters, or with too many, the evidence for tests takes a further scan.
    partials = scan.partials(request, keys, plan, rows.rescans)
    return Sample(partials, clusters=(), unpooled=unpooled, rows=rows)


def _partials_if_few(rows: RowSource, groups: Sequence[str], plan: Plan) -> Partials | None:
    """Return the partial results by `groups` and model, or None if there are too many groups.

    The scan stops before the batch that takes the estimated count past `MAX_CLUSTERS`.
    """
    request = rows.request
    max_groups = MAX_CLUSTERS / request.models_per_row
    labels = [*groups, MODEL] if isinstance(request, LogRequest) else groups
    # Listing every group would take as long as the scan, so count a sample, chosen by hash.
    sampling_factor = max(1, int(max_groups) // _COUNTED_CLUSTERS)
    identity = pl.sum_horizontal(pl.col(name).hash(seed) for seed, name in enumerate(labels))
    seen = pl.Series(dtype=pl.UInt64)

    def batches_within_limit() -> Iterator[pl.DataFrame]:
        """Yield batches until the estimated number of groups exceeds the limit."""
        nonlocal seen
        # Smooth scores by cluster take no second scan, so the first needs no fingerprint.
        for batch in request.batches() if request.is_smooth else rows.rescans:
            hashes = batch.lazy().select(identity=identity)
            counted = hashes.filter(pl.col("identity") <= (2**64 - 1) // sampling_factor)
            seen = seen.append(collect(counted).to_series()).unique()
            if len(seen) * sampling_factor > max_groups:
                yield batch.clear()  # a scan needs at least one batch
                return
            yield batch

    partials = scan.partials(request, groups, plan, batches_within_limit())
    return partials if len(seen) * sampling_factor <= max_groups else None
