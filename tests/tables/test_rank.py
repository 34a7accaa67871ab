"""Scores per series, scales, distributions and the leaderboard."""

import math

import numpy as np
import polars as pl
import pytest
from arch.bootstrap import MCS
from scipy import stats
from simulated import equal_models
from support import quietly, sample

import polars_regmetrics as rm

SERIES = pl.DataFrame(
    {
        "id": ["a", "a", "a", "b"],
        "h": [1, 2, 2, 1],
        "y": 0,
        "p": [1, 1, 4, 10],
        "value": [3, 3, 3, 1],
    }
)


def test_per_averages_the_units_scores():
    table = SERIES.reg.evaluate("y", "p", per="id", metrics=["mae", "rmse", "median_ae"])
    assert table.row(0, named=True) == pytest.approx(
        {
            "units": 2,
            "n": 4,
            "n_missing": 0,
            "mae": 6,
            "rmse": (math.sqrt(6) + 10) / 2,
            "median_ae": 5.5,
        }
    )
    assert (
        SERIES.reg.evaluate("y", "p", per="id", per_weights="value", metrics="mae")["mae"].item()
        == 4
    )


def test_a_total_scores_each_unit_again_on_all_its_rows():
    query = SERIES.lazy().reg.evaluate("y", "p", by="h", per="id", metrics="mae", totals=True)
    assert query.collect().rows() == [
        (1, 1, 2, 2, 0, 5.5),
        (2, 1, 1, 2, 0, 2.5),
        (None, 0, 2, 4, 0, 6.0),
    ]


@pytest.mark.parametrize("lazy", [False, True])
def test_a_unit_without_a_score_is_left_out_with_a_warning(lazy):
    frame, mase = (
        SERIES.with_columns(scale=pl.col("value") - 1),
        rm.mase.with_options(scale="scale"),
    )
    with pytest.warns(rm.RegmetricsWarning, match="1 unit with a null mase, of 2"):
        table = (
            (frame.lazy() if lazy else frame)
            .reg.evaluate("y", "p", per="id", metrics=mase)
            .lazy()
            .collect()
        )
    assert table.row(0) == (1, 3, 0, 1.0)
    assert frame.reg.audit("y", "p", per="id", metrics=mase)["id", "cause"].rows() == [
        ("b", "a scale is 0")
    ]


def test_a_nan_spoils_the_average():
    frame = SERIES.with_columns(p=pl.when(id="b").then(math.nan).otherwise("p"))
    with pytest.warns(rm.RegmetricsWarning, match="came out NaN"):
        assert math.isnan(frame.reg.evaluate("y", "p", per="id", metrics="mae")["mae"].item())


@pytest.mark.parametrize("options", [{"per_weights": "h"}, {"cluster": "h", "confidence": 0.9}])
def test_a_weight_or_cluster_that_varies_in_a_unit_is_refused(options):
    with pytest.raises(ValueError, match="'h' must be the same in all the rows of a unit"):
        SERIES.reg.evaluate("y", "p", per="id", **options)


def test_units_are_the_draws_of_a_test():
    frame = equal_models("normal", 30, 40, clustered=True).with_columns(a=pl.col("a") + 50)
    scores = frame.group_by("segment").agg(((pl.col("a", "b") - pl.col("y")) ** 2).mean().sqrt())
    expected = stats.ttest_rel(scores["a"], scores["b"])
    row = frame.reg.compare("y", "a", baseline="b", per="segment").row(0, named=True)
    assert (row["units"], row["n"]) == (30, 1200)
    assert (row["lower"], row["upper"]) == pytest.approx(expected.confidence_interval())


