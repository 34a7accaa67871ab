"""Each period's status and reason, from the outcomes of the tests."""

from enum import StrEnum

import polars as pl

from .._gate.rule_rows import NOT_TESTED
from .._results.layout import MODEL
from .._scans.windows import Windows
from .chart import (
    HAS_HISTORY,
    IS_BEYOND_THRESHOLD,
    IS_FAR_ABOVE_USUAL,
    IS_TOO_GOOD,
    USUAL_N,
)
from .gaps import GAP, IS_GONE, IS_OVERDUE, MAX_GAP_ALERTS
from .panels import REFERENCE_MODEL
from .reference import (
    BAD_VALUES,
    HAS_BAD_VALUES,
    HAS_LATE_LABELS,
    HAS_LOST_ITS_SCORE,
    IS_FIRST_EVENT,
    LACKS_PREDICTIONS,
    MISSING_PREDICTIONS,
)
from .series import (
    BAD,
    CASES,
    MIN_PERIODS,
    MIN_SHARE_OF_USUAL_ROWS,
    MISSING,
    PERIOD,
    ROWS,
    VALUE,
    N,
    at_start_of_run,
)
from .versions import HAS_JUST_STOPPED, IS_REGIONAL, IS_RETIRED

OK = "ok"
ALERT = "alert"
CAUSE = ":cause"  # an alert's most serious cause


class Cause(StrEnum):
    """The kinds of problem that can raise an alert."""

    STOPPED = "stopped"
    NO_ROWS = "no rows"
    MISSING = "missing"
    BAD_VALUES = "bad values"
    NO_SCORE = "no score"
    WORSE = "worse"
    TOO_GOOD = "too good"


def with_statuses(table: pl.DataFrame, metric: str, windows: Windows) -> pl.DataFrame:
    """Add each period's `status` ("ok", "alert" or "not tested") and its `reason` in words.

    The table also gains `CAUSE`, an alert's most serious cause or else null, and `since` is filled
    with the period in which it began. The input must be sorted by series and period; the result has
    the alerts last.
    """
    conditions = {
        cause: condition.fill_null(False) for cause, condition in _alert_conditions().items()
    }
    first_cause = pl.coalesce(
        pl.when(flag).then(pl.lit(cause.value)) for cause, flag in conditions.items()
    )
    table = table.with_columns(first_cause.alias(CAUSE))
    start = at_start_of_run(pl.col(CAUSE).fill_null(""), pl.col(PERIOD))
    table = table.with_columns(since=pl.coalesce("since", start))
    messages = _alert_messages(metric, _format_period(windows.label(pl.col("since"))))
    reasons = (pl.when(flag).then(messages[cause]) for cause, flag in conditions.items())
    alerts = table.drop_nulls(CAUSE).with_columns(
        status=pl.lit(ALERT), reason=pl.concat_str(reasons, separator="; ", ignore_nulls=True)
    )
    untested_reason = pl.coalesce(
        pl.when(flag).then(pl.lit(text)) for text, flag in _not_tested_conditions().items()
    )
    others = table.filter(pl.col(CAUSE).is_null()).with_columns(
        status=pl.when(untested_reason.is_null()).then(pl.lit(OK)).otherwise(pl.lit(NOT_TESTED)),
        reason=untested_reason.fill_null("no worse than the reference periods can explain"),
    )
    is_borrowed = pl.col(REFERENCE_MODEL).ne_missing(pl.col(MODEL)) & ~(IS_RETIRED | IS_REGIONAL)
    lender = pl.format("'{}'", REFERENCE_MODEL).fill_null("the earlier versions")
    reason_with_lender = pl.format("{}; judged by the reference of {}", "reason", lender)
    return pl.concat([others, alerts]).with_columns(
        reason=pl.when(is_borrowed).then(reason_with_lender).otherwise("reason")
    )


