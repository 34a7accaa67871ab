"""When and where a model went wrong: each period against a reference of normal ones."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .._core.inputs import Column, is_number
from .._core.metric import Metric, resolve
from .._core.spelling import spelt
from .._core.warning import counted
from .._engine import scan
from .._engine.buckets import Span
from .._engine.confidence import Confidence
from .._engine.layout import COUNTS, LEVEL, MODEL, Layout
from .._engine.partials import Partials
from .._engine.resolution import AnyFrame, Columns, request_for
from .._engine.results import warn_of_nan
from .._engine.score import require_merging
from .._engine.windows import Windows, by_period
from .._gate.outcomes import NOT_TESTED

Reference: TypeAlias = tuple[Any, Any]

OK, ALERT = "ok", "alert"
COLUMNS = (*COUNTS, "value", "expected", "threshold", "status", "reason")
MAX_ROWS = 100_000_000  # of a result
_LATE = 0.9  # of the usual share of rows that can be scored


class ShortReference(ValueError):
    """It holds too few periods with rows."""


@spelt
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
    confidence: float = 0.99,
) -> pl.DataFrame:
    """Whether each period after a reference was worse than usual, in each segment and overall.

    A period gets an alert if it is far out by itself, or if the last four are out together. The
    yardstick is how much the reference periods differ from each other. A period's status never
    depends on later ones. `Summary.monitor` gives the same without the rows.

    Parameters
    ----------
    index, every
        A time column and the length of a period, as for `rolling`.
    reference
        `(start, end)`: the periods that begin from `start` up to, but not at, `end` were normal.
        It takes at least 4, and a dozen or more find far smaller changes.
    metric
        One that merges and has a bad side. For a bias both sides are bad.
    confidence
        With 0.99, about 1% of normal periods should have a false alert somewhere.
    frame, actual, predicted, by, weights
        As for `evaluate`.

    Returns
    -------
    The keys, the period's start, `model`, `level` (0 for the whole), `n`, `n_missing`, the `value`,
    the `expected` one, the `threshold` beyond which this period is an alert, a `status` and its
    `reason`. The status is "ok", "alert", or "not tested" if rows or labels are lacking.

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
    request, windows = by_period(request, every)
    (score,) = request.scores
    watch = Monitor(score.metric, request.layout, windows, reference, Confidence(confidence))
    return watch.presented(scan.partials(request, request.keys, request.plan()))


