"""Building one part's synapses. With no room for an edge list, they are generated twice: to count, then to fill."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from fastnn_kernels import tables as kernels
from fastnn_kernels.structures import RUN, Table

from ..model.handles import Connection
from ..model.population import Neurons
from .batches import BATCH, Batch, Workspace, chunks
from .component import Site
from .edges import Wiring
from .projections import Projection

MOST_SYNAPSES = 2**32 - 1
_KEPT_SYNAPSES = 2**21
"""A table up to this size keeps its batches from the count for the fill."""
_WHOLE_RUN = np.dtype((np.void, RUN.itemsize))
"""NumPy would copy a record field by field."""


@dataclass
class OwnTable:
    """One part's table, and the list that has its runs: the part's, or for one that is not static, its own."""

    table: Table
    targets: np.ndarray
    first_run: np.ndarray
    runs: np.ndarray
    initial_weights: np.ndarray | None = None
    """Those of a table that learns, or one for all."""

    @property
    def weights(self) -> np.ndarray:
        """One for each synapse, even where the table keeps only one for all. Read-only."""
        return np.broadcast_to(self.table.weights, self.targets.shape)

    @property
    def longest_delay(self) -> int:
        """In steps, for a table with its own list of runs."""
        return int(self.runs["ticks"].max(initial=0)) // 2

    def run_keys(self) -> np.ndarray:
        """For a table with its own list of runs, an ascending number for each run's source and delay."""
        return np.repeat(np.arange(self.first_run.size - 1) << 32, np.diff(self.first_run)) | self.runs["ticks"]

    def sums(self, width: int) -> np.ndarray:
        """The total weight onto each address from the table's base on."""
        return np.bincount(self.targets, self.weights, width)

    def give_each_a_weight(self) -> None:
        if self.table.weights.size < self.targets.size:
            self.table.weights = np.full(self.targets.size, self.table.weights[0])


@dataclass
class PartSynapses:
    tables: list[OwnTable]
    ticks: list[int]
    """The shortest and the longest delay of each table."""
    first_run: np.ndarray
    runs: np.ndarray


@dataclass
class _Rows:
    """The runs of one table, and how many each source with any has."""

    slots: np.ndarray
    counts: np.ndarray
    runs: np.ndarray


