"""The scan of a request's rows into partial results, and from those to a table of scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from .._core.reductions import Reduction
from .._core.warning import counted, warn
from .layout import MODEL, Layout
from .plan import Plan
from .request import Request, stack
from .resolution import rows_of
from .results import aggregate

# Each aggregate holds a hash table of its own. Past this many, models are stacked instead.
_MAX_AGGREGATES = 2000


def partials(request: Request, keys: Sequence[str], plan: Plan) -> pl.LazyFrame:
    """A row of the plan's reductions for each segment and model, from one streaming scan."""
    models = () if request.is_long else request.models()
    if not 1 < len(models) <= _MAX_AGGREGATES // len(plan.reductions):
        table = request.aggregate(keys, _aggregates(plan.reductions))
        return table if keys else request.layout.with_every_model(table, plan.counters)
    masked = {model: replace(plan, column=request.lookup(model)).reductions for model in models}
    bare = {
        model: {name: reduction.of_complete_rows() for name, reduction in own.items()}
        for model, own in masked.items()
    }
    if request.is_complete and keys:  # without keys there may be no rows, which sums do not show
        return _side_by_side(request.rows, keys, bare, request.layout)
    first, second = (bare[model] for model in models[:2])
    can_share = plan.weights or any(r == second[name] and r.terms for name, r in first.items())
    # The split below holds its rows in memory, which those of a file may not fit.
    if not can_share or " SCAN " in request.rows.explain(optimized=False):
        return _side_by_side(request.rows, keys, masked, request.layout)
    # Models that lack different rows cannot share the actual's moments or the weights. So the
    # scan is split: complete rows take few aggregates without masks, and the two parts merge.
    inputs = {
        column.meta.output_name()
        for own in masked.values()
        for reduction in own.values()
        for column in reduction.population.inputs
    }
    is_complete = pl.all_horizontal(pl.col(sorted(inputs)).is_not_null())
    if plan.weights:
        is_complete &= (pl.col(plan.weights) != 0).fill_null(False)
    # As a column, or the optimiser would move the filters below the cache, and scan twice.
    rows, is_complete = (
        request.rows.with_columns(is_complete.alias(":complete")).cache(),
        pl.col(":complete"),
    )
    parts = [
        _side_by_side(rows.filter(is_complete), keys, bare, request.layout),
        _side_by_side(rows.filter(~is_complete), keys, masked, request.layout),
    ]
    return plan.merged(pl.concat(parts), [*keys, MODEL])


def _side_by_side(
    rows: pl.LazyFrame,
    keys: Sequence[str],
    reductions: Mapping[str, Mapping[str, Reduction]],
    layout: Layout,
) -> pl.LazyFrame:
    """Aggregate all models at once, each distinct reduction once, and then stack them."""
    distinct = dict.fromkeys(r for own in reductions.values() for r in own.values())
    names = {reduction: f":aggregate {i}" for i, reduction in enumerate(distinct)}
    wide = aggregate(rows, keys, _aggregates({name: r for r, name in names.items()}))
    columns = {
        model: {name: pl.col(names[reduction]) for name, reduction in own.items()}
        for model, own in reductions.items()
    }
    return stack(wide, keys, columns, layout)


def _aggregates(reductions: Mapping[str, Reduction]) -> list[pl.Expr]:
    return [reduction.aggregate().alias(name) for name, reduction in reductions.items()]


def values(request: Request, keys: Sequence[str]) -> pl.LazyFrame:
    """The counts and scores of each segment and model."""
    plan = request.plan()
    if request.merges:
        return plan.values(partials(request, keys, plan), keys)
    columns = [*_aggregates(plan.counters), *(score.expression() for score in request.scores)]
    table = request.aggregate(keys, columns)
    return table if keys else request.layout.with_every_model(table, plan.counters)


def levels(request: Request, totals: bool) -> list[pl.LazyFrame]:
    """`values` at each level. Scores that merge take one scan for all."""
    if not request.merges:
        return [values(request, keys) for keys in request.layout.levels(totals)]
    plan = request.plan()
    return merged_levels(plan, request.layout, partials(request, request.keys, plan), totals)


def merged_levels(
    plan: Plan, layout: Layout, finest: pl.LazyFrame, totals: bool
) -> list[pl.LazyFrame]:
    tables, level = [], finest
    for keys in layout.levels(totals):
        if keys != layout.keys:
            level = plan.merged(level, [*keys, MODEL])
        level = level.cache() if totals else level
        table = plan.values(level, keys)
        tables.append(table if keys else layout.with_every_model(table, plan.counters))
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
