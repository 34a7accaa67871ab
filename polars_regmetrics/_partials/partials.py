"""Partial results: the mergeable counts and means from one scan, which tables and tests read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from .._core.engines import collect
from .._core.reductions import Reduction
from .._queries.grouping import per_group
from .._results.layout import MODEL, with_every_model
from . import cells
from .cells import CELL, CELL_KEYS, PAIRING, Pairing, without_cell
from .plan import LABELLED, Plan, rare_columns

ROWS = pl.col("n") + pl.col("n_missing")  # the count of all rows whose weight is not 0
UNLABELLED = (ROWS - pl.col(LABELLED)).clip(0)


@dataclass(frozen=True)
class Partials:
    """A table of mergeable statistics, such as counts and means, from which scores are computed.

    It has a row for each group and model or, where cells are kept, for each cell of those.
    """

    table: pl.DataFrame  # the keys, `MODEL`, any `CELL_KEYS`, and the plan's columns
    keys: tuple[str, ...]
    plan: Plan

    @property
    def cell_keys(self) -> list[str]:
        """The names of the `CELL_KEYS` columns if the table keeps cells, or else an empty list."""
        return list(CELL_KEYS) if CELL in self.table.columns else []

    def with_table(self, table: pl.DataFrame) -> Partials:
        """Return a copy that has another table, with the same keys and plan."""
        return replace(self, table=table)

    def rare_count(self, count: str) -> pl.Expr:
        """Return an expression for an optional (`RARE`) count column: 0 where null or absent."""
        return pl.col(count).fill_null(0) if count in self.table.columns else pl.lit(0, pl.Int64)

    def unlabelled_predictions(self, metric: str) -> pl.Expr:
        """Return an expression for the count of predicted rows without an actual, or null."""
        predicted, with_actual = map(pl.col, self.plan.predictions[metric])
        return (predicted - with_actual).clip(upper_bound=UNLABELLED)

    def _with_rare_counts(self, counts: Iterable[str]) -> pl.DataFrame:
        absent = {c: self.rare_count(c) for c in counts if c not in self.table.columns}
        return self.table.with_columns(**absent) if absent else self.table

    def concat(self, *others: Partials) -> Partials:
        """Return these rows and those of others that have the same plan and keys, unmerged."""
        parts = (self, *others)
        faults = {name for part in parts for name in rare_columns(part.table.columns)}
        tables = (part._with_rare_counts(faults) for part in parts)
        return self.with_table(pl.concat(tables, how="diagonal"))

    def merged(self, *others: Partials) -> Partials:
        """Return these partial results combined with others that have the same plan and keys.

        The result has one row for each group, model and any cell, within the limit on cells.
        """
        table = self.concat(*others).table
        merged = self.with_table(self._merge_by(table, [*self.keys, MODEL, *self.cell_keys]))
        return merged.with_cell_limit() if self.cell_keys else merged

    def regrouped(self, keys: Sequence[str], **others: pl.Expr) -> Partials:
        """Return the partial results merged to one row for each model and group of `keys`.

        `keys` are some of the current keys. Cells are merged away. With no keys, every known model
        gets a row, even if it has no data. `others` are aggregates of further columns.
        """
        table = self.table
        if self.cell_keys or tuple(keys) != self.keys:
            table = self._merge_by(table, [*keys, MODEL], **others)
        if not keys and _lacks_a_model(table):
            table = collect(with_every_model(table.lazy(), self.plan.count_columns))
        return Partials(table, tuple(keys), self.plan)

    def values(self) -> pl.DataFrame:
        """Return a table of final scores, with one row for each group and model.

        The columns are the keys, `MODEL`, the counts such as "n", and one column for each score.
        """
        table = self.regrouped(self.keys).table
        return collect(self.plan.values(table.lazy(), self.keys), table.height)

    def for_values(self) -> Partials:
        """Return the partial results with only "n", "n_missing" and the columns that scores need.

        Cells are merged, which leaves one row for each group and model.
        """
        plan = Plan(self.plan.scores, {"n": self.plan.counts["n"]}, self.plan.weights)
        return self.narrow_to(plan).regrouped(self.keys)

    def narrow_to(self, plan: Plan, **given: pl.Expr) -> Partials:
        """Return the same rows with the columns of another plan, taken from those already computed.

        The scores of `plan` must be among this plan's, though their names may differ. Columns
        that are `given` are computed by those expressions instead.
        """
        faults = {name: self.plan.fault_counts[name] for name in rare_columns(self.table.columns)}
        available = self.plan.reductions | faults
        column_of = {
            available[name]: name for name in reversed(available) if name in self.table.columns
        }
        columns = {
            name: pl.col(column_of[reduction])
            if reduction in column_of
            else self._derive_count(reduction)
            for name, reduction in plan.reductions.items()
            if name not in ("n_missing", *given)
        } | given
        columns["n_missing"] = ROWS - columns["n"]
        if faults:
            columns |= {
                n: pl.col(column_of[r]) for n, r in plan.fault_counts.items() if r in column_of
            }
        table = self.table.select(*self.keys, MODEL, *self.cell_keys, **columns)
        return Partials(table, self.keys, plan)

    def _derive_count(self, count: Reduction) -> pl.Expr:
        """Return an expression that estimates a row count which the table does not hold.

        It counts the rows that have the inputs of several scores: those with an actual, minus those
        that each score lacks. In a cell that is exact. Where cells were merged, it assumes that no
        two scores lack the same row, so it is a lower bound.
        """
        assert count.kind == "count"
        count_columns = {
            _slots_of(other): name
            for name, other in self.plan.reductions.items()
            if other.kind == "count" and not other.population.dropped
        }
        subsets = [slots for slots in count_columns if slots <= _slots_of(count)]
        widest = [
            count_columns[slots] for slots in subsets if not any(slots < other for other in subsets)
        ]
        gaps = pl.sum_horizontal(pl.col(LABELLED) - pl.col(name) for name in widest)
        return (pl.col(LABELLED) - gaps).clip(0)

    def _merge_by(
        self, table: pl.DataFrame, keys: Sequence[str], **others: pl.Expr
    ) -> pl.DataFrame:
        """Return a table of partial results merged to one row for each combination of `keys`."""
        with_nulls = {c.name for c in table if c.has_nulls()} - self.plan.value_columns
        return collect(self.plan.merged(table.lazy(), keys, with_nulls, **others), table.height)

    def with_cell_limit(self, models_per_row: int = 1) -> Partials:
        """Return the partial results with each model's cells merged, in groups that have too many.

        A group has too many if cells times models exceed `MAX_CELLS`, or did so before. Its merged
        rows can no longer be paired. More rows never make fewer cells, so the order of merging
        makes no difference.
        """
        table = self.table
        pairing = pl.col(PAIRING)
        is_cell = pairing.is_not_null()
        was_crowded = is_cell & pl.col(CELL).is_null()
        most_rows = cells.MAX_CELLS // models_per_row
        if table.height <= most_rows and not table.select(was_crowded.any()).item():
            return self
        has_too_many = (is_cell.sum() > most_rows) & (pl.n_unique(CELL) > 1)
        is_group_crowded = per_group(has_too_many | was_crowded.any(), self.keys)
        return self.with_cells_merged(table.select(is_cell & is_group_crowded).to_series())

    def with_cells_merged(self, is_crowded: pl.Series) -> Partials:
        """Return the partial results with these rows merged by group and model, without cells."""
        if not is_crowded.any():
            return self
        table = self.table
        crowded_pairing = pl.col(PAIRING).replace(
            Pairing.BY_CELL.value, Pairing.TOO_MANY_CELLS.value
        )
        crowded = table.filter(is_crowded).with_columns(**without_cell(crowded_pairing))
        merged = self._merge_by(crowded, [*self.keys, MODEL, *CELL_KEYS])
        return self.with_table(pl.concat([table.filter(~is_crowded), merged], how="diagonal"))


def _lacks_a_model(table: pl.DataFrame) -> bool:
    """Test whether a table without keys has fewer rows than its `MODEL` Enum has models."""
    models = table.schema[MODEL]
    return isinstance(models, pl.Enum) and table.height < len(models.categories)


def _slots_of(count: Reduction) -> frozenset[str]:
    return frozenset(column.meta.output_name() for column in count.population.inputs)
