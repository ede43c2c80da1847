"""Synapses whose weights are scaled as they are delivered: by short-term plasticity, or by a graded source's value."""

import math
from typing import Any

from .bundle import Bundle, Float64s, Int64s, Reals
from .intrinsics import element, signed
from .jit import inner
from .structures import Runs, Table


class Release(Bundle):
    """Tsodyks-Markram dynamics for each run of a table, as they were just after its last spike."""

    base_share: float
    recovery: float
    """In steps, as `facilitation` is."""
    facilitation: float
    share: Float64s
    used: Float64s
    last: Int64s


class Transmitter(Bundle):
    """One part's table, with its own list of runs."""

    state: Reals
    table: Table
    runs: Runs
    releases: list[Release]


class Graded(Bundle):
    transmitter: Transmitter
    sources: Int64s
    """For each run, its source's column in `history`."""
    history: Reals
    """A ring of the sources' values in recent steps, which all parts fill together."""
    width: int
    mask: int


@inner
def _remaining(steps: int, time_constant: float) -> float:
    return math.exp(-steps / time_constant) if time_constant > 0 else 0.0


@inner
def efficacy(transmitter: Transmitter, run: int) -> float:
    """The share of its weight that a spike arriving now carries."""
    product, step = 1.0, transmitter.table.step
    for k in range(len(transmitter.releases)):
        release = transmitter.releases[k]
        elapsed = step - release.last[run]
        share = release.base_share + (1 - release.base_share) * release.share[run] * _remaining(
            elapsed, release.facilitation
        )
        used = release.used[run] * _remaining(elapsed, release.recovery)
        released = share * (1 - used)
        release.share[run], release.used[run], release.last[run] = share, used + released, step
        product *= released
    return product


@inner
def _scatter(state: Reals, table: Table, targets: Any, run: Any, scale: float) -> None:
    base, weights, start = table.base, table.weights, signed(run.start)
    if weights.size == 1:
        amount = weights[0] * scale
        for synapse in range(start, start + run.length):
            state[base + targets[synapse]] += amount
    else:
        for synapse in range(start, start + run.length):
            state[base + targets[synapse]] += weights[synapse] * scale


@inner
def _deliver(transmitter: Transmitter, run: Any, scale: float) -> None:
    table = transmitter.table
    if table.narrow.size:
        _scatter(transmitter.state, table, table.narrow, run, scale)
    else:
        _scatter(transmitter.state, table, table.wide, run, scale)


def release_run(transmitter: Transmitter, index: int) -> None:
    run = transmitter.runs[index]
    _deliver(transmitter, run, element(transmitter.state, efficacy(transmitter, index)))
    transmitter.table.events += run.length


def transmit(graded: Graded, step: int) -> None:
    runs, history = graded.transmitter.runs, graded.history
    for index in range(runs.size):
        run = runs[index]
        value = history[((step - (run.ticks >> 1)) & graded.mask) * graded.width + graded.sources[index]]
        if value != 0:
            _deliver(graded.transmitter, run, value)
