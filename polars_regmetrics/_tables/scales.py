"""The scale of each series, as it was known at each cutoff."""

from collections.abc import Sequence

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.compat import deferred
from .._core.engines import collect
from .._core.inputs import Column, is_number
from .._core.options import POSITIVE, whole_number_rule
from .._core.warning import warn
from .._metrics.scaling import naive_loss
from .._partials.score import ACTUAL
from .._requests.frames import AnyFrame, ForeignFrame, open_frame
from .._requests.request import Request
from .._requests.resolution import (
    Columns,
    draft_for,
    is_step_count,
    require_order,
    require_times,
)
from .._requests.roles import required_column
from .._results.bad_scores import warn_of_nan
from .._results.layout import Frame, Layout
from .._scans.buckets import Span
from .._scans.causes import explain_by_rows
from .._scans.windows import Windows

_MAX_STEPS = 100_000_000


@suggest_keywords
def scales(
    train: Frame | ForeignFrame,
    actual: Column,
    *,
    by: Columns | None,
    order_by: str | pl.Expr,
    lag: int | str | pl.Expr = 1,
    power: float = 1,
    cutoffs: AnyFrame | None = None,
    every: Span | None = None,
    skip_leading_zeros: bool = False,
) -> Frame:
    """Compute the scale of each time series, for `mase`, `rmsse` and other scaled metrics.

    The scale is the in-sample error of the naive forecast: `mean(|y[t] - y[t - lag]|^power)`.

    Parameters
    ----------
    train
        The history, with one row for each series and time, in any order. A LazyFrame gives a
        LazyFrame.
    actual
        The column of the series' values.
    by
        The columns that identify a series.
    order_by
        The time of each row.
    lag
        How many steps back the naive forecast looks. Pass a number, or a column if the series have
        different seasonal periods.
    power
        1 for `mase`, and 2 for `rmsse`.
    cutoffs
        A frame with the `by` columns and a `cutoff` column, such as the forecasts of a backtest.
        There is then a scale for each cutoff, computed only from the rows up to and including it.
    every
        The length of a time step, such as "1d" or 1, so that missing times do not shift the lag.
        `lag` then counts those steps. Without it, each row counts as one step, and it causes a
        warning if `lag` rows do not always span the same time.
    skip_leading_zeros
        Start each series at its first non-zero value, as the M5 competition does.

    Returns
    -------
    A frame to join to the forecasts, with a row for each series, or for each series and cutoff. Its
    columns are those of `by`, `cutoff` if `cutoffs` is given, and `scale`. The scale is null for a
    series in which no two rows are `lag` steps apart.

    Examples
    --------
    >>> history = pl.DataFrame({"id": "a", "t": [1, 2, 3, 4], "y": [1, 3, 7, 97]})
    >>> backtest = pl.DataFrame({"id": "a", "cutoff": [2, 3]})
    >>> rm.scales(history, "y", by="id", order_by="t", cutoffs=backtest).rows()
    [('a', 2, 2.0), ('a', 3, 3.0)]
    """
    POSITIVE.check("power", power)
    if is_number(lag):
        whole_number_rule(1).check("lag", lag)
    draft = draft_for(open_frame(train, "train"), actual, 0.0, by=by, order_by=order_by, lag=lag)
    request = draft.unchecked
    require_order(request)
    layout: Layout = request.layout if cutoffs is None else request.layout.with_key("cutoff")
    layout.check_names(["scale"])
    backtest = None if cutoffs is None else open_frame(cutoffs, "cutoffs")
    if backtest is not None and (absent := [n for n in layout.key_names if n not in backtest]):
        raise ValueError(f"`cutoffs` must have the keys and a `cutoff` column, but lacks {absent}")
    cutoff_columns = [*map(pl.col, layout.key_names)]

    def scale_table(history: Request, cutoff_rows: pl.LazyFrame | None) -> pl.DataFrame:
        """Return the finished table: the `scale` of each series, or of each series and cutoff."""
        losses = _naive_losses(history, power, every, skip_leading_zeros)
        if cutoff_rows is None:
            keys = (pl.first(key) for key in history.keys)
            result = losses.group_by(":series").agg(*keys, scale=pl.mean("loss"))
        else:
            result = _scales_at_cutoffs(history, losses, cutoff_rows)
        return collect(layout.present(result, ["scale"], order=":series"))

    def read_and_compute() -> pl.DataFrame:
        cutoff_rows = None if backtest is None else backtest.read(cutoff_columns)[0]
        history = draft.request()
        table = scale_table(history, cutoff_rows)
        if not draft.is_lazy:
            warn_of_nan(table, ["scale"], explain_by_rows(history.with_metrics("mae")))
        return table

    if not draft.is_lazy:
        return read_and_compute()  # type: ignore[return-value]
    no_cutoffs = None if backtest is None else backtest.outline(cutoff_columns).clear()
    empty = scale_table(request.with_rows(request.rows.clear()), no_cutoffs)
    return deferred(read_and_compute, empty.schema)  # type: ignore[return-value]


