"""The sections on whether predictions are right on average, or hold the share they claim."""

import math
from collections.abc import Iterator

import polars as pl

from .._core.metric import resolve
from .._core.warning import count_noun
from .._diagnosis.calibration import calibration_table, overall_bias
from .._diagnosis.decomposition import decomposition
from .._diagnosis.reliability import (
    coverage_claims,
    is_interval_forecast,
    pit_histogram,
    reliability,
)
from .._engine.score import Score
from .._plot import charts, residual_charts
from .._plot.formatting import (
    decimal_places,
    format_fixed,
    format_number,
    format_percent,
    sanitize_text,
)
from .page import Finding, Section, Table, inconclusive_finding
from .study import Study
from .wording import describe_bias

GRID_BINS = 40  # cells along each axis of a chart of rows


def calibration_sections(study: Study) -> Iterator[Section]:
    if study.is_point_forecast:
        yield _of_the_mean(study)
    for score in study.request.scores:
        value = study.subject_scores[score.name]
        if (
            (coverage_claims(score) or study.request.by_level)
            and value is not None
            and math.isfinite(value)
        ):
            yield _of_shares(study, score)
            return
    for score in (score for score in study.request.scores if score.metric.identity == "coverage"):
        inside = (
            f"{format_percent(study.subject_scores[score.name])} of the actuals lie inside "
            "the intervals"
        )
        found = inconclusive_finding(
            "calibration", f"For {study.quoted_subject}, {inside}. That", "no `level` was given"
        )
        yield Section("Coverage", [found], found.text)


def _of_the_mean(study: Study) -> Section:
    model = study.pooled_request
    table = calibration_table(model, 10, study.confidence)
    explanation = (
        f"The rows are sorted into ranges by what {study.quoted_subject} predicts. Where "
        "it is right on "
        "average, the mean actual equals the mean prediction, and the dot lies on the dashed line."
    )
    title = f"Ranges of the prediction, with {study.confidence_label} intervals"
    drawn = [
        charts.calibration(table.with_columns(model=pl.lit(study.subject)), title, study.target),
        residual_charts.actual_vs_predicted(model, GRID_BINS),
    ]
    return Section(
        "Right on average?",
        [_bias(study), *_ranges(study, table)],
        explanation,
        [*_parts(study)],
        drawn,
    )


def _bias(study: Study) -> Finding:
    bias, lower, upper, p_value, reason = overall_bias(study.pooled_request, study.confidence)
    if reason:
        return inconclusive_finding(
            "bias", f"Whether {study.quoted_subject} is too high or too low overall", reason
        )
    if p_value < study.confidence.alpha:
        text = f"Overall, {study.quoted_subject} predicts {describe_bias(bias)} on average"
        return Finding("bias", f"{text}, which is more than chance would explain.", flagged=True)
    span = (
        f": on average it is likely between {describe_bias(lower)} and {describe_bias(upper)}"
        if lower < 0 < upper
        else ""
    )
    return Finding(
        "bias", f"Overall, {study.quoted_subject} is not clearly too high or too low{span}."
    )


def _ranges(study: Study, table: pl.DataFrame) -> Iterator[Finding]:
    gap = pl.col("mean_predicted") - pl.col("mean_actual")
    off = table.filter(pl.col("p_adjusted") < study.confidence.alpha).sort(gap.abs())
    unjudged = table.filter(pl.col("p_adjusted").is_null())
    ranges = count_noun(table.height, "range")
    if off.height:
        name, size = off.select("bin", gap).row(-1)
        text = (
            f"{study.quoted_subject} is clearly off on average in {off.height} of {ranges} of its "
            f"predictions. Where {sanitize_text(name)} it is {describe_bias(size)}."
        )
        yield Finding("calibration", text, flagged=True)
    elif unjudged.height < table.height:
        among = (
            f"the {count_noun(table.height - unjudged.height, 'range')} that could be judged"
            if unjudged.height
            else f"{ranges} of the predictions"
        )
        yield Finding(
            "calibration",
            f"Of {among}, none is clearly too high or too low for {study.quoted_subject}.",
        )
    if unjudged.height:
        subject = f"{unjudged.height} of {ranges} of the predictions of {study.quoted_subject}"
        yield inconclusive_finding("calibration", subject, unjudged["untested"][0])


def _parts(study: Study) -> Iterator[Table]:
    split = decomposition(study.pooled_request, resolve("mse"))
    score, gained, start = split["score", "discrimination", "uncertainty"].row(0)
    if score and score < float("inf") and start < float("inf"):
        places = min(decimal_places(score, 3), decimal_places(max(start, score), 14))
        score, gained, start = (round(value, places) for value in (score, gained, start))
        parts = {
            "Always predicting the mean would give": start,
            "− gained by telling high rows from low": gained,
            # From the rounded parts, so that what is shown adds up.
            "+ lost by predicting the wrong level": score - start + gained,
            "= the average squared miss": score,
        }
        yield Table(
            "What makes up the average squared miss",
            ["Part", "Size"],
            [(k, format_fixed(v, places)) for k, v in parts.items()],
        )


def _of_shares(study: Study, score: Score) -> Section:
    model = study.pooled_request.with_score(score)
    place = "inside the {} interval" if is_interval_forecast(model) else "below the {} quantile"
    table = reliability(model, study.confidence).filter(pl.col("quantile").is_between(0, 1, "none"))
    by_gap = table.sort((pl.col("below") - pl.col("quantile")).abs(), maintain_order=True)
    off = by_gap.filter("is_off")
    unjudged = by_gap.drop_nulls("reason")

    def fact(rows: pl.DataFrame) -> str:
        claimed, observed = rows["quantile", "below"].row(-1)
        share = f"{100 * claimed:.3g}%"
        found = f"{format_number(100 * observed)}% of the actuals lie {place.format(share)}"
        return f"For {study.quoted_subject}, {found}, where {share} should."

    findings = []
    if off.height:
        findings = [
            Finding(
                "calibration", f"{fact(off)} That is more than chance would explain.", flagged=True
            )
        ]
    elif unjudged.height:
        findings = [
            inconclusive_finding("calibration", f"{fact(unjudged)} That", unjudged["reason"][-1])
        ]
    elif table.height:
        findings = [Finding("calibration", f"{fact(by_gap)} No such share is clearly off.")]
    rows = [
        (
            place.format(f"{100 * claimed:.3g}%"),
            "clearly off" if is_off else "",
            format_percent(observed),
        )
        for claimed, is_off, observed in table["quantile", "is_off", "below"].rows()
    ]
    explanation = (
        "A forecast of a range is honest if the actuals fall in it as often as it claims. These "
        f"are for {study.quoted_subject}."
    )
    drawn = [charts.coverage(table.with_columns(line=pl.lit("")))] if table.height > 1 else []
    drawn += [charts.pit(pit_histogram(model, 10))] if score.metric.identity == "crps" else []
    listing = Table("Share of the actuals", ["That lie", "Verdict", "Share"], rows, text_columns=2)
    return Section("Coverage", findings, explanation, [listing], drawn)
