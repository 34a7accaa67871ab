"""The sections on the segments of `by`: each key alone, and all keys together."""

import html
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from .._core.direction import Direction
from .._core.warning import count_noun
from .._diagnosis.segment_ranking import (
    pick_worst_segments,
    worst_segments_title,
)
from .._inference.estimate import TOO_FEW_UNITS
from .._plot import charts
from .._plot.formatting import (
    format_estimate,
    format_number,
    format_pair,
    quote_names,
    sanitize_text,
    segment_names,
    typical_difference,
)
from .._requests.pairing import BASELINE, VALUE, pair_with_baseline
from .._requests.request import Request
from .._results.caveats import UNTESTED_REASON, reason_column
from .._results.layout import MODEL
from .._scans import scan
from .._scans.per_unit import per_unit
from .._tables.compare import BETTER, compare_request
from .._tables.compare_segments import REFERENCE, segment_comparisons
from .page import Cell, Finding, Section, Table, inconclusive_finding
from .study import FAR_BUT_UNSURE, Study

MAX_SEGMENTS = 10_000  # in one table
_MAX_BYTES = 2_300_000  # for all segment tables together, to keep the page under 3 MB
_MAX_DRAWN_SEGMENTS = 15


def segment_sections(study: Study) -> Iterator[Section]:
    """Yield a section for each key of `by` and, if there are several, one for their combination.

    Each has findings, a table of every model's score by segment, and a chart of the subject model's
    worst segments. The sections share the significance level equally (Bonferroni).
    """
    groupings = study.groupings
    bytes_left = _MAX_BYTES
    for i, positions in enumerate(groupings):
        request = study.unfolded_request.with_keys(*positions).with_score(study.score)
        keys_label = study.keys_label(positions)
        alpha = study.confidence.alpha / len(groupings)
        table = _judge_segments(study, request, alpha)
        listing, bytes_used = _segment_table(
            study, request, keys_label, table, bytes_left // (len(groupings) - i)
        )
        bytes_left -= bytes_used
        overall = study.subject_scores[study.metric.name]
        note = f"The dashed line is the overall score. Lines are {study.confidence_label} intervals"
        if table["is_worse"].any():
            note += ". ▲ is clearly worse"
        title = (
            worst_segments_title(_MAX_DRAWN_SEGMENTS, table.height)
            if table.height > _MAX_DRAWN_SEGMENTS
            else "Each segment, worst first"
        )
        drawn_segments = pick_worst_segments(
            table.with_columns(model=pl.lit(study.subject), is_marked="is_worse"),
            study.metric.direction,
            _MAX_DRAWN_SEGMENTS,
        )
        explanation = (
            f"The chart and the verdicts are for {study.quoted_subject}. A small segment often "
            "looks extreme by chance, so one is marked worse than the other rows only if the gap "
            "is too large for that, given how many segments there are."
        )
        chart = charts.dot_plot(drawn_segments, title, study.metric_label, note, at=overall)
        findings = [
            *_segment_findings(study, keys_label, table),
            *_better_rival_findings(study, positions, keys_label, alpha),
        ]
        yield Section(f"By {keys_label}", findings, explanation, [listing], [chart])


