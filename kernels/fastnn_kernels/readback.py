"""Finding one connection's synapses in the parts' tables."""

from typing import Any

from .bundle import Bundle, Float64s, Int32s, Int64s, Reals
from .intrinsics import signed
from .jit import inner, kernel
from .structures import Runs, Table
from .tables import sort_by_high_half

COUNT, READ, WRITE = range(3)


class Share(Bundle):
    """Where a connection lies in one part."""

    table: Table
    first_run: Int64s
    runs: Runs
    values: Reals
    """What is read or set: the weights, or a state of their rule."""
    first_address: int
    target_at: Int32s
    """For each address of the state from `first_address` on, the connection's target there, or -1."""


class Lookup(Bundle):
    shares: list[Share]
    table: int
    first_slot: int
    sources: Int32s
    bounds: Int64s
    """Where each source's synapses start in the result. COUNT puts each one's number in the next entry."""
    source: Int64s
    target: Int64s
    weight: Reals
    delay: Float64s
    """In steps."""


@kernel
def visit(lookup: Lookup, first: int, last: int, mode: int, scratch: Any) -> None:
    """Count, read or set the synapses of a range of sources, in order of target, then delay, then creation."""
    items, spare, buckets, places, delays = scratch
    for row in range(first, last):
        count = _gather(lookup, lookup.first_slot + lookup.sources[row], items, places, delays)
        if mode == COUNT:
            lookup.bounds[row + 1] = count
            continue
        sort_by_high_half(items, spare, count, buckets)
        source, target, weight, delay = lookup.source, lookup.target, lookup.weight, lookup.delay
        start = lookup.bounds[row]
        for k in range(count):
            found = items[k] & 0xFFFFFFFF
            weights = lookup.shares[places[found] >> 32].values
            place = min(places[found] & 0xFFFFFFFF, weights.size - 1)
            if mode == WRITE:
                weights[place] = weight[start + k]
            else:
                source[start + k], target[start + k] = lookup.sources[row], items[k] >> 32
                weight[start + k], delay[start + k] = weights[place], delays[found]


@inner
def _gather(lookup: Lookup, slot: int, items: Int64s, places: Int64s, delays: Int64s) -> int:
    count = 0
    for index in range(len(lookup.shares)):
        share = lookup.shares[index]
        table, target_at = share.table, share.target_at
        narrow, wide, shift = table.narrow, table.wide, table.base - share.first_address
        for position in range(share.first_run[slot], share.first_run[slot + 1]):
            run = share.runs[position]
            if run.table != lookup.table:
                continue
            for place in range(signed(run.start), signed(run.start) + run.length):
                offset = shift + (narrow[place] if narrow.size else wide[place])
                if 0 <= offset < target_at.size and target_at[offset] >= 0:
                    if items.size:  # counting needs no list
                        items[count] = target_at[offset] << 32 | count
                        places[count], delays[count] = index << 32 | place, run.ticks >> 1
                    count += 1
    return count
