"""Support for tables of the hubverse standard, which mix quantile, sample, pmf and other rows."""

import polars as pl

from .._results.layout import Frame
from .models import Long

_KIND = "output_type"
_ID = "output_type_id"  # a level, a sample's number or a category, depending on the kind


def rows_to_score(frame: Frame, predicted: object) -> Frame:
    """Return a hubverse table filtered to its quantile or its sample rows, as `rm.long` asks.

    The frame is returned unchanged if it lacks the hubverse columns, or if `predicted` is not an
    `rm.long` with `quantile=` or `sample=`.
    """
    if not isinstance(predicted, Long) or (predicted.quantile is None and predicted.sample is None):
        return frame
    if not {_KIND, _ID} <= set(frame.collect_schema()):
        return frame
    kind = "sample" if predicted.quantile is None else "quantile"
    return frame.filter(pl.col(_KIND).cast(pl.String) == kind)
