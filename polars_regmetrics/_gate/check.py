"""The public `check`: a release gate that fails whatever it cannot show to be good enough."""

from contextlib import nullcontext

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column
from .._core.metric import Metric
from .._requests.frames import AnyFrame
from .._requests.resolution import Columns, request_for
from .._scans.rescans import assert_same_rows
from .gate import Gate, Limits
from .gate_input import scan_for_gate
from .outcome import Check
from .rule_rows import COLUMNS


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
    min_labelled: float = 0.5,
    folds: Columns | None = None,
    test_share: float | None = None,
) -> Check:
    """Decide whether a model may be released, by testing it against a baseline and limits.

    On the data overall, the burden of proof is on the model: it fails unless it is shown to be good
    enough, so too little data is also a failure. A single segment fails only if it is shown to be
    too poor.

    The data is checked too. There must be rows, every score and prediction must be finite, and no
    more predictions may be missing than `max_missing` allows. If there are several models, all of
    them must pass.

    Parameters
    ----------
    baseline
        The predictions of the model in production. Overall, the new model passes if a test shows
        that it is no more than `margin` worse (a non-inferiority test). It also passes if it is not
        worse in any row or cluster, given enough of them: five at the default `confidence`. The
        baseline must predict at least half of the model's rows. A segment fails if a test shows
        that it is worse by more than `margin`.
    metric
        The metric by which the model is compared with the baseline.
    margin
        How much worse than the baseline the model may be, as a fraction of the baseline's error:
        0.02 for 2%. For a score such as R², the error is its distance from a perfect score.
    limits
        The worst acceptable value, or an acceptable range, for each of some metrics:
        `{"mae": 5, "bias": (-1, 2)}`. The check fails if the overall value is beyond a limit, or if
        a segment's value is significantly beyond it. `limits` is required if there is no baseline,
        and `{}` checks only the data.
    max_missing
        The largest fraction of the rows with an actual that may lack a prediction or a weight. It
        also applies to the rows without an actual that some model predicts.
    by
        The keys of segments to test one by one, with a correction for multiple testing. A segment
        whose value is beyond its threshold never passes: it fails or, if chance could explain the
        excess, is "not tested". With several keys, the data is also grouped by each key alone and
        by each prefix of the list.
    confidence
        The confidence level of the one-sided tests.
    max_ratio
        A segment also fails if its error is over this many times the baseline's error or the limit,
        by more than chance explains. MSE and 1 − R² are judged by their root. This catches a single
        very bad day, and segments with too few clusters for a test. `None` turns it off.
    min_labelled
        The smallest fraction of the rows that must have an actual.
    folds, test_share
        As for `compare`.
    frame, actual, predicted, weights, per, per_weights, cluster
        As for `evaluate`.

    Returns
    -------
    A `Check`, which is truthy if the model passed. Its `table` has the result of each rule.

    Rows that the new model predicts and the baseline does not are judged together, by the rule
    "rows without a baseline". If `limits` has a limit on `metric`, they are tested against it.
    Otherwise they fail if their error is shown to be over `max_ratio` times the baseline's error on
    the other rows. In that case a segment of 50 rows or more that has no baseline at all is also
    tested by itself, with the square of `max_ratio` as the factor. With `max_ratio=None`, these
    rows keep a ratio of 2.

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
