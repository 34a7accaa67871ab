"""The check that a model is no worse than its baseline in any single row or cluster.

At a margin of 0, a t test may fail to show that a model which is equal in most units, and better
in the rest, is within the threshold. Given enough units, such a model must pass all the same.
"""

from typing import NamedTuple

import polars as pl

from .._core.lazy import Array, np
from .._core.population import count_of
from .._inference.estimator import Estimator
from .._inference.gradient import to_floats
from .._inference.influence import Linearization, Pending, share_column
from .._queries.collecting import collect
from .._requests.pairing import BASELINE, VALUE
from .._results.layout import MODEL


class UnitByUnit(NamedTuple):
    """The result of comparing each unit with the baseline, for each segment and model."""

    is_never_worse: Array
    units: Array  # how many were compared


def pending_unit_comparison(estimator: Estimator, rounding: float) -> Pending[UnitByUnit]:
    """Start to compare the model with the baseline in each row or cluster.

    Call the result for whether each segment has no unit in which the model is worse, and for its
    count of units. A difference within the share `rounding` is none. Where the metric follows no
    loss with a bad side, any difference counts as worse.
    """
    if estimator.is_smooth:
        return _compare_moments(estimator, rounding)
    if estimator.sample.rows is None:
        return lambda: _compare_stored_quantiles(estimator)
    return lambda: _compare_predictions(estimator)


def _compare_moments(estimator: Estimator, rounding: float) -> Pending[UnitByUnit]:
    """Start the unit-by-unit comparison of a smooth metric, by each unit's loss or moments."""
    new, old = (estimator.plan.states[side] for side in (VALUE, BASELINE))
    metric = estimator.scores[VALUE].metric
    new_moments = new.columns("mean", "covariance")
    old_moments = old.columns("mean", "covariance")
    if metric.row_loss and metric.direction.worse_sign:
        bad_side = metric.direction.worse_sign * metric.row_loss.slope
        pairs = [(new.loss, old.loss)]
    else:
        bad_side = 0
        pairs = [
            (own, other)
            for own, other in zip(new_moments, old_moments, strict=True)
            if own != other
        ]
    # Linearized at 0, a unit's influence on a moment is its value times its share of the weight.
    origin = estimator.partials.with_columns(
        pl.lit(0.0).alias(c) for c in {*new_moments, *old_moments}
    )
    ones = np.ones(origin.height)
    quantities = {
        f"{c} of unit": Linearization(new.weight, {c: ones}, origin) for pair in pairs for c in pair
    }
    is_worse = pl.lit(False)
    for own, other in pairs:
        gap = pl.col(f"{own} of unit") - pl.col(f"{other} of unit")
        excess = bad_side * gap if bad_side else gap.abs()
        is_worse |= excess > rounding * pl.col(f"{other} of unit").abs()
    is_unit = pl.col(share_column(new.weight)) > 0
    pending_sums = estimator.pending_influence_sums(
        quantities or {"nothing": Linearization(new.weight, {}, origin)},
        {"worse": count_of(is_unit & is_worse), "units": count_of(is_unit)},
    )
    return lambda: UnitByUnit(pending_sums()["worse"] == 0, pending_sums()["units"])


def _compare_stored_quantiles(estimator: Estimator) -> UnitByUnit:
    """Compare a summary's quantile sketches cluster by cluster. Any difference counts as worse."""
    new, old = (estimator.plan.states[side].reductions for side in (VALUE, BASELINE))
    differs = (pl.col(own).ne_missing(pl.col(other)) for own, other in zip(new, old, strict=True))
    clusters = estimator.sample.partials.table.lazy().filter(pl.col("n") > 0)
    compared = clusters.group_by(*estimator.keys, MODEL).agg(
        differs=pl.any_horizontal(differs).any(), units=pl.len()
    )
    return _align_with_segments(estimator, compared)


def _compare_predictions(estimator: Estimator) -> UnitByUnit:
    """Compare the predictions row by row, for a median or a rank. Any difference is worse."""
    request = estimator.rows_in_memory
    new, old = (estimator.scores[side] for side in (VALUE, BASELINE))
    is_scored = new.population().is_counted
    differs = pl.any_horizontal(pl.col(new.slots[p]) != pl.col(old.slots[p]) for p in new.slots)
    units = count_of(is_scored)
    if request.roles.cluster:
        units = pl.struct(request.roles.cluster).filter(is_scored).n_unique()
    columns = [(differs & is_scored).any().alias("differs"), units.alias("units")]
    return _align_with_segments(estimator, request.aggregate(estimator.keys, columns))


def _align_with_segments(estimator: Estimator, compared: pl.LazyFrame) -> UnitByUnit:
    """Turn a table of comparisons into arrays in the order of the estimator's segments.

    The table has the keys, `MODEL`, whether any unit `differs`, and the count of `units`.
    """
    labels = [*estimator.keys, MODEL]
    segments = estimator.table.lazy().select(labels)
    table = collect(
        segments.join(compared, labels, "left", nulls_equal=True, maintain_order="left")
    )
    return UnitByUnit(to_floats(table["differs"]) == 0, to_floats(table["units"]))
