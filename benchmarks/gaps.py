"""Measure time and summary size for 100 models that each lack 1% of 200,000 predictions."""

import io
import warnings
from functools import partial

import polars as pl
from harness import race, rows, with_gaps

import polars_regmetrics as rm

warnings.simplefilter("ignore", rm.RegmetricsWarning)
MODELS = pl.selectors.starts_with("p")
COMPLETE = rows(200_000, models=100).with_columns(g=pl.col("thousand") % 10)
FRAMES = {"without gaps": COMPLETE, "with": with_gaps(COMPLETE)}

for table, options in ((rm.evaluate, {}), (rm.compare, {"baseline": "p"}), (rm.summarize, {})):
    call = partial(table, actual="y", predicted=MODELS, by="g", **options)
    entrants = {name: partial(call, frame) for name, frame in FRAMES.items()}
    race(table.__name__, entrants, rounds=3)

for name, frame in FRAMES.items():
    file = io.BytesIO()
    rm.summarize(frame, "y", MODELS, by="g").write_parquet(file)
    print(f"summary of 10 segments, {name}: {len(file.getvalue()) / 1000:,.0f} kB")
