"""Paired tests of a model against its baseline, and unpaired tests between sets of rows."""

from collections.abc import Mapping

import polars as pl

from .._core.direction import Direction
from .._core.lazy import Array, np
from .._requests.pairing import BASELINE, VALUE
from .._results.caveats import UNTESTED_REASON
from .._results.layout import cast_key
from .estimate import Estimate, mask_untestable
from .estimator import Estimator
from .gradient import to_floats
from .intervals import to_series
from .significance import Test, holm, t_test

# Columns that `comparison` adds. The side is 1 where the model looks worse than the baseline, -1
# where it looks better, and 0 for a tie or a metric without a direction.
SIDE = "side"
SIDE_P_VALUE = "p_side"  # two-sided, for being on that side


def comparison(estimator: Estimator) -> pl.DataFrame:
    """Return `estimator.table` with a paired t test of each model against the baseline.

    The estimator is that of a request from `pair_with_baseline`. Each row, a segment and model,
    gains `difference` (the score less the baseline's), its bounds `lower` and `upper`, the
    two-sided `p_value`, the t `statistic`, `independent_units`, `SIDE`, `SIDE_P_VALUE`, and any
    `UNTESTED_REASON`.
    """
    direction = estimator.scores[VALUE].metric.direction
    tail = estimator.confidence.tail
    quantities = {"difference": pl.col(VALUE) - pl.col(BASELINE)}
    # Two RMSEs or R² are equal exactly when their mean losses are, whose test is more reliable.
    if estimator.loss_column(VALUE) and not _score_equals_mean_loss(estimator):
        quantities["loss"] = estimator.loss(VALUE) - estimator.loss(BASELINE)
    if direction == Direction.ZERO:
        quantities["sum"] = pl.col(VALUE) + pl.col(BASELINE)
    estimates = estimator.pooled_estimates(quantities)
    difference = estimates["difference"]
    tested = estimates.get("loss", difference)
    test = (
        t_test(difference, tail)
        if tested is difference
        else _test_by_mean_loss(difference, tested, tail)
    )
    side = direction.worse_sign * np.sign(difference.value)
    p_side = test.p_value
    if direction == Direction.ZERO:
        # |a| < |b| when a - b and a + b differ in sign, so both signs have to be certain.
        side = np.sign(difference.value) * np.sign(estimates["sum"].value)
        p_side = np.maximum(p_side, t_test(estimates["sum"], tail).p_value)
    with np.errstate(all="ignore"):
        statistic = np.sign(difference.value) * abs(tested.value) / tested.standard_error
    return estimator.table.with_columns(
        *_test_columns(test),
        to_series(SIDE_P_VALUE, p_side),
        pl.Series(SIDE, np.nan_to_num(side)),
        to_series("statistic", mask_untestable(statistic, test.reason)),
        difference=quantities["difference"],
        independent_units=tested.units,
    )


def _test_columns(test: Test) -> list[pl.Series]:
    """Return a test as the columns `p_value`, `lower`, `upper` and `UNTESTED_REASON`."""
    return [
        to_series("p_value", test.p_value),
        to_series("lower", test.lower),
        to_series("upper", test.upper),
        to_series(UNTESTED_REASON, test.reason),
    ]


def _score_equals_mean_loss(estimator: Estimator) -> bool:
    """Return whether the model's and baseline's scores equal their mean losses in all segments.

    That holds for MAE, for example, but not for RMSE.
    """
    value = estimator.value
    return all(
        np.array_equal(value(pl.col(name)), value(estimator.loss(name)), equal_nan=True)
        for name in (VALUE, BASELINE)
    )


def _excludes_zero(test: Test) -> Array:
    return np.asarray((test.lower > 0) | (test.upper < 0))


def _test_by_mean_loss(difference: Estimate, loss: Estimate, tail: float) -> Test:
    """Return a `Test` with the p-value of the difference in mean `loss`, and bounds on the score's.

    The bounds are those of the t test of `difference` where the two tests agree on whether 0 is
    excluded. Elsewhere they are the loss's bounds, rescaled to the score's units.
    """
    direct_test = t_test(difference, tail)
    loss_test = t_test(loss, tail)
    with np.errstate(all="ignore"):
        ratio_of_errors = difference.standard_error / loss.standard_error
        slope = np.where(loss.value != 0, difference.value / loss.value, ratio_of_errors)
        scaled = np.sort([slope * loss_test.lower, slope * loss_test.upper], axis=0)
    agrees = (direct_test.reason == "") & (_excludes_zero(direct_test) == _excludes_zero(loss_test))
    lower, upper = np.where(agrees, (direct_test.lower, direct_test.upper), scaled)
    p_value = np.where(difference.value == 0, 1.0, loss_test.p_value)  # a formula may clip both
    p_value, lower, upper = (
        mask_untestable(part, loss_test.reason) for part in (p_value, lower, upper)
    )
    return Test(p_value, lower, upper, loss_test.reason)


def holm_adjusted(p_values: pl.Series) -> pl.Series:
    """Return the Holm-adjusted p-values as a Series named "p_adjusted". Nulls stay null."""
    return to_series("p_adjusted", holm(to_floats(p_values)))


def unpaired_worse_test(own: Estimate, other: Estimate, direction: Direction, tail: float) -> Test:
    """Return the unpaired t test of `own` less `other`, with a p-value of 1 where `own` is better.

    Elsewhere the p-value is two-sided. For a metric that is best at 0, such as bias, it is the
    larger of that and the p-value of `own` against 0.
    """
    gap = own.minus(other)
    test = t_test(gap, tail)
    p_value = test.p_value
    is_worse = direction.worse_sign * gap.value >= 0
    if direction == Direction.ZERO:  # the score must also differ from 0
        p_value = np.maximum(p_value, t_test(own, tail).p_value)
        is_worse = abs(own.value) > abs(other.value)
    return test._replace(p_value=mask_untestable(np.where(is_worse, p_value, 1.0), test.reason))


def change_test(
    before: Estimator, after: Estimator, types: Mapping[str, pl.DataType]
) -> pl.DataFrame:
    """Return a table of unpaired t tests of the change in the one score, `after` less `before`.

    It has a row for each segment and model that both periods have: the key columns, which `types`
    names and types, then `p_value` (two-sided), the bounds `lower` and `upper`, and the `reason`
    if no test was possible.
    """
    periods = {":before": before, ":after": after}
    labels_before, labels_after = (
        period.table.select(cast_key(k, t) for k, t in types.items()).with_row_index(name)
        for name, period in periods.items()
    )
    matched = labels_before.join(labels_after, list(types), nulls_equal=True)
    old, new = (
        period.pooled_estimates({VALUE: pl.col(period.plan.scores[0].name)})[VALUE][
            matched[name].to_numpy()
        ]
        for name, period in periods.items()
    )
    test = t_test(new.minus(old), before.confidence.tail)
    return matched.select(*types, *_test_columns(test))
