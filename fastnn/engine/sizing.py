"""Estimates made before anything is built: how many threads pay off, and whether the network fits."""

import math

import numpy as np

from fastnn_kernels.structures import BLOCK, RUN

from .. import machine
from ..model.connecting import LONGEST_DENDRITIC_DELAY
from ..model.handles import Connection
from ..model.network import Network
from .layout import Layout
from .neuron_code import neuron_program
from .projections import Projection
from .ranks import Ranks

MOST_NEURONS = 2**31 - 1
_SECONDS_PER_OPERATION = 0.028e-9
_SECONDS_PER_DRIVEN_NEURON = 0.7e-9
_SECONDS_PER_EVENT = 1e-9
_TYPICAL_RATE = 10.0
_COST_OF_LEARNING = 12
_COST_OF_GRADED = 0.5
_SECONDS_PER_EXCHANGE = 0.6e-6
_SECONDS_PER_SHARED_STEP = 0.15e-6
_BYTES_PER_NEURON = 100
"""Parameters, indices and temporaries, beside the state."""


def step_seconds(network: Network, layout: Layout) -> float:
    """A guess at a rank's work in one step, on one thread."""
    events = sum(each.count * _events_per_step(each, network.dt) for each in network.connections)
    driven = sum(len(each.target) for each in network.drives)
    operations = sum(
        plan.size * (neuron_program(plan.dynamics).cost if plan.dynamics else 8) for plan in layout.cohorts
    )
    seconds = operations * _SECONDS_PER_OPERATION + driven * _SECONDS_PER_DRIVEN_NEURON + events * _SECONDS_PER_EVENT
    return seconds / layout.ranks.count


def _events_per_step(connection: Connection, dt: float) -> float:
    """For one synapse, counted in static events."""
    return (
        _COST_OF_GRADED
        if connection.carries
        else _TYPICAL_RATE * dt / 1000 * (_COST_OF_LEARNING if connection.learning else 1)
    )


def choose_threads(network: Network, threads: int | None, ranks: Ranks) -> int:
    """Never more than there are cores: results do not depend on the number, and idle threads only slow the others."""
    if threads is None:  # each thread does 1/n of the work and listens to n others
        delays = (each.delay if isinstance(each.delay, float) else 0 for each in network.connections)
        window = max(1.0, min(delays, default=math.inf) / network.dt / 2)
        listening = _SECONDS_PER_SHARED_STEP + _SECONDS_PER_EXCHANGE / window
        threads = max(1, round(math.sqrt(step_seconds(network, Layout(network, 1, ranks)) / listening)))
    share = max(1, machine.usable_cores() // ranks.on_these_cores)
    return min(ranks.gather(min(machine.thread_count(threads), share)))


def check_neurons(network: Network, layout: Layout) -> None:
    """Refuse a network whose neurons alone are too many, before any array over them is made."""
    machine.require_memory(_neuron_bytes(network, layout), repr(network), "Use fewer neurons.")
    if layout.slots > MOST_NEURONS or layout.rows * layout.stride >= 2**32:
        raise ValueError(f"{network} is past the limit of {MOST_NEURONS:,} neurons, or of 2**32 variables a thread.")


def check_synapses(network: Network, layout: Layout, projections: list[Projection]) -> None:
    kept = scratch = 0.0
    for each in projections:
        count = each.count
        rows = min(sum(len(connection.source) for connection in each.connections), each.source.size) * layout.all_parts
        runs = min(count, rows * (each.longest_delay if each.delay is None else 1))
        kept += count * (np.dtype(each.target_type).itemsize + network.dtype.itemsize * (each.weight is None))
        kept += 2 * runs * RUN.itemsize
        first = each.connections[0]
        if rule := first.learning:  # a counter, the rule's states, and the weights or their initial values
            kept += count * (2 + network.dtype.itemsize * (1 + len(rule.states))) + runs * (32 + 8 * len(rule.signals))
            lag = 2 * min(each.longest_delay, LONGEST_DENDRITIC_DELAY) * (rule.delay == "dendritic")
            kept += (each.columns[1] - each.columns[0]) * layout.all_parts * (4 * lag + 64) * 2 * network.dtype.itemsize
        if first.carries:
            kept += count * (12 + network.dtype.itemsize)
            scratch = max(scratch, 32 * count)
            kept += 8 * each.longest_delay * len(first.source) * network.dtype.itemsize
        scratch = max(scratch, count * each.delay_type.itemsize * (each.delay is None))
    remedy = "Use fewer synapses, or one weight and delay for each connection."
    share = layout.ranks.on_this_machine / layout.ranks.count
    machine.require_memory(_neuron_bytes(network, layout) + (kept + scratch) * share, repr(network), remedy)


def _neuron_bytes(network: Network, layout: Layout) -> float:
    """On this machine."""
    state, index = 2 * layout.rows * network.dtype.itemsize / layout.ranks.count, 16 * layout.parts
    return (layout.slots + BLOCK) * (state + index + _BYTES_PER_NEURON) * layout.ranks.on_this_machine
