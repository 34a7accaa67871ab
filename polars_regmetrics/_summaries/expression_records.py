"""Record Polars expressions in a summary, and test whether two records mean the same expression.

Polars has no form of an expression that is both complete and stable. So records from one version of
Polars are compared exactly, and others by their constants, which an upgrade keeps.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any

import polars as pl

from .._core.compat import expression_tree

FORMULA_KEY = "formula"  # the key that marks a record within a description
_QUOTED = re.compile(r'"[^"]*"')
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[+-]?\d+)?")
_OPERATOR = re.compile(r"(?<= )[-+*/%<>=!&|^]+(?= )")


class Likeness(IntEnum):
    """The result of comparing two descriptions. Only `DIFFERENT` is false as a Boolean."""

    DIFFERENT = 0
    IN_DOUBT = 1  # the constants agree, but two versions of Polars printed different text
    SAME = 2


def expression_record(expr: pl.Expr) -> dict[str, Any]:
    """Return a dict that identifies an expression: its text, output name and Polars version.

    Unless the expression holds data or Python code, the dict also has a SHA-256 hash of its tree
    and the sorted numbers in it.
    """
    name = expr.meta.output_name(raise_if_undetermined=False)
    record: dict[str, Any] = {FORMULA_KEY: str(expr), "name": name, "polars": pl.__version__}
    if (tree := expression_tree(expr)) is None:
        return record
    digest = hashlib.sha256(json.dumps(tree).encode()).hexdigest()
    return record | {"sha256": digest, "numbers": sorted(_numbers_in(tree))}


def is_expression_record(value: Any) -> bool:
    """Test whether a value is a dict that records an expression, as `expression_record` makes."""
    return isinstance(value, dict) and FORMULA_KEY in value


def map_leaves(value: Any, is_leaf: Callable[[Any], bool], change: Callable[[Any], Any]) -> Any:
    """Return a copy of nested dicts and lists, with `change` applied wherever `is_leaf` is true."""
    if is_leaf(value):
        return change(value)
    if isinstance(value, dict):
        return {key: map_leaves(item, is_leaf, change) for key, item in value.items()}
    return (
        [map_leaves(item, is_leaf, change) for item in value] if isinstance(value, list) else value
    )


def as_text(value: Any) -> Any:
    """Return a copy of part of a description, with each expression record replaced by its text."""
    return map_leaves(value, is_expression_record, lambda record: record[FORMULA_KEY])


def is_from_current_polars(value: Any) -> bool:
    """Test whether the running version of Polars made every expression record within `value`."""
    versions: list[str | None] = []
    map_leaves(value, is_expression_record, lambda record: versions.append(record.get("polars")))
    return set(versions) <= {pl.__version__}


def compare_descriptions(a: Any, b: Any) -> Likeness:
    """Return whether two descriptions, or parts of them, are the same, different or in doubt.

    Dicts and lists are compared item by item, and the least alike pair decides. Doubt arises only
    between expressions that different versions of Polars recorded.
    """
    if is_expression_record(a) and is_expression_record(b):
        return _likeness_of_records(a, b)
    if is_expression_record(a) or is_expression_record(b):
        a, b = as_text(a), as_text(b)
    elif isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return min((compare_descriptions(a[key], b[key]) for key in a), default=Likeness.SAME)
    elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        return min(map(compare_descriptions, a, b), default=Likeness.SAME)
    return Likeness.SAME if a == b else Likeness.DIFFERENT


def _likeness_of_records(a: dict[str, Any], b: dict[str, Any]) -> Likeness:
    """Return whether two expression records are the same, different or in doubt.

    Records from one version of Polars are compared exactly. Others are different if their operators
    or constants conflict, and in doubt if they are otherwise worded differently.
    """
    if "polars" in a and a["polars"] == b.get("polars"):
        is_same = a.get("sha256", a[FORMULA_KEY]) == b.get("sha256", b[FORMULA_KEY])
        return Likeness.SAME if is_same else Likeness.DIFFERENT
    texts = a[FORMULA_KEY], b[FORMULA_KEY]
    if sum("pipe_with_dtype" in text for text in texts) == 1:
        return Likeness.IN_DOUBT  # our own expression, built differently on Polars 1 and 2
    unquoted = [_QUOTED.sub("", text) for text in texts]
    if "numbers" in a and "numbers" in b:
        numbers = [a["numbers"], b["numbers"]]
    else:
        numbers = [[*map(float, _NUMBER.findall(text))] for text in unquoted]
    operators = [Counter(_OPERATOR.findall(text)) for text in unquoted]
    strings = [_QUOTED.findall(text) for text in texts]
    constants_agree = _one_contains_other(*numbers) and _one_contains_other(*strings)
    if operators[0] != operators[1] or not constants_agree:
        return Likeness.DIFFERENT
    words = [re.findall(r"[a-z_]\w+", re.sub(r"dyn \w+:", "", text)) for text in unquoted]
    return Likeness.SAME if words[0] == words[1] else Likeness.IN_DOUBT


def _one_contains_other(a: list[Any], b: list[Any]) -> bool:
    """Test whether either list has all the items of the other, counting repeats, in any order.

    A newer Polars may print further arguments of the same expression.
    """
    return Counter(a) <= Counter(b) or Counter(b) <= Counter(a)


def _numbers_in(tree: Any) -> Iterator[float]:
    """Yield each number in an expression's tree, except the bytes of a list literal or an Enum."""
    if isinstance(tree, int | float) and not isinstance(tree, bool):
        yield float(tree)
    elif isinstance(tree, dict | list) and not _is_bytes(tree):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _numbers_in(branch)


def _is_bytes(tree: Any) -> bool:
    """Test whether a node is a list of integers only, which is how Polars serialises bytes."""
    return isinstance(tree, list) and all(isinstance(item, int) for item in tree)
