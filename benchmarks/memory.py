"""Time and peak memory on Parquet files. Writes 6 GB to a temporary folder."""

import tempfile

from harness import peak_memory, rows

EXPRESSIONS = '.group_by("thousand").agg(m("y", "p") for m in (rm.mae, rm.rmse, rm.rmsle, rm.r2))'
TABLE = """.reg.evaluate("y", pl.selectors.starts_with("p"), totals=True,
    by=[pl.col("thousand").alias("region") // 50, pl.col("thousand") % 50])"""
INTERVALS = '.reg.evaluate("y", "p", by="thousand", confidence=0.95, resamples={})'

with tempfile.TemporaryDirectory() as folder:
    files = [f"{folder}/{seed}.parquet" for seed in range(10)]
    for seed, file in enumerate(files):
        rows(10_000_000, models=5, seed=seed).drop("w", "million").write_parquet(file)
    for title, count, query in [
        ("four expressions", 10, EXPRESSIONS),
        *(("five models with totals", count, TABLE) for count in (1, 3, 10)),
        *((f"intervals from {r:,} resamples", 1, INTERVALS.format(r)) for r in (1000, 10_000)),
    ]:
        code = f"pl.scan_parquet({files[:count]}){query}.collect()"
        peak_memory(f"{title}, 1,000 segments, {10 * count} million rows", code)
