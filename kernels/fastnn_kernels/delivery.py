"""Putting runs of synapses on the calendar, and delivering them when they arrive."""

from typing import Any

from .bundle import Reals
from .intrinsics import address_of, call_address, prefetch_once, signed
from .jit import inner
from .structures import CHUNK, Calendar, Part

_AHEAD = 4
"""How many runs are being fetched while one is delivered."""
_FETCHED = 512
"""Synapses of a run that are prefetched. On longer runs the processor's own prefetcher takes over."""
_FETCHED_UNSEEN = 64
"""The same for a run whose length only its handler knows."""


@inner
def schedule(calendar: Calendar, run: Any, slot: int, step: int) -> None:
    tick = (2 * step + run.ticks) & (calendar.count.size - 1)
    count, at = calendar.count[tick], calendar.tail[tick]
    if count & (CHUNK - 1) == 0:
        calendar.free_count -= 1
        chunk = calendar.free[calendar.free_count]
        if count == 0:
            calendar.head[tick] = chunk
        else:
            calendar.following[(at - 1) // CHUNK] = chunk
        at = chunk * CHUNK
    calendar.runs[at] = run
    calendar.runs[at].ticks = slot
    calendar.count[tick], calendar.tail[tick] = count + 1, at + 1


@inner
def _scatter(state: Reals, base: int, targets: Any, weights: Reals, start: int, stop: int) -> None:
    if weights.size < targets.size:
        weight = weights[0]
        for synapse in range(start, stop):
            state[base + targets[synapse]] += weight
    else:
        for synapse in range(start, stop):
            state[base + targets[synapse]] += weights[synapse]


@inner
def _fetch(values: Any, start: int, stop: int, per_line: int) -> None:
    while start < stop:
        prefetch_once(address_of(values, start))
        start += per_line
    prefetch_once(address_of(values, stop - 1))


@inner
def deliver(part: Part, tick: int) -> None:
    """Add the weights of the runs that arrive in this tick to their targets, in the order they were scheduled."""
    calendar = part.calendar
    step, tick = tick >> 1, tick & (calendar.count.size - 1)
    count = calendar.count[tick]
    if count == 0:
        return
    runs, following, tables, state = calendar.runs, calendar.following, part.tables, part.state
    at = ahead = calendar.head[tick] * CHUNK
    events = 0
    for done in range(-_AHEAD, count):
        if done + _AHEAD < count:
            run = runs[ahead]
            table, start = tables[run.table], signed(run.start)
            stop = start + (_FETCHED_UNSEEN if table.handler else min(signed(run.length), _FETCHED))
            if table.narrow.size:
                _fetch(table.narrow, start, stop, 32)
            else:
                _fetch(table.wide, start, stop, 16)
            if table.weights.size > 1:
                _fetch(table.weights, start, stop, 16)
            ahead = ahead + 1 if (ahead + 1) & (CHUNK - 1) else following[ahead // CHUNK] * CHUNK
        if done >= 0:
            run = runs[at]
            table, start = tables[run.table], signed(run.start)
            if table.handler:
                table.step = step
                call_address(table.handler, table.handler_argument, run.length)
            elif table.narrow.size:
                _scatter(state, table.base, table.narrow, table.weights, start, start + run.length)
            else:
                _scatter(state, table.base, table.wide, table.weights, start, start + run.length)
            events += 0 if table.handler else signed(run.length)
            if (at + 1) & (CHUNK - 1) and done + 1 < count:
                at += 1
            else:
                calendar.free[calendar.free_count] = at // CHUNK
                calendar.free_count += 1
                at = following[at // CHUNK] * CHUNK
    calendar.count[tick] = 0
    part.events += events
