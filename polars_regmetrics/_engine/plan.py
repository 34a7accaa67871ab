"""The columns of a partial result: the counts, and the reductions that the scores share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import polars as pl

from .._core.definition import Definition
from .._core.monotony import is_not_negative
from .._core.population import Population
from .._core.reductions import Reduction, Register, State, overall
from .layout import MODEL
from .score import MISSING, Lookup, Score


@dataclass(frozen=True)
class Plan:
    """The columns of a partial result: the counts, and each reduction of the scores, once."""

    scores: Sequence[Score]
    counts: Mapping[str, Sequence[str]]  # "n" and any others, each with the slots that a row needs
    weights: str | None
    sized: bool = False  # also take the mean size of each term, which slopes need
    column: Lookup = pl.col

    @cached_property
    def _register(self) -> Register:
        return Register()

    @cached_property
    def states(self) -> dict[str, State]:
        return {score.name: score.state(self._register, self.column) for score in self.scores}

    @cached_property
    def counters(self) -> dict[str, Reduction]:
        weights = None if self.weights is None else self.column(self.weights)
        counters = {
            name: Reduction("count", Population(tuple(map(self.column, slots)), weights))
            for name, slots in self.counts.items()
        }
        return counters | {"n_missing": replace(counters["n"], kind="missing")}

    @cached_property
    def sizes(self) -> dict[str, str]:
        """For each mean that may be near 0 by cancelling, the mean of its term's absolute value."""
        read = {
            name: state.reductions[name]
            for state in self.states.values()
            for name in state.value.meta.root_names()
        }
        return {
            name: self._register.column(replace(mean, terms=(mean.terms[0].abs(),)))
            for name, mean in read.items()
            if self.sized and mean.kind == "mean" and not is_not_negative(mean.terms[0])
        }

    @cached_property
    def reductions(self) -> dict[str, Reduction]:
        self.sizes  # noqa: B018 - fills the register
        return self.counters | {name: reduction for reduction, name in self._register.items()}

    @property
    def metrics(self) -> dict[str, Definition]:
        return {score.name: score.metric for score in self.scores}

    @property
    def inputs(self) -> set[str]:
        return {*chain(*self.counts.values(), *(score.inputs for score in self.scores))}

    def of_summary(self) -> dict[str, pl.Expr]:
        """The reductions, from rows that are partial results. Their inputs hold counts of rows."""
        found = {"n_missing": pl.col(MISSING)}
        for name in self.counts:
            rows = self.counters[name].population
            found[name] = pl.when(rows.counted).then(rows.inputs[-1]).otherwise(0)
        for score in self.scores:
            for name, slot in zip(self.states[score.name].reductions, score.stored, strict=True):
                found[name] = pl.when(score.population().counted).then(slot)
        return {size: found[mean].abs() for mean, size in self.sizes.items()} | found

    def merged(self, partials: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """Merge partial results by these keys, which include any `MODEL`."""
        columns = (
            reduction.merged(name).alias(name) for name, reduction in self.reductions.items()
        )
        # Found beforehand, since an aggregate inside an aggregate does not stream.
        means = {mean for reduction in self.reductions.values() for mean in reduction.means}
        centres = {overall(m): self.reductions[m].merged(m).over(keys) for m in sorted(means)}
        return partials.with_columns(**centres).group_by(keys).agg(columns)

    def values(self, partials: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """The counts and scores that each row of partial results stands for."""
        return partials.select(*keys, MODEL, *self.counters, *self.expressions())

    def expressions(self) -> list[pl.Expr]:
        return [state.value.cast(pl.Float64).alias(name) for name, state in self.states.items()]
