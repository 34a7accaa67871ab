"""Queries that reduce a request's rows to partial results, by cell or by model."""

import math
import operator
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, reduce
from itertools import chain
from typing import NamedTuple
from weakref import WeakKeyDictionary

import polars as pl

from .._core.engines import is_small
from .._core.population import count_of
from .._core.reductions import Reduction
from .._core.rows import Cause
from .._partials.cells import CASE_INPUTS, CELL, LEVELS, PAIRING, Pairing
from .._partials.plan import Plan
from .._queries.grouping import aggregate
from .._queries.hashing import hash_integers, hash_text, uint64
from .._requests.request import LogRequest, Request, stack_models
from .._results.layout import MODEL

# Each aggregate holds a hash table of its own. Past this many, models are stacked instead.
_MAX_AGGREGATES = 2000
_WORD_BITS = 64
_ZERO_WEIGHT = ":unwanted"  # names the bit that marks a row with a weight of 0
# The aggregates of stacked rows depend on the plan alone, and so last as long as it does.
_BY_PLAN: WeakKeyDictionary[Plan, dict[tuple[bool, bool | None], "_Aggregates"]] = (
    WeakKeyDictionary()
)


class RowTraits(NamedTuple):
    """The nulls, zero weights and bad values that a query must be ready to meet in its rows."""

    gaps: frozenset[str]  # the columns that may hold nulls
    has_zero_weights: bool
    has_faults: bool = False  # whether bad values, such as NaN, have to be counted
    is_batch: bool = True  # whether the rows are too few to overflow a 32-bit count
    absent: tuple[str, ...] = ()  # the slots that are null in every row

    @property
    def is_complete(self) -> bool:
        """Whether the rows are known to have no null inputs and no weights of 0."""
        return not (self.gaps or self.absent or self.has_zero_weights)


