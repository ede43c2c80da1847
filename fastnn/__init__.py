"""fastnn: a fast, reproducible neural network simulator. Quantities are plain numbers in ms, mV, pA, pF, nS and Hz."""

import importlib
from typing import TYPE_CHECKING, Any

from . import zoo
from .model.distributions import LogNormal, Normal, Uniform
from .model.drives import PoissonDrive
from .model.network import Network
from .model.neurons import LIF
from .model.sources import PoissonSource, SpikeSource
from .model.synapses import AlphaConductance, AlphaCurrent, Delta, ExpConductance, ExpCurrent
from .model.wiring import AllToAll, Bernoulli, FixedInDegree, FixedOutDegree, FixedTotal, OneToOne, Pairs, SameAs
from .spikes.trains import SpikeTrains
from .store.run import Run
from .version import __version__

if TYPE_CHECKING:
    from . import plot
    from .engine.simulator import Simulator
    from .store.file import load

__all__ = [
    "LIF",
    "AllToAll",
    "AlphaConductance",
    "AlphaCurrent",
    "Bernoulli",
    "Delta",
    "ExpConductance",
    "ExpCurrent",
    "FixedInDegree",
    "FixedOutDegree",
    "FixedTotal",
    "LogNormal",
    "Network",
    "Normal",
    "OneToOne",
    "Pairs",
    "PoissonDrive",
    "PoissonSource",
    "Run",
    "SameAs",
    "Simulator",
    "SpikeSource",
    "SpikeTrains",
    "Uniform",
    "__version__",
    "load",
    "plot",
    "zoo",
]

# Numba, h5py and Matplotlib are slow to import, so each waits until it is needed.
_LAZY = {"Simulator": ".engine.simulator", "load": ".store.file"}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return importlib.import_module(".plot", __name__)
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name], __name__), name)
    raise AttributeError(f"module 'fastnn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
