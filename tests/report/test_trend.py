"""The report's section over time."""

import os
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from monitored import ROW, T, changed, varied
from pages import findings_text, page_of
from simulated import equal_models
from support import alert_causes, sample

ERROR = pl.col("a") - pl.col("y")
WEEK = pl.int_range(pl.len()) % 15


def weekly(factor):
    frame = equal_models("normal", 3, 4500).with_columns(week=WEEK)
    return frame.with_columns(a=pl.col("y") + ERROR * pl.when(segment=1).then(factor).otherwise(1))


@pytest.mark.parametrize(
    ("weeks", "words"),
    [
        (range(9, 15), r"From the period of 9, .* in “1”\..* all rows too\. It has not ended\.$"),
        ([11], r"From the period of 11, .* in “1”\..* It ended by the period of 12\.$"),
        ([], "^$"),
    ],
)
def test_a_rise_is_dated_and_placed(weeks, words):
    frame = weekly(pl.when(WEEK.is_in(list(weeks))).then(3).otherwise(1))
    report = frame.reg.report("y", "a", by="segment", index="week", every=1)
    assert re.search(words, findings_text(report, "trend", flagged=True))
    assert ("no worse than usual in the 9 later periods" in findings_text(report, "trend")) == (
        not weeks
    )


def test_a_reference_may_be_given():
    frame = weekly(pl.when(WEEK < 5).then(9).when(WEEK == 14).then(3).otherwise(1))
    usual, given = (
        frame.reg.report("y", "a", index="week", every=1, reference=r) for r in (None, (5, 13))
    )
    assert not findings_text(usual, "trend", flagged=True)
    assert "From the period of 14" in findings_text(given, "trend", flagged=True)


@pytest.mark.slow
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("factor", [1, 9])
def test_a_last_period_that_is_not_over_or_lacks_labels_is_judged_as_by_monitor(late, factor):
    frame = weekly(pl.when(WEEK == 14).then(factor).otherwise(1))
    is_in = (pl.col("week") < 14) | (pl.col("x") < 0.15)
    frame = frame.with_columns(pl.when(is_in).then("y")) if late else frame.filter(is_in)
    report = frame.reg.report("y", "a", index="week", every=1)
    assert ("The period of 14 could not be judged" in findings_text(report, "trend")) == (
        factor == 1
    )
    assert ("From the period of 14" in findings_text(report, "trend", flagged=True)) == (
        factor == 9
    )


@pytest.mark.slow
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
    assert "could not be judged" in findings_text(report, "trend")
    assert "no worse than usual" not in findings_text(report, "trend")
    assert "Over time" in page_of(report)


@pytest.mark.parametrize("metric", ["mae", "bias"])
def test_a_lone_claim_is_no_change_over_time(metric):
    frame = equal_models("claims", 50, 60, calibrated=True).with_columns(t=pl.col("cluster") % 12)
    report = frame.reg.report("y", "a", by="segment", index="t", every=1, metrics=metric)
    assert not findings_text(report, "trend", flagged=True)


@pytest.mark.parametrize("is_lasting", [False, True])
def test_where_claims_are_few_it_takes_two_periods_to_show_a_change(is_lasting):
    frame = pl.DataFrame({"t": np.repeat(range(15), 200), "a": 1.0})
    frame = frame.with_columns(y=pl.when(ROW < 5).then(38 + T % 5).otherwise(0))
    if is_lasting:
        frame = changed(frame, T >= 13, a=100)
    else:
        frame = changed(frame, (T == 14) & (ROW == 0), y=20_000)
    report = frame.reg.report("y", "a", index="t", every=1, metrics="mae")
    assert ("From the period of 13" in findings_text(report, "trend", flagged=True)) == is_lasting
    assert (
        "1 alert on all rows could not be judged" in findings_text(report, "trend")
    ) != is_lasting


def year(**factors):
    """30 weeks, in which the error is 12 times a segment's factors, give or take a tenth."""
    wobble = np.resize([1.0, 1.1, 0.9, 1.05, 0.95, 1.1, 0.9], 30)
    return pl.concat(
        pl.DataFrame(
            {"t": np.arange(30).repeat(20), "y": 0.0, "p": (12 * wobble * own).repeat(20)}
        ).with_columns(g=pl.lit(name))
        for name, own in {"steady": 1, **factors}.items()
    )


def during(first, last, factor):
    return np.where((np.arange(30) >= first) & (np.arange(30) <= last), factor, 1.0)


def report_of(frame, predicted="p"):
    frame = varied(frame) if predicted == "p" else frame
    return frame.reg.report("y", predicted, by="g", index="t", every=1, metrics="mae")


def flagged(frame):
    return report_of(frame).findings.filter("flagged", kind="trend")["text"].to_list()


def test_a_change_has_its_sizes_and_a_line_in_the_chart():
    report = report_of(year(WN=during(14, 20, 3) * during(21, 22, 0.8)))
    assert findings_text(report, "trend", flagged=True) == (
        "From the period of 14, the MAE of “p” got clearly worse in “WN”. At its peak it was 39.6 "
        "(period of 19), against a usual 12.0. Most recently it was 13.2 (period of 29). That "
        "shows on all rows too. It ended by the period of 21."
    )
    chart = re.search("<figcaption>MAE by period.*?</svg>", page_of(report), re.DOTALL)[0]
    assert {"WN", "all rows"} == {"WN", "all rows", "steady"} & set(re.findall(">([^<]+)<", chart))


