"""Summaries: merging, storing, and Dask."""

import json
import math
import os

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    MERGING,
    ROOT,
    agrees,
    all_metrics_in_batches,
    assert_tables_match,
    frames,
    quietly,
    same,
    sample,
    slow_beyond_one_of_each_kind,
    weighted_or_not,
)

import polars_regmetrics as rm

pytestmark = pytest.mark.filterwarnings("ignore:.*came out NaN", "ignore:`n` counts")

SAMPLE = ROOT / "tests" / "data" / "summary-format-1.parquet"


@pytest.mark.slow
@all_metrics_in_batches
@given(frames(), st.sampled_from([None, "w"]), st.booleans(), st.data())
def test_any_order_and_grouping_gives_the_value_of_the_rows(variants, frame, weights, spoil, data):
    merging = {str(variant): variant for variant in variants if variant.merges}
    metrics = [variant.metric.alias(name) for name, variant in merging.items()]
    if spoil and frame.height:
        frame = frame.with_columns(frame["y"].cast(pl.Float64).scatter(0, math.nan))
    part_of = data.draw(st.lists(st.integers(0, 3), min_size=len(frame), max_size=len(frame)))
    parts = [
        frame.filter(pl.Series(part_of, dtype=pl.Int8) == i).reg.summarize(
            "y", "p", by="g", weights=weights, metrics=metrics
        )
        for i in data.draw(st.permutations(range(4)))
    ]
    cut = data.draw(st.integers(1, 3))
    merged = parts[0].merge(*parts[1:cut]).merge(parts[cut].merge(*parts[cut + 1 :]))
    table = quietly(merged.evaluate, by=[])
    for name, variant in merging.items():
        expected = frame.select(variant.expr(weights)).item()
        assert agrees(variant, frame, table[name].item(), expected, 1e-9), name


@slow_beyond_one_of_each_kind(MERGING)
@weighted_or_not
def test_merging_survives_a_large_offset(variant, weights):
    frame = sample().with_columns(pl.col("y", "p", "base", "lo", "hi") + 1e8)
    first, *rest = (
        part.reg.summarize("y", "p", weights=weights, metrics=variant.metric)
        for part in frame.sort("y").iter_slices(7)
    )
    value = first.merge(*rest).evaluate()[variant.name].item()
    assert same(value, variant.expected(frame, weights), rel=1e-6)


@pytest.mark.parametrize("by", [None, [], "h", ["h", "g"]])
@pytest.mark.parametrize("totals", [False, True])
def test_any_subset_of_the_keys(by, totals):
    summary = sample().reg.summarize("y", ["p", "base"], by=["g", "h"])
    keys = ["g", "h"] if by is None else by
    expected = sample().reg.evaluate("y", ["p", "base"], by=keys, totals=totals)
    assert_tables_match(summary.evaluate(by, totals=totals), expected)
    with pytest.raises(ValueError, match="keys of the summary"):
        summary.evaluate("t")


@pytest.mark.parametrize("function", [rm.summarize, rm.rolling])
def test_order_statistics_are_refused_by_name(function):
    window = {"index": "t", "every": 1, "period": 1} if function is rm.rolling else {}
    with pytest.raises(ValueError, match=r"median_ae, gini: .*do not merge"):
        function(sample(), "y", "p", metrics=["mae", "median_ae", "gini"], **window)


@pytest.mark.parametrize(
    ("change", "subject"),
    [
        ({"metrics": "mae"}, "metrics"),
        ({"metrics": rm.huber.with_options(delta=2)}, "metrics"),
        ({"actual": "hi"}, "columns"),
        ({"actual": pl.col("y").log()}, "columns"),
        ({"predicted": ["p"]}, "models"),
        ({"weights": "w"}, "columns"),
        ({"by": "h"}, "keys"),
        ({"frame": sample().cast({"g": pl.String})}, "key types"),
    ],
)
def test_unlike_summaries_refuse_to_merge(change, subject):
    usual = {"frame": sample(), "actual": "y", "predicted": "p", "by": "g", "metrics": "huber"}
    alike = {"actual": pl.col("y"), "by": ["g"], "metrics": [rm.huber.with_options(delta=1)]}
    summary = rm.summarize(**usual).merge(rm.summarize(**usual | alike))
    with pytest.raises(ValueError, match=f"differ in {subject}"):
        summary.merge(rm.summarize(**usual | change))


