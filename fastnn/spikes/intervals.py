"""Measures of the intervals between a train's spikes."""

import functools
import itertools

import numpy as np

from fastnn_kernels.spikes.intervals import IntervalSums, sum_intervals

from .. import team
from . import bundles
from .trains import SpikeTrains, checked


def isi(trains: SpikeTrains) -> list[np.ndarray]:
    """For each train, the intervals between its spikes in ms."""
    bounds, times = checked(trains)._by_train
    steps = np.empty(max(times.size - 1, 0))

    def subtract(first: int, last: int) -> None:
        np.subtract(times[first + 1 : last + 1], times[first:last], out=steps[first:last])

    team.in_pieces(subtract, steps.size, 5e-10 * steps.size)
    return [steps[begin : max(begin, end - 1)] for begin, end in itertools.pairwise(bounds.tolist())]


def cv(trains: SpikeTrains) -> np.ndarray:
    """For each train, its intervals' standard deviation over their mean. It is NaN with fewer than three spikes."""
    sums, count = _sums(trains)
    offset = sums.deviations / count
    with np.errstate(invalid="ignore"):
        return np.sqrt(np.maximum(sums.squared_deviations / count - offset**2, 0)) / (sums.first_interval + offset)


def lv(trains: SpikeTrains) -> np.ndarray:
    """Each train's local variation: the mean of 3 ((a - b) / (a + b))² over successive intervals a and b.

    It is 1 for a Poisson train even if the rate drifts, and NaN with fewer than three spikes.
    """
    sums, count = _sums(trains)
    return 3 * sums.squared_contrasts / (count - 1)


def cv2(trains: SpikeTrains) -> np.ndarray:
    """For each train, the mean of 2 |a - b| / (a + b) over successive intervals; NaN with fewer than three spikes."""
    sums, count = _sums(trains)
    return 2 * sums.contrasts / (count - 1)


def _sums(trains: SpikeTrains) -> tuple[IntervalSums, np.ndarray]:
    """The sums, and each train's number of intervals, or NaN if that is too few."""
    size = len(checked(trains))
    sums = IntervalSums(**{name: np.zeros(size) for name in IntervalSums.fields})
    sums.last_time[:] = sums.first_interval[:] = np.nan
    for window in trains._windows():
        team.in_pieces(functools.partial(sum_intervals, bundles.grouped(window), sums), size, 1e-9 * window.total)
    return sums, np.where(sums.count > 1, sums.count, np.nan)
