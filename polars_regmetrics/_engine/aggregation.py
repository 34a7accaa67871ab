"""The queries that reduce a request's rows to partial results: cell by cell, or model by model."""

import math
import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import chain
from typing import NamedTuple

import polars as pl

from .._core.population import count_of
from .._core.reductions import Reduction
from .._core.rows import Cause
from .cells import CELL, LEVELS, PAIRING, Pairing
from .hashing import hash_integers, hash_text, uint64
from .layout import MODEL
from .plan import Plan
from .request import LogRequest, Request, stack_models
from .results import aggregate

# Each aggregate holds a hash table of its own. Past this many, models are stacked instead.
_MAX_AGGREGATES = 2000
_WORD_BITS = 64
_ZERO_WEIGHT = ":unwanted"  # the rows with a weight of 0


class RowTraits(NamedTuple):
    """What a query has to allow for in its rows."""

    gaps: frozenset[str]  # the columns that may hold nulls
    has_zero_weights: bool
    has_faults: bool = False
    is_batch: bool = True  # so that a count of 32 bits cannot wrap around
    absent: tuple[str, ...] = ()  # the slots that are null in every row

    @property
    def is_complete(self) -> bool:
        return not (self.gaps or self.absent or self.has_zero_weights)


class Aggregation:
    """Builds those queries for one request, some keys and a plan."""

    def __init__(self, request: Request, keys: Sequence[str], plan: Plan) -> None:
        self._request = request
        self._keys = list(keys)
        self._plan = plan
        self.inputs = request.columns_of(plan.inputs)
        self.levels = request.columns_of([LEVELS]) if LEVELS in request.model_slots else []
        self._bits = {
            name: divmod(i, _WORD_BITS) for i, name in enumerate([_ZERO_WEIGHT, *self.inputs])
        }
        self._aggregates_cache: dict[tuple[bool, bool | None], _Aggregates] = {}

    @property
    def pairing(self) -> Pairing:
        """That of the cells which it makes."""
        if not isinstance(self._request, LogRequest):
            return Pairing.BY_CELL
        return Pairing.CONFLICTING_CASES if self._request.disagreement else Pairing.NO_CASES

    def by_model(self, rows: pl.LazyFrame, has_faults: bool = False) -> pl.LazyFrame:
        """A row for each group and model. Each model's aggregates mask the rows that it lacks."""
        aggregates = self._aggregates(has_faults, is_batch=None)
        table = self._aggregate_rows(rows, self._keys, aggregates, slots=())
        table = table.select(*self._keys, MODEL, *_reductions_to_compute(self._plan, has_faults))
        return table.with_columns(**self._plan.repeats)

    def by_cell(
        self, rows: pl.LazyFrame, traits: RowTraits, *, named: bool = False
    ) -> pl.LazyFrame:
        """A row for each group, cell and model; if `named`, with the `CELL_KEYS`.

        No aggregate needs a mask, so the models share those of the actual.
        """
        words = self.pattern(traits)
        groups = [*self._keys, *words, *(self.levels if named else [])]
        slots = [s for s in self._plan.inputs if traits.gaps & {*self._request.columns_of([s])}]
        aggregates = self._aggregates(traits.has_faults, traits.is_batch)
        table = self._aggregate_rows(
            rows.with_columns(**words), groups, aggregates, slots, traits.gaps
        )
        table = table.with_columns(**dict.fromkeys(map(_missing_flag_column, traits.absent), True))
        slots += traits.absent
        is_weight_nonzero = (
            ~self._has_bit(_ZERO_WEIGHT) if traits.has_zero_weights else pl.lit(True)
        )
        columns = {
            name: _cell_column(name, reduction, slots, is_weight_nonzero, traits)
            for name, reduction in _reductions_to_compute(self._plan, traits.has_faults).items()
        }
        cell_keys = self._cell_keys(words) if named else {}
        table = table.select(*self._keys, MODEL, **cell_keys, **columns)
        return table.with_columns(**self._plan.repeats)

    def pattern(self, traits: RowTraits) -> dict[str, pl.Expr]:
        """Words that have a bit for each input that a row lacks, and for a weight of 0."""
        dtype = pl.UInt8 if len(self._bits) <= 8 else pl.UInt64  # a narrow key is quicker
        terms: dict[str, list[pl.Expr]] = {}
        for name, flag in self.flags(traits).items():
            index, bit = self._bits[name]
            # Unlike a product, this costs nothing where a column has no nulls.
            term = pl.when(flag).then(pl.lit(1 << bit, dtype)).otherwise(pl.lit(0, dtype))
            terms.setdefault(_word_column(index), []).append(term)
        return {name: reduce(operator.or_, bits) for name, bits in terms.items()}

    def flags(self, traits: RowTraits) -> dict[str, pl.Expr]:
        """The conditions under which a row is not in the cell that lacks nothing."""
        flags = {name: pl.col(name).is_null() for name in sorted(traits.gaps)}
        if traits.has_zero_weights:
            flags[_ZERO_WEIGHT] = pl.col(str(self._plan.weights)).eq_missing(0)
        return flags

    def may_have_faults(self, rows: pl.DataFrame) -> bool:
        """False if no row has any of the plan's faults, so that those need not be counted."""
        if not self._plan.faults:
            return False
        numbers = (rows[name] for name in self.inputs if rows[name].dtype == pl.Float64)
        if not all(math.isfinite(column.sum()) for column in numbers):
            return True
        return bool(self._finite_fault_checks) and any(
            rows.select(self._finite_fault_checks).row(0)
        )

    @cached_property
    def _finite_fault_checks(self) -> list[pl.Expr]:
        """Whether any row has each of the faults that a sum does not show, such as a domain's."""
        conditions = [] if self._plan.weights is None else [pl.col(self._plan.weights) < 0]
        faults = chain(*self._plan.faults.values())
        columns = {column for column, cause in faults if isinstance(cause, Cause)}
        for plan in self._plans_by_model.values():
            conditions += [plan.fault_counts[column].population.is_counted for column in columns]
        return [condition.any().alias(f"{i}") for i, condition in enumerate(conditions)]

    @cached_property
    def _plans_by_model(self) -> dict[str, Plan]:
        """The plan on each model's columns."""
        request = self._request
        if isinstance(request, LogRequest):
            return {"": self._plan}
        return {m: replace(self._plan, column=request.lookup(m)) for m in request.models()}

    @cached_property
    def _stacks_first(self) -> bool:
        count = self._request.models_per_row
        return count == 1 or count * len(self._plan.reductions) > _MAX_AGGREGATES

    def _aggregates(self, has_faults: bool, is_batch: bool | None) -> "_Aggregates":
        """Those of cells, in a batch or not; or with None, those that mask."""
        if (key := (has_faults, is_batch)) not in self._aggregates_cache:
            size = pl.len().cast(pl.Int64) if is_batch else count_of(pl.col(_word_column(0)) >= 0)
            plans = {"": self._plan} if self._stacks_first else self._plans_by_model
            self._aggregates_cache[key] = _deduplicate_aggregates(
                {
                    model: {
                        name: reduction if is_batch is None else reduction.for_complete_rows(size)
                        for name, reduction in _reductions_to_compute(plan, has_faults).items()
                    }
                    for model, plan in plans.items()
                }
            )
        return self._aggregates_cache[key]

    def _aggregate_rows(
        self,
        rows: pl.LazyFrame,
        groups: Sequence[str],
        aggregates: "_Aggregates",
        slots: Sequence[str],
        gaps: Collection[str] = (),
    ) -> pl.LazyFrame:
        """A row for each group and model, with a flag for each of the `slots` that it lacks."""
        request = self._request
        if self._stacks_first:
            # Stacking would take a model's levels from among the groups.
            copies = {name: f"{name} as key" for name in groups if name in self.levels}
            stacked = request.with_rows(
                rows.with_columns(**{c: n for n, c in copies.items()})
            ).stacked()
            flags = {_missing_flag_column(slot): pl.col(slot).is_null() for slot in slots}
            group_keys = request.groups([*(copies.get(name, name) for name in groups), *flags])
            table = aggregate(stacked.with_columns(**flags), group_keys, aggregates.expressions)
            table = table.with_columns(**aggregates.columns[""], **copies)
            if request.has_one_model:
                return table.with_columns(request.layout.model_literal(request.model))
            return table
        columns = {}
        for model, model_columns in aggregates.columns.items():
            names = {slot: request.column_name(model, slot) for slot in slots}
            columns[model] = model_columns | {
                _missing_flag_column(slot): self._has_bit(name) if name in gaps else pl.lit(False)
                for slot, name in names.items()
            }
        return stack_models(
            aggregate(rows, groups, aggregates.expressions), groups, columns, request.layout
        )

    def _has_bit(self, name: str) -> pl.Expr:
        index, bit = self._bits[name]
        return (pl.col(_word_column(index)) & uint64(1 << bit)) != 0

    def _cell_keys(self, words: Collection[str]) -> dict[str, pl.Expr]:
        """The `CELL_KEYS`. Cells of other models or metrics never get the same hash."""
        metrics = [(score.name, score.inputs) for score in self._plan.scores]
        cell = hash_text(repr([self.inputs, metrics]))
        for name in [*words, *self.levels]:
            value = pl.col(name).cast(pl.UInt64).fill_null(0)
            cell += (
                pl.when(value != 0)
                .then(hash_integers(value ^ hash_text(name)))
                .otherwise(uint64(0))
            )
        levels = pl.lit(None, pl.UInt64)
        if isinstance(self._request, LogRequest):
            levels = pl.col(LEVELS) if self.levels else levels
        elif self.levels:
            lookup = self._request.lookup
            levels = pl.coalesce(
                pl.when(pl.col(MODEL) == m).then(lookup(m)(LEVELS)) for m in self._request.models()
            )
        return {CELL: cell, PAIRING: self.pairing.literal, LEVELS: levels}


