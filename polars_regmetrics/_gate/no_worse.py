"""The check that a model is no worse than its baseline in any single row or cluster.

At a margin of 0, a t test may fail to show that a model which is equal in most units, and better
in the rest, is within the threshold. Given enough units, such a model must pass all the same.
"""

import polars as pl

from .._core.engines import collect
from .._core.lazy import Array, np
from .._inference.estimator import Estimator
from .._inference.gradient import to_floats
from .._inference.influence import Pending
from .._requests.pairing import BASELINE, VALUE
from .._results.layout import MODEL


def pending_is_never_worse(whole: Estimator, rounding: float) -> Pending[Array]:
    """Start to compare the units. Call the result for whether each model is worse in none.

    A unit is worse if its loss is, by over the share `rounding`. For a metric that follows no loss
    with a bad side, it is worse if it differs. Clusters that have no partial results, as for a
    median, are compared row by row.
    """
    sample = whole.sample
    labels = [*whole.keys, MODEL]
    parts = []
    if sample.rows is None or (sample.clusters and whole.scores[VALUE].merges):
        is_worse = _is_worse(whole, rounding, of_clusters=True)
        parts.append(sample.partials.table.group_by(labels).agg(is_worse))
    else:
        request, rescans = sample.rows
        is_worse = _is_worse(whole, rounding, of_clusters=False)

        def compare(batch: pl.DataFrame) -> None:
            parts.append(collect(request.with_rows(batch.lazy()).aggregate(whole.keys, [is_worse])))

        rescans.subscribe(compare)

    def result() -> Array:
        if sample.rows is not None:
            sample.rows.rescans.scan_for_subscribers()
        worse = pl.concat(parts).group_by(labels).agg(pl.any("is_worse"))
        table = whole.table.join(worse, labels, "left", nulls_equal=True, maintain_order="left")
        return np.asarray(to_floats(table["is_worse"]) == 0)

    return result


def _is_worse(whole: Estimator, rounding: float, *, of_clusters: bool) -> pl.Expr:
    """Return an aggregate of rows, or of clusters' partial results: whether any is worse."""
    metric = whole.scores[VALUE].metric
    row_loss = metric.row_loss if whole.loss_column(VALUE) else None
    bad_side = metric.direction.worse_sign * row_loss.slope if row_loss else 0

    def values(name: str) -> list[tuple[pl.Expr, bool]]:
        """Return what is compared of one side, each with whether it may be rounded."""
        score = whole.scores[name]
        if not (bad_side or of_clusters):
            is_scored = score.population().is_counted
            return [(pl.when(is_scored).then(slot), False) for slot in score.slots.values()]
        state = whole.plan.states[name]
        columns = [state.loss] if bad_side else state.columns("mean", "covariance", "tally")
        reductions = ((column, state.reductions[column]) for column in columns)
        return [
            (pl.col(c) if of_clusters else r.population.term(*r.terms), r.kind != "tally")
            for c, r in reductions
        ]

    is_worse = pl.lit(False)
    for (own, is_rounded), (other, _) in zip(values(VALUE), values(BASELINE), strict=True):
        excess = bad_side * (own - other) if bad_side else (own - other).abs()
        is_worse |= excess > rounding * other.abs() if is_rounded else own != other
    return is_worse.any().alias("is_worse")
