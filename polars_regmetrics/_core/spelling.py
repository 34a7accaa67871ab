"""Errors that give the right spelling of an argument."""

import functools
import inspect
from collections.abc import Callable
from difflib import get_close_matches
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
Result = TypeVar("Result")


def spelt(function: Callable[P, Result]) -> Callable[P, Result]:
    """Some tables take `metric` and others `metrics`, which is easy to forget."""
    known = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> Result:
        for name in (name for name in kwargs if name not in known):
            hint = "".join(f": did you mean `{n}`?" for n in get_close_matches(name, known, 1))
            raise TypeError(f"`{function.__name__}` has no argument `{name}`{hint}")
        return function(*args, **kwargs)

    return checked
