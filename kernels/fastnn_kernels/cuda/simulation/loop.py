"""The kernel. All its blocks stay on the GPU for many steps, and meet twice in each.

Before the first meeting, spikes and drives are summed in `arrived`, by atomics, and the state is only read. Before the
second, each neuron's thread takes its input, updates it, and puts its spike in flight.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ...structures import BLOCK
from ..target import Kernel, cuda, device_function, kernel
from . import inputs
from .addresses import simulation_in
from .delivery import Queue, delivering
from .firing import emit, poisson_spikes, replay
from .inputs import add, convolve, feed_values, sample
from .plasticity import following, listen
from .structures import ENTRY, EVENTS, FIRED, FULL, POISSON_SOURCES, REACHED, THREADS, Simulation

_INPUTS = {
    "poisson_inputs": inputs.add_poisson_inputs,
    "currents": inputs.inject_currents,
    "normal_noises": inputs.fill_normal_noises,
    "uniform_noises": inputs.fill_uniform_noises,
    "inflows": inputs.sum_inflows,
}


@device_function
def _meet() -> None:
    if cuda.gridDim.x == 1:
        cuda.syncthreads()
    else:
        cuda.cg.this_grid().sync()


@device_function
def _nothing(sim: Simulation, step: int) -> None:
    pass


def _in_turn(stages: Sequence[Any]) -> Any:
    if not stages:
        return _nothing
    first, rest = stages[0], _in_turn(stages[1:])

    @device_function
    def both(sim: Simulation, step: int) -> None:
        first(sim, step)
        rest(sim, step)

    return both


def stepping(
    real: type[np.floating],
    used: Collection[str],
    update: Callable[..., int],
    on_pre: Callable[..., None],
    on_post: Callable[..., None],
) -> Kernel:
    """The kernel for generated models. Only the fields named in `used` have their stages compiled, and looked at.

    It takes the bundles' words and any real, and stops early if the spikes of another step might not fit in flight.
    """
    feeds = "feeds" in used or "rate_feeds" in used
    publishes, convolves, probes = (name in used for name in ("publishers", "convolutions", "probes"))
    replays, has_sources, learns = (name in used for name in ("replay", "sources", "learning"))
    learn, catch_up = following(on_pre, on_post)
    deliver = delivering("transmitter" in used, learns, learn)
    add_inputs = _in_turn([stage for name, stage in _INPUTS.items() if name in used])

    @device_function
    def fire(sim: Simulation, step: int) -> None:
        slot = cuda.grid(1)
        while slot < sim.slots:
            group, spikes = sim.groups[slot // BLOCK], 0
            neuron = slot - group.first_slot
            if neuron < group.size and group.shape >= 0:
                spikes = update(group.shape, sim, group.cohort, neuron, slot, step)
                if learns:
                    listen(sim, slot, spikes, step)
            elif has_sources and neuron < group.size and group.shape == POISSON_SOURCES:
                spikes = poisson_spikes(group.sources, neuron, slot, step)
            if spikes:
                emit(sim, slot << 32 | spikes, step)
            slot += cuda.gridsize(1)

    @kernel(threads=THREADS)
    def advance(words: Any, like: Any) -> None:
        sim = simulation_in(words, like)
        queue = Queue(
            cuda.shared.array(1, np.int32),
            cuda.shared.array(THREADS, np.int32),
            cuda.shared.array(THREADS, np.uint32),
            cuda.shared.array(THREADS, np.uint32),
            cuda.shared.array(THREADS, np.uint32),
            cuda.shared.array(THREADS, np.uint32),
            cuda.shared.array(THREADS, real),
        )
        if cuda.threadIdx.x == 0:
            queue.tally[0] = 0
        step, events, cursor = sim.start, 0, sim.replay.cursor + cuda.grid(1) if replays else 0
        while step < sim.stop:
            ends, fired = sim.ends, sim.status[FIRED]
            first = ends[(step - sim.longest) & (ends.size - 1)]
            last = fired if sim.shortest == 1 else ends[(step + 1 - sim.shortest) & (ends.size - 1)]
            if (fired + sim.slots - min(first, sim.unread)) * ENTRY > sim.flight.size:
                break
            if cuda.grid(1) == 0:
                ends[step & (ends.size - 1)] = fired
            step += 1
            has_fed = feeds and feed_values(sim.feeds, sim.start, step) | feed_values(sim.rate_feeds, sim.start, step)
            if has_fed or publishes:
                _meet()
            events += deliver(sim, queue, first, last, step)
            add_inputs(sim, step)
            _meet()
            if convolves:
                convolve(sim, step)
                _meet()
            fire(sim, step)
            if replays:
                cursor = replay(sim, cursor, step)
            _meet()
            if publishes:
                sample(sim.publishers, sim.state, step)
            if probes:
                sample(sim.probes, sim.state, step)
            if learns and sim.status[FULL] == step:
                catch_up(sim, step)
                _meet()
        if events:
            add(sim.status, EVENTS, events)
        if cuda.grid(1) == 0:
            sim.status[REACHED] = step

    return advance
