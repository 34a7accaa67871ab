"""Intervals, comparisons and the gate give the same from a summary as from its rows."""

import polars as pl
import pytest
from hypothesis import event, given
from hypothesis import strategies as st
from released import DATA, stored_rows
from support import (
    MERGING,
    assert_tables_and_reasons_match,
    assert_tables_match,
    ordinary_frames,
    quietly,
    sample,
)

import polars_regmetrics as rm

POINT = [
    variant.metric
    for variant in MERGING
    if variant.columns[1] == "p" and "sd" not in variant.options
]
FRAME = sample(240).with_columns(day=pl.col("t") % 12)
MODELS, KEYS = ["p", "base"], ["g", "day"]


def same_tables(of_summary, of_rows):
    assert_tables_match(quietly(of_summary), quietly(of_rows), 1e-5)


@st.composite
def daily_frames(draw):
    """Draw rows on up to 30 days. Some lack an actual, and `p` may be far better or worse."""
    frame = draw(ordinary_frames(10, 200))
    n = frame.height
    last_day = draw(st.sampled_from([4, 7, 29]))
    days = draw(st.lists(st.integers(0, last_day), min_size=n, max_size=n))
    unlabelled = draw(st.sets(st.integers(0, n - 1), max_size=n // 5))
    power = draw(st.sampled_from([1, 0.25, 2, 4]))
    y = pl.col("y")
    return frame.with_columns(
        y=pl.when(~pl.col("t").is_in(unlabelled)).then(y),
        day=pl.Series(days),
        p=y * (pl.col("p") / y) ** power,
    )


@pytest.mark.slow
@given(
    rows=daily_frames(),
    metric=st.sampled_from(POINT),
    weights=st.sampled_from([None, "w"]),
    by=st.sampled_from([[], ["g"], ["h", "g"]]),
)
def test_they_equal_those_of_the_rows(rows, metric, weights, by):
    shared = {"by": by, "cluster": "day"}
    summary = rows.reg.summarize("y", MODELS, by=[*KEYS, "h"], weights=weights, metrics=metric)
    rest = {"weights": weights, **shared}
    same_tables(
        lambda: summary.evaluate(confidence=0.9, totals=True, **shared),
        lambda: rows.reg.evaluate("y", MODELS, metrics=metric, confidence=0.9, totals=True, **rest),
    )
    rules = {"baseline": "base", "metric": metric}
    same_tables(
        lambda: summary.compare(**rules, **shared),
        lambda: rows.reg.compare("y", MODELS, **rules, **rest),
    )
    score = quietly(summary.evaluate, [])[-1, -1]
    rules |= {"margin": 0.05, "limits": {metric: 0.99 * (score or 1)}}
    table = quietly(summary.check, **rules, **shared).table
    event(f"the baseline rule on all rows: {table.filter(rule='baseline', level=0)['status'][0]}")
    expected = quietly(rows.reg.check, "y", MODELS, **rules, **rest).table
    assert_tables_and_reasons_match(table, expected, 1e-5)


def test_segments_default_to_the_other_keys_and_clusters_may_be_computed():
    week = pl.col("day") // 2
    same_tables(
        lambda: FRAME.reg.summarize("y", "p", by=KEYS).evaluate(confidence=0.9, cluster=week),
        lambda: FRAME.reg.evaluate("y", "p", by="g", confidence=0.9, cluster=week),
    )


def test_a_released_file_serves():
    summary = rm.read_summary(DATA / "summary-format-1-unweighted.parquet")
    (key, *_), rows = summary.evaluate().columns, stored_rows()
    same_tables(
        lambda: summary.evaluate([], confidence=0.9, cluster=key).select("^mae.*$")[:1],
        lambda: rows.reg.evaluate("y", "p", confidence=0.9, cluster=key).select("^mae.*$"),
    )


def test_a_stored_quantile_takes_limits_but_has_no_bounds():
    p90 = rm.error_quantile.with_options(quantile=0.9, accuracy=0.01).alias("p90")
    summary = FRAME.reg.summarize("y", MODELS, by=KEYS, metrics=[p90, "mae"])
    assert summary.check(cluster="day", limits={"p90": 99}).passed
    table = summary.check(cluster="day", limits={"p90": 1}).table.filter(level=0, status="fail")
    assert table["model", "rule"].rows() == [("p", "p90 limit"), ("base", "p90 limit")]
    assert table["reason"].str.ends_with("above the limit of 1").all()
    assert "needs the rows" in str(summary.check(cluster="day", baseline="base", metric=p90))
    with pytest.warns(rm.RegmetricsWarning, match="a quantile needs the rows"):
        table = summary.evaluate([], confidence=0.9, cluster="day")
    assert table["p90_lower", "mae_lower"].null_count().row(0) == (2, 0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda s: s.evaluate(confidence=0.9), "`cluster` must name the keys"),
        (lambda s: s.evaluate(cluster="day"), "pass `confidence"),
        (lambda s: s.check(limits={}), "`cluster` must name the keys"),
        (lambda s: s.compare(baseline="base", cluster="t"), "`cluster` must be made of keys"),
        (lambda s: s.compare(baseline="old", cluster="day"), "must name one of the models"),
        (lambda s: s.check(cluster="day", limits={"mape": 1}), "cannot give 'mape'"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(ValueError, match=words):
        call(FRAME.reg.summarize("y", MODELS, by=KEYS))


def test_the_summary_of_an_empty_log_says_so():
    summary = FRAME.clear().reg.summarize("y", rm.long("p", model="h"), by="day")
    with pytest.raises(ValueError, match="its log had no rows"):
        summary.check(cluster="day", limits={})


@pytest.mark.parametrize(
    "call",
    [
        lambda s, **metric: s.compare(baseline="base", cluster="day", **metric),
        lambda s, **metric: s.check(baseline="base", cluster="day", **metric).table,
        lambda s, **metric: s.check(limits={}, cluster="day", **metric).table,
        lambda s, **metric: s.monitor(index="day", every=1, reference=(0, 8), **metric),
        lambda s, **metric: rm.explain_change(s, s, **metric),
    ],
)
def test_a_summary_of_one_metric_uses_it_by_default(call):
    rows = sample(600).with_columns(day=pl.col("t") // 50)
    one, two = (
        rows.reg.summarize("y", ["p", "base"], by="day", metrics=m) for m in ("mae", ["mae", "r2"])
    )
    assert_tables_match(quietly(call, one), quietly(call, two, metric="mae"))
    for summary, metric in ((one, {"metric": "rmse"}), (two, {})):
        with pytest.raises(ValueError, match="cannot give 'rmse'"):
            call(summary, **metric)
