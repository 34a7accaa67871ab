"""The rows of a log that name no model. They belong to no result, so a warning counts them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from .._core.engines import collect
from .._core.population import count_of
from .._core.warning import count_noun, warn
from .._partials.partials import ROWS
from .._results.layout import LEVEL, MODEL
from .request import LogRequest, Request


def without_unnamed_rows(log: LogRequest, target_count: int) -> LogRequest:
    """Return the log without the rows whose model is null. Read that column now, to warn."""
    # A hub's table has rows for observations that nobody forecast, which have no level either.
    part = log.roles.quantile or log.roles.sample
    is_unnamed = pl.col(MODEL).is_null() & (pl.col(part).is_not_null() if part else True)
    count = _warning_of(log, target_count)(collect(log.rows.select(count_of(is_unnamed)))[:, 0])
    return replace(log, rows=log.rows.drop_nulls(MODEL), unnamed_rows=count.item())


def without_unnamed_results(table: pl.LazyFrame, log: Request, target_count: int) -> pl.LazyFrame:
    """Return a log's lazy table without the results of a null model. It warns as it is run."""
    is_named = pl.col(MODEL).is_not_null()
    count = ROWS.filter(~is_named, pl.col(LEVEL) == len(log.keys)).sum()
    warned = count.map_batches(_warning_of(log, target_count), pl.Int64, returns_scalar=True)
    # The filter reads the count, or Polars would not compute it.
    return table.with_columns(warned.alias(":unnamed")).filter(is_named | (pl.col(":unnamed") == 0))


def _warning_of(log: Request, target_count: int) -> Callable[[pl.Series], pl.Series]:
    return partial(_warn, log.sources[MODEL].name, target_count)


def _warn(name: str, target_count: int, count: pl.Series) -> pl.Series:
    if rows := int(count.sum()) // target_count:
        warn(
            f"Left out, and not counted as missing: {count_noun(rows, 'row')} whose model "
            f"({name!r}) is null. Fill in the model, or drop those rows first."
        )
    return count