class TableBuilder:
    def __init__(self, site: Site, part: int, wirings: dict[Connection, Wiring], report: Callable[[int], None]) -> None:
        self._site, self._part, self._wirings, self._report = site, part, wirings, report
        self._workspace = Workspace()
        self._targets: dict[Hashable, tuple[np.ndarray, np.ndarray]] = {}

    def build(self, projections: list[Projection]) -> PartSynapses:
        tables, listed, ticks = [], [], []
        for index, projection in enumerate(projections):
            table, targets, rows = self._table(projection, index)
            ticks += [int(rows.runs["ticks"].min()), int(rows.runs["ticks"].max())] if rows.runs.size else []
            tables.append(OwnTable(table, targets, np.empty(0, np.int64), rows.runs[:0].copy()))
            if not projection.connections[0].is_static:
                first_slot = self._site.layout.first_slot(projection.source)
                own = _Rows(rows.slots - first_slot, rows.counts, rows.runs)
                tables[-1].first_run, tables[-1].runs = _merged([own], projection.source.size)
                rows.runs["length"] = np.arange(rows.runs.size)
            if not projection.connections[0].carries:
                listed.append(rows)
        first_run, runs = _merged(listed, self._site.layout.slots)
        for own_table in (each for each in tables if not each.first_run.size):
            own_table.first_run, own_table.runs = first_run, runs
        return PartSynapses(tables, ticks, first_run, runs)

    def _own(self, targets: Neurons) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the targets in this part, and the column of every target."""
        if targets.identity not in self._targets:
            layout = self._site.layout
            slots = layout.slots_of(targets)
            own = np.flatnonzero(layout.part_of(slots) == self._part).astype(np.int32)
            self._targets[targets.identity] = own, layout.column_of(slots).astype(np.uint32)
        return self._targets[targets.identity]

    def _batches(self, projection: Projection) -> Iterator[tuple[Connection, np.ndarray, Batch]]:
        for connection in projection.connections:
            row_of = connection.source.indices.astype(np.int32)
            for batch in self._wirings[connection].batches(self._own(connection.target)[0], self._workspace):
                yield connection, row_of, batch

    def _table(self, projection: Projection, index: int) -> tuple[Table, np.ndarray, _Rows]:
        site = self._site
        bounds = np.zeros(projection.source.size + 1, np.int64)
        kept = []
        for connection, row_of, batch in self._batches(projection):
            kernels.count_rows(batch.source, row_of, bounds[1:])
            if projection.count <= _KEPT_SYNAPSES:
                kept.append((connection, row_of, Batch(*map(np.copy, batch))))
            self._report(0)
        total = int(np.cumsum(bounds, out=bounds)[-1])
        if total > MOST_SYNAPSES:
            raise ValueError(
                f"{projection.source.name!r} sends {total:,} synapses to one thread, past the limit of "
                f"{MOST_SYNAPSES:,}; use more threads, or split the population."
            )
        targets = np.empty(total, projection.target_type)
        weights = (
            np.empty(total, site.dtype) if projection.weight is None else np.full(1, projection.weight, site.dtype)
        )
        delays = np.empty(total if projection.delay is None else 0, projection.delay_type)
        cursors = bounds.copy()
        for connection, row_of, batch in kept or self._batches(projection):
            places = np.empty(batch.source.size, np.uint32)
            kernels.claim_places(batch.source, row_of, cursors, places)
            self._fill(projection, connection, batch, places, (targets, weights, delays))
            self._report(places.size)
        rows = self._rows(projection, bounds, (targets, weights, delays))
        rows.runs["ticks"] = 2 * rows.runs["ticks"] + projection.late
        rows.runs["table"] = index
        width = "narrow" if targets.dtype == np.uint16 else "wide"
        return Table(site.dtype, base=projection.base, weights=weights, **{width: targets}), targets, rows

    def _fill(
        self,
        projection: Projection,
        connection: Connection,
        batch: Batch,
        places: np.ndarray,
        columns: tuple[np.ndarray, ...],
    ) -> None:
        targets, weights, delays = columns
        layout, wiring = self._site.layout, self._wirings[connection]

        def put(column: np.ndarray, values: float | np.ndarray) -> None:
            kernels.put(column, places, np.full(places.size, values, column.dtype))

        row = layout.input_of(connection.target.population, connection.channel)[0]
        shift = np.uint32((row * layout.stride - projection.base) % 2**32)
        put(targets, self._own(connection.target)[1].take(batch.target) + shift)
        if projection.weight is None:
            put(weights, wiring.weights(batch))
        if projection.delay is None:
            put(delays, wiring.delay_steps(batch, self._site.clock))

    def _rows(self, projection: Projection, bounds: np.ndarray, columns: tuple[np.ndarray, ...]) -> _Rows:
        """Sort each row by delay where delays differ, and list the runs."""
        targets, weights, delays = columns
        lengths = np.diff(bounds)
        sources = np.flatnonzero(lengths)
        slots, lengths = self._site.layout.first_slot(projection.source) + sources, lengths[sources]
        bounds, counts = np.append(bounds[sources], bounds[-1]), np.ones(sources.size, np.int64)
        if projection.delay is not None or not sources.size:
            runs = np.zeros(sources.size, RUN)
            runs["start"], runs["length"], runs["ticks"] = bounds[:-1], lengths, projection.delay or 0
            return _Rows(slots, counts, runs)
        longest, count = int(lengths.max()), 0
        scratch = (
            *np.empty((2, longest), np.int64),
            np.empty(longest, weights.dtype),
            np.empty(kernels.RADIX, np.int64),
        )
        runs = np.empty(np.minimum(lengths, int(delays.max()) - int(delays.min()) + 1).sum(), RUN)
        for rows, _ in chunks(lengths, 4 * BATCH):
            edges = bounds[rows.start : rows.stop + 1]
            count += kernels.sort_rows(edges, delays, targets, weights, scratch, runs[count:], counts[rows])
            self._report(0)
        return _Rows(slots, counts, runs[:count])


def _merged(lists: list[_Rows], sources: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each source's runs start, and all runs by source and then table. Each list is let go once it is copied."""
    first_run = np.zeros(sources + 1, np.int64)
    for rows in lists:
        first_run[rows.slots + 1] += rows.counts
    np.cumsum(first_run, out=first_run)
    runs, cursor = np.empty(first_run[-1], RUN), first_run.copy()
    for rows in lists:
        shifts = cursor[rows.slots] - (np.cumsum(rows.counts) - rows.counts)
        runs.view(_WHOLE_RUN)[np.repeat(shifts, rows.counts) + np.arange(rows.runs.size)] = rows.runs.view(_WHOLE_RUN)
        cursor[rows.slots] += rows.counts
        rows.runs = runs[:0]
    return first_run, runs
