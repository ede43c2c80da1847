"""The stage that samples state variables."""

from .bundle import Bundle, Int64s, Reals
from .jit import inner
from .lanes import WIDTH, load, store, total


class Probe(Bundle):
    """One part's share of a trace, as stretches that are contiguous in both the state and the samples."""

    state: Reals
    addresses: Int64s
    columns: Int64s
    lengths: Int64s
    samples: Reals
    """Rows of `width` values, which all parts fill together."""
    width: int
    row: int
    wrap: int
    """A mask for the row: -1, or one less than the rows of a ring."""
    sums: int
    """Whether each stretch gives one value, its sum."""
    due: int
    every: int
    stop: int


@inner
def _sum(values: Reals, start: int, stop: int) -> float:
    result = 0.0
    while start + WIDTH <= stop:
        result += total(load(values, start))
        start += WIDTH
    while start < stop:
        result += values[start]
        start += 1
    return result


def sample(probe: Probe, step: int) -> None:
    if step != probe.due or step > probe.stop:
        return
    state, samples, row_start = probe.state, probe.samples, (probe.row & probe.wrap) * probe.width
    addresses, columns, lengths = probe.addresses, probe.columns, probe.lengths
    for stretch in range(lengths.size):
        address, column, length = addresses[stretch], row_start + columns[stretch], lengths[stretch]
        if length == 1:
            samples[column] = state[address]
        elif probe.sums:
            samples[column] = _sum(state, address, address + length)
        else:
            k = 0
            while k + WIDTH <= length:
                store(samples, column + k, load(state, address + k))
                k += WIDTH
            while k < length:
                samples[column + k] = state[address + k]
                k += 1
    probe.row += 1
    probe.due += probe.every
