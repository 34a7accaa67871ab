"""`evaluate` and `rolling` on 10 million rows: five models, the default metrics, two keys."""

import tempfile
import warnings
from functools import partial

import duckdb
import polarbearings as pb
import polars as pl
from harness import race, rows, with_gaps

import polars_regmetrics as rm

MODELS, KEYS = ["p", "p1", "p2", "p3", "p4"], ["region", "store"]
FRAME = rows(10_000_000, models=5).with_columns(
    region=pl.col("thousand") // 50, store=pl.col("thousand") % 50
)
METRICS = {"mae": rm.mae, "rmse": rm.rmse, "r2": rm.r2, "bias": rm.bias}


def ours(totals=True, weights=None, frame=FRAME):
    return frame.lazy().reg.evaluate("y", MODELS, by=KEYS, totals=totals, weights=weights).collect()


def long(wide):
    """A row for each segment and model, from columns named `<model>_<metric>`."""
    return pl.concat(
        wide.select(*KEYS, model=pl.lit(model), **{m: f"{model}_{m}" for m in METRICS})
        for model in MODELS
    )


def in_polarbearings():
    def columns(p):
        yield pb.mae("y", p).alias(f"{p}_mae")
        yield pb.rmse("y", p).alias(f"{p}_rmse")
        yield pb.r2_score("y", p).alias(f"{p}_r2")
        yield (pl.col(p) - pl.col("y")).mean().alias(f"{p}_bias")

    scores, lazy = [column for model in MODELS for column in columns(model)], FRAME.lazy()
    levels = [lazy.group_by(KEYS).agg(scores), lazy.group_by("region").agg(scores)]
    return long(pl.concat([*levels, lazy.select(scores)], how="diagonal").collect())


database = duckdb.connect()
database.register("source", FRAME)
database.execute("CREATE TABLE rows AS FROM source")


def in_duckdb(rules=False, table="rows"):
    """With `rules`, the target's variance is on each model's own rows, and 0 for a constant."""

    def variance(p):
        own = f"FILTER ({p} IS NOT NULL)"
        return f"if(min(y) {own} = max(y) {own}, NULL, var_pop(y) {own})" if rules else "var_pop(y)"

    columns = ", ".join(
        f"avg(abs({p} - y)) {p}_mae, sqrt(avg(({p} - y) * ({p} - y))) {p}_rmse, "
        f"1 - avg(({p} - y) * ({p} - y)) / {variance(p)} {p}_r2, avg({p} - y) {p}_bias"
        + (f", count({p} - y) {p}_n" if rules else "")
        for p in MODELS
    )
    query = f"SELECT region, store, {columns} FROM {table} GROUP BY ROLLUP (region, store)"
    return long(database.sql(query).pl())


def by_hand(counts):
    columns = [metric("y", MODELS) for metric in METRICS.values()]
    if counts:
        columns += [(pl.col(MODELS).is_not_null() & pl.col("y").is_not_null()).sum(), pl.len()]
    return long(FRAME.lazy().group_by(KEYS).agg(columns).collect())


order = [*KEYS, "model"]
entrants = {"ours": ours, "polarbearings": in_polarbearings, "DuckDB ROLLUP": in_duckdb}
entrants["DuckDB under our rules"] = lambda: in_duckdb(rules=True)
race("with totals", entrants, keys=order, rounds=3)
entrants = {
    "ours": lambda: FRAME.reg.evaluate("y", MODELS, by=KEYS, totals=True),
    "DuckDB ROLLUP": in_duckdb,
}
race("with totals, eager", entrants, keys=order)
with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
    FRAME.write_parquet(file.name)
    entrants = {
        "ours": lambda: ours(frame=pl.scan_parquet(file.name)),
        "DuckDB ROLLUP": lambda: in_duckdb(table=f"'{file.name}'"),
    }
    race("with totals, from a file", entrants, keys=order)
GAPPY = with_gaps(FRAME)
database.register("source", GAPPY)
database.execute("CREATE TABLE gappy AS FROM source")
entrants = {
    "ours": lambda: ours(frame=GAPPY),
    "DuckDB ROLLUP": lambda: in_duckdb(table="gappy"),  # whose R² is then wrong
    "DuckDB under our rules": lambda: in_duckdb(rules=True, table="gappy"),
}
race("with totals and 1% of gaps", entrants, keys=order, unchecked=("DuckDB ROLLUP",), rounds=3)
race("cost of weights", {"without": ours, "with": lambda: ours(weights="w")}, rounds=5)
race("cost of totals", {"without": lambda: ours(False), "with": ours}, rounds=15)
entrants = {
    "by hand with n": lambda: by_hand(True),
    "evaluate": lambda: ours(False).drop("n", "n_missing"),
    "by hand without n": lambda: by_hand(False),
}
race("cost of evaluate", entrants, keys=order, rounds=15)

wide = rows(10, models=100).lazy()
many = pl.selectors.starts_with("p")
race(
    "planning 100 models",
    {
        "plain": lambda: wide.reg.evaluate("y", many, by="thousand").explain(),
        "with totals": lambda: wide.reg.evaluate("y", many, by="thousand", totals=True).explain(),
    },
)


def windows(period):
    return lambda: FRAME.reg.rolling("y", "p", index="thousand", every=1, period=period, by="store")


race("rolling", {f"period={period}": windows(period) for period in (7, 700, None)})


for n, models, segments in ((1_000_000, 2, 100_000), (200_000, 30, 1000)):
    frame = rows(n, models).with_columns(g=pl.col("million") % segments)
    entrants = {
        "compare": partial(frame.reg.compare, "y", many, baseline="p", by="g"),
        "rank": partial(frame.reg.rank, "y", many, by="g"),
    }
    with warnings.catch_warnings(action="ignore", category=rm.RegmetricsWarning):
        race(f"{models} models by {segments:,} segments", entrants, rounds=3)
