"""Poisson drives. Those that reach different neurons in the same way are merged into one stage."""

import math
from collections.abc import Hashable, Iterable

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.drives import SPAN, PoissonInput, add_poisson_input
from fastnn_kernels.lanes import WIDTH

from ..model.handles import Drive
from ..model.values import Concrete
from .component import Component, Site, stage
from .streams import realise, stream_key

_LARGEST_VECTOR_MEAN = 60
"""Past this many events a step, exp(-mean) nears the end of float32, and each count is found on its own."""
_RARELY = 1e-3


def _terms_for(mean: float) -> int:
    """How many counts to try on all lanes, so that few neurons are left to be settled one by one."""
    term = math.exp(-mean)
    terms, left = 0, 1 - term
    while left > _RARELY:
        terms += 1
        term *= mean / terms
        left -= term
    return terms


class DriveLayer(Component):
    def __init__(self, site: Site, drives: list[Drive]) -> None:
        self._site, self.drives = site, drives
        layout, first = site.layout, drives[0]
        row, self.late = layout.input_of(first.target.population, first.channel)
        slots = {drive: layout.slots_of(drive.target) for drive in drives}
        spans = np.unique(np.concatenate(list(slots.values())) // SPAN) * SPAN
        self._entries = {drive: (np.searchsorted(spans, own, "right") - 1) * SPAN + own % SPAN for drive, own in slots.items()}
        kinds = {"mean": np.float32, "p_none": np.float32, "p_some": np.float32, "exact_mean": np.float64, "weight": site.dtype}
        self._arrays = {name: aligned_zeros(spans.size * SPAN, dtype) for name, dtype in kinds.items()}
        self._bundles = []
        for part in range(layout.parts):
            own = np.flatnonzero(layout.part_of(spans) == part)
            places = {"addresses": row * layout.stride + layout.column_of(spans[own]), "slots": spans[own], "entries": own * SPAN}
            scratch = aligned_zeros(2 * WIDTH, np.float32)
            bundle = PoissonInput(site.dtype, state=site.state.parts[part], scratch=scratch, **places, **self._arrays)
            bundle.start, bundle.stop = first.start, first.stop
            self._bundles.append(bundle)
        self.values: dict[Drive, dict[str, Concrete]] = {drive: {} for drive in drives}
        for drive in drives:
            for name, value in drive.input.values.items():
                key = stream_key(site.seed, "drive", drive.index, name)
                self._write(drive, name, realise(value, key, drive.target.indices, drive.input.domains[name], f"{drive}: {name}"))
        self._choose_terms()
        self.stages = [stage(add_poisson_input, bundle) for bundle in self._bundles]

    def set(self, drive: Drive, changes: dict[str, Concrete]) -> None:
        for name, value in changes.items():
            self._write(drive, name, value)
        self._choose_terms()

    def begin_trial(self, trial: int) -> None:
        for bundle in self._bundles:
            bundle.key = stream_key(self._site.seed, "drive", self.drives[0].index, trial)

    def _write(self, drive: Drive, name: str, value: Concrete) -> None:
        self.values[drive][name] = value
        columns = {"weight": value}
        if name == "rate":
            mean = value * (self._site.clock.dt / 1000)
            p_none = np.exp(-mean) * (mean <= _LARGEST_VECTOR_MEAN)
            columns = {"mean": mean, "exact_mean": mean, "p_none": p_none, "p_some": -np.expm1(-mean)}
        for column, values in columns.items():
            self._arrays[column][self._entries[drive]] = values

    def _choose_terms(self) -> None:
        means = self._arrays["exact_mean"]
        terms = _terms_for(means.max(initial=0, where=means <= _LARGEST_VECTOR_MEAN))
        for bundle in self._bundles:
            bundle.inverses = (1 / np.arange(1, terms + 1)).astype(np.float32)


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
