"""Each period's status and reason, from the verdicts on its signals."""

import polars as pl

from .._gate.rule_rows import NOT_TESTED
from .chart import IS_ALERT, IS_EXCUSED, IS_GONE, MAX_ALERTS_WITHOUT_ROWS
from .history import SIGNAL, History
from .measure import Cause
from .panels import BORROWS, LENDER
from .reference_quality import quality_of_reference
from .scales import READING
from .series import (
    MIN_PERIODS,
    MIN_SHARE_OF_USUAL_ROWS,
    MISSING,
    ROW,
    ROWS,
    SOURCE,
    VALUE,
    N,
)
from .usual_data import HAS_LATE_LABELS, IS_FIRST_EVENT
from .versions import IS_REGIONAL, IS_RETIRED

OK = "ok"
ALERT = "alert"


def periods_with_statuses(history: History) -> pl.DataFrame:
    """Return the later periods of each model, with the columns of `monitor` and working ones."""
    readings = history.troubled_readings(history.verdicts)
    alerts = readings.filter(IS_ALERT).with_columns(length="failure_run")
    alerts = history.with_shown_values(alerts)
    alerts = (
        with_reasons(alerts, history)
        .group_by(ROW)
        .agg(pl.first("cause"), pl.col("reason").str.join("; "))
    )
    excused = pl.concat(
        readings.filter(IS_EXCUSED)[ROW]
        for signal, readings in history.verdicts
        if not signal.measure.is_of_log
    )
    row = pl.col(ROW)
    table = (
        history.models.later.join(_thresholds(history), ROW, "left", maintain_order="left")
        .join(quality_of_reference(history), SOURCE, "left", maintain_order="left")
        .join(alerts, ROW, "left", maintain_order="left")
        .with_columns(
            is_excused=row.is_in(excused.implode()),
            is_gone=row.is_in(readings.filter(IS_GONE)[ROW].implode()),
        )
    )
    conditions = _not_tested_conditions(history)
    reasons = pl.Enum([*conditions, "no worse than the reference periods can explain"])
    table = table.with_columns(
        obstacle=pl.coalesce(
            pl.when(flag).then(pl.lit(text, reasons)) for text, flag in conditions.items()
        )
    )
    status = (
        pl.when(pl.col("cause").is_not_null())
        .then(pl.lit(ALERT))
        .when(pl.col("obstacle").is_not_null())
        .then(pl.lit(NOT_TESTED))
        .otherwise(pl.lit(OK))
    )
    plain_reason = pl.col("obstacle").fill_null(reasons.categories[-1]).cast(pl.String)
    table = table.with_columns(
        status=status, reason=pl.coalesce("reason", plain_reason), n_missing=ROWS - N
    )
    if table["borrows"].any():
        lender = pl.format("'{}'", LENDER).fill_null("the earlier versions")
        with_lender = pl.format("{}; judged by the reference of {}", "reason", lender)
        is_borrowed = BORROWS & ~(IS_RETIRED | IS_REGIONAL)
        table = table.with_columns(
            reason=pl.when(is_borrowed).then(with_lender).otherwise("reason")
        )
    return table


def with_reasons(alerts: pl.DataFrame, history: History) -> pl.DataFrame:
    """Add the `reason` of each alert or incident, in the wording of its `SIGNAL`."""
    details = history.models.later.select("has_just_stopped", "bad", has_score=VALUE.is_not_null())
    since = history.settings.calendar.windows.label(pl.col("since")).cast(pl.String)
    # Without a time of midnight or a zero fraction of a second.
    since = since.str.replace(r" 00:00:00\.0+\b.*|\.0+\b", "")
    words = alerts.hstack(details[alerts[ROW]]).with_columns(since).with_row_index("position")
    reasons = pl.repeat(None, alerts.height, dtype=pl.String, eager=True)
    for part in words.partition_by(SIGNAL):
        wording = history.signals[part[SIGNAL][0]].wording
        reasons = reasons.scatter(part["position"], part.with_columns(reason=wording)["reason"])
    return alerts.with_columns(reason=reasons)


def _thresholds(history: History) -> pl.DataFrame:
    """Return each `ROW`'s `expected` score, and its `threshold` on the nearer side."""
    usual = pl.col("usual")
    parts = []
    for signal, readings in history.verdicts:
        if signal.cause == Cause.LOW_ERROR:
            parts.append(readings.filter(IS_ALERT))
        elif signal.cause == Cause.ERROR:
            parts.append(readings if signal.side > 0 else readings.filter(usual > READING))
    table, *others = (part[ROW, "usual", "threshold"] for part in parts)
    for other in others:
        table = table.update(other, ROW) if other.height else table
    show = history.error_signals[0].measure.shown
    return table.select(
        ROW, expected=show(usual), threshold=show(pl.col("threshold")), usual_error=usual
    )


def _not_tested_conditions(history: History) -> dict[str, pl.Expr]:
    """Return each reason for the status "not tested", as text, with its per-row condition.

    They apply to periods without an alert, and the first that holds is reported.
    """
    error = history.error_signals[0].measure.reading
    usual, usual_n = pl.col("usual_error"), pl.col("usual_n")
    if len(history.error_signals) == 2:
        error, usual = error.abs(), usual.abs()
    return {
        "it has stopped, while another model goes on": IS_RETIRED,
        f"it has no rows, and counts as gone after {MAX_ALERTS_WITHOUT_ROWS} alerts": IS_GONE,
        "it has no rows": ROWS == 0,
        "it serves a different mix of segments, so only its segments are judged": IS_REGIONAL,
        f"it has a value in fewer than {MIN_PERIODS} reference periods": usual_n.is_null(),
        "none of its rows has a prediction": MISSING >= ROWS,
        "more rows than usual lack an actual: labels may still be arriving": HAS_LATE_LABELS,
        "it has no score, as with bad data or a constant target: see `audit`": (
            VALUE.fill_nan(None).is_null()
        ),
        "its reference has no non-zero actual, and this period has": IS_FIRST_EVENT,
        "it is past its limit, but all rows or the reference have shown as much": IS_EXCUSED,
        "it has far fewer rows than usual, which may hide a change": (
            MIN_SHARE_OF_USUAL_ROWS * usual_n > N
        ),
        "its error is over twice the usual one, but the reference varies too much to tell": (
            error > pl.max_horizontal(usual + usual.abs(), "largest_error")
        ),
    }
