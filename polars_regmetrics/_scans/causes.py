"""Scans a request's rows for the causes of its null, NaN or infinite scores."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import polars as pl

from .._core.engines import collect
from .._core.faults import CauseCount, counts_of_causes
from .._partials.faults import PossibleCause, find_causes
from .._partials.score import mean_score_of_slot
from .._requests.request import Request
from .._results.bad_scores import Explain, explanation
from .._results.layout import MODEL, with_every_model


def explain_by_rows(*requests: Request) -> Explain:
    """Return a function that scans these requests, which have the same metrics, to explain NaN."""

    def explain(columns: Collection[str]) -> str:
        first = requests[0]
        scores = [score for score in first.scores if score.name in columns] or [*first.scores]
        if weights := first.roles.per_weights:  # no score of the rows reads these
            scores.append(mean_score_of_slot(weights, weights, weights))
        return explanation(
            (causes(replace(request, scores=tuple(scores)).with_keys()) for request in requests),
            partial(_name_of_bound, first),
            names_models=first.layout.has_model_column or first.baseline is not None,
        )

    return explain


def _name_of_bound(request: Request, metric: str, model: str, end: str) -> str | None:
    slots = next(score.slots for score in request.scores if score.name == metric)
    return request.source(slots[end,], model).name if (end,) in slots else None


def causes(request: Request) -> pl.DataFrame:
    """Return a table with a row for each cause of each score that is null, NaN or infinite.

    Its columns are the keys, the model, the score's `value`, the `cause` as text, the number of
    `rows` that have that cause, and the `metric`. It is empty if every score is finite.
    """
    scores = {f":metric {i}": score for i, score in enumerate(request.scores)}
    counts = {name: list(counts_of_causes(score)) for name, score in scores.items()}
    aggregates: dict[str, pl.Expr] = {}
    for name, score in scores.items():
        aggregates |= {name: score.expression(), f"{name} n": score.population().count()}
        aggregates |= {f"{name} {i}": count.rows for i, count in enumerate(counts[name])}
    table = request.aggregate(
        request.keys, (column.alias(name) for name, column in aggregates.items())
    )
    if not request.keys:
        table = with_every_model(table, [f"{name} {end}" for name in scores for end in ("0", "n")])
    non_finite = collect(
        table.filter(pl.any_horizontal(~pl.col(list(scores)).is_finite().fill_null(False)))
    )
    return pl.concat(
        _causes_of_score(request, non_finite, name, counts[name]).with_columns(
            metric=pl.lit(score.name)
        )
        for name, score in scores.items()
    )


def _causes_of_score(
    request: Request, non_finite: pl.DataFrame, name: str, counts: list[CauseCount]
) -> pl.DataFrame:
    """Return a row for each cause that applies, wherever one score is null, NaN or infinite.

    The columns are the keys, the model, `value`, `cause` and `rows`. `non_finite` holds the score
    in the column `name`, its count of scored rows in "{name} n", and `counts[i]` in "{name} {i}".
    """
    models = non_finite[MODEL].unique().cast(pl.String)
    possible_causes = []
    for i, (cause, _, slot) in enumerate(counts):
        words = pl.lit(cause.text)
        if slot is not None:
            names = {model: repr(request.source(slot, model).name) for model in models}
            words = pl.col(MODEL).cast(pl.String).replace(names) + words
        possible_causes.append(PossibleCause(cause, words, pl.col(f"{name} {i}")))
    return find_causes(non_finite, request.keys, pl.col(name), pl.col(f"{name} n"), possible_causes)
