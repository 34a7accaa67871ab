"""Models side by side on the same cases: each beside its baseline, or all together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import polars as pl

from .._core.warning import count_noun
from .caveats import as_sentence
from .cells import LEVELS
from .layout import MODEL
from .partials import ROWS
from .plan import LABELLED
from .quantile_rows import describe_level_mismatch
from .request import LogRequest, Request, WideRequest, model_column, stack_models
from .score import ACTUAL, Score

VALUE, BASELINE = "value", "baseline_value"
# The count of cases in which a model's quantile levels are not its baseline's.
LEVEL_MISMATCHES = ":unlike"
PRESENT = ":present"
_UNPAIRED = ":unpaired"  # not null where the baseline lacks an input


def require_wide(request: Request, function: str) -> WideRequest:
    """The request, if its models can be paired case by case."""
    models = request.models()
    if request.baseline is not None:
        require_baseline_among(request.baseline, models)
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


def require_baseline_among(baseline: object, models: Sequence[str]) -> None:
    if not (isinstance(baseline, str) and baseline in models):
        raise ValueError(f"`baseline` must name one of the models {list(models)}, got {baseline!r}")


def challengers(baseline: str, models: Sequence[str], function: str) -> tuple[str, ...]:
    """The models other than the baseline, of which there must be one."""
    if not (candidates := tuple(model for model in models if model != baseline)):
        raise ValueError(f"`{function}` has no model to set against the baseline {baseline!r}")
    return candidates


def pair_with_baseline(request: Request, function: str) -> Request:
    """The one score twice, `VALUE` and `BASELINE`, on the rows that both sides have."""
    if request.baseline is None:
        raise TypeError(f"`{function}` needs a `baseline`: the prediction to compare with")
    request = require_wide(request, function)
    (score,) = request.scores
    baseline = str(request.baseline)
    require_own_columns(request, score, function)
    candidates = challengers(baseline, request.models(), function)
    # The baseline's columns stay, as shared ones.
    baseline_score = score.with_slots(partial(request.column_name, baseline))
    layout = replace(request.layout, models=candidates)
    paired = _with_paired_scores(replace(request, layout=layout), score, baseline_score)
    return _with_level_mismatch_count(paired, baseline) if LEVELS in request.model_slots else paired


def mark_unpaired_rows(paired: Request, score: Score) -> tuple[Request, Score]:
    """Mark the rows that the baseline lacks. Also gives `score` on just those rows."""
    baseline_inputs = [slot for slot in paired.counts["n"] if slot not in score.inputs]
    is_unpaired = pl.any_horizontal(False, *(pl.col(slot).is_null() for slot in baseline_inputs))
    rows = paired.rows.with_columns(pl.when(is_unpaired).then(1.0).alias(_UNPAIRED))
    return paired.with_rows(rows), replace(score, needs=(_UNPAIRED,)).named(":unpaired score")


def _with_level_mismatch_count(paired: Request, baseline: str) -> Request:
    baseline_levels = pl.col(model_column(LEVELS, baseline))
    flags = {
        model_column(LEVEL_MISMATCHES, model): pl.when(
            pl.col(model_column(LEVELS, model)) != baseline_levels
        ).then(1.0)
        for model in paired.models()
    }
    return replace(
        paired,
        rows=paired.rows.with_columns(**flags),
        model_slots=(*paired.model_slots, LEVEL_MISMATCHES),
        counts={**paired.counts, LEVEL_MISMATCHES: (LEVEL_MISMATCHES,)},
    )


def pair_all_models(request: Request, function: str) -> Request:
    """The one score twice, as `pair_with_baseline` gives it, for each two models of a wide request.

    The pairs stand as the models of a log, numbered in the order of `combinations`.
    """
    (score,) = request.scores
    require_own_columns(request, score, function)
    second_slots = {
        slot: f"{slot} of the other" for slot in request.model_slots if slot in score.inputs
    }
    columns = {
        f"{i}": {slot: pl.col(model_column(slot, a)) for slot in second_slots}
        | {name: pl.col(model_column(slot, b)) for slot, name in second_slots.items()}
        for i, (a, b) in enumerate(combinations(request.models(), 2))
    }
    layout = replace(request.layout, models=tuple(columns))
    shared = [name for name in request.shared_columns() if name not in request.roles.row]
    rows = stack_models(request.rows, shared, columns, layout)
    pairs = request.recast(
        LogRequest,
        rows=rows,
        layout=layout,
        model_slots=(*second_slots, *second_slots.values()),
    )
    return _with_paired_scores(
        pairs, score, score.with_slots(lambda slot: second_slots.get(slot, slot))
    )


def _with_paired_scores(request: Request, score: Score, baseline_score: Score) -> Request:
    scores, counts = paired_scores(score, baseline_score)
    return replace(request, scores=scores, counts=counts)


def paired_scores(
    score: Score, baseline_score: Score
) -> tuple[tuple[Score, Score], dict[str, Sequence[str]]]:
    """Two scores as `VALUE` and `BASELINE`, on the rows that both have; and a plan's counts."""
    all_inputs = tuple(dict.fromkeys([*score.inputs, *baseline_score.inputs]))
    scores = (
        replace(score, needs=all_inputs).named(VALUE),
        replace(baseline_score, needs=all_inputs).named(BASELINE),
    )
    return scores, {"n": all_inputs, LABELLED: (ACTUAL,)}


