"""The sections on calibration: of the mean for point forecasts, and of coverage for the rest."""

import math
from collections.abc import Iterator

import polars as pl

from .._core.metric import resolve
from .._core.score import Score
from .._core.warning import count_noun
from .._diagnosis.calibration import calibration_table, overall_bias
from .._diagnosis.decomposition import decomposition
from .._diagnosis.reliability import (
    coverage_claims,
    is_interval_forecast,
    pit_histogram,
    reliability,
)
from .._plot import charts, residual_charts
from .._plot.formatting import (
    decimal_places,
    format_fixed,
    format_number,
    format_percent,
    sanitize_text,
)
from .._results.caveats import UNTESTED_REASON
from .page import Finding, Section, Table, inconclusive_finding
from .study import Study
from .wording import describe_bias

GRID_BINS = 40  # bins along each axis of the charts that count rows


def calibration_sections(study: Study) -> Iterator[Section]:
    """Yield the subject model's sections "Right on average?" and "Coverage", where they apply.

    The first is for point forecasts. The second is for the first finite score of quantiles,
    intervals or distributions. Failing that, a `coverage` metric without a `level` gets a section
    that says it could not be judged.
    """
    if study.is_point_forecast:
        yield _mean_calibration_section(study)
    for score in study.request.scores:
        value = study.subject_scores[score.name]
        if (
            (coverage_claims(score) or study.request.by_level)
            and value is not None
            and math.isfinite(value)
        ):
            yield _coverage_section(study, score)
            return
    for score in (score for score in study.request.scores if score.metric.identity == "coverage"):
        inside = (
            f"{format_percent(study.subject_scores[score.name])} of the actuals lie inside "
            "the intervals"
        )
        finding = inconclusive_finding(
            "calibration", f"For {study.quoted_subject}, {inside}. That", "no `level` was given"
        )
        yield Section("Coverage", [finding], finding.text)


def _mean_calibration_section(study: Study) -> Section:
    """Return the section "Right on average?", on the subject model's bias.

    Its findings test the bias overall and in up to 10 bins of the prediction. It has a calibration
    chart, a chart of actual against predicted, and a table that decomposes the MSE.
    """
    request = study.pooled_request
    table = calibration_table(request, 10, study.confidence)
    explanation = (
        f"The rows are sorted into ranges by what {study.quoted_subject} predicts. Where "
        "it is right on "
        "average, the mean actual equals the mean prediction, and the dot lies on the dashed line."
    )
    title = f"Ranges of the prediction, with {study.confidence_label} intervals"
    section_charts = [
        charts.calibration(table.with_columns(model=pl.lit(study.subject)), title, study.target),
        residual_charts.actual_vs_predicted(request, GRID_BINS),
    ]
    return Section(
        "Right on average?",
        [_bias_finding(study), *_prediction_range_findings(study, table)],
        explanation,
        tables=[*_mse_decomposition_tables(study)],
        charts=section_charts,
    )


def _bias_finding(study: Study) -> Finding:
    """Return a finding on whether the subject model's overall mean error differs from 0.

    It is flagged if the bias is significant, and gives the reason if that could not be tested.
    """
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


