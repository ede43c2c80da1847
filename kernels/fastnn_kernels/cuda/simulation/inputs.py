"""The stages that give neurons their input and sample their state, each spread over all threads.

They keep no count of their own in a bundle, since every thread would change it: all follows from the step.
"""

import math
from typing import Any

import numpy as np

from ... import drives
from ...intrinsics import signed
from ...lanes import WIDTH
from ...spans import SPAN, WORD_RANGE, Spans
from ...structures import BLOCK
from ..target import cuda, device_function, ported
from . import maths
from .addresses import as_array
from .scalars import philox, splat
from .structures import Simulation

_HALF_SPAN = SPAN // 2
_MANY_EVENTS = 32
_poisson_count = ported(drives.poisson_count)


@device_function
def own(count: int) -> Any:
    """This thread's share of so many items."""
    return range(cuda.grid(1), count, cuda.gridsize(1))


@device_function
def add(values: Any, index: int, amount: Any) -> None:
    cuda.atomic.add(as_array(values), index, amount)


@device_function
def _address(spans: Spans, entry: int) -> int:
    return spans.addresses[entry // SPAN] + entry % SPAN


@device_function
def _words(spans: Spans, entry: int, step: int) -> tuple[int, int]:
    """The words that `word_lanes` gives this entry's lane in the first half of its span, and in the second."""
    lane = entry % _HALF_SPAN
    low, high = philox(spans.key, (spans.slots[entry // SPAN] >> 2) + (lane >> 1), step)
    shift = 32 * (lane & 1) + 1
    return low >> shift & 0x7FFFFFFF, high >> shift & 0x7FFFFFFF


@device_function
def _word(spans: Spans, entry: int, step: int) -> int:
    first, second = _words(spans, entry, step)
    return second if entry & _HALF_SPAN else first


@device_function
def _share(word: int) -> Any:
    return np.float32(word) * np.float32(1 / WORD_RANGE) + np.float32(0.5 / WORD_RANGE)


@device_function
def _normal(spans: Spans, entry: int, step: int) -> Any:
    first, second = _words(spans, entry, step)
    radius, angle = maths.sqrt(maths.log(_share(first)) * np.float32(-2)), _share(second) * np.float32(2 * math.pi)
    return radius * (maths.sin(angle) if entry & _HALF_SPAN else maths.cos(angle))


@device_function
def _events(mean: float, share: float) -> int:
    """The number of k for which P(count > k) is at least `share`, as the CPU's tables give it."""
    if mean >= _MANY_EVENTS:
        return _poisson_count(mean, share)
    term, count = math.exp(-mean), 0
    beyond = 1 - term  # its error stays far below the least share, so the loop ends
    while beyond >= share:
        count += 1
        term *= mean / count
        beyond -= term
    return count


@device_function
def feed_values(feeds: Any, start: int, step: int) -> bool:
    """Return whether any were due. The first step of a launch makes up for what the host's copies have missed."""
    has_fed = False
    for index in range(len(feeds)):
        feed = feeds[index]
        elapsed = step - 1 - feed.start
        first = elapsed // feed.every * feed.width
        if elapsed >= 0 and (step == start + 1 or (elapsed % feed.every == 0 and first <= feed.table.size)):
            has_fed = True
            for k in own(feed.entries.size):
                if first < feed.table.size:
                    feed.values[feed.entries[k]] = feed.table[first + feed.columns[k]]
                else:
                    feed.values[feed.entries[k]] = 0
    return has_fed


@device_function
def add_poisson_inputs(sim: Simulation, step: int) -> None:
    for index in range(len(sim.poisson_inputs)):
        drive = sim.poisson_inputs[index]
        spans, mask = drive.spans, -1 if drive.means.size > SPAN else SPAN - 1
        for entry in own(drive.weights.size if spans.start < step <= spans.stop else 0):
            weight = drive.weights[entry]
            count = _events(drive.means[entry & mask], (_word(spans, entry, step) + 0.5) / WORD_RANGE) if weight else 0
            if count:
                add(sim.arrived, _address(spans, entry), np.float32(count) * weight)


@device_function
def inject_currents(sim: Simulation, step: int) -> None:
    for index in range(len(sim.currents)):
        current = sim.currents[index]
        spans, elapsed = current.spans, step - 1 - current.spans.start
        is_due = current.every > 0 and elapsed % current.every == 0
        for entry in own(current.level.size if spans.start < step <= spans.stop else 0):
            level = current.level[entry]
            if is_due:
                mean, normal = current.mean[entry], _normal(spans, entry, step)
                if elapsed:
                    level = current.kick[entry] * normal + (current.decay[entry] * (level - mean) + mean)
                else:
                    level = current.std[entry] * normal + mean
                current.level[entry] = level
            if level:
                add(sim.arrived, _address(spans, entry), level)


@device_function
def fill_normal_noises(sim: Simulation, step: int) -> None:
    for index in range(len(sim.normal_noises)):
        spans = sim.normal_noises[index]
        for entry in own(spans.slots.size * SPAN):
            sim.state[_address(spans, entry)] = _normal(spans, entry, step)


@device_function
def fill_uniform_noises(sim: Simulation, step: int) -> None:
    for index in range(len(sim.uniform_noises)):
        spans = sim.uniform_noises[index]
        for entry in own(spans.slots.size * SPAN):
            sim.state[_address(spans, entry)] = _share(_word(spans, entry, step))


@device_function
def sum_inflows(sim: Simulation, step: int) -> None:
    for index in range(len(sim.inflows)):
        inflow, first_rows = sim.inflows[index].inflow, sim.inflows[index].first_rows
        history, weights, narrow, wide = inflow.history, inflow.weights, inflow.narrow, inflow.wide
        start, mask = (step - inflow.shortest_delay) * inflow.width, history.size - 1
        weight_mask = 0 if weights.size == WIDTH else -1
        for target in own(inflow.addresses.size):
            total = splat(weights[0], 0)
            for row in range(first_rows[target // WIDTH], first_rows[target // WIDTH + 1]):
                at = row * WIDTH + target % WIDTH
                offset = signed(wide[at]) if wide.size else signed(narrow[at])
                total += weights[at & weight_mask] * history[(start + offset) & mask]
            add(sim.arrived, signed(inflow.addresses[target]), total)


@device_function
def convolve(sim: Simulation, step: int) -> None:
    """Replace what has arrived by the response."""
    for index in range(len(sim.convolutions)):
        responding = sim.convolutions[index]
        arrived, kernel, future = sim.arrived, responding.convolution.kernel, responding.convolution.future
        length = kernel.size // 2
        now = step % length
        for neuron in own(responding.size):
            ring, address = neuron * length, responding.first_address + neuron
            amount = arrived[address]
            for k in range(length if amount else 0):
                future[ring + k] += kernel[length - now + k] * amount
            arrived[address], future[ring + now] = future[ring + now], 0


@device_function
def sample(probes: Any, state: Any, step: int) -> None:
    """A probe's `row` and `due` are as they were when the launch began."""
    for index in range(len(probes)):
        probe = probes[index]
        if not probe.due <= step <= probe.stop or (step - probe.due) % probe.every:
            continue
        row_start = ((probe.row + (step - probe.due) // probe.every) & probe.wrap) * probe.width
        for item in own(probe.lengths.size * (1 if probe.sums else BLOCK)):
            if probe.sums:
                total = 0.0
                for k in range(probe.lengths[item]):
                    total += np.float64(state[probe.addresses[item] + k])
                probe.samples[row_start + probe.columns[item]] = total
            elif item % BLOCK < probe.lengths[item // BLOCK]:
                stretch, k = item // BLOCK, item % BLOCK
                probe.samples[row_start + probe.columns[stretch] + k] = state[probe.addresses[stretch] + k]
