"""One run of each incident in `benchmarks/drills.py`, which plays them ten times."""

import drills
import pytest
from support import published

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::polars_regmetrics.RegmetricsWarning"),
]


@pytest.fixture(autouse=True)
def _needs_real_predictions():
    published("predictions", "flights.parquet")


@pytest.mark.parametrize("name", [*drills.GATE_INCIDENTS, *drills.GATE_ORDINARY])
def test_the_gate_blocks_incidents_and_nothing_else(name):
    drill = (drills.GATE_INCIDENTS | drills.GATE_ORDINARY)[name]
    assert drills.gate_verdicts(drill, seed=0) == [name in drills.GATE_INCIDENTS] * 3


@pytest.mark.parametrize("name", drills.MONITOR_INCIDENTS)
def test_the_monitor_alerts_in_time(name):
    assert drills.caught(drills.MONITOR_INCIDENTS[name], seed=0) == [True, True]
