"""Format numbers, metric names and segment names for charts and reports."""

import math
import re
import statistics
import textwrap
from collections.abc import Iterable, Sequence

import polars as pl

from .._core.metric import BUILT_IN

ROUNDING_TOLERANCE = 1e-12  # scores within this relative difference count as equal
_ACRONYMS = {
    "mae",
    "mse",
    "rmse",
    "msle",
    "rmsle",
    "mape",
    "wape",
    "mase",
    "rmsse",
    "nrmse",
    "kge",
    "crps",
}
_SPELLINGS = {
    "r2": "R²",
    "adjusted_r2": "adjusted R²",
    "smape": "sMAPE",
    "median_ae": "median miss",
}
# XML does not allow these characters, and the chart renderer aborts the process on them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def metric_label(metric: str) -> str:
    """Return a metric's display name, such as "RMSE" or "R²". A custom name is unchanged."""
    if metric in _ACRONYMS:
        return metric.upper()
    return _SPELLINGS.get(metric, metric.replace("_", " ") if metric in BUILT_IN else metric)


def sanitize_text(text: str, limit: int = 200) -> str:
    """Return text with control characters escaped, and its middle cut out if it is over `limit`."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-(limit // 2) + 1 :]}"
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def distinct(labels: Iterable[str]) -> list[str]:
    """Return the labels in order, with " (2)", " (3)" and so on appended to repeats."""
    seen: dict[str, int] = {}
    numbered = []
    for text in labels:
        seen[text] = seen.get(text, 0) + 1
        numbered.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return numbered


def split_at_underscores(text: str, longest: int) -> list[str]:
    """Return text split after its underscores if a word is over `longest`, or else `[text]`."""
    if max(map(len, text.split()), default=0) <= longest:
        return [text]
    return re.split("(?<=_)(?=[^_])", text)


def wrap_labels(texts: Sequence[str], width: int) -> dict[str, str]:
    """Return a dict from each text to a unique label, wrapped into lines of about `width`."""

    def wrap(text: str) -> str:
        """Return the text sanitized and broken into lines, at spaces or after underscores."""
        spaced = " ".join(split_at_underscores(sanitize_text(text, 4 * width), width))
        # A word that is only a little too long reads better whole.
        is_far_too_long = max(map(len, spaced.split()), default=0) > 1.5 * width
        return "\n".join(textwrap.wrap(spaced, width, break_long_words=is_far_too_long))

    labels = (wrap(text).replace("_ ", "_") or '""' for text in texts)
    return dict(zip(texts, distinct(labels), strict=True))


def segment_names(table: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    """Return a display name for each row: its values of `keys`, joined by " / ".

    Different segments get different names. Without keys, every row is named "all".
    """
    if not keys:
        return pl.repeat("all", table.height, dtype=pl.String, eager=True)

    def as_text(key: pl.Series) -> pl.Series:
        """Return a key column as readable strings, keeping its nulls."""
        if key.dtype.is_nested() or key.dtype == pl.Binary:
            return pl.Series(
                [None if value is None else str(value) for value in key.to_list()], dtype=pl.String
            )
        if key.dtype == pl.Datetime:
            return (
                key.cast(pl.String).str.replace(r"\.0+($|[+-])", "$1").str.strip_suffix(" 00:00:00")
            )
        return key.dt.to_string("polars") if key.dtype == pl.Duration else key.cast(pl.String)

    segments = table.select(keys).unique(maintain_order=True)
    names = pl.select(
        pl.concat_str(
            (
                as_text(key).str.replace(r"^\s*$", "(blank)").fill_null("(missing)")
                for key in segments
            ),
            separator=" / ",
        )
    ).to_series()
    named = segments.with_columns(pl.Series(":name", distinct(names), pl.String))
    return table.select(keys).join(named, keys, "left", nulls_equal=True, maintain_order="left")[
        ":name"
    ]


def decimal_places(value: float, digits: int) -> int:
    """Return how many decimal places show `digits` significant digits of a non-zero value.

    The result is negative if the last of those digits is in the tens or higher.
    """
    return digits - 1 - math.floor(math.log10(abs(value)))


def format_number(value: float | None, difference: float | None = None, *, digits: int = 3) -> str:
    """Return a number as text with at least `digits` significant digits, or "–" for None.

    If `difference` is given, enough decimals are added to show two digits of a gap of that size.
    """
    if value is None:
        return "–"
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "∞" if value > 0 else "−∞"
    if value == 0:
        return "0"
    places = decimal_places(value, digits)
    if difference and math.isfinite(difference):
        places = min(max(places, decimal_places(difference, 2)), decimal_places(value, 15))
    return format_fixed(value, places)


def format_pair(first: float | None, second: float | None) -> tuple[str, str]:
    """Return both values as text, with enough digits to show how they differ."""
    difference = None
    if (
        first is not None
        and second is not None
        and not math.isclose(first, second, rel_tol=ROUNDING_TOLERANCE)
    ):
        difference = 3 * abs(first - second)
    return format_number(first, difference), format_number(second, difference)


def format_fixed(value: float, places: int) -> str:
    """Return a number as text, rounded to `places` decimals, with thousands separators.

    A very large or very small number is written in scientific notation.
    """
    if (
        math.isfinite(value)
        and value
        and not 1e-5 <= abs(value) < 1e15
        and (mantissa_places := places - decimal_places(value, 1)) >= 0
    ):
        return f"{value:.{min(mantissa_places, 14)}e}".replace("-", "−")
    # Adding 0 takes the sign off -0.
    return f"{round(value, places) + 0.0:,.{max(places, 0)}f}".replace("-", "−")


def typical_difference(values: Iterable[float | None]) -> float | None:
    """Return twice the median absolute deviation of the distinct finite values.

    It tells `format_number` how many digits are needed to tell the values apart. Return None if
    there are fewer than two.
    """
    finite = sorted({value for value in values if value is not None and math.isfinite(value)})
    if len(finite) < 2:
        return None
    middle = statistics.median(finite)
    return 2 * statistics.median(abs(value - middle) for value in finite)


def format_estimate(
    value: float | None, lower: float | None, upper: float | None
) -> tuple[str, str]:
    """Return a value and its interval as two texts of equal precision: ("1.23", "1.01 to 1.45").

    The second is "" if a number is missing, or the interval's width is not positive and finite.
    """
    if value is None or lower is None or upper is None or not 0 < upper - lower < math.inf:
        return format_number(value), ""
    places = decimal_places(upper - lower, 2)
    if value:
        places = min(
            max(places, min(decimal_places(value, 2), places + 2)), decimal_places(value, 15)
        )
    interval = f"{format_fixed(lower, places)} to {format_fixed(upper, places)}"
    return format_fixed(value, places), interval


def quote_names(*models: str) -> str:
    """Return the names quoted and joined as in a sentence: “a”, “b” and “c”.

    With over five names, the first four are listed and the rest are counted.
    """
    listed = models[:4] if len(models) > 5 else models
    names = [f"“{sanitize_text(name)}”" for name in listed]
    if len(names) < len(models):
        names.append(f"{len(models) - len(names)} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def format_percent(share: float | None) -> str:
    """Return a share as a percentage, such as "42%", with one decimal if near 0% or 100%.

    Shares above 100% also get a decimal, and None gives "–".
    """
    if share is None or not math.isfinite(share):
        return format_number(share)
    return f"{share:.0%}" if 0.095 <= abs(share) <= 0.985 or share in (0, 1) else f"{share:.1%}"
