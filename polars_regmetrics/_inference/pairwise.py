"""Relative skill (Cramer and others 2022), which ranks models that skipped rows."""

import math
from dataclasses import fields, replace

import polars as pl

from .._core.lazy import Array, np
from .._partials.partials import ROWS
from .._requests.pairing import BASELINE, VALUE, pair_with_later_models
from .._requests.request import Request
from .._results.caveats import UNTESTED_REASON, TableWithCaveat
from .._results.layout import MODEL
from .._scans.per_unit import unit_averages
from .._scans.rescans import assert_same_rows
from .._scans.sample import scan_sample_with_per
from .best_set import badness_of, best_set_from_pairs
from .confidence import Confidence
from .estimate import Estimate, estimate_without_skew
from .estimator import Estimator
from .gradient import to_floats
from .intervals import to_series
from .leaderboard import require_error_metric, with_places

_NOT_SHARED = "it shares no row with the best model"
_PAIRED_ROWS = 4_000_000  # about the most that one step stacks


def pairwise_leaderboard(
    request: Request, confidence: Confidence
) -> tuple[TableWithCaveat, list[list[int]]]:
    """Return a leaderboard by pairwise relative skill, and the pairs of models that share no rows.

    The table, which comes with a caveat or "", has a row for each segment and model, best first:
    the keys, `MODEL`, the counts, `value` on the model's own rows, `relative_skill`, `in_best_set`,
    `reason`, `is_absent` and `PLACE`. Relative skill is the geometric mean of a model's score
    ratios to every model on the rows that the two share, divided by that of any baseline. Each pair
    is two positions in `request.models()`, and is listed if it lacks a ratio in any segment.
    """
    (score,) = request.scores
    keys = request.keys
    model_count = len(request.models())
    require_error_metric(score.metric, "relative_skill", "rank pairwise by one such as 'mae'")
    with assert_same_rows(request):
        table, caveat = unit_averages(request.with_score(score.named("value")), keys)
        table = table.sort(*keys, MODEL)
        gaps, log_ratios = _pairwise_gaps_and_log_ratios(request, table[::model_count], confidence)
    scores = to_floats(table["value"]).reshape(-1, model_count)
    a, b = np.triu_indices(model_count, 1)
    logs = np.zeros((len(scores), model_count, model_count))
    is_finite = np.isfinite(scores)
    logs[:, a, b], logs[:, b, a] = log_ratios, -log_ratios
    # A model without a finite score is left out, or no other model would have a finite skill.
    both_finite = is_finite[:, :, None] & is_finite[:, None, :]
    has_ratio = both_finite & ~np.isnan(logs)
    with np.errstate(all="ignore"):
        skills = np.where(
            is_finite, np.exp(np.sum(logs, 2, where=has_ratio) / has_ratio.sum(2)), scores
        )
    members, reason = best_set_from_pairs(skills, gaps, confidence.alpha)
    value = pl.col("value")
    skill = pl.col("relative_skill")
    table = table.with_columns(
        to_series(UNTESTED_REASON, reason.ravel()),
        in_best_set=pl.when(value.is_not_nan()).then(pl.Series(members.ravel())),
        relative_skill=pl.when(value.is_not_null()).then(pl.Series(skills.ravel())),
        is_absent=pl.col("n") == 0,
    )
    table = with_places(table, skill)
    if request.baseline is not None:
        baseline_skill = skill.filter(pl.col(MODEL) == request.baseline).first()
        table = table.with_columns(skill / baseline_skill.over(keys or pl.lit(0)))
    disjoint_pairs = np.argwhere(np.triu((both_finite & ~has_ratio).any(axis=0))).tolist()
    return TableWithCaveat(table, caveat), disjoint_pairs


def _pairwise_gaps_and_log_ratios(
    request: Request, segments: pl.DataFrame, confidence: Confidence
) -> tuple[Estimate, Array]:
    """Return, for every two models on their shared rows, the estimated gap and the log score ratio.

    The gap is the first model's badness less the second's, as a flat `Estimate` ordered by segment
    and then by pair. log(first score / second score) has the axes (segment, pair). Pairs are in
    `triu_indices` order. One that shares no rows has NaN in both, and a reason in the estimate.
    """
    keys = request.keys
    model_count = len(request.models())
    pair_count = math.comb(model_count, 2)
    log_ratios = np.full((segments.height, pair_count), np.nan)
    gaps = estimate_without_skew(*np.full((5, log_ratios.size), np.nan))
    gaps = replace(gaps, reason=np.full(log_ratios.size, _NOT_SHARED, object))
    parts = [getattr(gaps, field.name).copy() for field in fields(gaps)]
    numbered = segments.select(keys).with_row_index(":segment")
    # A few first models at a time, since all pairs together would hold the rows too many times.
    row_count = int(segments.select(ROWS.sum()).item())
    step = max(1, _PAIRED_ROWS // max(1, row_count * model_count))
    for start in range(0, model_count - 1, step):
        firsts = range(model_count - 1)[start : start + step]
        paired = pair_with_later_models(request, firsts, "rank")
        pairs = Estimator(scan_sample_with_per(paired, keys, paired=True), confidence)
        table = pairs.table
        earlier_pairs = pair_count - math.comb(model_count - start, 2)
        position = pl.col(MODEL).to_physical().cast(pl.Int64) + earlier_pairs
        if keys:
            table = table.join(numbered, keys, "left", nulls_equal=True, maintain_order="left")
            position += pl.col(":segment").cast(pl.Int64) * pair_count
        is_shared = table["n"].to_numpy() > 0
        positions = table.select(position).to_series().to_numpy()[is_shared]
        gap = badness_of(pairs, VALUE) - badness_of(pairs, BASELINE)
        estimate = pairs.pooled_estimates({"gap": gap})["gap"]
        for part, field in zip(parts, fields(gaps), strict=True):
            part[positions] = getattr(estimate, field.name)[is_shared]
        first, second = (to_floats(table[name])[is_shared] for name in (VALUE, BASELINE))
        with np.errstate(all="ignore"):
            log_ratios.flat[positions] = np.where(first == second, 0.0, np.log(first / second))
    return Estimate(*parts), log_ratios
