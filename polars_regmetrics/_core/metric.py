"""The public `Metric` class, and the registry of built-in metrics."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Hashable, Mapping
from difflib import get_close_matches
from typing import Any, Concatenate, Generic, Literal, ParamSpec, TypeAlias, overload

import polars as pl

from . import compat
from .call_hints import suggest_keywords
from .definition import Definition
from .direction import Direction
from .docstrings import full_docstring
from .inputs import SHARED, Column, as_expr, build_on_floats
from .lazy import cloudpickle
from .other_names import OTHER_NAMES
from .rows import Reducer
from .scoring import mean_score, scorer_for, target_scores

P = ParamSpec("P")
Better: TypeAlias = Literal["lower", "higher", "zero", "neither"]

BUILT_IN: dict[str, Metric[...]] = {}
STORABLE: dict[str, Metric[...]] = {}  # `BUILT_IN`, and the unlisted metrics that tables make


class Metric(Generic[P]):
    """A regression metric, such as `rm.mae`.

    Call it to get a Polars expression, or pass it in `metrics=` to a table function such as
    `evaluate`. Two metrics are equal if they have the same formula, name and options.

    Examples
    --------
    >>> rm.r2.name, rm.r2.better, rm.r2.range
    ('r2', 'higher', (-inf, 1.0))
    >>> rm.huber.with_options(delta=2) == rm.huber.with_options(delta=2.0)
    True
    """

    def __init__(self, definition: Definition) -> None:
        functools.update_wrapper(self, definition.formula, updated=())
        self._definition = definition
        if definition.family:
            self.__doc__ = full_docstring(definition)
        parameters = list(definition.signature.parameters.values())
        keyword = inspect.Parameter.KEYWORD_ONLY
        positional = sum(parameter.kind != keyword for parameter in parameters)
        parameters.insert(positional, inspect.Parameter("weights", keyword, default=None))
        self.__signature__ = inspect.Signature(parameters, return_annotation=pl.Expr)

    @property
    def name(self) -> str:
        """The name of the metric's column in a result."""
        return self._definition.name

    @property
    def better(self) -> Better:
        """Which values are better: "lower", "higher", "zero" (nearer to 0) or "neither"."""
        return self._definition.direction.value

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and highest value that the metric can take."""
        return self._definition.range

    @property
    def options(self) -> dict[str, Any]:
        """The options that `with_options` has set."""
        return dict(self._definition.options)

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> pl.Expr: ...

    @overload
    def __call__(self, *args: Column, weights: Column | None, **options: Any) -> pl.Expr: ...

    def __call__(self, *args: Any, **kwargs: Any) -> pl.Expr:
        # On small frames building the expression costs more than running it. Only calls by
        # name are cached, since an expression may hold data, and a user's formula may read globals.
        values = [*map(_name_if_column, args)]
        options = {k: _name_if_column(v) for k, v in kwargs.items()}
        is_cacheable = all(type(v) in _CACHEABLE_TYPES for v in (*values, *options.values()))
        if self._definition.family and is_cacheable:
            return _cached_expression(self._definition, *values, **options)
        return _build_expression(self._definition, *args, **kwargs)

    def with_options(self, **options: Any) -> Metric[...]:
        """Return a copy of this metric with `options` set, to pass in `metrics=`.

        If an option is a column name, it may contain `{model}`. Table functions replace that with
        the name of each model.

        Examples
        --------
        >>> rm.huber.with_options(delta=2.0)
        huber(delta=2.0)
        >>> rm.coverage.with_options(lower="{model}-lo-90", upper="{model}-hi-90").options
        {'lower': '{model}-lo-90', 'upper': '{model}-hi-90'}
        """
        if "weights" in options:
            raise TypeError("`weights` is not an option: pass it to the table, beside `metrics=`")
        return Metric(self._definition.with_arguments(**options))

    @suggest_keywords
    def score(self, actual: Any, predicted: Any, *, weights: Any = None) -> float:
        """Compute the metric on arrays, lists or Series, and return it as a number.

        Parameters
        ----------
        actual, predicted
            Values of the same length, which are paired by position. It is an error if two pandas
            indexes, or the names of two frames' columns, would pair them in another way. Pass a
            forecast's samples as a matrix, or as a list for each row. If `actual` is a matrix too,
            each column is a separate target, and the targets' scores are averaged. None, masked
            values, and pandas' NA and NaN count as missing. Any other NaN is bad data.
        weights
            The weight of each row.

        Returns
        -------
        The value, or None where the expression would give null, as for the R² of a constant target.
        A NaN comes with a warning that gives its cause.

        Examples
        --------
        >>> rm.mae.score([3, 5, 10], [4, 5, 5])
        2.0
        >>> rm.pinball.with_options(quantile=0.9).score([10, 10], [0, 20])
        5.0
        """
        return mean_score(target_scores(self._definition, actual, predicted, weights))  # type: ignore[no-any-return]

    def scorer(self) -> Any:
        """Return a scorer for scikit-learn's `scoring=`, signed so that greater is better.

        A loss is negated, and a metric that is best at 0, such as `bias`, gives minus its absolute
        value. To weight the rows, enable metadata routing and call
        `.set_score_request(sample_weight=True)` on the scorer.

        Examples
        --------
        >>> from sklearn.dummy import DummyRegressor
        >>> model = DummyRegressor().fit([[0], [0]], [1, 5])
        >>> rm.mae.scorer()(model, [[0], [0]], [1, 5])
        -2.0
        """
        return scorer_for(self, self._definition)

    def alias(self, name: str) -> Metric[P]:
        """Return a copy of this metric whose result column is called `name`.

        Use it to put one metric in a table twice, with different options.

        Examples
        --------
        >>> rm.pinball.with_options(quantile=0.9).alias("p90").name
        'p90'
        """
        return Metric(self._definition.named(name))

    def __repr__(self) -> str:
        definition = self._definition
        options = ", ".join(f"{key}={value!r}" for key, value in definition.options.items())
        alias = "" if definition.name == definition.kind else f".alias({definition.name!r})"
        return f"{definition.kind}({options}){alias}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash((self._definition.identity, self.name))

    def _key(self) -> Hashable:
        """Return what decides equality: the formula's identity, the name, and all option values."""
        definition = self._definition
        defaults = {name: p.default for name, p in definition.signature.parameters.items()}
        return definition.identity, self.name, _comparable(defaults | self.options)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle looks a function up by name, and a formula's name is taken by its metric.
        definition = self._definition
        if definition.family:
            return _built_in_with, (definition.kind, definition.name, definition.options)

        return _unpickled, (cloudpickle.dumps(definition),)


