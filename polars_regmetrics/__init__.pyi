# Written by tools/generate.py.
# mypy: disable-error-code="override"
# pyright: reportIncompatibleMethodOverride=false
from collections.abc import Mapping
from typing import Any, Literal

import polars as pl

from ._core.custom import loss as loss
from ._core.custom import metric as metric
from ._core.inputs import Column as Column
from ._core.metric import Metric as Metric
from ._core.rows import Rows as Rows
from ._core.warning import RegmetricsWarning as RegmetricsWarning
from ._diagnosis.bands import bands as bands
from ._diagnosis.calibration import calibration as calibration
from ._diagnosis.concentration import concentration as concentration
from ._diagnosis.concentration import worst_rows as worst_rows
from ._diagnosis.conditions import segment_filter as segment_filter
from ._diagnosis.decomposition import decompose as decompose
from ._diagnosis.lift import lift as lift
from ._diagnosis.reliability import coverage_by_level as coverage_by_level
from ._diagnosis.worst_segments import worst_segments as worst_segments
from ._gate.check import check as check
from ._gate.outcome import Check as Check
from ._gate.outcome import CheckFailed as CheckFailed
from ._metrics.catalog import catalog as catalog
from ._metrics.distributions import pit as pit
from ._metrics.row_errors import absolute_error as absolute_error
from ._metrics.row_errors import error as error
from ._metrics.row_errors import log_error as log_error
from ._metrics.row_errors import percentage_error as percentage_error
from ._metrics.row_errors import squared_error as squared_error
from ._metrics.scaling import naive_scale as naive_scale
from ._monitoring.incidents import incidents as incidents
from ._monitoring.monitor import monitor as monitor
from ._plot.plot import plot as plot
from ._report.report import Report as Report
from ._report.report import report as report
from ._requests.models import long as long
from ._summaries.dask_cluster import summarize_files as summarize_files
from ._summaries.explain_change import explain_change as explain_change
from ._summaries.summary import Summary as Summary
from ._summaries.summary import read_summary as read_summary
from ._summaries.summary import summarize as summarize
from ._tables.audit import audit as audit
from ._tables.compare import compare as compare
from ._tables.compare_segments import compare_segments as compare_segments
from ._tables.diebold_mariano import diebold_mariano as diebold_mariano
from ._tables.evaluate import evaluate as evaluate
from ._tables.rank import rank as rank
from ._tables.rolling import rolling as rolling
from ._tables.scales import scales as scales

__version__: str

class _mae(Metric[...]):
    """Mean absolute error: `mean(|p - y|)`.

    The average size of an error, in the target's units. Predicting the median minimises it.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(pl.col("y").reg.mae("pred"))
    shape: (1, 1)
    ┌─────┐
    │ mae │
    │ --- │
    │ f64 │
    ╞═════╡
    │ 2.0 │
    └─────┘
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Mean absolute error: `mean(|p - y|)`.

        The average size of an error, in the target's units. Predicting the median minimises it.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(pl.col("y").reg.mae("pred"))
        shape: (1, 1)
        ┌─────┐
        │ mae │
        │ --- │
        │ f64 │
        ╞═════╡
        │ 2.0 │
        └─────┘
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

mae: _mae

class _mse(Metric[...]):
    """Mean squared error: `mean((p - y)²)`.

    Predicting the mean minimises it.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.mse("y", "pred").round(3)).item()
    8.667
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Mean squared error: `mean((p - y)²)`.

        Predicting the mean minimises it.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.mse("y", "pred").round(3)).item()
        8.667
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

mse: _mse

class _rmse(Metric[...]):
    """Root mean squared error: `sqrt(mse)`.

    It is in the target's units, and is more sensitive to large errors than MAE is.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2], "a": [2, 3], "b": [8, 3], "w": [1, 1]})
    >>> df.select(rm.rmse("y", pl.col("a", "b"), weights="w"))
    shape: (1, 2)
    ┌────────┬────────┐
    │ a_rmse ┆ b_rmse │
    │ ---    ┆ ---    │
    │ f64    ┆ f64    │
    ╞════════╪════════╡
    │ 1.0    ┆ 5.0    │
    └────────┴────────┘
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Root mean squared error: `sqrt(mse)`.

        It is in the target's units, and is more sensitive to large errors than MAE is.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [1, 2], "a": [2, 3], "b": [8, 3], "w": [1, 1]})
        >>> df.select(rm.rmse("y", pl.col("a", "b"), weights="w"))
        shape: (1, 2)
        ┌────────┬────────┐
        │ a_rmse ┆ b_rmse │
        │ ---    ┆ ---    │
        │ f64    ┆ f64    │
        ╞════════╪════════╡
        │ 1.0    ┆ 5.0    │
        └────────┴────────┘
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

rmse: _rmse

class _median_ae(Metric[...]):
    """Median absolute error: `median(|p - y|)`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.median_ae("y", "pred").round(3)).item()
    1.0
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Median absolute error: `median(|p - y|)`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.median_ae("y", "pred").round(3)).item()
        1.0
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

