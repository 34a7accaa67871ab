"""Data, timing and memory measurement for the benchmarks."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl


def rows(n: int, models: int = 1, seed: int = 0) -> pl.DataFrame:
    """Return `n` random rows with a positive actual `y`, models `p`, `p1`, ... and weights `w`.

    The keys `thousand` and `million` are random integers below those numbers.
    """
    rng = np.random.default_rng(seed)
    y = rng.gamma(2, 50, n)
    return pl.DataFrame(
        {
            "y": y,
            **{f"p{i or ''}": y * rng.lognormal(0, 0.2, n) for i in range(models)},
            "w": rng.uniform(0.5, 2, n),
            "thousand": rng.integers(1000, size=n),
            "million": rng.integers(1_000_000, size=n),
        }
    )


def with_gaps(frame: pl.DataFrame, share: float = 0.01) -> pl.DataFrame:
    """Return the frame with an independent random share of each model's predictions made null."""
    rng = np.random.default_rng(0)
    return frame.with_columns(
        pl.when(pl.Series(rng.random(frame.height) >= share)).then(name)
        for name in frame.columns
        if name.startswith("p")
    )


def assert_agree(name: str, ours: pl.DataFrame, theirs: pl.DataFrame, keys: list[str]) -> None:
    """Assert that two tables are nearly equal in the columns of `theirs`, wherever ours is finite.

    Other libraries make up a value where a metric is undefined, so those are not compared.
    """
    shared = [column for column in theirs.columns if column not in keys]
    assert ours.height == theirs.height, name
    a, b = (
        (table.sort(keys) if keys else table).select(shared).to_numpy() for table in (ours, theirs)
    )
    is_finite = np.isfinite(a.astype(float))
    np.testing.assert_allclose(b[is_finite], a[is_finite], rtol=1e-6, atol=1e-9, err_msg=name)


def race(
    title: str,
    entrants: Mapping[str, Callable[[], Any]],
    *,
    keys: list[str] | None = None,
    unchecked: tuple[str, ...] = (),
    rounds: int = 7,
) -> None:
    """Time each function, and print the first one's median time and the others' as multiples of it.

    With `keys`, first check that the results agree, except for those named in `unchecked`. The
    functions take turns, so that a slow spell of the machine affects them all.
    """
    ours, *others = entrants
    if keys is not None:
        expected = entrants[ours]()
        for name in set(others) - set(unchecked):
            assert_agree(name, expected, entrants[name](), keys)
    times: dict[str, list[float]] = {name: [] for name in entrants}
    for _ in range(rounds):
        for name, run in entrants.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    median = {name: statistics.median(seconds) for name, seconds in times.items()}
    ratios = (f"{name} {median[name] / median[ours]:.2f}x" for name in others)
    print(f"{title}: {ours} {1000 * median[ours]:,.2f} ms", *ratios, sep=" | ", flush=True)


def run_parts(*parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or all of them."""
    for part in parts:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()


class Cost(NamedTuple):
    """The time of some code, and the peak memory of its process."""

    seconds: float
    mb: float


def peak_memory(title: str, code: str, setup: str = "") -> Cost:
    """Print and return the cost of `code`, run after `setup` in a fresh process (Linux)."""
    program = f"""
import time, warnings, polars as pl, polars_regmetrics as rm
warnings.simplefilter("ignore", rm.RegmetricsWarning)
{setup}
start = time.perf_counter()
{code}
peak = next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]
print(time.perf_counter() - start, int(peak) / 1024)
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parent)
    cost = Cost(*map(float, output.split()[-2:]))
    print(f"{title}: {cost.seconds:.2f} s, {cost.mb:,.0f} MB", flush=True)
    return cost
