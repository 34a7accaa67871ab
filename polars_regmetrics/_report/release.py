"""The section "May this ship?", which shows the outcome of `check` against the baseline."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from .._core.score import Score
from .._core.warning import count_noun
from .._diagnosis.segment_ranking import pick_worst_segments, worst_segments_title
from .._gate.baseline_rule import BASELINE_RULE
from .._gate.data_rule import DATA_RULE
from .._gate.gate import Gate
from .._gate.gate_input import scan_for_gate
from .._gate.leaks import leak_notes
from .._gate.rule_rows import EXCESS, FAIL, GROUPING, NOT_TESTED, PASS
from .._gate.unpaired_rule import UNPAIRED_RULE
from .._plot import charts
from .._plot.formatting import (
    format_estimate,
    format_pair,
    metric_label,
    quote_names,
    sanitize_text,
    segment_names,
)
from .._requests.pairing import BASELINE, VALUE
from .._requests.request import Request
from .._results.layout import LEVEL, MODEL
from .differences import differences_from_baseline
from .page import Finding, Section, Table, inconclusive_finding
from .study import Study
from .wording import label_with_meaning, plain

_VERDICT_BY_STATUS = {FAIL: "got worse", NOT_TESTED: "could not be judged", PASS: "good enough"}
_MAX_DETAILED_MODELS = 5
_MAX_LISTED_ROWS = 1000
_MAX_DRAWN_SEGMENTS = 15
# A segment fails on rows that the baseline does not predict. This row replaces its comparison.
_IS_UNPAIRED_SEGMENT_FAILURE = (
    (pl.col("rule") == UNPAIRED_RULE) & (pl.col(LEVEL) > 0) & (pl.col("status") == FAIL)
)
_FAILS_DESPITE_INTERVAL = (
    (pl.col(LEVEL) > 0) & (pl.col("status") == FAIL) & (pl.col("lower") * pl.col("upper") <= 0)
)


def release_section(study: Study, score: Score, margin: float) -> Section:
    """Run the release gate against the baseline, and return the section "May this ship?".

    The gate compares `score`, which may be worse by the fraction `margin`. Every other model gets a
    finding with its decision, failing models first. The first five also get a table, findings on
    what could not be judged and, if there are segments, a chart.
    """
    request = study.service.request.with_score(score)
    gate = Gate(
        has_baseline=True, metric=score.metric, margin=margin, confidence=study.confidence.level
    )
    gate_input = scan_for_gate(request, roles=gate.metrics.keys())
    rules, _ = gate.apply_rules(gate_input)
    rules = _with_differences(study, request, rules, gate_input.groupings)
    metric_name = sanitize_text(metric_label(score.name))
    baseline = quote_names(str(study.baseline))
    tolerance = f"at most {100 * margin:g}% worse" if margin else "no worse"
    explanation = (
        f"To ship, a model must be shown to be {tolerance} than {baseline} on all rows, by "
        f"{label_with_meaning(score.metric)}."
    )
    if request.keys:
        explanation += (
            " A segment is good enough if its own score is within that too, and stops the release "
            "if it is clearly beyond. One that could not be judged has too little data, or is "
            "beyond by no more than chance might bring among so many."
        )
    if rules.filter(_FAILS_DESPITE_INTERVAL).height:
        explanation += (
            " A segment can stop the release although its interval includes no change. One very "
            "bad row or day widens an interval, but never gets a model through the gate."
        )
    section = Section("May this ship?", [], explanation)
    has_failed = (pl.col("status") == FAIL).any().over(MODEL)
    rules_by_model = rules.sort(~has_failed, maintain_order=True).partition_by(MODEL)
    for i, model_rules in enumerate(rules_by_model):
        findings = _release_findings(model_rules, metric_name, baseline, tolerance)
        if i < _MAX_DETAILED_MODELS:
            section.findings += findings
            _add_table_and_chart(
                study,
                section,
                model_rules.filter(
                    (pl.col("rule") == BASELINE_RULE) | _IS_UNPAIRED_SEGMENT_FAILURE
                ),
                score,
                metric_name,
            )
        else:
            section.findings.append(next(findings))
    if study.baseline in study.service.successors:
        text = (
            f"The decision reads all rows, and {baseline} has been replaced in them. To decide on "
            "its successor, report on the time in which both made predictions."
        )
        section.findings.append(Finding("release", text))
    section.findings += [Finding("release", plain(note)) for note in leak_notes(gate_input)]
    return section


def _with_differences(
    study: Study, request: Request, rules: pl.DataFrame, groupings: Sequence[Sequence[str]]
) -> pl.DataFrame:
    """Return the gate's `rules` table with each model's difference from the baseline added.

    A row is one rule for one model, overall or in one segment. It gains `segment` (a display name),
    the baseline's score, `difference`, `lower` and `upper`. The overall rows come first, then
    the segments, each with the failures first. Where a segment fails on rows that the baseline does
    not predict, its row for the "baseline" rule is dropped.
    """
    key_names = dict(zip(request.keys, request.layout.key_names, strict=True))
    parts = []
    for keys in ([], *groupings):
        differences = differences_from_baseline(request, keys, study.confidence).cast(
            {MODEL: pl.String}
        )
        labels = [*keys, MODEL]
        grouping_rules = rules.filter(pl.col(GROUPING).list.join("") == "".join(keys)).join(
            differences.select(*labels, BASELINE, "difference", "lower", "upper"),
            labels,
            "left",
            nulls_equal=True,
            maintain_order="left",
        )
        names = pl.lit(segment_names(grouping_rules, keys)) if keys else pl.lit("All rows")
        if 0 < len(keys) < len(key_names):
            names = pl.lit(" / ".join(key_names[key] for key in keys) + ": ") + names
        has_unpaired_failure = _IS_UNPAIRED_SEGMENT_FAILURE.any().over(labels)
        is_replaced = (pl.col("rule") == BASELINE_RULE) & has_unpaired_failure
        parts.append(grouping_rules.with_columns(segment=names).filter(~is_replaced))
    status = pl.col("status").cast(pl.Enum(list(_VERDICT_BY_STATUS)))
    order = [pl.col(LEVEL) > 0, status, pl.col(LEVEL), -pl.col(EXCESS)]
    return pl.concat(parts).sort(order, nulls_last=True, maintain_order=True)


def _release_findings(
    rules: pl.DataFrame, metric_name: str, baseline: str, tolerance: str
) -> Iterator[Finding]:
    """Yield the findings on one model's `rules`: first whether it may ship, and why.

    That finding is flagged if any rule failed. Any further findings name the segments, and the rows
    without a baseline prediction, that could not be judged. `baseline` is the quoted name, and
    `tolerance` a phrase such as "at most 2% worse".
    """
    model = quote_names(rules[MODEL][0])
    segments = rules.filter(pl.col(LEVEL) > 0, rule=BASELINE_RULE)
    data_rule, overall_rule = (
        rules.filter(pl.col(LEVEL) == 0, rule=rule).row(0, named=True)
        for rule in (DATA_RULE, BASELINE_RULE)
    )
    worse = segments.filter(status=FAIL)
    unjudged = segments.filter(status=NOT_TESTED)
    passed = segments.filter(status=PASS)
    unpaired_failures = rules.filter(_IS_UNPAIRED_SEGMENT_FAILURE)
    all_segments = count_noun(segments.height + unpaired_failures.height, "segment")

    def describe_scores(row: dict[str, Any]) -> str:
        """Return a clause such as "its RMSE is 1.2, against 1.4 for “old”"."""
        model_value, baseline_value = format_pair(row[VALUE], row[BASELINE])
        return f"its {metric_name} is {model_value}, against {baseline_value} for {baseline}"

    def describe_unpaired(row: dict[str, Any]) -> str:
        """Return a clause such as "its RMSE is 9 on 50 rows, against 1.4 for “old” elsewhere"."""
        model_value, baseline_value = format_pair(row[VALUE], overall_rule[BASELINE])
        clause = f"its {metric_name} is {model_value} on {count_noun(row['n'], 'row')}"
        if overall_rule[BASELINE] is None:
            return clause
        return f"{clause}, against {baseline_value} for {baseline} elsewhere"

    if overall_rule["status"] == PASS:
        text = f"On all rows it is good enough: {describe_scores(overall_rule)}."
    elif overall_rule[EXCESS] is not None:
        text = f"On all rows it is worse than allowed: {describe_scores(overall_rule)}."
    else:
        text = (
            f"On all rows {describe_scores(overall_rule)}, "
            f"but the data does not show that it is {tolerance}."
        )
    if data_rule["status"] == FAIL:
        text = f"The data is at fault: {plain(data_rule['reason'])}."
    unpaired = rules.filter(pl.col(LEVEL) == 0, rule=UNPAIRED_RULE)
    for row in unpaired.filter(pl.col("status") != NOT_TESTED).iter_rows(named=True):
        verdict = "far off" if row["status"] == FAIL else "good enough"
        sentence = f"Where {baseline} has no prediction it is {verdict}: {describe_unpaired(row)}."
        text = f"{sentence} {text}" if row["status"] == FAIL else f"{text} {sentence}"
    if unpaired_failures.height:
        text = (
            f"It is far off in {quote_names(*unpaired_failures['segment'])}, "
            f"where {baseline} has no prediction. "
            f"In {quote_names(unpaired_failures['segment'][0])} "
            f"{describe_unpaired(unpaired_failures.row(0, named=True))}. {text}"
        )
    if worse.height:
        text = (
            f"It got clearly worse in {worse.height:,} of {all_segments}: "
            f"{quote_names(*worse['segment'])}. In {quote_names(worse['segment'][0])} "
            f"{describe_scores(worse.row(0, named=True))}. {text}"
        )
    elif passed.height and overall_rule["status"] == data_rule["status"] == PASS:
        text += f" It is also good enough in {passed.height:,} of {all_segments}."
    has_failed = FAIL in rules["status"]
    yield Finding(
        "release", f"{model} {'must not' if has_failed else 'may'} ship. {text}", flagged=has_failed
    )
    if unjudged.height:
        yield inconclusive_finding(
            "release",
            f"whether {model} got worse in {unjudged.height:,} of {all_segments}",
            "there is too little data, or chance could explain the change",
            f"That is in {quote_names(*unjudged['segment'])}.",
        )
    for row in unpaired.filter(status=NOT_TESTED).iter_rows(named=True):
        yield inconclusive_finding(
            "release",
            f"how {model} does where {baseline} has no prediction",
            "those rows are too few, or cannot be compared",
            f"There {describe_unpaired(row)}.",
        )


def _add_table_and_chart(
    study: Study, section: Section, rules: pl.DataFrame, score: Score, metric_name: str
) -> None:
    """Append to `section` a table of one model's scores against the baseline's, by segment.

    `rules` holds the overall row and then the segments, and the table marks those that failed. If
    there are segments, also append a dot plot of the differences, overall and in the worst ones.
    """
    model = rules[MODEL][0]
    shown = rules.head(_MAX_LISTED_ROWS)
    rows = [
        (
            row["segment"],
            _rule_verdict(row),
            row["n"],
            *format_pair(row[VALUE], row[BASELINE]),
            format_estimate(row["difference"], row["lower"], row["upper"]),
        )
        for row in shown.iter_rows(named=True)
    ]
    caption = f"{metric_name} of {quote_names(model)} against {quote_names(str(study.baseline))}"
    truncation_note = ""
    if rules.height > _MAX_LISTED_ROWS:
        truncation_note = (
            f", in the first {_MAX_LISTED_ROWS:,} of {rules.height:,} rows, worst first"
        )
    header = ["Segment", "Verdict", "Rows", model, str(study.baseline), "Change"]
    failed_positions = set((shown["status"] == FAIL).arg_true())
    section.tables.append(
        Table(
            caption + truncation_note,
            header,
            rows,
            text_columns=2,
            searchable=len(rows) > 20,
            marked=failed_positions,
        )
    )
    if rules.height > 1:
        is_failed = pl.col("status") == FAIL
        changes = rules.with_columns(value="difference", model=pl.lit(model), is_marked=is_failed)
        overall = changes.head(1)
        segments = changes.slice(1)
        notes = []
        if segments.height > _MAX_DRAWN_SEGMENTS:
            notes.append(worst_segments_title(_MAX_DRAWN_SEGMENTS, segments.height))
        if failed_positions:
            notes.append("▲ stops the release")
        notes += [f"Lines are {study.confidence_label} intervals", "The dashed line is no change"]
        worst_segments = pick_worst_segments(
            segments, score.metric.direction, _MAX_DRAWN_SEGMENTS
        ).drop("rank")
        drawn = pl.concat([overall, worst_segments], how="diagonal").with_row_index("rank")
        section.charts.append(
            charts.dot_plot(
                drawn,
                f"Change in the {caption}",
                f"change in {metric_name}",
                ". ".join(notes),
                at=0,
            )
        )


def _rule_verdict(rule: dict[str, Any]) -> str:
    """Return the text of the "Verdict" column for one row of the gate's rules.

    It is "good enough", "got worse" or "could not be judged" by the row's status, with two
    exceptions. An overall failure whose score is within the margin is "not proven", and a row of
    the rule for rows that the baseline does not predict is "far off".
    """
    if rule["rule"] == UNPAIRED_RULE:
        return "far off"
    # The overall rule also fails when the score is within the margin, but not significantly so.
    is_unproven = rule[LEVEL] == 0 and rule["status"] == FAIL and rule[EXCESS] is None
    return "not proven" if is_unproven else _VERDICT_BY_STATUS[rule["status"]]
