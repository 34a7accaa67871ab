"""`monitor`, which tests each period's score and data against a reference of normal periods."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.definition import Definition
from .._core.direction import Direction
from .._core.inputs import Column, is_number
from .._core.metric import Metric, resolve
from .._core.warning import count_noun
from .._inference.confidence import Confidence
from .._partials.counted_causes import explain_by_counts
from .._partials.partials import Partials
from .._partials.plan import Detail
from .._partials.score import require_merging
from .._requests.frames import AnyFrame
from .._requests.request import Request
from .._requests.resolution import Columns, request_for
from .._results.bad_scores import warn_of_nan
from .._results.caveats import warn_if_any
from .._results.layout import COUNTS, MODEL, Layout, sort_model_names
from .._scans import scan
from .._scans.buckets import Span
from .._scans.windows import Windows, with_period_key
from . import versions, warning_messages
from .counts import counts_and_scores_by_series, counts_by_cell
from .gaps import with_gaps
from .panels import with_reference_models
from .reference import compare_with_reference
from .series import CASES, MIN_PERIODS, PERIOD, PREDICTED, ROWS, SERIES, N, SeriesKeys
from .statuses import with_statuses

Reference: TypeAlias = tuple[Any, Any]

COLUMNS = (*COUNTS, "value", "expected", "threshold", "status", "reason")
CONFIDENCE = 0.99
MAX_ROWS = 100_000_000  # the most that a result may have
MAX_GAP = 50_000  # only a wrong date makes this many consecutive empty periods


class ShortReferenceError(ValueError):
    """The reference has too few periods with rows to show how periods vary."""


@suggest_keywords
def monitor(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    index: str | pl.Expr,
    every: Span,
    reference: Reference,
    by: Columns | None = None,
    weights: Column | None = None,
    metric: str | Metric[...] = "rmse",
    confidence: float = CONFIDENCE,
    until: Any = None,
) -> pl.DataFrame:
    """Flag the periods in which a model does worse than in a reference of normal periods.

    Each period after the reference is tested, both overall and in each segment. It gets an alert if
    its error is unusually high, either by itself or averaged over the last four periods. What
    counts as unusual depends on how much the reference periods vary. Data problems get an alert
    too: missing predictions, NaN, rows that stop arriving, or an error that is implausibly low.

    A model whose predictions start after the reference is compared with the reference periods of
    the model that has the most rows in them. A period's status never depends on later periods.
    `Summary.monitor` gives the same table from a summary.

    Parameters
    ----------
    index, every
        A time column and the length of a period, as for `rolling`.
    reference
        `(start, end)`: a time range in which the model behaved normally. It covers the periods that
        begin at or after `start` and before `end`. At least 4 periods are needed, and with 12 or
        more, much smaller changes can be detected.
    metric
        One metric that merges (see `catalog`) and defines which values are worse. A bias can be too
        high or too low.
    confidence
        Sets the false alarm rate. With 0.99, the aim is that about 1% of normal periods have an
        alert, whether overall or in any segment. Heavy-tailed errors give more than that.
    until
        Judge the periods that begin before this time, even those without rows. In a scheduled job,
        pass today's date, so that you get alerts if the log has stopped. By default the table ends
        where the data does.
    frame, actual, predicted, by, weights
        As for `evaluate`.

    Returns
    -------
    A row for each model and each period after the reference, both overall and in each segment.

    - The keys, `model`, `n` and `n_missing`, as in `evaluate`.
    - The `index` column, which holds the start of the period.
    - `level`: how many keys the row is grouped by, which is 0 for the overall result.
    - `value`, `expected`: the metric in this period, and its usual value in the reference.
    - `threshold`: the value beyond which this period gets an alert.
    - `status`: "ok", "alert", or "not tested" if there are too few actuals or too little history.
    - `reason`: the explanation, in words.

    Examples
    --------
    >>> df = pl.DataFrame({"day": range(8), "y": 0, "pred": [5, 6, 4, 5, 6, 4, 5, 50]})
    >>> table = df.reg.monitor("y", "pred", index="day", every=1, reference=(0, 6), metric="mae")
    >>> table["day", "status", "reason"].row(-1)
    (7, 'alert', 'mae is 50, against a usual 4.932: too high since 7')
    """
    request = request_for(
        frame,
        actual,
        predicted,
        takes_targets=True,
        by=by,
        weights=weights,
        metrics=[resolve(metric)],
        index=index,
    )
    require_merging(request.scores, "monitor")
    request, windows = with_period_key(request, every)
    (score,) = request.scores
    period_monitor = Monitor(
        score.metric, request.layout, windows, reference, Confidence(confidence), until
    )
    return period_monitor.result_table(scan_cells(request), request.input_names)


def scan_cells(request: Request) -> Partials:
    """Scan the rows, and return partial results for each segment, period, model and cell.

    A cell is the rows that lack the same inputs. The results count the labelled rows too, and are
    the same that a summary stores.
    """
    return scan.partials_by_cell(request, request.plan(Detail.STORED))


class JudgedPeriods(NamedTuple):
    """The monitor's verdicts with all their working columns, and what to warn about."""

    table: pl.DataFrame  # the later periods, with the columns of `series.py` and of all the tests
    left_out: pl.DataFrame  # the outlier periods of the reference
    models_without_predictions: tuple[str, ...]  # the models that have rows but no prediction


