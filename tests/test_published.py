"""Other people's published results, reproduced through the public API."""

import polars as pl
import pytest
from support import published

import polars_regmetrics as rm


def test_yardstick_on_solubility():
    frame = published("solubility", "solubility_test.csv")
    figures = dict(published("solubility", "published.csv").rows())
    y, p, n = pl.col("solubility").reg, "prediction", frame.height
    three_digits = {
        "rmse": y.rmse(p),
        "mae": y.mae(p),
        "mse": y.mse(p),
        "mape": y.mape(p),
        "smape": 100 * y.smape(p),
        "mase": y.mase(p, scale=y.naive_scale()),
        "msd": -y.bias(p),
        "rsq": y.pearson(p) ** 2,
        "rsq_trad": y.r2(p),
        "ccc": y.concordance(p),  # theirs divides by n - 1, which moves a later digit
        "huber_loss": y.huber(p),
        "rpd": (n / (n - 1)) ** 0.5 / y.nrmse(p, normalize="std"),
        "rmse_relative": y.nrmse(p, normalize="range"),
    }
    for name, value in frame.select(**three_digits).row(0, named=True).items():
        assert float(f"{value:.3g}") == figures[name], name
    exact = frame.select(
        weighted_mae=y.mae(p, weights="weight"),
        weighted_rmse=y.rmse(p, weights="weight"),
        weighted_r2=y.r2(p, weights="weight"),
        weighted_mape_nonzero=y.mape(p, weights="weight", zeros="drop"),
    )
    for name, value in exact.row(0, named=True).items():
        assert value == pytest.approx(figures[name], rel=1e-12), name


def test_m4_hourly():
    train = published("m4", "hourly_train.parquet").sort("id", "t")
    scales = train.group_by("id").agg(scale=rm.naive_scale("y", lag=24))
    series = published("m4", "hourly_test.parquet").join(scales, on="id").group_by("id")
    for method, smape, mase, msis in published("m4", "published.csv").rows():
        scores = series.agg(100 * rm.smape("y", method), rm.mase("y", method, scale="scale"))
        assert scores.drop("id").mean().row(0) == pytest.approx((smape, mase), abs=5e-4), method
        if msis is not None:
            score = rm.interval_score("y", f"{method}_lo95", f"{method}_hi95", level=0.95)
            scaled = series.agg(msis=score / pl.col("scale").first())
            assert scaled["msis"].mean() == pytest.approx(msis, abs=5e-4)


def test_covid_forecast_hub():
    keys = ["model", "target_type"]
    long = published("covid_quantiles", "example_quantile.parquet").drop_nulls("model")
    figures = published("covid_quantiles", "published.csv").sort(keys)
    wide = long.pivot("quantile_level", values="predicted")
    levels = {level: str(level) for level in long["quantile_level"].unique()}
    y = pl.col("observed").reg
    ours = wide.group_by(keys).agg(
        wis=y.weighted_interval_score(levels),
        coverage_50=y.coverage("0.25", "0.75"),
        coverage_90=y.coverage("0.05", "0.95"),
        ae_median=y.mae("0.5"),
    )
    from_long = long.group_by(keys).agg(wis=2 * y.pinball("predicted", quantile="quantile_level"))
    for table in (ours.sort(keys), from_long.sort(keys)):
        for name in table.columns[2:]:
            half_a_digit = 5e-8 if name.startswith("coverage") else 5e-6
            expected = pytest.approx(figures[name].to_list(), abs=half_a_digit * 1.001)
            assert table[name].to_list() == expected
