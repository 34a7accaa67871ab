"""Describes the models of a log: `rm.long`."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column, as_list


@dataclass(frozen=True)
class Long:
    """The arguments of `rm.long`, which describe a log with one row for each prediction."""

    predicted: Column
    model: str | pl.Expr | None
    row: str | pl.Expr | Sequence[str | pl.Expr] | None
    quantile: str | pl.Expr | None = None
    sample: str | pl.Expr | None = None


@suggest_keywords
def long(
    predicted: Column,
    *,
    model: str | pl.Expr | None = None,
    row: str | pl.Expr | Sequence[str | pl.Expr] | None = None,
    quantile: str | pl.Expr | None = None,
    sample: str | pl.Expr | None = None,
) -> Long:
    """Describe predictions in long format, to pass to any table function as `predicted`.

    In long format, as in a prediction log, one column holds the predictions of all models and
    another names the model. Models are listed in sorted order, and `baseline=` takes a model's
    name. Metric options that are columns are read from each model's own rows. Rows with a null
    model are left out, with a warning.

    In a hubverse table, which has the columns `output_type` and `output_type_id`, `quantile` reads
    only the quantile rows, and `sample` only the sample rows. Without either, its mean or its
    median rows are read, and it is an error if it has both or neither.

    Parameters
    ----------
    predicted
        The column that holds every model's predictions.
    model
        The column that names the model of each row. Leave it out if there is only one model.
    row
        The columns that identify a case: the thing that is predicted, such as an order. Functions
        that pair the models' predictions need them, such as `compare`, `rank`, `report`, and
        `check` with a baseline. It is an error if a model has the same case twice. A case that a
        model skipped counts in its `n_missing`.
    quantile
        The column of quantile levels, if a forecast has a row for each level, as in forecast hubs.
        It needs `row`. Tables then count forecasts, not rows. `weighted_interval_score` averages
        over the levels that a forecast has, and point metrics such as MAE score its median. To
        choose the levels, give `level=` to `coverage`, `interval_score` and `interval_width`, and
        `quantile=` to `pinball`. Levels may be text. "median" is then 0.5, a row that is blank or
        has "point", "mean", "mode" or "NA" is ignored, and any other word is an error.
    sample
        The column that identifies each sample, if a forecast has a row for each of its samples. It
        needs `row`. Tables then count forecasts, not rows, and score them by `crps`.

    Examples
    --------
    >>> log = pl.DataFrame({"id": [1, 1, 2], "who": ["b", "a", "a"], "y": 5, "pred": [9, 4, 2]})
    >>> log.reg.evaluate("y", rm.long("pred", model="who"), metrics="mae").rows()
    [('a', 2, 0, 2.0), ('b', 1, 0, 4.0)]
    """
    if quantile is not None and sample is not None:
        raise ValueError("pass `quantile` or `sample`, not both: score each kind in its own call")
    if (quantile is not None or sample is not None) and not as_list(row):
        name = "quantile" if sample is None else "sample"
        raise ValueError(f"`{name}` needs `row`: the columns that identify a forecast")
    return Long(predicted, model, row, quantile, sample)
