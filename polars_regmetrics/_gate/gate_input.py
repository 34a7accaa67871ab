"""What the gate's rules read, and the one scan that gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from .._engine.layout import MODEL, Layout
from .._engine.pairing import VALUE, mark_unpaired_rows, pair_with_baseline
from .._engine.plan import LABELLED, Detail
from .._engine.request import LogRequest, Request
from .._engine.sample import Sample, scan_sample
from .._engine.score import ACTUAL, Score

# Counts of the rows with an actual that have every input of the models, and every input at all.
PREDICTED_ROWS, COMPLETE_ROWS = ":predicted rows", ":complete rows"


@dataclass(frozen=True)
class GateInput:
    """The models under test, by segment. Scores are those of the limits, then the main one."""

    scores: Sequence[Score]
    own: Sample  # on each model's own rows, with the scores and counts of `scores_and_counts`
    paired: Sample | None  # the main score beside the baseline's, on the rows that both have
    unpaired: Sample | None  # the main score as `VALUE`, on the rows that the baseline lacks
    baseline: str | None
    layout: Layout
    input_names: Mapping[str, str]  # of the actual and any weights, by slot
    is_log: bool  # each model has rows of its own, so a case that it skipped does not show
    notes: Sequence[str] = ()  # what a reader should know of how the rows were stored

    @property
    def whole_keys(self) -> list[str]:
        """The keys of the rules on all rows. Without rows, there is no target to judge by."""
        return self.layout.whole_keys if self.own.partials.table.height else []

    @property
    def groupings(self) -> list[list[str]]:
        """The keys of each set of segments to judge: each key alone, and each leading subset."""
        target = self.layout.whole_keys
        keys = self.layout.keys[len(target) :]
        leading = (keys[:count] for count in range(2, len(keys) + 1))
        return [[*target, *some] for some in (*([key] for key in keys), *leading)]


def scores_and_counts(
    scores: Sequence[Score],
) -> tuple[tuple[Score, ...], dict[str, Sequence[str]]]:
    """The scores under distinct names, since a metric may have two rules; and the counts."""
    counts: dict[str, Sequence[str]] = {
        "n": scores[0].inputs,
        LABELLED: [ACTUAL],
        PREDICTED_ROWS: [ACTUAL, *(slot for score in scores for slot in score.predictions)],
        COMPLETE_ROWS: [slot for score in scores for slot in score.inputs],
    }
    return tuple(score.named(f":{i}") for i, score in enumerate(scores)), counts


def scan_for_gate(request: Request) -> GateInput:
    """Scan the rows once, with one plan for all the rules."""
    scores, counts = scores_and_counts(request.scores)
    if request.baseline is not None and set(request.models()) <= {request.baseline}:
        request = _without_models(request)
    if request.baseline is None:
        own = scan_sample(
            replace(request, scores=scores, counts=counts), request.keys, Detail.ACCOUNTS
        )
        paired = unpaired = None
    else:
        main = request.scores[-1]
        beside, alone = mark_unpaired_rows(
            pair_with_baseline(request.with_score(main), "check"), main
        )
        everything = replace(
            beside, scores=(*scores, *beside.scores, alone), counts={**beside.counts, **counts}
        )
        sample = scan_sample(everything, request.keys, Detail.ACCOUNTS)
        own = sample.narrow_to(scores, counts, Detail.ACCOUNTS)
        paired = sample.narrow_to(beside.scores, beside.counts, Detail.TESTS)
        unpaired = sample.narrow_to([alone.named(VALUE)], {"n": alone.inputs}, Detail.TESTS)
    return GateInput(
        scores=request.scores,
        own=own,
        paired=paired,
        unpaired=unpaired,
        baseline=request.baseline,
        layout=request.layout,
        input_names={
            slot: request.sources[slot].name for slot in (ACTUAL, request.weights) if slot
        },
        is_log=isinstance(request, LogRequest),
    )


def _without_models(request: Request) -> Request:
    """An empty log, in place of one that has no model but the baseline."""
    rows = request.stacked().clear().cast({MODEL: pl.String})
    layout = replace(request.layout, models=None)
    return request.recast(LogRequest, rows=rows, layout=layout, baseline=None)
