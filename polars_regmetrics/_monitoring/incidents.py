"""`incidents`, which has one row for each thing that went wrong, however many alerts it raised."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column
from .._core.metric import Metric
from .._inference.confidence import Confidence
from .._partials.partials import Partials
from .._requests.frames import AnyFrame
from .._requests.resolution import Columns
from .._scans.buckets import Span
from .alert_runs import find_incidents
from .calendar import Calendar, Reference
from .history import CONFIDENCE, History, Settings
from .monitor import request_by_period, scan_cells
from .warning_messages import warn_of_history

COLUMNS = ("cause", "models", "start", "end", "periods", "is_clear", "value", "expected", "reason")


@suggest_keywords
def incidents(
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
    """Group the alerts of `monitor` into incidents, each with a start and perhaps an end.

    An incident belongs to a segment and a cause, so it outlives a retraining. It ends when the
    periods after its last alert show a recovery, or when its segment is gone.

    A nightly job should page for the incidents that overlap none of the same segment and cause in
    last night's table, open or ended. Late labels can move a `start`, so that alone is no identity.

    Parameters
    ----------
    frame, actual, predicted, index, every, reference, by, weights, metric
        As for `monitor`.
    confidence, until, margin, label_delay
        As for `monitor`.

    Returns
    -------
    A row for each incident.

    - The keys, `level` and `cause`, as in `monitor`.
    - `models`: a list of the models that had its alerts.
    - `start`, `end`: its first period, and the first one after it, or null until it has ended.
    - `periods`: in how many periods it had an alert.
    - `is_clear`: whether chance is an unlikely explanation, given how many periods were judged.
    - `value`, `expected`: the signal over its periods, and the usual one. That is the metric, a
      share of rows, the count of rows in a period, or the predictions' mean or standard deviation.
    - `reason`: the explanation, in words.

    Examples
    --------
    >>> df = pl.DataFrame({"day": range(10), "y": [5, 6, 4, 5, 6, 4, 40, 60, 5, 5], "pred": 0})
    >>> table = df.reg.incidents("y", "pred", index="day", every=1, reference=(0, 6), metric="mae")
    >>> table["cause", "start", "end", "value"].rows()
    [('error', 6, 8, 50.0)]
    """
    request, windows = request_by_period(
        frame, actual, predicted, index, every, by, weights, metric
    )
    calendar = Calendar(windows, reference, until, label_delay)
    settings = Settings(
        request.scores[0].metric, request.layout, calendar, Confidence(confidence), margin
    )
    return incidents_table(settings, scan_cells(request), request.input_names)


def incidents_table(
    settings: Settings, cells: Partials, input_names: Mapping[str, str]
) -> pl.DataFrame:
    """Return the user's table, and issue its warnings. `input_names` are the user's, by slot."""
    layout = replace(
        settings.layout, key_names=settings.layout.key_names[:-1], has_model_column=False
    )
    layout.check_names(COLUMNS, totals=True)
    history = History(settings, cells)
    table = find_incidents(history, Confidence().alpha)
    warn_of_history(history, input_names)
    label = settings.calendar.windows.label
    table = table.with_columns(
        pl.col("models").cast(pl.List(pl.String)),
        start=label(pl.col("start")),
        end=pl.when(pl.col("end").is_not_null()).then(label(pl.col("end"))),
    )
    return layout.present(table, COLUMNS, totals=True, order="start")
