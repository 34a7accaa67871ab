"""A leaderboard: the models in order, and which of them cannot be told from the best."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.inputs import Column
from .._core.metric import Metric, resolve
from .._core.warning import count_noun
from .._inference.confidence import Confidence
from .._inference.leaderboard import PLACE, leaderboard
from .._inference.pairwise import pairwise_leaderboard
from .._requests.draft import ModelLimit
from .._requests.frames import AnyFrame
from .._requests.pairing import lost_rows_caveat, require_wide
from .._requests.quantile_rows import levels_caveat
from .._requests.request import Request
from .._requests.resolution import Columns, request_for
from .._results.bad_scores import warn_of_values
from .._results.caveats import UNTESTED_REASON, untested_caveat, warn_if_any
from .._results.layout import MODEL
from .._scans.causes import explain_by_rows
from .._scans.per_unit import count_columns

_MAX_LISTED = 10  # models or pairs in a warning
MAX_MODELS = 500
_MAX_PAIRWISE = 200
_PER_UNIT_COLUMNS = ("mean_rank", "mean_rank_lower", "mean_rank_upper", "win_rate")


@suggest_keywords
def rank(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    metric: str | Metric[...] = "rmse",
    baseline: Column | None = None,
    by: Columns | None = None,
    weights: Column | None = None,
    per: Columns | None = None,
    per_weights: Column | None = None,
    cluster: Columns | None = None,
    confidence: float = 0.95,
    folds: Columns | None = None,
    test_share: float | None = None,
    pairwise: bool = False,
) -> pl.DataFrame:
    """Rank the models from best to worst, on the rows that all of them predict.

    If a model has no rows at all in a segment, the other models are ranked there without it.

    Parameters
    ----------
    metric
        One metric. It must define which values are better, so `coverage`, for example, is refused.
    baseline
        A model that is ranked with the others, and is the reference for `skill` or
        `relative_skill`.
    confidence
        The probability with which the best set (see `in_best_set`) should contain the model that is
        truly the best.
    folds, test_share
        As for `compare`. The folds are then treated like the units of `per`.
    pairwise
        Use this for models that skip many rows. Each model is scored on its own rows, and each pair
        of models is compared on the rows that the two share. The metric must be an error that is
        never negative and is better when lower, such as "mae".
    frame, actual, predicted, by, weights, per, per_weights, cluster
        As for `evaluate`.

    Returns
    -------
    A row for each segment and model, with the best model of each segment first.

    - The keys, `model` and `n`, as in `evaluate`.
    - `value`: the model's score.
    - `in_best_set`: true if the model is not significantly worse than the best. This set is a
      conservative variant of the model confidence set of Hansen, Lunde and Nason (2011). It has
      little power on a tuning grid of nearly identical models, where it may keep most of them.

    With `per`, there are more columns:

    - `units`: the number of units.
    - `mean_rank`: the model's average rank over the units, where 1 is the best.
    - `mean_rank_lower`, `mean_rank_upper`: bounds on that rank. Two models differ by Nemenyi's test
      if their bounds do not overlap.
    - `win_rate`: the fraction of its comparisons, with each other model in each unit, that the
      model wins. A tie counts as half a win.
    - `skill`, given a baseline: 1 minus the geometric mean, over the units, of the model's score
      divided by the baseline's. Each ratio is first clipped to the range 0.01 to 100.

    With `pairwise`, the ranks, `win_rate` and `skill` are replaced by `relative_skill`, by which
    the table is sorted. It is the geometric mean of the ratios of a model's score to that of every
    model, itself included. Given a baseline, it is divided by the baseline's relative skill. Lower
    is better.

    Examples
    --------
    >>> houses = pl.read_csv("examples/ames.csv")
    >>> board = houses.reg.rank("price", ["linear", "forest", "boosting"])
    >>> board.select("model", pl.col("value").round(), "in_best_set").rows()
    [('boosting', 27695.0, True), ('forest', 29049.0, False), ('linear', 33781.0, False)]
    """

    options = Confidence(confidence)
    request = request_for(
        frame,
        actual,
        predicted,
        takes_targets=True,
        by=by,
        weights=weights,
        metrics=[resolve(metric)],
        baseline=baseline,
        folds=folds,
        test_share=test_share,
        per=per,
        per_weights=per_weights,
        cluster=cluster,
        limit=ModelLimit("rank(pairwise=True)", _MAX_PAIRWISE)
        if pairwise
        else ModelLimit("rank", MAX_MODELS),
    )
    columns = [*count_columns(request, "n"), "value", "in_best_set"]
    if pairwise:
        columns.append("relative_skill")
    elif request.roles.per:
        columns += _PER_UNIT_COLUMNS if baseline is None else [*_PER_UNIT_COLUMNS, "skill"]
    request = require_wide(request, "rank")
    layout = replace(request.layout, has_model_column=True)
    layout.check_names(columns)
    rank_models = _rank_pairwise if pairwise else _rank_on_common_rows
    table, caveats = rank_models(request, options)
    warn_if_any(levels_caveat(request))
    warn_of_values(table, {"value": request.scores[0].metric}, explain_by_rows(request))
    warn_if_any(
        *caveats, _absent_models_caveat(table), untested_caveat(table[UNTESTED_REASON], "model")
    )
    return layout.present(table, columns, order=PLACE)


def _rank_on_common_rows(
    request: Request, confidence: Confidence
) -> tuple[pl.DataFrame, list[str]]:
    """Rank the models on the rows that all of them predict, and return (table, caveats).

    The table is the `leaderboard`, with a row for each segment and model. The caveats are texts to
    warn with if rows were lost or a model is absent, and otherwise []. Units that are left out get
    a warning at once.
    """
    table, units_caveat = leaderboard(request, confidence)
    warn_if_any(units_caveat)
    segments = table.sort("n").unique(request.keys, keep="last") if request.keys else table[:1]
    rows_caveat = lost_rows_caveat(
        segments.with_columns(request.layout.model_literal(request.models()[0]))
    )
    advice = "To rank models that skip rows, pass `pairwise=True`."
    return table, [rows_caveat, advice] if rows_caveat or table["is_absent"].any() else []


def _rank_pairwise(request: Request, confidence: Confidence) -> tuple[pl.DataFrame, list[str]]:
    """Rank the models by comparing each pair on the rows it shares, and return (table, caveats).

    The table has a row for each segment and model, with its `relative_skill`. The caveats are a
    text that names the pairs without shared rows, or []. Units left out get a warning at once.
    """
    (table, units_caveat), disjoint_pairs = pairwise_leaderboard(request, confidence)
    warn_if_any(units_caveat)
    models = request.models()
    pairs = _shortened_list([f"{models[a]!r} and {models[b]!r}" for a, b in disjoint_pairs])
    where = " in some segment" if request.keys else ""
    caveat = f"These pairs share no rows{where}, so their ratio is left out: {pairs}."
    return table, [caveat] if disjoint_pairs else []


def _absent_models_caveat(table: pl.DataFrame) -> str:
    """Return a warning's text that names the models not ranked for lack of rows, or "" if none.

    It says in how many segments each of them is absent.
    """
    absent = table.filter("is_absent")[MODEL].value_counts().sort(MODEL).rows()
    models = _shortened_list([f"{model!r} in {count_noun(n, 'segment')}" for model, n in absent])
    return f"Not ranked, for lack of rows: {models}." if absent else ""


def _shortened_list(items: Sequence[str]) -> str:
    """Return the first `_MAX_LISTED` items joined by "; ", then "and N more" for any others."""
    more = [f"and {len(items) - _MAX_LISTED:,} more"] if len(items) > _MAX_LISTED else []
    return "; ".join([*items[:_MAX_LISTED], *more])
