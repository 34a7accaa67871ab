"""The columns of the monitor's table, which has a row for each series and period.

A series is one model in one segment, or in all segments together (its *overall* series). Besides
the keys, `MODEL` and `LEVEL`, the table has the columns that are named here.
"""

from dataclasses import dataclass

import polars as pl

from .._results.layout import LEVEL, MODEL, Layout

SERIES = ":series"
PERIOD = ":period"
MIN_PERIODS = 4  # the fewest that a reference needs
MIN_SHARE_OF_USUAL_ROWS = 0.25  # a period with less is too small to be typical

VALUE = pl.col("value")
N = pl.col("n")  # the rows that are scored
CASES = pl.col("cases")  # all rows, whichever version of the model served them
ROWS = pl.col("rows")  # the cases that no other version served
PREDICTED = pl.col("predicted")  # the rows with the model's prediction, labelled or not
MISSING = pl.col("missing")  # the rows that lack the prediction, or any input but the label
BAD = pl.col("bad")  # the values that are NaN, infinite or outside the metric's domain
EVENTS = pl.col("events")  # the scored rows whose actual is not 0; null if not recorded
TOTAL_EVENTS = pl.when(EVENTS.null_count() == 0).then(EVENTS.sum())
ALPHA_PER_TEST = pl.col("alpha_per_test")  # the false alert rate allowed to one test in one period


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


def lag_in_series(column: pl.Expr, steps: int = 1) -> pl.Expr:
    """Return, per row, the value of `column` `steps` rows earlier in the same series, or null.

    The table must be sorted by series and period.
    """
    return pl.when(pl.col(SERIES).shift(steps) == pl.col(SERIES)).then(column.shift(steps))


def at_start_of_run(state: pl.Expr, column: pl.Expr) -> pl.Expr:
    """Return, per row, the value that `column` has in the first row of its run.

    A run is consecutive rows of one series with the same `state`, in a sorted table.
    """
    return pl.when(state.ne_missing(lag_in_series(state))).then(column).forward_fill()


def arcsine_transform(share: pl.Expr) -> pl.Expr:
    """Return arcsin(√share), after clipping the share to the range 0 to 1.

    On this scale any share of n rows has a standard error of about 1 / (2√n).
    """
    return share.clip(0.0, 1.0).sqrt().arcsin()


def arcsine_standard_error(rows: pl.Expr) -> pl.Expr:
    """Return 1 / (2√rows), the standard error of a share after the arcsine transform."""
    return 0.5 / rows.sqrt()
