"""Support for tables of the hubverse standard, which mix quantile, sample, pmf and other rows."""

from collections.abc import Sequence

import polars as pl

from .._core.definition import Definition
from .._core.engines import collect
from .._core.inputs import as_expr, is_number
from .frames import InputFrame
from .models import Long

_KIND = "output_type"
_ID = "output_type_id"  # a level, a sample's number or a category, depending on the kind
_KIND_AS_TEXT = pl.col(_KIND).cast(pl.String)


def rows_to_score(
    frame: InputFrame, predicted: object, metrics: Sequence[Definition]
) -> pl.Expr | None:
    """Return a filter for the kind of rows that a call scores, or None if it is no hubverse table.

    There is none either if the call reads no single numbers as predictions.
    """
    if _KIND not in frame or _ID not in frame or is_number(predicted):
        return None
    if isinstance(predicted, Long) and predicted.sample is not None:
        return _KIND_AS_TEXT == "sample"
    if (isinstance(predicted, Long) and predicted.quantile is not None) or any(
        map(_reads_levels, metrics)
    ):
        return _KIND_AS_TEXT == "quantile"
    if metrics and not any(metric.predicts_a_number for metric in metrics):
        return None
    return _point_forecasts(frame)


def _reads_levels(metric: Definition) -> bool:
    """Test whether a metric takes each row's level from the table, as `pinball` may."""
    columns = (binding.column for binding in metric.column_options.values())
    return any(_ID in as_expr(column, "option").meta.root_names() for column in columns)


def _point_forecasts(frame: InputFrame) -> pl.Expr | None:
    """Return a filter for the mean or the median rows. Raise if the table has both or neither."""
    rows, _ = frame.read([pl.col(_KIND), pl.col(_ID)])
    id_counts = dict(collect(rows.group_by(_KIND_AS_TEXT).agg(pl.n_unique(_ID))).rows())
    if id_counts in ({}, {"quantile": 1}):  # the user has picked one level
        return None
    if len(points := id_counts.keys() & {"mean", "median"}) == 1:
        return _KIND_AS_TEXT.is_in([*points])
    raise ValueError(
        f"a point forecast is read from the rows of a hubverse table whose `{_KIND}` is 'mean' or "
        f"else 'median', and this one has {sorted(map(str, id_counts))}. Filter it to one of those "
        f"two, or pass {_ID!r} to `rm.long` as `quantile=` or `sample=`"
    )
