"""The columns of a partial result: the counts, and the reductions that the scores share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import polars as pl

from .._core.definition import Definition
from .._core.monotonicity import is_not_negative
from .._core.population import Population
from .._core.reductions import Reduction, Register, State, overall_column
from .._core.rows import Cause
from .faults import BadInput, bad_inputs, formula_causes
from .layout import MODEL
from .score import ACTUAL, EVENTS, Lookup, Score

LABELLED = ":labelled"  # the count of rows with an actual, but for those with a weight of 0
# Counts that are nearly always 0 start with this. A table may leave them out.
RARE = ":rare "


class Detail(IntEnum):
    """How much a plan keeps. Each level adds to the one before."""

    VALUES = 1  # the counts and the reductions of the scores
    TESTS = 2  # the count of `EVENTS`, and the sizes of terms that may cancel
    ACCOUNTS = 3  # for each score its `Account` and its faults
    STORED = 4  # for each score its `Predictions`, since a summary cannot count them later


class Account(NamedTuple):
    """The columns that count the rows which have all of a score's inputs."""

    scored: str
    events: str  # those whose actual is not 0


class Predictions(NamedTuple):
    """The columns that count the rows which have the inputs that a score takes from the model."""

    predicted: str
    labelled_and_predicted: str


class Fault(NamedTuple):
    """A count of the rows that leave a score without a number for one cause."""

    column: str
    cause: BadInput | Cause


