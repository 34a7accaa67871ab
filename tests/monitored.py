"""Small histories for the tests of the monitor."""

import numpy as np
import polars as pl
from support import assert_tables_match

USUAL = [5.0, 6, 4, 5.5, 6.5, 4.5, 5, 5.2]
WATCH = {"index": "t", "every": 1, "reference": (0, 8), "metric": "mae"}
MONTH = {"reference": (0, 28)}
T = pl.col("t")
STORE = pl.col("g")
ROW = pl.int_range(pl.len()).over("t")  # the position of a row in its period


def periods(*later, usual=USUAL, rows=8):
    """Return periods `t` whose rows all have one error: the `usual` errors, then the `later`."""
    errors = [*usual, *later]
    return pl.DataFrame(
        {"t": np.repeat(range(len(errors)), rows), "p": np.repeat(errors, rows), "y": 0.0}
    )


def varied(frame):
    """Return the same errors on actuals that vary so much that the predictions show no change."""
    return frame.with_columns(pl.col("y", "p") + 100_000.0 * (1 + ROW))


def changed(frame, where, **columns):
    """Return the frame with the given columns replaced in the rows `where` a condition holds."""
    return frame.with_columns(
        pl.when(where).then(value).otherwise(name).alias(name) for name, value in columns.items()
    )


def worse(frame, where, factor):
    """Return the frame with its errors multiplied `where` a condition holds, by moving `y`."""
    return changed(frame, where, y=pl.col("p") + (pl.col("y") - pl.col("p")) * factor)


def watched(frame, predicted="p", **options):
    """Return the monitor's table, with the options of `WATCH` unless others are given."""
    return frame.reg.monitor("y", predicted, **WATCH | options)


def watched_both_ways(frame, predicted="p", **options):
    """Return the monitor's table from the rows, and assert that a summary gives the same."""
    options = WATCH | options
    keys = ["t", *filter(None, [options.get("by")])]
    summary = frame.reg.summarize("y", predicted, by=keys, metrics=options["metric"])
    table = watched(frame, predicted, **options)
    assert_tables_match(summary.monitor(**options), table)
    return table


def statuses(table, **labels):
    """Return a letter for each period: "o" for ok, "a" for an alert, "n" for not tested."""
    return "".join(status[0] for status in table.filter(True, **labels)["status"])


def alerts(table, **labels):
    """Return the period and the cause of each alert."""
    return table.filter(status="alert", **labels)["t", "cause"].rows()


def incidents_both_ways(frame, predicted="p", **options):
    """Return the incidents from the rows, and assert that a summary gives the same."""
    options = WATCH | options
    keys = ["t", *filter(None, [options.get("by")])]
    summary = frame.reg.summarize("y", predicted, by=keys, metrics=options["metric"])
    table = frame.reg.incidents("y", predicted, **options)
    assert_tables_match(summary.incidents(**options), table)
    return table


def stores(days=40, seed=0):
    """Return a log of 8 stores `g` with 50 rows a day each, and normal errors of size 1."""
    rng = np.random.default_rng(seed)
    row = np.arange(400 * days)
    p = 50 + 10 * (row % 8) + rng.normal(0, 5, len(row))
    return pl.DataFrame({"t": row // 400, "g": row % 8, "p": p, "y": p + rng.normal(size=len(row))})
