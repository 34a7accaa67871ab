"""Whether quantiles, intervals and samples hold the share of actuals that they claim."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from .._core.rows import NAN
from .._engine import scan
from .._engine.confidence import Confidence
from .._engine.plan import ACTUAL, PREDICTED, Score, mean_of
from .._engine.request import Request
from .._engine.results import collect
from .._metrics.distributions import share_below

_NORMAL_80 = 1.2815515655446004  # standard deviations that hold the middle 80%


class Claim(NamedTuple):
    """That a share of the actuals lies somewhere. One on the boundary may count either way."""

    where: str
    share: pl.Expr
    strictly: pl.Expr
    loosely: pl.Expr
    is_of_prediction: bool = False  # the prediction itself is a quantile


def claims_of(score: Score) -> list[Claim]:
    """What the columns of a score claim; nothing, for a forecast of the mean or the median."""
    y, metric, columns = pl.col(ACTUAL), score.metric, score.columns()

    def below(bound: pl.Expr, level: pl.Expr, name: str) -> Claim:
        return Claim(f"below the {name}", level, y < bound, y <= bound)

    def inside(low: pl.Expr, high: pl.Expr, level: float) -> Claim:
        strictly, loosely = y.is_between(low, high, "none"), y.is_between(low, high, "both")
        return Claim(f"inside the {100 * level:g}% interval", pl.lit(level), strictly, loosely)

    match metric.identity:
        case "pinball" | "d2_pinball":
            is_input = ("quantile",) in columns
            level = (
                columns["quantile",] if is_input else pl.lit(float(metric.arguments["quantile"]))
            )
            return [
                below(pl.col(PREDICTED), level, "predicted quantile")._replace(
                    is_of_prediction=True
                )
            ]
        case "weighted_interval_score":
            levels = sorted(
                (float(path[1]), column) for path, column in columns.items() if path[1:]
            )
            return [
                below(column, pl.lit(q), f"{100 * q:g}% quantile")
                for q, column in levels
                if 0 < q < 1
            ]
        case "interval_score":
            return [inside(columns["lower",], columns["upper",], float(metric.arguments["level"]))]
        case "crps_normal" | "log_score_normal":
            reach = _NORMAL_80 * columns["sd",]
            return [inside(pl.col(PREDICTED) - reach, pl.col(PREDICTED) + reach, 0.8)]
        case "crps":
            parts = {"lowest tenth": (0, 0.1), "lower half": (0, 0.5), "highest tenth": (0.9, 1)}
            shares = {name: _pit_between(*ends) for name, ends in parts.items()}
            return [
                Claim(f"in the {n} of their samples", pl.lit(b - a), shares[n], shares[n])
                for n, (a, b) in parts.items()
            ]
    return []


def reliability(model: Request, confidence: Confidence) -> pl.DataFrame:
    """For each claim of the one score: `where`, the `claimed` and `observed` shares, and a test."""

    from .._inference.comparison import adjusted
    from .._inference.estimates import Estimates
    from .._inference.spread import significance

    claims = claims_of(model.scores[0])
    terms: dict[str, pl.Expr] = {}
    gaps: dict[str, pl.Expr] = {}
    for i, claim in enumerate(claims):
        terms |= {
            f"share {i}": claim.share,
            f"strictly {i}": claim.strictly,
            f"loosely {i}": claim.loosely,
        }
        gaps |= {
            f"{side} {i}": pl.col(f"{side} {i}") - pl.col(f"share {i}")
            for side in ("strictly", "loosely")
        }
    estimates = Estimates(_means(model, terms), [], confidence)
    spreads, means, rows = estimates.spreads(gaps), estimates.table.row(0, named=True), []
    for i, claim in enumerate(claims):
        # Too many even without ties, or too few even with them.
        claimed = means[f"share {i}"]
        side = f"strictly {i}" if means[f"strictly {i}"] > claimed else f"loosely {i}"
        found = significance(spreads[side], confidence.tail)
        is_met = means[f"strictly {i}"] <= claimed <= means[f"loosely {i}"]
        p_value, reason = (1.0, "") if is_met else (found.p_value[0], found.reason[0])
        rows.append((claim.where, claimed, means[side], p_value, reason))
    table = pl.DataFrame(rows, ["where", "claimed", "observed", "p_value", "reason"], orient="row")
    return table.with_columns(adjusted(table["p_value"]), pl.col("reason").replace("", None))


def pit_histogram(model: Request, bins: int) -> pl.DataFrame:
    """The `share` of the weight in each bin from `start` to `end`, for a request on samples."""
    ends = list(pairwise(i / bins for i in range(bins + 1)))
    terms = {f"{i}": _pit_between(*span) for i, span in enumerate(ends)}
    shares = collect(scan.values(_means(model, terms), [])).select(*terms).row(0)
    return pl.DataFrame(
        [(*span, share) for span, share in zip(ends, shares, strict=True)],
        dict.fromkeys(["start", "end", "share"], pl.Float64),
        orient="row",
    )


def _pit_between(start: float, end: float) -> pl.Expr:
    """Each row's part in a span of the PIT. Few samples and ties make that lumpy, so a row is
    spread evenly over the ranks that its actual could take (Czado, Gneiting and Held, 2009)."""
    y, samples = pl.col(ACTUAL), pl.col(PREDICTED)
    size, ties = samples.list.len().cast(pl.Float64), (samples - y).list.count_matches(0.0)
    below = share_below(y, samples) * size - ties / 2
    low, high = (((edge * (size + 1) - below) / (ties + 1)) for edge in (start, end))
    return pl.when(below.is_nan()).then(NAN).otherwise(high.clip(0, 1) - low.clip(0, 1))


def _means(model: Request, terms: dict[str, pl.Expr]) -> Request:
    """A request for the means of some terms of its one score's slots, on that score's rows."""
    (score,) = model.scores
    rows = model.stacked().filter(score.population().counted)
    rows = rows.with_columns(
        (term.cast(pl.Float64)).alias(f":term {name}") for name, term in terms.items()
    )
    scores = tuple(mean_of(f":term {name}", name, model.weights) for name in terms)
    return replace(model, rows=rows, scores=scores, own=(), counts={"n": scores[0].inputs})
