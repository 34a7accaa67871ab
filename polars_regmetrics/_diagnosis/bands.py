"""An expression that cuts a column into the bins of `calibration`."""

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import as_expr
from .._core.options import whole_number_rule
from .._requests.argument_reader import ArgumentReader
from .._requests.frames import AnyFrame, open_frame
from .bins import MIN_BIN_ROWS, learn_bins
from .conditions import cast_feature, kind_of_type
from .subsample import subsample

_MAX_BANDS = 1000


@suggest_keywords
def bands(frame: AnyFrame, column: str | pl.Expr, bins: int = 5) -> pl.Expr:
    """Return an expression that cuts a column into bands with about equal numbers of rows.

    The edges are learnt from `frame` now, so the expression cuts any other frame in the same way.

    Parameters
    ----------
    column
        A column name or an expression, of numbers, dates, times or durations.
    bins
        The approximate number of bands, up to 1,000. A very common value gets a band of its own,
        and so does each value of a column that has no more than `bins`.
    frame
        As for `evaluate`.

    Returns
    -------
    An Enum in the order of the bands, with the column's name and the labels of `calibration`. It is
    null for a missing value, and for a new value between bands such as "x = 1" and "x = 2".

    Examples
    --------
    >>> df = pl.DataFrame({"area": range(100), "y": 0, "pred": range(100)})
    >>> size = rm.bands(df, "area", 2)
    >>> df.reg.evaluate("y", "pred", by=size, metrics="mae")["area", "mae"].rows()
    [('area < 50', 24.5), ('area ≥ 50', 74.5)]
    """
    whole_number_rule(1, _MAX_BANDS).check("bins", bins)
    reader = ArgumentReader(open_frame(frame))
    resolved = reader.find_one("column", column)
    _, dtype, label = resolved.source
    if (kind := kind_of_type(dtype)) == "text":
        raise TypeError(
            f"`bands` cuts numbers or times, but {label!r} has type {dtype}: cast it, or pass it "
            "to `by` as it is"
        )
    reader.keep("value", resolved)
    source, _scratch = reader.frame.read(reader.inputs)
    rows = reader.narrow(source).with_columns(number=cast_feature(pl.col("value"), kind))
    sample, total = subsample(rows.drop_nulls("number"), ["number"])
    if not total:
        raise ValueError(f"{label!r} has no values from which to learn the edges of bands")
    ranges = learn_bins(label, kind, sample["value"], total, count=bins, min_rows=MIN_BIN_ROWS)
    conditions = [ranges.condition(i, i + 1) for i in range(ranges.size - 1)]
    labels = pl.Enum(list(dict.fromkeys(map(str, conditions))))
    value = as_expr(column, "column")
    band = pl.coalesce(pl.when(c.holds(value)).then(pl.lit(str(c), labels)) for c in conditions)
    return band.alias(resolved.source.name)
