"""Drives. Those that reach different neurons in the same way are merged into one stage."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.currents import Injection, inject
from fastnn_kernels.drives import PoissonInput, add_poisson_input
from fastnn_kernels.spans import SPAN

from ..model.drives import Current, PoissonDrive
from ..model.handles import Drive
from ..model.values import Concrete
from .component import Component, Phase, Site, stage
from .inputs import SpanLayout, Timetable, spread
from .shares import Share, in_memory
from .streams import realise, stream_key

_MOST_EDGES = 128
_MOST_EDGES_PER_NEURON = 32
_FLOAT64 = np.dtype(np.float64)


class DriveLayer(Component):
    def __init__(self, site: Site, drives: list[Drive], table_type: np.dtype) -> None:
        self._site, self.drives, first = site, drives, drives[0]
        row, late = site.layout.input_of(first.target.population, first.channel)
        self.phase = Phase.LATE_INPUT if late else Phase.EARLY_INPUT
        slots = {drive: site.layout.slots_of(drive.target) for drive in drives}
        self._spans = SpanLayout(site, np.concatenate(list(slots.values())), row, first.start, first.stop)
        self._places = {drive: self._spans.places(own) for drive, own in slots.items()}
        self.values = {drive: self._drawn(drive) for drive in drives}
        self._changed: dict[int, dict[str, Concrete]] = {}
        self.helper = self.timetable = (
            Timetable(table_type, site.layout.parts, first.start, first.every) if _is_timed(first) else None
        )

    def _drawn(self, drive: Drive) -> dict[str, Concrete]:
        drawn = {}
        for name, value in drive.input.parameter_values.items():
            key = stream_key(self._site.seed, "drive", drive.index, name)
            drawn[name] = realise(value, key, drive.target.indices, drive.input.domain(name), f"{drive}: {name}")
        return drawn

    def set(self, drive: Drive, changes: dict[str, Concrete]) -> None:
        self.values[drive] |= changes
        self._changed.setdefault(drive.index, {}).update(changes)
        self._write([drive])

    def save(self) -> dict[str, Any]:
        return {"changed": self._changed}

    def load(self, saved: dict[str, Any], step: int) -> None:
        for drive in (each for each in self.drives if each.index in saved["changed"]):
            self.set(drive, in_memory(saved["changed"][drive.index]))

    def _write(self, drives: list[Drive]) -> None:
        """Put these drives' values where the kernel reads them."""
        raise NotImplementedError

    def begin_trial(self, trial: int) -> None:
        self._spans.set_key(stream_key(self._site.seed, "drive", self.drives[0].index, trial))


