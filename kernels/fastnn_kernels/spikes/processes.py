"""Random trains and surrogates."""

import math

import numpy as np

from ..bundle import Float64s, Int64s
from ..jit import inner, kernel
from ..philox import uniform
from .layouts import Doubles, Trains


class Renewal(Doubles):
    """Trains in which each spike follows a dead time, and then comes when the integral of a hazard reaches a draw."""

    integrals: Float64s
    """(trains or 1, rows + 1): the hazard's integral up to the start of each row."""
    rows: int
    stride: int
    """From one train's integrals to the next's; 0 if they share them."""
    every: float
    duration: float
    dead_time: float
    first_waits: Float64s
    first_draws: Float64s
    """For each train, the dead time and the draw before its first spike."""
    counts: Int64s
    train: int
    time: float
    """The train in hand and its last spike, from which the next call goes on."""


@inner
def _next_spike(job: Renewal, base: int, after: float, draw: float) -> float:
    integrals = job.integrals
    if job.rows == 1:
        return after + draw * (job.every / integrals[base + 1])
    if after >= job.duration:
        return math.inf
    row = min(int(after / job.every), job.rows - 1)
    low, last = base + row, base + job.rows
    goal = integrals[low] + (after / job.every - row) * (integrals[low + 1] - integrals[low]) + draw
    if goal >= integrals[last]:
        return math.inf
    high = low + 1
    while integrals[high] <= goal:
        low, high = high, min(high + 2 * (high - low), last)
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if integrals[middle] <= goal else (low, middle)
    return max(after, (low - base + (goal - integrals[low]) / (integrals[high] - integrals[low])) * job.every)


@kernel
def draws_to_spikes(job: Renewal, draws: np.ndarray) -> int:
    """Overwrite the draws with spikes, train after train, until either ends. Return the number of spikes."""
    filled, time = 0, job.time
    while job.train < job.counts.size and filled < draws.size:
        train, begin = job.train, filled
        base, is_first = train * job.stride, job.counts[train] == 0
        after, draw = job.first_waits[train], job.first_draws[train]
        while filled < draws.size:
            if not is_first:
                after, draw = time + job.dead_time, draws[filled]
            time, is_first = _next_spike(job, base, after, draw), False
            if not time <= job.duration:
                job.train += 1  # the spent draw's place goes to a first spike, which has a draw of its own
                break
            draws[filled] = time
            filled += 1
        job.counts[train] += filled - begin
    job.time = time
    return filled


@kernel
def jitter(trains: Trains, key: int, amount: float, span: np.ndarray, moved: Trains, first: int, last: int) -> None:
    """Move each spike by up to `amount`, at most the length of `span`, at whose ends it is reflected."""
    times, results, start, stop = trains.times, moved.times, span[0], span[1]
    for spike in range(trains.bounds[first], trains.bounds[last]):
        time = times[spike] + amount * (2 * uniform(key, spike, 0) - 1)
        time = 2 * start - time if time < start else 2 * stop - time if time > stop else time
        results[spike] = min(max(time, start), stop)


@kernel
def shuffle_intervals(trains: Trains, key: int, shuffled: Trains, first: int, last: int) -> None:
    times, results = trains.times, shuffled.times
    for train in range(first, last):
        begin, end = trains.bounds[train], trains.bounds[train + 1]
        if begin == end:
            continue
        for spike in range(begin + 1, end):  # on their own, the draws vectorise
            results[spike] = uniform(key, spike, 0)
        for spike in range(begin + 1, end):  # Fisher and Yates, inside out
            place = begin + 1 + int(results[spike] * (spike - begin))
            results[spike] = results[place]
            results[place] = times[spike] - times[spike - 1]
        results[begin], elapsed = times[begin], 0.0
        for spike in range(begin + 1, end):
            elapsed += results[spike]
            results[spike] = min(times[begin] + elapsed, times[end - 1])
        results[end - 1] = times[end - 1]
