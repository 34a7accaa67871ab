"""`explain_change`."""

import math

import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from simulated import equal_models
from support import (
    MERGING,
    assert_tables_match,
    ordinary_frames,
    quietly,
    sample,
    slow_beyond_one_of_each_kind,
)

import polars_regmetrics as rm

SPLITTABLE = [v for v in MERGING if v.name != "max_error" and v.options.get("normalize") != "range"]
in_batches = pytest.mark.parametrize("variants", [SPLITTABLE[i::8] for i in range(8)])


@st.composite
def periods(draw):
    """Ordinary rows in a few segments, some of which may be absent or differ in level."""
    frame = draw(ordinary_frames(12, 40))
    factor = 1 + pl.col("g") * draw(st.sampled_from([0, 0.5, 3]))
    return frame.with_columns(
        pl.col("y", "p", "lo", "hi", "base") * factor, g=pl.col("g") + draw(st.integers(0, 1))
    )


def split(variants, *frames, weights=None):
    metrics = [variant.metric.alias(str(variant)) for variant in variants]
    summaries = [
        frame.reg.summarize("y", "p", by="g", weights=weights, metrics=metrics) for frame in frames
    ]
    return summaries, metrics


@pytest.mark.slow
@in_batches
@given(periods(), periods(), st.sampled_from([None, "w"]), st.data())
def test_the_parts_add_up_and_swapping_the_periods_flips_them(
    variants, before, after, weights, data
):
    variant = data.draw(st.sampled_from(variants))
    (old, new), (metric,) = split([variant], before, after, weights=weights)
    table, swapped = (
        rm.explain_change(*pair, by="g", metric=metric) for pair in ((old, new), (new, old))
    )
    values = [variant.expected(frame, weights) for frame in (before, after)]
    if None in values:  # as with R² for a constant actual: there is no change to split
        for either in (table, swapped):
            assert either["mix", "within"].null_count().row(0) == (either.height, either.height)
        return
    parts = table.filter(level=1).select(pl.sum("mix") + pl.sum("within")).item()
    assert parts == pytest.approx(values[1] - values[0], abs=1e-9 * max(*map(abs, values), 1))
    signed = pl.col("difference", "mix", "within")
    assert_tables_match(swapped.select(-signed), table.select(signed), rel=1e-6)


@pytest.mark.slow
@in_batches
@given(periods(), st.integers(1, 3), st.data())
def test_a_pure_change_of_mix_has_no_within(variants, before, repeats, data):
    after = pl.concat([before, *[before.filter(g=1)] * repeats])
    variant = data.draw(st.sampled_from(variants))
    assume(variant.expected(before, "w") is not None)
    summaries, (metric,) = split([variant], before, after, weights="w")
    table = rm.explain_change(*summaries, metric=metric)
    assert table["within"].abs().max() <= 1e-9 * max(abs(table["value_before"][-1]), 1)


@slow_beyond_one_of_each_kind(SPLITTABLE)
def test_a_change_in_one_segment_is_all_its_own(variant):
    before = sample()
    after = before.with_columns(pl.col("p", "lo", "hi") + 2 * (pl.col("g") == 1))
    summaries, (metric,) = split([variant], before, after)
    change = variant.expected(after) - variant.expected(before)
    table = rm.explain_change(*summaries, metric=metric)
    assert table["within"].to_list() == pytest.approx([0, change, 0, change], abs=1e-9)
    assert table["mix"].to_list() == pytest.approx([0] * 4, abs=1e-9)


