"""Ranks models on the rows that all of them predict, with the best set and their mean ranks."""

from dataclasses import replace

import polars as pl

from .._core.definition import Definition
from .._core.direct import DirectRows
from .._core.direction import Direction
from .._core.engines import collect
from .._partials.plan import LABELLED
from .._requests.pairing import PRESENT, fill_absent_models, score_on_common_rows
from .._requests.request import Request, model_column, stack_models
from .._results.caveats import UNTESTED_REASON, TableWithCaveat
from .._results.layout import MODEL
from .._scans import scan
from .._scans.per_unit import count_columns, dropped_units_caveat, unit_score_column
from .._scans.sample import scan_sample_with_per
from .best_set import best_set, range_quantile
from .confidence import Confidence
from .estimator import Estimator
from .intervals import to_series

PLACE = ":place"
_TIE_DIGITS = 9  # scores that agree in this many significant digits are tied
_RATIO_LIMITS = (0.01, 100.0)  # as in fev, so that one perfect unit does not decide the skill


def leaderboard(request: Request, confidence: Confidence) -> TableWithCaveat:
    """Return a table with a row for each segment and model, best first, and a caveat or "".

    The request is wide and has one score, which is computed on the rows that all models predict.
    The table has the columns of `_unsorted_leaderboard`, such as `value`, `in_best_set` and
    `reason`, and the row number `PLACE`. With keys, a model that has no rows in a segment is marked
    `is_absent` there, and the others are ranked without it. Raise ValueError for a metric without a
    direction.
    """
    if (metric := request.scores[0].metric).direction == Direction.NEITHER:
        raise ValueError(f"{metric.name} cannot rank models, as neither lower nor higher is better")
    flags = {model: model_column(PRESENT, model) for model in request.models()}
    board, caveat = _unsorted_leaderboard(request, confidence, present=None)
    if request.keys and board.filter(pl.col("n") == 0, pl.col(LABELLED) > 0).height:
        counts = scan.values(replace(request, scores=()), request.keys)
        present = counts.group_by(request.keys).agg(
            (pl.col("n").filter(pl.col(MODEL) == model).sum() > 0).alias(flag)
            for model, flag in flags.items()
        )
        board, caveat = _unsorted_leaderboard(
            fill_absent_models(request, present), confidence, present
        )
    return TableWithCaveat(with_places(board, metric.direction.badness(pl.col("value"))), caveat)


def _unsorted_leaderboard(
    request: Request, confidence: Confidence, present: pl.DataFrame | None
) -> TableWithCaveat:
    """Return a table with a row for each segment and model, and a caveat on dropped units or "".

    It has the keys, `MODEL`, the counts, `value`, `in_best_set`, any `reason` that the model was
    not tested against the best, `is_absent`, `effective_units`, and the number of `rivals`. With
    `per=` it also has `mean_rank` with its bounds, `win_rate` and, given a baseline, `skill`.
    `present` flags the models that have rows in each segment, and None means all of them.
    """
    models = request.models()
    keys = request.keys
    flags = [model_column(PRESENT, model) for model in models]

    def with_presence_flags(table: pl.LazyFrame) -> pl.LazyFrame:
        """Return the table with a Boolean column per model: whether it has rows in the segment."""
        if present is None:
            return table.with_columns(**dict.fromkeys(flags, True))
        table = table.drop(flags, strict=False)
        return table.join(present.lazy(), keys, "left", nulls_equal=True, maintain_order="left")

    on_common_rows = score_on_common_rows(request, "rank")
    sample = scan_sample_with_per(on_common_rows, keys, paired=True)
    units = sample.request
    estimator = Estimator(sample, confidence)
    table = with_presence_flags(estimator.table.lazy()).collect()
    (members, reasons), effective_units = best_set(estimator, table[flags].to_numpy())
    table = table.with_columns(
        *(pl.Series(f"{name} member", members[:, i]) for i, name in enumerate(units.metric_names)),
        *(to_series(f"{name} reason", reasons[:, i]) for i, name in enumerate(units.metric_names)),
        to_series("effective_units", effective_units),
        rivals=pl.sum_horizontal(flags) - 1.0,
    )
    counts = count_columns(request, "n")
    model_columns = {
        model: {
            "value": pl.when(flag).then(name),
            "in_best_set": pl.when(flag, pl.col(name).is_not_nan()).then(f"{name} member"),
            UNTESTED_REASON: pl.col(f"{name} reason"),
            "is_absent": ~pl.col(flag) & (pl.col("rivals") >= 0),
            **{count: pl.col(count) * pl.col(flag) for count in counts},
        }
        for model, name, flag in zip(models, units.metric_names, flags, strict=True)
    }
    rows = sample.with_row_counts(table).lazy()
    board = stack_models(
        rows, [*keys, LABELLED, "effective_units", "rivals"], model_columns, request.layout
    )
    if not request.roles.per:
        return TableWithCaveat(collect(board), "")
    ranks = _mean_ranks_and_skill(request, units.with_rows(with_presence_flags(units.rows)))
    board = board.join(ranks, [*keys, MODEL], "left", nulls_equal=True)
    caveat = dropped_units_caveat(on_common_rows, units, keys, paired=True)
    return TableWithCaveat(_with_rank_bounds(collect(board), confidence), caveat)


