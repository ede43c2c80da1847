"""The two orders in which kernels see spikes: train by train, and all trains in one stream."""

from typing import Any

import numpy as np

from ..bundle import Bundle, Float64s, Int64s
from ..jit import inner, kernel


class Doubles(Bundle):
    """A bundle with no field whose precision varies."""

    def __init__(self, **values: Any) -> None:
        super().__init__(np.dtype(np.float64), **values)


class Trains(Doubles):
    """Train k has the ascending `times[bounds[k] : bounds[k + 1]]`."""

    bounds: Int64s
    times: Float64s


class Stream(Doubles):
    """Spikes in order of time. For `first_from`, `guide[cell]` is the first spike in or after each cell of time."""

    times: Float64s
    ids: Int64s
    guide: Int64s
    origin: float
    cells_per_ms: float


@kernel
def count_by_train(stream: Stream, counts: np.ndarray, part: int, first: int, last: int) -> None:
    ids, own = stream.ids, counts[part]
    for spike in range(first, last):
        own[ids[spike]] += 1


@kernel
def deal_to_trains(stream: Stream, cursors: np.ndarray, dealt: np.ndarray, part: int, first: int, last: int) -> None:
    times, ids, own = stream.times, stream.ids, cursors[part]
    for spike in range(first, last):
        train = ids[spike]
        dealt[own[train]] = times[spike]
        own[train] += 1


@inner
def _cell(stream: Stream, time: float) -> int:
    return int(min(max((time - stream.origin) * stream.cells_per_ms, 0.0), stream.guide.size - 2.0))


@kernel
def fill_guide(stream: Stream) -> None:
    """The guide must come as zeros, at least two."""
    times, guide = stream.times, stream.guide
    for spike in range(times.size):
        guide[_cell(stream, times[spike]) + 1] += 1
    for cell in range(1, guide.size):
        guide[cell] += guide[cell - 1]


@inner
def first_from(stream: Stream, time: float) -> int:
    """The position of the first spike at or after `time`."""
    cell, times = _cell(stream, time), stream.times
    low, high = stream.guide[cell], stream.guide[cell + 1]
    while low < high:
        middle = (low + high) >> 1
        if times[middle] < time:
            low = middle + 1
        else:
            high = middle
    return low
