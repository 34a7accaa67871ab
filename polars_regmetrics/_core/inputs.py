"""Conversion of arguments to Float64 expressions, and the naming of results."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import combinations
from numbers import Real
from typing import Any, Literal, TypeAlias

import polars as pl

from . import compat
from .matching import require_same_order

# A caller may pass a name, a number or an expression; a formula always receives an expression.
# The union with Any lets one signature be type-checked from both sides.
Column: TypeAlias = pl.Expr | Any
Shape: TypeAlias = Literal["number", "samples"]


@dataclass(frozen=True)
class Input:
    """The declaration of a metric's argument that is read from the frame.

    `owner` says who supplies it. A table fills in the "actual" and each model's "prediction". The
    others are set as options: columns of a "model", such as its bounds, and columns that are
    "shared", such as a scale. With `levels`, it is a mapping from quantile levels to such columns.
    """

    owner: Literal["actual", "prediction", "model", "shared"]
    shape: Shape = "number"
    levels: bool = False
    may_be_infinite: bool = False


ACTUAL = Input("actual")
PREDICTION = Input("prediction")
SHARED = Input("shared")
POINT_INPUTS = {"actual": ACTUAL, "predicted": PREDICTION}


def is_number(value: object) -> bool:
    """Test whether `value` is a single real number or Decimal. A bool counts as one."""
    return isinstance(value, Real | Decimal)


def as_list(value: Any) -> list[Any]:
    """Return the items of a list or tuple as a list, [] for None, and otherwise [value]."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def as_expr(value: Column, role: str) -> pl.Expr:
    """Convert an argument to an expression: names become columns, and a number or Series a literal.

    Raise a TypeError that names the argument, `role`, for any type that cannot be converted.
    """
    if isinstance(value, pl.selectors.Selector):
        return value.as_expr()  # or `-` would be a set difference
    if isinstance(value, pl.Expr):
        return value
    if isinstance(value, str):
        return pl.col(value)
    if isinstance(value, list | tuple) and value and all(isinstance(v, str) for v in value):
        return pl.col(*value)
    if is_number(value):
        return pl.lit(float(value))
    if isinstance(value, pl.Series):
        return pl.lit(value)
    raise TypeError(
        f"`{role}` must be a column name, a number or an expression, not {type(value).__name__}: "
        + _call_advice(value, role)
    )


def _call_advice(value: object, role: str) -> str:
    """Return the end of an error message: what to write in place of a `value` that is no column."""
    if role in ("by", "cluster", "per", "row", "features") or isinstance(value, Set | Mapping):
        return f"several go in a list, as in `{role}=['a', pl.col('b').alias('c')]`"
    if hasattr(value, "__len__") and not isinstance(value, pl.DataFrame):
        return "to score arrays, use `rm.rmse.score(y, pred)`, or `.scorer()` for scikit-learn"
    return (
        "a metric goes inside a query, as in `df.select(rm.rmse('y', 'pred'))`, and a table takes "
        "the frame, as in `df.reg.evaluate('y', 'pred')`"
    )


def as_floats(column: pl.Expr, dtype: pl.DataType | None, name: str, shape: Shape) -> pl.Expr:
    """Return `column` cast to Float64 or, if `shape` is "samples", to a List of Float64.

    Text is parsed as numbers. Null samples are dropped, and a list without samples becomes null. A
    `dtype` that is not numeric raises a TypeError. If it is None, Polars itself refuses whatever is
    not a number already.
    """
    if shape == "samples":
        if dtype is not None and not _holds_samples(dtype):
            raise TypeError(
                f"column {name!r} has type {dtype}, but samples are a List or an Array of numbers: "
                "gather columns with `pl.concat_list`, or give a table `rm.long(..., sample=)` "
                "for a row for each sample"
            )
        samples = column.cast(pl.List(pl.Float64), strict=False)  # or Polars 1 refuses a null
        samples = samples.list.drop_nulls()
        return pl.when(samples.list.len() > 0).then(samples)
    if dtype is None:
        return (column + 0.0).cast(pl.Float64)
    if dtype == pl.String:
        return column.map_batches(partial(_parse_numbers, name), pl.Float64, is_elementwise=True)
    if not _holds_numbers(dtype):
        raise TypeError(
            f"column {name!r} has type {dtype}, which is not numeric: {_conversion_advice(dtype)}"
        )
    return column if dtype == pl.Float64 else column.cast(pl.Float64)


