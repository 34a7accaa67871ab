"""Metrics over trailing windows, merged from the partial results of buckets."""

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.compat import deferred
from .._core.inputs import Column
from .._partials.score import require_merging
from .._requests.draft import Draft
from .._requests.frames import ForeignFrame
from .._requests.quantile_rows import levels_caveat
from .._requests.request import Request
from .._requests.resolution import DEFAULT_METRICS, Columns, Metrics, draft_for
from .._results.bad_scores import warn_of_values
from .._results.caveats import warn_if_any
from .._results.layout import COUNTS, Frame
from .._scans import scan
from .._scans.buckets import Span
from .._scans.causes import explain_by_rows
from .._scans.skipped_cases import with_skipped_counts
from .._scans.windows import require_period_argument, with_period_key


@suggest_keywords
@require_period_argument
def rolling(
    frame: Frame | ForeignFrame,
    actual: Column,
    predicted: Column,
    *,
    index: str | pl.Expr,
    every: Span,
    period: Span | None,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
) -> Frame:
    """Compute metrics over trailing time windows.

    Time is cut into buckets of length `every`. Each bucket that has data is scored over the window
    of length `period` that ends with that bucket. The input rows may be in any order.

    Parameters
    ----------
    index
        The time of each row: a Date, Datetime or integer column without nulls.
    every
        The length of a bucket: a duration such as "1d" or "1w", or a number for an integer index.
    period
        The length of a window, which must be a whole number of buckets. Make it equal to `every` to
        score each bucket by itself, or pass `None` for a window that covers all history.
    metrics
        As for `evaluate`, but only metrics that merge (see `catalog`), so no medians or ranks.
    frame, actual, predicted, by, weights
        As for `evaluate`.

    Returns
    -------
    A row for each segment, bucket with data, and model.

    - The keys and `model`, as in `evaluate`.
    - The `index` column, which holds the start of the bucket.
    - `n`, `n_missing` and a column for each metric, all computed over the window.

    Examples
    --------
    >>> df = pl.DataFrame({"day": [2, 0, 1], "y": [0, 0, 0], "pred": [5, 1, 3]})
    >>> df.reg.rolling("y", "pred", index="day", every=1, period=2, metrics="mae").rows()
    [(0, 1, 0, 1.0), (1, 2, 0, 2.0), (2, 2, 0, 4.0)]
    """
    draft: Draft = draft_for(
        frame,
        actual,
        predicted,
        takes_targets=True,
        by=by,
        weights=weights,
        metrics=metrics,
        index=index,
    )
    require_merging(draft.unchecked.scores, "rolling")
    outline: Request
    outline, windows = with_period_key(draft.unchecked, every, period)
    outline.layout.check_names([*COUNTS, *outline.metric_names])
    if not draft.is_lazy:
        request = draft.request(skipped="count")
        table = _window_table(request, every, period)
        warn_of_values(table, request.plan().metrics, explain_by_rows(request))
        return table  # type: ignore[return-value]
    schema = outline.schema(COUNTS, outline.metric_names, totals=False)
    schema[windows.index.name] = windows.index.dtype
    return deferred(lambda: _window_table(draft.request(skipped="count"), every, period), schema)  # type: ignore[return-value]


def _window_table(request: Request, every: Span, period: Span | None) -> pl.DataFrame:
    """Scan the rows, and return the finished table of `rolling`.

    It has a row for each segment, time bucket and model, with the counts and the metrics over the
    window of length `period` that ends with that bucket.
    """
    request, windows = with_period_key(request, every, period)
    buckets = scan.partials(request, request.keys, request.plan())
    counts = buckets.plan.count_columns
    buckets = buckets.with_table(with_skipped_counts(buckets.table, request, request.keys, counts))
    warn_if_any(scan.row_count_caveat(request, buckets.table))
    warn_if_any(levels_caveat(request))
    return request.layout.present(windows.values(buckets), [*COUNTS, *request.metric_names])
