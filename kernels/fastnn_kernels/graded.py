"""The stage that sums, for each target, its weights times its sources' graded values."""

from typing import Any

from .bundle import Bundle, Int32s, Int64s, Reals, UInt16s, UInt32s
from .intrinsics import address_of, prefetch_once
from .jit import inner
from .lanes import WIDTH, fma, gather, load, splat, store

_AHEAD = 256
_CACHED = 2**17
"""More synapses than this are streamed past the cache, which then keeps the sources' values."""


class Inflow(Bundle):
    """Targets in groups of WIDTH with about as many synapses each. A group's k-th synapses lie together."""

    state: Reals
    addresses: UInt32s
    lengths: Int64s
    """For each group, the synapses of its longest member. The others are padded with a source that stays zero."""
    weights: Reals
    """One for each place, or WIDTH equal ones for all."""
    narrow: UInt16s
    wide: Int32s
    """Either has where each synapse's value lies in `history`, counted from the row of the shortest delay."""
    history: Reals
    """A ring of the sources' values in recent steps, which all parts fill together. Its size is a power of two."""
    width: int
    shortest_delay: int
    sums: Reals


@inner
def _sum_groups(inflow: Inflow, offsets: Any, start: int, mask: int, weight_mask: int) -> None:
    history, weights, sums, at = inflow.history, inflow.weights, inflow.sums, 0
    for group in range(inflow.lengths.size):
        total = splat(load(sums, 0), 0)
        for _ in range(inflow.lengths[group]):
            if weight_mask and weights.size > _CACHED:
                prefetch_once(address_of(weights, at + _AHEAD))
                prefetch_once(address_of(offsets, at + _AHEAD))
            total = fma(load(weights, at & weight_mask), gather(history, offsets, at, start, mask), total)
            at += WIDTH
        store(sums, group * WIDTH, total)


def sum_inflow(inflow: Inflow, step: int) -> None:
    state, addresses, sums, mask = inflow.state, inflow.addresses, inflow.sums, inflow.history.size - 1
    start, is_shared = (step - inflow.shortest_delay) * inflow.width & mask, inflow.weights.size == WIDTH
    if inflow.wide.size:
        _sum_groups(inflow, inflow.wide, start, mask, 0 if is_shared else -1)
    elif is_shared:  # narrow offsets stay within one row, and the masks compile away
        _sum_groups(inflow, inflow.narrow, start, -1, 0)
    else:
        _sum_groups(inflow, inflow.narrow, start, -1, -1)
    for target in range(addresses.size):
        state[addresses[target]] += sums[target]
