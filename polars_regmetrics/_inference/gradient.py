"""Numerical derivatives of a formula by its reductions (its means, covariances and so on)."""

from collections.abc import Callable, Mapping

import polars as pl

from .._core.lazy import Array, np
from .._partials.plan import Plan

_RELATIVE_STEP = 1e-5  # of a reduction's size


def magnitudes(plan: Plan, partials: pl.DataFrame, names: list[str]) -> dict[str, Array]:
    """Return the typical absolute size of each named reduction, in each row of `partials`.

    That is its absolute value or, for a mean whose terms may cancel, their mean absolute value.
    """
    return {name: abs(to_floats(partials[plan.sizes.get(name, name)])) for name in names}


def gradient(
    formula: Callable[[pl.DataFrame], Array], at: pl.DataFrame, size_of: Mapping[str, Array]
) -> dict[str, Array]:
    """Return the formula's partial derivative by each column named in `size_of`.

    Each is an array with an element for each row of `at`, found by central differences. The step is
    a small fraction of the column's size in `size_of`, and shrinks where the formula is too curved.
    """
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
        # A term that is 0 in every row never moves, so an undefined slope can be taken as 0.
        slopes[name] = np.where((size == 0) & ~np.isfinite(slope), 0.0, slope)
    return slopes


def rests_on_extreme(
    formula: Callable[[pl.DataFrame], Array], at: pl.DataFrame, extremes: list[str]
) -> Array:
    """Return, for each row of `at`, whether the formula's value moves with the `extremes` columns.

    Those hold minima and maxima. Most formulas only ask whether the two are equal, and give False.
    """
    value = formula(at)
    moved = formula(at.with_columns(pl.col(extremes) * (1 + 1e-6))) if extremes else value
    return np.asarray(np.isfinite(value) & (moved != value))


def to_floats(column: pl.Series) -> Array:
    """Return a Series as a NumPy array of float64, with NaN for null."""
    return column.cast(pl.Float64).to_numpy()