median_ae: _median_ae

class _error_quantile(Metric[...]):
    """A quantile of the absolute error: `quantile(|p - y|)`.

    It is the smallest absolute error that the fraction `quantile` of the rows does not exceed. If
    that fraction falls exactly between two errors, it is their average. NumPy calls this
    `method="averaged_inverted_cdf"`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    quantile
        The level, from 0 to 1. With 0.9, nine rows in ten have an error no larger than the result.
    accuracy
        Accept an approximate result with at most this relative error, such as 0.01. The errors are
        then counted in buckets, as in DDSketch (Masson and others, 2019). A table then needs little
        memory, and the metric merges, so it works in `rolling`, `monitor` and summaries.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.error_quantile("y", "pred", quantile=0.9).round(3)).item()
    5.0
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, quantile: float, accuracy: float | None = None) -> pl.Expr:
        """A quantile of the absolute error: `quantile(|p - y|)`.

        It is the smallest absolute error that the fraction `quantile` of the rows does not exceed. If
        that fraction falls exactly between two errors, it is their average. NumPy calls this
        `method="averaged_inverted_cdf"`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        quantile
            The level, from 0 to 1. With 0.9, nine rows in ten have an error no larger than the result.
        accuracy
            Accept an approximate result with at most this relative error, such as 0.01. The errors are
            then counted in buckets, as in DDSketch (Masson and others, 2019). A table then needs little
            memory, and the metric merges, so it works in `rolling`, `monitor` and summaries.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.error_quantile("y", "pred", quantile=0.9).round(3)).item()
        5.0
        """
    def with_options(self, *, quantile: float = ..., accuracy: float | None = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

error_quantile: _error_quantile

class _max_error(Metric[...]):
    """Largest absolute error: `max(|p - y|)`.

    Weights do not scale the errors. They only leave out the rows whose weight is 0 or null.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.max_error("y", "pred").round(3)).item()
    5.0
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Largest absolute error: `max(|p - y|)`.

        Weights do not scale the errors. They only leave out the rows whose weight is 0 or null.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.max_error("y", "pred").round(3)).item()
        5.0
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

max_error: _max_error

class _bias(Metric[...]):
    """Mean error: `mean(p - y)`.

    Positive when the model overestimates.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.bias("y", "pred").round(3)).item()
    -1.333
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Mean error: `mean(p - y)`.

        Positive when the model overestimates.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.bias("y", "pred").round(3)).item()
        -1.333
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

bias: _bias

class _huber(Metric[...]):
    """Huber loss: the mean of `e² / 2` up to `|e| = delta`, then `delta · (|e| - delta / 2)`.

    Here `e = p - y` (Huber 1964).

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    delta
        The absolute error at which the loss changes from quadratic to linear, in the target's
        units.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.huber("y", "pred", delta=2).round(3)).item()
    2.833
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, delta: float = 1.0) -> pl.Expr:
        """Huber loss: the mean of `e² / 2` up to `|e| = delta`, then `delta · (|e| - delta / 2)`.

        Here `e = p - y` (Huber 1964).

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        delta
            The absolute error at which the loss changes from quadratic to linear, in the target's
            units.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.huber("y", "pred", delta=2).round(3)).item()
        2.833
        """
    def with_options(self, *, delta: float = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

huber: _huber

class _log_cosh(Metric[...]):
    """Log-cosh loss: `mean(log(cosh(p - y)))`.

    It behaves like half the squared error for small errors, and like the absolute error for large
    ones.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.log_cosh("y", "pred").round(3)).item()
    1.58
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Log-cosh loss: `mean(log(cosh(p - y)))`.

        It behaves like half the squared error for small errors, and like the absolute error for large
        ones.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.log_cosh("y", "pred").round(3)).item()
        1.58
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

log_cosh: _log_cosh

class _within(Metric[...]):
    """Share of rows with `|p - y| ≤ tolerance`, or `|p - y| / |y| ≤ tolerance` if `relative`.

    The comparison is made in Float64, so rounding can put a borderline row outside the tolerance:
    1.1 - 1.0 is slightly more than 0.1.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    tolerance
        The largest absolute error that counts as close enough.
    relative
        Whether `tolerance` is a fraction of the actual, such as 0.1 for 10%.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.within("y", "pred", tolerance=1).round(3)).item()
    0.667
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, tolerance: float, relative: bool = False) -> pl.Expr:
        """Share of rows with `|p - y| ≤ tolerance`, or `|p - y| / |y| ≤ tolerance` if `relative`.

        The comparison is made in Float64, so rounding can put a borderline row outside the tolerance:
        1.1 - 1.0 is slightly more than 0.1.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        tolerance
            The largest absolute error that counts as close enough.
        relative
            Whether `tolerance` is a fraction of the actual, such as 0.1 for 10%.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.within("y", "pred", tolerance=1).round(3)).item()
        0.667
        """
    def with_options(self, *, tolerance: float = ..., relative: bool = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

within: _within

class _msle(Metric[...]):
    """Mean squared logarithmic error: `mean((log(1 + p) - log(1 + y))²)`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.msle("y", "pred").round(3)).item()
    0.139
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Mean squared logarithmic error: `mean((log(1 + p) - log(1 + y))²)`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.msle("y", "pred").round(3)).item()
        0.139
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

msle: _msle

class _rmsle(Metric[...]):
    """Root mean squared logarithmic error: `sqrt(msle)`.

    It measures relative error, and penalises an underestimate more than an overestimate of the same
    size.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.rmsle("y", "pred").round(3)).item()
    0.373
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Root mean squared logarithmic error: `sqrt(msle)`.

        It measures relative error, and penalises an underestimate more than an overestimate of the same
        size.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.rmsle("y", "pred").round(3)).item()
        0.373
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

