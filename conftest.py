"""Settings for all tests, the examples in docstrings and docs included."""

import os

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import polars_regmetrics as rm

settings.register_profile(
    "seeded",
    max_examples=20 * int(os.environ.get("REGMETRICS_TEST_SCALE", "1")),
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _doctest_names(doctest_namespace):
    doctest_namespace.update(pl=pl, rm=rm)
