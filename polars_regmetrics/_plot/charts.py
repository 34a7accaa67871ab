"""Altair charts, drawn from tables that are already aggregated."""

from typing import Any

import polars as pl

from .._core.lazy import Chart, alt
from . import marks
from .marks import BLUE, GREY, base_chart, layer_chart, reference_line, x_axis, y_axis

_DOT: dict[str, Any] = {"size": 50, "opacity": 1, "aria": False}
_RULE: dict[str, Any] = {"strokeWidth": 1.5, "aria": False}


def density(cells: pl.DataFrame, x: Any, y: Any, lines: list[Any], title: str, note: str) -> Chart:
    """Return a scatter chart of a 2-D histogram: a dot per cell, more opaque with more weight.

    `x` and `y` are the encodings of the axes, and `lines` are further layers.
    """
    opacity = alt.Opacity("weight:Q", legend=None).scale(type="log", range=[0.35, 1])
    dots = base_chart(cells).mark_circle(size=30, color=BLUE, aria=False)
    layers = [dots.encode(x, y, opacity, tooltip=[x.shorthand, "y:Q", "rows:Q"]), *lines]
    return layer_chart(layers, title, note or "A stronger dot stands for more rows")


def distribution(cells: pl.DataFrame, title: str, x_title: str, note: str) -> Chart:
    """Return a bar chart of a 1-D histogram, with log-scaled heights and a dashed line at 0."""
    cells = cells.select("x_start", "x_end", "weight", "rows")
    label = "rows" if (cells["weight"] == cells["rows"]).all() else "weight"
    # On a logarithmic axis a single outlier still has a bar.
    floor = min(cells["weight"], default=1.0) / 2
    powers = [10.0**power for power in range(-12, 13)]
    height = y_axis("weight", f"{label} (log scale)", type="log", domainMin=floor, padding=0)
    bars = (
        base_chart(cells)
        .mark_rect(color=BLUE, aria=False)
        .encode(
            x_axis("x_start", x_title),
            height.axis(values=powers, grid=False, format=",~r"),
            alt.X2("x_end:Q"),
            y2=alt.datum(floor),
            tooltip=["rows:Q"],
        )
    )
    return layer_chart([bars, reference_line("x", 0)], title, note)


def dot_plot(
    table: pl.DataFrame,
    title: str,
    axis: str,
    note: str = "",
    *,
    at: float | None = None,
    dodge: bool = True,
) -> Chart:
    """Return a chart with a row per segment, and a dot and interval for each model's value.

    `table` has `segment`, `rank` (the order of rows), `model`, `n`, `value`, `lower`, `upper` and
    optionally `is_marked`, which shows a segment in red. `axis` is the x title, `at` places a
    dashed vertical line, and `dodge` offsets the models so that they do not overlap.
    """
    table = table.select("segment", "rank", "model", "n", "value", "lower", "upper", "^is_marked$")
    model_count = table["model"].n_unique() if dodge else 1
    if has_marks := "is_marked" in table.columns and table["is_marked"].any():
        table = table.with_columns(
            segment=pl.when("is_marked").then("▲ " + pl.col("segment")).otherwise("segment")
        )
    table, segment_axis, height = marks.segment_axis(table, model_count)
    table, colour = marks.colour_encoding(table, "model")
    if has_marks:
        colour = alt.condition("datum.is_marked", alt.value(marks.RED), alt.value(BLUE))
    base = base_chart(table).encode(
        segment_axis,
        color=colour,
        tooltip=["segment:N", "model:N", "n:Q", "value:Q", "lower:Q", "upper:Q"],
    )
    if model_count > 1:
        base = base.encode(alt.YOffset("model:N", sort=None).scale(paddingOuter=1))
    bars = base.mark_rule(**_RULE).encode(x_axis("lower", axis), alt.X2("upper:Q"))
    layers = [bars, base.mark_circle(**_DOT).encode(x_axis("value", axis))]
    return layer_chart(
        layers if at is None else [*layers, reference_line("x", at)],
        title,
        note,
        width=280,
        height=height,
    )


