"""Other people's published results, reproduced through the public API."""

import polars as pl
import pytest
from support import assert_tables_match, published, quietly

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
    scales = rm.scales(published("m4", "hourly_train.parquet"), "y", by="id", order_by="t", lag=24)
    test = published("m4", "hourly_test.parquet").join(scales, on="id")
    figures = published("m4", "published.csv").join(
        published("m4", "published_owa.csv"), on="method"
    )
    metrics = ["smape", rm.mase.with_options(scale="scale")]
    table = test.reg.evaluate("y", figures["method"].to_list(), per="id", metrics=metrics)
    relative = (pl.col(m) / pl.col(m).filter(model="Naive2") for m in ("smape", "mase"))
    table = table.with_columns(pl.col("smape") * 100, owa=pl.mean_horizontal(relative))
    for name in ("smape", "mase"):
        assert table[name].to_list() == pytest.approx(figures[name].to_list(), abs=5e-4)
    # The organisers took the ratios of figures that were already rounded.
    assert table["owa"].to_list() == pytest.approx(figures["owa"].to_list(), abs=1e-3)
    msis = rm.interval_score.with_options(
        lower="{model}_lo95", upper="{model}_hi95", level=0.95, scale="scale"
    )
    ours = test.reg.evaluate("y", "Naive", per="id", metrics=msis)["interval_score"].item()
    assert ours == pytest.approx(figures.filter(method="Naive")["msis"].item(), abs=5e-4)


def test_fev_skill_and_win_rates():
    tasks, models = published("fev", "mase_by_task.csv"), pl.selectors.numeric()
    board = tasks.reg.rank(0, models, metric="mae", per="dataset_config", baseline="seasonal_naive")
    for model, *figures in published("fev", "published.csv").rows():
        assert board.filter(model=model)["skill", "win_rate"].row(0) == pytest.approx(
            figures, abs=5e-7
        )


def test_crps_of_the_hubs_samples():
    log = published("covid_samples", "example_sample_continuous.parquet")
    metrics = ["crps", rm.crps.with_options(fair=True).alias("crps_fair")]
    table = log.reg.evaluate(
        "observed", rm.long("predicted", model="model"), by="target_type", metrics=metrics
    )
    expected = published("covid_samples", "expected.csv").sort("target_type", "model")
    assert_tables_match(table.select(expected.columns), expected, rel=1e-12)


def test_the_parts_of_the_hubs_score():
    wide = (
        published("covid_quantiles", "example_quantile.parquet")
        .drop_nulls("model")
        .pivot("quantile_level", values="predicted")
    )
    wis = rm.weighted_interval_score.with_options(
        quantiles={float(c): c for c in wide.columns if c.startswith("0.")}
    )
    figures = published("covid_quantiles", "published_parts.csv").sort("target_type", "model")
    parts = [wis.with_options(part=part).alias(part) for part in figures.columns[2:]]
    table = wide.reg.evaluate(
        "observed", rm.long("0.5", model="model"), by="target_type", metrics=[wis, *parts]
    )
    assert_tables_match(
        table.select(figures.columns).with_columns(pl.col(pl.Float64).round_sig_figs(3)), figures
    )
    assert table[figures.columns[2:]].sum_horizontal().to_list() == pytest.approx(
        table[wis.name].to_list()
    )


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


HUB = rm.long(
    "predicted",
    model="model",
    row=["location", "target_type", "forecast_date", "horizon"],
    quantile="quantile_level",
)


def test_the_hub_as_it_is_stored():
    rows, keys = published("covid_quantiles", "example_quantile.parquet"), ["target_type", "model"]
    coverages = [rm.coverage.with_options(level=p / 100).alias(f"coverage_{p}") for p in (50, 90)]
    metrics = [rm.weighted_interval_score.alias("wis"), *coverages, rm.mae.alias("ae_median")]
    table = rows.reg.evaluate("observed", HUB, by="target_type", metrics=metrics).filter(
        pl.col("n") > 0
    )
    figures = published("covid_quantiles", "published.csv").sort(keys)
    assert_tables_match(table.select(figures.columns), figures, 1e-7)


