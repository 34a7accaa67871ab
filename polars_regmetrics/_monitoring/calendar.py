"""The monitor's periods: which are due, which are in the reference, and where each is in a week."""

import datetime as dt
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from .._core.inputs import is_number
from .._scans.buckets import Span, parse_duration, parse_steps
from .._scans.windows import Windows
from .series import MIN_CYCLES, PERIOD, PHASE

Reference: TypeAlias = tuple[Any, Any]

_MAX_GAP = 50_000  # only a wrong date makes this many consecutive empty periods
_DAYS_IN_A_WEEK = 7


@dataclass(frozen=True)
class Calendar:
    """The arguments of `monitor` that are about time. Invalid ones raise on construction."""

    windows: Windows
    reference: Reference
    until: Any = None
    label_delay: Span | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.reference, tuple | list) and len(self.reference) == 2):
            raise TypeError(f"`reference` must be (start, end), got {self.reference!r}")
        _, end = self.reference_ends  # raises if either has the wrong type
        self._before_label_delay(end)  # likewise
        if self.until is not None and pl.select(self._literal("until", self.until) < end).item():
            raise ValueError(f"`until` is {self.until}, which is before the end of the `reference`")

    @property
    def reference_ends(self) -> list[pl.Expr]:
        """The start and the end of the reference, as literals that compare with the index."""
        return [self._literal("reference", end) for end in self.reference]

    @property
    def in_reference(self) -> pl.Expr:
        """Whether each `PERIOD` begins within the reference."""
        start, end = self.reference_ends
        return pl.col(PERIOD).is_between(start, end, closed="left")

    def is_due(self, period: pl.Expr) -> pl.Expr:
        """Return whether each period begins before any `until`."""
        return pl.lit(True) if self.until is None else period < self._literal("until", self.until)

    def due_periods(self, periods: pl.Series, max_periods: int) -> pl.DataFrame:
        """Return every due `PERIOD` from the earliest of `periods` on, sorted and without gaps.

        Each has its `PHASE`, and the flags `in_reference`, `is_over` and `are_labels_due`. Without
        `until`, the time is taken to be the start of the last period. Raises if there would be over
        `max_periods`, or if the periods have an implausible gap.
        """
        period = pl.col(PERIOD)
        now = pl.lit(periods).max() if self.until is None else self._literal("until", self.until)

        def period_of(time: pl.Expr) -> pl.Expr:
            return self.windows.bucket(time.cast(periods.dtype)).cast(periods.dtype)

        current = pl.select(period_of(now).alias(PERIOD)).to_series()
        periods = pl.concat([periods.unique(), current]).unique().sort()
        self.windows.require_no_long_gap(periods, _MAX_GAP)
        table = self.windows.fill_gaps(periods, max_periods).to_frame().filter(self.is_due(period))
        table = table.with_columns(
            in_reference=self.in_reference,
            is_over=period < period_of(now),
            are_labels_due=(period < period_of(self._before_label_delay(now)))
            & (self.label_delay is not None),
        )
        return table.with_columns(_phase(table).alias(PHASE))

    def _before_label_delay(self, time: pl.Expr) -> pl.Expr:
        delay = self.label_delay
        if not delay or re.fullmatch("0[a-z]+", str(delay)):
            return time
        if self.windows.index.dtype.is_integer():
            return time - parse_steps("label_delay", delay)
        wall_clock = (time.cast(pl.Datetime) if self._zone is None else time).dt.replace_time_zone(
            None
        )
        back = f"-{parse_duration('label_delay', delay)}"
        return self.windows.localize(wall_clock.dt.offset_by(back))

    @property
    def _zone(self) -> str | None:
        return getattr(self.windows.index.dtype, "time_zone", None)

    def _literal(self, argument: str, given: Any) -> pl.Expr:
        """Return a time that the user gave as a literal in the time zone of the index.

        For an integer index it is a number. Raises a TypeError that names `argument` if the value
        does not suit the index's type.
        """
        name, dtype, _ = self.windows.index
        has_zone = getattr(given, "tzinfo", None)
        if dtype.is_integer() and is_number(given):
            return pl.lit(given)
        if dtype.is_integer() or not isinstance(given, dt.date) or (has_zone and not self._zone):
            raise TypeError(
                f"`{argument}` holds {given!r}, but the index {name!r} has type {dtype}"
            )
        moment = pl.lit(given).cast(pl.Datetime("us", "UTC" if has_zone else None))
        if has_zone:
            return moment.dt.convert_time_zone(str(self._zone))
        return self.windows.localize(moment)


def _phase(periods: pl.DataFrame) -> pl.Expr:
    """Return each period's place in the week, or else in the day, if the reference repeats that."""
    period = pl.col(PERIOD)
    if periods.schema[PERIOD].is_integer():
        cycles = [period % _DAYS_IN_A_WEEK]
    else:
        wall_clock = period.cast(pl.Datetime) if periods.schema[PERIOD] == pl.Date else period
        time_of_day = wall_clock.dt.time().to_physical()
        cycles = [time_of_day * _DAYS_IN_A_WEEK + period.dt.weekday(), time_of_day]
    for phase in cycles:
        repeats = phase.filter("in_reference").unique_counts().median()
        if periods.select(repeats >= MIN_CYCLES).item():
            return phase
    return pl.lit(0, pl.Int64)
