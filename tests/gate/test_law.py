"""The gate's laws: larger errors never clear a rule, and nothing passes unseen."""

import numpy as np
import polars as pl
import pytest
import real
from hypothesis import event, example, given, note
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from simulated import LOSS_METRICS, breaches, gate_case
from support import published

SIZES = st.sampled_from([0, 0.5, 1, 1.01, 2, 3, 50, 1e6])
ERRORS = st.integers(-200, 200).map(lambda hundredths: hundredths / 100)
OUTLIER_FACTORS = st.sampled_from([1, 1, 3, 20])
GROWTHS = st.sampled_from([0, 0.001, 0.05, 1, 10, 100, 1e4, 1e8])


@st.composite
def gate_cases(draw, pairs=1, segment_counts=(1, 2, 3)):
    """Draw rows with some pairs of models, and rules for `check`.

    In pair `i`, the model `worse i` has the errors of `new i`, with some of them made larger.
    """
    n = draw(st.sampled_from([6, 15, 40, 150]))

    def column(values):
        return np.array(draw(st.lists(values, min_size=n, max_size=n)))

    def sparse_column(values, usual):
        return draw(arrays(float, n, elements=values, fill=st.just(usual)))

    segment = column(st.integers(0, draw(st.sampled_from(segment_counts)) - 1))
    unit = column(st.integers(0, draw(st.sampled_from([2, 4, 6, 19]))))
    if draw(st.sampled_from(["amounts"] * 5 + ["claims"])) == "amounts":
        y = 20 + 3 * column(ERRORS)
    else:
        y = sparse_column(st.integers(0, 100), usual=0)
    old_error = column(ERRORS) * sparse_column(OUTLIER_FACTORS, usual=1)
    own_error = column(ERRORS)
    columns = {
        "segment": segment,
        "unit": unit,
        "w": column(st.sampled_from([1, 0.1, 0.7, 2, 15])).astype(float),
        "y": y,
        "old": y + old_error,
    }
    for i in range(pairs):
        factors = draw(st.tuples(*[st.sampled_from([0.5, 0.9, 1, 1.05, 1.3, 3])] * 3))
        error = old_error + draw(st.sampled_from([0, 0.05, 1])) * own_error
        error *= np.array(factors)[segment]
        growth = draw(arrays(float, n, elements=GROWTHS))
        growth *= draw(st.sampled_from([1, unit == unit[0], np.arange(n) == 0]))
        columns[f"new {i}"] = y + error
        columns[f"worse {i}"] = y + error * (1 + growth)
    frame = pl.DataFrame(columns)
    if draw(st.booleans()):
        has_baseline = column(st.sampled_from([True] * 4 + [False]))
        frame = frame.with_columns(pl.when(pl.lit(has_baseline)).then("old"))

    metric, usual_limit = draw(st.sampled_from(LOSS_METRICS))
    rules = {
        "baseline": "old",
        "metric": metric,
        "margin": draw(st.sampled_from([0, 0.02, 0.3])),
        "limits": {metric: usual_limit * draw(st.integers(70, 130)) / 100},
        "by": "segment",
        "weights": draw(st.sampled_from([None, "w"])),
    }
    units = draw(st.sampled_from([{}, {"cluster": "unit"}, {"per": "unit"}, {"folds": "unit"}]))
    if "folds" in units and np.unique_counts(unit).counts.min() < 20:  # small folds are refused
        units = {"per": "unit"}
    note(f"rows: {frame.to_dict(as_series=False)}")
    return frame, rules | units


@given(gate_cases(pairs=5))
def test_the_law_on_random_data(case):
    broken, failed_rules = breaches(*case)
    event(f"a rule fails before the errors grow: {failed_rules > 0}")
    assert broken.is_empty()


def test_the_law_for_a_limit_on_a_score_that_may_be_negative():
    frame, rules = gate_case(785, pairs=10)
    assert rules["metric"].name == "log_score_normal"
    assert breaches(frame, rules)[0].is_empty()


@pytest.mark.slow
@given(
    st.lists(st.tuples(SIZES, SIZES, SIZES, st.integers(0, 6)), min_size=1, max_size=14),
    st.sampled_from(["mae", "rmse", "bias"]),
    st.sampled_from([{}, {"cluster": "unit"}, {"per": "unit"}]),
    st.sampled_from([0, 0.02]),
)
@example([(1, 0.5, 0.5, 0), (1, 1, 0, 1)], "mae", {}, 0)  # larger errors that match the baseline's
@example([(1, 2, 0, i) for i in range(6)] + [(1, 2, 1e18, 6)], "mae", {"per": "unit"}, 0.02)
@example([(1, 3, 0, 0), (1, 3, 0, 1), (1, 3, 1e6, 2)], "bias", {}, 0)
@example([(1, 2, 0, i) for i in range(6)] + [(1, 2, float("inf"), 6)], "rmse", {}, 0.02)
def test_the_law_with_ties_and_wild_values(rows, metric, units, margin):
    frame = pl.DataFrame(
        rows, dict.fromkeys(["old", "new 0", "more", "unit"], pl.Float64), orient="row"
    )
    frame = frame.with_columns((pl.col("new 0") + pl.col("more")).alias("worse 0"), y=0, g=0)
    rules = {
        "baseline": "old",
        "metric": metric,
        "margin": margin,
        "limits": {metric: 1},
        "by": "g",
    }
    broken, _ = breaches(frame, rules | units)
    # A bias may pass by matching the baseline's, as errors that are too high can only add to it.
    assert broken.filter((pl.col("level") == 1) | (metric != "bias")).is_empty()


