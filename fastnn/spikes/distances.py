"""How far apart trains are."""

import functools
import math
from collections.abc import Callable

import numpy as np

from fastnn_kernels.bundle import aligned_zeros
from fastnn_kernels.spikes import distances as kernels, van_rossum as traces
from fastnn_kernels.spikes.coincidences import add_transpose
from fastnn_kernels.spikes.layouts import Trains

from .. import checks, machine, team
from . import bundles, pairs
from .trains import SpikeTrains

_COSTS = checks.Domain("not negative", low=0.0, high=math.inf)
_TIME_CONSTANTS = checks.Domain("positive", low=checks.POSITIVE.low, high=math.inf)
_ALMOST_INFINITE = 1e100
"""Stands in for infinity, whose product with zero would be NaN."""
_SWEEP_COLUMNS = (16, 512)
"""Each sweep of the van Rossum distance pays for an exponential a spike, and its columns should stay in cache."""


def van_rossum(trains: SpikeTrains, tau: float, *, other: SpikeTrains | None = None) -> np.ndarray:
    """The van Rossum distance of each pair, with a time constant of `tau` ms. One spike against none gives 1."""
    rows, columns = pairs.both_sides(trains, other)
    tau, result = min(checks.number(tau, "tau", _TIME_CONSTANTS), _ALMOST_INFINITE), pairs.matrix(rows, columns)
    streams = {"rows": bundles.stream(rows.times, rows.ids), "columns": bundles.stream(columns.times, columns.ids)}
    size, cores = len(columns), machine.usable_cores()
    sweeps = min(math.ceil(size / _SWEEP_COLUMNS[1] / cores) * cores, math.ceil(size / _SWEEP_COLUMNS[0]))

    def sweep(first: int, last: int) -> None:
        for part in range(first, last):
            begin, end = size * part // sweeps, size * (part + 1) // sweeps
            job = traces.Sweep(**streams, is_symmetric=other is None, tau=tau, sums=result, width=size)
            for direction in (1,) if other is None else (1, -1):
                job.traces = aligned_zeros(end - begin, np.float64)
                traces.add_overlaps(job, begin, direction)

    team.in_pieces(sweep, sweeps, rows.total * (1e-8 * sweeps + 2e-10 * size))
    own = _norms(rows, tau)
    if other is None:
        add_transpose(result)
        np.fill_diagonal(result, -np.inf)  # an infinite distance spares the careful sum that a small one needs
    finish = functools.partial(
        traces.overlaps_to_distances, own, own if other is None else _norms(columns, tau), result
    )
    team.in_pieces(finish, len(rows), 3e-9 * result.size + 1e-9 * rows.total)
    if other is None:
        np.fill_diagonal(result, 0)
    return result


def _norms(trains: SpikeTrains, tau: float) -> traces.Norms:
    norms = traces.Norms(trains=bundles.grouped(trains), tau=tau, squares=np.empty(len(trains)))
    team.in_pieces(functools.partial(traces.square_norms, norms), len(trains), 5e-9 * trains.total)
    return norms


def victor_purpura(trains: SpikeTrains, cost: float, *, other: SpikeTrains | None = None) -> np.ndarray:
    """For each pair, the least cost of turning one train into the other.

    Adding or deleting a spike costs 1, and moving one `cost` per ms.
    """
    rows, columns = pairs.both_sides(trains, other)
    cost, result = checks.number(cost, "cost", _COSTS), pairs.matrix(rows, columns)
    if cost == 0:
        return np.abs(np.subtract.outer(rows.counts(), columns.counts(), out=result), out=result)
    cost = min(cost, _ALMOST_INFINITE)
    band = min(1, 4 / cost / max(columns.stop - columns.start, 1e-9)) * columns.total
    seconds = 5e-9 * (rows.total * len(columns) + columns.total * len(rows)) + 1e-9 * rows.total * band
    sides = bundles.grouped(rows), None if other is None else bundles.grouped(columns)
    return _pair_by_pair(kernels.victor_purpura, cost, *sides, result, seconds)


def spike_distance(trains: SpikeTrains, *, other: SpikeTrains | None = None) -> np.ndarray:
    """The SPIKE-distance (Kreuz et al. 2013) of each pair, from 0 to 1, with PySpike's treatment of the edges."""
    rows, columns = pairs.both_sides(trains, other)
    start, stop = pairs.lasting_interval(rows, columns, "spike_distance")
    result = pairs.matrix(rows, columns)

    def padded(each: SpikeTrains) -> Trains:
        spikes = Trains(bounds=np.zeros(len(each) + 1, np.int64), times=np.empty(each.total + 4 * len(each)))
        kernels.add_edge_spikes(bundles.grouped(each), start, stop, spikes)
        return spikes

    seconds = 5e-9 * (rows.total * len(columns) + columns.total * len(rows) + 8 * result.size)
    sides = padded(rows), None if other is None else padded(columns)
    return _pair_by_pair(kernels.spike_distance, stop - start, *sides, result, seconds)


def _pair_by_pair(
    kernel: Callable[..., None], setting: float, rows: Trains, other: Trains | None, result: np.ndarray, seconds: float
) -> np.ndarray:
    columns = other or rows
    room = 1 + sum(int(np.diff(each.bounds).max(initial=0)) for each in (rows, columns))

    def measure(first: int, last: int) -> None:
        job = kernels.Pairs(rows=rows, columns=columns, is_symmetric=not other, distances=result)
        job.row_bits, job.column_bits = rows.times.view(np.int64), columns.times.view(np.int64)
        job.scratch, job.steps = np.empty(room), np.empty(room, np.int64)
        kernel(job, setting, first, last)

    team.in_pieces(measure, result.size, seconds)
    if not other:
        add_transpose(result)
    return result