def _parse_numbers(name: str, text: pl.Series) -> pl.Series:
    """Return text parsed as Float64, with null for blank text. Raise a TypeError for other text.

    Polars reads a CSV column as text if its first rows are empty, in any one file of a glob. That
    is how a day's file looks before its labels arrive.
    """
    text = text.str.strip_chars()
    numbers = text.cast(pl.Float64, strict=False)
    if (non_numbers := text.filter(numbers.is_null() & (text != ""))).len():
        raise TypeError(
            f"column {name!r} has type String and holds {non_numbers[0]!r}, which is not numeric. "
            "If it comes from a CSV file, pass `null_values=` for a word that means missing, or "
            "`decimal_comma=True` with `schema_overrides=` if a comma is its decimal mark"
        )
    return numbers


def require_sortable_times(dtype: pl.DataType) -> None:
    """Raise TypeError if `order_by` has this type and it is text."""
    if dtype in (pl.String, pl.Categorical):
        raise TypeError(
            "`order_by` is text, which may not sort in time order: convert it with "
            "`.str.to_date()` or the like"
        )


def _holds_numbers(dtype: Any) -> bool:
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)


def _holds_samples(dtype: pl.DataType) -> bool:
    """Test whether a Polars type is a List or an Array of numbers, or is Null."""
    return (
        _holds_numbers(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else dtype == pl.Null
    )


def _conversion_advice(dtype: pl.DataType) -> str:
    """Return the end of an error message: how to convert a column of this type to numbers."""
    if dtype == pl.Duration:
        return "choose a unit with `.dt.total_seconds()` or the like"
    if dtype.is_temporal():
        return "subtract a starting point and choose a unit with `.dt.total_seconds()` or the like"
    if dtype in (pl.List, pl.Array):
        namespace = "list" if dtype == pl.List else "arr"
        return f"score samples with `crps`, or reduce each row with `.{namespace}.mean()`"
    if dtype == pl.Struct:
        return "pick a field with `.struct.field(...)`"
    if dtype in (pl.Categorical, pl.Enum):
        return "if it holds numbers, convert it with `.cast(pl.String).cast(pl.Float64)`"
    return "if it holds numbers, convert it with `.cast(pl.Float64)`"


def build_on_floats(
    name: str, inputs: Sequence[tuple[Input, pl.Expr]], build: Callable[..., pl.Expr]
) -> pl.Expr:
    """Return the expression `build(*inputs)`, with the inputs cast to floats, named `name`.

    If an input is a list or a selector, there is a result for each of its columns, named
    "{column}_{name}". A model's columns lend their names first, then the actual, then shared ones.
    Several such inputs are paired in order, and the query raises if their names go against that.
    """
    expanding = [i for i, (_, column) in enumerate(inputs) if column.meta.has_multiple_outputs()]
    expanding.sort(key=lambda i: {"actual": 1, "shared": 2}.get(inputs[i][0].owner, 0))
    # Polars calls `build_for_types` several times for each query.
    cache: dict[tuple[Any, ...], pl.Expr] = {}

    def build_for_types(typed: compat.Typed) -> pl.Expr:
        """Return the expression for these (column, dtype) pairs, building it only once."""
        key = tuple((str(column), dtype) for column, dtype in typed)
        if key not in cache:
            floats = (
                as_floats(column, dtype, _column_name(column), declared.shape)
                for (column, dtype), (declared, _) in zip(typed, inputs, strict=True)
            )
            result = build(*floats)
            if expanding:
                result = compat.named_after(result, typed[expanding[0]][0], f"_{name}")
            cache[key] = result
        return cache[key]

    result = compat.with_types([column for _, column in inputs], build_for_types)
    if len(expanding) > 1:
        lists = [
            s
            for i in expanding
            for s in selections_in(inputs[i][1])
            if s.meta.has_multiple_outputs()
        ]
        # The type of a struct tells the names of all the columns that a selector matches.
        names = pl.struct(pl.struct(columns).alias(f"{i}") for i, columns in enumerate(lists))
        return compat.after_type_check(result, names, _require_lists_in_order)
    return result if expanding else result.alias(name)


def selections_in(column: pl.Expr) -> list[pl.Expr]:
    """Return the parts of an expression that pick columns of the frame: names and selectors."""
    if column.meta.is_column_selection():
        return [column]
    return [selection for part in column.meta.pop() for selection in selections_in(part)]


def _require_lists_in_order(lists: Any) -> None:
    """Raise if names go against the order of lists of columns, given as a Struct of Structs."""
    names = ([field.name for field in columns.dtype.fields] for columns in lists.fields)
    for first, second in combinations(names, 2):
        # Lists that share a column are meant so, as when each version meets the one before.
        if len(first) == len(second) and set(first).isdisjoint(second):
            require_same_order(first, second)


def _column_name(column: pl.Expr) -> str:
    return column.meta.output_name(raise_if_undetermined=False) or str(column)
