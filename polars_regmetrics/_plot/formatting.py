"""Numbers, metrics and segments as people read them."""

import math
import re
import statistics
import textwrap
from collections.abc import Iterable, Sequence

import polars as pl

from .._core.metric import BUILT_IN

ROUNDING_TOLERANCE = 1e-12  # the share by which equal scores may differ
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
# XML has no place for these, and the renderer of charts aborts the process on them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def metric_label(metric: str) -> str:
    if metric in _ACRONYMS:
        return metric.upper()
    return _SPELLINGS.get(metric, metric.replace("_", " ") if metric in BUILT_IN else metric)


def sanitize_text(text: str, limit: int = 200) -> str:
    """With control characters spelt out, and the middle of a very long text cut."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-(limit // 2) + 1 :]}"
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def distinct(labels: Iterable[str]) -> list[str]:
    """Labels that came out the same are numbered."""
    seen: dict[str, int] = {}
    numbered = []
    for text in labels:
        seen[text] = seen.get(text, 0) + 1
        numbered.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return numbered


def split_at_underscores(text: str, longest: int) -> list[str]:
    """Split a text after each underscore, if it has a word that is too long for a line."""
    if max(map(len, text.split()), default=0) <= longest:
        return [text]
    return re.split("(?<=_)(?=[^_])", text)


def wrap_labels(texts: Sequence[str], width: int) -> dict[str, str]:
    """For each text a label of a few lines, and no two alike."""

    def wrap(text: str) -> str:
        spaced = " ".join(split_at_underscores(sanitize_text(text, 4 * width), width))
        # A word that is only a little too long reads better whole.
        is_far_too_long = max(map(len, spaced.split()), default=0) > 1.5 * width
        return "\n".join(textwrap.wrap(spaced, width, break_long_words=is_far_too_long))

    labels = (wrap(text).replace("_ ", "_") or '""' for text in texts)
    return dict(zip(texts, distinct(labels), strict=True))


def segment_names(table: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    """A name for each row's segment. Different segments get different names."""
    if not keys:
        return pl.repeat("all", table.height, dtype=pl.String, eager=True)

    def as_text(key: pl.Series) -> pl.Series:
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
    """How many decimals show this many significant digits."""
    return digits - 1 - math.floor(math.log10(abs(value)))


def format_number(value: float | None, difference: float | None = None, *, digits: int = 3) -> str:
    """At least `digits` significant digits, and enough to show two of `difference`."""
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
    """Two values, with enough digits to show how they differ."""
    difference = None
    if (
        first is not None
        and second is not None
        and not math.isclose(first, second, rel_tol=ROUNDING_TOLERANCE)
    ):
        difference = 3 * abs(first - second)
    return format_number(first, difference), format_number(second, difference)


def format_fixed(value: float, places: int) -> str:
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
    """A typical difference between values, which their digits should show."""
    finite = sorted({value for value in values if value is not None and math.isfinite(value)})
    if len(finite) < 2:
        return None
    middle = statistics.median(finite)
    return 2 * statistics.median(abs(value - middle) for value in finite)


def format_estimate(
    value: float | None, lower: float | None, upper: float | None
) -> tuple[str, str]:
    """A value and its interval, to the same precision. The interval may be empty."""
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
    listed = models[:4] if len(models) > 5 else models
    names = [f"“{sanitize_text(name)}”" for name in listed]
    if len(names) < len(models):
        names.append(f"{len(models) - len(names)} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def format_percent(share: float | None) -> str:
    if share is None or not math.isfinite(share):
        return format_number(share)
    return f"{share:.0%}" if 0.095 <= abs(share) <= 0.985 or share in (0, 1) else f"{share:.1%}"
