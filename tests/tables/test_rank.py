"""The leaderboard."""

import math

import numpy as np
import polars as pl
import pytest
from arch.bootstrap import MCS
from simulated import equal_models
from support import assert_tables_match, quietly, sample

import polars_regmetrics as rm


@pytest.mark.parametrize("per", [None, "unit"])
def test_rows_without_an_event_rank_no_model(per):
    frame = pl.DataFrame({"unit": np.arange(100) // 5, "y": 0, "a": 0.0, "b": 0.03})
    with pytest.warns(rm.RegmetricsWarning, match="every actual is 0"):
        assert frame.reg.rank("y", ["a", "b"], per=per)["in_best_set"].all()
    assert "Every actual is 0." in str(frame.reg.check("y", "a", baseline="b", per=per))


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


def test_on_a_line_of_blends_the_best_set_errs_on_the_side_of_keeping():
    rng = np.random.default_rng(0)
    first = rng.normal(size=2000)
    step = (0.05 * rng.normal(size=2000) + 0.003 * first) / 19
    blends = pl.DataFrame({f"{i}": first + i * step for i in range(20)})
    theirs = MCS(blends.to_numpy() ** 2, size=0.05, block_size=1, method="R", seed=0)
    theirs.compute()
    ours = blends.reg.rank(0, blends.columns, metric="mse").filter("in_best_set")["model"]
    assert set(theirs.included) <= set(ours.cast(pl.Int64)) < set(range(20))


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


@pytest.mark.parametrize("metric", ["r2", "rmse", "pearson", rm.within.with_options(tolerance=2)])
def test_the_best_set_holds_the_better_model_whichever_way_is_better(metric):
    board = sample(500).reg.rank("y", ["base", "p"], metric=metric)
    assert board["model", "in_best_set"].rows() == [("p", True), ("base", False)]


def test_folds_widen_the_best_set_as_they_do_a_comparison():
    frame = pl.DataFrame({"y": 0, "a": [1.35, 0.95] * 10, "b": 1.0, "fold": range(20)})

    def members(**options):
        return frame.reg.rank("y", ["a", "b"], metric="mae", **options)["in_best_set"].to_list()

    assert members(per="fold") == members(folds="fold") == [True, False]  # p = 0.004 and 0.034
    assert members(folds="fold", test_share=1 / 3) == [True, True]  # p = 0.337


def test_one_perfect_unit_does_not_decide_the_skill():
    frame = pl.DataFrame({"task": range(20), "y": 0, "base": 1, "a": [0] + [5] * 19})
    board = frame.reg.rank("y", "a", baseline="base", per="task", metric="mae")
    assert board["skill"].to_list() == pytest.approx([0, 1 - (0.01 * 5**19) ** (1 / 20)])


def test_rounding_is_a_tie():
    frame = pl.DataFrame({"task": range(5), "y": 0.3, "a": 0.4, "b": 0.2})
    assert frame.reg.rank("y", ["a", "b"], per="task")["win_rate"].to_list() == [0.5, 0.5]


@pytest.mark.parametrize("per", [None, "q"])
def test_where_a_model_has_no_rows_the_others_are_ranked(per):
    frame = sample(300).with_columns(c=pl.when(h="a").then("hi"), q=pl.col("t") // 20)
    with pytest.warns(rm.RegmetricsWarning, match="`pairwise=True`.*'c' in 1 segment"):
        board = frame.reg.rank("y", ["c", "p", "base"], by="h", per=per).filter(h="b")
    assert_tables_match(
        board[:2], frame.filter(h="b").reg.rank("y", ["p", "base"], by="h", per=per), 1e-6
    )
    assert board["model", "n", "value", "in_best_set"].row(2) == ("c", 0, None, None)


def skipping(n=600):
    """`easy` has the same errors as `base`, but predicts only the rows where they are small."""
    y = pl.col("y")
    return sample(n).with_columns(
        easy=pl.when(y < 8).then("base"), p=pl.when(y > 5).then("p"), day=pl.col("t") // 20
    )


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"weights": "w", "cluster": "day"}, {"per": "day"}])
@pytest.mark.parametrize("metric", ["rmse", "median_ae"])
def test_relative_skill_is_the_geometric_mean_of_the_ratios_on_shared_rows(options, metric):
    frame, models = skipping(), ["easy", "p", "base"]
    scoring = {k: v for k, v in options.items() if k != "cluster"} | {"metrics": metric}

    def skill(rows, model):
        pairs = (rows.drop_nulls([model, other]) for other in models)
        scores = (
            [pair.reg.evaluate("y", m, **scoring)[metric].item() for m in (model, other)]
            for pair, other in zip(pairs, models, strict=True)
        )
        return np.prod([own / theirs for own, theirs in scores]) ** (1 / 3)

    board = quietly(
        frame.reg.rank,
        "y",
        models,
        metric=metric,
        by="h",
        baseline="base",
        pairwise=True,
        **options,
    )
    assert board.filter(h="a")["model"][0] == "p"
    for h, model, n, value, found in board["h", "model", "n", "value", "relative_skill"].rows():
        rows = frame.filter(h=h)
        assert found == pytest.approx(skill(rows, model) / skill(rows, "base"))
        assert (n, value) == pytest.approx(
            rows.reg.evaluate("y", model, **scoring)["n", metric].row(0)
        )


