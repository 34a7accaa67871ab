"""A condition on one feature: in words, as an expression, and as plain data."""

import datetime as dt
import json
import math
from dataclasses import asdict, dataclass
from typing import Literal, TypeAlias

import polars as pl

from .._requests.request import Request

FeatureKind: TypeAlias = Literal[
    "number", "number as text", "date", "datetime", "clock", "duration", "text"
]
_TEMPORAL_KINDS: dict[object, FeatureKind] = {
    pl.Date: "date",
    pl.Datetime: "datetime",
    pl.Time: "clock",
    pl.Duration: "duration",
}
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 to 9999


def feature_kind(request: Request, slot: str) -> FeatureKind:
    """Return the kind of the feature in a request's column: numbers, a kind of time, or "text".

    Text holds numbers if the request also reads it as such, say as a prediction. Raises a TypeError
    for nested, binary and object types, which cannot be binned.
    """
    _, dtype, label = request.sources[slot]
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise TypeError(f"the feature {label!r} has type {dtype}, which cannot be binned")
    if dtype == pl.String and label in request.numeric_labels:
        return "number as text"
    return kind_of_type(dtype)


def kind_of_type(dtype: pl.DataType) -> FeatureKind:
    """Return "number" or a kind of time for those types, and "text" for any other."""
    return "number" if dtype.is_numeric() else _TEMPORAL_KINDS.get(dtype.base_type(), "text")


def cast_feature(column: pl.Expr, kind: FeatureKind) -> pl.Expr:
    """Return a feature as String if its kind is "text", and otherwise as Float64.

    Times become seconds on the local clock, and NaN becomes null.
    """
    match kind:
        case "text":
            return column.cast(pl.String)
        case "number":
            return column.cast(pl.Float64).fill_nan(None)
        case "number as text":
            return cast_feature(
                column.cast(pl.String).str.strip_chars().replace("", None), "number"
            )
        case "date":
            return column.dt.epoch("us") / 1e6
        case "datetime":
            return cast_feature(column.dt.replace_time_zone(None), "date")
        case "clock":
            return column.cast(pl.Int64) / 1e9
        case "duration":
            return column.dt.total_microseconds() / 1e6


@dataclass(frozen=True)
class Condition:
    """A condition on one feature's value, which prints as words such as "2 ≤ x < 5".

    The value `equals` one value, is `other_than` some categories, or lies from `low` up to but not
    at `high`. If none of these is set, the condition is that the value is missing.
    """

    column: str
    kind: FeatureKind
    low: float | None = None
    high: float | None = None
    equals: str | float | None = None
    other_than: tuple[str, ...] | None = None

    def holds(self, column: pl.Expr) -> pl.Expr:
        """Return, per row, whether the value of `column` meets the condition. It is never null."""
        value = cast_feature(column, self.kind)
        if self.equals is not None:
            holds = value == self.equals
        elif self.other_than is not None:
            holds = ~value.is_in(pl.Series(self.other_than, dtype=pl.String).implode())
        elif self.low is None and self.high is None:
            holds = value.is_null()
        elif self.high is None:
            holds = value >= self.low
        else:
            holds = (
                value < self.high
                if self.low is None
                else value.is_between(self.low, self.high, "left")
            )
        return holds.fill_null(False)

    def __str__(self) -> str:
        if self.low == -math.inf or self.other_than == ():
            return f"{self.column} is known"
        if self.equals is not None:
            return f"{self.column} = {self._format_value(self.equals)}"
        if self.other_than:
            return f"{self.column} is a rare value"
        if self.high is None:
            return (
                f"{self.column} is missing"
                if self.low is None
                else f"{self.column} ≥ {self._format_value(self.low)}"
            )
        start = "" if self.low is None else f"{self._format_value(self.low)} ≤ "
        return f"{start}{self.column} < {self._format_value(self.high)}"

    def _format_value(self, value: str | float) -> str:
        """Return a category or a bound as text, with seconds shown as a date, time or duration."""
        if isinstance(value, str):
            return value or '""'
        if self.kind in ("date", "datetime", "clock"):
            # As a float, `datetime.max` rounds up to a year that does not exist.
            seconds = min(max(value, _FIRST_SECOND), _LAST_SECOND)
            time = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=seconds)
            return str(time.time()) if self.kind == "clock" else str(time).removesuffix(" 00:00:00")
        return f"{value:.15g}" + (" s" if self.kind == "duration" else "")


def conditions_to_json(conditions: list[Condition]) -> str:
    """Return the conditions as a JSON list of their non-null fields, for `segment_filter`."""
    data = [{k: v for k, v in asdict(c).items() if v is not None} for c in conditions]
    return json.dumps(data, ensure_ascii=False)


def segment_filter(text: str) -> pl.Expr:
    """Return a Boolean expression that selects the rows of a segment from `worst_segments`.

    Parameters
    ----------
    text
        One value of the `filter` column of `worst_segments`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": 0, "pred": [1, 2] * 50 + [8, 9] * 20, "x": [0] * 100 + [1] * 40})
    >>> found = df.reg.worst_segments("y", "pred", features="x")
    >>> df.filter(rm.segment_filter(found["filter"][0])).height
    40
    """
    try:
        conditions = [Condition(**item) for item in json.loads(text)]
        return pl.all_horizontal(
            c.holds(pl.selectors.by_name(c.column).as_expr()) for c in conditions
        )
    except (ValueError, TypeError):
        raise ValueError(
            f"expected one value of the `filter` column of `worst_segments`, got {text!r}"
        ) from None
