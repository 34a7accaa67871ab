import numpy as np
import polars as pl
import pytest

from polars_regmetrics._inference.gradient import gradient


@pytest.mark.parametrize("gap", [1.0, 1e-3, 2e-5, 1e-7])
@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
def test_a_formula_that_bends_within_the_first_step_gets_a_finer_one(gap, scale):
    at = pl.DataFrame({"a": [1 + gap]})
    found = gradient(lambda t: scale * np.sqrt(t["a"].to_numpy() - 1), at, {"a": np.ones(1)})
    assert found["a"] == pytest.approx(scale * 0.5 / np.sqrt(gap), rel=1e-4)
