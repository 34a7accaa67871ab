"""Paired comparisons of models with a baseline."""

import math
from typing import Any

import polars as pl

from .._core.inputs import Column
from .._core.metric import Metric, Traits, resolve
from .._core.reductions import Rows
from .evaluate import warn_of_nan
from .intervals import resampled_tables
from .job import AnyFrame, Columns, Job
from .resampling import Resampling

_COLUMNS = ("n", "value", "baseline_value", "difference", "lower", "upper", "p_value", "p_adjusted")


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
    cluster: str | pl.Expr | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> pl.DataFrame:
    """Whether each model beats a baseline, in each segment, on the rows that both have.

    Arguments are as for `evaluate`. If `predicted` matches the baseline too, it is left out.

    Returns
    -------
    The keys, `model`, `n`, the model's `value`, the `baseline_value`, and their `difference`
    with its interval and two-sided `p_value`. `p_adjusted` allows for all rows of the result
    (Holm), and the `verdict` rests on it: "model is better", "baseline is better", "cannot tell",
    or "they differ" when the metric does not say which is better.

    Examples
    --------
    >>> df = pl.DataFrame({"y": range(200)})
    >>> df = df.with_columns(new=pl.col("y") + pl.col("y") % 3, old=pl.col("y") + pl.col("y") % 5)
    >>> df.reg.compare("y", "new", baseline="old", metric="mae")["difference", "verdict"].row(0)
    (-1.005, 'model is better')
    """
    resampling, chosen = Resampling(confidence, resamples, seed), resolve(metric)
    if not chosen._takes_prediction:
        raise ValueError(f"`compare` needs a metric of one prediction, which {chosen._name} is not")
    better = chosen._traits.better
    contrasts = {"difference": (1, -1), **({"sum": (1, 1)} if better == "zero" else {})}
    sides = {"value": (1, 0), "baseline_value": (0, 1)}
    metrics = [
        _paired(chosen, baseline, name, *signs) for name, signs in (sides | contrasts).items()
    ]
    job = Job(
        frame,
        actual,
        predicted,
        by=by,
        weights=weights,
        metrics=metrics,
        baseline=baseline,
        carry={"cluster": cluster},
    )
    job.layout.check_names([*_COLUMNS, "verdict"])
    (table,) = resampled_tables(job, resampling, contrasts)

    from scipy import special

    p_values = {name: _p_values(table, name) for name in contrasts}
    freedom = table["difference_draws"].to_numpy() - 1
    margin = table["difference_error"] * -special.stdtrit(freedom, resampling.tail)
    adjusted = {name: holm(p) for name, p in p_values.items()}
    differs = {name: pl.lit(p) < 2 * resampling.tail for name, p in adjusted.items()}
    table = table.with_columns(
        lower=table["difference"] - margin,
        upper=table["difference"] + margin,
        p_value=p_values["difference"],
        p_adjusted=adjusted["difference"],
        verdict=_verdict(better, differs),
    )
    return warn_of_nan(job.layout.present(table, [*_COLUMNS, "verdict"]), ["difference"])


def _paired(metric: Metric[...], baseline: Column, name: str, own: int, other: int) -> Metric[...]:
    """`own` times the model's metric plus `other` times the baseline's, on their common rows."""

    def paired(
        rows: Rows, actual: Column, predicted: Column, *, baseline: Column, score: Any
    ) -> pl.Expr:
        sides = ((own, predicted), (other, baseline))
        return sum((sign * score(actual, side) for sign, side in sides if sign), pl.lit(0.0))

    traits = Traits(range=(-math.inf, math.inf), columns=("baseline",))
    options = {"baseline": baseline, "score": metric._on("actual", "predicted")}
    return Metric(paired, traits).with_options(**options).alias(name)


def _p_values(table: pl.DataFrame, name: str) -> pl.Series:
    """From Student's t, since a count of resamples could not go below 1 / resamples."""
    contrast, error, draws = pl.col(name), pl.col(f"{name}_error"), table[f"{name}_draws"]
    is_rounding = contrast.abs() <= 1e-10 * pl.col("baseline_value").abs()
    statistic = pl.when(is_rounding).then(0 * error).otherwise(contrast / error)
    # Draws that all favour one side are no stronger evidence than as many heads in a row.
    least = 2.0 ** (1 - draws)
    return two_sided(table.select(statistic).to_series(), draws - 1).clip(least)


def two_sided(statistic: pl.Series, freedom: pl.Series) -> pl.Series:
    """The p-values of t statistics, null where those are."""
    from scipy import special

    p = pl.Series(2 * special.stdtr(freedom.to_numpy(), -statistic.abs().to_numpy()))
    return p.cast(pl.Float64).scatter(statistic.is_null().arg_true(), None)


def holm(p_values: pl.Series) -> pl.Series:
    """Adjust for the number of tests, so that a false finding anywhere stays as rare as in one."""
    p = pl.col("p")
    ordered = p_values.to_frame("p").with_row_index().sort("p", nulls_last=True)
    adjusted = (p * (p.count().cast(pl.Int64) - pl.int_range(pl.len()))).cum_max().clip(0.0, 1.0)
    return ordered.with_columns(adjusted).sort("index")["p"]


def _verdict(better: str, differs: dict[str, pl.Expr]) -> pl.Expr:
    difference = pl.col("difference")
    gain: pl.Expr
    if better == "zero":
        # |a| < |b| when a - b and a + b differ in sign, so both signs have to be certain.
        gain = pl.when(differs["sum"]).then(-difference.sign() * pl.col("sum").sign())
    else:
        gain = difference * {"lower": -1, "higher": 1, "neither": 0}[better]
    return (
        pl.when(~differs["difference"].fill_null(False))
        .then(pl.lit("cannot tell"))
        .when(gain > 0)
        .then(pl.lit("model is better"))
        .when(gain < 0)
        .then(pl.lit("baseline is better"))
        .otherwise(pl.lit("they differ"))
    )
