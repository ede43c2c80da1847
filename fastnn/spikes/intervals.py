"""Measures of the intervals between a train's spikes."""

import functools
import itertools

import numpy as np

from fastnn_kernels.spikes import intervals as kernels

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
    return variation(trains)[0]


def lv(trains: SpikeTrains) -> np.ndarray:
    """Each train's local variation: the mean of 3 ((a - b) / (a + b))² over successive intervals a and b.

    It is 1 for a Poisson train even if the rate drifts, and NaN with fewer than three spikes.
    """
    return variation(trains)[1]


def cv2(trains: SpikeTrains) -> np.ndarray:
    """For each train, the mean of 2 |a - b| / (a + b) over successive intervals; NaN with fewer than three spikes."""
    return variation(trains)[2]


def variation(trains: SpikeTrains) -> np.ndarray:
    """Each train's CV, LV and CV2 as three rows, from one pass over the spikes."""
    size = len(checked(trains))
    sums, measures = np.zeros((size, kernels.SUMS)), np.empty((3, size))
    for window in trains._windows():
        add = functools.partial(kernels.sum_intervals, bundles.grouped(window), sums)
        team.in_pieces(add, size, 3e-10 * window.total + 2e-8 * size)
    kernels.sums_to_measures(sums, measures)
    return measures
