"""A trained spiking network as a `Network` to simulate."""

import math

import numpy as np

from ...clock import Clock
from ...model.definition import SynapseModel
from ...model.drives import Current
from ...model.network import Network
from ...model.neurons import LIF
from ...model.sources import SpikeSource
from ...model.synapses import Delta, ExpCurrent
from ...model.wiring import AllToAll
from ...spikes.trains import SpikeTrains
from ..backprop.job import Parameters
from .neuron import SubtractiveLIF
from .passes import Cells


def population_names(layers: int) -> list[str]:
    return [*(f"hidden{k}" for k in range(layers - 1)), "output"]


def _step_response(tau_m: float, current_rate: float, dt: float) -> float:
    """The mV that a current of 1 pA, which decays at this rate, adds to a cell of 1 pF in a step."""
    difference = (1 / tau_m - current_rate) * dt
    return dt * math.exp(-dt / tau_m) * (math.expm1(difference) / difference if difference else 1)


def as_network(parameters: Parameters, cells: Cells, clock: Clock, trains: SpikeTrains, real: np.dtype) -> Network:
    (coefs, intercepts, loops), dt = parameters, clock.dt
    tau_m = -dt / math.log(cells.decay)
    shared = {"v_rest": 0, "tau_m": tau_m, "c_m": 1, "refractory": clock.time(cells.refractory)}
    # The classifier subtracts the threshold after the next step's decay, and the simulator before it.
    neuron = (
        SubtractiveLIF(v_threshold=cells.threshold, v_drop=cells.threshold / cells.decay, **shared)
        if cells.subtracts
        else LIF(v_threshold=cells.threshold, v_reset=0, **shared)
    )
    # A spike moves v at once, and a current would only show a step later, so the current carries the rest.
    synapses: list[tuple[SynapseModel, float]] = [(Delta(), 1.0)]
    if cells.synaptic_decay:
        tau_syn = -dt / math.log(cells.synaptic_decay)
        synapses.append((ExpCurrent(tau_syn), cells.synaptic_decay / _step_response(tau_m, 1 / tau_syn, dt)))

    net = Network(dt=dt, seed=0, dtype=real.name)
    below = net.add("input", SpikeSource(trains))
    for k, name in enumerate(population_names(len(coefs))):
        bias = intercepts[k].astype(float)
        if name == "output" and not cells.counts_spikes:
            layer = net.add(name, LIF(v_threshold=math.inf, **shared | {"v_rest": bias}), bias.size)
            net.record(layer, "v")
        else:
            layer = net.add(name, neuron, bias.size)
            net.drive(layer, Current(bias / _step_response(tau_m, 0, dt)), start=clock.time(k))
        net.record(layer)
        for source, weights in [(below, coefs[k]), *((layer, loop) for loop in loops[k : k + 1])]:
            for synapse, scale in synapses:
                net.connect(source, layer, AllToAll(), synapse, weight=weights.astype(float) * scale)
        below = layer
    return net
