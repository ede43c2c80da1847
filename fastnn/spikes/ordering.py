"""Putting spikes in order of time, or train by train."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import machine, team
from ..checks import frozen

_WORTH_A_KERNEL = 10_000
"""Fewer spikes are grouped by NumPy, which spares importing Numba."""
_SPIKES_PER_THREAD = 100_000
_WORTH_SLICING = 2**21
_SLICE_SPIKES = 2**15
_MOST_SLICES = 2048
_TIED_SPIKES = 2**14
_SAMPLES_PER_LABEL = 30
_IN_TIES, _IN_TIMES = 1, 2


def in_order(times: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The spikes sorted by time and then id, read-only."""
    disorder = _disorder(times, ids)
    if disorder == _IN_TIMES:
        times, ids = _in_slices(times, ids) if times.size > _WORTH_SLICING else _by_time(times, ids)
        disorder = _disorder(times, ids)
    return frozen(times), frozen(_ties_by_id(times, ids) if disorder else ids)


def _disorder(times: np.ndarray, ids: np.ndarray) -> int:
    def of_piece(first: int, last: int) -> int:
        own, their_ids = times[first : last + 1], ids[first : last + 1]
        if is_unsorted(own):
            return _IN_TIMES
        return _IN_TIES * _any((own[1:] == own[:-1]) & (their_ids[1:] < their_ids[:-1]))

    return max(team.in_pieces(of_piece, times.size, 1e-9 * times.size))


