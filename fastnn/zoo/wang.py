"""The decision network of Wang (2002)."""

from typing import Any

from .. import checks
from ..model.drives import PoissonDrive
from ..model.network import Network
from ..model.neurons import LIF
from ..model.synapses import NMDA, ExpConductance
from ..model.wiring import AllToAll
from .scaling import scaled

_SELECTIVE = 0.15
_WITHIN = 1.7
_BETWEEN = 1 - _SELECTIVE * (_WITHIN - 1) / (1 - _SELECTIVE)
# In nS: external AMPA, recurrent AMPA, NMDA and GABA.
_ONTO_EXCITATORY = (2.1, 0.05, 0.165, 1.3)
_ONTO_INHIBITORY = (1.62, 0.04, 0.13, 1.0)


def wang(scale: float = 1.0, *, coherence: float = 0.256, seed: int | None = 1, dtype: Any = "float32") -> Network:
    """Two selective pools, `A` and `B`, compete through `inh`, beside the pool `rest`; 2,000 cells in all.

    From 500 to 1,500 ms the drives `stimulus A` and `stimulus B` give 40 (1 ± coherence) Hz. One pool wins, and stays
    active afterwards. Wiring is all to all, so `scale` divides the weights.
    """
    coherence = checks.number(coherence, "coherence", checks.Domain("from -1 to 1", -1, 1))
    net = Network(dt=0.1, seed=seed, dtype=dtype)
    pyramidal = LIF(v_rest=-70, v_threshold=-50, v_reset=-55, refractory=2, tau_m=20, c_m=500)
    pools = [net.add(name, pyramidal, scaled(size, scale)) for name, size in (("A", 240), ("B", 240), ("rest", 1120))]
    inh = net.add("inh", pyramidal.replace(refractory=1, tau_m=10, c_m=200), scaled(400, scale))
    ampa, gaba = ExpConductance(tau=2, reversal=0, name="ampa"), ExpConductance(tau=5, reversal=-70, name="gaba")
    for target in (*pools, inh):
        external, fast, slow, inhibition = _ONTO_INHIBITORY if target is inh else _ONTO_EXCITATORY
        for source in pools:
            strength = (1 if target not in pools[:2] else _WITHIN if source is target else _BETWEEN) / scale
            for synapse, weight in ((ampa, fast), (NMDA(name="nmda"), slow)):
                net.connect(source, target, AllToAll(), synapse, weight=strength * weight, delay=0.5)
        net.connect(inh, target, AllToAll(), gaba, weight=inhibition / scale, delay=0.5)
        net.drive(target, PoissonDrive(2400, ampa, weight=external))
        net.record(target)
    for pool, sign in zip(pools, (1, -1), strict=False):
        stimulus = PoissonDrive(40 * (1 + sign * coherence), ampa, weight=_ONTO_EXCITATORY[0])
        net.drive(pool, stimulus, start=500, stop=1500, name=f"stimulus {pool.name}")
    return net
