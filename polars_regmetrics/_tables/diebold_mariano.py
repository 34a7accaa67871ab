"""The Diebold-Mariano test of equal accuracy, for forecasts in time order."""

from typing import Any

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column, is_number
from .._core.lazy import special
from .._core.metric import Metric, resolve
from .._core.options import whole_number_rule
from .._inference.comparison import SIDE, comparison
from .._inference.confidence import Confidence
from .._inference.estimate import ROUNDING
from .._inference.estimator import Estimator
from .._partials.plan import LABELLED
from .._partials.score import require_row_loss
from .._requests.frames import AnyFrame
from .._requests.pairing import BASELINE, VALUE, lost_rows_caveat, pair_with_baseline
from .._requests.quantile_rows import levels_caveat
from .._requests.request import Request
from .._requests.resolution import (
    Columns,
    is_step_count,
    request_for,
    require_order,
    require_times,
)
from .._requests.roles import required_column
from .._results.bad_scores import warn_of_nan
from .._results.caveats import UNTESTED_REASON, untested_caveat, warn_if_any
from .._results.layout import MODEL
from .._scans import scan
from .._scans.causes import explain_by_rows
from .._scans.sample import scan_sample

_COLUMNS = ("n", "statistic", "p_value")
_UNTESTABLE = (
    "the metric is null, the losses do not vary, or the series is too short for its `horizon`, "
    "which can leave the variance at 0 or less"
)


@suggest_keywords
def diebold_mariano(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    baseline: Column,
    order_by: str | pl.Expr,
    horizon: int | str | pl.Expr = 1,
    by: Columns | None = None,
    weights: Column | None = None,
    metric: str | Metric[...] = "mse",
    cluster: Columns | None = None,
) -> pl.DataFrame:
    """Run the Diebold-Mariano test of whether two forecasts over time are equally accurate.

    It includes the small-sample correction of Harvey, Leybourne and Newbold (1997).

    Parameters
    ----------
    order_by
        The time of each row. Rows of a segment that have the same time are pooled into one time
        step.
    horizon
        How many steps ahead the forecasts look. Errors that are fewer steps apart than this may be
        correlated. Pass a number, or a column that is constant within each segment, as it is with
        `by="horizon"`.
    metric
        A metric that averages a loss over rows. "rmse" and "mse" give the same test.
    cluster
        Columns that form groups of rows, such as weeks, which are independent of each other. This
        is another way to allow for correlated errors, so pass either `cluster` or `horizon`.
    frame, actual, predicted, baseline, by, weights
        As for `compare`.

    Returns
    -------
    A row for each segment and model.

    - The keys, `model` and `n`, as in `compare`.
    - `statistic`: negative if the model is better than the baseline.
    - `p_value`: the two-sided p-value.

    The last two are null if the metric is null, if the estimated variance is 0 or less, or if the
    number of time steps is not greater than the horizon. A warning says how many tests that
    affects.

    Examples
    --------
    >>> df = pl.DataFrame({"t": range(6), "y": 0, "new": [1, 0, 1, 0, 1, 1], "old": [2, 3, 1] * 2})
    >>> df.reg.diebold_mariano("y", "new", baseline="old", order_by="t")["p_value"].round(3).item()
    0.051
    """
    if is_number(horizon):
        whole_number_rule(1).check("horizon", horizon)
    definition = resolve(metric)
    if not definition.direction.worse_sign:
        raise ValueError(
            f"`diebold_mariano` needs a loss, and a lower {definition.name} is not better"
        )
    if cluster is not None and not (is_number(horizon) and horizon == 1):
        raise ValueError("`cluster` takes the place of `horizon`: pass one of them")
    roles: dict[str, Any] = {"order_by": order_by, "cluster": cluster, "horizon": horizon}
    request = request_for(
        frame,
        actual,
        predicted,
        by=by,
        weights=weights,
        metrics=[definition],
        baseline=baseline,
        **roles,
    )
    request.layout.check_names(_COLUMNS)
    sign = (
        definition.direction.worse_sign
        * require_row_loss(request.scores[0].metric, "diebold_mariano").slope
    )
    require_order(request)
    paired = pair_with_baseline(request, "diebold_mariano")
    warn_if_any(levels_caveat(request))
    table = _test_by_time_step(paired, sign) if cluster is None else _test_by_cluster(paired)
    warn_of_nan(table, ["statistic"], explain_by_rows(request))
    warn_if_any(lost_rows_caveat(table), untested_caveat(table[UNTESTED_REASON], "test"))
    return paired.layout.present(table, _COLUMNS)