def test_the_hubs_relative_skill():
    rows = published("covid_quantiles", "example_quantile.parquet")
    figures = published("covid_quantiles", "published_relative_skill.csv")
    for (target, baseline), own in figures.group_by("target_type", "baseline"):
        for name, base in (("relative_skill", None), ("scaled_relative_skill", baseline)):
            by = None if target == "all" else "target_type"
            options = {"metric": "weighted_interval_score", "by": by, "baseline": base}
            board = quietly(rows.reg.rank, "observed", HUB, pairwise=True, **options)
            board = (board.filter(target_type=target) if by else board).drop_nulls()
            assert dict(board["model", "relative_skill"].rows()) == pytest.approx(
                dict(own["model", name].rows()), abs=5e-7
            )


HUBVERSE = {"model": "model_id", "row": ["location", "reference_date", "horizon", "target"]}
HUBVERSE_QUANTILES = rm.long("value", quantile="output_type_id", **HUBVERSE)
WIS, MEDIAN_ERROR = rm.weighted_interval_score.alias("wis"), rm.mae.alias("ae_median")


@pytest.mark.parametrize("form", [pl.DataFrame.clone, pl.DataFrame.lazy])
def test_a_hubverse_table_as_it_is_stored(form):
    rows = form(published("hubverse", "model_output.parquet"))
    samples = rm.long("value", sample="output_type_id", **HUBVERSE)
    tables = [
        rows.reg.evaluate("observation", HUBVERSE_QUANTILES, metrics=[WIS, MEDIAN_ERROR]),
        rows.reg.rank("observation", HUBVERSE_QUANTILES, metric=WIS, pairwise=True),
        rows.reg.evaluate("observation", samples, metrics="crps"),
    ]
    ours = {c.name: c for table in tables for c in table.lazy().sort("model").collect()}
    figures = published("hubverse", "published.csv")
    for name, decimals in {"wis": 4, "ae_median": 3, "relative_skill": 6, "crps": 4}.items():
        assert ours[name].round(decimals).to_list() == figures[name].to_list()
    assert (ours["n"].to_list(), ours["n_missing"].sum()) == ([16] * 3, 0)


def test_a_hubverse_table_by_location():
    rows, keys = published("hubverse", "model_output.parquet"), ["location", "model"]
    figures = published("hubverse", "published_by_location.csv").rename({"model_id": "model"})
    figures = figures.cast({"location": pl.String}).sort(keys)
    coverages = [
        rm.coverage.with_options(level=p / 100).alias(f"interval_coverage_{p}") for p in (80, 90)
    ]
    columns = ("observation", HUBVERSE_QUANTILES)
    table = rows.reg.evaluate(*columns, by="location", metrics=[WIS, MEDIAN_ERROR, *coverages])
    for metric in (WIS, MEDIAN_ERROR):
        for name, base in (("relative", None), ("scaled_relative", "Flusight-baseline")):
            options = {"by": "location", "metric": metric, "baseline": base, "pairwise": True}
            skill = rows.reg.rank(*columns, **options).sort(keys)["relative_skill"]
            table = table.with_columns(skill.alias(f"{metric.name}_{name}_skill"))
    assert_tables_match(table.select(figures.columns), figures, 1e-12)


def test_the_hubs_coverage_by_level():
    rows = published("covid_quantiles", "example_quantile.parquet")
    figures = published("covid_quantiles", "published_coverage.csv").select(
        "model", quantile="quantile_level", below="quantile_coverage", coverage="interval_coverage"
    )
    table = rows.reg.coverage_by_level("observed", HUB).select(figures.columns)
    assert_tables_match(table, figures.sort("model", "quantile"), 1e-8)
