"""The segment search."""

import datetime as dt
import html
import math
import pickle

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from segment_search import finds_planted_segment, rows_with_planted_segment
from simulated import equal_models
from support import quietly, sample, weighted_or_not

import polars_regmetrics as rm


def findings(frame, **options):
    table = quietly(frame.reg.worst_segments, "y", options.pop("predicted", "a"), **options)
    return table.filter(pl.col("p_adjusted") < 0.05)


def customers(seed):
    rng, who = np.random.default_rng(seed), np.arange(4000) // 20
    columns = {name: rng.normal(size=200)[who] for name in ("u", "v", "shared")}
    return pl.DataFrame({"who": who, "y": rng.normal(size=4000), **columns}).with_columns(
        a="shared"
    )


@pytest.mark.slow
def test_a_search_finds_noise_among_customers_unless_they_are_clusters():
    def runs(**options):
        return sum(
            findings(customers(seed), features=["u", "v"], metric="bias", **options).height > 0
            for seed in range(20)
        )

    assert runs() >= 18
    assert runs(cluster="who") <= 1


def test_a_search_with_clusters_still_finds_a_real_spot():
    frame = customers(0).with_columns(a=pl.col("a") + 3 * (pl.col("u") > 0.5))
    assert findings(frame, features=["u", "v"], cluster="who")["segment"][0].startswith("u ≥ 0.")


def test_a_search_against_a_baseline_finds_the_regression_and_not_the_hard_rows():
    hard, regressed = 1 + 4 * (pl.col("z") > 0.5), 1 + (pl.col("x") > 0.8)
    frame = equal_models("normal", 1, 8000).with_columns(
        a=pl.col("y") + (pl.col("a") - pl.col("y")) * hard * regressed,
        b=pl.col("y") + (pl.col("b") - pl.col("y")) * hard,
    )
    assert findings(frame, features=["x", "z"], depth=1)["segment"][0].startswith("z ≥")
    (row,) = findings(frame, features="x", baseline="b").to_dicts()
    inside = frame.filter(rm.segment_filter(row["filter"]))
    assert inside["x"].min() == pytest.approx(0.8, abs=0.02)
    assert (row["value"], row["baseline_value"]) == pytest.approx(
        [(inside[m] - inside["y"]).abs().mean() for m in "ab"]
    )
    assert findings(frame, predicted="b", features="x", baseline="a").is_empty()


def test_a_search_allows_for_every_model_and_segment():
    frame = equal_models("normal", 1, 2000).with_columns(
        a=pl.col("a") + 0.7 * (pl.col("x") > 0.5), again=pl.lit(0)
    )
    alone = findings(frame, features="x")["p_adjusted"][0]
    twice = pl.concat([frame, frame.with_columns(again=pl.lit(1))])
    several = findings(
        twice, predicted=["a", "b", pl.col("a").alias("c")], features="x", by="again"
    )
    assert several["p_adjusted"][0] / alone == pytest.approx(6)


def fees():
    rng = np.random.default_rng(0)
    fee = np.concatenate([np.zeros(9000), np.full(500, 9.99), rng.uniform(10, 80, 500)])
    return pl.DataFrame(
        {"fee": fee, "y": 1.0, "a": 1 + rng.normal(size=10_000) * np.where(fee == 9.99, 6, 1)}
    )


def test_a_common_value_gets_a_bin_to_itself():
    found = findings(fees(), features="fee")
    assert fees().filter(rm.segment_filter(found["filter"][0]))["fee"].to_list() == [9.99] * 500
    sizes = fees().reg.calibration("a", "y", feature="fee")["n"].to_list()
    assert sizes[:2] == [9000, 500]
    assert len(sizes) >= 6


def test_the_last_datetime_gets_a_bin():
    ends = [dt.datetime(2024, 1, 1), dt.datetime.max] * 100
    frame = pl.DataFrame({"end": ends, "y": 0, "a": [1, 8, 2, 9] * 50})
    assert findings(frame, features="end")["segment"][0].startswith("end = 9999-12-31")


def test_nested_ranges_of_one_cause_are_listed_once():
    rng, n = np.random.default_rng(0), 60_000
    frame = pl.DataFrame(
        {
            "carrier": rng.choice(list("abcdef"), n),
            "distance": rng.random(n),
            "y": rng.normal(size=n),
        }
    )
    lean = pl.col("carrier").replace_strict({"a": 1.0, "b": 0.9, "c": 0.8}, default=0.0)
    found = findings(
        frame.with_columns(a=lean * (1 + pl.col("distance") / 2)),
        features=["carrier", "distance"],
        metric="bias",
    )
    assert [found["segment"].str.contains(f"carrier = {name}").sum() for name in "abc"] == [1, 1, 1]


