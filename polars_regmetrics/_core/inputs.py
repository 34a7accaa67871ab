"""How arguments become Float64 expressions, and how results get their names."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import polars as pl

# A caller may pass a name, a number or an expression; a formula always receives an expression.
# The union with Any lets one signature be type-checked from both sides.
Column: TypeAlias = pl.Expr | Any


def is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal)


def as_expr(value: Column, role: str) -> pl.Expr:
    """Read a string as a column and a number as a constant."""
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
        f"`{role}` must be a column name, a number or an expression, not "
        f"{type(value).__name__}; to score arrays, put them in a DataFrame or use `Series.reg`"
    )


def as_float(column: pl.Expr, name: str, dtype: pl.DataType) -> pl.Expr:
    """Cast to Float64, unless that would be meaningless or depend on a hidden unit."""
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return column if dtype == pl.Float64 else column.cast(pl.Float64)
    if dtype == pl.Duration:
        cure = "choose a unit with `.dt.total_seconds()` or the like"
    elif dtype.is_temporal():
        cure = "subtract a starting point and choose a unit with `.dt.total_seconds()` or the like"
    elif dtype in (pl.Categorical, pl.Enum):
        cure = "if it holds numbers, convert it with `.cast(pl.String).cast(pl.Float64)`"
    else:
        cure = "if it holds numbers, convert it with `.cast(pl.Float64)`"
    raise TypeError(f"column {name!r} has type {dtype}, which is not numeric: {cure}")


def on_floats(
    name: str, inputs: Mapping[str, Column], build: Callable[[dict[str, pl.Expr]], pl.Expr]
) -> pl.Expr:
    """Give `build` the inputs as Float64 once their types are known, and name its result."""
    exprs = {role: as_expr(value, role) for role, value in inputs.items()}
    roles = list(exprs)
    expanding = [role for role in roles if exprs[role].meta.has_multiple_outputs()]
    expanding.sort(key=lambda role: {"actual": 1, "weights": 2}.get(role, 0))

    def planned(typed: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        names, floats = {}, {}
        for role, (expr, dtype) in zip(roles, typed, strict=True):
            names[role] = expr.meta.output_name(raise_if_undetermined=False) or role
            floats[role] = as_float(expr, names[role], dtype)
        return build(floats).alias(f"{names[expanding[0]]}_{name}" if expanding else name)

    result = pl.pipe_with_dtype(list(exprs.values()), planned)
    return result if expanding else result.alias(name)
