"""Small eager frames, where building and planning a query take most of the time.

Arguments choose among the parts: tables, expressions, arrays.
"""

from functools import partial

import polars as pl
from expressions import CORE, polars_entrants
from harness import race, rows, run_parts
from sklearn.metrics import r2_score

import polars_regmetrics as rm


def segmented(n):
    """Return `n` rows with a key `g` of 20 segments."""
    return rows(n).with_columns(g=pl.col("thousand") % 20)


def tables():
    """Print the time of `evaluate` by 20 segments, over that of its expressions in a `group_by`."""
    for n in (1000, 30_000):
        frame = segmented(n)
        entrants = {
            "group_by": polars_entrants(CORE, ["g"], eager=True, frame=frame)["ours"],
            "evaluate": partial(rm.evaluate, frame, "y", "p", by="g", metrics=CORE),
        }
        race(f"{n:,} rows", entrants, rounds=301)


def expressions():
    """Print the time of the four core expressions on 1,000 rows, against other libraries."""
    for eager in (True, False):
        for keys in ([], ["g"]):
            entrants = polars_entrants(CORE, keys, eager=eager, frame=segmented(1000))
            title = f"{'20 segments' if keys else 'whole'}, {'eager' if eager else 'lazy'}"
            race(title, entrants, keys=keys, rounds=501)


def arrays():
    """Print the time of `r2.score` on NumPy arrays, against scikit-learn."""
    for n in (1000, 30_000):
        y, p = rows(n)["y", "p"].to_numpy().T.copy()
        entrants = {"ours": partial(rm.r2.score, y, p), "scikit-learn": partial(r2_score, y, p)}
        race(f"R² of {n:,} rows", entrants, rounds=1001)


if __name__ == "__main__":
    run_parts(tables, expressions, arrays)
