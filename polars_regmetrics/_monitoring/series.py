"""The monitor's table: a row for each series and period. A series is one model in one segment.

Besides the keys, `MODEL` and `LEVEL`, it has the columns that are named here.
"""

from dataclasses import dataclass

import polars as pl

from .._engine.layout import LEVEL, MODEL, Layout

SERIES = ":series"
PERIOD = ":period"
MIN_PERIODS = 4  # of the reference
MIN_SHARE_OF_USUAL_ROWS = 0.25  # of the usual number of rows

VALUE = pl.col("value")
N = pl.col("n")  # the rows that are scored
CASES = pl.col("cases")  # all rows, whichever version of the model served them
ROWS = pl.col("rows")  # those that no other version served
PREDICTED = pl.col("predicted")  # those with the model's prediction, with a label or without
MISSING = pl.col("missing")  # those that lack it, or another input but the label
UNKNOWN = pl.col("unknown")  # those of older files that lack either a label or a prediction
BAD = pl.col("bad")  # the values that are NaN, infinite or outside the metric's domain
EVENTS = pl.col("events")  # the scored rows whose actual is not 0; null for older files
ALPHA_PER_TEST = pl.col("alpha_per_test")  # the false alert rate allowed to one test in one period


@dataclass(frozen=True)
class SeriesKeys:
    """The columns that tell the series apart. The layout's last key is the period."""

    layout: Layout

    @property
    def segment(self) -> list[str]:
        return self.layout.keys[:-1]

    @property
    def target(self) -> list[str]:
        return self.layout.whole_keys

    @property
    def series(self) -> list[str]:
        return [*self.segment, MODEL, LEVEL]

    @property
    def levels(self) -> list[list[str]]:
        """The keys of the segments and, if those are others, of the whole."""
        return [self.segment] if self.segment == self.target else [self.segment, self.target]

    @property
    def is_whole(self) -> pl.Expr:
        return pl.col(LEVEL) == len(self.target)

    def overall_value(self, column: pl.Expr, *within: str) -> pl.Expr:
        """In each row, a column's value in the series of all the model's rows."""
        return pl.when(self.is_whole).then(column).max().over(*self.target, MODEL, *within)


def lag_in_series(column: pl.Expr, steps: int = 1) -> pl.Expr:
    """A column so many rows back in the same series, in a table that is in order."""
    return pl.when(pl.col(SERIES).shift(steps) == pl.col(SERIES)).then(column.shift(steps))


def at_start_of_run(state: pl.Expr, column: pl.Expr) -> pl.Expr:
    """In each run of a series' rows that have the same state, a column's value in the first."""
    return pl.when(state.ne_missing(lag_in_series(state))).then(column).forward_fill()


def arcsine_transform(share: pl.Expr) -> pl.Expr:
    """The arcsine transform, on which any share of n rows has a standard error of 1 / (2√n)."""
    return share.clip(0.0, 1.0).sqrt().arcsin()


def arcsine_standard_error(rows: pl.Expr) -> pl.Expr:
    return 0.5 / rows.sqrt()
