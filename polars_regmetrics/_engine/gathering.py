"""The step that gathers a forecast's rows, one for each quantile level or sample, into one row."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Literal

import polars as pl

from .layout import MODEL
from .partitions import concat_via_disk, partitions
from .request import LogRequest, Origin
from .results import collect
from .score import PREDICTED

REPEATS_CURE = "drop the repeats, or name in `model` and `row` what tells forecasts apart"


def has_repeats(part: pl.Expr) -> pl.Expr:
    """An aggregate that says whether a value other than null comes twice."""
    return part.n_unique() - (part.null_count() > 0) < part.count()


def gather_forecasts(
    log: LogRequest,
    part: str,
    values: Mapping[str, pl.Expr],
    faults: Mapping[str, pl.Expr],
    engine: Literal["streaming", "in-memory"] = "streaming",
) -> LogRequest:
    """The log with a row for each forecast and model. Raise for a faulty forecast, and show it.

    The column `part` tells a forecast's rows apart. `values` and `faults` are aggregates of those
    rows: the columns to keep, and conditions by the words that describe them.
    """
    constants = [name for name in log.rows.collect_schema() if name not in (part, PREDICTED)]
    is_in_memory = bool(log.origin.rows_in_memory)
    parts = [log.rows] if is_in_memory else partitions(log.rows, log.roles.row)
    table, scratch = concat_via_disk(
        rows.group_by(constants).agg(**values, **faults).collect(engine=engine) for rows in parts
    )
    checked = collect(table.select(*constants, *faults))
    _require_sound(log, checked, faults)
    return replace(
        log,
        rows=table.drop(*faults),
        roles=replace(log.roles, quantile=None, sample=None),
        origin=Origin(True, 0 if scratch else checked.height, scratch),
    )


def _require_sound(log: LogRequest, forecasts: pl.DataFrame, faults: Collection[str]) -> None:
    """Raise if a forecast has one of the `faults`, or rows that differ in their actual or keys."""
    identity = [MODEL, *log.roles.row]
    conditions = {words: pl.col(words) for words in faults}
    if forecasts.select(pl.struct(identity).hash().n_unique()).item() < forecasts.height:
        for name in (c for c in forecasts.columns if c in log.sources and c not in identity):
            words = f"has more than one {log.sources[name].name!r} among its rows: {REPEATS_CURE}"
            conditions[words] = pl.col(name).n_unique().over(identity) > 1
    for words, is_faulty in conditions.items():
        if (found := forecasts.filter(is_faulty)).height:
            raise ValueError(
                f"the forecast of {found[MODEL][0]!r} for {log.describe_case(found)} "
                f"{words}. In all, "
                f"{found.n_unique(identity):,} of {forecasts.n_unique(identity):,} forecasts do."
            )
