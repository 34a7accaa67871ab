"""What each series' data is usually like: its labels, its non-zero actuals and its predictions."""

import polars as pl

from .._partials.score import MIN_EVENTS
from .panels import Panel
from .series import (
    EVENTS,
    IS_WHOLE,
    MIN_PERIODS,
    MISSING,
    PERIOD,
    ROWS,
    SOURCE,
    TOTAL_EVENTS,
    VALUE,
    WHOLE,
    N,
)
from .versions import IS_REGIONAL

LATE_LABEL_RATIO = 0.9  # labels are late below this fraction of the usual labelled share
_MIN_DISCOUNT = 0.5
_RELATIVE_ROUNDING = 1e-7  # of a standard deviation, which is the root of a difference
_LABELLED_SHARE = (N / (ROWS - MISSING)).fill_nan(None)
_MAY_BE_LATE = ~(pl.col("are_labels_due") | pl.col("in_reference"))

HAS_HISTORY = pl.col("has_history")
HAS_FEW_EVENTS = pl.col("has_few_events")
HAS_LATE_LABELS = _MAY_BE_LATE & (pl.col("min_labelled_share") > _LABELLED_SHARE).fill_null(False)
# The first labels to arrive may be those of the worst rows.
LATE_LABEL_DISCOUNT = (
    pl.when(_MAY_BE_LATE)
    .then((_LABELLED_SHARE / pl.col("usual_labelled_share")).clip(_MIN_DISCOUNT, 1.0))
    .fill_null(1.0)
)
# A few non-zero actuals, such as insurance claims, in a series whose reference has none. An actual
# that is always 0, as when errors are scored directly, has none in the reference either.
IS_FIRST_EVENT = (
    (pl.col("reference_events") == 0)
    & EVENTS.is_between(1, MIN_EVENTS - 1)
    & (HAS_FEW_EVENTS | (N.clip(2) >= 2 * EVENTS))
).fill_null(False)
PREDICTED_MEAN = pl.col("predicted_mean")
USUAL_SPREAD = pl.col("usual_spread")  # the standard deviation of the reference's predictions


def _root_beyond_rounding(variance: pl.Expr, mean: pl.Expr) -> pl.Expr:
    sd = variance.sqrt()
    return pl.when(sd <= _RELATIVE_ROUNDING * mean.abs()).then(0.0).otherwise(sd)


PREDICTED_SD = _root_beyond_rounding(pl.col("predicted_variance"), PREDICTED_MEAN)


def with_usual_data(panel: Panel) -> Panel:
    """Return the panel with the columns that the expressions of this file read."""
    usual = _describe(panel.reference)
    reference, later = (t.join(usual, SOURCE, "left", maintain_order="left") for t in panel)
    later = later.with_columns(pl.col("has_history", "has_few_events").fill_null(False))
    if later["is_regional"].any():
        # A regional version is still tested overall if its segments cannot be, as in a new market.
        judged_rows = (N * (HAS_HISTORY & ~IS_WHOLE)).sum().over(WHOLE, PERIOD)
        later = later.with_columns(is_regional=IS_REGIONAL & (2 * judged_rows > N))
    return Panel(reference, later)


def _describe(reference: pl.DataFrame) -> pl.DataFrame:
    # Medians, so that a spoilt period changes nothing.
    median = PREDICTED_MEAN.fill_nan(None).median().over(SOURCE)
    scored = reference.with_columns(
        share=pl.when(N > 0).then(_LABELLED_SHARE),
        scored_events=pl.when(N > 0).then(EVENTS),
        square=(pl.col("predicted_variance") + (PREDICTED_MEAN - median) ** 2).fill_nan(None),
        median=median,
        has_value=VALUE.is_finite() & ~IS_REGIONAL,
    )
    share = pl.col("share")
    table = scored.group_by(SOURCE).agg(
        pl.first(WHOLE, "is_whole", "median"),
        N.sum(),
        pl.median("square", "scored_events"),
        usual_labelled_share=share.median(),
        min_labelled_share=share.min(),
        reference_events=TOTAL_EVENTS,
        has_history=pl.sum("has_value") >= MIN_PERIODS,
    )

    def of_whole(column: pl.Expr) -> pl.Expr:
        return pl.when(IS_WHOLE).then(column).max().over(WHOLE)

    events = pl.col("reference_events")
    is_sparse = (2 * events < N) & (of_whole(events) > 0)
    spread = _root_beyond_rounding(pl.col("square"), pl.col("median"))
    usual_share = pl.col("usual_labelled_share")
    return table.select(
        SOURCE,
        HAS_HISTORY,
        events,
        usual_share,
        # Well below the usual share, and below that of every reference period.
        pl.min_horizontal("min_labelled_share", LATE_LABEL_RATIO * usual_share),
        has_few_events=(is_sparse & (pl.col("scored_events") < MIN_EVENTS)).fill_null(False),
        # A small segment's few rows may all be alike by chance.
        usual_spread=pl.max_horizontal(spread, of_whole(spread)),
    )
