"""Connections that carry a value in every step: from graded neurons, and through gap junctions.

Since every synapse is used in every step, each target gathers its inputs, which needs no stores.
"""

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.graded import Inflow, sum_inflow
from fastnn_kernels.lanes import WIDTH
from fastnn_kernels.probes import sample

from ..model.population import Population
from .component import Component, Phase, Site, stage
from .probes import make_probes
from .projections import Projection
from .tables import OwnTable


class Publisher(Component):
    """Copies the sources' values into a ring that all parts read."""

    phase = Phase.AFTER_UPDATE

    def __init__(self, site: Site, projection: Projection, longest_delay: int) -> None:
        (connection,) = projection.connections
        self._site, self.sources = site, connection.source.population[np.sort(connection.source.indices)]
        self._row = site.state.rows[self.sources.population][str(connection.carries)]
        rows = 1 << (longest_delay + 2 * min(longest_delay + 1, Site.MOST_STEPS_APART)).bit_length()
        width = 1 << (len(self.sources) - 1).bit_length()
        if rows * width >= 2**31:
            raise ValueError(f"{connection} has too many sources for so long a delay; shorten it, or split them.")
        self.history = aligned_zeros(rows * width, site.dtype).reshape(rows, width)
        self._probes = make_probes(
            site, site.layout.slots_of(self.sources), self._row, self.history, every=1, wrap=rows - 1
        )
        self.stages = [stage(sample, probe) for probe in self._probes]

    def begin_trial(self, trial: int) -> None:
        self.history[:] = 0
        for probe in self._probes:
            probe.row = probe.due = 1

    def refresh(self, step: int) -> None:
        self.history[step % len(self.history), : len(self.sources)] = self._site.state.get(self.sources, self._row)


class Graded(Component):
    def __init__(self, site: Site, projection: Projection, tables: list[OwnTable]) -> None:
        self._site, self._tables = site, tables
        self.phase = Phase.LATE_INPUT if projection.late else Phase.EARLY_INPUT
        self.publisher = Publisher(site, projection, max(int(own.runs["ticks"].max(initial=0)) // 2 for own in tables))
        laid_out = [self._lay_out(own, state) for own, state in zip(tables, site.state.parts, strict=True)]
        self._bundles, self._places = zip(*laid_out, strict=True)
        self.copy_weights()
        self.stages = [stage(sum_inflow, bundle) for bundle in self._bundles]

    def copy_weights(self) -> None:
        for bundle, places, own in zip(self._bundles, self._places, self._tables, strict=True):
            bundle.weights[places] = own.table.weights

    def _lay_out(self, own: OwnTable, state: np.ndarray) -> tuple[Inflow, np.ndarray]:
        """The bundle, and the place in it of each of the table's synapses. Each target keeps the table's order."""
        history, dtype, degrees = self.publisher.history, self._site.dtype, np.bincount(own.targets)
        targets = np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]
        lengths = degrees[targets[::WIDTH]]
        rank, first_place = np.arange(targets.size), np.zeros(degrees.size, np.int64)
        first_place[targets] = (np.cumsum(lengths) - lengths)[rank // WIDTH] * WIDTH + rank % WIDTH
        places = np.empty(own.targets.size, np.int64)
        shifts = np.repeat(first_place - WIDTH * (np.cumsum(degrees) - degrees), degrees)
        places[np.argsort(own.targets, kind="stable")] = shifts + WIDTH * np.arange(places.size)

        sources = np.repeat(np.arange(own.first_run.size - 1), np.diff(own.first_run))
        delays = own.runs["ticks"].astype(np.int64) // 2
        starts = np.searchsorted(self.publisher.sources.indices, sources) - delays * history.shape[1]
        offsets = np.full(lengths.sum() * WIDTH, starts[0] if starts.size else 0, np.int32)
        offsets[places] = np.repeat(starts, own.runs["length"])
        bundle = Inflow(dtype, state=state, addresses=own.table.base + targets, lengths=lengths, offsets=offsets)
        bundle.weights, bundle.sums = (
            aligned_zeros(offsets.size, dtype),
            aligned_zeros((lengths.size + 1) * WIDTH, dtype),
        )
        bundle.history, bundle.width = history.reshape(-1), history.shape[1]
        return bundle, places


def total_gap_conductances(site: Site, junctions: list[tuple[Projection, list[OwnTable]]]) -> None:
    """Set each neuron's `conductance` to the sum of the weights of its gap junctions."""
    stride = site.layout.stride
    totals: dict[tuple[Population, int], np.ndarray] = {}
    for projection, tables in junctions:
        (connection,) = projection.connections
        population, (low, high) = connection.target.population, projection.columns
        total = totals.setdefault(
            (population, site.layout.row_of_channel(population, connection.channel)), np.zeros(stride * len(tables))
        )
        for part, own in enumerate(tables):
            total[part * stride + low : part * stride + high] += own.sums(high - low)
    for (population, row), total in totals.items():
        slots = site.layout.slots_of(population)
        site.state.set(population, row, total[site.layout.part_of(slots) * stride + site.layout.column_of(slots)])
