"""The section on all models: their scores, and which is best."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from .._core.direction import Direction
from .._core.warning import count_noun
from .._diagnosis.calibration import overall_bias
from .._plot import charts
from .._plot.formatting import (
    format_estimate,
    format_number,
    format_pair,
    format_percent,
    quote_names,
    typical_difference,
)
from .._results.caveats import UNTESTED_REASON, reason_column
from .._results.layout import MODEL
from .differences import differences_from_baseline
from .page import Cell, Finding, Section, Table, inconclusive_finding
from .study import Study
from .wording import column_heading, describe_bias, describe_score, label_with_meaning

_MAX_MODELS_FOR_PAIRS = 5  # with more, a leaderboard replaces the comparisons with the leader
_MAX_DRAWN_MODELS = 25


def scores_section(study: Study) -> Section:
    """Return the section "Scores": a table of every model's scores, and findings on the best.

    If the models are ranked, it also has a table that compares each with the leader or, for more
    than five models, a leaderboard and its chart.
    """
    metrics = [score.metric for score in study.request.scores]
    order = dict.fromkeys([*study.board[MODEL], *study.models])
    rows = [
        [
            model,
            study.overall_scores[model]["n"],
            *(_format_score(study.overall_scores[model], m.name) for m in metrics),
        ]
        for model in order
    ]
    section = Section(
        "Scores",
        list(_ranking_findings(study)),
        ". ".join(map(label_with_meaning, metrics))
        + (
            ". Under each score is the range in which it would likely lie on much more data of "
            f"the same kind (a {study.confidence_label} interval), where the data supports one."
        ),
        [
            Table(
                "Each model on its own rows", ["Model", "Rows", *map(column_heading, metrics)], rows
            )
        ],
    )
    if study.is_ranked and study.board.height > _MAX_MODELS_FOR_PAIRS:
        section.tables.append(_leaderboard_table(study))
        board = study.board.head(_MAX_DRAWN_MODELS).with_columns(
            model=pl.col(MODEL).cast(pl.String)
        )
        section.charts.append(charts.ranks(board, study.metric_label))
    elif study.is_ranked:
        section.tables.append(_table_against_leader(study))
    return section


def _format_score(row: dict[str, Any], name: str) -> tuple[str, str]:
    """Return the texts (value, interval) of the score `name` in `row`, as ("1.2", "1.0 to 1.4").

    The interval is "" if there is none to show.
    """
    return format_estimate(row[name], row[f"{name}_lower"], row[f"{name}_upper"])


def _ranking_findings(study: Study) -> Iterator[Finding]:
    """Yield a finding that names the leading model, its score and how clear its lead is.

    It is flagged if a model could not be scored, and says only that if none could. A second finding
    gives the reason if the leader's score has no confidence interval.
    """
    unscored = [model for model in study.models if model not in study.scored_models]
    if study.leader is None:
        text = (
            f"{quote_names(*unscored)} could not be scored in "
            f"{label_with_meaning(study.metric)}, so nothing "
            "can be said of how good the predictions are."
        )
        yield Finding("ranking", text, flagged=True)
        return
    handover = study.service.handover
    if handover and not {*handover} & {*unscored}:
        yield _handover_finding(study, *handover)
        if not unscored:
            if study.is_ranked:
                text = f"Where the versions overlap, {quote_names(study.leader)} leads."
                yield Finding("ranking", text + _describe_lead(study))
            return
    row = study.overall_scores[study.leader]
    value, interval = _format_score(row, study.metric.name)
    score_phrase = describe_score(study.metric, value) + (
        f", likely between {interval.replace(' to ', ' and ')}" if interval else ""
    )
    leader = quote_names(study.leader)
    if unscored:
        text = f"{quote_names(*unscored)} could not be scored, so no model can be called the best. "
        text += f"Of the rest, {leader} {'leads: it ' if study.is_ranked else ''}{score_phrase}."
    elif study.is_ranked:
        text = "" if study.baseline is None else "On all rows together, "
        text += f"{leader} {_leader_phrase(study)} {len(study.models)} models: it {score_phrase}."
    else:
        text = f"{leader} {score_phrase}."
    text += _describe_lead(study)
    if study.bad_values:
        text += " That leaves out the rows with bad values."
    yield Finding("ranking", text, flagged=bool(unscored or study.bad_values))
    if not interval:
        reason = (
            row[reason_column(study.metric.name)]
            or "its interval is too narrow or too wide to print"
        )
        yield inconclusive_finding(
            "ranking", f"how sure the {study.metric_label} of {leader} is", reason
        )


def _handover_finding(study: Study, old: str, new: str) -> Finding:
    """Return a finding that one version replaced another, with the dates and both scores."""
    stints = study.service.stints
    stop, start = study.moments(stints[old].last, stints[new].first)
    new_value, old_value = format_pair(
        *(study.overall_scores[model][study.metric.name] for model in (new, old))
    )
    earlier = len(study.service.successors) - 1
    text = (
        f"{quote_names(new)} has replaced {quote_names(old)}"
        + (f" and {count_noun(earlier, 'earlier version')}" if earlier else "")
        + f": it has served since {start}, and {quote_names(old)} served until {stop}. It "
        f"{describe_score(study.metric, new_value)}, against {old_value} for {quote_names(old)}. "
        "Those scores are of different times, so they alone do not show which is better."
    )
    return Finding("ranking", text)


def _leader_phrase(study: Study) -> str:
    """Return the words between the leader's name and "3 models", such as "is the best of".

    They are "is the least biased of" for a bias, "leads among" if another model may be the best
    or rows have bad values, and "has the lowest <metric> of" if mostly zero actuals make the metric
    misleading.
    """
    if study.mostly_zero_caution:
        return f"has the lowest {study.metric_label} of"
    if study.board["in_best_set"].sum() > 1 or study.bad_values:
        return "leads among"
    return (
        "is the least biased of" if study.metric.direction == Direction.ZERO else "is the best of"
    )


def _describe_lead(study: Study) -> str:
    """Return sentences, each after a space, on which models the leader clearly beats and which not.

    They also say if the ranking used only the shared rows, or if most actuals are 0. The text is ""
    with only one scored model, and says so if several could not be ranked.
    """
    if not study.is_ranked:
        return (
            " The models could not be ranked, as they share too few rows."
            if len(study.scored_models) > 1
            else ""
        )
    rivals = study.board[1:]
    has_reason = pl.col(UNTESTED_REASON).is_not_null()
    better = "less biased" if study.metric.direction == Direction.ZERO else "better"
    rivals_by_template = {
        f" It is clearly {better} than {{}}.": rivals.filter(~pl.col("in_best_set")),
        f" The data cannot tell whether it is really {better} than {{}}.": rivals.filter(
            "in_best_set", ~has_reason
        ),
        " Its lead over {} could not be judged, because {}.": rivals.filter(
            "in_best_set", has_reason
        ),
    }
    text = "".join(
        template.format(quote_names(*rows[MODEL]), rows[UNTESTED_REASON][0])
        for template, rows in rivals_by_template.items()
        if rows.height
    )
    shared_count = study.board["n"][0]
    if any(study.overall_scores[model]["n"] != shared_count for model in study.scored_models):
        text += (
            f" Models are ranked on the {count_noun(shared_count, 'row')} that all of them "
            "predict, where "
            f"its {study.metric_label} is {format_number(study.board['value'][0])}. Other "
            "figures are on each "
            "model's own rows."
        )
    if study.mostly_zero_caution:
        bias = overall_bias(study.overall_request.only(str(study.leader)), study.confidence)[0]
        text += f" But {study.mostly_zero_caution}: on average it predicts {describe_bias(bias)}."
    return text


def _rival_verdict(row: dict[str, Any]) -> str:
    """Return how the model in a leaderboard row compares with the leader.

    It is "could not be judged" if the row has a `reason`, "cannot tell" if the model may be the
    best, and otherwise "worse".
    """
    if row[UNTESTED_REASON]:
        return "could not be judged"
    return "cannot tell" if row["in_best_set"] else "worse"


def _table_against_leader(study: Study) -> Table:
    """Return a table with a row for each scored model but the leader, best first.

    It gives the verdict, and the paired difference from the leader's score with its interval.
    """
    request = replace(
        study.overall_request.with_score(study.score).only(*study.scored_models),
        baseline=study.leader,
    )
    differences = {
        row[MODEL]: row
        for row in differences_from_baseline(request, [], study.confidence).to_dicts()
    }
    rows = [
        (
            row[MODEL],
            _rival_verdict(row),
            format_estimate(
                *(differences[row[MODEL]][c] for c in ("difference", "lower", "upper"))
            ),
        )
        for row in study.board[1:].iter_rows(named=True)
    ]
    return Table(
        f"Against {quote_names(str(study.leader))}, on the rows that both predict",
        ["Model", "Verdict", f"{study.metric_label} difference"],
        rows,
        text_columns=2,
    )


def _leaderboard_table(study: Study) -> Table:
    """Return a table of each scored model's verdict, place and score on shared rows, best first.

    If the models were ranked within units, it also gives their mean rank and win rate.
    """
    has_unit_ranks = "mean_rank" in study.board.columns
    typical_gap = typical_difference(study.board["value"])
    rows = []
    for place, row in enumerate(study.board.iter_rows(named=True), 1):
        verdict = (
            "leads" if place == 1 else _rival_verdict(row).replace("cannot tell", "may be the best")
        )
        ranks: list[Cell] = (
            [f"{row['mean_rank']:.1f}", format_percent(row["win_rate"])] if has_unit_ranks else []
        )
        rows.append([row[MODEL], verdict, place, format_number(row["value"], typical_gap), *ranks])
    header = [
        "Model",
        "Verdict",
        "Place",
        study.metric_label,
        *(["Mean rank", "Wins"] if has_unit_ranks else []),
    ]
    return Table("Leaderboard, on the rows that all predict", header, rows, text_columns=2)