FEATURES = cs.starts_with("x")


@pytest.mark.slow
def test_a_planted_pair_comes_first_and_without_its_near_copies():
    found = 0
    for seed in range(10):
        frame = rows_with_planted_segment(20_000, seed)
        table = frame.reg.worst_segments("y", "p", features=FEATURES)
        found += finds_planted_segment(frame, table) and table["p_adjusted"][1] > 0.05
    assert found >= 9


@pytest.mark.slow
def test_nothing_planted_gives_no_finding():
    tables = (
        rows_with_planted_segment(3000, seed, 1.0).reg.worst_segments(
            "y", "p", features=FEATURES, top=1
        )
        for seed in range(40)
    )
    assert sum(table["p_adjusted"].item() < 0.05 for table in tables) <= 2


def test_two_separate_weak_spots_are_both_listed():
    frame = rows_with_planted_segment(20_000, 0).with_columns(
        p=rm.error("y", "p") * (1 + (pl.col("x3") > 0.9)), y=0
    )
    first, second = frame.reg.worst_segments("y", "p", features=FEATURES, top=2)["segment"]
    assert first.startswith("x3 ≥ 0.9")
    assert "x0" in second


@pytest.mark.slow
@weighted_or_not
@pytest.mark.parametrize("metric", ["mae", "rmse", "bias", rm.within.with_options(tolerance=1)])
@pytest.mark.parametrize("depth", [1, 3])
def test_each_filter_selects_the_rows_behind_its_figures(weights, metric, depth):
    t, frame = pl.col("t"), sample(3000)
    features = {
        "number": pl.when(t % 7 > 0).then((pl.col("q") / 3).cast(pl.Float32)).otherwise(math.nan),
        "few": pl.col("g").cast(pl.Decimal(5, 1)),
        "^odd.*$": pl.when(t % 5 > 0).then(pl.format("{}'", t**2 % 211 // 20)).cast(pl.Categorical),
        "day": t.cast(pl.Date),
        "moment": (t * 10**10).cast(pl.Datetime("us", "Asia/Seoul")),
        "clock": (t * 10**10).cast(pl.Time),
        "wait": (t * 1234).cast(pl.Duration("ms")),
        "flag": t % 3 == 0,
        "nothing": None,
    }
    frame = frame.with_columns(pl.when(t % 11 > 0).then("p"), **features)
    for chosen in ([name] for name in features) if depth == 1 else [features]:
        table = frame.lazy().reg.worst_segments(
            "y",
            "p",
            features=cs.by_name(*chosen),
            weights=weights,
            metric=metric,
            depth=depth,
            top=3,
        )
        assert table.height or chosen == ["nothing"]
        for row in table.iter_rows(named=True):
            inside = rm.segment_filter(row["filter"]).alias("inside")
            rest, own = frame.reg.evaluate(
                "y", "p", by=inside, weights=weights, metrics=metric
            ).rows()
            assert (row["n"], row["value"], row["rest_value"]) == pytest.approx(
                (own[1], own[3], rest[3])
            )
            assert (abs(own[3]) > abs(rest[3])) == isinstance(metric, str)


@pytest.mark.parametrize(
    ("inside", "outside", "words"),
    [
        ([None], ["a", "b"], "x is missing"),
        ([math.nan], [1.0, 2.0], "x is missing"),
        ([3], [1, 2, 4], "x = 3"),
        ([f"id{i}" for i in range(100)], ["a", "b"], "x is a rare value"),
        ([dt.date(2024, 5, 1), dt.date(2024, 6, 1)], [dt.date(2024, 1, 1)], "x ≥ 2024-05-01"),
    ],
)
def test_segments_in_words(inside, outside, words):
    values = (inside * 100)[:100] + (outside * 300)[:300]
    frame = pl.DataFrame({"x": values, "y": [8, 9, 9, 8] * 25 + [1, 2, 2, 1] * 75})
    assert frame.reg.worst_segments("y", 0, features="x")["segment"][0] == words


def test_a_wild_row_does_not_spoil_the_rest_value():
    frame = pl.DataFrame({"x": [0] * 50 + [1] * 50, "y": [1e12] + [1.0] * 99})
    assert frame.reg.worst_segments("y", 0, features="x", metric="rmse")["rest_value"][0] == 1


def test_search_by_model_and_key_beyond_one_sample():
    frame = rows_with_planted_segment(250_000, 1).with_columns(
        half=pl.int_range(pl.len()) % 5 > 0, perfect="y"
    )
    table = frame.reg.worst_segments("y", ["perfect", "p"], features=["x0", "x1"], by="half", top=1)
    assert table["half", "model"].rows() == [(False, "p"), (True, "p")]
    for half, n, text in table["half", "n", "filter"].rows():
        assert frame.filter(rm.segment_filter(text), half=half).height == n
    assert finds_planted_segment(frame, table)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"depth": 6}, ValueError, "limit is 25,000,000"),
        ({"metric": "r2"}, ValueError, "r2 is not an average"),
        ({"features": pl.col("x0") + 1}, TypeError, "must be columns"),
        ({"features": cs.date()}, ValueError, "matches no column"),
        ({"predicted": math.nan}, ValueError, "audit"),
        ({"weights": -1}, ValueError, "audit"),
        ({"metric": rm.mase.with_options(scale=0)}, ValueError, "audit"),
    ],
)
def test_search_refusals(options, error, message):
    with pytest.raises(error, match=message):
        rm.worst_segments(
            rows_with_planted_segment(100, 0),
            **{"actual": "y", "predicted": "p", "features": FEATURES} | options,
        )


