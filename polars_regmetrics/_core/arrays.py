"""Conversion of lists, arrays, and other libraries' columns and frames to Polars Series."""

from typing import Any

import polars as pl

from .inputs import Shape, is_number
from .lazy import np


def as_series(values: Any, role: str, shape: Shape = "number") -> pl.Series:
    """Convert an array, a list or a pandas or Polars Series to a Polars Series named `role`.

    Masked and NA values become null. If `shape` is "number", an array must have one dimension or
    one column, or a ValueError is raised.
    """
    if not isinstance(values, pl.Series | list | tuple | range):
        values = _as_array(values)
        if shape == "number" and values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if shape == "number" and values.ndim != 1:
            raise ValueError(
                f"`{role}` must have one number for each row, but has shape {values.shape}"
            )
        values = values.tolist() if values.dtype == object or values.mask.any() else values.data
    return pl.Series(role, values, strict=False)


def _as_array(values: Any) -> Any:
    """Convert an array-like or a data frame to a NumPy masked array.

    The NA of pandas' nullable types is masked, and the nulls of a Polars frame become None.
    """
    is_frame = hasattr(values, "columns")
    if isinstance(values, pl.DataFrame) and values.null_count().sum_horizontal().item():
        values = values.rows()
    types = (
        values.dtypes if is_frame and hasattr(values, "iloc") else [getattr(values, "dtype", None)]
    )
    if any(hasattr(dtype, "na_value") for dtype in types):  # pandas' nullable types
        return np.ma.array(values.to_numpy(dtype=object), mask=np.asarray(values.isna()))
    return np.ma.asarray(values)


def split_targets(values: Any) -> list[Any]:
    """Return a list with one item per target: each column of a matrix, or else the whole input."""
    is_listed = isinstance(values, list | tuple) and not (values and hasattr(values[0], "__len__"))
    if is_listed or isinstance(values, str | pl.Series | pl.Expr | range) or is_number(values):
        return [values]
    array = _as_array(values)
    return list(array.T) if array.ndim == 2 else [array]
