"""Moving what the kernels record from their bounded buffers into an archive."""

import threading
import weakref
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from fastnn_kernels.probes import sample
from fastnn_kernels.structures import SpikeLog, Stage

from ..checks import frozen
from ..clock import NEVER
from ..interrupts import DeferredInterrupt
from ..model.handles import Connection, Recorder
from ..model.network import Network
from ..model.population import Neurons, union
from ..spikes.ordering import ranges
from ..store.archive import Archive, Header, Recording, WritableArchive
from ..store.memory import MemoryArchive
from .component import Site, stage
from .connectome import Connectome
from .probes import make_probes, stretch_starts

_BUFFERED_SPIKES = 2**18
_BUFFERED_SAMPLE_BYTES = 2**25


def _recording(recorders: list[Recorder], connectome: Connectome) -> Recording:
    """What recorders that are filed together record between them."""
    first, target = recorders[0], recorders[0].target
    if isinstance(target, Connection):
        owner, ids = target.name or first.filed_under, np.arange(connectome.size_of(target))
        unit = (next(iter(target.synapse.states.values())).unit if target.synapse.states else "mV") * (
            first.variable == "weight"
        )
    else:
        owner = target.population.name
        ids = union([each.target for each in recorders if isinstance(each.target, Neurons)]).indices
        unit = target.population.variables[first.variable].unit if first.variable else "ms"
    variable, ids = (f"mean_{first.variable}", np.zeros(1, np.int64)) if first.mean else (first.variable, ids)
    return Recording(first.filed_under, owner, variable, unit, frozen(ids), first.every, first.start, first.stop)


