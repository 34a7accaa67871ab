"""Daily CSV files, of which the newest have no labels yet. Polars reads such a column as text."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from support import POLARS_1, assert_tables_match, quietly, sample

import polars_regmetrics as rm

DAYS = sample(120).select("y", "p", "g", day=pl.col("t") // 20)
LABELLED = {"the first days": [0, 1, 2, 3], "the last days": [2, 3, 4, 5], "one day": [3]}
METRICS = {
    "mae": sk.mean_absolute_error,
    "rmse": sk.root_mean_squared_error,
    "r2": sk.r2_score,
    "rmsle": sk.root_mean_squared_log_error,
}


@pytest.fixture(params=LABELLED)
def labelled(request, tmp_path):
    """The rows that have a label, after writing a file for each day."""
    rows = DAYS.with_columns(pl.when(pl.col("day").is_in(LABELLED[request.param])).then("y"))
    for (day,), own in rows.group_by("day"):
        own.write_csv(tmp_path / f"{day}.csv")
    return rows.drop_nulls()


def assert_as_in_scikit_learn(table, labelled):
    for row in table.iter_rows(named=True):
        own = labelled.filter(g=row["g"])
        assert row["n"] == own.height
        assert row["n_missing"] == DAYS.filter(g=row["g"]).height - own.height
        for name, score in METRICS.items():
            assert row[name] == pytest.approx(score(own["y"], own["p"]), rel=1e-12)
    assert table.height == 3


def test_a_glob_of_days_is_scored_on_its_labelled_rows(labelled, tmp_path):
    rows = pl.scan_csv(tmp_path / "*.csv")
    for frame in (rows, rows.collect()):
        table = frame.reg.evaluate("y", "p", by="g", metrics=list(METRICS))
        assert_as_in_scikit_learn(table.lazy().collect(), labelled)


def test_so_are_daily_summaries(labelled, tmp_path):
    (tmp_path / "holiday.csv").write_text("y,p,g,day\n")  # in which even the keys are text
    for file in tmp_path.glob("*.csv"):
        summary = pl.scan_csv(file).reg.summarize("y", "p", by=["g", "day"], metrics=list(METRICS))
        summary.write_parquet(file.with_suffix(".parquet"))
    files = sorted(tmp_path.glob("*.parquet"))
    for order in (files, files[::-1]):
        assert_as_in_scikit_learn(rm.read_summary(order).evaluate(by="g"), labelled)


def test_a_key_without_values_does_not_hide_that_two_others_differ():
    none, number, text = (
        pl.select(g=pl.lit(key, dtype), y=1, p=2).reg.summarize("y", "p", by="g", metrics="mae")
        for key, dtype in [(None, pl.String), (1, pl.Int64), ("a", pl.String)]
    )
    assert none.merge(number).evaluate()["g"].to_list() == [1, None]
    with pytest.raises(ValueError, match="key types"):
        none.merge(number, text)


@pytest.mark.skipif(POLARS_1, reason="an expression cannot see its input's type")
def test_an_expression_reads_text_too(labelled, tmp_path):
    value = pl.scan_csv(tmp_path / "*.csv").select(pl.col("y").reg.rmse("p")).collect().item()
    assert value == pytest.approx(METRICS["rmse"](labelled["y"], labelled["p"]))


@pytest.mark.parametrize(
    "call",
    [
        lambda f: f.reg.evaluate(["y", "lo"], "p", weights="w"),
        lambda f: f.reg.check("y", "p", baseline="base", weights="w").table,
        lambda f: f.reg.calibration("y", "p", bins=3),
        lambda f: f.reg.scales("y", by="g", order_by="t"),
        lambda f: f.reg.worst_rows("y", "p", weights="w").select("t", "error"),
        lambda f: f.reg.report("y", "p", baseline="base", by="g").findings,
    ],
)
def test_every_input_may_be_text(call):
    rows = sample().with_columns(pl.when(pl.col("t") % 7 > 0).then("y"))
    text = rows.with_columns(pl.col("y", "p", "base", "w").cast(pl.String).fill_null("") + " ")
    assert_tables_match(quietly(call, text), quietly(call, rows))


@pytest.mark.parametrize("word", ["NA", "1,5", "$3", "true"])
def test_other_text_is_shown_and_never_taken_for_missing(word):
    rows = pl.LazyFrame({"y": ["1", None, word], "p": np.zeros(3)})
    with pytest.raises(TypeError, match=r"'y' .* not numeric.*null_values") as caught:
        rows.reg.evaluate("y", "p").collect()
    assert repr(word) in str(caught.value)


def test_a_change_is_explained_from_a_day_without_rows():
    nothing = pl.read_csv(b"y,p,g\n")
    table = quietly(rm.explain_change, nothing, DAYS, "y", "p", by="g", metric="mae")
    assert table["g"].to_list() == [0, 1, 2, None]
    assert table["value_after"][-1] == pytest.approx(METRICS["mae"](DAYS["y"], DAYS["p"]))


@pytest.mark.parametrize("feature", ["p", "y"])
def test_a_feature_that_is_scored_as_numbers_is_binned_as_numbers(feature):
    rows = sample(600).select("y", p=pl.when(pl.col("t") > 5).then("p"))
    text = rows.select((" " + pl.all().cast(pl.String)).fill_null("").name.keep())
    bins = text.reg.calibration("y", "p", feature=feature)
    assert bins.height == 10
    assert_tables_match(bins, rows.reg.calibration("y", "p", feature=feature))
    found = text.reg.worst_segments("y", "p", features=feature)
    expected = rows.reg.worst_segments("y", "p", features=feature)
    assert_tables_match(found.drop("filter"), expected.drop("filter"))
    inside = text.filter(rm.segment_filter(found["filter"][0]))
    assert inside.reg.evaluate("y", "p")["n"].item() == found["n"][0]
