"""How often a report flags a weak spot, with and without `folds=`.

Arguments choose among the data sets of `real.py`, "houses", and the metrics mae and rmse. A number
sets how many reports each cell has.
"""

import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from matrix import predictions
from real import DATA_SETS, scaled

import polars_regmetrics as rm

ROWS = 3000


def rows_with_features(data, seed):
    """Return rows with a `fold`, a `group` of ten, and two numbers, all drawn at random."""
    rng = np.random.default_rng(seed)
    if data == "houses":
        houses = pl.read_csv(Path(__file__).parents[1] / "examples" / "ames.csv")
        frame = houses.select(y="price", gbm="boosting")
    else:
        frame = predictions(data)[rng.integers(predictions(data).height, size=ROWS)]
    n = frame.height
    return frame.with_columns(
        fold=rng.permutation(n) % 5,
        group=rng.integers(10, size=n).astype(str),
        u=rng.random(n),
        v=rng.normal(size=n),
    )


def flagged_kinds(data, factor, seed, **options):
    """Return the kinds of finding that are flagged, if one group has `factor` times the error."""
    model = scaled("gbm", pl.when(group=pl.lit("0")).then(factor).otherwise(1))
    frame = rows_with_features(data, seed).with_columns(p=model)
    report = rm.report(frame, "y", "p", by="group", features=["group", "u", "v"], **options)
    flagged = report.findings.filter("flagged")
    return set(flagged.filter(pl.col("text").str.contains("“0”|group = 0") | (factor == 1))["kind"])


if __name__ == "__main__":
    warnings.simplefilter("ignore", rm.RegmetricsWarning)
    data_sets = [name for name in (*DATA_SETS, "houses") if name in sys.argv] or (
        *DATA_SETS,
        "houses",
    )
    metrics = [name for name in ("mae", "rmse") if name in sys.argv] or ["mae"]
    runs = next((int(word) for word in sys.argv if word.isdigit()), 100)
    for data, metric, factor, folds in product(data_sets, metrics, (3, 1), (None, "fold")):
        found = [flagged_kinds(data, factor, s, metrics=metric, folds=folds) for s in range(runs)]
        counts = {
            k: sum(k in kinds for kinds in found) for k in ("segment", "weak_spot", "biased_spot")
        }
        print(f"{data}, {metric}, {factor}×, folds={folds}: of {runs},", counts, flush=True)
