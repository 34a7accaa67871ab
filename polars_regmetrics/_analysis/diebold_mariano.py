"""The test of equal accuracy for forecasts in time order."""

from collections.abc import Iterable

import polars as pl

from .._core.direct import DirectRows
from .._core.inputs import Column
from .._core.metric import Metric, resolve
from .._core.options import whole
from .compare import two_sided
from .evaluate import warn_of_nan
from .job import AnyFrame, Columns, Job, Model
from .layout import MODEL, collect
from .losses import RowLoss

_COLUMNS = ("n", "statistic", "p_value")


def diebold_mariano(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    baseline: Column,
    order_by: str | pl.Expr,
    horizon: int = 1,
    by: Columns | None = None,
    weights: Column | None = None,
    metric: str | Metric[...] = "mse",
) -> pl.DataFrame:
    """The Diebold-Mariano test, with the correction of Harvey, Leybourne and Newbold (1997).

    A negative `statistic` means that the model is better than the baseline; `p_value` is
    two-sided. Both are null if the metric is, if the variance comes out as 0 or less, or if there
    are no more time steps than the horizon. Other arguments are as for `compare`.

    Parameters
    ----------
    order_by
        The time of each row. Rows of a segment with the same time are pooled into one step.
    horizon
        How many steps ahead the forecasts look. Errors nearer together may be correlated.
    metric
        One that averages a loss over rows. "rmse" and "mse" give the same test.

    Examples
    --------
    >>> df = pl.DataFrame({"t": range(6), "y": 0, "new": [1, 0, 1, 0, 1, 1], "old": [2, 3, 1] * 2})
    >>> df.reg.diebold_mariano("y", "new", baseline="old", order_by="t")["p_value"].round(3).item()
    0.051
    """
    whole(1).check("horizon", horizon)
    chosen = resolve(metric)
    if chosen._traits.better not in ("lower", "higher"):
        raise ValueError(
            f"`diebold_mariano` needs a loss, and a lower {chosen._name} is not better"
        )
    carry = {"order_by": order_by}
    job = Job(
        frame,
        actual,
        predicted,
        by=by,
        weights=weights,
        metrics=chosen,
        baseline=baseline,
        carry=carry,
    )
    job.layout.check_names(_COLUMNS)
    if job.sources["order_by"][0].dtype in (pl.String, pl.Categorical):
        raise TypeError(
            "`order_by` is text, which may not sort in time order: convert it with "
            "`.str.to_date()` or the like"
        )
    (chosen,), series = job.layout.metrics, [*job.layout.keys, MODEL]

    def step(model: Model) -> Iterable[pl.Expr]:
        (floats,) = model.floats
        rival = floats | {chosen._positional[1]: model.shared["baseline"]}
        own, other = (RowLoss(chosen, side, "diebold_mariano") for side in (floats, rival))
        gap = own.sign * (own.term - other.term)
        rows = DirectRows([gap], floats.get("weights"))
        yield rows.count().cast(pl.Int64).alias("n")
        yield rows.total_weight().alias("weight")
        yield rows.mean(gap).alias("gap")
        yield rows._any(own.gives_null).alias("gives_null")

    steps = collect(job.by_model([*job.layout.keys, "order_by"], step))
    if steps["order_by"].has_nulls():
        raise ValueError("`order_by` has nulls, whose rows have no place in time: leave them out")
    ordered = steps.sort("order_by").group_by(series).agg(pl.col("n").sum(), *_statistic(horizon))
    table = ordered.with_columns(p_value=two_sided(ordered["statistic"], ordered["steps"] - 1))
    return warn_of_nan(job.layout.present(table, _COLUMNS), ["statistic"])


def _statistic(horizon: int) -> tuple[pl.Expr, pl.Expr]:
    weight, gap = (pl.col(name).filter(pl.col("n") > 0) for name in ("weight", "gap"))
    steps, share = gap.len().cast(pl.Float64), weight / weight.sum()
    mean = (share * gap).sum()
    pull = share * (gap - mean)
    # The sum of the autocovariances at lags below the horizon, in both directions.
    earlier = pull.cum_sum().shift(1, fill_value=0) - pull.cum_sum().shift(horizon, fill_value=0)
    variance = pull.dot(pull + 2 * earlier)
    correction = (steps + 1 - 2 * horizon + horizon * (horizon - 1) / steps) / steps
    testable = (steps > horizon) & (variance > 0) & (gap.min() != gap.max())
    testable &= ~pl.col("gives_null").any()
    statistic = pl.when(testable | ~mean.is_finite()).then(mean * (correction / variance).sqrt())
    return statistic.alias("statistic"), steps.alias("steps")
