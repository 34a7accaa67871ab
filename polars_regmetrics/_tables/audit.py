"""The `audit` table, which explains why a score is null, NaN or infinite."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column
from .._core.population import count_of
from .._core.rows import Cause
from .._partials.faults import NO_ROWS, PossibleCause, bad_inputs, find_causes, formula_causes
from .._partials.score import Score
from .._queries.collecting import collect
from .._requests.request import Request
from .._requests.resolution import DEFAULT_METRICS, AnyFrame, Columns, Metrics, request_for
from .._results.layout import MODEL, with_every_model

_COLUMNS = ("metric", "value", "cause", "rows")


class _CauseCount(NamedTuple):
    """A possible cause of a null, NaN or infinite score, with an aggregate that counts its rows."""

    cause: Cause
    rows: pl.Expr  # an aggregate: how many have this cause
    slot: str | None = None  # the private name of the input column that the cause is about


@suggest_keywords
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
    """Explain why `evaluate` gives null, NaN or an infinite value for a metric.

    Parameters
    ----------
    frame, actual, predicted, by, weights, metrics
        As for `evaluate`.
    per, per_weights
        As for `evaluate`, but it is the score of each single unit that is explained. The `per`
        columns follow the keys in the result. Units with a weight of 0 are skipped.

    Returns
    -------
    A row for each such value and each of its causes. The table is empty if all values are finite.

    - The keys and `model`, as in `evaluate`.
    - `metric`, `value`: the metric's name, and its null, NaN or infinite value.
    - `cause`: the explanation, in words.
    - `rows`: the number of input rows that have this cause.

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
        request = request.with_rows(request.rows.filter(pl.col(weight).ne_missing(0)))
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
    """Return a table with a row for each cause of each score that is null, NaN or infinite.

    Its columns are the keys, the model, the score's `value`, the `cause` as text, the number of
    `rows` that have that cause, and the `metric`. It is empty if every score is finite.
    """
    scores = {f":metric {i}": score for i, score in enumerate(request.scores)}
    counts = {name: list(_counts_of_causes(score)) for name, score in scores.items()}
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


def _counts_of_causes(score: Score) -> Iterator[_CauseCount]:
    """Yield each possible cause of a null, NaN or infinite score, with its count of rows.

    The first is that no row can be scored. Then come bad inputs, and the formula's own causes.
    """
    population = score.population()
    yield _CauseCount(NO_ROWS, pl.len())
    for slot, kind, condition in bad_inputs(score):
        yield _CauseCount(Cause(f" is {kind}"), count_of(condition & population.is_counted), slot)
    for cause, condition in formula_causes(score).items():
        if cause.by_row:
            yield _CauseCount(cause, count_of(condition & population.is_counted))
        else:
            yield _CauseCount(cause, pl.when(condition).then(population.count()))


def _causes_of_score(
    request: Request, non_finite: pl.DataFrame, name: str, counts: list[_CauseCount]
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
