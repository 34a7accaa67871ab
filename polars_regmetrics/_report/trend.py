"""The section "Over time", which describes and draws what `monitor` finds."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from .._core.lazy import Chart
from .._core.warning import count_noun
from .._gate.rule_rows import NOT_TESTED
from .._inference.confidence import Confidence
from .._monitoring.alert_runs import Outcome, find_incidents
from .._monitoring.calendar import Calendar, Reference
from .._monitoring.history import CONFIDENCE, History, Settings, ShortReferenceError
from .._monitoring.monitor import scan_cells
from .._monitoring.series import MIN_PERIODS, PERIOD, SOURCE, SeriesKeys
from .._monitoring.statuses import periods_with_statuses
from .._partials.partials import Partials
from .._plot import charts
from .._plot.formatting import metric_label, sanitize_text, segment_names
from .._results.layout import LEVEL, MODEL, Layout
from .._scans.buckets import Span
from .._scans.windows import TooManyPeriodsError, Windows, with_period_key
from . import trend_findings
from .page import Finding, Section, inconclusive_finding
from .study import Study
from .wording import label_with_meaning

_MAX_DRAWN_PERIODS = 500
_MAX_DRAWN_SEGMENTS = 4
_DEFAULT_REFERENCE_SHARE = 0.4  # the share of the periods, from the start, in the reference
_TOO_FEW_PERIODS = (
    f"it takes at least {MIN_PERIODS} periods to show what is usual, and one after them"
)


class _Scanned(NamedTuple):
    """The partial results of all models by segment and period, and the settings to monitor them."""

    cells: Partials
    layout: Layout
    windows: Windows
    every: Span
    reference: Reference | None


def trend_sections(study: Study, every: Span, reference: Reference | None) -> list[Section]:
    """Return a list with the section "Over time" for the report's main model, by `every`.

    `reference` gives the normal periods, as for `monitor`. If the model has no scored rows in the
    last period, a second section follows for the model that has most. MAE is used if the ranking
    metric cannot be merged from partial results.
    """
    # All the models are monitored, since one may have taken cases over from another.
    all_models = replace(study.request.with_score(study.score), roles=study.pooled_request.roles)
    request, windows = with_period_key(
        all_models if study.score.merges else all_models.with_metrics("mae"), every
    )
    scanned = _Scanned(scan_cells(request), request.layout, windows, every, reference)
    sections = [_trend_section("Over time", study, scanned)]
    if successor := _find_successor(study, scanned.cells):
        sections.append(
            _trend_section("Over time, the latest model", study.with_subject(successor), scanned)
        )
    return sections


def _find_successor(study: Study, cells: Partials) -> str | None:
    """Return the name of the model with the most scored rows in the last period that has any.

    Return None if the subject model has scored rows in that period, or if no period has any.
    """
    bucket = cells.keys[-1]
    scored = cells.table.filter(pl.col("n") > 0)
    last = scored.filter(pl.col(bucket) == pl.max(bucket)).group_by(MODEL).agg(pl.sum("n"))
    models = last.sort(-pl.col("n"), MODEL)[MODEL].to_list()
    return None if study.subject in models else next(iter(models), None)


def _trend_section(title: str, study: Study, scanned: _Scanned) -> Section:
    """Monitor the subject model, and return a section on how its score changed over time.

    It has findings, a chart of the score by period, and a table of any changes. If there are too
    few or too many periods to monitor, a finding says so and the chart has only the scores.
    """
    cells, layout, windows, every, reference = scanned
    metric = cells.plan.scores[0].metric
    bucket = layout.keys[-1]
    metric_name = sanitize_text(metric_label(metric.name))
    index_name = sanitize_text(windows.index.label)
    metric_mention = metric_name if study.score.merges else label_with_meaning(metric)
    pooling_note = ", with all rows pooled," if study.request.roles.per else ""
    topic = f"the {metric_mention}{pooling_note} of {study.quoted_subject}"
    explanation = f"This is {topic} in each period of {every}, labelled by its start."
    section = Section(title, [], explanation)

    subject_cells = cells.table.filter(pl.col(MODEL) == study.subject)
    if undated_count := int(subject_cells.filter(pl.col(bucket).is_null())["n"].sum()):
        text = (
            f"{count_noun(undated_count, 'row')} of {study.quoted_subject} "
            f"could not be placed in time, as {index_name} is missing."
        )
        section.findings.append(Finding("trend", text, unjudged="some periods"))
    cells = cells.with_table(cells.table.drop_nulls(bucket))
    scores = cells.with_table(subject_cells.drop_nulls(bucket)).for_values()
    periods = cells.table.filter(pl.col("n") > 0)[bucket].unique().sort()
    labels = SeriesKeys(layout)
    chart = _TrendChart(scores, labels, metric_name, index_name)
    try:
        calendar = Calendar(windows, reference or _default_reference(periods))
        history = History(Settings(metric, layout, calendar, Confidence(CONFIDENCE)), cells)
        table = periods_with_statuses(history).filter(pl.col(MODEL) == study.subject)
        if table.is_empty():
            raise ShortReferenceError
    except (ShortReferenceError, TooManyPeriodsError) as error:
        reason = (
            _TOO_FEW_PERIODS
            if isinstance(error, ShortReferenceError)
            else sanitize_text(str(error), 400)
        )
        section.findings.append(
            inconclusive_finding("trend", f"Whether {topic} has changed over time", reason)
        )
        if scores.table["n"].sum():
            section.charts.append(chart.draw_scores_only())
        return section
    table = _with_display_names(table, labels, when=PERIOD)
    left_out = _with_display_names(
        history.left_out.join(table, SOURCE, "semi"), labels, when=PERIOD
    )
    changes = find_incidents(history, study.confidence.alpha, study.subject)
    changes = _with_display_names(
        _most_urgent_first(changes, labels), labels, began="start", last="until"
    )
    section.explanation += (
        f" The periods before {table.sort(PERIOD)['when'][0]} show what is usual."
    )
    section.findings += trend_findings.change_findings(changes, topic)
    section.findings += trend_findings.caveat_and_all_clear_findings(
        table, left_out, has_alerts=changes.height > 0, topic=topic
    )
    if changes.height:
        section.tables.append(trend_findings.changes_table(changes, metric_name))
    section.charts.append(
        chart.draw_with_statuses(table, trend_findings.group_concurrent_changes(changes))
    )
    return section


def _default_reference(periods: pl.Series) -> Reference:
    """Return the (start, exclusive end) of a reference made of the first 40% of sorted `periods`.

    It holds at least `MIN_PERIODS`. Raise `ShortReferenceError` if no period would be left after
    it.
    """
    if len(periods) <= MIN_PERIODS:
        raise ShortReferenceError
    return periods[0], periods[max(MIN_PERIODS, math.ceil(_DEFAULT_REFERENCE_SHARE * len(periods)))]


def _most_urgent_first(changes: pl.DataFrame, labels: SeriesKeys) -> pl.DataFrame:
    """Return `changes` sorted with the clear ones first, and among them those that have not ended.

    Ties go to more alerts, then to all rows before a segment, then to the larger change in score.
    """
    has_ended = pl.col("outcome") == Outcome.ENDED.value
    gap = (pl.col("value") - pl.col("expected")).abs()
    order = [~pl.col("is_clear"), has_ended, -pl.col("periods"), pl.col(LEVEL), -gap]
    return changes.sort(*order, *labels.segment, "start", nulls_last=True)


def _with_display_names(table: pl.DataFrame, labels: SeriesKeys, **periods: str) -> pl.DataFrame:
    """Return `table` with a text column `segment` that names each row's segment.

    Each keyword adds a column of that name too, with the given column of periods as text.
    """
    period_names = {name: segment_names(table, [column]) for name, column in periods.items()}
    return table.with_columns(segment=segment_names(table, labels.segment), **period_names)


class _TrendChart:
    """A builder of one model's chart of its score by period, overall and in changed segments."""

    def __init__(
        self, scores: Partials, labels: SeriesKeys, metric_name: str, index_name: str
    ) -> None:
        self._scores = scores
        self._labels = labels
        self._metric_name = metric_name
        self._index_name = index_name

    def draw_scores_only(self) -> Chart:
        """Return a chart of the overall score by period, with no thresholds or alerts."""
        untested_columns = {"threshold": pl.lit(None, pl.Float64), "status": pl.lit(NOT_TESTED)}
        return self._draw(
            self._period_scores([]).with_columns(**untested_columns, line=pl.lit("all rows"))
        )

    def draw_with_statuses(
        self, table: pl.DataFrame, change_groups: Sequence[pl.DataFrame]
    ) -> Chart:
        """Return a chart of the score by period, with the thresholds and statuses in `table`.

        It has a line for all rows and for the first segment of each of `change_groups`, up to four
        segments. Periods before those in the monitor's `table` are drawn as "usual".
        """
        keys = self._labels.segment
        on = [*keys, LEVEL]
        examples = [
            group.filter(pl.col(LEVEL) > 0).head(1).select(*on, line="segment")
            for group in change_groups
        ]
        overall = table.filter(pl.col(LEVEL) == 0).head(1).select(*on, line=pl.lit("all rows"))
        lines = (
            pl.concat([overall, *examples])
            .unique(on, maintain_order=True)
            .head(1 + _MAX_DRAWN_SEGMENTS)
        )
        values = pl.concat([*map(self._period_scores, self._labels.levels)], how="diagonal")
        earlier = values.filter(pl.col(PERIOD) < pl.lit(table[PERIOD]).min())
        later = table.select(*values.columns, "threshold", "status")
        periods = pl.concat([earlier.with_columns(status=pl.lit("usual")), later], how="diagonal")
        return self._draw(periods.join(lines, on, nulls_equal=True))

    def _period_scores(self, keys: Sequence[str]) -> pl.DataFrame:
        """Return the keys, `LEVEL`, `PERIOD`, `n` and `value` for each group and period."""
        bucket = self._scores.keys[-1]
        (score,) = self._scores.plan.states
        values = self._scores.regrouped([*keys, bucket]).values()
        level = pl.lit(len(keys), pl.Int64).alias(LEVEL)
        return values.select(*keys, level, pl.col(bucket).alias(PERIOD), "n", value=score)

    def _draw(self, periods: pl.DataFrame) -> Chart:
        """Return the monitor's chart of the last 500 periods, from a row per line and period."""
        table = periods.select(
            "line", "n", "value", "threshold", "status", level=LEVEL, time=PERIOD
        )
        line_count = table["line"].n_unique()
        title = f"{self._metric_name} by period"
        if line_count == 1:
            title += ", on all rows"
        if table["time"].n_unique() > _MAX_DRAWN_PERIODS:
            title += f", in the last {_MAX_DRAWN_PERIODS}"
        recent = table.filter(pl.col("time").rank("dense", descending=True) <= _MAX_DRAWN_PERIODS)
        return charts.monitor(recent, title, self._index_name, self._metric_name, top=line_count)