rmsle: _rmsle

class _mape(Metric[...]):
    """Mean absolute percentage error, as a fraction: `mean(|p - y| / |y|)`.

    Where the actual is 0, a row's error is 0 if the prediction is also 0, and otherwise infinite.
    If many actuals are 0, `wape` is the better measure.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    zeros
        "keep" scores the rows whose actual is 0 as described above, and "drop" leaves them out.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.mape("y", "pred").round(3)).item()
    0.278
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, zeros: Literal['keep', 'drop'] = 'keep') -> pl.Expr:
        """Mean absolute percentage error, as a fraction: `mean(|p - y| / |y|)`.

        Where the actual is 0, a row's error is 0 if the prediction is also 0, and otherwise infinite.
        If many actuals are 0, `wape` is the better measure.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        zeros
            "keep" scores the rows whose actual is 0 as described above, and "drop" leaves them out.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.mape("y", "pred").round(3)).item()
        0.278
        """
    def with_options(self, *, zeros: Literal['keep', 'drop'] = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

mape: _mape

class _median_ape(Metric[...]):
    """Median absolute percentage error: `median(|p - y| / |y|)`, with zeros as in `mape`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.median_ape("y", "pred").round(3)).item()
    0.333
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Median absolute percentage error: `median(|p - y| / |y|)`, with zeros as in `mape`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.median_ape("y", "pred").round(3)).item()
        0.333
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

median_ape: _median_ape

class _smape(Metric[...]):
    """Symmetric MAPE, as in the M4 competition: `mean(2 |p - y| / (|y| + |p|))`; 0/0 is 0.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.smape("y", "pred").round(3)).item()
    0.317
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Symmetric MAPE, as in the M4 competition: `mean(2 |p - y| / (|y| + |p|))`; 0/0 is 0.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.smape("y", "pred").round(3)).item()
        0.317
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

smape: _smape

class _wape(Metric[...]):
    """Weighted absolute percentage error: `sum(|p - y|) / sum(|y|)`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.wape("y", "pred").round(3)).item()
    0.333
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Weighted absolute percentage error: `sum(|p - y|) / sum(|y|)`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.wape("y", "pred").round(3)).item()
        0.333
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

wape: _wape

