"""The findings and table of the section "Over time": what changed, and what was not judged."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from .._core.warning import count_noun
from .._gate.rule_rows import NOT_TESTED
from .._monitoring.alert_runs import Outcome
from .._monitoring.measure import Cause
from .._monitoring.reference_quality import HAS_UNSTABLE_REFERENCE, IS_THRESHOLD_TOO_WIDE
from .._monitoring.series import PERIOD, SERIES
from .._monitoring.statuses import OK
from .._plot.formatting import format_pair, quote_names, sanitize_text
from .._results.layout import LEVEL
from .page import Finding, Table, inconclusive_finding

_MAX_DESCRIBED_GROUPS = 5
_MAX_LISTED_CHANGES = 50
_IS_OVERALL = pl.col(LEVEL) == 0
_CAUSE_LABELS = {
    Cause.MISSING: "missing predictions",
    Cause.BAD_VALUES: "bad values",
    Cause.ERROR: "worse",
    Cause.LOW_ERROR: "too good to be true",
    Cause.PREDICTIONS: "unusual predictions",
    Cause.ROWS: "count of rows",
}


def group_concurrent_changes(changes: pl.DataFrame) -> list[pl.DataFrame]:
    """Return up to five tables, each of the clear changes with one cause, start, end and outcome.

    A table's first row is the example to quote: the overall change if there is one, but the
    segment's if just one segment changed with it.
    """
    clear = changes.filter("is_clear")
    groups = clear.partition_by("cause", "start", "until", "outcome")[:_MAX_DESCRIBED_GROUPS]
    # If a single segment caused the overall change, that segment's figures are more informative.
    return [
        group.sort(LEVEL, descending=group.height == 2, maintain_order=True) for group in groups
    ]


def change_findings(changes: pl.DataFrame, topic: str) -> Iterator[Finding]:
    """Yield a flagged finding for each of up to five groups of clear, concurrent changes.

    If other changes could be due to chance, one unflagged finding then counts their alerts. `topic`
    is a phrase such as "the MAE of “new”".
    """
    groups = group_concurrent_changes(changes)
    undescribed_count = changes.filter("is_clear").height - sum(group.height for group in groups)
    for group in groups:
        text = _describe_change(group, topic)
        if undescribed_count and group is groups[-1]:
            text += (
                f" The table over time lists {count_noun(undescribed_count, 'other such change')}."
            )
        yield Finding("trend", text, flagged=True)
    if (unclear := changes.filter(~pl.col("is_clear"))).height:
        text = (
            f"For {topic}, the monitor has {count_noun(sum(unclear['periods']), 'alert')} "
            f"{_describe_places(unclear)} that chance or a few rows could explain. The table over "
            "time gives the dates."
        )
        yield Finding("trend", text, unjudged="some periods")


def changes_table(changes: pl.DataFrame, metric_name: str) -> Table:
    """Return the page's table of the first 50 `changes`, with a row for each.

    It gives the segment, the cause, the start, the end (or "not ended" or "not known"), the usual
    score and the score during the change.
    """
    rows = [
        (
            "All rows" if row[LEVEL] == 0 else row["segment"],
            _CAUSE_LABELS[row["cause"]] + ("" if row["is_clear"] else ", or chance"),
            row["began"],
            row["last"] if row["outcome"] == Outcome.ENDED else row["outcome"],
            row["expected"],
            row["value"],
        )
        for row in changes.head(_MAX_LISTED_CHANGES).iter_rows(named=True)
    ]
    caption = f"What changed, in the {metric_name} or in the data"
    if changes.height > _MAX_LISTED_CHANGES:
        caption += f": the first {_MAX_LISTED_CHANGES}"
    return Table(caption, ["Where", "What", "From", "Until", "Usual", "Then"], rows, text_columns=4)


def caveat_and_all_clear_findings(
    table: pl.DataFrame, left_out: pl.DataFrame, has_alerts: bool, topic: str
) -> Iterator[Finding]:
    """Yield unflagged findings on what the monitor could not judge, after any all-clear.

    The all-clear needs no alerts, an overall period that passed, and a reliable overall reference.
    The caveats are on unstable references, untested periods or segments, and thresholds too wide to
    detect much. `table` holds the monitored periods, and `left_out` the reference's outliers.
    """
    labels = ["segment", LEVEL]
    unstable = pl.concat([left_out[labels], table.filter(HAS_UNSTABLE_REFERENCE)[labels]])
    too_wide = table.filter(IS_THRESHOLD_TOO_WIDE)[labels]
    is_never_tested = (pl.col("status") == NOT_TESTED).all().over(SERIES)
    untested = table.filter(~_IS_OVERALL, is_never_tested)[labels]
    unreliable = pl.concat([unstable, too_wide])
    overall = table.filter(_IS_OVERALL)
    ok_count = overall.filter(status=OK).height
    if ok_count and not has_alerts and 0 not in unreliable[LEVEL]:
        periods = f"the {count_noun(ok_count, 'later period')} that could be judged"
        text = f"In none of {periods} is {topic} clearly worse than usual."
        if unreliable.height:
            text = f"On all rows together, {topic} had no alert in {periods}."
        yield Finding("trend", text)
    if unstable.height:
        text = (
            f"The periods that should show what is usual were not steady "
            f"{_describe_places(unstable)}, so {topic} may have changed during them."
        )
        if (outlier_periods := left_out.filter(_IS_OVERALL).sort(PERIOD)["when"]).len():
            span = (
                f"{outlier_periods[0]} to {outlier_periods[-1]}"
                if len(outlier_periods) > 1
                else outlier_periods[0]
            )
            count = count_noun(len(outlier_periods), "period")
            text += f" On all rows, {count} had to be left out: {span}."
        yield Finding("trend", text, unjudged="some periods")
    if (unjudged := overall.filter(status=NOT_TESTED).sort(PERIOD)).height:
        which = f"For {topic}, the period of {unjudged['when'][-1]}"
        if unjudged.height > 1:
            which += f" (one of {unjudged.height:,} such)"
        yield inconclusive_finding("trend", which, sanitize_text(unjudged["reason"][-1]))
    reasons = {
        "there are too few rows or periods": untested,
        "the early periods vary so much that only a very large change would show": too_wide,
    }
    for reason, series in reasons.items():
        if series.height:
            places = _describe_places(series)
            yield inconclusive_finding(
                "trend", f"{places[0].upper()}{places[1:]}, {topic} over time", reason
            )


def _describe_change(group: pl.DataFrame, topic: str) -> str:
    """Return two sentences on a group of concurrent changes: what began when, and whether it ended.

    They name the group's segments, and quote the scores or the reason of its first row.
    """
    row: dict[str, Any] = group.row(0, named=True)
    example = "on all rows" if row[LEVEL] == 0 else f"in {quote_names(row['segment'])}"
    example = f" {example}" if group.height > 1 else ""
    if row["cause"] == Cause.ERROR:
        value, usual = format_pair(row["value"], row["expected"])
        what = (
            f"got clearly worse {_describe_places(group)}: {value} against a usual {usual}{example}"
        )
    else:
        reason = sanitize_text(row["reason"], 400)
        detail = f"{example}, {reason}" if example else f" {reason}"
        what = f"had an alert {_describe_places(group)}:{detail}"
    endings = {
        Outcome.ENDED: f"It ended after the period of {row['last']}.",
        Outcome.GONE: "It has had no rows since, or only after a long gap.",
        Outcome.GOES_ON: "It has not ended.",
        Outcome.UNKNOWN: (
            f"Whether it went on after the period of {row['last']} could not be judged."
        ),
    }
    return f"From the period of {row['began']}, {topic} {what}. {endings[row['outcome']]}"


def _describe_places(series: pl.DataFrame) -> str:
    """Return a phrase for the segments in `series`, such as "on all rows and in “north”"."""
    segments = series.filter(~_IS_OVERALL)["segment"].unique(maintain_order=True)
    places = ["on all rows"] if 0 in series[LEVEL] else []
    if len(segments):
        places.append(f"in {quote_names(*segments)}")
    return " and ".join(places)
