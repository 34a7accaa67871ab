"""Metrics of the user's own get the rules of the built-in ones."""

import math

import polars as pl
import pytest
from support import sample, weighted_or_not

import polars_regmetrics as rm


@rm.loss(columns=["price"])
def cost(actual, predicted, *, price, under=3.0):
    miss = predicted - actual
    return price * pl.when(miss < 0).then(-under * miss).otherwise(miss)


@rm.loss(better="higher", range=(0, 1))
def over(actual, predicted):
    return predicted > actual


FRAME = pl.DataFrame(
    {"y": [5, 5, 5, 9], "p": [3, 6, None, 0], "w": [1, 3, 1, 0], "price": [1, 2, 1, 1]}
).cast(pl.UInt8)


def test_a_loss_gets_casts_nulls_weights_options_and_names():
    result = FRAME.select(cost("y", "p", price="price", weights="w"), over("y", ["p"], weights="w"))
    assert result.row(0) == ((6 + 3 * 2) / 4, 0.75)
    assert result.columns[0] == "cost"
    assert FRAME.select(cost("y", "p", price=1, under=1)).item() == 4


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_bad_data_shows_through_a_comparison(bad):
    assert math.isnan(
        pl.DataFrame({"y": [1.0, 2.0], "p": [bad, 3.0]}).select(over("y", "p")).item()
    )


@weighted_or_not
def test_a_loss_that_is_null_for_a_row_gives_nan(weights):
    @rm.loss
    def partial(actual, predicted):
        return pl.when(predicted > actual).then(1.0)

    assert math.isnan(FRAME.select(partial("y", "p", weights=weights)).item())


@weighted_or_not
def test_reductions_agree_with_the_built_in_metrics(weights):
    @rm.metric(better="higher")
    def two_pass_r2(rows, actual, predicted):
        spread = rows.mean((actual - rows.mean(actual)) ** 2)
        return 1 - rows.divide(rows.mean((actual - predicted) ** 2), spread, "flat")

    both = sample().select(m("y", "p", weights=weights) for m in (two_pass_r2, rm.r2)).row(0)
    assert both[0] == pytest.approx(both[1])


@pytest.mark.parametrize("reduction", ["min", "max", "mean", "variance"])
def test_a_row_outside_the_domain_shows_through_any_reduction(reduction):
    @rm.metric
    def of_positives(rows, actual, predicted):
        rows.require(predicted > 0, "a prediction is 0 or less")
        return getattr(rows, reduction)(actual)

    parts = [part.reg.summarize("y", "p", metrics=of_positives) for part in FRAME.iter_slices(2)]
    with pytest.warns(RuntimeWarning, match="audit"):
        assert math.isnan(parts[0].merge(parts[1]).evaluate()["of_positives"].item())
    assert math.isnan(FRAME.select(of_positives("y", "p")).item())


@weighted_or_not
def test_sorting_does_not_hide_a_nan_term(weights):
    @rm.metric
    def median_log(rows, actual, predicted):
        return rows.quantile(actual.log(), 0.5)

    @rm.metric
    def ranked_log(rows, actual, predicted):
        return rows.mean(rows.rank(actual.log()))

    frame = pl.DataFrame({"y": [-1, 2, 3, 4, 5], "w": 1})
    values = frame.select(m("y", 0, weights=weights) for m in (median_log, ranked_log)).row(0)
    assert all(map(math.isnan, values))


@pytest.mark.parametrize("weights", [None, 0.1])
@pytest.mark.parametrize(("level", "expected"), [(0, 1), (0.1, 3.5), (0.25, 8), (1, 30)])
def test_quantiles(weights, level, expected):
    @rm.metric
    def tail(rows, actual, predicted):
        return rows.quantile(actual - predicted, level)

    assert (
        pl.Series(range(1, 31)).to_frame("y").select(tail("y", 0, weights=weights)).item()
        == expected
    )


def test_mistakes_in_a_definition_are_explained():
    @rm.metric
    def unweighted(rows, actual, predicted):
        return (actual - predicted).mean()

    with pytest.raises(TypeError, match="through `rows`"):
        unweighted("y", "p")
    averaged = rm.loss(lambda actual, predicted: (actual - predicted).mean())
    with pytest.raises(TypeError, match="its own row alone"):
        FRAME.reg.evaluate("y", "p", metrics=averaged)
    with pytest.raises(TypeError, match=r"\(rows, actual, predicted\)"):
        rm.metric(lambda actual, predicted: actual)
    with pytest.raises(ValueError, match="`better` must be"):
        rm.loss(better="small")(lambda actual, predicted: actual)


def test_a_minimum_shows_a_nan_in_a_table_although_a_variance_was_taken_first():
    """A variance asks for extremes too, and for those a NaN may be passed over."""

    @rm.metric(better="neither")
    def least_ratio(rows, actual, predicted):
        rows.variance(predicted / actual)
        return rows.min(predicted / actual)

    frame = pl.DataFrame({"y": [0, 1, 2], "p": [0, 2, 2]})
    with pytest.warns(rm.RegmetricsWarning, match="came out NaN"):
        assert frame.reg.evaluate("y", "p", metrics=least_ratio)["least_ratio"].is_nan().item()


@pytest.mark.parametrize("sorts", [False, True])
def test_dividing_each_row_keeps_the_groups_apart(sorts):
    @rm.metric
    def mean_share(rows, actual, predicted):
        centre = rows.quantile(actual, 0.5) if sorts else rows.mean(actual)
        return rows.mean(rows.divide(predicted, centre, "the actual is 0"))

    frame = pl.DataFrame({"g": [0, 1, 0, 1, 1], "y": 2, "p": [1, 2, 31, 40, 48]})
    table = frame.group_by("g").agg(mean_share("y", "p")).sort("g")
    assert table["mean_share"].to_list() == [8, 15]
