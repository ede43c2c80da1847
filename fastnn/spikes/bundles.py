"""Spike trains as the kernels take them."""

import functools
import math
from typing import Any

import numpy as np

from fastnn_kernels.spikes.bins import Bins
from fastnn_kernels.spikes.layouts import Stream, Trains, fill_guide

from .. import checks, machine
from .trains import SpikeTrains

_WORTH_CHECKING_BYTES = 2**26
_FEWEST_SLACKS_IN_A_BIN = 20


def grouped(trains: SpikeTrains) -> Trains:
    bounds, times = trains._by_train
    return Trains(bounds=bounds, times=np.ascontiguousarray(times))


def stream(times: np.ndarray, ids: np.ndarray) -> Stream:
    return Stream(times=np.ascontiguousarray(times), ids=np.ascontiguousarray(ids))


def searchable(times: np.ndarray, ids: np.ndarray) -> Stream:
    spikes, cells = stream(times, ids), times.size // 2 + 1
    spikes.guide = np.zeros(cells + 1, np.int64)
    if times.size:
        spikes.origin, spikes.cells_per_ms = times[0], cells / max(times[-1] - times[0], 1e-100)
    fill_guide(spikes)
    return spikes


def checked_width(width: Any, slack: float, what: str = "width") -> float:
    width, finest = checks.number(width, what, checks.POSITIVE), _FEWEST_SLACKS_IN_A_BIN * slack
    if width < finest:
        raise ValueError(f"{what}={width:g} ms is finer than these times are precise; use at least {2 * finest:.1g}.")
    return width


def bins_of(trains: SpikeTrains, width: Any) -> Bins:
    """The whole bins in the trains' interval."""
    slack = trains._slack
    return _bins(trains.start, trains.stop - trains.start, checked_width(width, slack), slack)


@functools.lru_cache(maxsize=16)
def _bins(start: float, duration: float, width: float, slack: float) -> Bins:
    """Trials share their bins, which take longer to make than a short trial takes to count."""
    count = math.floor((duration + slack) / width)
    if not count:
        raise ValueError(
            f"width={width:g} ms is longer than the trains, which last {duration:g} ms; use a shorter one."
        )
    return Bins(start=start, width=width, count=count, slack=slack)


def require_room(values: float, what: str, remedy: str) -> None:
    """Refuse at once if there is no memory for so many values of 8 bytes."""
    if 8 * values > _WORTH_CHECKING_BYTES:
        machine.require_memory(8 * values, what, remedy)


def zeros(shape: tuple[int, ...], what: str, remedy: str, dtype: Any = np.float64) -> np.ndarray:
    if 8 * (size := math.prod(shape)) > _WORTH_CHECKING_BYTES:  # or the words would outlast a small measure
        require_room(size, f"{what} of shape {shape}", remedy)
    return np.zeros(shape, dtype)
