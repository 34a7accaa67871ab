"""Why a result is null, NaN or infinite."""

from collections.abc import Iterator, Mapping

import polars as pl

from .._core.inputs import Column
from .._core.metric import Metric
from .._core.reductions import Cause
from .job import DEFAULT_METRICS, AnyFrame, Columns, Job, Metrics
from .layout import MODEL, aggregate, collect

_NO_ROWS = Cause("no row counts: each has a null or a weight of 0", gives_null=True)
_UNEXPLAINED = "the arithmetic failed: it overflowed, was undefined, or lost all its digits"
_COLUMNS = ("metric", "value", "cause", "rows")


def audit(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
) -> pl.DataFrame:
    """Explain each value of `evaluate` that is null, NaN or infinite. Arguments are as there.

    Returns
    -------
    The keys, `model`, `metric`, its `value`, a `cause`, and how many `rows` have that cause.
    A value with several causes has a row for each. Sound data gives an empty table.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 3], "pred": [2, -4, 3]})
    >>> df.reg.audit("y", "pred", metrics=["mae", "rmsle"]).rows()
    [('rmsle', nan, 'an actual or a prediction is -1 or less', 1)]
    """
    job = Job(frame, actual, predicted, by=by, weights=weights, metrics=metrics)
    layout = job.layout
    layout.check_names(_COLUMNS)
    aggregates: list[pl.Expr] = []
    findings: list[tuple[pl.Expr, list[pl.Expr]]] = []
    for i, model in enumerate(job.models):
        for j, metric in enumerate(layout.metrics):
            value, count, causes = _trace(metric, model.floats[j], model.names[j])
            name = f"{i} {j}"
            aggregates += [value.alias(name), count.alias(f"{name} n")]
            aggregates += [rows.alias(f"{name} {k}") for k, rows in enumerate(causes.values())]
            findings += _findings(i, metric._name, name, list(causes))
    wide = collect(aggregate(job.rows, layout.keys, aggregates))
    found = [
        wide.lazy().filter(applies).select(*layout.keys, *columns) for applies, columns in findings
    ]
    return collect(layout.present(pl.concat(found), _COLUMNS))


def _trace(
    metric: Metric[...], floats: Mapping[str, pl.Expr], names: Mapping[str, str]
) -> tuple[pl.Expr, pl.Expr, dict[Cause, pl.Expr]]:
    """Aggregates for a metric, for its row count, and for the rows that have each cause."""
    rows = metric._rows(floats)
    counted, count = rows.counted, rows.count()
    value = metric._apply(rows, floats).cast(pl.Float64)
    causes: dict[Cause, pl.Expr] = {_NO_ROWS: pl.when(count == 0).then(pl.len())}
    for role, name in names.items():
        faults = {"NaN": floats[role].is_nan(), "infinite": floats[role].is_infinite()}
        if role == "weights":
            faults["negative"] = floats[role] < 0
        for fault, condition in faults.items():
            causes[Cause(f"{name!r} is {fault}")] = (condition & rows.counted).sum()
    sound = counted & pl.all_horizontal(column.is_finite() for column in floats.values())
    for cause, condition in rows.causes.items():
        causes[cause] = (
            (condition & sound).sum() if cause.by_row else pl.when(condition).then(count)
        )
    return value, count, causes


def _findings(
    model: int, metric: str, column: str, causes: list[Cause]
) -> Iterator[tuple[pl.Expr, list[pl.Expr]]]:
    """For each cause, the segments to which it applies and their row of the result."""
    value = pl.col(column)
    is_null, is_bad = value.is_null(), ~value.is_finite()
    found = []
    for k, cause in enumerate(causes):
        rows = pl.col(f"{column} {k}")
        has_it = rows.is_not_null() if cause == _NO_ROWS else rows > 0  # an empty frame has 0
        found.append(((is_null if cause.gives_null else is_bad) & has_it, cause.text, rows))
    explained = pl.any_horizontal(applies.fill_null(False) for applies, _, _ in found)
    found.append(((is_null | is_bad) & ~explained, _UNEXPLAINED, pl.col(f"{column} n")))
    for applies, text, rows in found:
        yield (
            applies,
            [
                pl.lit(model, pl.Int32).alias(MODEL),
                pl.lit(metric).alias("metric"),
                value.alias("value"),
                pl.lit(text).alias("cause"),
                rows.cast(pl.Int64).alias("rows"),
            ],
        )