class _SpikeBuffer:
    def __init__(self, site: Site, network: Network, recordings: dict[int, Recording]) -> None:
        self._clock, self._recordings = site.clock, recordings
        self._first_slots = [site.layout.first_slot(network[each.population]) for each in recordings.values()]
        slots = [first + each.ids for first, each in zip(self._first_slots, recordings.values(), strict=True)]
        listed = np.concatenate(slots or [np.empty(0, np.int64)])
        takers = np.bincount(listed, minlength=site.layout.slots * bool(slots))
        if len(slots) > 1:  # for each slot, a row with the recordings that take it
            numbers = np.arange(len(slots), dtype=np.min_scalar_type(len(slots)))
            self._takers = np.repeat(numbers, [each.size for each in slots])[np.argsort(listed, kind="stable")]
            self._first_taker, self._overlap = np.append(0, np.cumsum(takers)), takers.max() > 1
        size = 2 * _BUFFERED_SPIKES if recordings else 0
        self.log = SpikeLog(site.dtype, steps=np.empty(size, np.int64), slots=np.empty(size, np.int32))
        self.log.recorded = (takers > 0).view(np.uint8)
        self.counts = dict.fromkeys(recordings, 0)

    def drain(self, archive: WritableArchive) -> None:
        log = self.log
        steps, slots, bounds = log.steps[: log.count], log.slots[: log.count], [0, log.count]
        if len(self._recordings) > 1:
            order, bounds = self._by_recording(slots)
            steps, slots = steps.take(order), slots.take(order)
        spans = zip(self._recordings.items(), self._first_slots, bounds, bounds[1:], strict=False)
        for (index, recording), first_slot, start, stop in (span for span in spans if span[2] < span[3]):
            # A recording that starts at 0 includes 0, where a spike source may fire.
            kept = slice(*start + steps[start:stop].searchsorted([recording.start or -1, recording.stop], side="right"))
            if (times := self._clock.time(steps[kept])).size:
                archive.append(index, times, slots[kept] - first_slot)
                self.counts[index] += times.size
        log.count = 0

    def _by_recording(self, slots: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """The positions of each recording's spikes, one recording after another, and where each one's begin."""
        entries, spikes = self._first_taker.take(slots), None
        if self._overlap:
            starts, entries = ranges(entries, self._first_taker[1:].take(slots))
            spikes = np.repeat(np.arange(slots.size), np.diff(starts))
        takers = self._takers.take(entries)
        order = np.argsort(takers, kind="stable")
        bounds = [0, *np.bincount(takers, minlength=len(self._recordings)).cumsum().tolist()]
        return order if spikes is None else spikes.take(order), bounds


class _SampleBuffer:
    def __init__(self, site: Site, recorder: Recorder, recording: Recording) -> None:
        assert isinstance(recorder.target, Neurons)
        self._site, self._recording, population = site, recording, recorder.target.population
        self._is_mean, self._row = recorder.mean, site.state.rows[population][str(recorder.variable)]
        self._slots = site.layout.first_slot(population) + (
            np.sort(recorder.target.indices) if recorder.mean else recording.ids
        )
        columns = self._slots[stretch_starts(self._slots)] if recorder.mean else self._slots
        self.width, self._is_own = columns.size, site.layout.is_own(columns)
        self.values_per_step = max(self.width, 1) / recording.every

    def allocate(self, steps: int) -> None:
        timing = {"every": self._recording.every, "stop": self._recording.stop}
        self._samples = np.empty((steps // self._recording.every + 1, self.width), self._site.dtype)
        self.probes = make_probes(self._site, self._slots, self._row, self._samples, sums=self._is_mean, **timing)

    def plan_after(self, step: int) -> None:
        for probe in self.probes:
            probe.row, probe.due = 0, self._recording.since(step).first_sample

    def pool(self) -> None:
        if rows := self.probes[0].row:
            np.copyto(self._samples[:rows], 0, where=~self._is_own)
            self._site.layout.ranks.pooled(self._samples[:rows])

    def drain(self, archive: WritableArchive, index: int) -> None:
        if rows := self.probes[0].row:
            archive.append(
                index, _mean(self._samples[:rows], self._slots.size) if self._is_mean else self._samples[:rows]
            )
            for probe in self.probes:
                probe.row = 0


def _mean(sums: np.ndarray, count: int) -> np.ndarray:
    return sums.sum(axis=1, keepdims=True, dtype=np.float64) / (count or np.nan)


class _WeightSampler:
    """Weights are brought up to date and sorted between calls of the loop, which therefore stops at each sample."""

    def __init__(self, connectome: Connectome, recorder: Recorder, recording: Recording) -> None:
        self._connectome, self._recorder, self._recording = connectome, recorder, recording
        self.due = NEVER

    def plan_after(self, step: int) -> None:
        due = self._recording.since(step).first_sample
        self.due = due if due <= self._recording.stop else NEVER

    def sample(self, archive: WritableArchive, index: int) -> None:
        assert isinstance(self._recorder.target, Connection)
        row = self._connectome.read(self._recorder.target, str(self._recorder.variable)).weight[None]
        archive.append(index, _mean(row, row.size) if self._recorder.mean else row)
        self.plan_after(self.due)


class Buffers:
    archive: WritableArchive

    def __init__(self, site: Site, network: Network, connectome: Connectome) -> None:
        self.lock, self._is_shared = threading.RLock(), site.layout.ranks.count > 1
        merged: dict[Hashable, list[Recorder]] = defaultdict(list)
        for recorder in network.recorders:
            merged[recorder.filed_under, recorder.variable, recorder.mean].append(recorder)
        self.recordings = [_recording(recorders, connectome) for recorders in merged.values()]
        self.spikes = _SpikeBuffer(
            site, network, {k: each for k, each in enumerate(self.recordings) if not each.variable}
        )
        self._samples: dict[int, _SampleBuffer] = {}
        self._weights: dict[int, _WeightSampler] = {}
        for index, ((first, *_), recording) in enumerate(zip(merged.values(), self.recordings, strict=True)):
            if isinstance(first.target, Connection):
                self._weights[index] = _WeightSampler(connectome, first, recording)
            elif recording.variable:
                self._samples[index] = _SampleBuffer(site, first, recording)
        step_bytes = sum(buffer.values_per_step for buffer in self._samples.values()) * site.dtype.itemsize
        self._horizon = max(1, int(_BUFFERED_SAMPLE_BYTES / step_bytes)) if self._samples else NEVER
        for buffer in self._samples.values():
            buffer.allocate(self._horizon)
        self._full_at = self.room_until = 0
        """The last step that the loop may reach before `reached` is called."""

    def stages(self, part: int) -> list[Stage]:
        return [stage(sample, buffer.probes[part]) for buffer in self._samples.values()]

    def begin_at(self, step: int, lengths: Sequence[int] = ()) -> None:
        """Record from a step on, in a trial whose columns are empty or have these lengths."""
        self.spikes.counts = {k: lengths[k] if lengths else 0 for k in self.spikes.counts}
        for buffer in self._samples.values():
            buffer.plan_after(step)
        for sampler in self._weights.values():
            sampler.plan_after(step)
        self._full_at = step + self._steps_between_drains
        self.reached(step)

    @property
    def _steps_between_drains(self) -> int:
        """Each write to a file has a high fixed cost, while a copy in memory gains from a buffer that stays cached."""
        return -(-self._horizon // 4) if isinstance(self.archive, MemoryArchive) else self._horizon

    def lengths(self, first_step: int, step: int) -> list[int]:
        """Those of the trial's columns, once the buffers are settled."""
        return [
            each.since(first_step).samples_by(step) if each.variable else self.spikes.counts[k]
            for k, each in enumerate(self.recordings)
        ]

    def samples_weights_at(self, step: int) -> bool:
        return any(sampler.due == step for sampler in self._weights.values())

    def reached(self, step: int) -> None:
        """Take the samples of weights that are due, and make room."""
        if self._is_shared:  # at once, since a read may come on one rank alone
            for buffer in self._samples.values():
                buffer.pool()
        if self._is_shared or step >= self._full_at or self.spikes.log.count > _BUFFERED_SPIKES:
            self.settled()
            self._full_at = step + self._steps_between_drains
        self.room_until = self._full_at
        for index, sampler in self._weights.items():
            if sampler.due == step:
                sampler.sample(self.archive, index)
            self.room_until = min(self.room_until, sampler.due)

    def settled(self) -> Archive:
        with self.lock:
            if self.spikes.log.count:
                self.spikes.drain(self.archive)
            for index, buffer in self._samples.items():
                buffer.drain(self.archive, index)
        return self.archive


class LiveOrigin:
    """What a simulator's runs read through. It empties the buffers only for a read, and does not keep them alive."""

    def __init__(self, buffers: Buffers) -> None:
        self._buffers, self._archive = weakref.ref(buffers), buffers.archive
        self.header: Header = buffers.archive.header

    def settled(self) -> Archive:
        buffers = self._buffers()
        with DeferredInterrupt():
            return buffers.settled() if buffers else self._archive
