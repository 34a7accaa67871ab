"""The table of metrics by segment and model."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import chain

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.compat import deferred
from .._core.inputs import Column
from .._inference.confidence import Confidence
from .._inference.estimator import Estimator
from .._inference.intervals import intervals
from .._requests.draft import Draft
from .._requests.frames import ForeignFrame
from .._requests.quantile_rows import levels_caveat
from .._requests.request import Request
from .._requests.resolution import DEFAULT_METRICS, Columns, Metrics, draft_for
from .._requests.unnamed_rows import without_unnamed_results
from .._results.bad_scores import warn_of_values
from .._results.caveats import (
    TableWithCaveat,
    few_units_dominate_caveat,
    reason_column,
    untested_caveat,
    warn_if_any,
)
from .._results.layout import COUNTS, LEVEL, MODEL, Frame
from .._scans import scan
from .._scans.causes import explain_by_rows
from .._scans.per_unit import count_columns, dropped_units_caveat, unit_averages
from .._scans.rescans import assert_same_rows
from .._scans.sample import Sample, scan_sample, scan_sample_with_per
from .._scans.skipped_cases import with_skipped_counts


@suggest_keywords
def evaluate(
    frame: Frame | ForeignFrame,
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
    """Compute a table of metrics, with a row for each segment and model.

    The data is read in one streaming scan, although medians and ranks hold their columns in memory,
    and intervals can take further scans. A LazyFrame gives a LazyFrame.

    Parameters
    ----------
    frame
        A Polars DataFrame or LazyFrame, a pandas frame, an Arrow table or dataset, or a DuckDB
        relation. Of those of other libraries only the columns that the call uses are read, and the
        result is a Polars DataFrame. A NaN in a pandas frame counts as missing.
    actual
        The observed values: a column name or an expression. Expressions are evaluated over the
        entire frame, not within each segment. Pass a list to score several targets. `"{target}"` in
        the name of a prediction or of a column option is then replaced by each target's name, and
        `target` becomes the first key. Targets are never pooled, but `per="target"` averages their
        scores. Several targets also work in `audit`, `rolling`, `summarize`, `compare`, `rank`,
        `check` and `monitor`.
    predicted
        One column of predictions, or a list or a selector with a column for each model. For data in
        long format, with a column that names the model, pass `rm.long(...)`.
    by
        The keys to group by: column names, expressions or selectors. Each combination of their
        values is a segment. Rows with a null key form a segment too.
    weights
        The weight of each row.
    metrics
        Names of metrics, metrics with options such as `rm.huber.with_options(delta=2)`, or custom
        metrics.
    totals
        Add subtotals and a grand total, like SQL's ROLLUP: `by=["a", "b"]` also gives rows for each
        `a`, and for all the data.
    confidence
        Add a confidence interval at this level, such as 0.95, to each metric.
    cluster
        One or more columns that group correlated rows, such as the customer or the day. Intervals
        then treat the clusters, not the rows, as the independent observations.
    per
        One or more columns that identify a unit, such as a time series. Each unit is scored
        separately, and the scores are averaged. Intervals then treat the units as the independent
        observations.
    per_weights
        The weight of each unit in that average. It must be the same in all of a unit's rows.
    resamples, seed
        The number of bootstrap resamples and their random seed. They are used only for the
        intervals of metrics that are based on medians or ranks. More resamples are drawn if
        `confidence` needs more.

    Returns
    -------
    A row for each segment and model, sorted by the keys and then in the order of the models.

    - The keys: a column for each key in `by`.
    - `model`: the model's name. It is there if `predicted` is a list, a selector, or `rm.long` with
      a model column.
    - `level`, with `totals`: how many keys the row is grouped by.
    - `units`, with `per`: the number of units.
    - `n`: the number of rows that were scored.
    - `n_missing`: the number of rows that were left out because of a null.
    - A column for each metric. With `confidence`, its bounds follow, such as `mae_lower` and
      `mae_upper`.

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
    roles = {"cluster": cluster, "per": per, "per_weights": per_weights}
    draft = draft_for(
        frame,
        actual,
        predicted,
        takes_targets=True,
        by=by,
        weights=weights,
        metrics=metrics,
        **roles,
    )
    options = None if confidence is None else Confidence(confidence, resamples, seed)
    if not draft.is_lazy:
        return evaluate_request(draft.request(skipped="count"), totals, options)  # type: ignore[return-value]
    return _lazy_table(draft, totals, options)  # type: ignore[return-value]


def _lazy_table(draft: Draft, totals: bool, confidence: Confidence | None) -> pl.LazyFrame:
    """Return the table as one query if it can be one, or else deferred until it is collected."""
    request = draft.unchecked
    columns = _result_columns(request, totals, confidence)
    takes_steps = confidence or draft.has_case_ids or request.roles.per or len(request.counts) > 1
    if takes_steps or not scan.fits_one_query(request):
        return deferred(
            lambda: evaluate_request(
                draft.request(skipped="count"), totals, confidence, quietly=True
            ),
            request.schema(*columns, totals),
        )
    levels = scan.level_queries(draft.unchecked_rows(), totals)
    query = request.layout.stack_levels(levels, totals)
    if draft.has_model_names:
        query = without_unnamed_results(query, request, draft.target_count)
    return request.layout.present(query, [*chain(*columns)], totals=totals)


