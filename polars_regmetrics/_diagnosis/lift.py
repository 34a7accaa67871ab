"""Actual against expected, in bins of equal weight along the prediction."""

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column
from .._core.options import whole_number_rule
from .._inference.confidence import Confidence
from .._partials.score import PREDICTED
from .._requests.frames import AnyFrame
from .._requests.pairing import pair_with_baseline
from .._requests.request import Request, model_column
from .._requests.resolution import Columns, request_for
from .._results.bad_scores import warn_of_nan
from .._results.caveats import UNTESTED_REASON, untested_caveat, warn_if_any
from .._scans.causes import explain_by_rows
from .._scans.rescans import assert_same_rows
from .bin_means import BIN_SCHEMA, binned_means

_COLUMNS = ("bin", "n", "weight", "actual", "expected", "ratio", "lower", "upper")


@suggest_keywords
def lift(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    baseline: Column | None = None,
    bins: int = 10,
    by: Columns | None = None,
    weights: Column | None = None,
    cluster: Columns | None = None,
    confidence: float = 0.95,
) -> pl.DataFrame:
    """Compare actual and predicted totals, in bins of equal weight ordered by the prediction.

    Parameters
    ----------
    baseline
        The predictions of another model, for a double lift table. Rows are then binned by the ratio
        of the prediction to the baseline, which shows which model is right where the two disagree.
        Rows that lack either prediction are left out.
    bins
        The approximate number of bins. Every segment uses the same bins.
    weights
        The exposure. The actual and the prediction are then rates, such as claims per year.
    frame, actual, predicted, by, cluster, confidence
        As for `evaluate`.

    Returns
    -------
    A row for each segment, model and bin.

    - The keys and `model`, as in `evaluate`.
    - `bin`, `n`, `weight`: the bin in words, its number of rows, and its total weight.
    - `actual`, `expected`: the weighted totals of the actuals and of the predictions.
    - `ratio`: `actual / expected`, with its confidence interval in `lower` and `upper`. All three
      are null unless `expected` is positive.
    - `baseline_expected`: the weighted total of the baseline's predictions, if there is a baseline.

    Examples
    --------
    >>> df = pl.DataFrame({"claims": [0, 1, 2, 6] * 10, "rate": [1, 1, 2, 2] * 10})
    >>> df.reg.lift("claims", "rate")["bin", "actual", "expected", "ratio"].rows()
    [('rate = 1', 10.0, 20.0, 0.5), ('rate = 2', 80.0, 40.0, 2.0)]
    """
    options = Confidence(confidence)
    whole_number_rule(1).check("bins", bins)
    request = request_for(
        frame,
        actual,
        predicted,
        by=by,
        weights=weights,
        metrics="bias",
        baseline=baseline,
        cluster=cluster,
        skipped="ignore" if baseline is None else "fill",
    )
    columns = _COLUMNS if baseline is None else (*_COLUMNS, "baseline_expected")
    request.layout.check_names(columns)
    explain = explain_by_rows(request)
    if baseline is not None:
        request = pair_with_baseline(request, "lift")
    with assert_same_rows(request):
        table = warn_of_nan(lift_table(request, bins, options), ["actual", "expected"], explain)
    warn_if_any(untested_caveat(table.filter(pl.col("actual").is_finite())[UNTESTED_REASON], "bin"))
    return request.layout.present(table, columns)


def lift_table(request: Request, bins: int, confidence: Confidence) -> pl.DataFrame:
    """Return total actual against total expected for each model, segment and bin.

    The bins have equal weight along the prediction, or along its ratio to the request's baseline.
    Besides the columns of `BIN_SCHEMA`, a row has the totals `actual` and `expected`, the
    `ratio` actual / expected, and with a baseline `baseline_expected`. Here `lower` and `upper`
    bound the ratio. The ratio and its bounds are null unless the mean prediction is positive.
    """
    baseline_column = (
        None if request.baseline is None else model_column(PREDICTED, request.baseline)
    )

    def model_table(model: Request) -> pl.DataFrame:
        column = model.column_name(model.model, PREDICTED)
        along = pl.col(column)
        label = model.sources[column].label
        if baseline_column is not None:
            model = model.with_rows(model.rows.drop_nulls(baseline_column))
            along = along / pl.col(baseline_column)
            label = f"{label} / {model.sources[baseline_column].label}"
        return binned_means(
            model,
            along,
            label,
            "number",
            bins,
            confidence,
            by_weight=True,
            baseline_column=baseline_column,
        )

    schema = (
        BIN_SCHEMA
        if baseline_column is None
        else pl.Schema({**BIN_SCHEMA, "mean_baseline": pl.Float64()})
    )
    weight = pl.col("weight")
    predicted = pl.col("mean_predicted")
    # Dividing by a negative prediction would swap the bounds.
    inverse_predicted = pl.when(predicted > 0).then(1 / predicted)
    return request.concat_model_tables(map(model_table, request.each_model()), schema).with_columns(
        pl.col("lower", "upper") * inverse_predicted,
        *(
            []
            if baseline_column is None
            else [(weight * pl.col("mean_baseline")).alias("baseline_expected")]
        ),
        actual=weight * pl.col("mean_actual"),
        expected=weight * predicted,
        ratio=pl.col("mean_actual") * inverse_predicted,
    )
