"""How much of the error comes from the few worst rows."""

from collections.abc import Sequence

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.compat import deferred
from .._core.engines import collect
from .._core.inputs import Column, as_expr, as_floats
from .._core.options import whole_number_rule
from .._core.rows import NAN
from .._core.warning import warn
from .._metrics.row_errors import absolute_error_term, error
from .._partials.score import ACTUAL, PREDICTED
from .._queries.partitions import partitions
from .._requests.frames import AnyFrame, ForeignFrame, open_frame
from .._requests.models import Long
from .._requests.quantile_rows import as_levels, round_level
from .._requests.request import Request
from .._requests.resolution import Columns, draft_for, request_for
from .._results.bad_scores import warn_of_nan
from .._results.layout import MODEL, Frame
from .._scans.causes import explain_by_rows
from .._scans.rescans import assert_same_rows

_COLUMNS = ("worst", "rows", "absolute_share", "squared_share")
_FRACTIONS = pl.LazyFrame({"one_in": [1000, 100, 10]})
_CELLS_PER_DOUBLING = 64


@suggest_keywords
def concentration(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
) -> pl.DataFrame:
    """Compute how much of the total error comes from the worst 0.1%, 1% and 10% of the rows.

    The worst rows are those with the largest absolute errors, and `worst_rows` lists them. When
    RMSE is far above MAE, a few rows usually account for most of the squared error.

    Parameters
    ----------
    weights
        The weight of each row. It multiplies the row's error in the totals, but does not affect
        which rows count as the worst.
    frame, actual, predicted, by
        As for `evaluate`.

    Returns
    -------
    Three rows for each segment and model, one for each fraction.

    - The keys and `model`, as in `evaluate`.
    - `worst`: the fraction of the rows, which is 0.001, 0.01 or 0.1.
    - `rows`: how many rows that is, rounded up.
    - `absolute_share`, `squared_share`: the fraction of the total absolute error, and of the total
      squared error, that comes from those rows.

    Examples
    --------
    >>> pl.DataFrame({"y": [1] * 9 + [9]}).reg.concentration("y", 0).row(-1)
    (0.1, 1, 0.5, 0.9)
    """
    request = request_for(frame, actual, predicted, by=by, weights=weights, skipped="ignore")
    request.layout.check_names(_COLUMNS)
    with assert_same_rows(request):
        table = concentration_table(request)
    warn_of_nan(table, _COLUMNS[2:], explain_by_rows(request.with_metrics("mse")))
    return request.layout.present(table, _COLUMNS)


def concentration_table(request: Request) -> pl.DataFrame:
    """Return the share of the error that comes from the worst 0.1%, 1% and 10% of rows.

    There is a row for each segment, model and fraction `worst`, with the number of `rows` in that
    fraction and their `absolute_share` and `squared_share` of the error.
    """
    keys = [*request.keys, MODEL]
    population = request.population
    rows = request.stacked().filter(population.is_counted)
    rows = rows.select(
        *keys,
        size=absolute_error_term(pl.col(ACTUAL), pl.col(PREDICTED)),
        weight=population.weight(),
    )
    parts = partitions(rows, request.groups(request.keys))
    return pl.concat(_worst_row_shares(part, keys) for part in parts).sort("worst")


