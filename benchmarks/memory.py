"""Time and peak memory, each in a fresh process. Writes up to 6 GB to a temporary folder.

Arguments choose among the parts: large, segments, models, samples, history.
"""

import sys
import tempfile

import numpy as np
import polars as pl
from harness import peak_memory, rows

import polars_regmetrics as rm


def large(folder):
    for seed in range(10):
        rows(10_000_000, models=5, seed=seed).drop("w", "million").write_parquet(
            f"{folder}/{seed}.parquet"
        )
    scan, keys = (
        f"pl.scan_parquet('{folder}/?.parquet')",
        "[pl.col('thousand').alias('region') // 50, pl.col('thousand') % 50]",
    )
    for title, query in {
        "four expressions": (
            ".group_by('thousand').agg(m('y', 'p') for m in (rm.mae, rm.rmse, rm.rmsle, rm.r2))"
        ),
        "five models with totals": (
            f".reg.evaluate('y', pl.selectors.starts_with('p'), totals=True, by={keys})"
        ),
        "intervals": ".reg.evaluate('y', 'p', by='thousand', confidence=0.95)",
    }.items():
        peak_memory(f"100 million rows, 1,000 segments, {title}", f"{scan}{query}.collect()")


def segments(folder):
    row = pl.int_range(pl.len())
    frame = rows(20_000_000, models=2).with_columns(
        many=pl.col("million") // 10, three=row // 3, id=row
    )
    frame.write_parquet(f"{folder}/wide.parquet")
    frame[:10_000_000].unpivot(["p", "p1"], index=["id", "thousand", "y"]).write_parquet(
        f"{folder}/long.parquet"
    )
    wide, long = (f"pl.scan_parquet('{folder}/{name}.parquet').reg" for name in ("wide", "long"))
    for title, code in {
        "intervals by 100,000 segments": (
            f"{wide}.evaluate('y', 'p', by='many', confidence=0.95).collect()"
        ),
        "intervals with clusters of 3": (
            f"{wide}.evaluate('y', 'p', cluster='three', confidence=0.95).collect()"
        ),
        "compare by 100,000 segments": f"{wide}.compare('y', 'p', baseline='p1', by='many')",
        "concentration by 100,000 segments": f"{wide}.concentration('y', 'p', by='many')",
        "concentration by 1,000 segments": f"{wide}.concentration('y', 'p', by='thousand')",
        "decompose by 1,000 segments": f"{wide}.decompose('y', 'p', by='thousand')",
        "check of a long log": (
            f"{long}.check('y', rm.long('value', model='variable', row='id'), baseline='p1', "
            "by='thousand')"
        ),
        "rolling, 1 million windows": (
            f"{wide}.rolling('y', 'p', index=pl.col('million') // 1000, by='thousand', every=1, "
            "period=28).collect()"
        ),
    }.items():
        peak_memory(f"20 million rows, {title}", code)


def models(folder):
    for count, call in [
        (100, "audit('y', m)"),
        (100, "report('y', m)._repr_html_()"),
        (1000, "evaluate('y', m, by='g', totals=True)"),
        (1000, "compare('y', m, baseline='p')"),
    ]:
        rows(2000, models=count).with_columns(g=pl.col("thousand") % 10).write_parquet(
            f"{folder}/models.parquet"
        )
        code = (
            "m = pl.selectors.starts_with('p'); "
            f"pl.read_parquet('{folder}/models.parquet').reg.{call}"
        )
        peak_memory(f"2,000 rows, {count:,} models, {call.split('(')[0]}", code)


def samples(folder):
    rng, n = np.random.default_rng(0), 1_000_000
    pl.DataFrame({"y": rng.normal(size=n), "x": rng.normal(size=(n, 50))}).write_parquet(
        f"{folder}/samples.parquet"
    )
    peak_memory(
        "CRPS, 1 million rows of 50 samples",
        (
            f"pl.scan_parquet('{folder}/samples.parquet').reg.evaluate('y', 'x', "
            "metrics='crps').collect()"
        ),
    )


def history(folder):
    summary = rm.summarize(rows(20_000), "y", "p", by=pl.int_range(pl.len()) % 2000)
    for day in range(3650):
        summary.write_parquet(f"{folder}/day-{day}.parquet")
    peak_memory("3,650 summaries of 2,000 segments", f"rm.read_summary('{folder}/day-*.parquet')")


for part in (large, segments, models, samples, history):
    if part.__name__ in sys.argv or len(sys.argv) == 1:
        with tempfile.TemporaryDirectory() as name:
            part(name)