def _prediction_range_findings(study: Study, table: pl.DataFrame) -> Iterator[Finding]:
    """Yield up to two findings on the calibration `table`, which has a row per bin of predictions.

    If any bin could be tested, one says how many are significantly biased and names the one with
    the largest gap (flagged), or says that none is. Another counts the bins that could not be
    tested, and gives the first one's reason.
    """
    gap = pl.col("mean_predicted") - pl.col("mean_actual")
    miscalibrated = table.filter(pl.col("p_adjusted") < study.confidence.alpha).sort(gap.abs())
    unjudged = table.filter(pl.col("p_adjusted").is_null())
    ranges = count_noun(table.height, "range")
    if miscalibrated.height:
        name, size = miscalibrated.select("bin", gap).row(-1)
        text = (
            f"{study.quoted_subject} is clearly off on average in {miscalibrated.height} "
            f"of {ranges} of its predictions. "
            f"Where {sanitize_text(name)} it is {describe_bias(size)}."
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


def _mse_decomposition_tables(study: Study) -> Iterator[Table]:
    """Yield one table that splits the subject model's MSE into three parts.

    The rows are uncertainty, minus discrimination, plus miscalibration, and the MSE that they add
    up to. Yield nothing if the MSE is 0, null or not finite, or the uncertainty is not finite.
    """
    split = decomposition(study.pooled_request, resolve("mse"))
    score, discrimination, uncertainty = split["score", "discrimination", "uncertainty"].row(0)
    if score and score < float("inf") and uncertainty < float("inf"):
        places = min(decimal_places(score, 3), decimal_places(max(uncertainty, score), 14))
        score, discrimination, uncertainty = (
            round(value, places) for value in (score, discrimination, uncertainty)
        )
        parts = {
            "Always predicting the mean would give": uncertainty,
            "− gained by telling high rows from low": discrimination,
            # This is computed from the rounded parts, so that the printed numbers add up.
            "+ lost by predicting the wrong level": score - uncertainty + discrimination,
            "= the average squared miss": score,
        }
        yield Table(
            "What makes up the average squared miss",
            ["Part", "Size"],
            [(label, format_fixed(size, places)) for label, size in parts.items()],
        )


def _coverage_section(study: Study, score: Score) -> Section:
    """Return the section "Coverage", which tests the subject model's quantiles or intervals.

    Its table has a row for each nominal level of `score`, with the observed share of actuals. Its
    finding quotes the largest gap, and is flagged if a gap is significant. Several levels get a
    chart, and CRPS a PIT histogram.
    """
    request = study.pooled_request.with_score(score)
    place_template = (
        "inside the {} interval" if is_interval_forecast(request) else "below the {} quantile"
    )
    table = reliability(request, study.confidence).filter(
        pl.col("quantile").is_between(0, 1, "none")
    )
    by_gap = table.sort((pl.col("below") - pl.col("quantile")).abs(), maintain_order=True)
    miscalibrated = by_gap.filter("is_off")
    unjudged = by_gap.drop_nulls(UNTESTED_REASON)

    def describe_largest_gap(rows: pl.DataFrame) -> str:
        """Return a sentence on the observed and nominal share in the last of the sorted `rows`."""
        claimed, observed = rows["quantile", "below"].row(-1)
        share = f"{100 * claimed:.3g}%"
        observation = (
            f"{format_number(100 * observed)}% of the actuals lie {place_template.format(share)}"
        )
        return f"For {study.quoted_subject}, {observation}, where {share} should."

    findings = []
    if miscalibrated.height:
        findings = [
            Finding(
                "calibration",
                f"{describe_largest_gap(miscalibrated)} That is more than chance would explain.",
                flagged=True,
            )
        ]
    elif unjudged.height:
        findings = [
            inconclusive_finding(
                "calibration",
                f"{describe_largest_gap(unjudged)} That",
                unjudged[UNTESTED_REASON][-1],
            )
        ]
    elif table.height:
        findings = [
            Finding("calibration", f"{describe_largest_gap(by_gap)} No such share is clearly off.")
        ]
    rows = [
        (
            place_template.format(f"{100 * claimed:.3g}%"),
            "clearly off" if is_off else "",
            format_percent(observed),
        )
        for claimed, is_off, observed in table["quantile", "is_off", "below"].rows()
    ]
    explanation = (
        "A forecast of a range is honest if the actuals fall in it as often as it claims. These "
        f"are for {study.quoted_subject}."
    )
    section_charts = []
    if table.height > 1:
        section_charts.append(charts.coverage(table.with_columns(line=pl.lit(""))))
    if score.metric.identity == "crps":
        section_charts.append(charts.pit(pit_histogram(request, 10)))
    listing = Table("Share of the actuals", ["That lie", "Verdict", "Share"], rows, text_columns=2)
    return Section("Coverage", findings, explanation, [listing], section_charts)
