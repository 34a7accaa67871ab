"""Models side by side on the same cases: a long log made wide, and a model beside its baseline."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import polars as pl

from .._core.warning import counted, warn
from .layout import MODEL
from .partitions import Scratch, gathered, partitions
from .plan import ACTUAL, Score
from .quantile_rows import unlike_levels
from .request import Request, own_column, stack, wide_sources
from .results import collect

VALUE, BASELINE = "value", "baseline_value"
LABELLED = ":labelled"  # the count of rows that could be scored, if the models predicted them
PRESENT = ":present"
_PLACE, _CASE = ":place", ":case"


def widened(request: Request, function: str, most: float = math.inf) -> Request:
    """The request with a row for each case. A model that lacks a case has a null there."""
    request = _settled(request) if request.is_long else request
    if len(models := request.models()) > most:
        raise ValueError(
            f"`{function}` takes up to {most} models, got {len(models):,}: shortlist them "
            "with `evaluate`"
        )
    if not request.is_long:
        return request
    if request.baseline is not None and request.baseline not in models:
        raise ValueError(
            f"`baseline` must name one of the models {list(models)}, got {request.baseline!r}"
        )
    if not models:
        raise ValueError(f"`{function}` has no models to score: no row names one")
    if len(models) == 1 and not request.roles.row:
        return request.only(*models)
    if not request.roles.row:
        raise ValueError(
            f"`{function}` pairs the models' predictions of each case, so it needs the columns "
            "that identify one, as in `rm.long('pred', model='model', row='id')`"
        )
    rows, scratch = _by_case(request, partial(_pivoted, request, models))
    layout, sources = replace(request.layout, models=models), wide_sources(request, models)
    wide = replace(
        request,
        rows=rows,
        layout=layout,
        is_long=False,
        is_steady=True,
        sources=sources,
        scratch=scratch,
    )
    if not request.is_quiet and (unlike := unlike_levels(wide)):
        warn(f"{unlike.capitalize()}.")
    return wide


def completed(request: Request) -> Request:
    """A log with a null prediction for each case that a model skipped, if its cases are named."""
    if not (request.is_long and request.roles.row):
        return request
    request = _settled(request)
    rows, scratch = _by_case(request, partial(_with_skipped, request, request.models()))
    return replace(request, rows=rows, scratch=scratch, is_steady=True)


def _settled(request: Request) -> Request:
    """Quantile rows would be gathered again at each scan."""
    return request if request.by_level is None else request.in_memory()


def _by_case(
    request: Request, step: Callable[[pl.DataFrame], pl.DataFrame]
) -> tuple[pl.LazyFrame, Scratch | None]:
    """A step that needs all the rows of a case. They come with `_CASE`, the first's place."""
    row = request.roles.row

    def parts() -> Iterator[pl.DataFrame]:
        for part in [request.rows] if request.held else partitions(request.rows, row):
            rows = collect(part).with_row_index(_PLACE)
            rows = rows.with_columns(pl.first(_PLACE).over(row).alias(_CASE))
            if rows.n_unique([_CASE, MODEL]) < rows.height:
                twice = rows.filter(pl.struct(_CASE, MODEL).is_duplicated())
                raise ValueError(
                    f"the model {twice[MODEL][0]!r} has {request.case(twice)} more than once: drop "
                    "the repeats, or add to `row` the columns that tell them apart"
                )
            yield step(rows).drop(_PLACE, _CASE)

    return gathered(parts())


def _differing(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """The rows in which a column is not as in their case's first."""
    return rows.filter(pl.col(name).ne_missing(pl.col(name).gather(_CASE)))


def _cases(request: Request, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col(_PLACE) == pl.col(_CASE)).drop(MODEL, *request.own)


def _pivoted(request: Request, models: Sequence[str], rows: pl.DataFrame) -> pl.DataFrame:
    for name in request.shared_columns():
        if name not in request.roles.row and (odd := _differing(rows, name)).height:
            raise ValueError(
                f"{request.sources[name].name!r} differs between models in "
                f"{counted(odd[_CASE].n_unique(), 'case')}: for {request.case(odd)} it is "
                f"{rows[name][odd[_CASE][0]]!r} and {odd[name][0]!r}"
            )
    cases, own = _cases(request, rows), []
    places = rows.select(MODEL, _PLACE, pl.col(_CASE).rank("dense") - 1).partition_by(
        MODEL, as_dict=True
    )
    for model in models:
        found = cases[_PLACE].clear(cases.height)
        if (model,) in places:
            found.scatter(places[model,][_CASE], places[model,][_PLACE])
        own += [rows[slot].gather(found).alias(own_column(slot, model)) for slot in request.own]
    return cases.hstack(own)


def _with_skipped(request: Request, models: Sequence[str], rows: pl.DataFrame) -> pl.DataFrame:
    cases = _cases(request, rows)
    # A key that describes the model, not the case, leaves no segment to count a skipped case in.
    if cases.height * len(models) == rows.height or any(
        _differing(rows, k).height for k in request.keys
    ):
        return rows
    everyone = pl.DataFrame({MODEL: models}, {MODEL: rows[MODEL].dtype})
    wanted = cases.lazy().join(everyone.lazy(), how="cross")
    return pl.concat(
        [rows, collect(wanted.join(rows.lazy(), [_CASE, MODEL], "anti"))], how="diagonal"
    )


def against_baseline(request: Request, function: str) -> Request:
    """The one score twice, `VALUE` and `BASELINE`, on the rows that both sides have."""
    if request.baseline is None:
        raise TypeError(f"`{function}` needs a `baseline`: the prediction to compare with")
    request = widened(request, function)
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

    The pairs stand as the models of a long request, numbered in the order of `combinations`.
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
    pairs = replace(
        request,
        rows=rows,
        layout=layout,
        is_long=True,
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
