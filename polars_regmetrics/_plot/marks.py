"""The parts that all charts share.

Fields have fixed names, since Vega reads dots and brackets in a field's name as a path. The
user's words appear only as titles and as values.
"""

from typing import Any

import polars as pl

from .._core.lazy import Chart, alt
from .formatting import sanitize_text, wrap_labels

# Each colour is visible on both a light and a dark page.
BLUE = "#3b82d6"
ORANGE = "#e07b28"
GREY = "#8a93a0"
RED = "#d63b3b"
# Without red, which marks alerts.
_PALETTE = [BLUE, ORANGE, "#3f9c5a", "#9b6bc9", "#3aa7ad", "#b59a1f", "#9c755f", GREY]
_AXIS: dict[str, Any] = {
    "tickCount": 4,
    "labelFlush": True,
    "labelOverlap": True,
    "labelSeparation": 8,
}
_MULTILINE_LABELS: dict[str, Any] = {"labelExpr": "split(datum.label, '\\n')", "labelLimit": 0}


def base_chart(table: pl.DataFrame) -> Any:
    """Return an Altair chart with the table as its inline data, and no mark yet.

    NaN and infinity become null, and text is sanitized. The data goes in as plain rows, which
    Altair neither writes to a file nor refuses as too many.
    """
    floats = pl.col(pl.Float64)  # JSON has no NaN and no infinity
    rows = table.with_columns(pl.when(floats.is_finite()).then(floats)).to_dicts()
    texts = [
        name
        for name, dtype in table.schema.items()
        if dtype == pl.String and not name.endswith("_label")
    ]
    for row in rows:
        row.update({name: sanitize_text(row[name]) for name in texts if row[name]})
    return alt.Chart({"values": rows})


def x_axis(field: str, title: str, **scale: Any) -> Any:
    """Return a quantitative x encoding of `field`, with `scale` overriding the default scale."""
    return _axis(alt.X, field, title, scale)


def y_axis(field: str, title: str, **scale: Any) -> Any:
    """Return a quantitative y encoding of `field`, with `scale` overriding the default scale."""
    return _axis(alt.Y, field, title, scale)


def _axis(channel: Any, field: str, title: str, scale: dict[str, Any]) -> Any:
    """Return a quantitative encoding of `field` on `alt.X` or `alt.Y`, in the shared axis style."""
    scale = {"zero": False, "padding": 8, "nice": False} | scale
    return channel(f"{field}:Q", title=sanitize_text(title, 100), scale=scale, axis=_AXIS)


def category_axis(field: str, title: str) -> Any:
    """Return an x encoding of the text in `field`, in the order of the field `rank`."""
    order = alt.EncodingSortField("rank", op="min")
    return alt.X(f"{field}:N", title=sanitize_text(title, 100), sort=order)


def time_axis(table: pl.DataFrame, title: str) -> tuple[pl.DataFrame, Any]:
    """Return (the table with a temporal `time` as epoch milliseconds, an x encoding of `time`).

    Times are shown as if in UTC, so that every browser shows the data's own clock. A numeric `time`
    is left as it is.
    """
    time = pl.col("time")
    dtype = table["time"].dtype
    if not dtype.is_temporal():
        return table, x_axis("time", title)
    clock = time if dtype == pl.Date else time.dt.replace_time_zone(None)
    axis = (
        alt.X("time:T", title=sanitize_text(title, 100)).scale(type="utc", padding=8).axis(**_AXIS)
    )
    return table.with_columns(clock.dt.epoch("ms")), axis


def _with_wrapped_labels(table: pl.DataFrame, field: str, width: int) -> pl.DataFrame:
    """Return the table with a column `<field>_label`: a line-wrapped label, unique per value."""
    labels = wrap_labels(table[field].unique(maintain_order=True).to_list(), width)
    return table.with_columns(
        pl.Series(f"{field}_label", [labels[text] for text in table[field]], pl.String)
    )


