"""The sections on the groups of rows that a search of the features finds."""

from collections.abc import Iterator

import polars as pl

from .._core.warning import count_noun
from .._diagnosis.worst_segments import MIN_ROWS, worst_segments_table
from .._plot.formatting import format_pair, metric_label, sanitize_text
from .._requests.request import Request
from .._results.caveats import UNTESTED_REASON
from .._scans import scan
from .page import Finding, Section, Table, inconclusive_finding
from .study import FAR_BUT_UNSURE, Study
from .wording import describe_bias, label_with_meaning


def weak_spot_sections(study: Study) -> Iterator[Section]:
    """Yield the sections "Weak spots" and "Biased spots", or nothing without `features`.

    The first searches for groups of rows where the subject model scores worse: by the ranking
    metric if the search takes that, or else by MAE for a point forecast. The second,
    for point forecasts only, searches by bias.
    """
    request = study.pooled_request
    loss = study.metric.row_loss
    if not request.roles.features:
        return
    if study.metric.direction.worse_sign:
        caveat = "These may be rows that are hard for any model, such as those with large values."
        if loss and (loss.is_only_input or loss.is_ratio):
            yield _search_section(study, request, "weak_spot", caveat)
        elif study.is_point_forecast:
            yield _search_section(study, request.with_metrics("mae"), "weak_spot", caveat)
    if study.is_point_forecast:
        caveat = "Here the predictions are biased, which a better model could fix."
        yield _search_section(study, request.with_metrics("bias"), "biased_spot", caveat)


def _search_section(study: Study, request: Request, kind: str, caveat: str) -> Section:
    """Search the features for groups of rows with a worse score, and return a section on them.

    `kind` is "weak_spot" or "biased_spot". If any group is significant, the section has a table of
    them, a flagged finding on the clearest, and `caveat` in its explanation. Otherwise it has only
    a finding that none was found, or that the search could not be judged.
    """
    noun = kind.replace("_", " ")
    metric = request.scores[0].metric
    title = f"{noun.capitalize()}s"
    search = f"A search of {count_noun(len(request.roles.features), 'feature')}"
    topic = f"{noun}s of {study.quoted_subject}"
    if scan.values(request, [])["n"].item() < 2 * MIN_ROWS:
        finding = inconclusive_finding(kind, topic, f"a search needs at least {2 * MIN_ROWS} rows")
        return Section(title, [finding], finding.text)
    table = worst_segments_table(request)
    columns = ["segment", "n", "value", "rest_value"]
    rows = table.filter(pl.col("p_adjusted") < study.confidence.alpha)[columns].rows()
    if not rows:
        is_far = study.has_twice_the_error(metric, pl.col("value"), pl.col("rest_value"))
        reason = pl.coalesce(pl.when(is_far).then(pl.lit(FAR_BUT_UNSURE)), UNTESTED_REASON)
        doubts = table.sort(~is_far, maintain_order=True).select(reason.alias("why"), *columns)
        how = "does clearly worse" if kind == "weak_spot" else "is clearly more biased"
        text = f"{search} found no group of rows where {study.quoted_subject} {how} than elsewhere."
        finding = Finding(kind, text)
        for why, segment, n, *scores in doubts.drop_nulls("why").head(1).rows():
            value_text, rest_text = format_pair(*scores)
            example = (
                f"Where {sanitize_text(segment)} ({count_noun(n, 'row')}), the "
                f"{metric_label(metric.name)} is {value_text}, against {rest_text} elsewhere."
            )
            finding = inconclusive_finding(kind, f"possible {topic}", why, example)
        return Section(title, [finding], finding.text)
    cells = [(segment, n, *format_pair(value, rest)) for segment, n, value, rest in rows]
    segment, n, value, rest = rows[0]
    value_text, rest_text = format_pair(value, rest)
    where = f"Where {sanitize_text(segment)} ({count_noun(n, 'row')})"
    if kind == "biased_spot":
        text = (
            f"{where}, {study.quoted_subject} predicts {describe_bias(value)} on average, "
            f"against {describe_bias(rest)} "
            "elsewhere."
        )
    else:
        name = (
            study.metric_label if metric.name == study.metric.name else label_with_meaning(metric)
        )
        text = (
            f"{where}, {study.quoted_subject} does clearly worse: its {name} is {value_text}, "
            f"against {rest_text} "
            "elsewhere."
        )
    explanation = (
        f"Groups of rows where {study.quoted_subject} does worse than on the rest, "
        "clearest first, allowing "
        f"for how many groups were tried. {caveat}"
    )
    listing = Table(
        label_with_meaning(metric), ["Group", "Rows", metric_label(metric.name), "Elsewhere"], cells
    )
    return Section(title, [Finding(kind, text, flagged=True)], explanation, [listing])
