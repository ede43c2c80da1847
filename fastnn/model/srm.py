"""The spike response model."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from .. import checks
from ..checks import NON_NEGATIVE, POSITIVE
from .definition import NeuronModel, noise, parameter, state
from .functions import exp, expm1, where
from .synapses import cascade_gain

_LONGEST_RESPONSE = 2**20


class SRM(NeuronModel):
    """v = v_rest + eta(time since the last spike) + the sum over `Delta` inputs of weight * epsilon(time since each).

    It fires when v is at or above `v_threshold` while rising, but not within `refractory` ms of its last spike.

    The default eta lifts v from threshold to `spike_height` above rest, falls in a straight line to -`after_potential`
    over `spike_width` ms, and then decays with `tau_after`. The default epsilon rises with `tau_s`, decays with `tau_m`
    and peaks at 1. Currents and conductances act through a membrane of `tau_m` and `c_m`.

    `eta=` is a function of ms, written like a model's methods. `epsilon=` is any function of an array of ms, and is cut
    off after `epsilon_length` ms. With `escape=True` the cell fires at random instead, at a rate of
    `escape_rate` * exp((v - v_threshold) / `escape_width`) Hz.

    Potentials are in mV, times in ms, `c_m` in pF, and the steady current `i_bias` in pA.
    """

    options: ClassVar[tuple[str, ...]] = ("eta", "epsilon", "epsilon_length", "escape")
    receives: ClassVar[str] = "inflow"
    eta: Callable[[Any], Any] | None = None
    epsilon: Callable[[Any], Any] | None = None
    epsilon_length: float = 100.0
    escape: bool = False

    v_rest: float = -65.0
    v_threshold: float = parameter(-40.0, checks.FINITE_OR_INFINITY)
    refractory: float = 10.0
    spike_height: float = 100.0
    spike_width: float = parameter(1.5, POSITIVE)
    after_potential: float = 30.0
    tau_after: float = 10.0
    tau_m: float = 10.0
    tau_s: float = 2.5
    c_m: float = parameter(200.0, POSITIVE)
    i_bias: float = 0.0
    escape_rate: float = parameter(100.0, NON_NEGATIVE)
    escape_width: float = parameter(2.0, POSITIVE)

    v: float = state("v_rest", unit="mV", hold=False)
    inflow: float = state(0.0)
    recovery: float = state(0.0, unit="mV")
    """The present value of eta."""
    filtered: float = state(0.0, unit="mV")
    """The present sum over the user's epsilon."""
    previous: float = state("v_rest", unit="mV")
    change: float = state(0.0, unit="mV")
    age: float = state(-1.0)
    """Steps since the last spike, or -1."""
    chance: float = noise("uniform")

    def derivatives(self, current: Any) -> dict[str, Any]:
        slope = (self.v_rest + self.recovery - self.v) / self.tau_m + (current + self.i_bias) / self.c_m
        if self.epsilon is not None:
            return {"v": slope + self.filtered / self.tau_m}
        return {"v": slope + cascade_gain(self.tau_s, self.tau_m) * self.inflow, "inflow": -self.inflow / self.tau_s}

    def step(self, current: Any) -> dict[str, Any]:
        age = where(self.age < 0, -1, self.age + 1)
        recovery = where(age < 0, 0, self._eta(age * self.dt))
        v, more = self.v + (recovery - self.recovery), {}
        if self.epsilon is not None:  # the inflow has been through epsilon already
            v, more = v + (self.inflow - self.filtered), {"filtered": self.inflow, "inflow": 0}
        return {"v": v, "previous": v, "change": v - self.previous, "recovery": recovery, "age": age} | more

    def fires(self) -> Any:
        if self.escape:
            rate = self.escape_rate * exp((self.v - self.v_threshold) / self.escape_width)
            return self.chance < -expm1(rate * (-self.dt / 1000))
        return (self.v >= self.v_threshold) & (self.change > 0)

    def reset(self) -> dict[str, Any]:
        peak = self._eta(0 * self.dt)
        v = self.v - self.recovery + peak
        return {"v": v, "previous": v, "recovery": peak, "age": 0}

    def _eta(self, time: Any) -> Any:
        if self.eta is not None:
            return self.eta(time)
        peak = self.spike_height - (self.v_threshold - self.v_rest)
        falling = peak - (peak + self.after_potential) * time / self.spike_width
        return where(
            time < self.spike_width, falling, -self.after_potential * exp((self.spike_width - time) / self.tau_after)
        )

    def response(self, dt: float) -> Any:
        if self.epsilon is None:
            return None
        steps = checks.whole(round(self.epsilon_length / dt), "SRM: epsilon_length in steps", high=_LONGEST_RESPONSE)
        times = np.arange(steps + 1) * dt
        return checks.floats(np.broadcast_to(self.epsilon(times), times.shape) * 1.0, "SRM: epsilon(t)")

    def check_options(self) -> None:
        for name in ("eta", "epsilon"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise TypeError(f"SRM: {name}={getattr(self, name)!r} must be a function of time in ms.")
        checks.number(self.epsilon_length, "SRM: epsilon_length", POSITIVE)
        checks.flag(self.escape, "SRM: escape")