def evaluate_request(
    request: Request, totals: bool, confidence: Confidence | None, *, quietly: bool = False
) -> pl.DataFrame:
    """Compute and return the finished table of `evaluate`, and issue its warnings.

    It has a row for each segment and model, with the counts, the metrics and, given `confidence`,
    their bounds. `quietly` leaves out the warnings about intervals and about NaN or null values.
    """
    counts, values = _result_columns(request, totals, confidence)
    table, units_caveat = _score_table(request, totals, confidence)
    warn_if_any(units_caveat)
    warn_if_any(levels_caveat(request))
    warn_if_any(scan.row_count_caveat(request, table.filter(pl.col(LEVEL) == len(request.keys))))
    if not quietly:
        warn_if_any(*interval_caveats(table, request.metric_names if confidence else []))
        warn_of_values(
            table, {score.name: score.metric for score in request.scores}, explain_by_rows(request)
        )
    return request.layout.present(table, [*counts, *values], totals=totals)


def _result_columns(
    request: Request, totals: bool, confidence: Confidence | None
) -> tuple[list[str], list[str]]:
    """Return two lists of column names: the counts, and the metrics with any interval bounds.

    Raise if clusters are given without `confidence`, or if two columns would share a name.
    """
    require_confidence_for(request.roles.cluster, confidence)
    counts = count_columns(request, *COUNTS)
    values = request.metric_names if confidence is None else names_with_bounds(request.metric_names)
    request.layout.check_names([*counts, *values], totals=totals)
    return counts, values


def require_confidence_for(clusters: Sequence[str], confidence: Confidence | None) -> None:
    """Raise a ValueError if there are cluster columns but `confidence` is None."""
    if clusters and confidence is None:
        raise ValueError("`cluster` only affects intervals: pass `confidence=0.95` with it")


def names_with_bounds(names: Sequence[str]) -> list[str]:
    """Return one flat list in which each name is followed by "{name}_lower" and "{name}_upper"."""
    return [name + end for name in names for end in ("", "_lower", "_upper")]


def _score_table(request: Request, totals: bool, confidence: Confidence | None) -> TableWithCaveat:
    """Return the raw table of scores, and a warning's text about units left out, or "".

    It has a row for each segment and model, at every level of any `totals`, with the counts, the
    metrics and, given `confidence`, their bounds. Its columns are not yet renamed or sorted.
    """
    levels = request.layout.levels(totals)
    caveat = ""
    if request.roles.per:
        with assert_same_rows(request) if len(levels) > 1 else nullcontext():
            averages = [_average_over_units(request, keys, confidence) for keys in levels]
        tables, caveat = [level.table for level in averages], averages[0].caveat
    elif confidence is None:
        tables = scan.level_tables(request, totals)
    else:
        sample = scan_sample(request, request.keys)
        tables = [interval_table(sample.regroup(keys), confidence) for keys in levels]
    counts = count_columns(request, *request.counts, "n_missing")
    tables = [
        with_skipped_counts(table, request, keys, counts)
        for table, keys in zip(tables, levels, strict=True)
    ]
    return TableWithCaveat(request.layout.stack_levels(tables, totals), caveat)


def _average_over_units(
    request: Request, keys: Sequence[str], confidence: Confidence | None
) -> TableWithCaveat:
    """Return the scores averaged over the `per=` units, and a caveat about units left out, or "".

    The table has a row for each model and each group of `keys`, with bounds given `confidence`.
    """
    if confidence is None:
        return unit_averages(request, keys)
    sample = scan_sample_with_per(request, keys)
    units_caveat = dropped_units_caveat(request, sample.request, keys)
    return TableWithCaveat(interval_table(sample, confidence), units_caveat)


def interval_caveats(table: pl.DataFrame, names: Sequence[str]) -> list[str]:
    """Return warning texts about the intervals of the metrics `names`; [] if there are no names.

    The first is about intervals that could not be computed. Then there is one for each metric,
    about intervals that are likely too short. A text is "" if there is nothing to say.
    """
    # Missing bounds need no explanation where the score itself is not finite.
    if not (reasons := [table.filter(pl.col(n).is_finite())[reason_column(n)] for n in names]):
        return []
    return [
        untested_caveat(pl.concat(reasons), "interval"),
        *(few_units_dominate_caveat(table, n) for n in names),
    ]


def interval_table(sample: Sample, confidence: Confidence) -> pl.DataFrame:
    """Return a row for each segment and model, with counts, scores and confidence intervals.

    Each score has its `_lower` and `_upper` bounds, a column with any reason why they are missing,
    and a flag for an interval that rests on few rows or clusters.
    """

    estimator = Estimator(sample, confidence)
    names = list(estimator.scores)
    table = estimator.table.select(*sample.keys, MODEL, *sample.plan.counters, *names)
    return sample.with_row_counts(table.with_columns(intervals(estimator, names)))
