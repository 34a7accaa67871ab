"""Finds where buckets and their trailing windows start, on integer, date and datetime indexes.

A bucket is an interval of length `every`. Its window has length `period`, and ends where it ends.
"""

import datetime as dt
import re
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import polars as pl

Span: TypeAlias = str | int | dt.timedelta

_ELAPSED = re.compile(r"(\d+(ns|us|ms|s|m|h))+")
_DURATION = re.compile(r"(\d+(ns|us|ms|s|m|h|d|w|mo|q|y))+")
_ONE_KIND_OF_UNIT = re.compile(r"(\d+(mo|q|y))+|(\d+w)+|(\d+(ns|us|ms|s|m|h|d))+")
# Times spread over four years, on which to try durations of varying length, such as months.
_PROBE_TIMES = pl.Series(
    [dt.datetime(2023, 1, 1, 13, 47) + dt.timedelta(days) for days in range(0, 1461, 11)]
)


def buckets_for(dtype: pl.DataType, every: Span, period: Span | None) -> "Steps | Times":
    """Return the bucketing for an index type: `Steps` for integers, `Times` for dates and times.

    Raise TypeError for any other type. Raise ValueError if `every` or `period` is invalid, or if
    `period` is not a whole number of buckets.
    """
    buckets: Steps | Times
    if dtype.is_integer():
        buckets = Steps(
            every=parse_steps("every", every),
            period=0 if period is None else parse_steps("period", period),
        )
    elif dtype in (pl.Date, pl.Datetime):
        every_text = parse_duration("every", every)
        period_text = "" if period is None else parse_duration("period", period)
        if dtype == pl.Date and not re.fullmatch(r"(\d+(d|w|mo|q|y))+", every_text):
            raise ValueError(f"on a Date index `every` must be in days or longer, got {every!r}")
        if not _ONE_KIND_OF_UNIT.fullmatch(every_text):
            raise ValueError(f"`every` cannot mix months or weeks with other units, got {every!r}")
        buckets = Times(every_text, period_text, zone=getattr(dtype, "time_zone", None))
    else:
        raise TypeError(f"`index` must be an integer, Date or Datetime column, not {dtype}")
    if period is not None and not buckets.is_whole_number_of_buckets():
        raise ValueError(f"`period` must be a whole number of buckets of {every!r}, got {period!r}")
    return buckets


@dataclass(frozen=True)
class Steps:
    """Buckets of `every` steps on an integer index, with windows of `period` steps (0 if none)."""

    every: int
    period: int

    def bucket(self, index: pl.Expr) -> pl.Expr:
        """Return each row's bucket start: the index rounded down to a multiple of `every`."""
        return index.cast(pl.Int64) // self.every * self.every

    def after(self, bucket: pl.Expr) -> pl.Expr:
        """Return the start of the next bucket, for each bucket start."""
        return bucket + self.every

    def between(self, first: pl.Expr, last: pl.Expr) -> pl.Expr:
        """Return the start of every bucket from `first` to `last`, both included."""
        return pl.int_range(first, last + 1, self.every)

    def window_start(self, bucket: pl.Expr) -> pl.Expr:
        """Return the first index value of the `period`-long window that ends with each bucket."""
        return bucket + self.every - self.period

    def is_whole_number_of_buckets(self) -> bool:
        """Test whether `period` is a whole number of buckets."""
        return self.period % self.every == 0


