import numpy as np
import pytest
from scipy import stats

from polars_regmetrics._inference.best_set import _Moments, _survivors


def test_the_moments_of_differences_come_from_those_of_the_models():
    ids, moments = np.repeat([0, 1, 3, 4], [3, 9, 4, 1]), _Moments(5, 3)
    influences, (a, b) = np.random.default_rng(0).lognormal(size=(17, 3)), np.triu_indices(3, 1)
    for rows in (slice(5), slice(5, None)):
        moments.add(ids[rows], influences[rows], np.full(17, 0.5)[rows])
    gaps = influences[:, a] - influences[:, b]
    for power, sums in enumerate(moments.power_sums_of_differences(a, b), 1):
        expected = [(gaps[ids == i] ** power).sum(axis=0) for i in range(5)]
        assert sums == pytest.approx(np.ravel(expected), abs=1e-9)
    assert list(moments.units) == list(4 * moments.shares) == [3, 9, 0, 4, 1]


def test_models_leave_one_at_a_time_by_the_range_of_those_that_are_left():
    two, three = stats.norm.isf(0.025), 3.314 / np.sqrt(2)  # from Tukey's table
    scores = np.array([[0, 2.0, three - 0.01], [0, two - 0.01, three + 0.01], [0, two + 0.01, 9]])
    members = _survivors(scores[:, :, None] - scores[:, None, :], np.ones((3, 3), bool), 0.05)
    assert members.tolist() == [[True, True, True], [True, True, False], [True, False, False]]
