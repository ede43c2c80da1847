"""A network's synapses: building them, and reading and setting them connection by connection."""

import contextlib
import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..model.handles import Connection
from ..model.values import Concrete
from ..progress import Progress
from ..team import Team
from .component import Component, Site
from .edges import ReturnWiring, Wiring
from .finder import Finder
from .fingerprints import Fingerprints
from .graded import Graded, total_gap_conductances
from .learning import Learning
from .projections import Projection
from .tables import PartSynapses, TableBuilder
from .transmission import Releasing

_WORTH_THREADS = 5000
"""With fewer synapses a connection, threads would mostly wait for Python's lock."""


class Synapses(NamedTuple):
    """One connection's synapses, sorted by source, then target, then order of creation."""

    source: np.ndarray
    """Indices in the whole source population."""
    target: np.ndarray
    weight: np.ndarray
    delay: np.ndarray
    """In ms."""


def return_paths(connections: Iterable[Connection]) -> dict[Connection, Connection]:
    """For each gap junction, the connection that carries its current the other way."""
    return {
        each: dataclasses.replace(each, source=each.target, target=each.source, channel=each.return_channel)
        for each in connections
        if each.return_channel and each.count
    }


class Connectome(Component):
    def __init__(
        self,
        site: Site,
        projections: list[Projection],
        returns: dict[Connection, Connection],
        team: Team,
        show: bool | None,
    ) -> None:
        self._site, self._projections, self._returns, self._team, self.stages = site, projections, returns, team, []
        self._table_of = {each: index for index, plan in enumerate(projections) for each in plan.connections}
        backward = set(returns.values())
        self._wirings = {each: Wiring(each, site.seed) for each in self._table_of if each not in backward}
        self._wirings |= {back: ReturnWiring(back, self._wirings[forward]) for forward, back in returns.items()}
        self.parts = self._build(show)
        self._tables = list(map(list, zip(*(part.tables for part in self.parts), strict=True)))
        count = sum(
            own.targets.size
            for plan, tables in zip(projections, self._tables, strict=True)
            for own in tables
            if plan.connections[0] not in backward
        )
        self.count = sum(site.layout.ranks.gather(count))
        self._finders: dict[Connection, Finder] = {}
        single = [(plan.connections[0], plan, tables) for plan, tables in zip(projections, self._tables, strict=True)]
        self.graded: dict[Connection, Graded] = {}
        for connection in (each for each in self._table_of if each.carries):
            self._add_graded(connection)
        self.transmissions = {
            each: Learning(site, plan, tables, team) if each.learning else Releasing(site, plan, tables)
            for each, plan, tables in single
            if each.learning or each.releases
        }
        self._gaps_changed = True
        self.fingerprints = Fingerprints(site, projections, self._tables, team)
        self._rewritten: dict[Connection, float | None] = {}
        """Connections that do not learn and were given new weights, with their one weight if they have one."""

    def _build(self, show: bool | None) -> list[PartSynapses]:
        expected = sum(each.count for each in self._table_of) / self._site.layout.ranks.count
        with Progress("Building", round(expected), "synapses", show) as progress:

            def report(synapses: int) -> None:
                self._team.check_cancelled()
                progress.advance(synapses)

            def build(part: int) -> PartSynapses:
                return TableBuilder(self._site, part, self._wirings, report).build(self._projections)

            return self._team.map(
                build, self._site.layout.parts, parallel=expected > _WORTH_THREADS * len(self._table_of)
            )

    def _add_graded(self, connection: Connection) -> None:
        if connection in self.graded:
            return
        is_within = connection in self._returns and connection.source.population is connection.target.population
        members = [connection, self._returns[connection]] if is_within else [connection]
        indices = [self._table_of[each] for each in members]
        graded = Graded(self._site, [self._projections[k] for k in indices], [self._tables[k] for k in indices])
        self.graded |= dict.fromkeys(members, graded)

    def learning(self, connection: Connection) -> Learning | None:
        found = self.transmissions.get(connection)
        return found if isinstance(found, Learning) else None

    def begin_trial(self, trial: int) -> None:
        self._gaps_changed = True

    def refresh(self, step: int) -> None:
        if self._gaps_changed:
            indices = (self._table_of[each] for pair in self._returns.items() for each in pair)
            total_gap_conductances(self._site, [(self._projections[index], self._tables[index]) for index in indices])
            self._gaps_changed = False

    def save(self) -> dict[str, Any]:
        return {"gaps_changed": self._gaps_changed}

    def load(self, saved: dict[str, Any], step: int) -> None:
        self._gaps_changed = saved["gaps_changed"]

    def set_weights(self) -> dict[int, Concrete]:
        """By index, those of the connections that do not learn and were given new ones."""
        forward = {each: value for each, value in self._rewritten.items() if each not in self._returns.values()}
        return {each.index: self.read(each).weight if value is None else value for each, value in forward.items()}

    def size_of(self, connection: Connection) -> int:
        return self._finder(connection).size if connection in self._table_of else 0

    def read(self, connection: Connection, column: str = "weight") -> Synapses:
        """The synapses as they are now. Another column, one of the rule's states, takes the place of the weight."""
        if connection not in self._table_of:
            return Synapses(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, self._site.dtype), np.empty(0))
        learning = self.learning(connection)
        with learning.up_to_date() if learning else contextlib.nullcontext():
            synapses = Synapses(*self._finder(connection).read(self._columns(connection, column)))
        if learning and not np.isfinite(synapses.weight).all():  # a weight that no spike has carried since
            raise FloatingPointError(
                f"The {column} of a synapse in {connection} turned NaN or infinite; check its rule."
            )
        return synapses

    def write(self, connection: Connection, value: Concrete, column: str = "weight") -> None:
        """Set a column to one number, or to an array in the order of `read`."""
        if connection not in self._table_of:
            return
        if learning := self.learning(connection):
            learning.settle()
        else:
            self.fingerprints.forget(self._table_of[connection])
            self._rewritten[connection] = None if isinstance(value, np.ndarray) else value
        if back := self._returns.get(connection):
            mirrored = value
            if isinstance(value, np.ndarray):
                forward = self.read(connection)
                mirrored = value[np.lexsort((forward.source, forward.target))]
            self.write(back, mirrored)
            self._gaps_changed = True
        index = self._table_of[connection]
        if not isinstance(value, np.ndarray) and len(self._projections[index].connections) == 1:
            for values in self._columns(connection, column):
                values[:] = value
        else:
            for own in self._tables[index]:
                own.give_each_a_weight()
            self._finder(connection).write(self._columns(connection, column), value)
        if connection in self.graded:
            self.graded[connection].copy_weights()

    def normalise(self, connection: Connection, total: float) -> None:
        """Scale each target's weights to that sum. A target whose weights sum to 0 is left alone."""

        def factors(sums: np.ndarray) -> np.ndarray:
            if (sums * total < 0).any():
                raise ValueError(f"normalise: total={total:g} would flip the sign of weights in {connection}.")
            return np.divide(total, sums, out=np.ones_like(sums, float), where=sums != 0)

        if learning := self.learning(connection):  # it has its tables to itself, so nothing needs sorting
            learning.settle()
            tables = self._tables[self._table_of[connection]]
            scales = [factors(own.sums(1)) for own in tables]
            self._site.layout.ranks.gather(None)  # raises if another rank has refused
            for own, scale in zip(tables, scales, strict=True):
                own.table.weights[: own.targets.size] *= scale.take(own.targets)
        else:
            synapses = self.read(connection)
            self.write(
                connection, synapses.weight * factors(np.bincount(synapses.target, synapses.weight))[synapses.target]
            )

    def _columns(self, connection: Connection, column: str) -> list[np.ndarray]:
        learning = self.learning(connection)
        return (
            learning.columns(column)
            if learning
            else [own.table.weights for own in self._tables[self._table_of[connection]]]
        )

    def _finder(self, connection: Connection) -> Finder:
        if connection not in self._finders:
            index = self._table_of[connection]
            parallel = connection.count > 10 * _WORTH_THREADS
            self._finders[connection] = Finder(
                self._site, self._wirings[connection], index, self._tables[index], self._team, parallel
            )
        return self._finders[connection]
