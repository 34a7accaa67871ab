"""Pairs two lists of columns by their names, such as targets and their predictions."""

import re
from collections.abc import Sequence

TEMPLATE = "{model}"


def match_columns_to_models(
    option: str, columns: Sequence[str], models: Sequence[str], by_name: bool
) -> list[int] | None:
    """Return, for each model, the index of its own column in `columns`, or None if all share one.

    With `by_name`, a column goes to the model that it is named after, if that gives each model one.
    Otherwise columns go by position. Raise ValueError if their number or names do not fit.
    """
    if by_name:
        owners = owners_by_name(columns, models)
        if _is_one_each(owners, models):
            return [owners.index(i) for i in range(len(models))]
        is_named = any(owner is not None for owner in owners)
        if len(models) > 1 and is_named and (_is_misplaced(owners) or len(columns) != len(models)):
            raise ValueError(
                f"`{option}` matches {list(columns)}, which is not one column for each of the "
                f"models {list(models)}: name them with a pattern, as in '{TEMPLATE}_{option}'"
            )
    if len(columns) == 1:
        return None
    if len(columns) != len(models):
        or_one_each = f", or one for each of the models {list(models)}" if len(models) > 1 else ""
        raise ValueError(
            f"`{option}` must be one column{or_one_each}, but it matches {list(columns)}. "
            f"A pattern such as '{TEMPLATE}_{option}' gives each model its own"
        )
    return list(range(len(models)))


def require_same_order(first: Sequence[str], second: Sequence[str]) -> None:
    """Raise ValueError if two lists of columns, to be paired by position, are named otherwise."""
    if _is_misplaced(owners_by_name(second, first)) or _is_misplaced(owners_by_name(first, second)):
        raise ValueError(
            f"the columns {list(first)} would be paired in order with {list(second)}, but their "
            "names pair them in another way: list both in the same order"
        )


def owners_by_name(columns: Sequence[str], owners: Sequence[str]) -> list[int | None]:
    """Return, for each column, the index of the owner that it is named after, or None.

    A column is named after an owner whose name it holds as whole words. Looser likenesses count
    only if they give each owner one column, or show that some columns have changed places.
    """
    strict = [_owner_in(column, owners, whole_words=True) for column in columns]
    if _is_one_each(strict, owners):
        return strict
    loose = [_owner_in(column, owners, whole_words=False) for column in columns]
    if _is_one_each(loose, owners):
        return loose
    stems = _stems(owners)
    by_stem = [_owner_in(column, stems, whole_words=True) for column in _stems(columns)]
    moved = {i: owner for i, owner in enumerate(by_stem) if owner not in (None, i)}
    are_swapped = bool(moved) and set(moved) == set(moved.values())
    return by_stem if are_swapped or _is_one_each(by_stem, owners) else strict


def _is_one_each(found: Sequence[int | None], owners: Sequence[str]) -> bool:
    return len(found) == len(owners) and set(found) == set(range(len(owners)))


def _is_misplaced(found: Sequence[int | None]) -> bool:
    return any(owner not in (None, position) for position, owner in enumerate(found))


def _stems(names: Sequence[str]) -> list[str]:
    """Return each name without the words that all of them have, such as "true" in "cost_true"."""
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold() for name in names)
    words = [re.findall(r"[^\W\d_]+|\d+", name) for name in spaced]
    return [" ".join(w for w in own if not all(w in other for other in words)) for own in words]


def _owner_in(column: str, owners: Sequence[str], whole_words: bool) -> int | None:
    """Return the index of the longest owner's name within the column's, or None if none or a tie.

    With `whole_words`, a name counts only if no letter or digit is next to it.
    """
    matches = [owner for owner in owners if owner and owner in column]
    if whole_words:
        matches = [m for m in matches if re.search(rf"(?<![^\W_]){re.escape(m)}(?![^\W_])", column)]
    longest = [owner for owner in matches if len(owner) == max(map(len, matches))]
    return owners.index(longest[0]) if len(longest) == 1 else None
