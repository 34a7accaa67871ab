"""Scoring of in-memory arrays, for `Metric.score`, scikit-learn and boosting libraries."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from .arrays import as_series, split_targets
from .definition import Definition
from .direction import Direction
from .inputs import Shape, as_floats, is_number
from .lazy import sklearn_metrics
from .warning import warn

_MIN_STREAMED_ROWS = 200_000  # below this, the streaming engine takes longer to start than it saves


def select(frame: pl.DataFrame, expression: pl.Expr, *, merges: bool) -> pl.Series:
    """Evaluate an expression on a frame with the quicker engine, and return it as a Series.

    A metric that `merges` is streamed on a large frame, which keeps its terms in the CPU cache. One
    that sorts is quicker in memory.
    """
    if merges and frame.height >= _MIN_STREAMED_ROWS:
        return frame.lazy().select(expression).collect(engine="streaming").to_series()
    return frame.select(expression).to_series()


def target_scores(
    metric: Definition, actual: Any, predicted: Any, weights: Any
) -> list[float | None]:
    """Return the metric's value for each target, that is, each column of `actual`.

    A one-dimensional `actual` gives a list of one. A value is None where the metric is null.
    """
    actuals = split_targets(actual)
    predictions = split_targets(predicted) if len(actuals) > 1 else [predicted]
    if len(actuals) != len(predictions):
        raise ValueError(
            f"shapes differ: {len(actuals)} columns of actuals, {len(predictions)} of predictions"
        )
    return [
        _score_target(metric, *pair, weights) for pair in zip(actuals, predictions, strict=True)
    ]


def mean_score(scores: Sequence[Any]) -> Any:
    """Return the plain mean of the scores, or None if any of them is None."""
    return None if None in scores else sum(scores) / len(scores)


def _score_target(metric: Definition, actual: Any, predicted: Any, weights: Any) -> float | None:
    """Return the metric's value on the arrays of one target, or None where the metric is null.

    Raise if the arrays differ in length, or if an input is a column name or an expression.
    """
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
    """Return the metric as a Float64 aggregate of the columns "0", "1" and so on.

    Those columns hold the metric's `bindings`, in order. If `weighted`, it also reads "weights".
    """
    metric.state  # noqa: B018 - tracing raises if the formula bypasses `rows`
    columns = {path: pl.col(f"{i}") for i, path in enumerate(metric.bindings)}
    return metric.expression(columns, pl.col("weights") if weighted else None).cast(pl.Float64)


_cached_expression = functools.lru_cache(maxsize=64)(_build_expression)


class _Gain:
    """A picklable score function for scikit-learn: the metric, signed so that greater is better.

    A call returns the mean over the targets. If that is null or NaN, it warns and returns NaN.
    """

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
                else "is NaN because of bad data"
            )
            warn(f"{self.__name__} {cause}. The scorer gives NaN, which ranks no candidate.")
            return math.nan
        return float(value)


def scorer_for(metric: Any, definition: Definition) -> Any:
    """Return a scikit-learn scorer for the metric, signed so that greater is better.

    Raise if the metric has no better direction, or needs columns besides actual and prediction.
    """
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
    """Raise a TypeError if the metric takes bounds or quantiles in place of one prediction."""
    if metric.prediction is None:
        raise TypeError(
            f"{metric.name} takes bounds or quantiles, not one prediction: for arrays, call it as "
            f"`pl.Series(actual).reg.{metric.kind}(...)`"
        )
