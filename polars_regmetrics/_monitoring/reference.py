"""Run every test of the later periods against the reference of their series."""

from typing import NamedTuple

import polars as pl

from .._core.definition import Definition
from .._partials.score import MIN_EVENTS
from .._results.layout import LEVEL, MODEL
from .chart import HAS_HISTORY, ControlLimits
from .gaps import usual_gaps, with_gap_test
from .panels import REFERENCE_MODEL
from .series import (
    BAD,
    EVENTS,
    MIN_PERIODS,
    MISSING,
    PERIOD,
    PREDICTED,
    ROWS,
    SERIES,
    TOTAL_EVENTS,
    VALUE,
    N,
    SeriesKeys,
)
from .shares import ShareTest
from .versions import IS_REGIONAL, IS_RETIRED

_LATE_LABEL_RATIO = 0.9  # labels are late below this fraction of the usual labelled share
_SOURCE = ":source"  # the series whose reference a row is compared with
HAS_FEW_EVENTS = pl.col("has_few_events")
_LABELLED_SHARE = (N / (ROWS - MISSING)).fill_nan(None)
# A score that is not finite shows a bad value, even if a summary did not count it.
_SURELY_BAD = pl.max_horizontal(BAD, (~VALUE.is_finite()).cast(pl.Int64))

MISSING_PREDICTIONS = ShareTest("missing", MISSING, pl.max_horizontal(MISSING, ROWS - PREDICTED))
BAD_VALUES = ShareTest("bad", _SURELY_BAD, _SURELY_BAD)

# Losing every prediction is an alert however few the rows are, unless the reference has seen that.
_HAS_LOST_ALL = (ROWS > 0) & (MISSING >= ROWS) & (MISSING_PREDICTIONS.column("max_share") < 1)
LACKS_PREDICTIONS = MISSING_PREDICTIONS.is_raised | _HAS_LOST_ALL
HAS_BAD_VALUES = BAD_VALUES.is_raised | ((_SURELY_BAD > 0) & BAD_VALUES.column("was_never_seen"))
HAS_LATE_LABELS = (pl.col("min_labelled_share") > _LABELLED_SHARE).fill_null(False)
HAS_LOST_ITS_SCORE = (
    VALUE.is_null()
    & (N >= MIN_EVENTS)
    & pl.col("had_every_score")
    & ~(HAS_LATE_LABELS | HAS_FEW_EVENTS)
)
# A few non-zero actuals, such as insurance claims, in a series whose reference has none. An actual
# that is always 0, as when errors are scored directly, has none in the reference either.
IS_FIRST_EVENT = (
    (pl.col("reference_events") == 0)
    & EVENTS.is_between(1, MIN_EVENTS - 1)
    & (HAS_FEW_EVENTS | (N.clip(2) >= 2 * EVENTS))
).fill_null(False)


class TestedPeriods(NamedTuple):
    """The later periods with the results of all tests, and the reference's outlier periods."""

    table: pl.DataFrame  # the later periods in order, with the columns of all the tests
    left_out: pl.DataFrame  # the outlier periods of the reference


def compare_with_reference(
    table: pl.DataFrame, in_reference: pl.Expr, keys: SeriesKeys, metric: Definition, alpha: float
) -> TestedPeriods:
    """Test each later period's score, missing predictions, bad values and lack of rows.

    Returns the periods after the reference with the columns of all those tests but no status yet,
    and the outlier periods that were left out of the reference. `table` must have a row for every
    period, sorted by series and period. `alpha` is the false alert rate per period.
    """
    table = _with_alpha_per_test(table, in_reference, alpha)
    reference = table.filter(in_reference, ~IS_RETIRED)
    usual_labels = _usual_labels(reference, keys)
    limits = ControlLimits(metric)
    comparable = reference.filter(~IS_REGIONAL).join(usual_labels, SERIES, maintain_order="left")
    fit = limits.fit_reference(comparable, HAS_FEW_EVENTS)
    later = _with_source_series(table.filter(~in_reference), reference, keys)
    for description in (usual_labels, fit.table, usual_gaps(reference)):
        later = _join_description(later, description, pl.col(_SOURCE))
    for test in (MISSING_PREDICTIONS, BAD_VALUES):
        description = test.fit_reference(reference)
        # A new segment has no history of errors, but should be as complete as the data overall.
        has_history = pl.col(_SOURCE).is_in(description[SERIES].implode())
        overall_source = keys.overall_value(pl.col(_SOURCE))
        later = _join_description(
            later, description, pl.when(has_history).then(_SOURCE).otherwise(overall_source)
        )
        later = test.with_test(later)
    later = with_gap_test(later, keys)
    # A regional version is still tested overall if its segments cannot be, as in a new market.
    judged_rows = (N * (HAS_HISTORY & ~keys.is_overall)).sum().over(*keys.target, MODEL, PERIOD)
    later = later.with_columns(is_regional=IS_REGIONAL & (2 * judged_rows > N))
    has_score = (HAS_HISTORY & VALUE.is_not_nan() & ~IS_FIRST_EVENT & ~IS_REGIONAL).fill_null(False)
    scored = limits.with_limits(later.filter(has_score), HAS_LATE_LABELS, HAS_FEW_EVENTS)
    later = pl.concat([scored, later.filter(~has_score)], how="diagonal")
    left_out = fit.left_out.filter(pl.col(SERIES).is_in(later[_SOURCE].implode()))
    return TestedPeriods(later.sort(SERIES, PERIOD), left_out)


