"""The measures as their definitions read, on lists of arrays."""

import itertools

import numpy as np


def pairwise(measure, rows, columns, *arguments):
    values = [[measure(a, b, *arguments) for b in columns] for a in rows]
    return np.array(values, float).reshape(len(rows), len(columns), *np.shape(values)[2:])


def counts(train, start, stop, width):
    """Exact for times and widths that are whole numbers."""
    return np.histogram(train, start + width * np.arange((stop - start) // width + 1))[0]


def correlation(a, b, *binning):
    x, y = counts(a, *binning), counts(b, *binning)
    return np.corrcoef(x, y)[0, 1] if x.std() and y.std() else np.nan


def correlogram(a, b, width, window):
    reach = window // width
    return np.histogram(np.subtract.outer(b, a), width * np.arange(-reach - 0.5, reach + 1))[0]


def van_rossum(a, b, tau):
    times, place = np.unique(np.concatenate([a, b]), return_inverse=True)
    signs = np.bincount(place, np.repeat([1.0, -1.0], [len(a), len(b)]), len(times))
    return np.sqrt(signs @ np.exp(-np.abs(np.subtract.outer(times, times)) / tau) @ signs)


def victor_purpura(a, b, cost):
    table = np.add.outer(np.arange(len(a) + 1.0), np.arange(len(b) + 1.0))
    for i, j in itertools.product(range(len(a)), range(len(b))):
        table[i + 1, j + 1] = min(table[i, j + 1] + 1, table[i + 1, j] + 1, table[i, j] + cost * abs(a[i] - b[j]))
    return table[-1, -1]


def sttc(a, b, window, start, stop):
    def half(spikes, tiles):
        near = np.mean([np.abs(tiles - time).min() <= window for time in spikes])
        edges = np.unique(np.clip([*(tiles - window), *(tiles + window), start, stop], start, stop))
        covered = [np.abs(tiles - middle).min() <= window for middle in (edges[1:] + edges[:-1]) / 2]
        tiled = np.diff(edges)[covered].sum() / (stop - start)
        return 1 if near == 1 else (near - tiled) / (1 - near * tiled)

    return (half(a, b) + half(b, a)) / 2 if len(a) and len(b) else np.nan


def spike_distance(a, b, start, stop):
    def with_edges(train):
        train = np.unique(train) if np.any(train > start) else np.array([start, stop])
        if len(train) == 1:
            return np.array([start, *train, stop])
        return np.array([min(start, 2 * train[0] - train[1]), *train, max(stop, 2 * train[-1] - train[-2])])

    def at(time, own, other):
        gaps = [np.abs(other - spike).min() for spike in own[1:-1]]
        following = np.searchsorted(own, time)
        return np.interp(time, own[1:-1], gaps), own[following] - own[following - 1]

    a, b, area = with_edges(a), with_edges(b), 0
    for begin, end in itertools.pairwise(np.unique(np.clip([*a, *b], start, stop))):
        (s_a, x_a), (s_b, x_b) = at((begin + end) / 2, a, b), at((begin + end) / 2, b, a)
        area += (end - begin) * (s_a * x_b + s_b * x_a) / (2 * np.mean([x_a, x_b]) ** 2)
    return area / (stop - start)


def variation(train):
    """CV, LV and CV2."""
    intervals = np.diff(train)
    if len(intervals) < 2:
        return [np.nan] * 3
    with np.errstate(invalid="ignore"):
        contrasts = np.diff(intervals) / (intervals[1:] + intervals[:-1])
        return intervals.std() / intervals.mean(), 3 * np.mean(contrasts**2), 2 * np.mean(np.abs(contrasts))
