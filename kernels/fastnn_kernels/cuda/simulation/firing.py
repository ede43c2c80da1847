"""Putting spikes in flight, from neurons and from sources."""

import math

from ...sources import PoissonSources
from ..target import cuda, device_function
from .addresses import as_array
from .scalars import uniform
from .structures import CURSOR, ENTRY, FAULT, FIRED, LAST_RUN, SPIKE, STAMP, Simulation


@device_function
def emit(sim: Simulation, spike: int, step: int) -> None:
    flight, first, last = sim.flight, sim.first_run[spike >> 32], sim.first_run[(spike >> 32) + 1]
    at = cuda.atomic.add(as_array(sim.status), FIRED, 1) * ENTRY & (flight.size - 1)
    flight[at + SPIKE], flight[at + STAMP], flight[at + CURSOR], flight[at + LAST_RUN] = spike, step, first, last


@device_function
def find_fault(sim: Simulation, slot: int, rows: int, stride: int, step: int) -> None:
    """Note a neuron whose state is NaN or infinite, if this is the first."""
    fault = (step - sim.start) << 32 | slot
    for row in range(rows if fault < sim.status[FAULT] else 0):
        if not math.isfinite(sim.state[row * stride + slot]):
            cuda.atomic.min(as_array(sim.status), FAULT, fault)


@device_function
def poisson_spikes(sources: PoissonSources, source: int, slot: int, step: int) -> int:
    left, count = sources.allowance[source] - sources.per_step[source], 0
    while left < 0:
        left -= math.log(uniform(sources.key, slot << 32 | count, step))
        count += 1
    sources.allowance[source] = left
    return count


@device_function
def replay(sim: Simulation, cursor: int, step: int) -> int:
    """Threads take the given spikes in turn. Return this one's next."""
    trains = sim.replay
    while cursor < trains.steps.size and trains.steps[cursor] == step:
        emit(sim, trains.spikes[cursor], step)
        cursor += cuda.gridsize(1)
    return cursor
