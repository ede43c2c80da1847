"""Spikes in bins of time, and among the samples of a signal."""

import numpy as np

from ..bundle import Float64s
from ..jit import inner, kernel
from .layouts import Doubles, Trains


class Bins(Doubles):
    """`count` bins of `width` from `start`. A time within `slack` of an edge lies on it."""

    start: float
    width: float
    count: int
    slack: float


@inner
def bin_of(bins: Bins, time: float) -> int:
    """Bins are [a, b), and the last is closed. A time after it gets `bins.count`."""
    elapsed = time - bins.start
    if elapsed > bins.count * bins.width + bins.slack:
        return bins.count
    return min(int((elapsed + bins.slack) * (1 / bins.width)), bins.count - 1)


@kernel
def count_together(times: np.ndarray, bins: Bins, counts: np.ndarray, part: int, first: int, last: int) -> None:
    """Count in row `part`, which has a spare entry for the leftover."""
    for time in times[first:last]:
        counts[part, bin_of(bins, time)] += 1


@kernel
def count_each(trains: Trains, bins: Bins, counts: np.ndarray, first: int, last: int) -> None:
    times = trains.times
    for train in range(first, last):
        for spike in range(trains.bounds[train], trains.bounds[train + 1]):
            index = bin_of(bins, times[spike])
            if index < bins.count:
                counts[train, index] += 1


@kernel
def count_moments(trains: Trains, bins: Bins, moments: np.ndarray, first: int, last: int) -> None:
    """For each train, the mean of its counts in `moments[0]`, and their variance in `moments[1]`."""
    times = trains.times
    for train in range(first, last):
        total = squares = run = 0
        current = -1
        for spike in range(trains.bounds[train], trains.bounds[train + 1]):
            index = bin_of(bins, times[spike])
            if index == bins.count:
                break
            run = (run & (index - current - 1) >> 63) + 1  # goes on within a bin, without a branch to mispredict
            total, squares, current = total + 1, squares + 2 * run - 1, index
        # The squares are taken about the whole part of the mean, in integers, so that nothing cancels.
        whole, rest = divmod(total, bins.count)
        moments[0, train] = total / bins.count
        moments[1, train] = (squares - whole * (total + rest)) / bins.count - (rest / bins.count) ** 2


@inner
def add_scaled(target: np.ndarray, at: int, source: np.ndarray, start: int, length: int, scale: float) -> None:
    """On spans, whose indices cannot be negative, so that the loop vectorises."""
    for k in range(length):
        target[at + k] += scale * source[start + k]


class Smoothing(Doubles):
    shape: Float64s
    lead: int
    """How many of the shape's samples lie before the spike's own bin."""
    rates: Float64s
    """(trains, bins)"""


@kernel
def smooth(trains: Trains, bins: Bins, job: Smoothing, first: int, last: int) -> None:
    """Add the shape around the bin of each spike."""
    times = trains.times
    for train in range(first, last):
        spike, end = trains.bounds[train], trains.bounds[train + 1]
        while spike < end:
            begin, index = spike, bin_of(bins, times[spike])
            if index == bins.count:
                break
            while spike < end and bin_of(bins, times[spike]) == index:
                spike += 1
            low, high = max(index - job.lead, 0), min(index - job.lead + job.shape.size, bins.count)
            at = train * bins.count + low
            add_scaled(job.rates, at, job.shape, low - index + job.lead, high - low, float(spike - begin))


class Snippets(Doubles):
    signal: Float64s
    stride: int
    """From one train's signal to the next's; 0 if they share one."""
    length: int
    sums: Float64s
    """(trains, length)"""


@kernel
def sum_snippets(trains: Trains, samples: Bins, job: Snippets, used: np.ndarray, first: int, last: int) -> None:
    """Sum the signal from the sample at each spike on, where the whole snippet lies within it."""
    for train in range(first, last):
        for spike in range(trains.bounds[train], trains.bounds[train + 1]):
            position = (trains.times[spike] - samples.start + samples.slack) / samples.width
            if 0 <= position < samples.count - job.length + 1:
                start = train * job.stride + int(position)
                add_scaled(job.sums, train * job.length, job.signal, start, job.length, 1.0)
                used[train] += 1
