"""Statistics of the intervals between each train's spikes.

Each train has a row of sums, which start as zeros and go on from call to call, so that a recording can come in windows.
Deviations are taken from the train's first interval, so that a regular train's variance cannot cancel. A contrast is
|a - b| / (a + b) for successive intervals a and b.
"""

import math

import numpy as np

from .. import maths
from ..jit import inner, kernel
from ..lanes import WIDTH, fma, load, splat, total
from .layouts import Trains

SUMS = 8
_SPIKES, _LAST_TIME, _LAST_INTERVAL, _FIRST_INTERVAL, _DEVIATIONS, _DEVIATIONS2, _CONTRASTS, _CONTRASTS2 = range(SUMS)


@inner
def _add_terms(own: np.ndarray, deviations: float, deviations2: float, contrasts: float, contrasts2: float) -> None:
    own[_DEVIATIONS] += deviations
    own[_DEVIATIONS2] += deviations2
    own[_CONTRASTS] += contrasts
    own[_CONTRASTS2] += contrasts2


@inner
def _add_one(own: np.ndarray, time: float) -> None:
    interval, before = time - own[_LAST_TIME], own[_LAST_INTERVAL]
    if own[_SPIKES] < 2:
        own[_FIRST_INTERVAL] = interval
    else:
        deviation, contrast = interval - own[_FIRST_INTERVAL], abs(interval - before) / (interval + before)
        _add_terms(own, deviation, deviation * deviation, contrast, contrast * contrast)
    own[_SPIKES], own[_LAST_TIME], own[_LAST_INTERVAL] = own[_SPIKES] + 1, time, interval


@inner
def _add_lanes(own: np.ndarray, times: np.ndarray, begin: int, end: int) -> None:
    """The two times before `begin` must be the same train's."""
    deviations = deviations2 = contrasts = contrasts2 = splat(load(times, begin), 0.0)
    for spike in range(begin, end, WIDTH):
        previous = load(times, spike - 1)
        interval, before = load(times, spike) - previous, previous - load(times, spike - 2)
        deviation, contrast = interval - own[_FIRST_INTERVAL], maths.abs(interval - before) / (interval + before)
        deviations, deviations2 = deviations + deviation, fma(deviation, deviation, deviations2)
        contrasts, contrasts2 = contrasts + contrast, fma(contrast, contrast, contrasts2)
    _add_terms(own, total(deviations), total(deviations2), total(contrasts), total(contrasts2))
    own[_SPIKES] += end - begin
    own[_LAST_TIME], own[_LAST_INTERVAL] = times[end - 1], times[end - 1] - times[end - 2]


@kernel
def sum_intervals(trains: Trains, sums: np.ndarray, first: int, last: int) -> None:
    for train in range(first, last):
        begin, end = trains.bounds[train], trains.bounds[train + 1]
        whole = end - max(end - begin - 2, 0) // WIDTH * WIDTH
        for spike in range(begin, whole):
            _add_one(sums[train], trains.times[spike])
        if whole < end:
            _add_lanes(sums[train], trains.times, whole, end)


@kernel
def sums_to_measures(sums: np.ndarray, measures: np.ndarray) -> None:
    """A row each for CV, LV and CV2, which are NaN with fewer than three spikes."""
    for train in range(sums.shape[0]):
        own = sums[train]
        intervals = own[_SPIKES] - 1 if own[_SPIKES] > 2 else math.nan
        offset = own[_DEVIATIONS] / intervals
        variance = max(own[_DEVIATIONS2] / intervals - offset * offset, 0.0)
        measures[0, train] = math.sqrt(variance) / (own[_FIRST_INTERVAL] + offset)
        measures[1, train] = 3 * own[_CONTRASTS2] / (intervals - 1)
        measures[2, train] = 2 * own[_CONTRASTS] / (intervals - 1)
