"""Short-term plasticity, which scales weights as they are delivered."""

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


def release_run(transmitter: Transmitter, index: int) -> None:
    state, table, run = transmitter.state, transmitter.table, transmitter.runs[index]
    scale = element(state, efficacy(transmitter, index))
    if table.narrow.size:
        _scatter(state, table, table.narrow, run, scale)
    else:
        _scatter(state, table, table.wide, run, scale)
    table.events += run.length
