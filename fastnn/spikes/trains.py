"""A set of spike trains over one interval."""

import functools
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import checks


class SpikeTrains:
    """`size` spike trains, silent ones too, over the closed interval from `start` to `stop` in ms.

    `times` and `ids` give each spike's time and train, in any order; without `ids` there is one train. `size` and
    `stop` default to just enough for the spikes. `labels` name the trains, and default to their positions.
    """

    def __init__(
        self,
        times: Any,
        ids: Any = None,
        *,
        size: int | None = None,
        start: float = 0.0,
        stop: float | None = None,
        labels: Any = None,
    ) -> None:
        given, times = times, checks.floats(times, "SpikeTrains: times")
        if size is None and labels is not None:
            size = len(labels)
        limit = 2**31 if size is None else checks.whole(size, "SpikeTrains: size", high=2**31)
        trains = checks.indices(np.zeros(times.size, int) if ids is None else ids, "SpikeTrains: ids", limit)
        if times.shape != trains.shape:
            raise ValueError(f"SpikeTrains: times has shape {times.shape} and ids {trains.shape}; give one id a spike.")
        size = int(trains.max(initial=-(ids is not None))) + 1 if size is None else limit
        start = checks.number(start, "SpikeTrains: start")
        start, stop = interval(start, times.max(initial=start) if stop is None else stop)
        times = checks.floats(
            given, "SpikeTrains: times", checks.Domain(f"from start={start:g} to stop={stop:g} ms", start, stop)
        )
        labels = np.arange(size) if labels is None else np.array(labels)
        if labels.shape != (size,):
            raise ValueError(f"SpikeTrains: labels has shape {labels.shape}; give one for each of the {size} trains.")
        self.start, self.stop, self.labels = start, stop, checks.frozen(labels)
        self._spikes = in_order(times, trains)

    @staticmethod
    def _of(times: np.ndarray, ids: np.ndarray, start: float, stop: float, labels: np.ndarray) -> "SpikeTrains":
        """Trains from spikes that are known to be valid and in order."""
        trains = object.__new__(SpikeTrains)
        trains.start, trains.stop, trains.labels = start, stop, checks.frozen(labels)
        trains._spikes = checks.frozen(times), checks.frozen(ids)
        return trains

    @property
    def times(self) -> np.ndarray:
        """Every spike's time in ms, sorted by time and then id."""
        return self._spikes[0]

    @property
    def ids(self) -> np.ndarray:
        """Every spike's train, from 0 to `size` - 1."""
        return self._spikes[1]

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def total(self) -> int:
        """The number of spikes in all trains."""
        return self.times.size

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[train] for train in range(self.size))

    def __getitem__(self, key: Any) -> Any:
        """One train's times for an index; the chosen trains for a slice, index array or mask."""
        chosen = np.asarray(checks.pick(key, self.size, f"{self.size} spike trains"), np.int64)
        bounds, times = self._by_train
        if isinstance(key, numbers.Integral):
            return times[bounds[chosen[0]] : bounds[chosen[0] + 1]]
        counts = bounds[chosen + 1] - bounds[chosen]
        ids = np.repeat(np.arange(chosen.size), counts)
        positions = np.arange(ids.size) + (bounds[chosen + 1] - np.cumsum(counts))[ids]
        return self._of(*in_order(times[positions], ids), self.start, self.stop, self.labels[chosen])

    @functools.cached_property
    def _by_train(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.ids.astype(np.min_scalar_type(self.size)), kind="stable")
        return np.concatenate([[0], np.cumsum(self.counts())]), checks.frozen(self.times[order])

    def between(self, start: float, stop: float) -> "SpikeTrains":
        """The spikes with `start` < t <= `stop`, over that interval."""
        start, stop = interval(start, stop)
        kept = slice(*np.searchsorted(self.times, [start, stop], side="right"))
        return self._of(self.times[kept], self.ids[kept], start, stop, self.labels)

    def counts(self) -> np.ndarray:
        """The number of spikes in each train."""
        return np.bincount(self.ids, minlength=self.size)

    def rates(self) -> np.ndarray:
        """Each train's mean rate in Hz; NaN over an interval of no length."""
        seconds = (self.stop - self.start) / 1000
        return self.counts() / seconds if seconds else np.full(self.size, np.nan)

    def __reduce__(self) -> tuple[Any, ...]:
        return SpikeTrains._of, (self.times, self.ids, self.start, self.stop, self.labels)

    def __repr__(self) -> str:
        return f"<SpikeTrains: {self.size:,} trains from {self.start:g} to {self.stop:g} ms>"


def interval(start: Any, stop: Any) -> tuple[float, float]:
    start, stop = checks.number(start, "start"), checks.number(stop, "stop")
    if stop < start:
        raise ValueError(f"stop={stop:g} ms lies before start={start:g} ms; swap them.")
    return start, stop


def in_order(times: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The spikes sorted by time and then id, read-only."""
    if ((times[1:] < times[:-1]) | ((times[1:] == times[:-1]) & (ids[1:] < ids[:-1]))).any():
        order = np.lexsort((ids, times))
        times, ids = times[order], ids[order]
    return checks.frozen(times), checks.frozen(ids)
