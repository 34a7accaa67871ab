"""Sample forecasts given as one row per draw, gathered into one list of draws per forecast."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._core.definition import Definition
from .._core.inputs import as_floats
from .._partials.score import PREDICTED
from .gathering import REPEATS_ADVICE, gather_forecasts, has_repeats
from .request import LogRequest


def require_metrics_of_samples(metrics: Sequence[Definition]) -> None:
    """Raise TypeError unless there is a metric and every metric scores samples, as CRPS does.

    A point metric is refused because its prediction could be the samples' mean or their median.
    """
    if not metrics or any(m.prediction is None or m.predicts_a_number for m in metrics):
        raise TypeError(
            "sample rows are scored by `crps`, as in `evaluate(..., metrics='crps')`. To score one "
            "prediction for each forecast, first take its samples' mean or median with `group_by`"
        )


def gather_samples(log: LogRequest, sample: str) -> LogRequest:
    """Return the log with one row per forecast and model, whose prediction is a list of samples.

    The column `sample` numbers a forecast's samples. Raise if a number occurs twice in a forecast.
    """
    number = pl.col(sample)
    dtype = log.sources[sample].dtype
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        number = pl.when(number.cast(pl.String).str.strip_chars() != "").then(number)
    elif dtype.is_float():
        number = number.fill_nan(None)
    value = pl.col(PREDICTED)
    # A row without a number, such as a point forecast, is not a sample.
    rows = log.rows.with_columns(pl.when(number.is_not_null()).then(value))
    faults = {f"has a sample more than once: {REPEATS_ADVICE}": has_repeats(number)}
    # Lists do not stream, and the in-memory engine builds them faster.
    forecasts = gather_forecasts(
        log.with_rows(rows), sample, {PREDICTED: value}, faults, engine="in-memory"
    )
    samples = as_floats(value, pl.List(pl.Float64), PREDICTED, "samples")
    return replace(forecasts, rows=forecasts.rows.with_columns(samples))
