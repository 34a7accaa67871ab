"""The expressions against polarbearings, polars-ds, DuckDB and scikit-learn, on 10 million rows.

Arguments choose among the parts: together, alone, catalogue, arrays.
"""

from functools import partial

import duckdb
import polarbearings as pb
import polars as pl
import polars_ds as pds
from harness import race, rows, run_parts
from sklearn import metrics as sk

import polars_regmetrics as rm

FRAME = rows(10_000_000)
CORE = ["mae", "rmse", "rmsle", "r2"]

# For each of our metrics: our options, and the equivalent function of polarbearings.
EQUIVALENTS = {
    "mae": ({}, pb.mae),
    "mse": ({}, pb.mse),
    "rmse": ({}, pb.rmse),
    "msle": ({}, pb.mean_squared_log_error),
    "rmsle": ({}, pb.root_mean_squared_log_error),
    "r2": ({}, pb.r2_score),
    "mape": ({}, pb.mape),
    "smape": ({}, pb.smape),
    "max_error": ({}, pb.max_error),
    "median_ae": ({}, pb.median_absolute_error),
    "explained_variance": ({}, pb.explained_variance_score),
    "huber": ({}, pb.huber_loss),
    "log_cosh": ({}, pb.log_cosh_loss),
    "pinball": ({"quantile": 0.9}, partial(pb.mean_pinball_loss, alpha=0.9)),
    "tweedie_deviance": ({"power": 1.5}, partial(pb.mean_tweedie_deviance, power=1.5)),
    "poisson_deviance": ({}, pb.mean_poisson_deviance),
    "gamma_deviance": ({}, pb.mean_gamma_deviance),
    "d2_tweedie": ({"power": 1.5}, partial(pb.d2_tweedie_score, power=1.5)),
    "d2_absolute_error": ({}, pb.d2_absolute_error_score),
    "d2_pinball": ({"quantile": 0.9}, partial(pb.d2_pinball_score, alpha=0.9)),
    "gini": ({}, pb.gini_coefficient),
}
POLARS_DS = {
    "mae": lambda: pds.query_l1("y", "p"),
    "rmse": lambda: pds.query_l2("y", "p").sqrt(),
    "rmsle": lambda: pds.query_msle("y", "p").sqrt(),
    "r2": lambda: pds.query_r2("y", "p"),
}
SCIKIT_LEARN = {
    "mae": sk.mean_absolute_error,
    "rmse": sk.root_mean_squared_error,
    "rmsle": sk.root_mean_squared_log_error,
    "r2": sk.r2_score,
}
SQL = """avg(abs(p - y)) AS mae, sqrt(avg((p - y) * (p - y))) AS rmse,
    sqrt(avg(pow(ln((1 + p) / (1 + y)), 2))) AS rmsle,
    1 - avg((p - y) * (p - y)) / var_pop(y) AS r2"""


def in_polars(frame, keys, eager, build):
    """Return a function that computes the expressions from `build()` on the frame, by any `keys`.

    It builds the expressions and plans the query at each call, so that those are timed too.
    """

    def run():
        source = frame if eager else frame.lazy()
        result = source.group_by(keys).agg(**build()) if keys else source.select(**build())
        return result if eager else result.collect()

    return run


def polars_entrants(names, keys, *, weights=None, eager=False, frame=FRAME):
    """Return a dict of functions to time, one for each Polars library that has these metrics."""
    extra = {"weight": weights} if weights else {}
    builders = {
        "ours": lambda: {
            n: getattr(rm, n)("y", "p", weights=weights, **EQUIVALENTS[n][0]) for n in names
        },
        "polarbearings": lambda: {n: EQUIVALENTS[n][1]("y", "p", **extra) for n in names},
    }
    if not weights and set(names) <= set(POLARS_DS):
        builders["polars-ds"] = lambda: {n: POLARS_DS[n]() for n in names}
    return {name: in_polars(frame, keys, eager, build) for name, build in builders.items()}


def title(names, keys, weights=None, eager=False):
    """Return the label of a timing, such as "mae, 1,000 segments, weighted, lazy"."""
    segments = {"thousand": "1,000 segments", "million": "1 million segments"}
    words = [names[0] if len(names) == 1 else "four", segments[keys[0]] if keys else "whole"]
    if weights:
        words.append("weighted")
    return ", ".join([*words, "eager" if eager else "lazy"])


def bare_polars():
    """Return the four metrics as plain Polars expressions, by name.

    They have none of our rules on types, nulls, domains and constant targets.
    """
    y, p = pl.col("y"), pl.col("p")
    distance = ((p - y).abs() / (1 + pl.min_horizontal(y, p))).log1p()
    return {
        "mae": (p - y).abs().mean(),
        "rmse": (p - y).pow(2).mean().sqrt(),
        "rmsle": distance.pow(2).mean().sqrt(),
        "r2": 1 - (p - y).pow(2).mean() / y.var(ddof=0),
    }


def together():
    """Print the time of four metrics in one query in each library, for 1 to a million segments."""
    database = duckdb.connect()
    database.register("source", FRAME)
    database.execute("CREATE TABLE rows AS FROM source")  # DuckDB's own storage: its best case
    table = FRAME.to_pandas()

    def in_duckdb(keys):
        return database.sql(f"SELECT {', '.join([*keys, SQL])} FROM rows GROUP BY ALL").pl()

    def in_scikit_learn(keys):
        groups = table.groupby(keys) if keys else [((), table)]
        return pl.DataFrame(
            dict(zip(keys, key, strict=True))
            | {name: metric(group["y"], group["p"]) for name, metric in SCIKIT_LEARN.items()}
            for key, group in groups
        )

    for keys in ([], ["thousand"], ["million"]):
        entrants = polars_entrants(CORE, keys) | {"DuckDB": partial(in_duckdb, keys)}
        if keys != ["million"]:
            entrants["scikit-learn"] = partial(in_scikit_learn, keys)
        entrants["bare Polars"] = in_polars(FRAME, keys, eager=False, build=bare_polars)
        race(title(CORE, keys), entrants, keys=keys)


def alone():
    """Print the time of each of four metrics and of all four: lazy and eager, weighted and not."""
    for eager in (False, True):
        for weights in (None, "w"):
            for keys in ([], ["thousand"]):
                for names in (*([name] for name in CORE), CORE):
                    entrants = polars_entrants(names, keys, weights=weights, eager=eager)
                    race(title(names, keys, weights, eager), entrants, keys=keys, rounds=5)


def catalogue():
    """Print the time of every metric that polarbearings also has, by 1,000 segments."""
    for name in EQUIVALENTS:
        entrants = polars_entrants([name], ["thousand"])
        race(title([name], ["thousand"]), entrants, keys=["thousand"], rounds=5)


def arrays():
    """Print the time of scoring Series and NumPy arrays, against an expression."""
    entrants = {
        "lazy expression": polars_entrants(["rmse"], [])["ours"],
        "Series.reg.rmse": lambda: FRAME["y"].reg.rmse(FRAME["p"]),
        "rmse.score": partial(rm.rmse.score, FRAME["y"].to_numpy(), FRAME["p"].to_numpy()),
    }
    race("RMSE, whole", entrants, rounds=31)


if __name__ == "__main__":
    run_parts(together, alone, catalogue, arrays)
