"""Warnings of NaN or null scores in a result."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

import polars as pl

from .._core.definition import Definition
from .._core.faults import CROSSED_BOUNDS, FoundCause, describe_causes
from .._core.warning import warn
from .layout import MODEL

# Given the names of the columns that hold NaN, it returns the `explanation`. It may scan the rows.
Explain: TypeAlias = Callable[[Collection[str]], str]
# Given a metric, a model and "lower" or "upper", it returns that column's name, if that is known.
NameOfBound: TypeAlias = Callable[[str, str, str], str | None]

_MAX_LISTED_MODELS = 3


def warn_of_nan(table: pl.DataFrame, columns: Iterable[str], explain: Explain) -> pl.DataFrame:
    """Warn, with the cause, if any of these columns holds NaN. Return the table unchanged."""
    # A sum takes a tenth of the time of `is_nan`, which runs a query.
    suspects = (name for name in columns if math.isnan(table[name].sum()))
    if nan_columns := [name for name in suspects if table[name].is_nan().any()]:
        warn(f"{', '.join(nan_columns)} came out NaN: {explain(nan_columns)}")
    return table


def warn_of_values(
    table: pl.DataFrame, metrics: Mapping[str, Definition], explain: Explain
) -> pl.DataFrame:
    """Warn of NaN scores and of null scaled scores, and return the table unchanged.

    One row with a scale of 0 makes a scaled metric null. `metrics` maps each column of scores to
    its metric.
    """
    scaled = (name for name, metric in metrics.items() if metric.options.get("scale") is not None)
    if nulls := [name for name in scaled if (table[name].is_null() & (table["n"] > 0)).any()]:
        warn(
            f"{', '.join(nulls)} came out null, as it does if a scale is 0 in any row, such "
            "as those of a flat series. Leave those rows out, or score each series with `per=`."
        )
    return warn_of_nan(table, metrics, explain)


def explanation(
    tables: Iterable[pl.DataFrame], name_of_bound: NameOfBound, *, names_models: bool
) -> str:
    """Return sentences on why scores are NaN and what to do, from tables like that of `audit`."""
    causes = (
        # A column that is two inputs of a metric gives its cause twice.
        pl.concat(table.unique().cast({MODEL: pl.String}) for table in tables)
        .drop_nulls("value")
        .group_by(MODEL, "metric", "cause")
        .agg(pl.sum("rows"))
        .sort("rows", "cause", MODEL, "metric", descending=[True, False, False, False])
    )
    models: dict[tuple[str, int], list[str]] = defaultdict(list)
    for model, text, rows in causes[MODEL, "cause", "rows"].unique(maintain_order=True).rows():
        models[text, rows] += [model] if names_models and not text.startswith(repr(model)) else []
    sentences = [describe_causes([FoundCause(*key, _for(names)) for key, names in models.items()])]
    if crossed := causes.filter(cause=CROSSED_BOUNDS)["metric", MODEL].rows():
        pairs = ((name_of_bound(k, m, "lower"), name_of_bound(k, m, "upper")) for k, m in crossed)
        sentences.append(_sorting_advice(list(dict.fromkeys(pairs))))
    return " ".join([*sentences, "`audit` on the rows lists the causes by segment."])


def _for(models: list[str]) -> str:
    if len(models) > _MAX_LISTED_MODELS:
        return f" for each of {len(models):,} models"
    return f" for {' and '.join(map(repr, models))}" if models else ""


def _sorting_advice(pairs: Sequence[tuple[str | None, ...]]) -> str:
    """Return a sentence with the code that swaps crossed bounds, given the names of each pair."""
    names = [name for pair in pairs for name in pair]
    is_exact = len(pairs) <= _MAX_LISTED_MODELS and all(n and "{" not in n for n in names)
    # Unlike `min_horizontal`, `clip` does not fill a missing bound with the other one.
    swaps = (
        f"pl.col({lower!r}).clip(upper_bound={upper!r}), "
        f"pl.col({upper!r}).clip(lower_bound={lower!r})"
        for lower, upper in (pairs if is_exact else [("lower", "upper")])
    )
    ending = "" if is_exact else ", with the names of each pair of your columns"
    return f"To sort the bounds, use `.with_columns({', '.join(swaps)})`{ending}."
