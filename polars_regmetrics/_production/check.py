"""A release gate that fails closed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from .._core.definition import Definition
from .._core.direction import Direction
from .._core.inputs import Column
from .._core.metric import Metric, resolve
from .._core.options import FRACTION, number
from .._engine.confidence import Confidence
from .._engine.layout import LEVEL, MODEL
from .._engine.pairing import against_baseline, widened
from .._engine.request import Request
from .._engine.resolution import AnyFrame, Columns, request_for
from .rules import Outcome, baseline_rules, data_rules, limit_rules
from .verdict import COLUMNS, FAIL, Check

_MARGIN = number("a share from 0 to 1, such as 0.02 for 2%", FRACTION.holds)
_A_NUMBER = number("a finite number", lambda _: True)


def check(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    baseline: Column | None = None,
    metric: str | Metric[...] = "rmse",
    margin: float = 0.0,
    limits: Mapping[Any, float] | None = None,
    max_missing: float = 0.0,
    by: Columns | None = None,
    weights: Column | None = None,
    per: Columns | None = None,
    per_weights: Column | None = None,
    cluster: Columns | None = None,
    confidence: float = 0.95,
) -> Check:
    """Whether a model may ship. What cannot be shown to be good enough on all the rows fails.

    The data must be sound: there are rows, every score is a number, and few predictions are
    missing. Rows without an actual are not held against the model. Several models must all pass.

    Parameters
    ----------
    baseline
        The model in service. The new one passes only if it is shown to be no worse by more than
        `margin`, or predicts the same. Both must predict at least half of the rows. A segment
        fails if it is shown to be worse by more.
    metric
        The metric of that comparison.
    margin
        How much worse is acceptable, as a share of the baseline's value: 0.02 for 2%.
    limits
        The worst acceptable value of some metrics, such as `{"mae": 5, "r2": 0.8}`. The whole
        fails beyond a limit, and a segment if it is shown to be beyond it.
    max_missing
        The share of rows with an actual that may lack a prediction.
    by
        Segments to test one by one, allowing for their number.
    confidence
        The one-sided level at which something counts as shown.
    frame, actual, predicted, weights, per, per_weights, cluster
        As for `evaluate`.

    Examples
    --------
    >>> houses = pl.read_csv("examples/ames.csv")
    >>> houses.reg.check("price", "boosting", baseline="linear", limits={"r2": 0.8}).passed
    True
    >>> print(houses.reg.check("price", "linear", baseline="boosting", margin=0.02))
    Check failed: 1 of 2 rules.
      fail  baseline, on all rows: rmse is 33,781.2 against 27,695 for 'boosting', not shown ...
    """
    _MARGIN.check("margin", margin)
    FRACTION.check("max_missing", max_missing)
    if margin and baseline is None:
        raise ValueError("`margin` is a share of the baseline's value: pass `baseline` with it")
    options, limited = Confidence.at(confidence), _limits(limits)
    main = resolve(metric) if baseline is None else _directed(metric)
    metrics = [definition for definition, _ in limited]
    # With limits alone, the default metric is no part of the gate, and may not suit the columns.
    if baseline is not None or not limited or metric != "rmse":
        metrics.append(main)
    carry = {"per": per, "per_weights": per_weights, "cluster": cluster}
    request = request_for(
        frame,
        actual,
        predicted,
        by=by,
        weights=weights,
        metrics=metrics,
        baseline=baseline,
        **carry,
    )
    request.layout.check_names(COLUMNS, totals=True)
    models = [model for model in request.models() if model != request.baseline]
    if not models:
        nothing = Outcome({}, "data", None, max_missing, FAIL, "no row has a model to check")
        return _outcome(request, [nothing])
    request = replace(request, is_quiet=True)
    if baseline is not None or request.carried.get("row"):
        request = widened(request, "check")
    candidates = request if request.is_long else request.only(*models)
    outcomes = list(data_rules(candidates, max_missing))
    for score, (_, limit) in zip(request.scores, limited, strict=False):
        outcomes += limit_rules(candidates, score, limit, options)
    if baseline is not None:
        paired = against_baseline(request.with_score(request.scores[-1]), "check")
        outcomes += baseline_rules(paired, main.name, float(margin), max_missing, options)
    return _outcome(request, outcomes)


def _outcome(request: Request, outcomes: Sequence[Outcome]) -> Check:
    keys, known = request.keys, request.rows.collect_schema()
    schema: dict[str, Any] = {key: known[key] for key in keys} | {
        MODEL: pl.String(),
        LEVEL: pl.Int64(),
    }
    schema |= {
        name: pl.Float64 if name in ("value", "threshold") else pl.String for name in COLUMNS
    }
    rows = [
        (*map(row.get, (*keys, MODEL)), sum(key in row for key in keys), *rest)
        for row, *rest in outcomes
    ]
    table = pl.DataFrame(rows, schema, orient="row").with_row_index(":order")
    return Check(
        request.layout.present(table, COLUMNS, totals=True, order=":order"),
        request.layout.key_names,
    )


def _limits(limits: Mapping[Any, float] | None) -> list[tuple[Definition, float]]:
    if not isinstance(limits, Mapping | None):
        raise TypeError("`limits` maps metrics to numbers, as in `{'mae': 5, 'r2': 0.8}`")
    for limit in (limits or {}).values():
        _A_NUMBER.check("limits", limit)
    return [(_directed(metric), float(limit)) for metric, limit in (limits or {}).items()]


def _directed(metric: str | Metric[...]) -> Definition:
    if (definition := resolve(metric)).direction == Direction.NEITHER:
        raise ValueError(
            f"`check` needs to know which way is worse, and {definition.name} does not say: use "
            "a score such as `interval_score`, or a loss of your own such as the share of misses"
        )
    return definition
