"""Pairs two lists of columns by their names, such as models and their bounds."""

import re
from collections.abc import Sequence

TEMPLATE = "{model}"


def match_columns_to_models(
    option: str, columns: Sequence[str], models: Sequence[str], by_name: bool
) -> list[int] | None:
    """Return, for each model, the index of its own column in `columns`, or None if all share one.

    With `by_name`, a column goes to the model whose name it contains, if that gives each model one.
    Otherwise columns go by position. Raise ValueError if their number or names do not fit.
    """
    if by_name:
        for whole_words in (True, False):
            owners = [_model_named_in(column, models, whole_words) for column in columns]
            if len(owners) == len(models) and set(owners) == set(models):
                return [owners.index(model) for model in models]
        owners = [_model_named_in(column, models, whole_words=True) for column in columns]
        is_misplaced = any(o not in (None, m) for o, m in zip(owners, models, strict=False))
        if len(models) > 1 and any(owners) and (is_misplaced or len(columns) != len(models)):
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


def _model_named_in(column: str, models: Sequence[str], whole_words: bool) -> str | None:
    """Return the longest model name that occurs in the column's name, or None if none or a tie.

    With `whole_words`, a name counts only if no letter or digit is next to it.
    """
    matches = [model for model in models if model in column]
    if whole_words:
        matches = [m for m in matches if re.search(rf"(?<![^\W_]){re.escape(m)}(?![^\W_])", column)]
    longest = [model for model in matches if len(model) == max(map(len, matches))]
    return longest[0] if len(longest) == 1 else None
