"""Proofs, from the form of an expression, that it only rises or only falls with one column."""

import math
from collections.abc import Callable
from typing import Any

import polars as pl

_Operation = Callable[..., pl.Expr]
_RISING: list[_Operation] = [
    *(getattr(pl.Expr, name) for name in ("sqrt", "cbrt", "exp", "log1p", "tanh", "arcsinh")),
    lambda x: x.cast(pl.Float64),
    lambda x, low: x.clip(low),
    lambda x, high: x.clip(upper_bound=high),
    pl.Expr.clip,
]


def monotonic_sign(expr: pl.Expr, *, not_negative: bool) -> int | None:
    """Return 1 if `expr` rises with its one column, -1 if it falls, or None if neither is proved.

    `not_negative` says that the column is never below 0.
    """
    expr = expr.meta.undo_aliases()
    if expr.meta.is_column():
        return 1
    inputs = expr.meta.pop()[::-1]
    varying = [i for i, part in enumerate(inputs) if part.meta.root_names()]
    signs = {_partial_slope(expr, inputs, i, not_negative) for i in varying}
    return signs.pop() if len(signs) == 1 else None


def _partial_slope(expr: pl.Expr, inputs: list[pl.Expr], i: int, not_negative: bool) -> int | None:
    """Return the sign, 1 or -1, of the slope of `expr` in its column by way of `inputs[i]`.

    This is one term of the chain rule. `inputs` are the operands of the outermost operation of
    `expr`. Return None if the sign cannot be proved.
    """
    inner = monotonic_sign(inputs[i], not_negative=not_negative)
    others = [_constant_value(part) for part in inputs[:i] + inputs[i + 1 :]]
    others_are_constant = None not in others
    other = (others[0] if others else None) or 0.0
    input_not_negative = is_not_negative(inputs[i], columns=not_negative)
    outer = 0.0  # only its sign matters, and 0 means that the sign is unknown
    is_rising = others_are_constant and i == 0 and any(_is_operation(expr, f) for f in _RISING)
    if _is_operation(expr, pl.Expr.add) or is_rising:
        outer = 1
    elif _is_operation(expr, pl.Expr.sub):
        outer = 1 if i == 0 else -1
    elif _is_operation(expr, pl.Expr.neg):
        outer = -1
    elif _is_operation(expr, pl.Expr.abs):
        outer = 1 if input_not_negative else 0
    elif _is_operation(expr, pl.Expr.mul):
        outer = other
    elif _is_operation(expr, pl.Expr.truediv):
        denominator_slope = -1 if input_not_negative else 0
        outer = other if i == 0 else other * denominator_slope
    elif i == 0 and _is_operation(expr, pl.Expr.log):
        outer = other - 1 if other else 0
    elif i == 0 and _is_operation(expr, pl.Expr.pow):
        # A fractional power has no value below 0, and an odd one keeps the sign.
        is_monotonic = input_not_negative or other % 1 != 0 or (other > 0 and other % 2 == 1)
        outer = other if is_monotonic else 0
    return inner * int(math.copysign(1, outer)) if inner and outer else None


def is_not_negative(expr: pl.Expr, *, columns: bool = False) -> bool:
    """Test whether the form of `expr` proves that it is never below 0.

    If `columns` is true, the columns that it reads are assumed never to be below 0.
    """
    expr = expr.meta.undo_aliases()
    if expr.meta.is_column():
        return columns
    if (constant := _constant_value(expr)) is not None:
        return bool(constant >= 0)
    inputs = expr.meta.pop()[::-1]
    if any(_is_operation(expr, f) for f in (pl.Expr.abs, pl.Expr.sqrt, pl.Expr.exp)):
        return True
    if _is_operation(expr, pl.Expr.pow):
        is_even = (_constant_value(inputs[1]) or 1) % 2 == 0
        return is_even or is_not_negative(inputs[0], columns=columns)
    if _is_operation(expr, lambda x, low: x.clip(low)):
        return any(is_not_negative(part, columns=columns) for part in inputs)
    keeps_sign = any(_is_operation(expr, f) for f in (pl.Expr.add, pl.Expr.mul, pl.Expr.truediv))
    return keeps_sign and all(is_not_negative(part, columns=columns) for part in inputs)


def _is_operation(expr: pl.Expr, operation: _Operation) -> bool:
    """Test whether `operation` is the outermost operation of `expr`."""
    try:
        return expr.meta.eq(operation(*expr.meta.pop()[::-1]))
    except TypeError:  # it takes another number of inputs
        return False


def _constant_value(expr: pl.Expr) -> Any:
    """Return the number that `expr` evaluates to, or None if it is not a numeric constant."""
    if expr.meta.root_names():
        return None
    values = pl.select(expr).to_series()
    return values.item() if len(values) == 1 and values.dtype.is_numeric() else None
