"""The test of whether a series has had no rows for longer than is usual or chance explains."""

import polars as pl

from .series import (
    ALPHA_PER_TEST,
    CASES,
    MIN_PERIODS,
    PERIOD,
    ROWS,
    SERIES,
    SeriesKeys,
    at_start_of_run,
)

MAX_GAP_ALERTS = 4  # after this many consecutive alerts, a segment counts as gone
GAP = pl.col("gap")  # for how many periods a series has had no rows
IS_OVERDUE = pl.col("is_overdue")
IS_GONE = pl.col("is_gone")

_MIN_REGULAR_GAPS = 3  # it takes this many evenly spaced gaps to show a schedule
_POSITION = pl.int_range(pl.len())


def with_gaps(
    table: pl.DataFrame, is_due: pl.Expr, keys: SeriesKeys, in_reference: pl.Expr
) -> pl.DataFrame:
    """Add `GAP`: for how many periods in a row, up to this one, the series has had no rows.

    It is 0 in a period that has rows, or in which `is_due` is false. The table also gains
    `periods_due`, the same length with a period counted for less if other segments were quiet too.
    It must have a row for every period, sorted by series and period.
    """
    usual_cases = pl.col("usual_cases")
    table = table.with_columns(usual_cases=pl.when(in_reference).then(CASES).mean().over(SERIES))
    # On a holiday, or in a period that has just begun, fewer rows are due. Other segments show it.
    all_cases = keys.overall_value(CASES, PERIOD)
    usual_other_cases = keys.overall_value(usual_cases) - usual_cases
    is_quiet_period = (all_cases > 0) & (usual_other_cases > all_cases)
    volume = pl.when(is_quiet_period).then(all_cases / usual_other_cases)
    table = table.with_columns(is_empty=(ROWS == 0) & is_due, relative_volume=volume.fill_null(1.0))
    return table.with_columns(
        gap=_sum_in_run(pl.col("is_empty"), pl.lit(1)),
        periods_due=_sum_in_run(pl.col("is_empty"), pl.col("relative_volume")),
    )


def usual_gaps(reference: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each series that describes its empty periods during the reference.

    The columns are `SERIES`, `longest_gap`, the mean `cases_per_period`, and `chance_of_no_rows`:
    the share of empty periods, or 0 if they recur at a fixed interval. Series that have rows in
    fewer than `MIN_PERIODS` periods are left out.
    """
    starts = _POSITION.filter(GAP == 1)
    # A shop that closes every Sunday does not do so by chance.
    is_regular = (starts.len() >= _MIN_REGULAR_GAPS) & (starts.diff().min() == starts.diff().max())
    usable = reference.filter((ROWS > 0).sum().over(SERIES) >= MIN_PERIODS)
    return usable.group_by(SERIES).agg(
        longest_gap=GAP.max(),
        cases_per_period=CASES.mean(),
        chance_of_no_rows=pl.when(is_regular).then(0.0).otherwise((GAP > 0).mean()),
    )


def with_gap_test(later: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
    """Add the flags `IS_OVERDUE` and `IS_GONE` for periods in an unusually long run without rows.

    A period is overdue if the gap is longer than any in the reference and too unlikely to be
    chance. After `MAX_GAP_ALERTS` such periods a segment is gone instead; an overall series never
    is. `later` must be sorted by series and period, and have the columns of `usual_gaps`.
    """
    # The probability of a Poisson count of 0.
    p_from_rows = (-pl.col("cases_per_period") * pl.col("periods_due")).exp()
    p_from_periods = pl.col("chance_of_no_rows") ** GAP  # as rows may come in batches
    is_unusual = (pl.col("longest_gap") < GAP) & (
        pl.max_horizontal(p_from_rows, p_from_periods) < ALPHA_PER_TEST
    )
    table = later.with_columns(is_overdue=is_unusual.fill_null(False))
    is_gone = (_sum_in_run(IS_OVERDUE, pl.lit(1)) > MAX_GAP_ALERTS) & ~keys.is_overall
    return table.with_columns(is_gone=is_gone, is_overdue=IS_OVERDUE & ~is_gone)


def _sum_in_run(flag: pl.Expr, amount: pl.Expr) -> pl.Expr:
    """Return, per row, the running sum of `amount` within a series' run of flagged rows.

    The sum restarts with each run, and is 0 in rows that are not flagged.
    """
    counted = pl.when(flag).then(amount).otherwise(0)
    total = counted.cum_sum()
    return total - at_start_of_run(flag, total - counted)
