"""What checkpoints need, in forms that do not depend on the number of parts."""

from typing import Any

import numpy as np

from .bundle import Int32s, Int64s, UInt32s
from .delivery import schedule
from .intrinsics import signed
from .jit import inner, kernel
from .philox import philox
from .structures import CHUNK, Part, Runs


@inner
def _find_run(part: Part, entry: Any) -> int:
    """Where a calendar's entry stands among its source's runs, which are sorted by table and start."""
    low, high = part.first_run[entry.ticks], part.first_run[entry.ticks + 1]
    while low < high:
        middle = (low + high) >> 1
        run = part.runs[middle]
        if run.table < entry.table or (run.table == entry.table and run.start < entry.start):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def list_in_flight(part: Part, now: int, spikes: Int64s, tables: Int64s) -> int:
    """List each spike on the calendar once for every table that it has yet to reach, and return the count.

    A spike is its age in steps << 32 | its slot.
    """
    calendar, runs, first_tick, listed = part.calendar, part.runs, 2 * now + 2, 0
    for tick in range(first_tick, first_tick + calendar.count.size):
        at = calendar.head[tick & (calendar.count.size - 1)] * CHUNK
        for done in range(calendar.count[tick & (calendar.count.size - 1)]):
            if done:
                at = at + 1 if (at + 1) & (CHUNK - 1) else calendar.following[at // CHUNK] * CHUNK
            entry = calendar.runs[at]
            run = _find_run(part, entry)
            if run + 1 == part.first_run[entry.ticks + 1] or runs[run + 1].table != entry.table:  # the last to arrive
                age = now - ((tick - runs[run].ticks) >> 1)
                spikes[listed], tables[listed] = age << 32 | entry.ticks, entry.table
                listed += 1
    return listed


@kernel
def put_in_flight(part: Part, now: int, steps: Int64s, slots: Int64s) -> None:
    """Schedule what these spikes have yet to deliver after a step."""
    for spike in range(steps.size):
        schedule(part, slots[spike], steps[spike], 2 * now + 2)


@kernel
def fingerprint(first_run: Int64s, runs: Runs, table: int, targets: Any, codes: UInt32s, weight_bits: Any) -> int:
    """A sum over a table's synapses, modulo 2**64, of a code for the source and delay, the target, and the weight."""
    total = 0
    for source in range(first_run.size - 1):
        for index in range(first_run[source], first_run[source + 1]):
            run, of_run = runs[index], 0
            if run.table != table:
                continue
            synapses = range(np.uint64(run.start), np.uint64(run.start + run.length))
            if weight_bits.size == 1:
                for synapse in synapses:
                    of_run += signed(codes[targets[synapse]])
                of_run *= 2 * signed(weight_bits[0]) + 1
            else:
                for synapse in synapses:
                    of_run += signed(codes[targets[synapse]]) * (2 * signed(weight_bits[synapse]) + 1)
            total += of_run * (philox(0, source, run.ticks)[0] | 1)
    return total


@kernel
def count_targets(targets: Any, slots: Int32s, degrees: Int64s) -> None:
    for synapse in range(targets.size):
        degrees[slots[targets[synapse]]] += 1


@kernel
def regroup(targets: Any, slots: Int32s, cursors: Int64s, stored: Any, grouped: Any, to_stored: bool) -> None:
    """Copy between a table's order and one by target, in which each target's synapses keep theirs.

    Targets with a negative cursor are left out.
    """
    for synapse in range(targets.size):
        slot = slots[targets[synapse]]
        if cursors[slot] < 0:
            continue
        if to_stored:
            stored[synapse] = grouped[cursors[slot]]
        else:
            grouped[cursors[slot]] = stored[synapse]
        cursors[slot] += 1
