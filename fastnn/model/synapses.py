"""The built-in synapses. Any of them goes with any neuron."""

import math
from typing import Any, ClassVar

from .. import checks
from ..checks import NON_NEGATIVE, POSITIVE, Domain
from .definition import State, SynapseModel, parameter, state
from .functions import exp, exprel, log
from .plasticity import ShortTerm
from .values import Value

_CONDUCTANCES = Domain("finite and not negative (a conductance inhibits through its reversal potential)", low=0.0)
_IN_NANOSIEMENS: Any = State(0.0, "nS", domain=NON_NEGATIVE)


class Delta(SynapseModel):
    """A spike makes v jump by the weight, in mV. A refractory integrate-and-fire cell ignores it."""


class _Exponential(SynapseModel):
    tau: float
    level: float = state(0.0)

    def derivatives(self) -> dict[str, Any]:
        return {"level": -self.level / self.tau}

    def on_spike(self, weight: Any) -> dict[str, Any]:
        return {"level": self.level + weight}


class _Cascade(SynapseModel):
    """A spike enters `rise`, which feeds `level`."""

    level: float = state(0.0)
    rise: float = state(0.0)

    def on_spike(self, weight: Any) -> dict[str, Any]:
        return {"rise": self.rise + weight}

    def _cascade(self, tau_rise: Any, tau_decay: Any, gain: Any) -> dict[str, Any]:
        return {"level": gain * self.rise - self.level / tau_decay, "rise": -self.rise / tau_rise}


def cascade_gain(tau_rise: Any, tau_decay: Any) -> Any:
    """The rate at which a decaying 1 must feed a second stage for that to peak at 1. The two taus may be equal."""
    peak_time = tau_decay / exprel(log(tau_decay / tau_rise))
    return exp(peak_time / tau_rise) / tau_decay


class _Alpha(_Cascade):
    tau: float

    def derivatives(self) -> dict[str, Any]:
        return self._cascade(self.tau, self.tau, math.e / self.tau)


class _DoubleExponential(_Cascade):
    tau_rise: float
    tau_decay: float

    def derivatives(self) -> dict[str, Any]:
        return self._cascade(self.tau_rise, self.tau_decay, cascade_gain(self.tau_rise, self.tau_decay))


class _Current:
    level: Any

    def current(self, v: Any) -> Any:
        """In pA, whatever v is."""
        return self.level


class _Conductance:
    weights: ClassVar[Domain] = _CONDUCTANCES
    level: Any
    reversal: Any

    def current(self, v: Any) -> Any:
        """In pA, at the membrane potential v in mV."""
        return self.level * (self.reversal - v)


class ExpCurrent(_Current, _Exponential):
    """A current that jumps by the weight, in pA, and decays with time constant `tau`, in ms."""

    level: float = state(0.0, unit="pA")


class AlphaCurrent(_Current, _Alpha):
    """A current weight * t / tau * exp(1 - t / tau), which peaks at the weight, in pA, after `tau` ms."""

    level: float = state(0.0, unit="pA")


class DoubleExpCurrent(_Current, _DoubleExponential):
    """A difference of exponentials with `tau_rise` and `tau_decay` (ms), which peaks at the weight, in pA."""

    level: float = state(0.0, unit="pA")


class ExpConductance(_Conductance, _Exponential):
    """A conductance toward `reversal` (mV) that jumps by the weight, in nS, and decays with `tau` (ms)."""

    reversal: float
    level: float = _IN_NANOSIEMENS


class AlphaConductance(_Conductance, _Alpha):
    """An alpha-shaped conductance toward `reversal` (mV), which peaks at the weight, in nS, after `tau` ms."""

    reversal: float
    level: float = _IN_NANOSIEMENS


class DoubleExpConductance(_Conductance, _DoubleExponential):
    """A conductance toward `reversal` (mV) with `tau_rise` and `tau_decay` (ms), which peaks at the weight, in nS."""

    reversal: float
    level: float = _IN_NANOSIEMENS


class NMDA(_Conductance, _Cascade):
    """A slow conductance with magnesium block, which saturates for each source. The defaults are Wang's (2002).

    The weight is the conductance in nS with all of a source's channels open. A spike opens, over `tau_rise`, the share
    1 - exp(-alpha * tau_rise) of those that are closed, and they close with `tau_decay`. The block divides the current
    by 1 + magnesium * exp(-0.062 v) / 3.57, with `magnesium` in mM. Times are in ms, `alpha` is per ms, and
    `reversal` is in mV.
    """

    tau_rise: float = 2.0
    tau_decay: float = 100.0
    reversal: float = 0.0
    magnesium: float = parameter(1.0, NON_NEGATIVE)
    alpha: float = parameter(0.5, POSITIVE)
    level: float = _IN_NANOSIEMENS

    def derivatives(self) -> dict[str, Any]:
        return self._cascade(self.tau_rise, self.tau_decay, 1 / self.tau_rise)

    def current(self, v: Any) -> Any:
        return self.level / (1 + self.magnesium / 3.57 * exp(-0.062 * v)) * (self.reversal - v)

    def release(self) -> ShortTerm:
        return ShortTerm(-math.expm1(-self.alpha * self.tau_rise), self.tau_decay, 0)

    def checked(self, name: str, value: Any) -> Value:
        if name in ("reversal", "magnesium"):
            return super().checked(name, value)
        return checks.number(value, f"NMDA: {name}", self.parameters[name].domain)  # these belong to the source too


class GapJunction(SynapseModel):
    """An electrical synapse of weight nS, through which current flows both ways. Each pair that is wired makes one.

    Each side sees the other's v of the step before, so there is no delay to give.
    """

    weights: ClassVar[Domain] = NON_NEGATIVE
    cleared: ClassVar[tuple[str, ...]] = ("inflow",)
    options: ClassVar[tuple[str, ...]] = ()
    conductance: float = _IN_NANOSIEMENS
    inflow: float = state(0.0)

    def on_spike(self, weight: Any) -> dict[str, Any]:
        return {"inflow": self.inflow + weight}

    def current(self, v: Any) -> Any:
        return self.inflow - self.conductance * v


class Electrode(_Current, SynapseModel):
    """Takes the current drives."""

    cleared: ClassVar[tuple[str, ...]] = ("level",)
    level: float = state(0.0, unit="pA")

    def on_spike(self, weight: Any) -> dict[str, Any]:
        return {"level": self.level + weight}
