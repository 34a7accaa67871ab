"""One model's mean actual and mean prediction in bins, with intervals and tests of the gap."""

from dataclasses import replace

import polars as pl

from .._core.definition import plain_metric
from .._inference.confidence import Confidence
from .._inference.estimate import NO_VARIATION
from .._inference.estimator import Estimator
from .._inference.intervals import to_series
from .._inference.significance import holm, interval, t_test
from .._partials.score import ACTUAL, PREDICTED
from .._requests.request import Request
from .._results.caveats import UNTESTED_REASON
from .._scans.sample import scan_sample
from .bins import MIN_BIN_ROWS, learn_bins
from .conditions import FeatureKind
from .subsample import subsample

BIN_SCHEMA = pl.Schema(
    {"bin": pl.String, "n": pl.Int64, UNTESTED_REASON: pl.String, "untested": pl.String}
    | dict.fromkeys(
        ["weight", "mean_predicted", "mean_actual", "lower", "upper", "p_adjusted"], pl.Float64
    )
)
_BIN_METRICS = (
    plain_metric("mean_predicted", lambda rows, actual, predicted: rows.mean(predicted)),
    plain_metric("mean_actual", lambda rows, actual, predicted: rows.mean(actual)),
    plain_metric("least", lambda rows, actual, predicted: rows.min(actual)),
    plain_metric("most", lambda rows, actual, predicted: rows.max(actual)),
)


def binned_means(
    model: Request,
    along: pl.Expr,
    label: str,
    kind: FeatureKind,
    bins: int,
    confidence: Confidence,
    *,
    by_weight: bool = False,
    baseline_column: str | None = None,
) -> pl.DataFrame:
    """Bin one model's rows by `along`, and return a row for each segment and non-empty bin.

    There are about `bins` bins, of equal row counts or, with `by_weight`, equal weight. A row has
    the keys, the `bin` in words (using `label`), `n`, `weight`, `mean_predicted`, `mean_actual`,
    and with a `baseline_column` its `mean_baseline`. `lower` and `upper` bound the mean actual, or
    `reason` says why they are null. `p_adjusted` is the Holm-adjusted p-value that the two means
    differ, or `untested` says why it is null.
    """
    model = model.with_rows(model.rows.with_columns(along.alias(":along"))).with_metrics(
        *_BIN_METRICS, "bias"
    )
    if baseline_column is not None:
        mean_score = model.scores[0].with_slots(
            lambda slot: baseline_column if slot == PREDICTED else slot
        )
        model = replace(
            model,
            scores=(*model.scores, replace(mean_score, needs=(PREDICTED,)).named("mean_baseline")),
        )
    population = model.population
    rows = (
        model.stacked()
        .filter(population.is_counted)
        .select(ACTUAL, PREDICTED, ":along", weight=population.weight())
    )
    sample, total = subsample(rows, [ACTUAL, PREDICTED])
    weights = sample["weight"].clip(0).fill_nan(0) if by_weight else None
    binning = learn_bins(
        label, kind, sample[":along"], total, count=bins, min_rows=MIN_BIN_ROWS, weights=weights
    )
    binned = model.with_key("bin", binning.code(pl.col(":along")))
    estimator = Estimator(scan_sample(binned, binned.keys), confidence)
    table = estimator.table
    bias = estimator.estimates({"bias": pl.col("bias")})["bias"]
    bias = estimator.require_min_rows(bias)
    # If a bin's actuals are all equal, its errors only show how the predictions vary.
    is_constant = (table["least"] == table["most"]).fill_null(False).to_numpy()
    low, high, reason = interval(
        estimator.pool.with_family_shape(bias).mark_untestable((is_constant, NO_VARIATION)),
        confidence.tail,
    )
    test = t_test(estimator.pool.prepare_for_test(bias), confidence.tail)
    labels = pl.Series([str(binning.condition(code, code + 1)) for code in range(binning.size)])
    floor = pl.when(pl.col("least").min() >= 0).then(0.0).otherwise(-float("inf"))
    return table.with_columns(
        to_series(UNTESTED_REASON, reason),
        to_series("p_adjusted", holm(test.p_value)),
        to_series("untested", test.reason),
        bin=labels.gather(table[binned.keys[-1]]),
        weight=estimator.plan.states["bias"].weight,
        lower=(pl.col("mean_predicted") - to_series("", high)).clip(floor),
        upper=pl.col("mean_predicted") - to_series("", low),
    ).filter(pl.col("n") > 0)
