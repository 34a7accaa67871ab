"""How a report tells of handovers, outages and faults."""

import datetime as dt
import re

import polars as pl
import pytest
from pages import (
    DAY,
    EVENTS,
    IS_SECOND_HALF,
    carriers,
    findings_text,
    page_of,
    report_of_event,
    weekly_report,
)

import polars_regmetrics as rm

IS_UA = pl.col("carrier") == "UA"


def times(factor):
    return pl.col("y") + pl.col("error") * factor


def flagged(report, kind):
    return report.findings.filter("flagged", kind=kind)["text"].to_list()


def chart_labels(report):
    chart = re.search("<figcaption>MAE by period.*?</svg>", page_of(report), re.DOTALL)[0]
    return set(re.findall(">([^<]+)<", chart))


def numbers(pattern, text):
    return [float(number) for number in re.search(pattern, text).groups()]


@pytest.mark.parametrize("event", EVENTS)
def test_an_event_is_told_at_the_top_and_the_other_rows_are_still_reported(event):
    report = report_of_event(event)
    assert all(words in " ".join(report.findings["text"][:3]) for words in EVENTS[event])
    assert len(flagged(report, "trend")) == len(flagged(report, "data")) == (event != "handover")
    assert "none of the 3 segments" in findings_text(report, "segment")


@pytest.mark.parametrize("form", ["wide", "long", "long without cases"])
def test_a_worse_successor_is_one_finding_and_the_page_is_about_it(form):
    log = carriers().with_columns(
        p=times(pl.when(IS_SECOND_HALF).then(1.5).otherwise(1)),
        version=pl.when(IS_SECOND_HALF).then(pl.lit("v2")).otherwise(pl.lit("v1")),
    )
    if form == "wide":
        versions = {name: pl.when(version=pl.lit(name)).then("p") for name in ("v1", "v2")}
        report = weekly_report(log.with_columns(**versions), ["v1", "v2"])
    else:
        report = weekly_report(
            log, rm.long("p", model="version", row="id" if form == "long" else None)
        )
    errors = log.group_by("version").agg((pl.col("p") - pl.col("y")).abs().mean()).sort("version")
    scores = numbers(r"misses by (\S+) .* against (\S+) for “v1”", report.findings["text"][0])
    assert scores == pytest.approx(errors["p"].reverse().to_list(), abs=0.05)
    (text,) = flagged(report, "trend")
    assert text.startswith("From the period of 1 July 2013, the MAE of “v2” got clearly worse than")
    assert re.search(r"a usual [78]\.\d+ for “v1”", text)
    assert not findings_text(report, "data")
    assert "“v2”" in findings_text(report, "bias")
    assert {"v1, all rows", "v2, all rows"} <= chart_labels(report)
    assert "from 31 December 2012 to 27 May 2013 show what is usual" in page_of(report)


def test_models_that_serve_together_in_a_log_still_need_their_cases_named():
    log = pl.concat(carriers().with_columns(version=pl.lit(name)) for name in "ab")
    with pytest.raises(ValueError, match="row='id'"):
        weekly_report(log, rm.long("v1", model="version"))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (pl.col("id") % 10 > 0, pl.col("id") % 10 == 0, ""),  # a canary
        (True, IS_SECOND_HALF, ""),  # a new shadow
        (~IS_SECOND_HALF, dt.date(2013, 2, 1) <= DAY, ""),  # a shadow that is promoted
        (
            ~(IS_SECOND_HALF & IS_UA),
            True,
            "For “v1”, a prediction is missing in 3,660 rows, in “UA”",
        ),
        (~IS_SECOND_HALF, dt.date(2013, 7, 1) < DAY, "Every model lacks a prediction for 60 rows"),
    ],
)
def test_a_row_is_missing_only_for_a_model_that_was_due_to_predict_it(old, new, words):
    frame = carriers().with_columns(v1=pl.when(old).then("v1"), v2=pl.when(new).then(times(0.9)))
    text = findings_text(weekly_report(frame, ["v1", "v2"]), "data")
    assert text.startswith(words) if words else not text


def test_a_fault_that_costs_a_model_its_lead_is_reported():
    frame = carriers().with_columns(
        v1=times(pl.when(IS_SECOND_HALF & IS_UA).then(3).otherwise(1)), other=times(1.1)
    )
    report = weekly_report(frame, ["v1", "other"])
    assert report.findings["text"][0].startswith("“other” is the best")
    (text,) = flagged(report, "trend")
    assert text.startswith(
        "From the period of 1 July 2013, the MAE of “v1” got clearly worse in “UA”"
    )
    assert "v1, UA" in chart_labels(report)


