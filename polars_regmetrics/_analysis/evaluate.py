"""The table of metrics by segment and model."""

import warnings
from collections.abc import Sequence

import polars as pl

from .._core.inputs import Column
from .intervals import resampled_tables
from .job import DEFAULT_METRICS, Columns, Job, Metrics
from .layout import COUNTS, Frame, Layout, collect, later
from .resampling import Resampling


def evaluate(
    frame: Frame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
    totals: bool = False,
    confidence: float | None = None,
    cluster: str | pl.Expr | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> Frame:
    """A table of metrics for each segment and model, from one streaming scan.

    A LazyFrame gives a LazyFrame. Rows are sorted by key, then in model order.

    Parameters
    ----------
    frame
        A DataFrame or a LazyFrame.
    actual
        A column name or an expression. Expressions are evaluated over the whole frame.
    predicted
        One column; or a list or a selector, which adds a `model` column to the result.
    by
        The keys of the segments: names, expressions or selectors. Null is a key like any other.
    weights
        The weight of each row.
    metrics
        Names, metrics with options as in `rm.huber.with_options(delta=2)`, or your own.
    totals
        Add a row for each leading subset of the keys, and a `level` column that says how many
        keys a row is grouped by.
    confidence
        Add the bounds of an interval at this level, such as 0.95, to each metric.
    cluster
        Resample whole groups of rows, such as customers or days, that are not independent.
    resamples, seed
        How many resamples the intervals come from, and which.

    Returns
    -------
    The keys, `model`, `n`, `n_missing` and a column per metric. `n` counts the rows with an
    actual, a prediction and a weight other than 0, and `n_missing` those with a null instead.

    Examples
    --------
    >>> df = pl.DataFrame({"shop": ["a", "a", "b"], "y": [1, 5, 7], "pred": [2, 4, 3]})
    >>> df.reg.evaluate("y", "pred", by="shop", metrics="mae", totals=True)
    shape: (3, 5)
    ┌──────┬───────┬─────┬───────────┬─────┐
    │ shop ┆ level ┆ n   ┆ n_missing ┆ mae │
    │ ---  ┆ ---   ┆ --- ┆ ---       ┆ --- │
    │ str  ┆ i64   ┆ i64 ┆ i64       ┆ f64 │
    ╞══════╪═══════╪═════╪═══════════╪═════╡
    │ a    ┆ 1     ┆ 2   ┆ 0         ┆ 1.0 │
    │ b    ┆ 1     ┆ 1   ┆ 0         ┆ 4.0 │
    │ null ┆ 0     ┆ 3   ┆ 0         ┆ 2.0 │
    └──────┴───────┴─────┴───────────┴─────┘
    """
    carry = {"cluster": cluster}
    job = Job(frame, actual, predicted, by=by, weights=weights, metrics=metrics, carry=carry)
    if confidence is None:
        if cluster is not None:
            raise ValueError("`cluster` only affects intervals: pass `confidence=0.95` with it")
        table = point_table(job, totals)
    else:
        table = interval_table(job, totals, Resampling(confidence, resamples, seed))
    return like(frame, table, job.layout)


def point_table(job: Job, totals: bool = False) -> pl.LazyFrame:
    layout = job.layout
    layout.check_names([*COUNTS, *layout.metric_names])
    if totals and layout.merges:
        return table_of_partials(layout, job.partials(layout.keys), totals)
    tables = [job.values(keys) for keys in layout.levels(totals)]
    return _presented(layout, tables, layout.metric_names, totals)


def table_of_partials(layout: Layout, partials: pl.LazyFrame, totals: bool) -> pl.LazyFrame:
    tables = []
    for keys in layout.levels(totals):
        partials = (partials if keys == layout.keys else layout.merged(partials, keys)).cache()
        tables.append(layout.values(partials, keys))
    return _presented(layout, tables, layout.metric_names, totals)


def interval_table(job: Job, totals: bool, resampling: Resampling) -> pl.LazyFrame:
    layout = job.layout
    columns = [name + end for name in layout.metric_names for end in ("", "_lower", "_upper")]
    layout.check_names([*["level"] * totals, *COUNTS, *columns])
    known = point_table(job, totals).collect_schema()
    leading = {name: dtype for name, dtype in known.items() if name not in columns}

    def compute() -> pl.DataFrame:
        tables = resampled_tables(job, resampling, layout.metric_names, totals=totals)
        return collect(_presented(layout, [table.lazy() for table in tables], columns, totals))

    return later(compute, pl.Schema(leading | dict.fromkeys(columns, pl.Float64())))


def _presented(
    layout: Layout, tables: Sequence[pl.LazyFrame], columns: Sequence[str], totals: bool
) -> pl.LazyFrame:
    table = layout.stacked(tables) if totals else tables[0]
    return layout.present(table, [*COUNTS, *columns], totals=totals)


def like(frame: Frame, table: pl.LazyFrame, layout: Layout) -> Frame:
    """The table, collected if the frame was eager. Only then can a NaN be pointed out."""
    if isinstance(frame, pl.LazyFrame):
        return table
    return warn_of_nan(collect(table), layout.metric_names, stacklevel=4)


def warn_of_nan(table: pl.DataFrame, columns: Sequence[str], stacklevel: int = 3) -> pl.DataFrame:
    if spoiled := [name for name in columns if table[name].is_nan().any()]:
        warnings.warn(
            f"{', '.join(spoiled)} came out NaN because of bad data in some rows. For the cause, "
            "call `audit` on the rows, with the same columns and metrics. If NaN marks missing "
            "values in your data, use `.fill_nan(None)` first.",
            RuntimeWarning,
            stacklevel=stacklevel,
        )
    return table