@pytest.mark.parametrize("predicted", ["p", ["p", "base"]])
def test_files_round_trip(tmp_path, predicted):
    frame = sample().with_columns(
        pl.col("h").cast(pl.Categorical),
        pl.when(pl.col("g") > 0).then(pl.lit("^서울$")).alias("도시"),
        day=pl.datetime(2024, 1, 1 + pl.col("g"), time_zone="Asia/Seoul"),
        flag=pl.col("t") > 9,
    )
    metrics = ["r2", rm.skill.with_options(baseline="base"), rm.mase.with_options(scale=2)]
    options = {"by": ["h", "도시", "day", "flag"], "metrics": metrics}
    for i, part in enumerate([frame[:25], frame.clear(), frame[25:]]):
        part.reg.summarize("y", predicted, **options).write_parquet(tmp_path / f"[{i}].parquet")
    expected = frame.reg.evaluate("y", predicted, **options)
    assert_tables_match(rm.read_summary(tmp_path / "*.parquet").evaluate(), expected)
    assert_tables_match(rm.read_summary(sorted(tmp_path.iterdir())).evaluate(), expected)
    assert rm.read_summary(tmp_path / "[0].parquet").evaluate([])["n"][0] == 25
    assert not any(dtype.is_nested() for dtype in pl.read_parquet_schema(SAMPLE).values())


def costing(price):
    @rm.loss
    def cost(actual, predicted, *, fee=0):
        return (actual - predicted).clip(0) * price + fee

    return cost


def test_a_metric_of_ones_own_is_passed_again_and_checked(tmp_path):
    path = tmp_path / "own.parquet"
    sample().reg.summarize("y", "p", metrics=["mae", costing(3)]).write_parquet(path)
    expected = sample().reg.evaluate("y", "p", metrics=["mae", costing(3)])
    assert_tables_match(rm.read_summary(path, metrics=costing(3)).evaluate(), expected)
    with pytest.raises(ValueError, match="'cost', a metric of your own"):
        rm.read_summary(path)
    with pytest.raises(ValueError, match=r"cannot give \['wape'\]"):
        rm.read_summary(path, metrics="wape")
    for changed in (costing(4), costing(3).with_options(fee=1)):
        with pytest.raises(ValueError, match="another formula or other options"):
            rm.read_summary(path, metrics=changed)


def test_damaged_foreign_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "day.parquet"
    sample().reg.summarize("y", "p", metrics="mae").write_parquet(path)
    good, table, metadata = path.read_bytes(), pl.read_parquet(path), pl.read_parquet_metadata(path)
    flipped = [good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :] for i in range(len(good))]
    for content in [b"", b"y,p\n1,2\n", good[:-9], good[9:], *flipped]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"day\.parquet: .*(damaged|not a summary|newer)"):
            rm.read_summary(path)
    table.write_parquet(path)
    with pytest.raises(ValueError, match="not a summary"):
        rm.read_summary(path)
    newer = json.loads(metadata["polars_regmetrics"]) | {"format": 5}
    table.write_parquet(path, metadata={"polars_regmetrics": json.dumps(newer)})
    with pytest.raises(ValueError, match="format 5, newer"):
        rm.read_summary(path)
    with pytest.raises(FileNotFoundError, match="no file matches"):
        rm.read_summary(tmp_path / "*.pq")
    with pytest.raises(ValueError, match="named 2 times"):
        rm.read_summary([SAMPLE, SAMPLE])


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "day.parquet"
    sample(10).reg.summarize("y", "p").write_parquet(path)

    def full_disk(_):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        sample(20).reg.summarize("y", "p").write_parquet(path)
    assert list(tmp_path.iterdir()) == [path]
    assert rm.read_summary(path).evaluate()["n"].item() == 10


def test_how_numbers_are_shown_does_not_make_two_formulas_alike():
    def summary(factor):
        return sample().reg.summarize("y", (pl.col("p") * pl.lit(factor, pl.Float64)).alias("p"))

    plain = summary(1.01)
    with pl.Config(float_precision=1):
        assert plain.merge(summary(1.01)).evaluate()["n"].item() == 120
        with pytest.raises(ValueError, match="differ in columns"):
            summary(1.01).merge(summary(1.04))
        assert pl.Config.state()["set_float_precision"] == 1


def test_a_filter_matches_a_null_key_and_picks_models():
    frame = pl.DataFrame({"g": ["x", None, None], "y": 0, "a": [1, 2, 4], "b": 9})
    both = frame.reg.summarize("y", ["a", "b"], by="g", metrics="mae")
    assert both.filter(g=None).evaluate(by=[]).rows() == [("a", 2, 0, 3), ("b", 2, 0, 9)]
    alone = frame.reg.summarize("y", ["b"], by="g", metrics="mae")
    assert both.filter(model="b").merge(alone).evaluate(by=[]).rows() == [("b", 6, 0, 9)]
    with pytest.raises(ValueError, match="none of the models"):
        both.filter(model="c")
