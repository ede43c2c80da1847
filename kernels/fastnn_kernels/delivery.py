"""Putting runs of synapses on the calendar, and delivering them when they arrive."""

from typing import Any

from .bundle import Reals
from .intrinsics import address_of, call_address, prefetch, prefetch_once, prefetch_to_write, signed
from .jit import inner
from .structures import CHUNK, RUNS_PER_LINE, Calendar, Part, Table

_AHEAD = 4
"""How many runs are being fetched while one is delivered."""
_FETCHED = 512
"""Synapses of a run that are prefetched. On longer runs the processor's own prefetcher takes over."""
_FETCHED_UNSEEN = 64
"""The same for a run whose length only its handler knows."""


@inner
def schedule(part: Part, slot: int, step: int, earliest: int) -> None:
    """Put on the calendar those of a spike's runs that arrive from the `earliest` tick on."""
    calendar, runs = part.calendar, part.runs
    entries, counts, tails = calendar.runs, calendar.count, calendar.tail
    for index in range(part.first_run[slot], part.first_run[slot + 1]):
        run = runs[index]
        if 2 * step + run.ticks < earliest:
            continue
        tick = (2 * step + run.ticks) & (counts.size - 1)
        count, at = counts[tick], tails[tick]
        if count & (CHUNK - 1) == 0:
            at = _next_chunk(calendar, tick, count, at) * CHUNK
        prefetch_to_write(address_of(entries, at + min(RUNS_PER_LINE, ~at & (CHUNK - 1))))
        entry = entries[at]  # a whole record would be copied byte by byte
        entry.start, entry.length, entry.ticks, entry.table = run.start, run.length, slot, run.table
        counts[tick], tails[tick] = count + 1, at + 1


@inner
def _next_chunk(calendar: Calendar, tick: int, count: int, tail: int) -> int:
    calendar.free_count -= 1
    chunk = calendar.free[calendar.free_count]
    if count == 0:
        calendar.head[tick] = chunk
    else:
        calendar.following[(tail - 1) // CHUNK] = chunk
    return chunk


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
def _fetch_run(table: Table, start: int, length: int) -> None:
    if table.narrow.size:
        _fetch(table.narrow, start, start + length, 32)
    else:
        _fetch(table.wide, start, start + length, 16)
    if table.weights.size > 1:
        _fetch(table.weights, start, start + length, 16)


@inner
def _fetch_starts(part: Part, chunk: int, count: int) -> None:
    """Fetch where a chunk's runs begin. Asked for in one go, their pages are looked up side by side, not in turn."""
    runs, tables, after = part.calendar.runs, part.tables, part.calendar.following[chunk]
    for at in range(chunk * CHUNK, chunk * CHUNK + min(count, CHUNK)):
        table, start = tables[runs[at].table], signed(runs[at].start)
        prefetch(address_of(table.narrow, start) if table.narrow.size else address_of(table.wide, start))
        prefetch(address_of(table.weights, start if table.weights.size > 1 else 0))
    if count > CHUNK:
        prefetch(address_of(part.calendar.following, after))
        _fetch(runs, after * CHUNK, (after + 1) * CHUNK, RUNS_PER_LINE)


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
    events, are_short = 0, part.has_short_runs
    if are_short:
        _fetch_starts(part, at // CHUNK, count)
    for done in range(0 if are_short else -_AHEAD, count):
        if done + CHUNK < count and done & (CHUNK - 1) == 0:
            _fetch_starts(part, following[at // CHUNK], count - done - CHUNK)
        if done + _AHEAD < count and not are_short:
            run = runs[ahead]
            table, start = tables[run.table], signed(run.start)
            _fetch_run(table, start, _FETCHED_UNSEEN if table.handler else min(signed(run.length), _FETCHED))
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
