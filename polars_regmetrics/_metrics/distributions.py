"""Scores of whole predictive distributions: samples, or a normal."""

import math
from typing import Any

import polars as pl

from .._core.compat import erf
from .._core.definition import ANY_VALUE, RowLoss
from .._core.inputs import ACTUAL, POINT_INPUTS, Column, Input, as_expr, build_on_floats
from .._core.metric import built_in
from .._core.options import POSITIVE, column_or, one_of
from .._core.rows import NAN, Reducer

FAMILY = "Distributions"

SAMPLES = Input("prediction", "samples")
_NORMAL: dict[str, Any] = {
    "loss": RowLoss(),
    "domain": "sd > 0",
    "inputs": POINT_INPUTS | {"sd": Input("model")},
    "rules": {"sd": column_or(POSITIVE)},
}


@built_in(
    FAMILY,
    loss=RowLoss(),
    domain="finite samples; two or more if `fair`",
    inputs={"actual": ACTUAL, "samples": SAMPLES},
    rules={"fair": one_of(False, True)},
)
def crps(rows: Reducer, actual: Column, samples: Column, *, fair: bool = False) -> pl.Expr:
    """Continuous ranked probability score of samples: `mean(E|x - y| - E|x - x'| / 2)`.

    Here `x` and `x'` are samples of a row's forecast (Gneiting and Raftery, 2007).

    Parameters
    ----------
    samples
        A List or an Array column. In a table function such as `evaluate`, pass it as `predicted`.
        Null samples are left out, and a row without any samples counts as missing. A NaN sample
        makes the result NaN.
    fair
        Use the fair CRPS, which leaves out each sample's distance from itself, so that a small
        ensemble is not penalised (Ferro 2014).

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 9], "draws": [[1, 2, 3, 4], [5, 6]]})
    >>> df.select(rm.crps("y", "draws").round(3)).item()
    1.812
    """
    rows.require(_all_finite(samples), "a sample is NaN or infinite")
    size = samples.list.len().cast(pl.Int64)
    if fair:
        rows.require(size > 1, "the fair score needs two samples")
    # Once sorted, sample i is above i others and below the rest, so one pass sums all pairs.
    errors = samples - actual
    spread = (errors.list.sort() * pl.int_ranges(1 - size, size, 2)).list.sum() / (size - fair)
    return rows.mean((errors.list.eval(pl.element().abs()).list.sum() - spread) / size)


def _all_finite(samples: pl.Expr) -> pl.Expr:
    return samples.list.eval(pl.element().is_finite()).list.all()


def _z_score(rows: Reducer, actual: pl.Expr, predicted: pl.Expr, sd: pl.Expr) -> pl.Expr:
    """Return each row's (actual - predicted) / sd, and require of `rows` a finite `sd` above 0."""
    rows.require((sd > 0) & sd.is_finite(), "a standard deviation is 0 or less, or not finite")
    return (actual - predicted) / sd


@built_in(FAMILY, **_NORMAL)
def crps_normal(rows: Reducer, actual: Column, predicted: Column, *, sd: Column) -> pl.Expr:
    """CRPS of a normal distribution: `mean(sd (z (2 Φ(z) - 1) + 2 φ(z) - 1 / √π))`.

    Here `z = (y - p) / sd` (Gneiting and others, 2005). It needs Polars 2.

    Parameters
    ----------
    sd
        The predicted standard deviation: a number or a column.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.crps_normal("y", "pred", sd=2).round(3)).item()
    1.67
    """
    z = _z_score(rows, actual, predicted, sd)
    density = (-z.pow(2) / 2).exp() / math.sqrt(2 * math.pi)
    spread = z * erf(z / math.sqrt(2), "crps_normal") + 2 * density
    return rows.mean(sd * (spread - 1 / math.sqrt(math.pi)))


@built_in(FAMILY, range=ANY_VALUE, **_NORMAL)
def log_score_normal(rows: Reducer, actual: Column, predicted: Column, *, sd: Column) -> pl.Expr:
    """Log score of a normal distribution: `mean(log(sd √(2π)) + z² / 2)`.

    This is the mean negative log-likelihood (Good 1952), with `z = (y - p) / sd`.

    Parameters
    ----------
    sd
        The predicted standard deviation: a number or a column.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 10], "pred": [4, 5, 5]})
    >>> df.select(rm.log_score_normal("y", "pred", sd=2).round(3)).item()
    2.695
    """
    z = _z_score(rows, actual, predicted, sd)
    return rows.mean((sd * math.sqrt(2 * math.pi)).log() + z.pow(2) / 2)


def pit(actual: Column, samples: Column) -> pl.Expr:
    """Return each row's probability integral transform (PIT), as an expression.

    The PIT is the fraction of the row's samples that are below the actual. If the forecasts are
    calibrated, it is uniformly distributed over the rows. A sample that equals the actual counts as
    half, so with many ties, as in count data, even calibrated forecasts do not give uniform values.
    `plot.pit` and `coverage_by_level` correct for that.

    Parameters
    ----------
    actual
        The observed values.
    samples
        A List or an Array column. Null samples are left out, and a NaN or infinite one gives NaN.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 9], "draws": [[1, 2, 3, 4], [5, 6]]})
    >>> df.select(rm.pit("y", "draws"))["pit"].to_list()
    [0.625, 1.0]
    """
    inputs = [(ACTUAL, as_expr(actual, "actual")), (SAMPLES, as_expr(samples, "samples"))]
    return build_on_floats("pit", inputs, share_below)


def share_below(actual: pl.Expr, samples: pl.Expr) -> pl.Expr:
    """Return, per row, the share of its samples that are below the actual, with a tie as half.

    It is NaN if the actual or a sample is not finite, and null if either input is null.
    """
    share = (1 - (samples - actual).list.eval(pl.element().sign()).list.mean()) / 2
    is_bad = (
        ~(_all_finite(samples) & actual.is_finite()) & actual.is_not_null() & samples.is_not_null()
    )
    return pl.when(is_bad).then(NAN).otherwise(share)
