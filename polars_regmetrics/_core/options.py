"""Checks of options, made at the call so that a mistake is reported where it was typed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any


@dataclass(frozen=True)
class Rule:
    """What an option may be: in words for the error, and as a test."""

    wanted: str
    holds: Callable[[Any], bool]

    def check(self, name: str, value: Any) -> None:
        if not self.holds(value):
            raise ValueError(f"`{name}` must be {self.wanted}, got {value!r}")


def number(wanted: str, holds: Callable[[float], bool]) -> Rule:
    return Rule(wanted, lambda v: isinstance(v, Real) and math.isfinite(v) and holds(float(v)))


def whole(least: int) -> Rule:
    return Rule(
        f"a whole number of at least {least}", lambda v: isinstance(v, Integral) and int(v) >= least
    )


def one_of(*choices: object) -> Rule:
    return Rule("one of " + ", ".join(map(repr, choices)), lambda v: v in choices)


def column_or(rule: Rule) -> Rule:
    return Rule(f"a column or {rule.wanted}", lambda v: not isinstance(v, Real) or rule.holds(v))


POSITIVE = number("a number above 0", lambda v: v > 0)
NOT_NEGATIVE = number("a number of at least 0", lambda v: v >= 0)
FRACTION = number("a fraction from 0 to 1, such as 0.9", lambda v: 0 <= v <= 1)
INNER_FRACTION = number("a fraction between 0 and 1, such as 0.95", lambda v: 0 < v < 1)
