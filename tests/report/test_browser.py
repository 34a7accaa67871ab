"""How the report looks and behaves in a browser."""

import re
import shutil

import polars as pl
import pytest
from pages import EVENTS, report_of_event
from playwright.sync_api import sync_playwright
from support import MARKUP, sample

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """A page with markup and control characters in every name, six metrics and 200 segments."""
    key = pl.format("{} {}", pl.col("t") % 200, pl.lit(MARKUP + "\x0b"))
    frame = sample(4000).with_columns(pl.col("y", "p", "hi") * 1000, h=key)
    y, p, h = MARKUP, MARKUP + "p", MARKUP + "h"
    metrics = ["mae", "rmse", "r2", "bias", "mape", "median_ae"]
    report = frame.rename({"y": y, "p": p, "h": h}).reg.report(
        y, [p, "hi"], by=h, features=[h], metrics=metrics, index="t", every=1000, resamples=40
    )
    path = tmp_path_factory.mktemp("page") / "report.html"
    report.save(path)
    return path.as_uri()


def opened(browser, address, width=1200, **options):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
    page.goto(address)
    return page


def test_the_page_loads_nothing_and_keeps_text_as_text(browser, address):
    page, events = browser.new_page(offline=True), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(address)
    assert events == [address]
    assert page.inner_text("h1") == f"Predictions of {MARKUP}"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)


@pytest.mark.parametrize(
    ("width", "media"), [(320, "screen"), (360, "screen"), (700, "print"), (1200, "screen")]
)
def test_no_column_is_lost_and_chart_text_is_readable(browser, address, width, media):
    page = opened(browser, address, width)
    page.emulate_media(media=media)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    lost = """[...document.querySelectorAll("td")].filter(cell => {
        const own = cell.getBoundingClientRect(), box =
        cell.closest(".table").getBoundingClientRect(); const spills = own.right > box.right + 1 ||
        cell.scrollWidth > cell.clientWidth + 1; return cell.textContent && (spills || own.width ==
        0);
    }).length"""
    assert page.evaluate(lost) == 0
    sizes = """[...document.querySelectorAll("svg text")].map(
        text => parseFloat(text.getAttribute("font-size")) *
        text.ownerSVGElement.getScreenCTM().a)"""
    assert min(page.evaluate(sizes)) >= 11
    if media == "print":
        assert page.evaluate(
            "[...document.querySelectorAll('.rows')].every(r => r.scrollHeight <= "
            "r.clientHeight + 1)"
        )


def test_search_finds_a_segment_and_a_column_sorts(browser, address):
    page = opened(browser, address)
    rows = page.locator(".searchable tbody tr:visible")
    page.get_by_role("searchbox").fill("137 <IMG")
    assert rows.count() == 1
    assert rows.inner_text().startswith(f"137 {MARKUP}")
    page.get_by_role("searchbox").fill("")
    page.locator(".searchable th").last.click()
    values = [
        float(text.replace(",", "")) for text in rows.locator("td:last-child").all_inner_texts()
    ]
    assert len(values) == 200
    assert values == sorted(values)


def test_the_page_reads_without_its_script_and_follows_dark_mode(browser, address):
    page = opened(browser, address, java_script_enabled=False)
    assert page.locator(".searchable tbody tr:visible").count() == 200
    page = opened(browser, address, color_scheme="dark")
    colours = (
        "[getComputedStyle(document.body).backgroundColor, "
        "getComputedStyle(document.querySelector('svg text')).fill]"
    )
    page.wait_for_load_state()
    background, text = (
        max(map(int, re.findall(r"\d+", c)), default=255) for c in page.evaluate(colours)
    )
    assert background < 60 < 200 < text


def test_an_exact_match_comes_first_and_a_printed_page_shows_the_search(browser, tmp_path):
    frame = sample(4000).with_columns(store=pl.format("store {}", pl.col("t") % 200))
    frame.reg.report("y", "p", by="store").save(tmp_path / "page.html")
    page = opened(browser, (tmp_path / "page.html").as_uri())
    page.get_by_role("searchbox").fill("store 1")
    assert page.locator(".searchable tbody tr:visible td").first.inner_text() == "store 1"
    page.emulate_media(media="print")
    assert page.locator("output:visible").inner_text() == "111 of 200 found for “store 1”"


@pytest.fixture(scope="module")
def many_models(tmp_path_factory):
    """A page with 12 models, a long name with underscores, and two keys."""
    frame = sample(3000).with_columns(
        channel=pl.when(pl.col("t") % 2 == 0)
        .then(pl.lit("HA"))
        .otherwise(pl.lit("offline_travel_agent")),
        store=pl.col("t") // 2 % 40,
        **{f"gradient_boosting_{i}": pl.col("p") + i for i in range(12)},
    )
    report = frame.reg.report(
        "y", "^gradient.*$", by=["channel", "store"], metrics="mae", resamples=40
    )
    report.save(path := tmp_path_factory.mktemp("page") / "report.html")
    return path.as_uri()


def test_a_search_is_forgiving_and_its_match_is_in_view(browser, many_models):
    page = opened(browser, many_models)
    box = page.locator(".searchable").last
    for act in (
        lambda: box.locator("th").last.dispatch_event("click"),
        lambda: box.locator("input").fill("ha 2"),
    ):
        box.locator(".rows").evaluate("rows => rows.scrollTop = 900")
        act()
        assert box.locator(".rows").evaluate("rows => rows.scrollTop") == 0
    assert box.locator("tbody tr:visible td").first.inner_text() == "HA / 2"
    page.goto("about:blank")
    page.go_back()
    is_filtered = box.locator("tbody tr:visible").count() < 80
    assert bool(box.locator("input").input_value()) == is_filtered


def test_a_long_name_breaks_at_an_underscore(browser, many_models):
    page = opened(browser, many_models, 1100)
    lines = page.locator("svg tspan").all_text_contents()
    assert {line for line in lines if line.startswith("offline")} == {"offline_travel_"}
    lines_of_pieces = """[...document.querySelectorAll("td:first-child")]
        .filter(cell => cell.textContent == "offline_travel_agent")
        .flatMap(cell => [...cell.childNodes].filter(node => node.data))
        .map(node => { const range = new Range(); range.selectNode(node);
            return range.getClientRects().length })"""
    assert set(page.evaluate(lines_of_pieces)) == {1}


@pytest.mark.parametrize("width", [360, 1200])
def test_every_column_can_be_sorted_by_without_scrolling_sideways(browser, many_models, width):
    page = opened(browser, many_models, width)
    box = page.locator(".searchable").last
    menu = box.get_by_label("Sort by")
    assert menu.is_visible() != box.locator("th button").last.is_visible()
    if menu.is_visible():
        menu.select_option(label="gradient_boosting_11 ↑")
    else:
        box.locator("th").last.click()
    values = [*map(float, box.locator("td:last-child").all_text_contents())]
    assert values == sorted(values)
    assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize("width", [360, 1200])
@pytest.mark.parametrize("event", EVENTS)
def test_the_first_three_findings_say_what_happened_where_and_when(browser, tmp_path, event, width):
    report_of_event(event).save(tmp_path / "page.html")
    page = opened(browser, (tmp_path / "page.html").as_uri(), width)
    findings = page.locator(".findings li")
    assert all(words in " ".join(findings.all_inner_texts()[:3]) for words in EVENTS[event])
    third = findings.nth(2).bounding_box()
    assert third["y"] + third["height"] < 800
    assert page.evaluate("document.documentElement.scrollWidth") == width