@dataclass(frozen=True)
class Plan:
    """What to reduce rows to. Scores that do not merge have counts, but no state."""

    scores: Sequence[Score]
    counts: Mapping[str, Sequence[str]]  # "n" and any others, each with the slots that a row needs
    weights: str | None
    detail: Detail = Detail.VALUES
    has_actual: bool = True  # not so for rows that are themselves scores or shares
    column: Lookup = pl.col

    @cached_property
    def _register(self) -> Register:
        return Register()

    @cached_property
    def _rare_register(self) -> Register:
        return Register(RARE)

    @cached_property
    def states(self) -> dict[str, State]:
        return {s.name: s.state(self._register, self.column) for s in self.scores if s.merges}

    @cached_property
    def counters(self) -> dict[str, Reduction]:
        counters = {name: self._count(slots) for name, slots in self.counts.items()}
        if LABELLED in counters:
            labelled = replace(counters[LABELLED].population, needs_weight=False)
            counters[LABELLED] = Reduction("count", labelled)
        counters["n_missing"] = replace(counters["n"], kind="missing")
        if self.detail >= Detail.TESTS and self.has_actual:
            counters[EVENTS] = self._count_of_events(self.counts["n"])
        return counters

    @cached_property
    def sizes(self) -> dict[str, str]:
        """For each mean that may be near 0 by cancelling, the mean of its term's absolute value."""
        means = {
            name: state.reductions[name]
            for state in self.states.values()
            for name in self._means_in_value(state)
        }
        return {
            name: self._register.column(replace(mean, terms=(mean.terms[0].abs(),)))
            for name, mean in means.items()
            if self.detail >= Detail.TESTS and not is_not_negative(mean.terms[0])
        }

    @cached_property
    def accounts(self) -> dict[str, Account]:
        self.sizes  # noqa: B018 - so that columns are numbered in the same order every time
        column = self._register.column
        return {
            score.name: Account(
                scored=column(self._count(score.inputs)),
                events=column(self._count_of_events(score.inputs)),
            )
            for score in self.scores
            if self.detail >= Detail.ACCOUNTS
        }

    @cached_property
    def predictions(self) -> dict[str, Predictions]:
        self.accounts  # noqa: B018 - as above
        column = self._register.column
        return {
            score.name: Predictions(
                predicted=column(self._count(score.predictions or [ACTUAL])),
                labelled_and_predicted=column(self._count([ACTUAL, *score.predictions])),
            )
            for score in self.scores
            if self.detail >= Detail.STORED
        }

    @cached_property
    def faults(self) -> dict[str, list[Fault]]:
        """By score. Bad inputs count whether or not their row can be scored."""
        return {
            score.name: self._faults_of(score)
            for score in self.scores
            if self.detail >= Detail.ACCOUNTS and score.merges
        }

    @cached_property
    def reductions(self) -> dict[str, Reduction]:
        """Every column but the `RARE` ones."""
        self.predictions  # noqa: B018 - fills the register
        return self.counters | {name: reduction for reduction, name in self._register.items()}

    @cached_property
    def repeats(self) -> dict[str, str]:
        """Maps each column that equals an earlier one to that one, from which it is copied."""
        first_column = {self.reductions[name]: name for name in reversed(self.reductions)}
        return {
            name: first_column[r] for name, r in self.reductions.items() if first_column[r] != name
        }

    @cached_property
    def distinct_reductions(self) -> dict[str, Reduction]:
        """The `reductions` without their `repeats`."""
        return {name: r for name, r in self.reductions.items() if name not in self.repeats}

    @cached_property
    def fault_counts(self) -> dict[str, Reduction]:
        self.faults  # noqa: B018 - fills the register
        return {name: reduction for reduction, name in self._rare_register.items()}

    @property
    def count_columns(self) -> list[str]:
        return [name for name, r in self.reductions.items() if r.kind in ("count", "missing")]

    @property
    def metrics(self) -> dict[str, Definition]:
        return {score.name: score.metric for score in self.scores}

    @property
    def inputs(self) -> list[str]:
        """The slots that it reads, the weights too."""
        slots = chain(*self.counts.values(), *(score.inputs for score in self.scores))
        weights = [self.weights] if self.weights else []
        return sorted({*slots, *weights})

    @cached_property
    def columns(self) -> dict[str, dict[str, str]]:
        """Each score's columns, under names that do not depend on the plan's other scores."""
        return {metric: self._score_columns(metric) for metric in self.states}

    def _score_columns(self, metric: str) -> dict[str, str]:
        state = self.states[metric]
        names = _number_by_kind((r.kind, column) for column, r in state.reductions.items())
        names = {"weight" if name == "weight1" else name: column for name, column in names.items()}
        for name, column in list(names.items()):
            if column in self.sizes and column in self._means_in_value(state):
                names[name.replace("mean", "size")] = self.sizes[column]
        if self.detail < Detail.STORED:
            return names
        faults = (
            (cause.kind.lower() if isinstance(cause, BadInput) else "cause", column)
            for column, cause in self.faults[metric]
        )
        counts = self.accounts[metric]._asdict() | self.predictions[metric]._asdict()
        return names | counts | _number_by_kind(faults)

    def merged(self, partials: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """Merge partial results by these keys, which include any `MODEL`."""
        columns = (r.merged(name).alias(name) for name, r in self.distinct_reductions.items())
        rare_counts = pl.selectors.starts_with(RARE)
        # Found beforehand, since an aggregate inside an aggregate does not stream.
        means = {mean for reduction in self.reductions.values() for mean in reduction.means}
        centres = {
            overall_column(m): self.reductions[m].merged(m).over(keys) for m in sorted(means)
        }
        merged = partials.with_columns(**centres).group_by(keys).agg(*columns, rare_counts.sum())
        return merged.with_columns(**self.repeats).select(*keys, *self.reductions, rare_counts)

    def values(self, partials: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """The counts and scores that each row of partial results stands for."""
        return partials.select(*keys, MODEL, *self.counters, *self.expressions())

    def expressions(self) -> list[pl.Expr]:
        return [state.value.cast(pl.Float64).alias(name) for name, state in self.states.items()]

    def _population(self, slots: Iterable[str]) -> Population:
        weights = None if self.weights is None else self.column(self.weights)
        return Population(tuple(map(self.column, slots)), weights)

    def _count(self, slots: Iterable[str], where: pl.Expr | None = None) -> Reduction:
        population = self._population(slots)
        return Reduction("count", population if where is None else population.without(~where))

    def _count_of_events(self, slots: Iterable[str]) -> Reduction:
        return self._count([ACTUAL, *slots], self.column(ACTUAL) != 0)

    def _faults_of(self, score: Score) -> list[Fault]:
        column = self._rare_register.column
        faults = [
            Fault(column(self._count([bad.slot], bad.condition)), bad)
            for bad in bad_inputs(score, self.column)
        ]
        return faults + [
            Fault(column(self._count(score.inputs, condition)), cause)
            for cause, condition in formula_causes(score, self.column).items()
            if cause.by_row
        ]

    @staticmethod
    def _means_in_value(state: State) -> list[str]:
        """The means that a formula's value mentions. Others only centre a covariance."""
        read = state.value.meta.root_names()
        return [name for name in state.columns("mean") if name in read]


def _number_by_kind(columns: Iterable[tuple[str, str]]) -> dict[str, str]:
    """From (kind, column) pairs, the columns by names such as "mean1", "mean2" and "min1"."""
    seen: Counter[str] = Counter()
    names = {}
    for kind, column in columns:
        seen[kind] += 1
        names[f"{kind}{seen[kind]}"] = column
    return names
