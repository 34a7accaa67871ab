"""Merge several summaries into one, or explain why they cannot be merged."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from .._core.warning import warn
from .._partials.partials import Partials
from .._queries.batches import merge_as_they_come
from .._results.caveats import warn_if_any
from .._results.layout import MODEL, cast_key, sort_model_names
from .contents import Contents, description_with_models, rename_columns_for_plan
from .expression_records import (
    Likeness,
    as_text,
    compare_descriptions,
    compared_parts,
    is_expression_record,
    is_from_current_polars,
)

_TEXT = (pl.String, pl.Categorical, pl.Enum)
_OVERHEAD = 40_000  # bytes that a summary takes beside its numbers


def merge_incrementally(parts: Iterable[Contents], align: bool) -> Contents:
    """Return the merge of all parts, taking them as they come so that few are in memory at once.

    Warn of metrics and keys that `align` dropped, and of expressions that may not be the same.
    """
    metrics: dict[str, None] = {}
    keys: dict[str, None] = {}
    first_records: dict[tuple[str, str], Any] = {}
    caveats: set[str] = set()

    def noted(part: Contents) -> Contents:
        """Return the part, after noting its metrics, keys and expressions for the warnings."""
        metrics.update(dict.fromkeys(part.plan.states))
        keys.update(dict.fromkeys(part.layout.key_names))
        for (role, name), record in _records(part).items():
            if (role, name) in first_records:
                caveats.update(_expression_caveats(role, first_records[role, name], record))
            first_records.setdefault((role, name), record)
        return part

    merged = merge_as_they_come(
        map(noted, parts),
        lambda waiting: merge_contents(complete_empty_parts(waiting), align),
        lambda part: part.table.estimated_size() + _OVERHEAD,
    )
    warn_if_any(*sorted(caveats))
    if dropped := [name for name in metrics if name not in merged.plan.states]:
        warn(
            f"Dropped {', '.join(dropped)}, which some of the summaries lack, or hold with "
            "other options."
        )
    if dropped := [name for name in keys if name not in merged.layout.key_names]:
        warn(
            f"Merged on the keys {list(merged.layout.key_names)} alone, since some of the "
            f"summaries lack {', '.join(map(repr, dropped))}."
        )
    return merged


def merge_contents(parts: Sequence[Contents], align: bool) -> Contents:
    """Return the contents of one summary of all the parts. Raise ValueError if they do not match.

    With `align`, keep all models and the keys and metrics that all parts have, and widen key types.
    """
    # A description from the running Polars is the most exact, so it is the reference and is kept.
    parts = sorted(parts, key=lambda part: not is_from_current_polars(part.description))
    if align:
        shared = _shared_keys(parts)
        parts = [part.with_keys(shared) for part in parts]
    first = parts[0]
    for part in parts[1:]:
        _require_no_difference(first, part, align)
    merged = _with_aligned_description(parts) if align else first
    types = {MODEL: merged.layout.model_type}
    for key, *dtypes in zip(first.layout.keys, *(part.key_types for part in parts), strict=True):
        types[key] = _common_type(dtypes)

    def conform(part: Contents) -> Partials:
        """Return a part's partial results with the column names and key types of the result."""
        casts = (cast_key(key, t) for key, t in types.items() if part.table[key].dtype != t)
        return merged.partials.with_table(
            rename_columns_for_plan(part.partials, merged.plan).with_columns(casts)
        )

    head, *rest = map(conform, parts)
    return merged.with_table(head.merged(*rest).table)


def _shared_keys(parts: Sequence[Contents]) -> list[str]:
    """Return the names of the keys that all parts have, in the order of the first part."""
    names = parts[0].layout.key_names
    return [name for name in names if all(name in part.layout.key_names for part in parts)]


def complete_empty_parts(parts: Sequence[Contents]) -> list[Contents]:
    """Return the parts, in which the models and key types that no row showed are the others'."""
    with_models = next((part for part in parts if part.models), parts[0])
    return _retype_all_null_keys(
        [p if p.models else _with_models_of(with_models, p) for p in parts]
    )


def _with_models_of(other: Contents, empty_log: Contents) -> Contents:
    layout = replace(
        empty_log.layout, models=other.models, has_model_column=other.layout.has_model_column
    )
    columns = empty_log.description["columns"] | {
        "predicted": other.description["columns"]["predicted"]
    }
    description = empty_log.description | {
        "models": other.description["models"],
        "columns": columns,
    }
    table = empty_log.table.with_columns(cast_key(MODEL, layout.model_type))
    return empty_log.with_table(table, layout=layout, description=description)


def _retype_all_null_keys(parts: Sequence[Contents]) -> list[Contents]:
    """Return the parts, with each all-null key cast to its type in the first part that has values.

    The type of a key without values is only a guess: in a CSV file without rows, every column is
    text.
    """
    types = {name: key.dtype for name, key in _key_columns(parts[0])}
    for part in reversed(parts):
        types |= {name: key.dtype for name, key in _key_columns(part) if key.count()}

    def retype(part: Contents) -> Contents:
        null_keys = [
            pl.Series(key.name, dtype=types[name]).clear(len(key))
            for name, key in _key_columns(part)
            if not key.count() and name in types
        ]
        return part.with_table(part.table.with_columns(null_keys)) if null_keys else part

    return [retype(part) for part in parts]


def _key_columns(part: Contents) -> list[tuple[str, pl.Series]]:
    """Return a pair for each key: the user's name for it, and its column of the table."""
    layout = part.layout
    return [
        (name, part.table[key]) for name, key in zip(layout.key_names, layout.keys, strict=True)
    ]


