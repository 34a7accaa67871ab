"""One scan of a request's rows into partial results, and from those to a table of scores."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from .._core.warning import count_noun
from . import cells
from .aggregation import Aggregation, RowTraits
from .batches import map_two_at_a_time, merge_as_they_come
from .cells import Pairing, without_cell
from .layout import MODEL, Layout, with_every_model
from .partials import Partials
from .plan import Plan
from .request import Request
from .resolution import row_count_column
from .results import collect

_PATTERN = ":pattern"


def partials(
    request: Request, keys: Sequence[str], plan: Plan, rows: Iterable[pl.DataFrame] | None = None
) -> Partials:
    """Each model's own rows in each group, reduced. `rows` may give the request's batches."""
    aggregation = Aggregation(request, keys, plan)

    def reduce_batch(batch: pl.DataFrame) -> Partials:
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
        return _merge_partials([Partials(collect(query), tuple(keys), plan) for query in queries])

    parts = map_two_at_a_time(reduce_batch, request.batches() if rows is None else rows)
    return merge_as_they_come(parts, _merge_partials, _size_in_bytes).regrouped(keys)


def partials_by_cell(request: Request, plan: Plan) -> Partials:
    """The partial results of each cell in each of the request's segments."""
    keys = tuple(request.keys)
    aggregation = Aggregation(request, keys, plan)
    crowded_pairing = (
        Pairing.TOO_MANY_CELLS if aggregation.pairing == Pairing.BY_CELL else aggregation.pairing
    )

    def reduce_batch(rows: tuple[pl.DataFrame, pl.DataFrame]) -> Partials:
        batch, crowded = rows
        traits = _row_traits(batch, aggregation, plan)
        table = collect(aggregation.by_cell(batch.lazy(), traits, named=True))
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
    """Each batch, split into the other rows and those of groups known to have too many cells.

    Merging would bound those groups too, but only after reducing every one of their cells.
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
    return RowTraits(
        gaps=frozenset(name for name in aggregation.inputs if batch[name].has_nulls()),
        has_zero_weights=plan.weights is not None and (batch[plan.weights] == 0).any(),
        has_faults=looks_for_faults and aggregation.may_have_faults(batch),
    )


def _mostly_null_slots(batch: pl.DataFrame, request: Request, plan: Plan) -> tuple[str, ...]:
    """The slots that are null in most rows, for every model."""
    return tuple(
        slot
        for slot in plan.inputs
        if all(2 * batch[name].null_count() > batch.height for name in request.columns_of([slot]))
    )


def _split_off_usual_cell(
    batch: pl.DataFrame, aggregation: Aggregation, plan: Plan, absent: Sequence[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cell that lacks just the `absent` columns, if it is worth copying out; and the rest."""
    traits = _row_traits(batch, aggregation, plan, looks_for_faults=False)
    if traits.is_complete:
        return batch, batch.clear()
    differences = (
        ~flag if name in absent else flag for name, flag in aggregation.flags(traits).items()
    )
    is_usual = batch.select(~pl.any_horizontal(differences)).to_series()
    if is_usual.all():
        return batch, batch.clear()
    if 2 * is_usual.sum() < batch.height:
        return batch.clear(), batch
    return batch.filter(is_usual), batch.filter(~is_usual)


def fits_one_query(request: Request) -> bool:
    """Whether `levels` can be lazy. Otherwise only batches are sure to be fast and small."""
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
    """The table of `partials`, as one query."""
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
    """The counts and scores of each segment and model."""
    if request.merges:
        return partials(request, keys, request.plan()).values()
    return collect(_values_from_whole_groups(request, keys))


def _values_from_whole_groups(request: Request, keys: Sequence[str]) -> pl.LazyFrame:
    counters = request.plan().counters
    counts = (reduction.aggregate().alias(name) for name, reduction in counters.items())
    table = request.aggregate(keys, [*counts, *(score.expression() for score in request.scores)])
    return table if keys else with_every_model(table, counters)


def levels(request: Request, totals: bool, *, lazily: bool) -> list[pl.LazyFrame]:
    """`values` at each level, from one scan."""
    if not request.merges:
        rows = request.rows.cache() if totals else request.rows
        return [
            _values_from_whole_groups(request.with_rows(rows), keys)
            for keys in request.layout.levels(totals)
        ]
    plan = request.plan()
    if lazily:
        finest = _lazy_partials(request, plan)
    else:
        finest = partials(request, request.keys, plan).table.lazy()
    return merged_levels(plan, request.layout, finest, totals)


def merged_levels(
    plan: Plan, layout: Layout, finest: pl.LazyFrame, totals: bool
) -> list[pl.LazyFrame]:
    """`values` at each level, from a row of partial results for each segment and model."""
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
    """Words for the metrics that read further columns, and were not scored on the rows of `n`."""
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
        "the metrics read different columns, and some of those have nulls. A table of one "
        "metric counts its own rows."
    )
