"""Poisson drives. Those that reach different neurons in the same way are merged into one stage."""

from collections.abc import Hashable, Iterable

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.drives import SPAN, WORD_RANGE, PoissonInput, add_poisson_input

from ..model.handles import Drive
from ..model.values import Concrete
from .component import Component, Site, stage
from .streams import realise, stream_key

_MOST_EDGES = 128
_MOST_EDGES_PER_NEURON = 32
_RARELY = 5e-4


def _edges(means: np.ndarray, most: int) -> np.ndarray:
    """Row k holds, for each mean, the highest word that gives more than k events.

    There are enough rows, up to `most`, that few words pass them all and have to be settled one by one.
    """
    term, beyond, rows = np.exp(-means), -np.expm1(-means), []
    while True:
        rows.append((np.ceil(beyond * WORD_RANGE - 0.5) - 1).clip(-1).astype(np.int32))
        if len(rows) == most or beyond.max(initial=0, where=means < most) < _RARELY:
            return np.stack(rows)
        term = term * means / len(rows)
        beyond = beyond - term


class DriveLayer(Component):
    def __init__(self, site: Site, drives: list[Drive]) -> None:
        self._site, self.drives = site, drives
        layout, first = site.layout, drives[0]
        row, self.late = layout.input_of(first.target.population, first.channel)
        slots = {drive: layout.slots_of(drive.target) for drive in drives}
        spans = np.unique(np.concatenate(list(slots.values())) // SPAN) * SPAN
        self._entries = {
            drive: (np.searchsorted(spans, own, "right") - 1) * SPAN + own % SPAN for drive, own in slots.items()
        }
        self._weights, self._means = aligned_zeros(spans.size * SPAN, site.dtype), np.zeros(spans.size * SPAN)
        self._bundles = []
        for part, state in enumerate(site.state.parts):
            own = np.flatnonzero(layout.part_of(spans) == part)
            bundle = PoissonInput(site.dtype, state=state, slots=spans[own], entries=own * SPAN, weights=self._weights)
            bundle.addresses, bundle.scratch = (
                row * layout.stride + layout.column_of(spans[own]),
                aligned_zeros(2 * SPAN, np.int32),
            )
            bundle.start, bundle.stop = first.start, first.stop
            self._bundles.append(bundle)
        self.values: dict[Drive, dict[str, Concrete]] = {drive: {} for drive in drives}
        for drive in drives:
            for name, value in drive.input.values.items():
                key = stream_key(site.seed, "drive", drive.index, name)
                self._write(
                    drive,
                    name,
                    realise(value, key, drive.target.indices, drive.input.domains[name], f"{drive}: {name}"),
                )
        self._tabulate()
        self.stages = [stage(add_poisson_input, bundle) for bundle in self._bundles]

    def set(self, drive: Drive, changes: dict[str, Concrete]) -> None:
        for name, value in changes.items():
            self._write(drive, name, value)
        if "rate" in changes:
            self._tabulate()

    def begin_trial(self, trial: int) -> None:
        for bundle in self._bundles:
            bundle.key = stream_key(self._site.seed, "drive", self.drives[0].index, trial)

    def _write(self, drive: Drive, name: str, value: Concrete) -> None:
        self.values[drive][name] = value
        if name == "rate":
            self._means[self._entries[drive]] = value * (self._site.clock.dt / 1000)
        else:
            self._weights[self._entries[drive]] = value

    def _tabulate(self) -> None:
        rates = [each["rate"] for each in self.values.values()]
        if all(isinstance(rate, float) and rate == rates[0] for rate in rates):  # other lanes have no weight
            means, mask = np.full(SPAN, rates[0] * (self._site.clock.dt / 1000)), 0
        else:
            means, mask = self._means, -1
        rows = _edges(means, _MOST_EDGES_PER_NEURON if mask else _MOST_EDGES)
        edges = aligned_zeros(rows.size, np.int32)
        edges.reshape(-1, len(rows), SPAN)[:] = rows.reshape(len(rows), -1, SPAN).swapaxes(0, 1)
        for bundle in self._bundles:
            bundle.means, bundle.edges, bundle.edge_count, bundle.mask = means, edges, len(rows), mask


def drive_layers(site: Site, drives: Iterable[Drive]) -> list[DriveLayer]:
    groups: list[list[Drive]] = []
    newest: dict[Hashable, tuple[list[Drive], np.ndarray]] = {}
    for drive in drives:
        kind = (site.layout.input_of(drive.target.population, drive.channel), drive.start, drive.stop)
        slots = site.layout.slots_of(drive.target)
        if kind not in newest or newest[kind][1][slots].any():
            groups.append([])
            newest[kind] = groups[-1], np.zeros(site.layout.slots, bool)
        members, taken = newest[kind]
        members.append(drive)
        taken[slots] = True
    return [DriveLayer(site, members) for members in groups]
