"""How time and memory grow with the versions in a log, and with the models of a pairwise ranking.

Arguments choose among the parts: versions, pairs.
"""

import numpy as np
import polars as pl
from harness import peak_memory, rows, run_parts

DAILY = "index='day', every=1, reference=(0, 28), by='segment'"
WITH_CASES = "rm.long('p', model='version', row='id')"
CALLS = {
    "evaluate by segment": f"rm.evaluate(frame, 'y', {WITH_CASES}, by='segment')",
    "summarize by day": f"rm.summarize(frame, 'y', {WITH_CASES}, by='day')",
    "summarize by both": f"rm.summarize(frame, 'y', {WITH_CASES}, by=['day', 'segment'])",
    "monitor": f"rm.monitor(frame, 'y', {WITH_CASES}, {DAILY})",
    "monitor, no `row=`": f"rm.monitor(frame, 'y', rm.long('p', model='version'), {DAILY})",
}


def log_of(count: int, n: int = 200_000) -> pl.DataFrame:
    """Return a year's log in 10 segments, which `count` versions served one after another."""
    position = np.arange(n)
    return rows(n).with_columns(
        id=position,
        day=position * 365 // n,
        version=position * count // n,
        segment=pl.col("thousand") % 10,
    )


def versions():
    """Print the time and memory of each call with 300 versions, over those with 30."""
    for name, call in CALLS.items():
        few, many = (
            peak_memory(f"{name}, {n}", call, f"import growth; frame = growth.log_of({n})")
            for n in (30, 300)
        )
        print(f"  {many.seconds / few.seconds:.1f}x the time, {many.mb / few.mb:.1f}x the memory")


def pairs():
    """Print the time and memory of `rank(pairwise=True)`, where each model lacks 1% of the rows."""
    call = "rm.rank(frame, 'y', pl.selectors.starts_with('p'), pairwise=True)"
    for models, n in ((100, 20_000), (200, 200)):
        setup = f"from harness import rows, with_gaps; frame = with_gaps(rows({n}, {models}))"
        peak_memory(f"{models} models on {n:,} rows", call, setup)


if __name__ == "__main__":
    run_parts(versions, pairs)