def test_a_mean_splits_as_kitagawas():
    before = pl.DataFrame({"g": ["a", "a", "a", "b"], "y": [1, 1, 1, 5]})
    after = pl.DataFrame({"g": ["a", "b", "b", "c"], "y": [2, 4, 4, 6]})
    table = quietly(rm.explain_change, before, after, "y", 0, by="g", metric="mae")
    assert table.columns == [
        "g",
        "level",
        "n_before",
        "n_after",
        "value_before",
        "value_after",
        "difference",
        "lower",
        "upper",
        "mix",
        "within",
    ]
    assert table["n_before", "n_after", "difference"].rows() == [
        (3, 1, 1),
        (1, 2, -1),
        (0, 1, None),
        (4, 4, 2),
    ]
    # The overall mean is 3 on the way: a's share falls by 1/2, and b's and c's rise by 1/4.
    assert table["mix"].to_list() == pytest.approx([0.75, 0.375, 0.75, 1.875])
    assert table["within"].to_list() == pytest.approx([0.5, -0.375, 0, 0.125])


def test_r2_takes_the_slopes_along_the_path():
    """The variance goes from 1 to 4 in segment a, and the MSE from 1 to 2 in segment b."""
    before = pl.DataFrame({"g": ["a", "a", "b", "b"], "y": [1.0, -1, 1, -1], "e": 1.0})
    after = before.with_columns(
        y=pl.Series([7**0.5, -(7**0.5), 1, -1]), e=pl.Series([1.0, 1, 3**0.5, 3**0.5])
    )
    table = quietly(
        rm.explain_change, before, after, "y", pl.col("y") + pl.col("e"), by="g", metric="r2"
    )
    from_errors = -math.log(4) / 3  # the integral of -1 / (1 + 3t)
    assert table["within"].to_list() == pytest.approx([0.5 - from_errors, from_errors, 0.5])


def test_frames_give_the_table_of_summaries_with_bounds_at_every_level():
    frames = [
        sample(600, seed).cast({"g": dtype}) for seed, dtype in enumerate([pl.Int8, pl.Int64])
    ]
    table = quietly(
        rm.explain_change, *(f.lazy() for f in frames), "y", ["p", "base"], by=["g", "h"]
    )
    summaries = (frame.reg.summarize("y", ["p", "base"], by=["g", "h", "t"]) for frame in frames)
    assert_tables_match(table.drop("lower", "upper"), rm.explain_change(*summaries, by=["g", "h"]))
    assert table.group_by("level").agg(pl.sum("mix"))["mix"].round(9).n_unique() == 1
    assert table["difference"].is_between(table["lower"], table["upper"]).all()


def test_the_bounds_of_a_mean_are_welchs():
    before, after = (equal_models("normal", 1, 5000, seed=seed) for seed in (0, 1))
    expected = stats.ttest_ind(
        *(f["a"] - f["y"] for f in (after, before)), equal_var=False
    ).confidence_interval()
    table = rm.explain_change(before, after, "y", "a", metric="bias")
    assert table["lower", "upper"].row(0) == pytest.approx(expected, abs=1e-4)


def test_an_empty_or_spoilt_period_has_no_parts():
    for after, is_expected in (
        (sample().clear(), pl.Series.is_null),
        (sample().with_columns(p=math.nan), pl.Series.is_nan),
    ):
        table = quietly(rm.explain_change, sample(), after, "y", "p", by="g")
        assert is_expected(table["mix"]).all()


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("max_error", "most extreme row"),
        (rm.nrmse.with_options(normalize="range"), "most extreme row"),
        ("median_ae", "do not merge"),
    ],
)
def test_other_metrics_are_refused_with_the_reason(metric, message):
    with pytest.raises(ValueError, match=message):
        rm.explain_change(sample(), sample(seed=1), "y", "p", metric=metric)


def test_summaries_must_hold_the_metric_as_it_is_asked_for():
    summary = sample().reg.summarize("y", "p", metrics="huber")
    with pytest.raises(ValueError, match="other options"):
        rm.explain_change(summary, summary, metric=rm.huber.with_options(delta=0.1))


def test_a_key_that_tells_the_periods_apart_is_pointed_out():
    summary = sample().reg.summarize("y", "p", by=["g", "h"])
    with pytest.warns(rm.RegmetricsWarning, match="No segment is in both"):
        rm.explain_change(summary.filter(g=0), summary.filter(g=1))


