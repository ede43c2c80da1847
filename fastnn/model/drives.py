"""Input that each neuron gets on its own."""

from typing import Any

from .. import checks
from . import values
from .definition import SynapseModel
from .sources import RATES


class PoissonDrive:
    """Gives each neuron its own Poisson train of `rate` Hz, through `synapse` with `weight`."""

    def __init__(self, rate: Any, synapse: SynapseModel, *, weight: Any) -> None:
        self.synapse = checked_synapse(synapse, "PoissonDrive: synapse")
        self.domains = {"rate": RATES, "weight": synapse.weights}
        self.values = {
            name: values.checked(value, f"PoissonDrive: {name}", self.domains[name])
            for name, value in (("rate", rate), ("weight", weight))
        }

    def __repr__(self) -> str:
        rate, weight = map(values.shown, self.values.values())
        return f"PoissonDrive({rate}, {self.synapse}, weight={weight})"


def checked_synapse(synapse: Any, what: str) -> SynapseModel:
    kind: Any = SynapseModel
    return checks.instance(synapse, kind, what, "a synapse such as Delta() or ExpCurrent(tau=5)")
