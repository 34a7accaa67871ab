"""Whether quantiles, intervals and samples hold the share of actuals that they claim."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from .._core.call_hints import suggest_keywords
from .._core.engines import collect
from .._core.inputs import Column, as_list
from .._core.metric import resolve
from .._core.options import FRACTION
from .._core.rows import NAN
from .._core.score import Score
from .._core.warning import count_noun
from .._inference.confidence import Confidence
from .._metrics.distributions import share_below
from .._partials.score import ACTUAL, PREDICTED, mean_score_of_slot
from .._requests.frames import AnyFrame
from .._requests.models import Long
from .._requests.quantile_rows import DECIMALS, QUANTILE, round_level
from .._requests.request import LogRequest, Request, unpivoted
from .._requests.resolution import Columns, request_for
from .._results.bad_scores import warn_of_nan
from .._results.caveats import UNTESTED_REASON, reason_column, untested_caveat, warn_if_any
from .._results.layout import MODEL
from .._scans import scan
from .._scans.causes import explain_by_rows
from .._scans.sample import scan_sample
from .._tables.evaluate import interval_table

COLUMNS = ("quantile", "n", "below", "lower", "upper", "coverage")
_DEFAULT_SAMPLE_LEVELS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
_NORMAL_80 = 1.2815515655446004  # standard deviations that hold the middle 80%
_MAX_LEVELS = 200  # a test with more levels pools them into tenths
_Y = pl.col(ACTUAL)
_CLAIM_SHARES = ("share", "below", "coverage", "other_below", "other_coverage")  # `Claim` fields


class Claim(NamedTuple):
    """Per-row expressions that check a forecast's nominal `share` of the actuals.

    The forecast claims that this share lies below a quantile, or inside an interval. The mean of
    `below` is the observed share. Ties allow a second reading, in the `other_` fields: an actual
    that equals a bound may count or not, and samples may be random draws or the entire
    distribution. A forecast is miscalibrated only if it is so on both readings.
    """

    share: pl.Expr
    below: pl.Expr
    coverage: pl.Expr  # whether the actual is in the central interval that a quantile bounds
    other_below: pl.Expr
    other_coverage: pl.Expr
    is_crossed: pl.Expr = pl.lit(False)  # the ends of that interval are in the wrong order


@suggest_keywords
def coverage_by_level(
    frame: AnyFrame,
    actual: Column,
    predicted: Column,
    *,
    quantiles: Sequence[float] | Mapping[float, Column] | None = None,
    by: Columns | None = None,
    weights: Column | None = None,
    cluster: Columns | None = None,
    confidence: float = 0.95,
) -> pl.DataFrame:
    """Compute the fraction of actuals at or below the predicted quantile, for each level.

    Forecasts are calibrated if that fraction is close to the level: about 90% of the actuals should
    be at or below the 0.9 quantile.

    With samples, an actual may equal some of them, as is common for counts. Its rank is then spread
    evenly over the tied samples. The result differs slightly depending on whether the samples are
    taken as random draws or as the complete distribution. The table uses whichever of the two looks
    better calibrated.

    Parameters
    ----------
    predicted
        The forecasts, in one of three forms: `rm.long(..., quantile=...)` for a row per level; List
        or Array columns of samples; or the names of the models, if `quantiles` is a mapping.
    quantiles
        The levels to show. The default is every level in the data for `rm.long`, and seven levels
        from 0.05 to 0.95 for samples. If each level has its own column, pass a mapping such as
        `{0.1: "{model}_p10", ...}`. It is an error to ask for a level that no forecast has, or if
        the two ends of a central interval cross, as when the 0.1 quantile is above the 0.9
        quantile.
    frame, actual, by, weights, cluster, confidence
        As for `evaluate`.

    Returns
    -------
    A row for each segment, model and quantile level.

    - The keys and `model`, as in `evaluate`.
    - `quantile`, `n`: the level, and the number of forecasts that were scored at it.
    - `below`: the fraction of actuals at or below the predicted quantile, with its confidence
      interval in `lower` and `upper`.
    - `coverage`: the fraction of actuals inside the central interval that has this quantile as one
      end, such as 0.1 to 0.9. It counts only the forecasts that have both ends.

    Examples
    --------
    >>> hub = pl.DataFrame({"id": range(20), "y": range(20)}).join(
    ...     pl.DataFrame({"level": [0.1, 0.9], "value": [1, 13]}), how="cross"
    ... )
    >>> table = hub.reg.coverage_by_level("y", rm.long("value", row="id", quantile="level"))
    >>> table["quantile", "below", "coverage"].rows()
    [(0.1, 0.1, 0.65), (0.9, 0.7, 0.65)]
    """
    levels = None if quantiles is None else [*map(float, quantiles)]
    for level in levels or ():
        FRACTION.check("quantiles", level)
    metric = resolve("crps")
    if isinstance(quantiles, Mapping):
        metric = resolve("weighted_interval_score").with_arguments(quantiles=quantiles)
    elif isinstance(predicted, Long) and predicted.quantile is not None:
        metric = resolve("weighted_interval_score")
    request = request_for(
        frame,
        actual,
        predicted,
        by=by,
        weights=weights,
        metrics=[metric],
        cluster=cluster,
        skipped="ignore",
    )
    request.layout.check_names(COLUMNS)
    shares = _request_by_level(request, levels)
    if request.by_level is not None and levels:
        _require_levels(request.by_level, levels)
    if metric.identity != "crps":
        _require_no_crossing(shares)
    table = interval_table(scan_sample(shares, shares.keys), Confidence(confidence))
    table = table.with_columns(
        pl.col(reason_column("below")).alias(UNTESTED_REASON),
        pl.col(reason_column("other_below")).alias(f"other_{UNTESTED_REASON}"),
    )
    if metric.identity == "crps":
        other_gap = (pl.col("other_below") - pl.col("share")).pow(2).sum()
        gap = (pl.col("below") - pl.col("share")).pow(2).sum()
        is_nearer = (other_gap < gap).over(*request.keys, MODEL)
        table = table.with_columns(
            pl.when(is_nearer).then(f"other_{name}").otherwise(name).alias(name)
            for name in ("below", "below_lower", "below_upper", "coverage", UNTESTED_REASON)
        )
    names = {shares.keys[-1]: "quantile", "below_lower": "lower", "below_upper": "upper"}
    table = warn_of_nan(table.rename(names), ["below"], explain_by_rows(request))
    warn_if_any(
        untested_caveat(table.filter(pl.col("below").is_finite())[UNTESTED_REASON], "interval")
    )
    return request.layout.present(table, COLUMNS)


def _require_levels(quantile_rows: Request, levels: Sequence[float]) -> None:
    """Raise a ValueError if a requested level is in no forecast, unless there are no forecasts."""
    given = collect(quantile_rows.rows.select(QUANTILE).drop_nulls().unique())[QUANTILE].sort()
    asked = pl.select(round_level(pl.lit(pl.Series(levels)))).to_series()
    if given.len() and (absent := asked.filter(~asked.is_in(given.implode()))).len():
        raise ValueError(
            f"`quantiles` asks for {absent.to_list()}, which no forecast has: the levels are "
            f"{given.to_list()}"
        )


def _require_no_crossing(shares: Request) -> None:
    """Raise a ValueError if a forecast's two quantiles for a central interval are out of order."""
    crossed = shares.rows.filter(pl.col("is_crossed") == 1, shares.population.is_counted)
    counts = collect(crossed.group_by(MODEL, shares.keys[-1]).len()).sort(MODEL, shares.keys[-1])
    if counts.height:
        model, level, count = counts.row(0)
        low, high = sorted([level, 1 - level])
        raise ValueError(
            f"the quantiles {low:g} and {high:g} of {model!r} cross in "
            f"{count_noun(count, 'forecast')}, so they bound no interval: sort each "
            "forecast's values"
        )


