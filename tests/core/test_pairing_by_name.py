"""Lists of columns are never paired against their names."""

import polars as pl
import polars.selectors as cs
import pytest
from support import both_engines

import polars_regmetrics as rm

ROWS = pl.DataFrame(
    {"g": 1, "cost": [100, 300], "days": [2, 4], "days_hat": [3, 4], "cost_hat": [150, 290]}
)
TARGETS = ["cost", "days"]
BOUNDS = pl.DataFrame({"y": [5], "a_lo": 4, "b_lo": 0, "b_hi": 2, "a_hi": 6})


@both_engines
@pytest.mark.parametrize(
    "expression",
    [
        rm.mae(TARGETS, cs.ends_with("_hat")),
        rm.mae(TARGETS, ["days_hat", "cost_hat"]),
        rm.mae(cs.by_name(TARGETS), pl.col("^.*_hat$").clip(0)),
        rm.mae(TARGETS, ["days_hat", "g"]),
        rm.mae(TARGETS, 0, weights=1 / pl.col("days_hat", "cost_hat")),
        rm.error(TARGETS, cs.ends_with("_hat")),
    ],
)
def test_an_expression_refuses_lists_whose_names_disagree(expression, engine):
    for query in (ROWS.lazy().select(expression), ROWS.lazy().group_by("g").agg(expression)):
        with pytest.raises(ValueError, match="their names pair them in another way"):
            query.collect(engine=engine)


def test_lists_in_the_same_order_are_paired():
    scores = ROWS.select(rm.mae(TARGETS, ["cost_hat", "days_hat"]))
    assert scores.row(0, named=True) == {"cost_hat_mae": 30, "days_hat_mae": 0.5}
    assert ROWS.select(rm.mae(["g", "days"], ["days", "days_hat"])).row(0) == (2, 0.5)
    assert ROWS.clear().select(rm.mae(TARGETS, ["cost_hat", "days_hat"])).row(0) == (None, None)


def test_the_bounds_of_two_models_are_not_mixed():
    with pytest.raises(ValueError, match="in another way"):
        BOUNDS.select(rm.coverage("y", cs.ends_with("_lo"), cs.ends_with("_hi")))
    listed = rm.coverage.with_options(lower=["a_lo", "b_lo"], upper=["b_hi", "a_hi"])
    with pytest.raises(ValueError, match="in another way"):
        BOUNDS.reg.evaluate("y", ["a", "b"], metrics=listed)
    selected = rm.coverage.with_options(lower=cs.ends_with("_lo"), upper=cs.ends_with("_hi"))
    table = BOUNDS.reg.evaluate("y", ["pred_b", "pred_a"], metrics=selected)
    assert table["coverage"].to_list() == [0, 1]


@pytest.mark.parametrize("predicted", [cs.ends_with("_hat"), ["cost_hat", "days_hat"]])
def test_a_table_does_not_score_one_target_against_the_predictions_of_another(predicted):
    with pytest.raises(ValueError, match=r"as in '\{target\}_hat'"):
        ROWS.reg.evaluate(TARGETS, predicted)


@pytest.mark.parametrize(
    "options", [{"by": "target"}, {"per": "target"}, {"cluster": ["target"], "confidence": 0.9}]
)
def test_a_column_named_target_is_not_taken_for_the_key_of_the_targets(options):
    rows = ROWS.with_columns(target=pl.Series(["a", "b"]))
    with pytest.raises(ValueError, match="a column of that name too"):
        rows.reg.evaluate(TARGETS, "{target}_hat", **options)
    assert rows.reg.evaluate(TARGETS, "{target}_hat", metrics="mae")["mae"].to_list() == [30, 0.5]
