"""Conversion of lists, arrays, and other libraries' columns and frames to Polars Series."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import chain, combinations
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

    `inputs` are by argument name. An index of 0, 1, 2, ... is what pandas gives to any array, so it
    counts only against a permutation of itself.
    """
    indexes = {role: v.index.to_flat_index() for role, v in inputs.items() if hasattr(v, "iloc")}
    for (role, index), (other_role, other) in combinations(indexes.items(), 2):
        if index.equals(other):
            continue
        is_shared = index.isin(other)
        is_permutation = is_shared.all() and other.isin(index).all()
        has_default = any(np.array_equal(each, np.arange(len(each))) for each in (index, other))
        if is_permutation or (is_shared.any() and not has_default):
            start = int((index.to_numpy() != other.to_numpy()).argmax())
            shown, other_shown = (list(i[start : start + _SHOWN_LABELS]) for i in (index, other))
            raise ValueError(
                f"from position {start}, the index of `{role}` runs {shown} and that of "
                f"`{other_role}` {other_shown}. To pair the rows by label, use `.reindex` on one; "
                "to pair them by position, `.to_numpy()`"
            )


def _convert(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return _from_items(values.to_list()) if values.dtype == pl.Object else values
    if isinstance(values, list | tuple | range):
        return _from_items(values)
    if hasattr(values, "isna"):  # pandas
        return _from_array(np.ma.array(values.to_numpy(), mask=np.asarray(values.isna())))
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        if not hasattr(values, "columns"):
            return pl.Series(values)
        columns = (as_float_series(column) for column in pl.DataFrame(values))
        return pl.select(pl.concat_arr(columns)).to_series()
    return _from_array(np.ma.asarray(values))


def _from_array(array: Any) -> pl.Series:
    """Return a NumPy masked array as a Series, of Arrays if it has several dimensions."""
    flat = array.ravel()
    if flat.dtype == object:
        series = _from_items(flat.tolist())
    else:
        series = pl.Series(
            flat.data.astype(float, copy=False) if flat.dtype.kind == "f" else flat.data
        )
        if np.ma.is_masked(flat):
            series = pl.select(pl.when(pl.Series(~flat.mask)).then(series)).to_series()
    return series.reshape(array.shape) if array.ndim > 1 else series


def _from_items(items: Sequence[Any]) -> pl.Series:
    """Return Python objects as a Series whose type suits all of them, and not just the first."""
    types = set(map(type, items)) - {NoneType}
    if missing := {kind for kind in types if kind.__name__ in _MISSING_TYPES}:
        return _from_items([None if type(item) in missing else item for item in items])
    if all(map(_is_number_type, types)):
        return pl.Series(items, dtype=pl.Float64)
    if any(issubclass(kind, str) or _is_number_type(kind) for kind in types):
        # Text is parsed later, which refuses whatever is no number, and shows it.
        return pl.Series([None if item is None else str(item) for item in items])
    if not all(hasattr(kind, "__len__") for kind in types):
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
