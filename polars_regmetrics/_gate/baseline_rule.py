"""The gate's comparison with a baseline.

The whole must be shown to be within the threshold. A segment fails if it is shown to be beyond it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from .._core.definition import Definition
from .._core.lazy import Array
from .._core.warning import count_noun
from .._engine.confidence import Confidence
from .._engine.pairing import BASELINE, VALUE
from .._engine.plan import LABELLED
from .._engine.sample import Sample
from .._inference.estimate import RESTS_ON_EXTREME, TOO_FEW_UNITS
from .._inference.estimator import Estimator
from .data_rule import has_too_few_scored
from .gross_errors import grossly_worse_than_baseline, needs_gamma_test
from .no_worse import pending_unit_comparison
from .rule_rows import (
    FAIL,
    PASS,
    PendingRuleRows,
    format_value,
    rule_rows,
    segment_verdict,
    untested_clause,
)
from .threshold_tests import ThresholdTests, all_of, any_of

_ROUNDING = 1e-9  # a share of the baseline's value, by which an equal one may differ


@dataclass(frozen=True)
class BaselineRule:
    paired: Sample  # of `VALUE` and `BASELINE`, by segment
    metric: Definition
    baseline: str
    margin: float
    max_ratio: float | None
    max_missing: float
    confidence: Confidence

    def pending_overall_verdicts(self, keys: Sequence[str]) -> PendingRuleRows:
        """Whether each model is shown to be within the threshold. `keys` hold any target."""

        evidence, ends = self._evidence(keys), self._ends
        if worse := self.metric.direction.worse_sign:
            shown = evidence.pending_within_test(ends[0], -worse)
        else:  # between the two ends, whichever of them is the higher
            shown = any_of(
                all_of(
                    [
                        evidence.pending_within_test(ends[0], -side),
                        evidence.pending_within_test(ends[1], side),
                    ]
                )
                for side in (1, -1)
            )
        compared = pending_unit_comparison(evidence.estimator, _ROUNDING)

        def finish() -> pl.DataFrame:
            is_never_worse, units = compared()
            table = self._with_threshold(evidence.table(shown())).with_columns(
                is_never_worse=is_never_worse, too_little=evidence.too_little_data_reason(units)
            )
            table = evidence.estimator.sample.with_row_counts(table)
            return rule_rows(
                table, keys, "baseline", map(self._overall_verdict, table.iter_rows(named=True))
            )

        return finish

    def pending_segment_verdicts(self, keys: Sequence[str]) -> PendingRuleRows:
        tested = self.pending_segment_tests(keys)

        def finish() -> pl.DataFrame:
            table = tested()
            rows = table[
                VALUE, BASELINE, "threshold", "is_beyond", "is_shown", "is_gross", "reason"
            ]
            verdicts = map(self._segment_verdict, rows.iter_rows(named=True))
            return rule_rows(table, keys, "baseline", verdicts)

        return finish

    def pending_segment_tests(self, keys: Sequence[str]) -> Callable[[], pl.DataFrame]:
        """The scores, with the evidence that each segment is beyond the threshold."""

        evidence = self._evidence(keys)
        estimator = evidence.estimator
        direction = self.metric.direction
        is_over_ratio: Array | bool = False
        if (ratio := self.max_ratio) is not None:
            new, old = (direction.badness(pl.col(c) - self.metric.best) for c in (VALUE, BASELINE))
            is_over_ratio = estimator.value(new > ratio * old) > 0
        is_gross = grossly_worse_than_baseline(estimator, estimator, ratio)
        is_gross &= needs_gamma_test(estimator)
        shown = any_of(
            all_of(evidence.pending_beyond_test(end, side, is_over_ratio) for end in self._ends)
            for side in direction.bad_sides
        )

        def finish() -> pl.DataFrame:
            table = self._with_threshold(evidence.table(shown()))
            is_shown_gross = pl.col("is_shown") & pl.lit(is_over_ratio)
            return table.with_columns(is_gross=is_shown_gross | pl.lit(is_gross))

        return finish

    def _evidence(self, keys: Sequence[str]) -> ThresholdTests:

        return ThresholdTests(Estimator(self.paired.regroup_with_per(keys), self.confidence))

    def _threshold(self, slack: float = 0.0) -> pl.Expr:
        """The worst acceptable value. For a metric that is best at 0, with the baseline's sign."""
        base = pl.col(BASELINE)
        if worse := self.metric.direction.worse_sign:
            error = (base - self.metric.best).abs()
            return base + worse * ((self.margin + slack) * error + slack * abs(self.metric.best))
        return (1 + self.margin + slack) * base

    @property
    def _ends(self) -> list[pl.Expr]:
        end = self._threshold(_ROUNDING)
        return [end] if self.metric.direction.worse_sign else [end, -end]

    def _with_threshold(self, table: pl.DataFrame) -> pl.DataFrame:
        badness, threshold = self.metric.direction.badness, self._threshold()
        return table.with_columns(
            threshold=threshold if self.metric.direction.worse_sign else threshold.abs(),
            is_beyond=badness(pl.col(VALUE)).fill_nan(None) > badness(self._ends[0]).fill_nan(None),
        )

    def _opening(self, row: dict[str, Any]) -> str:
        values = f"{format_value(row[VALUE])} against {format_value(row[BASELINE])}"
        return f"{self.metric.name} is {values} for {self.baseline!r}"

    def _segment_verdict(self, row: dict[str, Any]) -> tuple[str, str]:
        threshold = f"the threshold of {format_value(row['threshold'])}"
        return segment_verdict(
            row, self._opening(row), threshold, f"beyond {threshold}", self.max_ratio
        )

    def _overall_verdict(self, row: dict[str, Any]) -> tuple[str, str]:

        opening, threshold = (
            self._opening(row),
            f"the threshold of {format_value(row['threshold'])}",
        )
        shared = f"{row['n']:,} of {count_noun(row[LABELLED], 'row')} with an actual"
        within = f"{opening}, within {threshold}" + (f", on {shared}" * (row["n"] < row[LABELLED]))
        if has_too_few_scored(row["n"], row[LABELLED], self.max_missing):
            return FAIL, f"{opening}, but both predict only {shared}"
        if row["is_beyond"]:
            return FAIL, f"{opening}, beyond {threshold}"
        if row["is_shown"]:
            return PASS, within
        reason = row["reason"]
        if row["is_beyond"] is not None and math.isfinite(row[VALUE]):
            is_taken_as_it_is = reason == RESTS_ON_EXTREME
            if (is_taken_as_it_is or row["is_never_worse"]) and row["too_little"]:
                reason = row["too_little"]
            elif is_taken_as_it_is:
                return PASS, f"{within}, taken as it is because {RESTS_ON_EXTREME}"
            elif row["is_never_worse"]:
                return PASS, f"{within}, and worse in no unit"
        if not reason:
            return (
                FAIL,
                f"{opening}, not shown to be within {threshold}: use more data or a wider margin",
            )
        least = math.floor(-math.log2(self.confidence.alpha)) + 1
        advice = f": it takes at least {least}" if reason == TOO_FEW_UNITS else ""
        return FAIL, f"{opening}, {untested_clause(reason)}{advice}"
