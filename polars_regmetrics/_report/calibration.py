"""The sections on whether predictions are right on average, or hold the share they claim."""

from collections.abc import Iterator

import polars as pl

from .._core.metric import resolve
from .._core.warning import counted
from .._diagnosis.calibration import calibration_table, overall_bias
from .._diagnosis.decomposition import decomposition
from .._diagnosis.reliability import claims_of, pit_histogram, reliability
from .._engine.plan import Score
from .._plot import charts, errors
from .._plot.formatting import decimals, fixed, number, percent, printable
from .page import Finding, Section, Table
from .spots import leaning
from .study import Study

GRID = 40  # cells along each axis of a chart of rows


def calibration(study: Study) -> Iterator[Section]:
    if study.is_point_forecast:
        yield _of_the_mean(study)
    if score := next((score for score in study.request.scores if claims_of(score)), None):
        value = study.overall[str(study.leader)][score.name]
        if value is not None and abs(value) < float("inf"):
            yield _of_shares(study, score)


def _of_the_mean(study: Study) -> Section:
    model = study.rows_of_leader
    table = calibration_table(model, 10, study.confidence)
    explanation = (
        f"The rows are sorted into ranges by what {study.who} predicts. Where it is right on "
        "average, the mean actual equals the mean prediction, and the dot lies on the dashed line."
    )
    title = f"Ranges of the prediction, with {study.level} intervals"
    drawn = [
        charts.calibration(table.with_columns(model=pl.lit(study.leader)), title, study.target),
        errors.actual_vs_predicted(model, GRID),
    ]
    return Section(
        "Right on average?",
        [_bias(study), *_ranges(study, table)],
        explanation,
        [*_parts(study)],
        drawn,
    )


def _bias(study: Study) -> Finding:
    bias, lower, upper, p_value, reason = overall_bias(study.rows_of_leader, study.confidence)
    if reason:
        return Finding(
            "bias",
            (
                f"Whether {study.who} is too high or too low overall could not be judged, because "
                f"{reason}."
            ),
            is_doubt=True,
        )
    if p_value < study.confidence.alpha:
        return Finding(
            "bias",
            (
                f"Overall, {study.who} predicts {leaning(bias)} on average, which is more than "
                "chance would explain."
            ),
            flagged=True,
        )
    span = (
        f": on average it is likely between {leaning(lower)} and {leaning(upper)}"
        if lower < 0 < upper
        else ""
    )
    return Finding("bias", f"Overall, {study.who} is not clearly too high or too low{span}.")


def _ranges(study: Study, table: pl.DataFrame) -> Iterator[Finding]:
    gap = pl.col("mean_predicted") - pl.col("mean_actual")
    off = table.filter(pl.col("p_adjusted") < study.confidence.alpha).sort(gap.abs())
    unjudged = table.filter(pl.col("p_adjusted").is_null())
    ranges = counted(table.height, "range")
    if off.height:
        name, size = off.select("bin", gap).row(-1)
        text = (
            f"{study.who} is clearly off on average in {off.height} of {ranges} of its "
            f"predictions. Where {printable(name)} it is {leaning(size)}."
        )
        yield Finding("calibration", text, flagged=True)
    elif unjudged.height < table.height:
        among = (
            f"the {counted(table.height - unjudged.height, 'range')} that could be judged"
            if unjudged.height
            else f"{ranges} of the predictions"
        )
        yield Finding(
            "calibration", f"Of {among}, none is clearly too high or too low for {study.who}."
        )
    if unjudged.height:
        text = (
            f"{unjudged.height} of {ranges} of the predictions of {study.who} could not be "
            f"judged, because {unjudged['untested'][0]}."
        )
        yield Finding("calibration", text, is_doubt=True)


def _parts(study: Study) -> Iterator[Table]:
    split = decomposition(study.rows_of_leader, resolve("mse"))
    score, gained, start = split["score", "discrimination", "uncertainty"].row(0)
    if score and score < float("inf") and start < float("inf"):
        places = min(decimals(score, 3), decimals(max(start, score), 14))
        score, gained, start = (round(value, places) for value in (score, gained, start))
        parts = {
            "Always predicting the mean would give": start,
            "− gained by telling high rows from low": gained,
            "+ lost by predicting the wrong level": score
            - start
            + gained,  # so that what is shown adds up
            "= the average squared miss": score,
        }
        yield Table(
            "What makes up the average squared miss",
            ["Part", "Size"],
            [(k, fixed(v, places)) for k, v in parts.items()],
        )


def _of_shares(study: Study, score: Score) -> Section:
    model = study.rows_of_leader.with_score(score)
    table = reliability(model, study.confidence)
    off = table.filter(pl.col("p_adjusted") < study.confidence.alpha).sort(
        (pl.col("observed") - pl.col("claimed")).abs()
    )
    unjudged = table.filter(pl.col("reason").is_not_null())

    def fact(rows: pl.DataFrame) -> str:
        where, observed, claimed = rows["where", "observed", "claimed"].row(-1)
        return (
            f"{number(100 * observed)}% of the actuals lie {where}, where {100 * claimed:.3g}% "
            "should"
        )

    if off.height:
        finding = Finding(
            "calibration",
            f"For {study.who}, {fact(off)}. That is more than chance would explain.",
            flagged=True,
        )
    elif unjudged.height:
        finding = Finding(
            "calibration",
            (
                f"For {study.who}, {fact(unjudged)}. That could not be judged, because "
                f"{unjudged['reason'][-1]}."
            ),
            is_doubt=True,
        )
    else:
        finding = Finding(
            "calibration", f"For {study.who}, {fact(table)}. No such share is clearly off."
        )
    rows = [
        (where, percent(claimed), percent(observed))
        for where, claimed, observed in table["where", "claimed", "observed"].rows()
    ]
    explanation = (
        "A forecast of a range is honest if the actuals fall in it as often as it claims. These "
        f"are for {study.who}."
    )
    drawn = [charts.pit(pit_histogram(model, 10))] if score.metric.identity == "crps" else []
    return Section(
        "Coverage",
        [finding],
        explanation,
        [Table("Share of the actuals", ["That lie", "Claimed", "Observed"], rows)],
        drawn,
    )
