"""The section on all models: their scores, and which is best."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from .._core.direction import Direction
from .._core.warning import count_noun
from .._diagnosis.calibration import overall_bias
from .._engine.doubts import reason_column
from .._engine.layout import MODEL
from .._plot import charts
from .._plot.formatting import estimate, number, percent, quoted, spread
from .differences import differences
from .page import Cell, Finding, Section, Table, doubt
from .study import Study
from .wording import achieves, heading, introduced, leaning

_MOST_PAIRS = 5  # models; more get a leaderboard
_DRAWN = 25


def scores(study: Study) -> Section:
    metrics = [score.metric for score in study.request.scores]
    order = dict.fromkeys([*study.board[MODEL], *study.models])
    rows = [
        [model, study.overall[model]["n"], *(_score(study.overall[model], m.name) for m in metrics)]
        for model in order
    ]
    section = Section(
        "Scores",
        list(_findings(study)),
        ". ".join(map(introduced, metrics))
        + (
            ". Under each score is the range in which it would likely lie on much more data of "
            f"the same kind (a {study.level} interval), where the data supports one."
        ),
        [Table("Each model on its own rows", ["Model", "Rows", *map(heading, metrics)], rows)],
    )
    if study.is_ranked and study.board.height > _MOST_PAIRS:
        section.tables.append(_leaderboard(study))
        board = study.board.head(_DRAWN).with_columns(model=pl.col(MODEL).cast(pl.String))
        section.charts.append(charts.ranks(board, study.name))
    elif study.is_ranked:
        section.tables.append(_pairs(study))
    return section


def _score(row: dict[str, Any], name: str) -> tuple[str, str]:
    return estimate(row[name], row[f"{name}_lower"], row[f"{name}_upper"])


def _findings(study: Study) -> Iterator[Finding]:
    unscored = [model for model in study.models if model not in study.scored]
    if study.leader is None:
        text = (
            f"{quoted(*unscored)} could not be scored in {introduced(study.metric)}, so nothing "
            "can be said of how good the predictions are."
        )
        yield Finding("ranking", text, flagged=True)
        return
    row = study.overall[study.leader]
    value, interval = _score(row, study.metric.name)
    does = achieves(study.metric, value) + (
        f", likely between {interval.replace(' to ', ' and ')}" if interval else ""
    )
    who = quoted(study.leader)
    if unscored:
        text = f"{quoted(*unscored)} could not be scored, so no model can be called the best. "
        text += f"Of the rest, {who} {'leads: it ' * study.is_ranked}{does}."
    elif study.is_ranked:
        text = "On all rows together, " * (study.baseline is not None)
        text += f"{who} {_place(study)} {len(study.models)} models: it {does}."
    else:
        text = f"{who} {does}."
    yield Finding("ranking", text + _standing(study), flagged=bool(unscored))
    if not interval:
        reason = row[reason_column(study.metric.name)] or "it is too narrow or too wide to print"
        yield doubt("ranking", f"How sure the {study.name} of {who} is", reason)


def _place(study: Study) -> str:
    if study.favours_zero:
        return f"has the lowest {study.name} of"
    if study.board["in_best_set"].sum() > 1:
        return "leads among"
    return (
        "is the least biased of" if study.metric.direction == Direction.ZERO else "is the best of"
    )


def _standing(study: Study) -> str:
    if not study.is_ranked:
        return (
            " The models could not be ranked, as they share too few rows."
            if len(study.scored) > 1
            else ""
        )
    rivals, has_reason = study.board[1:], pl.col("reason").is_not_null()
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
        words.format(quoted(*rows[MODEL]), rows["reason"][0])
        for words, rows in groups.items()
        if rows.height
    )
    shared = study.board["n"][0]
    if any(study.overall[model]["n"] != shared for model in study.scored):
        text += (
            f" Models are ranked on the {count_noun(shared, 'row')} that all of them "
            "predict, where "
            f"its {study.name} is {number(study.board['value'][0])}. Other figures are on each "
            "model's own rows."
        )
    if study.favours_zero:
        bias = overall_bias(study.whole.only(str(study.leader)), study.confidence)[0]
        text += f" But {study.favours_zero}: on average it predicts {leaning(bias)}."
    return text


def _verdict(row: dict[str, Any]) -> str:
    return (
        "could not be judged" if row["reason"] else "cannot tell" if row["in_best_set"] else "worse"
    )


def _pairs(study: Study) -> Table:
    request = replace(
        study.whole.with_score(study.score).only(*study.scored), baseline=study.leader
    )
    gaps = {row[MODEL]: row for row in differences(request, [], study.confidence).to_dicts()}
    rows = [
        (
            row[MODEL],
            _verdict(row),
            estimate(*(gaps[row[MODEL]][c] for c in ("difference", "lower", "upper"))),
        )
        for row in study.board[1:].iter_rows(named=True)
    ]
    return Table(
        f"Against {quoted(str(study.leader))}, on the rows that both predict",
        ["Model", "Verdict", f"{study.name} difference"],
        rows,
        text_columns=2,
    )


def _leaderboard(study: Study) -> Table:
    of_units, gap = "mean_rank" in study.board.columns, spread(study.board["value"])
    rows = []
    for place, row in enumerate(study.board.iter_rows(named=True), 1):
        verdict = "leads" if place == 1 else _verdict(row).replace("cannot tell", "may be the best")
        ranks: list[Cell] = (
            [f"{row['mean_rank']:.1f}", percent(row["win_rate"])] if of_units else []
        )
        rows.append([row[MODEL], verdict, place, number(row["value"], gap), *ranks])
    header = ["Model", "Verdict", "Place", study.name, *(["Mean rank", "Wins"] if of_units else [])]
    return Table("Leaderboard, on the rows that all predict", header, rows, text_columns=2)
