"""Errors for an unknown attribute of the package or of `.reg`, which show the right call."""

from collections.abc import Collection
from difflib import get_close_matches

from ._core.metric import BUILT_IN
from ._core.other_names import OTHER_NAMES


def _intended_name(name: str, known: Collection[str]) -> str | None:
    """Return the name that a user most likely meant by `name`, or None if nothing is close.

    Another library's name for a metric gives ours. Otherwise it is the nearest spelling in `known`.
    """
    name = name.lower().removeprefix("neg_")
    if name in OTHER_NAMES:
        return OTHER_NAMES[name].split("'")[1]
    return next(iter(get_close_matches(name, known, n=1, cutoff=0.7)), None)


def module_attribute_error(name: str, known: Collection[str]) -> AttributeError:
    """Return the error for an unknown `rm.<name>`, with the likely name if one is close."""
    meant = None if name.startswith("_") else _intended_name(name, known)
    hint = f": did you mean `rm.{meant}`?" if meant else ""
    return AttributeError(f"module 'polars_regmetrics' has no attribute {name!r}{hint}")


def column_attribute_error(
    name: str, expressions: Collection[str], tables: Collection[str]
) -> AttributeError:
    """Return the error for an unknown `.reg.<name>` on an expression or a Series.

    It suggests the likely name, or says that the method belongs to a frame.
    """
    meant = _intended_name(name, [*expressions, *tables])
    if meant in tables:
        hint = f"`{meant}` belongs to a frame, as in `df.reg.{meant}(...)`"
    else:
        hint = f"did you mean `{meant}`?" if meant else "`rm.catalog()` lists the metrics"
    return AttributeError(f"a column's `.reg` has no `{name}`: {hint}")


def frame_attribute_error(
    name: str, expressions: Collection[str], tables: Collection[str]
) -> AttributeError:
    """Return the error for an unknown `.reg.<name>` on a DataFrame or a LazyFrame.

    It shows how to call a method that belongs to a column, suggests a table, or lists them all.
    """
    meant = _intended_name(name, [*expressions, *tables])
    if meant and meant in expressions:
        hint = f"it belongs to a column, as in `df.select({_example_call(meant)})`"
        if meant in BUILT_IN:
            hint += f". For a table, call `df.reg.evaluate('y', 'pred', metrics={meant!r})`"
    else:
        hint = f"did you mean `{meant}`?" if meant else f"it has {', '.join(sorted(tables))}"
    return AttributeError(f"a frame's `.reg` has no `{name}`: {hint}")


def group_by_attribute_error(name: str) -> AttributeError:
    """Return the error for `group_by(...).reg.<name>`, which shows two ways to score groups."""
    metric = _example_call(_intended_name(name, BUILT_IN) or "rmse")
    return AttributeError(
        f"`.reg.{name}` cannot follow `group_by`: write `df.group_by(...).agg({metric})`, or "
        "`df.reg.evaluate('y', 'pred', by=...)`"
    )


def _example_call(metric: str) -> str:
    return f"pl.col('y').reg.{metric}('pred')"
