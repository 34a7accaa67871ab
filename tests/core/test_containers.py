"""The same numbers give the same score in any container, and names and indexes are respected."""

import datetime as dt
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CATALOG, FORMULAS, SAMPLES, agrees, quietly

import polars_regmetrics as rm

SCALARS = [np.int64, np.uint8, int, np.float32, float, np.float64, Decimal]


def mixed(values, start):
    """Give each number another type, wherever that type holds it exactly."""
    kinds = (SCALARS[(start + i) % len(SCALARS)] for i in range(len(values)))
    return [
        kind(v) if (v.is_integer() and 0 <= v < 256) or kind in (float, Decimal) else v
        for kind, v in zip(kinds, values, strict=True)
    ]


CONTAINERS = {
    "list": mixed,
    "tuple": lambda v, start: tuple(mixed(v, start)),
    "list of rows": lambda v, start: [[item] for item in mixed(v, start)],
    "object array": lambda v, start: np.array(mixed(v, start), object),
    "object Series": lambda v, start: pd.Series(mixed(v, start), dtype=object),
    "list of scalar arrays": lambda v, _: [*map(np.array, v)],
    "xarray": lambda v, _: xr.DataArray(v),
    "array": lambda v, _: np.array(v),
    "masked array": lambda v, _: np.ma.array(v, mask=False),
    "one-column array": lambda v, _: np.array(v)[:, None],
    "pandas": lambda v, _: pd.Series(v),
    "nullable pandas": lambda v, _: pd.Series(v).convert_dtypes(),
    "pandas on Arrow": lambda v, _: pd.Series(v, dtype="float64[pyarrow]"),
    "pandas frame": lambda v, _: pd.DataFrame({"x": v}),
    "Arrow": lambda v, _: pa.array(v),
    "chunked Arrow": lambda v, _: pa.chunked_array([v[:1], v[1:]], pa.float64()),
    "Arrow table": lambda v, _: pa.table({"x": v}),
    "Polars": lambda v, _: pl.Series(v),
    "Polars frame": lambda v, _: pl.DataFrame({"x": v}),
}
MATRICES = [
    lambda rows, start: [mixed(row, start) for row in rows],
    lambda rows, start: np.array([mixed(row, start) for row in rows], object),
    lambda rows, _: np.array(rows),
    lambda rows, _: pd.DataFrame(rows).convert_dtypes(),
    lambda rows, _: pd.Series(rows),
    lambda rows, _: pa.array(rows),
    lambda rows, _: pl.DataFrame(rows, orient="row"),
]
OF_ARRAYS = [v for v in FORMULAS if not v.options.keys() & {"lower", "quantiles"}]
POSITIVE = st.integers(1, 300).map(float) | st.integers(1, 3000).map(lambda tenths: tenths / 10)
ROW = st.fixed_dictionaries(
    {
        **dict.fromkeys(["y", "p", "base", "lo", "scale", "w"], POSITIVE),
        "q": st.sampled_from([0.0, 0.1, 0.9, 1.0]),
    }
)


def test_every_metric_that_takes_arrays_is_in_the_property():
    of_bounds = {"coverage", "interval_score", "interval_width", "weighted_interval_score"}
    assert set(CATALOG) - {v.name for v in OF_ARRAYS} - {"crps_normal"} == of_bounds


@pytest.mark.parametrize("variant", OF_ARRAYS, ids=str)
@settings(max_examples=settings().max_examples // 10 + 1)  # each tries every container
@given(st.lists(ROW, min_size=3, max_size=6), st.integers(0, 6), st.sampled_from([None, "w"]))
def test_the_same_numbers_give_the_same_score_in_every_container(variant, rows, start, weights):
    frame = pl.DataFrame(rows)
    expected = frame.select(variant.expr(weights)).item()
    for i, (name, container) in enumerate(CONTAINERS.items()):
        held = {c: container(frame[c].to_list(), start) for c in (*variant.columns, "w")}
        if variant.name == "crps":
            samples = [list(row) for row in frame[SAMPLES].rows()]
            held["p"] = MATRICES[i % len(MATRICES)](samples, start)
        options = {key: held.get(value, value) for key, value in variant.options.items()}
        metric = getattr(rm, variant.name).with_options(**options)
        found = quietly(metric.score, held["y"], held["p"], weights=held.get(weights))
        assert agrees(variant, frame, found, expected), name


@pytest.mark.parametrize("container", [list, tuple, lambda v: np.array(v, object)])
def test_the_first_item_does_not_decide_the_type(container):
    values = container([np.int64(4), 4.9, 4.9])
    assert rm.mae.score([4, 4, 4], values) == pytest.approx(0.6)
    assert pl.Series([4, 4, 4]).reg.mae(values) == pytest.approx(0.6)
    assert rm.mae.score([0, 0, 0], [0, 1, 1], weights=values) == pytest.approx(9.8 / 13.8)
    assert rm.mae.score([0, 0], container([np.uint8(1), 300])) == 150.5


@pytest.mark.parametrize(
    "values",
    [
        [1.0, pd.NA],
        [1.0, np.ma.masked],
        ["1", None],
        [[1], [None]],
        [1, ""],
        pd.Series([1.0, pd.NA]),
        pd.Series([1.0, math.nan]),
        pd.Series([1, None], dtype="category"),
        pa.array([1, None]),
    ],
    ids=str,
)
def test_a_missing_value_is_left_out(values):
    assert rm.mae.score([3, 9], values) == rm.mae.score(values, [3, 9]) == 2


@pytest.mark.parametrize("container", [list, np.array, pa.array, pl.Series])
def test_a_nan_that_is_not_from_pandas_is_bad_data(container):
    assert math.isnan(quietly(rm.mae.score, [3, 9], container([1.0, math.nan])))


@pytest.mark.parametrize(
    "values",
    [
        [1, "one"],
        [1, 1j],
        [1, np.timedelta64(1, "ns")],
        [1, [2]],
        [{"a": 1}] * 2,
        np.array([1j, 2]),
    ],
)
def test_what_is_no_number_is_refused(values):
    with pytest.raises(TypeError, match="not numeric"):
        rm.mae.score([1, 2], values)


def test_samples_of_mixed_types_and_lengths():
    samples = [[np.int64(1), 2.5], [0.5, None, pd.NA], None]  # 1.75 - 1.5 / 4, and 0.5
    assert rm.crps.score([0, 0, 0], samples) == pl.Series([0, 0, 0]).reg.crps(samples) == 0.9375
    assert rm.crps.score([0, 0], [[1], [2.5]]) == pl.Series([0, 0]).reg.crps([[1], [2.5]]) == 1.75


FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


@pytest.mark.parametrize("frame", FRAMES)
def test_frames_with_the_same_names_are_paired_by_name(frame):
    actual = frame({"cost": [100, 300], "days": [2, 4]})
    assert rm.mae.score(actual, frame({"days": [3, 4], "cost": [150, 290]})) == (30 + 0.5) / 2


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    ("targets", "predictions"),
    [
        (["cost", "days"], ["days_hat", "cost_hat"]),
        (["cost", "days"], ["days", "other"]),
        (["cost_true", "days_true"], ["Days", "Cost"]),
        (["y1", "y2"], ["pred2", "pred1"]),
        (["ActualCost", "ActualDays"], ["PredDays", "PredCost"]),
    ],
)
def test_frames_whose_names_suggest_another_order_are_refused(frame, targets, predictions):
    actual = frame(dict(zip(targets, [[1], [5]], strict=True)))
    columns = dict(zip(predictions, [[7], [2]], strict=True))
    with pytest.raises(ValueError, match=rf"'{targets[1]}'\] would .* \['{predictions[0]}'"):
        rm.mae.score(actual, frame(columns))
    assert rm.mae.score(actual, frame(dict(reversed(columns.items())))) == 1.5


