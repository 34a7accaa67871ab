"""The columns of the monitor's table, which has a row for each series and period.

A series is one model in one segment, or in all segments together (its *overall* series, or the
*whole*). A *line* runs through one segment's series as each version replaces the last.
"""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from .._results.layout import LEVEL, MODEL, Layout

SERIES = ":series"
SEGMENT = ":segment"  # numbers the segments, all rows together included
LINE = ":line"
SOURCE = ":source"  # the series whose reference periods apply
WHOLE = ":whole"  # numbers the overall series, and is the same in its segments
ROW = ":row"  # numbers the rows after the reference
PERIOD = ":period"
PHASE = ":phase"  # a period's place in a cycle, such as its weekday
MIN_PERIODS = 4  # the fewest that a reference needs
MIN_CYCLES = 3  # the fewest weeks, or days, in which a cycle is looked for
MIN_SHARE_OF_USUAL_ROWS = 0.25  # a period with less is too small to be typical

VALUE = pl.col("value")
N = pl.col("n")  # the rows that are scored
CASES = pl.col("cases")  # all rows, whichever version of the model served them
CASES_OF_LOG = pl.col("log_cases")  # the cases of all models together
ROWS = pl.col("rows")  # the cases that no other version served
PREDICTED = pl.col("predicted")  # the rows with the model's prediction, labelled or not
MISSING = pl.col("missing")  # the rows that lack the prediction, or any input but the label
BAD = pl.col("bad")  # the values that are NaN, infinite or outside the metric's domain
EVENTS = pl.col("events")  # the scored rows whose actual is not 0; null if not recorded
TOTAL_EVENTS = pl.when(EVENTS.null_count() == 0).then(EVENTS.sum())
IS_WHOLE = pl.col("is_whole")


@dataclass(frozen=True)
class SeriesKeys:
    """The names of the columns that identify a series. The layout's last key is the period."""

    layout: Layout

    @property
    def segment(self) -> list[str]:
        """The key columns that identify a segment: all keys but the period."""
        return self.layout.keys[:-1]

    @property
    def target(self) -> list[str]:
        """A list of the key column that names the target, or an empty list if there is none."""
        return self.layout.overall_keys

    @property
    def series(self) -> list[str]:
        """The columns that identify a series: the segment's keys, `MODEL` and `LEVEL`."""
        return [*self.segment, MODEL, LEVEL]

    @property
    def levels(self) -> list[list[str]]:
        """The lists of keys to group by: the segments', then the overall one if it differs."""
        return [self.segment] if self.segment == self.target else [self.segment, self.target]

    @property
    def is_overall(self) -> pl.Expr:
        """Whether each row belongs to an overall series, which covers all segments together."""
        return pl.col(LEVEL) == len(self.target)

    def overall_value(self, column: pl.Expr, *within: str) -> pl.Expr:
        """Return, per row, the value of `column` in the overall series of its model and target.

        `within` names further columns to match, such as the period. Of several values it takes the
        largest.
        """
        return pl.when(self.is_overall).then(column).max().over(*self.target, MODEL, *within)


def lag(column: pl.Expr, steps: int = 1, within: str = LINE) -> pl.Expr:
    """Return, per row, the value of `column` `steps` rows earlier in the same line, or null.

    The table must be sorted by `within` and by period.
    """
    return pl.when(pl.col(within).shift(steps) == pl.col(within)).then(column.shift(steps))


def at_start_of_run(state: pl.Expr, column: pl.Expr, within: str = LINE) -> pl.Expr:
    """Return, per row, the value that `column` has in the first row of its run.

    A run is consecutive rows of one line with the same `state`, in a sorted table.
    """
    return pl.when(state.ne_missing(lag(state, 1, within))).then(column).forward_fill()


def count_in_run(flag: pl.Expr | Literal[False], counted: pl.Expr | None = None) -> pl.Expr:
    """Return, per row, how many rows its run of flagged rows has had so far, or 0 if unflagged.

    If `counted` is given, only the rows in which it is true count.
    """
    if flag is False:
        return pl.lit(0, pl.Int32)
    step = (flag if counted is None else flag & counted).cast(pl.Int32)
    total = step.cum_sum()
    return total - at_start_of_run(flag, total - step)


def in_memory(query: pl.LazyFrame) -> pl.DataFrame:
    """Run a query that is lazy only so that the columns which it does not read are not copied."""
    return query.collect(engine="in-memory")
