"""`monitor`, which tests each period's score and data against a reference of normal periods."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column
from .._core.metric import Metric, resolve
from .._inference.confidence import Confidence
from .._partials.partials import Partials
from .._partials.plan import Detail
from .._partials.score import require_merging
from .._requests.frames import AnyFrame
from .._requests.request import Request
from .._requests.resolution import Columns, request_for
from .._results.layout import COUNTS, LEVEL, MODEL
from .._scans.buckets import Span
from .._scans.skipped_cases import cells_and_cases
from .._scans.windows import Windows, with_period_key
from .calendar import Calendar, Reference
from .history import CONFIDENCE, History, Settings
from .series import PERIOD
from .statuses import periods_with_statuses
from .warning_messages import warn_of_history

COLUMNS = (*COUNTS, "value", "expected", "threshold", "status", "reason", "cause")


@suggest_keywords
def monitor(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    index: str | pl.Expr,
    every: Span,
    reference: Reference,
    by: Columns | None = None,
    weights: Column | None = None,
    metric: str | Metric[...] = "rmse",
    confidence: float = CONFIDENCE,
    until: Any = None,
    margin: float = 0.0,
    label_delay: Span | None = None,
) -> pl.DataFrame:
    """Flag the periods in which a model does worse than in a reference of normal periods.

    Each period after the reference is judged, both overall and in each segment, by several signals:
    the error, missing predictions, bad values, the predictions themselves, the count of rows and
    overdue labels. What is unusual depends on how much the reference periods vary. This table is
    for a dashboard. To page someone, use `incidents`, which groups its alerts.

    A version that replaced another is compared with the reference periods of those before it.
    `Summary.monitor` gives the same table from a summary.

    Parameters
    ----------
    index, every
        A time column and the length of a period, as for `rolling`.
    reference
        `(start, end)`: a time range in which the model behaved normally. It covers the periods that
        begin at or after `start` and before `end`. At least 4 periods are needed, and with 12 or
        more, much smaller changes can be detected.
    metric
        One metric that merges (see `catalog`) and defines which values are worse. A bias can be too
        high or too low.
    confidence
        Sets the false alarm rate. With 0.99, the aim is that each signal has an alert in at most 1%
        of normal periods, whether overall or in any segment. Heavy-tailed errors give more.
    until
        The time up to which the log is complete. A scheduled job should pass the start of the
        current period, such as today's date, so that a log that has stopped gets alerts. Periods
        that begin at or after it are left out. By default the table ends where the data does, and
        the last period's count of rows is not judged, since more may come.
    margin
        By how much the error must be worse than usual to matter, as a share from 0 to 1: 0.1 for
        10%. As in `check`, it is a share of the distance from a perfect score.
    label_delay
        How long after the end of a period its labels are all in, such as "3d". Then a period with
        under half of its usual labels gets an alert. By default, labels are never overdue.
    frame, actual, predicted, by, weights
        As for `evaluate`.

    Returns
    -------
    A row for each model and each period after the reference, both overall and in each segment. A
    version's rows end when another takes its cases.

    - The keys, `model`, `n` and `n_missing`, as in `evaluate`.
    - The `index` column, which holds the start of the period.
    - `level`: how many keys the row is grouped by, which is 0 for the overall result.
    - `value`, `expected`: the metric in this period, and its usual value in the reference.
    - `threshold`: the value beyond which this period gets an alert.
    - `status`: "ok", "alert", or "not tested" if there are too few actuals or too little history.
    - `reason`: the explanation, in words.
    - `cause`: of an alert, the first that applies of "missing", "bad values", "error", "low error",
      "predictions", "rows" and "labels". Otherwise it is null.

    Examples
    --------
    >>> df = pl.DataFrame({"day": range(8), "y": [5, 6, 4, 5, 6, 4, 5, 50], "pred": 0})
    >>> table = df.reg.monitor("y", "pred", index="day", every=1, reference=(0, 6), metric="mae")
    >>> table["day", "status", "reason"].row(-1)
    (7, 'alert', 'mae is 50, against a usual 4.932: too high since 7')
    """
    request, windows = request_by_period(
        frame, actual, predicted, index, every, by, weights, metric
    )
    calendar = Calendar(windows, reference, until, label_delay)
    settings = Settings(
        request.scores[0].metric, request.layout, calendar, Confidence(confidence), margin
    )
    return monitor_table(settings, scan_cells(request), request.input_names)


def request_by_period(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    index: str | pl.Expr,
    every: Span,
    by: Columns | None,
    weights: Column | None,
    metric: str | Metric[...],
) -> tuple[Request, Windows]:
    """Return the request for one metric with the period as its last key, and the periods."""
    request = request_for(
        frame,
        actual,
        predicted,
        takes_targets=True,
        by=by,
        weights=weights,
        metrics=[resolve(metric)],
        index=index,
        skipped="count",
    )
    require_merging(request.scores, "monitor")
    return with_period_key(request, every)


def scan_cells(request: Request) -> Partials:
    """Scan the rows, and return partial results for each segment, period, model and cell.

    They are those that a summary stores, but for the cases that a log's models skipped, which
    `History` adds.
    """
    return cells_and_cases(request, request.plan(Detail.STORED))


def monitor_table(
    settings: Settings, cells: Partials, input_names: Mapping[str, str]
) -> pl.DataFrame:
    """Return the user's table, and issue its warnings. `input_names` are the user's, by slot."""
    layout = settings.layout
    layout.check_names(COLUMNS, totals=True)
    history = History(settings, cells)
    table = periods_with_statuses(history)
    warn_of_history(history, input_names)
    table = table.with_columns(
        settings.calendar.windows.label(pl.col(PERIOD)).alias(layout.keys[-1])
    )
    return layout.present(table.select(*layout.keys, MODEL, LEVEL, *COLUMNS), COLUMNS, totals=True)
