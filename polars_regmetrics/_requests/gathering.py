"""Gathers a forecast's rows, one for each quantile level or sample, into a single row."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Literal

import polars as pl

from .._core.engines import collect
from .._partials.score import PREDICTED
from .._queries.partitions import concat_via_disk, partitions
from .._results.layout import MODEL
from .request import LogRequest, Origin

REPEATS_ADVICE = "drop the repeats, or add to `row` the columns that tell forecasts apart"


def has_repeats(part: pl.Expr) -> pl.Expr:
    """Return a Boolean aggregate that is true if any non-null value occurs more than once."""
    return part.n_unique() - (part.null_count() > 0) < part.count()


def gather_forecasts(
    log: LogRequest,
    part: str,
    values: Mapping[str, pl.Expr],
    faults: Mapping[str, pl.Expr],
    engine: Literal["streaming", "in-memory"] = "streaming",
) -> LogRequest:
    """Return the log aggregated to one row for each forecast and model.

    The column `part`, a quantile level or sample number, tells a forecast's rows apart. `values`
    are the aggregates to keep, by column name. `faults` are Boolean aggregates, by their
    description: if one is true, raise a ValueError that shows the forecast.
    """
    constants = [name for name in log.rows.collect_schema() if name not in (part, PREDICTED)]
    is_in_memory = bool(log.origin.rows_in_memory)
    parts = [log.rows] if is_in_memory else partitions(log.rows, log.roles.row)
    table, scratch = concat_via_disk(
        rows.group_by(constants).agg(**values, **faults).collect(engine=engine) for rows in parts
    )
    checked = collect(table.select(*constants, *faults))
    _require_valid_forecasts(log, checked, faults)
    return replace(
        log,
        rows=table.drop(*faults),
        roles=replace(log.roles, quantile=None, sample=None),
        origin=Origin(
            is_repeatable=True, rows_in_memory=0 if scratch else checked.height, scratch=scratch
        ),
    )


def _require_valid_forecasts(
    log: LogRequest, forecasts: pl.DataFrame, faults: Collection[str]
) -> None:
    """Raise ValueError if a forecast has a fault, or rows that differ in their actual or keys.

    `faults` names Boolean columns of `forecasts`, and each name describes its fault.
    """
    forecast_keys = [MODEL, *log.roles.row]
    conditions = {description: pl.col(description) for description in faults}
    if forecasts.select(pl.struct(forecast_keys).hash().n_unique()).item() < forecasts.height:
        for name in (c for c in forecasts.columns if c in log.sources and c not in forecast_keys):
            label = log.sources[name].name
            description = f"has more than one {label!r} among its rows: {REPEATS_ADVICE}"
            conditions[description] = pl.col(name).n_unique().over(forecast_keys) > 1
    for description, is_faulty in conditions.items():
        if (faulty := forecasts.filter(is_faulty)).height:
            raise ValueError(
                f"the forecast of {faulty[MODEL][0]!r} for {log.describe_case(faulty)} "
                f"{description}. In all, {faulty.n_unique(forecast_keys):,} of "
                f"{forecasts.n_unique(forecast_keys):,} forecasts have this fault."
            )