def _built_in_with(kind: str, name: str, options: Mapping[str, Any]) -> Metric[...]:
    """Return the built-in metric `kind` with these options, under the output name `name`.

    Pickles refer to this function by name.
    """
    return STORABLE[kind].with_options(**options).alias(name)


def _unpickled(definition: bytes) -> Metric[...]:
    """Return the user's metric whose `Definition` cloudpickle wrote as these bytes.

    Pickles refer to this function by name.
    """
    return Metric(cloudpickle.loads(definition))


def _comparable(value: Any) -> Any:
    """Return an option's value in a form for which `==` gives a plain bool.

    Expressions are replaced by their `meta`, and arrays and Series by lists, at any depth.
    """
    if isinstance(value, Mapping):
        return {key: _comparable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_comparable, value)]
    if isinstance(value, pl.Series) or hasattr(value, "tolist"):
        return pl.Series([value]).to_list()
    return (value.meta,) if isinstance(value, pl.Expr) else value


def _build_expression(
    definition: Definition, /, *args: Any, weights: Any = None, **options: Any
) -> pl.Expr:
    """Check the arguments of a call such as `rm.rmse("y", "pred")`, and return its expression.

    The result is an aggregate that is named after the metric.
    """
    called = definition.with_arguments(*args, **options)
    for name in called.inputs:
        if name not in called.options and called.is_filled_in(name):
            raise called.missing_argument_error(name)
    if isinstance(next(iter(called.options.values())), pl.Series):
        # As a literal it would give each group of a query the score of all the rows.
        raise TypeError(
            f"`rm.{called.kind}` makes an expression, from names of columns. For a number, write "
            f"`rm.{called.kind}.score(df['y'], df['pred'])`, or `df['y'].reg.{called.kind}(...)`"
        )
    inputs = [
        (declared, as_expr(called.options[path[0]] if column is None else column, path[0]))
        for path, (declared, column) in called.bindings.items()
    ]
    if weights is not None:
        inputs.append((SHARED, as_expr(weights, "weights")))

    def build(*floats: pl.Expr) -> pl.Expr:
        """Return the metric's aggregate, given its inputs as floats with any weights last."""
        columns = dict(zip(called.bindings, floats, strict=False))
        return called.expression(columns, None if weights is None else floats[-1])

    if not called.is_trusted:
        called.state  # noqa: B018 - tracing raises if the formula bypasses `rows`
        expands = [column.meta.has_multiple_outputs() for _, column in inputs]
        if any(expands):
            compat.check_expands(
                lambda c: build(*(c if e else pl.col("a") for e in expands)), called.name
            )
    return build_on_floats(called.name, inputs, build)


