"""Each natural mistake of a new user gets an error that shows the right call."""

import copy
import inspect
import re

import polars as pl
import pytest
from sklearn import metrics

import polars_regmetrics as rm
from polars_regmetrics._namespace import _TABLES

df = pl.DataFrame({"y": [1, 2], "pred": [2, 4], "w": 1, "g": "a"})
y = pl.col("y")

MISTAKES = {
    "df.reg.rmse('y', 'pred')": "df.select(pl.col('y').reg.rmse('pred'))",
    "df.lazy().reg.r2_score('y', 'pred')": "df.reg.evaluate('y', 'pred', metrics='r2')",
    "df.reg.evalute('y', 'pred')": "did you mean `evaluate`?",
    "df.reg.metrics('y', 'pred')": "evaluate",
    "y.reg.r2_score('pred')": "did you mean `r2`?",
    "y.reg.RMSE('pred')": "did you mean `rmse`?",
    "y.reg.evaluate('pred')": "df.reg.evaluate(...)",
    "y.reg.f1('pred')": "rm.catalog()",
    "df['y'].reg.mean_absolute_error(df['pred'])": "did you mean `mae`?",
    "df['y'].reg.mae('pred')": "df['y'].reg.mae(df['pred'])",
    "rm.mean_squared_error": "rm.mse",
    "rm.summarise": "rm.summarize",
    "df.group_by('g').reg.mae('y', 'pred')": "df.group_by(...).agg(pl.col('y').reg.mae('pred'))",
    "df.lazy().group_by('g').reg.evaluate('y', 'pred')": "df.reg.evaluate('y', 'pred', by=...)",
    "y.reg.rmse('pred', sample_weight='w')": "did you mean `weights`?",
    "rm.rmse.score([1], [2], sample_weight=[1])": "did you mean `weights`?",
    "rm.rmse(y_true='y', y_pred='pred')": "did you mean `actual`?",
    "rm.pinball.with_options(alpha=0.9)": "did you mean `quantile`?",
    "y.reg.mse('pred', squared=False)": "`mse` and `rmse`",
    "y.reg.rmse('pred', by='g')": "df.group_by(...).agg(...)",
    "y.reg.rmse('pred', confidence=0.95)": "df.reg.evaluate(..., confidence=0.95)",
    "y.reg.rmse()": "pl.col(actual).reg.rmse(predicted)",
    "y.reg.rmse('y', 'pred')": "pl.col(actual).reg.rmse(predicted)",
    "rm.rmse(df, 'y', 'pred')": "df.select(rm.rmse(actual, predicted))",
    "rm.rmse(df.select('y'), df.select('pred'))": "df.select(rm.rmse('y', 'pred'))",
    "df.reg.evaluate('y', 'pred', group_by='g')": "did you mean `by`?",
    "df.reg.evaluate('y', 'pred', metric='mae')": "did you mean `metrics`?",
    "df.reg.evaluate('y', 'pred', 'g')": "frame.reg.evaluate(actual, predicted, by=...)",
    "rm.evaluate('y', 'pred')": "evaluate(frame, actual, predicted, by=...)",
    "rm.evaluate('rows.csv', 'y', 'pred')": "pl.scan_csv",
    "rm.rmse(df['y'], df['pred'])": "rm.rmse.score(df['y'], df['pred'])",
    "y.reg('pred')": "pl.col('y').reg.rmse('pred')",
    "df.reg.evaluate('y', 'pred', by={'g', 'w'})": "`by=['a', ",
    "df.reg.evaluate('y', 'pred', by='g, w')": "['g', 'w']",
    "df.reg.evaluate('y', 'prd')": "did you mean 'pred'?",
    "df.reg.evaluate('y', 'pred', metrics='mae,r2')": "['mae', 'r2']",
    "df.reg.evaluate('y', 'pred', metrics={'mae', 'r2'})": "several go in a list",
    "df.reg.evaluate('y', 'pred', metrics=r2_score)": "Here it is 'r2'",
    "df.reg.evaluate('y', 'pred', colour=1)": "it takes `frame`, `actual`",
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_error_shows_the_right_call(mistake):
    errors = (TypeError, ValueError, AttributeError, pl.exceptions.ColumnNotFoundError)
    with pytest.raises(errors, match=re.escape(MISTAKES[mistake])):
        eval(mistake, globals(), {"r2_score": metrics.r2_score})


@pytest.mark.parametrize("table", _TABLES, ids=lambda table: table.__name__)
def test_every_table_suggests_its_own_keywords(table):
    slips = {"weights": "sample_weight", "by": "group_by", "bins": "bin"}
    ours = next(name for name in slips if name in inspect.signature(table).parameters)
    other = slips[ours]
    with pytest.raises(TypeError, match=f"did you mean `{ours}`"):
        table(df, "y", **{other: "w"})


def test_a_namespace_still_lacks_what_it_lacks():
    assert not any(hasattr(owner, "__array__") for owner in (rm, df.reg, y.reg))
    assert copy.copy(df.reg).evaluate("y", "pred")["mae"].item() == 1.5
