"""A summary decides exactly as its rows do, whatever they lack and however it was put together."""

import io
import math
import warnings
from dataclasses import dataclass
from typing import Any

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_tables_and_reasons_match, quietly

import polars_regmetrics as rm

MODELS = ["new", "old", "other"]
KEYS = ["day", "shop"]
LEVEL_SETS = [[0.25, 0.5, 0.75], [0.1, 0.5, 0.9], [0.5], [0.01, 0.99]]
SCALED = rm.mase.with_options(scale="scale")
OF_POINTS = [rm.mae, rm.rmse, rm.r2, rm.bias, rm.rmsle, rm.pearson, rm.max_error, SCALED]
OF_QUANTILES = [rm.weighted_interval_score, rm.mae]


@dataclass
class Data:
    frame: pl.DataFrame
    predicted: Any
    weights: str | None
    metrics: list


@st.composite
def data_sets(draw):
    """Cases on 6 to 9 days. Values lie on a binary grid, so that ties are exact."""
    days = draw(st.integers(6, 9))
    n = days * draw(st.integers(1, 7))

    def column(values):
        return pl.Series(draw(st.lists(values, min_size=n, max_size=n)), dtype=pl.Float64)

    def spoilt(series, value, most):
        return series.scatter(draw(st.lists(st.integers(0, n - 1), max_size=most)), value)

    def with_gaps(series):
        series = spoilt(series, None, draw(st.sampled_from([0, 2, n // 2])))
        return spoilt(series, math.nan, draw(st.sampled_from([0] * 7 + [1])))

    amounts = st.integers(1, 40)
    actual = column(draw(st.sampled_from([amounts, st.sampled_from([0] * 9 + [25])])))
    cases = pl.DataFrame(
        {
            "id": range(n),
            "day": [i % days for i in range(n)],
            "shop": column(st.integers(0, 1)),
            "w": spoilt(column(st.sampled_from([1, 2, 0.25, 0])), None, 1),
            "scale": spoilt(column(st.sampled_from([1, 2])), None, 2),
            **{model: with_gaps(actual + column(st.integers(-8, 24)) / 4) for model in MODELS},
            "y": with_gaps(actual),
        }
    )
    weights = draw(st.sampled_from([None, "w"]))
    form = draw(st.sampled_from(["wide", "long", "quantiles"]))
    choices = OF_QUANTILES if form == "quantiles" else OF_POINTS
    metrics = draw(st.lists(st.sampled_from(choices), min_size=2, max_size=2, unique=True))
    if form == "wide":
        return Data(cases, MODELS, weights, metrics)
    log = cases.unpivot(MODELS, index=pl.selectors.exclude(MODELS), variable_name="model")
    if form == "long":
        return Data(log, rm.long("value", model="model", row="id"), weights, metrics)
    levels = [LEVEL_SETS[0]] * log.height
    for row in draw(st.lists(st.integers(0, log.height - 1), max_size=3)):
        levels[row] = draw(st.sampled_from(LEVEL_SETS))
    rows = log.with_columns(level=pl.Series(levels)).explode("level", empty_as_null=False)
    rows = rows.with_columns(pl.col("value") + 8 * (pl.col("level") - 0.5))
    return Data(rows, rm.long("value", model="model", row="id", quantile="level"), weights, metrics)


def skipping(log):
    """A log without its null predictions, but for those that keep each case and model in it."""
    if "model" not in log.columns:
        return log
    is_first = pl.col("id").is_first_distinct() | pl.col("model").is_first_distinct()
    return log.filter(pl.col("value").is_not_null() | is_first)


def stored(summary):
    summary.write_parquet(file := io.BytesIO())
    return rm.read_summary(io.BytesIO(file.getvalue()))


def summary_in_parts(data, draw):
    """Split the cases, summarize and store each part, and merge those in any order."""
    count = data.frame["id"].n_unique()
    part_of = pl.Series(draw(st.lists(st.integers(0, 2), min_size=count, max_size=count)))
    parts = data.frame.with_columns(part=part_of[data.frame["id"]]).partition_by("part")
    options = {"by": KEYS, "weights": data.weights, "metrics": data.metrics}
    with warnings.catch_warnings(action="ignore", category=rm.RegmetricsWarning):
        summaries = [
            stored(skipping(p).reg.summarize("y", data.predicted, **options)) for p in parts
        ]
    first, *rest = draw(st.permutations(summaries))
    if rest and draw(st.booleans()):
        return first.merge(stored(rest[0].merge(*rest[1:])))
    return first.merge(*rest)


def outcome(call):
    """The result of a call or its error, and its warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = call()
        except ValueError as error:
            result = str(error)
    return result, [str(warning.message) for warning in caught]


def assert_same(of_summary, of_rows):
    (found, warned), (expected, warned_on_rows) = outcome(of_summary), outcome(of_rows)
    assert warned == warned_on_rows
    if isinstance(expected, str):
        assert found == expected
    elif isinstance(expected, rm.Check):
        assert_tables_and_reasons_match(found.table, expected.table, 1e-6)
        assert str(found).splitlines()[0] == str(expected).splitlines()[0]
    else:
        assert_tables_and_reasons_match(found, expected, 1e-6)


@pytest.mark.slow
@given(data_sets(), st.sampled_from([[], ["shop"]]), st.data())
def test_compare_check_and_monitor_give_the_same_as_on_the_rows(data, by, source):
    summary = summary_in_parts(data, source.draw)
    rows, columns = skipping(data.frame).reg, ("y", data.predicted)
    main, other = data.metrics
    rules = {"baseline": "old", "metric": main, "by": by, "cluster": "day"}
    assert_same(
        lambda: summary.compare(**rules),
        lambda: rows.compare(*columns, weights=data.weights, **rules),
    )
    rules |= {
        "margin": source.draw(st.sampled_from([0, 0.3])),
        "limits": {other: source.draw(st.sampled_from([0.3, 1.7, 30.1]))},
        "max_missing": source.draw(st.sampled_from([0, 0.11, 0.9])),
        "min_labelled": source.draw(st.sampled_from([0, 0.93])),
    }
    assert_same(
        lambda: summary.check(**rules),
        lambda: rows.check(*columns, weights=data.weights, **rules),
    )
    watch = {"index": "day", "every": 1, "reference": (0, 5), "metric": main, "by": by}
    assert_same(
        lambda: summary.monitor(**watch),
        lambda: rows.monitor(*columns, weights=data.weights, **watch),
    )


@pytest.mark.slow
@given(data_sets(), st.sampled_from([[], ["shop"]]), st.sampled_from(["old", None]), st.data())
def test_daily_summaries_give_the_verdicts_of_their_rows_when_a_model_lacks_days(
    data, by, baseline, source
):
    day = pl.col("day")
    # Day 0 has every model, and no day lacks them all.
    absent = source.draw(
        st.dictionaries(
            st.integers(1, 8), st.sets(st.sampled_from(MODELS), min_size=1, max_size=2), min_size=1
        )
    )
    lacks = {m: day.is_in([d for d, models in absent.items() if m in models]) for m in MODELS}
    is_wide = data.predicted == MODELS
    if is_wide:
        rows = data.frame.with_columns(pl.when(~lacks[model]).then(model) for model in MODELS)
    else:
        rows = data.frame.remove(
            pl.any_horizontal(lacks[m] & (pl.col("model") == m) for m in MODELS)
        )

    def summary_of(number, part):
        present = [model for model in MODELS if model not in absent.get(number, ())]
        options = {"by": KEYS, "weights": data.weights, "metrics": data.metrics}
        return stored(
            quietly(part.reg.summarize, "y", present if is_wide else data.predicted, **options)
        )

    days = rows.partition_by("day", as_dict=True)
    first, *rest = (summary_of(number, part) for (number,), part in days.items())
    history = first.merge(*rest, align=True)
    main, other = data.metrics
    rules = {
        "baseline": baseline,
        "metric": main,
        "by": by,
        "cluster": "day",
        "limits": {other: source.draw(st.sampled_from([0.3, 1.7, 30.1]))},
        "max_missing": source.draw(st.sampled_from([0, 0.41, 0.9])),
    }
    assert_same(
        lambda: history.check(**rules),
        lambda: rows.reg.check("y", data.predicted, weights=data.weights, **rules),
    )
