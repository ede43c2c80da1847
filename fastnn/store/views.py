"""Lazy views of one recording in one trial. Each reads only its own window of time, and only when asked."""

import bisect
import functools
import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..checks import frozen, indices, whole
from ..model.display import counted
from ..spikes.trains import SpikeTrains, in_order, interval
from .archive import Archive, Header, Recording, Trial

_SAMPLES_AT_ONCE = 2**19
_WORTH_SKIPPING = 2**13
"""HDF5 reads parts of rows one by one, so it is quicker to read past fewer samples than these."""
_QUICKER_THAN_OPENING = 2**14
"""So few spikes are read as soon as they are counted, which spares opening their file again."""


class Origin(Protocol):
    """An archive, or a simulator's recorder that has to empty its buffers into one first."""

    header: Header

    def settled(self) -> Archive: ...


@dataclass(frozen=True)
class Window:
    """The part of a recording with `after` < t <= `until`, in ms."""

    origin: Origin
    trial: Trial
    index: int
    after: float = -math.inf
    until: float = math.inf

    @property
    def recording(self) -> Recording:
        return self.origin.header.recordings[self.index].since(self.trial.first_step)

    def narrowed(self, after: float, until: float) -> "Window":
        return Window(self.origin, self.trial, self.index, max(self.after, after), min(self.until, until))

    def columns(self) -> Any:
        return self.origin.settled().columns(self.trial.place, self.index)


class StoredTrains(SpikeTrains):
    def __init__(self, window: Window, span: tuple[float, float] | None = None) -> None:
        recording, time = window.recording, window.origin.header.clock.time
        reached = window.trial.steps
        self.start, self.stop = span or (time(min(recording.start, reached)), time(min(recording.stop, reached)))
        self.labels, self._window = recording.ids, window
        self._known_span: slice | None = None

    @functools.cached_property
    def _spikes(self) -> tuple[np.ndarray, np.ndarray]:
        with self._window.columns() as (times, neurons):
            span = self._span(times)
            times, neurons = times[span], neurons[span]
        return self._numbered(times, neurons)

    def _numbered(self, times: np.ndarray, neurons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, ids = self.labels, neurons.view(np.int64)
        return in_order(times, labels.searchsorted(ids) if labels.size and labels[-1] != labels.size - 1 else ids)

    @property
    def total(self) -> int:
        if (span := self._known_span) is None:
            with self._window.columns() as (times, neurons):
                span = self._span(times)
                if span.stop - span.start <= _QUICKER_THAN_OPENING:
                    self._spikes = self._numbered(times[span], neurons[span])
        return span.stop - span.start

    def _span(self, times: Any) -> slice:
        if self._known_span is not None:
            return self._known_span
        window = self._window
        until = min(window.until, window.origin.header.clock.time(window.trial.steps))
        length = int(min(len(times), window.trial.limits.of(window.index)))
        first = bisect.bisect_right(times, window.after, 0, length) if window.after >= 0 else 0
        is_to_the_end = first == length or times[length - 1] <= until
        self._known_span = slice(first, length if is_to_the_end else bisect.bisect_right(times, until, first, length))
        return self._known_span

    def between(self, start: float, stop: float) -> SpikeTrains:
        if "_spikes" in vars(self):
            return super().between(start, stop)
        span = interval(start, stop)
        return StoredTrains(self._window.narrowed(*span), span)


def _as_slice_if_adjacent(columns: np.ndarray) -> np.ndarray | slice:
    if not columns.size:
        return slice(0)
    return slice(columns[0], columns[-1] + 1) if (np.diff(columns) == 1).all() else columns


class Trace:
    """Samples of one state variable: `values` has a row for each of `times` (ms) and a column for each of `ids`."""

    def __init__(self, window: Window, columns: Any = slice(None)) -> None:
        recording = window.recording
        self.ids, self.variable, self.unit = frozen(recording.ids[columns]), recording.variable, recording.unit
        self._window, self._columns = window, columns
        rows = range(recording.samples_by(window.trial.steps))
        first, last = (bisect.bisect_right(rows, edge, key=self._time) for edge in (window.after, window.until))
        self._rows = rows[first:last]

    def _time(self, rows: Any) -> Any:
        recording = self._window.recording
        return self._window.origin.header.clock.time(recording.first_sample + rows * recording.every)

    @functools.cached_property
    def times(self) -> np.ndarray:
        """Each sample's time, in ms."""
        return frozen(self._time(np.arange(self._rows.start, self._rows.stop)))

    @functools.cached_property
    def values(self) -> np.ndarray:
        """A read-only array of (times, ids), in `unit`."""
        with self._window.columns() as (samples,):
            rows, columns, width = self._rows, self._columns, samples.shape[1]
            if isinstance(columns, slice) and (self.ids.size in (0, width) or isinstance(samples, np.ndarray)):
                return frozen(samples[rows.start : rows.stop, columns])
            columns = np.arange(width)[columns]
            left, right = int(columns.min()), int(columns.max()) + 1
            if width - (right - left) < _WORTH_SKIPPING:
                left, right = 0, width
            columns = _as_slice_if_adjacent(columns - left)
            values, step = np.empty(self.shape, samples.dtype), max(1, _SAMPLES_AT_ONCE // (right - left))
            for first in range(0, len(rows), step):  # HDF5 picks scattered columns far more slowly
                some = rows[first : first + step]
                values[first : first + step] = samples[some.start : some.stop, left:right][:, columns]
            return frozen(values)

    @property
    def shape(self) -> tuple[int, int]:
        """That of `values`, without reading them."""
        return len(self._rows), self.ids.size

    def between(self, start: float, stop: float) -> "Trace":
        """The samples with `start` < t <= `stop`, in ms."""
        return Trace(self._window.narrowed(*interval(start, stop)), self._columns)

    def first(self, neurons: int) -> "Trace":
        """The samples of the first few recorded neurons."""
        return self.of(self.ids[: whole(neurons, "neurons")])

    def of(self, ids: Any) -> "Trace":
        """The samples of some of the neurons in `ids`, in the order given."""
        wanted, recorded = indices(np.atleast_1d(ids), "of: ids", 2**63), self._window.recording.ids
        for missing in wanted[~np.isin(wanted, self.ids)][:1]:
            raise ValueError(
                f"of: the trace has no id {missing}; choose among {np.array2string(self.ids, threshold=9)}."
            )
        return Trace(self._window, _as_slice_if_adjacent(recorded.searchsorted(wanted)))

    def __repr__(self) -> str:
        rows, unit = self._rows, f" in {self.unit}" * bool(self.unit)
        span = f", from {self._time(rows[0]):.12g} to {self._time(rows[-1]):.12g} ms" if rows else ""
        size = f"{counted(len(rows), 'row')} of {counted(self.ids.size, 'value')}"
        return f"<Trace of {self.variable}{unit}: {size}{span}>"