class PoissonLayer(DriveLayer):
    def __init__(self, site: Site, drives: list[Drive]) -> None:
        super().__init__(site, drives, _FLOAT64)
        self._weights, self._means = self._spans.arrays(site.dtype), self._spans.arrays(_FLOAT64)
        self._bundles = []
        for part, (spans, weights) in enumerate(zip(self._spans.bundles, self._weights, strict=True)):
            stale = self.timetable.feeds[part].changed if self.timetable else aligned_zeros(1, np.int64)
            self._bundles.append(PoissonInput(site.dtype, spans=spans, weights=weights, stale=stale))
            self._bundles[-1].scratch = aligned_zeros(2 * SPAN, np.int32)
        self._is_shared: bool | None = None
        self._write(drives)
        self.stages = [stage(add_poisson_input, bundle) for bundle in self._bundles]

    def _write(self, drives: list[Drive]) -> None:
        per_step, rates = self._site.clock.dt / 1000, [each["rate"] for each in self.values.values()]
        for drive in drives:
            spread(self._weights, self._places[drive], self.values[drive]["weight"])
            if not self.timetable:
                spread(self._means, self._places[drive], self.values[drive]["rate"] * per_step)
        if self.timetable:
            self._share(np.shape(rates[0])[1:] in ((), (1,)))
        else:
            self._share(all(isinstance(rate, float) and rate == rates[0] for rate in rates))
        means = [bundle.means for bundle in self._bundles]
        # Lanes that no drive reaches have no weight, so they may share the rate.
        places = [(np.arange(SPAN), np.arange(SPAN))] * len(means) if self._is_shared else self._places[self.drives[0]]
        if self.timetable:
            self.timetable.follow(np.multiply(rates[0], per_step), means, places)
        elif self._is_shared:
            spread(means, places, rates[0] * per_step)
        for bundle in self._bundles:
            bundle.stale[0] = 1

    def _share(self, is_shared: bool) -> None:
        """Choose between one table of the distribution for all neurons, and one for each."""
        for bundle, means in zip(self._bundles, self._means, strict=True) if is_shared != self._is_shared else ():
            bundle.means = aligned_zeros(SPAN, np.float64) if is_shared else means
            bundle.most_edges = _MOST_EDGES if is_shared else _MOST_EDGES_PER_NEURON
            bundle.edges = aligned_zeros(bundle.means.size * bundle.most_edges, np.int32)
            bundle.edge_counts = aligned_zeros(bundle.means.size // SPAN, np.int64)
        self._is_shared = is_shared


class CurrentLayer(DriveLayer):
    def __init__(self, site: Site, drives: list[Drive]) -> None:
        super().__init__(site, drives, site.dtype)
        is_random = not isinstance(drives[0].input, Current)
        self._arrays = {
            name: self._spans.arrays(site.dtype) for name in ["level"] + ["mean", "std", "decay", "kick"] * is_random
        }
        self._bundles = [
            Injection(site.dtype, spans=spans, **{name: arrays[part] for name, arrays in self._arrays.items()})
            for part, spans in enumerate(self._spans.bundles)
        ]
        for bundle in self._bundles:
            bundle.every = max(drives[0].every, 1) * is_random
        self._write(drives)
        self.stages = [stage(inject, bundle) for bundle in self._bundles]

    def shares(self) -> list[Share]:
        drawn = enumerate(self._arrays["level"] if "std" in self._arrays else ())
        return [{"keys": self._spans.slots(part), "level": level} for part, level in drawn]

    def _write(self, drives: list[Drive]) -> None:
        for drive in drives:
            given, places = self.values[drive], self._places[drive]
            if self.timetable:
                self.timetable.follow(np.asarray(given["values"]), self._arrays["level"], places)
            elif "values" in given:
                spread(self._arrays["level"], places, given["values"])
            else:
                exponent = -self._site.clock.dt / given["tau"] if "tau" in given else -np.inf
                columns = {"decay": np.exp(exponent), "kick": given["std"] * np.sqrt(-np.expm1(2 * exponent))}
                for name, value in (columns | {"mean": given["mean"], "std": given["std"]}).items():
                    spread(self._arrays[name], places, value)


def _is_timed(drive: Drive) -> bool:
    return any(map(drive.input.follows_table, drive.input.parameters))


def drive_layers(site: Site, drives: Iterable[Drive]) -> list[DriveLayer]:
    groups: list[list[Drive]] = []
    newest: dict[object, tuple[list[Drive], np.ndarray]] = {}
    for drive in drives:
        if not len(drive.target) or _is_timed(drive):
            groups.append([drive])
            continue
        row = site.layout.input_of(drive.target.population, drive.channel)
        kind = (type(drive.input), row, drive.start, drive.stop, drive.every)
        slots = site.layout.slots_of(drive.target)
        if kind not in newest or newest[kind][1][slots].any():
            groups.append([])
            newest[kind] = groups[-1], np.zeros(site.layout.slots, bool)
        members, taken = newest[kind]
        members.append(drive)
        taken[slots] = True
    return [
        (PoissonLayer if isinstance(members[0].input, PoissonDrive) else CurrentLayer)(site, members)
        for members in groups
    ]
