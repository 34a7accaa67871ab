"""Scan a request's rows into partial results, and turn those into tables of scores."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from .._core.engines import collect
from .._core.warning import count_noun
from .._partials import cells
from .._partials.cells import Pairing, without_cell
from .._partials.partials import Partials
from .._partials.plan import Plan
from .._queries.batches import map_two_at_a_time, merge_as_they_come
from .._requests.request import Request
from .._requests.resolution import row_count_column
from .._results.layout import MODEL, Layout, with_every_model
from .aggregation import Aggregation, RowTraits

_PATTERN = ":pattern"


def partials(
    request: Request, keys: Sequence[str], plan: Plan, rows: Iterable[pl.DataFrame] | None = None
) -> Partials:
    """Scan a request and return its mergeable counts and moments, a row per group and model.

    Each model is reduced over all the rows that it can score, whatever other models lack. If `rows`
    is given, its batches are read instead of the request's own.
    """
    aggregation = Aggregation(request, keys, plan)

    def reduce_batch(batch: pl.DataFrame) -> Partials:
        """Return the partial results of one batch, with a row per group and model."""
        has_faults = aggregation.may_have_faults(batch)
        absent = _mostly_null_slots(batch, request, plan)
        usual, rest = _split_off_usual_cell(batch, aggregation, plan, request.columns_of(absent))
        queries = []
        if usual.height:
            traits = RowTraits(
                gaps=frozenset(), has_zero_weights=False, has_faults=has_faults, absent=absent
            )
            queries.append(aggregation.by_cell(usual.lazy(), traits))
        if rest.height or not queries:
            queries.append(aggregation.by_model(rest.lazy(), has_faults))
        tables = (collect(query, request.stacked_size) for query in queries)
        return _merge_partials([Partials(table, tuple(keys), plan) for table in tables])

    parts = map_two_at_a_time(reduce_batch, request.batches() if rows is None else rows)
    return merge_as_they_come(parts, _merge_partials, _size_in_bytes).regrouped(keys)


def partials_by_cell(request: Request, plan: Plan) -> Partials:
    """Scan a request and return its partial results, with a row per segment, cell and model.

    In a segment with too many cells, each model's cells are merged into one row.
    """
    keys = tuple(request.keys)
    aggregation = Aggregation(request, keys, plan)
    crowded_pairing = (
        Pairing.TOO_MANY_CELLS if aggregation.pairing == Pairing.BY_CELL else aggregation.pairing
    )

    def reduce_batch(rows: tuple[pl.DataFrame, pl.DataFrame]) -> Partials:
        """Return one batch's partial results: by cell, or just by model in its crowded groups."""
        batch, crowded = rows
        traits = _row_traits(batch, aggregation, plan)
        table = collect(aggregation.by_cell(batch.lazy(), traits, named=True), request.stacked_size)
        # Without keys, even no rows make a group.
        parts = [Partials(table if batch.height else table.clear(), keys, plan)]
        if crowded.height:
            query = aggregation.by_model(crowded.lazy(), aggregation.may_have_faults(crowded))
            table = collect(query.with_columns(**without_cell(crowded_pairing.literal)))
            parts.append(Partials(table, keys, plan))
        return _merge_partials(parts)

    parts = map_two_at_a_time(reduce_batch, _split_off_crowded_groups(request, aggregation, plan))
    return merge_as_they_come(parts, _merge_partials, _size_in_bytes).with_cell_limit()


