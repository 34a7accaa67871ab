"""What a metric is: a formula over reductions, its traits, and the options chosen for it."""

from __future__ import annotations

import copy
import functools
import inspect
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Concatenate, Generic, Literal, ParamSpec, TypeAlias, overload

import polars as pl

from .direct import DirectRows
from .inputs import Column, as_expr, is_number, on_floats
from .options import Rule
from .partial import PartialRows, State
from .reductions import NAN, Rows

P = ParamSpec("P")
Better: TypeAlias = Literal["lower", "higher", "zero", "neither"]
Formula: TypeAlias = Callable[Concatenate[Rows, P], pl.Expr]

BUILT_IN: dict[str, Metric[...]] = {}


@dataclass(frozen=True)
class Traits:
    better: Better = "lower"
    range: tuple[float, float] = (0.0, math.inf)
    domain: str = "any finite values"
    # Keyword options that are read from the frame, as positional arguments always are.
    columns: tuple[str, ...] = ()
    rules: Mapping[str, Rule] = field(default_factory=dict)
    # Look for bad rows with an aggregate of its own. A formula through which NaN and infinity
    # propagate by themselves is faster without.
    guarded: bool = False


class Metric(Generic[P]):
    """A metric. Call it for an expression, or pass it to a table in `metrics=`."""

    def __init__(self, formula: Formula[P], traits: Traits) -> None:
        functools.update_wrapper(self, formula)
        self._formula: Callable[..., pl.Expr] = formula
        self._traits = traits
        self._kind: str = formula.__name__
        self._name = self._kind
        self._options: dict[str, Any] = {}
        parameters = list(inspect.signature(formula).parameters.values())[1:]
        self._parameters = inspect.Signature(parameters)
        keyword = inspect.Parameter.KEYWORD_ONLY
        self._positional = [p.name for p in parameters if p.kind != keyword]
        weights = inspect.Parameter("weights", keyword, default=None)
        parameters.insert(len(self._positional), weights)
        self.__signature__ = inspect.Signature(parameters, return_annotation=pl.Expr)

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> pl.Expr: ...

    @overload
    def __call__(self, *args: Column, weights: Column | None, **options: Any) -> pl.Expr: ...

    def __call__(self, *args: Any, **kwargs: Any) -> pl.Expr:
        weights = kwargs.pop("weights", None)
        called = self._given(*args, **kwargs)
        inputs = called._inputs()
        called._check_formula()
        if weights is not None:
            inputs["weights"] = weights
        return on_floats(self._name, inputs, called._expression)

    def with_options(self, **options: Any) -> Metric[...]:
        """This metric with options set, for `metrics=`.

        Examples
        --------
        >>> rm.huber.with_options(delta=2.0)
        huber(delta=2.0)
        """
        if "weights" in options:
            raise TypeError("`weights` is not an option: pass it to the table, beside `metrics=`")
        return self._given(**options)

    def alias(self, name: str) -> Metric[P]:
        """This metric under another output name, so that a table can hold it twice."""
        renamed = copy.copy(self)
        renamed._name = name
        return renamed

    def __repr__(self) -> str:
        options = ", ".join(f"{key}={value!r}" for key, value in self._options.items())
        alias = "" if self._name == self._kind else f".alias({self._name!r})"
        return f"{self._kind}({options}){alias}"

    def __getstate__(self) -> dict[str, Any]:
        # Pickle cannot find a built-in formula, whose name in its module is the metric's.
        if self._is_built_in:
            return {key: vars(self)[key] for key in ("_kind", "_name", "_options")}
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state if "_formula" in state else vars(BUILT_IN[state["_kind"]]) | state)

    @property
    def _is_built_in(self) -> bool:
        return self._kind in BUILT_IN and BUILT_IN[self._kind]._formula is self._formula

    def _given(self, *args: Any, **kwargs: Any) -> Metric[...]:
        try:
            options = dict(self._parameters.bind_partial(*args, **kwargs).arguments)
        except TypeError as error:
            raise TypeError(f"{self._kind}: {error}") from None
        for name, rule in self._traits.rules.items():
            if name in options:
                rule.check(name, options[name])
        changed = copy.copy(self)
        changed._options = self._options | options
        return changed

    def _arguments(self) -> dict[str, Any]:
        """Every argument of the formula, defaults included. A nested metric is resolved."""
        arguments = {}
        for name, parameter in self._parameters.parameters.items():
            value = self._options.get(name, parameter.default)
            if value is parameter.empty:
                options = [key for key in (*self._options, name) if key not in self._scored]
                example = ", ".join(f"{key}=..." for key in options)
                raise TypeError(
                    f"{self._kind} needs `{name}`. For a table, do not call the metric, but set "
                    f"its options: `metrics=[rm.{self._kind}.with_options({example})]`"
                )
            arguments[name] = value
        if self._is_built_in and "metric" in arguments:
            arguments["metric"] = resolve(arguments["metric"])._on("actual", "predicted")
        return arguments

    def _on(self, actual: Column, predicted: Column) -> Metric[...]:
        """This metric on a table's columns. One that scores bounds takes no prediction."""
        return self._given(**dict(zip(self._scored, (actual, predicted), strict=False)))

    @property
    def _scored(self) -> list[str]:
        """The arguments that a table fills in."""
        return self._positional[: 1 + self._takes_prediction]

    @property
    def _takes_prediction(self) -> bool:
        return len(self._positional) == 2 and self._positional[1] != "quantiles"

    def _inputs(self) -> dict[str, Column]:
        """The arguments that are read from the frame, flattened and keyed by their role."""
        inputs: dict[str, Column] = {}
        for name, value in self._arguments().items():
            if isinstance(value, Metric):
                inner = value._inputs().items()
                inputs |= {f"{name}.{k}": v for k, v in inner if k not in value._positional}
            elif name in (*self._positional, *self._traits.columns):
                if isinstance(value, Mapping):
                    inputs |= {f"{name}.{key}": column for key, column in value.items()}
                else:
                    inputs[name] = value
        return inputs

    def _apply(self, rows: Rows, floats: Mapping[str, pl.Expr]) -> pl.Expr:
        """The formula on the Float64 columns that stand for `_inputs()`."""
        arguments = self._arguments()
        for name, value in arguments.items():
            own = [role for role in floats if role.startswith(f"{name}.") or role == "weights"]
            inner = {role.removeprefix(f"{name}."): floats[role] for role in own}
            if name in floats:
                arguments[name] = floats[name]
            elif isinstance(value, Metric):
                arguments[name] = functools.partial(value._apply_nested, rows, inner)
            elif isinstance(value, Mapping) and name in self._positional:
                arguments[name] = {key: inner[f"{key}"] for key in value}
        value = self._formula(rows, **arguments)
        if not isinstance(value, pl.Expr):
            raise TypeError(f"the formula of {self._kind!r} must return a Polars expression")
        if self._traits.guarded:
            value = pl.when(rows._any(_is_bad(floats))).then(NAN).otherwise(value)
        low, high = (None if math.isinf(end) else end for end in self._traits.range)
        return value if low is None and high is None else value.clip(low, high)

    def _apply_nested(self, rows: Rows, floats: Mapping[str, pl.Expr], *pair: pl.Expr) -> pl.Expr:
        return self._apply(rows, {**floats, **dict(zip(self._positional, pair, strict=True))})

    def _rows(self, floats: Mapping[str, pl.Expr]) -> DirectRows:
        columns = [column for role, column in floats.items() if role != "weights"]
        return DirectRows(columns, floats.get("weights"), trusted=self._has_only_built_ins)

    @property
    def _has_only_built_ins(self) -> bool:
        nested = [value for value in self._options.values() if isinstance(value, Metric)]
        return self._is_built_in and all(metric._is_built_in for metric in nested)

    def _expression(self, floats: Mapping[str, pl.Expr]) -> pl.Expr:
        return self._apply(self._rows(floats), floats)

    def _state(self, floats: Mapping[str, pl.Expr]) -> State:
        rows = PartialRows(self._name, self._rows(floats))
        return rows.finish(self._apply(rows, floats))

    def _check_formula(self) -> None:
        """Refuse a formula that goes around `rows`."""
        if not self._has_only_built_ins:
            self._blank_state()

    def _blank_state(self, *, weighted: bool = False) -> State:
        """The state without a frame: the same columns and value, on stand-ins for the inputs."""
        inputs = self._inputs() | ({"weights": "weights"} if weighted else {})
        return self._state(
            {role: as_expr(c if is_number(c) else role, role) for role, c in inputs.items()}
        )


