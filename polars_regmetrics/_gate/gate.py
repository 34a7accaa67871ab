"""The gate's settings, and the order in which it applies its rules."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .._core.metric import Metric, resolve
from .._core.options import FRACTION, MARGIN, number_rule
from .._inference.confidence import Confidence
from .._inference.estimator import Estimator
from .._metrics.size import rmse
from .._partials.plan import Detail
from .._requests.pairing import VALUE
from .._results.layout import Layout
from .._scans.sample import Sample
from .baseline_rule import BaselineRule
from .data_rule import DataRule
from .gate_input import MAIN_ROLE, GateInput
from .leaks import leak_notes
from .limit_rule import Limit, LimitRule, parse_limit
from .outcome import Check
from .rule_rows import COLUMNS, EXCESS, GROUPING, PendingRuleRows
from .unpaired_rule import UnpairedRule

Limits: TypeAlias = Mapping[Any, float | tuple[float, float]]

_RATIO = number_rule(
    "None or a number of at least 1, such as 2 for twice the error", lambda v: v >= 1
)
_DEFAULT_RATIO = 2.0
_ONLY_DATA = "Only the data was checked, as there is no baseline and no limit."


@dataclass(frozen=True, kw_only=True)
class Gate:
    """The settings of `check`, validated, and the rules that follow from them."""

    has_baseline: bool
    metric: str | Metric[...] | Definition
    margin: float = 0.0
    limits: Limits | None = None
    max_missing: float = 0.0
    confidence: float = 0.95
    max_ratio: float | None = _DEFAULT_RATIO
    min_labelled: float = 0.5
    resolve_metric: Callable[[Any], Definition] = resolve  # what a metric's name stands for

    def __post_init__(self) -> None:
        MARGIN.check("margin", self.margin)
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
        main = self.resolve_metric(self.metric) if self.has_baseline else None
        if main is not None and main.direction == Direction.NEITHER:
            raise ValueError(
                f"`check` needs to know which way is worse, and {main.name} does not say: compare "
                "by a score such as `interval_score`, and give this one a range in `limits`"
            )

    @cached_property
    def metrics(self) -> dict[str, Definition]:
        """The metrics to compute, by role: one for each limit, and `MAIN_ROLE` if it is used."""
        metrics = {
            role: self.resolve_metric(name) for role, (name, _) in self._given_limits.items()
        }
        # With limits alone the default metric is no part of the gate, and may not suit the columns.
        if self.has_baseline or not self.limits or self.metric not in ("rmse", rmse):
            metrics[MAIN_ROLE] = self.resolve_metric(self.metric)
        return metrics

    def run(self, gate_input: GateInput) -> Check:
        """Apply the rules to the scanned data, and return the outcome that the user sees."""
        layout = gate_input.layout
        table, notes = self.apply_rules(gate_input)
        if len(gate_input.groupings) > 1:
            table = table.with_columns(reason=_reason_with_keys(layout))
        table = table.with_row_index(":order")
        table = layout.present(table, [*COLUMNS, EXCESS, GROUPING], totals=True, order=":order")
        return Check(table, dict(zip(layout.keys, layout.key_names, strict=True)), notes)

    def apply_rules(self, gate_input: GateInput) -> tuple[pl.DataFrame, list[str]]:
        """Return a table of verdicts by rule, segment and model, and notes for the message.

        The table has the columns of `rule_rows`, with null for the keys that a row does not use.
        """
        limits = {
            role: parse_limit(self.metrics[role], given)
            for role, (_, given) in self._given_limits.items()
        }
        notes = [] if self.has_baseline or limits else [_ONLY_DATA]
        key_columns = gate_input.own.partials.table.select(gate_input.layout.keys).clear()
        data_rule = DataRule(gate_input, self.max_missing, self.min_labelled)
        if not data_rule.has_models:
            return pl.concat([key_columns, data_rule.no_model_verdict()], how="diagonal"), notes
        baseline_rule = self._baseline_rule(gate_input)
        unpaired_rule = self._unpaired_rule(gate_input.unpaired, baseline_rule, limits)

        # Start the tests. Those that need the rows again wait, so that they share one scan.
        pending = list(self._pending_limit_verdicts(gate_input, limits))
        if baseline_rule:
            pending.append(baseline_rule.pending_overall_verdicts(data_rule.min_paired_rows()))
            pending += map(baseline_rule.pending_segment_verdicts, gate_input.groupings)
        if unpaired_rule:
            pending.append(unpaired_rule.pending_overall_verdicts())
            if unpaired_rule.limit is None:
                pending += map(unpaired_rule.pending_segment_verdicts, gate_input.groupings)
            notes.append(unpaired_rule.note)
        gate_input.scan_for_tests()

        # Decide.
        tables = [data_rule.verdicts(), *(decide() for decide in pending)]
        tables = [t.sort(gate_input.layout.model_order, maintain_order=True) for t in tables]
        notes += [*leak_notes(gate_input), *data_rule.notes(), *gate_input.notes]
        return pl.concat([key_columns, *tables], how="diagonal"), notes

    @property
    def _given_limits(self) -> dict[str, tuple[Any, Any]]:
        """Each entry of the user's `limits`, a metric and its bound, under a role of its own."""
        return {f":limit {i}": entry for i, entry in enumerate((self.limits or {}).items())}

    def _pending_limit_verdicts(
        self, gate_input: GateInput, limits: Mapping[str, Limit]
    ) -> Iterator[PendingRuleRows]:
        """Start each limit's rule, on all rows and in each grouping, and yield its pending rows."""
        for role, limit in limits.items():
            score = gate_input.scores[role]
            own = gate_input.own.narrow_to([score.named(VALUE)], {"n": score.inputs}, Detail.TESTS)
            rule = LimitRule(
                whole=self._on_all_rows(own, gate_input),
                metric_name=score.name,
                limit=limit,
                max_ratio=self.max_ratio,
            )
            yield rule.overall_verdicts
            for keys in gate_input.groupings:
                yield rule.pending_segment_verdicts(own.regroup_with_per(keys))

    def _baseline_rule(self, gate_input: GateInput) -> BaselineRule | None:
        """Return the rule that compares the models with the baseline, or None without one."""
        if gate_input.paired is None:
            return None
        return BaselineRule(
            paired=gate_input.paired,
            whole=self._on_all_rows(gate_input.paired, gate_input),
            metric=gate_input.scores[MAIN_ROLE].metric,
            baseline=str(gate_input.baseline),
            margin=float(self.margin),
            max_ratio=self.max_ratio,
        )

    def _on_all_rows(self, sample: Sample, gate_input: GateInput) -> Estimator:
        return Estimator(
            sample.regroup_with_per(gate_input.overall_keys), Confidence(self.confidence)
        )

    def _unpaired_rule(
        self,
        unpaired: Sample | None,
        baseline_rule: BaselineRule | None,
        limits: Mapping[str, Limit],
    ) -> UnpairedRule | None:
        """Return the rule on the rows that the baseline lacks, or None if there are no such rows.

        It takes the first limit that bounds the main metric on all its bad sides, if there is one.
        """
        if baseline_rule is None or unpaired is None:
            return None
        main = self.metrics[MAIN_ROLE]
        limits_on_main = (
            limit
            for role, limit in limits.items()
            if _is_same_metric(self.metrics[role], main) and limit.covers_bad_sides(main.direction)
        )
        return UnpairedRule(
            unpaired=unpaired,
            baseline_rule=baseline_rule,
            limit=next(limits_on_main, None),
            max_ratio=self.max_ratio or _DEFAULT_RATIO,  # nothing else checks these rows
        )


def _is_same_metric(first: Definition, second: Definition) -> bool:
    """Return whether two metrics have the same formula and options, whatever their names."""
    first_options = {name: str(value) for name, value in first.options.items()}
    second_options = {name: str(value) for name, value in second.options.items()}
    return first.identity == second.identity and first_options == second_options


def _reason_with_keys(layout: Layout) -> pl.Expr:
    """Return the `reason` column, with a segment's keys added to it: "...; judged by region".

    The table alone does not show them, since a null may be an unused key or a key's value.
    """
    names = pl.element().replace(layout.keys, layout.key_names)
    keys = pl.col(GROUPING).list.slice(len(layout.overall_keys)).list.eval(names)
    with_keys = pl.format("{}; judged by {}", "reason", keys.list.join(" and "))
    return pl.when(keys.list.len() > 0).then(with_keys).otherwise("reason")
