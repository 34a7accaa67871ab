"""The section on whether point forecasts are right on average."""

from collections.abc import Iterator

import polars as pl

from .._core.metric import resolve
from .._core.warning import count_noun
from .._diagnosis.calibration import calibration_table, overall_bias
from .._diagnosis.decomposition import decomposition
from .._plot import charts, residual_charts
from .._plot.formatting import (
    decimal_places,
    format_fixed,
    sanitize_text,
)
from .page import Finding, Section, Table, inconclusive_finding
from .study import FAR_BUT_UNSURE, Study
from .wording import describe_bias

GRID_BINS = 40  # bins along each axis of the charts that count rows


def calibration_section(study: Study) -> Section:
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
            "bias", f"whether {study.quoted_subject} is too high or too low overall", reason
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

    One says how many are significantly biased and names the one with the largest gap (flagged), or
    says that none is. Another counts the bins that could not be judged, with the first's reason.
    """
    gap = pl.col("mean_predicted") - pl.col("mean_actual")
    miscalibrated = table.filter(pl.col("p_adjusted") < study.confidence.alpha).sort(gap.abs())
    is_far = study.has_twice_the_error(resolve("bias"), gap, pl.lit(0.0))
    doubt = pl.when(is_far, pl.col("p_adjusted") >= study.confidence.alpha)
    reasons = table.select(pl.coalesce("untested", doubt.then(pl.lit(FAR_BUT_UNSURE))))
    unjudged = reasons.drop_nulls()
    ranges = count_noun(table.height, "range")
    if miscalibrated.height:
        name, size = miscalibrated.select("bin", gap).row(-1)
        text = (
            f"{study.quoted_subject} is clearly off on average in {miscalibrated.height} "
            f"of {ranges} of its predictions. "
            f"Where {sanitize_text(name)} it is {describe_bias(size)}."
        )
        yield Finding("calibration", text, flagged=True)
    elif table.height > 1 and not unjudged.height:
        text = f"Of {ranges} of the predictions, none is clearly too high or too low"
        yield Finding("calibration", f"{text} for {study.quoted_subject}.")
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
