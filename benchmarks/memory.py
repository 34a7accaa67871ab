"""Time and peak memory, each in a fresh process. Writes up to 10 GB to a temporary folder.

Arguments choose among the parts: growth, large, segments, lazy, frames, models, samples, history.
"""

import sys
import tempfile
from itertools import product

import numpy as np
import polars as pl
from harness import peak_memory, rows

import polars_regmetrics as rm

CALLS = {
    "intervals": "evaluate('y', {models}, confidence=0.95, {options}).collect()",
    "compare": "compare('y', {models}, baseline='p', {options})",
    "rank": "rank('y', {models}, {options})",
    "check": "check('y', {models}, baseline='p', margin=0.02, {options})",
}
# The groups, the form, and the number of models.
DESIGNS = [
    ("by='thousand'", "wide", 2),
    ("by='thousand'", "wide", 5),
    ("by='thousand'", "long", 2),
    ("by='many'", "wide", 2),
    ("by='many'", "wide", 5),
    ("by='many'", "long", 2),
    ("cluster='three'", "wide", 2),
]


def growth(folder):
    """Print the time and peak memory of intervals, `compare`, `rank` and `check` as rows grow 10×.

    `many` makes 100,000 segments, and `three` clusters of three rows.
    """
    names = ["p", "p1", "p2", "p3", "p4"]
    for part in range(10):
        case = pl.int_range(pl.len()) + part * 6_000_000
        frame = rows(6_000_000, models=5, seed=part).drop("w")
        frame = frame.with_columns(many=pl.col("million") // 10, three=case // 3, id=case)
        frame.drop("million").write_parquet(f"{folder}/wide-{part}.parquet", compression="lz4")
        index = ["id", "y", "thousand", "many"]
        log = frame[
            : frame.height // 2
        ].unpivot(  # with as many rows as the wide form
            names[:2], index=index, variable_name="m", value_name="x"
        )
        log.write_parquet(f"{folder}/long-{part}.parquet", compression="lz4")
    for (groups, form, count), call in product(DESIGNS, CALLS):
        models = names[:count] if form == "wide" else "rm.long('x', model='m', row='id')"
        for size, files in ((6, "0"), (60, "?")):
            scan = f"pl.scan_parquet('{folder}/{form}-{files}.parquet')"
            code = f"{scan}.reg.{CALLS[call].format(models=models, options=groups)}"
            peak_memory(f"{call}, {count} {form}, {groups}, {size} million rows", code)


def large(folder):
    """Print the time and peak memory of three streaming queries on 100 million rows."""
    for seed in range(10):
        rows(10_000_000, models=5, seed=seed).drop("w", "million").write_parquet(
            f"{folder}/{seed}.parquet"
        )
    scan = f"pl.scan_parquet('{folder}/?.parquet')"
    keys = "[pl.col('thousand').alias('region') // 50, pl.col('thousand') % 50]"
    for title, query in {
        "four expressions": (
            ".group_by('thousand').agg(m('y', 'p') for m in (rm.mae, rm.rmse, rm.rmsle, rm.r2))"
        ),
        "five models with totals": (
            f".reg.evaluate('y', pl.selectors.starts_with('p'), totals=True, by={keys})"
        ),
        "P99": (
            ".reg.evaluate('y', 'p', by='thousand', "
            "metrics=rm.error_quantile.with_options(quantile=0.99, accuracy=0.01))"
        ),
    }.items():
        peak_memory(f"100 million rows, 1,000 segments, {title}", f"{scan}{query}.collect()")


def segments(folder):
    """Print the time and peak memory of `concentration`, `decompose` and `rolling` by segment."""
    rows(20_000_000).with_columns(many=pl.col("million") // 10).write_parquet(f"{folder}/w.parquet")
    wide = f"pl.scan_parquet('{folder}/w.parquet').reg"
    for title, code in {
        "concentration by 100,000 segments": f"{wide}.concentration('y', 'p', by='many')",
        "concentration by 1,000 segments": f"{wide}.concentration('y', 'p', by='thousand')",
        "decompose by 1,000 segments": f"{wide}.decompose('y', 'p', by='thousand')",
        "rolling, 1 million windows": (
            f"{wide}.rolling('y', 'p', index=pl.col('million') // 1000, by='thousand', every=1, "
            "period=28).collect()"
        ),
    }.items():
        peak_memory(f"20 million rows, {title}", code)


def lazy(folder):
    """Print the time and peak memory of a lazy `evaluate`, by the number of segments and of rows.

    A plain lazy table is one query, so Polars alone decides what it holds in memory.
    """
    for seed in range(10):
        frame = rows(6_000_000, models=5, seed=seed).with_columns(many=pl.col("million") // 10)
        frame.write_parquet(f"{folder}/{seed}.parquet", compression="lz4")
    keys = {1000: "thousand", 100_000: "many", 1_000_000: "million"}
    for (count, key), (size, files) in product(keys.items(), {6: "0", 60: "?"}.items()):
        peak_memory(
            f"lazy evaluate, five models, {count:,} segments, {size} million rows",
            f"pl.scan_parquet('{folder}/{files}.parquet').reg"
            f".evaluate('y', pl.selectors.starts_with('p'), by='{key}').collect()",
        )
    peak_memory(
        "summarize and evaluate, five models, 100,000 segments, 60 million rows",
        f"pl.scan_parquet('{folder}/?.parquet').reg"
        ".summarize('y', pl.selectors.starts_with('p'), by='many').evaluate()",
    )


def frames(folder):
    """Print the time and peak memory of `evaluate` on the same Parquet files, by their reader."""
    for seed in range(10):
        rows(6_000_000, models=2, seed=seed).write_parquet(f"{folder}/{seed}.parquet")
    call = "'y', ['p', 'p1'], by='thousand'"
    for size, files in {6: [0], 60: range(10)}.items():
        paths = [f"{folder}/{i}.parquet" for i in files]
        for reader, code in {
            "Polars": f"rm.evaluate(pl.scan_parquet({paths}), {call}).collect()",
            "DuckDB": (
                "import duckdb; duckdb.sql('SET enable_progress_bar = false'); "
                f"rm.evaluate(duckdb.read_parquet({paths}), {call})"
            ),
            "Arrow": f"import pyarrow.dataset as ds; rm.evaluate(ds.dataset({paths}), {call})",
        }.items():
            peak_memory(f"evaluate through {reader}, {size} million rows", code)


def models(folder):
    """Print the time and peak memory of four calls with 100 or 1,000 models on 2,000 rows."""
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
    """Print the time and peak memory of CRPS on a million rows of 50 samples."""
    rng = np.random.default_rng(0)
    n = 1_000_000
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
    """Print the time and peak memory of reading and merging 3,650 daily summaries."""
    summary = rm.summarize(rows(20_000), "y", "p", by=pl.int_range(pl.len()) % 2000)
    for day in range(3650):
        summary.write_parquet(f"{folder}/day-{day}.parquet")
    peak_memory("3,650 summaries of 2,000 segments", f"rm.read_summary('{folder}/day-*.parquet')")


for part in (growth, large, segments, lazy, frames, models, samples, history):
    if part.__name__ in sys.argv or len(sys.argv) == 1:
        with tempfile.TemporaryDirectory() as name:
            part(name)
