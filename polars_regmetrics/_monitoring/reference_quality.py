"""Whether each series' reference is steady enough to show a change in its error."""

import polars as pl

from .history import History
from .placement import SINGLE_LIMIT
from .reference import with_limits
from .scales import LOG, READING
from .series import SOURCE

MAX_THRESHOLD_RATIO = 5  # a threshold above this multiple of the usual error is too wide
IS_THRESHOLD_TOO_WIDE = pl.col("is_threshold_too_wide")
HAS_UNSTABLE_REFERENCE = pl.col("has_unstable_reference")  # its error drifts or steps


def quality_of_reference(history: History) -> pl.DataFrame:
    """Return for each `SOURCE` its `usual_n`, its `largest_error`, and its two flags."""
    measure = history.error_signals[0].measure
    fit = history.error_fit
    is_two_sided = len(history.error_signals) == 2
    # A bias that is usually near 0 can easily reach twice its largest reference value.
    straddles_0 = (READING.min() < 0) & (READING.max() > 0) & is_two_sided
    largest = (READING.abs() if is_two_sided else READING).max()
    residual = pl.col("residual")
    table = fit.kept.group_by(SOURCE).agg(
        largest_error=pl.when(straddles_0).then(2.0).otherwise(1.0) * largest,
        spread=residual.std(),
        # Von Neumann's ratio test, of whether neighbours are far more alike than other pairs.
        ratio=(residual.diff() ** 2).mean() / (2 * residual.var()),
    )
    alpha = history.settings.confidence.alpha / len(history.error_signals)
    table = table.join(with_limits(fit.series, alpha), SOURCE)
    count = pl.col("periods").cast(pl.Float64)
    has_drift = pl.col("ratio") < 1 - 2.5 * ((count - 2) / (count**2 - 1)).sqrt()
    usual = measure.scale.inverse(pl.col("centre"))
    allowed = measure.scale.inverse(pl.col("centre") + SINGLE_LIMIT * pl.col("sd"))
    low, high = history.settings.metric.range
    is_far = (usual > 0) & (allowed > MAX_THRESHOLD_RATIO * usual) & (measure.scale is LOG)
    return table.select(
        SOURCE,
        "largest_error",
        usual_n="usual_size",
        has_unstable_reference=has_drift & (pl.col("spread") > pl.col("min_sd")),
        is_threshold_too_wide=is_far | (allowed >= high - low),
    )
