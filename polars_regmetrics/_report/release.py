"""The section that answers "may this ship?", with the outcome of the gate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from .._core.warning import count_noun
from .._diagnosis.segment_ranking import pick_worst_segments, worst_segments_title
from .._engine.layout import LEVEL, MODEL
from .._engine.pairing import BASELINE, VALUE
from .._engine.request import Request
from .._engine.score import Score
from .._gate.check import Gate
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
from .differences import differences_from_baseline
from .page import Finding, Section, Table, inconclusive_finding
from .study import Study
from .wording import label_with_meaning

_WORDS = {FAIL: "got worse", NOT_TESTED: "could not be judged", PASS: "good enough"}
_MODELS = 5
_LISTED = 1000
_DRAWN = 15  # in detail; segments in a table; in a chart
# A segment without a baseline that fails by itself. Its rule takes the place of the comparison.
_IS_FAR_OFF = (pl.col("rule") == UNPAIRED_RULE) & (pl.col(LEVEL) > 0) & (pl.col("status") == FAIL)
_FAILS_DESPITE_INTERVAL = (
    (pl.col(LEVEL) > 0) & (pl.col("status") == FAIL) & (pl.col("lower") * pl.col("upper") <= 0)
)


def release_section(study: Study, score: Score, margin: float) -> Section:
    request = replace(study.request.with_score(score), baseline=study.baseline)
    gate = Gate(
        has_baseline=True, metric=score.metric, margin=margin, confidence=study.confidence.level
    )
    found = scan_for_gate(request)
    rules = _with_changes(study, request, gate.apply_rules(found)[0], found.groupings)
    name = sanitize_text(metric_label(score.name))
    old = quote_names(str(study.baseline))
    allowed = f"at most {100 * margin:g}% worse" if margin else "no worse"
    explanation = (
        f"To ship, a model must be shown to be {allowed} than {old} on all rows, by "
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
            " A segment can stop the release although its interval includes no change. One awful "
            "row or day widens an interval, but never gets a model through the gate."
        )
    section = Section("May this ship?", [], explanation)
    has_failed = (pl.col("status") == FAIL).any().over(MODEL)
    models = rules.sort(~has_failed, maintain_order=True).partition_by(MODEL)
    for i, own in enumerate(models):
        findings = _findings(own, name, old, allowed)
        section.findings += findings if i < _MODELS else [next(findings)]
        if i < _MODELS:
            _add_changes(
                study,
                section,
                own.filter((pl.col("rule") == "baseline") | _IS_FAR_OFF),
                score,
                name,
            )
    section.findings += [
        Finding("release", sanitize_text(n, 400), is_doubt=True) for n in leak_notes(found)
    ]
    return section


def _with_changes(
    study: Study, request: Request, rules: pl.DataFrame, groupings: Sequence[Sequence[str]]
) -> pl.DataFrame:
    """The gate's rules, worst first, with each `segment`'s name, `difference` and bounds."""
    key_names = dict(zip(request.keys, request.layout.key_names, strict=True))
    parts = []
    for keys in ([], *groupings):
        changes = differences_from_baseline(request, keys, study.confidence).cast(
            {MODEL: pl.String}
        )
        labels = [*keys, MODEL]
        own = rules.filter(pl.col(GROUPING).list.join("") == "".join(keys)).join(
            changes.select(*labels, "n", BASELINE, "difference", "lower", "upper"),
            labels,
            "left",
            nulls_equal=True,
            maintain_order="left",
        )
        names = pl.lit(segment_names(own, keys)) if keys else pl.lit("All rows")
        if 0 < len(keys) < len(key_names):
            names = pl.lit(" / ".join(key_names[key] for key in keys) + ": ") + names
        is_replaced = (pl.col("rule") == "baseline") & _IS_FAR_OFF.any().over(labels)
        parts.append(own.with_columns(segment=names).filter(~is_replaced))
    status = pl.col("status").cast(pl.Enum(list(_WORDS)))
    order = [pl.col(LEVEL) > 0, status, pl.col(LEVEL), -pl.col(EXCESS)]
    return pl.concat(parts).sort(order, nulls_last=True, maintain_order=True)


def _findings(rules: pl.DataFrame, name: str, old: str, allowed: str) -> Iterator[Finding]:
    """The decision on one model, and then what could not be judged."""
    who = quote_names(rules[MODEL][0])
    segments = rules.filter(pl.col(LEVEL) > 0, rule="baseline")
    data, whole = (
        rules.filter(pl.col(LEVEL) == 0, rule=rule).row(0, named=True)
        for rule in ("data", "baseline")
    )
    worse, unsure, fine = (segments.filter(status=status) for status in _WORDS)
    wild = rules.filter(_IS_FAR_OFF)
    all_segments = count_noun(segments.height + wild.height, "segment")

    def scores(row: dict[str, Any]) -> str:
        own, theirs = format_pair(row[VALUE], row[BASELINE])
        return f"its {name} is {own}, against {theirs} for {old}"

    if whole["status"] == PASS:
        text = f"On all rows it is good enough: {scores(whole)}."
    elif whole[EXCESS] is not None:
        text = f"On all rows it is worse than allowed: {scores(whole)}."
    else:
        text = f"On all rows {scores(whole)}, but the data does not show that it is {allowed}."
    if data["status"] == FAIL:
        text = f"The data is at fault: {sanitize_text(data['reason'], 400)}."
    unpaired = rules.filter(pl.col(LEVEL) == 0, rule=UNPAIRED_RULE)
    for status, reason in unpaired["status", "reason"].rows():
        if status != NOT_TESTED:
            words = f"Where {old} has no prediction, {sanitize_text(reason, 400)}."
            text = f"{words} {text}" if status == FAIL else f"{text} {words}"
    if wild.height:
        text = (
            f"It is far off in {quote_names(*wild['segment'])}, where {old} has no prediction. In "
            f"{quote_names(wild['segment'][0])} {sanitize_text(wild['reason'][0], 400)}. {text}"
        )
    if worse.height:
        text = (
            f"It got clearly worse in {worse.height:,} of {all_segments}: "
            f"{quote_names(*worse['segment'])}. In {quote_names(worse['segment'][0])} "
            f"{scores(worse.row(0, named=True))}. {text}"
        )
    elif fine.height and whole["status"] == data["status"] == PASS:
        text += f" It is also good enough in {fine.height:,} of {all_segments}."
    has_failed = FAIL in rules["status"]
    yield Finding(
        "release", f"{who} {'must not' if has_failed else 'may'} ship. {text}", has_failed
    )
    if unsure.height:
        text = (
            f"Whether {who} got worse could not be judged in {unsure.height:,} of "
            f"{all_segments}: {quote_names(*unsure['segment'])}."
        )
        yield Finding("release", text, is_doubt=True)
    for reason in unpaired.filter(status=NOT_TESTED)["reason"]:
        yield inconclusive_finding(
            "release", f"Where {old} has no prediction, {who}", sanitize_text(reason, 400)
        )


def _add_changes(
    study: Study, section: Section, rules: pl.DataFrame, score: Score, name: str
) -> None:
    model = rules[MODEL][0]
    shown = rules.head(_LISTED)
    rows = [
        (
            row["segment"],
            _verdict(row),
            row["n"],
            *format_pair(row[VALUE], row[BASELINE]),
            format_estimate(row["difference"], row["lower"], row["upper"]),
        )
        for row in shown.iter_rows(named=True)
    ]
    caption = f"{name} of {quote_names(model)} against {quote_names(str(study.baseline))}"
    cut = f", in the first {_LISTED:,} of {rules.height:,} rows, worst first" * (
        rules.height > _LISTED
    )
    header = ["Segment", "Verdict", "Rows", model, str(study.baseline), "Change"]
    failed = set((shown["status"] == FAIL).arg_true())
    section.tables.append(
        Table(caption + cut, header, rows, text_columns=2, searchable=len(rows) > 20, marked=failed)
    )
    if rules.height > 1:
        is_failed = pl.col("status") == FAIL
        changes = rules.with_columns(value="difference", model=pl.lit(model), is_marked=is_failed)
        whole = changes.head(1)
        segments = changes.slice(1)
        notes = [worst_segments_title(_DRAWN, segments.height)] * (segments.height > _DRAWN)
        notes += ["▲ stops the release"] * bool(failed)
        notes += [f"Lines are {study.confidence_label} intervals", "The dashed line is no change"]
        picked = pick_worst_segments(segments, score.metric.direction, _DRAWN).drop("rank")
        drawn = pl.concat([whole, picked], how="diagonal").with_row_index("rank")
        section.charts.append(
            charts.dot_plot(
                drawn, f"Change in the {caption}", f"change in {name}", ". ".join(notes), at=0
            )
        )


def _verdict(rule: dict[str, Any]) -> str:
    if rule["rule"] == UNPAIRED_RULE:
        return "far off"
    # The whole also fails if it looks good enough, but that is not shown.
    is_unproven = rule[LEVEL] == 0 and rule["status"] == FAIL and rule[EXCESS] is None
    return "not proven" if is_unproven else _WORDS[rule["status"]]
