"""Moving what the kernels record from their bounded buffers into an archive."""

import threading
from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from fastnn_kernels.probes import Probe, sample
from fastnn_kernels.structures import SpikeLog, Stage

from ..checks import frozen
from ..clock import NEVER
from ..model.handles import Recorder
from ..model.network import Network
from ..store.archive import Archive, Header, Recording, WritableArchive
from .component import Site, stage

_BUFFERED_SPIKES = 2**18
_BUFFERED_SAMPLE_BYTES = 2**23


def recordings_of(network: Network) -> list[Recording]:
    """The network's recorders, with those that are filed together merged."""
    merged: dict[Hashable, list[Recorder]] = defaultdict(list)
    for recorder in network.recorders:
        merged[recorder.filed_under, recorder.variable].append(recorder)
    recordings = []
    for first, *others in merged.values():
        population = first.target.population
        chosen = np.zeros(population.size, bool)
        for recorder in (first, *others):
            chosen[recorder.target.indices] = True
        unit = population.variables[first.variable].unit if first.variable else "ms"
        ids, timing = frozen(np.flatnonzero(chosen)), (first.every, first.start, first.stop)
        recordings.append(Recording(first.filed_under, population.name, first.variable, unit, ids, *timing))
    return recordings


class _SpikeBuffer:
    def __init__(self, site: Site, network: Network, recordings: dict[int, Recording]) -> None:
        self._clock = site.clock
        self._by_population: dict[str, dict[int, Recording]] = defaultdict(dict)
        for index, recording in recordings.items():
            self._by_population[recording.population][index] = recording
        self._first_slots = [site.layout.first_slot(network[name]) for name in self._by_population]
        slots = site.layout.slots if recordings else 0
        recorded, self._group = np.zeros(slots, np.uint8), np.zeros(slots, np.min_scalar_type(len(self._first_slots)))
        for group, (first_slot, own) in enumerate(zip(self._first_slots, self._by_population.values(), strict=True)):
            for recording in own.values():
                recorded[first_slot + recording.ids], self._group[first_slot + recording.ids] = 1, group
        size = 2 * _BUFFERED_SPIKES if recordings else 0
        self.log = SpikeLog(
            site.dtype, recorded=recorded, steps=np.empty(size, np.int64), slots=np.empty(size, np.int32)
        )
        self.counts = dict.fromkeys(recordings, 0)

    def drain(self, archive: WritableArchive) -> None:
        log = self.log
        steps, slots, bounds = log.steps[: log.count], log.slots[: log.count], [0, log.count]
        if len(self._first_slots) > 1:
            groups = self._group.take(slots)
            order = np.argsort(groups, kind="stable")
            steps, slots = steps.take(order), slots.take(order)
            bounds = [0, *np.bincount(groups, minlength=len(self._first_slots)).cumsum().tolist()]
        for group, own in enumerate(self._by_population.values()):
            span = slice(bounds[group], bounds[group + 1])
            if span.start < span.stop:
                self._file(archive, own, steps[span], slots[span] - self._first_slots[group])
        log.count = 0

    def _file(
        self, archive: WritableArchive, own: dict[int, Recording], steps: np.ndarray, neurons: np.ndarray
    ) -> None:
        for index, recording in own.items():
            # A recording that starts at 0 includes 0, where a spike source may fire.
            kept: slice | np.ndarray = slice(*steps.searchsorted([recording.start or -1, recording.stop], side="right"))
            if len(own) > 1:
                kept = np.arange(steps.size)[kept][np.isin(neurons[kept], recording.ids)]
            if (times := self._clock.time(steps[kept])).size:
                archive.append(index, times, neurons[kept])
                self.counts[index] += times.size


class _SampleBuffer:
    def __init__(self, site: Site, network: Network, recording: Recording, steps: int) -> None:
        self._recording, layout, population = recording, site.layout, network[recording.population]
        self._samples = np.empty((steps // recording.every + 1, recording.ids.size), site.dtype)
        slots = layout.first_slot(population) + recording.ids
        row = site.state.rows[population][str(recording.variable)]
        self.probes = []
        for part, state in enumerate(site.state.parts):
            columns = np.flatnonzero(layout.part_of(slots) == part)
            addresses = row * layout.stride + layout.column_of(slots[columns])
            firsts = np.flatnonzero((np.diff(columns, prepend=-2) != 1) | (np.diff(addresses, prepend=-2) != 1))
            probe = Probe(site.dtype, state=state, addresses=addresses[firsts], columns=columns[firsts])
            probe.lengths, probe.samples = np.diff(firsts, append=columns.size), self._samples.reshape(-1)
            probe.width, probe.every, probe.stop = recording.ids.size, recording.every, recording.stop
            self.probes.append(probe)

    def rewind(self) -> None:
        for probe in self.probes:
            probe.row, probe.due = 0, self._recording.first_sample

    def drain(self, archive: WritableArchive, index: int) -> None:
        if rows := self.probes[0].row:
            archive.append(index, self._samples[:rows])
            for probe in self.probes:
                probe.row = 0


class Buffers:
    """A live simulator's runs read through this, which empties the buffers only when something is read."""

    archive: WritableArchive
    header: Header

    def __init__(self, site: Site, network: Network, recordings: list[Recording]) -> None:
        self.lock = threading.RLock()
        traced = {index: each for index, each in enumerate(recordings) if each.variable}
        self.spikes = _SpikeBuffer(site, network, {k: each for k, each in enumerate(recordings) if k not in traced})
        step_bytes = sum(max(each.ids.size, 1) / each.every for each in traced.values()) * site.dtype.itemsize
        self._horizon = max(1, int(_BUFFERED_SAMPLE_BYTES / step_bytes)) if traced else NEVER
        self._samples = {index: _SampleBuffer(site, network, each, self._horizon) for index, each in traced.items()}
        self.room_until = self._horizon
        """The last step that the sample buffers are sure to hold."""

    def stages(self, part: int) -> list[Stage]:
        return [stage(sample, buffer.probes[part]) for buffer in self._samples.values()]

    def begin_trial(self) -> None:
        self.archive.begin_trial()
        self.room_until = self._horizon
        self.spikes.counts = dict.fromkeys(self.spikes.counts, 0)
        for buffer in self._samples.values():
            buffer.rewind()

    def make_room(self, step: int) -> None:
        if step >= self.room_until or self.spikes.log.count > _BUFFERED_SPIKES:
            self.settled()
            self.room_until = step + self._horizon

    def settled(self) -> Archive:
        with self.lock:
            if self.spikes.log.count:
                self.spikes.drain(self.archive)
            for index, buffer in self._samples.items():
                buffer.drain(self.archive, index)
        return self.archive
