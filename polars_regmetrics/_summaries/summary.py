"""The public `Summary`, and the functions that make one from rows or read one from files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import IO, Any

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.engines import collect
from .._core.inputs import Column, as_list
from .._core.metric import Metric, resolve
from .._gate.gate import Gate, Limits
from .._gate.outcome import Check
from .._inference.confidence import Confidence
from .._monitoring.calendar import Calendar, Reference
from .._monitoring.history import CONFIDENCE, Settings
from .._monitoring.incidents import incidents_table
from .._monitoring.monitor import monitor_table
from .._partials.plan import Detail, Plan
from .._partials.score import require_merging
from .._queries.progress import progress
from .._requests.frames import AnyFrame
from .._requests.models import Long
from .._requests.quantile_rows import levels_caveat, stored_levels_caveat
from .._requests.request import Request
from .._requests.resolution import DEFAULT_METRICS, Columns, Metrics, request_for
from .._results.bad_scores import warn_of_values
from .._results.caveats import warn_if_any
from .._results.layout import COUNTS, MODEL, sort_model_names
from .._scans import scan
from .._scans.buckets import Span
from .._scans.skipped_cases import cells_and_cases, with_skipped_cells
from .._scans.windows import require_period_argument
from .._tables.compare import COLUMNS, verdicts, warn_of_comparisons
from .._tables.evaluate import (
    interval_caveats,
    interval_table,
    names_with_bounds,
    require_confidence_for,
)
from . import file_format
from .contents import DEFAULT_METRIC, Contents, rename_columns_for_plan, stored_names
from .description import describe
from .merging import merge_incrementally, require_mergeable
from .paths import Path, Paths, StorageOptions
from .selection import Selection
from .storage import read_bytes, resolve_files, write_bytes


class Summary:
    """Aggregated statistics for each segment and model, from which metrics can be computed.

    Get one from `summarize`, `summarize_files` or `read_summary`. It holds none of the original
    rows. Summaries can be merged in any order, and then give the same metrics as all their rows
    together would.

    Examples
    --------
    >>> pl.DataFrame({"day": [1, 2], "y": 0, "pred": [1, 3]}).reg.summarize("y", "pred", by="day")
    <Summary of ['mae', 'rmse', 'r2', 'bias'] for ['pred'] by ['day']: 2 segments>
    """

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    def merge(self, *others: Summary, align: bool = False) -> Summary:
        """Combine this summary with others, and return a summary of all their rows.

        A row that went into two of the summaries is counted twice.

        Parameters
        ----------
        *others
            Summaries with the same columns, keys, models and metrics.
        align
            Also accept summaries whose models, metrics, keys or key types differ. Key types are
            widened to a common type. Models are matched by name, and each covers the rows of the
            summaries that include it. A metric or a key that some summaries lack is dropped with a
            warning.

        Examples
        --------
        >>> day = pl.DataFrame({"y": [0], "a": [1], "b": [5]})
        >>> monday = day.reg.summarize("y", ["a"], metrics="mae")
        >>> tuesday = day.reg.summarize("y", ["a", "b"], metrics="mae")
        >>> monday.merge(tuesday, align=True).evaluate().rows()
        [('a', 2, 0, 1.0), ('b', 1, 0, 5.0)]
        """
        return Summary(merge_incrementally(map(contents_of, (self, *others)), align))

    @suggest_keywords
    def evaluate(
        self,
        by: Columns | None = None,
        *,
        totals: bool = False,
        confidence: float | None = None,
        cluster: Columns | None = None,
    ) -> pl.DataFrame:
        """Compute the table that `rm.evaluate` would give on the original rows.

        Parameters
        ----------
        by
            The keys to group by: some of the summary's keys, or expressions of them. The default is
            all keys except those in `cluster`. Pass `[]` for the overall result.
        totals
            Add subtotals and a grand total, as for `rm.evaluate`.
        confidence
            Add a confidence interval at this level, which needs `cluster`. `error_quantile` gets no
            interval from a summary.
        cluster
            The keys whose values can be treated as independent observations, such as the day.

        Examples
        --------
        >>> df = pl.DataFrame({"day": [0, 1, 7], "y": 0, "pred": [1, 3, 8]})
        >>> daily = df.reg.summarize("y", "pred", by="day", metrics="mae")
        >>> daily.evaluate(by=(pl.col("day") // 7).alias("week")).rows()
        [(0, 2, 0, 2.0), (1, 1, 0, 8.0)]
        """
        contents = self._contents
        names = list(contents.plan.states)
        warn_if_any(stored_levels_caveat(contents.table, contents.layout.keys))
        if confidence is None and cluster is None:
            if by is not None:
                contents = contents.replace_keys(contents.evaluate_on_keys("by", by))
            layout = contents.layout
            partials = contents.by_segment()
            levels = scan.merged_levels(partials.plan, layout, partials.table.lazy(), totals)
            table = collect(layout.stack_levels(levels, totals))
            columns = names
        else:
            selection = Selection(contents, by, cluster)
            options = None if confidence is None else Confidence(confidence)
            require_confidence_for(selection.clusters, options)
            assert options is not None
            layout = selection.layout
            sample = selection.own_rows_sample()
            tables = [
                interval_table(sample.regroup(keys), options) for keys in layout.levels(totals)
            ]
            table = layout.stack_levels(tables, totals)
            columns = names_with_bounds(names)
            warn_if_any(*interval_caveats(table, names))
        warn_of_values(table, contents.plan.metrics, contents.explain_nan)
        return layout.present(table, [*COUNTS, *columns], totals=totals)

    @suggest_keywords
    def compare(
        self,
        *,
        baseline: str,
        cluster: Columns | None = None,
        by: Columns | None = None,
        metric: str | Metric[...] = DEFAULT_METRIC,
        confidence: float = 0.95,
    ) -> pl.DataFrame:
        """Compute the table that `rm.compare` would give on the original rows.

        It raises an error if the summary cannot tell which rows two models share. That happens if
        long-format data was summarized without `row=`, or if the models have too many different
        patterns of missing predictions for the summary to keep track of. `error_quantile` cannot be
        tested from a summary.

        Parameters
        ----------
        baseline, metric
            One of the summary's models, and one of its metrics. If it holds just one metric, that
            is the default.
        cluster, by, confidence
            As for `Summary.evaluate`. `cluster` is required.

        Examples
        --------
        >>> houses = pl.read_csv("examples/ames.csv")
        >>> monthly = houses.reg.summarize("price", ["linear", "boosting"], by="sold")
        >>> monthly.compare(baseline="linear", cluster="sold", metric="mae")["verdict"].item()
        'model is better'
        """
        definition = self._contents.definition(metric)
        options = Confidence(confidence)
        if baseline is None:
            raise TypeError("`compare` needs a `baseline`: the model to compare with")
        selection = Selection(self._contents, by, cluster, baseline)
        sample, caveat = selection.paired_sample(definition)
        table = verdicts(sample, options)
        warn_of_comparisons(
            table, options, lambda _: self._contents.explain_nan([definition.name]), caveat
        )
        return selection.layout.present(table, ["n", *COLUMNS])

    @suggest_keywords
    def check(
        self,
        *,
        cluster: Columns | None = None,
        baseline: str | None = None,
        metric: str | Metric[...] = DEFAULT_METRIC,
        margin: float = 0.0,
        limits: Limits | None = None,
        max_missing: float = 0.0,
        by: Columns | None = None,
        confidence: float = 0.95,
        max_ratio: float | None = 2.0,
        min_labelled: float = 0.5,
    ) -> Check:
        """Return the `Check` that `rm.check` would give on the original rows.

        Models are paired with the baseline as in `Summary.compare`, with the same restrictions.

        Parameters
        ----------
        cluster, by
            As for `Summary.evaluate`. `cluster` is required.
        baseline, metric, margin, limits, max_missing, confidence, max_ratio, min_labelled
            As for `rm.check`. The baseline and the metrics must be in the summary. If it holds
            just one metric, that is the default.

        Examples
        --------
        >>> houses = pl.read_csv("examples/ames.csv")
        >>> monthly = houses.reg.summarize("price", ["linear", "boosting"], by="sold")
        >>> monthly.check(baseline="linear", cluster="sold", metric="mae").passed
        True
        """
        gate = Gate(
            has_baseline=baseline is not None,
            metric=metric,
            margin=margin,
            limits=limits,
            max_missing=max_missing,
            confidence=confidence,
            max_ratio=max_ratio,
            min_labelled=min_labelled,
            resolve_metric=self._contents.definition,
        )
        metrics = gate.metrics
        gate_input, caveats = Selection(self._contents, by, cluster, baseline).gate_input(metrics)
        warn_if_any(*caveats)
        return gate.run(gate_input)

    @suggest_keywords
    def monitor(
        self,
        *,
        index: str | pl.Expr,
        every: Span,
        reference: Reference,
        by: Columns | None = None,
        metric: str | Metric[...] = DEFAULT_METRIC,
        confidence: float = CONFIDENCE,
        until: Any = None,
        margin: float = 0.0,
        label_delay: Span | None = None,
    ) -> pl.DataFrame:
        """Compute the table that `rm.monitor` would give on the original rows.

        Parameters
        ----------
        index, by
            As for `Summary.rolling`. By default, all keys other than `index` define the segments.
        every, reference, metric, confidence, until, margin, label_delay
            As for `rm.monitor`. The metric must be in the summary. If it holds just one, that is
            the default.

        Examples
        --------
        >>> df = pl.DataFrame({"day": range(8), "y": 0, "pred": [5, 6, 4, 5, 6, 4, 5, 50]})
        >>> daily = df.reg.summarize("y", "pred", by="day")
        >>> daily.monitor(index="day", every=1, reference=(0, 6))["day", "status"].rows()
        [(6, 'ok'), (7, 'alert')]
        """
        contents, windows = self._contents.select_metric(metric).by_period(index, every, None, by)
        calendar = Calendar(windows, reference, until, label_delay)
        settings = Settings(
            contents.plan.scores[0].metric,
            contents.layout,
            calendar,
            Confidence(confidence),
            margin,
        )
        return monitor_table(settings, contents.partials, contents.input_names)

    @suggest_keywords
    def incidents(
        self,
        *,
        index: str | pl.Expr,
        every: Span,
        reference: Reference,
        by: Columns | None = None,
        metric: str | Metric[...] = DEFAULT_METRIC,
        confidence: float = CONFIDENCE,
        until: Any = None,
        margin: float = 0.0,
        label_delay: Span | None = None,
    ) -> pl.DataFrame:
        """Compute the table that `rm.incidents` would give on the original rows.

        Parameters
        ----------
        index, every, reference, by, metric, confidence, until, margin, label_delay
            As for `Summary.monitor`.

        Examples
        --------
        >>> df = pl.DataFrame({"day": range(8), "y": [5, 6, 4, 5, 6, 4, 5, 50], "pred": 0})
        >>> daily = df.reg.summarize("y", "pred", by="day")
        >>> daily.incidents(index="day", every=1, reference=(0, 6))["cause", "start", "end"].rows()
        [('error', 7, None)]
        """
        contents, windows = self._contents.select_metric(metric).by_period(index, every, None, by)
        calendar = Calendar(windows, reference, until, label_delay)
        settings = Settings(
            contents.plan.scores[0].metric,
            contents.layout,
            calendar,
            Confidence(confidence),
            margin,
        )
        return incidents_table(settings, contents.partials, contents.input_names)

    def filter(self, *predicates: pl.Expr, **constraints: Any) -> Summary:
        """Return a summary of only the segments and models that meet all the conditions.

        Parameters
        ----------
        *predicates
            Boolean expressions of the keys and of `model`.
        **constraints
            Keys or `model`, each with the value that it must have. None matches a null key.

        Examples
        --------
        >>> df = pl.DataFrame({"day": [0, 1, 7], "y": 0, "pred": [1, 3, 8]})
        >>> daily = df.reg.summarize("y", "pred", by="day", metrics="mae")
        >>> daily.filter(pl.col("day") >= 1).evaluate(by=[]).row(0)
        (2, 0, 5.5)
        """
        equal = (pl.col(key).eq_missing(value) for key, value in constraints.items())
        return Summary(self._contents.where(pl.all_horizontal(True, *predicates, *equal)))

    @suggest_keywords
    @require_period_argument
    def rolling(
        self,
        *,
        index: str | pl.Expr,
        every: Span,
        period: Span | None,
        by: Columns | None = None,
    ) -> pl.DataFrame:
        """Compute the table that `rm.rolling` would give on the original rows.

        Parameters
        ----------
        index
            The key that holds the time, or an expression of the keys.
        every, period
            As for `rm.rolling`.
        by
            The keys to group by, or expressions of them. The default is all keys other than
            `index`. Pass `[]` for no segments.

        Examples
        --------
        >>> df = pl.DataFrame({"day": [0, 1, 2], "y": 0, "pred": [1, 3, 5]})
        >>> daily = df.reg.summarize("y", "pred", by="day", metrics="mae")
        >>> daily.rolling(index="day", every=1, period=2)["mae"].to_list()
        [1.0, 2.0, 4.0]
        """
        contents, windows = self._contents.by_period(index, every, period, by)
        layout = contents.layout
        plan = contents.plan
        warn_if_any(stored_levels_caveat(contents.table, layout.keys))
        table = windows.values(contents.by_segment())
        warn_of_values(table, plan.metrics, contents.explain_nan)
        return layout.present(table, [*COUNTS, *plan.states])

    def write_parquet(
        self, path: Path | IO[bytes], *, storage_options: StorageOptions = None
    ) -> None:
        """Write the summary to one Parquet file, which `read_summary` can read.

        On a local disk or an object store the write is atomic: an existing file is replaced
        completely or not at all.

        Parameters
        ----------
        path
            A local path, a URL such as `s3://bucket/day.parquet`, or an open binary file.
        storage_options
            For a URL, the options of its fsspec driver.

        Examples
        --------
        >>> import io
        >>> file = io.BytesIO()
        >>> pl.DataFrame({"y": [0], "pred": [2]}).reg.summarize("y", "pred").write_parquet(file)
        >>> file.getvalue()[:4]
        b'PAR1'
        """
        write_bytes(path, file_format.to_bytes(self._contents), storage_options)

    def __repr__(self) -> str:
        contents = self._contents
        segments = contents.table.n_unique(contents.layout.keys) if contents.layout.keys else 1
        return (
            f"<Summary of {list(contents.plan.states)} for {list(contents.models)} by "
            f"{list(contents.layout.key_names)}: {segments} segments>"
        )


def contents_of(summary: Summary) -> Contents:
    """Return the `Contents` inside a summary. Raise TypeError if the argument is not a summary."""
    if not isinstance(summary, Summary):
        raise TypeError(f"can only merge summaries, as in `a.merge(*rest)`; got {type(summary)}")
    return summary._contents


@suggest_keywords
def summarize(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
) -> Summary:
    """Aggregate a frame into a `Summary` that can be stored and merged, in one streaming scan.

    Parameters
    ----------
    frame, actual, predicted, by, weights
        As for `evaluate`. A summary can later be regrouped by any of the keys in `by`, but cannot
        be split more finely, so include every key that you will need.
    metrics
        Metrics that merge (see `catalog`). Those based on medians or ranks do not, but
        `error_quantile` does if it is given an `accuracy`.

    Examples
    --------
    >>> monday = pl.DataFrame({"y": [1, 2, 3], "pred": [1, 2, 3]}).reg.summarize("y", "pred")
    >>> tuesday = pl.DataFrame({"y": [4], "pred": [8]}).reg.summarize("y", "pred")
    >>> monday.merge(tuesday).evaluate()["rmse"].item()
    2.0
    """
    request = request_for(
        frame,
        actual,
        predicted,
        takes_targets=True,
        by=by,
        weights=weights,
        metrics=metrics,
        skipped="count",
    )
    require_merging(request.scores, "summarize")
    plan = request.plan(Detail.STORED)
    request.layout.check_names([*stored_names(plan), *request.metric_names])
    predictions = predicted.predicted if isinstance(predicted, Long) else predicted
    arguments = {"actual": actual, "predicted": predictions, "weights": weights, "by": by}
    contents, row_count_caveat = scan_contents(request, plan, arguments)
    warn_if_any(row_count_caveat)
    warn_if_any(levels_caveat(request))
    return Summary(contents)


def scan_contents(
    request: Request, plan: Plan, arguments: Mapping[str, Column]
) -> tuple[Contents, str]:
    """Scan the rows of a request, and return the contents of their summary and a warning text.

    The text names any metrics that are scored on other rows than `n` counts, and is "" if there are
    none. `plan` is the request's at `Detail.STORED`. `arguments` are the column arguments of
    `summarize`, for the description.
    """
    cells = with_skipped_cells(cells_and_cases(request, plan))
    models = request.layout.models or sort_model_names(cells.table[MODEL].unique())
    layout = replace(request.layout, models=models)
    metrics: tuple[Metric[...], ...] = tuple(Metric(score.metric) for score in request.scores)
    empty = Contents(pl.DataFrame(), layout, metrics, describe(request, models, arguments))
    table = rename_columns_for_plan(cells, empty.plan).cast({MODEL: layout.model_type})
    return empty.with_table(table), scan.row_count_caveat(request, cells.table)


@suggest_keywords
def read_summary(
    source: Paths | IO[bytes],
    *,
    metrics: Metrics = (),
    align: bool = False,
    storage_options: StorageOptions = None,
) -> Summary:
    """Read one or more stored summaries, and merge them into one `Summary`.

    Memory use grows with the number of segments, not with the number of files.

    Parameters
    ----------
    source
        A path, a URL, a glob of either, or an open binary file; or a list of paths, URLs or files.
    metrics
        Any custom metrics that the files were written with. They must be passed again because a
        file stores only numbers, not code.
    align
        Also accept files whose models, metrics, keys or key types differ, as in `Summary.merge`.
    storage_options
        For URLs, the options of their fsspec driver.

    Examples
    --------
    >>> import io
    >>> file = io.BytesIO()
    >>> pl.DataFrame({"y": [0], "pred": [2]}).reg.summarize("y", "pred").write_parquet(file)
    >>> rm.read_summary(io.BytesIO(file.getvalue())).evaluate()["mae"].item()
    2.0
    """
    files = resolve_files(source, storage_options or {})
    custom_metrics: list[Metric[...]] = [Metric(resolve(metric)) for metric in as_list(metrics)]

    def read_parts() -> Iterator[Contents]:
        """Yield the contents of each file. Raise if a file cannot merge with the first."""
        first = None
        with progress(len(files), "files") as bar:
            for file in files:
                try:
                    part = file_format.from_bytes(
                        read_bytes(file, storage_options),
                        custom_metrics,
                        require_custom_metrics=not align,
                        template=first,
                    )
                    first = first or part
                    require_mergeable(first, part, align)
                except ValueError as error:
                    raise ValueError(f"{file}: {error}") from None
                bar.update()
                yield part

    return Summary(merge_incrementally(read_parts(), align))
