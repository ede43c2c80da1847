"""The cortical microcircuit of Potjans and Diesmann (2014): four layers under 1 mm² of cortex, with DC drive."""

import math
from typing import Any

from ..model.distributions import Normal
from ..model.network import Network
from ..model.neurons import LIF
from ..model.synapses import ExpCurrent
from ..model.wiring import FixedTotal
from .scaling import scaled

# Size, external inputs, and the mean and deviation of the initial potential.
POPULATIONS = {
    "L23E": (20683, 1600, -68.28, 5.36),
    "L23I": (5834, 1500, -63.16, 4.57),
    "L4E": (21915, 2100, -63.33, 4.74),
    "L4I": (5479, 1900, -63.45, 4.94),
    "L5E": (4850, 2000, -63.11, 4.94),
    "L5I": (1065, 1900, -61.66, 4.55),
    "L6E": (14395, 2900, -66.72, 5.46),
    "L6I": (2948, 2100, -61.43, 4.48),
}
# For each target, the probability that a neuron of each source has at least one synapse onto one of its neurons.
PROBABILITIES = {
    "L23E": (0.1009, 0.1689, 0.0437, 0.0818, 0.0323, 0.0, 0.0076, 0.0),
    "L23I": (0.1346, 0.1371, 0.0316, 0.0515, 0.0755, 0.0, 0.0042, 0.0),
    "L4E": (0.0077, 0.0059, 0.0497, 0.135, 0.0067, 0.0003, 0.0453, 0.0),
    "L4I": (0.0691, 0.0029, 0.0794, 0.1597, 0.0033, 0.0, 0.1057, 0.0),
    "L5E": (0.1004, 0.0622, 0.0505, 0.0057, 0.0831, 0.3726, 0.0204, 0.0),
    "L5I": (0.0548, 0.0269, 0.0257, 0.0022, 0.06, 0.3158, 0.0086, 0.0),
    "L6E": (0.0156, 0.0066, 0.0211, 0.0166, 0.0572, 0.0197, 0.0396, 0.2252),
    "L6I": (0.0364, 0.001, 0.0034, 0.0005, 0.0277, 0.008, 0.0658, 0.1443),
}
_WEIGHT = 87.8085
"""The current in pA that gives a potential of 0.15 mV."""
_TAU = 0.5
_EXTERNAL_RATE = 8.0


def microcircuit(scale: float = 1.0, *, seed: int | None = 1, dtype: Any = "float32") -> Network:
    """77,169 cells in the populations `L23E` to `L6I`, and 299 million synapses, in connections such as `L4E->L23E`."""
    net = Network(dt=0.1, seed=seed, dtype=dtype)
    cell = LIF(v_rest=-65, v_threshold=-50, v_reset=-65, refractory=2, tau_m=10, c_m=250)
    for name, (size, external, v_mean, v_std) in POPULATIONS.items():
        bias = external * _EXTERNAL_RATE * _WEIGHT * _TAU / 1000
        net.record(net.add(name, cell, scaled(size, scale), i_bias=bias, v=Normal(v_mean, v_std)))
    for target, row in PROBABILITIES.items():
        for source, probability in zip(POPULATIONS, row, strict=True):
            if probability:
                _connect(net, source, target, probability)
    return net


def _connect(net: Network, source: str, target: str, probability: float) -> None:
    sources, targets = POPULATIONS[source][0], POPULATIONS[target][0]
    full_count = math.log1p(-probability) / math.log1p(-1 / (sources * targets))
    if source.endswith("I"):
        weight, delay = Normal(-4 * _WEIGHT, 0.4 * _WEIGHT, high=0), 0.75
    else:
        mean = 2 * _WEIGHT if (source, target) == ("L4E", "L23E") else _WEIGHT
        weight, delay = Normal(mean, mean / 10, low=0), 1.5
    net.connect(
        net[source],
        net[target],
        FixedTotal(round(full_count * len(net[target]) / targets)),
        ExpCurrent(tau=_TAU),
        weight=weight,
        delay=Normal(delay, delay / 2, low=net.dt / 2),
        name=f"{source}->{target}",
    )