@pytest.mark.parametrize("form", ["log", "wide", "summary of a log", "two summaries"])
def test_one_model_is_compared_with_its_successor(form):
    before, after = sample(300), sample(300, seed=1).with_columns(pl.col("p") * 2)
    expected = quietly(rm.explain_change, before, after, "y", "p", by="g")
    old = before.with_columns(model=pl.lit("v1"), v1="p", v2=None)
    new = after.with_columns(model=pl.lit("v2"), v1=None, v2="p")
    log = rm.long("p", model="model")
    if form == "summary of a log":
        history = pl.concat([old, new], how="diagonal_relaxed").reg.summarize("y", log, by="g")
        table = rm.explain_change(history.filter(model="v1"), history.filter(model="v2"))
    elif form == "two summaries":
        table = rm.explain_change(
            old.reg.summarize("y", "v1", by="g"), new.reg.summarize("y", "v2", by="g")
        )
    else:
        table = quietly(
            rm.explain_change, old, new, "y", log if form == "log" else ["v1", "v2"], by="g"
        )
    assert set(table["model"]) == {"v1 -> v2"}
    assert_tables_match(table.drop("model"), expected.select(table.drop("model").columns))


def test_a_model_of_one_period_alone_is_pointed_out():
    before, after = (sample().reg.summarize("y", models) for models in (["p"], ["p", "base"]))
    with pytest.warns(rm.RegmetricsWarning, match=r"\['base'\] have rows in one period alone"):
        rm.explain_change(before, after)


@pytest.mark.parametrize("form", ["log", "log of cases", "wide", "summaries"])
@pytest.mark.parametrize(
    ("count", "name"), [(2, "v0, v1 -> v1, v2"), (4, "v0, ..., v3 -> v3, ..., v6")]
)
def test_the_versions_of_a_period_are_pooled(form, count, name):
    periods = sample(300), sample(300, seed=1).with_columns(pl.col("p") * 2)
    expected = quietly(rm.explain_change, *periods, "y", "p", by="g")
    versions = [f"v{i}" for i in range(2 * count - 1)]
    row = pl.int_range(pl.len())
    logs = [
        period.with_columns(id=row, model=pl.format("v{}", first + row % count)).with_columns(
            pl.when(model=version).then("p").alias(version) for version in versions
        )
        for period, first in zip(periods, (0, count - 1), strict=True)
    ]
    predicted = rm.long("p", model="model", row=None if form == "log" else "id")
    if form == "summaries":
        table = rm.explain_change(*(log.reg.summarize("y", predicted, by="g") for log in logs))
    else:
        table = quietly(
            rm.explain_change, *logs, "y", versions if form == "wide" else predicted, by="g"
        )
    assert set(table["model"]) == {name}
    assert_tables_match(table.drop("model"), expected.select(table.drop("model").columns))


@pytest.mark.parametrize("from_summaries", [False, True])
def test_a_period_whose_labels_are_still_to_come_is_pointed_out(from_summaries):
    before = pl.select(y=pl.int_range(1000) % 50, p=0)

    def change(labelled):
        after = before.with_columns(pl.when(pl.col("y") < labelled).then("y"))
        if from_summaries:
            return rm.explain_change(before.reg.summarize("y", "p"), after.reg.summarize("y", "p"))
        return rm.explain_change(before, after, "y", "p")

    with pytest.warns(rm.RegmetricsWarning, match="100% of the rows .* and 20% in `after`"):
        change(10)
    assert change(48)["n_after"].item() == 960


@pytest.mark.filterwarnings("ignore:.*could not be tested")
def test_models_that_scored_the_same_cases_are_not_pooled():
    rows = sample(300).with_row_index("id")
    before, *after = (rows.with_columns(model=pl.lit(name)) for name in ("v1", "v2", "shadow"))
    log = rm.long("p", model="model", row="id")
    with pytest.warns(rm.RegmetricsWarning, match="have rows in one period alone"):
        table = rm.explain_change(before, pl.concat(after), "y", log)
    assert set(table["model"]) == {"v1", "v2", "shadow"}
