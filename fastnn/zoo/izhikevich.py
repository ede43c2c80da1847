"""The pulse-coupled network of Izhikevich (2003)."""

from typing import Any

import numpy as np

from ..model.distributions import Uniform
from ..model.drives import NoiseCurrent
from ..model.network import Network
from ..model.neurons import Izhikevich
from ..model.synapses import Delta
from ..model.wiring import FixedInDegree
from .scaling import scaled


def izhikevich(scale: float = 1.0, *, seed: int | None = 1, dtype: Any = "float32") -> Network:
    """800 `exc` and 200 `inh` cells of mixed types, coupled all to all and driven by noise, with a 10 Hz rhythm."""
    net = Network(dt=0.1, seed=seed, dtype=dtype)
    random = np.random.default_rng(net.seed)
    bursting, fast = random.random(scaled(800, scale)) ** 2, random.random(scaled(200, scale))
    exc = net.add("exc", Izhikevich(0.02, 0.2, -65 + 15 * bursting, 8 - 6 * bursting), bursting.size)
    sensitivity = 0.25 - 0.05 * fast
    inh = net.add("inh", Izhikevich(0.02 + 0.08 * fast, sensitivity, -65, 2), fast.size, u=-65 * sensitivity)
    for target, noise in ((exc, 5), (inh, 2)):
        for source, inputs, weight in ((exc, 800, Uniform(0, 0.5)), (inh, 200, Uniform(-1, 0))):
            rule = FixedInDegree(inputs, multapses=len(source) < inputs)
            net.connect(source, target, rule, Delta(), weight=weight, delay=1, name=f"{source.name}->{target.name}")
        net.drive(target, NoiseCurrent(0, noise, every=1))
        net.record(target)
    return net
