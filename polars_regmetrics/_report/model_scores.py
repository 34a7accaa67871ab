"""The section on all models: their scores, and which is best."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from .._core.direction import Direction
from .._core.warning import count_noun
from .._diagnosis.calibration import overall_bias
from .._engine.caveats import reason_column
from .._engine.layout import MODEL
from .._plot import charts
from .._plot.formatting import (
    format_estimate,
    format_number,
    format_percent,
    quote_names,
    typical_difference,
)
from .differences import differences_from_baseline
from .page import Cell, Finding, Section, Table, inconclusive_finding
from .study import Study
from .wording import column_heading, describe_bias, describe_score, label_with_meaning

_MOST_PAIRS = 5  # models; more get a leaderboard
_DRAWN = 25


def scores_section(study: Study) -> Section:
    metrics = [score.metric for score in study.request.scores]
    order = dict.fromkeys([*study.board[MODEL], *study.models])
    rows = [
        [
            model,
            study.overall_scores[model]["n"],
            *(_score(study.overall_scores[model], m.name) for m in metrics),
        ]
        for model in order
    ]
    section = Section(
        "Scores",
        list(_findings(study)),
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
    if study.is_ranked and study.board.height > _MOST_PAIRS:
        section.tables.append(_leaderboard(study))
        board = study.board.head(_DRAWN).with_columns(model=pl.col(MODEL).cast(pl.String))
        section.charts.append(charts.ranks(board, study.metric_label))
    elif study.is_ranked:
        section.tables.append(_pairs(study))
    return section


def _score(row: dict[str, Any], name: str) -> tuple[str, str]:
    return format_estimate(row[name], row[f"{name}_lower"], row[f"{name}_upper"])


def _findings(study: Study) -> Iterator[Finding]:
    unscored = [model for model in study.models if model not in study.scored_models]
    if study.leader is None:
        text = (
            f"{quote_names(*unscored)} could not be scored in "
            f"{label_with_meaning(study.metric)}, so nothing "
            "can be said of how good the predictions are."
        )
        yield Finding("ranking", text, flagged=True)
        return
    row = study.overall_scores[study.leader]
    value, interval = _score(row, study.metric.name)
    does = describe_score(study.metric, value) + (
        f", likely between {interval.replace(' to ', ' and ')}" if interval else ""
    )
    who = quote_names(study.leader)
    if unscored:
        text = f"{quote_names(*unscored)} could not be scored, so no model can be called the best. "
        text += f"Of the rest, {who} {'leads: it ' * study.is_ranked}{does}."
    elif study.is_ranked:
        text = "On all rows together, " * (study.baseline is not None)
        text += f"{who} {_place(study)} {len(study.models)} models: it {does}."
    else:
        text = f"{who} {does}."
    yield Finding("ranking", text + _standing(study), flagged=bool(unscored))
    if not interval:
        reason = row[reason_column(study.metric.name)] or "it is too narrow or too wide to print"
        yield inconclusive_finding(
            "ranking", f"How sure the {study.metric_label} of {who} is", reason
        )


def _place(study: Study) -> str:
    if study.mostly_zero_caution:
        return f"has the lowest {study.metric_label} of"
    if study.board["in_best_set"].sum() > 1:
        return "leads among"
    return (
        "is the least biased of" if study.metric.direction == Direction.ZERO else "is the best of"
    )


def _standing(study: Study) -> str:
    if not study.is_ranked:
        return (
            " The models could not be ranked, as they share too few rows."
            if len(study.scored_models) > 1
            else ""
        )
    rivals = study.board[1:]
    has_reason = pl.col("reason").is_not_null()
    better = "less biased" if study.metric.direction == Direction.ZERO else "better"
    groups = {
        f" It is clearly {better} than {{}}.": rivals.filter(~pl.col("in_best_set")),
        f" The data cannot tell whether it is really {better} than {{}}.": rivals.filter(
            "in_best_set", ~has_reason
        ),
        " Its lead over {} could not be judged, because {}.": rivals.filter(
            "in_best_set", has_reason
        ),
    }
    text = "".join(
        words.format(quote_names(*rows[MODEL]), rows["reason"][0])
        for words, rows in groups.items()
        if rows.height
    )
    shared = study.board["n"][0]
    if any(study.overall_scores[model]["n"] != shared for model in study.scored_models):
        text += (
            f" Models are ranked on the {count_noun(shared, 'row')} that all of them "
            "predict, where "
            f"its {study.metric_label} is {format_number(study.board['value'][0])}. Other "
            "figures are on each "
            "model's own rows."
        )
    if study.mostly_zero_caution:
        bias = overall_bias(study.overall_request.only(str(study.leader)), study.confidence)[0]
        text += f" But {study.mostly_zero_caution}: on average it predicts {describe_bias(bias)}."
    return text


def _verdict(row: dict[str, Any]) -> str:
    return (
        "could not be judged" if row["reason"] else "cannot tell" if row["in_best_set"] else "worse"
    )


def _pairs(study: Study) -> Table:
    request = replace(
        study.overall_request.with_score(study.score).only(*study.scored_models),
        baseline=study.leader,
    )
    gaps = {
        row[MODEL]: row
        for row in differences_from_baseline(request, [], study.confidence).to_dicts()
    }
    rows = [
        (
            row[MODEL],
            _verdict(row),
            format_estimate(*(gaps[row[MODEL]][c] for c in ("difference", "lower", "upper"))),
        )
        for row in study.board[1:].iter_rows(named=True)
    ]
    return Table(
        f"Against {quote_names(str(study.leader))}, on the rows that both predict",
        ["Model", "Verdict", f"{study.metric_label} difference"],
        rows,
        text_columns=2,
    )


def _leaderboard(study: Study) -> Table:
    of_units = "mean_rank" in study.board.columns
    gap = typical_difference(study.board["value"])
    rows = []
    for place, row in enumerate(study.board.iter_rows(named=True), 1):
        verdict = "leads" if place == 1 else _verdict(row).replace("cannot tell", "may be the best")
        ranks: list[Cell] = (
            [f"{row['mean_rank']:.1f}", format_percent(row["win_rate"])] if of_units else []
        )
        rows.append([row[MODEL], verdict, place, format_number(row["value"], gap), *ranks])
    header = [
        "Model",
        "Verdict",
        "Place",
        study.metric_label,
        *(["Mean rank", "Wins"] if of_units else []),
    ]
    return Table("Leaderboard, on the rows that all predict", header, rows, text_columns=2)
