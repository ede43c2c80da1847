"""Reading and changing a built network between runs. A change is checked whole before any of it is made."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import checks
from ..model import values
from ..model.connecting import weight_domain
from ..model.distributions import Distribution
from ..model.handles import Connection, Drive
from ..model.network import Network
from ..model.population import Neurons
from ..model.sources import SpikeSource
from ..model.values import Concrete, Value
from .builder import Built
from .connectome import Synapses
from .sources import ReplayCohort
from .streams import realise, stream_key


class Access:
    def __init__(self, network: Network, built: Built) -> None:
        self._network, self._built = network, built

    def get(self, owner: Any, name: str) -> np.ndarray:
        built = self._built
        if isinstance(owner, Connection):
            return self._get_from_connection(owner, name)
        if isinstance(owner, Drive):
            self._check_built(owner, owner in built.drives)
            self._check_names(owner, [name], owner.input.parameters)
            value = built.drives[owner].values[owner][name]
            return np.array(value) if owner.input.follows_table(name) else np.full(len(owner.target), value)
        cohort, rows = self._cohort(owner, "get")
        if name in rows:
            return built.state.get(owner, rows[name])
        self._check_names(owner, [name], rows | owner.population.model.parameters)
        if getattr(cohort, "timetable", None):
            raise ValueError(f"get: {owner.population.name!r} follows a table of rates, and has no single one.")
        return np.full(len(owner), cohort.parameters.of(owner, name))

    def set(self, owner: Any, changes: dict[str, Any]) -> None:
        self._built.was_set = True
        if isinstance(owner, Connection):
            self._set_connection(owner, changes)
        elif isinstance(owner, Drive):
            self._set_drive(owner, changes)
        else:
            self._set_neurons(owner, changes)

    def synapses(self, connection: Connection) -> Synapses:
        self._check_connection(connection)
        return self._built.connectome.read(connection)

    def normalise(self, connection: Connection, total: float) -> None:
        self._check_connection(connection)
        self._built.was_set = True
        self._built.connectome.normalise(connection, total)

    def _get_from_connection(self, connection: Connection, name: str) -> np.ndarray:
        self._check_connection(connection)
        connectome, learning = self._built.connectome, self._built.connectome.learning(connection)
        rule = learning.rule if learning else connection.learning
        self._check_names(connection, [name], [*Synapses._fields, *([*rule.states, *rule.parameters] if rule else [])])
        if rule and name in rule.parameters:
            return np.full(connectome.size_of(connection), rule.parameter_values[name])
        return (
            getattr(connectome.read(connection), name)
            if name in Synapses._fields
            else connectome.read(connection, name).weight
        )

    def _set_neurons(self, neurons: Neurons, changes: dict[str, Any]) -> None:
        cohort, rows = self._cohort(neurons, "set")
        population, model = neurons.population, neurons.population.model
        if isinstance(cohort, ReplayCohort):
            self._check_names(neurons, changes, ["trains"])
            for trains in changes.values():
                SpikeSource(trains).check_size(len(neurons))
                cohort.set_trains(neurons, trains)
            return
        self._check_names(neurons, changes, rows | model.parameters)
        concrete, owner = {}, repr(population.name)
        for name, given in changes.items():
            domain = (model.parameters.get(name) or population.variables[name]).domain
            value = values.checked(given, f"{owner}: {name}", domain)
            self._network.check_per_neuron(model, name, value, len(neurons), owner)
            concrete[name] = self._drawn(value, lambda: len(neurons), domain, name)
        if parameters := {name: value for name, value in concrete.items() if name not in rows}:
            model.check({name: cohort.parameters.of(neurons, name) for name in model.parameters} | parameters)
            cohort.set(neurons, parameters)
        for name in concrete.keys() & rows.keys():
            self._built.state.set(neurons, rows[name], concrete[name])

    def _set_drive(self, drive: Drive, changes: dict[str, Any]) -> None:
        self._check_built(drive, drive in self._built.drives)
        self._check_names(drive, changes, drive.input.parameters)
        concrete = {}
        for name, given in changes.items():
            value = values.checked(given, f"set: {name}", drive.input.domain(name))
            drive.input.check_shape(name, value, len(drive.target))
            concrete[name] = self._drawn(value, lambda: len(drive.target), drive.input.domain(name), name)
        self._built.drives[drive].set(drive, concrete)

    def _set_connection(self, connection: Connection, changes: dict[str, Any]) -> None:
        self._check_connection(connection)
        connectome, learning = self._built.connectome, self._built.connectome.learning(connection)
        rule, parameters = learning.rule if learning else connection.learning, {}
        self._check_names(
            connection, changes, ["weight", *(["learning", *rule.states, *rule.parameters] if rule else [])]
        )
        if rule:
            parameters = {name: value for name, value in changes.items() if name in rule.parameters}
            for name in parameters.keys() & {signal.tau for signal in rule.signals.values()}:
                raise ValueError(f"set: {name} is the time constant of a trace, which cannot change once it is built.")
            rule = rule.replace(**parameters)
            checks.flag(changes.get("learning", True), "set: learning")
        columns = {}
        for name in (name for name in changes if name not in parameters and name != "learning"):
            domain = weight_domain(connection.synapse, rule) if name == "weight" else checks.FINITE
            if learning and name == "weight":  # normalising may have passed the bounds, and what was read can be set
                low, high = learning.weight_range()
                domain = checks.Domain(domain.words, min(low, domain.low), max(high, domain.high))
            value = values.checked(changes[name], f"set: {name}", domain)
            if isinstance(value, np.ndarray) and value.shape != (size := connectome.size_of(connection),):
                raise ValueError(
                    f"set: {name} has shape {value.shape}; give one number, or one for each of the {size} synapses, "
                    "in the order of sim.synapses."
                )
            columns[name] = self._drawn(value, lambda: connectome.size_of(connection), domain, name)
        if learning:
            learning.settle()
            learning.configure(parameters, changes.get("learning", learning.is_learning))
        for name, concrete in columns.items():
            connectome.write(connection, concrete, name)

    def _drawn(self, value: Value, size: Callable[[], int], domain: checks.Domain, name: str) -> Concrete:
        """Each distribution that is set gives new draws, which the seed and the order of such calls decide."""
        if not isinstance(value, Distribution):
            return value
        self._built.draws += 1
        return realise(value, stream_key(self._network.seed, "set", self._built.draws), np.arange(size()), domain, name)

    def _cohort(self, neurons: Neurons, call: str) -> tuple[Any, dict[str, int]]:
        population, built = self._network.check_own(neurons, f"{call}: neurons"), self._built
        self._check_built(population, population in built.state.rows)
        return built.cohorts[built.site.layout.cohort_of[population]], built.state.rows[population]

    def _check_connection(self, connection: Connection) -> None:
        index = checks.instance(connection, Connection, "connection", "what net.connect returned").index
        self._check_built(
            connection, index < self._built.connections and self._network.connections[index] is connection
        )

    @staticmethod
    def _check_built(handle: object, is_built: bool) -> None:
        if not is_built:
            raise ValueError(f"{handle} belongs to another network, or was added after this simulator was built.")

    @staticmethod
    def _check_names(owner: object, names: Any, known: Any) -> None:
        for name in names:
            if name not in known:
                raise ValueError(checks.unknown(name, known, repr(owner), "variable or parameter"))
