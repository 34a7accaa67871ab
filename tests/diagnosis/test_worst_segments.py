"""Segment search, calibration, decomposition and concentration."""

import datetime as dt
import math

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given
from model_diagnostics import scoring
from scipy import stats
from segment_search import finds_the_plant, planted
from support import assert_tables_match, frames, same, sample, weighted_or_not

import polars_regmetrics as rm

FEATURES = cs.starts_with("x")


def test_a_planted_pair_comes_first_and_without_its_near_copies():
    found = 0
    for seed in range(10):
        frame = planted(20_000, seed)
        table = frame.reg.worst_segments("y", "p", features=FEATURES)
        found += finds_the_plant(frame, table) and table["p_adjusted"][1] > 0.05
    assert found >= 9


def test_nothing_planted_gives_no_finding():
    tables = (
        planted(3000, seed, 1.0).reg.worst_segments("y", "p", features=FEATURES, top=1)
        for seed in range(40)
    )
    assert sum(table["p_adjusted"].item() < 0.05 for table in tables) <= 2


def test_two_separate_weak_spots_are_both_listed():
    frame = planted(20_000, 0).with_columns(p=rm.error("y", "p") * (1 + (pl.col("x3") > 0.9)), y=0)
    first, second = frame.reg.worst_segments("y", "p", features=FEATURES, top=2)["segment"]
    assert first.startswith("x3 ≥ 0.9")
    assert "x0" in second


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
    frame = planted(250_000, 1).with_columns(half=pl.int_range(pl.len()) % 5 > 0, perfect="y")
    table = frame.reg.worst_segments("y", ["perfect", "p"], features=["x0", "x1"], by="half", top=1)
    assert table["half", "model"].rows() == [(False, "p"), (True, "p")]
    for half, n, text in table["half", "n", "filter"].rows():
        assert frame.filter(rm.segment_filter(text), half=half).height == n
    assert finds_the_plant(frame, table)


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
            planted(100, 0), **{"actual": "y", "predicted": "p", "features": FEATURES} | options
        )


@weighted_or_not
def test_calibration_by_prediction(weights):
    frame = sample(2000).with_columns(pl.when(pl.col("t") > 0).then("p"))
    table = frame.reg.calibration("y", "p", bins=5, weights=weights)
    assert table["n"].to_list() == pytest.approx([400] * 5, abs=20)
    ordered, start = frame.drop_nulls().sort("p"), 0
    for row in table.iter_rows(named=True):
        part, start = ordered.slice(start, row["n"]), start + row["n"]
        means = np.average(part["p", "y"], axis=0, weights=part[weights] if weights else None)
        assert (row["mean_predicted"], row["mean_actual"]) == pytest.approx(means)
        if not weights:
            gap = stats.ttest_1samp(part["y"] - part["p"], 0).confidence_interval()
            bounds = np.array([row["lower"], row["upper"]]) - row["mean_predicted"]
            assert bounds == pytest.approx(gap, abs=0.15 * (gap.high - gap.low))
    assert start == 1999


def test_a_bin_without_events_has_no_bounds():
    with pytest.warns(rm.RegmetricsWarning, match="1 of 1 bin could not be judged"):
        table = sample(200).reg.calibration(0, pl.col("q") / 100, bins=1)
    assert table["bin", "lower", "upper"].rows() == [("q / 100 is known", None, None)]


def test_calibration_by_feature_model_and_key():
    frame = sample(600).with_columns(pl.when(pl.col("t") % 4 > 0).then("h"))
    table = frame.lazy().reg.calibration("y", ["p", "base"], feature="h", by="g")
    assert table["bin"][:3].to_list() == ["h = a", "h = b", "h is missing"]
    means = frame.group_by("g", "h").agg(pl.mean("base")).sort("g", "h", nulls_last=True)
    assert table.filter(model="base")["mean_predicted"].to_list() == pytest.approx(
        means["base"].to_list()
    )
    assert sample().clear().reg.calibration("y", "p").is_empty()


@weighted_or_not
@pytest.mark.parametrize(
    ("metric", "peer"),
    [
        ("mse", scoring.SquaredError()),
        ("poisson_deviance", scoring.PoissonDeviance()),
        ("gamma_deviance", scoring.GammaDeviance()),
        (rm.tweedie_deviance.with_options(power=1.5), scoring.HomogeneousExpectileScore(0.5)),
    ],
)
def test_decomposition_agrees_with_model_diagnostics(weights, metric, peer):
    frame = sample(500).with_columns(pl.col("p").round(1))
    table = frame.lazy().reg.decompose("y", ["p", "base"], by="h", weights=weights, metric=metric)
    for row in table.iter_rows(named=True):
        part = frame.filter(h=row["h"])
        w = part[weights].to_numpy() if weights else None
        theirs = scoring.decompose(part["y"], part[row["model"]], w, scoring_function=peer)
        assert [row[name] for name in theirs.columns] == pytest.approx(theirs.row(0), rel=1e-9)


