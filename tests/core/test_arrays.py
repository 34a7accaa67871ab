"""scikit-learn, LightGBM, MLflow, type checkers and editors."""

import json
import math
import pickle
import subprocess
import sys

import jedi
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn import metrics as sk
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_validate
from support import ROOT, sample

import polars_regmetrics as rm

FRAME = sample(300)
X, Y, W = FRAME["p", "base"].to_numpy(), FRAME["y"].to_numpy(), FRAME["w"].to_numpy()


@rm.loss
def own_mae(actual, predicted):
    return (actual - predicted).abs()


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        pl.Series,
        pd.Series,
        lambda v: np.array(v)[:, None],
        lambda v: np.array(v, np.uint8),
    ],
)
def test_score_takes_arrays_lists_and_series(form):
    assert rm.mse.score(form([200, 0]), form([0, 10]), weights=form([1, 3])) == (200**2 + 300) / 4


def test_score_takes_options_and_samples():
    assert rm.mase.with_options(scale=[1, 4]).score([0, 0], [2, 4]) == 1.5
    assert rm.crps.score([0], np.array([[1.0, 3.0]])) == rm.crps.score([0], [[1, 3]]) == 1.5
    assert rm.r2.score([1, 1], [1, 2]) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rm.mae(Y, Y), r"rm\.rmse\.score\(y, pred\)"),
        (lambda: rm.mae([1.0], [2.0]), r"\.scorer\(\)"),
        (lambda: rm.mae.score(Y, Y[1:]), "lengths differ"),
        (lambda: rm.mae.score(np.ones(2), np.ones((2, 2))), "one number for each row"),
        (lambda: rm.mae.score("y", "p"), "names a column"),
        (lambda: rm.mae.score(["one"], [1]), "not numeric"),
        (lambda: rm.coverage.with_options(lower=0, upper=1).scorer(), "bounds"),
        (lambda: rm.mase.with_options(scale="s").scorer(), "must be numbers"),
    ],
)
def test_mistakes_with_arrays_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "theirs"),
    [(rm.rmse, "neg_root_mean_squared_error"), (rm.r2, "r2"), (own_mae, "neg_mean_absolute_error")],
)
def test_a_grid_search_agrees_with_scikit_learns_own_scorer(metric, theirs):
    scorers = {"ours": pickle.loads(pickle.dumps(metric.scorer())), "theirs": theirs}
    search = GridSearchCV(
        Ridge(),
        {"alpha": [1e6, 1]},
        scoring=scorers,
        refit="ours",
        cv=3,
        n_jobs=2 if metric is own_mae else 1,
    ).fit(X, Y)
    assert search.best_params_ == {"alpha": 1}
    assert search.cv_results_["mean_test_ours"] == pytest.approx(
        search.cv_results_["mean_test_theirs"]
    )


def test_a_scorer_of_bias_prefers_the_nearest_to_0():
    model = Ridge().fit(X, Y)
    assert [rm.bias.scorer()(model, X, Y + shift) for shift in (-2, 3)] == pytest.approx([-2, -3])


def test_a_scorer_says_why_it_has_no_value():
    with pytest.warns(rm.RegmetricsWarning, match="constant target"):
        assert math.isnan(rm.r2.scorer()(Ridge().fit(X, Y), X, 0 * Y))


def test_weights_reach_a_scorer_through_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        scorers = {"ours": rm.mae.scorer(), "theirs": sk.get_scorer("neg_mean_absolute_error")}
        scorers = {name: s.set_score_request(sample_weight=True) for name, s in scorers.items()}
        model = Ridge().set_fit_request(sample_weight=False)
        result = cross_validate(model, X, Y, scoring=scorers, params={"sample_weight": W})
    assert result["test_ours"] == pytest.approx(result["test_theirs"])


def test_as_lightgbms_eval_metric():
    def ours(y, pred, weight):
        return rm.mae.name, rm.mae.score(y, pred, weights=weight), rm.mae.better == "higher"

    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1)
    model.fit(X, Y, eval_X=(X,), eval_y=(Y,), eval_sample_weight=[W], eval_metric=[ours, "l1"])
    (history,) = model.evals_result_.values()
    assert history["mae"] == pytest.approx(history["l1"], rel=1e-6)


@pytest.mark.slow
def test_a_check_and_a_table_go_to_mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    page = (ROOT / "docs" / "scikit-learn.md").read_text(encoding="utf-8")
    recipe = page.partition("## MLflow")[2].partition("```python")[2].partition("```")[0]
    code = f"""
import polars as pl, polars_regmetrics
frame = pl.DataFrame(dict(shop=["a", "a", "b"], y=[1, 2, 3], pred=[2, 4, 5]))
{recipe}
print(mlflow.get_run(mlflow.active_run().info.run_id).data.metrics["mae/a"])
"""
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip()
        == "1.5"
    )
    logged = json.loads(next(tmp_path.rglob("gate.json")).read_text())
    assert logged["passed"] is False
    rules = [(rule["rule"], rule["status"]) for rule in logged["rules"]]
    assert rules == [("data", "pass"), ("mae limit", "fail")]
    assert "above the limit of 1" in logged["message"]


