"""The section over time: when the metric rose above its early level, where, and until when."""

import math
from contextlib import suppress
from dataclasses import replace

import polars as pl

from .._core.warning import counted
from .._diagnosis.segments import against_reference
from .._engine import scan
from .._engine.buckets import Span
from .._engine.confidence import Confidence
from .._engine.layout import LEVEL
from .._engine.request import Request
from .._engine.roles import Roles
from .._engine.windows import Windows, by_period
from .._gate.outcomes import NOT_TESTED
from .._monitoring.control_limits import MIN_PERIODS, PERIOD, SERIES
from .._monitoring.monitor import ALERT, OK, Monitor, Reference, ShortReference
from .._plot import charts
from .._plot.formatting import apart, label, printable, quoted, segment_names
from .._plot.marks import Chart
from .page import Finding, Section, Table, doubt
from .study import Study
from .wording import introduced

_DRAWN_PERIODS, _LISTED = 500, 50
_EARLY = 0.4  # the share of the periods that show what is usual
_ROWS_AGREE = 0.01  # the p-value below which a period's rows bear out an alert
_IS_WHOLE = pl.col(LEVEL) == 0


def trend(study: Study, every: Span, reference: Reference | None) -> Section:
    model = replace(study.of_subject(study.request), roles=study.pooled.roles)
    model, windows = by_period(model if study.score.merges else model.scoring("mae"), every)
    metric, bucket = model.scores[0].metric, model.keys[-1]
    name, clock = printable(label(metric.name)), printable(windows.index.label)
    mention = name if study.score.merges else introduced(metric)
    pooled = ", with all rows pooled," if study.request.roles.per else ""
    subject = f"the {mention}{pooled} of {study.who}"
    explanation = f"This is {subject} in each period of {every}, labelled by its start."
    section = Section("Over time", [], explanation)

    partials = scan.partials(model, model.keys, model.plan())
    if undated := int(partials.table.filter(pl.col(bucket).is_null())["n"].sum()):
        text = f"{counted(undated, 'row')} of {study.who} could not be placed in time"
        section.findings.append(Finding("trend", f"{text}, as {clock} is missing.", is_doubt=True))
    partials = partials.holding(partials.table.drop_nulls(bucket))
    periods = partials.table.filter(pl.col("n") > 0)[bucket].unique().sort()
    table = pl.DataFrame()
    if len(periods):
        watch = _monitor(study, model, windows, periods, reference)
        with suppress(ShortReference):
            table = watch.table(partials, with_empty_periods=False)
            table = _without_stub(_borne_out(study, model, watch, table))
        section.charts.append(_chart(watch.values(partials), table, bucket, name, clock))
    if table.is_empty():
        few = f"it takes at least {MIN_PERIODS} periods to show what is usual, and one after them"
        section.findings.append(doubt("trend", f"Whether {subject} has changed over time", few))
        return section
    names = {
        "segment": segment_names(table, model.keys[:-1]),
        "when": segment_names(table, [PERIOD]),
    }
    table = table.with_columns(**names).sort(PERIOD)
    section.explanation += f" The periods before {table['when'][0]} show what is usual."
    _add_findings(section, table, subject, name)
    return section


def _monitor(
    study: Study, model: Request, windows: Windows, periods: pl.Series, reference: Reference | None
) -> Monitor:
    early = min(max(MIN_PERIODS, math.ceil(_EARLY * len(periods))), len(periods) - 1)
    # The confidence is for the whole page, so the later periods share its error rate.
    confidence = Confidence(1 - study.confidence.alpha / (len(periods) - early))
    ends = reference or (periods[0], periods[early])
    return Monitor(model.scores[0].metric, model.layout, windows, ends, confidence)


def _borne_out(study: Study, model: Request, watch: Monitor, table: pl.DataFrame) -> pl.DataFrame:
    """An alert stands only if the period's rows bear it out. One large claim does not."""
    if ALERT not in table["status"]:
        return table
    *keys, bucket = model.keys
    start, end = watch.ends
    period = pl.when(pl.col(bucket) >= end).then(bucket)
    rows = model.rows.filter(pl.col(bucket) >= start).with_columns(period)
    # Whatever rows share within a period, the monitor has allowed for.
    model, tests = replace(model, rows=rows, roles=Roles()), []
    for level in table.filter(status=ALERT)[LEVEL].unique():
        part = model.with_keys(*range(level), len(keys))
        found = against_reference(part, study.confidence).rename({part.keys[-1]: PERIOD})
        tests.append(found.with_columns(pl.lit(level, pl.Int64).alias(LEVEL)))
    labels = [*keys, PERIOD, LEVEL]
    found = pl.concat([table.select(labels).clear(), *tests], how="diagonal")
    is_weak = (pl.col("status") == ALERT) & (pl.col("p_value").fill_null(1) >= _ROWS_AGREE)
    table = table.join(found, labels, "left", nulls_equal=True)
    return _not_judged(table, is_weak, "a few rows could have made it look worse")


