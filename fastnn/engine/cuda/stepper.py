"""Launching the GPU's kernel, and reading back its spikes and samples."""

import numpy as np

from fastnn_kernels.cuda import target
from fastnn_kernels.cuda.simulation.structures import (
    CURSOR,
    ENTRY,
    FAULT,
    FIRED,
    LAST_RUN,
    NO_FAULT,
    SPIKE,
    STAMP,
    THREADS,
)
from fastnn_kernels.structures import Part, SpikeLog

from ...team import Team
from ..component import Site
from ..connectome import Connectome
from ..recorder import Buffers
from ..stepper import Stepper
from .mirror import Mirror, Role
from .plan import Plan

_LEAST_FLIGHT = 2**18
"""Spikes. A launch ends early when the ring is full of those that the host has not read."""
_SLOTS_PER_BLOCK = 256
_SYNAPSES_PER_BLOCK = 2**17
_LEAST_STEP_SECONDS = 1e-5
_LOW_HALF = 2**32 - 1


def choose_grid(slots: int, synapses: int) -> tuple[int, int]:
    """Blocks and their threads. All blocks must be on the GPU at once to meet, and one alone meets fastest."""
    if target.SIMULATED:
        return 1, 2
    wanted = max(slots // _SLOTS_PER_BLOCK if slots > THREADS else 1, synapses // _SYNAPSES_PER_BLOCK)
    return min(wanted, target.multiprocessors()), THREADS


class CudaStepper(Stepper):
    def __init__(
        self,
        connectome: Connectome,
        buffers: Buffers,
        site: Site,
        parts: list[Part],
        log: SpikeLog,
        team: Team,
        step_seconds: float,
        ticks: list[int],
    ) -> None:
        (self._part,), self._buffers = parts, buffers
        self._plan = Plan(site, self._part, connectome)
        self._sim = sim = self._plan.simulation
        sim.status, sim.ends = np.zeros(5, np.int64), np.zeros(2 << sim.longest.bit_length(), np.int64)
        self._make_flight(max(_LEAST_FLIGHT, 2 * sim.slots))
        self.mirror = Mirror(sim, self._plan.roles_of)
        self._grid = choose_grid(sim.slots, connectome.count)
        super().__init__(site, parts, log, team, max(step_seconds, _LEAST_STEP_SECONDS), ticks)

    def in_flight(self, now: int) -> np.ndarray:
        """The host has read every spike, and the delays tell which have arrived."""
        sim = self._sim
        entries = self._entries[: sim.unread]
        entries = entries[entries[:, STAMP] + sim.longest > now]
        steps, slots = entries[:, STAMP], entries[:, SPIKE] >> 32
        is_in_flight = self._next_runs(now, steps, slots) < sim.first_run[slots + 1]
        return np.repeat([steps, slots], (entries[:, SPIKE] & _LOW_HALF) * is_in_flight, axis=1)

    def put_in_flight(self, now: int, spikes: np.ndarray) -> None:
        sim = self._sim
        (steps, slots), counts = np.unique(spikes.astype(np.int64), axis=1, return_counts=True)
        if steps.size + sim.slots > len(self._entries):
            self._make_flight(2 * (steps.size + sim.slots))
        entries = self._entries[: steps.size]
        entries[:, SPIKE], entries[:, STAMP] = slots << 32 | counts, steps
        entries[:, CURSOR], entries[:, LAST_RUN] = self._next_runs(now, steps, slots), sim.first_run[slots + 1]
        recent = np.arange(now - sim.longest, now + 1)
        sim.ends[recent % sim.ends.size], sim.unread = np.searchsorted(steps, recent, "right"), steps.size
        self.mirror.send(sim.flight, entries.size)
        self.mirror.send(sim.ends)

    def _empty_calendars(self) -> None:
        super()._empty_calendars()
        self.put_in_flight(0, np.empty((2, 0), np.int64))

    def _make_flight(self, spikes: int) -> None:
        self._entries = np.zeros((1 << (spikes - 1).bit_length(), ENTRY), np.int64)
        self._sim.flight = self._entries.reshape(-1)

    def _next_runs(self, now: int, steps: np.ndarray, slots: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._plan.run_keys, slots << 32 | 2 * (now - steps + 1))

    def _run(self, first: int, last: int) -> None:
        step, stop = self._engine.start, self._engine.stop
        while True:
            unread = self._sim.unread
            if (step := self._launch(step, stop)) == stop:
                break
            if self._sim.unread - unread < len(self._entries) // 4:  # the ring is mostly taken by spikes in flight
                spikes = self.in_flight(step)
                self._make_flight(2 * len(self._entries))
                self.put_in_flight(step, spikes)
        if self._buffers.samples_weights_at(stop):
            self.mirror.read(Role.LEARNT)

    def _launch(self, start: int, stop: int) -> int:
        """Return the step that was reached."""
        sim, outbox = self._sim, self._site.outboxes[0]
        sim.start, sim.stop = start, stop
        if (trains := vars(sim).get("replay")) and "steps" in vars(trains):
            trains.cursor = np.searchsorted(trains.steps, start, "right")
        sim.status[:] = 0
        sim.status[FIRED], sim.status[FAULT] = sim.unread, NO_FAULT
        self.mirror.send(sim.status)
        self._plan.kernel[self._grid](self.mirror.words(), sim.real.type(0))
        fired, events, fault, _, reached = self.mirror.fetch(sim.status).tolist()
        if reached == start:
            return start
        self.mirror.note_steps()
        self.add_events(events)
        if fault != NO_FAULT and not outbox.fault_step:
            outbox.fault_step, outbox.fault_slot = start + (fault >> 32), fault & _LOW_HALF
        for pathway in sim.learning:
            pathway.learner.targets.newest = reached + 1
        self._read_spikes(start, fired)
        self._read_samples(reached)
        return reached

    def _read_spikes(self, start: int, fired: int) -> None:
        sim = self._sim
        first, size = sim.unread * ENTRY % sim.flight.size, (fired - sim.unread) * ENTRY
        pieces = [(first, first + size), (0, max(first + size - sim.flight.size, 0))]
        entries = np.concatenate([self.mirror.fetch(sim.flight, *piece) for piece in pieces]).reshape(-1, ENTRY)
        sim.unread, recorded = fired, self._part.log.recorded
        if recorded.size:  # within a step they lie as the threads happened to come
            spikes = entries[:, SPIKE]
            repeats = (spikes & _LOW_HALF) * recorded[spikes >> 32]
            keys = np.sort(np.repeat((entries[:, STAMP] - start) << 32 | spikes >> 32, repeats))
            self._log(start + (keys >> 32), keys & _LOW_HALF)

    def _read_samples(self, reached: int) -> None:
        for probe in self._sim.probes + self._sim.publishers:
            rows = max((min(reached, probe.stop) - probe.due) // probe.every + 1, 0)
            if probe.wrap < 0:
                self.mirror.fetch(probe.samples, probe.row * probe.width, (probe.row + rows) * probe.width)
            probe.row, probe.due = probe.row + rows, probe.due + rows * probe.every
