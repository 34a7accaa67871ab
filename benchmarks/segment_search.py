"""`worst_segments`: how often it is right, and its speed against sliceline."""

import numpy as np
import polars as pl
from harness import race

import polars_regmetrics as rm

FEATURES = [f"x{i}" for i in range(10)]
IS_PLANTED = (pl.col("x0") == "a") & (pl.col("x1") > 0.72)  # 7% of rows, across a bin's edge


def rows_with_planted_segment(n, seed, factor=1.6):
    """Return `n` rows with t(3) errors that are `factor` times larger where `IS_PLANTED` holds.

    There are ten features, of which three are categories.
    """
    rng = np.random.default_rng(seed)
    columns = {name: rng.uniform(size=n) for name in FEATURES}
    for name, count in (("x0", 4), ("x8", 3), ("x9", 12)):
        columns[name] = rng.choice(list("abcdefghijkl"[:count]), n)
    frame = pl.DataFrame(columns | {"y": rng.normal(0, 5, n), "p": rng.standard_t(3, n)})
    return frame.with_columns(
        p=pl.col("y") + pl.col("p") * pl.when(IS_PLANTED).then(factor).otherwise(1)
    )


def finds_planted_segment(frame, table):
    """Test whether the table's first segment and the planted one share over 60% of their union."""
    first = rm.segment_filter(table["filter"][0])
    return frame.select((first & IS_PLANTED).sum() / (first | IS_PLANTED).sum()).item() > 0.6


def search(frame):
    """Return the table of `worst_segments` over all ten features."""
    return rm.worst_segments(frame, "y", "p", features=FEATURES)


def main():
    """Print how often the search finds the planted segment, its false findings, and its speed."""
    from sliceline import Slicefinder

    frames = (rows_with_planted_segment(20_000, seed) for seed in range(200))
    print(
        "plant first:",
        sum(finds_planted_segment(frame, search(frame)) for frame in frames),
        "of 200",
    )
    false_findings = sum(
        search(rows_with_planted_segment(20_000, seed, 1.0))["p_adjusted"][0] < 0.05
        for seed in range(400)
    )
    print("a finding with nothing planted:", false_findings, "of 400")

    frame = rows_with_planted_segment(1_000_000, 0)
    # sliceline is given its features already binned, and that time is not counted.
    codes = (
        frame.select(
            pl.col(name).rank("dense") if frame[name].dtype == pl.String else pl.col(name) // 0.1
            for name in FEATURES
        )
        .cast(pl.Int64)
        .to_numpy()
    )
    errors = (frame["p"] - frame["y"]).abs().to_numpy()
    peer = Slicefinder(alpha=0.95, k=10, max_l=2, min_sup=30, verbose=False)
    entrants = {"ours": lambda: search(frame), "sliceline": lambda: peer.fit(codes, errors)}
    race("1 million rows, 10 features", entrants, rounds=3)


if __name__ == "__main__":
    main()
