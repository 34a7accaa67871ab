"""What the chart needs to know of a signal. The signals themselves are in `signals.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

import polars as pl

from .scales import Scale

# The chart's own columns, which a signal may read.
USUAL = pl.col("usual")  # the reading that the reference leads one to expect
STRETCH = pl.col("stretch")  # the `gain` of the whole, while that moves the segment; or else 1


class Cause(StrEnum):
    """The kinds of alert. A period with several is labelled by the first."""

    MISSING = "missing"
    BAD_VALUES = "bad values"
    ERROR = "error"
    LOW_ERROR = "low error"
    PREDICTIONS = "predictions"
    ROWS = "rows"
    LABELS = "labels"


class Loss(NamedTuple):
    """How a period's total loss follows from its error: `per_error` × error ** `power`."""

    per_error: pl.Expr
    power: int
    doubling: int  # the factor on the loss that twice the errors give


@dataclass(frozen=True, eq=False)
class Measure:
    """A number for each series and period, as expressions of the monitor's table."""

    reading: pl.Expr  # null where the period does not show it
    size: pl.Expr  # the count of rows that it rests on
    scale: Scale
    is_of_log: bool = False  # whether it is the same whichever model served the rows
    # A count of rows always moves with the whole, and a segment that stays at 0 is gone.
    counts_rows: bool = False
    borrows_whole: bool = False  # whether a new segment is held to the reference of all rows
    may_be_outlier: pl.Expr | bool = True
    is_final: pl.Expr | bool = True  # false while labels that are still to come may change it
    discount: pl.Expr | float = 1.0  # a factor that shrinks the reading before it is judged
    # The factor by which a move of the whole stretches the differences between its segments.
    gain: pl.Expr | float = 1.0
    shown: Callable[[pl.Expr], pl.Expr] = lambda reading: reading  # as users know it


@dataclass(frozen=True, eq=False)
class Signal:
    """One side on which a measure is bad."""

    cause: Cause
    measure: Measure
    side: int  # 1 if too high, and -1 if too low
    matters_beyond: pl.Expr  # the reading that is the least change from `USUAL` to matter
    wording: pl.Expr  # a sentence from `value`, `expected`, `size`, `length` and `since`
    is_judged: pl.Expr | bool = True
    # A run of these that is longer than any in the reference is an alert, however few its rows.
    is_total_failure: pl.Expr | Literal[False] = False
    # If given, a segment's change must last this long, and longer than its peers' in the reference.
    least_run_of_segment: int | None = None
    loss: Loss | None = None  # if given, one period alone must pass the reference's record loss

    def loss_of(self, reading: pl.Expr) -> pl.Expr:
        """Return the total loss of each period's rows, if they had this reading."""
        assert self.loss
        return self.loss.per_error * (self.side * reading) ** self.loss.power

    def reading_of(self, loss: pl.Expr) -> pl.Expr:
        """Return the reading at which each period's rows have this total loss."""
        assert self.loss
        return self.side * (loss / self.loss.per_error) ** (1 / self.loss.power)
