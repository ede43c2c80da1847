"""Measures that count the spikes near a train's own.

Each kernel fills whole rows of a result. It finds the neighbours in one stream of all trains, so that its work grows
with the pairs of spikes that are close, and not with the pairs of trains.
"""

import numpy as np

from ..bundle import Int64s
from ..intrinsics import address_of, prefetch
from ..jit import kernel
from .bins import Bins, bin_of
from .layouts import Doubles, Stream, Trains, first_from

_TILE = 16
_ID_BITS = 31
_AHEAD = 8


@kernel
def add_transpose(matrix: np.ndarray) -> None:
    """In place, a tile at a time."""
    size = matrix.shape[0]
    for top in range(0, size, _TILE):
        for left in range(top, size, _TILE):
            for row in range(top, min(top + _TILE, size)):
                for column in range(max(left, row), min(left + _TILE, size)):
                    matrix[row, column] = matrix[column, row] = matrix[row, column] + matrix[column, row]


class Cells(Doubles):
    """Spikes by cell of 2 ** `shift` bins. Cell k has those from `starts[k]` to `starts[k + 1]`."""

    bins: Bins
    shift: int
    starts: Int64s
    entries: Int64s
    """Each spike's bin within its cell, above `_ID_BITS` bits for its train."""


@kernel
def fill_cells(trains: Trains, cells: Cells) -> None:
    """`starts` must come as zeros, with an entry for the cell of the leftover, and one more."""
    times, bins, shift, starts, entries = trains.times, cells.bins, cells.shift, cells.starts, cells.entries
    for spike in range(times.size):
        starts[bin_of(bins, times[spike]) >> shift] += 1
    for cell in range(1, starts.size):
        starts[cell] += starts[cell - 1]
    for train in range(trains.bounds.size - 1):
        for spike in range(trains.bounds[train], trains.bounds[train + 1]):
            index = bin_of(bins, times[spike])
            cell = index >> shift
            starts[cell] -= 1
            entries[starts[cell]] = (index - (cell << shift)) << _ID_BITS | train


@kernel
def multiply_counts(trains: Trains, cells: Cells, row: np.ndarray, products: np.ndarray, first: int, last: int) -> None:
    """The dot products of binned trains. They add up in `row`, since short rows would share cache lines."""
    times, bins, shift, starts, entries = trains.times, cells.bins, cells.shift, cells.starts, cells.entries
    for train in range(first, last):
        for spike in range(trains.bounds[train], trains.bounds[train + 1]):
            coming = bin_of(bins, times[min(spike + _AHEAD, times.size - 1)])
            prefetch(address_of(entries, starts[coming >> shift]))
            index = bin_of(bins, times[spike])
            if index < bins.count:
                cell = index >> shift
                for other in range(starts[cell], starts[cell + 1]):
                    entry = entries[other]
                    row[entry & (1 << _ID_BITS) - 1] += entry >> _ID_BITS == index - (cell << shift)
        for column in range(row.size):
            products[train, column], row[column] = row[column], 0


@kernel
def tabulate(trains: Trains, bins: Bins, cursors: np.ndarray, first_bin: int, table: np.ndarray) -> None:
    """Add to counts as (trains, bins), from each train's cursor on, and move the cursors past these bins."""
    for train in range(cursors.size):
        spike = cursors[train]
        while spike < trains.bounds[train + 1]:
            column = bin_of(bins, trains.times[spike]) - first_bin
            if column >= table.shape[1]:
                break
            table[train, column] += 1
            spike += 1
        cursors[train] = spike


@kernel
def products_to_correlations(
    products: np.ndarray, own: np.ndarray, other: np.ndarray, bins: int, is_square: bool, first: int, last: int
) -> None:
    """`own` and `other` have a column for each train: its counts' mean and standard deviation."""
    for row in range(first, last):
        total, spread = own[0, row] * bins, own[1, row] * bins
        for column in range(products.shape[1]):
            spreads = spread * other[1, column]
            value = (products[row, column] - total * other[0, column]) / (spreads if spreads > 0 else np.nan)
            products[row, column] = -1.0 if value < -1 else 1.0 if value > 1 else value
        if is_square:
            products[row, row] = spread / spread


class Correlograms(Doubles):
    lags: Bins
    columns: int
    counts: Int64s
    """(trains, columns, lags)"""


@kernel
def count_lags(trains: Trains, stream: Stream, job: Correlograms, first: int, last: int) -> None:
    others, ids, counts = stream.times, stream.ids, job.counts
    lags, per_ms, slack = job.lags.count, 1 / job.lags.width, job.lags.slack
    for train in range(first, last):
        row = train * job.columns * lags
        for spike in range(trains.bounds[train], trains.bounds[train + 1]):
            earliest = trains.times[spike] + (job.lags.start - slack)
            latest = trains.times[spike] + (slack - job.lags.start)
            other = first_from(stream, earliest)
            while other < others.size and others[other] <= latest:
                counts[row + ids[other] * lags + min(int((others[other] - earliest) * per_ms), lags - 1)] += 1
                other += 1


class Tiling(Doubles):
    window: float
    slack: float
    start: float
    stop: float
    totals: Int64s
    """The spikes of each train in the stream."""
    inside: Int64s
    """Scratch of the same size."""


@kernel
def add_tiling_halves(trains: Trains, stream: Stream, job: Tiling, halves: np.ndarray, first: int, last: int) -> None:
    """Add the half of the tiling coefficient that sets a row's tiles against a column's spikes."""
    times, others, ids, inside = trains.times, stream.times, stream.ids, job.inside
    for train in range(first, last):
        begin, end = trains.bounds[train], trains.bounds[train + 1]
        tiled, other = 0.0, 0
        for spike in range(begin, end):
            time = times[spike]
            behind = time - job.start if spike == begin else (time - times[spike - 1]) / 2
            ahead = job.stop - time if spike == end - 1 else (times[spike + 1] - time) / 2
            tiled += min(behind, job.window) + min(ahead, job.window)
            latest = time + (job.window + job.slack)
            other = max(other, first_from(stream, time - (job.window + job.slack)))
            while other < others.size and others[other] <= latest:
                inside[ids[other]] += 1
                other += 1
        share = tiled / (job.stop - job.start)
        for column in range(inside.size):
            near = inside[column] / job.totals[column]
            halves[train, column] += 0.5 if near == 1 else 0.5 * (near - share) / (1 - near * share)
            inside[column] = 0
