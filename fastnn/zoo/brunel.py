"""The sparse network of Brunel (2000), model A."""

from typing import Any

from .. import checks
from ..model.drives import PoissonDrive
from ..model.network import Network
from ..model.neurons import LIF
from ..model.synapses import Delta
from ..model.wiring import FixedInDegree
from .scaling import scaled

_WEIGHT = 0.1
_THRESHOLD_RATE = 10_000
"""The external rate in Hz that alone would just bring a cell to threshold."""


def brunel(
    scale: float = 1.0, *, g: float = 5.0, eta: float = 2.0, seed: int | None = 1, dtype: Any = "float32"
) -> Network:
    """12,500 `cells`, the first four fifths excitatory, with connections `exc` and `inh` and the drive `external`.

    `g` is the relative strength of inhibition, and `eta` the external rate relative to threshold. The defaults give
    the asynchronous irregular state of figure 8C; (6, 4) gives fast oscillations and (4.5, 0.9) slow ones.
    """
    g, eta = checks.number(g, "g"), checks.number(eta, "eta", checks.NON_NEGATIVE)
    net = Network(dt=0.1, seed=seed, dtype=dtype)
    excitatory, inhibitory = scaled(10_000, scale), scaled(2_500, scale)
    cell = LIF(v_rest=0, v_threshold=20, v_reset=10, refractory=2, tau_m=20)
    cells = net.add("cells", cell, excitatory + inhibitory)
    net.connect(cells[:excitatory], cells, FixedInDegree(1000), Delta(), weight=_WEIGHT, delay=1.5, name="exc")
    net.connect(cells[excitatory:], cells, FixedInDegree(250), Delta(), weight=-g * _WEIGHT, delay=1.5, name="inh")
    net.drive(cells, PoissonDrive(eta * _THRESHOLD_RATE, Delta(), weight=_WEIGHT), name="external")
    net.record(cells)
    return net
