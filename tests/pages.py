"""Helpers that make reports of events, and read a report's findings and page."""

import datetime as dt
import html
import math
import re

import numpy as np
import polars as pl

# What the top of the page must say of each event.
EVENTS = {
    "handover": ["“v2” has replaced “v1”", "since 1 July 2013", "until 30 June 2013"],
    "outage": ["“v1” has had no predictions for “WN” since 25 November 2013 (720 rows)"],
    "nan": ["NaN", "720 rows, in “WN”, from 25 November 2013 to 30 December 2013"],
}
DAY = pl.col("day")
IS_SECOND_HALF = dt.date(2013, 7, 1) <= DAY


def carriers():
    """Return 52 weeks of three carriers, with 20 rows a day each and an error of about 8."""
    rng, row = np.random.default_rng(0), np.arange(364 * 60)
    return pl.DataFrame(
        {"id": row, "y": rng.normal(0, 30, len(row)), "error": rng.normal(0, 10, len(row))}
    ).with_columns(
        day=pl.date(2013, 1, 1) + pl.duration(days=pl.col("id") // 60),
        carrier=pl.Series(np.resize(["AA", "UA", "WN"], len(row))),
        v1=pl.col("y") + pl.col("error"),
    )


def weekly_report(frame, predicted, **options):
    return frame.reg.report("y", predicted, by="carrier", index="day", every="1w", **options)


def report_of_event(event):
    """Return the report of one of `EVENTS`."""
    if event == "handover":
        versions = {
            "v1": pl.when(~IS_SECOND_HALF).then("v1"),
            "v2": pl.when(IS_SECOND_HALF).then("v1"),
        }
        return weekly_report(carriers().with_columns(**versions), ["v1", "v2"])
    is_hit = (dt.date(2013, 11, 25) <= DAY) & (pl.col("carrier") == "WN")
    broken = pl.when(is_hit).then(math.nan if event == "nan" else None).otherwise("v1")
    return weekly_report(carriers().with_columns(v1=broken), "v1")


def findings_text(report, kind, flagged=None):
    """Return the text of a report's findings of one kind, optionally filtered by `flagged`.

    That takes in the details of what could not be judged, which are further down the page.
    """
    findings = (finding for section in report._sections for finding in section.findings)
    return " ".join(f.text for f in findings if f.kind == kind and flagged in (None, f.flagged))


def page_of(report):
    """Return the HTML page that a report shows in a notebook."""
    return html.unescape(re.search('srcdoc="(.*)"', report._repr_html_(), re.DOTALL)[1])
