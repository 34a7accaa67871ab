"""The `.reg` namespaces: thin methods over the plain functions."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from ._core.metric import BUILT_IN
from ._metrics import catalog, row_errors  # noqa: F401 - the catalogue loads every family
from ._metrics.forecast import naive_scale

_AGGREGATES: list[Callable[..., pl.Expr]] = [*BUILT_IN.values(), naive_scale]
_PER_ROW: list[Callable[..., pl.Expr]] = [
    row_errors.error,
    row_errors.absolute_error,
    row_errors.squared_error,
    row_errors.percentage_error,
    row_errors.log_error,
]


class _Namespace:
    def __init__(self, subject: Any) -> None:
        self._subject = subject

    @classmethod
    def _offer(cls, function: Callable[..., Any], call: Callable[..., Any] | None = None) -> None:
        """Add `function` as a method, with the namespace's subject as its first argument."""

        def method(self: _Namespace, *args: Any, **kwargs: Any) -> Any:
            return (call or function)(self._subject, *args, **kwargs)

        method.__name__, method.__doc__ = function.__name__, function.__doc__
        method.__module__ = function.__module__
        vars(method)["__signature__"] = inspect.signature(function)
        setattr(cls, function.__name__, method)


class ExprNamespace(_Namespace):
    """Regression metrics, with this expression as the actual."""


class SeriesNamespace(_Namespace):
    """Regression metrics, with this Series as the actual. A metric returns a number or None."""


def _on_series(function: Callable[..., pl.Expr]) -> Callable[..., Any]:
    def call(actual: pl.Series, *args: Any, **kwargs: Any) -> Any:
        def column(value: Any) -> Any:
            if isinstance(value, Mapping):
                return {key: column(item) for key, item in value.items()}
            if isinstance(value, str) or not hasattr(value, "__len__"):
                return value
            series = value if isinstance(value, pl.Series) else pl.Series(value, strict=False)
            if len(series) != len(actual):
                raise ValueError(f"lengths differ: {len(actual)} actuals, {len(series)} values")
            return series

        options = {key: column(value) for key, value in kwargs.items()}
        result = pl.select(function(actual, *map(column, args), **options)).to_series()
        return result if function in _PER_ROW else result.item()

    return call


for _function in _AGGREGATES + _PER_ROW:
    ExprNamespace._offer(_function)
    SeriesNamespace._offer(_function, _on_series(_function))

pl.api.register_expr_namespace("reg")(ExprNamespace)
# Polars caches a registered namespace on its instance. That cycle would keep the data alive after
# `del df`, so whatever holds data gets a plain property.
setattr(pl.Series, "reg", property(SeriesNamespace))  # noqa: B010