def _mean_ranks_and_skill(request: Request, units: Request) -> pl.LazyFrame:
    """Return a row for each segment and model, with its `mean_rank` over the units of `per=`.

    Rank 1 is the best. Given a baseline, there is also `skill`: 1 less the geometric mean of the
    units' ratios to the baseline's score, each clipped to `_RATIO_LIMITS`.
    """
    metric = request.scores[0].metric
    rows = DirectRows(units.population)
    scores = {
        model: pl.when(model_column(PRESENT, model)).then(unit_score_column(name))
        for model, name in zip(request.models(), units.metric_names, strict=True)
    }
    badness = pl.concat_list(metric.direction.badness(score) for score in scores.values())
    ranked = units.with_rows(
        units.rows.with_columns(
            badness.list.eval(pl.element().round_sig_figs(_TIE_DIGITS).rank()).alias(":ranks")
        )
    )
    aggregates = {
        # Adding 0 times the score passes on a NaN, which ranks would hide.
        model: {"mean_rank": rows.mean(pl.col(":ranks").list.get(i) + 0 * score.clip(-1, 1))}
        for i, (model, score) in enumerate(scores.items())
    }
    if request.baseline is not None:
        require_error_metric(metric, "skill", "leave out `baseline`")
        baseline_score = scores[request.baseline]
        for model, score in scores.items():
            ratio = pl.when(score - baseline_score == 0).then(1.0).otherwise(score / baseline_score)
            aggregates[model]["skill"] = 1 - rows.mean(ratio.clip(*_RATIO_LIMITS).log()).exp()
    aliases = {
        (model, name): f":{name} of {model}" for model in aggregates for name in aggregates[model]
    }
    wide = ranked.aggregate(
        request.keys, (aggregates[m][name].alias(alias) for (m, name), alias in aliases.items())
    )
    return stack_models(
        wide,
        request.keys,
        {m: {name: pl.col(aliases[m, name]) for name in aggregates[m]} for m in aggregates},
        request.layout,
    )


def _with_rank_bounds(board: pl.DataFrame, confidence: Confidence) -> pl.DataFrame:
    """Return the board with the columns `mean_rank_lower`, `mean_rank_upper` and `win_rate` added.

    The bounds lie half of Nemenyi's critical difference on each side of the mean rank (Demšar
    2006). The win rate is the share of rivals beaten in an average unit, and null without rivals.
    """
    mean_rank = pl.col("mean_rank")
    rivals = pl.col("rivals")
    quantiles = {n: range_quantile(confidence.level, int(n) + 1) for n in board["rivals"].unique()}
    variance = (rivals + 1) * (rivals + 2) / 12 / pl.col("effective_units")
    half_width = rivals.replace(quantiles) / 2 * variance.sqrt()
    return board.with_columns(
        mean_rank_lower=mean_rank - half_width,
        mean_rank_upper=mean_rank + half_width,
        win_rate=pl.when(rivals > 0).then((rivals + 1 - mean_rank) / rivals),
    )


def with_places(board: pl.DataFrame, badness: pl.Expr) -> pl.DataFrame:
    """Return the board sorted by `badness`, best first, with the row number from 0 as `PLACE`.

    The numbers run across all segments. NaN and null come last. Ties go to members of the best set,
    and then by model.
    """
    order = badness.fill_nan(None), ~pl.col("in_best_set"), pl.col(MODEL)
    return board.sort(*order, nulls_last=True).with_row_index(PLACE)


def require_error_metric(metric: Definition, ratio: str, advice: str) -> None:
    """Raise ValueError unless the metric is an error: never negative, and better when lower.

    The message names the `ratio` that needs this, and ends with the `advice`.
    """
    if metric.direction != Direction.LOWER or metric.range[0] < 0:
        raise ValueError(f"`{ratio}` is a ratio of errors, which {metric.name} is not: {advice}")
