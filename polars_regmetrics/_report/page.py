"""The parts of the report's page (findings, tables, figures, sections) that the template reads."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from .._core.lazy import Chart, alt, vl_convert
from .._plot.formatting import format_number, sanitize_text, split_at_underscores
from .._results.caveats import as_sentence

Cell: TypeAlias = str | int | float | tuple[str, str] | None  # a pair is a value and its interval

# Narrow with large type, so that a chart stays readable when it is shrunk to fit a phone.
_CHART_WIDTH = 330
_LONG_NUMBER = re.compile(r"\d+\.\d{3,}(e-\d+)?")
_TEXT_STYLE = {
    "labelFontSize": 13,
    "titleFontSize": 13,
    "labelColor": "currentColor",
    "titleColor": "currentColor",
}
_LINE_STYLE = {
    "gridColor": "currentColor",
    "gridOpacity": 0.1,
    "domainColor": "#8a93a0",
    "tickColor": "#8a93a0",
}
_MAX_WORD_LENGTH = 16
_CHART_CONFIG = {
    "background": "transparent",
    "axis": _TEXT_STYLE | _LINE_STYLE | {"titleFontWeight": "normal", "titleLimit": 280},
    "legend": _TEXT_STYLE,
    "view": {"stroke": None},
}


class Finding(NamedTuple):
    """A short conclusion for the top of the page. `Report.findings` lists the values of `kind`."""

    kind: str
    text: str
    flagged: bool = False  # it says that something is wrong
    unjudged: str = ""  # if it says that something could not be judged, a few words on what


def inconclusive_finding(kind: str, topic: str, reason: str, detail: str = "") -> Finding:
    """Return a finding that reads "<Topic> could not be judged, because <reason>. <detail>"."""
    text = as_sentence(f"{topic} could not be judged, because {reason}")
    return Finding(kind, f"{text} {detail}".rstrip(), unjudged=topic)


class Table:
    """A table on the page, with its cells formatted as text.

    The first `text_columns` columns hold text, and the rest numbers. A `searchable` table gets a
    search box and can be sorted. `marked` holds the positions, from 0, of the rows to highlight.
    """

    def __init__(
        self,
        caption: str,
        header: Sequence[str],
        rows: Iterable[Sequence[Cell]],
        *,
        text_columns: int = 1,
        searchable: bool = False,
        marked: Collection[int] = (),
    ) -> None:
        self.caption = caption
        self.header = [sanitize_text(name) for name in header]
        self.text_columns = text_columns
        self.searchable = searchable
        self.marked = marked
        self.rows = [[_format_cell(cell) for cell in row] for row in rows]
        self._longest_word_lengths = [
            max((len(word) for cell in column for word in _split_into_words(cell)), default=0)
            for column in zip(self.header, *self.rows, strict=True)
        ]

    @property
    def width(self) -> int:
        """The approximate width in pixels that the table needs. With less, rows become cards."""
        return sum(
            10 + 9 * min(longest, _MAX_WORD_LENGTH) for longest in self._longest_word_lengths
        )

    @property
    def breaking_columns(self) -> list[int]:
        """The positions, from 1, of the columns with a word so long that it may wrap anywhere."""
        return [
            i
            for i, longest in enumerate(self._longest_word_lengths, 1)
            if longest > _MAX_WORD_LENGTH
        ]

    @staticmethod
    def split_at_break_points(text: str) -> list[str]:
        """Return `text` split after its underscores, where a line may then break.

        A text without a long word comes back whole, as a list of one.
        """
        return split_at_underscores(text, _MAX_WORD_LENGTH)

    @property
    def css_header(self) -> list[str]:
        """The column names for use in CSS strings, with every character escaped as a hex code."""
        breakable = (name.replace("_", "_\N{ZERO WIDTH SPACE}") for name in self.header)
        return ["".join(f"\\{ord(character):x} " for character in name) for name in breakable]


def _split_into_words(cell: str | tuple[str, str]) -> list[str]:
    """Return a formatted cell's words, split at spaces and, in long names, after underscores."""
    return " ".join(Table.split_at_break_points(cell) if isinstance(cell, str) else cell).split()


def _format_cell(cell: Cell) -> str | tuple[str, str]:
    """Return a cell as display text: a number formatted, or a string sanitized.

    A (value, interval) pair stays a pair, unless its interval is "": then the value comes alone.
    """
    if isinstance(cell, tuple):
        return cell if cell[1] else cell[0]
    if isinstance(cell, str):
        return sanitize_text(cell)
    return f"{cell:,}" if isinstance(cell, int) else format_number(cell)


class Figure(NamedTuple):
    """A rendered chart: its title, the note that goes with it, and its SVG markup."""

    title: str
    note: str
    svg: str


@dataclass
class Section:
    """One titled part of the page, with a paragraph of explanation, tables and charts."""

    title: str
    findings: list[Finding]  # shown at the top of the page
    explanation: str
    tables: list[Table] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    points: list[str] = field(default_factory=list)  # a list under the explanation

    @property
    def figures(self) -> list[Figure]:
        """The section's charts rendered to SVG, one `Figure` for each."""
        return [_render_figure(chart) for chart in self.charts]


def _render_figure(chart: Chart) -> Figure:
    """Render a chart in the page's style, and return its title, subtitle and SVG as a `Figure`."""
    with alt.data_transformers.enable("default"):  # whichever the user has enabled
        spec = chart.to_dict(validate=False)
    title = spec.pop("title")
    spec |= {
        "config": _CHART_CONFIG,
        "width": _CHART_WIDTH,
        "autosize": {"type": "fit-x", "contains": "padding"},
    }
    svg = re.sub("<[^>]*>", _round_numbers_in_tag, vl_convert.vegalite_to_svg(spec))
    return Figure(title["text"], title.get("subtitle", ""), svg)


def _round_numbers_in_tag(tag: re.Match[str]) -> str:
    """Return the matched SVG tag with its long decimal numbers rounded to two places.

    That is precise enough for pixels, and makes a drawing much smaller.
    """
    return _LONG_NUMBER.sub(lambda number: f"{round(float(number[0]), 2):g}", tag[0])
