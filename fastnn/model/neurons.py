"""The built-in neurons."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..checks import FINITE_OR_INFINITY, NON_NEGATIVE, POSITIVE
from .definition import NeuronModel, parameter, state
from .distributions import Distribution
from .values import Value


class LIF(NeuronModel):
    """Leaky integrate-and-fire: dv/dt = (v_rest - v) / tau_m + (synaptic current + i_bias) / c_m.

    At `v_threshold` the cell fires, and holds `v_reset` for `refractory`. Potentials are in mV, times in ms, `c_m` in
    pF and `i_bias` in pA. Each parameter is a number, an array with one value per neuron, or a distribution.
    """

    v_rest: float = -65.0
    v_threshold: float = parameter(-50.0, FINITE_OR_INFINITY)
    v_reset: float = -65.0
    refractory: float = parameter(2.0, NON_NEGATIVE)
    tau_m: float = parameter(20.0, POSITIVE)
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
        reset, threshold = given["v_reset"], given["v_threshold"]
        if isinstance(reset, Distribution) or isinstance(threshold, Distribution):
            return  # checked once drawn
        if np.ndim(reset) and np.ndim(threshold) and np.shape(reset) != np.shape(threshold):
            raise ValueError(f"LIF: v_reset has shape {np.shape(reset)} and v_threshold {np.shape(threshold)}.")
        wrong = np.greater_equal(reset, threshold)
        if wrong.any():
            first = [np.broadcast_to(value, wrong.shape)[wrong][0] for value in (reset, threshold)]
            raise ValueError(f"LIF: v_reset={first[0]:g} must lie below v_threshold={first[1]:g}.")