def fill_absent_models(request: Request, present: pl.DataFrame) -> Request:
    """Where a model has no row in a segment, another's stand in, so that the rest keep theirs.

    `present` has the keys, and each model's `PRESENT` flag, which the rows gain.
    """
    rows = request.rows.join(present.lazy(), request.keys, "left", nulls_equal=True)
    filled_columns = []
    for slot in request.model_slots:
        where_present = {
            m: pl.when(model_column(PRESENT, m)).then(model_column(slot, m))
            for m in request.models()
        }
        rows = rows.with_columns(pl.coalesce(where_present.values()).alias(f"{slot} stand-in"))
        filled_columns += [
            value.otherwise(f"{slot} stand-in").alias(model_column(slot, m))
            for m, value in where_present.items()
        ]
    return request.with_rows(rows.with_columns(filled_columns))


def score_on_common_rows(request: Request, function: str) -> Request:
    """The one score for each model, as that many scores of one, on the rows that all have."""
    request = require_wide(request, function)
    (score,) = request.scores
    models = request.models()
    if len(models) > 1:
        require_own_columns(request, score, function)
    scores = [
        score.with_slots(partial(request.column_name, model)).named(f":score {i}")
        for i, model in enumerate(models)
    ]
    # One flag, so that no reduction has to look at every model.
    has_all = pl.all_horizontal(pl.col(list({c for s in scores for c in s.inputs})).is_not_null())
    return replace(
        request,
        rows=request.rows.with_columns(pl.when(has_all).then(1.0).alias(":common")),
        layout=replace(request.layout, models=("all",), has_model_column=False),
        model_slots=(),
        scores=tuple(replace(score, needs=(":common",)) for score in scores),
        counts={"n": (ACTUAL, ":common"), LABELLED: (ACTUAL,)},
    )


def require_own_columns(request: Request, score: Score, function: str) -> None:
    """Refuse to set models against each other on a column that belongs to one of them."""
    options = score.metric.column_options
    per_model_options = [
        path for path, b in options.items() if b.declared.owner != "shared" and path in score.slots
    ]
    shared = [path for path in per_model_options if score.slots[path] not in request.model_slots]
    if shared:
        path = shared[0]
        raise ValueError(
            f"`{function}` would score every model with `{path[0]}`={options[path].column!r}, "
            f"which belongs to one: name each model's own, as in '{{model}}_{path[0]}'"
        )


def lost_rows_caveat(table: pl.DataFrame) -> str:
    """Words for the rows that a comparison lost to missing predictions, if it lost any."""
    by_model = table.group_by(MODEL).agg(
        pl.sum(LABELLED), lost=(pl.col(LABELLED) - pl.col("n")).sum()
    )
    if (affected := by_model.filter(pl.col("lost") > 0).sort("lost", MODEL)).is_empty():
        return ""
    model, labelled, lost = affected.row(-1)
    for_model = f" for {model!r}" if by_model.height > 1 else ""
    others = (
        f", and fewer for {count_noun(affected.height - 1, 'other model')}"
        if affected.height > 1
        else ""
    )
    return (
        f"{lost:,} of {count_noun(labelled, 'row')} with an actual are left out of the comparison"
        f"{for_model}{others}, because a prediction or another input is missing."
    )


def baseline_levels_caveat(table: pl.DataFrame) -> str:
    """Words for the most cases in which a model's quantile levels are not the baseline's."""
    if LEVEL_MISMATCHES not in table.columns or not table[LEVEL_MISMATCHES].sum():
        return ""
    by_model = table.group_by(MODEL).agg(pl.sum(LEVEL_MISMATCHES), rows=ROWS.sum())
    mismatches, rows = by_model.sort(LEVEL_MISMATCHES, "rows")[LEVEL_MISMATCHES, "rows"].row(-1)
    return as_sentence(describe_level_mismatch(mismatches, rows))
