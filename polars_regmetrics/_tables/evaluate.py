"""The table of metrics by segment and model."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from .._core.inputs import Column
from .._engine import scan
from .._engine.confidence import Confidence
from .._engine.layout import COUNTS, LEVEL, MODEL, Frame
from .._engine.request import Request
from .._engine.resolution import DEFAULT_METRICS, Columns, Metrics, request_for
from .._engine.results import collect, collect_if_eager, deferred, inspected
from .._engine.units import count_columns, per_unit, with_row_counts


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
    cluster: Columns | None = None,
    per: Columns | None = None,
    per_weights: Column | None = None,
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
        One column; or a list or a selector, which adds a `model` column to the result; or
        `rm.long(...)`, for a log with a model column.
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
        One column or several that group rows which are not independent, such as the customer or
        the day. Intervals then count clusters as the evidence, not rows.
    per
        One column or several that name a unit, such as a series. Each unit is scored, and the
        scores are averaged. A `units` column counts them, and they are the evidence for intervals.
    per_weights
        The weight of each unit in that average. It must be the same in all of a unit's rows.
    resamples, seed
        How many resamples give the intervals of medians and ranks, and which. Other metrics
        need none.

    Returns
    -------
    The keys, `model`, `n`, `n_missing` and a column per metric. `n` counts the rows that
    are scored, and `n_missing` those left out for a null.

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
    carry = {"cluster": cluster, "per": per, "per_weights": per_weights}
    request: Request = request_for(
        frame, actual, predicted, by=by, weights=weights, metrics=metrics, **carry
    )
    layout, lazily = request.layout, isinstance(frame, pl.LazyFrame)
    ends: list[str] = [""] if confidence is None else ["", "_lower", "_upper"]
    columns = [
        *count_columns(request, *COUNTS),
        *(name + end for name in request.names for end in ends),
    ]
    layout.check_names(columns, totals=totals)
    if confidence is None:
        if cluster is not None:
            raise ValueError("`cluster` only affects intervals: pass `confidence=0.95` with it")
        table = _values(request, totals, lazily)
    else:
        compute = partial(
            _with_intervals, request, totals, Confidence(confidence, resamples, seed), lazily
        )
        known = _values(request, totals, lazily=True).collect_schema()
        schema = pl.Schema(
            {**known, **{name: pl.Float64() for name in columns if name not in known}}
        )
        table = deferred(compute, schema) if lazily else compute().lazy()
    if len(request.counts) > 1:

        def inspect(rows: pl.DataFrame) -> None:
            scan.warn_of_other_rows(request, rows.filter(pl.col(LEVEL) == len(layout.keys)))

        table = inspected(table, inspect, lazily=lazily)
    return collect_if_eager(frame, layout.present(table, columns, totals=totals), request.names)


def _values(request: Request, totals: bool, lazily: bool) -> pl.LazyFrame:
    def averaged(keys: Sequence[str]) -> pl.LazyFrame:
        units = per_unit(request, keys, lazily=lazily)
        return with_row_counts(scan.values(units, keys), request, units, keys)

    if request.carried.get("per"):
        return request.layout.stacked([*map(averaged, request.layout.levels(totals))], totals)
    return request.layout.stacked(scan.levels(request, totals), totals)


def _with_intervals(
    request: Request, totals: bool, confidence: Confidence, quietly: bool
) -> pl.DataFrame:
    from .._inference.scores import unjudged, warn_of

    tables = [interval_table(request, keys, confidence) for keys in request.layout.levels(totals)]
    table = request.layout.stacked(tables, totals)
    if not quietly and request.names:
        # A value that is no number needs no excuse for its bounds.
        reasons = pl.concat(
            table.filter(pl.col(n).is_finite())[reason_of(n)] for n in request.names
        )
        warn_of(unjudged(reasons, "interval"))
    return table


def interval_table(request: Request, keys: Sequence[str], confidence: Confidence) -> pl.DataFrame:
    """The counts and the scores, each with `_lower`, `_upper` and any `reason_of` their lack."""
    from .._inference.estimates import Estimates
    from .._inference.scores import column, intervals

    units = per_unit(request, keys)
    estimates = Estimates(units, keys, confidence)
    table = estimates.table.select(*keys, MODEL, *estimates.plan.counters, *request.names)
    for name, (lower, upper, reason) in intervals(estimates, request.names).items():
        table = table.with_columns(
            column(f"{name}_lower", lower),
            column(f"{name}_upper", upper),
            column(reason_of(name), reason),
        )
    return collect(with_row_counts(table.lazy(), request, units, keys))


def reason_of(metric: str) -> str:
    return f":reason {metric}"
