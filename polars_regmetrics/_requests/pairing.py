"""Scores models on the same cases: each with its baseline, in all pairs, or all together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import polars as pl

from .._core.score import Score
from .._core.warning import count_noun
from .._partials.cells import LEVELS
from .._partials.partials import ROWS
from .._partials.plan import LABELLED
from .._partials.score import ACTUAL
from .._results.caveats import as_sentence
from .._results.layout import MODEL
from .quantile_rows import describe_level_mismatch
from .request import LogRequest, Request, WideRequest, model_column, unpivoted

VALUE, BASELINE = "value", "baseline_value"
# The count of cases in which a model's quantile levels are not its baseline's.
LEVEL_MISMATCHES = ":unlike"
PRESENT = ":present"  # whether a model has any scored row in a segment
_UNPAIRED = ":unpaired"  # not null where the baseline lacks an input


def require_wide(request: Request, function: str) -> WideRequest:
    """Return the request as a `WideRequest`, in which models can be paired case by case.

    A log of one model is converted. Raise ValueError for a log of several, for no models, or for a
    baseline that is not among them. `function` names the caller in the message.
    """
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
    """Raise ValueError unless `baseline` is the name of one of the models."""
    if not (isinstance(baseline, str) and baseline in models):
        raise ValueError(f"`baseline` must name one of the models {list(models)}, got {baseline!r}")


def challengers(baseline: str, models: Sequence[str], function: str) -> tuple[str, ...]:
    """Return the names of the models other than the baseline. Raise ValueError if there is none."""
    if not (candidates := tuple(model for model in models if model != baseline)):
        raise ValueError(f"`{function}` has no model to compare with the baseline {baseline!r}")
    return candidates


def pair_with_baseline(request: Request, function: str) -> Request:
    """Return a request that scores each model and the baseline on the rows that both have.

    The request's one score becomes two: `VALUE` for the model and `BASELINE` for the baseline. The
    baseline is no longer among the models. Raise if there is none, or if pairing is impossible.
    """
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
    """Return the request with a marker column added, and `score` limited to the marked rows.

    The marker is 1.0 in the rows where the baseline lacks an input, and null elsewhere.
    """
    baseline_inputs = [slot for slot in paired.counts["n"] if slot not in score.inputs]
    is_unpaired = pl.any_horizontal(False, *(pl.col(slot).is_null() for slot in baseline_inputs))
    rows = paired.rows.with_columns(pl.when(is_unpaired).then(1.0).alias(_UNPAIRED))
    return paired.with_rows(rows), replace(score, needs=(_UNPAIRED,)).named(":unpaired score")


def _with_level_mismatch_count(paired: Request, baseline: str) -> Request:
    """Return the request with an added count, `LEVEL_MISMATCHES`, and the flags that it counts.

    It counts, for each model, the cases in which its quantile levels differ from the baseline's.
    """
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


def pair_with_later_models(request: Request, firsts: range, function: str) -> Request:
    """Return a log request whose "models" pair each model at `firsts` with every later one.

    The pairs are named "0", "1" and so on, in the order of `itertools.combinations`. Each has two
    scores on the rows that both models have: `VALUE` for the first and `BASELINE` for the second.
    """
    (score,) = request.scores
    require_own_columns(request, score, function)
    models = request.models()
    second_slots = {
        slot: f"{slot} of the other" for slot in request.model_slots if slot in score.inputs
    }
    shared = [name for name in request.shared_columns() if name not in request.roles.row]
    first_columns = [model_column(slot, models[i]) for i in firsts for slot in second_slots]
    # Stacked twice, so that the query grows with the models, and not with the pairs.
    seconds = (
        {":second": pl.lit(i)}
        | {name: pl.col(model_column(slot, models[i])) for slot, name in second_slots.items()}
        for i in range(firsts.start + 1, len(models))
    )
    rows = unpivoted(request.rows, [*shared, *first_columns], seconds)
    starts = [0, *accumulate(len(models) - 1 - i for i in firsts)]
    parts = (
        {MODEL: pl.when(pl.col(":second") > i).then(pl.col(":second") + (start - i - 1))}
        | {slot: pl.col(model_column(slot, models[i])) for slot in second_slots}
        for i, start in zip(firsts, starts, strict=False)
    )
    rows = unpivoted(rows, [*shared, *second_slots.values()], parts).drop_nulls(MODEL)
    layout = replace(request.layout, models=tuple(map(str, range(starts[-1]))))
    names = pl.Series(MODEL, layout.models, layout.model_type)
    pairs = request.recast(
        LogRequest,
        rows=rows.with_columns(
            pl.col(MODEL).map_batches(names.gather, names.dtype, is_elementwise=True)
        ),
        layout=layout,
        origin=replace(request.origin, copies=request.origin.copies * len(firsts) * len(models)),
        model_slots=(*second_slots, *second_slots.values()),
    )
    return _with_paired_scores(
        pairs, score, score.with_slots(lambda slot: second_slots.get(slot, slot))
    )


def _with_paired_scores(request: Request, score: Score, baseline_score: Score) -> Request:
    """Return the request with its scores and counts replaced by those of `paired_scores`.

    The two scores are named `VALUE` and `BASELINE`, and use only the rows that both can score.
    """
    scores, counts = paired_scores(score, baseline_score)
    return replace(request, scores=scores, counts=counts)


def paired_scores(
    score: Score, baseline_score: Score
) -> tuple[tuple[Score, Score], dict[str, Sequence[str]]]:
    """Return the two scores limited to the rows that both can score, and the counts for a plan.

    The scores are renamed `VALUE` and `BASELINE`. The counts give the inputs that a row needs in
    order to count: all those of both scores for "n", and the actual for `LABELLED`.
    """
    all_inputs = tuple(dict.fromkeys([*score.inputs, *baseline_score.inputs]))
    scores = (
        replace(score, needs=all_inputs).named(VALUE),
        replace(baseline_score, needs=all_inputs).named(BASELINE),
    )
    return scores, {"n": all_inputs, LABELLED: (ACTUAL,)}


def fill_absent_models(request: Request, present: pl.DataFrame) -> Request:
    """Return the request with another model's values filled in where a model has none in a segment.

    Otherwise one absent model would leave the rest without common rows there. `present` has the
    keys and each model's `PRESENT` flag. The rows gain those flags.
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
    """Return a request with one score for each model, on the rows that all the models predict.

    The scores are named ":score 0", ":score 1" and so on, in the order of the models. The request
    itself has a single placeholder model, "all".
    """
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
    """Raise ValueError if all the models would share an option's column that belongs to one model.

    An example is one column of interval bounds, given for several models.
    """
    options = score.metric.column_options
    per_model_options = [
        path for path, b in options.items() if b.declared.owner != "shared" and path in score.slots
    ]
    shared = [path for path in per_model_options if score.slots[path] not in request.model_slots]
    if shared:
        path = shared[0]
        raise ValueError(
            f"`{function}` would score every model with `{path[0]}`={options[path].column!r}, "
            f"but each needs its own column: name them by a pattern, as in '{{model}}_{path[0]}'"
        )


def lost_rows_caveat(table: pl.DataFrame) -> str:
    """Return a warning that counts the rows with an actual that a comparison left out, or "".

    They were left out for a missing input. The count is that of the model which lost the most.
    """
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
    """Return a warning that counts the cases whose quantile levels differ from the baseline's.

    The count is that of the model with the most such cases. Return "" if there are none.
    """
    if LEVEL_MISMATCHES not in table.columns or not table[LEVEL_MISMATCHES].sum():
        return ""
    by_model = table.group_by(MODEL).agg(pl.sum(LEVEL_MISMATCHES), rows=ROWS.sum())
    mismatches, rows = by_model.sort(LEVEL_MISMATCHES, "rows")[LEVEL_MISMATCHES, "rows"].row(-1)
    return as_sentence(describe_level_mismatch(mismatches, rows))
