"""Words for the results that could not be judged, or not as surely as they claim."""

from typing import NamedTuple

import polars as pl

from .._core.warning import count_noun, warn


class TableWithCaveat(NamedTuple):
    """A table, and what the public function should warn of, or ""."""

    table: pl.DataFrame
    caveat: str


def as_sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def reason_column(metric: str) -> str:
    """The column that says why a metric has no interval."""
    return f":reason {metric}"


def fragile_column(metric: str) -> str:
    """The column that says whether a few units make most of a metric."""
    return f":fragile {metric}"


def untested_caveat(reasons: pl.Series, noun: str) -> str:
    """Words for the results that have a reason not to be judged, if any do."""
    counts = reasons.drop_nulls().rename("reason").value_counts()
    if counts.is_empty():
        return ""
    counts = counts.sort("count", "reason", descending=True)
    causes = "; ".join(f"{count:,} because {reason}" for reason, count in counts.rows())
    return (
        f"{counts['count'].sum():,} of {count_noun(len(reasons), noun)} could not be judged: "
        f"{causes}."
    )


def fragile_caveat(table: pl.DataFrame, metric: str) -> str:
    if not (count := int(table[fragile_column(metric)].sum())):
        return ""
    return (
        f"A few rows or clusters make most of the {metric} in "
        f"{count_noun(count, 'result')}, so the interval there is likely too short."
    )


def warn_if_any(*remarks: str) -> None:
    if any(remarks):
        warn(" ".join(filter(None, remarks)))
