"""The section "Over time", which words and draws `incidents`, and judges nothing by itself."""

import math
from dataclasses import replace

import polars as pl

from .._core.warning import count_noun
from .._inference.confidence import Confidence
from .._monitoring.alert_runs import find_incidents
from .._monitoring.calendar import Calendar, Reference
from .._monitoring.history import CONFIDENCE, History, Settings, ShortReferenceError
from .._monitoring.monitor import scan_cells
from .._monitoring.series import MIN_PERIODS, PERIOD, SOURCE, SeriesKeys
from .._monitoring.statuses import periods_with_statuses
from .._partials.score import ACTUAL, PREDICTED
from .._plot.formatting import metric_label, sanitize_text
from .._requests.request import Request
from .._results.layout import MODEL
from .._scans.buckets import Span
from .._scans.windows import TooManyPeriodsError, with_period_key
from .page import Section, inconclusive_finding
from .stories import stories
from .study import Study
from .trend_caveats import caveats_and_all_clear, early_handover_findings
from .trend_chart import scores_by_period, trend_chart, with_segment_names
from .trend_findings import MAX_STORIES, incidents_table, story_findings, unclear_findings
from .wording import label_with_meaning, plain, time_labels

_DEFAULT_REFERENCE_SHARE = 0.4  # the share of the periods, from the start, in the reference
_TOO_FEW_PERIODS = (
    f"it takes at least {MIN_PERIODS} periods to show what is usual, and one after them"
)


def trend_section(
    study: Study, request: Request, every: Span, reference: Reference | None
) -> Section:
    """Return the section "Over time", on all the models of the user's `request`.

    `reference` gives the normal periods, as for `monitor`. MAE is used if the ranking metric cannot
    be merged from partial results. If there are too few or too many periods to monitor, a finding
    says so and the chart has only the scores.
    """
    request = replace(request.with_score(study.score), roles=request.roles.pooled(), baseline=None)
    if study.is_point_forecast:  # an infinite value is bad data, and not a large error as well
        inputs = pl.col(request.columns_of([ACTUAL, PREDICTED]))
        request = request.with_rows(request.rows.with_columns(inputs + 0 * inputs))
    request, windows = with_period_key(
        request if study.score.merges else request.with_metrics("mae"), every
    )
    metric = request.scores[0].metric
    metric_name = sanitize_text(metric_label(metric.name))
    mention = metric_name if study.score.merges else label_with_meaning(metric)
    mention += ", with all rows pooled," if study.request.roles.per else ""
    explanation = f"This is the {mention} in each period of {every}, labelled by its start."
    section = Section("Over time", [], explanation)

    cells = scan_cells(request)
    bucket = request.keys[-1]
    undated = cells.table.filter(pl.col(bucket).is_null()).group_by(MODEL).agg(pl.sum("n"))
    if undated_count := max(undated["n"], default=0):
        reason = f"{study.index_label} is missing there"
        topic = f"changes in {count_noun(undated_count, 'row')}"
        section.findings.append(inconclusive_finding("trend", topic, reason))
    cells = cells.with_table(cells.table.drop_nulls(bucket))
    keys = SeriesKeys(request.layout)
    scores = scores_by_period(cells, keys)
    try:
        calendar = Calendar(
            windows, reference or _default_reference(scores[PERIOD].unique().sort())
        )
        history = History(Settings(metric, request.layout, calendar, Confidence(CONFIDENCE)), cells)
        statuses = with_segment_names(periods_with_statuses(history), keys)
        if statuses.is_empty():
            raise ShortReferenceError
    except (ShortReferenceError, TooManyPeriodsError) as error:
        reason = _TOO_FEW_PERIODS if isinstance(error, ShortReferenceError) else plain(str(error))
        section.findings.append(inconclusive_finding("trend", "changes over time", reason))
        if scores.height:
            section.charts.append(trend_chart(study, scores, None, [], metric_name))
        return section

    incidents = with_segment_names(find_incidents(history, study.confidence.alpha), keys)
    incidents = incidents.cast({"models": pl.List(pl.String)})
    faults = stories(incidents, history.periods[PERIOD], metric)
    serving = statuses.filter(~pl.col(MODEL).is_in(list(study.service.successors)))
    left_out = with_segment_names(history.left_out.join(serving, SOURCE, "semi"), keys)
    doubts = [*unclear_findings(incidents), *early_handover_findings(study, statuses)]
    section.findings += [
        *story_findings(faults, statuses, metric, metric_name),
        *doubts,
        *caveats_and_all_clear(serving, left_out, bool(faults or doubts), metric_name),
    ]
    usual_periods = time_labels(history.periods.filter("in_reference")[PERIOD])
    section.explanation += (
        f" The periods from {usual_periods[0]} to {usual_periods[-1]} show what is usual."
    )
    if incidents.height:
        section.explanation += " Each red ring or line is an alert of a change in the table."
        section.tables.append(incidents_table(incidents, metric_name, len(study.models) == 1))
    section.charts.append(trend_chart(study, scores, statuses, faults[:MAX_STORIES], metric_name))
    return section


def _default_reference(periods: pl.Series) -> Reference:
    """Return the (start, exclusive end) of a reference made of the first 40% of sorted `periods`.

    It holds at least `MIN_PERIODS`. Raise `ShortReferenceError` if no period would be left after
    it.
    """
    if len(periods) <= MIN_PERIODS:
        raise ShortReferenceError
    return periods[0], periods[max(MIN_PERIODS, math.ceil(_DEFAULT_REFERENCE_SHARE * len(periods)))]
