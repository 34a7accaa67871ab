"""Altair charts of tables that are already small.

Fields have fixed names, since Vega reads dots and brackets in a field's name as a path. The
user's words appear only as titles and as values.
"""

from typing import Any

import altair as alt
import polars as pl

from .._analysis.histograms import Histogram
from .words import counted

Chart = alt.LayerChart

_BLUE, _GREY = "#2563a8", "#6b7280"
_SIZE = {"width": 340, "height": 270}
_AXIS: dict[str, Any] = {
    "tickCount": 5,
    "labelFlush": False,
    "labelOverlap": True,
    "labelSeparation": 6,
}


def density(histogram: Histogram, title: str, x: str, y: str, *, diagonal: bool) -> Chart:
    cells = histogram.cells.select("x", "y", "weight", "rows")
    label = "rows" if (cells["weight"] == cells["rows"]).all() else "weight"
    colour = alt.Color("weight:Q", title=label).scale(type="log", range=["#7fb0dd", "#0b2a52"])
    dots = (
        alt.Chart(cells)
        .mark_circle(size=30, opacity=0.9, aria=False)
        .encode(
            _x("x", x),
            _y("y", y),
            colour.legend(gradientLength=120, gradientThickness=8, tickCount=3, format=",.2~r"),
            tooltip=["x:Q", "y:Q", "rows:Q"],
        )
    )
    guide = _diagonal(cells["x"], cells["y"]) if diagonal else _zero(y=alt.datum(0))
    return _finish([dots, guide], title, _left_out(histogram))


def distribution(histogram: Histogram, title: str, x: str) -> Chart:
    cells = histogram.cells.select("x_start", "x_end", "weight", "rows")
    label = "rows" if (cells["weight"] == cells["rows"]).all() else "weight"
    # On a logarithmic axis a single outlier still has a bar.
    floor = min(cells["weight"], default=1.0) / 2
    height = alt.Y("weight:Q", title=f"{label} (log scale)").scale(
        type="log", domainMin=floor, nice=False
    )
    bars = (
        alt.Chart(cells)
        .mark_rect(color=_BLUE, aria=False)
        .encode(
            _x("x_start", x),
            height.axis(tickCount=4, grid=False),
            alt.X2("x_end:Q"),
            y2=alt.datum(floor),
            tooltip=["rows:Q"],
        )
    )
    return _finish([bars, _zero(x=alt.datum(0))], title, _left_out(histogram))


def segments(table: pl.DataFrame, title: str, metric: str, note: str) -> Chart:
    """`table` has `segment`, `rank`, `model`, `n`, `value`, `lower` and `upper`."""
    order = alt.EncodingSortField("rank", op="min")
    base = alt.Chart(_finite(table)).encode(
        alt.Y("segment:N", title=None, sort=order).axis(labelLimit=170, grid=True),
        tooltip=["segment:N", "model:N", "n:Q", "value:Q", "lower:Q", "upper:Q"],
        **_by_colour(table, "model"),
    )
    models = table["model"].n_unique()
    if models > 1:
        base = base.encode(alt.YOffset("model:N", sort=None).scale(paddingOuter=1))
    dots = base.mark_circle(size=45, opacity=1, aria=False).encode(_x("value", metric))
    bars = base.mark_rule(strokeWidth=1.5, aria=False).encode(
        _x("lower", metric), alt.X2("upper:Q")
    )
    height = max(40, table["segment"].n_unique() * (8 + 10 * models))
    return _finish([bars, dots], title, note).properties(width=260, height=height)


def over_time(table: pl.DataFrame, title: str, index: str, metric: str, note: str) -> Chart:
    """`table` has `time`, `line`, `n` and `value`, in time order within each line."""
    axis, time = _x("time", index), pl.col("time")
    if table["time"].dtype.is_temporal():
        # As if in UTC, so that every browser shows the data's own clock.
        clock = time if table["time"].dtype == pl.Date else time.dt.replace_time_zone(None)
        table = table.with_columns(clock.dt.epoch("ms"))
        axis = alt.X("time:T", title=index).scale(type="utc").axis(**_AXIS)
    # A line breaks where buckets are missing, and a bucket on its own gets a dot.
    step = time.cast(pl.Int64).diff().over("line")
    breaks = step > 1.5 * step.filter(step > 0).min()
    table = table.with_columns(breaks=breaks.fill_null(False))
    table = table.with_columns(run=pl.col("breaks").cum_sum().over("line")).drop("breaks")
    table = table.with_columns(alone=pl.len().over("line", "run") == 1)
    # As plain rows, since Altair refuses a frame of over 5,000: a year of days for 14 segments.
    base = alt.Chart({"values": _finite(table).to_dicts()}).encode(
        axis, _y("value", metric), tooltip=["line:N", "n:Q", "value:Q"], **_by_colour(table, "line")
    )
    lines = base.mark_line(strokeWidth=1.5, aria=False).encode(detail="run:N")
    dots = base.mark_circle(size=25, opacity=1, aria=False).transform_filter("datum.alone")
    return _finish([lines, dots], title, note).properties(width=520)


