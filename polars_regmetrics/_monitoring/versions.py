"""Versions of a model, which take cases over from each other: a canary, a promotion, a rollback.

A model runs from its first prediction, or its first row in a log without `row=`.
Models that began together are of one *generation*, and so are those that *shadowed* each other in
the reference, by predicting the same cases. Cases that one generation served do not count as
missing for another.
"""

import polars as pl

from .._partials.cells import CELL
from .._results.layout import LEVEL, MODEL
from .counts import IS_OWN_ROW
from .series import (
    CASES,
    MIN_SHARE_OF_USUAL_ROWS,
    MISSING,
    PERIOD,
    PREDICTED,
    ROWS,
    SERIES,
    SeriesKeys,
    at_start_of_run,
    lag,
)

# The model has stopped, and others go on, or did in the last period that had any cases.
IS_RETIRED = pl.col("is_retired")
# The model stopped predicting in this period, and no other version took its cases over.
HAS_JUST_STOPPED = pl.col("has_just_stopped")
IS_REGIONAL = pl.col("is_regional")  # true only in overall series

_UNEVEN_RATIO = 1.1  # as for a version that is absent from segments with a tenth of the rows
_GENERATION = ":generation"
_SHADOWED = pl.col("shadowed")  # the predictions of cases that another model predicted too
_OWN_ROWS = pl.col("own_rows")  # the rows of a log without `row=`; no other model can serve them
IS_RUNNING = (PREDICTED > 0) | (_OWN_ROWS > 0)


