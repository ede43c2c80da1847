"""The stage that sums, for each target, its weights times its sources' graded values."""

from .bundle import Bundle, Int32s, Int64s, Reals
from .lanes import WIDTH, fma, gather, load, splat, store


class Inflow(Bundle):
    """Targets in groups of WIDTH with about as many synapses each. A group's k-th synapses lie together."""

    state: Reals
    addresses: Int64s
    lengths: Int64s
    """For each group, the synapses of its longest member. The others are padded with zero weights."""
    weights: Reals
    offsets: Int32s
    """Where each synapse's value lies in `history`, counted from the row of the present step."""
    history: Reals
    """A ring of the sources' values in recent steps, which all parts fill together. Its size is a power of two."""
    width: int
    sums: Reals


def sum_inflow(inflow: Inflow, step: int) -> None:
    state, history, weights, offsets, sums = inflow.state, inflow.history, inflow.weights, inflow.offsets, inflow.sums
    mask, addresses, at = history.size - 1, inflow.addresses, 0
    present = step * inflow.width & mask
    for group in range(inflow.lengths.size):
        total = splat(load(sums, 0), 0)
        for _ in range(inflow.lengths[group]):
            total = fma(load(weights, at), gather(history, offsets, at, present, mask), total)
            at += WIDTH
        store(sums, group * WIDTH, total)
    for target in range(addresses.size):
        state[addresses[target]] += sums[target]