def test_periods_without_an_alert_do_not_show_an_end():
    factors = (
        during(16, 29, 1.25) * during(16, 17, 1.5) * during(24, 24, 1.5) * during(28, 29, 0.95)
    )
    (text,) = (text for text in flagged(year(WN=factors)) if "“WN”" in text)
    assert text.startswith("From the period of 16")
    assert "It ended" not in text


def test_nor_does_a_single_period_after_a_small_change():
    (text,) = (
        text
        for text in flagged(year(WN=during(18, 28, 1.3) * during(29, 29, 0.9)))
        if "“WN”" in text
    )
    assert text.endswith("cannot tell whether it went on after the period of 28.")


def test_changes_at_different_times_have_their_own_dates():
    texts = " ".join(flagged(year(A=during(14, 29, 3), B=during(22, 29, 3))))
    assert re.search("period of 14, [^.]* in “A”", texts)
    assert re.search("period of 22, [^.]* in “B”", texts)


@pytest.mark.slow
@pytest.mark.parametrize(("first", "factor"), [(2, 3), (6, 3), (8, 3), (6, 1.8)])
def test_a_rise_within_the_early_periods_is_no_all_clear(first, factor):
    frame = year().with_columns(pl.col("p") * pl.when(first <= T).then(factor).otherwise(1))
    text = findings_text(report_of(frame), "trend")
    assert re.search("Early changes on all rows.* were not steady", text)
    assert "no worse than usual" not in text


def test_a_segment_that_cannot_show_a_change_qualifies_the_all_clear():
    frame = year(wild=np.resize([0.01, 0.1], 30))
    text = findings_text(report_of(frame), "trend")
    assert "Changes in “wild” could not be judged" in text
    assert "Over time, the MAE" not in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"p": None}, "no predictions for “WN”"),
        ({"p": 0.001}, "the error is far too low"),
        ({"g": pl.lit("other")}, "0 in a period, against a usual 20"),
    ],
)
@pytest.mark.parametrize(("last", "ending"), [(22, "It ended"), (29, "It has not ended")])
def test_what_breaks_is_a_finding(columns, words, last, ending):
    frame = changed(year(WN=1), T.is_between(20, last) & (pl.col("g") == "WN"), **columns)
    (text,) = (text for text in flagged(frame) if "“WN”" in text)
    assert re.search("period (of )?20", text)
    assert words in text
    if "g" in columns and last == 29:
        ending = "It has had no rows since"
    assert ending in text


@pytest.mark.parametrize("factor", [1.45, 5])
def test_an_alert_that_chance_could_explain_is_still_told(factor):
    frame = year(WN=during(21, 21, factor))
    alerts = frame.reg.monitor(
        "y", "p", by="g", index="t", every=1, reference=(0, 12), metric="mae"
    )
    assert alerts.filter(status="alert", level=1, t=21)["g", "t"].rows() == [("WN", 21)]
    assert alert_causes(alerts, g="WN", t=21) == {"too high"}
    text = findings_text(report_of(frame), "trend", flagged=False)
    assert re.search("alerts? .*in “WN” could not be judged, because chance or a few rows", text)
    assert "no worse than usual" not in text


def test_a_promotion_is_no_change():
    frame = year().with_columns(
        v1=pl.when(T < 20).then("p"), v2=pl.when(T >= 20).then(pl.col("p") + 1)
    )
    assert not findings_text(report_of(frame, ["v1", "v2"]), "trend", flagged=True)


def test_a_wrong_date_is_named():
    frame = changed(year(), (T == 29) & (ROW == 0), t=10**9)
    assert "jumps from 29 to 1000000000" in findings_text(report_of(frame), "trend")


@pytest.mark.parametrize("factor", [0.8, 3])
def test_a_promoted_model_is_judged_too_if_it_is_not_the_best(factor):
    is_new = pl.col("week") >= 11
    frame = weekly(1).with_columns(
        v1=pl.when(~is_new).then("a"), v2=pl.when(is_new).then(pl.col("y") + factor * ERROR)
    )
    report = frame.reg.report("y", ["v1", "v2"], index="week", every=1)
    if factor > 1:
        assert re.search(
            r"From the period of 11, the MAE of “v2” got clearly worse .* It has not ended\.$",
            findings_text(report, "trend", flagged=True),
        )
    else:
        assert "no worse than usual in the 4 later periods" in findings_text(report, "trend")
        assert "“v1”" not in findings_text(report, "trend")


@pytest.mark.slow
def test_a_zoned_index_needs_no_zone_database_of_the_system():
    program = """
import polars as pl, polars_regmetrics as rm
t = pl.int_range(600)
day = pl.datetime(2024, 3, 1, time_zone="Europe/Berlin") + pl.duration(days=t // 20)
rows = pl.select(day=day, y=0, p=(1 + t % 7) * pl.when(t >= 500).then(5).otherwise(1))
findings = rows.reg.report("y", "p", index="day", every="1d").findings
print(findings.filter(kind="trend")["flagged"][0])
"""
    without_zones = os.environ | {"PYTHONTZPATH": ""}
    assert (
        subprocess.check_output([sys.executable, "-c", program], env=without_zones).strip()
        == b"True"
    )
