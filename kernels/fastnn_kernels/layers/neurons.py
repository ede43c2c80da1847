"""A panel of leaky integrate-and-fire neurons through time, forward and, with surrogate gradients, backward.

In each step: current = synaptic decay * current + input, and v = what the last step left + current + bias. A spike
subtracts the threshold from what is left, or leaves nothing. As in snnTorch, no gradient flows through that reset.
"""

from .. import maths
from ..bundle import Bundle, Int64s, Reals, UInt8s
from ..jit import inner
from ..lanes import bits, fma, select, splat, store
from .events import Events
from .strips import PANEL, load_panel, strip_width
from .structures import Layer

CURRENT, CARRIED, WAIT, BIAS, COUNT, POOLED = range(6)
"""The rows of a panel's state. Going backward, all but WAIT hold the loss's derivatives by them."""
STATES = 6
_HELD = -1e15
"""Stands for the voltage of a refractory neuron."""
_TINY = 1e-30
"""Keeps decaying values from turning subnormal and slow."""


class Dynamics(Bundle):
    decay: float
    synaptic_decay: float
    threshold: float
    subtracts: int
    refractory: int
    linear: float
    quadratic: float
    """The surrogate derivative of a spike is 1 / (1 + linear |u| + quadratic u²), where u = v - threshold."""
    pooling: Reals
    """What a spike adds to the readout, by the number of steps that follow it."""
    averages: int
    """Whether that is divided by the number of steps."""


class Projection(Bundle):
    weights: Layer
    spikes: Events
    """The senders in each step."""
    is_input: int
    lag: int
    by_sender: Events
    """For each group of samples and each sender, the rows of the target's deltas that its spikes reached."""
    group_room: int


class Scratch(Bundle):
    """A thread's room for one sample in one population."""

    voltage: Reals
    """By panel and step: first the input, and then v."""
    fired: Int64s
    """By panel and step, a bit for each neuron."""
    state: Reals
    feedback: Reals
    """By step and unit, the derivatives by the spikes that come through synapses. Empty if there are none."""
    longest: int
    steps: int


class Population(Bundle):
    """A layer of neurons. Samples in hand have a slot each, with room for the longest."""

    projections: list[Projection]
    """From the layer below and, if it is recurrent, from itself."""
    units: int
    panels: int
    is_unit: Reals
    rate_penalty: float
    spikes: Events
    """Empty if nothing reads them."""
    raster: UInt8s
    """Empty unless the spikes are wanted as (samples, steps, units)."""
    deltas: Reals
    """By panel, slot and step."""
    panel_pitch: int
    bias_deltas: Reals
    scratch: list[Scratch]


@inner
def state_at(scratch: Scratch, panel: int, row: int) -> int:
    return (panel * STATES + row) * PANEL * strip_width(scratch.state)


@inner
def clear(scratch: Scratch, panel: int, rows: int) -> None:
    """Zero the first rows of a panel's state."""
    for row in range(rows):
        store(scratch.state, state_at(scratch, panel, row), splat(load_panel(scratch.state, 0), 0))


@inner
def integrate(dynamics: Dynamics, scratch: Scratch, panel: int, first: int, stop: int) -> None:
    state, voltage, fired, pooling = scratch.state, scratch.voltage, scratch.fired, dynamics.pooling
    size, at, last = PANEL * strip_width(state), state_at(scratch, panel, 0), scratch.steps - 1
    current, carried = load_panel(state, at + CURRENT * size), load_panel(state, at + CARRIED * size)
    wait, bias = load_panel(state, at + WAIT * size), load_panel(state, at + BIAS * size)
    count, pooled = load_panel(state, at + COUNT * size), load_panel(state, at + POOLED * size)
    decay, synaptic_decay = splat(bias, dynamics.decay), splat(bias, dynamics.synaptic_decay)
    threshold, refractory = splat(bias, dynamics.threshold), splat(bias, dynamics.refractory)
    kept, row = splat(bias, dynamics.subtracts), panel * scratch.longest
    for step in range(first, stop):
        current = fma(synaptic_decay, current, load_panel(voltage, (row + step) * size) + _TINY)
        v, is_held = carried + (current + bias), wait > 0
        left, v = decay * v, select(is_held, _HELD, v)
        fires = v >= threshold
        carried = select(fires, (left - threshold) * kept, select(is_held, carried, left))
        wait = select(fires, refractory, wait - 1)
        count, pooled = select(fires, count + 1, count), select(fires, pooled + pooling[last - step], pooled)
        store(voltage, (row + step) * size, v)
        fired[row + step] = bits(fires)
    store(state, at + CURRENT * size, current)
    store(state, at + CARRIED * size, carried)
    store(state, at + WAIT * size, wait)
    store(state, at + COUNT * size, count)
    store(state, at + POOLED * size, pooled)


@inner
def unwind(dynamics: Dynamics, scratch: Scratch, panel: int, first: int, stop: int, deltas: Reals, to: int) -> None:
    """Write the derivatives by each step's input, from the last of these steps to the first. Step 0 goes at `to`."""
    state, voltage, feedback, pooling = scratch.state, scratch.voltage, scratch.feedback, dynamics.pooling
    size, at, last = PANEL * strip_width(state), state_at(scratch, panel, 0), scratch.steps - 1
    current, carried = load_panel(state, at + CURRENT * size), load_panel(state, at + CARRIED * size)
    count, pooled = load_panel(state, at + COUNT * size), load_panel(state, at + POOLED * size)
    bias = load_panel(state, at + BIAS * size)
    decay, synaptic_decay = splat(bias, dynamics.decay), splat(bias, dynamics.synaptic_decay)
    threshold, decay_after_spike = splat(bias, dynamics.threshold), splat(bias, dynamics.decay * dynamics.subtracts)
    linear, quadratic = splat(bias, dynamics.linear), splat(bias, dynamics.quadratic)
    row, stride = panel * scratch.longest, feedback.size // scratch.longest
    for step in range(stop - 1, first - 1, -1):
        v, by_spike = load_panel(voltage, (row + step) * size), fma(pooled, pooling[last - step], count)
        if stride:
            by_spike = by_spike + load_panel(feedback, step * stride + panel * size)
        distance, is_held = maths.abs(v - threshold), v == _HELD
        by_voltage = by_spike / fma(distance, fma(distance, quadratic, linear), 1)
        by_voltage = fma(carried, select(v >= threshold, decay_after_spike, decay), by_voltage)
        carried, by_voltage = select(is_held, carried, by_voltage), select(is_held, 0, by_voltage)
        current, bias = fma(synaptic_decay, current, by_voltage), bias + by_voltage
        store(deltas, to + step * size, current)
    store(state, at + CURRENT * size, current)
    store(state, at + CARRIED * size, carried)
    store(state, at + BIAS * size, bias)
