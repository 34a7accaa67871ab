"""The `.reg` namespaces: thin methods over the plain functions."""

import functools
import inspect
from collections.abc import Callable, Mapping
from itertools import chain, repeat
from types import MethodType
from typing import Any, NoReturn

import polars as pl

from . import _hints
from ._core.arrays import as_series, require_aligned_indexes
from ._core.inputs import Shape
from ._core.metric import BUILT_IN, Metric, resolve
from ._core.scoring import select
from ._diagnosis.bands import bands
from ._diagnosis.calibration import calibration
from ._diagnosis.concentration import concentration, worst_rows
from ._diagnosis.decomposition import decompose
from ._diagnosis.lift import lift
from ._diagnosis.reliability import coverage_by_level
from ._diagnosis.worst_segments import worst_segments
from ._gate.check import check
from ._metrics import catalog, row_errors  # noqa: F401 - the catalogue loads every family
from ._metrics.distributions import pit
from ._metrics.scaling import naive_scale
from ._monitoring.incidents import incidents
from ._monitoring.monitor import monitor
from ._plot.plot import Plot
from ._report.report import report
from ._summaries.explain_change import explain_change
from ._summaries.summary import summarize
from ._tables.audit import audit
from ._tables.compare import compare
from ._tables.compare_segments import compare_segments
from ._tables.diebold_mariano import diebold_mariano
from ._tables.evaluate import evaluate
from ._tables.rank import rank
from ._tables.rolling import rolling
from ._tables.scales import scales

_AGGREGATES: list[Callable[..., pl.Expr]] = [*BUILT_IN.values(), naive_scale]
_PER_ROW: list[Callable[..., pl.Expr]] = [
    row_errors.error,
    row_errors.absolute_error,
    row_errors.squared_error,
    row_errors.percentage_error,
    row_errors.log_error,
    pit,
]
_TABLES: list[Callable[..., Any]] = [
    evaluate,
    audit,
    summarize,
    rolling,
    compare,
    compare_segments,
    diebold_mariano,
    worst_segments,
    bands,
    calibration,
    decompose,
    concentration,
    worst_rows,
    report,
    rank,
    scales,
    check,
    explain_change,
    lift,
    monitor,
    incidents,
    coverage_by_level,
]
_EXPRESSION_NAMES = [function.__name__ for function in _AGGREGATES + _PER_ROW]
_TABLE_NAMES = [*(table.__name__ for table in _TABLES), "plot"]


class _Namespace:
    """The base of the `.reg` namespaces. Its subject is the object that `.reg` was read from."""

    def __init__(self, subject: Any) -> None:
        self._subject = subject

    @classmethod
    def _add_method(cls, function: Any) -> None:
        """Add `function` as a method, with the namespace's subject as its first argument."""
        method = property(lambda self: MethodType(function, self._subject), doc=function.__doc__)
        setattr(cls, function.__name__, method)


class _ColumnNamespace(_Namespace):
    """The base of `.reg` on expressions and Series, with errors for a wrong or missing name."""

    def __getattr__(self, name: str) -> NoReturn:
        raise _hints.column_attribute_error(name, _EXPRESSION_NAMES, _TABLE_NAMES)

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("`.reg` needs the name of a metric, as in `pl.col('y').reg.rmse('pred')`")


class ExprNamespace(_ColumnNamespace):
    """Regression metrics, with this expression as the actual."""


class SeriesNamespace(_ColumnNamespace):
    """Regression metrics, with this Series as the actual. A metric returns a number or None."""


class FrameNamespace(_Namespace):
    """Tables of regression metrics on this frame."""

    @property
    def plot(self) -> Plot:
        """Altair charts. They need the `plot` extra."""
        return Plot(self._subject)

    def __getattr__(self, name: str) -> NoReturn:
        raise _hints.frame_attribute_error(name, _EXPRESSION_NAMES, _TABLE_NAMES)


class _GroupsNamespace(_Namespace):
    """The `.reg` of a `group_by`, whose every attribute raises an error that shows what to do."""

    def __getattr__(self, name: str) -> NoReturn:
        raise _hints.group_by_attribute_error(name)


def _series_function(function: Callable[..., pl.Expr]) -> Callable[..., Any]:
    """Wrap a function that builds an expression, so that it takes Series and is evaluated at once.

    The wrapper returns a number or None for an aggregate, and a Series for a per-row function.
    """
    merges = isinstance(function, Metric) and resolve(function).merges

    parameters = list(inspect.signature(function).parameters)

    @functools.wraps(function, updated=())
    def call(actual: pl.Series, *args: Any, **kwargs: Any) -> Any:
        columns: list[pl.Series] = []  # these go in a frame, since literals do not stream
        arrays: dict[str, Any] = {}

        def as_column(role: str, value: Any) -> Any:
            """Append an array-like to `columns`, and return an expression that reads it.

            A mapping is converted value by value. Anything else is returned unchanged.
            """
            if isinstance(value, Mapping):
                return {key: as_column(f"{role}[{key}]", item) for key, item in value.items()}
            if isinstance(value, pl.Expr) and not pl.select(value, eager=False).collect_schema():
                raise pl.exceptions.ColumnNotFoundError  # a selector would pick from `columns`
            if isinstance(value, str) or not hasattr(value, "__len__"):
                return value
            shape: Shape = "samples" if role == "samples" else "number"
            # Times are not numbers to score, and as floats they could lose their order.
            series = pl.Series(value) if role == "order_by" else as_series(value, role, shape)
            if len(series) != len(actual):
                raise ValueError(f"lengths differ: {len(actual)} actuals, {len(series)} values")
            arrays[role] = value
            name = value.name if isinstance(value, pl.Series) and value.name else role
            columns.append(series.alias(f"{name} (input {len(columns) + 1})"))
            return pl.col(columns[-1].name)

        try:
            # The function itself explains an argument too many.
            roles = chain(parameters, repeat("extra"))
            inputs = [
                as_column(role, value) for role, value in zip(roles, (actual, *args), strict=False)
            ]
            options = {key: as_column(key, value) for key, value in kwargs.items()}
            require_aligned_indexes(arrays)
            expression = function(*inputs, **options)
            result = select(pl.DataFrame(columns), [expression], merges=merges)
        except pl.exceptions.ColumnNotFoundError:
            raise TypeError(
                "a Series has no frame in which to find a column: pass the values, as in "
                f"`df['y'].reg.{function.__name__}(df['pred'])`"
            ) from None
        return result if function in _PER_ROW else result.item()

    return call


for _function in _AGGREGATES + _PER_ROW:
    ExprNamespace._add_method(_function)
    SeriesNamespace._add_method(_series_function(_function))
for _table in _TABLES:
    FrameNamespace._add_method(_table)

pl.api.register_expr_namespace("reg")(ExprNamespace)
# Polars caches a registered namespace on its instance. That cycle would keep the data alive after
# `del df`, so whatever holds data gets a plain property.
for _owner, _namespace in [
    (pl.Series, SeriesNamespace),
    (pl.DataFrame, FrameNamespace),
    (pl.LazyFrame, FrameNamespace),
    (type(pl.DataFrame().group_by("key")), _GroupsNamespace),
    (type(pl.LazyFrame().group_by("key")), _GroupsNamespace),
]:
    setattr(_owner, "reg", property(_namespace))  # noqa: B010
