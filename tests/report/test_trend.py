"""The report's section over time."""

import re

import polars as pl
import pytest
from pages import page_of, said
from simulated import equal_models
from support import sample

ERROR = pl.col("a") - pl.col("y")
WEEK = pl.int_range(pl.len()) % 15


def weekly(factor):
    frame = equal_models("normal", 3, 4500).with_columns(week=WEEK)
    return frame.with_columns(a=pl.col("y") + ERROR * pl.when(segment=1).then(factor).otherwise(1))


@pytest.mark.parametrize(
    ("weeks", "words"),
    [
        (range(9, 15), r"From the period of 9, .* on all rows and in “1”: .* It has not ended\.$"),
        ([11], r"From the period of 11, .* in “1”: .* It ended after the period of 11\.$"),
        ([], "^$"),
    ],
)
def test_a_rise_is_dated_and_placed(weeks, words):
    frame = weekly(pl.when(WEEK.is_in(list(weeks))).then(3).otherwise(1))
    report = frame.reg.report("y", "a", by="segment", index="week", every=1)
    assert re.search(words, said(report, "trend", flagged=True))
    assert ("In none of the 9 later periods" in said(report, "trend")) == (not weeks)


def test_a_reference_may_be_given():
    frame = weekly(pl.when(WEEK < 5).then(9).when(WEEK == 14).then(3).otherwise(1))
    usual, given = (
        frame.reg.report("y", "a", index="week", every=1, reference=r) for r in (None, (5, 13))
    )
    assert not said(usual, "trend", flagged=True)
    assert "From the period of 14" in said(given, "trend", flagged=True)


@pytest.mark.parametrize("late", [False, True])
def test_a_last_period_that_is_not_over_or_lacks_labels_is_not_judged(late):
    frame, is_in = (
        weekly(pl.when(WEEK == 14).then(9).otherwise(1)),
        (pl.col("week") < 14) | (pl.col("x") < 0.15),
    )
    frame = frame.with_columns(pl.when(is_in).then("y")) if late else frame.filter(is_in)
    report = frame.reg.report("y", "a", index="week", every=1)
    assert "the period of 14 could not be judged" in said(report, "trend")
    assert not said(report, "trend", flagged=True)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (4, {}),
        (1, {}),
        (40, {"metrics": "r2"}),
        (40, {"reference": (0, 2)}),
        (40, {"reference": (0, 99)}),
    ],
)
def test_too_few_periods_or_scores_are_said(rows, options):
    report = sample(rows).reg.report("y", "p", index="t", every=1, **options)
    assert "could not be judged" in said(report, "trend")
    assert "In none" not in said(report, "trend")
    assert "Over time" in page_of(report)


@pytest.mark.parametrize("metric", ["mae", "bias"])
def test_a_lone_claim_is_no_change_over_time(metric):
    frame = equal_models("claims", 50, 60, calibrated=True).with_columns(t=pl.col("cluster") % 12)
    report = frame.reg.report("y", "a", by="segment", index="t", every=1, metrics=metric)
    assert not said(report, "trend", flagged=True)
