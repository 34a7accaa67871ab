"""The decorators `metric` and `loss`, with which users define their own metrics."""

import functools
import inspect
import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Concatenate, Literal, Protocol, TypeAlias, overload

import polars as pl

from .definition import ANY_VALUE, Definition, RowLoss
from .direction import Direction
from .inputs import ACTUAL, PREDICTION, Input, as_list
from .metric import Better, Metric, P
from .options import one_of
from .rows import Rows

Formula: TypeAlias = Callable[Concatenate[Rows, P], pl.Expr]


class _MetricDecorator(Protocol):
    """The type of the decorator that `metric(...)` returns when it is given only options."""

    def __call__(self, formula: Formula[P], /) -> Metric[P]: ...


class _LossDecorator(Protocol):
    """The type of the decorator that `loss(...)` returns when it is given only options."""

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
    """Define a custom metric from aggregates such as means and variances. Use it as a decorator.

    The built-in metrics are defined in the same way.

    Parameters
    ----------
    formula
        A function of `(rows, actual, predicted, *, options...)` that returns an expression built
        from the aggregates of `rows`, such as `rows.mean(...)` (see `Rows`). The metric takes the
        function's name. Any further positional arguments are columns. To use the metric in a table,
        set those with `with_options`.
    better
        Which values are better: "lower", "higher", "zero" (nearer to 0) or "neither".
    range
        The lowest and highest value that the metric can take. Results and the bounds of intervals
        are clipped to this range.
    columns
        The names of the keyword options whose values are columns of the frame.

    Examples
    --------
    >>> @rm.metric(better="neither")
    ... def spread_ratio(rows, actual, predicted):
    ...     return rows.divide(rows.variance(predicted), rows.variance(actual), "no spread")
    >>> pl.DataFrame({"y": [0, 4], "p": [1, 3]}).select(spread_ratio("y", "p")).item()
    0.25
    """
    define = functools.partial(_define, "to prove", better=better, range=range, columns=columns)
    return define if formula is None else define(formula)


@overload
def loss(row_loss: Callable[P, pl.Expr], /) -> Metric[P]: ...
@overload
def loss(
    *, better: Better = ..., range: tuple[float, float] = ..., columns: Sequence[str] = ...
) -> _LossDecorator: ...
def loss(row_loss: Callable[..., pl.Expr] | None = None, /, **traits: Any) -> Any:
    """Define a custom metric as the weighted mean of a per-row loss. Use it as a decorator.

    Parameters
    ----------
    row_loss
        A function of `(actual, predicted, *, options...)` that returns an expression for each row's
        loss. Any further positional arguments are columns. To use the metric in a table, set those
        with `with_options`.
    **traits
        `better`, `range` and `columns`, as for `metric`.

    Examples
    --------
    >>> @rm.loss
    ... def shortfall(actual, predicted):
    ...     return (actual - predicted).clip(0)
    >>> pl.DataFrame({"y": [5, 5], "p": [2, 9]}).select(shortfall("y", "p")).item()
    1.5
    """

    def define(row_loss: Callable[..., pl.Expr]) -> Any:
        """Return the `Metric` that is the weighted mean of `row_loss`."""

        @functools.wraps(row_loss)
        def formula(rows: Rows, /, **arguments: Any) -> pl.Expr:
            return rows.mean(row_loss(**arguments))

        first = inspect.Parameter("rows", inspect.Parameter.POSITIONAL_ONLY)
        rest = inspect.signature(row_loss).parameters.values()
        vars(formula)["__signature__"] = inspect.Signature([first, *rest])
        return _define(RowLoss(), formula, **traits)

    return define if row_loss is None else define(row_loss)


def _define(
    loss: RowLoss | Literal["to prove"],
    formula: Formula[...],
    *,
    better: Better = "lower",
    range: tuple[float, float] = ANY_VALUE,
    columns: Sequence[str] = (),
) -> Metric[...]:
    """Check a user's formula and its declared traits, and return the `Metric` made from them.

    `loss` says how the metric follows a mean row loss. With "to prove", that is worked out from the
    formula when it is first needed.
    """
    one_of(*map(str, Direction)).check("better", better)
    if not range[0] < range[1]:
        raise ValueError(f"`range` must be (lowest, highest), got {range!r}")
    name = formula.__name__
    parameters = inspect.signature(formula).parameters
    positional = [key for key, p in parameters.items() if p.kind != p.KEYWORD_ONLY][1:]
    if len(positional) < 2:
        raise TypeError(
            f"{name} must take `(rows, actual, predicted)` under `rm.metric`, "
            "or `(actual, predicted)` under `rm.loss`"
        )
    if unknown := set(as_list(columns)) - set(parameters):
        raise ValueError(f"`columns` names {sorted(unknown)}, which are not arguments")
    actual, predicted, *further = positional
    # A signature cannot say which arguments map quantile levels to columns, so any of them may.
    inputs = dict.fromkeys([*further, *as_list(columns)], Input("shared", levels=True))
    definition = Definition(
        formula,
        kind=name,
        name=name,
        identity=uuid.uuid4().hex,
        inputs=inputs | {actual: ACTUAL, predicted: replace(PREDICTION, levels=True)},
        direction=Direction(better),
        range=(float(range[0]), float(range[1])),
        loss=loss,
        guarded=True,
    )
    return Metric(definition)
