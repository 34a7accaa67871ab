"""Forecasts with a row for each sample, against the same forecasts with a list of samples."""

import numpy as np
import polars as pl
import pytest
from support import assert_tables_match, quietly

import polars_regmetrics as rm
from polars_regmetrics._queries import partitions

SAMPLES = rm.long("value", model="model", row="id", sample="draw")
LISTS = rm.long("value", model="model", row="id")


def forecasts(cases=60, draws=7):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"id": range(cases), "y": rng.normal(size=cases)})
    rows = rows.with_columns(g=pl.col("id") % 2, week=pl.col("id") // 5, w=1 + pl.col("id") % 3)
    rows = rows.join(pl.DataFrame({"model": ["a", "b"]}), how="cross")[:-1]  # b skips a case
    return rows.with_columns(value=pl.Series(rng.normal(size=(rows.height, draws)).tolist()))


GATHERED = forecasts()
ROWS = (
    GATHERED.explode("value", empty_as_null=True)
    .with_columns(draw=pl.int_range(pl.len()).over("id", "model"))
    .sample(fraction=1, shuffle=True, seed=0)
)


def test_a_row_for_each_sample():
    values = {"value": [3, 5, 6, 10, 7, 7, 9, 13], "y": [4] * 4 + [12] * 4, "id": [1] * 4 + [2] * 4}
    rows = pl.DataFrame({**values, "draw": [*"abcd"] * 2, "model": "m"})
    # Mean errors of 2.5 and 3.5, less half the mean distances of 2.75 and 2.5.
    assert rows.reg.evaluate("y", SAMPLES, metrics="crps").rows() == [("m", 2, 0, 1.6875)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        lambda f, p: f.reg.evaluate("y", p, metrics="crps", by="g", weights="w", confidence=0.9),
        lambda f, p: f.reg.compare("y", p, baseline="b", metric="crps", cluster="week"),
        lambda f, p: f.reg.rank("y", p, metric="crps", pairwise=True),
        lambda f, p: f.reg.check("y", p, baseline="a", metric="crps", by="g").table,
        lambda f, p: f.reg.rolling("y", p, metrics="crps", index="week", every=2, period=4),
        lambda f, p: f.reg.monitor("y", p, metric="crps", index="week", every=1, reference=(0, 9)),
        lambda f, p: f.reg.summarize("y", p, metrics="crps", by="g").evaluate(),
        lambda f, p: f.reg.coverage_by_level("y", p),
        lambda f, p: f.reg.report("y", p, metrics="crps").findings,
    ],
)
@pytest.mark.parametrize("frame", [ROWS, ROWS.lazy()], ids=["eager", "lazy"])
def test_every_table_scores_them_as_lists(call, frame):
    found = quietly(call, frame, SAMPLES).lazy().collect()
    assert_tables_match(found, quietly(call, GATHERED, LISTS))


def test_samples_may_be_numbered_by_an_expression_of_the_case():
    numbered = rm.long("value", model="model", row="id", sample=pl.cum_count("id").over("id"))
    expected = GATHERED.reg.evaluate("y", LISTS, metrics="crps")
    assert_tables_match(ROWS.reg.evaluate("y", numbered, metrics="crps"), expected)


def test_many_rows_are_gathered_in_partitions(monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 200)
    found = ROWS.lazy().reg.evaluate("y", SAMPLES, metrics="crps", by="g").collect()
    assert_tables_match(found, GATHERED.reg.evaluate("y", LISTS, metrics="crps", by="g"))
    with pytest.raises(ValueError, match="119 of 119 forecasts"):
        pl.concat([ROWS, ROWS]).lazy().reg.summarize("y", SAMPLES, metrics="crps")


def test_null_samples_and_points_are_passed_over():
    rows = pl.DataFrame(
        [(1, 1, 7), (1, 2, None), (1, None, 99), (1, None, 99), (2, 1, None)],
        ["id", "draw", "value"],
        orient="row",
    ).with_columns(y=4, model=pl.lit("m"))
    assert rows.reg.evaluate("y", SAMPLES, metrics="crps").rows() == [("m", 1, 1, 3)]


@pytest.mark.parametrize(
    ("column", "words"), [("draw", "has a sample more than once"), ("y", "has more than one 'y'")]
)
def test_a_faulty_forecast_is_shown(column, words):
    rows = ROWS.with_columns(
        pl.when(id=7, model="b", draw=1).then(0).otherwise(column).alias(column)
    )
    with pytest.raises(ValueError, match=f"'b' for the case id = 7 {words}"):
        rows.reg.evaluate("y", SAMPLES, metrics="crps")


def test_mistakes_show_the_right_call():
    for table in (rm.evaluate, rm.calibration, rm.worst_rows):
        with pytest.raises(TypeError, match="metrics='crps'"):
            table(ROWS, "y", SAMPLES)
    with pytest.raises(ValueError, match="`sample=`"):
        ROWS.reg.evaluate("y", LISTS)
    with pytest.raises(ValueError, match="`sample` needs `row`"):
        rm.long("value", sample="draw")
    with pytest.raises(ValueError, match="not both"):
        rm.long("value", row="id", sample="draw", quantile="draw")
    for part in ("sample", "quantile"):
        with pytest.raises(ValueError, match="so leave out 'draw'"):
            ROWS.reg.evaluate(
                "y",
                rm.long("value", row=["id", "draw"], **{part: "draw"}),
                metrics="crps" if part == "sample" else "mae",
            )


@pytest.mark.parametrize("draws", [["a", "b", "", " "], [1, 2, float("nan"), float("nan")]])
def test_a_row_whose_sample_id_is_blank_is_no_sample(draws):
    rows = pl.DataFrame({"draw": pl.Series(draws, strict=False), "value": [3, 5, 99, 99], "y": 4})
    table = rows.with_columns(id=1, model=pl.lit("a")).reg.evaluate("y", SAMPLES, metrics="crps")
    assert table["crps"].item() == 0.5
