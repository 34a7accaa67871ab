"""The capped t statistic, against a search of all caps."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import optimize, stats

from polars_regmetrics._inference.capped_t import CappedT, values_to_keep
from polars_regmetrics._inference.influence import ID


def statistics(segments, least_error, keep=20, batch=100):
    count = np.array([len(x) for x in segments], dtype=float)
    ids = pl.Series(ID, np.arange(len(segments)).repeat(count.astype(int)), pl.get_index_type())
    found = CappedT(np.array([x.sum() > 0 for x in segments]), keep)
    for units in pl.DataFrame([ids, pl.Series("x", np.concatenate(segments))]).iter_slices(batch):
        found.add(units.lazy())
    return found.statistic(count, 0 * count + least_error)


def searched(x, least_error):
    def t(cap):
        kept = np.minimum(x, cap)
        return kept.sum() / np.hypot(len(x) * stats.sem(kept), least_error)

    edges = np.unique([0, *x[x > 0]])
    inside = (
        optimize.minimize_scalar(lambda cap: -t(cap), bounds=span, options={"xatol": 1e-9}).x
        for span in pairwise(edges)
    )
    return max(map(t, [*edges, *inside])) if x.sum() > 0 else 0


VALUES = st.sampled_from([-3.0, -1, 0, 1, 2, 3, 5, 40, 900])
SEGMENTS = st.lists(st.lists(VALUES, min_size=3, max_size=12), min_size=1, max_size=3).map(
    lambda segments: [np.array(x, dtype=float) for x in segments]
)


@given(SEGMENTS, st.sampled_from([1, 4, 100]))
def test_it_is_the_largest_statistic_of_any_cap(segments, batch):
    found = statistics(segments, 0.7, batch=batch)
    assert found == pytest.approx([searched(x, 0.7) for x in segments], rel=1e-6)


@given(SEGMENTS, st.integers(2, 5), st.sampled_from([1, 4, 100]))
@example([np.array([1.0] * 9 + [10.0**i for i in range(1, 9)])], 3, 4)
def test_keeping_few_values_is_exact_or_gives_over_the_root_of_their_number(segments, keep, batch):
    for found, x in zip(statistics(segments, 0.7, keep, batch), segments, strict=True):
        exact = searched(x, 0.7)
        assert found == pytest.approx(exact, rel=1e-6) or keep**0.5 < found < exact


@pytest.mark.parametrize(("tail", "inflation"), [(0.025, 1), (1e-7, 1), (0.025, 7.25)])
def test_enough_values_are_kept_to_reach_students_quantile(tail, inflation):
    keep = values_to_keep(tail, inflation)
    assert 1 <= keep / (inflation * stats.t.isf(tail, keep - 1) ** 2) < 1.5


def test_without_an_outlier_it_is_students():
    x = np.array([-2.0, 1, 2, -1, 3, 0])
    assert statistics([x], 0) == pytest.approx(stats.ttest_1samp(x, 0).statistic)


@pytest.mark.parametrize("huge", [1e17, 1e200, np.inf])
def test_a_huge_value_counts_as_a_large_one(huge):
    assert statistics([np.array([1, 2, 3, huge])], 1) == pytest.approx(
        searched(np.array([1.0, 2, 3, 99]), 1)
    )
