"""The gate's rule on unpaired rows: those that the model predicts and the baseline does not.

They have no comparison, and must not pass unseen. So they are judged together: by a limit on the
metric if there is one, and else against the baseline's score on the other rows. Without a limit,
a segment that has no baseline at all is also judged alone, so that healthy ones cannot hide it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from .._core.warning import count_noun
from .._engine.layout import MODEL
from .._engine.pairing import BASELINE, VALUE
from .._engine.plan import LABELLED
from .._engine.sample import Sample
from .._inference.estimator import Estimator
from .baseline_rule import BaselineRule
from .gross_errors import grossly_worse_than_baseline
from .limit_rule import Limit, LimitRule
from .rule_rows import (
    FAIL,
    NOT_TESTED,
    PASS,
    PendingRuleRows,
    format_share,
    format_value,
    rule_rows,
)

UNPAIRED_RULE = "rows without a baseline"
_ROWS = ":unpaired rows"
_MIN_SEGMENT_ROWS = 50  # of a segment that is judged alone


@dataclass(frozen=True)
class UnpairedRule:
    unpaired: Sample  # of `VALUE`, by segment
    keys: Sequence[str]  # any target
    comparison: BaselineRule
    limit: Limit | None

    @property
    def note(self) -> str:
        most = self._counts(self.keys).select((pl.col(_ROWS) / pl.col(LABELLED)).max()).item()
        return f"{format_share(most)} of the rows with an actual have no baseline to compare with."

    def pending_overall_verdicts(self) -> PendingRuleRows:
        sample = self.unpaired.regroup_with_per(self.keys)
        ratio = self.comparison.max_ratio
        if self.limit:
            tested = self._by_limit(sample, self.limit)
        else:
            tested = self._by_baseline(sample, ratio)
        return lambda: self._outcomes(tested(), self.keys, self._counts(self.keys))

    def pending_segment_verdicts(self, keys: Sequence[str]) -> PendingRuleRows:
        """Judge the segments that have no baseline at all, by the square of `max_ratio`.

        No pairing cancels a segment's hard rows, so one of many often has twice the usual error.
        """
        ratio = self.comparison.max_ratio
        tested = self._by_baseline(self.unpaired.regroup_with_per(keys), ratio and ratio**2)
        counts = self._counts(keys).filter(pl.col(_ROWS) >= _MIN_SEGMENT_ROWS, paired=0)
        return lambda: self._outcomes(tested(), keys, counts)

    def _outcomes(
        self, tested: pl.DataFrame, keys: Sequence[str], counts: pl.DataFrame
    ) -> pl.DataFrame:
        table = tested.join(counts, [*keys, MODEL], nulls_equal=True, maintain_order="left")
        verdicts = map(self._verdict, table.iter_rows(named=True))
        return rule_rows(table, keys, UNPAIRED_RULE, verdicts)

    def _counts(self, keys: Sequence[str]) -> pl.DataFrame:
        """Where a model has unpaired rows: how many, and how many are `paired` and `LABELLED`."""
        labels = [*keys, MODEL]
        unpaired = self.unpaired.regroup(keys).segments.table.select(*labels, **{_ROWS: "n"})
        paired = self.comparison.paired.regroup(keys).segments.table
        paired = paired.select(*labels, LABELLED, paired="n")
        return unpaired.filter(pl.col(_ROWS) > 0).join(paired, labels, nulls_equal=True)

    def _by_limit(self, sample: Sample, limit: Limit) -> Callable[[], pl.DataFrame]:
        # With a ratio of 1, rows in few clusters fail for any excess that chance cannot explain.
        rule = LimitRule(self.comparison.metric.name, limit, 1.0, self.comparison.confidence)
        tested = rule.pending_segment_tests(sample)
        return lambda: tested().with_columns(is_shown=pl.col("is_shown") | pl.col("is_gross"))

    def _by_baseline(self, sample: Sample, ratio: float | None) -> Callable[[], pl.DataFrame]:
        """Hold the sample's scores to `ratio` times the baseline's error on all its own rows."""

        comparison = self.comparison
        metric = comparison.metric
        own = Estimator(sample, comparison.confidence)
        paired = Estimator(comparison.paired.regroup_with_per(self.keys), comparison.confidence)
        error = (pl.col(BASELINE) - metric.best).abs()
        if worse := metric.direction.worse_sign:
            threshold = pl.col(BASELINE) + worse * error * (pl.lit(ratio, pl.Float64) - 1)
        else:
            threshold = error * pl.lit(ratio, pl.Float64)
        badness = metric.direction.badness
        labels = [*self.keys, MODEL]
        yardsticks = paired.table.select(*labels, BASELINE).with_row_index("position")
        table = own.table.join(yardsticks, labels, nulls_equal=True, maintain_order="left")
        table = table.with_columns(
            threshold=threshold,
            is_beyond=badness(pl.col(VALUE)) > badness(threshold).fill_nan(None),
            is_shown=grossly_worse_than_baseline(own, paired, ratio, table["position"].to_numpy()),
        )
        return lambda: table

    def _verdict(self, row: dict[str, Any]) -> tuple[str, str]:
        share = f"{count_noun(row[_ROWS], 'row')} ({format_share(row[_ROWS] / row[LABELLED])})"
        opening = f"{self.comparison.metric.name} is {format_value(row[VALUE])} on {share}"
        if self.limit:
            threshold = self.limit.description
        else:
            opening += (
                f", against {format_value(row[BASELINE])} for {self.comparison.baseline!r} "
                "elsewhere"
            )
            threshold = "what `max_ratio` allows"
        if row[VALUE] is not None and math.isnan(row[VALUE]):
            return FAIL, opening
        if row["is_shown"] and row["is_beyond"] is not False:
            advice = "" if self.limit else ": if those rows are simply harder, give a limit"
            return FAIL, f"{opening}, shown to be beyond {threshold}{advice}"
        if row["is_beyond"] is None:
            return NOT_TESTED, f"{opening}, which could not be held to {threshold}"
        if row["is_beyond"]:
            return NOT_TESTED, f"{opening}, beyond {threshold}, which chance could explain"
        return PASS, f"{opening}, within {threshold}"
