"""Delivering the runs of synapses that arrive in a step.

The spikes in flight are dealt to the blocks in turn. A thread whose spike has a run arriving now puts it on its
block's queue. The block then takes all the queued synapses as one list, so runs of any length keep every thread busy.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ... import release
from ...intrinsics import signed
from ..target import cuda, device_function, ported
from .inputs import add
from .plasticity import note_arrival, target_of
from .structures import COUNT_BITS, CURSOR, ENTRY, LAST_RUN, SPIKE, STAMP, Simulation

_COUNT_MASK = 2**COUNT_BITS - 1
_efficacy = ported(release.efficacy)


class Queue(NamedTuple):
    """Arrays in a block's shared memory, with room for a run from each thread."""

    tally: Any
    """One word, so that one atomic gives a run both its place and its first grain."""
    first_grains: Any
    starts: Any
    lengths: Any
    tables: Any
    own_runs: Any
    """For a table that changes, the run's number in its own list."""
    scales: Any


@device_function
def _arrives(sim: Simulation, cursor: int, last_run: int, age: int) -> bool:
    return cursor < last_run and signed(sim.runs[cursor]["ticks"]) >> 1 == age


@device_function
def _enqueue(queue: Queue, grain: int, table: int, start: int, length: int) -> int:
    """Return the run's place."""
    grains = (length + (1 << grain) - 1) >> grain
    tally = signed(cuda.atomic.add(queue.tally, 0, grains << COUNT_BITS | 1))
    place = tally & _COUNT_MASK
    queue.first_grains[place], queue.tables[place] = tally >> COUNT_BITS, table
    queue.starts[place], queue.lengths[place] = start, length
    return place


@device_function
def _place_of(queue: Queue, count: int, grain: int) -> int:
    low, high = 0, count
    while high - low > 1:
        middle = (low + high) >> 1
        if queue.first_grains[middle] <= grain:
            low = middle
        else:
            high = middle
    return low


def delivering(changes: bool, learns: bool, learn: Callable[..., None]) -> Any:
    """`deliver`, compiled without what the network does not use: tables that change, and among those, timing rules."""

    @device_function
    def carry(sim: Simulation, queue: Queue, step: int) -> None:
        tally, grain, item = signed(queue.tally[0]), sim.grain, signed(cuda.threadIdx.x)
        tables, arrived = sim.tables, sim.arrived
        while item < tally >> COUNT_BITS << grain:
            place = _place_of(queue, tally & _COUNT_MASK, item >> grain)
            offset = item - (signed(queue.first_grains[place]) << grain)
            if offset < queue.lengths[place]:
                index, synapse = signed(queue.tables[place]), signed(queue.starts[place]) + offset
                table = tables[index]
                target, weights = target_of(table, synapse), table.weights
                if learns and sim.pathways[index].rule >= 0:
                    learn(sim.pathways[index], signed(queue.own_runs[place]), synapse, target, step)
                add(arrived, table.base + target, weights[min(synapse, weights.size - 1)] * queue.scales[place])
            item += cuda.blockDim.x

    @device_function
    def deliver_spike(sim: Simulation, queue: Queue, at: int, step: int) -> int:
        """Every thread of a block calls this together, with a spike's entry or with -1. Return its events."""
        flight, events, done = sim.flight, 0, 0
        cursor = last_run = age = multiplicity = 0
        if at >= 0:
            cursor, last_run = flight[at + CURSOR], flight[at + LAST_RUN]
            age, multiplicity = step - flight[at + STAMP], flight[at + SPIKE] & 0xFFFFFFFF
        is_due = _arrives(sim, cursor, last_run, age)
        while cuda.syncthreads_or(np.int32(is_due)):
            learning = own_run = -1
            if is_due:
                run = sim.runs[cursor]
                table, start, length = signed(run["table"]), signed(run["start"]), signed(run["length"])
                if changes and sim.tables[table].handler:  # coincident spikes then come one by one
                    pathway, own_run, repeats = sim.pathways[table], length, 1
                    length = signed(pathway.transmitter.runs[own_run]["length"])
                    place = _enqueue(queue, sim.grain, table, start, length)
                    pathway.transmitter.table.step = step
                    queue.own_runs[place], queue.scales[place] = own_run, _efficacy(pathway.transmitter, own_run)
                    learning = table if pathway.rule >= 0 else -1
                else:
                    repeats = multiplicity
                    queue.scales[_enqueue(queue, sim.grain, table, start, length)] = multiplicity
                events, done = events + length * repeats, done + repeats
                if done == multiplicity:
                    cursor, done = cursor + 1, 0
                    flight[at + CURSOR] = cursor
                    is_due = _arrives(sim, cursor, last_run, age)
            cuda.syncthreads()
            carry(sim, queue, step)
            cuda.syncthreads()
            if cuda.threadIdx.x == 0:
                queue.tally[0] = 0
            if learns and learning >= 0:
                note_arrival(sim.pathways[learning].learner, own_run, step)
        return events

    @device_function
    def deliver(sim: Simulation, queue: Queue, first: int, last: int, step: int) -> int:
        """What arrives now from the spikes in flight from `first` up to `last`. Return this thread's events."""
        events, lead = 0, first + cuda.blockIdx.x
        while lead < last:
            spike = lead + signed(cuda.threadIdx.x) * cuda.gridDim.x
            events += deliver_spike(sim, queue, spike * ENTRY & (sim.flight.size - 1) if spike < last else -1, step)
            lead += cuda.gridsize(1)
        return events

    return deliver