def _worst_row_shares(sizes: pl.LazyFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Return, for each group of `keys`, the share of its error in its worst 0.1%, 1% and 10%.

    `sizes` has each row's absolute error `size` and `weight`. The result has a row for each group
    and fraction `worst`, with `rows`, `absolute_share` and `squared_share`. It is exact without
    sorting the rows: it builds a histogram, then rereads the bins that a cut-off falls in.
    """
    size = pl.col("size")
    weight = pl.col("weight")
    rows = sizes.select(
        *keys,
        size,
        cell=(size.log(2) * _CELLS_PER_DOUBLING).floor(),
        rows=pl.lit(1, pl.Int64),
        absolute=weight * size,
        squared=weight * size.pow(2),
    )
    sums = pl.col("rows", "absolute", "squared").sum()
    cell_keys = [*keys, "cell"]
    cells = collect(rows.group_by(cell_keys).agg(sums)).lazy()
    split_cells = collect(
        _with_share_taken(cells, keys, ["cell"]).filter(pl.col("taken").is_between(0, 1, "none"))
    ).lazy()
    by_size = (
        rows.join(split_cells, cell_keys, "semi", nulls_equal=True)
        .group_by(*cell_keys, "size")
        .agg(sums)
    )
    pieces = pl.concat(
        [collect(by_size).lazy(), cells.join(split_cells, cell_keys, "anti", nulls_equal=True)],
        how="diagonal",
    )

    def share(column: str) -> pl.Expr:
        """Aggregate the worst rows' share of a column's sum: null if that is 0, NaN if infinite."""
        total = pl.col(column).sum()
        part = (pl.col("taken") * pl.col(column)).sum() / total
        return pl.when(total.is_infinite()).then(NAN).when(total != 0).then(part)

    table = _with_share_taken(pieces, keys, ["cell", "size"]).group_by(
        *keys, worst=1 / pl.col("one_in")
    )
    return collect(
        table.agg(
            rows=pl.col("wanted").first(),
            absolute_share=share("absolute"),
            squared_share=share("squared"),
        )
    )


def _with_share_taken(
    pieces: pl.LazyFrame, keys: Sequence[str], order: Sequence[str]
) -> pl.LazyFrame:
    """Repeat each piece for each fraction, with the share of its rows that are among the worst.

    A piece is a count of `rows` with similar errors, ranked within `keys` by `order`, largest
    first. The result gains `one_in` (1000, 100 or 10), the number of rows `wanted` for that
    fraction, and the share `taken` from the piece, from 0 to 1.
    """
    rows = pl.col("rows")
    one_in = pl.col("one_in")
    ranked = pieces.sort(order, descending=True).with_columns(
        before=(rows.cum_sum() - rows).over(keys), total=rows.sum().over(keys)
    )
    wanted = (pl.col("total") + one_in - 1) // one_in
    taken = ((wanted - pl.col("before")) / rows).clip(0.0, 1.0)
    return ranked.join(_FRACTIONS, how="cross").with_columns(wanted=wanted, taken=taken)


@suggest_keywords
def worst_rows(
    frame: Frame | ForeignFrame,
    actual: Column,
    predicted: Column,
    *,
    weights: Column | None = None,
    top: int = 10,
) -> Frame:
    """Return the rows on which one model has the largest absolute errors, worst first.

    A NaN error counts as the worst. Rows with a null actual, prediction or weight are left out, and
    so are rows with a weight of 0.

    Parameters
    ----------
    predicted
        One column. With `rm.long`, the rows of all models are ranked together, and of quantile
        forecasts only the median rows are used.
    top
        The number of rows to return.
    frame, actual, weights
        As for `evaluate`.

    Returns
    -------
    Up to `top` rows of the frame, with all their columns and an `error` column, which is the
    prediction minus the actual.

    Examples
    --------
    >>> df = pl.DataFrame({"id": ["a", "b", "c"], "y": [1, 9, 3], "pred": [2, 4, None]})
    >>> df.reg.worst_rows("y", "pred", top=1).rows()
    [('b', 9, 4, -5.0)]
    """
    whole_number_rule(0).check("top", top)
    source = open_frame(frame)
    if "error" in source:
        raise ValueError("the result would have two columns named 'error': rename the frame's own")
    if unreadable := source.unreadable():
        warn(f"The result lacks the columns {unreadable}, which cannot be converted to Polars.")
    columns = pl.exclude(unreadable)
    rows, origin = source.read([columns])
    rows = rows.select(columns)
    # As a DataFrame, a long log is checked without temporary files.
    draft = draft_for(
        rows.collect() if origin.rows_in_memory else rows, actual, predicted, weights=weights
    )
    rows = draft.reader.filtered(rows)
    if isinstance(predicted, Long):
        rows = _rows_with_one_prediction(rows, predicted)
        predicted = predicted.predicted
    else:
        draft.unchecked.require_one_model("worst_rows")
    is_counted = pl.col("error").is_not_null()
    if weights is not None:
        is_counted &= _float_argument(rows, weights, "weights") != 0
    errors = error(
        _float_argument(rows, actual, "actual"), _float_argument(rows, predicted, "predicted")
    )
    size = pl.col("error").abs()
    rows = rows.with_columns(errors.alias("error")).filter(is_counted)
    worst = rows.top_k(top, by=size).sort(size, descending=True)

    def check_and_collect() -> pl.DataFrame:
        draft.request(skipped="ignore")
        return collect(worst)

    if not source.is_lazy:
        return check_and_collect()  # type: ignore[return-value]
    lazy = deferred(check_and_collect, worst.collect_schema()) if draft.has_case_ids else worst
    return lazy  # type: ignore[return-value]


def _rows_with_one_prediction(frame: pl.LazyFrame, log: Long) -> pl.LazyFrame:
    """Return the rows of a log that name a model and, of quantile rows, only the medians."""
    if log.model is not None:
        frame = frame.filter(as_expr(log.model, "model").is_not_null())
    if log.quantile is not None:
        frame = frame.filter(
            round_level(as_levels(*_resolve_argument(frame, log.quantile, "quantile"))) == 0.5
        )
    return frame


def _float_argument(frame: pl.LazyFrame, value: Column, role: str) -> pl.Expr:
    """Return a column argument as a Float64 expression. `role` names it in error messages.

    The type is looked up in the frame, so that text columns work on Polars 1 too.
    """
    return as_floats(*_resolve_argument(frame, value, role), "number")


def _resolve_argument(
    frame: pl.LazyFrame, value: Column, role: str
) -> tuple[pl.Expr, pl.DataType, str]:
    """Return a column argument's expression, its data type in the frame, and its output name."""
    column = as_expr(value, role)
    ((name, dtype),) = frame.select(column).collect_schema().items()
    return column, dtype, name
