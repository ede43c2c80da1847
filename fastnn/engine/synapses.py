"""A network's synapses: building them, reading them, and setting their weights."""

import itertools
from typing import NamedTuple

import numpy as np

from fastnn_kernels import readback
from fastnn_kernels.structures import Part
from fastnn_kernels.tables import RADIX

from ..model.handles import Connection
from ..model.values import Concrete
from ..progress import Progress
from .component import Site
from .edges import Batch, Wiring
from .projections import Projection
from .tables import PartSynapses, TableBuilder
from .team import Team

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


class Connectome:
    def __init__(
        self, site: Site, projections: list[Projection], parts: list[Part], team: Team, show: bool | None
    ) -> None:
        self._site, self._projections, self._parts, self._team = site, projections, parts, team
        self._table_of = {each: index for index, plan in enumerate(projections) for each in plan.connections}
        self._wirings = {each: Wiring(each, site.seed) for each in self._table_of}
        expected = sum(each.count for each in self._table_of)
        with Progress("Building", round(expected), "synapses", show) as progress:

            def report(synapses: int) -> None:
                team.check_cancelled()
                progress.advance(synapses)

            def build(part: int) -> PartSynapses:
                return TableBuilder(site, part, self._wirings, report).build(projections)

            built = team.map(build, len(parts), parallel=expected > _WORTH_THREADS * len(self._table_of))
        for part, own in zip(parts, built, strict=True):
            part.tables, part.first_run, part.runs = own.tables, own.first_run, own.runs
        self.count = sum(int(own.runs["length"].sum()) for own in built)

    def read(self, connection: Connection) -> Synapses:
        dtype = self._site.dtype
        if connection not in self._table_of:
            return Synapses(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, dtype), np.empty(0))
        lookup = self._lookup(connection)
        size = int(lookup.bounds[-1])
        lookup.source, lookup.target = np.empty(size, np.int64), np.empty(size, np.int64)
        lookup.weight, lookup.delay = np.empty(size, dtype), np.empty(size)
        self._visit(lookup, readback.READ)
        weight, delay = lookup.weight, self._site.clock.time(lookup.delay)
        if (order := self._stored_order(connection)) is not None:
            weight[order], delay[order] = weight.copy(), delay.copy()
        return Synapses(lookup.source, lookup.target, weight, delay)

    def size_of(self, connection: Connection) -> int:
        return int(self._lookup(connection).bounds[-1]) if connection in self._table_of else 0

    def set_weights(self, connection: Connection, weight: Concrete) -> None:
        """Set them to one number, or to an array in the order of `read`."""
        if connection not in self._table_of:
            return
        index, dtype = self._table_of[connection], self._site.dtype
        tables = [part.tables[index] for part in self._parts]
        if not isinstance(weight, np.ndarray) and len(self._projections[index].connections) == 1:
            for table in tables:
                table.weights[:] = weight
            return
        for table in tables:
            size = max(vars(table)[width].size for width in ("narrow", "wide") if width in vars(table))
            if table.weights.size < size:
                table.weights = np.full(size, table.weights[0], dtype)
        lookup, order = self._lookup(connection), self._stored_order(connection)
        weights = np.full(lookup.bounds[-1], weight, dtype)
        lookup.weight = weights if order is None else weights[order]
        self._visit(lookup, readback.WRITE)

    def _lookup(self, connection: Connection) -> readback.Lookup:
        """Where the connection lies, with each source's synapses counted."""
        layout, dtype, target = self._site.layout, self._site.dtype, connection.target
        slots = layout.slots_of(target)
        addresses = layout.input_of(target.population, connection.channel)[0] * layout.stride + layout.column_of(slots)
        first, shares = int(addresses.min()), []
        for index, part in enumerate(self._parts):
            own = layout.part_of(slots) == index
            target_at = np.full(addresses.max() - first + 1, -1, np.int32)
            target_at[addresses[own] - first] = target.indices[own]
            shares.append(readback.Share(dtype, part=part, first_address=first, target_at=target_at))
        sources = np.sort(connection.source.indices).astype(np.int32)
        lookup = readback.Lookup(dtype, shares=shares, table=self._table_of[connection], sources=sources)
        lookup.first_slot, lookup.bounds = (
            layout.first_slot(connection.source.population),
            np.zeros(sources.size + 1, np.int64),
        )
        self._visit(lookup, readback.COUNT)
        np.cumsum(lookup.bounds, out=lookup.bounds)
        return lookup

    def _visit(self, lookup: readback.Lookup, mode: int) -> None:
        parts, longest = len(self._parts), 0 if mode == readback.COUNT else int(np.diff(lookup.bounds).max())
        ranges = list(itertools.pairwise(lookup.sources.size * k // parts for k in range(parts + 1)))

        def visit(share: int) -> None:
            items, spare, places, delays = np.empty((4, longest), np.int64)
            readback.visit(lookup, *ranges[share], mode, (items, spare, np.empty(RADIX, np.int64), places, delays))

        self._team.map(visit, parts, parallel=self._projections[lookup.table].count > 10 * _WORTH_THREADS)

    def _stored_order(self, connection: Connection) -> np.ndarray | None:
        """Where each synapse, as stored, stands in the promised order. None where the two are the same.

        Synapses on one pair are stored by delay. Only where the user listed them can that be told from creation.
        """
        wiring = self._wirings[connection]
        if wiring.listed is None or isinstance(connection.delay, float):
            return None
        source, target = wiring.listed
        pairs = connection.source.indices[source] << 32 | connection.target.indices[target]
        promised = np.argsort(pairs, kind="stable")
        pairs = pairs[promised]
        if (pairs[1:] != pairs[:-1]).all():
            return None
        delays = wiring.delay_steps(Batch(source, target, np.arange(source.size)), self._site.clock)
        return np.lexsort((delays[promised], pairs))
