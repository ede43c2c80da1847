"""Statistics of the intervals between each train's spikes."""

import numpy as np

from ..bundle import Float64s
from ..jit import kernel
from .layouts import Doubles, Trains


class IntervalSums(Doubles):
    """An entry for each train. The sums go on from call to call, so that a recording can come in windows."""

    last_time: Float64s
    """NaN before the first spike."""
    last_interval: Float64s
    first_interval: Float64s
    """NaN before the second spike. Deviations are taken from it, so that a regular train's variance cannot cancel."""
    count: Float64s
    deviations: Float64s
    squared_deviations: Float64s
    contrasts: Float64s
    """Of |a - b| / (a + b), for successive intervals a and b."""
    squared_contrasts: Float64s


@kernel
def sum_intervals(trains: Trains, sums: IntervalSums, first: int, last: int) -> None:
    times = trains.times
    for train in range(first, last):
        begin, end = trains.bounds[train], trains.bounds[train + 1]
        if begin < end and np.isnan(sums.last_time[train]):
            sums.last_time[train] = times[begin]
            begin += 1
        if begin == end:
            continue
        time, before = sums.last_time[train], sums.last_interval[train]
        if np.isnan(sums.first_interval[train]):
            sums.first_interval[train] = before = times[begin] - time
            sums.count[train], time = 1, times[begin]
            begin += 1
        typical = sums.first_interval[train]
        deviations = squared_deviations = contrasts = squared_contrasts = 0.0
        for spike in range(begin, end):
            interval = times[spike] - time
            contrast = abs(interval - before) / (interval + before)
            deviations += interval - typical
            squared_deviations += (interval - typical) ** 2
            contrasts += contrast
            squared_contrasts += contrast * contrast
            time, before = times[spike], interval
        sums.last_time[train], sums.last_interval[train] = time, before
        sums.count[train] += end - begin
        sums.deviations[train] += deviations
        sums.squared_deviations[train] += squared_deviations
        sums.contrasts[train] += contrasts
        sums.squared_contrasts[train] += squared_contrasts
