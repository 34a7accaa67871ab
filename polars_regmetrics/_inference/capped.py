"""A t statistic that never falls when a value rises.

One huge value lowers the plain statistic, as it adds more to the standard error than to the mean.
So the values are capped, at whichever cap gives the largest statistic. A cap can only lower the
mean, so a large statistic still shows that the true mean is above 0.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from .._core.population import count_of
from .._engine.results import collect
from .estimate import NOISE, ROUNDING, Array
from .influence import ID, summed

LARGEST = 1e100  # a first cap, which keeps squares finite
_IN_MEMORY = 2_000_000  # units; more are scanned again at each step


def capped_t(
    units: Iterable[pl.LazyFrame], count: Array, least_error: Array, enough: Array
) -> Array:
    """For each `ID`, the largest t statistic of the sum of min(x, cap), or else 0.

    `least_error` is added to the standard error, in squares. A search stops early once the
    statistic is `enough`, and a segment with a `count` of 0 is passed over.
    """
    x, cap = pl.col("x"), np.full(len(count), LARGEST)
    below = pl.when(x <= pl.col("cap")).then(x)
    wanted = {
        "count": count_of(x <= pl.col("cap")),
        "sum": below.sum(),
        "squares": (below * below).sum(),
    }
    best, is_open = np.zeros(len(count)), count > 0
    while is_open.any():
        caps = pl.DataFrame({"cap": cap}).with_row_index(ID).filter(is_open)
        parts: Iterable[pl.LazyFrame] = (p.select(ID, x).join(caps.lazy(), ID) for p in units)
        if count[is_open].sum() <= _IN_MEMORY:
            units = parts = [collect(part).lazy() for part in parts]
        sums = summed(parts, len(count), wanted)
        with np.errstate(all="ignore"):
            capped = count - sums["count"]
            total, squares = sums["sum"] + capped * cap, sums["squares"] + capped * cap**2
            variance = (squares - total**2 / count).clip(0) * count / (count - 1)
            best = np.fmax(best, np.where(is_open, total / np.sqrt(variance + least_error**2), 0))
            # Newton's step: it falls toward the best cap, and stays once it is there.
            lower = (sums["squares"] + least_error**2 * (count - 1) / count) / sums["sum"]
        lower *= 1 - NOISE  # or rounding would hold it at a value that dwarfs the rest
        is_open &= (lower > 0) & (lower < cap * (1 - ROUNDING)) & (best < enough)
        cap = lower
    return best
