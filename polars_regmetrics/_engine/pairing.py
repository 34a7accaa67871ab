"""Models side by side on the same cases: a long log made wide, and a model beside its baseline."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from .._core.warning import counted
from .layout import MODEL, Layout
from .partitions import gathered, partitions
from .plan import ACTUAL, Score
from .request import Request, own_column, wide_sources
from .results import collect

VALUE, BASELINE = "value", "baseline_value"
LABELLED = ":labelled"  # the count of rows that could be scored, if the models predicted them


def widened(request: Request, function: str) -> Request:
    """The request with a row for each case. A model that lacks a case has a null there."""
    if not request.is_long:
        return request
    models = request.models()
    if request.baseline is not None and request.baseline not in models:
        raise ValueError(
            f"`baseline` must name one of the models {list(models)}, got {request.baseline!r}"
        )
    if not models:
        raise ValueError(f"`{function}` has no models to score: no row names one")
    if len(models) == 1:
        return request.only(*models)
    if not (row := request.carried.get("row")):
        raise ValueError(
            f"`{function}` pairs the models' predictions of each case, so it needs the columns "
            "that identify one, as in `rm.long('pred', model='model', row='id')`"
        )
    parts = (
        _pivoted(request, collect(part), row, models) for part in partitions(request.rows, row)
    )
    rows, scratch = gathered(parts)
    layout, sources = replace(request.layout, models=models), wide_sources(request, models)
    return replace(
        request,
        rows=rows,
        layout=layout,
        is_long=False,
        is_complete=False,
        sources=sources,
        scratch=scratch,
    )


def _pivoted(
    request: Request, rows: pl.DataFrame, row: Sequence[str], models: Sequence[str]
) -> pl.DataFrame:
    shared = request.shared_columns()
    cases = rows.select(shared).unique(row)
    for model in models:
        own = rows.filter(pl.col(MODEL) == model).drop(MODEL)
        joined = cases.select(shared).join(
            own.with_columns(pl.lit(True).alias(":found")),
            row,
            "left",
            nulls_equal=True,
            maintain_order="left",
            suffix=":",
        )
        if joined.height > cases.height:
            twice = own.filter(own.select(row).is_duplicated())
            raise ValueError(
                f"the model {model!r} has {_case(request, twice, row)} more than once: drop the "
                "repeats, or add to `row` the columns that tell them apart"
            )
        for name in (name for name in shared if name not in row):
            differing = joined.filter(":found", pl.col(name).ne_missing(pl.col(f"{name}:")))
            if differing.height:
                raise ValueError(
                    f"{request.sources[name].name!r} differs between models in "
                    f"{counted(differing.height, 'case')}: for {_case(request, differing, row)} it "
                    f"is {differing[name][0]!r} and {differing[f'{name}:'][0]!r}"
                )
        cases = cases.hstack(
            joined.select(pl.col(s).alias(own_column(s, model)) for s in request.own)
        )
    return cases


def _case(request: Request, rows: pl.DataFrame, row: Sequence[str]) -> str:
    return "the case " + ", ".join(f"{request.sources[c].name} = {rows[c][0]!r}" for c in row)


def against_baseline(request: Request, function: str) -> Request:
    """The one score twice, `VALUE` and `BASELINE`, on the rows that both sides have."""
    request = widened(request, function)
    (score,), baseline = request.scores, str(request.baseline)
    require_own_columns(request, score, function)
    if not (rivals := [model for model in request.models() if model != baseline]):
        raise ValueError(f"`{function}` has no model to set against the baseline {baseline!r}")
    # The baseline's columns stay, as shared ones.
    rival = score.reading(partial(request.column_name, baseline))
    both = tuple(dict.fromkeys([*score.inputs, *rival.inputs]))
    return replace(
        request,
        layout=replace(request.layout, models=tuple(rivals)),
        scores=(
            replace(score, needs=both).named(VALUE),
            replace(rival, needs=both).named(BASELINE),
        ),
        counts={"n": both, LABELLED: (ACTUAL,)},
    )


def side_by_side(request: Request, function: str) -> Request:
    """The one score for each model, as that many scores of one, on the rows that all have."""
    request = widened(request, function)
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
        layout=Layout(request.layout.key_names, ("all",), names_models=False),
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
