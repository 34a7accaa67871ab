"""Splits a metric's change between two periods into each segment's mix and within effects.

Each overall moment is a weighted mean over segments, so Kitagawa's decomposition splits its change
into a change of the weights (mix) and a change inside the segments (within). The metric's slope by
that moment, averaged along the straight path between the periods as in the Aumann-Shapley method,
turns those parts into the metric's units.
"""

import functools
from collections.abc import Sequence

import polars as pl

from .._core.engines import collect
from .._core.lazy import Array, np
from .._core.reductions import State
from .._partials.plan import Plan
from .._results.layout import MODEL
from .gradient import gradient, rests_on_extreme, to_floats

_QUADRATURE_NODES = 24


def attribution(
    plan: Plan, keys: Sequence[str], before: pl.DataFrame, after: pl.DataFrame
) -> pl.DataFrame:
    """Return a row for each segment and model, with its parts of the change in the one score.

    The columns are the keys, `MODEL`, `mix` (due to the change in the segment's share of the
    weight) and `within` (due to the change in its own errors). Over a model's segments, the two add
    up to its overall change. `before` and `after` are partial results by segment and model.
    """
    segments = pl.concat([before, after]).select(*keys, MODEL).unique()
    tables = [segments.clear().with_columns(mix=pl.lit(0.0), within=pl.lit(0.0))]
    for model_segments in segments.partition_by(MODEL):
        periods = [
            model_segments.join(
                p, model_segments.columns, "left", nulls_equal=True, maintain_order="left"
            )
            for p in (before, after)
        ]
        with np.errstate(all="ignore"):
            mix, within = _mix_and_within_effects(plan, periods)
        tables.append(model_segments.with_columns(mix=mix, within=within))
    return pl.concat(tables)


def _mix_and_within_effects(plan: Plan, periods: Sequence[pl.DataFrame]) -> tuple[Array, Array]:
    """Return one model's mix effects and within effects, as two arrays with an element per segment.

    `periods` holds the partial results before and after, with the same segments in the same order.
    Raise ValueError for a metric that depends on an extreme or a quantile.
    """
    ((name, state),) = plan.states.items()

    def formula(partials: pl.DataFrame) -> Array:
        """Return the score for each row of partial results."""
        return to_floats(partials.select(state.value).to_series())

    def total(partials: pl.DataFrame) -> pl.DataFrame:
        """Return the partial results of all the segments merged into one row."""
        return collect(plan.merged(partials.lazy(), [MODEL]))

    period_totals = pl.concat(map(total, periods))
    moments = state.columns("mean", "covariance")
    if not moments or rests_on_extreme(formula, period_totals, state.columns("min", "max")).any():
        raise ValueError(
            f"{name} depends on the most extreme row or on a quantile, so its change is not a sum "
            "over segments: use a metric such as 'mae' or 'rmse'"
        )
    weights = np.nan_to_num([to_floats(period[state.weight]) for period in periods])
    shares = weights / weights.sum(axis=1, keepdims=True)
    centres = {mean: to_floats(period_totals[mean]).mean() for mean in state.columns("mean")}
    levels = {
        moment: _additive_moment(state, moment, periods, centres, shares) for moment in moments
    }
    counts = {
        c: np.nan_to_num([to_floats(period[c]) for period in periods])
        for c in state.columns("count")
    }
    overall = {c: (shares * level).sum(axis=1) for c, level in levels.items()} | {
        c: n.sum(axis=1) for c, n in counts.items()
    }
    sizes = {
        c: (shares * abs(level + centres.get(c, 0))).sum(axis=1) for c, level in levels.items()
    } | {c: overall[c] for c in counts}

    path, path_weights = _quadrature()

    def on_path(pair: Array) -> Array:
        """Return a (before, after) pair interpolated linearly at each quadrature point."""
        return np.asarray((1 - path) * pair[0] + path * pair[1])

    points = {column: on_path(pair) for column, pair in overall.items()}
    reductions = {column: point + centres.get(column, 0) for column, point in points.items()}
    for column in state.columns("covariance"):
        a, b = state.reductions[column].means
        reductions[column] = points[column] - points[a] * points[b]
    both_periods = total(pl.concat(periods)).with_columns(pl.col(state.columns("rounding")) * 0)
    at = both_periods[[0] * len(path)].with_columns(
        pl.Series(column, values) for column, values in reductions.items()
    )
    step_sizes = {
        c: abs(reductions[c]) if c in state.columns("covariance") else on_path(sizes[c])
        for c in overall
    }
    path_slopes = gradient(formula, at, step_sizes)
    for column in state.columns("covariance"):
        a, b = state.reductions[column].means
        path_slopes[a] = path_slopes[a] - path_slopes[column] * points[b]
        path_slopes[b] = path_slopes[b] - path_slopes[column] * points[a]
    slope = {column: path_weights @ np.nan_to_num(path_slopes[column]) for column in overall}
    slope = _correct_integration_error(
        slope, {c: w[1] - w[0] for c, w in overall.items()}, formula(period_totals)
    )

    mix = sum(
        slope[c] * (shares[1] - shares[0]) * (m.mean(axis=0) - overall[c].mean())
        for c, m in levels.items()
    )
    mix += sum(slope[c] * (n[1] - n[0]) for c, n in counts.items())
    within = sum(slope[c] * shares.mean(axis=0) * (m[1] - m[0]) for c, m in levels.items())
    return np.asarray(mix), np.asarray(within)


@functools.cache
def _quadrature() -> tuple[Array, Array]:
    """Return the points from 0 to 1 and the weights with which to integrate along the path.

    They are Gauss-Legendre nodes, crowded toward the ends, where a square root may be steep.
    """
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
    points = np.sin(np.pi * (nodes + 1) / 4) ** 2
    return points, weights * np.pi / 4 * np.sin(np.pi * (nodes + 1) / 2)


def _additive_moment(
    state: State,
    moment: str,
    periods: Sequence[pl.DataFrame],
    centres: dict[str, float],
    shares: Array,
) -> Array:
    """Return a moment about the fixed `centres`, as an array with the axes (period, segment).

    A mean has its centre subtracted, and a covariance becomes the mean product of deviations from
    the centres. The overall moment is then the mean of the segments', weighted by `shares`.
    """
    level = np.array([to_floats(period[moment]) for period in periods]) - centres.get(moment, 0)
    if means := state.reductions[moment].means:
        a, b = (
            np.array([to_floats(period[mean]) for period in periods]) - centres[mean]
            for mean in means
        )
        level = level + a * b
    # A segment that is absent from a period is taken to be as it is in the other.
    return np.where(shares > 0, level, np.where(shares[::-1] > 0, level[::-1], 0.0))


def _correct_integration_error(
    slope: dict[str, float], change: dict[str, float], ends: Array
) -> dict[str, float]:
    """Return the slopes, rescaled so that the sum of slope × change equals `ends[1] - ends[0]`.

    `ends` holds the score before and after. The error of the numerical integration is shared in
    proportion to each moment's absolute effect. If that error or the effects are negligible, the
    slopes are returned unchanged.
    """
    effects = {column: slope[column] * change[column] for column in slope}
    residual = ends[1] - ends[0] - sum(effects.values())
    total_effect = sum(map(abs, effects.values()))
    if not abs(residual) > 1e-14 * abs(ends).sum() or not total_effect > 1e-9 * abs(ends).sum():
        return slope
    return {
        column: slope[column] * (1 + np.sign(effects[column]) * residual / total_effect)
        for column in slope
    }
