"""Errors that show how to correct a misspelt, missing or misplaced argument."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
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
    """Raise a TypeError, with a suggestion, for the first `given` keyword that is not `known`."""
    for name in given:
        if name not in known:
            raise TypeError(f"`{function}` has no argument `{name}`: {_keyword_hint(name, known)}")


def _keyword_hint(name: str, known: Collection[str]) -> str:
    """Return the advice for an unknown keyword, as text that ends an error message.

    It is "did you mean ...?" if a `known` keyword is a synonym or a near spelling. Otherwise it is
    advice written for that keyword or, failing that, the list of known keywords.
    """
    our_names = OTHER_ARGUMENTS.get(name, [name])
    synonyms = [word for word in our_names if word in known]
    if meant := synonyms or get_close_matches(name, known, n=1, cutoff=0.7):
        return f"did you mean `{meant[0]}`?"
    return _ADVICE.get(our_names[0], "it takes " + ", ".join(f"`{word}`" for word in known))


def _usage_message(function: str, positional: Sequence[str], keyword_only: Sequence[str]) -> str:
    """Return the text of an error that shows how to call `function`.

    It is for calls with too many or too few positional arguments.
    """
    names = [name for name in positional if name != "self"]
    options = [f"{name}=..." for name in keyword_only[:1]]
    usage = f"`{function}` is called as `{function}({', '.join([*names, *options])})`"
    if names[:1] == ["frame"]:
        usage += f", or as `frame.reg.{function}({', '.join([*names[1:], *options])})`"
    return f"{usage}. Several columns go in one list, and options by name"


def suggest_keywords(function: Callable[P, Result]) -> Callable[P, Result]:
    """Wrap a function to raise a helpful TypeError for a misspelt, missing or extra argument."""
    parameters = inspect.signature(function).parameters
    known = [name for name in parameters if name != "self"]
    keyword_only = [name for name, p in parameters.items() if p.kind == p.KEYWORD_ONLY]
    positional = [name for name in parameters if name not in keyword_only]
    required = [name for name in positional if parameters[name].default is inspect.Parameter.empty]

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> Result:
        require_known_keywords(function.__name__, kwargs, known)
        if len(args) > len(positional) or not kwargs.keys() >= set(required[len(args) :]):
            raise TypeError(_usage_message(function.__name__, positional, keyword_only))
        return function(*args, **kwargs)

    return checked
