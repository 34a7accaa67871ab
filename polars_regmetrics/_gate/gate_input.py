"""What the gate's rules read, and the scans that give it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from .._core.score import Score
from .._partials.plan import LABELLED, Detail
from .._partials.score import ACTUAL, AWAITS_ACTUAL
from .._requests.pairing import VALUE, mark_unpaired_rows, pair_with_baseline
from .._requests.request import LogRequest, Request
from .._results.layout import MODEL, Layout
from .._scans.sample import Sample, scan_sample

# The role of the metric that `metric=` names. Each limit's metric has a role of its own.
MAIN_ROLE = ":main"
# Counts of the rows with an actual: those with every prediction, and those with every input.
PREDICTED_ROWS = ":predicted rows"
COMPLETE_ROWS = ":complete rows"
# Counts of the rows without an actual: those that some model predicts, and that this one does.
AWAITING_ROWS = ":awaiting rows"
AWAITING_PREDICTED_ROWS = ":awaiting predicted rows"


@dataclass(frozen=True, kw_only=True)
class GateInput:
    """The scanned data of the models under test, by segment: all that the gate's rules read."""

    scores: Mapping[str, Score]  # by role
    own: Sample  # each model on all its own rows, with the `scores_and_counts` of those scores
    paired: Sample | None  # the main score beside the baseline's, on the rows that both have
    unpaired: Sample | None  # the main score as `VALUE`, on any rows that the baseline lacks
    baseline: str | None
    layout: Layout
    input_names: Mapping[str, str]  # the user's names for the actual and any weights, by slot
    is_log: bool  # each model has rows of its own, so a case that it skipped does not show
    notes: Sequence[str] = ()  # what a reader should know of how the rows were stored
    # By model, its rows that may share cases with the baseline, but that a summary cannot pair.
    unlike_rows: Mapping[str, int] = field(default_factory=dict)

    @property
    def overall_keys(self) -> list[str]:
        """The keys of the rules on all rows: the target's if there are several, and else none."""
        has_rows = self.own.partials.table.height > 0  # without rows there is no target to judge
        return self.layout.overall_keys if has_rows else []

    @property
    def groupings(self) -> list[list[str]]:
        """The keys of each set of segments to judge: [a], [b], [c], [a, b], [a, b, c] for three.

        The key of any target comes first in each.
        """
        target = self.layout.overall_keys
        keys = self.layout.keys[len(target) :]
        singles = [[key] for key in keys]
        prefixes = [keys[:count] for count in range(2, len(keys) + 1)]
        return [[*target, *grouping] for grouping in (*singles, *prefixes)]

    def scan_for_tests(self) -> None:
        """Read the rows a second time, for all the tests that have been started on single rows.

        The three samples are views of one scan and share its `Rescans`, so this serves them all.
        It does nothing if no test is waiting, as when the first scan's clusters are the units.
        The first `Pending` to be called would also start the scan: this makes the step visible.
        """
        if self.own.rows is not None:
            self.own.rows.rescans.scan_for_subscribers()


def scores_and_counts(
    scores: Mapping[str, Score],
) -> tuple[tuple[Score, ...], dict[str, Sequence[str]]]:
    """Return what to compute on each model's own rows: scores named by role, and row counts.

    Roles tell the scores apart, since one metric may serve two rules. Each count is given by the
    slots that a row must have to be counted.
    """
    predictions = _prediction_slots(scores)
    counts: dict[str, Sequence[str]] = {
        "n": next(iter(scores.values())).inputs,
        LABELLED: [ACTUAL],
        PREDICTED_ROWS: [ACTUAL, *predictions],
        COMPLETE_ROWS: [slot for score in scores.values() for slot in score.inputs],
        AWAITING_ROWS: [AWAITS_ACTUAL],
        AWAITING_PREDICTED_ROWS: [AWAITS_ACTUAL, *predictions],
    }
    return tuple(score.named(role) for role, score in scores.items()), counts


def scan_for_gate(request: Request, roles: Iterable[str]) -> GateInput:
    """Scan the rows once, and return what all the rules read. Each score gets one of `roles`."""
    scores = dict(zip(roles, request.scores, strict=True))
    own_scores, own_counts = scores_and_counts(scores)
    if request.baseline is not None and set(request.models()) <= {request.baseline}:
        request = _without_models(request)
    request = _mark_awaiting_rows(request, _prediction_slots(scores))
    paired = unpaired = None
    if request.baseline is None:
        own_request = replace(request, scores=own_scores, counts=own_counts)
        own = scan_sample(own_request, request.keys, Detail.ROW_COUNTS)
    else:
        main = scores[MAIN_ROLE]
        paired_request = pair_with_baseline(request.with_score(main), "check")
        paired_request, unpaired_score = mark_unpaired_rows(paired_request, main)
        # One scan computes the scores on all three sets of rows. Each sample is a view of it.
        combined = replace(
            paired_request,
            scores=(*own_scores, *paired_request.scores, unpaired_score),
            counts={**paired_request.counts, **own_counts},
        )
        sample = scan_sample(combined, request.keys, Detail.ROW_COUNTS)
        own = sample.narrow_to(own_scores, own_counts, Detail.ROW_COUNTS)
        paired = sample.narrow_to(paired_request.scores, paired_request.counts, Detail.TESTS)
        if sample.partials.table[sample.plan.row_counts[unpaired_score.name].scored].sum():
            counts = {"n": unpaired_score.inputs}
            unpaired = sample.narrow_to([unpaired_score.named(VALUE)], counts, Detail.TESTS)
    return GateInput(
        scores=scores,
        own=own,
        paired=paired,
        unpaired=unpaired,
        baseline=request.baseline,
        layout=request.layout,
        input_names=request.input_names,
        is_log=isinstance(request, LogRequest),
    )


def _prediction_slots(scores: Mapping[str, Score]) -> list[str]:
    return [slot for score in scores.values() for slot in score.predictions]


def _mark_awaiting_rows(request: Request, slots: Sequence[str]) -> Request:
    """Return the request with a slot for the rows without an actual that some model predicts."""
    models = [""] if isinstance(request, LogRequest) else request.models()
    is_predicted = (
        pl.all_horizontal(True, *(request.lookup(model)(slot).is_not_null() for slot in slots))
        for model in models
    )
    awaits = pl.when(pl.col(ACTUAL).is_null(), pl.any_horizontal(is_predicted)).then(True)
    return request.with_rows(request.rows.with_columns(awaits.alias(AWAITS_ACTUAL)))


def _without_models(request: Request) -> Request:
    """Return a request with no rows and no models, for a log whose only model is the baseline."""
    rows = request.stacked().clear().cast({MODEL: pl.String})
    layout = replace(request.layout, models=None)
    return request.recast(LogRequest, rows=rows, layout=layout, baseline=None)
