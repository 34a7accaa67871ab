"""Charts."""

import datetime as dt
import html
import json
import math
import sys
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import vl_convert
from simulated import equal_models
from support import MARKUP, quietly, sample

import polars_regmetrics as rm

pytestmark = pytest.mark.filterwarnings("ignore:.*could not be judged")


def charts(frame, y="y", p="p", key="h"):
    plot = frame.reg.plot
    return [
        plot.actual_vs_predicted(y, p),
        plot.residuals(y, p, weights="w"),
        plot.error_distribution(y, p),
        plot.segments(y, [p, "base"], by=key, metric="r2"),
        plot.over_time(
            y, p, index=(pl.col("t") % 50).cast(pl.Date), every="1d", period="7d", by=key
        ),
        plot.calibration(y, [p, "base"]),
        plot.calibration(y, p, feature=key),
        plot.residuals(y, p, feature=key, log=True),
        plot.residuals(y, p, feature=pl.col("t").cast(pl.Date)),
        plot.actual_vs_predicted(y, p, log=True),
    ]


@pytest.mark.filterwarnings("ignore:.*came out NaN")
def test_charts_stay_small_and_keep_the_outlier():
    frame = sample(300_000)
    frame = frame.with_columns(frame["p"].scatter([5, 6], [1e6, math.nan]))
    specs = [json.dumps(chart.to_dict(), allow_nan=False) for chart in charts(frame.lazy())]
    assert max(map(len, specs)) < 100_000
    for spec in map(json.loads, specs[:3]):
        cells = [row for data in spec["datasets"].values() for row in data if "rows" in row]
        assert sum(cell["rows"] for cell in cells) == 299_999
        far = max(cells, key=lambda cell: cell.get("x") or cell["x_end"])
        assert (far["rows"], far.get("x") or far["x_end"]) == (1, pytest.approx(1e6, rel=1e-4))
        assert "1 row of bad data" in spec["title"]["subtitle"]


@pytest.mark.slow
@pytest.mark.parametrize("rows", [0, 1, 200])
def test_charts_draw_whatever_the_names(rows):
    names = {"y": MARKUP, "p": MARKUP + "p", "h": MARKUP + "h"}
    frame = sample(200).head(rows).with_columns(pl.col("h") + MARKUP + "\x0b\x00").rename(names)
    drawings = [vl_convert.vegalite_to_svg(c.to_dict()) for c in charts(frame, *names.values())]
    assert not any("<img" in drawing for drawing in drawings)
    assert MARKUP in html.unescape(drawings[0])


def test_a_chart_over_time_shows_the_local_clock():
    frame = pl.DataFrame({"y": [1], "t": dt.datetime(1970, 1, 2)})
    frame = frame.with_columns(pl.col("t").dt.replace_time_zone("Asia/Seoul"))
    chart = frame.reg.plot.over_time("y", 0, index="t", every="1d", period="1d")
    assert rows_of(chart, "time")["time"].to_list() == [86_400_000]


def test_a_chart_over_time_takes_many_buckets():
    spec = sample(6000).reg.plot.over_time("y", "p", index="t", every=1, period=5).to_dict()
    assert [len(data) for data in spec["datasets"].values()] == [6000]


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "altair", None)
    with pytest.raises(ModuleNotFoundError, match=r"polars-regmetrics\[plot\]"):
        sample().reg.plot.residuals("y", "p")
    with pytest.raises(ModuleNotFoundError, match=r"polars-regmetrics\[plot\]"):
        sample().reg.report("y", "p")


def rows_of(chart, field):
    (rows,) = (rows for rows in chart.to_dict()["datasets"].values() if rows and field in rows[0])
    return pl.DataFrame(rows, infer_schema_length=None)