def ranks(leaderboard: pl.DataFrame, metric: str) -> Chart:
    """Return a dot plot of a leaderboard's models, coloured by whether each may be the best.

    `leaderboard` is a table of `rm.rank`, best first. A dot is the mean rank, with its bounds, if
    the table has that, and otherwise the relative skill or the score.
    """
    by_rank = "mean_rank" in leaderboard.columns
    null = pl.lit(None, pl.Float64)
    score_column = "relative_skill" if "relative_skill" in leaderboard.columns else "value"
    metric = metric if score_column == "value" else f"relative skill in {metric}"
    table = leaderboard.select(
        "n",
        segment="model",
        rank=pl.int_range(pl.len()),
        model=pl.when("in_best_set")
        .then(pl.lit("may be the best"))
        .otherwise(pl.lit("is not the best")),
        value="mean_rank" if by_rank else score_column,
        lower="mean_rank_lower" if by_rank else null,
        upper="mean_rank_upper" if by_rank else null,
    )
    note = "Colour tests the mean score; lines test the mean rank" if by_rank else ""
    return dot_plot(
        table,
        f"Models by {metric}, best first",
        "mean rank (1 is best)" if by_rank else metric,
        note,
        dodge=False,
    )


def over_time(table: pl.DataFrame, title: str, index: str, metric: str, note: str) -> Chart:
    """Return a line chart of a metric over time, whose lines break where periods are missing.

    `table` has `time`, `line` (the name of a line), `n` and `value`, in time order. `index` and
    `metric` are the axis titles.
    """
    table, axis = marks.time_axis(table, index)
    # A line breaks where buckets are missing, and a bucket on its own gets a dot.
    step = pl.col("time").cast(pl.Int64).diff().over("line")
    table = table.with_columns(breaks=(step > 1.5 * step.filter(step > 0).min()).fill_null(False))
    table = table.with_columns(run=pl.col("breaks").cum_sum().over("line")).drop("breaks")
    table = table.with_columns(
        alone=(pl.len().over("line", "run") == 1) | (pl.len().over("line") <= 30)
    )
    table, colour = marks.colour_encoding(table, "line")
    base = base_chart(table).encode(axis, color=colour, tooltip=["line:N", "n:Q", "value:Q"])
    layers = [
        base.mark_line(**_RULE).encode(y_axis("value", metric), detail="run:N"),
        base.mark_circle(**_DOT | {"size": 25})
        .encode(y_axis("value", metric))
        .transform_filter("datum.alone"),
    ]
    return layer_chart(layers, title, note, width=520)


def monitor(table: pl.DataFrame, title: str, index: str, metric: str, top: int) -> Chart:
    """Return a line chart of a monitored metric, with dashed thresholds and alerts in red.

    `table` has `time`, `line`, `level`, `n`, `value`, `threshold` and `status`. At most `top` lines
    are drawn: the overall ones, then those with the most alerts.
    """
    alerts = (pl.col("status") == "alert").sum().over("line")
    table = table.sort("level", -alerts.cast(pl.Int64), "line", "time")
    lines = table["line"].unique(maintain_order=True)
    note = "Dashed: the threshold. Red ring or line: an alert. Hollow dot: not tested"
    if len(lines) > top:
        title += f": {top} of {len(lines):,} lines"
    table, axis = marks.time_axis(table.filter(pl.col("line").is_in(lines[:top].implode())), index)
    table = table.with_columns(pl.when(pl.col("status") != "not tested").then("threshold"))
    table, colour = marks.colour_encoding(table, "line")
    base = base_chart(table).encode(
        axis, color=colour, tooltip=["line:N", "n:Q", "value:Q", "status:N"]
    )
    values = base.encode(y_axis("value", metric))
    tested = "datum.status != 'not tested'"
    layers = [
        base.mark_line(**_RULE | {"strokeWidth": 1, "strokeDash": [3, 3]}).encode(
            y_axis("threshold", metric)
        ),
        values.mark_line(**_RULE).transform_filter(tested),
        values.mark_circle(**_DOT | {"size": 15}).transform_filter(tested),
        values.mark_point(**_DOT | {"size": 25, "strokeWidth": 1}).transform_filter(f"!({tested})"),
        values.mark_point(**_DOT | {"size": 90})
        .encode(color=alt.value(marks.RED))
        .transform_filter("datum.status == 'alert'"),
        base.mark_rule(**_RULE | {"opacity": 0.4})
        .encode(color=alt.value(marks.RED))
        .transform_filter("datum.status == 'alert' && !isValid(datum.value)"),
    ]
    return layer_chart(layers, title, note, width=520)


