"""Plain-language descriptions of metrics and their values."""

import re

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .._core.inputs import is_number
from .._plot.formatting import format_number, metric_label, quote_names, sanitize_text
from .._results.layout import LEVEL

_MEANINGS = {
    "mae": "the average miss",
    "mse": "the average squared miss",
    "rmse": "the typical miss, with large misses counting more",
    "median_ae": "the miss that half of the rows stay within",
    "error_quantile": "the miss that a set share of the rows stays within",
    "max_error": "the largest miss",
    "bias": "how much too high the predictions are on average",
    "huber": "the average miss, with small misses counting less",
    "log_cosh": "the average miss, with small misses counting less",
    "within": "the share of predictions that are close enough",
    "msle": "the average squared relative miss",
    "rmsle": "the typical relative miss",
    "mape": "the average miss as a share of the actual",
    "median_ape": "the middle miss as a share of the actual",
    "smape": "the average miss as a share of the actual and the prediction",
    "wape": "all misses as a share of all actuals",
    "relative_bias": "how much too high the total is, as a share of it",
    "nrmse": "the typical miss, relative to the size of the actual",
    "r2": "the share of the actual's variation that the model explains",
    "adjusted_r2": "the share of variation explained, allowing for the number of features",
    "explained_variance": "the share of variation explained, ignoring any bias",
    **dict.fromkeys(
        ("d2_tweedie", "d2_pinball", "d2_absolute_error"),
        "the share of a constant forecast's error that the model removes",
    ),
    "pearson": "how closely the predictions rise and fall with the actual",
    "spearman": "how well the predictions put the rows in order",
    "gini": "how well the predictions put the rows in order",
    "concordance": "how closely the predictions agree with the actual",
    "kge": "how well the predictions match the actual's pattern, spread and level",
    **dict.fromkeys(
        ("tweedie_deviance", "poisson_deviance", "gamma_deviance"),
        "a penalty for misses that allows for larger values varying more",
    ),
    "mase": "the average miss, relative to that of a naive forecast",
    "rmsse": "the typical miss, relative to that of a naive forecast",
    "skill": "the share of the baseline's error that the model removes",
    "pinball": "the average miss of a quantile, with one side counting more",
    "coverage": "the share of actuals inside their intervals",
    "interval_width": "the average width of the intervals",
    "interval_score": "the intervals' width, plus a penalty for actuals outside them",
    "weighted_interval_score": "the average miss of the predicted quantiles",
    **dict.fromkeys(
        ("crps", "crps_normal"), "the average miss of the whole predicted distribution"
    ),
    "log_score_normal": "how surprising the actuals are under the predicted distribution",
}
_PLAIN_WORDS = {" is null": " has no value", " a null ": " a missing value ", ": see `audit`": ""}
_DIRECTIONS = {
    Direction.LOWER: "lower is better",
    Direction.HIGHER: "higher is better",
    Direction.ZERO: "nearer to 0 is better",
    Direction.NEITHER: "neither higher nor lower is better in itself",
}


def describe_metric(metric: Definition) -> str:
    """Return a metric's meaning and direction, such as "the average miss; lower is better".

    A custom metric's meaning is the opening of its docstring, or a generic phrase if it has none.
    """
    docstring_opening = re.split(r"[:.\n]", (metric.formula.__doc__ or "").strip())[0]
    meaning = (
        _MEANINGS.get(metric.identity)
        or sanitize_text(docstring_opening)
        or "a score of the author's own"
    )
    return f"{meaning}; {_DIRECTIONS[metric.direction]}"


def label_with_meaning(metric: Definition) -> str:
    """Return a metric's label with its meaning, for its first mention on the page.

    An example is "MAE (the average miss; lower is better)".
    """
    return f"{sanitize_text(metric_label(metric.name))} ({describe_metric(metric)})"


def describe_score(metric: Definition, value: str) -> str:
    """Return a phrase to follow a model's name, such as "scores 0.8 in R² (<its meaning>)".

    For MAE it is "misses by <value> on average (MAE; lower is better)".
    """
    if metric.identity == "mae":
        return f"misses by {value} on average ({metric_label(metric.name)}; lower is better)"
    return f"scores {value} in {label_with_meaning(metric)}"


def column_heading(metric: Definition) -> str:
    """Return a metric's label with any numeric options, such as "pinball (quantile 0.9)"."""
    options = [f"{key} {value}" for key, value in metric.options.items() if is_number(value)]
    return metric_label(metric.name) + (f" ({', '.join(options)})" if options else "")


def describe_bias(bias: float) -> str:
    """Return a mean of predicted minus actual as "1.5 too high", "1.5 too low" or "no bias"."""
    return f"{format_number(abs(bias))} too {'high' if bias > 0 else 'low'}" if bias else "no bias"


def plain(message: str) -> str:
    """Return a message of the gate, the monitor or `audit` without the words of programmers."""
    for jargon, words in _PLAIN_WORDS.items():
        message = message.replace(jargon, words)
    return sanitize_text(message, 400)


def time_labels(times: pl.Series) -> pl.Series:
    """Return values of an index as text, such as "25 November 2013", "1 May 2024, 14:00" or "7"."""
    if not times.dtype.is_temporal():
        return times.cast(pl.String)
    labels = times.dt.strftime("%-d %B %Y" + (", %H:%M:%S%.f" if times.dtype != pl.Date else ""))
    return labels.str.strip_suffix(":00").str.strip_suffix(", 00:00")


def describe_places(series: pl.DataFrame) -> str:
    """Return a phrase for the rows' `LEVEL` and `segment`, such as "on all rows and in “north”"."""
    segments = series.filter(pl.col(LEVEL) > 0)["segment"].unique(maintain_order=True)
    places = ["on all rows"] if 0 in series[LEVEL] else []
    if len(segments):
        places.append(f"in {quote_names(*segments)}")
    return " and ".join(places)
