"""Tables on 10 million rows: five models, the default metrics, two keys.

Arguments choose among the parts: totals, gaps, options, rolling, ranks.
"""

import tempfile
import warnings
from functools import partial

import duckdb
import polarbearings as pb
import polars as pl
from harness import race, rows, run_parts, with_gaps

import polars_regmetrics as rm

MODELS = ["p", "p1", "p2", "p3", "p4"]
KEYS = ["region", "store"]
FRAME = rows(10_000_000, models=5).with_columns(
    region=pl.col("thousand") // 50, store=pl.col("thousand") % 50
)
METRICS = ["mae", "rmse", "r2", "bias"]
ORDER = [*KEYS, "model"]


def ours(totals=True, weights=None, frame=FRAME):
    """Return our table of the default metrics for five models, by region and store."""
    return frame.lazy().reg.evaluate("y", MODELS, by=KEYS, totals=totals, weights=weights).collect()


def to_long(wide):
    """Return a table with a row per segment and model, from columns named `<model>_<metric>`."""
    return pl.concat(
        wide.select(*KEYS, model=pl.lit(model), **{m: f"{model}_{m}" for m in METRICS})
        for model in MODELS
    )


def in_polarbearings():
    """Return the table of metrics by segment and model, with totals, computed by polarbearings."""

    def columns(p):
        yield pb.mae("y", p).alias(f"{p}_mae")
        yield pb.rmse("y", p).alias(f"{p}_rmse")
        yield pb.r2_score("y", p).alias(f"{p}_r2")
        yield (pl.col(p) - pl.col("y")).mean().alias(f"{p}_bias")

    scores = [column for model in MODELS for column in columns(model)]
    lazy = FRAME.lazy()
    levels = [lazy.group_by(KEYS).agg(scores), lazy.group_by("region").agg(scores)]
    return to_long(pl.concat([*levels, lazy.select(scores)], how="diagonal").collect())


database = duckdb.connect()
database.register("source", FRAME)
database.execute("CREATE TABLE rows AS FROM source")


def in_duckdb(rules=False, table="rows"):
    """Return the table of metrics by segment and model, with totals, computed by DuckDB.

    With `rules` it follows ours: it counts each model's rows, and takes the target's variance on
    those rows only, as null for a constant target.
    """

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
    return to_long(database.sql(query).pl())


def bare_polars(frame=FRAME):
    """Return the aggregates that the formulas need by segment, with no rules, counts or totals."""
    errors = pl.col(MODELS) - pl.col("y")
    terms = {" absolute": errors.abs(), " squared": errors.pow(2), " signed": errors}
    means = (term.mean().name.suffix(name) for name, term in terms.items())
    return frame.lazy().group_by(KEYS).agg(*means, pl.var("y")).collect()


def against_duckdb(title, run, frame, table):
    """Print the time of `run`, against DuckDB on `table` and plain Polars on `frame`."""
    entrants = {
        "ours": run,
        "DuckDB ROLLUP": partial(in_duckdb, table=table),
        "bare Polars": partial(bare_polars, frame),
    }
    race(title, entrants, keys=ORDER, unchecked=("bare Polars",), rounds=15)


def totals():
    """Print the time of a table with totals (eager, lazy, from a file) against other libraries."""
    eager = partial(FRAME.reg.evaluate, "y", MODELS, by=KEYS, totals=True)
    against_duckdb("eager", eager, FRAME, "rows")
    against_duckdb("lazy", ours, FRAME, "rows")
    with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
        FRAME.write_parquet(file.name)
        scan = pl.scan_parquet(file.name)
        against_duckdb("from a file", partial(ours, frame=scan), scan, f"'{file.name}'")
    entrants = {
        "ours": ours,
        "polarbearings": in_polarbearings,
        "DuckDB under our rules": partial(in_duckdb, rules=True),
    }
    race("lazy", entrants, keys=ORDER, rounds=3)


def gaps():
    """Print the time of a table with totals when each model lacks 1% of its predictions."""
    gappy = with_gaps(FRAME)
    database.register("source", gappy)
    database.execute("CREATE TABLE gappy AS FROM source")
    entrants = {
        "ours": partial(ours, frame=gappy),
        "DuckDB ROLLUP": partial(in_duckdb, table="gappy"),  # whose R² is then wrong
        "bare Polars": partial(bare_polars, gappy),  # and so is this one's
        "DuckDB under our rules": partial(in_duckdb, rules=True, table="gappy"),
    }
    race("lazy, 1% of gaps", entrants, keys=ORDER, unchecked=("DuckDB ROLLUP", "bare Polars"))


def options():
    """Print how much time weights and totals each add."""
    race("cost of weights", {"without": ours, "with": lambda: ours(weights="w")}, rounds=5)
    race("cost of totals", {"without": lambda: ours(totals=False), "with": ours}, rounds=15)


def rolling():
    """Print the time of `rolling` with short, long and expanding windows."""
    windows = partial(FRAME.reg.rolling, "y", "p", index="thousand", every=1, by="store")
    race("rolling", {f"period={p}": partial(windows, period=p) for p in (7, 700, None)})


def ranks():
    """Print the time of `rank` against `compare`, with many segments and with many models."""
    many = pl.selectors.starts_with("p")
    for n, models, segments in ((1_000_000, 2, 100_000), (200_000, 30, 1000)):
        frame = rows(n, models).with_columns(g=pl.col("million") % segments)
        entrants = {
            "compare": partial(frame.reg.compare, "y", many, baseline="p", by="g"),
            "rank": partial(frame.reg.rank, "y", many, by="g"),
        }
        with warnings.catch_warnings(action="ignore", category=rm.RegmetricsWarning):
            race(f"{models} models by {segments:,} segments", entrants, rounds=3)


if __name__ == "__main__":
    run_parts(totals, gaps, options, rolling, ranks)
