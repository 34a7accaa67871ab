"""A score split into miscalibration, discrimination and uncertainty."""

from collections.abc import Sequence

import polars as pl

from .._core.direct import DirectRows
from .._core.inputs import Column
from .._core.metric import Metric, Traits, resolve
from .._core.reductions import Rows
from .._metrics.deviance import deviance_of_the_mean, tweedie_deviance
from .job import AnyFrame, Columns, Job, Model
from .layout import MODEL, aggregate, collect
from .sampling import sample

_COLUMNS = ("n", "score", "miscalibration", "discrimination", "uncertainty")
EXACT_ROWS = 2_000_000
_POWERS = {"mse": 0, "poisson_deviance": 1, "gamma_deviance": 2}


def decompose(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metric: str | Metric[...] = "mse",
) -> pl.DataFrame:
    """Split a score: `score = miscalibration - discrimination + uncertainty`.

    `uncertainty` is the score of predicting the mean. `miscalibration` is what recalibrating the
    predictions by isotonic regression would gain, and `discrimination` is by how much they would
    then beat the mean. `metric` is "mse" or a deviance. Other arguments are as for `evaluate`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 4, 6], "pred": [2, 2, 6, 6]})
    >>> df.reg.decompose("y", "pred").row(0, named=True)
    {'n': 4, 'score': 2.0, 'miscalibration': 1.0, 'discrimination': 4.0, 'uncertainty': 5.0}
    """
    chosen = resolve(metric)._on("actual", "predicted")
    if not (chosen._is_built_in and chosen._kind in (*_POWERS, "tweedie_deviance")):
        raise ValueError(
            f"`decompose` needs 'mse' or a deviance, which the mean minimises; got {chosen._name}"
        )
    power = float(
        _POWERS[chosen._kind] if chosen._kind in _POWERS else chosen._arguments()["power"]
    )

    def uncertainty(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
        return deviance_of_the_mean(rows, actual, power)

    metrics = [chosen.alias("score"), Metric(uncertainty, Traits(guarded=True))]
    job = Job(frame, actual, predicted, by=by, weights=weights, metrics=metrics)
    job.layout.check_names(_COLUMNS)
    keys = job.layout.keys
    gains = pl.concat(
        _discrimination(job, model, power).with_columns(pl.lit(i, pl.Int32).alias(MODEL))
        for i, model in enumerate(job.models)
    )
    table = job.values(keys).join(gains, [*keys, MODEL], "left", nulls_equal=True)
    score, flat = pl.col("score"), pl.col("uncertainty") == 0
    # Adding 0 * score passes on the null of no rows, and the NaN of bad ones.
    gain = pl.when(flat).then(0.0).otherwise(pl.col("discrimination").fill_null(0.0)) + 0 * score
    # Recalibrating can always leave the predictions as they are, which pooling them might miss.
    unaided = pl.col("uncertainty") - score
    table = table.with_columns(
        discrimination=gain.clip(unaided), miscalibration=(gain - unaided).clip(0.0)
    )
    return collect(job.layout.present(table, _COLUMNS))


def _discrimination(job: Job, model: Model, power: float) -> pl.LazyFrame:
    """What recalibrated predictions gain on the mean is, for these scores, their deviance."""
    keys, rows = job.layout.keys, model.rows
    actual, predicted = model.shared["actual"], model.shared["predicted"]
    counted = job.rows.filter(rows.counted)
    some, total = sample(counted.select(predicted))
    steps = [predicted.alias("step")]
    if total > EXACT_ROWS:
        # To bound the memory, pool predictions that are close both in rank and in value.
        place = some.to_series().sort().search_sorted
        rank = predicted.map_batches(place, pl.get_index_type(), is_elementwise=True)
        steps = [rank.alias("step rank"), predicted.round_sig_figs(4).alias("step")]
    cells = counted.group_by(*keys, *steps).agg(mean=rows.mean(actual), weight=rows.total_weight())
    cells = cells.filter(pl.col("mean").is_finite()).sort(step.meta.output_name() for step in steps)
    fitted = pl.map_groups(["mean", "weight"], _isotonic, pl.Float64)
    pieces = DirectRows([pl.col("mean")], pl.col("weight"))
    overall = pieces.mean(pl.col("mean"))
    cells = cells.with_columns(
        fitted=fitted.over(keys or pl.lit(0)), overall=overall.over(keys or pl.lit(0))
    )
    gain = tweedie_deviance("fitted", "overall", power=power, weights="weight")
    return aggregate(cells, keys, [gain.alias("discrimination")])


def _isotonic(columns: Sequence[pl.Series]) -> pl.Series:
    from scipy.optimize import isotonic_regression

    means, weights = columns
    return pl.Series(isotonic_regression(means, weights=weights).x) if len(means) else means
