"""Each model's difference from a baseline, with floating-point noise removed."""

from collections.abc import Sequence

import polars as pl

from .._inference.confidence import Confidence
from .._plot.formatting import ROUNDING_TOLERANCE
from .._requests.pairing import VALUE, pair_with_baseline
from .._requests.request import Request
from .._scans.sample import scan_sample_with_per
from .._tables.compare import verdicts

_MAX_ROUNDING_WIDTH = 1e-6  # the widest interval that rounding alone gives, relative to the score


def differences_from_baseline(
    request: Request, keys: Sequence[str], confidence: Confidence
) -> pl.DataFrame:
    """Return the table of `compare`: a row for each non-baseline model in each group of `keys`.

    It has both scores, `n`, their paired `difference`, its `lower` and `upper` bounds, p-values and
    a `verdict`. Where the scores differ only by rounding, the difference is exactly 0 and the
    bounds are null.
    """
    paired = scan_sample_with_per(pair_with_baseline(request, "report"), keys, paired=True)
    size = pl.col(VALUE).abs()
    width = (pl.col("upper") - pl.col("lower")).fill_null(0.0)
    is_equal = (
        size.is_finite()
        & (pl.col("difference").abs() <= ROUNDING_TOLERANCE * size)
        & (width <= _MAX_ROUNDING_WIDTH * size)
    )
    return verdicts(paired, confidence).with_columns(
        pl.when(is_equal).then(0.0).otherwise("difference").alias("difference"),
        pl.when(~is_equal).then(pl.col("lower", "upper")),
    )
