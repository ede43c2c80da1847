"""The description of a network."""

import secrets
from typing import Any

import numpy as np

from .. import checks
from ..clock import LONGEST_DELAY, LONGEST_REFRACTORY, Clock
from . import values
from .definition import Model, NeuronModel, SynapseModel
from .distributions import Distribution
from .drives import PoissonDrive, checked_synapse
from .handles import Connection, Drive, Recorder
from .population import Neurons, Population
from .sources import PoissonSource, SpikeSource
from .values import Value
from .wiring import Bernoulli, Rule, SameAs

Handle = Population | Connection | Drive | Recorder


class Network:
    """Populations, connections, drives and recorders. It only describes them, and can be simulated many times.

    `dt` is the step in ms. A `seed` gives one result; without one, a seed is drawn and kept as `net.seed`. `dtype` is
    "float32" or "float64".
    """

    def __init__(self, *, dt: float = 0.1, seed: int | None = None, dtype: Any = "float32") -> None:
        self.clock = Clock(checks.number(dt, "Network: dt", checks.POSITIVE))
        self._seed = secrets.randbits(32) if seed is None else checks.whole(seed, "Network: seed", high=2**64 - 1)
        if dtype not in ("float32", "float64", np.float32, np.float64):
            raise ValueError(f"Network: dtype={dtype!r} must be 'float32' or 'float64'.")
        self._dtype = np.dtype(dtype)
        self.populations: list[Population] = []
        self.connections: list[Connection] = []
        self.drives: list[Drive] = []
        self.recorders: list[Recorder] = []
        self._named: dict[str, Handle] = {}
        self._first_timing: dict[tuple[str, str | None], tuple[int, int, int]] = {}

    @property
    def dt(self) -> float:
        return self.clock.dt

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def dtype(self) -> np.dtype:
        return self._dtype

    def add(self, name: str, model: Model, size: int | None = None, **initial: Any) -> Population:
        """Add `size` neurons or sources. Keywords give initial values, such as `v=`, or override parameters."""
        self._check_free(checks.name(name, "add: name"))
        kinds: Any = (NeuronModel, PoissonSource, SpikeSource)
        if not isinstance(model, kinds):
            shown = model.__name__ if isinstance(model, type) else repr(model)
            raise TypeError(f"add: model={shown} must be a neuron or a source, such as LIF() or PoissonSource(10).")
        if size is None and isinstance(model, SpikeSource):
            size = len(model.trains)
        size = checks.whole(size, f"{name!r}: size", low=1)
        if isinstance(model, SpikeSource):
            model.check_size(size)
        for key in initial.keys() - model.states.keys() - model.parameters.keys():
            raise TypeError(checks.unknown(key, model.states | model.parameters, type(model).__name__, "variable"))
        model = model.replace(**{key: value for key, value in initial.items() if key in model.parameters})
        states = {
            key: values.checked(value, f"{name!r}: {key}", model.states[key].domain)
            for key, value in initial.items()
            if key in model.states
        }
        for key, value in (model.values | states).items():
            self.check_per_neuron(key, value, size, repr(name))
        population = self._named[name] = Population(name, model, size, states)
        self.populations.append(population)
        return population

    def connect(
        self,
        source: Neurons,
        target: Neurons,
        rule: Rule,
        synapse: SynapseModel,
        *,
        weight: Any,
        delay: Any = None,
        name: str | None = None,
    ) -> Connection:
        """Wire `source` to `target`. The weight is in the synapse's unit, and the delay in ms, one step unless given.

        Each is a number, a distribution, a (source, target) matrix, or a flat array with one value per synapse.
        """
        self._check_free(name)
        self.check_own(source, "connect: source")
        self.check_own(target, "connect: target")
        kind: Any = Rule
        checks.instance(rule, kind, "connect: rule", "a wiring rule such as AllToAll() or Bernoulli(0.1)")
        synapse = checked_synapse(synapse, "connect: synapse")
        if isinstance(rule, SameAs) and rule.connection not in self.connections[rule.connection.index :][:1]:
            raise ValueError(f"SameAs: {rule.connection} belongs to another network; use one of this network's.")
        count = rule.count(source, target)
        weight = values.checked(weight, "connect: weight", synapse.weights)
        delay = self._checked_delay(self.dt if delay is None else delay)
        is_drawn = isinstance(rule.connection.origin.rule if isinstance(rule, SameAs) else rule, Bernoulli)
        for what, value in (("weight", weight), ("delay", delay)):
            _check_per_synapse(value, (len(source), len(target)), None if is_drawn else int(count), f"connect: {what}")
        channel = target.population.open_channel(synapse, target)
        connection = Connection(
            name, len(self.connections), source, target, rule, synapse, channel, weight, delay, count
        )
        self._keep(connection, self.connections)
        return connection

    def drive(
        self,
        target: Neurons,
        drive: PoissonDrive,
        *,
        start: float = 0,
        stop: float | None = None,
        name: str | None = None,
    ) -> Drive:
        """Give `target` input, for `start` < t <= `stop` in ms."""
        self._check_free(name)
        self.check_own(target, "drive: target")
        checks.instance(drive, PoissonDrive, "drive: drive", "a drive such as PoissonDrive(rate, synapse, weight=...)")
        for key, value in drive.values.items():
            values.check_length(value, len(target), f"PoissonDrive: {key}")
        window = self.clock.window(start, stop)
        handle = Drive(
            name, len(self.drives), target, drive, target.population.open_channel(drive.synapse, target), *window
        )
        self._keep(handle, self.drives)
        return handle

    def record(
        self,
        target: Neurons,
        variable: str = "spikes",
        *,
        every: float | None = None,
        start: float = 0,
        stop: float | None = None,
        name: str | None = None,
    ) -> Recorder:
        """Record spikes, or a state variable at each multiple of `every` ms, for `start` < t <= `stop`.

        Recordings of one population and variable are merged under the population's name. One whose timing differs from
        the first needs a `name`, and appears in the run under that.
        """
        self._check_free(name)
        population = self.check_own(target, "record: target")
        checks.instance(variable, str, "record: variable", "one name, such as 'v'")
        if variable != "spikes" and variable not in population.variables:
            raise ValueError(checks.unknown(variable, ["spikes", *population.variables], repr(population), "variable"))
        if variable == "spikes" and every is not None:
            raise ValueError(f"record: every={every} is for state variables; name one, such as 'v', or leave it out.")
        traced = None if variable == "spikes" else variable
        timing = (1 if every is None else self.clock.positive_steps(every, "every"), *self.clock.window(start, stop))
        merges = self._first_timing.setdefault((population.name, traced), timing) == timing
        filed_under = population.name if merges else name
        if filed_under is None:
            raise ValueError(
                f"record: {variable} of {population.name!r} is already recorded with another every, start or stop, so "
                "the two cannot be merged. Use the same, or give this one a name= to find it under."
            )
        recorder = Recorder(name, target, traced, *timing, filed_under)
        self._keep(recorder, self.recorders)
        return recorder

    def __getitem__(self, name: str) -> Any:
        """The population, connection, drive or recorder of that name."""
        if name not in self._named:
            raise checks.UnknownNameError(checks.unknown(name, self._named, "The network", "name"))
        return self._named[name]

    def __contains__(self, name: str) -> bool:
        return name in self._named

    def __repr__(self) -> str:
        neurons, synapses = sum(map(len, self.populations)), round(sum(each.count for each in self.connections))
        return (
            f"<Network: {neurons:,} neurons in {len(self.populations)} populations, {synapses:,} synapses; "
            f"dt={self.dt:g}, seed={self.seed}, dtype={self.dtype}>"
        )

    def check_own(self, neurons: Neurons, what: str) -> Population:
        population = checks.instance(neurons, Neurons, what, "what net.add returned, or a slice of it").population
        if self._named.get(population.name) is not population:
            raise ValueError(f"{what}={population} belongs to another network; use a population of this one.")
        return population

    def check_per_neuron(self, key: str, value: Value, size: int, owner: str) -> None:
        """The checks of a parameter or state that need the number of neurons or the step."""
        values.check_length(value, size, f"{owner}: {key}")
        if key == "refractory" and isinstance(value, float):
            self.clock.steps(value, f"{owner}: refractory", LONGEST_REFRACTORY)
        elif key == "refractory":
            longest = value.extremes()[1] if isinstance(value, Distribution) else value
            self.clock.nearest_steps(longest, f"{owner}: refractory", LONGEST_REFRACTORY)

    def _checked_delay(self, delay: Any) -> Value:
        if isinstance(delay, Distribution):
            if delay.extremes(0.5)[0] < 0:
                raise ValueError(f"connect: delay={delay} is mostly negative; delays must be positive.")
            return delay
        delay = values.checked(delay, "connect: delay", checks.NON_NEGATIVE)
        if isinstance(delay, float):
            self.clock.positive_steps(delay, "delay", LONGEST_DELAY)
        else:
            self.clock.nearest_steps(delay, "delay", LONGEST_DELAY)
        return delay

    def _check_free(self, name: str | None) -> None:
        if name is not None and checks.name(name, "name") in self._named:
            raise ValueError(f"name={name!r} is taken by {self._named[name]}; choose another.")

    def _keep(self, handle: Connection | Drive | Recorder, among: list[Any]) -> None:
        among.append(handle)
        if handle.name is not None:
            self._named[handle.name] = handle


def _check_per_synapse(value: Value, matrix: tuple[int, int], count: int | None, what: str) -> None:
    if not isinstance(value, np.ndarray) or value.shape == (count,):
        return
    if value.ndim != 2 or any(length not in (1, wanted) for length, wanted in zip(value.shape, matrix, strict=True)):
        flat = "" if count is None else f", or one value for each of the {count} synapses"
        raise ValueError(f"{what} has shape {value.shape}; give a (source, target) matrix of shape {matrix}{flat}.")