class _Aggregates(NamedTuple):
    expressions: list[pl.Expr]
    columns: dict[str, dict[str, pl.Expr]]  # by model, which result fills each column of the plan


def _deduplicate_aggregates(reductions: Mapping[str, Mapping[str, Reduction]]) -> _Aggregates:
    """Aggregate each reduction once, however many models and columns share it."""
    distinct = dict.fromkeys(r for by_column in reductions.values() for r in by_column.values())
    names = {reduction: f":aggregate {i}" for i, reduction in enumerate(distinct)}
    return _Aggregates(
        [reduction.aggregate().alias(name) for reduction, name in names.items()],
        {
            model: {name: pl.col(names[reduction]) for name, reduction in by_column.items()}
            for model, by_column in reductions.items()
        },
    )


def _reductions_to_compute(plan: Plan, has_faults: bool) -> dict[str, Reduction]:
    return plan.distinct_reductions | (plan.fault_counts if has_faults else {})


def _cell_column(
    name: str,
    reduction: Reduction,
    slots: Sequence[str],
    is_weight_nonzero: pl.Expr,
    traits: RowTraits,
) -> pl.Expr:
    """A column that was reduced over a whole cell, emptied if the cell lacks one of its inputs."""
    needed = {column.meta.output_name() for column in reduction.population.required}
    lacks_input = pl.any_horizontal(
        False, *(_missing_flag_column(slot) for slot in slots if slot in needed)
    )
    if reduction.kind == "missing":
        return pl.when(lacks_input & is_weight_nonzero).then(name).otherwise(0)
    return (
        pl.col(name)
        if traits.is_complete
        else reduction.only_if(~lacks_input & is_weight_nonzero, pl.col(name))
    )


def _word_column(index: int) -> str:
    return f":pattern {index}"


def _missing_flag_column(slot: str) -> str:
    return f":lacks {slot}"
