"""The findings and the table of the section "Over time" that put incidents into words."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from .._core.definition import Definition
from .._core.warning import count_noun
from .._monitoring.alert_runs import Outcome
from .._monitoring.measure import Cause
from .._monitoring.panels import BORROWS, LENDER
from .._monitoring.series import MIN_SHARE_OF_USUAL_ROWS, PERIOD
from .._plot.formatting import format_number, format_pair, format_percent, quote_names
from .._results.layout import LEVEL, MODEL
from .page import Finding, Table, inconclusive_finding
from .wording import describe_places, plain, time_labels

MAX_STORIES = 5
_MAX_LISTED = 50
_CAUSE_LABELS = {
    Cause.MISSING: "missing predictions",
    Cause.BAD_VALUES: "bad values",
    Cause.ERROR: "worse",
    Cause.LOW_ERROR: "scores too good to be true",
    Cause.PREDICTIONS: "unusual predictions",
    Cause.ROWS: "an unusual number of rows",
}
_ENDINGS = {
    Outcome.ENDED: "It ended by the period of {end}.",
    Outcome.GONE: "It has had no rows since, or only after a long gap.",
    Outcome.GOES_ON: "It has not ended.",
    Outcome.UNKNOWN: "The data cannot tell whether it went on after the period of {until}.",
}


def story_findings(
    stories: Sequence[pl.DataFrame], statuses: pl.DataFrame, metric: Definition, metric_name: str
) -> Iterator[Finding]:
    """Yield a flagged finding for each of the first `stories`: what, where, when, and its end.

    `statuses` has the monitor's row for each `segment`, model and period.
    """
    for position, story in enumerate(stories[:MAX_STORIES], 1):
        labelled = story.with_columns(
            time_labels(story[name]) for name in ("start", "until", "end")
        )
        row = labelled.row(0, named=True)
        if row["cause"] == Cause.ERROR:
            text = _describe_error(story, statuses, metric, metric_name)
        elif row["cause"] == Cause.MISSING:
            text = _describe_gap(story)
        elif row["cause"] == Cause.ROWS:
            where = describe_places(story).replace("on all rows", "overall")
            count, usual = (
                f"{row[name]:,.1f}".removesuffix(".0") for name in ("value", "expected")
            )
            text = (
                f"From the period of {row['start']}, the number of rows was unusual {where}: "
                f"{count} in a period, against a usual {usual}."
            )
        else:
            text = (
                f"From the period of {row['start']}, {quote_names(*row['models'])} had "
                f"{_CAUSE_LABELS[row['cause']]} {describe_places(story)}: {plain(row['reason'])}."
            )
        if story["shows_overall"].any():
            text += " That shows on all rows too."
        if row["spells"] > 1:
            text += f" It has come and gone, in {row['spells']} spells."
        text += " " + _ENDINGS[row["outcome"]].format(**row)
        if position == MAX_STORIES < len(stories):
            text += f" There {'is' if len(stories) == position + 1 else 'are'} "
            text += f"{count_noun(len(stories) - position, 'more change')}: see “Over time”."
        yield Finding("trend", text, flagged=True)


def _describe_error(
    story: pl.DataFrame, statuses: pl.DataFrame, metric: Definition, metric_name: str
) -> str:
    """Return a sentence on a rise of the error, with its peak and any level since."""
    row: dict[str, Any] = story.row(0, named=True)
    span = story.head(1).select(LEVEL, "segment", "start", "until")
    periods = statuses.join(span, [LEVEL, "segment"]).filter(
        pl.col(MODEL).is_in(row["models"]),
        pl.col(PERIOD) >= pl.col("start"),
        pl.col("value").is_not_nan(),
    )
    periods = periods.with_columns(when=time_labels(periods[PERIOD]))
    is_alert = (pl.col("cause") == Cause.ERROR.value) & (pl.col(PERIOD) <= pl.col("until"))
    badness = metric.direction.badness(pl.col("value"))
    is_full = MIN_SHARE_OF_USUAL_ROWS * pl.median("n") <= pl.col("n")
    peak = periods.sort(is_alert.fill_null(False), is_full, badness, PERIOD, MODEL).tail(1)
    latest = periods.sort(is_full, PERIOD, pl.col(MODEL) == peak[MODEL].item(), MODEL).tail(1)
    value, usual = format_pair(*peak["value", "expected"].row(0))
    lender = peak.select(pl.when(BORROWS).then(LENDER)).item()
    than = f" than that of {quote_names(lender)} was," if lender else ""
    # A model that took over just after the fault can share its last alerts.
    excess = badness - metric.direction.badness(pl.col("expected"))
    hit = periods.filter(is_alert).filter(excess >= excess.max() / 2)[MODEL]
    models = [model for model in row["models"] if model in hit or model in peak[MODEL]]
    whose = f" for {quote_names(peak[MODEL].item())}" if len(models) > 1 else ""
    example = f" in {quote_names(row['segment'])}" if story.height > 1 and row[LEVEL] else ""
    text = (
        f"From the period of {time_labels(story['start'])[0]}, the {metric_name} of "
        f"{quote_names(*models)} got clearly worse{than} {describe_places(story)}. At its "
        f"peak it was {value}{whose}{example} (period of {peak['when'].item()}), against a usual "
        f"{usual}{f' for {quote_names(lender)}' if lender else ''}."
    )
    if latest[PERIOD].item() > peak[PERIOD].item():
        value, when = latest["value", "when"].row(0)
        text += f" Most recently it was {format_number(value)} (period of {when})."
    return text


def _describe_gap(story: pl.DataFrame) -> str:
    """Return a sentence like "“new” has had no predictions for “north” since 1 May (9 rows)"."""
    row: dict[str, Any] = story.row(0, named=True)
    counted = story.filter(pl.col(LEVEL) == row[LEVEL])
    count, size = (round(float(counted[name].sum())) for name in ("count", "size"))
    start = time_labels(story["start"])[0]
    start = f"period {start}" if story["start"].dtype.is_integer() else start
    verb = "had no" if count == size else "lacked"
    when = f"from {start}"
    if row["outcome"] == Outcome.GOES_ON:
        verb, when = f"{'has' if len(row['models']) == 1 else 'have'} {verb}", f"since {start}"
    where = f" for {quote_names(*story['segment'])}" if row[LEVEL] else ""
    rows = ("" if count == size else f"{count:,} of ") + count_noun(size, "row")
    return f"{quote_names(*row['models'])} {verb} predictions{where} {when} ({rows})."


def unclear_findings(incidents: pl.DataFrame) -> Iterator[Finding]:
    """Yield one finding that counts the alerts of the incidents that are not clear, if any."""
    if (unclear := incidents.filter(~pl.col("is_clear"))).height:
        alerts = count_noun(sum(unclear["periods"]), "alert")
        topic = f"the cause of {alerts} {describe_places(unclear)}"
        reason = "chance or a few rows could explain as much"
        yield inconclusive_finding("trend", topic, reason, "“Over time” gives the dates.")


def incidents_table(incidents: pl.DataFrame, metric_name: str, has_one_model: bool) -> Table:
    """Return the page's table of incidents: the clear ones first, and then by their start."""
    shown = incidents.sort(~pl.col("is_clear"), "start", LEVEL, "segment").head(_MAX_LISTED)
    shown = shown.with_columns(time_labels(shown[name]) for name in ("start", "end"))
    rows = []
    for row in shown.iter_rows(named=True):
        is_share = row["cause"] in (Cause.MISSING, Cause.BAD_VALUES)
        rows.append(
            [
                "All rows" if row[LEVEL] == 0 else row["segment"],
                *([] if has_one_model else [", ".join(row["models"])]),
                _CAUSE_LABELS[row["cause"]] + ("" if row["is_clear"] else ", or chance"),
                row["start"],
                row["end"] or row["outcome"],
                *(format_percent(row[v]) if is_share else row[v] for v in ("expected", "value")),
            ]
        )
    caption = f"What changed, in the {metric_name} or in the data"
    if incidents.height > shown.height:
        caption += f": the first {shown.height} of {incidents.height:,}"
    header = ["Where", *([] if has_one_model else ["Models"]), "What", "From", "Over by"]
    return Table(caption, [*header, "Usual", "Average"], rows, text_columns=len(header))