def _naive_losses(
    request: Request, power: float, every: Span | None, skips_zeros: bool
) -> pl.LazyFrame:
    """Return a row for each row of history, with the loss of the naive forecast.

    The columns are the keys, the series' number `:series`, `time` and `loss`, sorted by series and
    time. The loss is |y[t] - y[t - lag]|^power, and is null if either value is missing.
    """
    time = required_column(request.roles.order_by)
    lag = required_column(request.roles.lag)
    keys = request.keys
    series = pl.struct(keys).rle_id() if keys else pl.lit(0, pl.UInt32)
    rows = request.rows.select(*keys, ACTUAL, time=time, lag=lag).sort(*keys, "time")
    ordered = collect(rows.with_columns(series.alias(":series")))
    require_times(ordered["time"])
    if skips_zeros:
        has_begun = (pl.col(ACTUAL) != 0).fill_null(False).cum_max().over(":series")
        ordered = ordered.with_columns(pl.when(has_begun).then(ACTUAL))
    steps_back = pl.col("lag").cast(pl.Int64)
    if every is None:
        _check_history(ordered.with_columns(step="time"), keys)
        _warn_of_gaps(ordered, keys, steps_back)
        earlier = _rows_back(pl.col(ACTUAL), steps_back)
    else:
        steps = Windows(request.sources[time], every, None).steps(ordered["time"], _MAX_STEPS)
        ordered = ordered.with_columns(step=steps)
        _check_history(ordered, keys)
        earlier_steps = ordered.select(":series", pl.col("step") - steps_back)
        matches = earlier_steps.join(ordered, earlier_steps.columns, "left", maintain_order="left")
        earlier = pl.lit(matches[ACTUAL])
    loss = naive_loss(pl.col(ACTUAL), earlier, power)
    return ordered.select(*keys, ":series", "time", loss=loss).lazy()


def _warn_of_gaps(ordered: pl.DataFrame, keys: Sequence[str], steps_back: pl.Expr) -> None:
    """Warn if going `steps_back` rows back goes further back in time at some rows than at others.

    Gaps that recur with the lag do no harm, as weekends do not with a lag of five working days.
    """
    if not (ordered["time"].dtype.is_numeric() or ordered["time"].dtype.is_temporal()):
        return
    time = pl.col("time").to_physical().cast(pl.Float64)
    spans = ordered.with_columns(
        step=time - _rows_back(time, pl.lit(1)), span=time - _rows_back(time, steps_back)
    )
    # Months, and days when the clocks change, are even to within half a step.
    excess = pl.col("span") - pl.min("span").over(":series", "lag")
    if (uneven := spans.filter(excess > pl.min("step").over(":series") / 2)).height:
        warn(
            f"`order_by` has uneven steps, such as a gap before {uneven['time'][0]}"
            f"{_series_phrase(uneven, keys)}, and `lag` counts rows. To count steps of time "
            "instead, pass `every=`, and give `lag` in those steps: a week is 7 of '1d', even "
            "without weekends."
        )