class Aggregation:
    """A builder of lazy queries that compute a plan's reductions for each group and model."""

    def __init__(self, request: Request, keys: Sequence[str], plan: Plan) -> None:
        self._request = request
        self._keys = list(keys)
        self._plan = plan
        self.inputs = request.columns_of(plan.inputs)
        self.levels = request.columns_of([LEVELS]) if LEVELS in request.model_slots else []
        self._case_marks = [CASE_INPUTS] if request.marks_cases else []
        self._bits = {
            name: divmod(i, _WORD_BITS) for i, name in enumerate([_ZERO_WEIGHT, *self.inputs])
        }
        self._aggregates_cache = _BY_PLAN.setdefault(plan, {}) if self._stacks_first else {}

    @property
    def pairing(self) -> Pairing:
        """The `Pairing` label of this request's cells: how models can be paired, or why not.

        It is `BY_CELL` for a wide request, or a log whose cases are marked. For another log it is
        `CONFLICTING_CASES` if the models disagree on a case, and otherwise `NO_CASES`.
        """
        if not isinstance(self._request, LogRequest) or self._request.marks_cases:
            return Pairing.BY_CELL
        return Pairing.CONFLICTING_CASES if self._request.disagreement else Pairing.NO_CASES

    def by_model(self, rows: pl.LazyFrame, has_faults: bool = False) -> pl.LazyFrame:
        """Return a query for partial results, with one row for each group and model.

        The columns are the keys, `MODEL`, the plan's reductions and, if `has_faults`, its counts of
        bad values. Each model's aggregates mask out the rows in which it lacks an input.
        """
        aggregates = self._aggregates(has_faults, is_batch=None)
        table = self._aggregate_rows(rows, self._keys, aggregates, slots=())
        table = table.select(*self._keys, MODEL, *_reductions_to_compute(self._plan, has_faults))
        return table.with_columns(**self._plan.repeats)

    def by_cell(
        self, rows: pl.LazyFrame, traits: RowTraits, *, named: bool = False
    ) -> pl.LazyFrame:
        """Return a query for partial results, with one row for each group, cell and model.

        The columns are the keys, `MODEL`, the plan's reductions and, if `named`, the `CELL_KEYS`. A
        cell's rows all lack the same inputs, so no aggregate needs a mask, and the models share the
        aggregates of the actual.
        """
        words = self.pattern(traits)
        groups = [*self._keys, *words, *([*self.levels, *self._case_marks] if named else [])]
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
        """Return per-row integer bitmasks, by column name, that identify each row's cell.

        There is one bit for each null input and one for a weight of 0, with up to 64 bits in a
        column. The dict is empty if `traits` allows for neither.
        """
        dtype = pl.UInt8 if len(self._bits) <= 8 else pl.UInt64  # a narrow key is quicker
        terms: dict[str, list[pl.Expr]] = {}
        for name, flag in self.flags(traits).items():
            index, bit = self._bits[name]
            # Unlike a product, this costs nothing where a column has no nulls.
            term = pl.when(flag).then(pl.lit(1 << bit, dtype)).otherwise(pl.lit(0, dtype))
            terms.setdefault(_word_column(index), []).append(term)
        return {name: reduce(operator.or_, bits) for name, bits in terms.items()}

    def flags(self, traits: RowTraits) -> dict[str, pl.Expr]:
        """Return a per-row "is null" condition for each column in `traits.gaps`, by column name.

        If weights may be 0, the dict also has a "weight is 0" condition under `_ZERO_WEIGHT`.
        """
        flags = {name: pl.col(name).is_null() for name in sorted(traits.gaps)}
        if traits.has_zero_weights:
            flags[_ZERO_WEIGHT] = pl.col(str(self._plan.weights)).eq_missing(0)
        return flags

    def may_have_faults(self, rows: pl.DataFrame) -> bool:
        """Test whether the rows may hold bad values that the plan counts, such as NaN.

        False means that there are none, or that the plan counts none, so counting can be skipped.
        """
        if not self._plan.faults:
            return False
        columns = (
            c.list.sum() if c.dtype == pl.List else c for c in map(rows.get_column, self.inputs)
        )
        if not all(math.isfinite(c.sum()) for c in columns if c.dtype == pl.Float64):
            return True
        return bool(self._finite_fault_checks) and any(
            rows.select(self._finite_fault_checks).row(0)
        )

    @cached_property
    def _finite_fault_checks(self) -> list[pl.Expr]:
        """Boolean aggregates, each of which tests whether any row has one kind of bad value.

        They cover only the faults that leave a column's sum finite: a negative weight, or a cause
        that a formula declares, such as a value outside its domain.
        """
        conditions = [] if self._plan.weights is None else [pl.col(self._plan.weights) < 0]
        faults = chain(*self._plan.faults.values())
        columns = {column for column, cause in faults if isinstance(cause, Cause)}
        for plan in self._plans_by_model.values():
            conditions += [plan.fault_counts[column].population.is_counted for column in columns]
        return [condition.any().alias(f"{i}") for i, condition in enumerate(conditions)]

    @cached_property
    def _plans_by_model(self) -> dict[str, Plan]:
        """A copy of the plan for each model, reading that model's columns. A log has one, at ""."""
        request = self._request
        if isinstance(request, LogRequest):
            return {"": self._plan}
        return {m: self._plan.reading(request.lookup(m)) for m in request.models()}

    @cached_property
    def _stacks_first(self) -> bool:
        """Whether to stack the models as rows before aggregating, instead of afterwards.

        It is true if each row holds one model, if the models would need too many aggregates, or if
        the rows are so few that building those would take longer than stacking.
        """
        count = self._request.models_per_row
        is_wide = count * len(self._plan.reductions) > _MAX_AGGREGATES
        # Without keys, stacking would bring in a `group_by`, whose covariance rounds more.
        is_quicker = bool(self._keys) and is_small(self._request.stacked_size)
        return count == 1 or is_wide or is_quicker

    def _aggregates(self, has_faults: bool, is_batch: bool | None) -> "_Aggregates":
        """Return the plan's distinct aggregates, and which of them fills each model's columns.

        With `is_batch=None` the aggregates mask out incomplete rows. With True or False they are
        for cells and have no masks, and False uses a row count that cannot overflow. The result is
        cached.
        """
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
        """Return a query that computes the `aggregates`, with a row for each group and model.

        It has the `groups` columns, `MODEL`, a column for each reduction, and for each of the
        `slots` a Boolean column that is true where the model lacks that input.
        """
        request = self._request
        if self._stacks_first:
            # Stacking drops each model's levels column, so group by a copy of it.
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
        """Return a per-row condition: the bit for `name` is set in the `pattern` bitmask.

        The bit says that the column `name` is null or, for `_ZERO_WEIGHT`, that the weight is 0.
        """
        index, bit = self._bits[name]
        return (pl.col(_word_column(index)) & uint64(1 << bit)) != 0

    def _cell_keys(self, words: Collection[str]) -> dict[str, pl.Expr]:
        """Return expressions, by column name, for the keys that match two models' cells.

        `CELL` is a hash of the plan's inputs and metrics, the quantile levels, and the columns
        `words`, which have a bit for each null input. A log's marks stand for the last two.
        `PAIRING` is a constant that says how models can be paired. `LEVELS` is the hash of the
        model's quantile levels, or null without any.
        """
        metrics = [(score.name, score.inputs) for score in self._plan.scores]
        inputs = self._request.models() if self._case_marks else self.inputs
        cell = hash_text(repr([inputs, metrics]))
        for name in self._case_marks or [*words, *self.levels]:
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
    """The aggregates to compute, and how each model's columns are read from their results."""

    expressions: list[pl.Expr]
    columns: dict[str, dict[str, pl.Expr]]  # by model, which result fills each column of the plan


def _deduplicate_aggregates(reductions: Mapping[str, Mapping[str, Reduction]]) -> _Aggregates:
    """Return one aggregate for each distinct reduction, however many models and columns share it.

    `reductions` is by model and then by column. The result's `columns` has the same keys, and gives
    the aggregated column to read for each.
    """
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
    """Return the aggregated column `name`, emptied for the cells whose rows do not count.

    A cell does not count if it lacks an input of the reduction or has a weight of 0. It then gets
    the value for no rows: 0, False or null. A count of missing rows is the reverse: it is kept only
    for cells that lack an input and whose weight is not 0.
    """
    if traits.is_complete and reduction.kind != "missing":
        return pl.col(name)
    needed = {column.meta.output_name() for column in reduction.population.required}
    lacks_input = pl.any_horizontal(
        False, *(_missing_flag_column(slot) for slot in slots if slot in needed)
    )
    if reduction.kind == "missing":
        return pl.when(lacks_input & is_weight_nonzero).then(name).otherwise(0)
    return reduction.only_if(~lacks_input & is_weight_nonzero, pl.col(name))


def _word_column(index: int) -> str:
    return f":pattern {index}"


def _missing_flag_column(slot: str) -> str:
    return f":lacks {slot}"
