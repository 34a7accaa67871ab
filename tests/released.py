"""Inputs of the summary files that released versions wrote. Add entries, but never edit one."""

import polars as pl
from support import ROOT, Variant

import polars_regmetrics as rm

DATA = ROOT / "tests" / "data"

_PLAIN = """mae mse rmse max_error bias huber log_cosh msle rmsle mape smape wape relative_bias
    nrmse r2 explained_variance pearson concordance kge poisson_deviance gamma_deviance"""
FORMAT_1_VARIANTS = [
    *map(Variant, _PLAIN.split()),
    Variant("huber", {"delta": 2.5}),
    Variant("within", {"tolerance": 2.0}),
    Variant("within", {"tolerance": 0.25, "relative": True}),
    Variant("mape", {"zeros": "drop"}),
    Variant("nrmse", {"normalize": "range"}),
    Variant("nrmse", {"normalize": "std"}),
    Variant("adjusted_r2", {"n_features": 2}),
    *(Variant("tweedie_deviance", {"power": power}) for power in (-1.5, 0, 1.3, 1.7, 3)),
    *(Variant("d2_tweedie", {"power": power}) for power in (-1, 0, 1, 1.5, 2, 3)),
    Variant("mase", {"scale": "scale"}),
    Variant("rmsse", {"scale": "scale"}),
    Variant("skill", {"baseline": "base"}),
    Variant("pinball", {"quantile": 0.9}),
    Variant("pinball", {"quantile": "q"}),
    Variant("coverage", {"lower": "lo", "upper": "hi"}),
    Variant("interval_score", {"lower": "lo", "upper": "hi", "level": 0.8}),
    Variant("weighted_interval_score", {"quantiles": {0.25: "lo", 0.5: "p", 0.75: "hi"}}),
]


def stored_rows():
    """Return the rows behind `STORED`. They use no random generator, since one may change."""
    t = pl.int_range(40)
    frame = pl.select(y=1 + t * 7 % 13, p=1.5 + t * 5 % 11, base=2 + t % 5, w=1 + t % 3, g=t % 2)
    return frame.with_columns(lo=pl.col("p") - 2, hi=pl.col("p") + 3, scale="w", q=1 / pl.col("w"))


@rm.loss(columns=["price"])
def cost(actual, predicted, *, price, under=3.0):
    miss = predicted - actual
    return price * pl.when(miss < 0).then(-under * miss).otherwise(miss)


@rm.metric(better="neither")
def spread_ratio(rows, actual, predicted):
    rows.require(predicted > 0, "a prediction is 0 or less")
    return rows.divide(rows.variance(predicted), rows.variance(actual), "no spread")


@rm.loss
def width(actual, lower, upper):
    return upper - lower


OWN = [
    cost.with_options(price="scale"),
    cost.with_options(price=2, under=1).alias("flat_cost"),
    spread_ratio,
    width.with_options(lower="lo", upper="hi"),
    rm.skill.with_options(baseline="base", metric=cost.with_options(price="q")),
]
_BUILT_IN = [variant.metric.alias(str(variant)) for variant in FORMAT_1_VARIANTS]
_BOUNDS = rm.coverage.with_options(lower=["lo", "base"], upper=pl.col("hi") + 9)

# The arguments of `summarize` behind each file in `DATA`, beside the rows and the actual "y".
STORED = {
    "summary-format-1": {"predicted": ["p"], "by": "g", "weights": "w", "metrics": _BUILT_IN},
    "summary-format-1-unweighted": {"predicted": ["p", "hi"], "by": "g", "metrics": _BUILT_IN},
    "summary-format-1-single": {"predicted": "p"},
    "summary-format-1-own": {"predicted": "p", "by": "g", "metrics": ["mae", *OWN]},
    "summary-format-1-own-weighted": {"predicted": ["p", "hi"], "weights": "w", "metrics": OWN},
    "summary-format-1-options": {
        "predicted": ["p", "hi"],
        "by": ["g", "w"],
        "metrics": [_BOUNDS, rm.mase.with_options(scale=2)],
    },
}


def daily_rows():
    """Return twelve days of rows. Some lack an actual, and `p` lacks two rows of day 3."""
    t = pl.int_range(120)
    y = 1 + t * 7 % 13
    return pl.select(
        id=t,
        day=t % 12,
        w=t % 5,
        y=pl.when(t % 17 > 0).then(y),
        p=pl.when(~t.is_in([3, 27])).then(y + (t * 5 % 11 - 5) / 4),
        base=y + (t * 3 % 7 - 3),
    )


def daily_log():
    """Return `daily_rows` as a long log, with a row for each prediction that was made."""
    index = ["id", "day", "w", "y"]
    log = daily_rows().unpivot(index=index, variable_name="model", value_name="value")
    return log.drop_nulls("value")


def daily_quantiles():
    """Return `daily_log` with a row for each of three quantile levels."""
    levels = pl.DataFrame({"level": [0.25, 0.5, 0.75]})
    rows = daily_log().join(levels, how="cross")
    return rows.with_columns(pl.col("value") + 8 * (pl.col("level") - 0.5))


_P90 = rm.error_quantile.with_options(quantile=0.9, accuracy=0.01).alias("p90")
_LOG = {"model": "model", "row": "id"}

# More files in `DATA`, of rows with gaps: their rows, and the arguments of `summarize`.
STORED_DAILY = {
    "summary-format-2": (
        daily_rows,
        {"predicted": ["p", "base"], "by": "day", "metrics": ["mae", "r2", _P90]},
    ),
    "summary-format-2-weighted": (
        daily_rows,
        {"predicted": ["p", "base"], "by": "day", "weights": "w", "metrics": ["rmse", "r2", _P90]},
    ),
    "summary-format-1-log": (daily_log, {"predicted": rm.long("value", **_LOG), "by": "day"}),
    "summary-format-1-quantile-rows": (
        daily_quantiles,
        {
            "predicted": rm.long("value", **_LOG, quantile="level"),
            "by": "day",
            "metrics": ["weighted_interval_score", "mae"],
        },
    ),
    "summary-format-1-computed": (
        daily_rows,
        {"predicted": (pl.col("p") * 2.5).round(1), "by": pl.col("day") // 7},
    ),
    "summary-format-3": (
        daily_rows,
        {"predicted": ["p", "base"], "by": "day", "weights": "w", "metrics": ["rmse", "r2", _P90]},
    ),
    "summary-format-3-log": (daily_log, {"predicted": rm.long("value", **_LOG), "by": "day"}),
    "summary-format-3-quantile-rows": (
        daily_quantiles,
        {
            "predicted": rm.long("value", **_LOG, quantile="level"),
            "by": "day",
            "metrics": ["weighted_interval_score", "mae"],
        },
    ),
}
