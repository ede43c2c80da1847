"""The stage that gives neurons their own Poisson input, by comparing a random word with a table of the distribution."""

import math

from . import maths
from .bundle import Bundle, Float64s, Int32s, Int64s, Reals
from .intrinsics import lowest_set_bit
from .jit import inner
from .lanes import bits, convert, fma, select, splat, store
from .philox import word_lanes
from .spans import SPAN, WORD_RANGE, Spans, load_span

_RARELY = 5e-4


class PoissonInput(Bundle):
    spans: Spans
    weights: Reals
    means: Float64s
    """Events a step. With one span only, all neurons share it."""
    stale: Int64s
    """One word, which says that the means have changed."""
    edges: Int32s
    """For each span of means, each k and each neuron, the highest word that gives more than k events."""
    edge_counts: Int64s
    most_edges: int
    scratch: Int32s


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


@inner
def _tabulate(drive: PoissonInput, span: int) -> None:
    """List enough edges that few words pass them all and have to be settled one by one."""
    means, count = load_span(drive.means, span * SPAN), 0
    term, beyond = maths.exp(-means), -maths.expm1(-means)
    while True:
        edges = convert(drive.edges, select(beyond > 0.0, fma(beyond, WORD_RANGE, 0.5), splat(beyond, 0)) - 1.0)
        store(drive.edges, (span * drive.most_edges + count) * SPAN, edges)
        count += 1
        if count == drive.most_edges or not bits((beyond >= _RARELY) & (means < drive.most_edges)):
            break
        term = term * means * (1 / count)
        beyond = beyond - term
    drive.edge_counts[span] = count


def add_poisson_input(drive: PoissonInput, step: int) -> None:
    spans = drive.spans
    if not spans.start < step <= spans.stop:
        return
    if drive.stale[0]:
        drive.stale[0] = 0
        for span in range(drive.edge_counts.size):
            _tabulate(drive, span)
    state, edges, key, scratch = spans.state, drive.edges, spans.key, drive.scratch
    mask = -1 if drive.edge_counts.size > 1 else 0
    for span in range(spans.slots.size):
        words, edge_count = word_lanes(key, spans.slots[span] >> 2, step), drive.edge_counts[span & mask]
        counts, first_edge = splat(words, edge_count), (span & mask) * drive.most_edges
        for k in range(first_edge, first_edge + edge_count):
            counts = counts + select(words > load_span(edges, k * SPAN), -1, splat(words, 0))
        unsettled = bits(counts == edge_count)
        if unsettled:
            store(scratch, 0, counts)
            store(scratch, SPAN, words)
            while unsettled:
                lane = lowest_set_bit(unsettled)
                share = (scratch[SPAN + lane] + 0.5) / WORD_RANGE
                scratch[lane] = poisson_count(drive.means[(span & mask) * SPAN + lane], share)
                unsettled &= unsettled - 1
            counts = load_span(scratch, 0)
        address = spans.addresses[span]
        store(
            state,
            address,
            fma(convert(state, counts), load_span(drive.weights, span * SPAN), load_span(state, address)),
        )
