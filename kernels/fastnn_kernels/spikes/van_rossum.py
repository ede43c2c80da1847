"""Van Rossum's distance: D² = S(a, a) + S(b, b) - 2 S(a, b), where S sums exp(-|t - u| / tau) over pairs of spikes."""

import math

import numpy as np

from ..bundle import Float64s
from ..jit import inner, kernel
from .bins import add_scaled
from .layouts import Doubles, Stream, Trains

_LARGEST_EXPONENT = 64.0
_NEGLIGIBLE = 1e-100
"""Traces below this become zero before they can turn subnormal, which is slow."""
_CANCELLED = 1e-5
"""A squared distance below this share of its terms has lost too many digits."""


class Sweep(Doubles):
    rows: Stream
    columns: Stream
    is_symmetric: int
    tau: float
    traces: Float64s
    """Zeros, one for each column that this sweep serves."""
    sums: Float64s
    """(rows, width)"""
    width: int


@kernel
def add_overlaps(job: Sweep, first_column: int, direction: int) -> None:
    """Walk through time, forward for a `direction` of 1 and backward for -1, and add the columns' traces at each spike.

    Traces are kept as they would be at a reference time, so that they need no decay from one spike to the next.
    Simultaneous spikes count on the way forward; within one stream, each pair of spikes then counts once.
    """
    times, others, traces = job.rows.times, job.columns.times, job.traces
    spike, other = (0, 0) if direction > 0 else (times.size - 1, others.size - 1)
    reference, rate = -direction * math.inf, direction / job.tau
    while 0 <= spike < times.size:
        if job.is_symmetric:
            is_column = other < spike
        else:
            is_column = 0 <= other < others.size and (others[other] <= times[spike]) == (direction > 0)
        time = others[other] if is_column else times[spike]
        exponent = (time - reference) * rate
        if exponent > _LARGEST_EXPONENT:
            decay, reference, exponent = math.exp(-exponent), time, 0.0
            for column in range(traces.size):
                traces[column] = traces[column] * decay if traces[column] * decay > _NEGLIGIBLE else 0.0
        if is_column:
            column = job.columns.ids[other] - first_column
            if 0 <= column < traces.size:
                traces[column] += math.exp(exponent)
            other += direction
        else:
            at = job.rows.ids[spike] * job.width + first_column
            add_scaled(job.sums, at, traces, 0, traces.size, math.exp(-exponent))
            spike += direction


class Norms(Doubles):
    trains: Trains
    tau: float
    squares: Float64s
    """S of each train with itself."""


@kernel
def square_norms(job: Norms, first: int, last: int) -> None:
    times, bounds = job.trains.times, job.trains.bounds
    for train in range(first, last):
        trace = total = 0.0
        for spike in range(bounds[train] + 1, bounds[train + 1]):
            trace = (trace + 1) * math.exp(max((times[spike - 1] - times[spike]) / job.tau, -_LARGEST_EXPONENT))
            total += trace
        job.squares[train] = bounds[train + 1] - bounds[train] + 2 * total


@inner
def _squared_difference(rows: Trains, row: int, columns: Trains, column: int, tau: float) -> float:
    """Integrates the difference of the two traces itself, which is slower but cannot cancel."""
    i, i_end, j, j_end = rows.bounds[row], rows.bounds[row + 1], columns.bounds[column], columns.bounds[column + 1]
    difference = total = now = 0.0
    while i < i_end or j < j_end:
        time = min(rows.times[i] if i < i_end else math.inf, columns.times[j] if j < j_end else math.inf)
        if difference != 0:
            lost = -math.expm1((now - time) / tau)
            total += difference * difference * lost * (2 - lost)
            difference = difference * (1 - lost) if abs(difference) > _NEGLIGIBLE else 0.0
        jump, now = j - i, time
        while i < i_end and rows.times[i] == time:
            i += 1
        while j < j_end and columns.times[j] == time:
            j += 1
        difference += jump + i - j
    return total + difference * difference


@kernel
def overlaps_to_distances(rows: Norms, columns: Norms, sums: np.ndarray, first: int, last: int) -> None:
    for row in range(first, last):
        for column in range(sums.shape[1]):
            norms = rows.squares[row] + columns.squares[column]
            squared = norms - 2 * sums[row, column]
            if squared < _CANCELLED * norms:
                squared = _squared_difference(rows.trains, row, columns.trains, column, rows.tau)
            sums[row, column] = math.sqrt(squared)
