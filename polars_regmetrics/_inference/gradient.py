"""The slope of a formula along each of its reductions."""

from collections.abc import Callable, Mapping

import polars as pl

from .._core.lazy import Array, np
from .._engine.plan import Plan

_RELATIVE_STEP = 1e-5  # of a reduction's size


def magnitudes(plan: Plan, partials: pl.DataFrame, names: list[str]) -> dict[str, Array]:
    return {name: abs(to_floats(partials[plan.sizes.get(name, name)])) for name in names}


def gradient(
    formula: Callable[[pl.DataFrame], Array], at: pl.DataFrame, size_of: Mapping[str, Array]
) -> dict[str, Array]:
    """By central differences, along each column of `size_of`."""
    slopes = {}
    value = formula(at)
    for name, size in size_of.items():
        centre = to_floats(at[name])
        step = _RELATIVE_STEP * np.where(size > 0, size, 1.0)
        with np.errstate(all="ignore"):
            for _ in range(3):
                ends = [centre + step, centre - step]
                above, below = (formula(at.with_columns(pl.Series(name, end))) for end in ends)
                # A formula that subtracts two near-equal means bends within the first step.
                curvature = abs(above + below - 2 * value) - 1e-14 * np.maximum(abs(value), 1)
                is_coarse = (
                    np.isfinite(value) & (size > 0) & ~(curvature <= 1e-3 * abs(above - below))
                )
                if not is_coarse.any():
                    break
                step = np.where(is_coarse, step / 1000, step)
            slope = (above - below) / (ends[0] - ends[1])
        # A term that is 0 in every row never moves, so its slope is of no account.
        slopes[name] = np.where((size == 0) & ~np.isfinite(slope), 0.0, slope)
    return slopes


def rests_on_extreme(
    formula: Callable[[pl.DataFrame], Array], at: pl.DataFrame, extremes: list[str]
) -> Array:
    """Whether the value moves with a minimum or a maximum. Most only ask if the two are equal."""
    value = formula(at)
    moved = formula(at.with_columns(pl.col(extremes) * (1 + 1e-6))) if extremes else value
    return np.asarray(np.isfinite(value) & (moved != value))


def to_floats(column: pl.Series) -> Array:
    """With NaN for null."""
    return column.cast(pl.Float64).to_numpy()
