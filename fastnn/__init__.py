"""fastnn: a fast, reproducible neural network simulator. Quantities are plain numbers in ms, mV, pA, pF, nS and Hz."""

import importlib
from typing import TYPE_CHECKING, Any

from . import zoo
from .model.definition import NeuronModel, SynapseModel, noise, parameter, state
from .model.distributions import LogNormal, Normal, Uniform
from .model.drives import Current, NoiseCurrent, OUCurrent, PoissonDrive
from .model.functions import clip, cos, exp, expm1, exprel, log, maximum, minimum, sin, sqrt, tanh, where
from .model.network import Network
from .model.neurons import LIF, AdEx, HodgkinHuxley, Izhikevich, RateUnit
from .model.plasticity import PlasticityRule, ShortTerm, post_trace, pre_trace
from .model.rules import STDP, InhibitorySTDP, PowerLawSTDP, RewardSTDP, TripletSTDP, WeightDependentSTDP
from .model.sources import PoissonSource, SpikeSource
from .model.space import Distance, grid
from .model.srm import SRM
from .model.synapses import (
    NMDA,
    AlphaConductance,
    AlphaCurrent,
    Delta,
    DoubleExpConductance,
    DoubleExpCurrent,
    ExpConductance,
    ExpCurrent,
    GapJunction,
)
from .model.wiring import (
    AllToAll,
    Bernoulli,
    FixedInDegree,
    FixedOutDegree,
    FixedTotal,
    Matrix,
    OneToOne,
    Pairs,
    SameAs,
)
from .spikes.trains import SpikeTrains
from .store.run import Run
from .version import __version__

if TYPE_CHECKING:
    from . import plot
    from .engine.simulator import Simulator
    from .store.fitted import save
    from .store.loading import load
    from .store.writer import repair
    from .sweeps.running import sweep

__all__ = [
    "LIF",
    "NMDA",
    "SRM",
    "STDP",
    "AdEx",
    "AllToAll",
    "AlphaConductance",
    "AlphaCurrent",
    "Bernoulli",
    "Current",
    "Delta",
    "Distance",
    "DoubleExpConductance",
    "DoubleExpCurrent",
    "ExpConductance",
    "ExpCurrent",
    "FixedInDegree",
    "FixedOutDegree",
    "FixedTotal",
    "GapJunction",
    "HodgkinHuxley",
    "InhibitorySTDP",
    "Izhikevich",
    "LogNormal",
    "Matrix",
    "Network",
    "NeuronModel",
    "NoiseCurrent",
    "Normal",
    "OUCurrent",
    "OneToOne",
    "Pairs",
    "PlasticityRule",
    "PoissonDrive",
    "PoissonSource",
    "PowerLawSTDP",
    "RateUnit",
    "RewardSTDP",
    "Run",
    "SameAs",
    "ShortTerm",
    "Simulator",
    "SpikeSource",
    "SpikeTrains",
    "SynapseModel",
    "TripletSTDP",
    "Uniform",
    "WeightDependentSTDP",
    "__version__",
    "clip",
    "cos",
    "exp",
    "expm1",
    "exprel",
    "grid",
    "load",
    "log",
    "maximum",
    "minimum",
    "noise",
    "parameter",
    "plot",
    "post_trace",
    "pre_trace",
    "repair",
    "save",
    "sin",
    "sqrt",
    "state",
    "sweep",
    "tanh",
    "where",
    "zoo",
]

# Numba, h5py and Matplotlib are slow to import, so each waits until it is needed.
_LAZY = {
    "Simulator": ".engine.simulator",
    "load": ".store.loading",
    "repair": ".store.writer",
    "save": ".store.fitted",
    "sweep": ".sweeps.running",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return importlib.import_module(".plot", __name__)
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name], __name__), name)
    raise AttributeError(f"module 'fastnn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
