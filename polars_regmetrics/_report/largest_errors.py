"""The section on the largest misses."""

from .._core.engines import collect
from .._diagnosis.concentration import concentration_table, worst_rows
from .._partials.score import ACTUAL, PREDICTED
from .._plot import residual_charts
from .._plot.formatting import decimal_places, format_fixed, format_number, format_percent
from .calibration_findings import GRID_BINS
from .page import Cell, Finding, Section, Table
from .study import Study

_MIN_ROWS_FOR_FINDING = 100  # for "the worst 1%" to mean something


def largest_errors_section(study: Study, *, numbered: bool) -> Section:
    """Return the section "The largest misses", on how concentrated the subject model's errors are.

    It has a table of the share of error in the worst rows, a table of the five largest errors, two
    charts of the errors and, from 100 rows, a finding on the worst 1%. With `numbered`, the five
    rows show their position in the user's frame, which a long log does not keep.
    """
    request = study.pooled_request.with_metrics()
    table = concentration_table(request)["worst", "rows", "absolute_share", "squared_share"]
    share_rows = [
        (f"{100 * worst:g}%", n, *map(format_percent, rest)) for worst, n, *rest in table.rows()
    ]
    findings = []
    if (
        study.subject_scores["n"] >= _MIN_ROWS_FOR_FINDING
        and table["squared_share"].is_finite().any()
    ):
        _, n, absolute, squared = share_rows[1]
        text = (
            f"The 1% of rows that {study.quoted_subject} misses by most ({n:,}) hold "
            f"{absolute} of all its "
            f"error, and {squared} when large misses count more, as squares."
        )
        findings.append(Finding("concentration", text))
    labels = {column: request.sources[column].label for column in request.roles.row}
    if numbered:
        labels[":position"] = "Row, from 0"
    rows = (
        request.stacked()
        .with_row_index(":position")
        .select(*labels, ACTUAL, PREDICTED, *filter(None, [request.weights]))
    )
    largest = collect(worst_rows(rows, ACTUAL, PREDICTED, weights=request.weights, top=5))
    weight = ["Weight"] if request.weights else []
    header = [*labels.values(), study.target, str(study.subject), *weight, "Error"]
    cells = [
        [*map(str, row[: len(labels)]), *_format_error_cells(*row[len(labels) : -1])]
        for row in largest.rows()
    ]
    tables = [
        Table(
            "The rows with the largest misses",
            ["Worst", "Rows", "Share of error", "Of squared error"],
            share_rows,
        ),
        Table("The five largest misses", header, cells, text_columns=len(labels)),
    ]
    explanation = (
        f"When a few rows hold much of the error of {study.quoted_subject}, those rows "
        "are worth a look: "
        "they may be mistakes in the data."
    )
    charts = [
        residual_charts.error_distribution(request, GRID_BINS),
        residual_charts.residuals(request, GRID_BINS),
    ]
    return Section("The largest misses", findings, explanation, tables, charts)


def _format_error_cells(actual: float, predicted: float, *weight: float) -> list[Cell]:
    """Return the texts of the actual, the prediction, any weight, and predicted minus actual.

    A finite, non-zero error is computed from the rounded values, so the printed numbers add up.
    """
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
