"""Scoring of in-memory arrays, for `Metric.score`, scikit-learn and boosting libraries."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from .arrays import as_float_series, as_series, column_names, require_aligned_indexes
from .definition import Definition, Path
from .direction import Direction
from .engines import collect, is_small
from .faults import FoundCause, counts_of_causes, describe_causes
from .inputs import Shape, is_number
from .lazy import np, sklearn_metrics
from .matching import require_same_order
from .reductions import Register
from .score import Score
from .warning import warn

_WEIGHTS = "weights"


def select(frame: pl.DataFrame, *steps: Sequence[pl.Expr], merges: bool) -> pl.Series:
    """Select each of the `steps` in turn with the quicker engine, and return the first column.

    A metric that `merges` is streamed on a large frame, which keeps its terms in the CPU cache. One
    that sorts is quicker in memory.
    """
    query = functools.reduce(pl.LazyFrame.select_seq, steps, frame.lazy())
    return collect(query, frame.height if merges else 0).to_series()


def target_scores(
    metric: Definition, actual: Any, predicted: Any, weights: Any
) -> list[float | None]:
    """Return the metric's value for each target, that is, each column of `actual`.

    A one-dimensional `actual` gives a list of one. A value is None where the metric is null. If
    one is NaN, a warning gives the cause.
    """
    _require_prediction(metric)
    targets = _frames_by_target(metric, actual, predicted, weights)
    build = _cached_steps if metric.is_cacheable else _steps
    steps = build(metric, weights is not None, all(is_small(rows.height) for rows in targets))
    scores = [select(rows, *steps, merges=metric.state.merges).item() for rows in targets]
    if math.isnan(mean_score(scores) or 0):
        explanation = _explain_nan(_as_score(metric, weights is not None), pl.concat(targets))
        warn(f"{metric.name} came out NaN: {explanation}")
    return scores


def _explain_nan(score: Score, rows: pl.DataFrame) -> str:
    counts = [count for count in counts_of_causes(score) if not count.cause.gives_null]
    found = rows.select(count.rows.alias(f"{i}") for i, count in enumerate(counts)).row(0)
    return describe_causes(
        [
            FoundCause(f"`{slot}`{cause.text}" if slot else cause.text, n)
            for (cause, _, slot), n in zip(counts, found, strict=True)
            if n
        ]
    )


def mean_score(scores: Sequence[Any]) -> Any:
    """Return the plain mean of the scores, or None if any of them is None."""
    return None if None in scores else sum(scores) / len(scores)


def _frames_by_target(
    metric: Definition, actual: Any, predicted: Any, weights: Any
) -> list[pl.DataFrame]:
    """Return a frame of floats for each target, with a column for each of the metric's inputs.

    Raise if the arrays differ in length, or if their names or indexes go against their order.
    """
    supplied = {"actual": actual, "prediction": predicted}
    given = {
        _slot(path): (supplied[declared.owner] if column is None else column, declared.shape)
        for path, (declared, column) in metric.bindings.items()
    }
    if weights is not None:
        given[_WEIGHTS] = (weights, "number")
    shapes = {role: shape for role, (_, shape) in given.items()}
    columns: dict[str, pl.Series] = {}
    for role, (values, shape) in given.items():
        if isinstance(values, str | pl.Expr):
            raise TypeError(
                f"`score` takes arrays, and `{role}` names a column: call the metric itself"
            )
        row_count = next(map(len, columns.values()), None)
        if is_number(values):
            values = np.full(1 if row_count is None else row_count, float(values))
        columns[role] = as_series(values, role, shape)
        if row_count not in (None, len(columns[role])):
            raise ValueError(
                f"lengths differ: {row_count} actuals, {len(columns[role])} in `{role}`"
            )
    require_aligned_indexes({role: values for role, (values, _) in given.items()})
    actuals, predictions = (columns[_slot(p)] for p in metric.bindings if metric.is_filled_in(p[0]))
    pairs = _pairs_by_target(actuals, predictions, column_names(actual), column_names(predicted))
    frames = (columns | {a.name: a, p.name: p} for a, p in pairs)
    return [pl.DataFrame([_one_per_row(c, shapes[c.name]) for c in f.values()]) for f in frames]


def _pairs_by_target(
    actuals: pl.Series, predictions: pl.Series, names: Sequence[str], predicted_names: Sequence[str]
) -> list[tuple[pl.Series, pl.Series]]:
    """Return the actuals and the predictions of each target. A matrix has a target per column.

    The names are those of the columns of two frames, which pair by name if they have the same ones.
    """
    if actuals.dtype != pl.Array:
        return [(actuals, predictions)]
    count, predicted_count = (getattr(each.dtype, "size", 1) for each in (actuals, predictions))
    if count != predicted_count:
        raise ValueError(
            f"shapes differ: {count} columns of actuals, {predicted_count} of predictions"
        )
    order: Sequence[int] = range(count)
    if len(set(names)) == count and set(names) == set(predicted_names):
        order = [predicted_names.index(name) for name in names]
    elif names and predicted_names and [*map(str, order)] not in (names, predicted_names):
        # Labels of 0, 1, 2, ... are what pandas gives to any matrix.
        require_same_order(names, predicted_names)
    return [(actuals.arr.get(i), predictions.arr.get(j)) for i, j in enumerate(order)]


def _one_per_row(series: pl.Series, shape: Shape) -> pl.Series:
    """Return an input as floats. Raise ValueError if it is a matrix in place of a column."""
    if shape == "number" and isinstance(series.dtype, pl.Array):
        raise ValueError(
            f"`{series.name}` must have one number for each row, but has shape "
            f"{(len(series), *series.dtype.shape)}"
        )
    return as_float_series(series, shape)


def _slot(path: Path) -> str:
    return " ".join(map(str, path))


def _as_score(metric: Definition, weighted: bool) -> Score:
    """Return the metric bound to the columns of `_frames_by_target`."""
    slots = {path: _slot(path) for path in metric.bindings}
    return Score(metric, slots, _WEIGHTS if weighted else None)


def _steps(metric: Definition, weighted: bool, has_few_rows: bool) -> list[list[pl.Expr]]:
    """Return what to select, one step after another, to get the metric's value."""
    score = _as_score(metric, weighted)
    if not (score.is_smooth and metric.is_trusted and has_few_rows):
        return [[score.expression()]]
    # On few rows, a second step is quicker than binding the aggregates inside one expression.
    state = score.state(Register())
    read = sorted({*state.value.meta.root_names()})
    aggregates = [state.reductions[name].aggregate().alias(name) for name in read]
    return [aggregates, [state.value.cast(pl.Float64)]]


_cached_steps = functools.lru_cache(maxsize=64)(_steps)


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
        if value is None:
            warn(
                f"{self.__name__} has no value, as with a constant target. The scorer gives NaN, "
                "which ranks no candidate."
            )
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