def _with_alpha_per_test(table: pl.DataFrame, in_reference: pl.Expr, alpha: float) -> pl.DataFrame:
    """Add `ALPHA_PER_TEST`, each series' Bonferroni share of the false alert rate `alpha`.

    A model's overall series gets as much as all its segments together, so that having many segments
    does not weaken its test. Each share is then halved: one half is for single periods, and one for
    lasting shifts.
    """
    scored = table.filter(in_reference, N > 0).group_by(SERIES, MODEL, LEVEL).len()
    levels = scored.filter(pl.col("len") >= MIN_PERIODS).group_by(MODEL, LEVEL).len()
    alphas = levels.select(
        pl.col(MODEL).alias(REFERENCE_MODEL),
        LEVEL,
        alpha_per_test=alpha / pl.len().over(MODEL) / pl.col("len") / 2,
    )
    table = table.join(
        alphas, [REFERENCE_MODEL, LEVEL], "left", nulls_equal=True, maintain_order="left"
    )
    return table.with_columns(pl.col("alpha_per_test").fill_null(alpha / 4))


def _usual_labels(reference: pl.DataFrame, keys: SeriesKeys) -> pl.DataFrame:
    """Return a row for each series that describes its actuals during the reference.

    A period whose share of labelled rows is below `min_labelled_share` has late labels.
    `had_every_score` says that every period with scored rows had a value. `reference_events` counts
    the non-zero actuals, and `has_few_events` says that those are rare.
    """
    share = _LABELLED_SHARE.filter(N > 0)
    table = reference.group_by(SERIES).agg(
        pl.first(*keys.series),
        N.sum(),
        # Well below the usual share, and below that of every reference period.
        min_labelled_share=pl.min_horizontal(_LATE_LABEL_RATIO * share.median(), share.min()),
        had_every_score=VALUE.filter(N > 0).is_not_null().all() & (N.max() > 0),
        reference_events=TOTAL_EVENTS,
        usual_events=EVENTS.filter(N > 0).median(),
    )
    events = pl.col("reference_events")
    is_sparse = (2 * events < N) & (keys.overall_value(events) > 0)
    has_few_events = (is_sparse & (pl.col("usual_events") < MIN_EVENTS)).fill_null(False)
    return table.select(
        SERIES, "min_labelled_share", "had_every_score", events, has_few_events=has_few_events
    )


def _with_source_series(
    later: pl.DataFrame, reference: pl.DataFrame, keys: SeriesKeys
) -> pl.DataFrame:
    """Add `_SOURCE` to the later periods: the number of the series whose reference applies.

    That is the series of the row's `REFERENCE_MODEL` in the same segment, or null if there is none.
    """
    sources = reference.unique(SERIES).select(
        *keys.segment, LEVEL, pl.col(MODEL).alias(REFERENCE_MODEL), pl.col(SERIES).alias(_SOURCE)
    )
    on = [*keys.segment, LEVEL, REFERENCE_MODEL]
    return later.join(sources, on, "left", nulls_equal=True, maintain_order="left")


def _join_description(
    later: pl.DataFrame, description: pl.DataFrame, source: pl.Expr
) -> pl.DataFrame:
    """Return `later` with the columns of `description`, which has a row for each series.

    Each period gets the row of the series that `source` gives, or nulls if there is none.
    """
    keyed = later.with_columns(source.alias(":key"))
    joined = keyed.join(description.rename({SERIES: ":key"}), ":key", "left", maintain_order="left")
    return joined.drop(":key")