def _not_judged(table: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
    return table.with_columns(
        status=pl.when(condition).then(pl.lit(NOT_TESTED)).otherwise("status"),
        reason=pl.when(condition).then(pl.lit(reason)).otherwise("reason"),
    )


def _without_stub(table: pl.DataFrame) -> pl.DataFrame:
    """A last period with under half of the usual rows is not over, and is not judged."""
    is_last = pl.col(PERIOD) == pl.max(PERIOD)
    is_thin = pl.col("n") + pl.col("n_missing") < pl.col("usual_n") / 2
    is_stub = is_last & (is_last & _IS_WHOLE & is_thin).any()
    return _not_judged(table, is_stub, "it does not seem to be over yet")


def _chart(values: pl.DataFrame, table: pl.DataFrame, bucket: str, name: str, clock: str) -> Chart:
    line = values.filter(_IS_WHOLE).select("n", "value", time=bucket, line=pl.lit(""), level=0)
    if table.height:
        judged = table.filter(_IS_WHOLE).select("threshold", "status", time=PERIOD)
        line = line.join(judged, "time", "left").with_columns(pl.col("status").fill_null("usual"))
    else:
        line = line.with_columns(threshold=pl.lit(None, pl.Float64), status=pl.lit(NOT_TESTED))
    cut = f", in the last {_DRAWN_PERIODS}" if line.height > _DRAWN_PERIODS else ""
    drawn = line.sort("time").tail(_DRAWN_PERIODS)
    return charts.monitor(drawn, f"{name} by period{cut}", clock, name, top=1)


def _add_findings(section: Section, table: pl.DataFrame, subject: str, name: str) -> None:
    rises, whole = _rises(table), table.filter(_IS_WHOLE)
    for is_over in (False, True):
        if (own := rises.filter(is_over=is_over)).height:
            section.findings.append(Finding("trend", _in_words(own, subject), flagged=True))
    if rises.height:
        rows = [
            (
                "All rows" if level == 0 else segment,
                began,
                until if is_over else "not ended",
                *values,
            )
            for level, segment, began, until, is_over, *values in rises.head(_LISTED)[
                LEVEL, "segment", "began", "until", "is_over", "expected", "value"
            ].rows()
        ]
        caption = f"Where the {name} got clearly worse" + f": the first {_LISTED}" * (
            rises.height > _LISTED
        )
        section.tables.append(
            Table(caption, ["Where", "From", "Until", "Usual", "Last"], rows, text_columns=3)
        )
    elif judged := whole.filter(status=OK).height:
        periods = f"the {counted(judged, 'later period')} that could be judged"
        section.findings.append(
            Finding("trend", f"In none of {periods} is {subject} clearly worse than usual.")
        )
    if (unjudged := whole.filter(status=NOT_TESTED)).height:
        which = f"For {subject}, the period of {unjudged['when'][-1]}"
        which += f" (one of {unjudged.height:,} such)" * (unjudged.height > 1)
        section.findings.append(doubt("trend", which, unjudged["reason"][-1]))
    is_blind = (pl.col("status") == NOT_TESTED).all().over(SERIES)
    if blind := sorted(table.filter(~_IS_WHOLE, is_blind)["segment"].unique()):
        which = f"In {quoted(*blind)}, {subject} over time"
        section.findings.append(doubt("trend", which, "there are too few rows or periods"))


def _rises(table: pl.DataFrame) -> pl.DataFrame:
    """Each run of alerts, with the whole's first and then the latest."""
    judged = table.filter(pl.col("status") != NOT_TESTED).sort(SERIES, PERIOD)
    alerts = judged.with_columns(is_over=pl.col(PERIOD) < pl.max(PERIOD).over(SERIES)).filter(
        status=ALERT
    )
    rises = alerts.group_by(SERIES, "since").last()
    rises = rises.with_columns(began=segment_names(rises, ["since"]), until="when")
    gap = (pl.col("value") - pl.col("expected")).abs()
    return rises.sort(LEVEL, PERIOD, gap, descending=[False, True, True])


def _in_words(rises: pl.DataFrame, subject: str) -> str:
    """The first rise, and where else there was one at the same time."""
    row = rises.row(0, named=True)
    meets = (pl.col(PERIOD) >= row["since"]) & (pl.col("since") <= row[PERIOD])
    segments = rises.filter(~_IS_WHOLE, meets)["segment"].unique(maintain_order=True)
    places = ["on all rows"] * (row[LEVEL] == 0) + (
        [f"in {quoted(*segments)}"] if len(segments) else []
    )
    value, usual = apart(row["value"], row["expected"])
    end = f"It ended after the period of {row['until']}." if row["is_over"] else "It has not ended."
    others = rises.filter(~meets).height
    return (
        f"From the period of {row['began']}, {subject} got clearly worse {' and '.join(places)}: "
        f"{value} against a usual {usual}. {end}"
    ) + f" The table over time lists {counted(others, 'other such change')}." * (others > 0)
