"""Record Polars expressions in a summary, and test whether two records mean the same expression.

Polars' text omits arguments, and its serialised form may change between versions. So, but for
plain arithmetic, only equal hashes show that two expressions are the same. Any others differ, or
are in doubt.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any

import polars as pl

from .._core.compat import holds_code, holds_series

FORMULA_KEY = "formula"  # the key that marks a record within a description
# What a new version of Polars is unlikely to reword: names and text, numbers, and operators.
_TERM = re.compile(r'"[^"]*"|(?<![\w.])-?\d[\d.e]*|(?<= )[-+*/%<>=!&|^]+(?= )')
# Text that omits nothing.
_ARITHMETIC = re.compile(r'((col|alias)\("[^"]*"\)|dyn \w+: [\d.e-]+|[][(). +*/%<>=!&|^-])+')


class Likeness(IntEnum):
    """The result of comparing two descriptions. Only `DIFFERENT` is false as a Boolean."""

    DIFFERENT = 0
    IN_DOUBT = 1
    SAME = 2


def expression_record(expr: pl.Expr) -> dict[str, Any]:
    """Return a dict that identifies an expression: its text, output name and Polars version.

    Unless it holds code, whose effect no hash can vouch for, the dict also has a hash of it. Unless
    it holds a Series too, which may be long, the dict has the sorted numbers in it.
    """
    name = expr.meta.output_name(raise_if_undetermined=False)
    record: dict[str, Any] = {FORMULA_KEY: str(expr), "name": name, "polars": pl.__version__}
    if holds_code(expr):
        return record
    if holds_series(expr):
        return record | {"sha256": hashlib.sha256(expr.meta.serialize()).hexdigest()}
    tree = json.loads(expr.meta.serialize(format="json"))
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
    """Return whether two descriptions, or parts of them, are the same, different or in doubt."""
    return min((likeness for likeness, _, _ in compared_parts(a, b)), default=Likeness.SAME)


def compared_parts(a: Any, b: Any) -> Iterator[tuple[Likeness, Any, Any]]:
    """Yield the likeness of each pair of matching parts of two descriptions, with the two parts."""
    if is_expression_record(a) and is_expression_record(b):
        yield _likeness_of_records(a, b), a, b
    elif isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        for key in a:
            yield from compared_parts(a[key], b[key])
    elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        for pair in zip(a, b, strict=True):
            yield from compared_parts(*pair)
    else:
        yield Likeness.SAME if as_text(a) == as_text(b) else Likeness.DIFFERENT, a, b


def _likeness_of_records(a: dict[str, Any], b: dict[str, Any]) -> Likeness:
    texts = a[FORMULA_KEY], b[FORMULA_KEY]
    is_same_arithmetic = texts[0] == texts[1] and _ARITHMETIC.fullmatch(texts[0])
    if is_same_arithmetic or a.get("sha256", "none") == b.get("sha256"):
        return Likeness.SAME
    has_trees = "numbers" in a and "numbers" in b
    if a.get("polars", "unknown") == b.get("polars"):
        differs = has_trees or texts[0] != texts[1]
    elif has_trees and not _one_extends_other(a["numbers"], b["numbers"]):
        differs = True
    else:
        # Our own expressions are built otherwise on Polars 2, where they print as this.
        is_ours = any("pipe_with_dtype" in text for text in texts)
        differs = not is_ours and not _one_extends_other(*map(_TERM.findall, texts))
    return Likeness.DIFFERENT if differs else Likeness.IN_DOUBT


def _one_extends_other(a: list[Any], b: list[Any]) -> bool:
    """Test whether the longer list has the items of the other, in order.

    A newer Polars may have further arguments in the same expression.
    """
    shorter, longer = sorted((a, b), key=len)
    rest = iter(longer)
    return all(item in rest for item in shorter)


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
