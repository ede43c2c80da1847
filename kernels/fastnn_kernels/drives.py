"""The stage that gives neurons their own Poisson input, by comparing a random word with a table of the distribution."""

import math

from .bundle import Bundle, Float64s, Int32s, Int64s, Reals
from .intrinsics import lowest_set_bit
from .jit import inner
from .lanes import bits, fma, loader, select, splat, store, to_floats
from .philox import WORD_LANES, word_lanes

SPAN = WORD_LANES
"""Neurons served by one call of the generator."""
WORD_RANGE = 2.0**31
load = loader(SPAN)


class PoissonInput(Bundle):
    """Drives onto one row of one part's state. Per-neuron arrays cover whole spans, and all parts share them."""

    state: Reals
    addresses: Int64s
    """For each span, where it starts in the state."""
    slots: Int64s
    entries: Int64s
    """For each span, where it starts in the per-neuron arrays."""
    weights: Reals
    means: Float64s
    edges: Int32s
    """For each span, each k below `edge_count` and each neuron, the highest word that gives more than k events."""
    edge_count: int
    mask: int
    """0 where all neurons share the first span of `means` and `edges`."""
    scratch: Int32s
    key: int
    start: int
    stop: int


@inner
def poisson_count(mean: float, share: float) -> int:
    """The number of k for which P(count > k) exceeds `share`. Summing from the top keeps the tail exact."""
    count = int(mean + 7 * math.sqrt(mean)) + 12
    term = math.exp(count * math.log(mean) - mean - math.lgamma(count + 1.0))
    while count > 0 and share >= term:
        share -= term
        term *= count / mean
        count -= 1
    return count


def add_poisson_input(drive: PoissonInput, step: int) -> None:
    if not drive.start < step <= drive.stop:
        return
    state, edges, edge_count, key, scratch = drive.state, drive.edges, drive.edge_count, drive.key, drive.scratch
    for span in range(drive.slots.size):
        entry, address = drive.entries[span], drive.addresses[span]
        words = word_lanes(key, drive.slots[span] >> 2, step)
        counts, first_edge = splat(words, edge_count), (entry & drive.mask) * edge_count
        for k in range(edge_count):
            counts = counts + select(words > load(edges, first_edge + k * SPAN), -1, splat(words, 0))
        unsettled = bits(counts == edge_count)
        if unsettled:
            store(scratch, 0, counts)
            store(scratch, SPAN, words)
            while unsettled:
                lane = lowest_set_bit(unsettled)
                share = (scratch[SPAN + lane] + 0.5) / WORD_RANGE
                scratch[lane] = poisson_count(drive.means[(entry & drive.mask) + lane], share)
                unsettled &= unsettled - 1
            counts = load(scratch, 0)
        store(state, address, fma(to_floats(state, counts), load(drive.weights, entry), load(state, address)))