def _rows_back(column: pl.Expr, count: pl.Expr) -> pl.Expr:
    """Return each row's value `count` rows earlier in its series, or null if there is none."""
    row_index = pl.int_range(pl.len())
    earlier_index = (row_index - count).clip(0)
    is_same_series = pl.col(":series").gather(earlier_index) == pl.col(":series")
    return pl.when((row_index >= count) & is_same_series).then(column.gather(earlier_index))


def _series_phrase(rows: pl.DataFrame, keys: Sequence[str]) -> str:
    """Return " in the series (...)" with the keys of the first row, or "" if there are no keys."""
    return f" in the series {rows.select(keys).row(0)}" if keys else ""


def _check_history(ordered: pl.DataFrame, keys: Sequence[str]) -> None:
    """Raise a ValueError if a lag is not a whole number from 1 up, or a series repeats a step."""
    if not ordered.select(is_step_count(pl.col("lag")).all()).item():
        raise ValueError("`lag` must be a whole number of at least 1 in every row")
    repeats = ordered.filter(pl.col(c) == pl.col(c).shift() for c in (":series", "step"))
    if repeats.height:
        raise ValueError(
            f"the step of time {repeats['time'][0]} comes more than once"
            f"{_series_phrase(repeats, keys)}: "
            "drop the repeats, or add to `by` the columns that tell them apart"
        )


def _scales_at_cutoffs(
    request: Request, losses: pl.LazyFrame, cutoffs: pl.LazyFrame
) -> pl.LazyFrame:
    """Return a row for each distinct series and cutoff in `cutoffs`, with its `scale`.

    The scale is the mean of the series' `losses` up to and including the cutoff, or null if there
    are none. Raise if the times of `cutoffs` are of the wrong type.
    """
    names = request.layout.key_names
    keys = request.keys
    schema = cutoffs.collect_schema()
    time_type = losses.collect_schema()["time"]
    cutoff = request.layout.with_key("cutoff").keys[-1]
    # A cutoff without a time zone would be read as UTC, and could see hours of the future.
    kinds = {
        (t.is_temporal(), bool(getattr(t, "time_zone", None)))
        for t in (time_type, schema["cutoff"])
    }
    if len(kinds) > 1 or schema["cutoff"] == pl.String:
        raise TypeError(f"`cutoff` has type {schema['cutoff']}, but `order_by` has {time_type}")
    loss = pl.col("loss")
    series_keys = losses.select(":series", *keys).unique(":series")
    for key, name in zip(keys, names, strict=True):
        # A key that the cutoffs' type cannot hold would become null, or another key.
        cast_key = pl.col(key).cast(schema[name], strict=False)
        cast_back = cast_key.cast(series_keys.collect_schema()[key], strict=False)
        survives_cast = cast_back.eq_missing(pl.col(key))
        series_keys = series_keys.filter(survives_cast).with_columns(cast_key)
    if time_type.is_numeric():  # or a cutoff of -0.5 would become 0
        time_type = (
            pl.LazyFrame(schema={"a": time_type, "b": schema["cutoff"]})
            .select(pl.coalesce("a", "b"))
            .collect_schema()["a"]
        )
    sources = dict(zip([*keys, cutoff], [*names, "cutoff"], strict=True))
    series_cutoffs = cutoffs.select(**sources).unique()
    series_cutoffs = (
        series_cutoffs.join(series_keys, keys, "left", nulls_equal=True)
        if keys
        else series_cutoffs.with_columns(pl.lit(0, pl.UInt32).alias(":series"))
    )
    running_scales = losses.select(
        ":series",
        pl.col("time").cast(time_type),
        scale=pl.when(loss.cum_count() > 0)
        .then(loss.fill_null(0.0).cum_sum() / loss.cum_count())
        .over(":series"),
    )
    return (
        series_cutoffs.with_columns(time=pl.col(cutoff).cast(time_type))
        .sort(":series", "time")
        .join_asof(running_scales, on="time", by=":series", check_sortedness=False)
    )
