"""Counts the cases that each model of a log skipped: all of a group's, less the model's own.

The work grows with the rows and with the result, where a wide form grows with rows times models.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from .._core.engines import collect
from .._core.population import Population
from .._partials.cells import CELL, IS_FIRST_OF_CASE, LEVELS, PAIRING
from .._partials.partials import ROWS, Partials
from .._partials.plan import ACTUAL_MEAN, Plan
from .._queries.batches import merge_as_they_come
from .._queries.grouping import per_group
from .._requests.request import Request
from .._results.layout import MODEL
from . import scan


def with_skipped_counts(
    table: pl.DataFrame, log: Request, keys: Sequence[str], counts: Iterable[str]
) -> pl.DataFrame:
    """Return a table of groups and models with the cases that a model skipped in `n_missing`.

    A model that skipped a whole group gains a row, with 0 in its other `counts`, and else nulls.
    """
    if not log.marks_cases:
        return table
    weights = None if log.weights is None else pl.col(log.weights)
    rows = Population((pl.col(IS_FIRST_OF_CASE),), weights).unweighted()
    own, cases = ":own", ":cases"
    sizes = {own: rows.count(), cases: rows.without(~pl.col(IS_FIRST_OF_CASE)).count()}
    labels = [*keys, MODEL]
    served = merge_as_they_come(
        (collect(b.lazy().group_by(labels).agg(**sizes), b.height) for b in log.batches()),
        lambda parts: pl.concat(parts).group_by(labels).sum(),
        pl.DataFrame.estimated_size,
    )
    groups = served.select(*keys, per_group(pl.sum(cases), keys)).unique()
    skipped = groups.join(_models(table), how="cross").join(
        served.drop(cases), labels, "left", nulls_equal=True
    )
    table = skipped.join(table, labels, "left", nulls_equal=True)
    table = table.with_columns(pl.col(own, *counts).fill_null(0))
    return table.with_columns(pl.col("n_missing") + pl.col(cases) - pl.col(own)).drop(own, cases)


def cells_and_cases(request: Request, plan: Plan) -> Partials:
    """Scan a request by cell. Pass the result to `with_skipped_cells`, which completes it.

    A log whose cases are marked has rows only for the cells that a model has. A further row, whose
    model is null, holds each cell's cases without any prediction.
    """
    own = scan.partials_by_cell(request, plan)
    if not request.marks_cases:
        return own
    models = request.models()
    rows = request.rows.filter(IS_FIRST_OF_CASE).with_columns(
        request.layout.model_literal(models[0]),
        *(pl.when(False).then(slot) for slot in request.model_slots),
    )
    cases = scan.partials_by_cell(replace(request, rows=rows), plan).with_cell_limit(len(models))
    crowded = cases.table.filter(pl.col(CELL).is_null())
    if crowded.height:
        groups = crowded.select(*own.keys, is_crowded=True)
        flags = (
            own.table.join(groups, own.keys, "left", nulls_equal=True, maintain_order="left")
            if own.keys
            else own.table.with_columns(is_crowded=True)
        )
        own = own.with_cells_merged(flags["is_crowded"].is_not_null())
    unowned = cases.table.with_columns(pl.when(False).then(MODEL))
    return own.concat(own.with_table(unowned))


def with_skipped_cells(cells: Partials, wanted: pl.DataFrame | None = None) -> Partials:
    """Return the result of `cells_and_cases` with a row for each model in each cell.

    If `wanted` is given, it has `MODEL` and some keys, and only those combinations get rows.
    """
    if not cells.table[MODEL].has_nulls():
        return cells
    cases = cells.table.lazy().filter(pl.col(MODEL).is_null()).drop(MODEL, LEVELS)
    own = cells.table.lazy().drop_nulls(MODEL).drop(PAIRING)
    wanted = _models(cells.table) if wanted is None else wanted
    on = wanted.drop(MODEL).columns
    grid = cases.join(wanted.lazy(), on) if on else cases.join(wanted.lazy(), how="cross")
    grid = grid.join(own, [*cells.keys, CELL, MODEL], "left", nulls_equal=True, suffix=" own")
    reductions = cells.plan.reductions | cells.plan.fault_counts
    columns = {
        # A count of the actuals is that of the cases. One that needs a prediction is 0 there.
        name: pl.max_horizontal(name, f"{name} own")
        if reduction.kind == "count"
        else pl.coalesce(f"{name} own", name)
        for name, reduction in reductions.items()
        if name in cells.table.columns and name != ACTUAL_MEAN
    }
    columns["n_missing"] = ROWS - columns["n"]
    return cells.with_table(collect(grid.with_columns(**columns).select(cells.table.columns)))


def _models(table: pl.DataFrame) -> pl.DataFrame:
    dtype = table.schema[MODEL]
    assert isinstance(dtype, pl.Enum)
    return dtype.categories.cast(dtype).to_frame(MODEL)
