"""Metrics of arrays, for scikit-learn and the boosters."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from .definition import Definition
from .direction import Direction
from .inputs import Shape, as_floats, is_number
from .lazy import np, sklearn_metrics
from .warning import warn

_MIN_STREAMED_ROWS = 200_000  # below this, the streaming engine takes longer to start than it saves


def select(frame: pl.DataFrame, expression: pl.Expr, *, merges: bool) -> pl.Series:
    """Evaluate an expression on the quicker engine.

    A metric that merges streams, which keeps its terms in the cache. A sort is quicker in memory.
    """
    if merges and frame.height >= _MIN_STREAMED_ROWS:
        return frame.lazy().select(expression).collect(engine="streaming").to_series()
    return frame.select(expression).to_series()


def as_series(values: Any, role: str, shape: Shape = "number") -> pl.Series:
    """An array, a list, or a Series of pandas or Polars. What is masked or NA becomes null."""
    if not isinstance(values, pl.Series | list | tuple | range):
        values = _as_array(values)
        if shape == "number" and values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if shape == "number" and values.ndim != 1:
            raise ValueError(
                f"`{role}` must have one number for each row, but has shape {values.shape}"
            )
        values = values.tolist() if values.dtype == object or values.mask.any() else values.data
    return pl.Series(role, values, strict=False)


def _as_array(values: Any) -> Any:
    is_frame = hasattr(values, "columns")
    if isinstance(values, pl.DataFrame) and values.null_count().sum_horizontal().item():
        values = values.rows()
    types = (
        values.dtypes if is_frame and hasattr(values, "iloc") else [getattr(values, "dtype", None)]
    )
    if any(hasattr(dtype, "na_value") for dtype in types):  # pandas' nullable types
        return np.ma.array(values.to_numpy(dtype=object), mask=np.asarray(values.isna()))
    return np.ma.asarray(values)


def _split_targets(values: Any) -> list[Any]:
    """The columns of a matrix, or else the values themselves."""
    is_listed = isinstance(values, list | tuple) and not (values and hasattr(values[0], "__len__"))
    if is_listed or isinstance(values, str | pl.Series | pl.Expr | range) or is_number(values):
        return [values]
    array = _as_array(values)
    return list(array.T) if array.ndim == 2 else [array]


def target_scores(
    metric: Definition, actual: Any, predicted: Any, weights: Any
) -> list[float | None]:
    """The score of each column of the actual."""
    actuals = _split_targets(actual)
    predictions = _split_targets(predicted) if len(actuals) > 1 else [predicted]
    if len(actuals) != len(predictions):
        raise ValueError(
            f"shapes differ: {len(actuals)} columns of actuals, {len(predictions)} of predictions"
        )
    return [
        _score_target(metric, *pair, weights) for pair in zip(actuals, predictions, strict=True)
    ]


def mean_score(scores: Sequence[Any]) -> Any:
    return None if None in scores else sum(scores) / len(scores)


def _score_target(metric: Definition, actual: Any, predicted: Any, weights: Any) -> float | None:
    _require_prediction(metric)
    given = {"actual": actual, "prediction": predicted}
    inputs: dict[str, tuple[str, Shape, Any]] = {
        f"{i}": (str(path[0]), declared.shape, given[declared.owner] if column is None else column)
        for i, (path, (declared, column)) in enumerate(metric.bindings.items())
    }
    if weights is not None:
        inputs["weights"] = ("weights", "number", weights)
    columns: dict[str, pl.Series] = {}
    for name, (role, shape, values) in inputs.items():
        if isinstance(values, str | pl.Expr):
            raise TypeError(
                f"`score` takes arrays, and `{role}` names a column: call the metric itself"
            )
        row_count = len(columns["0"]) if columns else 1
        series = as_series([values] * row_count if is_number(values) else values, role, shape)
        if columns and len(series) != row_count:
            raise ValueError(f"lengths differ: {row_count} actuals, {len(series)} in `{role}`")
        if series.dtype != pl.Float64 or shape == "samples":
            series = pl.select(as_floats(pl.lit(series), series.dtype, role, shape)).to_series()
        columns[name] = series
    build = _cached_expression if metric.family and not metric.column_options else _build_expression
    expression = build(metric, weights is not None)
    return select(pl.DataFrame(columns), expression, merges=metric.state.merges).item()  # type: ignore[no-any-return]


def _build_expression(metric: Definition, weighted: bool) -> pl.Expr:
    metric.state  # noqa: B018 - tracing refuses a formula that goes around `rows`
    columns = {path: pl.col(f"{i}") for i, path in enumerate(metric.bindings)}
    return metric.expression(columns, pl.col("weights") if weighted else None).cast(pl.Float64)


_cached_expression = functools.lru_cache(maxsize=64)(_build_expression)


class _Gain:
    """A metric as scikit-learn calls one, with greater better. Unlike a closure it pickles."""

    def __init__(self, metric: Any) -> None:
        self.metric = metric
        self.__name__ = metric.name

    def __call__(self, y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
        definition = self.metric._definition
        scores = pl.Series(
            target_scores(definition, y_true, y_pred, sample_weight), dtype=pl.Float64
        )
        # Signed first, so that the biases of several targets do not cancel.
        value = mean_score(pl.select(-definition.direction.badness(pl.lit(scores)))[:, 0].to_list())
        if value is None or math.isnan(value):
            cause = (
                "has no value, as with a constant target"
                if value is None
                else "is NaN: the data is bad"
            )
            warn(f"{self.__name__} {cause}. The scorer gives NaN, which ranks no candidate.")
            return math.nan
        return float(value)


def scorer_for(metric: Any, definition: Definition) -> Any:
    _require_prediction(definition)
    if definition.direction == Direction.NEITHER:
        raise ValueError(
            f"a scorer must rank models, and neither a lower nor a higher {definition.name} "
            "is better"
        )
    if not all(is_number(binding.column) for binding in definition.column_options.values()):
        raise ValueError(
            f"a scorer sees only y and the predictions, so the options of {definition.name} "
            "must be numbers"
        )
    try:
        make_scorer = sklearn_metrics.make_scorer
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            "`scorer` needs scikit-learn: run `pip install scikit-learn`"
        ) from None
    return make_scorer(_Gain(metric))


def _require_prediction(metric: Definition) -> None:
    if metric.prediction is None:
        raise TypeError(
            f"{metric.name} takes bounds or quantiles, not one prediction: for arrays, call it as "
            f"`pl.Series(actual).reg.{metric.kind}(...)`"
        )
