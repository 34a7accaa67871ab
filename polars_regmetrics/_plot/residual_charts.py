"""The charts of one model's rows, which `Plot` and the report both draw."""

import polars as pl

from .._core.engines import collect
from .._core.lazy import Chart
from .._core.warning import count_noun
from .._diagnosis.conditions import cast_feature, feature_kind
from .._diagnosis.histograms import Histogram, histogram
from .._partials.score import ACTUAL, PREDICTED
from .._requests.request import Request
from . import charts, marks

_ACTUAL, _PREDICTED = pl.col(ACTUAL), pl.col(PREDICTED)
_ERROR_TITLE = "predicted − actual"
_MAX_CATEGORIES = 30  # the rarer ones are drawn as one


def actual_vs_predicted(model: Request, bins: int, *, log: bool = False) -> Chart:
    """Return a density chart of one model's actuals against its predictions, on a square grid."""
    cells, note = _dots(model, _PREDICTED, _ACTUAL, bins, ["x", "y"] if log else [])
    x = marks.x_axis("x", _prediction_label(model), **_scale(log))
    y = marks.y_axis("y", model.sources[ACTUAL].label, **_scale(log))
    # Only where both axes have data, so that the line does not stretch them.
    lows, highs = cells["x", "y"].min().row(0), cells["x", "y"].max().row(0)
    has_line = cells.height and max(lows) < min(highs)
    lines = [marks.diagonal(max(lows), min(highs))] if has_line else []
    return charts.density(cells, x, y, lines, "Actual against predicted", note)


def residuals(model: Request, bins: int, *, log: bool = False) -> Chart:
    """Return a density chart of one model's errors against its predictions, or its `feature`.

    With `log`, an error is the ratio of the prediction to the actual, and numbers are on
    logarithmic axes.
    """
    feature = model.roles.feature
    kind = feature_kind(model, feature) if feature else "number"
    label = model.sources[feature].label if feature else _prediction_label(model)
    along = cast_feature(pl.col(feature or PREDICTED), kind)
    if kind == "text":
        names = _common_categories(model, along)
        along = along.replace_strict(names, range(len(names)), default=len(names)).cast(pl.Float64)
    is_log_x = log and kind in ("number", "number as text")
    error = pl.when(_ACTUAL > 0).then(_PREDICTED / _ACTUAL) if log else _PREDICTED - _ACTUAL
    cells, note = _dots(model, along, error, bins, ["x"] * is_log_x + ["y"] * log)
    if kind == "text":
        categories = pl.Series([*names, "(others)"], dtype=pl.String).fill_null("(missing)")
        cells = cells.with_columns(rank="x", x=categories.gather(cells["x"].round().cast(int)))
        x = marks.category_axis("x", label)
    elif kind in ("date", "datetime"):
        time = (1e3 * pl.col("x")).cast(pl.Datetime("ms"))
        cells, x = marks.time_axis(cells.with_columns(time=time), label)
    else:
        unit = " (seconds)" if kind in ("clock", "duration") else ""
        x = marks.x_axis("x", label + unit, **_scale(is_log_x))
    y = marks.y_axis("y", "predicted / actual" if log else _ERROR_TITLE, **_scale(log))
    title = f"Error against {label if feature else 'predicted'}"
    return charts.density(cells, x, y, [marks.reference_line("y", int(log))], title, note)


def error_distribution(model: Request, bins: int) -> Chart:
    """Return a histogram chart of one model's errors (predicted - actual), in `bins` bins."""
    counts = histogram(model, {"x": _PREDICTED - _ACTUAL}, bins)
    note = _left_out_note(counts, "of bad data")
    return charts.distribution(counts.cells, "Distribution of the error", _ERROR_TITLE, note)


def _dots(
    model: Request, x: pl.Expr, y: pl.Expr, bins: int, log_axes: list[str]
) -> tuple[pl.DataFrame, str]:
    """Return a row for each cell of a grid that has rows, and a note on any that have no place."""
    axes = {name: v.log10() if name in log_axes else v for name, v in {"x": x, "y": y}.items()}
    counts = histogram(model, axes, bins)
    cells = counts.cells.select("x", "y", "weight", "rows")
    faults = ["of bad data"]
    faults += ["without the feature"] if model.roles.feature else []
    faults += ["not above 0"] if log_axes else []
    note = _left_out_note(counts, ", or ".join(faults))
    return cells.with_columns((10 ** pl.col(axis)).alias(axis) for axis in log_axes), note


def _scale(log: bool) -> dict[str, str]:
    return {"type": "log"} if log else {}


def _common_categories(model: Request, feature: pl.Expr) -> list[str | None]:
    counts = model.rows.group_by(name=feature).len().sort("len", "name", descending=[True, False])
    return collect(counts.head(_MAX_CATEGORIES))["name"].to_list()


def _left_out_note(counts: Histogram, why: str) -> str:
    return f"Not drawn: {count_noun(counts.left_out, 'row')} {why}" if counts.left_out else ""


def _prediction_label(model: Request) -> str:
    return model.source(PREDICTED, model.model).label