@pytest.mark.slow
@given(
    gate_cases(segment_counts=(3, 2)),
    st.sampled_from(["worse 0", "new 0"]),
    st.sampled_from([0, 3, 1e6]),
    st.booleans(),
)
def test_one_segments_predictions_change_no_other_segments_status(case, model, factor, bias):
    frame, rules = case
    if bias:
        rules = rules | {"metric": "bias", "limits": {"bias": 0.2}}

    def statuses(predicted):
        table = frame.reg.check("y", predicted.alias("p"), **rules).table
        return table.filter(pl.col("segment") > frame["segment"].min())["status"].to_list()

    is_first = pl.col("segment") == pl.col("segment").min()
    expected = statuses(real.scaled(model, 1))
    event(f"another segment fails: {'fail' in expected}")
    assert statuses(real.scaled(model, pl.when(is_first).then(factor).otherwise(1))) == expected


@st.composite
def gappy_frames(draw):
    """A model that is better in every row, beside a baseline and labels that have gaps."""
    n = draw(st.integers(12, 40))

    def column(values):
        return draw(st.lists(values, min_size=n, max_size=n))

    frame = pl.DataFrame(
        {
            "y": column(st.integers(1, 20)),
            "error": column(st.integers(1, 9)),
            "lacks": column(st.sampled_from([""] * 4 + ["old", "y"])),
            "shop": column(st.integers(0, 3)),
            "till": column(st.integers(0, 2)),
            "day": [i % 6 for i in range(n)],
        }
    )
    y, error, lacks = pl.col("y"), pl.col("error"), pl.col("lacks")
    return frame.with_columns(
        new=y + error / 2,
        old=pl.when(lacks != "old").then(y + error),
        y=pl.when(lacks != "y").then(y),
    )


RULES = st.fixed_dictionaries(
    {
        "baseline": st.just("old"),
        "metric": st.sampled_from(["mae", "rmse", "r2"]),
        "margin": st.sampled_from([0, 0.3]),
    },
    optional={"cluster": st.just("day"), "limits": st.just({"mae": 30})},
)


@pytest.mark.slow
@given(gappy_frames(), RULES, st.sampled_from([1e6, None, float("nan")]), st.data())
def test_no_row_with_an_actual_passes_unseen(frame, rules, prediction, data):
    paired = frame.filter(lacks="")
    has_few_pairs = paired.height < frame["y"].count() / 2
    has_no_score = rules["metric"] == "r2" and paired["y"].n_unique() == 1
    for lacks in sorted({"", "old"} & set(frame["lacks"])):
        row = data.draw(st.sampled_from((frame["lacks"] == lacks).arg_true().to_list()))
        spoilt = frame.with_columns(frame["new"].clone().scatter(row, prediction))
        if prediction is None:
            rule, words = "data", "no prediction for 1 of"
        elif np.isnan(prediction):
            rule, words = "data", "'new' is NaN (1 row)"
        elif has_few_pairs:
            rule, words = "baseline", "both predict only"
        elif has_no_score:
            rule, words = "baseline", "there is no score"
        elif lacks == "old":
            rule, words = "rows without a baseline", "shown to be beyond"
        else:
            rule, words = "baseline", "beyond the threshold"
        table = spoilt.reg.check("y", "new", **rules).table
        ((status, reason),) = table.filter(rule=rule)["status", "reason"].rows()
        assert status == "fail"
        assert words in reason


@pytest.mark.slow
@given(gappy_frames(), RULES, st.data())
def test_no_row_with_an_actual_passes_for_lack_of_a_weight(frame, rules, data):
    row = data.draw(st.integers(0, frame.height - 1))
    frame = frame.with_columns(frame["y"].scatter(row, 1), w=frame["error"].scatter(row, None))
    summary = frame.reg.summarize("y", ["new", "old"], weights="w", by="day")
    labelled = frame["y"].count()
    for check in (
        frame.reg.check("y", "new", weights="w", **rules),
        summary.check(**rules | {"cluster": "day"}),
    ):
        (reason,) = check.table.filter(rule="data", status="fail")["reason"]
        assert f"no weight for 1 of {labelled} row" in reason


@pytest.mark.slow
@given(gappy_frames(), RULES, st.sampled_from([2.5, 5, 30]))
def test_a_key_added_at_either_end_never_clears_a_failure(frame, rules, factor):
    frame = frame.with_columns(new=real.scaled("new", pl.when(shop=0).then(factor).otherwise(1)))

    def failures(by):
        failed = frame.reg.check("y", "new", by=by, **rules).table.filter(status="fail")
        return set(failed["shop", "level", "rule"].rows())

    alone = failures("shop")
    assert alone <= failures(["shop", "till"])
    assert alone <= failures(["till", "shop"])


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in real.PLANTED if "1.15" not in case])
def test_planted_faults_in_real_weeks_of_flights(case):
    published("predictions", "flights.parquet")
    weeks = real.flight_weeks()[10::20]
    assert [real.carrier_fails(week, case, "rmse") for week in weeks] == [case != "as it is"] * 3