def reliability(model: Request, confidence: Confidence) -> pl.DataFrame:
    """Test one model's calibration, with a row for each segment and quantile or interval level.

    A row has the keys, `n`, the nominal `quantile`, the observed share `below` (or inside, for
    an interval), its bounds `lower` and `upper`, `is_off` if the level lies outside them, and any
    `reason` for no test. The bounds are Bonferroni-corrected, and let ties count either way.
    """
    shares = _request_by_level(model, None)
    level = shares.keys[-1]
    if collect(shares.rows.select(pl.n_unique(level))).item() > _MAX_LEVELS:
        shares = shares.with_rows(shares.rows.with_columns(pl.col(level).round(1)))
    count = collect(shares.rows.select(shares.keys).unique().select(pl.len())).item()
    bonferroni = replace(confidence, level=1 - confidence.alpha / max(count, 1))
    table = interval_table(scan_sample(shares, shares.keys), bonferroni)
    claimed = pl.col("share")
    lower, upper = pl.min_horizontal("^.*below_lower$"), pl.max_horizontal("^.*below_upper$")
    reason = pl.coalesce(reason_column("below"), reason_column("other_below"))
    is_off = reason.is_null() & ~claimed.is_between(lower, upper)
    return table.select(
        *model.keys,
        "n",
        "below",
        reason.alias(UNTESTED_REASON),
        quantile=claimed,
        lower=lower,
        upper=upper,
        is_off=is_off,
    )