def _test_by_cluster(paired: Request) -> pl.DataFrame:
    """Return a row for each segment and model, with a cluster-robust test against the baseline.

    It has the columns of `comparison`, such as `n`, `p_value` and any `reason` not to test. Its
    `statistic` is negative where the model is better, and NaN where the difference is NaN.
    """
    table = comparison(Estimator(scan_sample(paired, paired.keys), Confidence()))
    statistic = pl.col("statistic").abs() * pl.col(SIDE)
    return table.with_columns(
        statistic=pl.when(pl.col("difference").is_nan()).then("difference").otherwise(statistic)
    )


def _test_by_time_step(paired: Request, sign: int) -> pl.DataFrame:
    """Return a row for each segment and model, with the Diebold-Mariano test over time steps.

    It has the keys, the model, the counts of rows and of `steps`, the `statistic` and its two-sided
    `p_value`. Where no test is possible those two are null, and `reason` says why. `sign` is 1 if a
    higher mean loss is worse and -1 if it is better, so a negative statistic favours the model.
    Raise ValueError if the horizon is invalid, or varies within a segment.
    """
    time = required_column(paired.roles.order_by)
    horizon = required_column(paired.roles.horizon)
    plan = paired.plan()
    model_loss, baseline_loss = (pl.col(plan.states[side].loss) for side in (VALUE, BASELINE))
    difference = pl.col(VALUE) - pl.col(BASELINE)
    is_close = (model_loss - baseline_loss).abs() <= ROUNDING * baseline_loss.abs()
    is_rounding = is_close & baseline_loss.is_finite()
    steps = scan.partials(paired, [*paired.keys, time, horizon], plan).table.with_columns(
        plan.expressions()
    )
    ordered = (
        steps.with_columns(
            weight=pl.col(plan.states[VALUE].weight),
            gap=pl.when(difference.is_nan())
            .then(difference)
            .when(is_rounding)
            .then(0.0)
            .otherwise(sign * (model_loss - baseline_loss)),
        )
        .with_columns(gives_null=difference.is_null() & (pl.col("weight") > 0))
        .sort(time)
    )
    require_times(ordered[time])
    steps_ahead = pl.col(horizon)
    is_constant = steps_ahead == steps_ahead.first().over(*paired.keys, MODEL)
    is_valid = is_step_count(steps_ahead) & is_constant
    if (invalid_steps := ordered.filter(~is_valid.fill_null(False))).height:
        raise ValueError(
            "`horizon` must be a whole number of at least 1 that is the same throughout a segment, "
            f"but it also holds {invalid_steps[horizon][0]}: add it to `by`"
        )
    table = ordered.group_by(*paired.keys, MODEL).agg(
        pl.sum("n", LABELLED), *_statistic_and_steps(steps_ahead.first())
    )
    statistic = table["statistic"]
    p = pl.Series(2 * special.stdtr(table["steps"].to_numpy() - 1, -statistic.abs().to_numpy()))
    return table.with_columns(
        pl.when(statistic.is_not_null()).then(p.cast(pl.Float64)).alias("p_value"),
        pl.when(statistic.is_null()).then(pl.lit(_UNTESTABLE)).alias(UNTESTED_REASON),
    )


def _statistic_and_steps(horizon: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Return two aggregates: the Diebold-Mariano `statistic`, and the number of time `steps`.

    They read a row for each step, in time order, with its `weight`, its loss difference `gap`, and
    `gives_null`, which marks a step without a score. Steps of weight 0 are left out. `horizon` is
    how many steps ahead the forecasts look. The statistic has the correction of Harvey, Leybourne
    and Newbold. It is null if no test is possible, and not finite if a loss is not.
    """
    weight, gap = (pl.col(name).filter(pl.col("weight") != 0) for name in ("weight", "gap"))
    steps = gap.len().cast(pl.Float64)
    share = weight / weight.sum()
    mean = (share * gap).sum()
    influence = share * (gap - mean)
    # The sum of the autocovariances at lags below the horizon, in both directions.
    cumulative = influence.cum_sum()
    beyond_horizon = cumulative.shift(horizon.cast(pl.Int64)).fill_null(0)
    earlier = cumulative.shift(1, fill_value=0) - beyond_horizon
    variance = influence.dot(influence + 2 * earlier)
    correction = (steps + 1 - 2 * horizon + horizon * (horizon - 1) / steps) / steps
    testable = (steps > horizon) & (variance > 0) & (gap.min() != gap.max())
    testable &= ~pl.col("gives_null").any()
    statistic = pl.when(testable | ~mean.is_finite()).then(mean * (correction / variance).sqrt())
    return statistic.alias("statistic"), steps.alias("steps")
