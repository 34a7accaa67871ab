"""Errors that give our spelling of an argument."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from typing import ParamSpec, TypeVar

from .other_names import OTHER_ARGUMENTS

P = ParamSpec("P")
Result = TypeVar("Result")

_ADVICE = {
    "by": "for each segment, put a metric in `df.group_by(...).agg(...)`, or call "
    "`df.reg.evaluate(..., by=...)`",
    "confidence": "for an interval, call `df.reg.evaluate(..., confidence=0.95)`",
    "squared": "`mse` and `rmse` are two metrics, as are `msle` and `rmsle`",
    "multioutput": "for several targets, pass a list as the actual",
}


def require_known_keywords(function: str, given: Iterable[str], known: Collection[str]) -> None:
    """Raise for a keyword that is not `known`, and suggest the one that was meant."""
    for name in given:
        if name not in known:
            raise TypeError(f"`{function}` has no argument `{name}`: {_hint(name, known)}")


def _hint(name: str, known: Collection[str]) -> str:
    ours = OTHER_ARGUMENTS.get(name, [name])
    if meant := [word for word in ours if word in known] or get_close_matches(name, known, 1, 0.7):
        return f"did you mean `{meant[0]}`?"
    return _ADVICE.get(ours[0], "it takes " + ", ".join(f"`{word}`" for word in known))


def spelt(function: Callable[P, Result]) -> Callable[P, Result]:
    """Make a function say how to pass an argument that is misspelt, or that must be named."""
    parameters = inspect.signature(function).parameters
    known = [name for name in parameters if name != "self"]
    keyword_only = [name for name, p in parameters.items() if p.kind == p.KEYWORD_ONLY]
    most_positional = len(parameters) - len(keyword_only)

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> Result:
        require_known_keywords(function.__name__, kwargs, known)
        if len(args) > most_positional and keyword_only:
            raise TypeError(
                f"`{function.__name__}` got too many positional arguments: pass several models as "
                f"one list, and name the options, as in `{keyword_only[0]}=...`"
            )
        return function(*args, **kwargs)

    return checked
