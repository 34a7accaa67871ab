"""The public `check`: a release gate that fails whatever it cannot show to be good enough."""

from contextlib import nullcontext

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column
from .._core.metric import Metric
from .._engine.rescans import assert_same_rows
from .._engine.resolution import AnyFrame, Columns, request_for
from .gate import Gate, Limits
from .gate_input import scan_for_gate
from .rule_rows import COLUMNS
from .verdict import Check


@suggest_keywords
def check(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    baseline: Column | None = None,
    metric: str | Metric[...] = "rmse",
    margin: float = 0.0,
    limits: Limits | None = None,
    max_missing: float = 0.0,
    by: Columns | None = None,
    weights: Column | None = None,
    per: Columns | None = None,
    per_weights: Column | None = None,
    cluster: Columns | None = None,
    confidence: float = 0.95,
    max_ratio: float | None = 2.0,
    min_labelled: float = 0.0,
    folds: Columns | None = None,
    test_share: float | None = None,
) -> Check:
    """Whether a model may ship. What cannot be shown to be good enough on all the rows fails.

    The data must be sound: there are rows, every score is a number, and few predictions are
    missing. Rows without an actual are not held against the model. Several models must all pass.

    Parameters
    ----------
    baseline
        The model in service. The new one passes only if it is shown to be no worse by more than
        `margin`, or is worse in none of at least five rows or clusters. Both must predict at least
        half of the rows. A segment fails if it is shown to be worse by more. Rows that only the new
        model predicts are judged together: by a limit on `metric`, or else by `max_ratio`, whose
        square also bounds each segment without a baseline.
    metric
        The metric of that comparison.
    margin
        How much worse is acceptable, as a share of the baseline's error: 0.02 for 2%. For a score
        such as R², the error is its distance from a perfect score.
    limits
        The worst acceptable value of some metrics, or a range: `{"mae": 5, "bias": (-1, 2)}`. The
        whole fails beyond a limit, and a segment if it is shown to be beyond it. Without a
        baseline it must be given, and `{}` checks the data alone.
    max_missing
        The share of rows with an actual that may lack a prediction or a weight.
    by
        Segments to test one by one, allowing for their number. One that is beyond its threshold
        never passes: it fails or, if chance could explain it, is "not tested". Of several keys,
        each is also judged alone, and so is each leading subset.
    confidence
        The one-sided level at which something counts as shown.
    max_ratio
        A segment also fails if it is grossly worse: its error is over this many times the
        baseline's or the limit, and chance cannot explain that. This catches one awful day, and a
        segment with too few clusters to test. Segments of a few rows also reach it by chance.
        `None` turns it off.
    min_labelled
        The share of rows that must have an actual.
    folds, test_share
        As for `compare`.
    frame, actual, predicted, weights, per, per_weights, cluster
        As for `evaluate`.

    Examples
    --------
    >>> houses = pl.read_csv("examples/ames.csv")
    >>> houses.reg.check("price", "boosting", baseline="linear", limits={"r2": 0.8}).passed
    True
    >>> print(houses.reg.check("price", "linear", baseline="boosting", margin=0.02))
    Check failed: 1 of 2 rules.
      fail  baseline, on all rows: rmse is 33,781.2 against 27,695 for 'boosting', beyond the ...
    """
    gate = Gate(
        has_baseline=baseline is not None,
        metric=metric,
        margin=margin,
        limits=limits,
        max_missing=max_missing,
        confidence=confidence,
        max_ratio=max_ratio,
        min_labelled=min_labelled,
    )
    request = request_for(
        frame,
        actual,
        predicted,
        takes_targets=True,
        by=by,
        weights=weights,
        metrics=list(gate.metrics.values()),
        baseline=baseline,
        folds=folds,
        test_share=test_share,
        per=per,
        per_weights=per_weights,
        cluster=cluster,
    )
    request.layout.check_names(COLUMNS, totals=True)
    # With `per=`, each rule scans the rows for itself, and all must see the same ones.
    with assert_same_rows(request) if request.roles.per else nullcontext():
        gate_input = scan_for_gate(request, roles=gate.metrics.keys())
        return gate.run(gate_input)