def _ties_by_id(times: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Sorts in slices that fit in cache, and that part no spikes of one time."""
    bounds, keys = [*times.searchsorted(times[::_TIED_SPIKES]).tolist(), times.size], np.zeros(ids.size, np.int64)

    def sort(first: int, last: int) -> None:
        for begin, end in itertools.pairwise(bounds[first : last + 1]):
            own, their_times = keys[begin:end], times[begin:end]
            np.cumsum(their_times[1:] != their_times[:-1], out=own[1:])
            own <<= 31
            own |= ids[begin:end]
            own.sort()
            own &= 2**31 - 1

    team.in_pieces(sort, len(bounds) - 1, 5e-9 * ids.size)
    return keys


def is_unsorted(values: np.ndarray) -> bool:
    return _any(values[1:] < values[:-1])


def _any(flags: np.ndarray) -> bool:
    return bool(np.count_nonzero(flags))  # a reduction takes several times longer to start


def _by_time(times: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    for find_order in (_rough_order, _exact_order):
        if is_unsorted(times):
            order = find_order(times)
            times, ids = times.take(order), ids.take(order)
    return times, ids


def _in_slices(times: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Deals the spikes to slices of time, each small enough to be sorted in cache."""
    count = min(times.size // _SLICE_SPIKES, _MOST_SLICES)
    slices = _scaled(times, count - 1)
    bounds, (times, words) = _dealt(slices, count, times, ids.view(np.float64))
    ids = words.view(np.int64)

    def sort(first: int, last: int) -> None:
        for part in itertools.starmap(slice, itertools.pairwise(bounds[first : last + 1])):
            times[part], ids[part] = _by_time(times[part], ids[part])

    team.in_pieces(sort, count, 1e-8 * times.size)
    return times, ids


def _scaled(times: np.ndarray, highest: float) -> np.ndarray:
    """Whole numbers from 0 to `highest`, in the order of the times."""
    shares = times - times.min()
    shares *= highest / max(shares.max(), 1e-100)
    return shares.astype(np.int64)


def _rough_order(times: np.ndarray) -> np.ndarray:
    """Sorts words that hold a rounded time and a position, which is several times quicker than `argsort`."""
    position_bits = times.size.bit_length()
    keys = _scaled(times, 2.0 ** (62 - position_bits))
    keys <<= position_bits
    keys |= np.arange(times.size)
    keys.sort()
    keys &= 2**position_bits - 1
    return keys


def _exact_order(times: np.ndarray) -> np.ndarray:
    """Takes linear time on what is nearly in order."""
    return times.argsort(kind="stable")


def by_train(times: np.ndarray, ids: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For spikes in order of time, each train's bounds and the times train by train, read-only."""
    if size == 1:
        return frozen(np.array([0, times.size])), times
    if times.size < _WORTH_A_KERNEL:
        return frozen(bounds_of(np.bincount(ids, minlength=size))), frozen(times[ids.argsort(kind="stable")])
    bounds, (dealt,) = _dealt(ids, size, times)
    return frozen(bounds), frozen(dealt)


def _dealt(groups: np.ndarray, size: int, *columns: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The bounds of each of `size` groups, and the columns group by group, in their order within each."""
    from fastnn_kernels.spikes.layouts import Stream, count_by_train, deal_to_trains

    stream, dealt = Stream(ids=np.ascontiguousarray(groups)), [np.empty(groups.size) for _ in columns]
    counts = np.zeros((parts := parts_for(groups.size, size), size), np.int64)
    in_parts(functools.partial(count_by_train, stream, counts), groups.size, parts)
    bounds = bounds_of(counts.sum(axis=0))
    for column, result in zip(columns, dealt, strict=True):
        stream.times, cursors = np.ascontiguousarray(column), bounds[:-1] + counts.cumsum(axis=0) - counts
        in_parts(functools.partial(deal_to_trains, stream, cursors, result), groups.size, parts)
    return bounds, dealt


def parts_for(spikes: int, counters: int) -> int:
    """How many threads should share a count, if each needs counters of its own."""
    worth = spikes // max(_SPIKES_PER_THREAD, 2 * counters)
    return min(worth, machine.usable_cores()) if worth > 1 else 1


def in_parts(task: Callable[[int, int, int], None], size: int, parts: int) -> None:
    """Run `task(part, first, last)` on equal parts of `range(size)`, side by side."""
    if parts == 1:
        task(0, 0, size)
    else:
        team.side_by_side(lambda part: task(part, size * part // parts, size * (part + 1) // parts), parts)


def bounds_of(counts: np.ndarray) -> np.ndarray:
    bounds = np.zeros(counts.size + 1, np.int64)
    counts.cumsum(out=bounds[1:])
    return bounds


def ranges(begins: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each range's bounds in a list of all their positions, and that list."""
    counts = ends - begins
    bounds = bounds_of(counts)
    return bounds, np.arange(bounds[-1]) + np.repeat(begins - bounds[:-1], counts)


def sort_each(bounds: np.ndarray, times: np.ndarray, first: int, last: int) -> None:
    """Sort the trains from `first` to `last` in place."""
    bounds = bounds[first : last + 1]
    filled = np.flatnonzero(bounds[1:] > bounds[:-1])
    own, begins = times[bounds[0] : bounds[-1]], bounds[filled] - bounds[0]
    goes_back = np.empty(own.size, bool)
    np.less(own[1:], own[:-1], out=goes_back[1:])
    goes_back[begins] = False
    for train in filled[np.logical_or.reduceat(goes_back, begins)].tolist():
        times[bounds[train] : bounds[train + 1]].sort()


def number_labels(names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct names in ascending order, and each name's position among them, which may overwrite `names`."""
    if names.dtype != np.int64 or not names.size:
        return np.unique(names, return_inverse=True)
    lowest, highest = map(int, extremes_of(names))
    if highest - lowest > 4 * names.size:
        return np.unique(names, return_inverse=True)
    if lowest:
        names -= lowest
    is_present = np.zeros(highest - lowest + 1, bool)
    sample = names[:: max(1, names.size // (_SAMPLES_PER_LABEL * is_present.size))]
    is_present[sample] = True

    def mark(first: int, last: int) -> None:
        is_present[names[first:last]] = True

    if _any(~is_present):
        team.in_pieces(mark, names.size, 1e-9 * names.size)
    (present,) = is_present.nonzero()
    return present + lowest, names if present.size == is_present.size else looked_up(is_present.cumsum() - 1, names)


def looked_up(table: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`positions`, each replaced by its entry in the table. Negative ones count from its end."""

    def replace(first: int, last: int) -> None:
        table.take(positions[first:last], out=positions[first:last], mode="wrap")  # the default mode makes a copy

    team.in_pieces(replace, positions.size, 1e-9 * positions.size)
    return positions


def extremes_of(values: np.ndarray) -> list[Any]:
    """The least and the greatest, if there are any."""

    def of_piece(first: int, last: int) -> tuple[Any, Any]:
        own = values[first:last]
        return own[own.argmin()], own[own.argmax()]  # quicker to start than `min`, and finds NaN too

    if not values.size:
        return []
    pieces = team.in_pieces(of_piece, values.size, 4e-10 * values.size)
    return list(pieces[0]) if len(pieces) == 1 else [np.min(pieces), np.max(pieces)]
