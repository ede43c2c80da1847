"""The neuron that a trained network needs beside the built-in ones."""

from typing import Any

from ...checks import POSITIVE
from ...model.definition import NeuronModel, parameter, state
from ...model.neurons import LIF


class SubtractiveLIF(NeuronModel):
    """A `LIF` whose v falls by `v_drop` at a spike, instead of going to a fixed value."""

    v_rest: float = -65.0
    v_threshold: float = -50.0
    v_drop: float = parameter(15.0, POSITIVE)
    refractory: float = 0.0
    tau_m: float = 20.0
    c_m: float = parameter(200.0, POSITIVE)
    i_bias: float = 0.0
    v: float = state("v_rest", unit="mV")

    derivatives, fires = LIF.derivatives, LIF.fires

    def reset(self) -> dict[str, Any]:
        return {"v": self.v - self.v_drop}
