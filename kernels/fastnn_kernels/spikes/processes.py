"""Random trains and surrogates."""

import math
from typing import NamedTuple

import numpy as np

from .. import maths
from ..bundle import Float64s
from ..intrinsics import span
from ..jit import inner, kernel
from ..lanes import WIDTH, load, select, store
from ..philox import uniform
from .layouts import Trains

_SPARE_MOVES = 100


class Renewal(NamedTuple):
    """Trains in which each spike follows a dead time, and then comes when the integral of a hazard reaches a draw.

    It is no bundle, since making one would outlast a short train.
    """

    integrals: np.ndarray
    """(trains or 1, rows + 1): the hazard's integral up to the start of each row."""
    every: float
    duration: float
    dead_time: float
    first_waits: np.ndarray
    first_draws: np.ndarray
    """For each train, the dead time and the draw before its first spike."""
    counts: np.ndarray


@inner
def _next_spike(job: Renewal, base: int, after: float, draw: float) -> float:
    integrals, rows = span(job.integrals), job.integrals.shape[1] - 1
    if rows == 1:
        return after + draw * (job.every / integrals[base + 1])
    if after >= job.duration:
        return math.inf
    row = min(int(after / job.every), rows - 1)
    low, last = base + row, base + rows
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
def draws_to_spikes(job: Renewal, draws: np.ndarray, next_train: int, time: float) -> tuple[int, int, float]:
    """Overwrite the draws with spikes, train after train, until either ends.

    Return the number of spikes, and for the next call the train in hand and its last spike.
    """
    filled, stride = 0, job.integrals.shape[1] * (len(job.integrals) > 1)
    while next_train < job.counts.size and filled < draws.size:
        train, begin = next_train, filled
        base, is_first = train * stride, job.counts[train] == 0
        after, draw = job.first_waits[train], job.first_draws[train]
        while filled < draws.size:
            if not is_first:
                after, draw = time + job.dead_time, draws[filled]
            time, is_first = _next_spike(job, base, after, draw), False
            if not time <= job.duration:
                next_train += 1  # the spent draw's place goes to a first spike, which has a draw of its own
                break
            draws[filled] = time
            filled += 1
        job.counts[train] += filled - begin
    return filled, next_train, time


@kernel
def draw_gamma(key: int, shape: float, scratch: np.ndarray, draws: np.ndarray) -> None:
    """By Marsaglia and Tsang's (2000) rejection, in batches of a quarter of `scratch`, which must be whole lanes."""
    batch, filled, counter = scratch.size // 4, 0, 0
    mode = shape + (shape < 1) - 1 / 3
    while filled < draws.size:
        for k in range(batch * (3 + (shape < 1))):
            scratch[k] = uniform(key, counter, k)
        for at in range(0, batch, WIDTH):
            radius = maths.sqrt(-2 * maths.log(load(scratch, at)))
            normal = radius * maths.sin(2 * math.pi * load(scratch, batch + at))
            root = 1 + normal * (1 / math.sqrt(9 * mode))
            cube = root * root * root
            bound = 0.5 * normal * normal + mode * (1 - cube + maths.log(cube))  # NaN where the cube is negative
            draw = mode * cube
            if shape < 1:
                draw = draw * maths.exp(maths.log(load(scratch, 3 * batch + at)) * (1 / shape))
            store(scratch, at, select(maths.log(load(scratch, 2 * batch + at)) < bound, draw, -1.0))
        for at in range(batch):
            if filled < draws.size:
                draws[filled] = scratch[at]
                filled += scratch[at] >= 0
        counter += 1


@inner
def _sort_if_nearly_sorted(times: Float64s, begin: int, end: int) -> None:
    """Two passes without branches put most spikes right, and insertion the others, unless that takes too long."""
    for _ in range(2):
        latest = times[begin]
        for spike in range(begin + 1, end):
            time = times[spike]
            times[spike - 1], latest = min(latest, time), max(latest, time)
        times[end - 1] = latest
    moves = 0
    for spike in range(begin + 1, end):
        time, place = times[spike], spike
        while place > begin and times[place - 1] > time:
            times[place], times[place - 1], place, moves = times[place - 1], time, place - 1, moves + 1
        if moves > spike - begin + _SPARE_MOVES:
            return


@kernel
def jitter(trains: Trains, key: int, amount: float, ends: np.ndarray, moved: Trains, first: int, last: int) -> None:
    """Move each spike by up to `amount`, at most the distance between the `ends`, at which it is reflected.

    A train that is much out of order is left so.
    """
    times, results, start, stop = trains.times, moved.times, ends[0], ends[1]
    for spike in range(trains.bounds[first], trains.bounds[last]):
        time = times[spike] + amount * (2 * uniform(key, spike, 0) - 1)
        time = 2 * start - time if time < start else 2 * stop - time if time > stop else time
        results[spike] = min(max(time, start), stop)
    for train in range(first, last):
        if trains.bounds[train] < trains.bounds[train + 1]:
            _sort_if_nearly_sorted(results, trains.bounds[train], trains.bounds[train + 1])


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