@dataclass(frozen=True)
class Monitor:
    """The settings and steps of `monitor` for one metric, run on partial results.

    The layout's last key is the period. Invalid settings raise on construction.
    """

    metric: Definition
    layout: Layout
    windows: Windows
    reference: Reference
    confidence: Confidence
    until: Any = None

    def __post_init__(self) -> None:
        if (metric := self.metric).direction == Direction.NEITHER:
            raise ValueError(
                f"`monitor` needs to know which way is worse, and {metric.name} does not say: "
                "watch a score such as `interval_score`"
            )
        if not (isinstance(self.reference, tuple | list) and len(self.reference) == 2):
            raise TypeError(f"`reference` must be (start, end), got {self.reference!r}")
        _, end = self._reference_ends  # raises if either has the wrong type
        if (
            self.until is not None
            and pl.select(self._time_literal("until", self.until) < end).item()
        ):
            raise ValueError(f"`until` is {self.until}, which is before the end of the `reference`")

    def result_table(self, cells: Partials, input_names: Mapping[str, str]) -> pl.DataFrame:
        """Return the table that the user gets from `monitor`, and issue its warnings.

        It has a row for each model and period after the reference, in each segment and overall,
        with the user's key names and `COLUMNS`. `input_names` are the user's, by slot.
        """
        self.layout.check_names(COLUMNS, totals=True)
        table, left_out, models_without_predictions = self.judge_periods(cells)
        keys = SeriesKeys(self.layout)
        warn_if_any(
            warning_messages.outlier_periods_warning(left_out, keys, self.windows),
            warning_messages.wide_threshold_warning(table, keys),
            warning_messages.no_predictions_warning(models_without_predictions),
        )
        table = table.with_columns(self.windows.label(pl.col(PERIOD)).alias(self.layout.keys[-1]))
        warn_of_nan(table, ["value"], explain_by_counts(input_names, cells))
        return self.layout.present(table, COLUMNS, totals=True)

    def judge_periods(self, cells: Partials) -> JudgedPeriods:
        """Count each period's rows, test it against the reference, and give it a status.

        The result has a table with a row for each series (a model in a segment) and later period,
        with `status`, `reason` and all working columns; the outlier periods left out of the
        reference; and the names of the models that never made a prediction.
        """
        keys = SeriesKeys(self.layout)
        start, end = self._reference_ends
        in_reference = pl.col(PERIOD).is_between(start, end, closed="left")
        cells = self._due_cells(cells)
        counts = versions.with_shadow_counts(counts_by_cell(cells), keys)
        generations = versions.model_generations(counts, in_reference)
        models_without_predictions = (
            counts.filter(CASES > 0).join(generations, MODEL, "anti")[MODEL].unique()
        )
        counts = versions.without_cases_of_others(
            counts.filter(pl.col(PERIOD) >= start), generations, keys
        )
        table = counts_and_scores_by_series(counts, cells.for_values(), keys)
        self._require_reference(table.filter(in_reference))
        table = self._with_every_period(table, keys)
        table = versions.with_handovers(table, generations, keys)
        table = versions.with_regional_flag(table, keys)
        table = with_reference_models(table, in_reference, keys)
        table = with_gaps(table, ~versions.IS_RETIRED, keys, in_reference)
        later, left_out = compare_with_reference(
            table, in_reference, keys, self.metric, self.confidence.alpha
        )
        later = with_statuses(later, self.metric.name, self.windows)
        return JudgedPeriods(
            later.with_columns(n_missing=ROWS - N),
            left_out,
            sort_model_names(models_without_predictions),
        )

    @property
    def _reference_ends(self) -> list[pl.Expr]:
        """The start and the end of the reference, as literals that compare with the index."""
        return [self._time_literal("reference", end) for end in self.reference]

    def _due_cells(self, cells: Partials) -> Partials:
        """Return the partial results of the periods that begin before `until`, if that is set.

        Raises if a period is null.
        """
        bucket = self.layout.keys[-1]
        self.windows.require_no_nulls(cells.table[bucket])
        if self.until is None:
            return cells
        return cells.with_table(
            cells.table.filter(pl.col(bucket) < self._time_literal("until", self.until))
        )

    def _require_reference(self, reference: pl.DataFrame) -> None:
        """Raise `ShortReferenceError` unless at least `MIN_PERIODS` periods have scored rows."""
        if (count := reference.filter(N > 0)[PERIOD].n_unique()) < MIN_PERIODS:
            contents = (
                f"rows in only {count_noun(count, 'period')}" if count else "no rows to score"
            )
            raise ShortReferenceError(
                f"the `reference` from {self.reference[0]} up to {self.reference[1]} holds "
                f"{contents}, and it takes at least {MIN_PERIODS} periods to show how they vary"
            )

    def _with_every_period(self, table: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
        """Return the table with a row for every period of each series, and a `SERIES` number.

        A series runs from its first period with rows, but not before its model's first prediction,
        to the last period that is due. Added rows have counts of 0 and a null `value`. The result
        is sorted by series and period.
        """
        period = pl.col(PERIOD)
        periods = table[PERIOD]
        table = table.filter(period >= period.filter(PREDICTED > 0).min().over(MODEL))
        series = table.filter(ROWS > 0).group_by(keys.series).agg(first=period.min())
        # Sorted, because the numbers break ties and order the report's lists.
        series = series.sort(keys.series)
        grid = series.with_row_index(SERIES).join(
            self._due_periods(periods, MAX_ROWS // series.height).to_frame(),
            how="cross",
            maintain_order="left_right",
        )
        grid = grid.filter(period >= pl.col("first")).drop("first")
        on = [*keys.series, PERIOD]
        grid = grid.join(table, on, "left", nulls_equal=True, maintain_order="left")
        is_absent = CASES.is_null()
        counts = pl.exclude(*on, SERIES, "value")
        return grid.with_columns(pl.when(~is_absent).then(counts).otherwise(0))

    def _due_periods(self, periods: pl.Series, max_periods: int) -> pl.Series:
        """Return every period, sorted and without gaps, from the earliest of `periods` onward.

        The last is the last that begins before `until`, or without it the latest of `periods`.
        Raises if there would be over `max_periods`, or if two neighbours are over `MAX_GAP` periods
        apart.
        """
        is_due = pl.lit(True)
        if self.until is not None:
            until = self._time_literal("until", self.until)
            last = pl.select(self.windows.bucket(until.cast(periods.dtype)).cast(periods.dtype))
            periods = pl.concat([periods, last.to_series().alias(PERIOD)])
            is_due = pl.col(PERIOD) < until
        periods = periods.unique().sort()
        self.windows.require_no_long_gap(periods, MAX_GAP)
        return self.windows.fill_gaps(periods, max_periods).to_frame().filter(is_due).to_series()

    def _time_literal(self, argument: str, given: Any) -> pl.Expr:
        """Return a time that the user gave as a literal in the time zone of the index.

        For an integer index it is a number. Raises a TypeError that names `argument` if the value
        does not suit the index's type.
        """
        name, dtype, _ = self.windows.index
        zone = getattr(dtype, "time_zone", None)
        has_zone = getattr(given, "tzinfo", None)
        if dtype.is_integer() and is_number(given):
            return pl.lit(given)
        if dtype.is_integer() or not isinstance(given, dt.date) or (has_zone and not zone):
            raise TypeError(
                f"`{argument}` holds {given!r}, but the index {name!r} has type {dtype}"
            )
        moment = pl.lit(given).cast(pl.Datetime("us", "UTC" if has_zone else None))
        if has_zone:
            return moment.dt.convert_time_zone(str(zone))
        return self.windows.localize(moment)
