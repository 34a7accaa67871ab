"""Regroup a summary by the segments and clusters that a call names, for tests and the gate."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from .._core.definition import Definition
from .._core.inputs import as_list
from .._core.score import Score
from .._core.warning import count_noun
from .._gate.gate_input import (
    AWAITING_PREDICTED_ROWS,
    AWAITING_ROWS,
    MAIN_ROLE,
    GateInput,
    scores_and_counts,
)
from .._partials.case_counts import IS_OF_LOG
from .._partials.partials import UNLABELLED, Partials
from .._partials.plan import Detail, Plan
from .._requests.pairing import challengers, require_baseline_among
from .._requests.quantile_rows import averages_over_levels
from .._requests.resolution import Columns
from .._results.layout import MODEL, cast_key
from .._scans.sample import Sample
from .absent_rows import with_absent_rows, with_awaiting_counts
from .cell_pairs import Paired, pair_cells_with_baseline
from .contents import Contents


class Selection:
    """A summary's partial results, labelled with the segments and clusters that a call asks for.

    `by` defaults to the keys that `cluster` does not use. `layout` describes the result: its keys
    are those of `by`, and its models leave out any `baseline`.
    """

    def __init__(
        self,
        contents: Contents,
        by: Columns | None,
        cluster: Columns | None,
        baseline: str | None = None,
    ) -> None:
        if cluster is None or not as_list(cluster):
            raise ValueError(
                "a summary holds no rows, so `cluster` must name the keys whose values are "
                "independent of each other, such as the day; it has "
                f"{list(contents.layout.key_names)}"
            )
        if not (models := contents.models):
            raise ValueError("the summary has no model to judge, as its log had no rows")
        if baseline is not None:
            require_baseline_among(baseline, models)
            models = tuple(model for model in models if model != baseline)
        keys = contents.evaluate_on_keys("by", contents.other_keys(cluster) if by is None else by)
        clusters = contents.evaluate_on_keys("cluster", cluster)
        self._contents = contents
        self._baseline = baseline
        self.layout = replace(contents.layout, key_names=tuple(keys.columns), models=models)
        self.clusters = tuple(f":cluster {i}" for i in range(clusters.width))
        # Models are paired within the stored groups, so the stored keys are kept for that step.
        stored = {key: f":stored{key}" for key in contents.layout.keys}
        names = [*self.layout.keys, *self.clusters]
        table = contents.table.rename(stored).with_columns(
            column.alias(name) for column, name in zip([*keys, *clusters], names, strict=True)
        )
        self._cells = Partials(table, (*stored.values(), *names), contents.plan)

    def own_rows_sample(self) -> Sample:
        """Return a sample of all metrics by segment and cluster, on each model's own rows."""
        return self._to_sample(self._cells)

    def paired_sample(self, metric: Definition) -> tuple[Sample, str]:
        """Return a sample that pairs each model with the baseline, and a warning text or "".

        The sample holds the metric for both sides, on the rows that they share, by segment and
        cluster. The warning is about rows whose pairing is uncertain.
        """
        pairs = self._pair_with_baseline(self._cells, metric, averages_over_levels(metric))
        return self._to_sample(pairs.partials), pairs.caveat

    def _pair_with_baseline(
        self, cells: Partials, metric: Definition, compares_levels: bool
    ) -> Paired:
        """Pair each model with the baseline on one metric, within the stored groups.

        The result holds the partial results of the shared rows, those of the model's other rows,
        and any warning text. Raise if the baseline is the only model.
        """
        challengers(str(self._baseline), self._contents.models, "compare")
        return pair_cells_with_baseline(
            cells,
            self._stored_score(metric),
            str(self._baseline),
            counts_level_mismatches=compares_levels,
        )

    def gate_input(self, metrics: Mapping[str, Definition]) -> tuple[GateInput, list[str]]:
        """Return the input that `check` would build from the rows, and a list of warning texts.

        `metrics` are the gate's, by role. The warnings are about what the summary does not record.
        """
        scores = {role: self._stored_score(metric) for role, metric in metrics.items()}
        plan = Plan(*scores_and_counts(scores), self._cells.plan.weights, Detail.ROW_COUNTS)
        cells = with_awaiting_counts(self._cells, (score.name for score in scores.values()))
        cells = with_absent_rows(cells, self.layout.models or ())
        own = cells.narrow_to(
            plan, **{c: pl.col(c) for c in (AWAITING_ROWS, AWAITING_PREDICTED_ROWS)}
        )
        pairs = None
        if self._baseline is not None and self.layout.models:
            compares_levels = any(map(averages_over_levels, metrics.values()))
            pairs = self._pair_with_baseline(cells, metrics[MAIN_ROLE], compares_levels)
        pairing_caveat = pairs.caveat if pairs else ""
        unpaired = pairs.unpaired if pairs and pairs.unpaired.table["n"].sum() else None
        counts_rows = unpaired or self.layout.keys != self.layout.overall_keys
        weights_caveat = _unknown_weights_caveat(own) if counts_rows else ""
        caveats = [*filter(None, [pairing_caveat, self._unknown_labels_caveat(), weights_caveat])]
        gate_input = GateInput(
            scores=scores,
            own=self._to_sample(own),
            paired=self._to_sample(pairs.partials) if pairs else None,
            unpaired=self._to_sample(unpaired) if unpaired else None,
            baseline=self._baseline,
            layout=self.layout,
            input_names=self._contents.input_names,
            is_log=cells.table.select(IS_OF_LOG.any()).item(),
            unlike_rows=pairs.unlike_rows if pairs else {},
            notes=caveats,
        )
        return gate_input, caveats

    def _stored_score(self, metric: Definition) -> Score:
        return next(score for score in self._cells.plan.scores if score.name == metric.name)

    def _to_sample(self, partials: Partials) -> Sample:
        """Return `partials` as a sample of the selected models, merged by segment and cluster."""
        table = partials.table.filter(pl.col(MODEL).is_in(list(self.layout.models or ())))
        table = table.with_columns(cast_key(MODEL, self.layout.model_type))
        merged = partials.with_table(table).regrouped([*self.layout.keys, *self.clusters])
        return Sample(merged, self.clusters, tuple(self.layout.overall_keys))

    def _unknown_labels_caveat(self) -> str:
        """Return a warning that counts the rows of which it is unknown what they lack, or ""."""
        predicted = (counts.predicted for counts in self._cells.plan.predictions.values())
        is_unknown = pl.any_horizontal(pl.col(*{*predicted}).is_null())
        unknown = self._cells.table.filter(is_unknown).select(MODEL, rows=UNLABELLED)
        if not (most := max(unknown.group_by(MODEL).sum()["rows"], default=0)):
            return ""
        return (
            f"Some summaries do not say whether {count_noun(most, 'row')} lack an actual or every "
            "prediction, so those could not be checked."
        )


def _unknown_weights_caveat(cells: Partials) -> str:
    if not any(cells.table[c.squared_weight].has_nulls() for c in cells.plan.weight_sums.values()):
        return ""
    return (
        "Some summaries do not record how uneven their weights are, so a segment's rows count as "
        "if they weighed the same."
    )
