"""The section on problems in the data, and on what they kept from being scored."""

from collections.abc import Iterator

import polars as pl

from .._core.population import count_of
from .._core.warning import count_noun
from .._partials.score import ACTUAL
from .._plot.formatting import metric_label, quote_names, sanitize_text
from .._queries.collecting import collect
from .._requests.request import Request
from .._results.layout import MODEL
from .._scans.causes import causes
from .page import Finding, Section, Table
from .study import Study
from .wording import label_with_meaning, plain

_MAX_LISTED_CAUSES = 100
_MAX_DESCRIBED_CAUSES = 5


def data_problems_section(study: Study) -> Section:
    """Return the section "Data problems", on missing values and scores that are not finite.

    It also has findings on null segment keys and mostly zero actuals. If any score is null, NaN or
    infinite, it has a table with a row for each model and cause.
    """
    request: Request = study.request
    for unit in request.roles.per:
        request = request.with_key("", pl.col(unit))
    problems = (
        causes(request)
        .with_columns(is_bad=pl.col("value").is_not_null())
        .sort(MODEL, "cause", maintain_order=True)
    )
    problems = problems.group_by(MODEL, "cause", "metric", maintain_order=True).agg(
        pl.len(), pl.sum("rows"), pl.col("is_bad").any()
    )
    problems = problems.group_by(MODEL, "cause", maintain_order=True).agg(
        "metric", pl.max("len", "rows"), pl.col("is_bad").any()
    )
    group_noun = "unit" if request.roles.per else "segment" if request.keys else ""
    findings = [
        *_non_finite_score_findings(study, problems, group_noun),
        *_missing_value_findings(study),
        *_null_key_findings(study),
        *_mostly_zero_findings(study),
    ]
    rows = [
        (model, cause, ", ".join(map(metric_label, metrics)), *([count] if group_noun else []), n)
        for model, cause, metrics, count, n, _ in problems.head(_MAX_LISTED_CAUSES).rows()
    ]
    header = [
        "Model",
        "Cause",
        "Scores",
        *([f"{group_noun.capitalize()}s"] if group_noun else []),
        "Rows",
    ]
    caption = "Scores that are not numbers" + (
        f": the first {_MAX_LISTED_CAUSES} causes of {problems.height:,}"
        if problems.height > _MAX_LISTED_CAUSES
        else ""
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


def _non_finite_score_findings(
    study: Study, problems: pl.DataFrame, group_noun: str
) -> Iterator[Finding]:
    """Yield findings that say why scores are null, NaN or infinite, from a row per model and cause.

    A problem is serious if it makes a score NaN or infinite, or its model has no overall score.
    Each model's largest serious cause gets a flagged finding, shared by the models with that cause;
    causes after the fifth share one. The largest of the other problems gets an unflagged finding.
    `group_noun` is "unit", "segment" or "".
    """
    metrics = {score.name: score.metric for score in study.request.scores}

    def describe_largest_cause(rows: pl.DataFrame, flagged: bool) -> Finding:
        """Return a finding on the cause that affects most rows, and the scores that it prevents."""
        _, cause, names, count, n, _ = rows.sort("rows", maintain_order=True).row(-1)
        which = (
            study.metric_label
            if study.metric.name in names
            else label_with_meaning(metrics[names[0]])
        )
        if len(names) > 1:
            which += f", nor {count_noun(len(names) - 1, 'other score')},"
        where = f" in {count_noun(count, group_noun)}" if group_noun else ""
        models = quote_names(*rows.filter(cause=cause)[MODEL])
        text = (
            f"There is no {which} for {models}{where}, because {plain(cause)} "
            f"({count_noun(n, 'row')})."
        )
        return Finding("data", text, flagged=flagged)

    is_serious = pl.col("is_bad") | ~pl.col(MODEL).cast(pl.String).is_in(study.scored_models)
    serious = (
        problems.filter(is_serious)
        .sort("rows", maintain_order=True)
        .unique(MODEL, keep="last", maintain_order=True)
    )
    groups = serious.sort(MODEL).partition_by("cause")
    yield from (
        describe_largest_cause(rows, flagged=True) for rows in groups[:_MAX_DESCRIBED_CAUSES]
    )
    if groups[_MAX_DESCRIBED_CAUSES:]:
        others = quote_names(*pl.concat(groups[_MAX_DESCRIBED_CAUSES:])[MODEL])
        yield Finding("data", f"Bad data also affects scores of {others}.", flagged=True)
    if (minor := problems.filter(~is_serious)).height:
        yield describe_largest_cause(minor, flagged=False)


def _missing_value_findings(study: Study) -> Iterator[Finding]:
    """Yield up to two findings that count the rows that nulls kept from being scored.

    The first, flagged, is on rows that have an actual but lack a prediction or another input. The
    second is on rows without an actual. Rows with a weight of 0 do not count.
    """
    request = study.overall_request.with_score(study.score)
    actual = pl.col(ACTUAL)
    has_nonzero_weight = (
        pl.lit(True) if request.weights is None else pl.col(request.weights).ne_missing(0)
    )
    is_unscored = has_nonzero_weight & ~study.score.population().is_counted.fill_null(False)
    counts = {
        "unlabelled": count_of(has_nonzero_weight & actual.is_null()),
        "lacking": count_of(is_unscored & actual.is_not_null()),
    }
    table = collect(
        request.aggregate([], (count.alias(name) for name, count in counts.items()))
    ).sort(MODEL)
    if (gaps := table.filter(pl.col("lacking") > 0)).height:
        rows_text = count_noun(max(gaps["lacking"]), "row")
        rows_text = f"up to {rows_text}" if gaps["lacking"].n_unique() > 1 else rows_text
        text = (
            f"For {quote_names(*gaps[MODEL])}, {rows_text} with an actual could not be scored, "
            "as a prediction or another input is missing."
        )
        yield Finding("data", text, flagged=True)
    if unlabelled := max(table["unlabelled"], default=0):
        text = (
            f"No actual is known for {count_noun(unlabelled, 'row')}, so "
            f"{quote_names(*study.models)} "
            "could not be scored there."
        )
        yield Finding("data", text, unjudged="the data")


def _null_key_findings(study: Study) -> Iterator[Finding]:
    """Yield an unflagged finding for each key of `by` that has nulls, with their count."""
    request = study.request
    counts = collect(request.rows.select(count_of(pl.col(key).is_null()) for key in request.keys))
    for name, count in zip(request.layout.key_names, counts, strict=True):
        if count.item():
            text = (
                f"{sanitize_text(name)} is missing in {count_noun(count.item(), 'row')}, "
                "which make the "
                "segment “(missing)”."
            )
            yield Finding("data", text, unjudged="the data")


def _mostly_zero_findings(study: Study) -> Iterator[Finding]:
    """Yield one finding that advises RMSE if most actuals are 0 and the metric then favours 0."""
    if study.mostly_zero_caution:
        text = (
            f"{study.mostly_zero_caution}, and may misjudge {study.quoted_subject}. If "
            "totals matter, rank by a "
            "score that counts large misses more, such as RMSE."
        )
        yield Finding("data", text, unjudged="the data")
