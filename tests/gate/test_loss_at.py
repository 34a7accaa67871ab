"""The search for the mean loss that gives a score, against the formulas inverted by hand."""

import numpy as np
import polars as pl
import pytest

from polars_regmetrics._gate.loss_at import loss_at
from polars_regmetrics._inference.confidence import Confidence
from polars_regmetrics._inference.estimator import Estimator
from polars_regmetrics._requests.pairing import VALUE
from polars_regmetrics._requests.resolution import request_for
from polars_regmetrics._scans.sample import scan_sample


def losses(metric, targets, sign):
    """Each target has a segment of its own, whose actuals have a variance of 4."""
    segments = pl.DataFrame({"g": range(len(targets))})
    frame = segments.join(pl.DataFrame({"y": [1, 5], "p": [2, 3]}), how="cross")
    request = request_for(frame, "y", "p", by="g", weights=None, metrics=metric)
    request = request.with_score(request.scores[0].named(VALUE))
    estimator = Estimator(scan_sample(request, request.keys), Confidence(0.95))
    return loss_at(estimator, np.array(targets, dtype=float), sign)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("segments", [1, 7, 9000])  # the last leaves one trial for each query
def test_a_mean_is_found_to_the_last_bit(segments, sign):
    rng = np.random.default_rng(segments)
    targets = rng.normal(size=segments) * 10.0 ** rng.integers(-300, 99, segments)
    assert losses("bias", targets, sign).tolist() == targets.tolist()
    assert losses("mae", abs(targets), sign).tolist() == abs(targets).tolist()


@pytest.mark.parametrize(("sign", "outwards"), [(1, np.inf), (-1, -np.inf)])
def test_of_the_losses_that_round_to_one_score_the_sign_picks_an_end(sign, outwards):
    targets = np.linspace(0.1, 9, 50)
    found = losses("rmse", targets, sign)
    assert (np.sqrt(found) == targets).all()
    assert (np.sqrt(np.nextafter(found, outwards)) != targets).all()


def test_a_falling_formula_is_inverted_too():
    assert losses("r2", [0.75, -1], 1) == pytest.approx([1, 8], rel=1e-15)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_target_out_of_reach_gives_the_nearest_end(sign):
    assert losses("mae", [0, -1, np.inf], sign) == pytest.approx([0, 0, 1e100], rel=1e-15, abs=0)
