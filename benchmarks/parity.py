"""How often `compare_segments` is wrong on the real data of `real.py`, with groups dealt at random.

Arguments choose among the data sets and the parts: false_findings and ratio_coverage. A number sets
how many runs each cell has.
"""

import sys
import warnings
from itertools import product

import numpy as np
import polars as pl
from matrix import METRICS, ZIPF_EXPONENT, predictions
from real import DATA_SETS, scaled

import polars_regmetrics as rm

# Each design is the groups' sizes, and further arguments of `compare_segments`.
DESIGNS = {
    "2 of 1,000": ([1000] * 2, {"reference": 0}),
    "100 and 5,000": ([5000, 100], {"reference": 0}),
    "20 of 200": ([200] * 20, {}),
    "20 of 200, one as reference": ([200] * 20, {"reference": 0}),
    "a long tail of 200": (np.ceil(3000 * np.arange(1, 201) ** -ZIPF_EXPONENT).astype(int), {}),
    "20 of 200, weights": ([200] * 20, {"weights": "w"}),
    "20 of 200, clusters within groups": ([200] * 20, {"cluster": "household"}),
    "20 of 200, clusters across groups": ([200] * 20, {"cluster": "day"}),
}


def dealt(data, sizes, seed):
    """Return rows drawn into each `group`, with a weight `w`, a `household` and a `day`."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(sizes)), sizes)
    n = len(group)
    return predictions(data)[rng.integers(predictions(data).height, size=n)].with_columns(
        group=group, w=rng.lognormal(size=n), household=np.arange(n) // 5, day=np.arange(n) % 14
    )


def has_false_finding(data, design, metric, seed):
    """Test whether any group differs significantly, in one run of a design."""
    sizes, options = DESIGNS[design]
    frame = dealt(data, sizes, seed)
    table = rm.compare_segments(frame, "y", "gbm", by="group", metric=metric, **options)
    return bool((table["p_adjusted"] < 0.05).any())


def covers_ratio(data, ratio, seed, groups=2, **options):
    """Test whether the MAE ratio's interval covers the true `ratio`, in groups of 1,000 rows."""
    frame = dealt(data, [1000] * groups, seed)
    model = scaled("gbm", pl.when(group=0).then(ratio).otherwise(1))
    table = rm.compare_segments(frame, "y", model, by="group", **options)
    return table["ratio_lower"][0] <= ratio <= table["ratio_upper"][0]


def false_findings(data_sets, runs):
    """Print the percentage of runs with any false finding, by each metric."""
    for data, design in product(data_sets, DESIGNS):
        rates = (
            np.mean([has_false_finding(data, design, metric, seed) for seed in range(runs)])
            for metric in (*METRICS, "bias")
        )
        print(data, design, *(f"{rate:.1%}" for rate in rates), sep=" | ", flush=True)


def ratio_coverage(data_sets, runs):
    """Print the percentage of 95% intervals that cover the true ratio, of 1, a third and 3."""
    designs = {"of 2": {"reference": 1}, "of 5": {"groups": 5}}
    for data, (name, options) in product(data_sets, designs.items()):
        rates = (
            np.mean([covers_ratio(data, ratio, seed, **options) for seed in range(runs)])
            for ratio in (1, 1 / 3, 3)
        )
        print("coverage", data, name, *(f"{rate:.1%}" for rate in rates), sep=" | ", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", rm.RegmetricsWarning)
    chosen = [name for name in DATA_SETS if name in sys.argv] or DATA_SETS
    runs = next((int(word) for word in sys.argv if word.isdigit()), 400)
    parts = (false_findings, ratio_coverage)
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        part(chosen, runs)
