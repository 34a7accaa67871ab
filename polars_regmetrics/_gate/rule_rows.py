"""The rows of a gate's table."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import polars as pl

from .._engine.layout import LEVEL, MODEL
from .._engine.pairing import VALUE

PASS, FAIL, NOT_TESTED = "pass", "fail", "not tested"
COLUMNS = ("rule", "value", "threshold", "status", "reason")
EXCESS = ":excess"  # how far a value is beyond its threshold, as a share of that
GROUPING = ":grouping"  # the list of the keys by which a row is judged

# A rule whose evidence has been asked for. Calling it gives its `outcomes`.
PendingRuleRows: TypeAlias = Callable[[], pl.DataFrame]


def rule_rows(
    table: pl.DataFrame, keys: Sequence[str], rule: str, verdicts: Iterable[tuple[str, str]]
) -> pl.DataFrame:
    """`table` has the keys, `MODEL`, `VALUE`, `threshold` and any flag `is_beyond`.

    Each verdict is a status and a reason.
    """
    schema = {"status": pl.String(), "reason": pl.String()}
    value, threshold = (pl.col(name).cast(pl.Float64) for name in (VALUE, "threshold"))
    is_beyond = pl.col("is_beyond") if "is_beyond" in table.columns else pl.lit(False)
    labelled = table.select(
        *keys,
        pl.col(MODEL).cast(pl.String),
        pl.lit(len(keys), pl.Int64).alias(LEVEL),
        pl.lit(list(keys), pl.List(pl.String)).alias(GROUPING),
        pl.when(is_beyond).then((value.abs() / threshold.abs() - 1).abs()).alias(EXCESS),
        value,
        threshold,
        rule=pl.lit(rule),
    )
    return labelled.hstack(pl.DataFrame(list(verdicts), schema, orient="row"))


def segment_verdict(
    row: Mapping[str, Any], opening: str, threshold: str, beyond: str, max_ratio: float | None
) -> tuple[str, str]:
    """A segment fails if it is shown to be beyond its threshold, and passes only within it."""
    if row["is_gross"] and row["is_beyond"] is None:
        return FAIL, f"{opening}, but its mean loss is over the `max_ratio` of {max_ratio:g}"
    if row["is_gross"] and row["is_beyond"]:
        return FAIL, f"{opening}, shown to be {beyond}, and over the `max_ratio` of {max_ratio:g}"
    if row["is_shown"] and row["is_beyond"]:
        return FAIL, f"{opening}, shown to be {beyond}"
    if row["is_beyond"]:
        doubt = untested_clause(row["reason"]) if row["reason"] else "which chance could explain"
        return NOT_TESTED, f"{opening}, {beyond}, {doubt}"
    if row["reason"]:
        return NOT_TESTED, f"{opening}, {untested_clause(row['reason'])}"
    return PASS, f"{opening}, within {threshold}"


def untested_clause(reason: str) -> str:
    return f"which could not be tested, because {reason}"


def format_value(value: float | None) -> str:
    return "null" if value is None else "NaN" if math.isnan(value) else f"{value:,.6g}"


def format_share(share: float) -> str:
    """With enough digits that a share below 1 does not read as 100%."""
    digits = 3 + int(-math.log10(1 - share)) if 0.99 < share < 1 else 3
    return f"{100 * share:.{digits}g}%"
