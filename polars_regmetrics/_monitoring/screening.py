"""Finds the segments in which a signal may matter, since most do not need its chart."""

from collections.abc import Callable

import polars as pl

from .measure import Measure, Signal
from .panels import Panel
from .reference import Fit
from .scales import READING
from .series import ROW, SEGMENT, SOURCE


def suspected_segments(signal: Signal, panel: Panel, fit_of: Callable[[Measure], Fit]) -> pl.Series:
    """Return each `SEGMENT` whose worst later reading would matter at its lowest usual level."""
    measure = signal.measure
    badness = (signal.side * READING).fill_nan(None)
    later = panel.later.select(SOURCE, ROW, reading=measure.reading)
    worst = later.group_by(SOURCE).agg(pl.col(ROW).get(badness.arg_max()))[ROW].drop_nulls()
    periods = panel.later[worst].with_columns(reading=later["reading"].gather(worst), stretch=1.0)

    def those_that_matter(levels: pl.DataFrame) -> pl.DataFrame:
        """Return the periods that would matter at any of their source's `levels` of the reading."""
        lowest = levels.group_by(SOURCE).agg(usual=signal.side * badness.min())
        table = periods.join(lowest, SOURCE, "left")
        if measure.borrows_whole:
            table = table.with_columns(
                usual=signal.side * pl.lit(levels.select(badness.min()).item(), pl.Float64)
            )
        matters = signal.side * (READING - signal.matters_beyond) > 0
        return table.filter(matters | signal.is_total_failure)

    # The usual level is within the range of the reference, which is quicker to find than to fit.
    suspects = those_that_matter(panel.reference.select(SOURCE, reading=measure.reading))
    if suspects.height:
        centre = pl.col("scaled") - pl.col("residual")
        suspects = those_that_matter(
            fit_of(measure).kept.select(SOURCE, reading=measure.scale.inverse(centre))
        )
    return suspects[SEGMENT].unique()