GOOD = """
import duckdb
import polars as pl
import polars_regmetrics as rm

@rm.loss(better="lower")
def cost(actual: rm.Column, predicted: rm.Column, *, price: float = 2.0) -> pl.Expr:
    return price * (actual - predicted).abs()

frame = pl.DataFrame({"y": [1.0], "p": [2.0]})
frame.select(rm.rmse("y", pl.col("p"), weights="w").round(2), rm.huber("y", 0, delta=2))
frame.select(cost("y", "p", price=3))
metrics: list[str | rm.Metric[...]] = ["mae", cost, rm.huber.with_options(delta=2)]
eager: pl.DataFrame = rm.evaluate(frame, "y", "p", metrics=metrics)
lazy: pl.LazyFrame = rm.evaluate(frame.lazy(), "y", rm.long("p", model="m"), metrics=rm.r2)
of_relation: pl.DataFrame = rm.evaluate(duckdb.table("predictions"), "y", "p")
passed: bool = rm.check(frame, "y", "p", limits={"mae": 1, rm.r2: 0.5}).passed
rm.plot(frame).lorenz("y", "p")
"""
BAD = [
    'rm.huber("y", "p", delta="2")',
    'rm.huber("y", "p", weights="w", detla=2)',
    "rm.huber.with_options(detla=2)",
    'rm.nrmse("y", "p", normalize="iqr")',
    'rm.rmse("y")',
    'rm.evaluate(frame, "y", "p").collect()',
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "checker",
    [["mypy", "--strict"], ["pyright", "--pythonpath", sys.executable]],
    ids=lambda c: c[0],
)
def test_user_code_passes_a_type_checker_and_its_mistakes_do_not(checker, tmp_path, monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # or it looks online for an update
    monkeypatch.setenv("MYPY_CACHE_DIR", str(tmp_path))  # a shared cache can go stale
    (program := tmp_path / "program.py").write_text(GOOD + "\n".join(BAD))
    result = subprocess.run(
        [sys.executable, "-m", *checker, program],
        capture_output=True,
        text=True,
        cwd=ROOT,
        check=False,
    )
    faulty = {
        int(line.split("program.py:")[1].split(":")[0])
        for line in result.stdout.splitlines()
        if "program.py:" in line and "error" in line
    }
    first = GOOD.count("\n") + 1
    assert faulty == set(range(first, first + len(BAD))), result.stdout + result.stderr


@pytest.mark.slow
def test_an_editor_shows_a_metrics_own_arguments_and_docstring():
    script = jedi.Script("import polars_regmetrics as rm\nrm.huber(", project=jedi.Project(ROOT))
    (signature,) = script.get_signatures()
    assert [parameter.name for parameter in signature.params] == [
        "actual",
        "predicted",
        "weights",
        "delta",
    ]
    assert "Huber loss" in signature.docstring()


@pytest.mark.parametrize(
    "actual",
    [
        np.ma.array([1, 2, 9999], mask=[False, False, True]),
        pd.Series([1, 2, pd.NA], dtype="Int64"),
        pd.array([1, 2, pd.NA], dtype="Float64"),
        pd.DataFrame({"y": [1, 2, pd.NA]}, dtype="Int64"),
        pl.DataFrame({"y": [1, 2, None]}),
    ],
)
def test_what_is_masked_or_not_available_is_missing(actual):
    assert rm.mae.score(actual, [1, 3, 0]) == rm.mae.score([1, 3, 0], actual) == 0.5


@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("metric", "name"),
    [
        (rm.mae, "neg_mean_absolute_error"),
        (rm.rmse, "neg_root_mean_squared_error"),
        (rm.mape, "neg_mean_absolute_percentage_error"),
        (rm.median_ae, "neg_median_absolute_error"),
        (rm.r2, "r2"),
        (rm.explained_variance, "explained_variance"),
    ],
)
def test_scorers_average_several_targets_as_scikit_learn_does(metric, name, container):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(41, 2)), rng.integers(1, 4, 41)
    y = (x @ rng.normal(size=(2, 3)) + rng.normal(size=(41, 3))) * [1, 10, 100]
    model = LinearRegression().fit(x, y)
    for options in ({}, {"sample_weight": weights}):
        expected = get_scorer(name)(model, x, y, **options)
        assert metric.scorer()(model, x, container(y), **options) == pytest.approx(expected)
    assert abs(metric.score(container(y), model.predict(x), weights=weights)) == pytest.approx(
        abs(expected)
    )


def test_the_biases_of_two_targets_do_not_cancel_in_a_scorer():
    model = DummyRegressor().fit([[0], [0]], [[0, 0], [2, 6]])
    assert rm.mae.scorer()(model, [[0], [0]], [[0, 0], [2, 6]]) == -2
    assert rm.bias.scorer()(model, [[0]], [[0, 4]]) == -1
    with pytest.raises(ValueError, match="2 columns of actuals, 1 of predictions"):
        rm.mae.score([[0, 0], [2, 6]], [1, 1])


@pytest.mark.parametrize("weighted", [False, True])
def test_long_arrays_and_series_are_scored_as_short_ones_are(weighted):
    """From 200,000 rows on they take the streaming engine."""
    y, p, w = np.random.default_rng(0).gamma(2, 50, (3, 250_000))
    w = w if weighted else None
    has_gap = pl.Series(np.arange(len(y)) < 5)
    gappy = pl.select(pl.when(~has_gap).then(pl.Series(p))).to_series()
    expected = sk.r2_score(y[5:], p[5:], sample_weight=w[5:] if weighted else None)
    assert rm.r2.score(y, gappy, weights=w) == pytest.approx(expected, rel=1e-12)
    assert pl.Series(y).reg.r2(gappy, weights=w) == pytest.approx(expected, rel=1e-12)
    assert rm.r2.score(0 * y + 0.1, p, weights=w) is None
    with pytest.raises(TypeError, match="a Series has no frame"):
        pl.Series("y", y).reg.r2("y")
