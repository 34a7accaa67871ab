"""The section on whether quantiles and intervals hold the share of actuals that they claim."""

import math
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from .._core.score import Score
from .._core.warning import count_noun
from .._diagnosis.reliability import (
    coverage_claims,
    is_interval_forecast,
    pit_histogram,
    reliability,
)
from .._plot import charts
from .._plot.formatting import (
    format_number,
    format_percent,
    quote_names,
    segment_names,
)
from .._results.caveats import UNTESTED_REASON, as_sentence
from .page import Finding, Section, Table, inconclusive_finding
from .study import Study

_MAX_LISTED_SEGMENTS = 50
_MISSES_TWICE_AS_OFTEN = "it misses over twice as often as it should, but chance could explain that"
_CLAIMED, _OBSERVED = pl.col("quantile"), pl.col("below")


def coverage_sections(study: Study) -> Iterator[Section]:
    """Yield the section "Coverage", for the first finite score of a forecast range, if any.

    Failing that, a `coverage` metric without a `level` gets a section that says so.
    """
    for score in study.request.scores:
        value = study.subject_scores[score.name]
        is_finite = value is not None and math.isfinite(value)
        if is_finite and (coverage_claims(score) or study.request.by_level):
            yield _Coverage(study, score).section()
            return
    for score in (score for score in study.request.scores if score.metric.identity == "coverage"):
        share = format_percent(study.subject_scores[score.name])
        finding = inconclusive_finding(
            "calibration",
            f"the intervals of {study.quoted_subject}",
            "the share that they should cover (their `level`) was not given",
            f"{share} of the actuals lie inside them.",
        )
        yield Section("Coverage", [finding], finding.text)


class _Coverage:
    """The tests of the subject model's quantiles or intervals, on all rows and in each segment."""

    def __init__(self, study: Study, score: Score) -> None:
        self._study = study
        self._request = study.pooled_request.with_score(score)
        self._is_interval = is_interval_forecast(self._request)

    def section(self) -> Section:
        """Return the findings, a table of the levels, and tables of the segments that are off."""
        study = self._study
        overall = self._test(())
        explanation = (
            "A forecast of a range is honest if the actuals fall in it as often as it claims. "
            f"These are for {study.quoted_subject}."
        )
        rows = [
            (self._place(claimed), "clearly off" if is_off else "", format_percent(observed))
            for claimed, is_off, observed in overall.sort(_CLAIMED)[
                "quantile", "is_off", "below"
            ].rows()
        ]
        listing = Table(
            "Share of the actuals", ["That lie", "Verdict", "Share"], rows, text_columns=2
        )
        section = Section("Coverage", [*self._findings(overall, "")], explanation, [listing])
        for positions in study.groupings:
            table = self._test(positions)
            keys_label = study.keys_label(positions)
            section.findings += self._findings(table, keys_label)
            if table["is_off"].any():
                section.tables.append(self._segments_table(table.filter("is_off"), keys_label))
        if overall.height and not section.findings:
            where = (
                ", on all rows or in any segment with forecasts"
                if study.groupings
                else " on all rows"
            )
            text = f"{self._describe_first(overall)} No such share is clearly off{where}."
            section.findings.append(Finding("calibration", text))
        if overall.height > 1:
            section.charts.append(
                charts.coverage(overall.sort(_CLAIMED).with_columns(line=pl.lit("")))
            )
        if self._request.scores[0].metric.identity == "crps":
            section.charts.append(charts.pit(pit_histogram(self._request, 10)))
        return section

    def _test(self, key_positions: tuple[int, ...]) -> pl.DataFrame:
        """Return the table of `reliability` with each `segment` named, largest gap first."""
        study = self._study
        request = study.pooled_by(*key_positions).with_score(self._request.scores[0])
        alpha = study.confidence.alpha / (1 + len(study.groupings))
        table = reliability(request, replace(study.confidence, level=1 - alpha))
        is_far = 1 - _OBSERVED > 2 * (1 - _CLAIMED)
        if not self._is_interval:
            is_far |= _OBSERVED > 2 * _CLAIMED
        doubt = pl.when(is_far & ~pl.col("is_off")).then(pl.lit(_MISSES_TWICE_AS_OFTEN))
        table = table.with_columns(
            pl.coalesce(UNTESTED_REASON, doubt), segment=segment_names(table, request.keys)
        )
        table = table.filter(_CLAIMED.is_between(0, 1, "none"))
        return table.sort(-(_OBSERVED - _CLAIMED).abs(), nulls_last=True, maintain_order=True)

    def _findings(self, table: pl.DataFrame, keys_label: str) -> Iterator[Finding]:
        """Yield a finding on the shares that are off, or else on those that could not be judged."""
        off, unjudged = table.filter("is_off"), table.drop_nulls(UNTESTED_REASON)
        rows = off if off.height else unjudged
        if rows.is_empty():
            return
        topic = f"the coverage of {self._study.quoted_subject}"
        example = self._describe_first(rows)
        if keys_label:
            segments = count_noun(table["segment"].n_unique(), "segment")
            topic += f" in {rows['segment'].n_unique():,} of {segments} by {keys_label}"
            example = self._describe_first(rows, f"In {quote_names(rows['segment'][0])}")
        if not off.height:
            yield inconclusive_finding("calibration", topic, rows[UNTESTED_REASON][0], example)
        elif keys_label:
            text = f"{as_sentence(f'{topic} is clearly off')} {example}"
            yield Finding("calibration", text, flagged=True)
        else:
            text = f"{example} That is more than chance would explain."
            yield Finding("calibration", text, flagged=True)

    def _segments_table(self, off: pl.DataFrame, keys_label: str) -> Table:
        shown = off.head(_MAX_LISTED_SEGMENTS)["segment", "quantile", "n", "below"]
        rows = [(name, self._place(q), n, format_percent(p)) for name, q, n, p in shown.rows()]
        caption = "Where the share is clearly off"
        if off.height > shown.height:
            caption += f": the {shown.height} largest gaps of {off.height:,}"
        return Table(
            caption, [keys_label, "Actuals that lie", "Rows", "Share"], rows, text_columns=2
        )

    def _describe_first(self, rows: pl.DataFrame, opening: str = "") -> str:
        claimed, observed = rows["quantile", "below"].row(0)
        return (
            f"{opening or f'For {self._study.quoted_subject}'}, "
            f"{format_number(observed and 100 * observed)}% of the actuals lie "
            f"{self._place(claimed)}, where {100 * claimed:.3g}% should."
        )

    def _place(self, claimed: float) -> str:
        template = "inside the {} interval" if self._is_interval else "below the {} quantile"
        return template.format(f"{100 * claimed:.3g}%")
