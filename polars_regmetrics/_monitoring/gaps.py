"""Whether a series has been without rows for longer than is usual, and than chance explains."""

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

MAX_GAP_ALERTS = 4  # in a row, after which a segment counts as gone
GAP = pl.col("gap")  # for how many periods a series has had no rows
IS_OVERDUE = pl.col("is_overdue")
IS_GONE = pl.col("is_gone")

_MIN_REGULAR_GAPS = 3  # that show a rhythm
_POSITION = pl.int_range(pl.len())


def with_gaps(
    table: pl.DataFrame, is_due: pl.Expr, keys: SeriesKeys, in_reference: pl.Expr
) -> pl.DataFrame:
    """Add `GAP` to a table in order, with a row for every period; and what `with_test` needs."""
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
    """Describe the reference of each series that has enough periods with rows."""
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
    """Add `IS_OVERDUE` and `IS_GONE` to periods that are in order, and have their `usual_gaps`."""
    p_from_rows = (-pl.col("cases_per_period") * pl.col("periods_due")).exp()  # Poisson's
    p_from_periods = pl.col("chance_of_no_rows") ** GAP  # as rows may come in batches
    is_unusual = (pl.col("longest_gap") < GAP) & (
        pl.max_horizontal(p_from_rows, p_from_periods) < ALPHA_PER_TEST
    )
    table = later.with_columns(is_overdue=is_unusual.fill_null(False))
    is_gone = (_sum_in_run(IS_OVERDUE, pl.lit(1)) > MAX_GAP_ALERTS) & ~keys.is_whole
    return table.with_columns(is_gone=is_gone, is_overdue=IS_OVERDUE & ~is_gone)


def _sum_in_run(flag: pl.Expr, amount: pl.Expr) -> pl.Expr:
    """The running sum of an amount in each run of a series' flagged rows, and 0 in other rows."""
    counted = pl.when(flag).then(amount).otherwise(0)
    total = counted.cum_sum()
    return total - at_start_of_run(flag, total - counted)
