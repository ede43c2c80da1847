"""The networks of Vogels and Abbott (2005), as the benchmarks of Brette et al. (2007) define them."""

from typing import Any

from ..model.definition import SynapseModel
from ..model.distributions import Normal, Uniform
from ..model.network import Network
from ..model.neurons import LIF, HodgkinHuxley
from ..model.synapses import ExpConductance, ExpCurrent
from ..model.wiring import Bernoulli
from .scaling import scaled

_CELL = LIF(v_threshold=-50, v_reset=-60, refractory=5, tau_m=20, c_m=200)
_INPUTS = 80


def cuba(scale: float = 1.0, *, seed: int | None = 1, dtype: Any = "float32") -> Network:
    """4,000 `cells` with exponential currents, firing at about 5.6 Hz. The connections are `exc` and `inh`."""
    net = Network(dt=0.1, seed=seed, dtype=dtype)
    net.add("cells", _CELL, scaled(4000, scale), v_rest=-49, v=Uniform(-60, -50))
    return _wired(net, (ExpCurrent(tau=5), 16.2), (ExpCurrent(tau=10), -90))


def coba(scale: float = 1.0, *, seed: int | None = 1, dtype: Any = "float32") -> Network:
    """4,000 `cells` with exponential conductances, firing at about 17 Hz. The connections are `exc` and `inh`."""
    net = Network(dt=0.1, seed=seed, dtype=dtype)
    net.add("cells", _CELL, scaled(4000, scale), v_rest=-60, i_bias=200, v=Uniform(-60, -50))
    return _wired(net, (ExpConductance(tau=5, reversal=0), 4), (ExpConductance(tau=10, reversal=-80), 51))


def cobahh(scale: float = 1.0, *, seed: int | None = 1, dtype: Any = "float32") -> Network:
    """4,000 Hodgkin-Huxley `cells` with exponential conductances, firing at about 35 Hz, wired like `coba`."""
    net = Network(dt=0.1, seed=seed, dtype=dtype)
    net.add("cells", HodgkinHuxley(), scaled(4000, scale), v=Normal(-65, 5))
    exc = ExpConductance(tau=5, reversal=0, initial=Normal(40, 15, low=0))
    inh = ExpConductance(tau=10, reversal=-80, initial=Normal(200, 120, low=0))
    return _wired(net, (exc, 6), (inh, 67), delay=0.1)


def _wired(
    net: Network, exc: tuple[SynapseModel, float], inh: tuple[SynapseModel, float], delay: float = 0.8
) -> Network:
    cells = net["cells"]
    excitatory, rule = round(0.8 * len(cells)), Bernoulli(min(1, _INPUTS / len(cells)))
    for name, sources, (synapse, weight) in (("exc", cells[:excitatory], exc), ("inh", cells[excitatory:], inh)):
        net.connect(sources, cells, rule, synapse, weight=weight, delay=delay, name=name)
    net.record(cells)
    return net
