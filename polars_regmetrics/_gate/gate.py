"""The gate's settings, and the order in which it applies its rules."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .._core.metric import Metric, resolve
from .._core.options import FRACTION, number_rule
from .._engine.confidence import Confidence
from .._engine.layout import MODEL, Layout
from .._engine.pairing import VALUE
from .._engine.plan import Detail
from .baseline_rule import BaselineRule
from .data_rule import DataRule
from .gate_input import GateInput
from .leaks import leak_notes
from .limit_rule import Limit, LimitRule, parse_limit
from .rule_rows import COLUMNS, EXCESS, FAIL, GROUPING, PendingRuleRows, Verdict, rule_rows
from .unpaired_rule import UnpairedRule
from .verdict import Check

Limits: TypeAlias = Mapping[Any, float | tuple[float, float]]

_MARGIN = number_rule("a share from 0 to 1, such as 0.02 for 2%", FRACTION.is_valid)
_RATIO = number_rule(
    "None or a number of at least 1, such as 2 for twice the error", lambda v: v >= 1
)
_ONLY_DATA = "Only the data was checked, as there is no baseline and no limit."


@dataclass(frozen=True, kw_only=True)
class Gate:
    """The rules of `check`, apart from the data."""

    has_baseline: bool
    metric: str | Metric[...] | Definition
    margin: float = 0.0
    limits: Limits | None = None
    max_missing: float = 0.0
    confidence: float = 0.95
    max_ratio: float | None = 2.0
    min_labelled: float = 0.0
    resolve_metric: Callable[[Any], Definition] = resolve  # what a metric's name stands for

    def __post_init__(self) -> None:
        _MARGIN.check("margin", self.margin)
        FRACTION.check("max_missing", self.max_missing)
        FRACTION.check("min_labelled", self.min_labelled)
        if self.max_ratio is not None:
            _RATIO.check("max_ratio", self.max_ratio)
        if self.margin and not self.has_baseline:
            raise ValueError("`margin` is a share of the baseline's error: pass `baseline` with it")
        if self.limits is None and not self.has_baseline:
            raise ValueError(
                "`check` has no rule to judge the model by: pass the `baseline` to match, or "
                "`limits` such as `{'mae': 5}`. `limits={}` checks the data alone."
            )
        if not isinstance(self.limits, Mapping | None):
            raise TypeError("`limits` maps metrics to numbers, as in `{'mae': 5, 'r2': 0.8}`")
        if (
            self.has_baseline
            and (main := self.resolve_metric(self.metric)).direction == Direction.NEITHER
        ):
            raise ValueError(
                f"`check` needs to know which way is worse, and {main.name} does not say: compare "
                "by a score such as `interval_score`, and give this one a range in `limits`"
            )

    @property
    def metrics(self) -> list[Definition]:
        """Those of the limits, then that of the comparison."""
        # With limits alone the default metric is no part of the gate, and may not suit the columns.
        needs_main = self.has_baseline or not self.limits or self.metric != "rmse"
        return [*map(self.resolve_metric, [*(self.limits or ()), *[self.metric] * needs_main])]

    def run(self, gate_input: GateInput) -> Check:
        """The decision on what was read for the `metrics`."""
        layout = gate_input.layout
        table, notes = self.apply_rules(gate_input)
        if len(gate_input.groupings) > 1:
            table = table.with_columns(reason=_naming_the_keys(layout))
        table = table.with_row_index(":order")
        table = layout.present(table, [*COLUMNS, EXCESS, GROUPING], totals=True, order=":order")
        return Check(table, dict(zip(layout.keys, layout.key_names, strict=True)), notes)

    def apply_rules(self, gate_input: GateInput) -> tuple[pl.DataFrame, list[str]]:
        """A row for each rule, segment and model; and what a reader should know beside them."""
        limits = [
            parse_limit(self.resolve_metric(metric), end)
            for metric, end in (self.limits or {}).items()
        ]
        notes = [] if self.has_baseline or limits else [_ONLY_DATA]
        keys = gate_input.own.partials.table.select(gate_input.layout.keys).clear()
        data = DataRule(gate_input, self.max_missing, self.min_labelled)
        if not data.has_models:
            table = pl.DataFrame({MODEL: [None], VALUE: None, "threshold": self.max_missing})
            table = rule_rows(table, [], "data", [Verdict(FAIL, "no row has a model to check")])
            return pl.concat([keys, table], how="diagonal"), notes
        comparison = self._comparison(gate_input)
        unpaired = comparison and self._unpaired_rule(gate_input, comparison, limits)
        # All the tests are asked for before any is finished, so that they share one more scan.
        pending = list(self._limit_tests(gate_input, limits))
        if comparison:
            pending += [comparison.pending_overall_verdicts(gate_input.whole_keys)]
            pending += map(comparison.pending_segment_verdicts, gate_input.groupings)
        if unpaired:
            pending += [unpaired.pending_overall_verdicts()]
            pending += (
                []
                if unpaired.limit
                else map(unpaired.pending_segment_verdicts, gate_input.groupings)
            )
            notes += [unpaired.note]
        tables = [data.judge(), *(finish() for finish in pending)]
        in_order = (
            table.sort(gate_input.layout.model_order, maintain_order=True) for table in tables
        )
        notes += [*leak_notes(gate_input), *data.notes(), *gate_input.notes]
        return pl.concat([keys, *in_order], how="diagonal"), notes

    def _limit_tests(
        self, gate_input: GateInput, limits: Sequence[Limit]
    ) -> Iterator[PendingRuleRows]:
        for score, limit in zip(gate_input.scores, limits, strict=False):
            rule = LimitRule(
                metric_name=score.name,
                limit=limit,
                max_ratio=self.max_ratio,
                confidence=Confidence(self.confidence),
            )
            own = gate_input.own.narrow_to([score.named(VALUE)], {"n": score.inputs}, Detail.TESTS)
            yield rule.pending_overall_verdicts(own.regroup_with_per(gate_input.whole_keys))
            yield from (
                rule.pending_segment_verdicts(own.regroup_with_per(keys))
                for keys in gate_input.groupings
            )

    def _comparison(self, gate_input: GateInput) -> BaselineRule | None:
        if gate_input.paired is None:
            return None
        return BaselineRule(
            paired=gate_input.paired,
            metric=gate_input.scores[-1].metric,
            baseline=str(gate_input.baseline),
            margin=float(self.margin),
            max_ratio=self.max_ratio,
            max_missing=self.max_missing,
            confidence=Confidence(self.confidence),
        )

    def _unpaired_rule(
        self, gate_input: GateInput, comparison: BaselineRule, limits: Sequence[Limit]
    ) -> UnpairedRule | None:
        """The rule on the rows that the baseline lacks, if there are any."""
        if gate_input.unpaired is None or not gate_input.unpaired.partials.table["n"].sum():
            return None
        *limited, main = self.metrics
        on_main = (
            limit
            for metric, limit in zip(limited, limits, strict=True)
            if _is_same_metric(metric, main) and limit.covers_bad_sides(main.direction)
        )
        return UnpairedRule(
            unpaired=gate_input.unpaired,
            whole_keys=gate_input.whole_keys,
            baseline_rule=comparison,
            limit=next(on_main, None),
        )


def _is_same_metric(first: Definition, second: Definition) -> bool:
    """Whether two have the same formula and options, under any names."""
    a, b = ({name: str(value) for name, value in m.options.items()} for m in (first, second))
    return first.identity == second.identity and a == b


def _naming_the_keys(layout: Layout) -> pl.Expr:
    """Add its keys to each segment's reason, since a null may be an unused key or a value."""
    names = pl.element().replace(layout.keys, layout.key_names)
    keys = pl.col(GROUPING).list.slice(len(layout.whole_keys)).list.eval(names)
    named = pl.format("{}; judged by {}", "reason", keys.list.join(" and "))
    return pl.when(keys.list.len() > 0).then(named).otherwise("reason")
