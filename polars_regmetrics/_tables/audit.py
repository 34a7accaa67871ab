"""Why a result is null, NaN or infinite."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from .._core.direct import DirectRows
from .._core.inputs import Column
from .._core.population import count_of
from .._core.rows import Cause
from .._core.spelling import spelt
from .._engine.layout import MODEL
from .._engine.request import Request
from .._engine.resolution import DEFAULT_METRICS, AnyFrame, Columns, Metrics, request_for
from .._engine.results import collect
from .._engine.score import Score

_NO_ROWS = Cause("no row counts: each has a null or a weight of 0", gives_null=True)
_UNEXPLAINED = "the arithmetic failed: it overflowed, was undefined, or lost all its digits"
_COLUMNS = ("metric", "value", "cause", "rows")


class _Suspect(NamedTuple):
    cause: Cause
    rows: pl.Expr  # an aggregate: how many have this cause
    slot: str | None = None  # the column that the cause is about


@spelt
def audit(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
    per: Columns | None = None,
    per_weights: Column | None = None,
) -> pl.DataFrame:
    """Explain each value of `evaluate` that is null, NaN or infinite.

    Parameters
    ----------
    frame, actual, predicted, by, weights, metrics
        As for `evaluate`.
    per, per_weights
        Explain the scores of single units, whose columns follow the keys. Units with a weight of
        0 are passed over.

    Returns
    -------
    The keys, `model`, `metric`, its `value`, a `cause`, and how many `rows` have that cause.
    A value with several causes has a row for each. Sound data gives an empty table.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 3], "pred": [2, -4, 3]})
    >>> df.reg.audit("y", "pred", metrics=["mae", "rmsle"]).rows()
    [('rmsle', nan, 'an actual or a prediction is -1 or less', 1)]
    """
    request = request_for(
        frame,
        actual,
        predicted,
        takes_targets=True,
        by=by,
        weights=weights,
        metrics=metrics,
        per=per,
        per_weights=per_weights,
    )
    if weight := request.roles.per_weights:
        request = request.on(request.rows.filter(pl.col(weight).ne_missing(0)))
    keys = {request.sources[key].label for key in request.keys}
    for unit in request.roles.per:
        name, _, label = request.sources[unit]
        if label not in keys:
            request = request.with_key(
                label if name in request.layout.key_names else name, pl.col(unit)
            )
    request.layout.check_names(_COLUMNS)
    return request.layout.present(causes(request), _COLUMNS)


def causes(request: Request) -> pl.DataFrame:
    scores = {f":metric {i}": score for i, score in enumerate(request.scores)}
    suspects = {name: list(_suspects(score)) for name, score in scores.items()}
    aggregates: dict[str, pl.Expr] = {}
    for name, score in scores.items():
        aggregates |= {name: score.expression(), f"{name} n": score.population().count()}
        aggregates |= {f"{name} {i}": suspect.rows for i, suspect in enumerate(suspects[name])}
    table = request.aggregate(
        request.keys, (column.alias(name) for name, column in aggregates.items())
    )
    if not request.keys:
        table = request.layout.with_every_model(
            table, [f"{name} {end}" for name in scores for end in ("0", "n")]
        )
    odd = collect(
        table.filter(pl.any_horizontal(~pl.col(list(scores)).is_finite().fill_null(False)))
    )
    return pl.concat(
        part.with_columns(metric=pl.lit(score.name))
        for name, score in scores.items()
        for part in _findings(request, odd, name, suspects[name])
    )


def _suspects(score: Score) -> Iterator[_Suspect]:
    rows, columns = DirectRows(score.population()), score.columns()
    before = rows.population
    score.metric.apply(rows, columns)
    yield _Suspect(_NO_ROWS, pl.len())
    faults: list[tuple[str, str, pl.Expr]] = []
    for path, slot in score.slots.items():
        declared = score.metric.bindings[path].declared
        if declared.shape != "samples":
            faults.append((slot, "NaN", pl.col(slot).is_nan()))
            if not declared.may_be_infinite:
                faults.append((slot, "infinite", pl.col(slot).is_infinite()))
    if slot := score.weights or "":
        weight = pl.col(slot)
        faults += [(slot, "NaN", weight.is_nan()), (slot, "infinite", weight.is_infinite())]
    sound = before.counted & ~pl.any_horizontal(condition for _, _, condition in faults)
    if score.weights:
        faults.append((score.weights, "negative", pl.col(score.weights) < 0))
    for slot, fault, condition in faults:
        yield _Suspect(Cause(f" is {fault}"), count_of(condition & rows.population.counted), slot)
    for cause, condition in rows.causes.items():
        count = (
            count_of(condition & sound) if cause.by_row else pl.when(condition).then(before.count())
        )
        yield _Suspect(cause, count)


def _findings(
    request: Request, odd: pl.DataFrame, name: str, suspects: list[_Suspect]
) -> Iterator[pl.DataFrame]:
    """For each cause, the segments to which it applies."""
    value, explained = pl.col(name), pl.lit(False)
    is_null, is_bad = value.is_null(), ~value.is_finite()

    def finding(applies: pl.Expr, text: pl.Expr, rows: pl.Expr) -> pl.DataFrame:
        return odd.filter(applies).select(
            *request.keys,
            MODEL,
            value=value,
            cause=text,
            rows=rows.cast(pl.Int64),
        )

    models = odd[MODEL].unique().cast(pl.String)
    for i, (cause, _, slot) in enumerate(suspects):
        rows, text = pl.col(f"{name} {i}"), pl.lit(cause.text)
        has_it = pl.col(f"{name} n") == 0 if cause == _NO_ROWS else rows > 0
        applies = ((is_null if cause.gives_null else is_bad) & has_it).fill_null(False)
        if slot is not None:
            names = {model: repr(request.source(slot, model).name) for model in models}
            text = pl.col(MODEL).cast(pl.String).replace(names) + text
        explained |= applies
        yield finding(applies, text, rows)
    yield finding((is_null | is_bad) & ~explained, pl.lit(_UNEXPLAINED), pl.col(f"{name} n"))