class _relative_bias(Metric[...]):
    """Total error over total absolute actual: `sum(p - y) / sum(|y|)`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.relative_bias("y", "pred").round(3)).item()
    -0.222
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Total error over total absolute actual: `sum(p - y) / sum(|y|)`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.relative_bias("y", "pred").round(3)).item()
        -0.222
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

relative_bias: _relative_bias

class _nrmse(Metric[...]):
    """Normalised RMSE: `rmse` over `|mean(y)|`, `max(y) - min(y)` or `sqrt(var(y))`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    normalize
        What to divide by: the absolute "mean" of the actuals, their "range", or their standard
        deviation, "std".
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.nrmse("y", "pred").round(3)).item()
    0.491
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, normalize: Literal['mean', 'range', 'std'] = 'mean') -> pl.Expr:
        """Normalised RMSE: `rmse` over `|mean(y)|`, `max(y) - min(y)` or `sqrt(var(y))`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        normalize
            What to divide by: the absolute "mean" of the actuals, their "range", or their standard
            deviation, "std".
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.nrmse("y", "pred").round(3)).item()
        0.491
        """
    def with_options(self, *, normalize: Literal['mean', 'range', 'std'] = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

nrmse: _nrmse

class _r2(Metric[...]):
    """Coefficient of determination: `1 - mse / var(y)`.

    1 is perfect, 0 is no better than predicting the mean, and a negative value is worse than that.
    It is also known as the Nash-Sutcliffe efficiency. It is null if the actuals are all equal.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"shop": ["a", "a", "b"], "y": [1, 5, 7], "pred": [2, 4, 7]})
    >>> df.group_by("shop").agg(pl.col("y").reg.r2("pred")).sort("shop")
    shape: (2, 2)
    ┌──────┬──────┐
    │ shop ┆ r2   │
    │ ---  ┆ ---  │
    │ str  ┆ f64  │
    ╞══════╪══════╡
    │ a    ┆ 0.75 │
    │ b    ┆ null │
    └──────┴──────┘
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Coefficient of determination: `1 - mse / var(y)`.

        1 is perfect, 0 is no better than predicting the mean, and a negative value is worse than that.
        It is also known as the Nash-Sutcliffe efficiency. It is null if the actuals are all equal.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"shop": ["a", "a", "b"], "y": [1, 5, 7], "pred": [2, 4, 7]})
        >>> df.group_by("shop").agg(pl.col("y").reg.r2("pred")).sort("shop")
        shape: (2, 2)
        ┌──────┬──────┐
        │ shop ┆ r2   │
        │ ---  ┆ ---  │
        │ str  ┆ f64  │
        ╞══════╪══════╡
        │ a    ┆ 0.75 │
        │ b    ┆ null │
        └──────┴──────┘
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

r2: _r2

class _adjusted_r2(Metric[...]):
    """Adjusted R²: `1 - (1 - r2) (n - 1) / (n - n_features - 1)`.

    `n` is the number of rows, regardless of their weights. The result is null if there are
    `n_features + 1` rows or fewer.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    n_features
        The number of features that the model was fitted on, not counting the intercept.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.adjusted_r2("y", "pred", n_features=1).round(3)).item()
    -1.0
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, n_features: int) -> pl.Expr:
        """Adjusted R²: `1 - (1 - r2) (n - 1) / (n - n_features - 1)`.

        `n` is the number of rows, regardless of their weights. The result is null if there are
        `n_features + 1` rows or fewer.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        n_features
            The number of features that the model was fitted on, not counting the intercept.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.adjusted_r2("y", "pred", n_features=1).round(3)).item()
        -1.0
        """
    def with_options(self, *, n_features: int = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

adjusted_r2: _adjusted_r2

class _explained_variance(Metric[...]):
    """Explained variance: `1 - var(p - y) / var(y)`, which is R² that ignores any bias.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.explained_variance("y", "pred").round(3)).item()
    0.205
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Explained variance: `1 - var(p - y) / var(y)`, which is R² that ignores any bias.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.explained_variance("y", "pred").round(3)).item()
        0.205
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

explained_variance: _explained_variance

class _d2_tweedie(Metric[...]):
    """Share of Tweedie deviance explained: `1 - deviance(y, p) / deviance(y, mean(y))`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    power
        The Tweedie power, which must be at most 0 or at least 1. Power 0 gives the squared error, 1
        the Poisson deviance and 2 the gamma deviance. A power between 1 and 2 suits amounts with
        many zeros, such as insurance claims.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.d2_tweedie("y", "pred", power=1.5).round(3)).item()
    0.038
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, power: float) -> pl.Expr:
        """Share of Tweedie deviance explained: `1 - deviance(y, p) / deviance(y, mean(y))`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        power
            The Tweedie power, which must be at most 0 or at least 1. Power 0 gives the squared error, 1
            the Poisson deviance and 2 the gamma deviance. A power between 1 and 2 suits amounts with
            many zeros, such as insurance claims.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.d2_tweedie("y", "pred", power=1.5).round(3)).item()
        0.038
        """
    def with_options(self, *, power: float = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

d2_tweedie: _d2_tweedie

class _d2_pinball(Metric[...]):
    """Share of pinball loss explained: `1 - pinball(y, p) / pinball(y, that quantile of y)`.

    This is the R¹ of Koenker and Machado (1999).

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    quantile
        The quantile level that the model predicts, between 0 and 1.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.d2_pinball("y", "pred", quantile=0.5).round(3)).item()
    0.143
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, quantile: float) -> pl.Expr:
        """Share of pinball loss explained: `1 - pinball(y, p) / pinball(y, that quantile of y)`.

        This is the R¹ of Koenker and Machado (1999).

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        quantile
            The quantile level that the model predicts, between 0 and 1.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.d2_pinball("y", "pred", quantile=0.5).round(3)).item()
        0.143
        """
    def with_options(self, *, quantile: float = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

d2_pinball: _d2_pinball

class _d2_absolute_error(Metric[...]):
    """Share of absolute error explained: `1 - mae(y, p) / mae(y, median(y))`.

    The R¹ of Koenker and Machado (1999), at the median.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.d2_absolute_error("y", "pred").round(3)).item()
    0.143
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Share of absolute error explained: `1 - mae(y, p) / mae(y, median(y))`.

        The R¹ of Koenker and Machado (1999), at the median.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.d2_absolute_error("y", "pred").round(3)).item()
        0.143
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

d2_absolute_error: _d2_absolute_error

class _pearson(Metric[...]):
    """Pearson's correlation: `cov(y, p) / sqrt(var(y) var(p))`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.pearson("y", "pred").round(3)).item()
    0.721
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Pearson's correlation: `cov(y, p) / sqrt(var(y) var(p))`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.pearson("y", "pred").round(3)).item()
        0.721
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

pearson: _pearson

class _spearman(Metric[...]):
    """Spearman's correlation: `pearson` of the ranks, ties sharing their mean rank.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.spearman("y", "pred").round(3)).item()
    0.866
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Spearman's correlation: `pearson` of the ranks, ties sharing their mean rank.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.spearman("y", "pred").round(3)).item()
        0.866
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

