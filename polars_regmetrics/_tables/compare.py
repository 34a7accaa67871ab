"""Paired comparisons of models with a baseline."""

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column
from .._core.metric import Metric, resolve
from .._core.warning import count_noun
from .._inference.comparison import SIDE, SIDE_P_VALUE, comparison, holm_adjusted
from .._inference.confidence import Confidence
from .._inference.estimator import Estimator
from .._requests.frames import AnyFrame
from .._requests.pairing import (
    BASELINE,
    VALUE,
    baseline_levels_caveat,
    lost_rows_caveat,
    pair_with_baseline,
)
from .._requests.request import Request
from .._requests.resolution import Columns, request_for
from .._results.bad_scores import Explain, warn_of_nan
from .._results.caveats import UNTESTED_REASON, untested_caveat, warn_if_any
from .._scans.causes import explain_by_rows
from .._scans.per_unit import count_columns, dropped_units_caveat
from .._scans.sample import Sample, scan_sample_with_per

COLUMNS = (VALUE, BASELINE, "difference", "lower", "upper", "p_value", "p_adjusted", "verdict")
BETTER = "model is better"
WORSE = "baseline is better"
DIFFERENT = "they differ"
UNSURE = "cannot tell"


@suggest_keywords
def compare(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    baseline: Column,
    by: Columns | None = None,
    weights: Column | None = None,
    metric: str | Metric[...] = "rmse",
    confidence: float = 0.95,
    cluster: Columns | None = None,
    per: Columns | None = None,
    per_weights: Column | None = None,
    folds: Columns | None = None,
    test_share: float | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> pl.DataFrame:
    """Test whether each model is better or worse than a baseline, in each segment.

    The test is paired: both are scored on the rows that both of them predict.

    Parameters
    ----------
    baseline
        The predictions to compare with or, with `rm.long`, the name of a model. If `predicted`
        includes the baseline too, it is not compared with itself.
    metric
        One metric: a name, or a metric with options.
    folds
        The fold column of a cross-validation, or `[repeat, fold]` for a repeated one. The folds'
        scores are averaged. Because folds share training rows, the test is the corrected t test of
        Nadeau and Bengio (2003). Give the repeat its own column and list it first, or the p-values
        will be too small. Unless the metric is a plain mean, as MAE is, it is an error if most
        folds score under 10 rows: for leave-one-out, drop `folds`.
    test_share
        The fraction of the rows that each split holds out. Pass it if the splits are random
        holdouts and not k-fold.
    frame, actual, predicted, by, weights, confidence, cluster, per, per_weights, resamples, seed
        As for `evaluate`.

    Returns
    -------
    A row for each segment and model. If a comparison cannot be tested, its p-value is null and a
    warning says why.

    - The keys, `model` and any `units`, as in `evaluate`.
    - `n`: the number of rows on which both were scored.
    - `value`, `baseline_value`: the scores of the model and of the baseline.
    - `difference`: `value - baseline_value`, with its confidence interval in `lower` and `upper`.
    - `p_value`: the two-sided p-value for a difference of 0.
    - `p_adjusted`: that p-value after Holm's correction over all rows of the result.
    - `verdict`: "model is better", "baseline is better" or "cannot tell", based on `p_adjusted`. It
      is "they differ" if the difference is significant but it is unclear which is better, as with
      two biases of opposite sign.

    Examples
    --------
    >>> df = pl.DataFrame({"y": range(200)})
    >>> df = df.with_columns(new=pl.col("y") + pl.col("y") % 3, old=pl.col("y") + pl.col("y") % 5)
    >>> df.reg.compare("y", "new", baseline="old", metric="mae")["difference", "verdict"].row(0)
    (-1.005, 'model is better')
    """
    options = Confidence(confidence, resamples, seed)
    request = request_for(
        frame,
        actual,
        predicted,
        takes_targets=True,
        by=by,
        weights=weights,
        metrics=[resolve(metric)],
        baseline=baseline,
        folds=folds,
        test_share=test_share,
        cluster=cluster,
        per=per,
        per_weights=per_weights,
    )
    columns = [*count_columns(request, "n"), *COLUMNS]
    request.layout.check_names(columns)
    paired = pair_with_baseline(request, "compare")
    sample = scan_sample_with_per(paired, paired.keys, paired=True)
    table = verdicts(sample, options)
    warn_if_any(dropped_units_caveat(paired, sample.request, paired.keys, paired=True))
    warn_of_comparisons(table, options, explain_by_rows(request))
    return paired.layout.present(table, columns)


def warn_of_comparisons(
    table: pl.DataFrame, confidence: Confidence, explain: Explain, *caveats: str
) -> None:
    """Issue any warnings about a table of `verdicts`, together with the given `caveats`.

    They cover quantile levels that differ from the baseline's, NaN differences, rows lost to
    missing predictions, and comparisons that could not be tested or had too few units.
    """
    warn_if_any(baseline_levels_caveat(table))
    warn_of_nan(table, ["difference"], explain)
    reasons = table.filter(pl.col("difference").is_not_nan().fill_null(True))[UNTESTED_REASON]
    warn_if_any(
        lost_rows_caveat(table),
        *caveats,
        untested_caveat(reasons, "comparison"),
        _too_few_units_caveat(table, confidence),
    )


def compare_request(paired: Request, confidence: Confidence) -> pl.DataFrame:
    """Scan a request made by `pair_with_baseline`, and return its table of `verdicts`.

    It has a row for each segment and model, with the difference from the baseline and its test.
    """
    return verdicts(scan_sample_with_per(paired, paired.keys, paired=True), confidence)


def verdicts(paired: Sample, confidence: Confidence) -> pl.DataFrame:
    """Return a row for each segment and model, with the paired test against the baseline.

    It has the columns of `comparison`, such as both scores, `difference`, `lower`, `upper` and
    `p_value`. It adds `p_adjusted`, by Holm's method over all rows, and the `verdict` in words.
    `p_side` is adjusted in the same way.
    """

    table = comparison(Estimator(paired, confidence))
    table = table.with_columns(
        holm_adjusted(table["p_value"]), holm_adjusted(table[SIDE_P_VALUE]).alias(SIDE_P_VALUE)
    )
    differs, has_side = (
        pl.col(p).fill_null(1.0) < confidence.alpha for p in ("p_adjusted", SIDE_P_VALUE)
    )
    verdict = (
        pl.when(~differs)
        .then(pl.lit(UNSURE))
        .when(has_side & (pl.col(SIDE) < 0))
        .then(pl.lit(BETTER))
        .when(has_side & (pl.col(SIDE) > 0))
        .then(pl.lit(WORSE))
        .otherwise(pl.lit(DIFFERENT))
    )
    return paired.with_row_counts(table.with_columns(verdict=verdict))


def _too_few_units_caveat(table: pl.DataFrame, confidence: Confidence) -> str:
    """Return a warning's text about comparisons with too few units for a verdict, or "" if none.

    It counts those that are significant alone but "cannot tell" after adjustment, and have so few
    rows or clusters that even a unanimous sign test could not survive that adjustment.
    """
    test_count = table["p_value"].count()
    has_too_few_units = 2.0 ** (1 - pl.col("independent_units")) * test_count > confidence.alpha
    undecided = table.filter(
        has_too_few_units, pl.col("p_value") < confidence.alpha, verdict=UNSURE
    )
    if undecided.is_empty():
        return ""
    return (
        f"In {count_noun(undecided.height, 'comparison')} the rows or clusters favour one side, "
        f"but they are too few for a verdict among {count_noun(test_count, 'test')}: "
        "'cannot tell' does not mean equal there."
    )
