"""Without options every benchmark runs once, tiny and without peers, so that the tests keep it working."""

import pytest

from harness import Peers, Report

_REPORT = pytest.StashKey[Report]()


@pytest.fixture
def full(request):
    return request.config.getoption("--full")


@pytest.fixture
def peers(request):
    return Peers(request.config.getoption("--peers"))


@pytest.fixture
def report(request):
    return request.config.stash.setdefault(_REPORT, Report())


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("--full") and _REPORT in config.stash:
        terminalreporter.section("ratios")
        terminalreporter.line(str(config.stash[_REPORT]))