def _judge_segments(study: Study, request: Request, alpha: float) -> pl.DataFrame:
    """Test in which segments the subject model is worse than elsewhere, and return a row for each.

    The columns include the keys, `segment` (a display name), `n`, `value`, `lower`, `upper`,
    `REFERENCE`, `is_worse` (significant at `alpha`) and `reason`, which is null unless the segment
    could not be judged. Rows with `is_worse` come first, then the worst scores.
    """
    model = study.narrow_to_subject(request)
    keys = request.keys
    metric = study.metric
    table = study.score_table(model).select(
        *keys,
        "n",
        value=metric.name,
        lower=f"{metric.name}_lower",
        upper=f"{metric.name}_upper",
        no_interval=reason_column(metric.name),
    )
    table = table.join(_against_other_rows(study, model, alpha), keys, nulls_equal=True)
    is_worse, is_far = pl.col("is_worse"), pl.col("is_far")
    if metric.direction == Direction.ZERO:  # or the bias may be that of the other rows
        is_worse &= (pl.col("lower") * pl.col("upper") > 0).fill_null(True)
    # A score such as R² is low wherever the actual varies little, however small the errors are.
    # So the segment's RMSE must be worse too.
    if metric.direction == Direction.HIGHER and not metric.follows_mean_loss:
        by_rmse = _against_other_rows(study, model.with_metrics("rmse"), alpha)
        table = table.join(by_rmse, keys, "left", suffix=" by rmse", nulls_equal=True)
        is_worse &= pl.col("is_worse by rmse").fill_null(False)
        is_far = pl.col("is_far by rmse")
    # A test on very few rows can detect a large fault, but cannot show that a segment is fine.
    reason = pl.coalesce(
        UNTESTED_REASON,
        pl.when(no_interval=TOO_FEW_UNITS).then("no_interval"),
        pl.when(is_far).then(pl.lit(FAR_BUT_UNSURE)),
    )
    table = table.sort(keys, nulls_last=True)
    table = table.with_columns(
        pl.when(~is_worse).then(reason).alias(UNTESTED_REASON),
        segment=segment_names(table, keys),
        is_worse=is_worse,
    )
    badness = metric.direction.badness(pl.col("value")).fill_nan(None)
    return table.sort("is_worse", badness, descending=True, nulls_last=True, maintain_order=True)


def _against_other_rows(study: Study, model: Request, alpha: float) -> pl.DataFrame:
    """Return from `compare_segments` whether each segment `is_worse`, and whether it `is_far`."""
    metric = model.scores[0].metric
    value, others = pl.col(VALUE), pl.col(REFERENCE)
    looks_worse = metric.direction.badness(value) > metric.direction.badness(others)
    return segment_comparisons(model, study.confidence).select(
        *model.keys,
        REFERENCE,
        UNTESTED_REASON,
        is_worse=(looks_worse & (pl.col("p_adjusted") < alpha)).fill_null(False),
        is_far=study.has_twice_the_error(metric, value, others),
    )


def _segment_findings(study: Study, keys_label: str, table: pl.DataFrame) -> Iterator[Finding]:
    """Yield up to two findings on the segments in `table`, which comes from `_judge_segments`.

    The first says in how many the subject model is significantly worse than elsewhere (flagged), or
    that it is in none. The second says how many could not be judged, and why.
    """
    if table.height < 2:
        return
    worse = table.filter("is_worse")
    unjudged = table.drop_nulls(UNTESTED_REASON)
    judged_count = table.height - unjudged.height
    badness = study.metric.direction.badness
    worse_looking = unjudged.filter(
        badness(pl.col("value")).fill_nan(None) > badness(pl.col(REFERENCE))
    )

    def describe_first(rows: pl.DataFrame) -> str:
        """Return a phrase with the first segment's name, score and size, and the others' score."""
        segment, n, *scores = rows["segment", "n", "value", REFERENCE].row(0)
        value, others = format_pair(*scores)
        return (
            f"{quote_names(segment)}, with {study.metric_label} {value} "
            f"on {count_noun(n, 'row')} against {others} elsewhere"
        )

    if worse.height:
        which = "That is" if worse.height == 1 else "The worst of those is"
        text = (
            f"By {keys_label}, {study.quoted_subject} does clearly worse than elsewhere in "
            f"{worse.height:,} of {table.height:,} segments. {which} {describe_first(worse)}."
        )
        yield Finding("segment", text, flagged=True)
    elif judged_count > 1 and not unjudged.height:
        which = f"none of the {judged_count:,} segments" if judged_count > 2 else "neither segment"
        text = f"{which} is clearly worse than the rest"
        yield Finding("segment", f"By {keys_label}, {text} for {study.quoted_subject}.")
    if unjudged.height:
        reasons = unjudged[UNTESTED_REASON].value_counts().sort("count", UNTESTED_REASON)
        reason = reasons[UNTESTED_REASON][-1] + (", among other reasons" * (reasons.height > 1))
        details = [
            f"The worst-looking of them is {describe_first(worse_looking)}."
            if worse_looking.height
            else "",
            f"No other is clearly worse for {study.quoted_subject}."
            if judged_count and not worse.height
            else "",
        ]
        topic = f"{unjudged.height:,} of {table.height:,} segments by {keys_label}"
        finding = inconclusive_finding("segment", topic, reason, " ".join(filter(None, details)))
        if worse_looking.height:
            topic += f", of which {quote_names(worse_looking['segment'][0])} looks worst"
        yield finding._replace(unjudged=topic)