@pytest.mark.parametrize(
    ("index", "other"),
    [([0, 1, 2], [0, 2, 1]), (list("abc"), list("cab")), ([5, 6, 7], [6, 7, 8])],
    ids=str,
)
def test_indexes_that_disagree_are_refused(index, other):
    first, second = pd.Series([1, 2, 3], index), pd.Series([1, 2, 3], other)
    for call in (
        lambda: rm.mae.score(first, second),
        lambda: rm.mae.score(first.to_frame(), [1, 2, 3], weights=second),
        lambda: rm.mase.with_options(scale=second).score([1, 2, 3], first),
        lambda: pl.Series([1, 2, 3]).reg.mae(first, weights=second),
    ):
        with pytest.raises(ValueError, match=rf"{index[-1]!r}\] and that of .*{other[-1]!r}\]"):
            call()


def test_a_test_split_pairs_with_predictions_that_have_a_default_index():
    assert rm.mae.score(pd.Series([1, 5, 9], [7, 0, 1]), pd.Series([1, 5, 6])) == 1


DAYS = pd.date_range("2024", periods=3)


@pytest.mark.parametrize(
    ("index", "other"),
    [
        (DAYS, DAYS.to_period()),
        (DAYS.tz_localize("UTC")[::-1], DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo")[::-1]),
        (pd.Index([7, 5, 6]), pd.Index([7, 5, 6], dtype="Int64")),
        (pd.RangeIndex(3), pd.Index([0, 1, 2], dtype="int64[pyarrow]")),
        (pd.RangeIndex(3), pd.Index(["a", None, "c"], dtype="string")),
        (pd.RangeIndex(3), pd.MultiIndex.from_arrays([[1, 1, 2], DAYS])),
    ],
)
def test_indexes_of_other_types_in_the_same_order_are_paired(index, other):
    assert rm.mae.score(pd.Series([1, 5, 9], index), pd.Series([1, 5, 6], other)) == 1


def test_indexes_of_other_types_in_another_order_are_refused():
    by_store = pd.MultiIndex.from_product([["a", "b"], [1, 2]])
    for index, other in [
        (DAYS, [dt.date(2024, 1, day) for day in (3, 2, 1)]),
        (DAYS, DAYS.strftime("%Y-%m-%d")[::-1]),
        (by_store, by_store.swaplevel().sort_values()),
    ]:
        with pytest.raises(ValueError, match="the index of `actual` runs"):
            rm.mae.score(pd.Series(1, index), pd.Series(1, other))


def test_a_swap_of_two_columns_shows_beside_a_third_that_matches_nothing():
    actual = pd.DataFrame([[1, 2, 3]], columns=["cost_true", "days_true", "co2_true"])
    with pytest.raises(ValueError, match="in another way"):
        rm.mae.score(actual, actual.set_axis(["days_pred", "cost_pred", "carbon_pred"], axis=1))


@pytest.mark.parametrize("frame", [pd.DataFrame, lambda m: pl.DataFrame(m, orient="row")])
def test_default_labels_of_columns_are_no_names(frame):
    actual = pd.DataFrame([[1, 2, 3]], columns=["h_1", "h_2", "h_3"])
    assert rm.mae.score(actual, frame(np.array([[1, 2, 6]]))) == 1


def test_times_keep_their_order_however_large():
    times = [1_700_000_000_000_000_000 + step for step in (2, 0, 1)]
    assert pl.Series([7, 1, 3]).reg.naive_scale(order_by=times) == 3
