"""The scale of a series, and losses that are divided by it."""

import polars as pl

from .._core.compat import after_type_check
from .._core.inputs import ACTUAL, Column, as_expr, build_on_floats, require_sortable_times
from .._core.options import NOT_NEGATIVE, POSITIVE, column_or, whole_number_rule
from .._core.rows import Cause, Reducer

SCALE_RULE = column_or(NOT_NEGATIVE)


def naive_scale(
    actual: Column, *, lag: int = 1, power: float = 1, order_by: str | pl.Expr | None = None
) -> pl.Expr:
    """Return an aggregate expression for the scale that `mase` and `rmsse` divide by.

    The scale is the in-sample error of the naive forecast: `mean(|y[t] - y[t - lag]|^power)`.
    Compute it on the training rows of each series. Differences that involve a null are left out. In
    a backtest, use `scales`, which computes each cutoff's scale without the later rows.

    Parameters
    ----------
    actual
        The values of the series.
    lag
        How many rows back the naive forecast looks: 1, or the length of a season.
    power
        1 for `mase`, and 2 for `rmsse`.
    order_by
        The time of each row, not as text. Without it, the rows must already be in time order. Note
        that a join can change their order.

    Examples
    --------
    >>> df = pl.DataFrame({"day": [3, 1, 2], "y": [7, 1, 3]})
    >>> df.select(pl.col("y").reg.naive_scale(order_by="day")).item()
    3.0
    """
    whole_number_rule(1).check("lag", lag)
    POSITIVE.check("power", power)

    def scale(y: pl.Expr) -> pl.Expr:
        """Return an aggregate: the mean loss of predicting `y` by its value `lag` rows earlier."""
        if order_by is not None:
            time = as_expr(order_by, "order_by")
            y = pl.when(time.is_not_null()).then(y).sort_by(time)
            y = after_type_check(y, time, require_sortable_times)
        return naive_loss(y, y.shift(lag), power).mean()

    return build_on_floats("naive_scale", [(ACTUAL, as_expr(actual, "actual"))], scale)


def naive_loss(actual: pl.Expr, earlier: pl.Expr, power: float) -> pl.Expr:
    """Return each row's |actual - earlier|^power, the loss of forecasting by an earlier value."""
    return (actual - earlier).abs().pow(power)


def mean_scaled_loss(rows: Reducer, loss: pl.Expr, scale: pl.Expr | None) -> pl.Expr:
    """Return an aggregate: the weighted mean of `loss / scale`, or of `loss` if `scale` is None.

    It is null if any scale is 0, and NaN if any is negative or not finite.
    """
    if scale is None:
        return rows.mean(loss)
    rows.require((scale >= 0) & scale.is_finite(), "a scale is negative or not finite")
    rows.explain(scale == 0, Cause("a scale is 0", gives_null=True))
    # A row with a scale of 0 is divided by 1, so that a NaN in it still shows in place of null.
    mean = rows.mean(loss / pl.when(scale == 0).then(1.0).otherwise(scale))
    return rows.evaluate_once(_null_if_zero_scale, mean, rows.any(scale == 0))


def _null_if_zero_scale(mean: pl.Expr, has_zero: pl.Expr) -> pl.Expr:
    """Return `mean`, or null if `has_zero`. A mean that is NaN or infinite is kept either way."""
    return pl.when(~has_zero | ~mean.is_finite()).then(mean)
