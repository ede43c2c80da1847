"""The stage that gives neurons their own Poisson input."""

import math
from typing import Any

from .bundle import Bundle, Float32s, Float64s, Int64s, Reals
from .intrinsics import lowest_set_bit
from .jit import inner
from .lanes import WIDTH, bits, convert, fma, load, select, splat, store
from .philox import word_lanes

SPAN = 2 * WIDTH
"""Neurons served by one call of the generator."""
_WORD_SHARE = 2.0**-31


class PoissonInput(Bundle):
    """Drives onto one row of one part's state. Per-neuron arrays cover whole spans, and all parts share them."""

    state: Reals
    addresses: Int64s
    """For each span, where it starts in the state."""
    slots: Int64s
    entries: Int64s
    """For each span, where it starts in the per-neuron arrays."""
    mean: Float32s
    p_none: Float32s
    p_some: Float32s
    weight: Reals
    inverses: Float32s
    """1, 1/2, 1/3 and so on: one for each count that is tried on all lanes at once."""
    exact_mean: Float64s
    scratch: Float32s
    key: int
    start: int
    stop: int


@inner
def poisson_count(mean: float, share: float) -> int:
    """The number of k for which P(count > k) exceeds `share`. Summing from the top keeps the tail exact."""
    count = int(mean + 7 * math.sqrt(mean)) + 12
    term = math.exp(count * math.log(mean) - mean - math.lgamma(count + 1.0))
    while count > 0 and share >= term > 0:
        share -= term
        term *= count / mean
        count -= 1
    return count


@inner
def _add_counts(drive: PoissonInput, words: Any, entry: int, address: int) -> None:
    share = fma(words, _WORD_SHARE, _WORD_SHARE / 2)
    mean, term, inverses = load(drive.mean, entry), load(drive.p_none, entry), drive.inverses
    excess = load(drive.p_some, entry) - share
    count = splat(share, 0)
    for k in range(inverses.size):
        count = select(excess > 0.0, count + 1.0, count)
        term = term * (mean * inverses[k])
        excess = excess - term
    unsettled = bits(excess > 0.0)
    if unsettled:
        scratch = drive.scratch
        store(scratch, 0, count)
        store(scratch, WIDTH, share)
        while unsettled:
            lane = lowest_set_bit(unsettled)
            scratch[lane] = poisson_count(drive.exact_mean[entry + lane], scratch[WIDTH + lane])
            unsettled &= unsettled - 1
        count = load(scratch, 0)
    state = drive.state
    store(state, address, fma(convert(state, count), load(drive.weight, entry), load(state, address)))


def add_poisson_input(drive: PoissonInput, step: int) -> None:
    if drive.start < step <= drive.stop:
        for span in range(drive.slots.size):
            first, second = word_lanes(drive.key, drive.slots[span] // 4, step)
            entry, address = drive.entries[span], drive.addresses[span]
            _add_counts(drive, first, entry, address)
            _add_counts(drive, second, entry + WIDTH, address + WIDTH)
