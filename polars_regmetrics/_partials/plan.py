"""Plans the columns of a partial result: the row counts, and the reductions that the scores share.

A fault is a bad value that makes a score null or not finite.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import polars as pl

from .._core.definition import Definition
from .._core.faults import BadInput, bad_inputs, formula_causes
from .._core.monotonicity import is_not_negative
from .._core.population import Population
from .._core.reductions import Reduction, Register, State, overall_column
from .._core.rows import Cause
from .._core.score import Lookup, Score
from .._results.layout import MODEL
from .score import ACTUAL, AWAITS_ACTUAL, EVENTS, PREDICTED

LABELLED = ":labelled"  # the count of rows that have an actual and whose weight is not 0
ACTUAL_MEAN = ":actual mean"  # unweighted, over those rows
# The names of counts that are nearly always 0 start with this. A table may leave them out.
RARE = ":rare "


class Detail(IntEnum):
    """How much a plan keeps. Each level adds to the one before."""

    VALUES = 1  # the counts and the reductions of the scores
    TESTS = 2  # the count of `EVENTS`, the sizes of terms that may cancel, and squared weights
    ROW_COUNTS = 3  # for each score its `RowCounts` and its faults
    STORED = 4  # the count of `LABELLED`, the inputs' moments, and each score's `Predictions`


class WeightSums(NamedTuple):
    """The names of the two columns that sum the weights of a score's rows, and their squares."""

    weight: str
    squared_weight: str


class RowCounts(NamedTuple):
    """The names of the two columns that count the rows which have all of a score's inputs."""

    scored: str
    events: str  # those whose actual is not 0


class Predictions(NamedTuple):
    """The names of the two columns that count the rows in which a model gives a score's inputs."""

    predicted: str
    labelled_and_predicted: str  # those that also have an actual and any weight


class Fault(NamedTuple):
    """One cause of a null or non-finite score, with the name of the column that counts its rows."""

    column: str
    cause: BadInput | Cause