def calibration(table: pl.DataFrame, title: str, actual: str) -> Chart:
    """Return a chart of each bin's mean actual, with its interval, against its mean prediction.

    `table` is a result of `rm.calibration`, with a `model` column. `actual` is the name to show.
    """
    table, colour = marks.colour_encoding(
        table.select("model", "bin", "n", "mean_predicted", "mean_actual", "lower", "upper"),
        "model",
    )
    base = base_chart(table).encode(
        x_axis("mean_predicted", "mean prediction"),
        color=colour,
        tooltip=["bin:N", "n:Q", "mean_predicted:Q", "mean_actual:Q"],
    )
    predicted = table["mean_predicted"].filter(table["mean_predicted"].is_finite())
    layers = [
        marks.diagonal(predicted.min(), predicted.max()),
        base.mark_rule(**_RULE).encode(y_axis("lower", f"mean {actual}"), alt.Y2("upper:Q")),
        base.mark_circle(**_DOT).encode(y_axis("mean_actual", f"mean {actual}")),
    ]
    return layer_chart(
        layers, title, "Dots below the dashed line are predictions that are too high"
    )


def calibration_by_feature(table: pl.DataFrame, title: str) -> Chart:
    """Return a dot plot of mean prediction minus mean actual, with intervals, by feature bin.

    `table` is a result of `rm.calibration` by a feature, with a `model` column.
    """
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
    return dot_plot(rows, title, "mean prediction − mean actual", at=0)


def lift(table: pl.DataFrame, title: str, binned_by: str, actual: str) -> Chart:
    """Return a line chart of the mean actual, prediction and any baseline in equal-weight bins.

    `table` is a result of `rm.lift`, with a `model` column. Its totals are divided by the weight.
    """
    weight = pl.col("weight")
    has_one_model = table["model"].n_unique() <= 1
    table = table.with_columns(
        place=pl.int_range(1, pl.len() + 1).over("model"),
        **{end: pl.col(end) * pl.col("expected") / weight for end in ("lower", "upper")},
    )
    names = {"actual": "actual", "expected": "predicted", "baseline_expected": "baseline"}
    lines = pl.concat(
        table.select(
            "place",
            "bin",
            line=pl.lit(name) if has_one_model else pl.format("{}: {}", "model", pl.lit(name)),
            value=pl.col(total) / weight,
            **{end: pl.when(total == "actual").then(end) for end in ("lower", "upper")},
        )
        for total, name in names.items()
        if total in table.columns
    )
    lines, colour = marks.colour_encoding(lines, "line")
    bin_axis = alt.X("place:O", title=f"bins of equal weight, by {binned_by}").axis(
        labelAngle=0, labelOverlap=True
    )
    base = base_chart(lines).encode(bin_axis, color=colour, tooltip=["line:N", "bin:N", "value:Q"])
    layers = [
        base.mark_rule(**_RULE | {"opacity": 0.6}).encode(
            y_axis("lower", f"mean {actual}"), alt.Y2("upper:Q")
        ),
        base.mark_line(**_RULE).encode(y_axis("value", f"mean {actual}")),
        base.mark_circle(**_DOT | {"size": 30}).encode(y_axis("value", f"mean {actual}")),
    ]
    return layer_chart(layers, title)


def lorenz(curves: pl.DataFrame, actual: str) -> Chart:
    """Return a chart of Lorenz curves, one for each `line`, with the diagonal for reference.

    `curves` has `line`, and the cumulative shares `weight` and `actual`.
    """
    curves, colour = marks.colour_encoding(curves, "line")
    lines = (
        base_chart(curves.with_row_index("order"))
        .mark_line(**_RULE)
        .encode(
            x_axis(
                "weight", "share of the weight, lowest predictions first", domain=[0, 1], padding=0
            ).axis(format="%", tickCount=5),
            y_axis("actual", f"share of {actual}", domain=[0, 1], padding=0).axis(
                format="%", tickCount=5
            ),
            color=colour,
            order="order:Q",
        )
    )
    return layer_chart(
        [marks.diagonal(0, 1), lines],
        "Lorenz curve",
        "The further below the dashed line, the better the ordering",
        height=300,
    )


