"""From partial results to the verdict on every signal, which `monitor` and `incidents` read."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .._core.options import MARGIN
from .._core.warning import count_noun
from .._inference.confidence import Confidence
from .._partials.partials import Partials
from .._results.layout import MODEL, Layout, sort_model_names
from .._scans.skipped_cases import with_skipped_cells
from . import versions
from .calendar import Calendar
from .chart import IS_ALERT, Judged, judge, with_onsets
from .counts import counts_and_scores_by_series, counts_by_cell, with_log_counts
from .grid import with_every_period
from .measure import USUAL, Cause, Measure, Signal
from .panels import Panel, panel_of_log, panel_of_models
from .placement import Placement
from .reference import Fit, fit_reference
from .scales import READING
from .screening import suspected_segments
from .series import (
    CASES,
    MIN_PERIODS,
    PERIOD,
    ROW,
    SEGMENT,
    SOURCE,
    N,
    SeriesKeys,
)
from .signals import signals_for
from .tenures import each_period_of, extended, in_tenure, shortest_tenures
from .usual_data import with_usual_data

CONFIDENCE = 0.99
SIGNAL = ":signal"  # a position in `History.signals`


class ShortReferenceError(ValueError):
    """The reference has too few periods with rows to show how periods vary."""


@dataclass(frozen=True)
class Settings:
    """The arguments of `monitor` for one metric. Invalid ones raise on construction."""

    metric: Definition
    layout: Layout  # its last key is the period
    calendar: Calendar
    confidence: Confidence
    margin: float = 0.0

    def __post_init__(self) -> None:
        MARGIN.check("margin", self.margin)
        if (metric := self.metric).direction == Direction.NEITHER:
            raise ValueError(
                f"`monitor` needs to know which way is worse, and {metric.name} does not say: "
                "watch a score such as `interval_score`"
            )


class History:
    """The periods of each model in each segment, and the chart's verdicts on them."""

    def __init__(self, settings: Settings, cells: Partials) -> None:
        self.settings = settings
        self.keys = keys = SeriesKeys(settings.layout)
        calendar = settings.calendar
        bucket = settings.layout.keys[-1]
        calendar.windows.require_no_nulls(cells.table[bucket])
        cells = cells.with_table(cells.table.filter(calendar.is_due(pl.col(bucket))))

        own = counts_by_cell(cells.with_table(cells.table.drop_nulls(MODEL)))
        tenures = shortest_tenures(own, keys)
        table = self._series_table(cells, tenures)
        if not (longer := extended(tenures, table)).equals(tenures):  # a model simply stopped
            table = self._series_table(cells, longer)
        table = with_log_counts(versions.with_regional_flag(table, keys), self.cells, keys)

        self.models = with_usual_data(panel_of_models(table, keys))
        self._log = panel_of_log(table, keys)
        self.signals = signals_for(settings.metric, settings.margin, self.models.reference)
        self._fits: dict[Measure, Fit] = {}

    def _series_table(self, cells: Partials, tenures: pl.DataFrame) -> pl.DataFrame:
        """Return a row for each series and period of its tenure, until a version replaced it."""
        keys, calendar = self.keys, self.settings.calendar
        start, _ = calendar.reference_ends
        periods = cells.table[cells.keys[-1]].unique().sort()
        self.cells = with_skipped_cells(cells, each_period_of(tenures, periods))
        counts = versions.with_shadow_counts(in_tenure(counts_by_cell(self.cells), tenures), keys)
        generations = versions.model_generations(counts, calendar.in_reference)
        silent = counts.filter(CASES > 0).join(generations, MODEL, "anti")[MODEL].unique()
        self.models_without_predictions = sort_model_names(silent)
        counts = counts.filter(pl.col(PERIOD) >= start)
        counts = versions.without_cases_of_others(counts, generations, keys)
        table = counts_and_scores_by_series(cells.with_table(counts), keys)
        self._require_reference(table.filter(calendar.in_reference))
        table, self.periods = with_every_period(table, keys, calendar, tenures)
        return versions.with_handovers(table, generations, keys)

    @cached_property
    def verdicts(self) -> list[Judged]:
        """The readings of those `signals` that may matter, at the `confidence` of the settings."""
        return self.verdicts_at(self.settings.confidence.alpha, Cause)

    def verdicts_at(self, alpha: float, causes: Iterable[str]) -> list[Judged]:
        """Return the readings of the signals of some `causes`, each at a false alarm rate."""
        judged = []
        for cause in causes:
            signals = [signal for signal in self.signals if signal.cause == cause]
            charts = [
                (Placement(s, self._fit(s.measure), alpha / len(signals)), self._suspects[s])
                for s in signals
                if s in self._suspects
            ]
            if charts:
                judged += judge(self._panel(signals[0].measure), charts)
        return judged

    @cached_property
    def _suspects(self) -> dict[Signal, pl.Series]:
        """The segments that need a chart, by signal. That of the error is shown for all."""
        suspects = {}
        for signal in self.signals:
            panel = self._panel(signal.measure)
            if signal.cause == Cause.ERROR:
                suspects[signal] = panel.later[SEGMENT].unique()
            elif len(segments := suspected_segments(signal, panel, self._fit)):
                suspects[signal] = segments
        return suspects

    def _panel(self, measure: Measure) -> Panel:
        return self._log if measure.is_of_log else self.models

    def _fit(self, measure: Measure) -> Fit:
        if measure not in self._fits:
            self._fits[measure] = fit_reference(measure, self._panel(measure).reference)
        return self._fits[measure]

    @property
    def error_fit(self) -> Fit:
        """What the reference shows of the metric's error."""
        return self._fit(self.error_signals[0].measure)

    @property
    def left_out(self) -> pl.DataFrame:
        """The reference periods whose error is an outlier, in the series that later ones use."""
        outliers = self.error_fit.left_out.join(self.models.later, SOURCE, "semi")
        return self.models.reference.join(outliers, [SOURCE, PERIOD], "semi", maintain_order="left")

    @property
    def error_signals(self) -> list[Signal]:
        """The signal of too high an error, and for a bias that of its other side too."""
        return [signal for signal in self.signals if signal.cause == Cause.ERROR]

    def troubled_readings(self, verdicts: list[Judged]) -> pl.DataFrame:
        """Return each signal's readings in the segments in which it has an alert, by model.

        They gain the `SIGNAL`, its `cause` and their onsets. `ROW` is a row of `models.later`.
        """
        serving = self.models.later.select(SEGMENT, PERIOD, pl.when(~versions.IS_RETIRED).then(ROW))
        tables = []
        for signal, readings in verdicts:
            troubled = readings.filter(IS_ALERT)[SEGMENT].implode()
            table = with_onsets(readings.filter(pl.col(SEGMENT).is_in(troubled)))
            if signal.measure.is_of_log:
                table = table.drop(ROW).join(serving.drop_nulls(ROW), [SEGMENT, PERIOD])
            labels = {
                SIGNAL: pl.lit(self.signals.index(signal)),
                "cause": pl.lit(signal.cause.value),
            }
            tables.append(table.with_columns(**labels).select(ROW, pl.exclude(ROW)))
        table = pl.concat(tables, how="vertical_relaxed")
        return table.with_columns(self.models.later[MODEL].gather(table[ROW]))

    def with_shown_values(self, readings: pl.DataFrame) -> pl.DataFrame:
        """Add `value` and `expected`: the reading and the usual one, as users know its `SIGNAL`."""
        return pl.concat(
            readings.filter(pl.col(SIGNAL) == number).with_columns(
                value=signal.measure.shown(READING), expected=signal.measure.shown(USUAL)
            )
            for number, signal in enumerate(self.signals)
        )

    def _require_reference(self, reference: pl.DataFrame) -> None:
        """Raise `ShortReferenceError` unless at least `MIN_PERIODS` periods have scored rows."""
        if (count := reference.filter(N > 0)[PERIOD].n_unique()) < MIN_PERIODS:
            start, end = self.settings.calendar.reference
            contents = (
                f"rows in only {count_noun(count, 'period')}" if count else "no rows to score"
            )
            raise ShortReferenceError(
                f"the `reference` from {start} up to {end} holds "
                f"{contents}, and it takes at least {MIN_PERIODS} periods to show how they vary"
            )