class Plan:
    """The counts and reductions that a scan must compute for some scores, each under a column name.

    A score that cannot be merged, such as a median, has counts but no reductions.

    `counts` has "n" and any others, each with the slots that a row needs. `has_actual` is false for
    rows that are themselves scores or shares. `column` gives the expression that reads a slot.
    """

    def __init__(
        self,
        scores: Sequence[Score],
        counts: Mapping[str, Sequence[str]],
        weights: str | None,
        detail: Detail = Detail.VALUES,
        has_actual: bool = True,
        column: Lookup = pl.col,
    ) -> None:
        self.scores = scores
        self.counts = {**counts, LABELLED: (ACTUAL,)} if detail >= Detail.STORED else counts
        self.weights = weights
        self.detail = detail
        self.has_actual = has_actual
        self.column = column

        # A register numbers each new reduction as it comes, so the order below names the columns.
        register = Register()
        self.counters = self._counters()
        self.states = {s.name: s.state(register, column) for s in scores if s.merges}
        self.sizes: dict[str, str] = {}
        self.weight_sums: dict[str, WeightSums] = {}
        self.row_counts: dict[str, RowCounts] = {}
        self.predictions: dict[str, Predictions] = {}
        self.prediction_moments: dict[str, str] = {}
        actual_mean = {}
        if detail >= Detail.TESTS:
            self.sizes = self._sizes(register)
        if detail >= Detail.TESTS and weights is not None:
            self.weight_sums = {s.name: self._weight_sums(s, register) for s in scores}
        if detail >= Detail.ROW_COUNTS:
            self.row_counts = {s.name: self._row_counts(s, register) for s in scores}
        if detail >= Detail.STORED:
            self.predictions = {s.name: self._predictions(s, register) for s in scores}
            self.prediction_moments = self._prediction_moments(register)
            actual_mean[ACTUAL_MEAN] = self._plain_mean(ACTUAL, count=LABELLED)
        self.reductions = self.counters | {name: r for r, name in register.items()} | actual_mean

    @property
    def faults(self) -> dict[str, list[Fault]]:
        """Each score's possible faults, by its name."""
        return self._faults_and_counts[0]

    @property
    def fault_counts(self) -> dict[str, Reduction]:
        """The reduction of each `RARE` column, which counts the rows that have a fault."""
        return self._faults_and_counts[1]

    @cached_property
    def _faults_and_counts(self) -> tuple[dict[str, list[Fault]], dict[str, Reduction]]:
        # Only on demand, since clean rows need none.
        register = Register(RARE)
        scores = self.scores if self.detail >= Detail.ROW_COUNTS else ()
        faults = {score.name: self._faults(score, register) for score in scores}
        return faults, {name: r for r, name in register.items()}

    @cached_property
    def repeats(self) -> dict[str, str]:
        """A map from each column that duplicates an earlier one to that one, which is copied."""
        first_column = {r: name for name, r in reversed(self.reductions.items())}
        return {
            name: first_column[r] for name, r in self.reductions.items() if first_column[r] != name
        }

    @cached_property
    def distinct_reductions(self) -> dict[str, Reduction]:
        """The reductions by column name, without the `repeats`."""
        return {name: r for name, r in self.reductions.items() if name not in self.repeats}

    @cached_property
    def value_columns(self) -> set[str]:
        """The columns that the scores read. Any other is null where a summary did not record it."""
        return {*chain(*(state.reductions for state in self.states.values()), self.sizes.values())}

    def reading(self, column: Lookup) -> Plan:
        """Return a plan with the same columns, which reads each slot through `column`."""
        return Plan(self.scores, self.counts, self.weights, self.detail, self.has_actual, column)

    @property
    def count_columns(self) -> list[str]:
        """The names of all the columns that count rows, scored or missing, except fault counts."""
        return [name for name, r in self.reductions.items() if r.kind in ("count", "missing")]

    @property
    def metrics(self) -> dict[str, Definition]:
        """The metric definition of each score, by score name."""
        return {score.name: score.metric for score in self.scores}

    @property
    def inputs(self) -> list[str]:
        """The sorted names of the slots that the plan reads, weights included."""
        slots = chain(*self.counts.values(), *(score.inputs for score in self.scores))
        weights = [self.weights] if self.weights else []
        return sorted({*slots, *weights})

    @cached_property
    def columns(self) -> dict[str, dict[str, str]]:
        """A map for each mergeable score, by name, from stable names to the plan's column names.

        A stable name, such as "weight" or "mean1", does not depend on the plan's other scores.
        """
        return {metric: self._score_columns(metric) for metric in self.states}

    def _score_columns(self, metric: str) -> dict[str, str]:
        """Return a map from stable names, such as "weight" or "mean1", to one score's columns.

        At `Detail.STORED` it also has the score's counts of rows and of faults.
        """
        state = self.states[metric]
        names = _number_by_kind((r.kind, column) for column, r in state.reductions.items())
        names = {"weight" if name == "weight1" else name: column for name, column in names.items()}
        for name, column in list(names.items()):
            if column in self.sizes and column in self._means_in_value(state):
                names[name.replace("mean", "size")] = self.sizes[column]
        if metric in self.weight_sums:
            names |= self.weight_sums[metric]._asdict()
        if self.detail < Detail.STORED:
            return names
        faults = (
            (cause.kind.lower() if isinstance(cause, BadInput) else "cause", column)
            for column, cause in self.faults[metric]
        )
        counts = self.row_counts[metric]._asdict() | self.predictions[metric]._asdict()
        return names | counts | _number_by_kind(faults)

    def merged(
        self,
        partials: pl.LazyFrame,
        keys: Sequence[str],
        with_nulls: Collection[str] = (),
        **others: pl.Expr,
    ) -> pl.LazyFrame:
        """Return partial results merged to one row for each combination of `keys`.

        The columns are the keys, the plan's reductions and any `RARE` counts. To keep models apart,
        `keys` must include `MODEL`. In the columns `with_nulls`, a result that is unknown in any
        part is null. `others` are further aggregates.
        """
        faults = {name: self.fault_counts[name] for name in rare_columns(partials.collect_schema())}
        columns = {
            name: r.merged_if_known(name) if name in with_nulls else r.merged(name)
            for name, r in (self.distinct_reductions | faults).items()
        }
        # The overall means are found first, since an aggregate inside an aggregate does not stream.
        means = {mean for reduction in self.reductions.values() for mean in reduction.means}
        centres = {
            overall_column(m): self.reductions[m].merged(m).over(keys) for m in sorted(means)
        }
        merged = partials.with_columns(**centres).group_by(keys).agg(**columns, **others)
        return merged.with_columns(**self.repeats).select(*keys, *self.reductions, *faults, *others)

    def values(self, partials: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """Return the keys, `MODEL`, the counts and the scores for each row of partial results."""
        return partials.select(*keys, MODEL, *self.counters, *self.expressions())

    def expressions(self) -> list[pl.Expr]:
        """Return a Float64 expression for each mergeable score, named after the score.

        Each is evaluated row by row on a table of partial results.
        """
        return [state.value.cast(pl.Float64).alias(name) for name, state in self.states.items()]

    def _population(self, slots: Iterable[str]) -> Population:
        """Return the `Population` of rows that have all these inputs and a weight other than 0."""
        weights = None if self.weights is None else self.column(self.weights)
        return Population(tuple(map(self.column, slots)), weights)

    def _count(
        self, slots: Iterable[str], where: pl.Expr | None = None, *, needs_weight: bool = True
    ) -> Reduction:
        """Return a reduction that counts the rows which have these inputs and meet any `where`."""
        population = self._population(slots)
        population = population if needs_weight else population.unweighted()
        return Reduction("count", population if where is None else population.without(~where))

    def _count_of_events(self, slots: Iterable[str]) -> Reduction:
        return self._count([ACTUAL, *slots], self.column(ACTUAL) != 0)

    def _counters(self) -> dict[str, Reduction]:
        """Return the reductions that count rows, by column name.

        They are "n", the other `counts` and "n_missing". From `Detail.TESTS` up, a plan that reads
        an actual also has `EVENTS`, the count of non-zero actuals.
        """
        # A weight may be lost by itself, or arrive only with the label.
        counters = {
            name: self._count(slots, needs_weight=name != LABELLED and AWAITS_ACTUAL not in slots)
            for name, slots in self.counts.items()
        }
        counters["n_missing"] = replace(counters["n"], kind="missing")
        if self.detail >= Detail.TESTS and self.has_actual:
            counters[EVENTS] = self._count_of_events(self.counts["n"])
        return counters

    def _sizes(self, register: Register) -> dict[str, str]:
        """Map the column of each mean of a signed term to that of its mean absolute value.

        The latter shows whether a mean is near 0 only because its terms cancel.
        """
        means = {
            name: state.reductions[name]
            for state in self.states.values()
            for name in self._means_in_value(state)
        }
        return {
            name: register.column(replace(mean, terms=(mean.terms[0].abs(),)))
            for name, mean in means.items()
            if not is_not_negative(mean.terms[0])
        }

    def _weight_sums(self, score: Score, register: Register) -> WeightSums:
        total = Reduction("weight", self._population(score.inputs))
        if state := self.states.get(score.name):  # whose formula may drop some rows
            total = state.reductions[state.weight]
        weights = self.column(str(self.weights))
        squares = Reduction("weight", replace(total.population, weights=weights * weights))
        return WeightSums(register.column(total), register.column(squares))

    def _plain_mean(self, slot: str, count: str) -> Reduction:
        rows = self._population([slot]).unweighted()
        return Reduction("mean", rows, (self.column(slot),), weight=count)

    def _prediction_moments(self, register: Register) -> dict[str, str]:
        """Return the columns of a point prediction's count, mean and variance, labelled or not."""
        if not any(score.metric.predicts_a_number for score in self.scores):
            return {}
        count = register.column(self._count([PREDICTED], needs_weight=False))
        mean = self._plain_mean(PREDICTED, count)
        centre = register.column(mean)
        variance = replace(mean, kind="covariance", terms=mean.terms * 2, means=(centre, centre))
        return {
            "n_predicted": count,
            "predicted_mean": centre,
            "predicted_variance": register.column(variance),
        }

    def _row_counts(self, score: Score, register: Register) -> RowCounts:
        return RowCounts(
            scored=register.column(self._count(score.inputs)),
            events=register.column(self._count_of_events(score.inputs)),
        )

    def _predictions(self, score: Score, register: Register) -> Predictions:
        return Predictions(
            predicted=register.column(
                self._count(score.predictions or [ACTUAL], needs_weight=False)
            ),
            labelled_and_predicted=register.column(self._count([ACTUAL, *score.predictions])),
        )

    def _faults(self, score: Score, register: Register) -> list[Fault]:
        """Return a score's possible faults, each with the column that counts its rows.

        Bad inputs, such as NaN, come first, and count whether or not their row can be scored. The
        per-row causes that the formula declares follow, if it merges.
        """
        bad_values = chain(bad_inputs(score, self.column), self._bad_unlabelled_samples(score))
        faults = [
            Fault(register.column(self._count([bad.slot], bad.condition, needs_weight=False)), bad)
            for bad in bad_values
        ]
        causes = formula_causes(score, self.column) if score.merges else {}
        return faults + [
            Fault(register.column(self._count(score.inputs, condition)), cause)
            for cause, condition in causes.items()
            if cause.by_row
        ]

    def _bad_unlabelled_samples(self, score: Score) -> Iterator[BadInput]:
        """Yield the bad values of lists of samples, which a formula checks only in scored rows."""
        for path, slot in score.slots.items():
            if score.metric.bindings[path].declared.shape == "samples":
                total = pl.when(self.column(ACTUAL).is_null()).then(self.column(slot).list.sum())
                yield BadInput(slot, "NaN", total.is_nan())
                yield BadInput(slot, "infinite", total.is_infinite())

    @staticmethod
    def _means_in_value(state: State) -> list[str]:
        """Return the column names of the means that the score's final formula reads.

        The state's other means serve only to centre a covariance.
        """
        read = state.value.meta.root_names()
        return [name for name in state.columns("mean") if name in read]


def rare_columns(columns: Iterable[str]) -> list[str]:
    """Return those of a table's columns that count faults."""
    return [name for name in columns if name.startswith(RARE)]


def _number_by_kind(columns: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return a dict of the columns, keyed by kind and a running number: "mean1", "mean2", "min1".

    `columns` holds (kind, column name) pairs.
    """
    seen: Counter[str] = Counter()
    names = {}
    for kind, column in columns:
        seen[kind] += 1
        names[f"{kind}{seen[kind]}"] = column
    return names
