"""Numbers, metrics and segments as people read them."""

import math
from collections.abc import Sequence

import polars as pl

_ACRONYMS = {"mae", "mse", "rmse", "msle", "rmsle", "mape", "wape", "mase", "rmsse", "nrmse", "kge"}


def label(metric: str) -> str:
    return metric.upper() if metric in _ACRONYMS else {"r2": "R²"}.get(metric, metric)


def segment_name(table: pl.DataFrame, keys: Sequence[str]) -> pl.Expr:
    def text(key: pl.Series) -> pl.Expr:
        words = key.dt.to_string("polars") if key.dtype == pl.Duration else key.cast(pl.String)
        return pl.lit(words).fill_null("(missing)")

    parts = [text(table[key]) for key in keys]
    return pl.concat_str(parts, separator=" / ") if parts else pl.lit("all")


def number(value: float | None, doubt: float | None = None) -> str:
    """Three significant digits or, given the width of its interval, as many as that supports."""
    if value is None:
        return "–"
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "∞" if value > 0 else "−∞"
    size = max(abs(value), doubt or 0)
    if size == 0:
        return "0"
    magnitude = math.floor(math.log10(size))
    digits = min(6, max(2, magnitude - math.floor(math.log10(doubt)) + 2)) if doubt else 3
    decimals = digits - 1 - magnitude
    if not -5 < magnitude < 12:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    zeros, unit = (
        (9, " billion") if magnitude >= 9 else (6, " million") if magnitude >= 6 else (0, "")
    )
    rounded = round(value, decimals) / 10**zeros + 0.0  # adding 0 takes the sign off -0
    return f"{rounded:,.{max(decimals + zeros, 0)}f}{unit}".replace("-", "−")


def estimate(value: float | None, lower: float | None, upper: float | None) -> tuple[str, str]:
    """A value and its interval, to the same precision. The interval may be empty."""
    if lower is None or upper is None:
        return number(value), ""
    doubt = upper - lower
    return number(
        value, doubt
    ), f"{number(lower, doubt)} to\N{NO-BREAK SPACE}{number(upper, doubt)}"


def with_interval(value: tuple[str, str], level: str) -> str:
    return f"{value[0]} ({level} interval {value[1]})" if value[1] else value[0]


def names(models: Sequence[str]) -> str:
    quoted = [f"“{name}”" for name in models[:4]] + [f"{len(models) - 4} more"] * (len(models) > 4)
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))


def percent(share: float | None) -> str:
    if share is None or math.isnan(share):
        return number(share)
    return f"{share:.0%}" if share >= 0.095 else f"{share:.1%}"


def p_value(p: float | None) -> str:
    return number(p) if p is None or math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.2g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
