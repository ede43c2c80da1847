"""Driving the compiled loop: its buffers, their growth, and the threads that run it."""

import time

import numpy as np

from fastnn_kernels import loop
from fastnn_kernels.barrier import FLAG_STRIDE, yield_address
from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.exchange import END_OF_STEP
from fastnn_kernels.structures import BLOCK, CHUNK, MAIL_SLOTS, RUN, Calendar, Engine, Part, SpikeLog

from .. import machine
from ..team import Team
from .component import NEGLIGIBLE, Site

_LONGEST_WINDOW = Site.MOST_STEPS_APART // 2
_CALL_SECONDS = 0.1
"""How long the loop runs before it returns to Python, which is when Ctrl-C is noticed."""
_WORTH_WAKING_SECONDS = 3e-4
_MOST_STEPS = 2**24


class Stepper:
    def __init__(
        self, site: Site, parts: list[Part], log: SpikeLog, team: Team, step_seconds: float, ticks: list[int]
    ) -> None:
        """`ticks` holds the shortest and the longest delay of each table."""
        self._site, self._parts, self._team, self._step_seconds = site, parts, team, step_seconds
        # Input that is added after its step's update can reach another part one step later.
        leeway = (min(ticks, default=4 * _LONGEST_WINDOW) + 1) // 2
        lag = min(leeway, 2)
        window = min(leeway // lag, _LONGEST_WINDOW)
        mail_size = window * (-(-site.layout.slots // (BLOCK * len(parts))) + 1) * BLOCK
        self._engine = Engine(
            site.dtype,
            parts=parts,
            mail=aligned_zeros(len(parts) * MAIL_SLOTS * mail_size, np.int64),
            mail_size=mail_size,
            published=aligned_zeros((len(parts) * MAIL_SLOTS + 1) * FLAG_STRIDE, np.int64),
            window=window,
            lag=lag,
            yield_processor=yield_address(),
            negligible=NEGLIGIBLE[site.dtype.name],
        )
        self._horizon = 1 << max(ticks, default=0).bit_length()
        for index, (part, outbox) in enumerate(zip(parts, site.outboxes, strict=True)):
            outbox.mail = self._engine.mail
            part.state, part.outbox = site.state.parts[index], outbox
            part.log = log if index == 0 else SpikeLog(site.dtype)
            part.news, part.readers = np.empty(len(parts) * mail_size, np.int64), aligned_zeros(len(parts), np.int64)
        self.clear()
        self.advance(0, 0)  # compiles the loop now, so that no run is charged for it

    @property
    def pace(self) -> int:
        """How many steps to take in one call."""
        return max(1, min(int(_CALL_SECONDS / self._step_seconds), _MOST_STEPS))

    @property
    def events(self) -> int:
        return sum([part.events for part in self._parts])

    def fault(self) -> tuple[int, int] | None:
        """The step and slot at which a state first was not finite."""
        return min(
            [(each.fault_step, each.fault_slot) for each in self._site.outboxes if each.fault_step], default=None
        )

    def clear(self) -> None:
        """Forget the spikes in flight, the events counted, and any fault."""
        for part in self._parts:
            lists = {name: aligned_zeros(self._horizon, np.int64) for name in ("head", "tail", "count")}
            pool = {"runs": np.empty(0, RUN), "following": np.empty(0, np.int64), "free": np.empty(0, np.int64)}
            part.calendar = Calendar(self._site.dtype, **lists, **pool)
            part.events = part.outbox.fault_step = 0

    def advance(self, start: int, stop: int) -> None:
        began = time.perf_counter()
        self._prepare(start, stop)
        count = len(self._parts)
        if count > 1 and (stop - start) * self._step_seconds > _WORTH_WAKING_SECONDS:
            self._team.map(lambda part: self._run(part, part + 1, ticking=True), count, parallel=True)
        else:
            self._run(0, count, ticking=True)
        if stop > start:  # a quiet spell must not lead to a very long call, so the pace at most doubles
            self._step_seconds = max((time.perf_counter() - began) / (stop - start), self._step_seconds / 2)

    def announce(self, step: int, mail: list[np.ndarray]) -> None:
        """Send each part's given spikes, stamped with a step that is already complete."""
        self._prepare(step - 1, step)
        for index, spikes in enumerate(mail):
            start = index * MAIL_SLOTS * self._engine.mail_size
            self._engine.mail[start : start + spikes.size + 1] = np.append(spikes, END_OF_STEP)
        self._run(0, len(self._parts), ticking=False)

    def _prepare(self, start: int, stop: int) -> None:
        engine = self._engine
        engine.start, engine.stop = start, stop
        engine.published.fill(0)
        for part in self._parts:
            part.window = part.heard = 0

    def _run(self, first: int, last: int, ticking: bool) -> None:
        try:
            while (cramped := loop.advance(self._engine, first, last, ticking)) != loop.FINISHED:
                _make_room(self._parts[cramped])
        except BaseException:
            self._engine.published[0] = 1  # or the other threads would wait for this one for ever
            raise


def _grown(array: np.ndarray, used: int, size: int) -> np.ndarray:
    machine.require_memory(size * array.itemsize, "This burst of spikes", "Lower the rates, or shorten the delays.")
    grown = np.empty(size, array.dtype)
    grown[:used] = array[:used]
    return grown


def _make_room(part: Part) -> None:
    calendar, log = part.calendar, part.log
    if calendar.wanted > calendar.free_count:
        old, free = calendar.following.size, calendar.free_count
        new = 2 * old + calendar.wanted + 64
        calendar.runs = _grown(calendar.runs, old * CHUNK, new * CHUNK)
        calendar.following, calendar.free = _grown(calendar.following, old, new), _grown(calendar.free, free, new)
        calendar.free[free : free + new - old] = np.arange(new - 1, old - 1, -1)
        calendar.free_count += new - old
    if log.wanted and log.count + log.wanted > log.steps.size:
        size = 2 * (log.count + log.wanted)
        log.steps, log.slots = _grown(log.steps, log.count, size), _grown(log.slots, log.count, size)
