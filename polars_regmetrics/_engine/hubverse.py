"""Tables of the hubverse standard, which mix quantile, sample, pmf and other rows."""

import polars as pl

from .._core.inputs import as_expr
from .layout import Frame
from .models import Long

_KIND = "output_type"
_ID = "output_type_id"  # a level, a sample's number or a category, depending on the kind


def rows_to_score(frame: Frame, predicted: object) -> Frame:
    """Of a hubverse table, the rows of the kind that `rm.long` asks for. Any other frame, whole."""
    if not isinstance(predicted, Long):
        return frame
    for kind, column in (("quantile", predicted.quantile), ("sample", predicted.sample)):
        reads_id = column is not None and _ID in as_expr(column, kind).meta.root_names()
        if reads_id and _KIND in frame.collect_schema():
            return frame.filter(pl.col(_KIND).cast(pl.String) == kind)
    return frame
