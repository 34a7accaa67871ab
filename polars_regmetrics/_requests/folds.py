"""The checks on `folds=`, whose scores are averaged."""

import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from .._core.definition import Definition
from .._core.engines import collect
from .._core.inputs import Column
from .._core.options import INNER_FRACTION
from .._results.layout import MODEL
from .request import Request

# As folds shrink, the mean of their RMSEs sinks to the MAE, and hides rare large errors.
_MIN_FOLD_ROWS = 10


def check_fold_arguments(
    folds: Any, test_share: float | None, role_columns: Mapping[str, Column | None]
) -> None:
    """Raise if `folds` comes with `per` or `cluster`, or if `test_share` is invalid.

    `test_share` needs `folds`, and must lie strictly between 0 and 1.
    """
    has_units = role_columns.get("per") is not None or role_columns.get("cluster") is not None
    if folds is not None and has_units:
        raise ValueError(
            "`folds` already names the groups to test, so leave out `per` and `cluster`"
        )
    if test_share is not None:
        INNER_FRACTION.check("test_share", test_share)
        if folds is None:
            raise ValueError("`test_share` is the share that each of `folds` holds out: pass both")


def require_folds_to_score(request: Request) -> None:
    """Raise ValueError if the folds are so small that a mean of their scores is another metric."""
    if not request.roles.folds:
        return
    if not (names := [score.name for score in request.scores if not _is_plain_mean(score.metric)]):
        return
    labels = list({*request.layout.overall_keys, *request.roles.folds})
    folds = request.aggregate(labels, [request.population.count().alias("n")])
    sizes = folds.filter(pl.col("n") > 0).group_by(MODEL).agg(pl.median("n"))
    size = collect(sizes.select(pl.min("n"))).item()
    if size is not None and size < _MIN_FOLD_ROWS:
        raise ValueError(
            f"the folds' scores are averaged, and their median size is {size:g}: under "
            f"{_MIN_FOLD_ROWS} scored rows, that would not give the {' or the '.join(names)}. For "
            "leave-one-out and the like, drop `folds=`, so that the rows are scored together"
        )


def _is_plain_mean(metric: Definition) -> bool:
    """Test whether a metric is a straight line in its mean row loss, as MAE is and RMSE is not."""
    if not metric.follows_mean_loss:
        return False
    low, middle, high = map(metric.state.value_at, (0.25, 0.5, 0.75))
    return math.isclose(middle - low, high - middle)