def drawn_text(chart):
    svg = ElementTree.fromstring(vl_convert.vegalite_to_svg(chart.to_dict()))
    return ["".join(text.itertext()) for text in svg.iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("metric", ["mae", "r2", "bias"])
def test_segments_are_drawn_worst_first(metric):
    error = (pl.col("a") - pl.col("y") - 1) * pl.col("segment").replace_strict({0: 2, 1: 4, 2: 1})
    frame = equal_models("normal", 3, 300).with_columns(a=pl.col("y") + error)
    chart = rm.plot(frame).segments("y", "a", by="segment", metric=metric, top=2)
    assert [text for text in drawn_text(chart) if text in ("0", "1", "2")][-2:] == ["1", "0"]


def test_small_biased_segments_are_worse_than_large_unbiased_ones():
    large, small = equal_models("normal", 30, 500), equal_models("normal", 30, 8)
    frame = pl.concat([large, small.with_columns(pl.col("segment") + 30, pl.col("a") - 2)])
    chart = frame.reg.plot.segments("y", "a", by="segment", metric="bias")
    assert rows_of(chart, "segment")["segment"].cast(int).min() == 30


def test_a_prediction_that_is_too_high_has_a_positive_gap():
    frame = sample(400).with_columns(
        p=pl.col("y") + pl.col("q") / 10 + pl.when(h="a").then(3).otherwise(-3)
    )
    rows = rows_of(frame.reg.plot.calibration("y", "p", feature="h"), "segment")
    assert rows["value"].to_list() == pytest.approx([3, -3], abs=0.1)
    assert rows["value"].is_between(rows["lower"], rows["upper"]).all()


def test_long_names_stay_apart():
    frame = sample(300).with_columns(pl.format("{}{}", pl.lit("x" * 39), "h").alias("h"))
    plot = frame.reg.plot
    lines = drawn_text(plot.over_time("y", ["p", "base"], index="t", period=None, every=50, by="h"))
    assert len({text for text in lines if "xxx" in text}) == 4
    assert (
        len(
            {
                text
                for text in drawn_text(plot.segments("y", ["p", "base"], by="h"))
                if "xxx" in text
            }
        )
        == 2
    )


def test_many_segments_of_calibration():
    chart = quietly(sample(6000).reg.plot.calibration, "y", "p", by=pl.col("t") % 600, bins=30)
    assert rows_of(chart, "bin")["n"].sum() == 6000


def test_the_diagonal_does_not_stretch_the_axes():
    frame = sample(500).with_columns(y=2 + 2 * pl.col("q"), p=16 * pl.col("scale") - 23)
    datasets = frame.reg.plot.actual_vs_predicted("y", "p").to_dict()["datasets"].values()
    assert all(2 <= row["x"] <= 4 for rows in datasets for row in rows if "y" not in row)


@pytest.mark.parametrize("n", [50, 150_000])
def test_the_lorenz_curves_areas_give_gini(n):
    frame = sample(n).with_columns(
        pl.col("p").round(2), y=pl.col("y") * (pl.col("q") < pl.col("p") / 100)
    )
    rows = rows_of(frame.reg.plot.lorenz("y", "p", weights="w"), "line")
    model, perfect = (
        0.5 - np.trapezoid(curve["actual"], curve["weight"]) for curve in rows.partition_by("line")
    )
    assert model / perfect == pytest.approx(
        frame.select(rm.gini("y", "p", weights="w")).item(), abs=1e-3
    )


def test_the_pit_is_flat_just_if_the_samples_are_calibrated():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "y": rng.poisson(3, 20_000),
            "good": rng.poisson(3, (20_000, 7)),
            "low": rng.poisson(1, (20_000, 7)),
        }
    )
    assert rows_of(frame.reg.plot.pit("y", "good"), "share")["share"].to_list() == pytest.approx(
        [0.1] * 10, abs=0.01
    )
    assert rows_of(frame.reg.plot.pit("y", "low"), "share")["share"].is_sorted()


def test_ranks_lift_and_change_draw_their_tables():
    frame, plot = sample(900), sample(900).reg.plot
    ranks = rows_of(plot.ranks("y", ["base", "p"], per=pl.col("t") // 30), "segment")
    assert ranks["segment", "model"].rows() == [
        ("p", "may be the best"),
        ("base", "is not the best"),
    ]
    lift = rows_of(plot.lift("y", "p", bins=1, baseline="base"), "line")
    assert lift["value"].to_list() == pytest.approx(frame["y", "p", "base"].mean().row(0))
    after = frame.with_columns(p=pl.col("p") + 9 * (pl.col("g") == 2))
    change = rows_of(plot.change(after, "y", "p", by="g", metric="bias"), "part")
    assert change.filter(pl.col("value").abs() > 1e-9)["segment", "part"].rows() == [
        ("2", "its errors changed")
    ]


def dots(chart):
    spec = chart.to_dict()
    cells = [row for data in spec["datasets"].values() for row in data if "rows" in row]
    return pl.DataFrame(cells), spec["layer"][0]["encoding"], spec["title"]["subtitle"]


FEW = pl.DataFrame(
    {
        "y": [1, 10, 100, 0, 5],
        "p": [2, 5, 400, 3, 5],
        "area": [10, 100, 1000, 50, None],
        "kind": ["b", "b", "a", "b", None],
        "day": [dt.date(2020, 1, d) for d in (1, 2, 3, 4, 5)],
    }
)


def test_errors_are_drawn_against_a_number_a_category_or_a_date():
    cells, _, note = dots(FEW.reg.plot.residuals("y", "p", feature="area"))
    assert sorted(cells["x", "y"].rows()) == [(10, 1), (50, 3), (100, -5), (1000, 300)]
    assert "1 row of bad data, or without the feature" in note
    cells, axes, _ = dots(FEW.reg.plot.residuals("y", "p", feature="kind"))
    assert dict(cells.group_by("x").agg(pl.sum("rows")).rows()) == {"a": 1, "b": 3, "(missing)": 1}
    assert (cells.filter(x="a")["y"].item(), axes["x"]["type"]) == (300, "nominal")
    cells, axes, _ = dots(FEW.reg.plot.residuals("y", "p", feature="day", log=True))
    assert pl.from_epoch(cells.sort("y")["time"], "ms")[-1] == dt.datetime(2020, 1, 3)
    assert axes["x"]["type"] == "temporal"


def test_logarithmic_axes_have_true_values_and_count_what_they_cannot_show():
    charts_and_dots = [
        (FEW.reg.plot.actual_vs_predicted, [(2, 1), (5, 5), (5, 10), (400, 100)]),
        (FEW.reg.plot.residuals, [(2, 2), (5, 0.5), (5, 1), (400, 4)]),
    ]
    for draw, expected in charts_and_dots:
        cells, axes, note = dots(draw("y", "p", log=True))
        assert sorted(cells.select(pl.col("x", "y").round(9)).rows()) == expected
        assert {axes[name]["scale"]["type"] for name in "xy"} == {"log"}
        assert "1 row of bad data, or not above 0" in note