def coverage_claims(score: Score, levels: Sequence[float] | None = None) -> list[Claim]:
    """Return a `Claim` for each quantile or interval that a score's columns forecast.

    The list is empty for a point forecast. A normal forecast is checked by its 80% interval, and
    samples at `levels`, or at seven default ones.
    """
    metric = score.metric
    columns = score.columns()
    predicted = pl.col(PREDICTED)
    match metric.identity:
        case "pinball":
            return [_quantile_claim(columns["quantile",], predicted)]
        case "d2_pinball":
            return [_quantile_claim(pl.lit(float(metric.arguments["quantile"])), predicted)]
        case "weighted_interval_score":
            ends = {round(float(p[1]), DECIMALS): column for p, column in columns.items() if p[1:]}
            return [
                _quantile_claim(pl.lit(q), end, ends.get(round(1 - q, DECIMALS)))
                for q, end in ends.items()
            ]
        case "crps":
            return [_sample_claim(level) for level in levels or _DEFAULT_SAMPLE_LEVELS]
        case "crps_normal" | "log_score_normal":
            half_width = _NORMAL_80 * columns["sd",]
            return [_interval_claim(0.8, predicted - half_width, predicted + half_width)]
        case "interval_score" | "coverage" | "interval_width" if metric.arguments["level"]:
            return [
                _interval_claim(
                    float(metric.arguments["level"]), columns["lower",], columns["upper",]
                )
            ]
    return []


def is_interval_forecast(model: Request) -> bool:
    """Return whether the request scores an interval or a normal forecast, and not quantiles."""
    (score,) = model.scores
    return model.by_level is None and bool({("sd",), ("lower",)} & score.metric.bindings.keys())


def _quantile_claim(level: pl.Expr, bound: pl.Expr, opposite: pl.Expr | None = None) -> Claim:
    """Return the `Claim` that the share `level` of the actuals lies at or below `bound`.

    `opposite` is the quantile at 1 - level. The coverage is of the interval between the two, and is
    null without it. Rows with bad data give NaN.
    """
    other = pl.lit(None, pl.Float64) if opposite is None else opposite
    inside = (
        pl.when(level < 0.5)
        .then(_Y.is_between(bound, other))
        .otherwise(_Y.is_between(other, bound))
    )
    is_bad = ~_Y.is_finite() | bound.is_nan()
    with_ties = pl.when(is_bad).then(NAN).otherwise(bound >= _Y)
    without_ties = pl.when(is_bad).then(NAN).otherwise(bound > _Y)
    coverage = pl.when(is_bad | other.is_nan()).then(NAN).otherwise(inside)
    coverage = pl.when(other.is_not_null()).then(coverage)
    is_crossed = ((bound - other) * (0.5 - level)).fill_nan(None) > 0
    return Claim(
        share=level,
        below=with_ties,
        coverage=coverage,
        other_below=without_ties,
        other_coverage=coverage,
        is_crossed=is_crossed,
    )


def _interval_claim(level: float, low: pl.Expr, high: pl.Expr) -> Claim:
    """Return the `Claim` that the share `level` of the actuals lies between `low` and `high`.

    Both `below` and `coverage` flag the rows inside, ends included. The `other_` fields exclude the
    ends.
    """
    with_ties = _Y.is_between(low, high, "both")
    without_ties = _Y.is_between(low, high, "none")
    return Claim(
        share=pl.lit(level),
        below=with_ties,
        coverage=with_ties,
        other_below=without_ties,
        other_coverage=without_ties,
    )


def _sample_claim(level: float) -> Claim:
    """Return the `Claim` that the share `level` of the actuals is below the samples' quantile.

    Each row counts by a fraction from 0 to 1. The main fields read the samples as random draws, and
    the `other_` fields as the entire distribution.
    """
    low, high = min(level, 1 - level), max(level, 1 - level)
    return Claim(
        share=pl.lit(level),
        below=_pit_between(0.0, level, as_draws=True),
        coverage=_pit_between(low, high, as_draws=True),
        other_below=_pit_between(0.0, level, as_draws=False),
        other_coverage=_pit_between(low, high, as_draws=False),
    )


