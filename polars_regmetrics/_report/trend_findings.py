"""Words for the section over time: what changed, what could not be judged, and any all-clear."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from .._core.warning import count_noun
from .._engine.layout import LEVEL
from .._gate.rule_rows import NOT_TESTED
from .._monitoring.control_limits import HAS_UNSTABLE_REFERENCE, IS_THRESHOLD_TOO_WIDE
from .._monitoring.series import PERIOD, SERIES
from .._monitoring.statuses import OK, Cause
from .._plot.formatting import format_pair, quote_names, sanitize_text
from .changes import ChangeStatus
from .page import Finding, Table, inconclusive_finding

_TOLD = 5
_LISTED = 50  # changes, in sentences and in the table
_IS_WHOLE = pl.col(LEVEL) == 0
_KINDS = {
    Cause.STOPPED: "stopped",
    Cause.NO_ROWS: "no rows",
    Cause.MISSING: "missing predictions",
    Cause.BAD_VALUES: "bad values",
    Cause.NO_SCORE: "no score",
    Cause.WORSE: "worse",
    Cause.TOO_GOOD: "too good to be true",
}


def group_concurrent_changes(changes: pl.DataFrame) -> list[pl.DataFrame]:
    """The first few clear changes, in groups with the same dates. Each begins with its example."""
    clear = changes.filter("is_clear")
    groups = clear.partition_by("cause", "since", "until", "outcome")[:_TOLD]
    # Where one segment moved the whole, its own figures say more.
    return [
        group.sort(LEVEL, descending=group.height == 2, maintain_order=True) for group in groups
    ]


def change_findings(changes: pl.DataFrame, subject: str) -> Iterator[Finding]:
    groups = group_concurrent_changes(changes)
    untold = changes.filter("is_clear").height - sum(group.height for group in groups)
    for group in groups:
        text = _in_words(group, subject)
        if untold and group is groups[-1]:
            text += f" The table over time lists {count_noun(untold, 'other such change')}."
        yield Finding("trend", text, flagged=True)
    if (brief := changes.filter(~pl.col("is_clear"))).height:
        text = (
            f"For {subject}, the monitor has {count_noun(sum(brief['alerts']), 'alert')} "
            f"{_places(brief)} that chance or a few rows could explain. The table over "
            "time gives the dates."
        )
        yield Finding("trend", text, is_doubt=True)


def changes_table(changes: pl.DataFrame, metric: str) -> Table:
    rows = [
        (
            "All rows" if row[LEVEL] == 0 else row["segment"],
            _KINDS[row["cause"]] + ("" if row["is_clear"] else ", or chance"),
            row["began"],
            row["last"] if row["outcome"] == ChangeStatus.ENDED else row["outcome"],
            row["expected"],
            row["value"],
        )
        for row in changes.head(_LISTED).iter_rows(named=True)
    ]
    caption = f"What changed, with the {metric} of those periods"
    caption += f": the first {_LISTED}" * (changes.height > _LISTED)
    return Table(caption, ["Where", "What", "From", "Until", "Usual", "Then"], rows, text_columns=4)


def caveat_and_all_clear_findings(
    table: pl.DataFrame, left_out: pl.DataFrame, has_alerts: bool, subject: str
) -> Iterator[Finding]:
    """What limits the judgement of the periods in the monitor's table, and any all-clear."""
    labels = ["segment", LEVEL]
    unsteady = pl.concat([left_out[labels], table.filter(HAS_UNSTABLE_REFERENCE)[labels]])
    blind = table.filter(IS_THRESHOLD_TOO_WIDE)[labels]
    untested = table.filter(~_IS_WHOLE, (pl.col("status") == NOT_TESTED).all().over(SERIES))[labels]
    unsure = pl.concat([unsteady, blind])
    whole = table.filter(_IS_WHOLE)
    if not (has_alerts or 0 in unsure[LEVEL]) and (judged := whole.filter(status=OK).height):
        periods = f"the {count_noun(judged, 'later period')} that could be judged"
        text = f"In none of {periods} is {subject} clearly worse than usual."
        if unsure.height:
            text = f"On all rows together, {subject} had no alert in {periods}."
        yield Finding("trend", text)
    if unsteady.height:
        text = (
            f"The periods that should show what is usual were not steady {_places(unsteady)}, so "
            f"{subject} may have changed during them."
        )
        if (odd := left_out.filter(_IS_WHOLE).sort(PERIOD)["when"]).len():
            span = f"{odd[0]} to {odd[-1]}" if len(odd) > 1 else odd[0]
            text += f" On all rows, {count_noun(len(odd), 'period')} had to be left out: {span}."
        yield Finding("trend", text, is_doubt=True)
    if (unjudged := whole.filter(status=NOT_TESTED).sort(PERIOD)).height:
        which = f"For {subject}, the period of {unjudged['when'][-1]}"
        which += f" (one of {unjudged.height:,} such)" * (unjudged.height > 1)
        yield inconclusive_finding("trend", which, sanitize_text(unjudged["reason"][-1]))
    reasons = {
        "there are too few rows or periods": untested,
        "the early periods vary too much for any but a gross change to show": blind,
    }
    for reason, series in reasons.items():
        if series.height:
            places = _places(series)
            yield inconclusive_finding(
                "trend", f"{places[0].upper()}{places[1:]}, {subject} over time", reason
            )


def _in_words(group: pl.DataFrame, subject: str) -> str:
    row: dict[str, Any] = group.row(0, named=True)
    example = "on all rows" if row[LEVEL] == 0 else f"in {quote_names(row['segment'])}"
    example = f" {example}" * (group.height > 1)
    if row["cause"] == Cause.WORSE:
        value, usual = format_pair(row["value"], row["expected"])
        what = f"got clearly worse {_places(group)}: {value} against a usual {usual}{example}"
    else:
        what = (
            f"had an alert {_places(group)}: at first{example}, {sanitize_text(row['reason'], 400)}"
        )
    endings = {
        ChangeStatus.ENDED: f"It ended after the period of {row['last']}.",
        ChangeStatus.GOES_ON: "It has not ended.",
        ChangeStatus.UNKNOWN: (
            f"Whether it outlasted the period of {row['last']} could not be judged."
        ),
    }
    return f"From the period of {row['began']}, {subject} {what}. {endings[row['outcome']]}"


def _places(series: pl.DataFrame) -> str:
    """Words such as "on all rows and in “north”"."""
    segments = series.filter(~_IS_WHOLE)["segment"].unique(maintain_order=True)
    places = ["on all rows"] * (0 in series[LEVEL])
    return " and ".join([*places, f"in {quote_names(*segments)}"] if len(segments) else places)