def segment_axis(table: pl.DataFrame, marks_per_segment: int = 1) -> tuple[pl.DataFrame, Any, int]:
    """Return (the table with `segment_label`, a y encoding, the chart's height in pixels).

    The axis lists each `segment` in the order of `rank`, with room for `marks_per_segment` marks.
    """
    table = _with_wrapped_labels(table, "segment", 19)
    lines = max((text.count("\n") + 1 for text in table["segment_label"]), default=1)
    offset = {"expr": "-7 * (length(split(datum.label, '\\n')) - 1)"}  # to centre several lines
    axis = alt.Y("segment_label:N", title=None, sort=alt.EncodingSortField("rank", op="min")).axis(
        grid=True,
        ticks=False,
        domain=False,
        labelPadding=6,
        labelLineHeight=14,
        labelOffset=offset,
        **_MULTILINE_LABELS,
    )
    segment_height = 8 + max(14 * lines, 10 * marks_per_segment)
    return table, axis, max(40, table["segment"].n_unique() * segment_height)


def colour_encoding(table: pl.DataFrame, field: str) -> tuple[pl.DataFrame, Any]:
    """Return (the table with `<field>_label`, an encoding that colours by `field` with a legend).

    If the field has at most one value, return the table unchanged and plain blue.
    """
    count = table[field].n_unique()
    if count <= 1:
        return table, alt.value(BLUE)
    scale: Any = {"range": _PALETTE} if count <= len(_PALETTE) else {"scheme": "tableau20"}
    legend = alt.Legend(orient="bottom", direction="vertical", symbolLimit=20, **_MULTILINE_LABELS)
    return _with_wrapped_labels(table, field, 32), alt.Color(
        f"{field}_label:N", title=None, sort=None, scale=scale, legend=legend
    )


def diagonal(low: Any, high: Any) -> Any:
    """Return a chart layer with the dashed grey line y = x, from `low` to `high`."""
    ends = pl.DataFrame({"x": [low, high]}, schema={"x": pl.Float64})
    return (
        base_chart(ends)
        .mark_line(color=GREY, strokeDash=[4, 4], strokeWidth=1, aria=False)
        .encode(x="x:Q", y="x:Q")
    )


def reference_line(channel: str, value: float) -> Any:
    """Return a chart layer with a dashed grey line where `channel`, "x" or "y", equals `value`."""
    line = base_chart(pl.DataFrame({"at": [float(value)]})).mark_rule(
        color=GREY, strokeDash=[4, 4], aria=False
    )
    return line.encode(**{channel: "at:Q"})


def _padding_layers(layers: list[Any], channel: str) -> list[Any]:
    """Return a list with one invisible layer that widens an axis whose values are all equal.

    Such an axis would have no meaningful ticks. If the values differ, the list is empty.
    """
    fields = ((layer, getattr(layer.encoding[channel], "shorthand", "")) for layer in layers)
    values = [
        value
        for layer, field in fields
        if str(field).endswith(":Q")
        for row in layer.data["values"]
        if (value := row.get(field[:-2])) is not None
    ]
    if not values or max(values) - min(values) > 1e-9 * abs(values[0]):
        return []
    margin = abs(values[0]) / 10 or 1.0
    ends = pl.DataFrame({"at": [values[0] - margin, values[0] + margin]})
    return [base_chart(ends).mark_point(opacity=0, aria=False).encode(**{channel: "at:Q"})]


def layer_chart(
    layers: list[Any], title: str, note: str = "", *, width: int = 340, height: int = 230
) -> Chart:
    """Return the layers combined into one chart, with a title and with `note` as its subtitle."""
    heading = alt.Title(
        sanitize_text(title),
        subtitle=sanitize_text(note) or alt.Undefined,
        anchor="start",
        frame="bounds",
        fontSize=14,
        subtitleColor=GREY,
        limit=width + 100,
    )
    padding = [layer for channel in "xy" for layer in _padding_layers(layers, channel)]
    return alt.LayerChart(layer=[*layers, *padding], title=heading, width=width, height=height)
