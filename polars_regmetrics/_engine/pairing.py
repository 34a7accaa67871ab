"""Models side by side on the same cases: each beside its baseline, or all together."""

from dataclasses import replace
from functools import partial
from itertools import combinations

import polars as pl

from .._core.warning import counted
from .layout import MODEL
from .request import LogRequest, Request, WideRequest, own_column, stack
from .score import ACTUAL, Score

VALUE, BASELINE = "value", "baseline_value"
LABELLED = ":labelled"  # the count of rows that could be scored, if the models predicted them
PRESENT = ":present"


def require_wide(request: Request, function: str) -> WideRequest:
    """The request, if its models can be paired case by case."""
    models = request.models()
    if request.baseline is not None and request.baseline not in models:
        raise ValueError(
            f"`baseline` must name one of the models {list(models)}, got {request.baseline!r}"
        )
    if not models:
        raise ValueError(f"`{function}` has no models to score: no row names one")
    if isinstance(request, WideRequest):
        return request
    if len(models) == 1:
        return request.only(*models)
    if isinstance(request, LogRequest) and request.disagreement:
        raise ValueError(request.disagreement)
    raise ValueError(
        f"`{function}` pairs the models' predictions of each case, so it needs the columns "
        "that identify one, as in `rm.long('pred', model='model', row='id')`"
    )


def against_baseline(request: Request, function: str) -> Request:
    """The one score twice, `VALUE` and `BASELINE`, on the rows that both sides have."""
    if request.baseline is None:
        raise TypeError(f"`{function}` needs a `baseline`: the prediction to compare with")
    request = require_wide(request, function)
    (score,), baseline = request.scores, str(request.baseline)
    require_own_columns(request, score, function)
    if not (rivals := [model for model in request.models() if model != baseline]):
        raise ValueError(f"`{function}` has no model to set against the baseline {baseline!r}")
    # The baseline's columns stay, as shared ones.
    rival = score.reading(partial(request.column_name, baseline))
    layout = replace(request.layout, models=tuple(rivals))
    return _beside(replace(request, layout=layout), score, rival)


def in_pairs(request: Request, function: str) -> Request:
    """The one score twice, as `against_baseline` gives it, for each two models of a wide request.

    The pairs stand as the models of a log, numbered in the order of `combinations`.
    """
    (score,) = request.scores
    require_own_columns(request, score, function)
    other = {slot: f"{slot} of the other" for slot in request.own if slot in score.inputs}
    columns = {
        f"{i}": {slot: pl.col(own_column(slot, a)) for slot in other}
        | {name: pl.col(own_column(slot, b)) for slot, name in other.items()}
        for i, (a, b) in enumerate(combinations(request.models(), 2))
    }
    layout = replace(request.layout, models=tuple(columns))
    shared = [name for name in request.shared_columns() if name not in request.roles.row]
    rows = stack(request.rows, shared, columns, layout)
    pairs = request.recast(
        LogRequest,
        rows=rows,
        layout=layout,
        is_quiet=True,
        own=(*other, *other.values()),
    )
    return _beside(pairs, score, score.reading(lambda slot: other.get(slot, slot)))


def _beside(request: Request, score: Score, rival: Score) -> Request:
    both = tuple(dict.fromkeys([*score.inputs, *rival.inputs]))
    scores = replace(score, needs=both).named(VALUE), replace(rival, needs=both).named(BASELINE)
    return replace(request, scores=scores, counts={"n": both, LABELLED: (ACTUAL,)})


def standing_in(request: Request, present: pl.DataFrame) -> Request:
    """Where a model has no row in a segment, another's stand in, so that the rest keep theirs.

    `present` has the keys, and each model's `PRESENT` flag, which the rows gain.
    """
    rows = request.rows.join(present.lazy(), request.keys, "left", nulls_equal=True)
    filled = []
    for slot in request.own:
        known = {
            m: pl.when(own_column(PRESENT, m)).then(own_column(slot, m)) for m in request.models()
        }
        rows = rows.with_columns(pl.coalesce(known.values()).alias(f"{slot} stand-in"))
        filled += [
            own.otherwise(f"{slot} stand-in").alias(own_column(slot, m)) for m, own in known.items()
        ]
    return request.on(rows.with_columns(filled))


def side_by_side(request: Request, function: str) -> Request:
    """The one score for each model, as that many scores of one, on the rows that all have."""
    request = require_wide(request, function)
    (score,), models = request.scores, request.models()
    if len(models) > 1:
        require_own_columns(request, score, function)
    scores = [
        score.reading(partial(request.column_name, model)).named(f":score {i}")
        for i, model in enumerate(models)
    ]
    # One flag, so that no reduction has to look at every model.
    has_all = pl.all_horizontal(pl.col(list({c for s in scores for c in s.inputs})).is_not_null())
    return replace(
        request,
        rows=request.rows.with_columns(pl.when(has_all).then(1.0).alias(":common")),
        layout=replace(request.layout, models=("all",), names_models=False),
        own=(),
        scores=tuple(replace(score, needs=(":common",)) for score in scores),
        counts={"n": (ACTUAL, ":common"), LABELLED: (ACTUAL,)},
    )


def require_own_columns(request: Request, score: Score, function: str) -> None:
    """Refuse to set models against each other on a column that belongs to one of them."""
    options = score.metric.column_options
    owned = [
        path for path, b in options.items() if b.declared.owner != "shared" and path in score.slots
    ]
    for path in (path for path in owned if score.slots[path] not in request.own):
        raise ValueError(
            f"`{function}` would score every model with `{path[0]}`={options[path].column!r}, "
            f"which belongs to one: name each model's own, as in '{{model}}_{path[0]}'"
        )


def lost_rows(table: pl.DataFrame) -> str:
    """Words for the rows that a comparison lost to missing predictions, if it lost any."""
    by_model = table.group_by(MODEL).agg(
        pl.sum(LABELLED), lost=(pl.col(LABELLED) - pl.col("n")).sum()
    )
    if (losers := by_model.filter(pl.col("lost") > 0).sort("lost", MODEL)).is_empty():
        return ""
    model, labelled, lost = losers.row(-1)
    whose = f" for {model!r}" if by_model.height > 1 else ""
    others = (
        f", and fewer for {counted(losers.height - 1, 'other model')}" if losers.height > 1 else ""
    )
    return (
        f"{lost:,} of {counted(labelled, 'row')} with an actual are left out of the comparison"
        f"{whose}{others}, because a prediction or another input is missing."
    )