def _split_off_crowded_groups(
    request: Request, aggregation: Aggregation, plan: Plan
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Yield each batch as a pair: (ordinary rows, rows of groups known to have too many cells).

    Merging would bound the crowded groups too, but only after reducing every one of their cells.
    """
    keys = [*request.keys, ":all"]
    max_cells = max(1, cells.MAX_CELLS // request.models_per_row)
    every_gap = RowTraits(
        gaps=frozenset(aggregation.inputs), has_zero_weights=plan.weights is not None
    )
    bit_fields = (bits.alias(name) for name, bits in aggregation.pattern(every_gap).items())
    pattern = pl.struct(*aggregation.levels, *bit_fields).hash()
    seen: list[pl.LazyFrame] = []
    for batch in request.batches():
        traits = _row_traits(batch, aggregation, plan, looks_for_faults=False)
        if 2 ** (len(traits.gaps) + traits.has_zero_weights) <= max_cells:
            yield batch, batch.clear()
            continue
        rows = batch.lazy().with_columns(pl.lit(True).alias(":all"))
        patterns = pl.concat([*seen, rows.select(*keys, pattern.alias(_PATTERN))]).unique()
        seen = [collect(patterns.group_by(keys).head(max_cells + 1)).lazy()]
        crowded = seen[0].group_by(keys).len().filter(pl.col("len") > max_cells)
        is_crowded = collect(
            rows.select(keys).join(crowded, keys, "left", nulls_equal=True, maintain_order="left")
        )["len"].is_not_null()
        yield batch.filter(~is_crowded), batch.filter(is_crowded)


def _merge_partials(parts: Sequence[Partials]) -> Partials:
    return parts[0].merged(*parts[1:]) if len(parts) > 1 else parts[0]


def _size_in_bytes(part: Partials) -> float:
    return part.table.estimated_size()


def _row_traits(
    batch: pl.DataFrame, aggregation: Aggregation, plan: Plan, *, looks_for_faults: bool = True
) -> RowTraits:
    """Return which input columns of a batch have nulls, and if it has zero weights or bad data.

    Without `looks_for_faults`, bad data is not looked for and is reported as absent.
    """
    return RowTraits(
        gaps=frozenset(name for name in aggregation.inputs if batch[name].has_nulls()),
        has_zero_weights=plan.weights is not None and (batch[plan.weights] == 0).any(),
        has_faults=looks_for_faults and aggregation.may_have_faults(batch),
    )


def _mostly_null_slots(batch: pl.DataFrame, request: Request, plan: Plan) -> tuple[str, ...]:
    """Return the input slots that are null in over half of the batch's rows, for every model."""
    return tuple(
        slot
        for slot in plan.inputs
        if all(2 * batch[name].null_count() > batch.height for name in request.columns_of([slot]))
    )


def _split_off_usual_cell(
    batch: pl.DataFrame, aggregation: Aggregation, plan: Plan, absent: Sequence[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split a batch into (usual rows, other rows), so that the first can be reduced faster.

    A usual row is null in exactly the `absent` columns, and its weight is not 0. If fewer than half
    the rows are usual, copying them does not pay, so all the rows go in the second part.
    """
    traits = _row_traits(batch, aggregation, plan, looks_for_faults=False)
    has_other_gaps = any(name not in absent or batch[name].count() for name in traits.gaps)
    if not (has_other_gaps or traits.has_zero_weights):
        return batch, batch.clear()
    differences = (
        ~flag if name in absent else flag for name, flag in aggregation.flags(traits).items()
    )
    is_usual = batch.select(~pl.any_horizontal(differences)).to_series()
    if 2 * is_usual.sum() < batch.height:
        return batch.clear(), batch
    return batch.filter(is_usual), batch.filter(~is_usual)


def fits_one_query(request: Request) -> bool:
    """Test whether a request's scores should be computed by one lazy query, not in batches.

    If not, only batches are sure to be fast and to use little memory.
    """
    if not request.merges:
        return True
    if not request.is_smooth:
        return False
    if request.models_per_row == 1:
        return True
    plan = request.plan()
    most_cells = 2 ** (len(request.columns_of(plan.inputs)) + (plan.weights is not None))
    # Without keys, batches are over twice as fast as grouping by cell.
    return bool(request.keys) and most_cells * request.models_per_row <= cells.MAX_CELLS


def _lazy_partials(request: Request, plan: Plan) -> pl.LazyFrame:
    """Return one lazy query for the partial results, with a row per segment and model."""
    aggregation = Aggregation(request, request.keys, plan)
    if request.models_per_row == 1:
        return aggregation.by_model(request.rows)
    traits = RowTraits(
        gaps=frozenset(aggregation.inputs),
        has_zero_weights=plan.weights is not None,
        is_batch=False,
    )
    return plan.merged(aggregation.by_cell(request.rows, traits), [*request.keys, MODEL])


def values(request: Request, keys: Sequence[str]) -> pl.DataFrame:
    """Return a row per segment and model, with `keys`, `MODEL`, the row counts and each score."""
    if request.merges:
        return partials(request, keys, request.plan()).values()
    return collect(_values_from_whole_groups(request, keys))


def _values_from_whole_groups(request: Request, keys: Sequence[str]) -> pl.LazyFrame:
    """Return a query for the counts and scores of each segment and model, straight from rows.

    It needs each group's rows at once, and serves metrics that do not merge, such as medians.
    """
    counters = request.plan().counters
    counts = (reduction.aggregate().alias(name) for name, reduction in counters.items())
    table = request.aggregate(keys, [*counts, *(score.expression() for score in request.scores)])
    return table if keys else with_every_model(table, counters)


def level_tables(request: Request, totals: bool) -> list[pl.DataFrame]:
    """Return a table of counts and scores for each level of grouping, from one scan.

    The first is by all the keys. With `totals`, each further one drops the last key.
    """
    if not request.merges:
        return pl.collect_all(level_queries(request, totals), engine="streaming")
    tables = []
    level = partials(request, request.keys, request.plan())
    for keys in request.layout.levels(totals):
        level = level.regrouped(keys)
        tables.append(level.values())
    return tables


def level_queries(request: Request, totals: bool) -> list[pl.LazyFrame]:
    """Return a query for each of the `level_tables`. They share one scan."""
    if not request.merges:
        rows = request.rows.cache() if totals else request.rows
        return [
            _values_from_whole_groups(request.with_rows(rows), keys)
            for keys in request.layout.levels(totals)
        ]
    plan = request.plan()
    return merged_levels(plan, request.layout, _lazy_partials(request, plan), totals)


def merged_levels(
    plan: Plan, layout: Layout, finest: pl.LazyFrame, totals: bool
) -> list[pl.LazyFrame]:
    """Return a lazy table of counts and scores for each level of grouping, finest first.

    They are merged from `finest`, which has a row of partial results per segment and model. Without
    `totals` there is only one level.
    """
    tables = []
    level = finest
    for keys in layout.levels(totals):
        if keys != layout.keys:
            level = plan.merged(level, [*keys, MODEL])
        level = level.cache() if totals else level
        table = plan.values(level, keys)
        tables.append(table if keys else with_every_model(table, plan.counters))
    return tables


def row_count_caveat(request: Request, table: pl.DataFrame) -> str:
    """Return a warning that names the metrics scored on another number of rows than `n`, or "".

    That happens when metrics read different columns, and some of those have nulls.
    """
    mismatches = [
        f"{name} is scored on {count_noun(int(table[row_count_column(name)].sum()), 'row')}"
        for name in request.metric_names
        if row_count_column(name) in request.counts
        and (table[row_count_column(name)] != table["n"]).any()
    ]
    if not mismatches:
        return ""
    total = count_noun(int(table["n"].sum()), "row")
    return (
        f"`n` counts {total} in all, but {' and '.join(mismatches)}: "
        "the metrics read different columns, and some of those have nulls. For each metric's "
        "own count, evaluate it by itself."
    )
