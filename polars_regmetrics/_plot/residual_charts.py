"""The charts of one model's rows, which `Plot` and the report both draw."""

from .._core.lazy import Chart
from .._diagnosis.histograms import histogram
from .._partials.score import ACTUAL, PREDICTED
from .._requests.request import Request
from . import charts

_ERROR = "predicted − actual"


def actual_vs_predicted(model: Request, bins: int) -> Chart:
    """Return a density chart of one model's actuals against its predictions, on a square grid.

    The grid has `bins` bins along each axis.
    """
    cells = histogram(model, {"x": "predicted", "y": "actual"}, bins)
    return charts.density(
        cells,
        "Actual against predicted",
        _prediction_label(model),
        model.sources[ACTUAL].label,
        diagonal=True,
    )


def residuals(model: Request, bins: int) -> Chart:
    """Return a density chart of one model's errors (predicted - actual) against its predictions.

    The grid has `bins` bins along each axis.
    """
    cells = histogram(model, {"x": "predicted", "y": "error"}, bins)
    return charts.density(
        cells, "Error against predicted", _prediction_label(model), _ERROR, diagonal=False
    )


def error_distribution(model: Request, bins: int) -> Chart:
    """Return a histogram chart of one model's errors (predicted - actual), in `bins` bins."""
    return charts.distribution(
        histogram(model, {"x": "error"}, bins), "Distribution of the error", _ERROR
    )


def _prediction_label(model: Request) -> str:
    """Return the axis title for the only model's prediction: its column name or its formula."""
    return model.source(PREDICTED, model.model).label