@dataclass(frozen=True)
class Times:
    """Buckets of duration `every` on a date or time index, with windows of `period` ("" if none).

    Buckets longer than an hour follow the wall clock, so a day may last 23 or 25 hours.
    """

    every: str
    period: str
    zone: str | None

    @property
    def is_zoned_and_subdaily(self) -> bool:
        """Whether the index has a time zone and `every` is written in hours or smaller units."""
        return bool(self.zone and _ELAPSED.fullmatch(self.every))

    def bucket(self, index: pl.Expr) -> pl.Expr:
        """Return the start time of the bucket that each row's index value falls in."""
        if self.zone is None or self._is_at_most_an_hour():
            return index.dt.truncate(self.every)
        return self.instant(self._wall_clock_bucket(index))

    def after(self, bucket: pl.Expr) -> pl.Expr:
        """Return about when the next bucket starts: each start plus `every`, in UTC if zoned."""
        return (bucket.dt.convert_time_zone("UTC") if self.zone else bucket).dt.offset_by(
            self.every
        )

    def between(self, first: pl.Expr, last: pl.Expr) -> pl.Expr:
        """Return the start time of every bucket from `first` to `last`, both included."""
        if self.zone is None:
            return pl.datetime_range(first, last, self.every)
        if self._is_at_most_an_hour():
            # A change of the clocks by part of a bucket shifts the starts of all later ones.
            return self.bucket(pl.datetime_range(first, last, self.every))
        wall_times = pl.datetime_range(
            self._wall_clock_bucket(first), self._wall_clock_bucket(last), self.every
        )
        return self.instant(wall_times)

    def window_start(self, bucket: pl.Expr) -> pl.Expr:
        """Return the start time of the `period`-long window that ends with each bucket."""
        if self.zone is None:
            return self._period_before_end(bucket)
        if self._is_at_most_an_hour() and _ELAPSED.fullmatch(self.period):
            utc_start = self._period_before_end(bucket.dt.convert_time_zone("UTC"))
            return utc_start.dt.convert_time_zone(self.zone)
        wall_start = self._period_before_end(self._wall_clock_bucket(bucket))
        return self.instant(wall_start).clip(upper_bound=bucket)

    def is_whole_number_of_buckets(self) -> bool:
        """Test whether `period` is a whole number of buckets, by trying it on sample dates."""
        start = self._period_before_end(pl.lit(_PROBE_TIMES).dt.truncate(self.every))
        return bool(pl.select((start == start.dt.truncate(self.every)).all()).item())

    def _is_at_most_an_hour(self) -> bool:
        """Test whether a bucket, of duration `every`, lasts an hour or less."""
        lengths = pl.lit(_PROBE_TIMES).dt.offset_by(self.every) - pl.lit(_PROBE_TIMES)
        return bool(pl.select(lengths.max() <= dt.timedelta(hours=1)).item())

    def _period_before_end(self, bucket: pl.Expr) -> pl.Expr:
        """Return each bucket start plus `every` minus `period`, which is its window's start."""
        return bucket.dt.offset_by(self.every).dt.offset_by(f"-{self.period}")

    def _wall_clock_bucket(self, index: pl.Expr) -> pl.Expr:
        """Return the start of each row's bucket as a local clock time, without a time zone."""
        return index.dt.replace_time_zone(None).dt.truncate(self.every)

    def instant(self, wall: pl.Expr) -> pl.Expr:
        """Convert local clock times without a zone to datetimes in the index's time zone.

        A time that occurs twice gives the earlier instant. A time that a clock change skips gives
        the first instant after the gap.
        """
        times = [wall, *(wall.dt.offset_by(gap).dt.truncate(gap) for gap in ("30m", "1h", "1d"))]
        return pl.coalesce(
            time.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
            for time in times
        )


def parse_steps(name: str, span: Span) -> int:
    """Return a span such as 7 or "7i" as a positive integer. Raise ValueError for any other."""
    if isinstance(span, str) and re.fullmatch(r"\d+i", span):
        span = int(span[:-1])
    if not isinstance(span, Integral) or span < 1:
        raise ValueError(f"on an integer index `{name}` must be like 7 or '7i', got {span!r}")
    return int(span)


def parse_duration(name: str, span: Span) -> str:
    """Return a string or timedelta as a positive Polars duration such as "7d", or raise."""
    text = span
    if isinstance(span, dt.timedelta):
        parts = {"d": span.days, "s": span.seconds, "us": span.microseconds}
        if not span % dt.timedelta(weeks=1):  # buckets of weeks start on a Monday, unlike "7d"
            parts = {"w": span.days // 7}
        text = "".join(f"{amount}{unit}" for unit, amount in parts.items() if amount)
    if not (isinstance(text, str) and _DURATION.fullmatch(text) and re.search("[1-9]", text)):
        raise ValueError(f"`{name}` must be a duration such as '6h', '7d' or '1mo', got {span!r}")
    return text