def require_mergeable(first: Contents, second: Contents, align: bool) -> None:
    """Raise ValueError if two summaries cannot merge. What no row showed is ignored."""
    first, second = complete_empty_parts([first, second])
    _require_no_difference(first, second, align)


def _require_no_difference(first: Contents, second: Contents, align: bool) -> None:
    """Raise ValueError if two summaries differ in a way that prevents merging them.

    The message suggests `align=True` where that would remove the difference.
    """
    shared = _shared_keys([first, second])
    difference = _first_difference(first.with_keys(shared), second.with_keys(shared), align=True)
    if difference is None and not align:
        difference = _first_difference(first, second, align=False)
        if difference:
            difference += (
                ". Pass `align=True` to match models by name, widen keys, and keep the keys and "
                "metrics that all have"
            )
    if difference:
        raise ValueError(f"cannot merge summaries that differ in {difference}")


def _first_difference(first: Contents, second: Contents, align: bool) -> str | None:
    """Return text that names the first mismatch between two summaries, or None if they match.

    With `align`, only the input columns other than predictions and the families of the key types
    are compared. Without it, the full descriptions and the exact key types are.
    """

    def compared_properties(part: Contents) -> dict[str, Any]:
        """Return the properties of a summary that must match, under their names in the message."""
        if not align:
            # Earlier releases sorted the numbered models of a log as text.
            layout = replace(part.layout, models=sort_model_names(part.models))
            description = (
                description_with_models(part, layout)
                if _has_sorted_models(part)
                else part.description
            )
            return description | {"key types": part.key_types}
        columns = {
            role: names
            for role, names in part.description["columns"].items()
            if role != "predicted"
        }
        return {"columns": columns, "key types": [*map(_type_family, part.key_types)]}

    a, b = compared_properties(first), compared_properties(second)
    for name in a:
        for likeness, *pair in compared_parts(a[name], b[name]):
            if not likeness:
                return f"{name}: {_describe_difference(a[name], b[name], pair)}"
    return None


def _describe_difference(a: Any, b: Any, pair: Sequence[Any]) -> str:
    """Return text that shows two parts of a description, or just a `pair` of expressions."""
    if not all(map(is_expression_record, pair)):
        return f"{as_text(a)!r} against {as_text(b)!r}"
    first, second = map(as_text, pair)
    text = f"the expression {first} against {second}"
    if first == second:
        text += ", in an argument that Polars does not print"
    if ".is_in(" in first and ".is_in(" in second:
        text += ". A set has no fixed order, so give `is_in` a sorted list"
    return text


def _records(part: Contents) -> dict[tuple[str, str], Any]:
    """Return the parts of a summary's description that may hold expressions, by role and name."""
    metrics = {("metric", name): metric for name, metric in part.description["metrics"].items()}
    return metrics | {
        (role, item["name"]): item
        for role, items in part.description["columns"].items()
        for item in filter(is_expression_record, items)
    }


def _expression_caveats(role: str, first: Any, second: Any) -> Iterator[str]:
    """Yield a warning text for each expression that two records may not have in common."""
    for likeness, a, b in compared_parts(first, second):
        # `align` matches models by name, whatever their expressions.
        if likeness == Likeness.IN_DOUBT or (role == "predicted" and not likeness):
            yield (
                f"Merged summaries of {as_text(a)} and of {as_text(b)}, though it cannot be told "
                "whether those are the same. A column that `with_columns` has computed beforehand "
                "is matched by its name alone."
            )


def _has_sorted_models(part: Contents) -> bool:
    return part.models in (tuple(sorted(part.models)), sort_model_names(part.models))


def _type_family(dtype: pl.DataType) -> object:
    """Return a label that is equal for key types that can widen to a common type.

    It is "text", "integer", "datetime in <time zone>", or for any other type the type itself.
    """
    if isinstance(dtype, pl.Datetime):
        return f"datetime in {dtype.time_zone}"
    return "text" if dtype in _TEXT else "integer" if dtype.is_integer() else dtype


def _common_type(dtypes: Sequence[pl.DataType]) -> pl.DataType:
    """Return the data type that holds all of `dtypes`. Differing text types give String."""
    if all(dtype == dtypes[0] for dtype in dtypes):
        return dtypes[0]
    if dtypes[0] in _TEXT:
        return pl.String()
    return pl.concat(
        (pl.DataFrame(schema={"key": t}) for t in dtypes), how="vertical_relaxed"
    ).dtypes[0]


def _with_aligned_description(parts: Sequence[Contents]) -> Contents:
    """Return the first part, redescribed with every part's models and the metrics that all share.

    Its table is unchanged. Raise ValueError if the parts have no metric in common.
    """
    first = parts[0]
    models = list(dict.fromkeys(model for part in parts for model in part.models))
    if all(map(_has_sorted_models, parts)):
        models = list(sort_model_names(models))
    shared_metrics = {
        name: description
        for name, description in first.description["metrics"].items()
        if all(
            compare_descriptions(part.description["metrics"].get(name), description)
            for part in parts
        )
    }
    if first.metrics and not shared_metrics:
        raise ValueError("cannot merge summaries that have no metric in common")
    has_model_column = len(models) > 1 or any(part.layout.has_model_column for part in parts)
    layout = replace(first.layout, models=tuple(models), has_model_column=has_model_column)
    metrics = tuple(metric for metric in first.metrics if metric.name in shared_metrics)
    description = description_with_models(first, layout) | {"metrics": shared_metrics}
    return Contents(first.table, layout, metrics, description)
