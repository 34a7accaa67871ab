"""`diebold_mariano`."""

import math

import polars as pl
import pytest
from scipy import stats
from simulated import equal_models
from support import (
    published,
    quietly,
    sample,
    weighted_or_not,
)

import polars_regmetrics as rm


def test_diebold_mariano_says_which_series_it_could_not_test():
    frame = equal_models("normal", 100, 28).with_columns(t=pl.int_range(2800) % 28)
    with pytest.warns(
        rm.RegmetricsWarning, match="tests could not be judged: .* variance"
    ) as caught:
        table = frame.reg.diebold_mariano(
            "y", "a", baseline="b", order_by="t", horizon=14, by="segment"
        )
    assert f"{table['p_value'].null_count()} of 100 tests" in str(caught[0].message)


def test_diebold_mariano_by_cluster_is_a_t_test_of_the_clusters():
    frame = equal_models("normal", 1, 500, clustered=True).with_columns(a=pl.col("a") + 0.5)
    means = frame.group_by("cluster").agg(((pl.col("a", "b") - pl.col("y")) ** 2).mean())
    table = frame.reg.diebold_mariano("y", "a", baseline="b", order_by="cluster", cluster="cluster")
    assert table["statistic"].item() == pytest.approx(
        stats.ttest_rel(means["a"], means["b"]).statistic
    )


def test_diebold_mariano_claims_nothing_from_rounding():
    frame = sample(1000).with_columns(base=pl.col("p") * (1 + 2e-16))
    assert (
        quietly(frame.reg.diebold_mariano, "y", "p", baseline="base", order_by="t")[
            "p_value"
        ].item()
        is None
    )


def test_diebold_mariano_reproduces_published_results():
    frame = published("diebold_mariano", "wwwusage_fitted.csv").sample(
        fraction=1, shuffle=True, seed=0
    )
    figures = published("diebold_mariano", "expected.csv").filter(varestimator="acf")
    assert figures.height
    for name, horizon, power, _, statistic, p_value in figures.rows():
        metric = {1: "mae", 2: "mse"}[power]
        table = frame.reg.diebold_mariano(
            "y", "ets", baseline="arima", order_by="t", horizon=horizon, by="sample", metric=metric
        )
        result = table.filter(sample=name)["statistic", "p_value"].row(0)
        assert result == pytest.approx((statistic, p_value), rel=1e-6)


@pytest.mark.filterwarnings("ignore:.*(left out of the comparison|could not be judged)")
def test_diebold_mariano_one_step_ahead_is_a_paired_t_test():
    frame = sample().with_columns(pl.when(pl.col("t") % 7 > 0).then("base"))

    def test(rows, **options):
        return rows.reg.diebold_mariano("y", "p", baseline="base", order_by="t", **options).row(0)

    both = frame.drop_nulls()
    expected = stats.ttest_rel(*((both[name] - both["y"]) ** 2 for name in ("p", "base")))
    for options in ({}, {"metric": "rmse"}, {"weights": 3}):
        assert test(frame, **options) == pytest.approx((len(both), *expected))
    assert test(pl.concat([frame, frame]))[1:] == pytest.approx(tuple(expected))
    weighted = both.with_columns(w=1 + pl.col("g"))
    repeated = weighted[[i for i, times in enumerate(weighted["w"]) for _ in range(times)]]
    assert test(weighted, weights="w", horizon=3)[1:] == pytest.approx(
        test(repeated, horizon=3)[1:]
    )
    assert test(frame, metric=rm.within.with_options(tolerance=2))[1] < 0
    assert test(frame.with_columns(base="p")) == (60, None, None)
    assert test(frame, horizon=60)[1:] == (None, None)
    with pytest.warns(RuntimeWarning, match="audit"):
        assert math.isnan(test(frame.with_columns(p=math.nan))[1])
    with pytest.raises(ValueError, match="r2 is not an average"):
        test(frame, metric="r2")
    with pytest.raises(TypeError, match="`order_by` is text"):
        test(frame.cast({"t": pl.String}))
    with pytest.raises(ValueError, match="`order_by` has nulls"):
        test(frame.with_columns(pl.col("t").shift()))


@weighted_or_not
@pytest.mark.filterwarnings("ignore:.*(left out of the comparison|could not be judged)")
def test_a_zero_scale_leaves_diebold_mariano_null_unless_the_data_is_bad(weights):
    frame = pl.DataFrame(
        {"t": range(6), "y": 0.0, "p": [1.0, 0, 1, 0, 1, 1], "base": [2, 3, 1] * 2, "w": [1, 2] * 3}
    ).with_columns(scale=pl.col("t").sign())
    mase = rm.mase.with_options(scale="scale")

    def test(rows, metric=mase):
        options = {"baseline": "base", "order_by": "t", "weights": weights, "metric": metric}
        return rows.reg.diebold_mariano("y", "p", **options).row(0)

    assert test(frame) == (6, None, None)
    left_out = frame.with_columns(pl.when(pl.col("t") > 0).then("base"))
    assert test(left_out) == pytest.approx(test(frame[1:], "mae"))
    if weights is None:  # the other rows have y = 0 and a scale of 1, so each loss is its forecast
        expected = stats.ttest_rel(frame["p"][1:], frame["base"][1:])
        assert test(left_out) == pytest.approx((5, *expected))
    for t in (0, 1):
        bad = frame.with_columns(p=pl.when(t=t).then(math.nan).otherwise("p"))
        with pytest.warns(RuntimeWarning, match="audit"):
            assert math.isnan(test(bad)[1])


def test_each_segment_can_have_its_own_horizon():
    frame, options = (
        sample(300).with_columns(h=pl.col("g") * 2 + 1),
        {"baseline": "base", "order_by": "t"},
    )
    expected = [
        frame.filter(h=h).reg.diebold_mariano("y", "p", horizon=h, **options)["statistic"].item()
        for h in (1, 3, 5)
    ]
    table = frame.reg.diebold_mariano("y", "p", by="h", horizon="h", **options)
    assert table["statistic"].to_list() == pytest.approx(expected)
    with pytest.raises(ValueError, match="same throughout a segment"):
        frame.reg.diebold_mariano("y", "p", horizon="h", **options)
