"""A summary by the segments and clusters that a call names, as a sample for tests and the gate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from .._core.definition import Definition
from .._core.inputs import as_list
from .._core.warning import count_noun
from .._engine.cell_pairs import Paired, pair_cells_with_baseline
from .._engine.cells import PAIRING, Pairing
from .._engine.layout import MODEL, cast_key
from .._engine.pairing import challengers, require_baseline_among
from .._engine.partials import MAYBE_LABELLED, ROWS, Partials
from .._engine.plan import Detail, Plan
from .._engine.quantile_rows import averages_over_levels
from .._engine.resolution import Columns
from .._engine.sample import Sample
from .._engine.score import ACTUAL, WEIGHTS, Score
from .._gate.gate_input import GateInput, own_plan
from .contents import Contents

_ROLES = {ACTUAL: "actual", WEIGHTS: "weights"}  # what a description calls these slots


class Selection:
    """`by` defaults to the keys that `cluster` leaves. Any `baseline` is not among the models."""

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
        # Cells pair within the stored groups, so those keys stay until then.
        stored = {key: f":stored{key}" for key in contents.layout.keys}
        names = [*self.layout.keys, *self.clusters]
        table = contents.table.rename(stored).with_columns(
            column.alias(name) for column, name in zip([*keys, *clusters], names, strict=True)
        )
        self._cells = Partials(table, (*stored.values(), *names), contents.plan)

    def own_rows_sample(self) -> Sample:
        """All the metrics, on each model's own rows."""
        return self._to_sample(self._cells)

    def paired_sample(self, metrics: Sequence[Definition]) -> tuple[Sample, str]:
        """The last of a call's metrics beside the baseline's, and any doubt about their pairing."""
        pairs = self._pair_with_baseline(metrics)
        return self._to_sample(pairs.partials), pairs.remark

    def _pair_with_baseline(self, metrics: Sequence[Definition]) -> Paired:
        challengers(str(self._baseline), self._contents.models, "compare")
        return pair_cells_with_baseline(
            self._cells,
            self._stored_score(metrics[-1]),
            str(self._baseline),
            counts_unlike_levels=any(map(averages_over_levels, metrics)),
        )

    def gate_input(self, metrics: Sequence[Definition]) -> tuple[GateInput, list[str]]:
        """What `check` would read from the rows, and words for what the summary leaves in doubt.

        The metrics are those of the limits, then the main one.
        """
        scores = [*map(self._stored_score, metrics)]
        plan = Plan(*own_plan(scores), self._cells.plan.weights, Detail.ACCOUNTS)
        has_pairs = self._baseline is not None and bool(self.layout.models)
        pairs = self._pair_with_baseline(metrics) if has_pairs else None
        pairing_caveat = pairs.remark if pairs else ""
        caveats = [text for text in (pairing_caveat, self._unknown_labels_caveat()) if text]
        columns = self._contents.description["columns"]
        log_pairings = [Pairing.NO_CASES, Pairing.CONFLICTING_CASES]
        is_log = self._cells.table[PAIRING].is_in(log_pairings).any()
        gate_input = GateInput(
            scores=scores,
            own=self._to_sample(self._cells.narrow_to(plan)),
            paired=self._to_sample(pairs.partials) if pairs else None,
            unpaired=self._to_sample(pairs.unpaired) if pairs else None,
            baseline=self._baseline,
            layout=self.layout,
            input_names={s: columns[role][0] for s, role in _ROLES.items() if columns[role]},
            is_log=is_log,
            notes=caveats if is_log else [*caveats, *self._absent_model_notes()],
        )
        return gate_input, caveats

    def _stored_score(self, metric: Definition) -> Score:
        return next(score for score in self._cells.plan.scores if score.name == metric.name)

    def _to_sample(self, partials: Partials) -> Sample:
        table = partials.table.filter(pl.col(MODEL).is_in(list(self.layout.models or ())))
        table = table.with_columns(cast_key(MODEL, self.layout.model_type))
        merged = partials.with_table(table).regrouped([*self.layout.keys, *self.clusters])
        return Sample(merged, self.clusters, tuple(self.layout.whole_keys))

    def _absent_model_notes(self) -> Iterator[str]:
        """Words for each model that some of the merged summaries do not name."""
        rows = dict(self._cells.table.group_by(MODEL).agg(ROWS.sum()).rows())
        for model in self.layout.models or ():
            if absent := max(rows.values(), default=0) - rows.get(model, 0):
                yield f"{model!r} is absent from summaries of {count_noun(absent, 'row')}."

    def _unknown_labels_caveat(self) -> str:
        """Words for the rows of older files that no model scored."""
        unknown = self._cells.table.select(MODEL, rows=self._cells.rare_count(MAYBE_LABELLED))
        if not (most := max(unknown.group_by(MODEL).sum()["rows"], default=0)):
            return ""
        return (
            f"Older files do not say whether {count_noun(most, 'row')} lack an actual or every "
            "prediction, so those could not be checked."
        )