def change_by_segment(table: pl.DataFrame, metric: str, top: int) -> Chart:
    """Return a bar chart of how much each segment added to the change in a metric.

    `table` has each `segment` with two effects, each drawn as a bar: `mix`, from its share of the
    rows, and `within`, from its errors. Segments beyond the `top` largest are added up as one.
    """
    table = table.sort(
        pl.col("mix").abs() + pl.col("within").abs(), descending=True, maintain_order=True
    ).select("segment", "mix", "within")
    if table.height > top + 1:
        rest = table[top:].select(
            pl.lit(f"the other {table.height - top:,}").alias("segment"), pl.sum("mix", "within")
        )
        table = pl.concat([table[:top], rest])
    parts = table.with_row_index("rank").rename(
        {"within": "its errors changed", "mix": "its share of the rows changed"}
    )
    parts = parts.unpivot(
        ["its errors changed", "its share of the rows changed"],
        index=["segment", "rank"],
        variable_name="part",
    )
    parts, segment_axis, height = marks.segment_axis(parts, 2)
    parts, colour = marks.colour_encoding(parts, "part")
    bars = (
        base_chart(parts)
        .mark_bar(aria=False)
        .encode(
            segment_axis.scale(paddingInner=0.25),
            x_axis("value", f"effect on the overall {metric}", zero=True).stack(None),
            alt.YOffset("part:N", sort=None),
            color=colour,
            tooltip=["segment:N", "part:N", "value:Q"],
        )
    )
    return layer_chart(
        [bars, reference_line("x", 0)], f"What moved the {metric}", width=280, height=height
    )


def coverage(table: pl.DataFrame) -> Chart:
    """Return a line chart of the share of actuals at or below each quantile, against its level.

    `table` has `line`, `quantile`, `n`, `below`, and its interval `lower` and `upper`.
    """
    table, colour = marks.colour_encoding(
        table.select("line", "quantile", "n", "below", "lower", "upper"), "line"
    )
    level_axis = x_axis("quantile", "quantile level", domain=[0, 1]).axis(format="%", tickCount=5)
    base = base_chart(table).encode(
        level_axis, color=colour, tooltip=["line:N", "quantile:Q", "n:Q", "below:Q"]
    )
    below, lower = (
        y_axis(field, "actuals at or below it", domain=[0, 1]).axis(format="%", tickCount=5)
        for field in ("below", "lower")
    )
    layers = [
        marks.diagonal(0, 1),
        base.mark_rule(**_RULE | {"opacity": 0.6}).encode(lower, alt.Y2("upper:Q")),
        base.mark_line(**_RULE).encode(below),
        base.mark_circle(**_DOT | {"size": 25}).encode(below),
    ]
    return layer_chart(
        layers, "Coverage by level", "Above the dashed line, the quantile is too high"
    )


def pit(table: pl.DataFrame) -> Chart:
    """Return a bar chart of a probability integral transform histogram, flat if calibrated.

    `table` comes from `pit_histogram`, and has each bin's `start`, `end` and `share`.
    """
    bars = (
        base_chart(table)
        .mark_rect(color=BLUE, stroke=GREY, strokeWidth=0.5, aria=False)
        .encode(
            x_axis("start", "share of samples below the actual", domain=[0, 1], padding=0).axis(
                format="%", tickCount=5
            ),
            y_axis("share", "share of rows", zero=True, padding=0, nice=True).axis(
                format="%", tickCount=4
            ),
            alt.X2("end:Q"),
            y2=alt.datum(0),
            tooltip=["share:Q"],
        )
    )
    note = "Flat if calibrated; a U means too narrow, a hump too wide"
    return layer_chart(
        [bars, reference_line("y", 1 / table.height)],
        "Where the actuals fall among their samples",
        note,
    )
