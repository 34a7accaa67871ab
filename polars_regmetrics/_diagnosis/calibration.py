"""Mean actual against mean prediction, bin by bin."""

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column
from .._core.options import whole_number_rule
from .._inference.confidence import Confidence
from .._inference.estimator import Estimator
from .._inference.significance import t_test
from .._partials.score import PREDICTED
from .._requests.frames import AnyFrame
from .._requests.request import Request
from .._requests.resolution import Columns, request_for
from .._results.bad_scores import warn_of_nan
from .._results.caveats import UNTESTED_REASON, untested_caveat, warn_if_any
from .._scans.causes import explain_by_rows
from .._scans.rescans import assert_same_rows
from .._scans.sample import scan_sample
from .bin_means import BIN_SCHEMA, binned_means
from .conditions import feature_kind

COLUMNS = ("bin", "n", "mean_predicted", "mean_actual", "lower", "upper")


@suggest_keywords
def calibration(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    feature: str | pl.Expr | None = None,
    bins: int = 10,
    by: Columns | None = None,
    weights: Column | None = None,
    confidence: float = 0.95,
    cluster: Columns | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> pl.DataFrame:
    """Compare the mean actual with the mean prediction, in bins of the prediction or a feature.

    Parameters
    ----------
    feature
        A column or an expression to bin by, in place of the prediction.
    bins
        The approximate number of bins. They hold about equal numbers of rows, and every segment
        uses the same bins. A text feature gets a bin for each common category.
    resamples, seed
        They do not affect the result, because these intervals need no bootstrap.
    frame, actual, predicted, by, weights, confidence, cluster
        As for `evaluate`.

    Returns
    -------
    A row for each segment, model and bin.

    - The keys and `model`, as in `evaluate`.
    - `bin`, `n`: the bin in words, and its number of rows.
    - `mean_predicted`, `mean_actual`: the two means in the bin.
    - `lower`, `upper`: the confidence interval of the mean actual, given these predictions. A bin
      is miscalibrated if its mean prediction is outside the interval. The bounds are null if the
      bin has too few rows or its actuals are all equal, and a warning counts such bins.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 6, 9] * 5, "pred": [2, 2, 5, 5] * 5})
    >>> df.reg.calibration("y", "pred")["bin", "mean_predicted", "mean_actual"].rows()
    [('pred = 2', 2.0, 1.5), ('pred = 5', 5.0, 7.5)]
    """
    options = Confidence(confidence, resamples, seed)
    whole_number_rule(1).check("bins", bins)
    request = request_for(
        frame,
        actual,
        predicted,
        by=by,
        weights=weights,
        feature=feature,
        cluster=cluster,
        skipped="ignore",
    )
    request.layout.check_names(COLUMNS)
    with assert_same_rows(request):
        table = calibration_table(request, bins, options)
    warn_of_nan(
        table, ["mean_actual", "mean_predicted"], explain_by_rows(request.with_metrics("mae"))
    )
    warn_if_any(
        untested_caveat(table.filter(pl.col("mean_actual").is_finite())[UNTESTED_REASON], "bin")
    )
    return request.layout.present(table, COLUMNS)


def calibration_table(request: Request, bins: int, confidence: Confidence) -> pl.DataFrame:
    """Return the mean actual and mean prediction for each model, segment and bin.

    The bins are of the request's feature, or else of the prediction. The columns are the keys,
    `MODEL` and those of `BIN_SCHEMA`, which include bounds on the mean actual and a p-value.
    """

    def model_table(model: Request) -> pl.DataFrame:
        column = model.roles.feature or model.column_name(model.model, PREDICTED)
        label = model.sources[column].label
        kind = feature_kind(model, column) if model.roles.feature else "number"
        return binned_means(model, pl.col(column), label, kind, bins, confidence)

    return request.concat_model_tables(map(model_table, request.each_model()), BIN_SCHEMA)


def overall_bias(model: Request, confidence: Confidence) -> tuple[float, float, float, float, str]:
    """Return one model's bias on all its rows as (bias, lower, upper, p-value, reason).

    The p-value is two-sided, for a bias of 0. The reason is "", or says why no test is possible, in
    which case the bounds and the p-value are NaN.
    """
    estimator = Estimator(scan_sample(model.with_metrics("bias"), []), confidence)
    bias = estimator.pooled_estimates({"bias": pl.col("bias")})["bias"]
    p_value, lower, upper, reason = (part[0] for part in t_test(bias, confidence.tail))
    return float(bias.value[0]), float(lower), float(upper), float(p_value), reason
