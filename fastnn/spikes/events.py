"""Spikes around events, and signals around spikes."""

import functools
import math
import reprlib
from typing import Any, NamedTuple

import numpy as np

from fastnn_kernels.spikes.bins import Bins, Snippets, sum_snippets

from .. import checks, team
from . import bundles
from .ordering import ranges
from .precision import rounding_of
from .trains import SpikeTrains, checked


class TriggeredAverage(NamedTuple):
    lags: np.ndarray
    """In ms; negative before the spike."""
    values: np.ndarray
    """(trains, lags); NaN for a train with no spike to use."""
    counts: np.ndarray
    """The spikes used from each train."""


def _checked_window(window: Any) -> tuple[float, float]:
    edges = checks.floats(window, "window")
    if edges.shape != (2,) or edges[0] >= edges[1]:
        raise ValueError(f"window={reprlib.repr(window)} must be a first and a later lag in ms, such as (-50, 200).")
    return float(edges[0]), float(edges[1])


def align(trains: SpikeTrains, events: Any, window: tuple[float, float]) -> list[SpikeTrains]:
    """For each train, its trials: a `SpikeTrains` with a train for each of `events`, in ms from that event.

    `window` is the first and the last lag, both included, such as (-100, 500). Trials may overlap.
    """
    first, last = _checked_window(window)
    onsets, slack = np.atleast_1d(checks.floats(events, "align: events")), checked(trains)._slack
    if onsets.ndim != 1:
        raise ValueError(f"align: events has shape {onsets.shape}; give a flat list of times in ms.")
    for event in onsets[(onsets + first < trains.start - slack) | (onsets + last > trains.stop + slack)][:1]:
        raise ValueError(
            f"align: the window around the event at {event:.12g} ms reaches outside the trains' interval, "
            f"{trains.start:.12g} to {trains.stop:.12g} ms, and would seem silent there. Leave the event out, shorten "
            "the window, or give the trains the start= and stop= of the whole recording."
        )
    earliest, latest, labels, aligned = onsets + (first - slack), onsets + (last + slack), np.arange(onsets.size), []
    for times in trains:
        begins, ends = times.searchsorted(earliest), times.searchsorted(latest, "right")
        bundles.require_room(3 * float((ends - begins).sum()), "align: one train", "Use a shorter window.")
        bounds, positions = ranges(begins, ends)
        lags = (times[positions] - np.repeat(onsets, ends - begins)).clip(first, last)
        aligned.append(SpikeTrains._grouped(bounds, lags, first, last, labels, slack))
    return aligned


def spike_triggered_average(
    trains: SpikeTrains,
    signal: Any,
    window: tuple[float, float],
    *,
    every: float | None = None,
    start: float | None = None,
) -> TriggeredAverage:
    """The mean of a signal around each train's spikes, at lags from `window[0]` up to, but not at, `window[1]`.

    `signal` is a recorded trace, or an array with a sample `every` ms from `start`, by default 0. It is (samples), or
    (samples, trains) if each train has its own. Each lag takes the last sample at or before it. Spikes whose window
    is not within the signal are left out.
    """
    first, last = _checked_window(window)
    values, every, start = _sampled(checked(trains), signal, every, start)
    stop, length = start + every * len(values), max(1, math.ceil((last - first) / every - 1e-9))
    if length > len(values) or stop < trains.start or start > trains.stop:
        raise ValueError(
            f"The signal, from {start:.12g} to {stop:.12g} ms, is shorter than window={window} or lies outside the "
            f"trains' {trains.start:.12g} to {trains.stop:.12g} ms. Check every= and start=."
        )
    sums = bundles.zeros((len(trains), length), "A table of averages", "Use fewer trains or a shorter window.")
    stride, used = len(values) * (values.shape[1] > 1), np.zeros(len(trains), np.int64)
    job = Snippets(signal=np.ascontiguousarray(values.T, np.float64), stride=stride, length=length, sums=sums)
    samples = Bins(
        start=start - first, width=every, count=len(values), slack=max(trains._slack, rounding_of(start, stop))
    )
    add = functools.partial(sum_snippets, bundles.grouped(trains), samples, job, used)
    team.in_pieces(add, len(trains), trains.total * (3e-9 + 2e-10 * length))
    sums /= np.where(used > 0, used, np.nan)[:, None]
    return TriggeredAverage(first + every * np.arange(length), sums, used)


def _sampled(trains: SpikeTrains, signal: Any, every: Any, start: Any) -> tuple[np.ndarray, float, float]:
    """The signal as (samples, 1 or trains), its step and its first time."""
    if hasattr(signal, "variable"):  # a Trace, which lies in a layer above this one
        if every is not None or start is not None or signal.times.size < 2:
            raise ValueError("signal is a trace: leave every= and start= out, and record at least two samples.")
        if signal.ids.size > 1 and not np.array_equal(signal.ids, trains.labels):
            raise ValueError(
                f"signal is a trace of neurons {reprlib.repr(signal.ids.tolist())}, but the trains are those of "
                f"{reprlib.repr(trains.labels.tolist())}. Select the same ones, as in trains[trace.ids]."
            )
        times = signal.times
        signal, every, start = signal.values, (times[-1] - times[0]) / (times.size - 1), times[0]
    elif every is None:
        raise TypeError("every=None will not do for an array; give the ms from one sample of the signal to the next.")
    values = np.asarray(signal)
    if values.dtype.kind not in "iufb":
        raise TypeError(f"signal={reprlib.repr(signal)} must be a trace, or an array of numbers.")
    if values.ndim == 0 or values.shape[1:] not in ((), (1,), (len(trains),)):
        raise ValueError(f"signal has shape {values.shape}; it must be (samples) or (samples, {len(trains)}).")
    every, start = bundles.checked_width(every, trains._slack, "every"), checks.number(start or 0.0, "start")
    return values[:, None] if values.ndim == 1 else values, every, start
