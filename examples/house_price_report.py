"""Write a report on three models of house sales in Ames, Iowa. Needs the `plot` extra."""

import sys
from pathlib import Path

import polars as pl

import polars_regmetrics as rm

houses = pl.scan_csv(Path(__file__).with_name("ames.csv"), try_parse_dates=True)
models = ["linear", "forest", "boosting"]
page = rm.report(houses, "price", models, by="neighborhood", features=pl.exclude("price", *models))

target = sys.argv[1] if len(sys.argv) > 1 else "report.html"
page.save(target)
print(f"Wrote {target}")
