"""Mean actual against mean prediction, bin by bin."""

import math

import polars as pl

from .._core.inputs import Column
from .._core.metric import Metric, Traits
from .._core.options import whole
from .._core.reductions import Rows
from .bins import learn_bins
from .conditions import kind_of
from .evaluate import warn_of_nan
from .intervals import resampled_tables
from .job import AnyFrame, Columns, Job
from .layout import MODEL
from .resampling import MIN_DRAWS, Resampling
from .sampling import sample

_COLUMNS = ("bin", "n", "mean_predicted", "mean_actual", "lower", "upper")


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
    cluster: str | pl.Expr | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> pl.DataFrame:
    """Mean actual against mean prediction, in bins of the prediction or of a `feature`.

    There are about `bins` bins of equally many rows, the same for every segment, or one for each
    common category. Other arguments are as for `evaluate`.

    Returns
    -------
    The keys, `model`, the `bin` in words, `n`, `mean_predicted`, `mean_actual`, and the `lower`
    and `upper` bounds of the mean actual, given these predictions. A mean prediction outside
    them is miscalibrated. They are null for a bin whose actuals are all the same.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 6, 9], "pred": [2, 2, 5, 5]})
    >>> df.reg.calibration("y", "pred")["bin", "mean_predicted", "mean_actual"].rows()
    [('pred = 2', 2.0, 1.5), ('pred = 5', 5.0, 7.5)]
    """
    resampling = Resampling(confidence, resamples, seed)
    whole(1).check("bins", bins)
    metrics = [
        Metric(formula, Traits(range=(-math.inf, math.inf)))
        for formula in (mean_predicted, mean_actual, spread)
    ]
    carry = {"feature": feature, "cluster": cluster}
    job = Job(
        frame, actual, predicted, by=by, weights=weights, metrics=[*metrics, "bias"], carry=carry
    )
    job.layout.check_names(_COLUMNS)
    # Resampling a bin without a single event would only show how the predictions vary.
    centre = pl.when(pl.col("spread") > 0).then("mean_predicted")
    tables = []
    for i, model in enumerate(job.models):
        name, dtype, _ = (
            job.sources["predicted"][i] if feature is None else job.sources["feature"][0]
        )
        kind = "number" if feature is None else kind_of(name, dtype)
        column = model.shared["predicted"] if feature is None else pl.col("feature")
        rows = job.rows.filter(model.rows.counted)
        some, total = sample(rows.select(column))
        cut = learn_bins(name, kind, some.to_series(), total, bins, MIN_DRAWS)
        binned = job.on(rows.with_columns(cut.code(column).alias(":bin"))).of_model(i, ":bin")
        (table,) = resampled_tables(binned, resampling, ["bias"])
        labels = pl.Series([str(cut.condition(code, code + 1)) for code in range(cut.size)])
        tables.append(
            table.with_columns(
                pl.lit(i, pl.Int32).alias(MODEL),
                bin=labels.gather(table[binned.layout.keys[-1]]),
                lower=centre - pl.col("bias_upper"),
                upper=centre - pl.col("bias_lower"),
            )
        )
    return warn_of_nan(
        job.layout.present(pl.concat(tables), _COLUMNS), ["mean_actual", "mean_predicted"]
    )


def mean_predicted(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    return rows.mean(predicted)


def mean_actual(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    return rows.mean(actual)


def spread(rows: Rows, actual: Column, predicted: Column) -> pl.Expr:
    return rows.max(actual) - rows.min(actual)