spearman: _spearman

class _concordance(Metric[...]):
    """Concordance correlation: `2 cov(y, p) / (var(y) + var(p) + bias²)`.

    This is Lin's (1989) concordance correlation coefficient. It is null if the actuals are all
    equal.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.concordance("y", "pred").round(3)).item()
    0.188
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Concordance correlation: `2 cov(y, p) / (var(y) + var(p) + bias²)`.

        This is Lin's (1989) concordance correlation coefficient. It is null if the actuals are all
        equal.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.concordance("y", "pred").round(3)).item()
        0.188
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

concordance: _concordance

class _kge(Metric[...]):
    """Kling-Gupta efficiency: `1 - sqrt((r - 1)² + (α - 1)² + (β - 1)²)`.

    From Gupta and others (2009). `r` is `pearson`, `α = sqrt(var(p) / var(y))` and `β = mean(p) /
    mean(y)`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.kge("y", "pred").round(3)).item()
    0.087
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Kling-Gupta efficiency: `1 - sqrt((r - 1)² + (α - 1)² + (β - 1)²)`.

        From Gupta and others (2009). `r` is `pearson`, `α = sqrt(var(p) / var(y))` and `β = mean(p) /
        mean(y)`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.kge("y", "pred").round(3)).item()
        0.087
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

kge: _kge

class _gini(Metric[...]):
    """Normalised Gini coefficient: `cov(y, rank(p)) / cov(y, rank(y))`.

    It measures how well the predictions order the rows. Rows with tied predictions share their mean
    rank, so their order in the frame does not matter.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.gini("y", "pred").round(3)).item()
    0.643
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Normalised Gini coefficient: `cov(y, rank(p)) / cov(y, rank(y))`.

        It measures how well the predictions order the rows. Rows with tied predictions share their mean
        rank, so their order in the frame does not matter.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.gini("y", "pred").round(3)).item()
        0.643
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

gini: _gini

class _tweedie_deviance(Metric[...]):
    """Mean Tweedie deviance: `mean(2 (max(y, 0)^b / (a b) - y p^a / a + p^b / b))`.

    Here `a = 1 - power` and `b = 2 - power`. Where either is 0, the limit of the formula is used
    (Jørgensen 1987).

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    power
        The Tweedie power, which must be at most 0 or at least 1. Power 0 gives the squared error, 1
        the Poisson deviance and 2 the gamma deviance. A power between 1 and 2 suits amounts with
        many zeros, such as insurance claims.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.tweedie_deviance("y", "pred", power=1.5).round(3)).item()
    0.559
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, power: float) -> pl.Expr:
        """Mean Tweedie deviance: `mean(2 (max(y, 0)^b / (a b) - y p^a / a + p^b / b))`.

        Here `a = 1 - power` and `b = 2 - power`. Where either is 0, the limit of the formula is used
        (Jørgensen 1987).

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        power
            The Tweedie power, which must be at most 0 or at least 1. Power 0 gives the squared error, 1
            the Poisson deviance and 2 the gamma deviance. A power between 1 and 2 suits amounts with
            many zeros, such as insurance claims.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.tweedie_deviance("y", "pred", power=1.5).round(3)).item()
        0.559
        """
    def with_options(self, *, power: float = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

tweedie_deviance: _tweedie_deviance

class _poisson_deviance(Metric[...]):
    """Mean Poisson deviance: `mean(2 (y log(y / p) - y + p))`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.poisson_deviance("y", "pred").round(3)).item()
    1.379
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Mean Poisson deviance: `mean(2 (y log(y / p) - y + p))`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.poisson_deviance("y", "pred").round(3)).item()
        1.379
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

poisson_deviance: _poisson_deviance

class _gamma_deviance(Metric[...]):
    """Mean gamma deviance: `mean(2 (log(p / y) + y / p - 1))`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.gamma_deviance("y", "pred").round(3)).item()
    0.23
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None) -> pl.Expr:
        """Mean gamma deviance: `mean(2 (log(p / y) + y / p - 1))`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.gamma_deviance("y", "pred").round(3)).item()
        0.23
        """
    def with_options(self) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

gamma_deviance: _gamma_deviance

