"""The `audit` table, which explains why a score is null, NaN or infinite."""

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column
from .._requests.frames import AnyFrame
from .._requests.resolution import DEFAULT_METRICS, Columns, Metrics, request_for
from .._scans.causes import causes

_COLUMNS = ("metric", "value", "cause", "rows")


@suggest_keywords
def audit(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    by: Columns | None = None,
    weights: Column | None = None,
    metrics: Metrics = DEFAULT_METRICS,
    per: Columns | None = None,
    per_weights: Column | None = None,
) -> pl.DataFrame:
    """Explain why `evaluate` gives null, NaN or an infinite value for a metric.

    Parameters
    ----------
    frame, actual, predicted, by, weights, metrics
        As for `evaluate`.
    per, per_weights
        As for `evaluate`, but it is the score of each single unit that is explained. The `per`
        columns follow the keys in the result. Units with a weight of 0 are skipped.

    Returns
    -------
    A row for each such value and each of its causes. The table is empty if all values are finite.

    - The keys and `model`, as in `evaluate`.
    - `metric`, `value`: the metric's name, and its null, NaN or infinite value.
    - `cause`: the explanation, in words.
    - `rows`: the number of input rows that have this cause.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 3], "pred": [2, -4, 3]})
    >>> df.reg.audit("y", "pred", metrics=["mae", "rmsle"]).rows()
    [('rmsle', nan, 'an actual or a prediction is -1 or less', 1)]
    """
    request = request_for(
        frame,
        actual,
        predicted,
        takes_targets=True,
        by=by,
        weights=weights,
        metrics=metrics,
        per=per,
        per_weights=per_weights,
    )
    if weight := request.roles.per_weights:
        request = request.with_rows(request.rows.filter(pl.col(weight).ne_missing(0)))
    keys = {request.sources[key].label for key in request.keys}
    for unit in request.roles.per:
        name, _, label = request.sources[unit]
        if label not in keys:
            request = request.with_key(
                label if name in request.layout.key_names else name, pl.col(unit)
            )
    request.layout.check_names(_COLUMNS)
    return request.layout.present(causes(request), _COLUMNS)
