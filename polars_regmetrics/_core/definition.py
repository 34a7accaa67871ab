"""The definition of a metric: its formula, its declared traits and its chosen options."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, TypeAlias

import polars as pl

from .call_hints import require_known_keywords
from .direct import DirectRows
from .direction import Direction
from .inputs import POINT_INPUTS, Input, is_number
from .monotonicity import is_not_negative, monotonic_sign
from .options import Rule
from .population import Population
from .reductions import Register, State, TracedRows
from .rows import NAN, Reducer

# Where a column goes: the argument, then any level of a mapping or argument of a nested metric.
Path: TypeAlias = tuple[Any, ...]
Columns: TypeAlias = Mapping[Path, pl.Expr]

ANY_VALUE = (-math.inf, math.inf)


class Binding(NamedTuple):
    """An input of a metric: its declaration, and the column or number that was passed for it."""

    declared: Input
    column: Any  # None for the actual and the prediction, until they are given


class RowLoss(NamedTuple):
    """How a metric depends on a mean row loss, which is the first mean that its formula takes."""

    slope: int = 1  # -1 if the metric falls as that mean rises
    # False if the metric also depends on the data in ways that are the same for every model.
    is_only_input: bool = True
    power: int = 1  # the power of the metric's error that is in proportion to that mean
    is_ratio: bool = False  # whether the metric is that mean over its one other mean, as WAPE is


@dataclass(frozen=True, eq=False)
class Definition:
    """A metric's formula, with its declared traits and the options chosen for it.

    It is immutable. The public `Metric` is a thin wrapper around it.
    """

    formula: Callable[..., pl.Expr]
    kind: str  # the formula's name
    name: str  # the name of the result column
    identity: str  # the kind of a built-in metric, or a token that survives pickling
    inputs: Mapping[str, Input] = field(default_factory=lambda: POINT_INPUTS)
    rules: Mapping[str, Rule] = field(default_factory=dict)
    nested: Mapping[str, Callable[[Any], Definition]] = field(default_factory=dict)
    direction: Direction = Direction.LOWER
    range: tuple[float, float] = (0.0, math.inf)
    domain: str = "any finite values"
    family: str | None = None  # None for a metric of the user's own
    loss: RowLoss | Literal["to prove"] | None = None
    merges: bool = True  # whether partial results combine without the rows
    is_squared: bool = False  # whether its distance from a perfect score is a squared error
    is_quantile: bool = False  # whether the metric is simply a quantile of one term
    # Whether to look for bad rows with a separate aggregate. A formula through which NaN and
    # infinity propagate by themselves is faster without it.
    guarded: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields to pickle, without the cached properties."""
        return {declared.name: getattr(self, declared.name) for declared in fields(self)}

    @cached_property
    def signature(self) -> inspect.Signature:
        """The formula's signature without its first parameter, `rows`."""
        return inspect.Signature(list(inspect.signature(self.formula).parameters.values())[1:])

    @property
    def best(self) -> float:
        """The score of a perfect model: the better end of the metric's range.

        It is 0 if that end is infinite, or if neither lower nor higher is better.
        """
        low, high = self.range
        end = high if self.direction == Direction.HIGHER else low
        return end if self.direction.worse_sign and math.isfinite(end) else 0.0

    def with_arguments(self, *args: Any, **kwargs: Any) -> Definition:
        """Return a copy with these arguments of the formula added to its `options`.

        Raise a TypeError for an unknown argument, and a ValueError for one that breaks its rule.
        """
        require_known_keywords(self.kind, kwargs, [*self.signature.parameters, "weights"])
        try:
            options = dict(self.signature.bind_partial(*args, **kwargs).arguments)
        except TypeError as error:
            raise TypeError(f"{self.kind}: {error}. {self.usage}") from None
        for name, value in options.items():
            is_default = value is None and self.signature.parameters[name].default is None
            if name in self.rules and not is_default:
                self.rules[name].check(name, value)
        return replace(self, options={**self.options, **options})

    @property
    def usage(self) -> str:
        """The text, for error messages, that shows how to call the metric as an expression."""
        parameters = self.signature.parameters.values()
        by_position = [p.name for p in parameters if p.kind != p.KEYWORD_ONLY]
        return (
            f"Call it as `df.select(rm.{self.kind}({', '.join(by_position)}))`, or as "
            f"`pl.col(actual).reg.{self.kind}({', '.join(by_position[1:])})`. Several models go in "
            "one list, and options by name, as in `weights='w'`"
        )

    def named(self, name: str) -> Definition:
        """Return a copy whose result column is called `name`."""
        renamed = replace(self, name=name)
        vars(renamed).update(vars(self), name=name)  # so that its formula is not traced again
        return renamed

    def is_filled_in(self, name: str) -> bool:
        """Test whether the argument `name` is the actual or the prediction, which a table supplies.

        It is False for an option, whose value the user sets on the metric.
        """
        owner = self.inputs[name].owner if name in self.inputs else None
        # A user's metric of interval bounds has its second argument set as an option.
        is_bound = name in self.options and name != "predicted" and self.family is None
        return owner == "actual" or (owner == "prediction" and not is_bound)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The value of each argument but the actual and the prediction, by name.

        Defaults are applied, and a nested metric is resolved to its `Definition`. It raises a
        TypeError if a required option was not set.
        """
        arguments = {}
        for name, parameter in self.signature.parameters.items():
            if self.is_filled_in(name):
                continue
            value = self.options.get(name, parameter.default)
            if value is parameter.empty:
                raise self.missing_argument_error(name)
            arguments[name] = self.nested[name](value) if name in self.nested else value
        return arguments

    def missing_argument_error(self, name: str) -> TypeError:
        """Return the TypeError for the missing argument `name`, which shows how to pass it."""
        if self.is_filled_in(name) and "actual" in self.options:
            return TypeError(f"{self.kind} needs `{name}`. {self.usage}")
        options = [key for key in (*self.options, name) if not self.is_filled_in(key)]
        example = ", ".join(f"{key}=..." for key in options)
        return TypeError(
            f"{self.kind} needs `{name}`. For a table or a scorer, do not call the metric, but "
            f"set its options: `rm.{self.kind}.with_options({example})`"
        )

    @cached_property
    def bindings(self) -> dict[Path, Binding]:
        """The `Binding` of each input that is read from the frame, in the order of the arguments.

        A key is a path: the argument's name, then any quantile level or argument of a nested
        metric.
        """
        by_path: dict[Path, Binding] = {}
        for name in self.signature.parameters:
            value = self.arguments.get(name)
            declared = self.inputs.get(name)
            if name in self.nested:
                by_path |= {
                    (name, *path): b for path, b in self.arguments[name].column_options.items()
                }
            elif declared and self.is_filled_in(name):
                by_path[(name,)] = Binding(declared, None)
            elif declared and declared.levels and isinstance(value, Mapping):
                by_path |= {(name, key): Binding(declared, item) for key, item in value.items()}
            elif declared and (value is not None or self.family is None):
                by_path[(name,)] = Binding(declared, value)
        return by_path

    @property
    def column_options(self) -> dict[Path, Binding]:
        """The `bindings` other than the actual and the prediction, such as a scale or bounds."""
        return {path: b for path, b in self.bindings.items() if not self.is_filled_in(path[0])}

    @property
    def prediction(self) -> Input | None:
        """The declaration of the input that takes a table's `predicted`.

        It is None for a metric that takes bounds or quantiles instead.
        """
        inputs = (declared for name, declared in self.inputs.items() if self.is_filled_in(name))
        return next((declared for declared in inputs if declared.owner == "prediction"), None)

    @property
    def predicts_a_number(self) -> bool:
        """Whether the prediction is one number per row, and not samples, bounds or quantiles."""
        return self.prediction is not None and self.prediction.shape == "number"

    @property
    def is_trusted(self) -> bool:
        """Whether the metric, and every metric nested in it, is built in and not a user's."""
        inner = (self.arguments[name] for name in self.nested)
        return self.family is not None and all(metric.is_trusted for metric in inner)

    @cached_property
    def is_cacheable(self) -> bool:
        """Whether what is built from the metric may be kept: it holds no data or user's code."""
        return bool(self.family) and self.is_trusted and not self.column_options

    def apply(self, rows: Reducer, columns: Columns) -> pl.Expr:
        """Run the formula on `rows`, and return the metric's value as an expression.

        `columns` has a float expression for each of the `bindings`. The value is clipped to the
        metric's range and, if the metric is `guarded`, is NaN where any row has bad data.
        """
        arguments = dict(self.arguments)
        for name in {path[0] for path in columns} | set(self.nested):
            parts = {path[1:]: column for path, column in columns.items() if path[0] == name}
            if name in self.nested:
                arguments[name] = partial(arguments[name].apply_to_pair, rows, parts)
            elif () in parts:
                arguments[name] = parts[()]
            else:
                arguments[name] = {key: column for (key,), column in parts.items()}
        value = self.formula(rows, **arguments)
        if not isinstance(value, pl.Expr):
            raise TypeError(f"the formula of {self.kind!r} must return a Polars expression")
        if self.guarded:
            faults = [
                columns[path].is_nan() if declared.may_be_infinite else ~columns[path].is_finite()
                for path, (declared, _) in self.bindings.items()
            ]
            value = pl.when(rows.any_bad(faults)).then(NAN).otherwise(value)
        low, high = (None if math.isinf(end) else end for end in self.range)
        return value if low is None and high is None else value.clip(low, high)

    def apply_to_pair(self, rows: Reducer, options: Columns, *pair: pl.Expr) -> pl.Expr:
        """Return the metric's value, as an expression, for the (actual, prediction) in `pair`.

        `options` holds its other columns. This is how an outer formula calls a nested metric.
        """
        filled_paths = (path for path in self.bindings if self.is_filled_in(path[0]))
        return self.apply(rows, {**options, **dict(zip(filled_paths, pair, strict=True))})

    def population(self, inputs: Iterable[pl.Expr], weights: pl.Expr | None) -> Population:
        """Return the `Population` of scored rows, which have all inputs and a non-zero weight."""
        return Population(tuple(inputs), weights, trusted=self.is_trusted)

    def expression(self, columns: Columns, weights: pl.Expr | None) -> pl.Expr:
        """Return the metric as an aggregate expression, given a float column for each binding."""
        return self.apply(DirectRows(self.population(columns.values(), weights)), columns)

    def placeholder_columns(self) -> dict[Path, pl.Expr]:
        """Return a dummy expression for each of the `bindings`, to trace the formula without data.

        An option that is a number gives a literal, and any other input a column ":input {i}".
        """
        return {
            path: pl.lit(float(column)) if is_number(column) else pl.col(f":input {i}")
            for i, (path, (_, column)) in enumerate(self.bindings.items())
        }

    @cached_property
    def state(self) -> State:
        """The `State` of the formula: its reductions and its value, traced on placeholder columns.

        Tracing raises a TypeError for a formula that aggregates without using `rows`.
        """
        columns = self.placeholder_columns()
        rows = TracedRows(self.name, self.population(columns.values(), None), Register())
        return rows.state(self.apply(rows, columns))

    @cached_property
    def row_loss(self) -> RowLoss | None:
        """The `RowLoss` that says how the metric follows a mean row loss, or None if it has none.

        It is declared or, for a user's formula, derived by proving that the formula only rises or
        only falls with a single mean.
        """
        if self.loss != "to prove":
            return self.loss
        columns = self.placeholder_columns()
        rows = TracedRows(self.name, self.population(columns.values(), None), Register())
        state = rows.state(replace(self, guarded=False).apply(rows, columns))
        if not state.merges or [r.kind for r in state.reductions.values()] != ["weight", "mean"]:
            return None
        (term,) = state.reductions[state.loss].terms
        slope = monotonic_sign(state.value, not_negative=is_not_negative(term))
        return None if slope is None else RowLoss(slope)

    @property
    def follows_mean_loss(self) -> bool:
        """Whether the metric merges, and depends on a mean row loss and nothing else."""
        return self.row_loss is not None and self.row_loss.is_only_input and self.state.merges


def plain_metric(name: str, formula: Callable[..., pl.Expr], **declared: Any) -> Definition:
    """Return the `Definition` of an internal formula, which is not listed in the catalogue."""
    declared = {"family": "", "range": ANY_VALUE} | declared
    return Definition(formula, kind=name, name=name, identity=name, **declared)
