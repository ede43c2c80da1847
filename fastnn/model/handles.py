"""What `connect`, `drive` and `record` return. Durations are in steps."""

from dataclasses import dataclass

from .definition import SynapseModel
from .drives import PoissonDrive
from .population import Channel, Neurons
from .values import Value
from .wiring import Rule, SameAs


def _label(name: str | None) -> str:
    return f" {name!r}" if name else ""


@dataclass(frozen=True, eq=False, repr=False)
class Connection:
    name: str | None
    index: int
    source: Neurons
    target: Neurons
    rule: Rule
    synapse: SynapseModel
    channel: Channel
    weight: Value
    delay: Value
    """In ms."""
    count: float
    """The number of synapses; for Bernoulli, its mean."""

    @property
    def origin(self) -> "Connection":
        """The connection whose rule draws this one's pairs."""
        return self.rule.connection.origin if isinstance(self.rule, SameAs) else self

    def __repr__(self) -> str:
        ends = f"{self.source.population.name!r} to {self.target.population.name!r}"
        return f"<Connection{_label(self.name)} from {ends}: {type(self.rule).__name__}, {self.synapse}>"


@dataclass(frozen=True, eq=False, repr=False)
class Drive:
    name: str | None
    index: int
    target: Neurons
    input: PoissonDrive
    channel: Channel
    start: int
    stop: int

    @property
    def synapse(self) -> SynapseModel:
        return self.input.synapse

    def __repr__(self) -> str:
        return f"<Drive{_label(self.name)} of {self.target.population.name!r}: {self.input}>"


@dataclass(frozen=True, eq=False, repr=False)
class Recorder:
    name: str | None
    target: Neurons
    variable: str | None
    """None for spikes."""
    every: int
    start: int
    stop: int
    filed_under: str
    """Its key in `run.spikes` or `run.traces`."""

    def __repr__(self) -> str:
        return f"<Recorder{_label(self.name)} of {self.variable or 'spikes'} in {self.target}>"
