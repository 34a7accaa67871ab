"""The capped t statistic, against a search of all caps."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from polars_regmetrics._inference import capped
from polars_regmetrics._inference.influence import ID


def statistics(segments, least_error, enough=np.inf):
    count = np.array([len(x) for x in segments], dtype=float)
    ids = pl.Series(ID, np.arange(len(segments)).repeat(count.astype(int)), pl.get_index_type())
    units = pl.LazyFrame([ids, pl.Series("x", np.concatenate(segments), pl.Float64)])
    return capped.capped_t([units], count, 0 * count + least_error, 0 * count + enough)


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


@pytest.mark.parametrize("in_memory", [0, 10**6])
@given(
    st.lists(
        st.lists(st.sampled_from([-3, -1, 0, 1, 2, 3, 5, 40, 900]), min_size=3, max_size=12),
        min_size=1,
        max_size=3,
    )
)
def test_it_is_the_largest_statistic_of_any_cap(in_memory, segments):
    segments = [np.array(x, dtype=float) for x in segments]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(capped, "_IN_MEMORY", in_memory)
        found = statistics(segments, 0.7)
    assert found == pytest.approx([searched(x, 0.7) for x in segments], rel=1e-6)


def test_without_an_outlier_it_is_students():
    x = np.array([-2.0, 1, 2, -1, 3, 0])
    assert statistics([x], 0) == pytest.approx(stats.ttest_1samp(x, 0).statistic)


@pytest.mark.parametrize("huge", [1e17, 1e200, np.inf])
def test_a_huge_value_counts_as_a_large_one(huge):
    assert statistics([np.array([1, 2, 3, huge])], 1) == pytest.approx(
        searched(np.array([1.0, 2, 3, 99]), 1)
    )


def test_a_search_that_stops_early_gives_a_lower_bound_that_is_enough():
    x = np.array([4.0, 5, 4, 5, 6, 30, 900])
    assert 2 <= statistics([x], 1, enough=2)[0] < searched(x, 1)
