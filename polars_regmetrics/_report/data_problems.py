"""The section on problems in the data, and on what they kept from being scored."""

from collections.abc import Iterator

import polars as pl

from .._core.engines import collect
from .._core.faults import NO_ROWS
from .._core.population import count_of
from .._core.warning import count_noun
from .._plot.formatting import metric_label, quote_names, sanitize_text
from .._results.layout import MODEL
from .._scans.causes import causes
from .page import Finding, Section, Table
from .study import Study
from .unscored_rows import bad_value_findings, missing_value_findings
from .wording import label_with_meaning, plain

_MAX_LISTED_CAUSES = 100
_MAX_DESCRIBED_CAUSES = 5


def data_problems_section(study: Study) -> Section:
    """Return the section "Data problems", on missing values and scores that are not finite.

    It also tells of null segment keys and mostly zero actuals. If any score is null, NaN or
    infinite, it has a table with a row for each model and cause.
    """
    request = study.request
    for unit in request.roles.per:
        request = request.with_key("", pl.col(unit))
    is_scored = pl.col(MODEL).cast(pl.String).is_in(study.scored_models)
    problems = (
        causes(request)
        # A model that has no rows in a segment is missing there, or was not due to serve it.
        .filter((pl.col("cause") != NO_ROWS.text) | ~is_scored)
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
        *bad_value_findings(study),
        *missing_value_findings(study),
        *_non_finite_score_findings(study, problems, group_noun),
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
        " ".join([*(finding.text for finding in findings), *_null_key_notes(study)])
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
        topic = "" if flagged else f"the {metric_label(names[0])} of {models}{where}"
        return Finding("data", text, flagged, topic)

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


def _null_key_notes(study: Study) -> Iterator[str]:
    request = study.request
    counts = collect(request.rows.select(count_of(pl.col(key).is_null()) for key in request.keys))
    for name, count in zip(request.layout.key_names, counts, strict=True):
        if count.item():
            rows = count_noun(count.item(), "row")
            yield f"{sanitize_text(name)} is missing in {rows}, which make the segment “(missing)”."


def _mostly_zero_findings(study: Study) -> Iterator[Finding]:
    """Yield one finding that advises RMSE if most actuals are 0 and the metric then favours 0."""
    if study.mostly_zero_caution:
        text = (
            f"{study.mostly_zero_caution}, and may misjudge {study.quoted_subject}. If "
            "totals matter, rank by a "
            "score that counts large misses more, such as RMSE."
        )
        yield Finding("data", text)