def _request_by_level(request: Request, levels: Sequence[float] | None) -> Request:
    """Return a request that averages the fields of each `Claim`, with the level as its last key.

    It has a row for each forecast and level, and its scores are the nominal and observed shares in
    `_CLAIM_SHARES`. `levels` picks the levels of quantile rows or samples; None means all that the
    rows have, or the defaults for samples.
    """
    if request.by_level is None:
        (score,) = request.scores
        rows = request.stacked().filter(score.population().is_counted)
        claims = coverage_claims(score, levels)
    else:
        request = request.by_level
        level = pl.col(QUANTILE)
        rows = request.stacked().drop_nulls([QUANTILE, ACTUAL])
        identity = [MODEL, *request.roles.row]
        opposites = rows.select(
            *identity, round_level(1 - level).alias(QUANTILE), opposite=PREDICTED
        )
        rows = rows.join(opposites, [*identity, QUANTILE], "left", nulls_equal=True)
        claims = [_quantile_claim(level, pl.col(PREDICTED), pl.col("opposite"))]
        if levels is not None:
            rows = rows.filter(level.is_in(round_level(pl.lit(pl.Series(levels))).implode()))
    kept = [*request.keys, MODEL, *request.roles.cluster, *as_list(request.weights)]
    parts = ({k: term.cast(pl.Float64) for k, term in claim._asdict().items()} for claim in claims)
    rows = unpivoted(rows, kept, parts)
    return _request_for_means(request, rows, _CLAIM_SHARES).with_key(
        "quantile", round_level(pl.col("share"))
    )


def pit_histogram(model: Request, bins: int) -> pl.DataFrame:
    """Return the histogram of the probability integral transform (PIT) of sample forecasts.

    It has a row for each of `bins` equal bins of 0 to 1, with its `start`, `end` and `share` of the
    weight. Samples are read as random draws or as the entire distribution, whichever is flatter.
    """
    ends = list(pairwise(i / bins for i in range(bins + 1)))
    terms = {
        f"{i} {as_draws}": _pit_between(*ends[i], as_draws)
        for as_draws in (True, False)
        for i in range(bins)
    }
    rows = model.stacked().filter(model.population.is_counted).with_columns(**terms)
    both_readings = (
        scan.values(_request_for_means(model, rows, list(terms)), []).select(*terms).row(0)
    )
    shares = min(
        both_readings[:bins],
        both_readings[bins:],
        key=lambda parts: sum((x or 0) ** 2 for x in parts),
    )
    return pl.DataFrame(
        [(*span, share) for span, share in zip(ends, shares, strict=True)],
        dict.fromkeys(["start", "end", "share"], pl.Float64),
        orient="row",
    )


def _pit_between(start: float, end: float, as_draws: bool) -> pl.Expr:
    """Return, per row, the probability that the actual's PIT value lies from `start` to `end`.

    The PIT is the actual's relative rank among the samples. Few samples and ties make it discrete,
    so a row is spread evenly over the ranks that its actual could take as one more draw. Unless
    `as_draws`, one that ties is spread over those samples' share (Czado, Gneiting and Held, 2009).
    Bad data gives NaN.
    """
    y = pl.col(ACTUAL)
    samples = pl.col(PREDICTED)
    size = samples.list.len().cast(pl.Float64)
    ties = (samples - y).list.count_matches(0.0)
    below = share_below(y, samples) * size - ties / 2
    extra_draw = ((ties == 0) | as_draws).cast(pl.Float64)
    low, high = (
        (edge * (size + extra_draw) - below) / (ties + extra_draw) for edge in (start, end)
    )
    return pl.when(below.is_nan()).then(NAN).otherwise(high.clip(0, 1) - low.clip(0, 1))


def _request_for_means(request: Request, rows: pl.LazyFrame, shares: Sequence[str]) -> Request:
    """Return a request on `rows` whose scores are the weighted means of the columns `shares`.

    `rows` has a row for each prediction, and the columns' values lie from 0 to 1.
    """
    scores = tuple(mean_score_of_slot(name, name, request.weights, range=(0, 1)) for name in shares)
    counts = {"n": scores[0].inputs}
    return request.recast(
        LogRequest, rows=rows, scores=scores, model_slots=(), counts=counts, by_level=None
    )
