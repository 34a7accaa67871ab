"""Write a report on a new model of house sales in Ames, Iowa. Needs the `plot` extra."""

import sys
from pathlib import Path

import polars as pl

import polars_regmetrics as rm

houses = pl.scan_csv(Path(__file__).with_name("ames.csv"), try_parse_dates=True)
page = rm.report(
    houses,
    "price",
    "boosting",
    baseline="linear",
    margin=0.02,
    metrics=["mae", "rmse", "r2"],
    by="building",
    features=pl.exclude("price", "linear", "forest", "boosting"),
    title="House prices: boosting in place of linear",
)

target = sys.argv[1] if len(sys.argv) > 1 else "report.html"
page.save(target)
print(f"Wrote {target}")
