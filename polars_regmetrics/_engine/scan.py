"""The scan of a request's rows into partial results, and from those to a table of scores."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TypeAlias

import polars as pl

from .._core.compat import deferred
from .._core.reductions import Reduction
from .._core.warning import counted, warn
from .batches import folded, overlapped
from .layout import MODEL, Layout, with_every_model
from .plan import Plan
from .request import Request, stack
from .resolution import rows_of
from .results import aggregate, collect

Query: TypeAlias = Callable[[pl.LazyFrame], pl.LazyFrame]

# Each aggregate holds a hash table of its own. Past this many, models are stacked instead.
_MAX_AGGREGATES = 2000


def partials(
    request: Request, keys: Sequence[str], plan: Plan, rows: Iterable[pl.DataFrame] | None = None
) -> pl.DataFrame:
    """A row of the plan's reductions for each segment and model, from one scan of any `rows`."""

    def of_batch(batch: pl.DataFrame) -> pl.DataFrame:
        pieces = [
            collect(reducer(is_complete)(piece.lazy()))
            for is_complete, piece in _by_completeness(batch, inputs, plan.weights)
        ]
        return merge(pieces) if len(pieces) > 1 else pieces[0]

    merge = partial(merged, keys=keys, plan=plan)
    reducer, inputs = (
        cache(partial(_reducer, request, keys, plan)),
        request.columns_of(set(plan.inputs) - {plan.weights}),
    )
    parts = overlapped(of_batch, request.batches() if rows is None else rows)
    return folded(parts, merge, pl.DataFrame.estimated_size)


def merged(parts: Sequence[pl.DataFrame], keys: Sequence[str], plan: Plan) -> pl.DataFrame:
    return collect(plan.merged(pl.concat(parts).lazy(), [*keys, MODEL]))


def _by_completeness(
    batch: pl.DataFrame, inputs: Sequence[str], weights: str | None
) -> list[tuple[bool, pl.DataFrame]]:
    """Complete rows need no masks, so there the models share the actual's moments."""
    conditions = [pl.col(name).is_not_null() for name in inputs if batch[name].has_nulls()]
    if weights is not None:
        conditions.append((pl.col(weights) != 0).fill_null(False))
    if not conditions or (is_complete := batch.select(pl.all_horizontal(conditions))[:, 0]).all():
        return [(not batch.is_empty(), batch)]
    if 2 * is_complete.sum() < batch.height:
        return [(False, batch)]
    return [(True, batch.filter(is_complete)), (False, batch.filter(~is_complete))]


def _reducer(request: Request, keys: Sequence[str], plan: Plan, is_complete: bool) -> Query:
    """What reduces some rows, which are known to be complete or not."""

    def reductions(plan: Plan) -> dict[str, Reduction]:
        size = pl.len().cast(pl.Int64)
        return {
            name: r.of_complete_rows(size) if is_complete and r.kind != "missing" else r
            for name, r in plan.reductions.items()
        }

    models = () if request.models_per_row == 1 or request.is_summary else request.models()
    if 1 < len(models) <= _MAX_AGGREGATES // len(plan.reductions):
        own = {model: reductions(replace(plan, column=request.lookup(model))) for model in models}
        return _side_by_side(keys, own, request.layout)
    aggregates = _aggregates(reductions(plan))

    def reduce(rows: pl.LazyFrame) -> pl.LazyFrame:
        if request.is_summary:
            parts = request.on(rows).stacked().select(*keys, MODEL, **plan.of_summary())
            table = plan.merged(parts, [*keys, MODEL])
        else:
            table = request.on(rows).aggregate(keys, aggregates)
        table = table if keys else with_every_model(table, plan.counters)
        return table.select(*keys, MODEL, *plan.reductions)

    return reduce


def _side_by_side(
    keys: Sequence[str], reductions: Mapping[str, Mapping[str, Reduction]], layout: Layout
) -> Query:
    """Aggregate all models at once, each distinct reduction once, and then stack them."""
    distinct = dict.fromkeys(r for own in reductions.values() for r in own.values())
    names = {reduction: f":aggregate {i}" for i, reduction in enumerate(distinct)}
    aggregates = _aggregates({name: r for r, name in names.items()})
    columns = {
        model: {name: pl.col(names[reduction]) for name, reduction in own.items()}
        for model, own in reductions.items()
    }
    return lambda rows: stack(aggregate(rows, keys, aggregates), keys, columns, layout)


def _lazy_partials(request: Request, plan: Plan) -> pl.LazyFrame:
    """The `partials` as a query. Several models and tallies need batches, which `defer` hides."""
    if request.is_smooth and request.models_per_row == 1:
        return _reducer(request, request.keys, plan, is_complete=False)(request.rows)
    one = request if request.models_per_row == 1 else request.only(request.models()[0])
    schema = _reducer(one, request.keys, plan, is_complete=False)(one.rows).collect_schema()
    schema[MODEL] = request.layout.model_type
    return deferred(lambda: partials(request, request.keys, plan), schema)


def _aggregates(reductions: Mapping[str, Reduction]) -> list[pl.Expr]:
    return [reduction.aggregate().alias(name) for name, reduction in reductions.items()]


def values(request: Request, keys: Sequence[str]) -> pl.DataFrame:
    """The counts and scores of each segment and model."""
    plan = request.plan()
    if request.merges:
        return collect(plan.values(partials(request, keys, plan).lazy(), keys))
    return collect(_of_all_rows(request, keys))


def _of_all_rows(request: Request, keys: Sequence[str]) -> pl.LazyFrame:
    counters = request.plan().counters
    columns = [*_aggregates(counters), *(score.expression() for score in request.scores)]
    table = request.aggregate(keys, columns)
    return table if keys else with_every_model(table, counters)


def levels(request: Request, totals: bool, *, lazily: bool) -> list[pl.LazyFrame]:
    """`values` at each level, from one scan."""
    if not request.merges:
        rows = request.rows.cache() if totals else request.rows
        return [_of_all_rows(request.on(rows), keys) for keys in request.layout.levels(totals)]
    plan = request.plan()
    finest = (
        _lazy_partials(request, plan) if lazily else partials(request, request.keys, plan).lazy()
    )
    return merged_levels(plan, request.layout, finest, totals)


def merged_levels(
    plan: Plan, layout: Layout, finest: pl.LazyFrame, totals: bool
) -> list[pl.LazyFrame]:
    tables, level = [], finest
    for keys in layout.levels(totals):
        if keys != layout.keys:
            level = plan.merged(level, [*keys, MODEL])
        level = level.cache() if totals else level
        table = plan.values(level, keys)
        tables.append(table if keys else with_every_model(table, plan.counters))
    return tables


def warn_of_other_rows(request: Request, table: pl.DataFrame) -> None:
    """Say so if a metric that reads further columns was not scored on the rows of `n`."""
    odd = [
        f"{name} is scored on {counted(int(table[rows_of(name)].sum()), 'row')}"
        for name in request.names
        if rows_of(name) in request.counts and (table[rows_of(name)] != table["n"]).any()
    ]
    if odd:
        warn(
            f"`n` counts {counted(int(table['n'].sum()), 'row')} in all, but {' and '.join(odd)}: "
            "the metrics read different columns, and some of those have nulls. A table of one "
            "metric counts its own rows."
        )
