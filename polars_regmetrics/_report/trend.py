"""The section over time, which tells and draws what `monitor` finds."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from .._core.lazy import Chart
from .._core.warning import count_noun
from .._engine.buckets import Span
from .._engine.confidence import Confidence
from .._engine.layout import LEVEL, MODEL, Layout
from .._engine.partials import Partials
from .._engine.windows import TooManyPeriodsError, Windows, with_period_key
from .._gate.rule_rows import NOT_TESTED
from .._monitoring.monitor import (
    CONFIDENCE,
    JudgedPeriods,
    Monitor,
    Reference,
    ShortReferenceError,
    scan_cells,
)
from .._monitoring.series import MIN_PERIODS, PERIOD, SeriesKeys
from .._monitoring.statuses import ALERT
from .._plot import charts
from .._plot.formatting import metric_label, sanitize_text, segment_names
from . import trend_findings
from .changes import IS_FAMILYWISE_ALERT, ChangeStatus, add_change_scores, group_alerts_into_changes
from .page import Finding, Section, inconclusive_finding
from .study import Study
from .wording import label_with_meaning

_DRAWN_PERIODS = 500
_DRAWN_SEGMENTS = 4
_EARLY = 0.4  # the share of the periods that show what is usual
_TOO_FEW = f"it takes at least {MIN_PERIODS} periods to show what is usual, and one after them"


class _History(NamedTuple):
    """All the models by segment and period, and how to monitor them."""

    cells: Partials
    layout: Layout
    windows: Windows
    every: Span
    reference: Reference | None


def trend_sections(study: Study, every: Span, reference: Reference | None) -> list[Section]:
    """A section for the subject and, if that has been replaced, one for the model in service."""
    # All the models are monitored, since one may have taken cases over from another.
    models = replace(study.request.with_score(study.score), roles=study.pooled_request.roles)
    request, windows = with_period_key(
        models if study.score.merges else models.with_metrics("mae"), every
    )
    history = _History(scan_cells(request), request.layout, windows, every, reference)
    sections = [_section("Over time", study, history)]
    if successor := _successor(study, history.cells):
        sections.append(
            _section("Over time, the latest model", study.with_subject(successor), history)
        )
    return sections


def _successor(study: Study, cells: Partials) -> str | None:
    """The model with the most rows in the last scored period, unless the subject has some there."""
    bucket = cells.keys[-1]
    scored = cells.table.filter(pl.col("n") > 0)
    last = scored.filter(pl.col(bucket) == pl.max(bucket)).group_by(MODEL).agg(pl.sum("n"))
    models = last.sort(-pl.col("n"), MODEL)[MODEL].to_list()
    return None if study.subject in models else next(iter(models), None)


def _section(title: str, study: Study, history: _History) -> Section:
    cells, layout, windows, every, reference = history
    metric = cells.plan.scores[0].metric
    bucket = layout.keys[-1]
    name = sanitize_text(metric_label(metric.name))
    clock = sanitize_text(windows.index.label)
    mention = name if study.score.merges else label_with_meaning(metric)
    pooled = ", with all rows pooled," if study.request.roles.per else ""
    subject = f"the {mention}{pooled} of {study.quoted_subject}"
    explanation = f"This is {subject} in each period of {every}, labelled by its start."
    section = Section(title, [], explanation)

    own = cells.table.filter(pl.col(MODEL) == study.subject)
    if undated := int(own.filter(pl.col(bucket).is_null())["n"].sum()):
        text = f"{count_noun(undated, 'row')} of {study.quoted_subject} could not be placed in time"
        section.findings.append(Finding("trend", f"{text}, as {clock} is missing.", is_doubt=True))
    cells = cells.with_table(cells.table.drop_nulls(bucket))
    scores = cells.with_table(own.drop_nulls(bucket)).for_values()
    periods = cells.table.filter(pl.col("n") > 0)[bucket].unique().sort()
    labels = SeriesKeys(layout)
    chart = _Chart(scores, labels, name, clock)
    try:
        ends = reference or _early(periods)
        watch = Monitor(metric, layout, windows, ends, Confidence(CONFIDENCE))
        table, left_out, _ = _judged(study, watch, cells)
    except (ShortReferenceError, TooManyPeriodsError) as error:
        reason = (
            _TOO_FEW if isinstance(error, ShortReferenceError) else sanitize_text(str(error), 400)
        )
        section.findings.append(
            inconclusive_finding("trend", f"Whether {subject} has changed over time", reason)
        )
        section.charts += [chart.unjudged()] if scores.table["n"].sum() else []
        return section
    table, left_out = (_named(t, labels, when=PERIOD) for t in (table, left_out))
    found = add_change_scores(group_alerts_into_changes(table, labels), scores, labels)
    found = _named(_most_urgent_first(found, labels), labels, began="since", last="until")
    section.explanation += (
        f" The periods before {table.sort(PERIOD)['when'][0]} show what is usual."
    )
    section.findings += trend_findings.change_findings(found, subject)
    section.findings += trend_findings.caveat_and_all_clear_findings(
        table, left_out, found.height > 0, subject
    )
    section.tables += [trend_findings.changes_table(found, name)] if found.height else []
    section.charts.append(chart.judged(table, trend_findings.group_concurrent_changes(found)))
    return section


def _early(periods: pl.Series) -> Reference:
    if len(periods) <= MIN_PERIODS:
        raise ShortReferenceError
    return periods[0], periods[max(MIN_PERIODS, math.ceil(_EARLY * len(periods)))]


def _judged(study: Study, watch: Monitor, cells: Partials) -> JudgedPeriods:
    """What the monitor says of the subject, with `IS_FAMILYWISE_ALERT`."""
    is_own = pl.col(MODEL) == study.subject
    usual = watch.judge_periods(cells)
    table = usual.table.filter(is_own)
    if table.is_empty():
        raise ShortReferenceError
    # The page's confidence is for all its periods together, and the monitor's for each alone.
    level = 1 - study.confidence.alpha / table[PERIOD].n_unique()
    strict = table
    if level > CONFIDENCE and ALERT in table["status"]:
        strict = replace(watch, confidence=Confidence(level)).judge_periods(cells).table
    on = [*SeriesKeys(watch.layout).series, PERIOD]
    sure = strict.select(*on, (pl.col("status") == ALERT).alias(IS_FAMILYWISE_ALERT))
    table = table.join(sure, on, "left", nulls_equal=True)
    return usual._replace(table=table, left_out=usual.left_out.filter(is_own))


def _most_urgent_first(found: pl.DataFrame, labels: SeriesKeys) -> pl.DataFrame:
    has_ended = pl.col("outcome") == ChangeStatus.ENDED.value
    gap = (pl.col("value") - pl.col("expected")).abs()
    order = [~pl.col("is_clear"), has_ended, -pl.col("alerts").cast(pl.Int64), pl.col(LEVEL), -gap]
    return found.sort(*order, *labels.segment, "since", nulls_last=True)


def _named(table: pl.DataFrame, labels: SeriesKeys, **periods: str) -> pl.DataFrame:
    """Add the name of each row's `segment`, and words for some columns of periods."""
    words = {name: segment_names(table, [column]) for name, column in periods.items()}
    return table.with_columns(segment=segment_names(table, labels.segment), **words)