@dataclass(frozen=True)
class Monitor:
    """Judges the partial results of one metric. The layout's last key is the period."""

    metric: Definition
    layout: Layout
    windows: Windows
    reference: Reference
    confidence: Confidence

    def __post_init__(self) -> None:
        if (metric := self.metric).direction == Direction.NEITHER:
            raise ValueError(
                f"`monitor` needs to know which way is worse, and {metric.name} does not say: "
                "watch a score such as `interval_score`"
            )
        if not (isinstance(self.reference, tuple | list) and len(self.reference) == 2):
            raise TypeError(f"`reference` must be (start, end), got {self.reference!r}")
        self.ends  # noqa: B018 - refuses ends of the wrong type

    @property
    def ends(self) -> list[pl.Expr]:
        return [*map(self._moment, self.reference)]

    def presented(self, partials: Partials) -> pl.DataFrame:
        self.layout.check_names(COLUMNS, totals=True)
        table = warn_of_nan(self.table(partials), ["value"])
        return self.layout.present(table, COLUMNS, totals=True)

    def table(self, partials: Partials, *, with_empty_periods: bool = True) -> pl.DataFrame:
        """The keys, `MODEL`, `LEVEL`, the `COLUMNS`, and `since` when an alert has lasted."""
        from .control_limits import MIN_PERIODS, PERIOD, SERIES, ControlLimits

        *segment, bucket = self.layout.keys
        self.windows.require_known(partials.table[bucket])
        start, end = self.ends
        period, labels = pl.col(PERIOD), [*segment, MODEL, LEVEL]
        since_start = partials.holding(partials.table.filter(pl.col(bucket) >= start))
        values = self.values(since_start).rename({bucket: PERIOD})
        series = values.group_by(labels).agg(first=period.min()).with_row_index(SERIES)
        values = values.join(series, labels, nulls_equal=True)
        reference = values.filter(period < end, pl.col("n") > 0)
        if (count := reference[PERIOD].n_unique()) < MIN_PERIODS:
            found = f"rows in only {counted(count, 'period')}" if count else "no rows to score"
            raise ShortReference(
                f"the `reference` from {self.reference[0]} up to {self.reference[1]} holds "
                f"{found}, and it takes at least {MIN_PERIODS} periods to show how they vary"
            )
        limits = ControlLimits(self.metric, self.confidence.alpha)
        periods = values[PERIOD].unique().sort()
        if with_empty_periods:
            periods = self.windows.without_gaps(periods, MAX_ROWS // series.height)
        table = (
            series.join(limits.usual(reference), SERIES, "left")
            .join(reference.group_by(SERIES).agg(late=_late_share()), SERIES, "left")
            .sort(SERIES)
            .join(
                periods.to_frame().filter(period >= end), how="cross", maintain_order="left_right"
            )
            .filter(period >= pl.col("first"))
            .join(
                values[SERIES, PERIOD, *COUNTS, "value"],
                [SERIES, PERIOD],
                "left",
                maintain_order="left",
            )
            .with_columns(pl.col(COUNTS).fill_null(0))
            .with_columns(obstacle=_obstacle(MIN_PERIODS))
        )
        tested = limits.applied(table.filter(pl.col("obstacle").is_null()))
        table = pl.concat([tested, table.drop_nulls("obstacle")], how="diagonal")
        return self._worded(table).with_columns(self.windows.label(period).alias(bucket))

    def values(self, partials: Partials) -> pl.DataFrame:
        """Of each period, in the segments and in the whole."""
        *segment, bucket = self.layout.keys
        levels = {len(segment): partials.values()}
        if segment != (whole := self.layout.whole):
            levels[len(whole)] = partials.regrouped([*whole, bucket]).values()
        marked = (t.with_columns(pl.lit(i, pl.Int64).alias(LEVEL)) for i, t in levels.items())
        return pl.concat(marked, how="diagonal").rename({self.metric.name: "value"})

    def _moment(self, given: Any) -> pl.Expr:
        """An end of the reference, on the index's own clock."""
        name, dtype, _ = self.windows.index
        zone, has_zone = getattr(dtype, "time_zone", None), getattr(given, "tzinfo", None)
        if dtype.is_integer() and is_number(given):
            return pl.lit(given)
        if dtype.is_integer() or not isinstance(given, dt.date) or (has_zone and not zone):
            raise TypeError(f"`reference` holds {given!r}, but the index {name!r} has type {dtype}")
        moment = pl.lit(given).cast(pl.Datetime("us", "UTC" if has_zone else None))
        if has_zone:
            return moment.dt.convert_time_zone(str(zone))
        return self.windows.on_clock(moment)

    def _worded(self, table: pl.DataFrame) -> pl.DataFrame:
        from .control_limits import THIN

        name, is_alert = self.metric.name, pl.col("is_alert").fill_null(False)
        is_thin = pl.col("n") < THIN * pl.col("usual_n")
        thin = pl.when(is_thin).then(
            pl.lit("it has far fewer rows than usual, which may hide a change")
        )
        doubt = pl.coalesce("obstacle", thin)
        alert = pl.concat_str(
            pl.lit(f"{name} is "),
            _shown(pl.col("value")),
            pl.lit(", against a usual "),
            _shown(pl.col("expected")),
            pl.when(pl.col("value") > pl.col("expected"))
            .then(pl.lit(": too high"))
            .otherwise(pl.lit(": too low")),
            pl.lit(" since "),
            self.windows.label(pl.col("since"))
            .cast(pl.String)
            .str.replace(r"( 00:00:00)?\.0+\b", ""),
        )
        others = table.filter(~is_alert).with_columns(
            status=pl.when(doubt.is_null()).then(pl.lit(OK)).otherwise(pl.lit(NOT_TESTED)),
            reason=doubt.fill_null("no worse than the reference periods can explain"),
        )
        return pl.concat(
            [others, table.filter(is_alert).with_columns(status=pl.lit(ALERT), reason=alert)]
        )


def _scored_share() -> pl.Expr:
    return pl.col("n") / (pl.col("n") + pl.col("n_missing"))


def _late_share() -> pl.Expr:
    """A share of scored rows: well below the usual one, and at most the reference's least."""
    return pl.min_horizontal(_LATE * _scored_share().median(), _scored_share().min())


def _obstacle(least: int) -> pl.Expr:
    """Why a period cannot be tested, or null."""
    cases = {
        "it has no rows": pl.col("n") + pl.col("n_missing") == 0,
        f"it has a value in fewer than {least} reference periods": pl.col("centre").is_null(),
        "more rows than usual lack an actual or a prediction: labels may still be arriving": (
            _scored_share() < pl.col("late")
        ),
        "it has no score, as with bad data or a constant target: see `audit`": (
            pl.col("value").fill_nan(None).is_null()
        ),
    }
    return pl.coalesce(pl.when(holds).then(pl.lit(text)) for text, holds in cases.items())


def _shown(value: pl.Expr) -> pl.Expr:
    return value.round_sig_figs(4).cast(pl.String).str.strip_suffix(".0")
