"""What `connect`, `drive` and `record` return. Durations are in steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .definition import SynapseModel
from .drives import Input
from .plasticity import PlasticityRule, ShortTerm
from .population import Channel, Neurons
from .values import Value, shown
from .wiring import Rule, SameAs

PerSynapse = Value | Callable[[Any], Any]
"""A weight or delay may also be a function of distance."""


def _label(name: str | None) -> str:
    return f" {name!r}" if name else ""


@dataclass(frozen=True, eq=False, repr=False)
class Connection:
    """What `net.connect` was given. The synapses themselves, and what they have learnt, are in `sim.synapses`."""

    name: str | None
    index: int
    source: Neurons
    target: Neurons
    rule: Rule
    synapse: SynapseModel
    channel: Channel
    weight: PerSynapse
    delay: PerSynapse
    """In ms."""
    count: float
    """The number of synapses; an estimate where chance decides."""
    learning: PlasticityRule | None
    releases: tuple[ShortTerm, ...]
    carries: str | None
    """The source's variable that is sent in every step, in place of spikes."""
    return_channel: Channel | None
    """A gap junction's channel in the source."""

    @property
    def is_static(self) -> bool:
        """Whether it only ever adds its weights when a spike arrives."""
        return not (self.learning or self.releases or self.carries)

    @property
    def plasticity(self) -> list[PlasticityRule | ShortTerm]:
        """The timing rule and the `ShortTerm` that it was given, without what its synapse brings."""
        releases = self.releases[: len(self.releases) - bool(self.synapse.release())]
        return [*filter(None, [self.learning]), *releases]

    @property
    def origin(self) -> "Connection":
        """The connection whose rule draws this one's pairs."""
        return self.rule.connection.origin if isinstance(self.rule, SameAs) else self

    def __repr__(self) -> str:
        ends = f"{self.source.population.name!r} to {self.target.population.name!r}"
        parts = [type(self.rule).__name__, repr(self.synapse), f"weight={shown(self.weight)}"]
        parts += [f"delay={shown(self.delay)}"] * (self.return_channel is None)
        parts += [type(each).__name__ for each in self.plasticity]
        return f"<Connection{_label(self.name)} from {ends}: {', '.join(parts)}>"


@dataclass(frozen=True, eq=False, repr=False)
class Drive:
    """What `net.drive` was given, with `start`, `stop` and `every` in steps. `sim.set` changes its input."""

    name: str | None
    index: int
    target: Neurons
    input: Input
    channel: Channel
    start: int
    stop: int
    every: int
    """0 for an input that does not change."""

    @property
    def synapse(self) -> SynapseModel:
        """The synapse that the input goes through."""
        return self.input.synapse

    def __repr__(self) -> str:
        return f"<Drive{_label(self.name)} of {self.target.population.name!r}: {self.input}>"


@dataclass(frozen=True, eq=False, repr=False)
class Recorder:
    """What `net.record` was given, with `start`, `stop` and `every` in steps. The samples are in the `Run`."""

    name: str | None
    target: Neurons | Connection
    variable: str | None
    """None for spikes."""
    mean: bool
    every: int
    start: int
    stop: int
    filed_under: str
    """Its key in `run.spikes` or `run.traces`."""

    @property
    def subject(self) -> str:
        """What is recorded, in words."""
        return "mean " * self.mean + (self.variable or "spikes")

    def __repr__(self) -> str:
        return f"<Recorder{_label(self.name)} of {self.subject} in {self.target}>"
