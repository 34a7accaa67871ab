"""What the report's template draws."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import vl_convert

from .charts import Chart
from .words import number

LISTED = 30  # rows of a table that could be long

Cell: TypeAlias = str | int | float | tuple[str, str] | None  # a pair is a value and its interval


class Table:
    def __init__(
        self,
        header: Sequence[str],
        rows: Iterable[Sequence[Cell]],
        *,
        text_columns: int = 1,
        wide: bool = False,
    ) -> None:
        self.header, self.text_columns, self.wide = header, text_columns, wide
        self.rows = [[_formatted(cell) for cell in row] for row in rows]


def _formatted(cell: Cell) -> str | tuple[str, str]:
    if isinstance(cell, str | tuple):
        return cell
    return f"{cell:,}" if isinstance(cell, int) else number(cell)


@dataclass
class Section:
    title: str
    findings: list[str]  # for the top of the page
    explanation: str
    tables: list[Table] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    is_warning: bool = False

    @property
    def drawings(self) -> list[str]:
        axis = {"gridColor": "#eceef1", "labelFontSize": 11, "titleFontSize": 12, "titleLimit": 260}
        config = {"axis": axis | {"titleFontWeight": "normal"}, "view": {"stroke": None}}
        return [vl_convert.vegalite_to_svg(c.to_dict() | {"config": config}) for c in self.charts]
