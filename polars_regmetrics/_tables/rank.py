"""A leaderboard: the models in order, and which of them cannot be told from the best."""

import functools
import math

import polars as pl

from .._core.direct import DirectRows
from .._core.direction import Direction
from .._core.inputs import Column
from .._core.metric import Metric, resolve
from .._core.warning import counted, warn
from .._engine.confidence import Confidence
from .._engine.layout import MODEL, Layout
from .._engine.pairing import lost_rows, side_by_side, widened
from .._engine.request import Request, stack
from .._engine.resolution import AnyFrame, Columns, request_for
from .._engine.results import collect, warn_of_nan
from .._engine.units import count_columns, per_unit, unit_score, with_row_counts

MAX_MODELS = 500
PLACE = ":place"
_OF_UNITS = ("mean_rank", "mean_rank_lower", "mean_rank_upper", "win_rate")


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
) -> pl.DataFrame:
    """The models from best to worst, on the rows that all of them have.

    Parameters
    ----------
    metric
        One metric, for which it is known which way is better.
    baseline
        A model to rank with the others and, with `per`, to measure `skill` against.
    confidence
        How often the best set holds the model that is truly the best.
    frame, actual, predicted, by, weights, per, per_weights, cluster
        As for `evaluate`.

    Returns
    -------
    The keys, `model`, `n`, its `value`, and `in_best_set`: whether it is in the model confidence
    set of Hansen, Lunde and Nason (2011). With `per`, also `units`; `mean_rank`, with bounds that
    do not overlap if two models differ by Nemenyi's test; `win_rate`, over units and rivals with
    a tie as half; and, given a baseline, `skill`: 1 less the geometric mean of the units' ratios.

    Examples
    --------
    >>> houses = pl.read_csv("examples/ames.csv")
    >>> board = houses.reg.rank("price", ["linear", "forest", "boosting"])
    >>> board.select("model", pl.col("value").round(), "in_best_set").rows()
    [('boosting', 27695.0, True), ('forest', 29049.0, False), ('linear', 33781.0, False)]
    """
    from .._inference.scores import unjudged, warn_of

    options, carry = (
        Confidence.at(confidence),
        {"per": per, "per_weights": per_weights, "cluster": cluster},
    )
    request = request_for(
        frame,
        actual,
        predicted,
        by=by,
        weights=weights,
        metrics=[resolve(metric)],
        baseline=baseline,
        **carry,
    )
    columns = [*count_columns(request, "n"), "value", "in_best_set"]
    if request.carried.get("per"):
        columns += _OF_UNITS if baseline is None else [*_OF_UNITS, "skill"]
    request = widened(request, "rank")
    layout = Layout(request.layout.key_names, request.models(), names_models=True)
    layout.check_names(columns)
    table = warn_of_nan(leaderboard(request, options), ["value"])
    lost = lost_rows(table.filter(pl.col(MODEL) == request.models()[0]))
    warn_of(lost, unjudged(table["reason"], "model"))
    return layout.present(table, columns, order=PLACE)