def _is_bad(floats: Mapping[str, pl.Expr]) -> pl.Expr:
    bad = functools.reduce(operator.or_, (~column.is_finite() for column in floats.values()))
    return bad | (floats["weights"] < 0) if "weights" in floats else bad


def built_in(**traits: Any) -> Callable[[Formula[P]], Metric[P]]:
    """Make a metric of a formula and list it in the catalogue; `traits` are those of `Traits`."""

    def define(formula: Formula[P]) -> Metric[P]:
        BUILT_IN[formula.__name__] = defined = Metric(formula, Traits(**traits))
        return defined

    return define


def resolve(metric: str | Metric[...]) -> Metric[...]:
    """The metric that a name stands for."""
    if isinstance(metric, Metric):
        return metric
    if not isinstance(metric, str):
        raise TypeError(
            "a metric is a name such as 'rmse', an object such as `rm.huber.with_options(delta=2)`"
            f" or a function decorated with `rm.loss`; got {type(metric).__name__}"
        )
    if metric not in BUILT_IN:
        nearest = get_close_matches(metric.lower(), BUILT_IN, cutoff=0.5)
        hint = f"did you mean {' or '.join(map(repr, nearest))}? " if nearest else ""
        raise ValueError(f"unknown metric {metric!r}: {hint}`rm.catalog()` lists them all")
    return BUILT_IN[metric]
