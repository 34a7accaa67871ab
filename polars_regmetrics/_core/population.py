"""The rules on nulls and weights, which decide which rows count and how much."""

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
    """The rows that count for a metric: those with all the `inputs` and a weight other than 0.

    The actual is the first input. It holds no data, but builds expressions that mask and count
    rows.
    """

    inputs: tuple[pl.Expr, ...]
    weights: pl.Expr | None = None
    trusted: bool = True  # whether terms are surely Float64, and null only where an input is
    dropped: tuple[pl.Expr, ...] = ()  # conditions that leave further rows out
    domain: tuple[pl.Expr, ...] = ()  # conditions without which a row is bad data
    size: pl.Expr | None = None  # an aggregate that counts the rows, if they are `complete`
    # Weights that do not weigh, as in a count of labels: a 0 leaves a row out, but a null does not.
    unused_weights: pl.Expr | None = None

    @property
    def complete(self) -> bool:
        """Whether it is known that no row has a null or a weight of 0."""
        return self.size is not None

    @cached_property
    def key(self) -> Hashable:
        """A hashable value that is equal for two populations if they give the same reductions."""
        groups = (
            self.inputs,
            self.dropped,
            self.domain,
            *(() if w is None else [w] for w in (self.weights, self.unused_weights)),
        )
        return self.trusted, self.complete, *(frozenset(e.meta for e in group) for group in groups)

    @property
    def required(self) -> list[pl.Expr]:
        """The columns in which a null leaves a row out: the inputs, and any weights."""
        return list(self.inputs) if self.weights is None else [*self.inputs, self.weights]

    def for_complete_rows(self, size: pl.Expr) -> Population:
        """Return a copy for rows known to have no nulls, which the aggregate `size` counts.

        It keeps only the actual as an input, so that all models share their reductions.
        """
        return replace(self, inputs=self.inputs[:1], size=size, unused_weights=None)

    def unweighted(self) -> Population:
        """Return a copy in which all rows weigh the same, and may lack a weight."""
        return replace(self, weights=None, unused_weights=self.weights)

    def without(self, condition: pl.Expr) -> Population:
        """Return a copy that also leaves out the rows that meet `condition`."""
        return replace(self, dropped=(*self.dropped, condition))

    def within(self, condition: pl.Expr) -> Population:
        """Return a copy in which a row that fails `condition` is bad data, whose terms are NaN."""
        return replace(self, domain=(*self.domain, condition))

    @cached_property
    def is_counted(self) -> pl.Expr:
        """A per-row flag: the row has all inputs and a weight other than 0, and is not dropped.

        It may be null, and not false, for a row that is left out.
        """
        conditions = [column.is_not_null() for column in self.inputs]
        if self.weights is not None and not self.complete:
            conditions.append(self.weights != 0)
        if self.unused_weights is not None:
            conditions.append(self.unused_weights.ne_missing(0))
        return reduce(operator.and_, [*conditions, *(~condition for condition in self.dropped)])

    def term(self, term: pl.Expr) -> pl.Expr:
        """Return the per-row `term`: null in rows left out, and NaN in rows outside the domain."""
        if not self.trusted:
            term = term.cast(pl.Float64).fill_null(NAN)
        if self.domain:
            term = pl.when(reduce(operator.and_, self.domain)).then(term).otherwise(NAN)
        elif (
            self.trusted
            and self.weights is None
            and self.unused_weights is None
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
        """Return each row's weight, or 1 if there are none: null if left out, NaN if negative."""
        if self.weights is None:
            return self._mask_uncounted(pl.lit(1.0))
        return self._mask_uncounted(pl.when(self.weights < 0).then(NAN).otherwise(self.weights))

    def is_bad(self, faults: Sequence[pl.Expr]) -> pl.Expr:
        """Return a per-row flag: any of `faults` holds, or the weight is negative or not finite."""
        if self.weights is not None:
            faults = [*faults, ~self.weights.is_finite(), self.weights < 0]
        return reduce(operator.or_, faults)

    def count(self) -> pl.Expr:
        """Return an aggregate that gives the number of rows that count, unweighted."""
        if self.size is not None and not self.dropped:
            return self.size
        return count_of(self.is_counted)

    def missing(self) -> pl.Expr:
        """Return an aggregate that counts the rows left out for a null or a `dropped` condition.

        A row with a weight of 0 is not wanted, so it is not missing.
        """
        left_out = ~self.is_counted.fill_null(False)
        return count_of(left_out if self.weights is None else left_out & self.weights.ne_missing(0))

    def total_weight(self) -> pl.Expr:
        """Return an aggregate: the total weight of the counted rows, or unweighted their number."""
        return self.count().cast(pl.Float64) if self.weights is None else self.weight().sum()

    def _mask_uncounted(self, term: pl.Expr) -> pl.Expr:
        """Return the per-row `term`, with null in each row that does not count."""
        # A constant needs the mask to make it as long as the rows.
        if self.complete and not self.dropped and term.meta.root_names():
            return term
        return pl.when(self.is_counted).then(term)


def count_of(condition: pl.Expr) -> pl.Expr:
    """Return an aggregate that counts the rows in which `condition` is true, as an Int64.

    It sums bytes, since Polars' own counts have 32 bits and wrap around.
    """
    return condition.cast(pl.UInt8).sum()