@pytest.mark.parametrize(("exact_rows", "rel"), [(300_000, 1e-9), (1000, 1e-2)])
def test_decomposition_with_a_long_tail(exact_rows, rel, monkeypatch):
    monkeypatch.setattr("polars_regmetrics._diagnosis.decomposition.EXACT_ROWS", exact_rows)
    rng = np.random.default_rng(0)
    p = rng.lognormal(0, 2, 300_000)
    frame = pl.DataFrame({"y": p * rng.gamma(100, 0.01, len(p)), "p": p})
    theirs = scoring.decompose(frame["y"], frame["p"], scoring_function=scoring.SquaredError())
    assert_tables_match(frame.reg.decompose("y", "p").select(theirs.columns), theirs, rel)


def test_decomposition_at_the_edges():
    counts = pl.DataFrame({"y": [0, 0, 2, 2], "p": [1, 1, 2, 2]})
    split = counts.reg.decompose("y", "p", metric="poisson_deviance").row(0)
    assert split == pytest.approx((4, 1, 1, 2 * math.log(2), 2 * math.log(2)))
    assert counts.clear().reg.decompose("y", "p").row(0) == (0, None, None, None, None)
    assert counts.reg.decompose(0, "p").row(0) == (4, 2.5, 2.5, 0, 0)
    with pytest.warns(rm.RegmetricsWarning, match="came out NaN"):
        assert all(map(math.isnan, counts.reg.decompose("y", "p", weights=-1).row(0)[1:]))
    with pytest.raises(ValueError, match="'mse' or a deviance"):
        counts.reg.decompose("y", "p", metric="mae")


def check_concentration(frame, weights=None):
    table = frame.reg.concentration("y", "p", by="g", weights=weights)
    counted = frame.with_columns(rm.absolute_error("y", "p")).drop_nulls("absolute_error")
    assert table.height == 3 * counted["g"].n_unique()
    for g, worst, rows, *shares in table.rows():
        part = counted.filter(pl.col("g").eq_missing(g)).sort("absolute_error", descending=True)
        assert rows == math.ceil(round(worst * len(part), 9))
        for power, share in enumerate(shares, 1):
            errors = part["absolute_error"] ** power * (part[weights] if weights else 1)
            assert same(share, errors[:rows].sum() / errors.sum() if errors.sum() else None)


@given(frames(60))
def test_concentration_with_ties_and_nulls(frame):
    check_concentration(frame)


@weighted_or_not
def test_concentration_is_exact(weights):
    check_concentration(sample(50_000), weights)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_concentration_of_bad_data_is_nan(bad):
    with pytest.warns(rm.RegmetricsWarning, match="came out NaN"):
        table = pl.DataFrame({"y": [1.0, 2.0, bad]}).reg.concentration("y", 0)
    assert table["squared_share"].is_nan().all()


def test_worst_rows():
    frame = pl.DataFrame({"y": [1, 9, 3, None, 50], "p": [5, 4, 3, 99, 0], "w": [1, 1, 1, 1, 0]})
    query = frame.cast(pl.UInt8).lazy().reg.worst_rows("y", "p", weights="w", top=2)
    assert query.collect().rows() == [(9, 4, 1, -5.0), (1, 5, 1, 4.0)]
    with pytest.raises(ValueError, match="one model"):
        frame.reg.worst_rows("y", ["p", "w"])
    with pytest.raises(ValueError, match="two columns named 'error'"):
        frame.with_columns(error=1).reg.worst_rows("y", "p")


@pytest.mark.parametrize("table", [rm.concentration, rm.decompose])
def test_many_segments_through_files_give_the_same(table, monkeypatch):
    arguments = {
        "frame": sample(600),
        "actual": "y",
        "predicted": ["p", "base"],
        "by": pl.col("t") % 30,
    }
    expected = table(**arguments)
    monkeypatch.setattr("polars_regmetrics._engine.partitions.PARTITION_ROWS", 300)
    assert_tables_match(table(**arguments), expected)


@pytest.mark.parametrize("baseline", [None, "base"])
def test_lift_has_bins_of_equal_weight_and_their_totals(baseline):
    frame = sample(4000).with_columns(w=pl.col("p") ** 2)
    table = frame.reg.lift("y", "p", weights="w", bins=4, baseline=baseline)
    assert (table["weight"] / frame["w"].sum()).to_list() == pytest.approx([0.25] * 4, abs=0.02)
    ordered, start = frame.sort(pl.col("p") / (pl.col(baseline) if baseline else 1)), 0
    for row in table.iter_rows(named=True):
        part, start = ordered.slice(start, row["n"]), start + row["n"]
        y, p, base = (part[name].dot(part["w"]) for name in ("y", "p", "base"))
        assert (row["actual"], row["expected"], row["ratio"]) == pytest.approx((y, p, y / p))
        assert row.get("baseline_expected", base) == pytest.approx(base)
        assert row["lower"] < y / p < row["upper"]
    assert start == 4000


def test_an_outlier_does_not_move_the_edge_between_two_bins():
    frame = sample(1000).with_columns(p=pl.when(t=0).then(-1e6).otherwise(1 + pl.col("q")))
    assert frame.reg.lift("y", "p", bins=2)["n"].to_list() == pytest.approx([500, 500], abs=30)
