"""Which rows count, and how much. The rules on nulls and weights live here."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import polars as pl

from .compat import is_surely_row_level
from .rows import NAN


@dataclass(frozen=True, eq=False)
class Population:
    """The rows that have all the `inputs`, the actual first, and a weight other than 0."""

    inputs: tuple[pl.Expr, ...]
    weights: pl.Expr | None = None
    trusted: bool = True  # to write terms that are Float64, and null only where an input is
    dropped: tuple[pl.Expr, ...] = ()  # conditions that leave further rows out
    domain: tuple[pl.Expr, ...] = ()  # conditions without which a row is bad data
    size: pl.Expr | None = None  # an aggregate that counts the rows, if they are `complete`
    needs_weight: bool = True  # if not, as for a count of labels, a null weight leaves a row in

    @property
    def complete(self) -> bool:
        """Whether it is known that no row has a null or a weight of 0."""
        return self.size is not None

    @cached_property
    def key(self) -> Hashable:
        """Equal for populations that give the same reductions."""
        groups = (
            self.inputs,
            self.dropped,
            self.domain,
            () if self.weights is None else [self.weights],
        )
        flags = self.trusted, self.complete, self.needs_weight or self.weights is None
        return *flags, *(frozenset(e.meta for e in group) for group in groups)

    @property
    def required(self) -> list[pl.Expr]:
        """The columns in which a null leaves a row out."""
        if self.weights is None or not self.needs_weight:
            return list(self.inputs)
        return [*self.inputs, self.weights]

    def for_complete_rows(self, size: pl.Expr) -> Population:
        """Where nothing is missing, models have the same rows, and so share reductions."""
        return replace(self, inputs=self.inputs[:1], size=size)

    def without(self, condition: pl.Expr) -> Population:
        return replace(self, dropped=(*self.dropped, condition))

    def within(self, condition: pl.Expr) -> Population:
        return replace(self, domain=(*self.domain, condition))

    @cached_property
    def is_counted(self) -> pl.Expr:
        conditions = [column.is_not_null() for column in self.inputs]
        if self.weights is not None and not self.complete:
            conditions.append(
                self.weights != 0 if self.needs_weight else self.weights.ne_missing(0)
            )
        return reduce(operator.and_, [*conditions, *(~condition for condition in self.dropped)])

    def term(self, term: pl.Expr) -> pl.Expr:
        """The term as it is reduced: null in a row left out, NaN in one outside the domain."""
        if not self.trusted:
            term = term.cast(pl.Float64).fill_null(NAN)
        if self.domain:
            term = pl.when(reduce(operator.and_, self.domain)).then(term).otherwise(NAN)
        elif (
            self.trusted
            and self.weights is None
            and not (self.dropped or self.complete)
            and is_surely_row_level(term)
        ):
            # Our own terms are null where a column that they read is, so those need no mask.
            columns_read = term.meta.root_names()
            unread_inputs = [
                c
                for c in self.inputs
                if not (c.meta.is_column() and c.meta.output_name() in columns_read)
            ]
            return Population(tuple(unread_inputs))._mask_uncounted(term) if unread_inputs else term
        return self._mask_uncounted(term)

    def weight(self) -> pl.Expr:
        """Each row's weight: null in a row left out, NaN where it is negative."""
        if self.weights is None:
            return self._mask_uncounted(pl.lit(1.0))
        return self._mask_uncounted(pl.when(self.weights < 0).then(NAN).otherwise(self.weights))

    def is_bad(self, faults: Sequence[pl.Expr]) -> pl.Expr:
        if self.weights is not None:
            faults = [*faults, ~self.weights.is_finite(), self.weights < 0]
        return reduce(operator.or_, faults)

    def count(self) -> pl.Expr:
        if self.size is not None and not self.dropped:
            return self.size
        return count_of(self.is_counted)

    def missing(self) -> pl.Expr:
        """How many rows have a null. One with a weight of 0 is not wanted, so not missing."""
        left_out = ~self.is_counted.fill_null(False)
        return count_of(left_out if self.weights is None else left_out & self.weights.ne_missing(0))

    def total_weight(self) -> pl.Expr:
        return self.count().cast(pl.Float64) if self.weights is None else self.weight().sum()

    def _mask_uncounted(self, term: pl.Expr) -> pl.Expr:
        # A constant needs the mask to make it as long as the rows.
        if self.complete and not self.dropped and term.meta.root_names():
            return term
        return pl.when(self.is_counted).then(term)


def count_of(condition: pl.Expr) -> pl.Expr:
    """Count as Int64, the type of a sum of bytes. Polars' own counts have 32 bits, and wrap."""
    return condition.cast(pl.UInt8).sum()
