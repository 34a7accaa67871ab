"""The section on the largest misses."""

from .._diagnosis.concentration import concentration_table, worst_rows
from .._engine.results import collect
from .._engine.score import ACTUAL, PREDICTED
from .._plot import residual_charts
from .._plot.formatting import decimal_places, format_fixed, format_number, format_percent
from .calibration_findings import GRID_BINS
from .page import Cell, Finding, Section, Table
from .study import Study

_LEAST_ROWS = 100  # for "the worst 1%" to mean something


def largest_errors_section(study: Study, *, numbered: bool) -> Section:
    """Rows are `numbered` by their place in the user's frame, which a long log does not keep."""
    model = study.pooled_request.with_metrics()
    table = concentration_table(model)["worst", "rows", "absolute_share", "squared_share"]
    parts = [
        (f"{100 * worst:g}%", n, *map(format_percent, rest)) for worst, n, *rest in table.rows()
    ]
    findings = []
    if study.subject_scores["n"] >= _LEAST_ROWS and table["squared_share"].is_finite().any():
        _, n, absolute, squared = parts[1]
        text = (
            f"The 1% of rows that {study.quoted_subject} misses by most ({n:,}) hold "
            f"{absolute} of all its "
            f"error, and {squared} when large misses count more, as squares."
        )
        findings.append(Finding("concentration", text))
    labels = {column: model.sources[column].label for column in model.roles.row}
    labels |= {":position": "Row, from 0"} if numbered else {}
    rows = (
        model.stacked()
        .with_row_index(":position")
        .select(*labels, ACTUAL, PREDICTED, *filter(None, [model.weights]))
    )
    largest = collect(worst_rows(rows, ACTUAL, PREDICTED, weights=model.weights, top=5))
    weight = ["Weight"] if model.weights else []
    header = [*labels.values(), study.target, str(study.subject), *weight, "Error"]
    cells = [
        [*map(str, row[: len(labels)]), *_adding_up(*row[len(labels) : -1])]
        for row in largest.rows()
    ]
    tables = [
        Table(
            "The rows with the largest misses",
            ["Worst", "Rows", "Share of error", "Of squared error"],
            parts,
        ),
        Table("The five largest misses", header, cells, text_columns=len(labels)),
    ]
    explanation = (
        f"When a few rows hold much of the error of {study.quoted_subject}, those rows "
        "are worth a look: "
        "they may be mistakes in the data."
    )
    drawn = [
        residual_charts.error_distribution(model, GRID_BINS),
        residual_charts.residuals(model, GRID_BINS),
    ]
    return Section("The largest misses", findings, explanation, tables, drawn)


def _adding_up(actual: float, predicted: float, *weight: float) -> list[Cell]:
    """The actual, the prediction, any weight and the error, with digits that add up."""
    error = predicted - actual
    if not 0 < abs(error) < float("inf"):
        return [*map(format_number, (actual, predicted, *weight, error))]
    places = max(decimal_places(error, 3), 0)
    actual, predicted = round(actual, places), round(predicted, places)
    return [
        format_fixed(actual, places),
        format_fixed(predicted, places),
        *map(format_number, weight),
        format_fixed(predicted - actual, places),
    ]