def contest(seed, factors, n=400):
    rng = np.random.default_rng(seed)
    common = rng.normal(size=n)
    errors = {f"m{i}": factor * (common + rng.normal(size=n)) for i, factor in enumerate(factors)}
    return pl.DataFrame(
        {"y": 1.0, "unit": np.arange(n) // 10, **{m: e + 1 for m, e in errors.items()}}
    ), list(errors)


def test_the_best_set_agrees_with_arch():
    agreed = []
    for seed in range(12):
        frame, models = contest(seed, [1, 1.02, 1.05, 1.1, 1.15, 1.3])
        theirs = MCS(
            abs(frame[models].to_numpy() - 1),
            size=0.05,
            reps=1000,
            block_size=1,
            method="R",
            seed=0,
        )
        theirs.compute()
        for model, ours in frame.reg.rank("y", models, metric="mae")["model", "in_best_set"].rows():
            p = theirs.pvalues["Pvalue"][models.index(model)]
            agreed.append(ours == (p > 0.05))
            assert agreed[-1] or 0.025 < p < 0.1  # both sets are simulated
    assert np.mean(agreed) > 0.9


@pytest.mark.parametrize("options", [{}, {"per": "unit"}, {"cluster": "unit"}])
def test_the_best_set_keeps_equal_models_as_often_as_it_claims(options):
    frame, models = contest(0, [1, 1, 1, 1, 2], n=400 * 400)
    board = frame.with_columns(run=pl.col("unit") // 40).reg.rank(
        "y", models, by="run", metric="mae", **options
    )
    all_kept = (
        board.filter(pl.col("model") != "m4").group_by("run").agg(pl.col("in_best_set").all())
    )
    assert 0.925 <= all_kept["in_best_set"].mean() <= 0.99
    assert not board.filter(model="m4")["in_best_set"].any()


@pytest.mark.parametrize("metric", ["rmse", "r2", "bias", "median_ae", "pearson"])
def test_the_best_comes_first_whichever_way_is_better(metric):
    frame = equal_models("normal", 1, 600).with_columns(
        b=pl.col("y") + 3 * (pl.col("b") - pl.col("y")) - 2
    )
    assert frame.reg.rank("y", ["b", "a"], metric=metric)["model", "in_best_set"].rows() == [
        ("a", True),
        ("b", False),
    ]


def test_ranks_wins_and_skill():
    frame = pl.DataFrame(
        {"task": range(4), "y": 0, "a": [1, 1, 4, 2], "b": [2, 1, 2, 8], "c": [4, 3, 8, 4]}
    )
    board = frame.reg.rank("y", ["a", "b"], baseline="c", per="task", metric="mae")
    assert board["model"].to_list() == ["a", "b", "c"]
    assert board["mean_rank"].to_list() == [5.5 / 4, 7.5 / 4, 11 / 4]
    assert board["win_rate"].to_list() == [6.5 / 8, 4.5 / 8, 1 / 8]
    assert board["skill"].to_list() == pytest.approx(
        [1 - (1 / 48) ** 0.25, 1 - (1 / 12) ** 0.25, 0]
    )
    critical = 2.343 * math.sqrt(3 * 4 / (6 * 4))  # from table 5 of Demšar (2006)
    assert (board["mean_rank_upper"] - board["mean_rank_lower"]).to_list() == pytest.approx(
        [critical] * 3, rel=1e-3
    )


def test_models_are_ranked_on_the_rows_that_all_have():
    frame = sample(300).with_columns(easy=pl.when(pl.col("y") < 8).then("base"))
    with pytest.warns(rm.RegmetricsWarning, match=f"{frame['easy'].null_count()} of 300 rows"):
        board = frame.reg.rank("y", ["easy", "p"], metric="mae")
    assert board["model"].to_list() == ["p", "easy"]
    assert board["value"][0] == pytest.approx(frame.drop_nulls().select(rm.mae("y", "p")).item())


def test_a_broken_model_comes_last_and_is_not_in_the_set():
    frame = sample(300).with_columns(nan=math.nan, inf=math.inf)
    board = quietly(frame.reg.rank, "y", ["nan", "inf", "p"])
    assert board["model", "in_best_set"].rows() == [("p", True), ("inf", False), ("nan", None)]


def test_too_few_units_to_tell_models_apart_is_said():
    with pytest.warns(rm.RegmetricsWarning, match="too few"):
        assert sample().reg.rank("y", ["p", "base"], per="h")["in_best_set"].all()