def test_without_gaps_the_pairwise_set_is_the_usual_one():
    frame = equal_models("normal", 1, 60, runs=200).with_columns(
        c=1.3 * pl.col("a") - 0.3 * pl.col("y")
    )
    boards = [frame.reg.rank("y", ["a", "b", "c"], by="run", pairwise=p) for p in (False, True)]
    assert_tables_match(boards[1].drop("relative_skill"), boards[0])


def test_a_pair_without_shared_rows_is_named_and_a_broken_model_spoils_no_other():
    frame = skipping().with_columns(p=pl.when(pl.col("y") >= 8).then("p"), bad=math.nan)
    no_shared_rows = "share no rows, so their ratio is left out: 'easy' and 'p'"
    with (
        pytest.warns(rm.RegmetricsWarning, match="came out NaN"),
        pytest.warns(rm.RegmetricsWarning, match=no_shared_rows),
    ):
        board = frame.reg.rank("y", ["bad", "easy", "p", "base"], pairwise=True)
    assert board["model", "in_best_set"].rows() == [
        ("p", True),
        ("easy", True),
        ("base", False),
        ("bad", None),
    ]
    assert board["relative_skill"][1] == pytest.approx(1)
    assert frame.reg.rank("y", "p", pairwise=True)["relative_skill"].item() == 1
    with pytest.raises(ValueError, match="ratio of errors"):
        frame.reg.rank("y", "p", metric="r2", pairwise=True)


@pytest.mark.parametrize("most_rows", [200, 1000, 10_000])
def test_pairwise_skill_is_the_same_however_many_models_are_paired_at_once(most_rows, monkeypatch):
    rng = np.random.default_rng(0)
    errors = rng.exponential(np.arange(1, 7), (80, 6))
    errors[rng.random(errors.shape) < 0.3] = np.nan
    frame = pl.DataFrame(errors, schema=[*"abcdef"]).fill_nan(None)
    frame = frame.with_columns(y=0, g=pl.int_range(80) // 40)
    expected = []
    for part in (errors[:40], errors[40:]):
        shared = [[part[~np.isnan(a + b)] for b in part.T] for a in part.T]
        logs = [
            [np.log(r[:, i].sum() / r[:, j].sum()) for j, r in enumerate(rows)]
            for i, rows in enumerate(shared)
        ]
        expected += [*np.exp(np.mean(logs, axis=1))]
    monkeypatch.setattr("polars_regmetrics._inference.pairwise._PAIRED_ROWS", most_rows)
    board = frame.reg.rank("y", [*"abcdef"], by="g", metric="mae", pairwise=True)
    np.testing.assert_allclose(board.sort("g", "model")["relative_skill"], expected, rtol=1e-12)
