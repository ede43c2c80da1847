"""Input that each neuron gets on its own.

Without `every=` an input is constant, and an array is per neuron. With it, an array is (times) or (times, neurons):
each row lasts `every` ms from the drive's start, and after the last the input is zero.
"""

from typing import Any, ClassVar

from .. import checks
from .definition import SynapseModel, parameter
from .sources import RATES, Timed
from .synapses import Electrode


class Input(Timed):
    synapse: ClassVar[SynapseModel] = Electrode()


class PoissonDrive(Input):
    """Gives each neuron its own Poisson train of `rate` Hz, through `synapse` with `weight` in the synapse's unit.

    With `every=`, the rate is (times) or (times, neurons); each row lasts that many ms, and after the last it is zero.
    """

    options: ClassVar[tuple[str, ...]] = ("synapse", "every")
    timed: ClassVar[str] = "rate"
    rate: float = parameter(domain=RATES)
    weight: float

    def __init__(self, rate: Any, synapse: SynapseModel, *, weight: Any, every: float | None = None) -> None:
        if checked_synapse(synapse, "PoissonDrive: synapse").release() or synapse.cleared:
            raise ValueError(
                f"PoissonDrive: {type(synapse).__name__} needs a source to belong to; connect a PoissonSource."
            )
        super().__init__(synapse=synapse, every=every, rate=rate, weight=weight)

    def domain(self, name: str) -> checks.Domain:
        return self.synapse.weights if name == "weight" else super().domain(name)


class Current(Input):
    """Injects `values` pA: a number, a distribution, or one for each neuron.

    With `every=`, they are (times) or (times, neurons); each row lasts that many ms, and after the last they are zero.
    """

    timed: ClassVar[str] = "values"
    values: float


class NoiseCurrent(Input):
    """Injects a normal current of `mean` and `std` pA, drawn anew for each neuron every `every` ms."""

    mean: float
    std: float = parameter(domain=checks.NON_NEGATIVE)

    def __init__(self, mean: Any, std: Any, *, every: float) -> None:
        super().__init__(mean=mean, std=std, every=checks.number(every, "NoiseCurrent: every", checks.POSITIVE))


class OUCurrent(Input):
    """Injects each neuron's own Ornstein-Uhlenbeck current of `mean` and `std` pA and correlation time `tau` ms.

    It starts in its stationary distribution.
    """

    options: ClassVar[tuple[str, ...]] = ()
    mean: float
    std: float = parameter(domain=checks.NON_NEGATIVE)
    tau: float


def checked_synapse(synapse: Any, what: str) -> SynapseModel:
    return checks.instance(synapse, SynapseModel, what, "a synapse such as Delta() or ExpCurrent(tau=5)")
