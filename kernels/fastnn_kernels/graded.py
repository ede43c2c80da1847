"""The stage that sums, for each target, its weights times its sources' graded values."""

from .bundle import Bundle, Int32s, Int64s, Reals
from .intrinsics import address_of, prefetch_once
from .jit import inner
from .lanes import WIDTH, fma, gather, load, splat, store

_AHEAD = 256
_CACHED = 2**17
"""More synapses than this are streamed past the cache, which then keeps the sources' values."""


class Inflow(Bundle):
    """Targets in groups of WIDTH with about as many synapses each. A group's k-th synapses lie together."""

    state: Reals
    addresses: Int64s
    lengths: Int64s
    """For each group, the synapses of its longest member. The others are padded with zero weights."""
    weights: Reals
    offsets: Int32s
    """Where each synapse's value lies in `history`, counted from the row of the shortest delay."""
    history: Reals
    """A ring of the sources' values in recent steps, which all parts fill together. Its size is a power of two."""
    width: int
    shortest_delay: int
    delays_differ: int
    sums: Reals


@inner
def _sum_groups(inflow: Inflow, start: int, mask: int) -> None:
    history, weights, offsets, sums, at = inflow.history, inflow.weights, inflow.offsets, inflow.sums, 0
    for group in range(inflow.lengths.size):
        total = splat(load(sums, 0), 0)
        for _ in range(inflow.lengths[group]):
            if weights.size > _CACHED:
                prefetch_once(address_of(weights, at + _AHEAD))
                prefetch_once(address_of(offsets, at + _AHEAD))
            total = fma(load(weights, at), gather(history, offsets, at, start, mask), total)
            at += WIDTH
        store(sums, group * WIDTH, total)


def sum_inflow(inflow: Inflow, step: int) -> None:
    state, addresses, sums, mask = inflow.state, inflow.addresses, inflow.sums, inflow.history.size - 1
    start = (step - inflow.shortest_delay) * inflow.width & mask
    if inflow.delays_differ:
        _sum_groups(inflow, start, mask)
    else:  # all offsets stay within one row, and the wrapping compiles away
        _sum_groups(inflow, start, -1)
    for target in range(addresses.size):
        state[addresses[target]] += sums[target]
