"""Driving the compiled loop: its buffers, their growth, and the threads that run it."""

import time
from collections.abc import Iterable

import numpy as np

from fastnn_kernels import loop, resuming
from fastnn_kernels.barrier import FLAG_STRIDE, yield_address
from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.structures import BLOCK, CHUNK, MAIL_SLOTS, RUN, Calendar, Engine, Part, SpikeLog

from .. import machine, team
from .component import NEGLIGIBLE, Site
from .graded import Publisher

_CALL_SECONDS = 0.1
"""How long the loop runs before it returns to Python, which is when Ctrl-C is noticed."""
_MOST_STEPS = 2**24
_BRISK_RATE = 30.0


class Stepper:
    def __init__(
        self, site: Site, parts: list[Part], log: SpikeLog, threads: team.Team, step_seconds: float, ticks: list[int]
    ) -> None:
        """`ticks` holds the shortest and the longest delay of each table."""
        self._site, self._parts, self._team, self._step_seconds = site, parts, threads, step_seconds
        self._ranks = ranks = site.layout.ranks
        ticks = [each for theirs in ranks.gather(ticks) for each in theirs]
        # Input that is added after its step's update can reach another part one step later.
        leeway = (min(ticks, default=2 * Site.MOST_STEPS_APART) + 1) // 2
        lag = min(leeway, 2) if ranks.count == 1 and len(parts) > 1 else 1
        window = min(leeway, Site.MOST_STEPS_APART) // lag
        mail_size = window * (-(-site.layout.slots // (BLOCK * site.layout.all_parts)) + 1) * BLOCK
        self._engine = Engine(
            site.dtype,
            parts=parts,
            mail=aligned_zeros(len(parts) * MAIL_SLOTS * mail_size, np.int64),
            mail_size=mail_size,
            published=aligned_zeros(((len(parts) + 1) * MAIL_SLOTS + 1) * FLAG_STRIDE, np.int64),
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
            part.readers = aligned_zeros(len(parts), np.int64)
            is_shared = index and ranks.count > 1
            part.news = parts[0].news if is_shared else np.empty(site.layout.all_parts * mail_size, np.int64)
            part.calendar = self._new_calendar(part.runs)
            _make_room(part)
        self.clear()
        self.advance(0, 0)  # compiles the loop now, so that no run is charged for it

    def join_ranks(self, publishers: Iterable[Publisher]) -> None:
        from .courier import Courier

        self._courier = Courier(self._ranks, self._engine, publishers)  # type: ignore[arg-type]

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
        self._empty_calendars()
        for part in self._parts:
            part.events = part.outbox.fault_step = 0

    def _new_calendar(self, runs: np.ndarray) -> Calendar:
        """With room for brisk firing. Untouched pages cost nothing, while growing holds up every thread."""
        lists = {name: aligned_zeros(self._horizon, np.int64) for name in ("head", "tail", "count")}
        pool = {"runs": np.empty(0, RUN), "following": np.empty(0, np.int64), "free": np.empty(0, np.int64)}
        in_flight = self._site.clock.time(runs["ticks"].sum(dtype=np.float64) / 2) * _BRISK_RATE / 1000
        wanted = int(min(in_flight, runs.size)) // CHUNK + min(runs.size, self._horizon)
        return Calendar(self._site.dtype, wanted=wanted, **lists, **pool)

    def _empty_calendars(self) -> None:
        for calendar in (part.calendar for part in self._parts):
            calendar.count[:], calendar.free_count = 0, calendar.free.size
            calendar.free[:] = np.arange(calendar.free.size)[::-1]

    def advance(self, start: int, stop: int) -> None:
        began = time.perf_counter()
        self._prepare(start, stop)
        count = len(self._parts)
        if count > 1 and (stop - start) * self._step_seconds > team.WORTH_WAKING_SECONDS:
            self._team.map(lambda part: self._run(part, part + 1), count, parallel=True)
        else:
            self._run(0, count)
        if stop > start:  # a quiet spell must not lead to a very long call, so the pace at most doubles
            self._step_seconds = max((time.perf_counter() - began) / (stop - start), self._step_seconds / 2)

    def in_flight(self, now: int) -> np.ndarray:
        """The steps and slots, as two rows, of the spikes that have not reached all their targets by a step."""
        own = np.concatenate([_multiplicities(part, now) for part in self._parts], axis=1)
        listed, multiplicities = np.concatenate(self._ranks.gather(own), axis=1)
        # Every table that a spike has yet to reach tells the same multiplicity.
        spikes, firsts = np.unique(listed, return_index=True)
        return np.repeat([now - (spikes >> 32), spikes & 0xFFFFFFFF], multiplicities[firsts], axis=1)

    def put_in_flight(self, now: int, spikes: np.ndarray) -> None:
        """Replace the spikes in flight."""
        steps, slots = np.ascontiguousarray(spikes[:, np.lexsort(spikes[::-1])])
        self._empty_calendars()
        for part in self._parts:
            runs = int((part.first_run[slots + 1] - part.first_run[slots]).sum())
            part.calendar.wanted = runs // CHUNK + min(runs, self._horizon)
            _make_room(part)
            resuming.put_in_flight(part, now, steps, slots)

    def announce(self, now: int, slots: np.ndarray) -> None:
        """Send and log given spikes, stamped with a step that is already complete."""
        self.put_in_flight(now, np.concatenate([self.in_flight(now), [np.full(slots.size, now), slots]], axis=1))
        self._log(np.full(slots.size, now), slots)

    def _log(self, steps: np.ndarray, slots: np.ndarray) -> None:
        """Add to the log those of these spikes that are recorded."""
        log = self._parts[0].log
        recorded = np.flatnonzero(log.recorded[slots]) if log.recorded.size else slots[:0]
        log.wanted = recorded.size
        _make_room(self._parts[0])
        places = slice(log.count, log.count + recorded.size)
        log.steps[places], log.slots[places], log.count = steps[recorded], slots[recorded], places.stop

    def add_events(self, events: int) -> None:
        self._parts[0].events += events

    def _prepare(self, start: int, stop: int) -> None:
        engine = self._engine
        engine.start, engine.stop, engine.relayed = start, stop, -(self._ranks.count == 1)
        engine.published.fill(0)
        for part in self._parts:
            part.window = part.heard = 0

    def _run(self, first: int, last: int) -> None:
        try:
            while (wanted := loop.advance(self._engine, first, last)) != loop.FINISHED:
                if wanted == loop.RELAY:
                    self._courier.relay()
                else:
                    _make_room(self._parts[wanted])
        except BaseException:
            self._engine.published[0] = 1  # or the other threads would wait for this one for ever
            self._ranks.abort()
            raise


def _multiplicities(part: Part, now: int) -> np.ndarray:
    """As two rows, each spike in flight once for every table that it has yet to reach, and how often it was fired."""
    listed = np.empty((2, part.calendar.count.sum()), np.int64)
    spikes, tables = listed[:, : resuming.list_in_flight(part, now, *listed)]
    order = np.lexsort((tables, spikes))
    firsts = np.flatnonzero(np.diff(spikes[order], prepend=-1) | np.diff(tables[order], prepend=-1))
    return np.array([spikes[order[firsts]], np.diff(firsts, append=order.size)])


def _grown(array: np.ndarray, used: int, size: int) -> np.ndarray:
    machine.require_memory(size * array.itemsize, "This burst of spikes", "Lower the rates, or shorten the delays.")
    grown = aligned_zeros(size, array.dtype)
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
