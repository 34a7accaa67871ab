"""The scale of each series, as it was known at each cutoff."""

import polars as pl

from .._core.inputs import Column, is_number
from .._core.options import POSITIVE, whole
from .._engine.layout import Frame
from .._engine.plan import ACTUAL
from .._engine.request import Request
from .._engine.resolution import AnyFrame, Columns, check_frame, request_for, require_order
from .._engine.results import collect, inspected
from .._metrics.scaling import naive_loss


def scales(
    train: Frame,
    actual: Column,
    *,
    by: Columns | None,
    order_by: str | pl.Expr,
    lag: int | str | pl.Expr = 1,
    power: float = 1,
    cutoffs: AnyFrame | None = None,
) -> Frame:
    """Each series' scale for `mase` and its kin: `mean(|y[t] - y[t - lag]|^power)`.

    Parameters
    ----------
    train
        The history, with one row for each series and time, in any order. Lags count rows, so a
        missing time should be a row with a null. A LazyFrame gives a LazyFrame.
    actual
        The column of the series' values.
    by
        The columns that name a series.
    order_by
        The time of each row.
    lag
        How many rows back the naive forecast looks: a number, or a column for series whose
        seasons differ.
    power
        1 for `mase`, and 2 for `rmsse`.
    cutoffs
        A frame with the keys and `cutoff`, such as a backtest's forecasts. Each scale then sees
        only the rows up to and including its cutoff.

    Returns
    -------
    A frame to join to the forecasts: the keys, any `cutoff`, and `scale`, which is null for a
    series with too few rows.

    Examples
    --------
    >>> history = pl.DataFrame({"id": "a", "t": [1, 2, 3, 4], "y": [1, 3, 7, 97]})
    >>> backtest = pl.DataFrame({"id": "a", "cutoff": [2, 3]})
    >>> rm.scales(history, "y", by="id", order_by="t", cutoffs=backtest).rows()
    [('a', 2, 2.0), ('a', 3, 3.0)]
    """
    POSITIVE.check("power", power)
    if is_number(lag):
        whole(1).check("lag", lag)
    request = request_for(train, actual, actual, by=by, order_by=order_by, lag=lag)
    require_order(request)
    if cutoffs is not None:
        check_frame("cutoffs", cutoffs)
    layout, lazily = request.layout, isinstance(train, pl.LazyFrame)
    layout.check_names(["scale"] if cutoffs is None else ["cutoff", "scale"])
    losses = _losses(request, power, lazily)
    if cutoffs is None:
        table = losses.group_by(":series").agg(
            *(pl.first(key) for key in request.keys), scale=pl.mean("loss")
        )
    else:
        table, layout = _at_cutoffs(request, losses, cutoffs.lazy()), layout.with_key("cutoff")
    table = layout.present(table, ["scale"], order=":series")
    return table if isinstance(train, pl.LazyFrame) else collect(table)


def _losses(request: Request, power: float, lazily: bool) -> pl.LazyFrame:
    """The keys, the `:series`, its `time` in order, and the naive forecast's `loss`."""
    (time,), (lag,), keys = request.carried["order_by"], request.carried["lag"], request.keys
    series = pl.struct(keys).rle_id() if keys else pl.lit(0, pl.UInt32)
    rows = request.rows.select(*keys, ACTUAL, time=time, lag=lag).sort(*keys, "time")

    def inspect(ordered: pl.DataFrame) -> None:
        if ordered["time"].has_nulls():
            raise ValueError(
                "`order_by` has nulls, whose rows have no place in time: leave them out"
            )
        steps = pl.col("lag").cast(pl.Float64)
        if ordered.select((~((steps >= 1) & (steps % 1 == 0)).fill_null(False)).any()).item():
            raise ValueError("`lag` must be a whole number of at least 1 in every row")
        again = ordered.filter(pl.col(c) == pl.col(c).shift() for c in (":series", "time"))
        if again.height:
            raise ValueError(
                f"the series {again.select(keys).row(0) if keys else ''} has the time "
                f"{again['time'][0]} more than once: drop the repeats, or add to `by` the columns "
                "that tell them apart"
            )

    ordered = inspected(rows.with_columns(series.alias(":series")), inspect, lazily=lazily)
    source = pl.int_range(pl.len()) - pl.col("lag").cast(pl.Int64)
    is_own = (source >= 0) & (pl.col(":series").gather(source.clip(0)) == pl.col(":series"))
    earlier = pl.when(is_own).then(pl.col(ACTUAL).gather(source.clip(0)))
    return ordered.select(*keys, ":series", "time", loss=naive_loss(pl.col(ACTUAL), earlier, power))


def _at_cutoffs(request: Request, losses: pl.LazyFrame, cutoffs: pl.LazyFrame) -> pl.LazyFrame:
    """A running mean along each series, looked up at each cutoff."""
    names, keys, schema = request.layout.key_names, request.keys, cutoffs.collect_schema()
    if absent := [name for name in (*names, "cutoff") if name not in schema]:
        raise ValueError(f"`cutoffs` must have the keys and a `cutoff` column, but lacks {absent}")
    clock, cutoff = losses.collect_schema()["time"], request.layout.with_key("cutoff").keys[-1]
    # A cutoff without a time zone would be read as UTC, and could see hours of the future.
    kinds = {
        (t.is_temporal(), bool(getattr(t, "time_zone", None))) for t in (clock, schema["cutoff"])
    }
    if len(kinds) > 1 or schema["cutoff"] == pl.String:
        raise TypeError(f"`cutoff` has type {schema['cutoff']}, but `order_by` has {clock}")
    losses, loss = losses.cache(), pl.col("loss")
    known = losses.select(
        ":series",
        *(
            pl.col(key).cast(schema[name], strict=False)
            for key, name in zip(keys, names, strict=True)
        ),
    ).unique(":series")
    wanted = cutoffs.select(**dict(zip([*keys, cutoff], [*names, "cutoff"], strict=True))).unique()
    wanted = (
        wanted.join(known, keys, "left", nulls_equal=True)
        if keys
        else wanted.with_columns(pl.lit(0, pl.UInt32).alias(":series"))
    )
    running = losses.select(
        ":series",
        "time",
        scale=pl.when(loss.cum_count() > 0)
        .then(loss.fill_null(0.0).cum_sum() / loss.cum_count())
        .over(":series"),
    )
    asked = wanted.with_columns(time=pl.col(cutoff).cast(clock)).sort(":series", "time")
    return asked.join_asof(running, on="time", by=":series", check_sortedness=False)
