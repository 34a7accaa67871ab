"""For each segment of one model, the estimate of its score on all the other rows."""

from dataclasses import fields, replace

import polars as pl

from .._core.engines import collect
from .._core.lazy import np
from .._partials.partials import Partials
from .._partials.segment_tree import build_segment_tree, merged_windows
from .._requests.request import Request
from .._scans import scan
from .._scans.sample import scan_sample
from .confidence import Confidence
from .estimate import NO_VALUE, Estimate
from .estimator import Estimator
from .gradient import to_floats

MAX_SEGMENTS_WITHOUT_MERGING = 10_000  # each takes a pass over the rows
_TOO_MANY_SEGMENTS = (
    f"a median or a rank takes a `reference` beyond {MAX_SEGMENTS_WITHOUT_MERGING:,} segments"
)
_DOMINANT_SEGMENTS = 2  # of each kind


def estimate_of_score(estimator: Estimator) -> Estimate:
    """Return each segment's `Estimate` of the only score, prepared for a t test."""
    (name,) = estimator.scores
    return estimator.pooled_estimates({name: pl.col(name)})[name]


def scores_on_other_rows(segments: Estimator) -> pl.Series:
    """Return for each segment the only score on the rows outside it."""
    request = segments.sample.request
    (name,) = segments.scores
    if request.merges:
        table = _merge_all_but_each(segments.sample.segments)
        return table.with_columns(segments.plan.expressions())[name]
    if _are_too_many(segments):
        return segments.table[name].clear(segments.table.height)
    labels = segments.table.select(segments.keys).iter_slices(1)
    return pl.concat(scan.values(_without(request, segment), [])[name] for segment in labels)


def estimate_on_other_rows(segments: Estimator, scores: pl.Series) -> Estimate:
    """Return an `Estimate` for each segment, of its element of `scores_on_other_rows`.

    The standard error is exact for the segments that dominate: those with most rows, and those that
    move the overall score most. Without any other, the rows vary much as all rows do, so those lend
    theirs.
    """
    request = segments.sample.request
    labels = segments.table.select(segments.keys)
    values = to_floats(scores).copy()
    whole = _estimate_on_all(request, segments.confidence)[np.zeros(labels.height, dtype=int)]
    if _are_too_many(segments):
        return replace(whole, value=values, reason=np.full(labels.height, _TOO_MANY_SEGMENTS))
    rows = segments.pool.rows
    with np.errstate(all="ignore"):
        share = 1 - rows / rows.sum()
        others = replace(
            whole,
            value=values,
            standard_error=whole.standard_error / np.sqrt(share),
            effective_units=whole.effective_units * (share if segments.units_are_rows else 1),
        ).mark_untestable((np.isnan(values), NO_VALUE))
        shift = np.nan_to_num(abs(values - whole.value), nan=0.0)
    shift[~np.isfinite(whole.value) & np.isfinite(values)] = np.inf  # the only one with bad data
    for i in {*np.argsort([-rows, -shift], kind="stable")[:, :_DOMINANT_SEGMENTS].flat}:
        exact = _estimate_on_all(_without(request, labels[int(i)]), segments.confidence)
        for field in fields(Estimate):
            getattr(others, field.name)[i] = getattr(exact, field.name)[0]
    return others


def _estimate_on_all(request: Request, confidence: Confidence) -> Estimate:
    return estimate_of_score(Estimator(scan_sample(request, []), confidence))


def _without(request: Request, segment: pl.DataFrame) -> Request:
    rows = request.rows.join(segment.lazy(), segment.columns, "anti", nulls_equal=True)
    return request.with_rows(rows)


def _are_too_many(segments: Estimator) -> bool:
    merges = segments.sample.request.merges
    return not merges and segments.table.height > MAX_SEGMENTS_WITHOUT_MERGING


def _merge_all_but_each(partials: Partials) -> pl.DataFrame:
    """Return, for each row of `partials`, the merge of the rows before it and after it."""
    plan, count = partials.plan, partials.table.height
    windows = pl.select(window=pl.int_range(count))
    before = windows.with_columns(low=pl.lit(0, pl.Int64), high="window")
    after = windows.with_columns(low=pl.col("window") + 1, high=pl.lit(count, pl.Int64))
    spans = pl.concat([before, after]).filter(pl.col("low") < pl.col("high"))
    tiers = build_segment_tree(plan, partials.table.select(list(plan.reductions)), count, count + 1)
    merged = collect(merged_windows(plan, tiers, spans))
    return windows.join(merged, "window", "left", maintain_order="left")
