"""The gate's rule on the data: there are rows, few lack a prediction, and scores are numbers."""

import math
from dataclasses import replace
from typing import Any

import polars as pl

from .._core.warning import counted
from .._engine import scan
from .._engine.layout import MODEL
from .._engine.pairing import LABELLED, VALUE
from .._engine.request import Request
from .._engine.results import collect
from .._engine.score import ACTUAL, ALL_ROWS, PREDICTED, Score
from .._engine.units import averaged
from .._tables.audit import causes
from .outcomes import FAIL, PASS, number, outcomes, percent

_LEAST_SCORED = 0.5  # share of the rows with an actual, below which a rule proves nothing


def is_too_few(scored: int, labelled: int, max_missing: float) -> bool:
    return scored < min(_LEAST_SCORED, 1 - max_missing) * labelled


def label_notes(request: Request, min_labelled: float) -> tuple[list[str], str]:
    """What a reader should know of the actuals, and any fault of having too few."""
    rows, actual = request.rows, pl.col(ACTUAL)
    if request.weights:  # a row with a weight of 0 is not wanted
        rows = rows.filter(pl.col(request.weights).ne_missing(0))
    labelled, is_zero = actual.is_not_null().mean(), (actual == 0).all()
    if request.is_summary:
        labelled, is_zero = (actual.sum() / pl.sum(ALL_ROWS)).fill_nan(None), pl.lit(False)
    share, are_zero = collect(rows.select(share=labelled, is_zero=is_zero)).row(0)
    notes = ["Every actual is 0."] if share and are_zero else []
    if share is None or share == 1:
        return notes, ""
    words = (
        f"{percent(share)} of the rows have an actual" + " and a prediction" * request.is_summary
    )
    fault = f"{words}, and {percent(min_labelled)} must" if share < min_labelled else ""
    return [f"{words}.", *notes], fault


def data_rule(request: Request, max_missing: float, label_fault: str) -> pl.DataFrame:
    table = _counts(request).with_columns(threshold=pl.lit(max_missing))
    table = table.with_columns((pl.col("missing") / pl.col(LABELLED)).fill_nan(None).alias(VALUE))
    verdicts = []
    for row in table.iter_rows(named=True):
        failure = "; ".join(filter(None, [_failure(request, row, max_missing), label_fault]))
        verdicts.append((FAIL, failure) if failure else (PASS, _what_is_missing(request, row)))
    return outcomes(table, [], "data", verdicts)


def _counts(request: Request) -> pl.DataFrame:
    """For each model its scores, and the rows that are labelled, `predicted`, `missing` and `n`."""
    # A missing actual or scale is not the model's doing.
    own = [
        slot
        for score in request.scores
        for path, slot in score.slots.items()
        if score.metric.bindings[path].declared.owner != "shared" or not score.metric.family
    ]
    counting = replace(request, scores=(), counts={"n": [*dict.fromkeys(own)], LABELLED: [ACTUAL]})
    # In a log without `row`, a model lacks at least the rows that another has.
    counts = scan.values(counting, []).select(MODEL, pl.max(LABELLED), predicted="n")
    scores = tuple(score.named(f":{i}") for i, score in enumerate(request.scores))
    inputs = [*dict.fromkeys(slot for score in scores for slot in score.inputs)]
    scoring = replace(request, scores=scores, counts={"n": inputs})
    table = counts.join(averaged(scoring, [], paired=True), MODEL).sort(MODEL)
    spoilt = pl.Series([_rows_of_spoilt_units(request, model) for model in table[MODEL]])
    return table.with_columns(missing=pl.col(LABELLED) - pl.col("predicted") + spoilt)


def _failure(request: Request, row: dict[str, Any], max_missing: float) -> str:
    if not row[LABELLED]:
        return "no row has an actual"
    missing = _what_is_missing(request, row)
    if row[VALUE] > max_missing:
        return f"{missing} ({percent(row[VALUE])}; at most {percent(max_missing)} may lack one)"
    faults = [_fault(request, row[MODEL], s, row[f":{i}"]) for i, s in enumerate(request.scores)]
    if not any(faults) and is_too_few(row["n"], row[LABELLED], max_missing):
        return f"only {counted(row['n'], 'row')} can be scored: {missing}"
    return "; ".join(dict.fromkeys(filter(None, faults)))


def _what_is_missing(request: Request, row: dict[str, Any]) -> str:
    what = "no prediction that gives a score" if request.roles.per else "no prediction"
    if request.is_summary and row["missing"]:
        what = "no paired prediction" if request.baseline else "no prediction, or no actual,"
    words = f"{what} for {row['missing']:,} of {counted(row[LABELLED], 'row')} with an actual"
    if (more := row["predicted"] - row["n"]) > 0:
        words += f"; {more:,} more lack a scale, a weight or a score of their unit"
    return words


def _fault(request: Request, model: str, score: Score, value: float | None) -> str:
    if value is not None and math.isfinite(value):
        return ""
    own = request.with_score(score).only(model).with_keys()
    found = [] if request.is_summary else causes(own)["cause", "rows"].rows()
    because = " and ".join(f"{cause} ({counted(rows, 'row')})" for cause, rows in found)
    return f"{score.name} is {number(value)}" + (f", because {because}" if because else "")


def _rows_of_spoilt_units(request: Request, model: str) -> int:
    """Units leave an average if they have no score. If perfect predictions had one, that counts."""
    scores = [score for score in request.scores if score.metric.predicts_a_number]
    if not scores or not (unit := request.roles.per):
        return 0
    pairs = [
        (
            score.named(f":own {i}"),
            replace(
                score.reading(lambda s: ACTUAL if s == PREDICTED else s), needs=score.inputs
            ).named(f":perfect {i}"),
        )
        for i, score in enumerate(scores)
    ]
    units = scan.values(replace(request.only(model), scores=sum(pairs, ())), unit)
    is_spoilt = pl.any_horizontal(
        pl.col(own.name).is_null() & pl.col(perfect.name).is_not_null() for own, perfect in pairs
    )
    return int(units.filter(is_spoilt)["n"].sum())
