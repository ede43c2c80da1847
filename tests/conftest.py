import signal

import matplotlib as mpl
import pytest
from hypothesis import HealthCheck, settings

from fastnn import machine, team
from fastnn.engine import connectome

mpl.use("agg")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it, as would its children
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def many_cores(monkeypatch):
    """Give a simulator every thread that it asks for, and use them however little work there is."""
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    monkeypatch.setattr(team, "WORTH_WAKING_SECONDS", 0)
    monkeypatch.setattr(connectome, "_WORTH_THREADS", 0)