@pytest.mark.parametrize(("first", "later"), [(2, 2), (3, 1.35), (30, 30)])
def test_a_fault_in_a_large_segment_is_one_finding_with_its_peak_and_its_level_now(first, later):
    factor = pl.when(dt.date(2013, 10, 1) <= DAY).then(later).otherwise(first)
    frame = carriers().with_columns(
        p=times(pl.when(IS_SECOND_HALF & IS_UA).then(factor).otherwise(1))
    )
    (text,) = flagged(weekly_report(frame, "p"), "trend")
    assert "worse in “UA”." in text
    assert "It ended" not in text
    weekly = frame.filter(IS_UA, dt.date(2013, 12, 30) > DAY).group_by_dynamic("day", every="1w")
    errors = weekly.agg((pl.col("p") - pl.col("y")).abs().mean())["p"]
    sizes = numbers(r"peak it was (\S+) .* recently it was (\S+) ", text)
    assert sizes == pytest.approx([errors.max(), errors[-1]], rel=0.005)


def test_a_fault_on_all_rows_is_not_put_down_to_a_small_one_in_a_segment():
    is_small = pl.col("id") % 30 == 0
    factor = pl.when(IS_SECOND_HALF & is_small).then(3).otherwise(1)
    frame = carriers().with_columns(
        p=times(factor * pl.when(dt.date(2013, 10, 7) <= DAY).then(2).otherwise(1)),
        carrier=pl.when(is_small).then(pl.lit("HA")).otherwise("carrier"),
    )
    text = " ".join(flagged(weekly_report(frame, "p"), "trend"))
    assert "“HA”" in text
    assert "got clearly worse on all rows" in text


def test_the_table_over_time_is_that_of_incidents():
    is_hit = IS_UA & DAY.is_between(dt.date(2013, 7, 1), dt.date(2013, 7, 28))
    frame = carriers().with_columns(p=times(pl.when(is_hit).then(3).otherwise(1)))
    reference = dt.date(2012, 12, 31), dt.date(2013, 6, 3)
    incidents = frame.reg.incidents(
        "y", "p", by="carrier", index="day", every="1w", reference=reference, metric="mae"
    )
    page = page_of(weekly_report(frame, "p", reference=reference))
    table = re.search("What changed.*?</table>", page, re.DOTALL)[0]
    assert table.count("<tr>") - 1 == incidents.height
    end = incidents.filter(carrier="UA")["end"].item()
    assert f"<td>UA</td><td>worse</td><td>1 July 2013</td><td>{end.day} {end:%B %Y}</td>" in table
    assert "Each red ring or line is an alert" in page


def log_of(is_v2, factor):
    version = pl.when(is_v2).then(pl.lit("v2")).otherwise(pl.lit("v1"))
    return carriers().with_columns(
        version=version, p=times(pl.when(is_v2).then(factor).otherwise(1))
    )


LOG = rm.long("p", model="version", row="id")


def test_a_handover_within_the_reference_gets_no_all_clear():
    text = findings_text(weekly_report(log_of(dt.date(2013, 3, 1) <= DAY, 3), LOG), "trend")
    assert "Whether “v2” does worse than “v1” did could not be judged" in text
    assert "no worse than usual" not in text


@pytest.mark.parametrize("row", ["id", None])
def test_a_rollback_blames_the_version_that_was_rolled_back(row):
    log = log_of(DAY.is_between(dt.date(2013, 7, 1), dt.date(2013, 8, 25)), 3)
    report = weekly_report(log, rm.long("p", model="version", row=row))
    (text,) = flagged(report, "trend")
    assert re.search("the MAE of “v2” got clearly worse .* It ended", text)
    assert not findings_text(report, "data")


def test_a_version_without_any_prediction_is_not_due_on_its_predecessors_rows():
    report = weekly_report(log_of(IS_SECOND_HALF, None), LOG)
    assert report.findings["text"][0].startswith("“v2” could not be scored")
    assert "lacks a prediction for 10,980 rows" in findings_text(report, "data")
    assert "is missing in" not in findings_text(report, "data")


def test_rows_that_name_no_model_are_told_on_the_page():
    log = log_of(IS_SECOND_HALF, 3).with_columns(pl.col("version").replace("v2", None))
    with pytest.warns(rm.RegmetricsWarning, match="whose model"):
        assert "No model is named for 10,980 rows" in flagged(weekly_report(log, LOG), "data")[0]


def test_an_infinite_prediction_is_told_as_a_nan_is():
    nan, infinite = (
        carriers().with_columns(p=times(pl.when(IS_SECOND_HALF & IS_UA).then(bad).otherwise(1)))
        for bad in (float("nan"), float("inf"))
    )
    assert weekly_report(infinite, "p").findings.equals(weekly_report(nan, "p").findings)


def test_missing_bounds_are_a_problem_though_the_models_are_ranked_without_them():
    frame = carriers().with_columns(lo=pl.when(~IS_UA).then(pl.col("v1") - 16.45))
    metric = rm.coverage.with_options(lower="lo", upper=pl.col("v1") + 16.45, level=0.9)
    (text,) = flagged(weekly_report(frame, "v1", metrics=["mae", metric]), "data")
    assert "another input for 7,280 rows, in “UA”" in text
