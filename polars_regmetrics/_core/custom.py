"""Metrics of the user's own."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol, get_args, overload

import polars as pl

from .metric import Better, Formula, Metric, P, Traits
from .options import one_of
from .reductions import Rows


class _MetricDecorator(Protocol):
    def __call__(self, formula: Formula[P], /) -> Metric[P]: ...


class _LossDecorator(Protocol):
    def __call__(self, row_loss: Callable[P, pl.Expr], /) -> Metric[P]: ...


@overload
def metric(formula: Formula[P], /) -> Metric[P]: ...
@overload
def metric(
    *, better: Better = ..., range: tuple[float, float] = ..., columns: Sequence[str] = ...
) -> _MetricDecorator: ...
def metric(
    formula: Formula[...] | None = None,
    /,
    *,
    better: Better = "lower",
    range: tuple[float, float] = (-math.inf, math.inf),
    columns: Sequence[str] = (),
) -> Any:
    """Define a metric from reductions, as the built-in ones are.

    The function takes `(rows, actual, predicted, *, options...)` and combines the reductions
    of `rows` (see `Rows`). Its name becomes the metric's.

    Parameters
    ----------
    better
        Which values are better: "lower", "higher", "zero" (nearer to it) or "neither".
    range
        The values that the metric can take. Results and interval bounds are kept inside.
    columns
        Names of keyword options that are columns of the frame.

    Examples
    --------
    >>> @rm.metric(better="neither")
    ... def spread_ratio(rows, actual, predicted):
    ...     return rows.divide(rows.variance(predicted), rows.variance(actual), "no spread")
    >>> pl.DataFrame({"y": [0, 4], "p": [1, 3]}).select(spread_ratio("y", "p")).item()
    0.25
    """
    one_of(*get_args(Better)).check("better", better)
    if not range[0] < range[1]:
        raise ValueError(f"`range` must be (lowest, highest), got {range!r}")
    names = (columns,) if isinstance(columns, str) else tuple(columns)
    traits = Traits(better, range, columns=names, guarded=True)

    def define(formula: Formula[...]) -> Metric[...]:
        defined = Metric(formula, traits)
        if len(defined._positional) < 2:
            raise TypeError(
                f"{formula.__name__} must take `(rows, actual, predicted)` under `rm.metric`, "
                "or `(actual, predicted)` under `rm.loss`"
            )
        if unknown := set(names) - set(defined._parameters.parameters):
            raise ValueError(f"`columns` names {sorted(unknown)}, which are not arguments")
        return defined

    return define if formula is None else define(formula)


@overload
def loss(row_loss: Callable[P, pl.Expr], /) -> Metric[P]: ...
@overload
def loss(
    *, better: Better = ..., range: tuple[float, float] = ..., columns: Sequence[str] = ...
) -> _LossDecorator: ...
def loss(row_loss: Callable[..., pl.Expr] | None = None, /, **traits: Any) -> Any:
    """Define a metric as the weighted mean of a row-level loss.

    The function takes `(actual, predicted, *, options...)`. Traits are as for `metric`.

    Examples
    --------
    >>> @rm.loss
    ... def shortfall(actual, predicted):
    ...     return (actual - predicted).clip(0)
    >>> pl.DataFrame({"y": [5, 5], "p": [2, 9]}).select(shortfall("y", "p")).item()
    1.5
    """

    def define(row_loss: Callable[..., pl.Expr]) -> Any:
        @functools.wraps(row_loss)
        def formula(rows: Rows, /, **arguments: Any) -> pl.Expr:
            return rows.mean(row_loss(**arguments))

        first = inspect.Parameter("rows", inspect.Parameter.POSITIONAL_ONLY)
        rest = inspect.signature(row_loss).parameters.values()
        vars(formula)["__signature__"] = inspect.Signature([first, *rest])
        return metric(**traits)(formula)

    return define if row_loss is None else define(row_loss)
