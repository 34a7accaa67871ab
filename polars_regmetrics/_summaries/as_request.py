"""A summary as a request, so that intervals, comparisons and the gate run on it as on rows.

Each partial result is a row. Where a row would have an input, it has the count of its own rows.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._core.definition import Definition
from .._core.inputs import listed
from .._engine.layout import MODEL
from .._engine.request import Origin, Request, WideRequest, own_column
from .._engine.resolution import Columns
from .._engine.roles import Roles
from .._engine.score import ACTUAL, ALL_ROWS, MISSING, PREDICTED, WEIGHTS, Score
from .contents import Contents


def as_request(
    contents: Contents,
    metrics: Sequence[Definition],
    by: Columns | None,
    cluster: Columns | None,
    baseline: str | None = None,
) -> Request:
    """`metrics` are among those that it holds. `by` defaults to the keys that `cluster` leaves."""
    if cluster is None or not listed(cluster):
        raise ValueError(
            "a summary holds no rows, so `cluster` must name the keys whose values are independent "
            f"of each other, such as the day; it has {list(contents.layout.key_names)}"
        )
    if not contents.models:
        raise ValueError("the summary has no model to judge, as its log had no rows")
    if baseline is not None and not (isinstance(baseline, str) and baseline in contents.models):
        raise ValueError(
            f"`baseline` must name one of the models {list(contents.models)}, got {baseline!r}"
        )
    keys = contents.on_keys("by", contents.other_keys(cluster) if by is None else by)
    clusters = contents.on_keys("cluster", cluster)
    layout = replace(contents.layout, key_names=tuple(keys.columns))
    names = [f":cluster {i}" for i in range(clusters.width)]
    # The stored keys tell the rows apart, and give way to those that are asked for.
    identity = {key: f":stored{key}" for key in contents.layout.keys}
    labelled = contents.partials.rename(identity).with_columns(
        column.alias(name)
        for column, name in zip([*keys, *clusters], [*layout.keys, *names], strict=True)
    )
    held = {score.name: score for score in contents.plan.scores}
    scores = tuple(
        replace(held[metric.name], stored=tuple(contents.plan.states[metric.name].reductions))
        for metric in metrics
    )
    own = _own_columns(scores)
    rows = labelled.select(*identity.values(), *layout.keys, *names).unique([*identity.values()])
    for model in contents.models:
        its = labelled.filter(pl.col(MODEL) == model).select(
            *identity.values(), **{own_column(slot, model): c for slot, c in own.items()}
        )
        rows = rows.join(its, [*identity.values()], "left", nulls_equal=True)
    rows = _with_counts(rows.sort(identity.values()), contents.models)
    if baseline is not None:
        rows = rows.with_columns(_unless_unlike(m, baseline, scores) for m in contents.models)
    weights = contents.plan.weights
    return WideRequest(
        rows.lazy(),
        layout,
        scores,
        {"n": (ACTUAL, PREDICTED)},
        weights,
        tuple(own),
        sources={},
        roles=Roles(cluster=tuple(names)),
        baseline=baseline,
        origin=Origin(is_repeatable=True),
        is_summary=True,
    )


def _inputs(scores: Sequence[Score]) -> list[str]:
    return sorted({PREDICTED, *(slot for score in scores for slot in score.inputs)} - {ACTUAL})


def _own_columns(scores: Sequence[Score]) -> dict[str, pl.Expr]:
    count = pl.when(pl.col("n") > 0).then("n")
    stored = {slot: pl.col(slot) for score in scores for slot in score.stored}
    return dict.fromkeys(_inputs(scores), count) | stored | {MISSING: pl.col("n_missing")}


def _with_counts(rows: pl.DataFrame, models: Sequence[str]) -> pl.DataFrame:
    """A row that no model has is taken to lack its actual. With one model it may lack either."""
    scored, missing = (
        [pl.col(own_column(slot, model)).fill_null(0) for model in models]
        for slot in (PREDICTED, MISSING)
    )
    total = pl.max_horizontal(0, *(a + b for a, b in zip(scored, missing, strict=True)))
    labelled = pl.max_horizontal(scored) if len(models) > 1 else total
    return rows.with_columns(
        total.alias(ALL_ROWS), labelled.replace(0, None).alias(ACTUAL), pl.lit(1.0).alias(WEIGHTS)
    )


def _unless_unlike(model: str, baseline: str, scores: Sequence[Score]) -> pl.Expr:
    """Its inputs, but null where its count or weight is not the baseline's: the rows differ."""
    slots = [PREDICTED, scores[-1].stored[0]]  # a state starts with its weight
    own, other = ([pl.col(own_column(slot, m)) for slot in slots] for m in (model, baseline))
    is_alike = pl.all_horizontal(
        (a == b) | ((a - b).abs() <= 1e-10 * b) for a, b in zip(own, other, strict=True)
    )
    return pl.when(is_alike).then(pl.col([own_column(slot, model) for slot in _inputs(scores)]))
