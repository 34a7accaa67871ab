"""The rules of a release gate. A rule on all rows fails unless it is shown to hold."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from .._core.direction import Direction
from .._core.warning import counted
from .._engine import scan
from .._engine.confidence import Confidence
from .._engine.layout import MODEL
from .._engine.pairing import BASELINE, LABELLED, VALUE
from .._engine.plan import ACTUAL, PREDICTED, Score
from .._engine.request import Request
from .._engine.results import collect
from .._engine.units import per_unit, with_row_counts
from .._tables.audit import causes
from .verdict import FAIL, NOT_TESTED, PASS

_LEAST_COMPARED = 0.5  # share of the rows with an actual, below which a rule proves nothing


class Outcome(NamedTuple):
    row: Mapping[str, Any]  # holds `MODEL`, and the keys if the rule is on a segment
    rule: str
    value: float | None
    threshold: float | None
    status: str
    reason: str


def data_rules(request: Request, max_missing: float) -> Iterator[Outcome]:
    """There are rows, few lack a prediction, and every score is a number."""
    # A missing actual or scale is not the model's doing.
    own = [
        slot
        for score in request.scores
        for path, slot in score.slots.items()
        if score.metric.bindings[path].declared.owner != "shared" or not score.metric.family
    ]
    counts = {"n": list(dict.fromkeys(own)), LABELLED: [ACTUAL]}
    table = collect(scan.values(replace(request, scores=(), counts=counts), []))
    # In a log without `row`, a model lacks at least the rows that another has.
    labelled = max(table[LABELLED])
    scores = tuple(score.named(f":{i}") for i, score in enumerate(request.scores))
    every = replace(
        request,
        scores=scores,
        counts={"n": list(dict.fromkeys(s for score in scores for s in score.inputs))},
    )
    table = table.join(_whole(every), MODEL, suffix=" scored")
    for row in table.sort(MODEL).iter_rows(named=True):
        if not labelled:
            yield Outcome(row, "data", None, max_missing, FAIL, "no row has an actual")
            continue
        missing = labelled - row["n"] + _rows_of_spoilt_units(request, row[MODEL])
        share = missing / labelled
        what = "no prediction that gives a score" if request.carried.get("per") else "no prediction"
        reason = f"{what} for {missing:,} of {counted(labelled, 'row')} with an actual"
        faults = [
            _fault(request, row[MODEL], score, row[f":{i}"])
            for i, score in enumerate(request.scores)
        ]
        scored = row["n scored"]
        if scored < row["n"]:
            reason += (
                f"; {row['n'] - scored:,} more lack a scale, a weight or a score of their unit"
            )
        if not any(faults) and scored < min(_LEAST_COMPARED, 1 - max_missing) * labelled:
            faults = [f"only {counted(scored, 'row')} can be scored: {reason}"]
        if share > max_missing:
            faults = [
                f"{reason} ({100 * share:.3g}%; at most {100 * max_missing:.3g}% may lack one)"
            ]
        failure = "; ".join(dict.fromkeys(filter(None, faults)))
        yield Outcome(row, "data", share, max_missing, FAIL if failure else PASS, failure or reason)


def _fault(request: Request, model: str, score: Score, value: float | None) -> str:
    if value is not None and math.isfinite(value):
        return ""
    found = causes(request.with_score(score).only(model).with_keys())["cause", "rows"].rows()
    because = " and ".join(f"{cause} ({counted(rows, 'row')})" for cause, rows in found)
    return f"{score.name} is {_number(value)}" + (f", because {because}" if because else "")


def _rows_of_spoilt_units(request: Request, model: str) -> int:
    """Units leave an average if they have no score. If perfect predictions had one, that counts."""
    scores = [score for score in request.scores if score.metric.predicts_a_number]
    if not scores or not (unit := request.carried.get("per")):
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
    return int(collect(units.filter(is_spoilt).select(pl.sum("n"))).item())


def limit_rules(
    request: Request, score: Score, limit: float, confidence: Confidence
) -> Iterator[Outcome]:
    from .._inference.comparison import beyond_limit
    from .._inference.estimates import Estimates

    request, direction = request.with_score(score.named(VALUE)), score.metric.direction
    beyond = {Direction.LOWER: "above", Direction.HIGHER: "below"}.get(
        direction, "further from 0 than"
    )

    def outcome(row: Mapping[str, Any], status: str, words: str) -> Outcome:
        reason = f"{score.name} is {_number(row[VALUE])}, {words}"
        return Outcome(row, f"{score.name} limit", row[VALUE], limit, status, reason)

    the_limit = f"the limit of {_number(limit)}"
    is_within = direction.badness(pl.col(VALUE)) <= direction.badness(pl.lit(limit))
    for row in _whole(request).with_columns(is_within=is_within).iter_rows(named=True):
        if row[VALUE] is None or not math.isfinite(row[VALUE]):
            yield outcome(row, FAIL, f"so not within {the_limit}")
        elif row["is_within"]:
            yield outcome(row, PASS, f"within {the_limit}")
        else:
            yield outcome(row, FAIL, f"{beyond} {the_limit}")
    if keys := request.keys:
        estimates = Estimates(per_unit(request, keys, paired=True), keys, confidence)
        for row in beyond_limit(estimates, VALUE, limit).iter_rows(named=True):
            yield outcome(row, *_of_segment(row, f"{beyond} {the_limit}"))


def baseline_rules(
    paired: Request, name: str, margin: float, max_missing: float, confidence: Confidence
) -> Iterator[Outcome]:
    """`paired` is a request `against_baseline`, for the metric of this `name`."""
    from .._inference.comparison import comparison, shown
    from .._inference.estimates import Estimates

    worse, base = paired.scores[0].metric.direction.worse, pl.col(BASELINE)
    threshold = base + worse * margin * base.abs() if worse else (1 + margin) * base.abs()

    def compared(keys: Sequence[str]) -> pl.DataFrame:
        units = per_unit(paired, keys, paired=True)
        table = comparison(Estimates(units, keys, confidence), margin=margin).lazy()
        table = table.with_columns(
            threshold=threshold, reason=pl.when(~pl.col("equal")).then("side_reason")
        )
        return collect(with_row_counts(table, paired, units, keys))

    def outcome(row: Mapping[str, Any], status: str, words: str) -> Outcome:
        reason = (
            f"{name} is {_number(row[VALUE])} against {_number(row[BASELINE])} for "
            f"{paired.baseline!r}, {words}"
        )
        return Outcome(row, "baseline", row[VALUE], row["threshold"], status, reason)

    is_shown = (pl.col("side") < 0) & (pl.col("p_side") / 2 < confidence.alpha)
    for row in (
        compared([]).with_columns(is_within=pl.col("equal") | is_shown).iter_rows(named=True)
    ):
        within = f"within the threshold of {_number(row['threshold'])}"
        shared = f"{row['n']:,} of {counted(row[LABELLED], 'row')} with an actual"
        if row["n"] < min(_LEAST_COMPARED, 1 - max_missing) * row[LABELLED]:
            yield outcome(row, FAIL, f"but both predict only {shared}")
        elif row["is_within"]:
            yield outcome(
                row, PASS, within + (f", on {shared}" if row["n"] < row[LABELLED] else "")
            )
        else:
            yield outcome(row, FAIL, _untested(row) or f"not shown to be {within}")
    if paired.keys:
        table = compared(paired.keys)
        table = table.with_columns(shown(table["p_side"], table["side"] > 0, confidence))
        for row in table.iter_rows(named=True):
            yield outcome(
                row, *_of_segment(row, f"beyond the threshold of {_number(row['threshold'])}")
            )


def _whole(request: Request) -> pl.DataFrame:
    units = per_unit(request, [], paired=True)
    return collect(with_row_counts(scan.values(units, []), request, units, [])).sort(MODEL)


def _of_segment(row: Mapping[str, Any], beyond: str) -> tuple[str, str]:
    """A segment fails only if it is shown to."""
    if row["shown"]:
        return FAIL, f"shown to be {beyond}"
    return (NOT_TESTED, _untested(row)) if row["reason"] else (PASS, f"not shown to be {beyond}")


def _untested(row: Mapping[str, Any]) -> str:
    from .._inference.spread import SKEWED

    cure = " (use more data, or a metric such as mae)" if row["reason"] == SKEWED else ""
    return f"which could not be tested, because {row['reason']}{cure}" if row["reason"] else ""


def _number(value: float | None) -> str:
    return "null" if value is None else "NaN" if math.isnan(value) else f"{value:,.6g}"
