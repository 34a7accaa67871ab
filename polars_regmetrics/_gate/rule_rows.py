"""The rows of a gate's table: a status and a reason for each rule, segment and model."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import polars as pl

from .._requests.pairing import VALUE
from .._results.layout import LEVEL, MODEL

PASS, FAIL, NOT_TESTED = "pass", "fail", "not tested"
COLUMNS = ("rule", "value", "threshold", "status", "reason", "n")
EXCESS = ":excess"  # how far a value is beyond its threshold, as a share of the threshold
GROUPING = ":grouping"  # the list of the keys by which a row is judged

# A rule whose tests have been started. Calling it finishes them, and gives its `rule_rows`.
PendingRuleRows: TypeAlias = Callable[[], pl.DataFrame]


class Verdict(NamedTuple):
    """What one rule says of one model, on all rows or in one segment."""

    status: str  # PASS, FAIL or NOT_TESTED
    reason: str


def rule_rows(
    table: pl.DataFrame, keys: Sequence[str], rule: str, verdicts: Iterable[Verdict]
) -> pl.DataFrame:
    """Return one rule's rows of the gate's table: one for each row of `table` and its verdict.

    `table` has the keys, `MODEL`, `VALUE`, `threshold`, `n` and optionally the flag `is_beyond`.
    The result has the keys, `MODEL`, `LEVEL`, `GROUPING`, `EXCESS` and the `COLUMNS`.
    """
    value = pl.col(VALUE).cast(pl.Float64)
    threshold = pl.col("threshold").cast(pl.Float64)
    is_beyond = pl.col("is_beyond") if "is_beyond" in table.columns else pl.lit(False)
    rows = table.select(
        *keys,
        pl.col(MODEL).cast(pl.String),
        pl.lit(len(keys), pl.Int64).alias(LEVEL),
        pl.lit(list(keys), pl.List(pl.String)).alias(GROUPING),
        pl.when(is_beyond).then((value.abs() / threshold.abs() - 1).abs()).alias(EXCESS),
        value,
        threshold,
        pl.col("n").cast(pl.Int64),
        rule=pl.lit(rule),
    )
    schema = dict.fromkeys(Verdict._fields, pl.String())
    return rows.hstack(pl.DataFrame(list(verdicts), schema, orient="row"))


def untested_clause(reason: str) -> str:
    """Return the end of a sentence that says why a score could not be tested."""
    return f"which could not be tested, because {reason}"


def format_value(value: float | None) -> str:
    """Format a score for a message: with six significant digits, or as "null" or "NaN"."""
    if value is None:
        return "null"
    return "NaN" if math.isnan(value) else f"{value:,.6g}"


def format_share(share: float) -> str:
    """Format a share as a percentage, with enough digits that one below 1 is never "100%"."""
    digits = 3 + int(-math.log10(1 - share)) if 0.99 < share < 1 else 3
    return f"{100 * share:.{digits}g}%"
