"""The cost of confidence intervals."""

import polars as pl
import rapidstats
from harness import race, rows

import polars_regmetrics as rm

million = rows(1_000_000)
ten_million = rows(10_000_000)


def ours(frame=million, **options):
    """Return our table of RMSE with a 95% interval. `options` override those arguments."""
    return rm.evaluate(frame, "y", "p", **{"metrics": "rmse", "confidence": 0.95} | options)


def bare_polars():
    """Do the least work that intervals need, in plain Polars, and return the sums by segment.

    That is the table without intervals, then the sums of four powers of one term for each metric,
    neither centred nor scaled.
    """
    rm.evaluate(ten_million, "y", "p", by="thousand")
    y = pl.col("y")
    error = pl.col("p") - pl.col("y")
    terms = {"a": error, "b": error.abs(), "c": error.pow(2), "d": y.pow(2)}
    x = pl.col(list(terms))
    powers = (x, x * x, x * x * x, (x * x) * (x * x))
    sums = (power.sum().name.suffix(f"{i}") for i, power in enumerate(powers))
    return ten_million.lazy().with_columns(**terms).group_by("thousand").agg(sums).collect()


def in_rapidstats():
    """Return rapidstats' bootstrap interval of RMSE: the lower bound, estimate and upper bound."""
    bootstrap = rapidstats.Bootstrap(iterations=1000, seed=0)
    return bootstrap.root_mean_squared_error(million["y"], million["p"])


lower, upper = ours()["rmse_lower", "rmse_upper"].row(0)
low, _, high = in_rapidstats()
print(f"RMSE interval: ours {lower:.3f} to {upper:.3f}, rapidstats {low:.3f} to {high:.3f}")
assert max(abs(lower - low), abs(upper - high)) < 0.15 * (high - low)
race("1 million rows, RMSE", {"ours": ours, "rapidstats": in_rapidstats}, rounds=3)
race(
    "10 million rows, 1,000 segments, default metrics",
    {
        "without intervals": lambda: rm.evaluate(ten_million, "y", "p", by="thousand"),
        "with": lambda: rm.evaluate(ten_million, "y", "p", by="thousand", confidence=0.95),
        "bare Polars": bare_polars,
    },
)
race(
    "100,000 rows, median_ae", {"ours": lambda: ours(rows(100_000), metrics="median_ae")}, rounds=3
)