def _better_rival_findings(
    study: Study, positions: tuple[int, ...], keys_label: str, alpha: float
) -> Iterator[Finding]:
    """Yield one flagged finding if another model significantly beats the leader in any segment.

    It counts those segments and quotes the largest difference. Yield nothing if the models are not
    ranked, or if there is a baseline, since the release section then compares the models.
    """
    if study.baseline is not None or not study.is_ranked:
        return
    request = study.request.with_keys(*positions).with_score(study.score)
    rivals = pair_with_baseline(
        replace(request.only(*study.scored_models), baseline=study.leader), "report"
    )
    table = compare_request(rivals, replace(study.confidence, level=1 - alpha))
    wins = table.with_columns(segment=segment_names(table, request.keys)).filter(verdict=BETTER)
    if wins.height:
        row = wins.sort(pl.col("difference").abs()).row(-1, named=True)
        leader_value, rival_value = format_pair(row[BASELINE], row[VALUE])
        count = (
            f"{wins['segment'].n_unique():,} of "
            f"{count_noun(table.n_unique(request.keys), 'segment')}"
        )
        text = (
            f"By {keys_label}, another model is clearly better than {study.quoted_subject} in "
            f"{count}. In "
            f"{quote_names(row['segment'])}, {quote_names(row[MODEL])} has "
            f"{study.metric_label} {rival_value} "
            f"against {leader_value}."
        )
        yield Finding("segment", text, flagged=True)


def _segment_table(
    study: Study, request: Request, keys_label: str, table: pl.DataFrame, max_bytes: int
) -> tuple[Table, int]:
    """Return the page's table of scores by segment, and its estimated size in bytes of HTML.

    A row has a segment's name, verdict and row count, the subject model's score with its interval,
    and the other models' scores. Rows follow `table`, and stop at `MAX_SEGMENTS` or `max_bytes`.
    """
    shown = table.head(MAX_SEGMENTS)
    name = study.metric.name
    others = [
        model
        for model in dict.fromkeys([*study.board[MODEL], *study.models])
        if model != study.subject
    ]
    scores = {}
    if others:
        values = scan.values(per_unit(request.only(*others), request.keys), request.keys)
        for (model,), model_values in values.partition_by(MODEL, as_dict=True).items():
            aligned = shown.select(request.keys).join(
                model_values, request.keys, "left", nulls_equal=True, maintain_order="left"
            )
            scores[model] = aligned[name].to_list()
    typical_gap = typical_difference(shown["value"])
    bytes_used = 0
    rows: list[list[Cell]] = []
    for i, (segment, is_worse, reason, n, value, lower, upper) in enumerate(
        shown["segment", "is_worse", UNTESTED_REASON, "n", "value", "lower", "upper"].rows()
    ):
        verdict = "worse" if is_worse else "not judged" if reason else ""
        subject_cell = (format_number(value, typical_gap), format_estimate(value, lower, upper)[1])
        other_cells = [format_number(scores[model][i], typical_gap) for model in others]
        row_bytes = (
            90
            + len(html.escape(sanitize_text(segment)).encode())
            + sum(len(text.encode()) + 4 for text in (*subject_cell, *other_cells))
        )
        if bytes_used + row_bytes > max_bytes:
            break
        bytes_used += row_bytes
        rows.append([segment, verdict, n, subject_cell, *other_cells])
    caption = f"{study.metric_label} of each model" + (
        f" in the {len(rows):,} worst of {table.height:,} segments, as the page has no room "
        "for more"
        if len(rows) < table.height
        else f" in {count_noun(len(rows), 'segment')}"
    )
    return Table(
        caption,
        [keys_label, "Verdict", "Rows", str(study.subject), *others],
        rows,
        text_columns=2,
        searchable=True,
    ), bytes_used
