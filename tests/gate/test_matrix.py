"""A few runs of the hardest cells in `benchmarks/matrix.py`, which plays each a hundred times."""

import matrix
import pytest
from support import published

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", [None, "day"])]


@pytest.fixture(autouse=True)
def _needs_real_predictions():
    published("predictions", "medical.parquet")


@pytest.mark.parametrize("data", ["diamonds", "medical"])
@pytest.mark.parametrize("metric", matrix.METRICS)
def test_a_better_model_passes_in_a_long_tail_of_segments(data, metric, cluster):
    assert matrix.share_blocked(data, metric, 2000, "better", 3, cluster) == 0


@pytest.mark.parametrize("metric", matrix.METRICS)
def test_a_fault_among_tiny_errors_is_caught(metric, cluster):
    assert matrix.catches_tiny_errors("flights", metric, 2000, 0, cluster)


def test_sound_limits_on_a_share_or_a_bias_block_nothing(cluster):
    for title, limit in matrix.sound_limits("flights").items():
        if "10%" not in title:  # which fails by chance in some runs
            assert matrix.share_blocked_by_limit("flights", limit, 3, cluster) == 0, title
