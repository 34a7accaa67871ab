"""What the reference has seen, which is no news when it happens again."""

import polars as pl

from .placement import MATTERS, SINGLE_LIMIT, Placement, Z
from .scales import READING, SIZE
from .series import CASES_OF_LOG, IS_WHOLE, PERIOD, SOURCE, WHOLE, count_in_run, in_memory

LONGEST_FAILURE = pl.col("longest_failure")  # on all rows, or for a segment in any segment
TOLERATED_RUN = pl.col("tolerated_run")  # a change must matter for longer than this
RECORD_LOSS = pl.col("record_loss")  # the most total loss by which any series passed its limit


def precedents(placement: Placement, reference: pl.DataFrame) -> pl.DataFrame:
    """Return the columns of this file for each `SOURCE`."""
    signal = placement.signal
    series = placement.series.select(SOURCE, WHOLE, IS_WHOLE, tolerated_run=0, record_loss=0.0)
    runs = reference.lazy().with_columns(reading=signal.measure.reading).drop_nulls("reading")
    runs = runs.with_columns(longest_failure=count_in_run(signal.is_total_failure))
    failures = in_memory(runs.group_by(WHOLE, IS_WHOLE).agg(LONGEST_FAILURE.max()))
    series = series.join(failures, [WHOLE, "is_whole"])
    if least_run := signal.least_run_of_segment:
        series = series.update(_longest_runs_of_peers(placement, reference), SOURCE)
        series = series.with_columns(TOLERATED_RUN.clip(least_run - 1) * ~IS_WHOLE)
    if signal.loss:
        series = series.update(_record_losses(placement, reference), WHOLE)
    return series.drop(WHOLE, "is_whole")


def _record_losses(placement: Placement, reference: pl.DataFrame) -> pl.DataFrame:
    """Return each `WHOLE`'s `RECORD_LOSS`, in the periods that are kept on all rows."""
    outliers = placement.fit.left_out.filter(IS_WHOLE).lazy()
    placed = placement.place(reference.lazy().join(outliers, [WHOLE, PERIOD], "anti"))
    loss_of = placement.signal.loss_of
    excess = loss_of(READING) - loss_of(placement.reading_at(SINGLE_LIMIT))
    beyond = placed.filter(Z > SINGLE_LIMIT, excess.is_finite())
    return in_memory(beyond.group_by(WHOLE).agg(record_loss=excess.max()))


def _longest_runs_of_peers(placement: Placement, reference: pl.DataFrame) -> pl.DataFrame:
    """Return each segment's `TOLERATED_RUN`: the longest of any with at least half of its rows."""
    signal = placement.signal
    wholes = reference.filter(IS_WHOLE & signal.measure.counts_rows)
    placed = placement.place_moved(reference.lazy().filter(~IS_WHOLE), wholes)
    runs = placed.filter(signal.is_judged).with_columns(run=count_in_run(MATTERS))
    size = CASES_OF_LOG.filter(CASES_OF_LOG > 0).mean()
    segments = in_memory(runs.group_by(SOURCE, WHOLE).agg(pl.max("run"), size=size))
    segments = segments.drop_nulls("size").sort(SIZE, "run")
    longest = segments.select(
        WHOLE, SIZE, tolerated_run=pl.col("run").cum_max(reverse=True).over(WHOLE)
    )
    return segments.with_columns(SIZE / 2).join_asof(
        longest, on="size", by=WHOLE, strategy="forward", check_sortedness=False
    )[SOURCE, "tolerated_run"]