_cached_expression = functools.lru_cache(maxsize=256, typed=True)(_build_expression)
_CACHEABLE_TYPES = (str, int, float, bool, type(None))


def _name_if_column(value: Any) -> Any:
    return value.meta.output_name() if type(value) is pl.Expr and value.meta.is_column() else value


def built_in(
    family: str, *, better: Better = "lower", is_listed: bool = True, **declared: Any
) -> Callable[[Callable[Concatenate[Reducer, P], pl.Expr]], Metric[P]]:
    """Return a decorator that turns a formula into a `Metric`, and registers it as built in.

    It is in the catalogue if `is_listed`. `declared` holds further fields of `Definition`.
    """

    def define(formula: Callable[Concatenate[Reducer, P], pl.Expr]) -> Metric[P]:
        name = formula.__name__
        direction = Direction(better)
        definition = Definition(
            formula,
            kind=name,
            name=name,
            identity=name,
            family=family,
            direction=direction,
            **declared,
        )
        metric: Metric[P] = Metric(definition)
        STORABLE[name] = metric
        if is_listed:
            BUILT_IN[name] = metric
        return metric

    return define


def resolve(metric: str | Metric[...] | Definition) -> Definition:
    """Return the `Definition` of a metric, given its name, its `Metric` or the definition itself.

    Raise a ValueError for an unknown name, and a TypeError for any other type.
    """
    if isinstance(metric, Definition):
        return metric
    if isinstance(metric, Metric):
        return metric._definition
    if not isinstance(metric, str):
        raise TypeError(
            "a metric is a name such as 'rmse', an object such as `rm.huber.with_options(delta=2)`"
            " or a function decorated with `rm.loss`, and several go in a list; got "
            f"{type(metric).__name__}. {_metric_hint(getattr(metric, '__name__', '')).capitalize()}"
        )
    if metric not in BUILT_IN:
        raise ValueError(
            f"unknown metric {metric!r}: {_metric_hint(metric)}`rm.catalog()` lists them all"
        )
    return BUILT_IN[metric]._definition


def _metric_hint(name: str) -> str:
    """Return a sentence that suggests what an unknown metric name meant, or "" if none fits."""
    name = name.lower().removeprefix("neg_")
    if "," in name:
        return f"several go in a list, as in {[part.strip() for part in name.split(',')]}. "
    if name in OTHER_NAMES:
        return f"here it is {OTHER_NAMES[name]}. "
    if percentile := re.fullmatch(r"[pq](\d\d?(\.\d+)?)", name):
        level = f"{float(percentile[1]) / 100:g}"
        return (
            "for a percentile of the errors, pass "
            f"`rm.error_quantile.with_options(quantile={level})`; to score a forecast of a "
            "quantile, use `pinball`. "
        )
    nearest = get_close_matches(name, BUILT_IN, cutoff=0.5)
    return f"did you mean {' or '.join(map(repr, nearest))}? " if nearest else ""
