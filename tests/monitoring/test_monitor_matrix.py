"""A few runs of `benchmarks/monitor_matrix.py`, on real predictions."""

import monitor_matrix as matrix
import numpy as np
import pytest
from support import published

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::polars_regmetrics.RegmetricsWarning"),
]


@pytest.fixture(autouse=True)
def _needs_real_predictions():
    published("predictions", "flights.parquet")


def test_quiet_days_on_a_long_tail_seldom_have_an_alert():
    cells = [(data, "rmse", 2000) for data in matrix.DATA_SETS]
    shares = [matrix.share_of_days_in_alert(*cell, seed) for cell in cells for seed in range(4)]
    assert np.mean(shares) <= 0.06


@pytest.mark.parametrize("data", matrix.DATA_SETS)
def test_a_lasting_fault_is_found_by_its_second_day(data):
    assert matrix.finds_fault(data, "mae", 200, seed=0, factor=3, days=2) == (True, True)


@pytest.mark.parametrize("name", matrix.BREAKAGES)
def test_a_breakage_is_one_incident_and_no_storm(name):
    is_one, in_segments = matrix.pages_of_breakage(name, "mae", seed=0)
    assert is_one
    assert in_segments <= 3
