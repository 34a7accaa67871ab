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


def daily_samples():
    """Return `daily_log` with a row for each of three samples."""
    return daily_quantiles().with_columns(draw=pl.col("level").rank("dense"))


def daily_uneven_quantiles():
    """Return `daily_quantiles` in which `base` gives only its median on the first three days."""
    is_given = (pl.col("model") == "p") | (pl.col("day") > 2) | (pl.col("level") == 0.5)
    return daily_quantiles().filter(is_given)


def daily_conflicts():
    """Return `daily_log` in which the models disagree on the actual of one case."""
    return daily_log().with_columns(pl.col("y") + ((pl.col("id") == 5) & (pl.col("model") == "p")))


def daily_faults():
    """Return `daily_rows` with NaN, infinite and negative predictions, and null weights."""
    faults = {5: float("nan"), 6: float("inf"), 7: -3.0, 34: float("nan")}  # 34 has no actual
    return daily_rows().with_columns(
        p=pl.col("id").replace_strict(faults, default=pl.col("p")),
        w=pl.when(pl.col("id") % 23 > 0).then("w"),
    )


def daily_crowd():
    """Return 1,024 rows of one day, on which ten models have every pattern of gaps."""
    t = pl.int_range(1024)
    models = {f"m{i}": pl.when(t // 2**i % 2 > 0).then(t % 7 + i) for i in range(10)}
    return pl.select(id=t, day=0, y=t % 5, **models)


def daily_targets():
    """Return `daily_rows` with predictions of both `y` and `w`, in columns named after them."""
    return daily_rows().with_columns(y_hat="p", w_hat=pl.col("base") % 5)


_P90 = rm.error_quantile.with_options(quantile=0.9, accuracy=0.01).alias("p90")
_LOG = {"model": "model", "row": "id"}
_WEIGHTED_DAYS = {"by": "day", "weights": "w"}

# More files in `DATA`, of rows with gaps: their rows, and the arguments of `summarize`.
# The actual is "y", unless they name another.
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
    "summary-format-3-gaps": (daily_rows, {"predicted": ["p", "base"], "by": "day"}),
    "summary-format-3-faults": (
        daily_faults,
        {"predicted": ["p", "base"], **_WEIGHTED_DAYS, "metrics": ["mae", "rmsle", "r2"]},
    ),
    "summary-format-3-crowded": (
        daily_crowd,
        {"predicted": [f"m{i}" for i in range(10)], "by": "day"},
    ),
    "summary-format-3-targets": (
        daily_targets,
        {"actual": ["y", "w"], "predicted": "{target}_hat", "by": "day"},
    ),
    "summary-format-3-computed": (
        daily_rows,
        {"predicted": (pl.col("p") * 2.5).round(1), "by": pl.col("day") // 7},
    ),
    "summary-format-3-weighted-log": (
        daily_log,
        {"predicted": rm.long("value", **_LOG), **_WEIGHTED_DAYS},
    ),
    "summary-format-3-log-without-cases": (
        daily_log,
        {"predicted": rm.long("value", model="model"), "by": "day"},
    ),
    "summary-format-3-conflicting-log": (
        daily_conflicts,
        {"predicted": rm.long("value", **_LOG), "by": "day"},
    ),
    "summary-format-3-weighted-quantile-rows": (
        daily_uneven_quantiles,
        {
            "predicted": rm.long("value", **_LOG, quantile="level"),
            **_WEIGHTED_DAYS,
            "metrics": ["weighted_interval_score", rm.coverage.with_options(level=0.5)],
        },
    ),
    "summary-format-3-sample-rows": (
        daily_samples,
        {"predicted": rm.long("value", **_LOG, sample="draw"), "by": "day", "metrics": "crps"},
    ),
}
# Version 0.3.0 read the file of format 2, and wrote it again.
STORED_DAILY["summary-format-3-from-format-2"] = STORED_DAILY["summary-format-2"]

_KINDS_OF_FORMAT_4 = """ -log -quantile-rows -gaps -faults -crowded -targets -computed -weighted-log
    -log-without-cases -conflicting-log -weighted-quantile-rows -sample-rows"""
STORED_DAILY |= {
    f"summary-format-4{kind}": STORED_DAILY[f"summary-format-3{kind}"]
    for kind in ["", *_KINDS_OF_FORMAT_4.split()]
}
# Version 0.4.0 read these files of formats 2 and 3, and wrote them again.
STORED_DAILY["summary-format-4-from-format-2"] = STORED_DAILY["summary-format-2-weighted"]
STORED_DAILY["summary-format-4-from-format-3"] = STORED_DAILY["summary-format-3"]
