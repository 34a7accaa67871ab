"""Support for tables of the hubverse standard, which mix quantile, sample, pmf and other rows."""

import polars as pl

from .frames import InputFrame
from .models import Long

_KIND = "output_type"
_ID = "output_type_id"  # a level, a sample's number or a category, depending on the kind


def rows_to_score(frame: InputFrame, predicted: object) -> pl.Expr | None:
    """Return a filter for the quantile or the sample rows of a hubverse table, as `rm.long` asks.

    It is None if the frame lacks the hubverse columns, or if `predicted` is not an `rm.long` with
    `quantile=` or `sample=`.
    """
    if not isinstance(predicted, Long) or (predicted.quantile is None and predicted.sample is None):
        return None
    if _KIND not in frame or _ID not in frame:
        return None
    return pl.col(_KIND).cast(pl.String) == ("sample" if predicted.quantile is None else "quantile")
