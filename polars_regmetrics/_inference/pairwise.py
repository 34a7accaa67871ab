"""Relative skill (Cramer and others 2022), which ranks models that skipped rows."""

import math
from dataclasses import fields, replace

import polars as pl

from .._core.lazy import Array, np
from .._engine.caveats import TableWithCaveat
from .._engine.confidence import Confidence
from .._engine.layout import MODEL
from .._engine.pairing import BASELINE, VALUE, pair_all_models
from .._engine.per_unit import unit_averages
from .._engine.request import Request
from .._engine.rescans import assert_same_rows
from .._engine.sample import scan_sample_with_per
from .best_set import badness_of, best_set_from_pairs
from .estimate import Estimate, estimate_without_skew
from .estimator import Estimator
from .gradient import to_floats
from .intervals import to_series
from .leaderboard import require_error_metric, with_places

_NOT_SHARED = "it shares no row with the best model"


def tournament(request: Request, confidence: Confidence) -> tuple[TableWithCaveat, list[list[int]]]:
    """As `leaderboard`, with `relative_skill`. Also the pairs that share no row in some segment."""
    (score,) = request.scores
    keys = request.keys
    models = len(request.models())
    require_error_metric(score.metric, "relative_skill", "rank pairwise by one such as 'mae'")
    with assert_same_rows(request):
        table, left_out = unit_averages(request.with_score(score.named("value")), keys)
        table = table.sort(*keys, MODEL)
        gaps, log_ratios = _of_pairs(request, table[::models], confidence)
    own, (a, b) = to_floats(table["value"]).reshape(-1, models), np.triu_indices(models, 1)
    logs, is_sound = np.zeros((len(own), models, models)), np.isfinite(own)
    logs[:, a, b], logs[:, b, a] = log_ratios, -log_ratios
    # A broken model would spoil the skill of all the others.
    are_sound = is_sound[:, :, None] & is_sound[:, None, :]
    counts = are_sound & ~np.isnan(logs)
    with np.errstate(all="ignore"):
        skills = np.where(is_sound, np.exp(np.sum(logs, 2, where=counts) / counts.sum(2)), own)
    members, reason = best_set_from_pairs(skills, gaps, confidence.alpha)
    value, skill = pl.col("value"), pl.col("relative_skill")
    table = table.with_columns(
        to_series("reason", reason.ravel()),
        in_best_set=pl.when(value.is_not_nan()).then(pl.Series(members.ravel())),
        relative_skill=pl.when(value.is_not_null()).then(pl.Series(skills.ravel())),
        is_absent=pl.col("n") == 0,
    )
    table = with_places(table, skill)
    if request.baseline is not None:
        base = skill.filter(pl.col(MODEL) == request.baseline).first()
        table = table.with_columns(skill / base.over(keys or pl.lit(0)))
    apart = np.argwhere(np.triu((are_sound & ~counts).any(axis=0))).tolist()
    return TableWithCaveat(table, left_out), apart


def _of_pairs(
    request: Request, segments: pl.DataFrame, confidence: Confidence
) -> tuple[Estimate, Array]:
    """For each segment and pair, the estimate of the gap and the logarithm of the ratio."""
    keys = request.keys
    count = math.comb(len(request.models()), 2)
    logs = np.full((segments.height, count), np.nan)
    gaps = estimate_without_skew(*np.full((5, logs.size), np.nan))
    gaps = replace(gaps, reason=np.full(logs.size, _NOT_SHARED, object))
    if not count:
        return gaps, logs
    pairs = Estimator(
        scan_sample_with_per(pair_all_models(request, "rank"), keys, paired=True), confidence
    )
    table = pairs.table
    place = pl.col(MODEL).to_physical().cast(pl.Int64)
    if keys:
        numbered = segments.select(keys).with_row_index(":segment")
        table = table.join(numbered, keys, "left", nulls_equal=True, maintain_order="left")
        place += pl.col(":segment").cast(pl.Int64) * count
    is_shared = table["n"].to_numpy() > 0
    places = table.select(place).to_series().to_numpy()[is_shared]
    found = pairs.pooled_estimates({"gap": badness_of(pairs, VALUE) - badness_of(pairs, BASELINE)})[
        "gap"
    ]
    parts = [getattr(gaps, field.name).copy() for field in fields(gaps)]
    for part, field in zip(parts, fields(gaps), strict=True):
        part[places] = getattr(found, field.name)[is_shared]
    first, second = (to_floats(table[name])[is_shared] for name in (VALUE, BASELINE))
    with np.errstate(all="ignore"):
        logs.flat[places] = np.where(first == second, 0.0, np.log(first / second))
    return Estimate(*parts), logs
