"""A score split into miscalibration, discrimination and uncertainty."""

from collections.abc import Sequence

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.definition import Definition, plain_metric
from .._core.direct import DirectRows
from .._core.engines import collect
from .._core.inputs import Column
from .._core.lazy import optimize
from .._core.metric import Metric, resolve
from .._core.population import Population
from .._metrics.deviance import deviance_of_the_mean, tweedie_deviance
from .._partials.score import ACTUAL, PREDICTED
from .._queries.grouping import aggregate
from .._queries.partitions import partitions
from .._requests.frames import AnyFrame
from .._requests.request import Request
from .._requests.resolution import Columns, request_for
from .._results.bad_scores import warn_of_nan
from .._results.layout import MODEL
from .._scans import scan
from .._scans.causes import explain_by_rows
from .._scans.rescans import assert_same_rows
from .subsample import count_below, subsample

_COLUMNS = ("n", "score", "miscalibration", "discrimination", "uncertainty")
EXACT_ROWS = 2_000_000
_TWEEDIE_POWERS = {"mse": 0, "poisson_deviance": 1, "gamma_deviance": 2}


@suggest_keywords
def decompose(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metric: str | Metric[...] = "mse",
) -> pl.DataFrame:
    """Split a score into three parts: `score = miscalibration - discrimination + uncertainty`.

    This is the CORP decomposition (Dimitriadis, Gneiting and Jordan, 2021).

    Parameters
    ----------
    metric
        "mse", or a Poisson, gamma or Tweedie deviance.
    frame, actual, predicted, by, weights
        As for `evaluate`.

    Returns
    -------
    A row for each segment and model.

    - The keys, `model` and `n`, as in `evaluate`.
    - `score`: the value of the metric.
    - `miscalibration`: how much the score would improve if the predictions were recalibrated by
      isotonic regression.
    - `discrimination`: how much better the recalibrated predictions would score than the mean.
    - `uncertainty`: the score of always predicting the mean of the actuals.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 4, 6], "pred": [2, 2, 6, 6]})
    >>> df.reg.decompose("y", "pred").row(0, named=True)
    {'n': 4, 'score': 2.0, 'miscalibration': 1.0, 'discrimination': 4.0, 'uncertainty': 5.0}
    """
    request = request_for(frame, actual, predicted, by=by, weights=weights, skipped="ignore")
    request.layout.check_names(_COLUMNS)
    with assert_same_rows(request):
        table = decomposition(request, resolve(metric))
    warn_of_nan(table, ["score"], explain_by_rows(request.with_metrics(resolve(metric))))
    return request.layout.present(table, _COLUMNS)


def decomposition(request: Request, metric: Definition) -> pl.DataFrame:
    """Return the CORP decomposition of a score, with a row for each segment and model.

    The columns include `n`, `score`, `miscalibration`, `discrimination` and `uncertainty`. Raises
    unless the metric is MSE or a Poisson, gamma or Tweedie deviance.
    """
    if metric.identity not in (*_TWEEDIE_POWERS, "tweedie_deviance"):
        raise ValueError(
            f"`decompose` needs 'mse' or a deviance, which the mean minimises; got {metric.name}"
        )
    power = float(metric.arguments.get("power", _TWEEDIE_POWERS.get(metric.kind, 0)))
    uncertainty = plain_metric(
        "uncertainty",
        lambda rows, actual, predicted: deviance_of_the_mean(rows, actual, power),
        range=metric.range,
        guarded=True,
    )
    request = request.with_metrics(metric.named("score"), uncertainty)
    keys = request.keys
    schema = pl.Schema({"discrimination": pl.Float64})
    gains = request.concat_model_tables(
        (
            _discrimination(model, part, power).with_columns(
                model.layout.model_literal(model.model)
            )
            for model in request.each_model()
            for part in partitions(model.stacked().filter(model.population.is_counted), keys)
        ),
        schema,
    )
    table = scan.values(request, keys).join(gains, [*keys, MODEL], "left", nulls_equal=True)
    score = pl.col("score")
    is_constant = pl.col("uncertainty") == 0
    # Adding 0 * score passes on the null of no rows, and the NaN of bad ones.
    gain = (
        pl.when(is_constant).then(0.0).otherwise(pl.col("discrimination").fill_null(0.0))
        + 0 * score
    )
    # Recalibration gains at least what the raw predictions do, though pooling them might miss that.
    gain_as_predicted = pl.col("uncertainty") - score
    return table.with_columns(
        discrimination=gain.clip(gain_as_predicted),
        miscalibration=(gain - gain_as_predicted).clip(0.0),
    )


def _discrimination(model: Request, scored_rows: pl.LazyFrame, power: float) -> pl.DataFrame:
    """Return a table of the keys and the `discrimination` of each segment of one model.

    Discrimination is by how much the predictions, recalibrated by isotonic regression, beat the
    mean actual. For a Tweedie deviance of this `power`, that is their deviance from the mean.
    """
    keys = model.keys
    rows = DirectRows(model.population)
    actual, predicted = pl.col(ACTUAL), pl.col(PREDICTED)
    sample, total = subsample(scored_rows.select(predicted, actual), [ACTUAL, PREDICTED])
    steps = [predicted.alias("step")]
    if total > EXACT_ROWS:
        # To bound the memory, pool predictions that are close both in rank and in value.
        rank = count_below(sample[PREDICTED].sort(), predicted)
        steps = [rank.alias("step rank"), predicted.round_sig_figs(4).alias("step")]
    cells = scored_rows.group_by(*keys, *steps).agg(
        mean=rows.mean(actual), weight=rows.population.total_weight()
    )
    cells = cells.filter(pl.col("mean").is_finite()).sort(step.meta.output_name() for step in steps)
    fitted = pl.map_groups(["mean", "weight"], _isotonic_fit, pl.Float64)
    cell_rows = DirectRows(Population((pl.col("mean"),), pl.col("weight")))
    overall = cell_rows.mean(pl.col("mean"))
    cells = cells.with_columns(
        fitted=fitted.over(keys or pl.lit(0)), overall=overall.over(keys or pl.lit(0))
    )
    gain = tweedie_deviance("fitted", "overall", power=power, weights="weight")
    return collect(aggregate(cells, keys, [gain.alias("discrimination")]))


def _isotonic_fit(columns: Sequence[pl.Series]) -> pl.Series:
    """Return the non-decreasing weighted least-squares fit to each value of (means, weights)."""
    means, weights = columns
    return (
        pl.Series(optimize.isotonic_regression(means, weights=weights).x) if len(means) else means
    )
