"""Conversion of lists, arrays, and other libraries' columns and frames to Polars Series."""

from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from fractions import Fraction
from itertools import chain, combinations, compress, count
from types import NoneType
from typing import Any

import polars as pl

from .inputs import Shape, as_floats
from .lazy import np

_MISSING_TYPES = ("NAType", "MaskedConstant")  # by name, so that pandas need not be installed
_SHOWN_LABELS = 5


def as_series(values: Any, role: str, shape: Shape = "number") -> pl.Series:
    """Return a list, an array, a column or a frame as a Series named `role`, with an item per row.

    None, masked values, and what pandas takes as missing become null. A matrix gives an Array for
    each row, but one that has a single column gives plain numbers unless `shape` is "samples".
    """
    series = _convert(values).alias(role)
    if shape == "number" and series.dtype == pl.Array and series.dtype.size == 1:  # type: ignore[attr-defined]
        return series.arr.first()
    return series


def as_float_series(series: pl.Series, shape: Shape = "number") -> pl.Series:
    """Return the Series as Float64, or as Lists of that. Raise TypeError if it is not numeric."""
    if shape == "number" and series.dtype == pl.Float64:
        return series
    floats = as_floats(pl.lit(series), series.dtype, series.name, shape)
    return pl.select(floats.alias(series.name)).to_series()


def column_names(values: Any) -> list[str]:
    """Return the names of a pandas, Polars or Arrow frame's columns, and [] for anything else."""
    return [*map(str, getattr(values, "column_names", getattr(values, "columns", [])))]


def require_aligned_indexes(inputs: Mapping[str, Any]) -> None:
    """Raise ValueError if pairing by position would go against the indexes of pandas inputs.

    `inputs` are by argument name, and have equal lengths.
    """
    indexes = {role: values.index for role, values in inputs.items() if hasattr(values, "iloc")}
    for (role, index), (other_role, other) in combinations(indexes.items(), 2):
        if not _indexes_agree(index, other):
            differs = (str(a) != str(b) for a, b in zip(index, other, strict=True))
            start = next(compress(count(), differs), 0)
            shown, other_shown = (i[start : start + _SHOWN_LABELS].tolist() for i in (index, other))
            raise ValueError(
                f"from position {start}, the index of `{role}` runs {shown} and that of "
                f"`{other_role}` {other_shown}. To pair the rows by label, use `.reindex` on one; "
                "to pair them by position, `.to_numpy()`"
            )


def _indexes_agree(index: Any, other: Any) -> bool:
    if index.dtype == other.dtype and index.equals(other):
        return True
    for default, labels in ((index, other), (other, index)):
        # 0, 1, 2, ... is what pandas gives to any array, so only a permutation of it disagrees.
        if _is_default_index(default):
            return _is_default_index(labels) or not default.isin(labels.to_flat_index()).all()
    if index.astype(object).equals(other.astype(object)):  # the same labels in another type
        return True
    # Labels of different kinds, such as periods and dates, agree if both are in order.
    are_sorted = all(each.nlevels == 1 and each.is_monotonic_increasing for each in (index, other))
    return are_sorted and not index.isin(other).any()


def _is_default_index(index: Any) -> bool:
    is_integer = index.dtype.kind in "iu" and not index.hasnans
    return is_integer and np.array_equal(index, np.arange(len(index)))


def _convert(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return _from_items(values.to_list()) if values.dtype == pl.Object else values
    if isinstance(values, list | tuple | range):
        return _from_items(values)
    if hasattr(values, "isna"):  # pandas
        return _from_array(values.to_numpy(), np.asarray(values.isna()))
    if isinstance(values, pl.DataFrame) or hasattr(values, "column_names"):  # or an Arrow table
        columns = (as_float_series(column) for column in pl.DataFrame(values))
        return pl.select(pl.concat_arr(columns)).to_series()
    if hasattr(values, "null_count"):  # an Arrow array, whose nulls NumPy would turn into NaN
        return pl.Series(values)
    return _from_array(np.asarray(values), np.ma.getmask(values))


def _from_array(array: Any, is_missing: Any) -> pl.Series:
    """Return a NumPy array as a Series, of Arrays if it has several dimensions."""
    flat = array.ravel()
    if flat.dtype == object:
        series = _from_items(np.ma.array(array, mask=is_missing).ravel().tolist())
    else:
        series = pl.Series(flat.astype(float, copy=False) if flat.dtype.kind == "f" else flat)
        if is_missing.any():
            series = pl.select(pl.when(pl.Series(~is_missing.ravel())).then(series)).to_series()
    return series.reshape(array.shape) if array.ndim > 1 else series


def _from_items(items: Sequence[Any]) -> pl.Series:
    """Return Python objects as a Series whose type suits all of them, and not just the first."""
    types = set(map(type, items)) - {NoneType}
    if missing := {kind for kind in types if kind.__name__ in _MISSING_TYPES}:
        return _from_items([None if type(item) in missing else item for item in items])
    if all(map(_is_number_type, types)):
        return pl.Series(items, dtype=pl.Float64)
    if np.ndarray in types and any(isinstance(i, np.ndarray) and not i.ndim for i in items):
        return _from_items([i[()] if isinstance(i, np.ndarray) else i for i in items])
    if any(issubclass(kind, str) or _is_number_type(kind) for kind in types):
        # Text is parsed later, which refuses whatever is no number, and shows it.
        return pl.Series([None if item is None else str(item) for item in items])
    if not all(hasattr(kind, "__len__") and not issubclass(kind, Mapping | Set) for kind in types):
        return pl.Series(items)
    lengths = [0 if row is None else len(row) for row in items]
    flat = _from_items([*chain.from_iterable(row for row in items if row is not None)])
    if min(lengths) == max(lengths) > 0:
        return flat.reshape((len(items), -1))
    ends = pl.Series(lengths).cum_sum()
    positions = pl.int_ranges(ends - pl.Series(lengths), ends, eager=True)
    return positions.list.eval(pl.lit(flat).gather(pl.element()))


def _is_number_type(kind: type) -> bool:
    numbers = (int, float, Decimal, Fraction, np.integer, np.floating, np.bool_)
    return not issubclass(kind, np.timedelta64) and issubclass(kind, numbers)  # NumPy's is an int
