"""Charts and the report."""

import datetime as dt
import html
import json
import math
import re
import shutil
import sys

import polars as pl
import pytest
import vl_convert
from playwright.sync_api import sync_playwright
from support import ROOT, sample

import polars_regmetrics as rm

HOUSES = pl.read_csv(ROOT / "examples" / "ames.csv", try_parse_dates=True)
MARKUP = "<img src=x onerror=alert(1)>'\"\\ {{7*7}} a.b[0] 서울</svg>"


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


@pytest.mark.parametrize("rows", [0, 1, 200])
def test_charts_draw_whatever_the_names(rows):
    names = {"y": MARKUP, "p": MARKUP + "p", "h": MARKUP + "h"}
    frame = sample(200).head(rows).with_columns(pl.col("h") + MARKUP).rename(names)
    drawings = [vl_convert.vegalite_to_svg(c.to_dict()) for c in charts(frame, *names.values())]
    assert not any("<img" in drawing for drawing in drawings)
    assert MARKUP in html.unescape(drawings[0])


def test_a_chart_over_time_shows_the_local_clock():
    frame = pl.DataFrame({"y": [1], "t": dt.datetime(1970, 1, 2)})
    frame = frame.with_columns(pl.col("t").dt.replace_time_zone("Asia/Seoul"))
    spec = frame.reg.plot.over_time("y", 0, index="t", every="1d", period="1d").to_dict()
    assert [row["time"] for data in spec["datasets"].values() for row in data] == [86_400_000]


def test_a_chart_over_time_takes_many_buckets():
    spec = sample(6000).reg.plot.over_time("y", "p", index="t", every=1, period=5).to_dict()
    assert [len(data) for data in spec["datasets"].values()] == [6000]


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "altair", None)
    with pytest.raises(ModuleNotFoundError, match=r"polars-regmetrics\[plot\]"):
        sample().reg.plot.residuals("y", "p")
    with pytest.raises(ModuleNotFoundError, match=r"polars-regmetrics\[plot\]"):
        sample().reg.report("y", "p")


def findings(report, tmp_path):
    report.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(page.encode()) < 3_000_000
    assert html.escape(page) in report._repr_html_()
    return html.unescape("\n".join(re.findall("<li[^>]*>(.*)</li>", page)))


def test_findings_on_house_prices(tmp_path):
    models = pl.selectors.by_name("linear", "forest", "boosting")
    report = HOUSES.reg.report("price", models, by="neighborhood", features=["living_area", "sold"])
    text = findings(report, tmp_path)
    mae = (HOUSES["boosting"] - HOUSES["price"]).abs().mean()
    assert text.startswith(f"“boosting” has the best MAE: {round(mae, -2):,.0f} ")
    assert "better than “forest” and “linear”" in text
    assert "weak spot is living_area ≥" in text
    assert "There is no R² in 1 segment" in text


@pytest.mark.parametrize(
    ("frame", "options", "words"),
    [
        (sample(1), {}, "because the actual has no spread"),
        (sample(200).with_columns(y=5), {}, "no R² in 3 segments"),
        (sample(200).with_columns(p=None), {}, "No model has a usable MAE"),
        (sample(200).with_columns(p=math.nan), {}, "'p' is NaN"),
        (sample(200).with_columns(p="y"), {}, "The MAE of “p” is 0."),
        (sample().clear(), {}, "No model has a usable MAE"),
        (
            sample(200).with_columns(base=pl.col("p") + 1e-9),
            {"predicted": ["p", "base"], "metrics": "r2"},
            "best R²",
        ),
        (sample(200).with_columns(base="p"), {"predicted": ["p", "base"]}, "cannot tell"),
        (
            sample(200),
            {"weights": "w", "cluster": pl.col("t") // 5, "metrics": "median_ae"},
            "median_ae",
        ),
        (sample(2000), {}, "none is clearly worse"),
        (sample(200), {"cluster": "g"}, "at least 10 clusters"),
        (sample(2000).with_columns(y=pl.col("y") * (pl.col("q") > 0.8)), {}, "MAE favours"),
        (
            sample(2000).with_columns(y=pl.col("p") + pl.col("q") - 0.5 + 50 * (pl.col("p") > 30)),
            {},
            "clearly off on average in 1 of 10",
        ),
        (
            sample(2000).with_columns(easy=pl.when(pl.col("y") < 4).then("base")),
            {"predicted": ["easy", "p"]},
            "“p” is best on the rows that all models predict",
        ),
        (sample(200), {"predicted": ["p", -5], "metrics": "rmsle"}, "no RMSLE for “literal”"),
        (sample(200), {"by": pl.duration(days="g")}, "Of 3 segments"),
        (sample(150_000), {"by": pl.col("t") % 10_000}, "Of 10,000 segments"),
    ],
)
def test_odd_data_gives_a_sensible_page(frame, options, words, tmp_path):
    usual = {"actual": "y", "predicted": "p", "by": "g", "features": ["h", "q"]}
    assert words in findings(rm.report(frame, **usual | options), tmp_path)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_in_a_browser(tmp_path):
    frame = sample(2000).with_columns(
        pl.col("h") + MARKUP, p=pl.when(h="a").then(pl.col("p") * 2).otherwise("p")
    )
    y, p, h = MARKUP, MARKUP + "p", MARKUP + "h"
    frame = frame.rename({"y": y, "p": p, "h": h})
    frame.reg.report(y, [p, "hi"], by=h, features=[h]).save(tmp_path / "report.html")
    address = (tmp_path / "report.html").as_uri()
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        for width in (1200, 360):
            page, events = (
                browser.new_page(viewport={"width": width, "height": 800}, offline=True),
                [],
            )
            page.on("request", lambda request, events=events: events.append(request.url))
            page.on("console", lambda message, events=events: events.append(message.text))
            page.goto(address)
            assert events == [address]
            assert page.inner_text("h1") == f"Predictions of {MARKUP}"
            assert f"a{MARKUP}" in page.inner_text("main")
            assert page.locator("img, script").count() == 0
            assert page.locator("figure > svg").count() == 5
            assert page.evaluate("document.documentElement.scrollWidth") == width
