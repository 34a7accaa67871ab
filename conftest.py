"""Settings for all tests, the examples in docstrings and docs included."""

import os
import uuid

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import polars_regmetrics as rm

# No S3 client may look for credentials beyond this machine.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

# Seeded, so that the same code always gives the same outcome. `.ci/explore` runs them unseeded.
settings.register_profile(
    "seeded",
    max_examples=20 * int(os.environ.get("REGMETRICS_TEST_SCALE", "1")),
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "unseeded", parent=settings.get_profile("seeded"), derandomize=False, print_blob=True
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


def pytest_collection_modifyitems(items):
    if pl.__version__.startswith("1."):
        for item in items:
            if isinstance(item, pytest.DoctestItem) and item.name.endswith(".crps_normal"):
                item.add_marker(pytest.mark.skip(reason="Polars 1 has no erf"))


@pytest.fixture(autouse=True, scope="session")
def _doctest_names(doctest_namespace):
    doctest_namespace.update(pl=pl, rm=rm)


@pytest.fixture(scope="session")
def _s3_options():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    region = {"region_name": "eu-west-1"}
    yield {"key": "test", "secret": "test", "endpoint_url": endpoint, "client_kwargs": region}
    server.stop()


@pytest.fixture
def bucket(_s3_options):
    """An empty bucket on a local S3 server: its URL, the storage options and the file system."""
    import fsspec

    system, name = fsspec.filesystem("s3", **_s3_options), uuid.uuid4().hex
    system.mkdir(name)
    return f"s3://{name}", _s3_options, system
