"""The stage that samples state variables."""

from .bundle import Bundle, Int64s, Reals
from .lanes import WIDTH, load, store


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


def sample(probe: Probe, step: int) -> None:
    if step != probe.due or step > probe.stop:
        return
    state, samples, row_start = probe.state, probe.samples, (probe.row & probe.wrap) * probe.width
    for stretch in range(probe.lengths.size):
        address, column = probe.addresses[stretch], row_start + probe.columns[stretch]
        if probe.sums:
            total = 0.0
            for k in range(probe.lengths[stretch]):
                total += state[address + k]
            samples[column] = total
        else:
            length, k = probe.lengths[stretch], 0
            while k + WIDTH <= length:
                store(samples, column + k, load(state, address + k))
                k += WIDTH
            while k < length:
                samples[column + k] = state[address + k]
                k += 1
    probe.row += 1
    probe.due += probe.every