def leaderboard(request: Request, confidence: Confidence) -> pl.DataFrame:
    """Of a wide request with one score. Each row has its `PLACE`, and any `reason` for doubt."""
    from .._inference.best_set import best_set
    from .._inference.estimates import Estimates
    from .._inference.scores import column

    metric, models, keys = request.scores[0].metric, request.models(), request.keys
    if metric.direction == Direction.NEITHER:
        raise ValueError(f"{metric.name} cannot rank models, as neither lower nor higher is better")
    if len(models) > MAX_MODELS:
        raise ValueError(
            f"`rank` takes up to {MAX_MODELS} models, got {len(models):,}: shortlist them "
            "with `evaluate`"
        )
    together = side_by_side(request, "rank")
    units = per_unit(together, keys, paired=True)
    estimates = Estimates(units, keys, confidence)
    members, reasons, draws = best_set(estimates)
    table = estimates.table.with_columns(
        *(pl.Series(f"{name} member", members[:, i]) for i, name in enumerate(units.names)),
        *(column(f"{name} reason", reasons[:, i]) for i, name in enumerate(units.names)),
    )
    own = {
        model: {
            "value": pl.col(name),
            "in_best_set": pl.when(pl.col(name).is_not_nan()).then(f"{name} member"),
            "reason": pl.col(f"{name} reason"),
        }
        for model, name in zip(models, units.names, strict=True)
    }
    rows = with_row_counts(table.lazy().with_columns(column("draws", draws)), together, units, keys)
    shared = [*keys, *count_columns(request, *together.counts), "draws"]
    board = stack(rows, shared, own, request.layout)
    if units is not together:
        board = board.join(_of_units(request, units), [*keys, MODEL], "left", nulls_equal=True)
        board = _with_rank_bounds(board, len(models), confidence)
    order = metric.direction.badness(pl.col("value")).fill_nan(None)
    return collect(
        board.sort(order, ~pl.col("in_best_set"), MODEL, nulls_last=True).with_row_index(PLACE)
    )


def _of_units(request: Request, units: Request) -> pl.LazyFrame:
    """Each model's `mean_rank` and any `skill`."""
    metric, rows = request.scores[0].metric, DirectRows(units.population)
    scores = {
        model: pl.col(unit_score(name))
        for model, name in zip(request.models(), units.names, strict=True)
    }
    badness = pl.concat_list(metric.direction.badness(score) for score in scores.values())
    ranked = units.on(
        units.rows.with_columns(badness.list.eval(pl.element().rank()).alias(":ranks"))
    )
    own = {
        # Adding 0 times the score passes on a NaN, which ranks would hide.
        model: {"mean_rank": rows.mean(pl.col(":ranks").list.get(i) + 0 * score.clip(-1, 1))}
        for i, (model, score) in enumerate(scores.items())
    }
    if request.baseline is not None:
        if metric.direction != Direction.LOWER or metric.range[0] < 0:
            raise ValueError(
                f"`skill` is a ratio of errors, which {metric.name} is not: leave out `baseline`"
            )
        base = scores[request.baseline]
        if zeros := collect(
            units.rows.filter(pl.any_horizontal(s == 0 for s in scores.values())).select(pl.len())
        ).item():
            warn(
                f"A model has no error at all in {counted(zeros, 'unit')}, which can make "
                "`skill` 1 or -inf."
            )
        for model, score in scores.items():
            log_ratio = pl.when(score - base == 0).then(0.0).otherwise((score / base).log())
            own[model]["skill"] = 1 - rows.mean(log_ratio).exp()
    flat = {(model, name): f":{name} of {model}" for model in own for name in own[model]}
    wide = ranked.aggregate(
        request.keys, (own[m][name].alias(alias) for (m, name), alias in flat.items())
    )
    return stack(
        wide,
        request.keys,
        {m: {name: pl.col(flat[m, name]) for name in own[m]} for m in own},
        request.layout,
    )


def _with_rank_bounds(board: pl.LazyFrame, models: int, confidence: Confidence) -> pl.LazyFrame:
    """Half of Nemenyi's critical difference on each side (Demšar 2006)."""
    mean_rank = pl.col("mean_rank")
    reach = (
        _range_quantile(confidence.level, models)
        / 2
        * (models * (models + 1) / 12 / pl.col("draws")).sqrt()
    )
    return board.with_columns(
        mean_rank_lower=mean_rank - reach,
        mean_rank_upper=mean_rank + reach,
        win_rate=(models - mean_rank) / (models - 1) if models > 1 else pl.lit(None, pl.Float64),
    )


@functools.cache
def _range_quantile(level: float, models: int) -> float:
    from scipy import stats

    return float(stats.studentized_range.ppf(float(level), models, math.inf)) if models > 1 else 0.0
