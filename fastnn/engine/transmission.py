"""Connections whose spikes carry a changing amount, as with short-term plasticity."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from fastnn_kernels import release as kernels
from fastnn_kernels.bundle import Bundle

from .component import Component, Site, stage
from .projections import Projection
from .shares import Share
from .tables import OwnTable


class Transmission(Component):
    """One connection, whose tables deliver their runs themselves."""

    def __init__(self, site: Site, projection: Projection, tables: list[OwnTable]) -> None:
        self._site, self._projection, self._tables = site, projection, tables
        self._transmitters = [
            kernels.Transmitter(
                site.dtype, state=state, table=own.table, runs=own.runs, releases=self._releases(own.runs.size)
            )
            for state, own in zip(site.state.parts, tables, strict=True)
        ]
        self.stages = []

    def _releases(self, runs: int) -> list[kernels.Release]:
        dt, releases = self._site.clock.dt, []
        for model in self._projection.connections[0].releases:
            release = kernels.Release(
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
    def transmitters(self) -> list[kernels.Transmitter]:
        return self._transmitters

    @property
    def events(self) -> int:
        return sum([own.table.events for own in self._tables])

    def shares(self) -> list[Share]:
        return [
            {"keys": own.run_keys()}
            | {
                f"{name}{k}": getattr(release, name)
                for k, release in enumerate(transmitter.releases)
                for name in ("share", "used", "last")
            }
            for own, transmitter in zip(self._tables, self._transmitters, strict=True)
        ]

    def restart(self, kept: Collection[str]) -> None:
        for transmitter in self._transmitters:
            transmitter.table.events = 0
            for release in transmitter.releases:
                release.share[:] = release.used[:] = release.last[:] = 0


class Releasing(Transmission):
    def __init__(self, site: Site, projection: Projection, tables: list[OwnTable]) -> None:
        super().__init__(site, projection, tables)
        self._hand_over(kernels.release_run, self._transmitters)
