"""The built-in synapses. Any of them goes with any neuron."""

import math
from typing import Any, ClassVar

from ..checks import NON_NEGATIVE, POSITIVE, Domain
from .definition import SynapseModel, parameter, state


class Delta(SynapseModel):
    """A spike makes v jump by the weight, in mV. A refractory cell ignores it."""

    def derivatives(self) -> dict[str, Any]:
        return {}

    def on_spike(self, weight: Any) -> dict[str, Any]:
        return {}

    def current(self, v: Any) -> Any:
        return 0


class _Exponential(SynapseModel):
    tau: float = parameter(domain=POSITIVE)
    level: float = state(0.0)

    def derivatives(self) -> dict[str, Any]:
        return {"level": -self.level / self.tau}

    def on_spike(self, weight: Any) -> dict[str, Any]:
        return {"level": self.level + weight}


class _Alpha(SynapseModel):
    tau: float = parameter(domain=POSITIVE)
    level: float = state(0.0)
    rise: float = state(0.0)

    def derivatives(self) -> dict[str, Any]:
        return {"level": (math.e * self.rise - self.level) / self.tau, "rise": -self.rise / self.tau}

    def on_spike(self, weight: Any) -> dict[str, Any]:
        return {"rise": self.rise + weight}


class ExpCurrent(_Exponential):
    """A current that jumps by the weight, in pA, and decays with time constant `tau`, in ms."""

    level: float = state(0.0, unit="pA")

    def current(self, v: Any) -> Any:
        return self.level


class AlphaCurrent(_Alpha):
    """A current weight * t / tau * exp(1 - t / tau), which peaks at the weight, in pA, after `tau` ms."""

    level: float = state(0.0, unit="pA")

    def current(self, v: Any) -> Any:
        return self.level


_CONDUCTANCES = Domain("finite and not negative (a conductance inhibits through its reversal potential)", low=0.0)


class ExpConductance(_Exponential):
    """A conductance toward `reversal` (mV) that jumps by the weight, in nS, and decays with `tau` (ms)."""

    weights: ClassVar[Domain] = _CONDUCTANCES
    reversal: float = parameter()
    level: float = state(0.0, unit="nS", domain=NON_NEGATIVE)

    def current(self, v: Any) -> Any:
        return self.level * (self.reversal - v)


class AlphaConductance(_Alpha):
    """An alpha-shaped conductance toward `reversal` (mV), which peaks at the weight, in nS, after `tau` ms."""

    weights: ClassVar[Domain] = _CONDUCTANCES
    reversal: float = parameter()
    level: float = state(0.0, unit="nS", domain=NON_NEGATIVE)

    def current(self, v: Any) -> Any:
        return self.level * (self.reversal - v)