def with_shadow_counts(counts: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
    """Return the counts by cell with two more counts, `shadowed` and `own_rows`.

    `shadowed` counts the predictions of cases that another model predicted too. `own_rows` counts
    the rows of a log without `row=`, which no other model can serve. Both are 0 if there is one
    model. Where such a log looks like a wide frame turned long, its cells are merged and its rows
    count as shared.
    """
    if _has_one_model(counts):
        return counts.with_columns(shadowed=0, own_rows=0)
    period = [*keys.segment, PERIOD]
    # A log without `row=` shares its cases after all if it is a wide frame turned long.
    cases = CASES.sum().over(*period, MODEL)
    counts = counts.with_columns(all_cases=cases)
    cases = pl.col("all_cases")
    is_shared = (cases.min() == cases.max()) & (PREDICTED.sum() <= cases.min())
    is_turned_long = IS_OWN_ROW & (is_shared & (pl.n_unique(MODEL) > 1)).over(period)
    counts = counts.with_columns(
        pl.when(~is_turned_long).then(CELL).alias(CELL),
        pl.col(IS_OWN_ROW) & ~is_turned_long,
    )
    # The first row of each cell takes the counts of all its rows.
    cell = [*period, MODEL, CELL, IS_OWN_ROW]
    totals = pl.col("cases", "predicted", "missing").sum().over(cell)
    counts = counts.drop("all_cases").with_columns(totals * pl.struct(cell).is_first_distinct())
    return counts.with_columns(
        shadowed=pl.when(pl.len().over(*period, CELL, "predicted") > 1)
        .then(PREDICTED)
        .otherwise(0),
        own_rows=pl.when(IS_OWN_ROW).then(CASES).otherwise(0),
    )


def model_generations(counts: pl.DataFrame, in_reference: pl.Expr) -> pl.DataFrame:
    """Return a row for each model that has run, with its generation number.

    Models that first ran in the same period share a number, from 1 for the earliest. A model
    whose reference cases were mostly predicted by another model too is in generation 1.
    """
    predicting = counts.filter(IS_RUNNING).with_columns(
        pl.col("shadowed", "predicted") * in_reference
    )
    models = predicting.group_by(MODEL).agg(
        first=pl.min(PERIOD), is_shadow=2 * _SHADOWED.sum() > PREDICTED.sum()
    )
    generation = pl.when("is_shadow").then(1).otherwise(pl.col("first").rank("dense"))
    return models.select(MODEL, generation.alias(_GENERATION))


def without_cases_of_others(
    counts: pl.DataFrame, generations: pl.DataFrame, keys: SeriesKeys
) -> pl.DataFrame:
    """Return the counts by cell, with no model missing the cases that another generation served.

    The new column `rows` is `cases` less those cases, and `missing` is reduced by
    them. That is exact where the cell is known, and inferred from the counts elsewhere. Models
    that never ran are dropped.
    """
    if generations.height == 1:
        return counts.filter(pl.col(MODEL) == generations[MODEL].item()).with_columns(rows=CASES)
    served = _sum_of_other_generations(PREDICTED, [*keys.segment, PERIOD, CELL])
    # A newer model that predicts the same cases as the oldest is its shadow, and takes none over.
    period = [*keys.target, PERIOD]
    generation = pl.col(_GENERATION)
    is_oldest = generation == pl.when(PREDICTED > 0).then(generation).min().over(period)
    surely_shadowed = (_SHADOWED * pl.col(CELL).is_not_null()).sum()
    is_shadowed = (2 * surely_shadowed > PREDICTED.sum()).over(*period, MODEL)
    excused = (
        pl.when(is_oldest & is_shadowed)
        .then(0)
        .otherwise(pl.min_horizontal(CASES - PREDICTED, served))
    )
    counts = counts.join(generations, MODEL).with_columns(
        rows=CASES - excused, missing=(MISSING - excused).clip(0)
    )
    return counts.drop(_GENERATION)


def with_handovers(
    table: pl.DataFrame, generations: pl.DataFrame, keys: SeriesKeys
) -> pl.DataFrame:
    """Drop the periods in which a version has been replaced, and flag models that simply stop.

    A series `IS_RETIRED` while it has no predictions and other models go on. It `HAS_JUST_STOPPED`
    in the first such period. If another version took its cases over, those rows are dropped
    instead. The table must have a row for every period, sorted by series and period.
    """
    if generations.height < 2:
        return table.with_columns(is_retired=False, has_just_stopped=False)
    segment_period = [*keys.segment, LEVEL, PERIOD]
    generation = pl.col(_GENERATION)
    was_shadow = pl.when(PREDICTED > 0).then(2 * _SHADOWED > PREDICTED).forward_fill().over(SERIES)
    table = table.join(generations, MODEL, maintain_order="left").with_columns(
        all_predictions=PREDICTED.sum().over(segment_period),
        served_by_others=_sum_of_other_generations(
            pl.max_horizontal(PREDICTED, _OWN_ROWS), segment_period
        ),
        newest_generation=pl.when(PREDICTED > 0).then(generation).max().over(segment_period),
        was_shadow=was_shadow,
        usual_rows=(PREDICTED.cum_sum() / (PREDICTED > 0).cum_sum()).over(SERIES),
    )
    min_rows = pl.col("usual_rows") * MIN_SHARE_OF_USUAL_ROWS
    # A shadow leaves no cases for an older model to take, and a small canary takes too few.
    is_taken_over = (pl.col("served_by_others") >= min_rows) & (
        (pl.col("newest_generation") > generation) | ~pl.col("was_shadow")
    )
    table = table.with_columns(
        has_stopped=keys.overall_value(~IS_RUNNING & (pl.col("all_predictions") > 0), PERIOD),
        is_taken_over=keys.overall_value(is_taken_over, PERIOD),
    )
    # A segment that vanishes at a handover is left to the old version, whose gap is then an alert.
    has_stopped_here = pl.col("has_stopped") & ((pl.col("all_predictions") > 0) | (ROWS > 0))
    is_served = has_stopped_here | (pl.col("served_by_others") > 0)
    is_retired = pl.when(IS_RUNNING).then(False).when(is_served).then(True)
    table = table.with_columns(is_retired=is_retired.forward_fill().over(SERIES).fill_null(False))
    has_just_stopped = (
        has_stopped_here & ~pl.col("is_taken_over") & ~lag(pl.col("has_stopped"), within=SERIES)
    )
    table = table.with_columns(has_just_stopped=has_just_stopped.fill_null(False))
    return table.filter(~IS_RETIRED | at_start_of_run(IS_RETIRED, HAS_JUST_STOPPED, SERIES))


def with_regional_flag(table: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
    """Add the flag `IS_REGIONAL`, for a version that serves some segments far more than others.

    Only overall rows are flagged, since their score then covers another mix of segments than the
    reference does. The measure is how much likelier the version is to serve a row if it serves
    another of the same segment. The table must come from `with_handovers`.
    """
    if _has_one_model(table) or len(keys.levels) == 1:
        return table.with_columns(is_regional=False)
    served_by_others = _sum_of_other_generations(
        PREDICTED - _SHADOWED, [*keys.segment, LEVEL, PERIOD]
    )
    table = table.with_columns(all_cases=pl.max_horizontal(CASES, ROWS + served_by_others))
    all_cases = pl.col("all_cases")
    share = (ROWS - 1) / (all_cases - 1)  # the version's share of a row's fellow cases
    rows = pl.when(~keys.is_overall & (all_cases > 1)).then(ROWS)
    period = [*keys.target, MODEL, PERIOD]
    share_in_segments = (rows * share).sum().over(period) / rows.sum().over(period)
    # The models' parts of a segment add up to 1, so their sum counts the segments.
    parts = pl.when(~keys.is_overall & (PREDICTED > 0)).then(PREDICTED / pl.col("all_predictions"))
    segment_count = parts.sum().over(*keys.target, PERIOD)
    # The ratio less 1 is a chi-squared statistic per row. This is four of its standard errors.
    margin = 4 * (2 * segment_count).sqrt() / ROWS
    is_regional = keys.is_overall & (
        (share_in_segments / share).fill_nan(None) > _UNEVEN_RATIO + margin
    )
    return table.with_columns(is_regional=is_regional.fill_null(False)).drop("all_cases")


def _sum_of_other_generations(count: pl.Expr, group: list[str]) -> pl.Expr:
    return count.sum().over(group) - count.sum().over(*group, _GENERATION)


def _has_one_model(table: pl.DataFrame) -> bool:
    return table[MODEL].n_unique() == 1
