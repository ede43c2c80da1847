"""Networks with plastic synapses. In each, the connection that learns is named `plastic`."""

import math
from typing import Any

from ..model.distributions import Normal, Uniform
from ..model.drives import PoissonDrive
from ..model.network import Network
from ..model.neurons import LIF
from ..model.rules import STDP, InhibitorySTDP, PowerLawSTDP
from ..model.sources import PoissonSource
from ..model.synapses import AlphaCurrent, ExpConductance
from ..model.wiring import AllToAll, Bernoulli, FixedInDegree
from .scaling import scaled


def plastic(scale: float = 1.0, *, seed: int | None = 1, dtype: Any = "float32") -> Network:
    """NEST's benchmark after Morrison, Aertsen and Diesmann (2007): 9,000 `exc` and 2,250 `inh` cells at about 11 Hz.

    Of its 127 million synapses, the 81 million among `exc` follow power-law STDP. At this size the cells share
    most of their input, so the weights grow, and after some 500 ms the network bursts.
    """
    net = Network(dt=0.1, seed=seed, dtype=dtype)
    tau, weight = 0.32582722403722841, 45.609600316541  # a potential that rises for 1.7 ms, to 0.14 mV
    cell, synapse = LIF(v_rest=0, v_threshold=20, v_reset=0, refractory=0.5, tau_m=10, c_m=250), AlphaCurrent(tau)
    exc, inh = (
        net.add(name, cell, scaled(size, scale), v=Normal(5.7, 7.2)) for name, size in (("exc", 9000), ("inh", 2250))
    )
    threshold_rate = 1000 * 20 / (10 / 250 * weight * math.e * tau)
    rule = PowerLawSTDP(rate=0.1, alpha=0.0513, mu=0.4, tau_plus=15, tau_minus=30, delay="dendritic")
    from_exc, from_inh = FixedInDegree(9000, autapses=False), FixedInDegree(2250, autapses=False)
    net.connect(exc, exc, from_exc, synapse, weight=weight, delay=1.5, plasticity=rule, name="plastic")
    net.connect(exc, inh, from_exc, synapse, weight=weight, delay=1.5)
    for target in (exc, inh):
        net.connect(inh, target, from_inh, synapse, weight=-5 * weight, delay=1.5)
        net.drive(target, PoissonDrive(1.685 * threshold_rate, synapse, weight=weight))
        net.record(target)
    return net


def song(scale: float = 1.0, *, rate: float = 10.0, seed: int | None = 1, dtype: Any = "float32") -> Network:
    """Song, Miller and Abbott (2000): 1,000 Poisson `inputs` of `rate` Hz compete for one `cell` through STDP.

    Within some 1,000 s the weights split toward 0 and their limit, 0.15 nS. `scale` is the number of cells.
    """
    net, limit = Network(dt=0.1, seed=seed, dtype=dtype), 0.15
    cell = net.add(
        "cell", LIF(v_rest=-70, v_threshold=-54, v_reset=-60, refractory=0, tau_m=20, c_m=200), scaled(1, scale)
    )
    inputs = net.add("inputs", PoissonSource(rate), 1000)
    rule = STDP(0.005 * limit, 1.05 * 0.005 * limit, 20, 20, w_max=limit)
    net.connect(inputs, cell, AllToAll(), ExpConductance(5, 0), weight=limit, plasticity=rule, name="plastic")
    net.drive(cell, PoissonDrive(200 * 10, ExpConductance(5, -70), weight=0.5))
    net.record(cell)
    return net


def vogels(scale: float = 1.0, *, seed: int | None = 1, dtype: Any = "float32") -> Network:
    """After Vogels et al. (2011): inhibition of 8,000 `exc` cells by 2,000 `inh` grows to balance excitation.

    Within some 30 s the excitatory rate falls to near the rule's target of 3 Hz.
    """
    net = Network(dt=0.1, seed=seed, dtype=dtype)
    cell = LIF(v_rest=-60, v_threshold=-50, v_reset=-60, refractory=5, tau_m=20, c_m=200, i_bias=200)
    exc, inh = (
        net.add(name, cell, scaled(size, scale), v=Uniform(-60, -50)) for name, size in (("exc", 8000), ("inh", 2000))
    )
    wiring, ampa, gaba = Bernoulli(min(1, 0.02 / scale)), ExpConductance(5, 0), ExpConductance(10, -80)
    for target in (exc, inh):
        net.connect(exc, target, wiring, ampa, weight=0.3)
        net.record(target)
    net.connect(inh, inh, wiring, gaba, weight=3)
    rule = InhibitorySTDP(rate=0.05, target_rate=3, tau=20, w_max=100)
    net.connect(inh, exc, wiring, gaba, weight=0, plasticity=rule, name="plastic")
    return net
