"""Warning texts for results that could not be tested, or whose intervals are unreliable."""

from typing import NamedTuple

import polars as pl

from .._core.warning import count_noun, warn

# The column of a working table that says why a result could not be tested. It is null if it was.
UNTESTED_REASON = "reason"


class TableWithCaveat(NamedTuple):
    """A result table, and the warning that the public function should give ("" if none)."""

    table: pl.DataFrame
    caveat: str


def as_sentence(text: str) -> str:
    """Return the text with its first letter capitalised and a full stop added."""
    return f"{text[0].upper()}{text[1:]}."


def reason_column(metric: str) -> str:
    """Return the name of the private column that says why a metric has no confidence interval."""
    return f":reason {metric}"


def few_units_dominate_column(metric: str) -> str:
    """Return the name of the Boolean column that flags a metric dominated by a few units."""
    return f":fragile {metric}"


def untested_caveat(reasons: pl.Series, noun: str) -> str:
    """Return a sentence that counts the results which could not be judged, by reason, or "".

    `reasons` has one element for each result, and is null where the result was judged.
    """
    counts = reasons.drop_nulls().rename("reason").value_counts()
    if counts.is_empty():
        return ""
    counts = counts.sort("count", "reason", descending=True)
    causes = "; ".join(f"{count:,} because {reason}" for reason, count in counts.rows())
    return (
        f"{counts['count'].sum():,} of {count_noun(len(reasons), noun)} could not be judged: "
        f"{causes}."
    )


def few_units_dominate_caveat(table: pl.DataFrame, metric: str) -> str:
    """Return a warning that counts the results in which a few rows or clusters dominate `metric`.

    Their intervals are likely too short. Return "" if there are none.
    """
    if not (count := int(table[few_units_dominate_column(metric)].sum())):
        return ""
    return (
        f"A few rows or clusters make most of the {metric} in "
        f"{count_noun(count, 'result')}, so the interval there is likely too short."
    )


def warn_if_any(*caveats: str) -> None:
    """Issue one warning that joins the non-empty caveats. Do nothing if all are empty."""
    if any(caveats):
        warn(" ".join(filter(None, caveats)))