class _Chart:
    """The score by period: on all rows, and in the segments that the findings name."""

    def __init__(self, scores: Partials, labels: SeriesKeys, name: str, clock: str) -> None:
        self._scores = scores
        self._labels = labels
        self._name = name
        self._clock = clock

    def unjudged(self) -> Chart:
        nothing = {"threshold": pl.lit(None, pl.Float64), "status": pl.lit(NOT_TESTED)}
        return self._drawn(self._values([]).with_columns(**nothing, line=pl.lit("all rows")))

    def judged(self, table: pl.DataFrame, told: Sequence[pl.DataFrame]) -> Chart:
        keys = self._labels.segment
        on = [*keys, LEVEL]
        examples = [
            group.filter(pl.col(LEVEL) > 0).head(1).select(*on, line="segment") for group in told
        ]
        whole = table.filter(pl.col(LEVEL) == 0).head(1).select(*on, line=pl.lit("all rows"))
        lines = (
            pl.concat([whole, *examples]).unique(on, maintain_order=True).head(1 + _DRAWN_SEGMENTS)
        )
        values = pl.concat([*map(self._values, self._labels.levels)], how="diagonal")
        usual = values.filter(pl.col(PERIOD) < pl.lit(table[PERIOD]).min())
        later = table.select(*values.columns, "threshold", "status")
        periods = pl.concat([usual.with_columns(status=pl.lit("usual")), later], how="diagonal")
        return self._drawn(periods.join(lines, on, nulls_equal=True))

    def _values(self, keys: Sequence[str]) -> pl.DataFrame:
        bucket = self._scores.keys[-1]
        (score,) = self._scores.plan.states
        values = self._scores.regrouped([*keys, bucket]).values()
        level = pl.lit(len(keys), pl.Int64).alias(LEVEL)
        return values.select(*keys, level, pl.col(bucket).alias(PERIOD), "n", value=score)

    def _drawn(self, periods: pl.DataFrame) -> Chart:
        table = periods.select(
            "line", "n", "value", "threshold", "status", level=LEVEL, time=PERIOD
        )
        count = table["line"].n_unique()
        title = f"{self._name} by period" + ", on all rows" * (count == 1)
        title += f", in the last {_DRAWN_PERIODS}" * (table["time"].n_unique() > _DRAWN_PERIODS)
        recent = table.filter(pl.col("time").rank("dense", descending=True) <= _DRAWN_PERIODS)
        return charts.monitor(recent, title, self._clock, self._name, top=count)
