"""Metrics over trailing windows, merged from the partial results of buckets."""

import polars as pl

from .._core.compat import deferred
from .._core.inputs import Column
from .._core.spelling import spelt
from .._engine import scan
from .._engine.buckets import Span
from .._engine.layout import COUNTS, Frame
from .._engine.pairing import completed
from .._engine.plan import require_merging
from .._engine.request import Request
from .._engine.resolution import DEFAULT_METRICS, Columns, Metrics, request_for
from .._engine.results import warn_of_values
from .._engine.windows import by_period


@spelt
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
    """`evaluate` over trailing windows. Without `period` it is cumulative, over all history.

    For each week by itself, pass `every="1w", period="1w"`. There is a row for each bucket that
    has rows, labelled by the bucket's start. Its values cover the `period` that ends with that
    bucket. The rows may come in any order.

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
        frame,
        actual,
        predicted,
        takes_targets=True,
        by=by,
        weights=weights,
        metrics=metrics,
        index=index,
    )
    require_merging(request.scores, "rolling")
    request, windows = by_period(request, every, period)
    layout, plan, columns = request.layout, request.plan(), [*COUNTS, *request.names]
    layout.check_names(columns)

    def compute() -> pl.DataFrame:
        buckets = scan.partials(completed(request), layout.keys, plan)
        scan.warn_of_other_rows(request, buckets)
        return layout.present(windows.values(plan, layout.keys, buckets), columns)

    if isinstance(frame, pl.DataFrame):
        return warn_of_values(compute(), plan.metrics)
    schema = request.schema(COUNTS, request.names, totals=False)
    return deferred(compute, pl.Schema({**schema, windows.index.name: windows.index.dtype}))