class _mase(Metric[...]):
    """Mean absolute scaled error: `mean(|p - y| / scale)`.

    From Hyndman and Koehler (2006). Each row's error is divided by that row's scale. To score each
    series and then average, as the M competitions do, pass `per=` to a table function such as
    `evaluate`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    scale
        A number or a column by which each row's loss is divided, usually from `scales` or
        `naive_scale`. If the scale is 0 in any row, the result is null.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.mase("y", "pred", scale=4).round(3)).item()
    0.5
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, scale: Column) -> pl.Expr:
        """Mean absolute scaled error: `mean(|p - y| / scale)`.

        From Hyndman and Koehler (2006). Each row's error is divided by that row's scale. To score each
        series and then average, as the M competitions do, pass `per=` to a table function such as
        `evaluate`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        scale
            A number or a column by which each row's loss is divided, usually from `scales` or
            `naive_scale`. If the scale is 0 in any row, the result is null.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.mase("y", "pred", scale=4).round(3)).item()
        0.5
        """
    def with_options(self, *, scale: Column = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

mase: _mase

class _rmsse(Metric[...]):
    """Root mean squared scaled error: `sqrt(mean((p - y)² / scale))`.

    This is the metric of the M5 competition. Compute its scale with `power=2`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    scale
        A number or a column by which each row's loss is divided, usually from `scales` or
        `naive_scale`. If the scale is 0 in any row, the result is null.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.rmsse("y", "pred", scale=4).round(3)).item()
    1.472
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, scale: Column) -> pl.Expr:
        """Root mean squared scaled error: `sqrt(mean((p - y)² / scale))`.

        This is the metric of the M5 competition. Compute its scale with `power=2`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        scale
            A number or a column by which each row's loss is divided, usually from `scales` or
            `naive_scale`. If the scale is 0 in any row, the result is null.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.rmsse("y", "pred", scale=4).round(3)).item()
        1.472
        """
    def with_options(self, *, scale: Column = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

rmsse: _rmsse

class _skill(Metric[...]):
    """Skill score: `1 - metric(y, p) / metric(y, baseline)`, on the rows that both have.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    baseline
        The predictions to compare with.
    metric
        A metric of point predictions for which lower is better, as a name or a metric object. The
        skill score merges if this metric does.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.skill("y", "pred", baseline=6, metric="mae").round(3)).item()
    0.25
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, baseline: Column, metric: Any = 'rmse') -> pl.Expr:
        """Skill score: `1 - metric(y, p) / metric(y, baseline)`, on the rows that both have.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        baseline
            The predictions to compare with.
        metric
            A metric of point predictions for which lower is better, as a name or a metric object. The
            skill score merges if this metric does.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.skill("y", "pred", baseline=6, metric="mae").round(3)).item()
        0.25
        """
    def with_options(self, *, baseline: Column = ..., metric: Any = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

skill: _skill

class _pinball(Metric[...]):
    """Pinball loss: the mean of `quantile · (y - p)` if y > p, else `(1 - quantile) · (p - y)`.

    This is the loss of quantile regression (Koenker and Bassett, 1978). With `scale` it is the
    scaled pinball loss of the M5 competition.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    quantile
        The quantile level that the model predicts: a number, or a column if a forecast has one row
        for each level.
    scale
        A number or a column by which each row's loss is divided, usually from `scales` or
        `naive_scale`. If the scale is 0 in any row, the result is null.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.pinball("y", "pred", quantile=0.9).round(3)).item()
    1.533
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, quantile: Column, scale: Column = None) -> pl.Expr:
        """Pinball loss: the mean of `quantile · (y - p)` if y > p, else `(1 - quantile) · (p - y)`.

        This is the loss of quantile regression (Koenker and Bassett, 1978). With `scale` it is the
        scaled pinball loss of the M5 competition.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        quantile
            The quantile level that the model predicts: a number, or a column if a forecast has one row
            for each level.
        scale
            A number or a column by which each row's loss is divided, usually from `scales` or
            `naive_scale`. If the scale is 0 in any row, the result is null.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.pinball("y", "pred", quantile=0.9).round(3)).item()
        1.533
        """
    def with_options(self, *, quantile: Column = ..., scale: Column = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

pinball: _pinball

class _coverage(Metric[...]):
    """Share of rows with `lower ≤ y ≤ upper`.

    It should be close to the nominal level of the intervals. For a one-sided interval, make the
    other bound infinite.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    lower
        The interval's lower bound: a column name, number, expression, list or selector.
    upper
        The interval's upper bound: a column name, number, expression, list or selector.
    level
        The nominal coverage of the intervals, such as 0.9, which `report` compares with the
        observed one. With `rm.long(quantile=)`, it selects the two quantiles to use as bounds.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "lo": [2, 4, 4], "hi": [6, 6, 8]})
    >>> df.select(rm.coverage("y", "lo", "hi").round(3)).item()
    0.667
    """
    def __call__(self, actual: Column, lower: Column, upper: Column, *, weights: Column | None = None, level: float | None = None) -> pl.Expr:
        """Share of rows with `lower ≤ y ≤ upper`.

        It should be close to the nominal level of the intervals. For a one-sided interval, make the
        other bound infinite.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        lower
            The interval's lower bound: a column name, number, expression, list or selector.
        upper
            The interval's upper bound: a column name, number, expression, list or selector.
        level
            The nominal coverage of the intervals, such as 0.9, which `report` compares with the
            observed one. With `rm.long(quantile=)`, it selects the two quantiles to use as bounds.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "lo": [2, 4, 4], "hi": [6, 6, 8]})
        >>> df.select(rm.coverage("y", "lo", "hi").round(3)).item()
        0.667
        """
    def with_options(self, *, lower: Column = ..., upper: Column = ..., level: float | None = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

coverage: _coverage

class _interval_width(Metric[...]):
    """Mean width of the intervals: `mean(upper - lower)`, on the rows that have an actual.

    Narrow intervals are good only if their `coverage` is adequate, so use the two metrics together.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    lower
        The interval's lower bound: a column name, number, expression, list or selector.
    upper
        The interval's upper bound: a column name, number, expression, list or selector.
    level
        The nominal coverage of the intervals, such as 0.9. With `rm.long(quantile=)`, it selects
        the two quantiles to use as bounds.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "lo": [2, 4, 4], "hi": [6, 6, 7]})
    >>> df.select(rm.interval_width("y", "lo", "hi")).item()
    3.0
    """
    def __call__(self, actual: Column, lower: Column, upper: Column, *, weights: Column | None = None, level: float | None = None) -> pl.Expr:
        """Mean width of the intervals: `mean(upper - lower)`, on the rows that have an actual.

        Narrow intervals are good only if their `coverage` is adequate, so use the two metrics together.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        lower
            The interval's lower bound: a column name, number, expression, list or selector.
        upper
            The interval's upper bound: a column name, number, expression, list or selector.
        level
            The nominal coverage of the intervals, such as 0.9. With `rm.long(quantile=)`, it selects
            the two quantiles to use as bounds.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "lo": [2, 4, 4], "hi": [6, 6, 7]})
        >>> df.select(rm.interval_width("y", "lo", "hi")).item()
        3.0
        """
    def with_options(self, *, lower: Column = ..., upper: Column = ..., level: float | None = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

interval_width: _interval_width

class _interval_score(Metric[...]):
    """Interval score: `mean(upper - lower + 2 / (1 - level) · distance of y outside)`.

    This is Winkler's (1972) score. With `scale` it is the mean scaled interval score (MSIS) of the
    M4 competition.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    lower
        The interval's lower bound: a column name, number, expression, list or selector.
    upper
        The interval's upper bound: a column name, number, expression, list or selector.
    level
        The nominal coverage of the central interval, such as 0.95.
    scale
        A number or a column by which each row's loss is divided, usually from `scales` or
        `naive_scale`. If the scale is 0 in any row, the result is null.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "lo": [2, 4, 4], "hi": [6, 6, 8]})
    >>> df.select(rm.interval_score("y", "lo", "hi", level=0.8).round(3)).item()
    10.0
    """
    def __call__(self, actual: Column, lower: Column, upper: Column, *, weights: Column | None = None, level: float, scale: Column = None) -> pl.Expr:
        """Interval score: `mean(upper - lower + 2 / (1 - level) · distance of y outside)`.

        This is Winkler's (1972) score. With `scale` it is the mean scaled interval score (MSIS) of the
        M4 competition.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        lower
            The interval's lower bound: a column name, number, expression, list or selector.
        upper
            The interval's upper bound: a column name, number, expression, list or selector.
        level
            The nominal coverage of the central interval, such as 0.95.
        scale
            A number or a column by which each row's loss is divided, usually from `scales` or
            `naive_scale`. If the scale is 0 in any row, the result is null.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "lo": [2, 4, 4], "hi": [6, 6, 8]})
        >>> df.select(rm.interval_score("y", "lo", "hi", level=0.8).round(3)).item()
        10.0
        """
    def with_options(self, *, lower: Column = ..., upper: Column = ..., level: float = ..., scale: Column = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

interval_score: _interval_score

class _weighted_interval_score(Metric[...]):
    """Weighted interval score: twice the pinball loss, averaged over the levels.

    If the quantiles are a median and the ends of central intervals, this is the score of the
    COVID-19 forecast hubs (Bracher and others, 2021).

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    quantiles
        A mapping from each level to its column, such as `{0.05: "p05", 0.5: "p50", 0.95: "p95"}`.
        Leave it out when the predictions come from `rm.long(quantile=)`.
    part
        Return only one component of the score: "overprediction", "underprediction" or "dispersion".
        The three add up to the full score. They need levels that are symmetric about 0.5, and
        quantiles that do not cross.
    scale
        A number or a column by which each row's loss is divided, usually from `scales` or
        `naive_scale`. If the scale is 0 in any row, the result is null.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "lo": [2, 4, 4], "hi": [6, 6, 8]})
    >>> df.select(rm.weighted_interval_score("y", {0.1: "lo", 0.9: "hi"}).round(3)).item()
    1.0
    """
    def __call__(self, actual: Column, quantiles: Mapping[float, Column], *, weights: Column | None = None, part: Literal['overprediction', 'underprediction', 'dispersion'] | None = None, scale: Column = None) -> pl.Expr:
        """Weighted interval score: twice the pinball loss, averaged over the levels.

        If the quantiles are a median and the ends of central intervals, this is the score of the
        COVID-19 forecast hubs (Bracher and others, 2021).

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        quantiles
            A mapping from each level to its column, such as `{0.05: "p05", 0.5: "p50", 0.95: "p95"}`.
            Leave it out when the predictions come from `rm.long(quantile=)`.
        part
            Return only one component of the score: "overprediction", "underprediction" or "dispersion".
            The three add up to the full score. They need levels that are symmetric about 0.5, and
            quantiles that do not cross.
        scale
            A number or a column by which each row's loss is divided, usually from `scales` or
            `naive_scale`. If the scale is 0 in any row, the result is null.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "lo": [2, 4, 4], "hi": [6, 6, 8]})
        >>> df.select(rm.weighted_interval_score("y", {0.1: "lo", 0.9: "hi"}).round(3)).item()
        1.0
        """
    def with_options(self, *, quantiles: Mapping[float, Column] = ..., part: Literal['overprediction', 'underprediction', 'dispersion'] | None = ..., scale: Column = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

weighted_interval_score: _weighted_interval_score

class _crps(Metric[...]):
    """Continuous ranked probability score of samples: `mean(E|x - y| - E|x - x'| / 2)`.

    Here `x` and `x'` are samples of a row's forecast (Gneiting and Raftery, 2007).

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    samples
        A List or an Array column. In a table function such as `evaluate`, pass it as `predicted`.
        Null samples are left out, and a row without any samples counts as missing. A NaN sample
        makes the result NaN.
    fair
        Use the fair CRPS, which leaves out each sample's distance from itself, so that a small
        ensemble is not penalised (Ferro 2014).
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 9], "draws": [[1, 2, 3, 4], [5, 6]]})
    >>> df.select(rm.crps("y", "draws").round(3)).item()
    1.812
    """
    def __call__(self, actual: Column, samples: Column, *, weights: Column | None = None, fair: bool = False) -> pl.Expr:
        """Continuous ranked probability score of samples: `mean(E|x - y| - E|x - x'| / 2)`.

        Here `x` and `x'` are samples of a row's forecast (Gneiting and Raftery, 2007).

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        samples
            A List or an Array column. In a table function such as `evaluate`, pass it as `predicted`.
            Null samples are left out, and a row without any samples counts as missing. A NaN sample
            makes the result NaN.
        fair
            Use the fair CRPS, which leaves out each sample's distance from itself, so that a small
            ensemble is not penalised (Ferro 2014).
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 9], "draws": [[1, 2, 3, 4], [5, 6]]})
        >>> df.select(rm.crps("y", "draws").round(3)).item()
        1.812
        """
    def with_options(self, *, fair: bool = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

crps: _crps

class _crps_normal(Metric[...]):
    """CRPS of a normal distribution: `mean(sd (z (2 Φ(z) - 1) + 2 φ(z) - 1 / √π))`.

    Here `z = (y - p) / sd` (Gneiting and others, 2005). It needs Polars 2.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    sd
        The predicted standard deviation: a number or a column.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.crps_normal("y", "pred", sd=2).round(3)).item()
    1.67
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, sd: Column) -> pl.Expr:
        """CRPS of a normal distribution: `mean(sd (z (2 Φ(z) - 1) + 2 φ(z) - 1 / √π))`.

        Here `z = (y - p) / sd` (Gneiting and others, 2005). It needs Polars 2.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        sd
            The predicted standard deviation: a number or a column.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.crps_normal("y", "pred", sd=2).round(3)).item()
        1.67
        """
    def with_options(self, *, sd: Column = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

crps_normal: _crps_normal

class _log_score_normal(Metric[...]):
    """Log score of a normal distribution: `mean(log(sd √(2π)) + z² / 2)`.

    This is the mean negative log-likelihood (Good 1952), with `z = (y - p) / sd`.

    Parameters
    ----------
    actual
        The observed values: a column name, a number or an expression. A list or a selector
        gives a result for each of its columns. Rows with a null in any input are left out.
    predicted
        The predictions: a column name, a number, an expression, a list or a selector.
    sd
        The predicted standard deviation: a number or a column.
    weights
        The weight of each row. Rows with a weight of 0 are left out.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.log_score_normal("y", "pred", sd=2).round(3)).item()
    2.695
    """
    def __call__(self, actual: Column, predicted: Column, *, weights: Column | None = None, sd: Column) -> pl.Expr:
        """Log score of a normal distribution: `mean(log(sd √(2π)) + z² / 2)`.

        This is the mean negative log-likelihood (Good 1952), with `z = (y - p) / sd`.

        Parameters
        ----------
        actual
            The observed values: a column name, a number or an expression. A list or a selector
            gives a result for each of its columns. Rows with a null in any input are left out.
        predicted
            The predictions: a column name, a number, an expression, a list or a selector.
        sd
            The predicted standard deviation: a number or a column.
        weights
            The weight of each row. Rows with a weight of 0 are left out.

        Examples
        --------
        >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
        >>> df.select(rm.log_score_normal("y", "pred", sd=2).round(3)).item()
        2.695
        """
    def with_options(self, *, sd: Column = ...) -> Metric[...]:
        """Return this metric with these options set, to pass in `metrics=`."""

log_score_normal: _log_score_normal