def calibration(table: pl.DataFrame, title: str, actual: str) -> Chart:
    """`table` is that of `rm.calibration`, with a `model` column."""
    table = _finite(table)
    base = alt.Chart(table).encode(
        _x("mean_predicted", "mean prediction"),
        tooltip=["bin:N", "n:Q", "mean_predicted:Q", "mean_actual:Q"],
        **_by_colour(table, "model"),
    )
    dots = base.mark_circle(size=45, opacity=1, aria=False).encode(
        _y("mean_actual", f"mean {actual}")
    )
    bars = base.mark_rule(strokeWidth=1.5, aria=False).encode(
        _y("lower", f"mean {actual}"), alt.Y2("upper:Q")
    )
    guide = _diagonal(table["mean_predicted"], table["mean_actual"])
    return _finish([guide, bars, dots], title, "")


def gaps(table: pl.DataFrame, title: str) -> Chart:
    """A table of `rm.calibration` by feature: how far the predictions are off in each bin."""
    predicted = pl.col("mean_predicted")
    rows = table.select(
        "model",
        "n",
        segment="bin",
        rank=pl.int_range(pl.len()),
        value=predicted - pl.col("mean_actual"),
        lower=predicted - pl.col("upper"),
        upper=predicted - pl.col("lower"),
    )
    chart = segments(rows, title, "mean prediction − mean actual", "")
    chart.layer.append(_zero(x=alt.datum(0)))
    return chart


def _x(field: str, title: str) -> alt.X:
    return alt.X(f"{field}:Q", title=title).scale(zero=False, padding=8, nice=False).axis(**_AXIS)


def _y(field: str, title: str) -> alt.Y:
    return alt.Y(f"{field}:Q", title=title).scale(zero=False, padding=8, nice=False).axis(**_AXIS)


def _by_colour(table: pl.DataFrame, field: str) -> dict[str, Any]:
    if table[field].n_unique() <= 1:
        return {"color": alt.value(_BLUE)}
    scheme: Any = "tableau10" if table[field].n_unique() <= 10 else "tableau20"
    return {"color": alt.Color(f"{field}:N", title=None, sort=None).scale(scheme=scheme)}


def _finite(table: pl.DataFrame) -> pl.DataFrame:
    """JSON has no NaN and no infinity."""
    floats = pl.col(pl.Float64)
    return table.with_columns(pl.when(floats.is_finite()).then(floats))


def _diagonal(x: pl.Series, y: pl.Series) -> Any:
    both = pl.concat([x, y])
    ends = pl.DataFrame({"x": [both.min(), both.max()]}, schema={"x": pl.Float64})
    return (
        alt.Chart(ends)
        .mark_line(color=_GREY, strokeDash=[4, 4], strokeWidth=1, aria=False)
        .encode(x="x:Q", y="x:Q")
    )


def _zero(**position: Any) -> Any:
    return alt.Chart().mark_rule(color=_GREY, strokeDash=[4, 4], aria=False).encode(**position)


def _left_out(histogram: Histogram) -> str:
    return (
        f"Not drawn: {counted(histogram.left_out, 'row')} of bad data" if histogram.left_out else ""
    )


def _finish(layers: list[Any], title: str, note: str) -> Chart:
    heading = alt.Title(
        title,
        subtitle=note or alt.Undefined,
        anchor="start",
        frame="bounds",
        fontSize=14,
        subtitleColor=_GREY,
        limit=440,
    )
    chart = alt.LayerChart(layer=layers, title=heading, **_SIZE)  # type: ignore[arg-type]
    return chart
