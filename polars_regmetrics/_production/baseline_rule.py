"""The gate's comparison with a baseline.

The whole must be shown to be within the threshold. A segment fails if it is shown to be beyond it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from .._core.definition import Definition
from .._core.warning import counted
from .._engine.confidence import Confidence
from .._engine.layout import MODEL
from .._engine.pairing import BASELINE, LABELLED, VALUE
from .._engine.request import Request
from .._engine.results import collect
from .._engine.units import per_unit, with_row_counts
from .data_rule import is_too_few
from .outcomes import FAIL, PASS, number, of_segment, outcomes, untested

if TYPE_CHECKING:
    from .evidence import Evidence

_ROUNDING = 1e-9  # a share of the baseline's value, by which an equal one may differ


@dataclass(frozen=True)
class BaselineRule:
    paired: Request  # `against_baseline`
    metric: Definition
    margin: float
    max_ratio: float | None
    max_missing: float
    confidence: Confidence

    def outcomes(self) -> Iterator[pl.DataFrame]:
        whole = self.whole()
        yield outcomes(whole, [], "baseline", map(self._of_whole, whole.iter_rows(named=True)))
        if self.paired.keys:
            table = self.segments()
            rows = table[
                VALUE, BASELINE, "threshold", "is_beyond", "is_shown", "is_gross", "reason"
            ]
            verdicts = map(self._of_segment, rows.iter_rows(named=True))
            yield outcomes(table, self.paired.keys, "baseline", verdicts)

    def whole(self) -> pl.DataFrame:
        """With the evidence that each model is within the threshold."""
        from .evidence import all_of, any_of

        evidence, ends = self._evidence([]), self._ends
        if worse := self.metric.direction.worse:
            shown = evidence.within(ends[0], -worse)
        else:  # between the two ends, whichever of them is the higher
            shown = any_of(
                all_of([evidence.within(ends[0], -side), evidence.within(ends[1], side)])
                for side in (1, -1)
            )
        table = self._with_threshold(evidence.table(shown))
        return with_row_counts(table, self.paired, evidence.estimator.request, [])

    def segments(self) -> pl.DataFrame:
        """With the evidence that each segment is beyond the threshold."""
        from .evidence import all_of, any_of

        evidence, direction = self._evidence(self.paired.keys), self.metric.direction
        new, old = (
            direction.badness(pl.col(name) - self.metric.best) for name in (VALUE, BASELINE)
        )
        is_gross = (
            self.max_ratio is not None and evidence.estimator.value(new > self.max_ratio * old) > 0
        )
        shown = any_of(
            all_of(evidence.beyond(end, side, is_gross) for end in self._ends)
            for side in ([direction.worse] if direction.worse else [1, -1])
        )
        return self._with_threshold(evidence.table(shown)).with_columns(is_gross=is_gross)

    def _evidence(self, keys: Sequence[str]) -> Evidence:
        from .._inference.estimator import Estimator
        from .evidence import Evidence

        return Evidence(Estimator(per_unit(self.paired, keys, paired=True), keys, self.confidence))

    def _threshold(self, slack: float = 0.0) -> pl.Expr:
        """The worst acceptable value. For a metric that is best at 0, with the baseline's sign."""
        base = pl.col(BASELINE)
        if worse := self.metric.direction.worse:
            return base + worse * (
                (self.margin + slack) * base.abs() + slack * abs(self.metric.best)
            )
        return (1 + self.margin + slack) * base

    @property
    def _ends(self) -> list[pl.Expr]:
        end = self._threshold(_ROUNDING)
        return [end] if self.metric.direction.worse else [end, -end]

    def _with_threshold(self, table: pl.DataFrame) -> pl.DataFrame:
        badness, threshold = self.metric.direction.badness, self._threshold()
        return table.with_columns(
            threshold=threshold if self.metric.direction.worse else threshold.abs(),
            is_beyond=badness(pl.col(VALUE)).fill_nan(None) > badness(self._ends[0]).fill_nan(None),
        )

    def _opening(self, row: dict[str, Any]) -> str:
        values = f"{number(row[VALUE])} against {number(row[BASELINE])}"
        return f"{self.metric.name} is {values} for {self.paired.baseline!r}"

    def _of_segment(self, row: dict[str, Any]) -> tuple[str, str]:
        threshold = f"the threshold of {number(row['threshold'])}"
        status, reason = of_segment(row, self._opening(row), threshold, f"beyond {threshold}")
        if status == FAIL and row["is_gross"]:
            reason += f", and over the `max_ratio` of {self.max_ratio:g}"
        return status, reason

    def _of_whole(self, row: dict[str, Any]) -> tuple[str, str]:
        from .._inference.estimate import EXTREME, FEW

        opening, threshold = self._opening(row), f"the threshold of {number(row['threshold'])}"
        shared = f"{row['n']:,} of {counted(row[LABELLED], 'row')} with an actual"
        within = f"{opening}, within {threshold}" + (f", on {shared}" * (row["n"] < row[LABELLED]))
        if is_too_few(row["n"], row[LABELLED], self.max_missing):
            return FAIL, f"{opening}, but both predict only {shared}"
        if row["is_beyond"]:
            return FAIL, f"{opening}, beyond {threshold}"
        if row["is_shown"]:
            return PASS, within
        if row["is_beyond"] is not None and math.isfinite(row[VALUE]):
            if row[MODEL] in self._never_worse:
                return PASS, f"{within}, and worse on no row"
            if row["reason"] == EXTREME:
                return PASS, f"{within}, taken as it is because {EXTREME}"
        if not row["reason"]:
            return (
                FAIL,
                f"{opening}, not shown to be within {threshold}: use more data or a wider margin",
            )
        least = math.floor(-math.log2(self.confidence.alpha)) + 1
        advice = f": it takes at least {least}" if row["reason"] == FEW else ""
        return FAIL, f"{opening}, {untested(row['reason'])}{advice}"

    @cached_property
    def _never_worse(self) -> list[str]:
        """Models with no larger loss on any row, or else with the same predictions.

        One that predicts the same must pass, and then so must one that is better.
        """
        new, old = self.paired.scores
        if self.paired.is_summary:  # which shows only whether the two are the same
            pairs = zip(new.stored, old.stored, strict=True)
            gaps = [pl.col(own).ne_missing(pl.col(other)) for own, other in pairs]
        elif new.merges and self.metric.row_loss and (worse := self.metric.direction.worse):
            states = self.paired.plan().states.values()
            a, b = (state.reductions[state.loss].terms[0].cast(pl.Float64) for state in states)
            gaps = [worse * self.metric.row_loss.slope * (a - b) > _ROUNDING * b.abs()]
        else:
            gaps = [pl.col(new.slots[path]) != pl.col(old.slots[path]) for path in new.slots]
        is_worse = (pl.any_horizontal(gaps) & new.population().counted).any().alias(":is worse")
        table = collect(self.paired.aggregate([], [is_worse]))
        return table.filter(~pl.col(":is worse"))[MODEL].to_list()
