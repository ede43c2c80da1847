"""The built-in neurons."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ..checks import FINITE_OR_INFINITY, NON_NEGATIVE, POSITIVE
from . import values
from .definition import NeuronModel, parameter, state
from .functions import exp, exprel, minimum, where
from .values import Value


class LIF(NeuronModel):
    """Leaky integrate-and-fire: dv/dt = (v_rest - v) / tau_m + (synaptic current + i_bias) / c_m.

    At `v_threshold` the cell fires, and holds `v_reset` for `refractory`. Potentials are in mV, times in ms, `c_m` in
    pF and `i_bias` in pA. Each parameter is a number, an array with one value per neuron, or a distribution.
    """

    v_rest: float = -65.0
    v_threshold: float = parameter(-50.0, FINITE_OR_INFINITY)
    v_reset: float = -65.0
    refractory: float = 2.0
    tau_m: float = 20.0
    c_m: float = parameter(200.0, POSITIVE)
    i_bias: float = 0.0
    v: float = state("v_rest", unit="mV")

    def derivatives(self, current: Any) -> dict[str, Any]:
        return {"v": (self.v_rest - self.v) / self.tau_m + (current + self.i_bias) / self.c_m}

    def fires(self) -> Any:
        return self.v >= self.v_threshold

    def reset(self) -> dict[str, Any]:
        return {"v": self.v_reset}

    @classmethod
    def check(cls, given: Mapping[str, Value]) -> None:
        values.check_below(given, "v_reset", "v_threshold", cls.__name__)


class Izhikevich(NeuronModel):
    """Izhikevich (2003): dv/dt = 0.04 v² + 5 v + 140 - u + input, du/dt = a (b v - u); at v_peak, v = c, u += d.

    Times are in ms and potentials in mV. The input, `i_bias` included, is in the paper's units, mV per ms. The defaults
    are a regular spiking cell. `u` starts at -13, which is b v for the default b.
    """

    a: float = 0.02
    b: float = 0.2
    c: float = -65.0
    d: float = 8.0
    i_bias: float = 0.0
    v_peak: float = 30.0
    v: float = state(-65.0, unit="mV")
    u: float = state(-13.0)

    def derivatives(self, current: Any) -> dict[str, Any]:
        drift = 0.04 * self.v * self.v + 5 * self.v + (140 + self.i_bias)
        return {"v": drift - self.u + current, "u": self.a * (self.b * self.v - self.u)}

    def fires(self) -> Any:
        return self.v >= self.v_peak

    def reset(self) -> dict[str, Any]:
        return {"v": self.c, "u": self.u + self.d}

    @classmethod
    def check(cls, given: Mapping[str, Value]) -> None:
        values.check_below(given, "c", "v_peak", cls.__name__)


class AdEx(NeuronModel):
    """The adaptive exponential integrate-and-fire cell, with the defaults of Brette and Gerstner (2005).

    c_m dv/dt = g_leak (v_rest - v + delta_t exp((v - v_threshold) / delta_t)) - w + current + i_bias, and
    tau_w dw/dt = a (v - v_rest) - w. At `v_peak`, v = v_reset and w += b, and v is held for `refractory`.

    Potentials and `delta_t` are in mV, times in ms, `c_m` in pF, `g_leak` and `a` in nS, and `b` and `i_bias` in pA.
    """

    c_m: float = parameter(281.0, POSITIVE)
    g_leak: float = parameter(30.0, POSITIVE)
    v_rest: float = -70.6
    v_threshold: float = -50.4
    delta_t: float = parameter(2.0, POSITIVE)
    tau_w: float = 144.0
    a: float = 4.0
    b: float = 80.5
    v_reset: float = -70.6
    v_peak: float = 0.0
    refractory: float = 0.0
    i_bias: float = 0.0
    v: float = state("v_rest", unit="mV")
    w: float = state(0.0, unit="pA")

    def derivatives(self, current: Any) -> dict[str, Any]:
        # Capped far beyond any current that takes more than a step to fire, so that a small delta_t cannot overflow.
        upstroke = self.delta_t * exp(minimum((self.v - self.v_threshold) / self.delta_t, 40))
        return {
            "v": (self.g_leak * (self.v_rest - self.v + upstroke) - self.w + current + self.i_bias) / self.c_m,
            "w": (self.a * (self.v - self.v_rest) - self.w) / self.tau_w,
        }

    def fires(self) -> Any:
        return self.v >= self.v_peak

    def reset(self) -> dict[str, Any]:
        return {"v": self.v_reset, "w": self.w + self.b}

    @classmethod
    def check(cls, given: Mapping[str, Value]) -> None:
        values.check_below(given, "v_reset", "v_peak", cls.__name__)


class HodgkinHuxley(NeuronModel):
    """The Traub-Miles cell of Brette et al. (2007).

    c_m dv/dt = g_leak (v_rest - v) + g_na m³ h (v_na - v) + g_k n⁴ (v_k - v) + current + i_bias. Potentials are in mV,
    conductances in nS, `c_m` in pF and `i_bias` in pA.

    A spike is v at or above `v_threshold`, after which no other is counted for `refractory` ms. Nothing is reset.
    `v_offset` shifts the gates' rate functions. The gates `m`, `h` and `n` start at 0.
    """

    c_m: float = parameter(200.0, POSITIVE)
    g_leak: float = parameter(10.0, NON_NEGATIVE)
    v_rest: float = -60.0
    g_na: float = parameter(20_000.0, NON_NEGATIVE)
    v_na: float = 50.0
    g_k: float = parameter(6_000.0, NON_NEGATIVE)
    v_k: float = -90.0
    v_offset: float = -63.0
    v_threshold: float = parameter(-20.0, FINITE_OR_INFINITY)
    refractory: float = 3.0
    i_bias: float = 0.0
    v: float = state("v_rest", unit="mV", hold=False)
    m: float = state(0.0)
    h: float = state(0.0)
    n: float = state(0.0)

    def derivatives(self, current: Any) -> dict[str, Any]:
        u = self.v - self.v_offset
        opening_and_closing = {
            "m": (1.28 / exprel((13 - u) / 4), 1.4 / exprel((u - 40) / 5)),
            "h": (0.128 * exp((17 - u) / 18), 4 / (1 + exp((40 - u) / 5))),
            "n": (0.16 / exprel((15 - u) / 5), 0.5 * exp((10 - u) / 40)),
        }
        gates = {
            name: alpha - (alpha + beta) * getattr(self, name) for name, (alpha, beta) in opening_and_closing.items()
        }
        sodium = self.g_na * self.m**3 * self.h * (self.v_na - self.v)
        potassium = self.g_k * self.n**4 * (self.v_k - self.v)
        return {
            "v": (self.g_leak * (self.v_rest - self.v) + sodium + potassium + current + self.i_bias) / self.c_m
        } | gates

    def fires(self) -> Any:
        return self.v >= self.v_threshold


class RateUnit(NeuronModel):
    """A graded neuron: in each step v is `v_rest` plus the weighted input, and `output` is a threshold function of v.

    With `softness=0` the output is 1 where v >= `threshold`, and 0 elsewhere. Otherwise it is the logistic function of
    (v - threshold) / softness. Connect units through `Delta()`; currents add to the input too. Nothing has a unit.
    """

    receives: ClassVar[str] = "inflow"
    v_rest: float = 0.0
    threshold: float = 0.0
    softness: float = parameter(0.0, NON_NEGATIVE)
    v: float = state("v_rest")
    output: float = state(0.0)
    inflow: float = state(0.0)

    def step(self, current: Any) -> dict[str, Any]:
        v = self.v_rest + self.inflow + current
        soft = 1 / (1 + exp((self.threshold - v) / where(self.softness > 0, self.softness, 1)))
        return {"v": v, "output": where(self.softness > 0, soft, v >= self.threshold), "inflow": 0}
