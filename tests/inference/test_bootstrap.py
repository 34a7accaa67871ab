import numpy as np
import polars as pl
import pytest
from scipy import stats


def test_large_and_small_segments_are_each_resampled_from_their_own_rows():
    rng, sizes = np.random.default_rng(0), [4000, 300, 4000, 4000, 300]
    g = np.repeat(range(5), sizes)
    y = rng.normal(size=len(g))
    frame = pl.DataFrame({"g": g, "y": y, "p": y * (g - 2) + rng.normal(size=len(g))})
    table = frame.reg.evaluate("y", "p", by="g", metrics="spearman", confidence=0.9, resamples=200)
    for (_, n, _, rho, *bounds), own in zip(table.rows(), frame.partition_by("g"), strict=True):
        assert rho == pytest.approx(stats.spearmanr(own["y"], own["p"]).statistic)
        # Bonett and Wright (2000)
        reach = stats.norm.isf(0.05) * np.sqrt((1 + rho**2 / 2) / (n - 3))
        expected = np.tanh(np.arctanh(rho) + np.array([-reach, reach]))
        assert bounds == pytest.approx(expected, abs=0.25 * np.ptp(expected))
