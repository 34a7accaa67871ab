"""The section on problems in the data, and on what they kept from being scored."""

from collections.abc import Iterator

import polars as pl

from .._core.population import count_of
from .._core.warning import count_noun
from .._engine.layout import MODEL
from .._engine.request import Request
from .._engine.results import collect
from .._engine.score import ACTUAL
from .._plot.formatting import metric_label, quote_names, sanitize_text
from .._tables.audit import causes
from .page import Finding, Section, Table
from .study import Study
from .wording import label_with_meaning

_LISTED = 100


def data_problems_section(study: Study) -> Section:
    request: Request = study.request
    for unit in request.roles.per:
        request = request.with_key("", pl.col(unit))
    found = (
        causes(request)
        .with_columns(is_bad=pl.col("value").is_not_null())
        .sort(MODEL, "cause", maintain_order=True)
    )
    found = found.group_by(MODEL, "cause", "metric", maintain_order=True).agg(
        pl.len(), pl.sum("rows"), pl.col("is_bad").any()
    )
    found = found.group_by(MODEL, "cause", maintain_order=True).agg(
        "metric", pl.max("len", "rows"), pl.col("is_bad").any()
    )
    noun = "unit" if request.roles.per else "segment" if request.keys else ""
    findings = [
        *_without_a_number(study, found, noun),
        *_missing(study),
        *_null_keys(study),
        *_mostly_zero(study),
    ]
    rows = [
        (model, cause, ", ".join(map(metric_label, metrics)), *([count] if noun else []), n)
        for model, cause, metrics, count, n, _ in found.head(_LISTED).rows()
    ]
    header = ["Model", "Cause", "Scores", *([f"{noun.capitalize()}s"] if noun else []), "Rows"]
    caption = "Scores that are not numbers" + (
        f": the first {_LISTED} causes of {found.height:,}" if found.height > _LISTED else ""
    )
    explanation = (
        " ".join(f.text for f in findings)
        or "None: no value is missing, and every score is a number."
    )
    return Section(
        "Data problems",
        findings,
        explanation,
        [Table(caption, header, rows, text_columns=3)] if rows else [],
    )


def _without_a_number(study: Study, found: pl.DataFrame, noun: str) -> Iterator[Finding]:
    """Findings for each model's bad data, and one for the commonest cause of a null."""
    metrics = {score.name: score.metric for score in study.request.scores}

    def finding(rows: pl.DataFrame, flagged: bool) -> Finding:
        _, cause, names, count, n, _ = rows.sort("rows", maintain_order=True).row(-1)
        which = (
            study.metric_label
            if study.metric.name in names
            else label_with_meaning(metrics[names[0]])
        )
        which += f", nor {count_noun(len(names) - 1, 'other score')}," if len(names) > 1 else ""
        where = f" in {count_noun(count, noun)}" if noun else ""
        whose = quote_names(*rows.filter(cause=cause)[MODEL])
        text = (
            f"There is no {which} for {whose}{where}, because {sanitize_text(cause)} "
            f"({count_noun(n, 'row')})."
        )
        return Finding("data", text, flagged, is_doubt=True)

    is_grave = pl.col("is_bad") | ~pl.col(MODEL).cast(pl.String).is_in(study.scored_models)
    grave = (
        found.filter(is_grave)
        .sort("rows", maintain_order=True)
        .unique(MODEL, keep="last", maintain_order=True)
    )
    groups = grave.sort(MODEL).partition_by("cause")
    yield from (finding(rows, flagged=True) for rows in groups[:5])
    if groups[5:]:
        others = quote_names(*pl.concat(groups[5:])[MODEL])
        yield Finding("data", f"Bad data also spoils scores of {others}.", True, is_doubt=True)
    if (mild := found.filter(~is_grave)).height:
        yield finding(mild, flagged=False)


def _missing(study: Study) -> Iterator[Finding]:
    request = study.overall_request.with_score(study.score)
    actual = pl.col(ACTUAL)
    is_wanted = pl.lit(True) if request.weights is None else pl.col(request.weights).ne_missing(0)
    is_unscored = is_wanted & ~study.score.population().is_counted.fill_null(False)
    counts = {
        "unlabelled": count_of(is_wanted & actual.is_null()),
        "lacking": count_of(is_unscored & actual.is_not_null()),
    }
    table = collect(
        request.aggregate([], (count.alias(name) for name, count in counts.items()))
    ).sort(MODEL)
    if (gaps := table.filter(pl.col("lacking") > 0)).height:
        most = count_noun(max(gaps["lacking"]), "row")
        most = f"up to {most}" if gaps["lacking"].n_unique() > 1 else most
        text = (
            f"For {quote_names(*gaps[MODEL])}, {most} with an actual could not be scored, as a "
            "prediction or another input is missing."
        )
        yield Finding("data", text, flagged=True, is_doubt=True)
    if unlabelled := max(table["unlabelled"], default=0):
        text = (
            f"No actual is known for {count_noun(unlabelled, 'row')}, so "
            f"{quote_names(*study.models)} "
            "could not be scored there."
        )
        yield Finding("data", text, is_doubt=True)


def _null_keys(study: Study) -> Iterator[Finding]:
    request = study.request
    counts = collect(request.rows.select(count_of(pl.col(key).is_null()) for key in request.keys))
    for name, count in zip(request.layout.key_names, counts, strict=True):
        if count.item():
            text = (
                f"{sanitize_text(name)} is missing in {count_noun(count.item(), 'row')}, "
                "which make the "
                "segment “(missing)”."
            )
            yield Finding("data", text, is_doubt=True)


def _mostly_zero(study: Study) -> Iterator[Finding]:
    if study.mostly_zero_caution:
        text = (
            f"{study.mostly_zero_caution}, and may misjudge {study.quoted_subject}. If "
            "totals matter, rank by a "
            "score that counts large misses more, such as RMSE."
        )
        yield Finding("data", text, is_doubt=True)