def demand(seed, factor=1, shift=0):
    """Intermittent sales in stores of two sizes. Store 3 of the small ones may be planted."""
    rng, store = np.random.default_rng(seed), np.arange(8000) % 8
    size = np.where(store < 4, 1, 50)
    y = size * rng.poisson(1.5, 8000)
    error = size * (rng.normal(size=8000) * np.where(store == 3, factor, 1) + shift * (store == 3))
    return pl.DataFrame(
        {"y": y, "a": y + error, "store": store.astype(str), "x": rng.random(8000)}
    ).with_columns(w=1 + pl.col("x"))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("metric", "fault"), [("wape", {"factor": 2}), ("relative_bias", {"shift": 1})]
)
def test_a_share_of_the_actual_finds_the_small_store_that_is_off(metric, fault, weights):
    frame = demand(0, **fault)
    found = findings(frame, features=["store", "x"], metric=metric, weights=weights)
    assert found["segment"][0] == "store = 3"
    error, w = pl.col("a") - pl.col("y"), pl.col(weights) if weights else 1
    share = ((error.abs() if metric == "wape" else error) * w).sum() / (pl.col("y") * w).sum()
    expected = frame.group_by(is_rest=pl.col("store") != "3").agg(share).sort("is_rest")["a"]
    assert found["value", "rest_value"].row(0) == pytest.approx(expected.to_list())
    quiet = findings(demand(0), features=["store", "x"], metric=metric, weights=weights)
    assert quiet.is_empty()


def test_by_coverage_the_least_covered_come_first():
    half_width = pl.when(pl.col("x") < 0.5).then(9).when(pl.col("x") > 0.9).then(1).otherwise(1.64)
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"y": rng.normal(size=5000), "x": rng.random(5000), "a": 0})
    metric = rm.coverage.with_options(lower=-half_width, upper=half_width)
    found = findings(frame, features="x", metric=metric)
    assert found.height
    assert (found["value"] < found["rest_value"]).all()
    chart = frame.reg.plot.segments("y", "a", by=rm.bands(frame, "x", 10), metric=metric, top=1)
    assert "x ≥ 0." in chart.to_json(ensure_ascii=False)


def test_the_significant_segments_of_all_models_come_first_and_show_whole_in_a_notebook():
    name = "a <feature> with a name that Polars would cut"
    frame = equal_models("normal", 1, 2000).with_columns(
        pl.col("x").alias(name), b=pl.col("b") + 9 * (pl.col("x") > 0.5)
    )
    table = frame.reg.worst_segments("y", ["a", "b"], features=[name, "z"])
    is_significant = table["p_adjusted"] < 0.05
    assert (table["model"][0], is_significant[0], "a" in table["model"]) == ("b", True, True)
    assert is_significant.is_sorted(descending=True)
    assert all(html.escape(label) in table.head(3)._repr_html_() for label in table["segment"][:3])
    assert "<feature>" not in table._repr_html_()
    assert pickle.loads(pickle.dumps(table)).equals(table)
