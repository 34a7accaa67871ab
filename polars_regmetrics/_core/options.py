"""Checks of options, made at the call so that a mistake is reported where it was typed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any


@dataclass(frozen=True)
class Rule:
    """The allowed values of an option: a description for errors, and a test.

    `restore`, if given, converts the option back from the form in which a file stores it.
    """

    description: str
    is_valid: Callable[[Any], bool]
    restore: Callable[[Any], Any] | None = None  # from JSON, which has floats and text for keys

    def check(self, name: str, value: Any) -> None:
        """Raise a ValueError that names the option if `value` is not allowed."""
        if not self.is_valid(value):
            raise ValueError(f"`{name}` must be {self.description}, got {value!r}")


def number_rule(description: str, holds: Callable[[float], bool]) -> Rule:
    """Return a rule that allows the finite real numbers for which `holds` is true."""
    return Rule(description, lambda v: isinstance(v, Real) and math.isfinite(v) and holds(float(v)))


def whole_number_rule(least: int, most: float = math.inf) -> Rule:
    """Return a rule that allows the integers from `least` to `most`, both included."""
    span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
    return Rule(
        f"a whole number {span}",
        lambda v: isinstance(v, Integral) and least <= int(v) <= most,
        restore=int,
    )


def one_of(*choices: object) -> Rule:
    """Return a rule that allows only the given choices."""
    return Rule("one of " + ", ".join(map(repr, choices)), lambda v: v in choices)


def column_or(rule: Rule) -> Rule:
    """Return a rule that applies `rule` to a number, and allows anything else as a column."""
    return Rule(
        f"a column or {rule.description}", lambda v: not isinstance(v, Real) or rule.is_valid(v)
    )


POSITIVE = number_rule("a number above 0", lambda v: v > 0)
NOT_NEGATIVE = number_rule("a number of at least 0", lambda v: v >= 0)
FRACTION = number_rule("a fraction from 0 to 1, such as 0.9", lambda v: 0 <= v <= 1)
INNER_FRACTION = number_rule("a fraction between 0 and 1, such as 0.95", lambda v: 0 < v < 1)
MARGIN = number_rule("a share from 0 to 1, such as 0.02 for 2%", FRACTION.is_valid)
