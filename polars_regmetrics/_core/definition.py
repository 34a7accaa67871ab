"""What a metric is: a formula over reductions, what it declares, and the options chosen for it."""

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
    declared: Input
    column: Any  # None for the actual and the prediction, until they are given


class RowLoss(NamedTuple):
    """How a metric follows the mean of a loss, which is the first mean that its formula takes."""

    slope: int = 1  # -1 if the metric falls as that mean rises
    # False if the metric also depends on the data in ways that are the same for every model.
    is_only_input: bool = True


@dataclass(frozen=True, eq=False)
class Definition:
    formula: Callable[..., pl.Expr]
    kind: str  # the formula's name
    name: str  # the output's
    identity: str  # the kind of a built-in metric, or a token that survives pickling
    inputs: Mapping[str, Input] = field(default_factory=lambda: POINT_INPUTS)
    rules: Mapping[str, Rule] = field(default_factory=dict)
    nested: Mapping[str, Callable[[Any], Definition]] = field(default_factory=dict)
    direction: Direction = Direction.LOWER
    range: tuple[float, float] = (0.0, math.inf)
    domain: str = "any finite values"
    family: str | None = None  # None for a metric of the user's own
    loss: RowLoss | Literal["to prove"] | None = None
    merges: bool = True
    is_quantile: bool = False  # of one term, and nothing more
    # Look for bad rows with an aggregate of its own. A formula through which NaN and infinity
    # propagate by themselves is faster without.
    guarded: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return {declared.name: getattr(self, declared.name) for declared in fields(self)}

    @cached_property
    def signature(self) -> inspect.Signature:
        """That of the formula, without `rows`."""
        return inspect.Signature(list(inspect.signature(self.formula).parameters.values())[1:])

    @property
    def best(self) -> float:
        """The value of a perfect model, or 0 if the metric does not say."""
        low, high = self.range
        end = high if self.direction == Direction.HIGHER else low
        return end if self.direction.worse_sign and math.isfinite(end) else 0.0

    def with_arguments(self, *args: Any, **kwargs: Any) -> Definition:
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
        """A sentence that shows how to call the metric as an expression."""
        parameters = self.signature.parameters.values()
        by_position = [p.name for p in parameters if p.kind != p.KEYWORD_ONLY]
        return (
            f"Call it as `df.select(rm.{self.kind}({', '.join(by_position)}))`, or as "
            f"`pl.col(actual).reg.{self.kind}({', '.join(by_position[1:])})`. Several models go in "
            "one list, and options by name, as in `weights='w'`"
        )

    def named(self, name: str) -> Definition:
        return replace(self, name=name)

    def is_filled_in(self, name: str) -> bool:
        """Whether a table gives this argument, in place of any option."""
        owner = self.inputs[name].owner if name in self.inputs else None
        # A metric of the user's own that scores bounds sets its second argument as an option.
        is_bound = name in self.options and name != "predicted" and self.family is None
        return owner == "actual" or (owner == "prediction" and not is_bound)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The arguments that are not filled in, with defaults and with nested metrics resolved."""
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
        """Everything that is read from the frame, in the order of the arguments."""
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
        return {path: b for path, b in self.bindings.items() if not self.is_filled_in(path[0])}

    @property
    def prediction(self) -> Input | None:
        """The input that takes a table's `predicted`. A metric of bounds has none."""
        inputs = (declared for name, declared in self.inputs.items() if self.is_filled_in(name))
        return next((declared for declared in inputs if declared.owner == "prediction"), None)

    @property
    def predicts_a_number(self) -> bool:
        return self.prediction is not None and self.prediction.shape == "number"

    @property
    def is_trusted(self) -> bool:
        """Whether every formula in it is built in."""
        inner = (self.arguments[name] for name in self.nested)
        return self.family is not None and all(metric.is_trusted for metric in inner)

    def apply(self, rows: Reducer, columns: Columns) -> pl.Expr:
        """The formula on the floats that stand for its `bindings`."""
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
        filled_paths = (path for path in self.bindings if self.is_filled_in(path[0]))
        return self.apply(rows, {**options, **dict(zip(filled_paths, pair, strict=True))})

    def population(self, inputs: Iterable[pl.Expr], weights: pl.Expr | None) -> Population:
        return Population(tuple(inputs), weights, trusted=self.is_trusted)

    def expression(self, columns: Columns, weights: pl.Expr | None) -> pl.Expr:
        return self.apply(DirectRows(self.population(columns.values(), weights)), columns)

    def placeholder_columns(self) -> dict[Path, pl.Expr]:
        """Columns on which the formula can be traced without a frame."""
        return {
            path: pl.lit(float(column)) if is_number(column) else pl.col(f":input {i}")
            for i, (path, (_, column)) in enumerate(self.bindings.items())
        }

    @cached_property
    def state(self) -> State:
        """The formula traced on stand-ins. That refuses one that goes around `rows`."""
        columns = self.placeholder_columns()
        rows = TracedRows(self.name, self.population(columns.values(), None), Register())
        return rows.state(self.apply(rows, columns))

    @cached_property
    def row_loss(self) -> RowLoss | None:
        """The loss that was declared or, for a formula of the user's own, that can be proved."""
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


def plain_metric(name: str, formula: Callable[..., pl.Expr], **declared: Any) -> Definition:
    """A formula of the package's own that is not in the catalogue."""
    declared = {"family": "", "range": ANY_VALUE} | declared
    return Definition(formula, kind=name, name=name, identity=name, **declared)
