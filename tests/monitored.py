"""Small histories for the tests of the monitor."""

import numpy as np
import polars as pl
from support import assert_tables_match

USUAL = [5.0, 6, 4, 5.5, 6.5, 4.5, 5, 5.2]
WATCH = {"index": "t", "every": 1, "reference": (0, 8), "metric": "mae"}
T, ROW = pl.col("t"), pl.int_range(pl.len()).over("t")


def periods(*later, usual=USUAL, rows=8):
    """Each period has the same error in all of its rows."""
    errors = [*usual, *later]
    return pl.DataFrame(
        {"t": np.repeat(range(len(errors)), rows), "p": np.repeat(errors, rows), "y": 0.0}
    )


def changed(frame, where, **columns):
    return frame.with_columns(
        pl.when(where).then(value).otherwise(name).alias(name) for name, value in columns.items()
    )


def watched(frame, predicted="p", **options):
    return frame.reg.monitor("y", predicted, **WATCH | options)


def watched_both_ways(frame, predicted="p", **options):
    """The table from the rows, which a summary must give too."""
    options = WATCH | options
    keys = ["t", *filter(None, [options.get("by")])]
    summary = frame.reg.summarize("y", predicted, by=keys, metrics=options["metric"])
    table = watched(frame, predicted, **options)
    assert_tables_match(summary.monitor(**options), table)
    return table


def statuses(table, **labels):
    """A letter for each period: "o" for ok, "a" for an alert and "n" for not tested."""
    return "".join(status[0] for status in table.filter(True, **labels)["status"])
