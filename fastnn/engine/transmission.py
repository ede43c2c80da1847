"""Connections that do more than add a fixed weight: short-term plasticity, graded sources and gap junctions."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from fastnn_kernels import scaled
from fastnn_kernels.bundle import Bundle, aligned_zeros
from fastnn_kernels.probes import sample

from ..model.population import Population
from .component import Component, Phase, Site, stage
from .probes import make_probes
from .projections import Projection
from .tables import OwnTable


class Transmission(Component):
    """One connection, whose tables deliver their runs themselves."""

    def __init__(self, site: Site, projection: Projection, tables: list[OwnTable]) -> None:
        self._site, self._projection, self._tables = site, projection, tables
        self._transmitters = [
            scaled.Transmitter(
                site.dtype, state=state, table=own.table, runs=own.runs, releases=self._releases(own.runs.size)
            )
            for state, own in zip(site.state.parts, tables, strict=True)
        ]
        self.stages = []

    def _releases(self, runs: int) -> list[scaled.Release]:
        dt, releases = self._site.clock.dt, []
        for model in self._projection.connections[0].releases:
            release = scaled.Release(
                self._site.dtype, share=np.zeros(runs), used=np.zeros(runs), last=np.zeros(runs, np.int64)
            )
            release.base_share, release.recovery, release.facilitation = model.u, model.tau_rec / dt, model.tau_fac / dt
            releases.append(release)
        return releases

    def _hand_over(self, handler: Callable[[Any, int], None], bundles: Sequence[Bundle]) -> None:
        for own, bundle in zip(self._tables, bundles, strict=True):
            call = stage(handler, bundle)
            own.table.handler, own.table.handler_argument = call.function, call.argument

    @property
    def events(self) -> int:
        return sum([own.table.events for own in self._tables])

    def restart(self, kept: Collection[str]) -> None:
        for transmitter in self._transmitters:
            transmitter.table.events = 0
            for release in transmitter.releases:
                release.share[:] = release.used[:] = release.last[:] = 0


class Releasing(Transmission):
    def __init__(self, site: Site, projection: Projection, tables: list[OwnTable]) -> None:
        super().__init__(site, projection, tables)
        self._hand_over(scaled.release_run, self._transmitters)


class Publisher(Component):
    """Copies a graded source's values into a ring that all parts read."""

    phase = Phase.AFTER_UPDATE

    def __init__(self, site: Site, projection: Projection, longest_delay: int) -> None:
        (connection,) = projection.connections
        self._site, self.sources = site, connection.source.population[np.sort(connection.source.indices)]
        self._row = site.state.rows[self.sources.population][str(connection.carries)]
        rows = 1 << (longest_delay + 2 * min(longest_delay + 1, Site.MOST_STEPS_APART)).bit_length()
        self.history = aligned_zeros(rows * len(self.sources), site.dtype).reshape(rows, -1)
        self._probes = make_probes(
            site, site.layout.slots_of(self.sources), self._row, self.history, every=1, wrap=rows - 1
        )
        self.stages = [stage(sample, probe) for probe in self._probes]

    def begin_trial(self, trial: int) -> None:
        self.history[:] = 0
        for probe in self._probes:
            probe.row = probe.due = 1

    def refresh(self, step: int) -> None:
        self.history[step % len(self.history)] = self._site.state.get(self.sources, self._row)


class Graded(Transmission):
    def __init__(self, site: Site, projection: Projection, tables: list[OwnTable]) -> None:
        super().__init__(site, projection, tables)
        self.phase = Phase.LATE_INPUT if projection.late else Phase.EARLY_INPUT
        self.publisher = Publisher(site, projection, max(int(own.runs["ticks"].max(initial=0)) // 2 for own in tables))
        history, self._bundles = self.publisher.history, []
        for own, transmitter in zip(tables, self._transmitters, strict=True):
            sources = np.repeat(np.arange(own.first_run.size - 1), np.diff(own.first_run))
            bundle = scaled.Graded(
                site.dtype, transmitter=transmitter, history=history.reshape(-1), mask=len(history) - 1
            )
            bundle.sources, bundle.width = np.searchsorted(self.publisher.sources.indices, sources), history.shape[1]
            self._bundles.append(bundle)
        self.stages = [stage(scaled.transmit, bundle) for bundle in self._bundles]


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