def _alert_conditions() -> dict[Cause, pl.Expr]:
    """Return each cause of an alert with its per-row condition, the most serious first."""
    return {
        Cause.STOPPED: HAS_JUST_STOPPED,
        Cause.NO_ROWS: IS_OVERDUE,
        Cause.MISSING: LACKS_PREDICTIONS & ~IS_RETIRED,
        Cause.BAD_VALUES: HAS_BAD_VALUES & ~IS_RETIRED,
        Cause.NO_SCORE: HAS_LOST_ITS_SCORE,
        Cause.WORSE: IS_BEYOND_THRESHOLD,
        Cause.TOO_GOOD: IS_TOO_GOOD,
    }


def _alert_messages(metric: str, since: pl.Expr) -> dict[Cause, pl.Expr]:
    """Return each cause of an alert with a per-row text expression that explains it.

    `metric` is the metric's name, and `since` the text of the period in which the alert began.
    """
    name = pl.lit(metric)
    expected = pl.col("expected")
    score_text = pl.format(
        "{} is {}, against a usual {}", name, _format_number(VALUE), _format_number(expected)
    )
    side = pl.when(expected < VALUE).then(pl.lit("high")).otherwise(pl.lit("low"))

    def count_text(count: pl.Expr, usual: pl.Expr) -> pl.Expr:
        """Return text such as "in 5 of 100 rows, against a usual 1%"."""
        shown = pl.min_horizontal(count, CASES)
        return pl.format(
            "in {} of {} rows, against a usual {}%", shown, CASES, _format_number(100 * usual, 2)
        )

    bad_values_text = "values are NaN, infinite or outside the metric's domain"
    return {
        Cause.STOPPED: pl.lit("it has stopped making predictions, while another model goes on"),
        Cause.NO_ROWS: pl.format(
            "it has had no rows for {} period{}, which is longer than usual",
            GAP,
            pl.when(GAP > 1).then(pl.lit("s")).otherwise(pl.lit("")),
        ),
        Cause.MISSING: pl.format(
            "a prediction or another input is missing {}",
            count_text(MISSING, MISSING_PREDICTIONS.usual_share),
        ),
        # Older summary files did not count bad values.
        Cause.BAD_VALUES: pl.when(BAD > 0)
        .then(pl.format(bad_values_text + " {}", count_text(BAD, BAD_VALUES.usual_share)))
        .otherwise(pl.lit(bad_values_text)),
        Cause.NO_SCORE: pl.format("{} has no value, as when the actual turns constant", name),
        Cause.WORSE: pl.format("{}: too {} since {}", score_text, side, since),
        Cause.TOO_GOOD: pl.format(
            "{}: the error is far too low, as after a leak or a change of units", score_text
        ),
    }


def _not_tested_conditions() -> dict[str, pl.Expr]:
    """Return each reason for the status "not tested", as text, with its per-row condition.

    They apply to periods without an alert, and the first that holds is reported.
    """
    return {
        "it has stopped, and another model serves its cases": IS_RETIRED,
        f"it has no rows, and counts as gone after {MAX_GAP_ALERTS} alerts": IS_GONE,
        "it has no rows": ROWS == 0,
        "it serves a different mix of segments, so only its segments are judged": IS_REGIONAL,
        f"it has a value in fewer than {MIN_PERIODS} reference periods": ~HAS_HISTORY,
        "none of its rows has a prediction": MISSING >= ROWS,
        "more rows than usual lack an actual: labels may still be arriving": HAS_LATE_LABELS,
        "it has no score, as with bad data or a constant target: see `audit`": (
            VALUE.fill_nan(None).is_null()
        ),
        "its reference has no non-zero actual, and this period has": IS_FIRST_EVENT,
        "it has far fewer rows than usual, which may hide a change": (
            N < MIN_SHARE_OF_USUAL_ROWS * USUAL_N
        ),
        "its error is over twice the usual one, but the reference varies too much to tell": (
            IS_FAR_ABOVE_USUAL
        ),
    }


def _format_number(value: pl.Expr, digits: int = 4) -> pl.Expr:
    """Return numbers as text, rounded to `digits` significant figures, without a final ".0"."""
    return value.round_sig_figs(digits).cast(pl.String).str.strip_suffix(".0")


def _format_period(period: pl.Expr) -> pl.Expr:
    """Return periods as text, without a time of midnight or a zero fraction of a second."""
    return period.cast(pl.String).str.replace(r"( 00:00:00)?\.0+\b", "")
