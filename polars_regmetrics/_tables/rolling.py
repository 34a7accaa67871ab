"""Metrics over trailing windows, merged from the partial results of buckets."""

import polars as pl

from .._core.inputs import Column
from .._engine import scan
from .._engine.buckets import Span
from .._engine.layout import COUNTS, Frame
from .._engine.plan import require_merging
from .._engine.request import Request
from .._engine.resolution import DEFAULT_METRICS, Columns, Metrics, request_for
from .._engine.results import collect, collect_if_eager, deferred
from .._engine.windows import Windows


def rolling(
    frame: Frame,
    actual: Column,
    predicted: Column,
    *,
    index: str | pl.Expr,
    every: Span,
    period: Span | None = None,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
) -> Frame:
    """`evaluate` over trailing windows, from rows in any order.

    There is a row for each bucket that has rows, labelled by the bucket's start. Its values
    cover the `period` that ends with that bucket.

    Parameters
    ----------
    index
        A Date, Datetime or integer column without nulls.
    every
        The length of a bucket: a duration such as "1d" or "1w", or a number of steps.
    period
        The length of a window, a whole number of buckets; `None` for all history.
    frame, actual, predicted, by, weights, metrics
        As for `evaluate`.

    Examples
    --------
    >>> df = pl.DataFrame({"day": [2, 0, 1], "y": [0, 0, 0], "pred": [5, 1, 3]})
    >>> df.reg.rolling("y", "pred", index="day", every=1, period=2, metrics="mae").rows()
    [(0, 1, 0, 1.0), (1, 2, 0, 2.0), (2, 2, 0, 4.0)]
    """
    request: Request = request_for(
        frame, actual, predicted, by=by, weights=weights, metrics=metrics, index=index
    )
    require_merging(request.scores, "rolling")
    (time,) = request.carried["index"]
    windows = Windows(request.sources[time], every, period)
    request = request.with_key(windows.index.name, windows.bucket(pl.col(time)))
    layout, plan, columns = request.layout, request.plan(), [*COUNTS, *request.names]
    layout.check_names(columns)
    partials = scan.partials(request, layout.keys, plan)

    def compute() -> pl.DataFrame:
        buckets = collect(partials)
        scan.warn_of_other_rows(request, buckets)
        return windows.values(plan, layout.keys, buckets)

    schema = (
        plan.values(partials, layout.keys)
        .cast({layout.keys[-1]: windows.index.dtype})
        .collect_schema()
    )
    table = deferred(compute, schema) if isinstance(frame, pl.LazyFrame) else compute().lazy()
    return collect_if_eager(frame, layout.present(table, columns), request.names)
